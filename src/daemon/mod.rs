//! The long-running process: when cycles run, which replica runs them, and how people hear of it.
//!
//! A timer, a webhook and a watch event each only name a scope. What is done with it is the one pipeline.

mod election;
mod journal;
mod listen;
mod metrics;
mod probes;
mod scheduler;
mod webhook;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use election::LeaseName;
pub use listen::{Address, Tls, TlsVersion};
pub use scheduler::Cadence;
pub use webhook::{Kind as WebhookKind, Options as Webhooks};

use self::election::Election;
use self::journal::Journal;
use self::metrics::Metrics;
use self::scheduler::{Liveness, Requests};
use crate::argocd::{Inventory, RulesFrom};
use crate::cycle::{CycleSettings, Engine, Guard, Report, Scope};

/// How long a push in flight gets after SIGTERM. The incumbent's pod is killed after 10 s.
const DRAIN: Duration = Duration::from_secs(6);

pub struct Options {
    pub cadence: Cadence,
    pub namespaces: Vec<Option<String>>,
    pub rules_from: RulesFrom,
    pub scope: Scope,
    /// Called for each cycle, so that changed files take effect.
    pub settings: Box<dyn Fn() -> Result<CycleSettings, String> + Send + Sync>,
    /// Gets what is new in each cycle's report, for standard output.
    pub print: Box<dyn Fn(&Report) + Send + Sync>,
    pub lease: Option<LeaseName>,
    pub probes: Option<Address>,
    pub metrics: Option<Address>,
    /// Metrics are served over TLS, to those whom the API server lets read them.
    pub secure_metrics: bool,
    pub webhooks: Option<Webhooks>,
    pub tls: Tls,
    /// A cycle that runs longer than this is taken to hang.
    pub hang_after: Duration,
}

struct Daemon {
    options: Options,
    engine: Arc<Engine>,
    inventory: Arc<Inventory>,
    election: Option<Election>,
    requests: Requests,
    journal: Journal,
    metrics: Metrics,
    liveness: Liveness,
    stopping: AtomicBool,
}

impl Daemon {
    fn leads(&self) -> bool {
        self.election.as_ref().is_none_or(Election::leads)
    }

    fn guard(self: &Arc<Self>) -> Guard {
        let daemon = self.clone();
        let may_write = Arc::new(move || !daemon.stopping.load(Ordering::Relaxed) && daemon.leads());
        Guard { inventory: self.inventory.clone(), may_write }
    }
}

/// Runs until `stop` is ready. An error is one of configuration.
pub async fn run(engine: Arc<Engine>, options: Options, stop: impl Future<Output = ()>) -> Result<(), String> {
    let settings = (options.settings)()?;
    let cluster = || {
        engine
            .backend
            .cluster()
            .cloned()
            .ok_or("`--leader-election` and `--metrics-secure` need a cluster; give `--kubeconfig`")
    };
    let election =
        options.lease.clone().map(|name| cluster().map(|cluster| Election::new(cluster, name))).transpose()?;
    options.secure_metrics.then(cluster).transpose()?;
    let daemon = Arc::new(Daemon {
        inventory: Inventory::start(engine.backend.clone(), &options.namespaces, options.rules_from),
        election,
        requests: Requests::default(),
        journal: Journal::new(settings.dry_run),
        metrics: Metrics::new(),
        liveness: Liveness::new(),
        stopping: AtomicBool::new(false),
        options,
        engine,
    });
    probes::serve(&daemon)?;
    webhook::serve(&daemon)?;
    tracing::info!("tagwright {} has started, and runs a cycle {}", env!("CARGO_PKG_VERSION"), daemon.options.cadence);
    // A task of its own, so that no other work here can delay a renewal.
    let elections = tokio::spawn(election::take_part(daemon.clone()));
    let cycles = tokio::spawn(scheduler::run(daemon.clone(), settings));
    stop.await;

    tracing::info!("stopping");
    daemon.stopping.store(true, Ordering::Relaxed);
    if tokio::time::timeout(DRAIN, daemon.engine.writes_finished()).await.is_err() {
        tracing::warn!("a write is abandoned; it lands whole or not at all, and the next cycle finds out which");
    }
    // Lets a cycle whose last write has just ended say so.
    let _ = tokio::time::timeout(Duration::from_millis(300), daemon.liveness.idle()).await;
    for task in [cycles, elections] {
        task.abort();
        let _ = task.await;
    }
    if let Some(election) = &daemon.election {
        election.resign().await;
    }
    Ok(())
}

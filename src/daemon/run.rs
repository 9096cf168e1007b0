//! The daemon's start and its end.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::election::Election;
use super::state::{Daemon, Options};
use super::tasks::Tasks;
use super::{page, probes, scheduler, webhook_route};
use crate::argocd::Inventory;
use crate::cycle::Engine;

/// How long a push in flight gets after SIGTERM. The incumbent's pod is killed after 10 s.
const DRAIN: Duration = Duration::from_secs(6);
/// Lets a cycle whose last write has just ended say so.
const LAST_REPORT: Duration = Duration::from_millis(300);

const LAST_NOTICE: Duration = Duration::from_millis(1500);

pub enum Ended {
    Stopped,
    /// A background task has ended, which this names.
    Failed(String),
}

/// Runs until `stop` is ready. An error is one of configuration.
pub async fn run(engine: Arc<Engine>, options: Options, stop: impl Future<Output = ()>) -> Result<Ended, String> {
    let settings = (options.settings)()?;
    let cluster = engine.backend.cluster().cloned();
    if cluster.is_none() && (options.lease.is_some() || options.secure_metrics) {
        return Err("`--leader-election` and `--metrics-secure` need a cluster; give `--kubeconfig`".into());
    }
    let election = cluster.zip(options.lease.clone()).map(|(cluster, name)| Arc::new(Election::new(cluster, name)));
    let (inventory, watches) = Inventory::start(engine.backend.clone(), &options.namespaces, options.rules_from);
    let daemon = Arc::new(Daemon::new(options, engine, inventory, election, settings.dry_run));

    let mut tasks = Tasks::default();
    probes::serve(&daemon, &mut tasks)?;
    webhook_route::serve(&daemon, &mut tasks)?;
    page::serve(&daemon, &mut tasks)?;
    tracing::info!("tagwright {} has started, and runs a cycle {}", env!("CARGO_PKG_VERSION"), daemon.options.cadence);
    for watch in watches {
        tasks.spawn("a watch", watch);
    }
    // A task of its own, so that no other work can delay a renewal.
    if let Some(election) = daemon.election.clone() {
        let daemon = daemon.clone();
        tasks.spawn("the leader election", async move { election.take_part(&daemon.requests).await });
    }
    let shared = daemon.clone();
    tasks.spawn("the search for idle rules", async move {
        shared.idle.follow(&shared.engine.backend, &shared.options.resource_search).await
    });
    tasks.spawn("the scheduler", scheduler::run(daemon.clone(), settings));

    let ended = tokio::select! {
        () = stop => Ended::Stopped,
        failure = tasks.failure() => Ended::Failed(failure),
    };
    tracing::info!("stopping");
    daemon.stopping.store(true, Ordering::Relaxed);
    if tokio::time::timeout(DRAIN, daemon.engine.writer.writes_finished()).await.is_err() {
        tracing::warn!("a write is abandoned; it lands whole or not at all, and the next cycle finds out which");
    }
    let _ = tokio::time::timeout(LAST_REPORT, daemon.liveness.idle()).await;
    let _ = tokio::time::timeout(LAST_NOTICE, daemon.options.notices.sent()).await;
    tasks.shut_down().await;
    if let Some(election) = &daemon.election {
        election.resign().await;
    }
    Ok(ended)
}

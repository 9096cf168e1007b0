//! The daemon's options, and what its tasks share.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::cadence::Cadence;
use super::election::{Election, LeaseName};
use super::idle::IdleRules;
use super::listen::{Address, Tls};
use super::liveness::Liveness;
use super::wake_ups::WakeUps;
use super::webhook::{self, Requests};
use crate::argocd::{Inventory, RulesFrom};
use crate::cycle::{CycleSettings, Engine, LiveInventory, Scope};
use crate::model::{Problem, SubjectResult};
use crate::observe::{LatestResults, Metrics, Notices};
use crate::rules::TrackedApp;
use crate::web::NextCycle;

pub struct Options {
    pub cadence: Cadence,
    pub namespaces: Vec<Option<String>>,
    pub rules_from: RulesFrom,
    /// The namespaces in which to look for resources that give no rules, in order to warn of them.
    pub resource_search: Vec<Option<String>>,
    pub scope: Scope,
    /// The flags that narrow the scope, if there are any.
    pub shard: Option<String>,
    /// Called for each cycle, so that changed files take effect.
    pub settings: Box<dyn Fn() -> Result<CycleSettings, String> + Send + Sync>,
    /// Gets each result that is new, for standard output.
    pub print: Box<dyn Fn(&SubjectResult) + Send + Sync>,
    pub lease: Option<LeaseName>,
    pub probes: Option<Address>,
    pub metrics: Option<Address>,
    /// Metrics are served over TLS, to those whom the API server lets read them.
    pub secure_metrics: bool,
    pub webhooks: Option<webhook::Options>,
    /// Where the page is served.
    pub page: Option<std::net::TcpListener>,
    pub notices: Notices,
    pub tls: Tls,
    /// A cycle that runs longer than this is taken to hang.
    pub hang_after: Duration,
}

pub(super) struct Daemon {
    pub options: Options,
    pub engine: Arc<Engine>,
    pub inventory: Arc<Inventory>,
    pub election: Option<Arc<Election>>,
    pub requests: Requests,
    pub wake_ups: WakeUps,
    pub latest: LatestResults,
    pub idle: IdleRules,
    pub metrics: Metrics,
    pub liveness: Liveness,
    pub stopping: AtomicBool,
    pub next_cycle: Mutex<NextCycle>,
}

impl Daemon {
    pub(super) fn new(
        options: Options,
        engine: Arc<Engine>,
        inventory: Arc<Inventory>,
        election: Option<Arc<Election>>,
        dry_run: bool,
    ) -> Self {
        let idle =
            IdleRules::new(inventory.clone(), options.rules_from, options.namespaces.clone(), options.scope.clone());
        Self {
            options,
            engine,
            inventory,
            election,
            requests: Requests::default(),
            wake_ups: WakeUps::default(),
            latest: LatestResults::new(dry_run),
            idle,
            metrics: Metrics::new(),
            liveness: Liveness::new(),
            stopping: AtomicBool::new(false),
            next_cycle: Mutex::default(),
        }
    }

    pub(super) fn leads(&self) -> bool {
        self.election.as_deref().is_none_or(Election::leads)
    }

    /// Lists what is not watched. Gives the Applications, and a view of how they change from then on.
    pub(super) async fn begin_cycle(self: &Arc<Self>) -> Result<(Arc<LiveInventory>, Vec<Arc<TrackedApp>>), Problem> {
        self.inventory.list_unwatched().await?;
        let daemon = self.clone();
        let may_write = move || !daemon.stopping.load(Ordering::Relaxed) && daemon.leads();
        Ok(LiveInventory::of_api(self.inventory.clone(), may_write))
    }
}

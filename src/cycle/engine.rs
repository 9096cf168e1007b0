//! What lasts from cycle to cycle, and what one cycle shares among its lanes.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::backoff::Backoff;
use super::case::Lane;
use super::dispatch::{Progress, Scope};
use super::guard::Guard;
use super::located::Located;
use super::message::CommitTemplate;
use super::pulls::Declined;
use super::report::Report;
use crate::argocd::{AppBackend, Projects};
use crate::credentials::{Keyring, LoginCache, Store, Trust};
use crate::forge::Forges;
use crate::git::{self, Author, Mirrors};
use crate::model::{Problem, RepoId, RepoUrl};
use crate::net::{Http, Memo, lock};
use crate::registry::{self, Registries};
use crate::rules::{Resource, TrackedApp};

const PLANS_AT_ONCE: usize = 32;
const MAX_DECLINED: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum CommitPer {
    Application,
    Push,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum CommitMethod {
    Git,
    Api,
}

#[derive(Clone)]
pub struct CycleSettings {
    pub dry_run: bool,
    /// Keep how each decision was arrived at.
    pub explain: bool,
    pub events: bool,
    pub author: Author,
    pub sign_off: bool,
    pub template: Arc<CommitTemplate>,
    pub commit_per: CommitPer,
    pub commit_method: CommitMethod,
    pub trust: Trust,
    pub registries: Arc<registry::Config>,
    /// None for manifests in files.
    pub guard: Option<Guard>,
    /// More cycles follow, so it pays to remember.
    pub repeats: bool,
}

pub struct Engine {
    pub backend: AppBackend,
    pub registries: Arc<Registries>,
    pub(super) mirrors: Arc<Mirrors>,
    pub(super) forges: Arc<Forges>,
    pub(super) declined: Declined,
    login_cache: Arc<LoginCache>,
    lanes: Mutex<HashMap<Lane, Arc<tokio::sync::Mutex<()>>>>,
    warned: Mutex<HashSet<String>>,
    pub(super) backoff: Backoff,
    pub(super) located: Located,
    turns: Semaphore,
    cores: Semaphore,
    /// Held for reading by each write until the cluster has been told of it.
    pub(super) writing: tokio::sync::RwLock<()>,
}

impl Engine {
    pub fn new(backend: AppBackend) -> Result<Arc<Self>, String> {
        let http = Arc::new(Http::default());
        let (registries, mirrors) = (Arc::new(Registries::new(http.clone())), Arc::new(Mirrors::new(http.clone())?));
        Ok(Arc::new(Self {
            backend,
            registries,
            mirrors,
            forges: Arc::new(Forges::new(http.clone())),
            declined: Declined::new(MAX_DECLINED),
            login_cache: Arc::new(LoginCache::new(http)),
            lanes: Mutex::default(),
            warned: Mutex::default(),
            backoff: Backoff::default(),
            located: Located::default(),
            turns: Semaphore::new(PLANS_AT_ONCE),
            cores: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)),
            writing: tokio::sync::RwLock::default(),
        }))
    }

    pub async fn writes_finished(&self) {
        drop(self.writing.write().await);
    }

    /// Whether a change to an Application's sources is only our own patch, or its revert.
    pub fn is_echo(&self, tracked: &TrackedApp) -> bool {
        self.backoff.is_echo(tracked)
    }

    /// For a short step that computes. A fetch wakes a whole fleet at once, and if all of it stood in the runtime's queue,
    /// registries' answers and the Lease would wait behind it.
    pub(super) async fn take_turn(&self) -> Option<SemaphorePermit<'_>> {
        let turn = self.turns.acquire().await.ok();
        tokio::task::yield_now().await;
        turn
    }

    /// For a long step that computes, such as a whole lane's edits.
    pub(super) async fn compute<T>(&self, work: impl FnOnce() -> T) -> T {
        let _core = self.cores.acquire().await;
        tokio::task::block_in_place(work)
    }

    /// One lane never runs twice at once, even in cycles that overlap.
    pub(super) async fn enter_lane(&self, lane: Lane) -> tokio::sync::OwnedMutexGuard<()> {
        let lane = {
            let mut lanes = lock(&self.lanes);
            lanes.retain(|_, lane| Arc::strong_count(lane) > 1);
            lanes.entry(lane).or_default().clone()
        };
        lane.lock_owned().await
    }

    /// Lets deleted resources go, and gives those that are `due` their status. `latest` has every image's last result.
    pub async fn tend(
        &self,
        resources: &[Arc<Resource>],
        latest: &Report,
        cycle: &Report,
        due: impl Fn(&Resource) -> bool,
    ) {
        let Some(cluster) = self.backend.cluster().filter(|_| !cycle.dry_run) else { return };
        let status = |resource: &Resource| {
            due(resource).then(|| resource.status(latest.results(), cycle.results(), jiff::Timestamp::now()))
        };
        for problem in cluster.tend(resources.iter().map(|resource| (&**resource, status(resource))).collect()).await {
            self.warn_once(problem);
        }
    }

    /// For what concerns the set-up, and would otherwise be said for every Application in every cycle.
    pub fn warn_once(&self, problem: impl std::fmt::Display) {
        const MAX_REMEMBERED: usize = 10_000;
        let (problem, mut warned) = (problem.to_string(), lock(&self.warned));
        if warned.len() < MAX_REMEMBERED && !warned.contains(&problem) {
            tracing::warn!("{problem}");
            warned.insert(problem);
        }
    }
}

pub(super) struct Cycle {
    pub engine: Arc<Engine>,
    pub settings: CycleSettings,
    /// Every visible Application. Those in `scope` are written for; all are judged by.
    pub everyone: Vec<Arc<TrackedApp>>,
    pub scope: Scope,
    pub progress: Arc<Progress>,
    pub keyring: Arc<Keyring>,
    pub registries: registry::Session,
    pub git: Arc<git::Session>,
    pub projects: Memo<(), Result<Option<Arc<Projects>>, Problem>>,
}

impl Cycle {
    pub(super) fn new(
        engine: Arc<Engine>,
        settings: CycleSettings,
        everyone: Vec<Arc<TrackedApp>>,
        scope: Scope,
        progress: Arc<Progress>,
    ) -> Self {
        engine.backoff.forget_old();
        engine.located.forget_old(&engine.mirrors.keep_only(named_revisions(&everyone)));
        let store = engine.backend.cluster().map(|cluster| cluster.clone() as Arc<dyn Store>);
        let keyring = Arc::new(Keyring::new(store, engine.login_cache.clone()));
        let registries =
            registry::Session::new(engine.registries.clone(), settings.registries.clone(), keyring.clone());
        let git = Arc::new(git::Session::new(engine.mirrors.clone()));
        Self { engine, settings, everyone, scope, progress, keyring, registries, git, projects: Memo::default() }
    }

    /// A new look at git, after a branch has moved.
    pub(super) fn fresh_git(&self) -> Arc<git::Session> {
        Arc::new(git::Session::new(self.engine.mirrors.clone()))
    }
}

/// Every revision that a cycle may read: those of Applications with rules, and of those that share a repository with one.
fn named_revisions(everyone: &[Arc<TrackedApp>]) -> HashSet<(&RepoId, &str)> {
    let mut named = HashSet::new();
    for tracked in everyone.iter().filter(|tracked| !tracked.images().is_empty()) {
        named.extend(git_sources(tracked));
        for git in tracked.images().iter().filter_map(|entry| entry.rule.as_ref().ok()?.git()) {
            let branch = git.branch.as_deref();
            let target = git.repository.as_ref().map(RepoUrl::id);
            named.extend(target.map(|target| (target, branch.unwrap_or("HEAD"))));
            for (repository, revision) in git_sources(tracked) {
                named.extend(branch.map(|branch| (repository, branch)));
                named.extend(target.map(|target| (target, revision)));
            }
        }
    }
    let repositories: HashSet<_> = named.iter().map(|(repository, _)| *repository).collect();
    for tracked in everyone.iter().filter(|tracked| tracked.images().is_empty()) {
        if git_sources(tracked).any(|(repository, _)| repositories.contains(repository)) {
            named.extend(git_sources(tracked));
        }
    }
    named
}

fn git_sources(tracked: &TrackedApp) -> impl Iterator<Item = (&RepoId, &str)> {
    let sources = tracked.app.iter().flat_map(|app| &app.sources).filter(|source| !source.is_from_chart_repository());
    sources.map(|source| (source.url.id(), source.revision.as_str()))
}

//! How one cycle writes, and what writing remembers from cycle to cycle.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedMutexGuard, RwLock};

use super::automerge::MergeRequests;
use super::backoff::Backoff;
use super::labels::Labeller;
use super::message::CommitTemplate;
use crate::argocd::AppBackend;
use crate::decide::Lane;
use crate::forge::Forges;
use crate::git::{Author, Mirrors};
use crate::model::{
    RepoId, {Authorship, Change},
};
use crate::net::{Http, lock};
use crate::rules::TrackedApp;
use crate::runtime::Cache;

const MAX_DECLINED: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommitPer {
    Application,
    Push,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommitMethod {
    Git,
    Api,
}

#[derive(Clone)]
pub struct CommitSettings {
    pub author: Author,
    pub sign_off: bool,
    pub template: Arc<CommitTemplate>,
    pub per: CommitPer,
    pub method: CommitMethod,
}

impl CommitSettings {
    /// By its author or, since a squash has another, by its subject.
    pub fn is_own_update(&self, commit: &Authorship, application: &str, change: &Change) -> bool {
        commit.email == self.author.email.trim() || self.template.could_give(&commit.subject, application, change)
    }
}

pub struct Writer {
    pub state: Arc<WriterState>,
    pub commits: CommitSettings,
    pub dry_run: bool,
    pub with_diffs: bool,
    /// More cycles follow, so it pays to remember.
    pub repeats: bool,
}

pub struct WriterState {
    pub(super) backend: AppBackend,
    pub(super) mirrors: Arc<Mirrors>,
    pub(super) forges: Arc<Forges>,
    pub(super) backoff: Backoff,
    pub(super) labeller: Labeller,
    /// For a repository, branch, image and version, the pull request in which it was declined.
    /// It saves an idle cycle from asking again.
    pub(super) declined: Cache<(RepoId, [String; 3]), String>,
    pub(super) merge_requests: MergeRequests,
    /// Held for reading by each write until the cluster has been told of it.
    pub(super) writing: RwLock<()>,
    lanes: Mutex<HashMap<Lane, Arc<tokio::sync::Mutex<()>>>>,
}

impl WriterState {
    pub fn new(backend: AppBackend, mirrors: Arc<Mirrors>, http: Arc<Http>) -> Self {
        Self {
            backend,
            mirrors,
            forges: Arc::new(Forges::new(http)),
            backoff: Backoff::default(),
            labeller: Labeller::default(),
            declined: Cache::new(MAX_DECLINED),
            merge_requests: MergeRequests::default(),
            writing: RwLock::default(),
            lanes: Mutex::default(),
        }
    }

    pub async fn writes_finished(&self) {
        drop(self.writing.write().await);
    }

    /// Whether a change to an Application's sources is only our own patch, or its revert.
    pub fn is_own_change(&self, tracked: &TrackedApp) -> bool {
        self.backoff.is_own_change(tracked)
    }

    pub fn forget_old(&self) {
        self.backoff.forget_old();
    }

    /// One lane never runs twice at once, even in cycles that overlap.
    pub(super) async fn enter(&self, lane: &Lane) -> OwnedMutexGuard<()> {
        let lane = {
            let mut lanes = lock(&self.lanes);
            lanes.retain(|_, lane| Arc::strong_count(lane) > 1);
            lanes.entry(lane.clone()).or_default().clone()
        };
        lane.lock_owned().await
    }
}

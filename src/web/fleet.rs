//! What the page may ask of the daemon.

use std::sync::Arc;

use futures::future::BoxFuture;
use jiff::Timestamp;

use crate::model::{AppId, SubjectResult};
use crate::observe::{LatestResults, Progress};
use crate::rules::TrackedApp;

pub trait Fleet: Send + Sync {
    fn latest(&self) -> &LatestResults;

    /// All that are visible, sorted by id.
    fn applications(&self) -> Vec<Arc<TrackedApp>>;

    fn application(&self, id: &AppId) -> Option<Arc<TrackedApp>>;

    fn is_in_scope(&self, tracked: &TrackedApp) -> bool;

    fn role(&self) -> Role;

    fn next_cycle(&self) -> NextCycle;

    fn awaits_first_results(&self) -> bool {
        let latest = self.latest();
        matches!(self.next_cycle(), NextCycle::Running) && latest.last_cycle().ended.is_none() && latest.is_empty()
    }

    /// The results of `outdated` that no cycle gives, by Application. It is a dry run.
    fn scan(&self, progress: Arc<Progress>) -> BoxFuture<'_, Result<Vec<Arc<SubjectResult>>, String>>;
}

pub enum Role {
    /// Its first list of Applications is still to come.
    Listing,
    Leader,
    /// With the leader's host name, if there is one.
    Standby(Option<String>),
}

/// The next whole cycle.
#[derive(Clone, Copy, Default)]
pub enum NextCycle {
    Running,
    At(Timestamp),
    #[default]
    Unplanned,
}

/// `applications` are sorted by id.
pub(super) fn find<'a>(applications: &'a [Arc<TrackedApp>], id: &AppId) -> Option<&'a TrackedApp> {
    applications.binary_search_by(|tracked| tracked.id.cmp(id)).ok().map(|index| &*applications[index])
}

pub(super) fn project(tracked: &TrackedApp) -> Option<&str> {
    tracked.app.as_ref().ok().map(|app| &*app.project)
}

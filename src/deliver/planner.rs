//! What a lane needs from the steps before it. The cycle supplies this, since it takes git and registries.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::BoxFuture;
use jiff::Timestamp;

use crate::credentials::GitAccess;
use crate::decide::Intent;
use crate::git;
use crate::judge::{Agreed, LiveState};
use crate::model::{Details, Problem, RepoId, Snapshot};

/// What a write replaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overwritten {
    /// Those that the updates move from.
    Versions,
    /// All that a side branch or its pull request has for these subjects.
    Proposal,
}

pub trait Planner: Send + Sync {
    /// The view of git in which the intents were planned.
    fn git(&self) -> &git::Session;

    fn live(&self) -> Option<&dyn LiveState>;

    /// Brings [`Self::live`] up to date where no watch does.
    fn catch_up(&self) -> BoxFuture<'_, ()>;

    /// Decides for all whom the updates concern, and stops those that conflict or that a render refuses.
    fn judge(&self, intents: Vec<Intent>, now: Timestamp) -> BoxFuture<'_, Agreed>;

    /// The same subjects and the others of their groups, from the start.
    fn plan_again<'a>(&'a mut self, intents: &'a [Intent]) -> BoxFuture<'a, Vec<Intent>>;

    /// The same subjects in the same order, with `snapshot` in the place of their branch.
    fn plan_on<'a>(&'a self, intents: &'a [Intent], snapshot: Arc<dyn Snapshot>) -> BoxFuture<'a, Vec<Intent>>;

    /// Whether the intents hold by what the registries have said since the state that they overwrite was read.
    fn are_still_chosen<'a>(&'a self, intents: &'a [Intent], overwritten: Overwritten) -> BoxFuture<'a, bool>;

    /// The credentials with which its repository may be written.
    fn write_access<'a>(&'a self, intent: &'a Intent) -> BoxFuture<'a, Result<Arc<GitAccess>, Problem>>;

    /// The labels and digest of its new image and, if asked for, the digest of the old.
    fn details<'a>(&'a self, intent: &'a Intent, with_old_digest: bool) -> BoxFuture<'a, Result<Details, Problem>>;

    /// Those that some Application deploys from. `None` stands for the default branch.
    fn tracked_branches(&self, repository: &RepoId) -> HashSet<Option<String>>;
}

//! One try at writing some intents, and how it ended.

use super::receipt::Receipt;
use crate::argocd::SaveError;
use crate::decide::Intent;
use crate::git::PushError;
use crate::model::Problem;

#[derive(Default)]
pub(super) struct Attempt {
    pub receipts: Vec<Receipt>,
    /// Those for which nothing arrived.
    pub rest: Vec<Intent>,
    /// With none, `rest` had nothing to write.
    pub error: Option<WriteError>,
}

pub(super) enum WriteError {
    /// The branch or the spec is no longer as it was read.
    Moved,
    /// Someone has learnt more since they were planned, so even those without an update are planned again.
    Outdated,
    /// They take other credentials than the write that has just gone out.
    Postponed,
    Failed(Problem),
}

impl From<Problem> for WriteError {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

impl From<PushError> for WriteError {
    fn from(error: PushError) -> Self {
        match error {
            PushError::Moved => Self::Moved,
            PushError::Failed(problem) => Self::Failed(problem),
        }
    }
}

impl From<SaveError> for WriteError {
    fn from(error: SaveError) -> Self {
        match error {
            // It may be the sources that have changed, so it is planned again before it is judged.
            SaveError::Moved | SaveError::CalledOff => Self::Moved,
            SaveError::Failed(problem) => Self::Failed(problem),
        }
    }
}

impl Attempt {
    pub(super) fn nothing_to_write(rest: Vec<Intent>) -> Self {
        Self { rest, ..Self::default() }
    }

    /// On the first that has a new version.
    pub(super) fn with_warning(mut self, warning: Problem) -> Self {
        if !self.receipts.is_empty() {
            let first = self.receipts.remove(0);
            self.receipts.push(Receipt { intent: first.intent.with_warning(warning), ..first });
        } else if let Some(position) = self.rest.iter().position(Intent::has_new_version) {
            let first = self.rest.remove(position);
            self.rest.push(first.with_warning(warning));
        }
        self
    }

    pub(super) fn stopped(rest: Vec<Intent>, error: impl Into<WriteError>) -> Self {
        Self { rest, error: Some(error.into()), ..Self::default() }
    }
}

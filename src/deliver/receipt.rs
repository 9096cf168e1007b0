//! The commit, pull request or patch that arrived for one subject.

use crate::decide::{Finished, Intent};
use crate::model::{Code, Outcome};

/// In a dry run, what would have arrived.
pub(super) struct Receipt {
    /// An update or, on a side branch, one that an earlier cycle has put there.
    pub intent: Intent,
    pub commit: Option<String>,
    pub diff: Option<String>,
    pub location: Location,
}

pub(super) enum Location {
    /// The one that the binding names.
    AsBound,
    /// Under `--file`, the file that holds the Application.
    ManifestFile(String),
    SideBranch(Box<SideBranch>),
}

#[derive(Clone)]
pub(super) struct SideBranch {
    pub name: String,
    /// By this very Application, which therefore has nothing to wait for.
    pub is_deployed: bool,
    /// Its web address.
    pub pull_request: Option<String>,
}

impl Receipt {
    pub(super) fn new(intent: Intent) -> Self {
        Self { intent, commit: None, diff: None, location: Location::AsBound }
    }

    fn outcome(&self) -> Outcome {
        let is_on_another_branch = self.intent.binding().is_some_and(|binding| binding.tracked.is_some());
        match &self.location {
            Location::SideBranch(side) if !side.is_deployed => Outcome::Pending,
            Location::SideBranch(_) if self.intent.is_update() => Outcome::Updated,
            Location::SideBranch(_) => Outcome::Current,
            _ if is_on_another_branch => Outcome::Pending,
            _ => Outcome::Updated,
        }
    }

    pub(super) fn finish(self) -> Finished {
        let outcome = self.outcome();
        let mut finished = self.intent.finish_as(outcome);
        let result = &mut finished.result;
        result.commit = self.commit;
        result.diff = self.diff;
        match (self.location, &mut result.target) {
            (Location::ManifestFile(path), Some(target)) => target.path = Some(path),
            (Location::SideBranch(side), Some(target)) => {
                if outcome == Outcome::Pending {
                    let place = side.pull_request.clone().unwrap_or_else(|| format!("the branch {}", side.name));
                    result.reason = format!("{}; it waits in {place}", result.reason);
                } else if outcome == Outcome::Current {
                    result.code = Code::UpToDate;
                }
                target.branch = Some(side.name);
                result.pull_request = side.pull_request;
            }
            _ => {}
        }
        finished
    }
}

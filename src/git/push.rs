//! A push that states the commit it replaces, and what the host said to it. All of it blocks.

use std::cell::Cell;
use std::sync::Arc;

use git2::Oid;

use super::commit::{self, Author, Commit};
use super::mirror::Mirror;
use super::protocol::Service;
use super::ref_update::{HostReport, RefStatus, RefUpdate};
use super::remote::{GitError, Remote};
use super::{local, receive_pack};
use crate::model::{Code, Problem, ProblemKind};
use crate::net::one_line;

const MANY_COMMITS: usize = 500;

pub struct Push {
    /// The branch that was read, whose mirror serves. Unless this is for a side branch, it is `branch`.
    pub base: String,
    pub branch: String,
    /// The commit that it replaces; none if the branch is new.
    pub from: Option<String>,
    /// What the first commit stands on; none to delete the branch.
    pub parent: Option<String>,
    pub commits: Vec<Commit>,
    pub author: Author,
    /// Asked at the last moment, when the host has answered and only the pack is left to send.
    pub is_wanted: Arc<dyn Fn() -> bool + Send + Sync>,
}

/// How a push ended, with the commits that it carried.
pub(super) struct Pushed {
    pub commits: Vec<Oid>,
    /// Where the branch was. Zeros stand for nowhere.
    pub from: Oid,
    /// Where it was to be.
    pub to: Oid,
    pub result: Result<(), Problem>,
    /// It was sent and not refused, so it may have arrived whatever `result` says.
    pub may_have_arrived: bool,
}

fn confirmation(report: HostReport, remote: &Remote, branch: &str) -> Result<(), Problem> {
    match report.status {
        RefStatus::Updated => Ok(()),
        RefStatus::Unknown => Err(remote.unavailable("the host did not confirm the push")),
        RefStatus::Refused(why) => {
            let words = format!("{} ({})", one_line(&report.hook_output), one_line(why.as_bytes()));
            let cause = format!("the host refused the push to {branch}: {}", words.trim());
            let remedy = "let the updater's account push to that branch, or change what the host objects to";
            Err(remote.problem(Code::PushRefused, cause, remedy).of_kind(ProblemKind::Denied))
        }
    }
}

impl Push {
    /// Does nothing unless the branch is still at `from`. The mirror is not changed.
    pub(super) fn send(self, mirror: &Mirror, remote: &Remote) -> Result<Pushed, GitError> {
        let id = |text: Option<&str>| {
            text.map_or(Ok(Oid::ZERO_SHA1), Oid::from_str).map_err(|error| remote.local(error.message()))
        };
        let from = id(self.from.as_deref())?;
        let base = id(self.parent.as_deref())?;
        let repository = mirror.open().map_err(|error| remote.local(error.message()))?;
        if self.commits.len() >= MANY_COMMITS {
            // The pack is the peak of a large cycle's memory, and it cannot use the gaps that planning has left.
            crate::runtime::return_freed_memory();
        }
        let (commits, pack) =
            commit::build(&repository, base, self.commits, &self.author).map_err(|error| match error {
                commit::Error::Signing(why) => {
                    let remedy = match why.kind {
                        ProblemKind::Unavailable => "check that gpg can sign without waiting for a lock or a person",
                        _ => "correct `--git-commit-signing-key`",
                    };
                    GitError::Remote(why.after("the commit cannot be signed: ").into_problem(Code::Credentials, remedy))
                }
                other => remote.local(other),
            })?;
        let to = commits.last().copied().unwrap_or(base);
        let name = format!("refs/heads/{}", self.branch);
        let update = RefUpdate { name, from, to, is_wanted: &*self.is_wanted, is_sent: Cell::new(false) };
        let report = if remote.is_local() {
            local::push(&repository, remote, &update, (!commits.is_empty()).then_some(&pack))
                .map_err(|error| remote.explain_local(&error))
        } else {
            remote
                .use_service(Service::Push, self.is_wanted.clone(), |host| Ok(receive_pack::send(host, &update, pack)?))
        };
        let result = report.map_err(Problem::from).and_then(|report| confirmation(report, remote, &self.branch));
        let is_refused = result.as_ref().is_err_and(|problem| problem.kind == ProblemKind::Denied);
        Ok(Pushed { commits, from, to, result, may_have_arrived: update.is_sent.get() && !is_refused })
    }
}

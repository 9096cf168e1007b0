//! A push that states the commit it replaces, and what the host said to it. All of it blocks.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use git2::{Oid, PushOptions, Repository};

use super::commit::{self, Author, Commit};
use super::mirror::Mirror;
use super::ref_update::{HostReport, RefStatus, RefUpdate};
use super::remote::{GitError, Remote};
use super::{pack, receive_pack};
use crate::model::{Code, Problem, ProblemKind, Transport};
use crate::net::one_line;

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
        let report = if remote.access.url.transport() == Transport::Http {
            remote.over_http(self.is_wanted.clone(), || receive_pack::send(&update, pack))
        } else {
            let _objects = (!commits.is_empty())
                .then(|| attach_pack(&repository, remote, &pack))
                .transpose()
                .map_err(|error| remote.local(error))?;
            remote.with_transport(|| send_by_library(&repository, remote, &update))
        };
        let result = report.map_err(Problem::from).and_then(|report| confirmation(report, remote, &self.branch));
        let is_refused = result.as_ref().is_err_and(|problem| problem.kind == ProblemKind::Denied);
        Ok(Pushed { commits, from, to, result, may_have_arrived: update.is_sent.get() && !is_refused })
    }
}

/// Lets this one handle of the mirror read the pack, for as long as the folder is kept.
fn attach_pack(
    repository: &Repository,
    remote: &Remote,
    pack: &[u8],
) -> Result<tempfile::TempDir, Box<dyn std::error::Error>> {
    let objects = tempfile::TempDir::new_in(&remote.home)?;
    pack::store(pack, &objects.path().join("pack"))?;
    repository.odb()?.add_disk_alternate(&objects.path().to_string_lossy())?;
    Ok(objects)
}

fn send_by_library(
    repository: &Repository,
    remote: &Remote,
    update: &RefUpdate<'_>,
) -> Result<HostReport, git2::Error> {
    let report = RefCell::new(HostReport::default());
    let mut callbacks = remote.callbacks();
    callbacks.push_negotiation(|updates| updates.iter().try_for_each(|planned| update.confirm(planned.src())));
    callbacks.sideband_progress(|words| {
        report.borrow_mut().add_hook_output(words);
        true
    });
    // A refusal by the host is no error to libgit2: it shows only here.
    callbacks.push_update_reference(|_, refusal| {
        report.borrow_mut().status = refusal.map_or(RefStatus::Updated, |why| RefStatus::Refused(why.to_owned()));
        Ok(())
    });
    // The force goes only as far as `confirm` lets it.
    let refspec =
        if update.to.is_zero() { format!(":{}", update.name) } else { format!("+{}:{}", update.to, update.name) };
    repository
        .remote_anonymous(remote.url())?
        .push(&[refspec], Some(PushOptions::new().remote_callbacks(callbacks)))?;
    Ok(report.take())
}

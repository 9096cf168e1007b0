//! A push that states the commit it replaces, and what the host said to it. All of it blocks.

use std::cell::RefCell;
use std::sync::Arc;

use git2::{Oid, PushOptions, Repository};

use super::commit::{self, Author, Commit};
use super::mirror::Mirror;
use super::remote::{GitError, Remote};
use super::{pack, receive_pack};
use crate::model::{Code, Problem, ProblemKind, Transport};
use crate::net::one_line;

/// What is kept of a hook's output.
const MAX_HOST_WORDS: usize = 16 << 10;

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
    /// Where the branch was, and where it was to be. Zeros stand for nowhere.
    pub ends: [Oid; 2],
    pub result: Result<(), Problem>,
}

/// The move of one ref.
pub(super) struct Update<'a> {
    pub name: String,
    pub from: Oid,
    pub to: Oid,
    is_wanted: &'a dyn Fn() -> bool,
}

impl Update<'_> {
    /// `tip` is where the host has the ref. This also stops us from bringing back a branch that was deleted or rewound.
    pub(super) fn confirm(&self, tip: Oid) -> Result<(), git2::Error> {
        if tip == self.from && (self.is_wanted)() {
            Ok(())
        } else {
            Err(git2::Error::from_str("the push was called off"))
        }
    }
}

#[derive(Default)]
pub(super) struct Verdict {
    /// `None` if the host said nothing about the ref.
    pub status: Option<Result<(), String>>,
    words: Vec<u8>,
}

impl Verdict {
    pub(super) fn hear(&mut self, words: &[u8]) {
        self.words.extend(words.iter().take(MAX_HOST_WORDS - self.words.len()));
    }

    fn into_result(self, remote: &Remote, branch: &str) -> Result<(), Problem> {
        let unconfirmed = || remote.unavailable("the host did not confirm the push");
        self.status.ok_or_else(unconfirmed)?.map_err(|status| {
            let words = format!("{} ({})", one_line(&self.words), one_line(status.as_bytes()));
            remote
                .problem(
                    Code::PushRefused,
                    format!("the host refused the push to {branch}: {}", words.trim()),
                    "let the updater's account push to that branch, or change what the host objects to",
                )
                .of_kind(ProblemKind::Denied)
        })
    }
}

impl Push {
    /// Does nothing unless the branch is still at `from`. The mirror is not changed.
    pub(super) fn send(self, mirror: &Mirror, remote: &Remote) -> Result<Pushed, GitError> {
        let id = |text: Option<&str>| {
            text.map_or(Ok(Oid::ZERO_SHA1), Oid::from_str).map_err(|error| remote.local(error.message()))
        };
        let (from, base) = (id(self.from.as_deref())?, id(self.parent.as_deref())?);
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
        let update = Update { name: format!("refs/heads/{}", self.branch), from, to, is_wanted: &*self.is_wanted };
        let verdict = if remote.access.url.transport() == Transport::Http {
            remote.talk(|| receive_pack::send(&update, pack))
        } else {
            let _objects = (!commits.is_empty())
                .then(|| lend(&repository, remote, &pack))
                .transpose()
                .map_err(|error| remote.local(error))?;
            remote.talk(|| send_by_library(&repository, remote, &update))
        };
        let result = verdict.map_err(Problem::from).and_then(|verdict| verdict.into_result(remote, &self.branch));
        Ok(Pushed { commits, ends: [from, to], result })
    }
}

/// Lets this one handle of the mirror read the pack, for as long as the folder is kept.
fn lend(
    repository: &Repository,
    remote: &Remote,
    pack: &[u8],
) -> Result<tempfile::TempDir, Box<dyn std::error::Error>> {
    let objects = tempfile::TempDir::new_in(&remote.home)?;
    pack::store(pack, &objects.path().join("pack"))?;
    repository.odb()?.add_disk_alternate(&objects.path().to_string_lossy())?;
    Ok(objects)
}

fn send_by_library(repository: &Repository, remote: &Remote, update: &Update<'_>) -> Result<Verdict, git2::Error> {
    let verdict = RefCell::new(Verdict::default());
    let mut callbacks = remote.callbacks();
    callbacks.push_negotiation(|updates| updates.iter().try_for_each(|planned| update.confirm(planned.src())));
    callbacks.sideband_progress(|words| {
        verdict.borrow_mut().hear(words);
        true
    });
    // A refusal by the host is no error to libgit2: it shows only here.
    callbacks.push_update_reference(|_, refusal| {
        verdict.borrow_mut().status = Some(refusal.map_or(Ok(()), |why| Err(why.to_owned())));
        Ok(())
    });
    // The force goes only as far as `confirm` lets it.
    let refspec =
        if update.to.is_zero() { format!(":{}", update.name) } else { format!("+{}:{}", update.to, update.name) };
    repository
        .remote_anonymous(remote.url())?
        .push(&[refspec], Some(PushOptions::new().remote_callbacks(callbacks)))?;
    Ok(verdict.take())
}

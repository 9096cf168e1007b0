//! One repository's bare mirror on disk, and how it is filled: list and fetch. All of it blocks.

use std::cell::Cell;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use git2::{AutotagOption, Direction, FetchOptions, Oid, Repository, RepositoryInitOptions, RepositoryOpenFlags};
use tempfile::TempDir;

use super::history::{self, Divergence, PastCommit};
use super::library;
use super::refs::{Refs, Revision};
use super::remote::{GitError, Remote};
use crate::model::{Code, Problem, Transport};

/// How much history is fetched, in turn, to find where a side branch left its base.
const SIDE_DEPTHS: [i32; 3] = [20, 500, 5000];
/// libgit2's word for "all of history".
const UNSHALLOW: i32 = i32::MAX;

pub(super) fn list(remote: &Remote) -> Result<Refs, GitError> {
    remote.with_transport(|| {
        let mut detached = git2::Remote::create_detached(remote.url())?;
        let mut connection = detached.connect_auth(Direction::Fetch, Some(remote.callbacks()), None)?;
        Ok(Refs::new(library::advertised(connection.remote())?))
    })
}

/// Removed from disk when the last snapshot of it is dropped.
pub(super) struct Mirror {
    folder: TempDir,
    damaged: AtomicBool,
    received_bytes: AtomicU64,
}

impl Mirror {
    pub(super) fn create(parent: &Path, remote: &Remote) -> Result<Self, GitError> {
        let folder = std::fs::create_dir_all(parent)
            .and_then(|()| TempDir::new_in(parent))
            .map_err(|error| remote.local(error))?;
        Repository::init_opts(folder.path(), RepositoryInitOptions::new().bare(true).external_template(false))
            .map_err(|error| remote.local(error.message()))?;
        Ok(Self { folder, damaged: AtomicBool::new(false), received_bytes: AtomicU64::new(0) })
    }

    /// Has it replaced at its next use.
    pub(super) fn mark_damaged(&self) {
        self.damaged.store(true, Ordering::Relaxed);
    }

    pub(super) fn mark_damaged_if_local(&self, error: GitError) -> Problem {
        if matches!(error, GitError::Local(_)) {
            self.mark_damaged();
        }
        error.into()
    }

    /// Of all fetches into it, which is about its size on disk.
    pub(super) fn received_bytes(&self) -> u64 {
        self.received_bytes.load(Ordering::Relaxed)
    }

    pub(super) fn is_sound(&self) -> bool {
        !self.damaged.load(Ordering::Relaxed) && self.folder.path().exists()
    }

    /// `open_bare` would not read which commits are shallow, and a push would then look for their parents.
    pub(super) fn open(&self) -> Result<Repository, git2::Error> {
        let exactly = RepositoryOpenFlags::BARE | RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::NO_DOTGIT;
        Repository::open_ext(self.folder.path(), exactly, std::iter::empty::<&Path>())
    }

    /// The commit for `revision`, which is fetched unless it is there.
    pub(super) fn obtain(&self, remote: &Remote, refs: &Refs, revision: &Revision) -> Result<Oid, GitError> {
        let repository = self.open().map_err(|error| remote.local(error.message()))?;
        let present = |name: &str| {
            repository.revparse_single(name).and_then(|object| object.peel_to_commit()).map(|commit| commit.id())
        };
        let fetch = |from: &str, depth: i32| self.fetch(&repository, remote, &[from], depth).map(|()| local_name(from));
        let missing = |what: &str| {
            GitError::Remote(remote.problem(Code::Git, format!("{what} is not there"), "correct `targetRevision`"))
        };
        let wanted = match revision {
            Revision::Ref(name) => refs.tip(name).map(|tip| tip.to_string()).ok_or_else(|| missing(name))?,
            Revision::Commit(digits) => digits.clone(),
        };
        if let Ok(commit) = present(&wanted) {
            return Ok(commit);
        }
        let commit = match revision {
            // The ref may have moved since it was listed; then what came is newer. If it is gone, nothing came.
            Revision::Ref(name) => {
                let before = present(&local_name(name)).ok();
                present(&fetch(name, 1)?).ok().filter(|commit| Some(*commit) != before).ok_or_else(|| missing(name))?
            }
            // Few hosts serve a commit that is no tip; from the others it takes the whole history.
            Revision::Commit(digits) => {
                let direct = refs.pointing_at(digits).or((digits.len() == 40).then_some(digits.as_str()));
                if direct.is_none_or(|from| fetch(from, 1).is_err()) || present(digits).is_err() {
                    fetch("refs/heads/*", UNSHALLOW)?;
                }
                present(digits).map_err(|_| missing(&format!("the commit {digits}")))?
            }
        };
        Ok(commit)
    }

    /// The commits that `side` has and `base` lacks, and whether they stand on its tip. Each is a full name and its commit.
    pub(super) fn compare(
        &self,
        remote: &Remote,
        base: (&str, Oid),
        side: (&str, Oid),
    ) -> Result<(Option<Vec<PastCommit>>, bool), GitError> {
        let local = |error: git2::Error| remote.local(error.message());
        for depth in std::iter::once(None).chain(SIDE_DEPTHS.map(Some)) {
            if let Some(depth) = depth {
                self.fetch(&self.open().map_err(local)?, remote, &[base.0, side.0], depth)?;
            }
            let repository = self.open().map_err(local)?;
            match history::divergence(&repository, base.1, side.1).map_err(local)? {
                Divergence::Unknown => {}
                Divergence::NoLine => break,
                Divergence::Line(fork, commits) => {
                    let pairs = std::iter::once(&fork).chain(&commits).zip(&commits);
                    let described = pairs.map(|(&parent, &commit)| history::describe(&repository, parent, commit));
                    match described.collect::<Result<_, _>>() {
                        // The commit at which it left may be known only by its name so far.
                        Err(error) if error.code() == git2::ErrorCode::NotFound => {}
                        described => return Ok((described.map_err(local)?, fork == base.1)),
                    }
                }
            }
        }
        Ok((None, false))
    }

    /// Fetches the last `depth` commits of the ref with this full name, and gives its tip.
    pub(super) fn fetch_history(&self, remote: &Remote, name: &str, depth: i32) -> Result<Oid, GitError> {
        let local = |error: git2::Error| remote.local(error.message());
        let repository = self.open().map_err(local)?;
        self.fetch(&repository, remote, &[name], depth)?;
        repository.refname_to_id(&local_name(name)).map_err(local)
    }

    /// A stale ref could be in the way of a new one, as `a` is of `a/b`; the retry with a new mirror mends that.
    fn fetch(&self, repository: &Repository, remote: &Remote, names: &[&str], depth: i32) -> Result<(), GitError> {
        let refspecs: Vec<_> = names.iter().map(|name| format!("+{name}:{}", local_name(name))).collect();
        let received = Cell::new(0);
        let result = remote.with_transport(|| {
            let mut callbacks = remote.callbacks();
            callbacks.transfer_progress(|progress| {
                received.set(progress.received_bytes());
                true
            });
            let mut options = FetchOptions::new();
            options.remote_callbacks(callbacks).download_tags(AutotagOption::None).update_fetchhead(false);
            options.depth(if remote.access.url.transport() == Transport::Local { 0 } else { depth });
            repository.remote_anonymous(remote.url())?.fetch(&refspecs, Some(&mut options), None)
        });
        result.map_err(GitError::after_listing)?;
        self.received_bytes.fetch_add(received.get() as u64, Ordering::Relaxed);
        // Indexing a pack has filled a cache of 16 MiB, for which this thread has no more use.
        crate::runtime::return_freed_memory();
        Ok(())
    }
}

fn local_name(name: &str) -> String {
    format!("refs/mirror/{}", name.trim_start_matches("refs/"))
}

//! One repository's bare mirror on disk, and how it is filled: list and fetch. All of it blocks.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use git2::{Odb, Oid, Repository, RepositoryInitOptions, RepositoryOpenFlags};
use tempfile::TempDir;

use super::history::{self, Divergence, PastCommit};
use super::local;
use super::protocol::{self, Connection, Service, read_refs};
use super::refs::{ALL_BRANCHES, Refs, Revision};
use super::remote::{GitError, Remote};
use super::upload_pack::{Holdings, UNSHALLOW};
use crate::model::{Code, Problem, ProblemKind};
use crate::net::lock;

/// How much history is fetched, in turn, to find where a side branch left its base.
const SIDE_DEPTHS: [i32; 3] = [20, 500, 5000];
/// Indexing a pack fills a cache of up to 16 MiB. After a smaller pack than this, giving it back is not worth the time.
const LARGE_PACK: u64 = 100_000;

pub(super) fn list(remote: &Remote) -> Result<Refs, GitError> {
    if remote.is_local() {
        return local::list(remote).map_err(|error| remote.explain_local(&error));
    }
    remote.use_service(Service::Fetch, Arc::new(|| true), |host| {
        let mut refs = read_refs(host)?;
        refs.is_reusable = host.is_stateless();
        Ok(refs)
    })
}

fn wanted(refs: &Refs, names: &[&str]) -> BTreeSet<Oid> {
    names.iter().flat_map(|name| refs.objects(name)).collect()
}

/// Removed from disk when the last snapshot of it is dropped.
pub(super) struct Mirror {
    folder: TempDir,
    damaged: AtomicBool,
    received_bytes: AtomicU64,
    holdings: Mutex<Holdings>,
}

impl Mirror {
    pub(super) fn create(parent: &Path, remote: &Remote) -> Result<Self, GitError> {
        let folder = std::fs::create_dir_all(parent)
            .and_then(|()| TempDir::new_in(parent))
            .map_err(|error| remote.local(error))?;
        Repository::init_opts(folder.path(), RepositoryInitOptions::new().bare(true).external_template(false))
            .map_err(|error| remote.local(error.message()))?;
        Ok(Self {
            folder,
            damaged: AtomicBool::new(false),
            received_bytes: AtomicU64::new(0),
            holdings: Mutex::default(),
        })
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

    pub(super) fn open(&self) -> Result<Repository, git2::Error> {
        let exactly = RepositoryOpenFlags::BARE | RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::NO_DOTGIT;
        Repository::open_ext(self.folder.path(), exactly, std::iter::empty::<&Path>())
    }

    /// Lighter than a repository, and threads can share it.
    pub(super) fn objects(&self) -> Result<Odb<'static>, git2::Error> {
        let objects = Odb::new()?;
        objects.add_disk_alternate(&self.folder.path().join("objects").to_string_lossy())?;
        Ok(objects)
    }

    /// The commit for `revision`, which is fetched unless it is there.
    pub(super) fn obtain(&self, remote: &Remote, refs: &Refs, revision: &Revision) -> Result<Oid, GitError> {
        let repository = self.open().map_err(|error| remote.local(error.message()))?;
        let present = |name: &str| {
            repository.revparse_single(name).and_then(|object| object.peel_to_commit()).map(|commit| commit.id())
        };
        let fetch = |from: &str, depth: i32| self.fetch(&repository, remote, Some(refs), &[from], depth);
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
            // If the ref has moved since it was listed, what came may be newer.
            Revision::Ref(name) => fetch(name, 1)?.ok_or_else(|| missing(name))?,
            // Few hosts serve a commit that is no tip; from the others it takes the whole history.
            Revision::Commit(digits) => {
                let direct = refs.pointing_at(digits).or((digits.len() == 40).then_some(digits.as_str()));
                if direct.is_none_or(|from| fetch(from, 1).is_err()) || present(digits).is_err() {
                    fetch(ALL_BRANCHES, UNSHALLOW)?;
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
                self.fetch(&self.open().map_err(local)?, remote, None, &[base.0, side.0], depth)?;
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
    pub(super) fn fetch_history(
        &self,
        remote: &Remote,
        listed: Option<&Refs>,
        name: &str,
        depth: i32,
    ) -> Result<Oid, GitError> {
        let repository = self.open().map_err(|error| remote.local(error.message()))?;
        let tip = self.fetch(&repository, remote, listed, &[name], depth)?;
        tip.ok_or_else(|| GitError::Remote(remote.unavailable(format!("{name} was deleted while it was read"))))
    }

    /// Gives the commit of the first of `names`, if that is a ref which is there.
    fn fetch(
        &self,
        repository: &Repository,
        remote: &Remote,
        listed: Option<&Refs>,
        names: &[&str],
        depth: i32,
    ) -> Result<Option<Oid>, GitError> {
        let fetched = if remote.is_local() {
            local::fetch(repository, remote, names).map_err(|error| remote.explain_local(&error))
        } else {
            self.fetch_from_host(repository, remote, listed, names, depth)
        };
        let (tip, received) = fetched.map_err(GitError::after_listing)?;
        self.received_bytes.fetch_add(received, Ordering::Relaxed);
        if received > LARGE_PACK {
            crate::runtime::return_freed_memory();
        }
        Ok(tip)
    }

    /// `listed` saves a request. A host may refuse a commit that is no longer a tip, and is then listed again.
    fn fetch_from_host(
        &self,
        repository: &Repository,
        remote: &Remote,
        listed: Option<&Refs>,
        names: &[&str],
        depth: i32,
    ) -> Result<(Option<Oid>, u64), GitError> {
        let attempt = |listed: Option<&Refs>| {
            remote.use_service(Service::Fetch, Arc::new(|| true), |host| {
                let refs = if let Some(listed) = listed { listed } else { &read_refs(host)? };
                let received = self.download(repository, host, refs, &wanted(refs, names), depth)?;
                Ok((names.first().and_then(|name| refs.tip(name)), received))
            })
        };
        let Some(listed) = listed.filter(|refs| refs.is_reusable) else { return attempt(None) };
        let have_moved = || list(remote).is_ok_and(|now| wanted(&now, names) != wanted(listed, names));
        match attempt(Some(listed)) {
            Err(GitError::Remote(Problem { kind: ProblemKind::Unavailable | ProblemKind::Invalid, .. }))
                if have_moved() =>
            {
                attempt(None)
            }
            done => done,
        }
    }

    fn download(
        &self,
        repository: &Repository,
        host: &mut dyn Connection,
        refs: &Refs,
        wanted: &BTreeSet<Oid>,
        depth: i32,
    ) -> Result<u64, protocol::Error> {
        if wanted.is_empty() {
            return Ok(0);
        }
        let (objects, mut holdings) = (repository.odb()?, lock(&self.holdings).clone());
        host.send(holdings.request(refs, wanted, depth))?;
        let mut pack = objects.packwriter()?;
        let received = holdings.receive(refs, host, &mut pack)?;
        pack.commit()?;
        for &id in wanted {
            holdings.tips.extend(repository.find_object(id, None)?.peel_to_commit().map(|commit| commit.id()));
        }
        *lock(&self.holdings) = holdings;
        Ok(received)
    }
}

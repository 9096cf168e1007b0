//! The mirrors of all repositories, which last between cycles.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use super::history::Side;
use super::http::Web;
use super::mirror::{self, Mirror};
use super::mirror_state::{MirrorState, RevisionName};
use super::recent::RecentCommits;
use super::refs::{Refs, Revision, short_name};
use super::remote::{GitError, Remote};
use super::snapshot::MirrorSnapshot;
use super::workspace::Workspace;
use super::{library, ssh};
use crate::credentials::GitAccess;
use crate::model::{Problem, RepoId, Snapshot, Transport};
use crate::net::{Http, lock};
use crate::runtime::lifetime;

/// Operations at once on one host. There is no bound across hosts, so that one that hangs holds up no other.
const PER_HOST: usize = 16;
/// By default `sshd` starts to drop connections when ten have not logged in yet, and others connect too.
const PER_SSH_HOST: usize = 8;
/// That a repository could be read is remembered while it is named, and this much longer.
const UNNAMED_LIMIT: Duration = Duration::from_hours(24 * 30);

#[derive(Default)]
struct MirroredRepository {
    /// Whoever holds it may fetch into the mirror.
    fetch_lock: Arc<tokio::sync::Mutex<()>>,
    state: Mutex<MirrorState>,
}

pub struct Mirrors {
    web: Arc<Web>,
    logins: Arc<ssh::IdleLogins>,
    home: Arc<Path>,
    repositories: Mutex<HashMap<RepoId, Arc<MirroredRepository>>>,
    hosts: Mutex<HashMap<String, Arc<Semaphore>>>,
    /// With when each was last named.
    ever_read: Mutex<HashMap<RepoId, Instant>>,
    /// Last, so that it is deleted after the mirrors in it.
    _folder: Workspace,
}

/// The snapshots that may be given out again. Any other only keeps its mirror on disk.
pub struct KeptSnapshots(HashSet<usize>);

impl KeptSnapshots {
    pub fn contains(&self, snapshot: &Arc<dyn Snapshot>) -> bool {
        self.0.contains(&Arc::as_ptr(snapshot).addr())
    }
}

impl Mirrors {
    pub fn new(http: Arc<Http>) -> Result<Self, String> {
        let folder = Workspace::new(&std::env::temp_dir())
            .map_err(|error| format!("no temporary folder can be made: {error}; set TMPDIR to a writable one"))?;
        library::set_up()?;
        Ok(Self {
            web: Arc::new(Web::new(http)),
            logins: Arc::default(),
            home: folder.path().into(),
            repositories: Mutex::default(),
            hosts: Mutex::default(),
            ever_read: Mutex::default(),
            _folder: folder,
        })
    }

    /// The process's temporary folder, which is deleted with the mirrors.
    pub fn folder(&self) -> Arc<Path> {
        self.home.clone()
    }

    pub fn has_ever_read(&self, repository: &RepoId) -> bool {
        lock(&self.ever_read).contains_key(repository)
    }

    /// Forgets all but these revisions, spelt as they are given to `Session::snapshot`. They must be all that any cycle
    /// may read, not only the next one: a revision that is left out is fetched again. Running sessions are not affected.
    pub fn keep_only<'a>(&self, named: impl IntoIterator<Item = (&'a RepoId, &'a str)>) -> KeptSnapshots {
        let named: HashSet<_> = named.into_iter().map(|(id, revision)| (id, short_name(revision))).collect();
        let mut kept = HashSet::new();
        lock(&self.repositories).retain(|id, repository| {
            let mut state = lock(&repository.state);
            let is_used = state.keep_only(|name| named.contains(&(id, name)));
            kept.extend(state.snapshots().map(|snapshot| Arc::as_ptr(snapshot).addr()));
            is_used
        });
        self.forget_unnamed(&named.iter().map(|&(id, _)| id).collect());
        // An operation that runs or waits has a share in its host's semaphore.
        lock(&self.hosts).retain(|_, slots| Arc::strong_count(slots) > 1);
        KeptSnapshots(kept)
    }

    fn forget_unnamed(&self, named: &HashSet<&RepoId>) {
        lock(&self.ever_read).retain(|id, last_named| {
            let is_named = named.contains(id);
            if is_named {
                *last_named = Instant::now();
            }
            is_named || last_named.elapsed() < lifetime(UNNAMED_LIMIT)
        });
    }

    fn repository(&self, id: &RepoId) -> Arc<MirroredRepository> {
        lock(&self.repositories).entry(id.clone()).or_default().clone()
    }

    /// `revision` is kept for as long as `name` is named and means it.
    pub(super) fn note_reading(&self, id: &RepoId, name: &str, tag_prefix: Option<&str>, revision: &Revision) {
        let name = RevisionName { text: short_name(name).to_owned(), tag_prefix: tag_prefix.map(str::to_owned) };
        lock(&self.repository(id).state).note_reading(name, revision);
    }

    /// Runs blocking work against a remote, within its host's bound.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        access: &Arc<GitAccess>,
        work: impl FnOnce(&Remote) -> Result<T, GitError> + Send + 'static,
    ) -> Result<T, GitError> {
        let remote = Remote::new(access.clone(), self.web.clone(), self.logins.clone(), self.home.clone());
        let (host, bound) = if access.url.transport() == Transport::Ssh {
            let (host, port) = access.url.ssh_address();
            (format!("ssh://{host}:{port}"), PER_SSH_HOST)
        } else {
            (access.url.authority().to_owned(), PER_HOST)
        };
        let new_slots = || Arc::new(Semaphore::new(bound));
        let slots = lock(&self.hosts).entry(host.to_ascii_lowercase()).or_insert_with(new_slots).clone();
        let permit = slots.acquire_owned().await;
        let task = tokio::task::spawn_blocking({
            let remote = remote.clone();
            move || {
                let _permit = permit;
                work(&remote)
            }
        });
        task.await.unwrap_or_else(|error| Err(remote.local(error)))
    }

    pub(super) async fn list(&self, access: &Arc<GitAccess>) -> Result<Arc<Refs>, Problem> {
        Ok(Arc::new(self.run(access, mirror::list).await?))
    }

    pub(super) async fn snapshot(
        &self,
        access: &Arc<GitAccess>,
        refs: Arc<Refs>,
        revision: Revision,
    ) -> Result<Arc<MirrorSnapshot>, Problem> {
        let repository = self.repository(access.url.id());
        let fetch_lock = repository.fetch_lock.clone().lock_owned().await;
        let known = lock(&repository.state).snapshot(&revision);
        if let Some(known) = known.filter(|known| is_unmoved(known, &refs, &revision)) {
            return Ok(known);
        }
        let snapshot = self.run(access, move |remote| {
            let _fetch_lock = fetch_lock;
            let mut mirror = lock(&repository.state).mirror_to_fetch_into(&refs);
            loop {
                let is_new = mirror.is_none();
                let result = repository.fetch(mirror.take(), remote, &refs, &revision);
                if !matches!(result, Err(GitError::Local(_))) {
                    return result;
                }
                lock(&repository.state).drop_mirror();
                if is_new {
                    return result;
                }
            }
        });
        let snapshot = snapshot.await?;
        lock(&self.ever_read).insert(access.url.id().clone(), Instant::now());
        Ok(snapshot)
    }

    /// `tip` is the snapshot of the branch with this full name. What the mirror lacks takes one fetch.
    pub(super) async fn recent(
        &self,
        access: &Arc<GitAccess>,
        refs: Arc<Refs>,
        tip: Arc<MirrorSnapshot>,
        name: String,
        depth: u16,
    ) -> Result<RecentCommits, Problem> {
        let repository = self.repository(access.url.id());
        let fetch_lock = repository.fetch_lock.clone().lock_owned().await;
        let mirror = tip.mirror.clone();
        let read = self.run(access, move |remote| {
            let _fetch_lock = fetch_lock;
            let read = || RecentCommits::read(tip.clone(), depth.into()).map_err(|error| remote.local(error.message()));
            let known = read()?;
            if !known.is_cut {
                return Ok(known);
            }
            let bytes_before = tip.mirror.received_bytes();
            let listed = Some(&*refs).filter(|refs| refs.tip(&name) == Some(tip.id));
            tip.mirror.fetch_history(remote, listed, &name, i32::from(depth) + 1)?;
            let (branch, bytes) = (Revision::Ref(name), tip.mirror.received_bytes() - bytes_before);
            lock(&repository.state).add_history(&tip.mirror, branch, bytes);
            read()
        });
        read.await.map_err(|error| mirror.mark_damaged_if_local(error))
    }

    /// Both names are full ones, and `base` is the snapshot of the first.
    pub(super) async fn side(
        &self,
        access: &Arc<GitAccess>,
        refs: Arc<Refs>,
        base: Arc<MirrorSnapshot>,
        [base_name, side_name]: [String; 2],
    ) -> Result<Side, Problem> {
        let repository = self.repository(access.url.id());
        let fetch_lock = repository.fetch_lock.clone().lock_owned().await;
        let mirror = base.mirror.clone();
        let read = self.run(access, move |remote| {
            let _fetch_lock = fetch_lock;
            let mirror = &base.mirror;
            let bytes_before = mirror.received_bytes();
            let side = Revision::Ref(side_name.clone());
            let tip = mirror.obtain(remote, &refs, &side)?;
            let (commits, is_up_to_date) = mirror.compare(remote, (&base_name, base.id), (&side_name, tip))?;
            let bytes = mirror.received_bytes() - bytes_before;
            lock(&repository.state).add_side(mirror, Revision::Ref(base_name), side, bytes);
            let snapshot = MirrorSnapshot::open(mirror.clone(), tip, None, false);
            let snapshot = Arc::new(snapshot.map_err(|error| remote.local(error.message()))?);
            Ok(Side { snapshot, commits, is_up_to_date })
        });
        read.await.map_err(|error| mirror.mark_damaged_if_local(error))
    }
}

fn is_unmoved(known: &MirrorSnapshot, refs: &Refs, revision: &Revision) -> bool {
    let is_at_tip = revision.ref_name().and_then(|name| refs.tip(name)).is_none_or(|tip| tip == known.id);
    is_at_tip && known.is_default_branch() == refs.is_default(revision) && known.mirror.is_sound()
}

impl MirroredRepository {
    /// Into `mirror`, or else into a new one. It blocks.
    fn fetch(
        &self,
        mirror: Option<Arc<Mirror>>,
        remote: &Remote,
        refs: &Refs,
        revision: &Revision,
    ) -> Result<Arc<MirrorSnapshot>, GitError> {
        let mirror = if let Some(mirror) = mirror {
            mirror
        } else {
            let mirror = Arc::new(Mirror::create(&remote.home, remote)?);
            lock(&self.state).set_mirror(mirror.clone());
            mirror
        };
        let bytes_before = mirror.received_bytes();
        let commit = mirror.obtain(remote, refs, revision)?;
        let bytes = mirror.received_bytes() - bytes_before;
        let branch = revision.ref_name().and_then(|name| name.strip_prefix("refs/heads/")).map(str::to_owned);
        let snapshot = MirrorSnapshot::open(mirror, commit, branch, refs.is_default(revision));
        let snapshot = Arc::new(snapshot.map_err(|error| remote.local(error.message()))?);
        lock(&self.state).add_snapshot(revision.clone(), &snapshot, bytes);
        Ok(snapshot)
    }
}

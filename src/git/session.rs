//! Mirrors that last between cycles, and a session that looks at each remote and revision once.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use git2::Oid;
use tokio::sync::Semaphore;

use super::history::Side;
use super::mirror::{self, Mirror};
use super::push::{Push, Pushed};
use super::refs::{Refs, Revision};
use super::remote::{GitError, Remote};
use super::snapshot::{Documents, MirrorSnapshot, documents};
use super::workspace::Workspace;
use crate::credentials::{Fingerprint, GitAccess};
use crate::model::{Code, Problem, RepoId, Snapshot};
use crate::net::{Http, Memo, lock};

/// Operations at once on one host. There is no bound across hosts, so that one that hangs holds up no other.
const PER_HOST: usize = 16;
/// Each fetch adds a pack, so after this many a mirror is started afresh.
const FETCHES_PER_MIRROR: u32 = 100;
/// A mirror that no cycle has used for this long is deleted.
const UNUSED_LIMIT: Duration = Duration::from_hours(26);

pub enum PushError {
    /// The branch is no longer at the commit that was read.
    Moved,
    Failed(Problem),
}

/// A repository's current mirror. Whoever holds the lock may fetch into it.
#[derive(Default)]
struct MirrorState {
    mirror: Option<Arc<Mirror>>,
    fetches: u32,
    /// Kept so that an unmoved revision is the same snapshot in the next cycle.
    latest: HashMap<Revision, Arc<MirrorSnapshot>>,
}

type SharedMirrorState = Arc<tokio::sync::Mutex<MirrorState>>;

pub struct Mirrors {
    http: Arc<Http>,
    home: Arc<Path>,
    states: Mutex<HashMap<RepoId, (Instant, SharedMirrorState)>>,
    hosts: Mutex<HashMap<String, Arc<Semaphore>>>,
    documents: Arc<Documents>,
    ever_read: Mutex<HashSet<RepoId>>,
    /// Last, so that it is deleted after the mirrors in it.
    _folder: Workspace,
}

impl Mirrors {
    pub fn new(http: Arc<Http>) -> Result<Self, String> {
        let folder = Workspace::new(&std::env::temp_dir())
            .map_err(|error| format!("no temporary folder can be made: {error}; set TMPDIR to a writable one"))?;
        super::library::set_up(folder.path())?;
        let (states, hosts, ever_read) = Default::default();
        Ok(Self {
            http,
            home: folder.path().into(),
            states,
            hosts,
            documents: Arc::new(documents()),
            ever_read,
            _folder: folder,
        })
    }

    pub fn has_ever_read(&self, repository: &RepoId) -> bool {
        lock(&self.ever_read).contains(repository)
    }

    fn state(&self, repository: &RepoId) -> SharedMirrorState {
        let mut states = lock(&self.states);
        let (used, state) = states.entry(repository.clone()).or_insert_with(|| (Instant::now(), Arc::default()));
        *used = Instant::now();
        state.clone()
    }

    /// Runs blocking work against a remote, within its host's bound.
    async fn run<T: Send + 'static>(
        &self,
        access: &Arc<GitAccess>,
        work: impl FnOnce(&Remote) -> Result<T, GitError> + Send + 'static,
    ) -> Result<T, GitError> {
        let remote = Remote::new(access.clone(), self.http.clone(), self.home.clone());
        let slots = lock(&self.hosts)
            .entry(access.url.authority().to_owned())
            .or_insert_with(|| Arc::new(Semaphore::new(PER_HOST)))
            .clone();
        let permit = slots.acquire_owned().await;
        let task = tokio::task::spawn_blocking({
            let remote = remote.clone();
            move || (work(&remote), drop(permit)).0
        });
        task.await.unwrap_or_else(|error| Err(remote.local(error)))
    }

    async fn list(&self, access: &Arc<GitAccess>) -> Result<Arc<Refs>, Problem> {
        Ok(Arc::new(self.run(access, mirror::list).await?))
    }

    async fn snapshot(
        &self,
        access: &Arc<GitAccess>,
        refs: Arc<Refs>,
        revision: Revision,
    ) -> Result<Arc<MirrorSnapshot>, Problem> {
        let mut state = self.state(access.url.id()).lock_owned().await;
        let (name, tip) =
            if let Revision::Ref(name) = &revision { (Some(name.clone()), refs.tip(name)) } else { (None, None) };
        let is_default = name.is_some() && name == refs.default;
        let unmoved = |known: &&Arc<MirrorSnapshot>| {
            tip.is_none_or(|tip| tip == known.id) && known.is_default_branch() == is_default && known.mirror.is_sound()
        };
        if let Some(known) = state.latest.get(&revision).filter(unmoved) {
            return Ok(known.clone());
        }
        let documents = self.documents.clone();
        let snapshot = self.run(access, move |remote| {
            let branch = name.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned()));
            let worn = state.fetches >= FETCHES_PER_MIRROR + u32::try_from(state.latest.len()).unwrap_or(0);
            if worn || state.mirror.as_ref().is_some_and(|mirror| !mirror.is_sound()) {
                *state = MirrorState::default();
            }
            let read = |state: &mut MirrorState| {
                let mirror =
                    state.mirror.clone().map_or_else(|| Mirror::create(&remote.home, remote).map(Arc::new), Ok)?;
                state.mirror = Some(mirror.clone());
                let (commit, fetched) = mirror.obtain(remote, &refs, &revision)?;
                state.fetches += u32::from(fetched);
                let snapshot = MirrorSnapshot::open(mirror, commit, branch.clone(), is_default, documents.clone());
                let snapshot = Arc::new(snapshot.map_err(|error| remote.local(error.message()))?);
                state.latest.insert(revision.clone(), snapshot.clone());
                Ok(snapshot)
            };
            let was_used = state.mirror.is_some();
            read(&mut state).or_else(|error| match error {
                GitError::Local(_) => {
                    *state = MirrorState::default();
                    if was_used { read(&mut state) } else { Err(error) }
                }
                GitError::Remote(_) => Err(error),
            })
        });
        let snapshot = snapshot.await?;
        lock(&self.ever_read).insert(access.url.id().clone());
        Ok(snapshot)
    }
}

/// A consistent view: each revision stays at the commit at which it was first read.
pub struct Session {
    mirrors: Arc<Mirrors>,
    /// Per credential, so that nobody reads on another's login.
    listings: Memo<Fingerprint, Result<Arc<Refs>, Problem>>,
    snapshots: Memo<(RepoId, Revision), Result<Arc<MirrorSnapshot>, Problem>>,
}

impl Session {
    pub fn new(mirrors: Arc<Mirrors>) -> Self {
        lock(&mirrors.states).retain(|_, (used, _)| used.elapsed() < UNUSED_LIMIT);
        Self { mirrors, listings: Memo::default(), snapshots: Memo::default() }
    }

    pub async fn snapshot(
        &self,
        access: &Arc<GitAccess>,
        revision: &str,
        tag_prefix: Option<&str>,
    ) -> Result<Arc<dyn Snapshot>, Problem> {
        Ok(self.read(access, revision, tag_prefix).await?)
    }

    async fn read(
        &self,
        access: &Arc<GitAccess>,
        revision: &str,
        tag_prefix: Option<&str>,
    ) -> Result<Arc<MirrorSnapshot>, Problem> {
        let refs = self.refs(access).await?;
        let resolved = refs.resolve(revision, tag_prefix).map_err(|why| {
            let name = if revision.is_empty() { "HEAD" } else { revision.trim_start_matches("refs/heads/") };
            Code::Git.problem(
                format!("git repository {}: the revision `{name}` {why}", access.url),
                "correct `targetRevision` or `git-branch`; a branch is never created",
            )
        })?;
        self.snapshots
            .get((access.url.id().clone(), resolved.clone()), || self.mirrors.snapshot(access, refs, resolved))
            .await
    }

    async fn refs(&self, access: &Arc<GitAccess>) -> Result<Arc<Refs>, Problem> {
        self.listings.get(access.fingerprint, || self.mirrors.list(access)).await
    }

    /// Where a branch is, if it exists.
    pub async fn tip(&self, access: &Arc<GitAccess>, branch: &str) -> Result<Option<String>, Problem> {
        Ok(self.refs(access).await?.tip(&full_name(branch)).map(|tip| tip.to_string()))
    }

    pub async fn default_branch(&self, access: &Arc<GitAccess>) -> Result<Option<String>, Problem> {
        Ok(self
            .refs(access)
            .await?
            .default
            .as_deref()
            .and_then(|name| name.strip_prefix("refs/heads/"))
            .map(str::to_owned))
    }

    /// The branch `side` as it stands to `base`. `None` only if the host says that there is none.
    pub async fn side(&self, access: &Arc<GitAccess>, base: &str, side: &str) -> Result<Option<Side>, Problem> {
        let (refs, names) = (self.refs(access).await?, [base, side].map(full_name));
        if refs.tip(&names[1]).is_none() {
            return Ok(None);
        }
        let base = self.read(access, &names[0], None).await?;
        let (mut state, documents) =
            (self.mirrors.state(access.url.id()).lock_owned().await, self.mirrors.documents.clone());
        let mirror = base.mirror.clone();
        let read = self.mirrors.run(access, move |remote| {
            let (tip, fetched) = base.mirror.obtain(remote, &refs, &Revision::Ref(names[1].clone()))?;
            state.fetches += u32::from(fetched);
            let (commits, is_up_to_date) = base.mirror.compare(remote, (&names[0], base.id), (&names[1], tip))?;
            let snapshot = MirrorSnapshot::open(base.mirror.clone(), tip, None, false, documents);
            Ok(Side {
                snapshot: Arc::new(snapshot.map_err(|error| remote.local(error.message()))?),
                commits,
                is_up_to_date,
            })
        });
        read.await.map(Some).map_err(|error| mirror.blame(error))
    }

    /// Gives the commits' ids.
    pub async fn push(&self, access: &Arc<GitAccess>, push: Push) -> Result<Vec<String>, PushError> {
        let base = self.read(access, &full_name(&push.base), None).await.map_err(PushError::Failed)?;
        let (mirror, name) = (base.mirror.clone(), full_name(&push.branch));
        let pushed = self.mirrors.run(access, move |remote| push.send(&mirror, remote)).await;
        let Pushed { commits, ends: [from, to], result } =
            pushed.map_err(|error| PushError::Failed(base.mirror.blame(error)))?;
        if let Err(problem) = result {
            // Hosts word a lost race in many ways, and an answer can be lost too. Where the branch is now tells.
            match self.mirrors.list(access).await.map(|refs| refs.tip(&name).unwrap_or(Oid::ZERO_SHA1)) {
                Ok(tip) if tip == to => {}
                Ok(tip) if tip != from => return Err(PushError::Moved),
                _ => return Err(PushError::Failed(problem)),
            }
        }
        Ok(commits.iter().map(ToString::to_string).collect())
    }
}

fn full_name(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

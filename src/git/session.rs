//! A look at git in which each remote is listed once, and each revision is read once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use git2::Oid;

use super::arrival::{self, Arrival, Sent};
use super::commit::Commit;
use super::history::Side;
use super::mirrors::Mirrors;
use super::push::{Push, Pushed};
use super::read_times::ReadTimes;
use super::refs::{Refs, Revision, short_name};
use super::snapshot::MirrorSnapshot;
use crate::credentials::{Fingerprint, GitAccess};
use crate::model::{Code, History, Problem, RepoId, Snapshot};
use crate::net::{Memo, lock};

pub enum PushError {
    /// The branch is no longer at the commit that was read.
    Moved,
    Failed(Problem),
}

/// With the time at which the answer came.
type Listing = (Arc<Refs>, Instant);

/// A branch by its full name, and a depth.
type HistoryKey = (RepoId, String, u16);

/// A consistent view: each revision stays at the commit at which it was first read.
pub struct Session {
    mirrors: Arc<Mirrors>,
    /// Per credential, so that nobody reads on another's login.
    listings: Memo<Fingerprint, Result<Listing, Problem>>,
    snapshots: Memo<(RepoId, Revision), Result<Arc<MirrorSnapshot>, Problem>>,
    times: Mutex<HashMap<RepoId, ReadTimes>>,
    histories: Memo<HistoryKey, Result<Arc<dyn History>, Problem>>,
}

impl Session {
    pub fn new(mirrors: Arc<Mirrors>) -> Self {
        Self {
            mirrors,
            listings: Memo::default(),
            snapshots: Memo::default(),
            times: Mutex::default(),
            histories: Memo::default(),
        }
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
        let (refs, listed) = self.listing(access).await?;
        let resolved = refs.resolve(revision, tag_prefix).map_err(|why| {
            let name = short_name(revision);
            Code::Git.problem(
                format!("git repository {}: the revision `{name}` {why}", access.url),
                "correct `targetRevision` or `git-branch`; a branch is never created",
            )
        })?;
        self.mirrors.note_reading(access.url.id(), revision, tag_prefix, &resolved);
        let key = (access.url.id().clone(), resolved.clone());
        let fetch = || async {
            let tip = resolved.ref_name().and_then(|name| refs.tip(name));
            let snapshot = self.mirrors.snapshot(access, refs, resolved).await?;
            // A fetch may bring a later commit than was listed.
            let listed = if tip.is_none_or(|tip| tip == snapshot.id) { listed } else { Instant::now() };
            self.note_times(access.url.id(), ReadTimes::of_commit(listed, snapshot.opened, snapshot.committed));
            Ok(snapshot)
        };
        self.snapshots.get(key, fetch).await
    }

    fn note_times(&self, repository: &RepoId, new: ReadTimes) {
        lock(&self.times).entry(repository.clone()).and_modify(|old| *old = old.or_later(new)).or_insert(new);
    }

    /// `None` if nothing of the repository has been read.
    pub fn read_times(&self, repository: &RepoId) -> Option<ReadTimes> {
        lock(&self.times).get(repository).copied()
    }

    async fn listing(&self, access: &Arc<GitAccess>) -> Result<Listing, Problem> {
        let list = || async { Ok((self.mirrors.list(access).await?, Instant::now())) };
        self.listings.get(access.fingerprint, list).await
    }

    async fn refs(&self, access: &Arc<GitAccess>) -> Result<Arc<Refs>, Problem> {
        Ok(self.listing(access).await?.0)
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
        let (refs, listed) = self.listing(access).await?;
        let names = [base, side].map(full_name);
        let Some(tip) = refs.tip(&names[1]) else { return Ok(None) };
        let base = self.read(access, &names[0], None).await?;
        let side = self.mirrors.side(access, refs, base, names).await?;
        let listed = if side.snapshot.commit() == tip.to_string() { listed } else { Instant::now() };
        if let Some(times) = self.read_times(access.url.id()) {
            self.note_times(access.url.id(), ReadTimes { listed, ..times });
        }
        Ok(Some(side))
    }

    /// The last `depth` commits of a branch.
    pub async fn history(
        &self,
        access: &Arc<GitAccess>,
        branch: &str,
        depth: u16,
    ) -> Result<Arc<dyn History>, Problem> {
        let name = full_name(branch);
        let tip = self.read(access, &name, None).await?;
        let read = || async {
            let recent = self.mirrors.recent(access, self.refs(access).await?, tip, name.clone(), depth).await?;
            Ok(Arc::new(recent) as Arc<dyn History>)
        };
        self.histories.get((access.url.id().clone(), name.clone(), depth), read).await
    }

    /// Gives the commits' ids.
    pub async fn push(&self, access: &Arc<GitAccess>, push: Push) -> Result<Vec<String>, PushError> {
        let base = self.read(access, &full_name(&push.base), None).await.map_err(PushError::Failed)?;
        let mirror = base.mirror.clone();
        let name = full_name(&push.branch);
        let pushed = self.mirrors.run(access, move |remote| push.send(&mirror, remote)).await;
        let Pushed { commits, from, to, result, may_have_arrived } =
            pushed.map_err(|error| PushError::Failed(base.mirror.mark_damaged_if_local(error)))?;
        if let Err(problem) = result {
            let sent = may_have_arrived.then_some(Sent::Tip(to));
            match arrival::find_out(&self.mirrors, access, &name, from, sent).await {
                Arrival::Arrived(_) => {}
                Arrival::Overtaken => return Err(PushError::Moved),
                Arrival::NotSeen => return Err(PushError::Failed(problem)),
            }
        }
        Ok(commits.iter().map(ToString::to_string).collect())
    }

    /// After a host's API has failed to confirm a commit on `parent`. `commit` is `None` if it was refused, or not sent.
    pub async fn arrival(
        &self,
        access: &Arc<GitAccess>,
        branch: &str,
        parent: &str,
        commit: Option<&Commit>,
    ) -> Arrival {
        let Ok(parent) = Oid::from_str(parent) else { return Arrival::NotSeen };
        arrival::find_out(&self.mirrors, access, &full_name(branch), parent, commit.and_then(Sent::contents_of)).await
    }
}

fn full_name(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

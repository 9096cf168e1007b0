//! A look at git in which each remote is listed once, and each revision is read once.

use std::sync::Arc;

use git2::Oid;

use super::history::Side;
use super::mirrors::Mirrors;
use super::push::{Push, Pushed};
use super::refs::{Refs, Revision, short_name};
use super::snapshot::MirrorSnapshot;
use crate::credentials::{Fingerprint, GitAccess};
use crate::model::{Code, Problem, RepoId, Snapshot};
use crate::net::Memo;

pub enum PushError {
    /// The branch is no longer at the commit that was read.
    Moved,
    Failed(Problem),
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
            let name = short_name(revision);
            Code::Git.problem(
                format!("git repository {}: the revision `{name}` {why}", access.url),
                "correct `targetRevision` or `git-branch`; a branch is never created",
            )
        })?;
        self.mirrors.note_reading(access.url.id(), revision, tag_prefix, &resolved);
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
        let refs = self.refs(access).await?;
        let names = [base, side].map(full_name);
        if refs.tip(&names[1]).is_none() {
            return Ok(None);
        }
        let base = self.read(access, &names[0], None).await?;
        self.mirrors.side(access, refs, base, names).await.map(Some)
    }

    /// Gives the commits' ids.
    pub async fn push(&self, access: &Arc<GitAccess>, push: Push) -> Result<Vec<String>, PushError> {
        let base = self.read(access, &full_name(&push.base), None).await.map_err(PushError::Failed)?;
        let mirror = base.mirror.clone();
        let name = full_name(&push.branch);
        let pushed = self.mirrors.run(access, move |remote| push.send(&mirror, remote)).await;
        let Pushed { commits, from, to, result } =
            pushed.map_err(|error| PushError::Failed(base.mirror.mark_damaged_if_local(error)))?;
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

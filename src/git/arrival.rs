//! What became of a write that the host did not confirm. Hosts word a lost race in many ways, and an answer can be
//! lost too, so the branch itself is asked.

use std::collections::HashSet;
use std::sync::Arc;

use git2::{ObjectType, Oid, Repository};

use super::commit::Commit;
use super::history::parents;
use super::mirror::Mirror;
use super::mirrors::Mirrors;
use super::remote::{GitError, Remote};
use crate::credentials::GitAccess;
use crate::model::RepoPath;
use crate::net::LOOK_AGAIN_AFTER;

/// How much history is fetched, in turn, to find a commit below those that came on top of it.
const DEPTHS: [i32; 2] = [20, 500];

pub enum Arrival {
    /// With the id of the last commit.
    Arrived(String),
    /// Someone else has moved the branch.
    Overtaken,
    /// The branch is where it was, or cannot be read.
    NotSeen,
}

#[derive(Clone)]
pub(super) enum Sent {
    /// Where a push was to put the branch. Zeros stand for nowhere.
    Tip(Oid),
    /// A commit that the host was to make, whose id only the answer has.
    Contents { subject: String, files: Vec<(RepoPath, Option<Oid>)> },
}

impl Sent {
    pub(super) fn contents_of(commit: &Commit) -> Option<Self> {
        let mut files = Vec::new();
        for (path, change) in &commit.files {
            let id = change.bytes().ok()?.map(|bytes| Oid::hash_object(ObjectType::Blob, &bytes));
            files.push((path.clone(), id.transpose().ok()?));
        }
        Some(Self::Contents { subject: subject(&commit.message).to_owned(), files })
    }

    fn is(&self, repository: &Repository, id: Oid, stands_on_from: bool) -> Result<bool, git2::Error> {
        match self {
            Self::Tip(tip) => Ok(id == *tip),
            Self::Contents { .. } if !stands_on_from => Ok(false),
            Self::Contents { subject: wanted, files } => {
                let commit = repository.find_commit(id)?;
                let tree = commit.tree()?;
                let has = |(path, blob): &(RepoPath, Option<Oid>)| {
                    tree.get_path(path.as_str().as_ref()).ok().map(|entry| entry.id()) == *blob
                };
                Ok(subject(&String::from_utf8_lossy(commit.message_bytes())) == wanted && files.iter().all(has))
            }
        }
    }
}

fn subject(message: &str) -> &str {
    message.lines().next().unwrap_or_default().trim()
}

/// `name` is the branch's full one, and `from` where it was. `sent` is `None` if the write is known not to have been
/// made: the same commit on the branch is then another run's.
pub(super) async fn find_out(
    mirrors: &Mirrors,
    access: &Arc<GitAccess>,
    name: &str,
    from: Oid,
    sent: Option<Sent>,
) -> Arrival {
    let mut pauses = LOOK_AGAIN_AFTER.iter();
    let mut has_moved = false;
    loop {
        let tip = mirrors.list(access).await.map(|refs| refs.tip(name).unwrap_or(Oid::ZERO_SHA1));
        if let Some(tip) = tip.ok().filter(|tip| *tip != from) {
            has_moved = true;
            let (name, sent) = match &sent {
                Some(Sent::Tip(to)) if tip == *to => return Arrival::Arrived(tip.to_string()),
                Some(Sent::Tip(to)) if to.is_zero() => return Arrival::Overtaken,
                Some(sent) if !tip.is_zero() => (name.to_owned(), sent.clone()),
                _ => return Arrival::Overtaken,
            };
            match mirrors.run(access, move |remote| search_history(remote, &name, from, &sent)).await {
                Ok(Some(id)) => return Arrival::Arrived(id.to_string()),
                Ok(None) => return Arrival::Overtaken,
                Err(_) => {}
            }
        }
        match pauses.next() {
            Some(&pause) if sent.is_some() => tokio::time::sleep(pause).await,
            _ if has_moved => return Arrival::Overtaken,
            _ => return Arrival::NotSeen,
        }
    }
}

/// It blocks. The history goes into a mirror of its own, so that the lasting one stays shallow.
fn search_history(remote: &Remote, name: &str, from: Oid, sent: &Sent) -> Result<Option<Oid>, GitError> {
    let local = |error: git2::Error| remote.local(error.message());
    let mirror = Mirror::create(&remote.home, remote)?;
    for depth in DEPTHS {
        let tip = mirror.fetch_history(remote, None, name, depth)?;
        match search(&mirror.open().map_err(local)?, tip, from, sent).map_err(local)? {
            Search::Found(id) => return Ok(Some(id)),
            Search::Absent => break,
            Search::NeedsMoreHistory => {}
        }
    }
    Ok(None)
}

enum Search {
    Found(Oid),
    Absent,
    NeedsMoreHistory,
}

/// Among `tip` and its ancestors, down to `from`.
fn search(repository: &Repository, tip: Oid, from: Oid, sent: &Sent) -> Result<Search, git2::Error> {
    let objects = repository.odb()?;
    let (mut seen, mut next, mut result) = (HashSet::from([tip, from]), vec![tip], Search::Absent);
    while let Some(id) = next.pop() {
        let found = parents(&objects, id)?;
        if sent.is(repository, id, found.as_deref() == Some(&[from]))? {
            return Ok(Search::Found(id));
        }
        match found {
            Some(parents) => next.extend(parents.into_iter().filter(|&parent| seen.insert(parent))),
            None => result = Search::NeedsMoreHistory,
        }
    }
    Ok(result)
}

//! The last commits of a branch, in a mirror that was fetched deep enough for them.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use git2::{Oid, Repository};
use jiff::Timestamp;

use super::history::parents;
use super::snapshot::MirrorSnapshot;
use crate::model::{Authorship, Code, History, Landed, Problem, RepoPath, Snapshot};

type Opened = Result<Arc<MirrorSnapshot>, Problem>;

pub(super) struct RecentCommits {
    tip: Arc<MirrorSnapshot>,
    commits: Vec<Landed>,
    /// Of each commit, and of the last one's parent. Few are ever opened.
    snapshots: Vec<(Oid, OnceLock<Opened>)>,
    /// The mirror lacks some of the commits that were asked for.
    pub is_cut: bool,
}

fn authorship(repository: &Repository, id: Oid) -> Result<(Authorship, Timestamp), git2::Error> {
    let commit = repository.find_commit(id)?;
    let own = Authorship::new(
        &String::from_utf8_lossy(commit.author().email_bytes()),
        &String::from_utf8_lossy(commit.message_bytes()),
    );
    Ok((own, Timestamp::from_second(commit.time().seconds()).unwrap_or_default()))
}

impl RecentCommits {
    /// As many of the last `depth` as the mirror has. It blocks.
    pub(super) fn read(tip: Arc<MirrorSnapshot>, depth: usize) -> Result<Self, git2::Error> {
        let repository = tip.mirror.open()?;
        let objects = repository.odb()?;
        let (mut line, mut next, mut is_cut) = (Vec::new(), Some(tip.id), false);
        while let Some(id) = next.filter(|_| line.len() <= depth) {
            let Some(own) = parents(&objects, id)? else {
                is_cut = true;
                break;
            };
            next = own.first().copied();
            line.push((id, own));
        }
        let (mut seen, mut commits): (HashSet<_>, _) = (line.iter().map(|(id, _)| *id).collect(), Vec::new());
        // From the oldest on, so that each commit counts for the merge that first brought it in.
        for (position, (id, own_parents)) in line.iter().enumerate().rev().skip(1) {
            let (mut merged, mut open) =
                (Vec::new(), own_parents.iter().skip(1).map(|&id| (id, position + 1)).collect::<Vec<_>>());
            while let Some((id, distance)) = open.pop() {
                if distance > depth || merged.len() >= depth || !seen.insert(id) {
                    continue;
                }
                match parents(&objects, id)? {
                    Some(earlier) => {
                        merged.extend(if earlier.len() > 1 { None } else { Some(authorship(&repository, id)?.0) });
                        open.extend(earlier.into_iter().map(|id| (id, distance + 1)));
                    }
                    None => is_cut = true,
                }
            }
            let (own, at) = authorship(&repository, *id)?;
            commits.push(Landed { id: id.to_string(), at, own, merged });
        }
        commits.reverse();
        Ok(Self { tip, commits, snapshots: line.into_iter().map(|(id, _)| (id, OnceLock::new())).collect(), is_cut })
    }

    fn open(&self, position: usize) -> Result<Arc<MirrorSnapshot>, Problem> {
        let unreadable =
            |why: &str| Code::Git.unavailable(format!("an earlier commit cannot be read from the local mirror: {why}"));
        let (id, snapshot) = self.snapshots.get(position).ok_or_else(|| unreadable("it was not fetched"))?;
        let open = || {
            MirrorSnapshot::open(
                self.tip.mirror.clone(),
                *id,
                self.tip.branch().map(str::to_owned),
                self.tip.is_default_branch(),
            )
        };
        snapshot.get_or_init(|| open().map(Arc::new).map_err(|error| unreadable(error.message()))).clone()
    }
}

impl History for RecentCommits {
    fn commits(&self) -> &[Landed] {
        &self.commits
    }

    fn snapshot(&self, position: usize) -> Result<Arc<dyn Snapshot>, Problem> {
        Ok(self.open(position)?)
    }

    fn has_changed(&self, position: usize, file: &RepoPath) -> Result<bool, Problem> {
        Ok(self.open(position)?.object_at(file)? != self.open(position + 1)?.object_at(file)?)
    }
}

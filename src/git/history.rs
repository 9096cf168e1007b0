//! The commits that a side branch has and its base lacks. A mirror is shallow, so history is fetched only as far as needed.

use std::collections::HashSet;
use std::sync::Arc;

use git2::{Delta, ErrorCode, FileMode, Odb, Oid, Repository};

use crate::model::{ChartArchive, RepoPath, Snapshot};
use crate::yaml;

/// Of a side branch. One with more is never rebuilt.
const MAX_COMMITS: usize = 20_000;

/// A side branch as it is on the host.
pub struct Side {
    pub snapshot: Arc<dyn Snapshot>,
    /// Oldest first. `None` if there is a merge among them, or one that does more than write text files
    /// and replace a chart's archives.
    pub commits: Option<Vec<PastCommit>>,
    /// They stand on the base's present tip.
    pub is_up_to_date: bool,
}

pub struct PastCommit {
    pub author: String,
    pub committer: String,
    pub message: String,
    /// With their text before and after.
    pub files: Vec<(RepoPath, String, String)>,
    /// The archives that it adds, and with `None` those that it deletes.
    pub archives: Vec<(RepoPath, Option<Vec<u8>>)>,
}

pub(super) enum Divergence {
    /// The commit at which it left the base, and its own since.
    Line(Oid, Vec<Oid>),
    /// It has a merge, too many commits, or nothing in common with the base.
    NoLine,
    /// More history would tell.
    Unknown,
}

/// `None` if the commit is absent.
pub(super) fn parents(objects: &Odb<'_>, commit: Oid) -> Result<Option<Vec<Oid>>, git2::Error> {
    let object = match objects.read(commit) {
        Err(error) if error.code() == ErrorCode::NotFound => return Ok(None),
        object => object?,
    };
    let text = String::from_utf8_lossy(object.data());
    let named = text.lines().skip(1).map_while(|line| line.strip_prefix("parent "));
    named.map(Oid::from_str).collect::<Result<_, _>>().map(Some)
}

pub(super) fn divergence(repository: &Repository, base: Oid, side: Oid) -> Result<Divergence, git2::Error> {
    let objects = repository.odb()?;
    // The side's first parents, as far as the mirror has them and they form a line.
    let mut line = vec![side];
    let mut is_cut = false;
    while let Some(&last) = line.last().filter(|&&last| last != base && line.len() <= MAX_COMMITS) {
        match parents(&objects, last)?.as_deref() {
            Some(&[parent]) => line.push(parent),
            ended => {
                is_cut = ended.is_none();
                break;
            }
        }
    }
    let on_line: HashSet<_> = line.iter().copied().collect();
    let mut seen = HashSet::from([base]);
    let mut next = vec![base];
    while let Some(commit) = next.pop() {
        if !on_line.contains(&commit) {
            let found = parents(&objects, commit)?;
            is_cut |= found.is_none();
            next.extend(found.into_iter().flatten().filter(|&parent| seen.insert(parent)));
        }
    }
    Ok(match line.iter().position(|commit| seen.contains(commit)) {
        Some(fork) => Divergence::Line(line[fork], line[..fork].iter().rev().copied().collect()),
        None if is_cut => Divergence::Unknown,
        None => Divergence::NoLine,
    })
}

/// `None` if it does more than write text files and replace a chart's archives.
pub(super) fn describe(repository: &Repository, parent: Oid, commit: Oid) -> Result<Option<PastCommit>, git2::Error> {
    let parent = repository.find_commit(parent)?;
    let commit = repository.find_commit(commit)?;
    let text = |id: Oid| {
        if id.is_zero() {
            return Some(String::new());
        }
        let blob = repository.find_blob(id).ok()?;
        std::str::from_utf8(blob.content()).ok().filter(|text| text.len() <= yaml::MAX_BYTES).map(str::to_owned)
    };
    let file = |delta: git2::DiffDelta<'_>| {
        let old = delta.old_file();
        let new = delta.new_file();
        let is_edit = delta.status() == Delta::Modified && old.mode() == new.mode() && new.mode() != FileMode::Link;
        let is_new = delta.status() == Delta::Added && new.mode() == FileMode::Blob;
        if !is_edit && !is_new {
            return None;
        }
        let path = RepoPath::root().join(new.path()?.to_str()?)?;
        Some((path, text(old.id())?, text(new.id())?))
    };
    let changes = repository.diff_tree_to_tree(Some(&parent.tree()?), Some(&commit.tree()?), None)?;
    let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let path_of = |delta: &git2::DiffDelta<'_>| RepoPath::root().join(delta.new_file().path()?.to_str()?);
    let archive = |delta: git2::DiffDelta<'_>| {
        if delta.status() == Delta::Deleted {
            return Some((path_of(&delta)?, None));
        }
        let blob =
            repository.find_blob(delta.new_file().id()).ok().filter(|blob| blob.size() <= ChartArchive::MAX_BYTES)?;
        Some((path_of(&delta)?, Some(blob.content().to_vec())))
    };
    let (archives, files): (Vec<_>, Vec<_>) =
        changes.deltas().partition(|delta| path_of(delta).is_some_and(|path| path.is_archive()));
    let (archives, files) =
        (archives.into_iter().map(archive).collect::<Option<_>>(), files.into_iter().map(file).collect::<Option<_>>());
    Ok(files.zip(archives).map(|(files, archives)| PastCommit {
        author: lossy(commit.author().email_bytes()),
        committer: lossy(commit.committer().email_bytes()),
        message: lossy(commit.message_bytes()),
        files,
        archives,
    }))
}

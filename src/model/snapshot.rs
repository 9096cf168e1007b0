//! One commit of a repository, as planning sees it.

use std::sync::Arc;

use super::{Problem, RepoPath};
use crate::yaml::{self, Document};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    File,
    Folder,
    /// A symbolic link, with the path that it holds.
    Link(String),
    Submodule,
}

/// Immutable, so every call gives the same answer each time. Paths are taken literally: no link is followed.
pub trait Snapshot: Send + Sync {
    fn commit(&self) -> &str;

    /// The branch whose tip this is; none for a tag or a pinned commit.
    fn branch(&self) -> Option<&str>;

    /// Whether the remote's `HEAD` names this branch.
    fn is_default_branch(&self) -> bool;

    /// Whether a source with this `targetRevision` follows this branch.
    fn serves(&self, revision: &str) -> bool {
        match revision {
            "" | "HEAD" => self.is_default_branch(),
            name => self.branch() == Some(name.strip_prefix("refs/heads/").unwrap_or(name)),
        }
    }

    fn entry(&self, path: &RepoPath) -> Result<Option<Entry>, Problem>;

    /// The names in a folder.
    fn list(&self, folder: &RepoPath) -> Result<Vec<String>, Problem>;

    /// A file as it is, or `None` if it is missing or larger than `limit`.
    fn bytes(&self, file: &RepoPath, limit: usize) -> Result<Option<Vec<u8>>, Problem>;

    /// For a chart: the whole `.tgz`, if that is kept.
    fn archive_bytes(&self) -> Result<Option<Vec<u8>>, Problem> {
        Ok(None)
    }

    /// The outer error is the repository's, the inner one the file's.
    fn document(&self, file: &RepoPath) -> Result<Result<Arc<Document>, yaml::Error>, Problem>;
}

//! One commit of a mirror, read straight from its objects.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use git2::{ErrorCode, FileMode, Oid, Repository};

use super::mirror::Mirror;
use crate::model::{Code, Entry, FileKey, Problem, ProblemKind, RepoPath, Snapshot, parsed_file};
use crate::net::lock;
use crate::yaml::{self, Document};

/// libgit2 keeps up to 16 MiB of a pack's objects until the pack is closed, and has no setting for it.
/// So a handle is replaced after this many lookups.
const LOOKUPS_PER_HANDLE: u32 = 200;

pub(super) struct MirrorSnapshot {
    /// A handle of its own, so that reading never waits for a fetch, and how often it has been used.
    repository: Mutex<(Repository, u32)>,
    pub mirror: Arc<Mirror>,
    pub id: Oid,
    tree: Oid,
    commit: String,
    branch: Option<String>,
    is_default: bool,
    pub opened: Instant,
    /// In seconds since 1970.
    pub committed: i64,
}

impl MirrorSnapshot {
    pub(super) fn open(
        mirror: Arc<Mirror>,
        id: Oid,
        branch: Option<String>,
        is_default: bool,
    ) -> Result<Self, git2::Error> {
        let repository = mirror.open()?;
        let tree = repository.find_commit(id)?.tree()?.id();
        let committed = repository.find_commit(id)?.time().seconds();
        Ok(Self {
            repository: Mutex::new((repository, 0)),
            mirror,
            id,
            tree,
            commit: id.to_string(),
            branch,
            is_default,
            opened: Instant::now(),
            committed,
        })
    }

    pub(super) fn object_at(&self, path: &RepoPath) -> Result<Option<Oid>, Problem> {
        self.at(path, |_, id, _| Ok(id))
    }

    /// Calls `read` with the object and mode at `path`, if there is one.
    fn at<T>(
        &self,
        path: &RepoPath,
        read: impl FnOnce(&Repository, Oid, i32) -> Result<T, git2::Error>,
    ) -> Result<Option<T>, Problem> {
        let (repository, lookups) = &mut *lock(&self.repository);
        let found = || {
            *lookups += 1;
            if *lookups > LOOKUPS_PER_HANDLE {
                *repository = self.mirror.open()?;
                *lookups = 0;
            }
            let mut id = self.tree;
            let mut mode = FileMode::Tree.into();
            for segment in path.segments() {
                if mode != i32::from(FileMode::Tree) {
                    return Ok(None);
                }
                // An object that is missing is a broken mirror, and must not pass for a missing file.
                let entry = match repository.find_tree(id)?.get_path(Path::new(segment)) {
                    Err(error) if error.code() == ErrorCode::NotFound => return Ok(None),
                    entry => entry?,
                };
                id = entry.id();
                mode = entry.filemode();
            }
            read(repository, id, mode).map(Some)
        };
        found().map_err(|error: git2::Error| {
            self.mirror.mark_damaged();
            Code::Git
                .problem(
                    format!("{path} cannot be read from the local mirror: {}", error.message()),
                    "the mirror is fetched anew in the next cycle",
                )
                .of_kind(ProblemKind::Unavailable)
        })
    }
}

impl Snapshot for MirrorSnapshot {
    fn commit(&self) -> &str {
        &self.commit
    }

    fn branch(&self) -> Option<&str> {
        self.branch.as_deref()
    }

    fn is_default_branch(&self) -> bool {
        self.is_default
    }

    fn entry(&self, path: &RepoPath) -> Result<Option<Entry>, Problem> {
        self.at(path, |repository, id, mode| {
            Ok(match mode {
                _ if mode == i32::from(FileMode::Tree) => Entry::Folder,
                _ if mode == i32::from(FileMode::Commit) => Entry::Submodule,
                _ if mode == i32::from(FileMode::Link) => {
                    Entry::Link(String::from_utf8_lossy(repository.find_blob(id)?.content()).into_owned())
                }
                _ => Entry::File,
            })
        })
    }

    fn list(&self, folder: &RepoPath) -> Result<Vec<String>, Problem> {
        let names = |repository: &Repository, id, _| {
            Ok(repository.find_tree(id)?.iter().filter_map(|entry| Some(entry.name().ok()?.to_owned())).collect())
        };
        self.at(folder, names).map(Option::unwrap_or_default)
    }

    fn bytes(&self, file: &RepoPath, limit: usize) -> Result<Option<Vec<u8>>, Problem> {
        let read = |repository: &Repository, id, _| {
            if repository.odb()?.read_header(id)?.0 > limit {
                return Ok(None);
            }
            Ok(Some(repository.find_blob(id)?.content().to_vec()))
        };
        self.at(file, read).map(Option::flatten)
    }

    fn document(&self, file: &RepoPath) -> Result<Result<Arc<Document>, yaml::Error>, Problem> {
        match self.object_at(file)? {
            Some(id) => parsed_file(&FileKey::Blob(id), || self.bytes(file, yaml::MAX_BYTES)),
            None => Ok(Ok(Arc::default())),
        }
    }
}

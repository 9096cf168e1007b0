//! One commit of a mirror, read straight from its objects.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use git2::{ObjectType, Odb, Oid};

use super::mirror::Mirror;
use super::tree::Folder;
use crate::model::{Code, Entry, FileKey, Problem, ProblemKind, RepoPath, Snapshot, parsed_file};
use crate::net::lock;
use crate::yaml::{self, Document};

/// libgit2 keeps up to 16 MiB of a pack's objects until the pack is closed, and has no setting for it.
/// So a handle is replaced after this many reads.
const READS_PER_HANDLE: u32 = 300;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Folder,
    Submodule,
    Link,
    File,
}

pub(super) struct MirrorSnapshot {
    /// A handle of its own, so that reading never waits for a fetch, and how often it has been used.
    objects: Mutex<(Option<Arc<Odb<'static>>>, u32)>,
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
        let commit = repository.find_commit(id)?;
        let (tree, committed) = (commit.tree()?.id(), commit.time().seconds());
        Ok(Self {
            objects: Mutex::default(),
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
        self.at(path, |id, _| Ok(id))
    }

    fn objects(&self) -> Result<Arc<Odb<'static>>, git2::Error> {
        let (objects, reads) = &mut *lock(&self.objects);
        *reads = (*reads + 1) % READS_PER_HANDLE;
        match objects.take().filter(|_| *reads > 0) {
            Some(open) => Ok(objects.insert(open).clone()),
            None => Ok(objects.insert(Arc::new(self.mirror.objects()?)).clone()),
        }
    }

    fn folder(&self, id: Oid) -> Result<Arc<Folder>, git2::Error> {
        Folder::get(id, || Ok(self.objects()?.read(id)?.data().into()))
    }

    /// Calls `read` with the object and mode at `path`, if there is one.
    fn at<T>(
        &self,
        path: &RepoPath,
        read: impl FnOnce(Oid, Mode) -> Result<T, git2::Error>,
    ) -> Result<Option<T>, Problem> {
        let found = || {
            let (mut id, mut mode) = (self.tree, Mode::Folder);
            for segment in path.segments() {
                if mode != Mode::Folder {
                    return Ok(None);
                }
                // An object that is missing is a broken mirror, and must not pass for a missing file.
                let folder = self.folder(id)?;
                let Some(entry) = folder.entry(segment) else { return Ok(None) };
                id = entry.id;
                mode = match entry.mode {
                    _ if entry.is_folder() => Mode::Folder,
                    [b'1', b'6', ..] => Mode::Submodule,
                    [b'1', b'2', ..] => Mode::Link,
                    _ => Mode::File,
                };
            }
            read(id, mode).map(Some)
        };
        found().map_err(|error| self.damaged(path, &error))
    }

    /// `None` if it has more than `limit` bytes.
    fn blob(&self, id: Oid, limit: usize) -> Result<Option<Vec<u8>>, git2::Error> {
        let objects = self.objects()?;
        match objects.read_header(id)? {
            (size, _) if size > limit => Ok(None),
            (_, ObjectType::Blob) => Ok(Some(objects.read(id)?.data().to_vec())),
            _ => Err(git2::Error::from_str("it is not a file")),
        }
    }

    fn damaged(&self, path: &RepoPath, error: &git2::Error) -> Problem {
        self.mirror.mark_damaged();
        let cause = format!("{path} cannot be read from the local mirror: {}", error.message());
        Code::Git.problem(cause, "the mirror is fetched anew in the next cycle").of_kind(ProblemKind::Unavailable)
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
        self.at(path, |id, mode| {
            Ok(match mode {
                Mode::Folder => Entry::Folder,
                Mode::Submodule => Entry::Submodule,
                Mode::Link => Entry::Link(String::from_utf8_lossy(self.objects()?.read(id)?.data()).into_owned()),
                Mode::File => Entry::File,
            })
        })
    }

    fn list(&self, folder: &RepoPath) -> Result<Vec<String>, Problem> {
        let names = |id, mode| if mode == Mode::Folder { Ok(self.folder(id)?.names()) } else { Ok(Vec::new()) };
        self.at(folder, names).map(Option::unwrap_or_default)
    }

    fn bytes(&self, file: &RepoPath, limit: usize) -> Result<Option<Vec<u8>>, Problem> {
        self.at(file, |id, _| self.blob(id, limit)).map(Option::flatten)
    }

    fn document(&self, file: &RepoPath) -> Result<Result<Arc<Document>, yaml::Error>, Problem> {
        match self.object_at(file)? {
            Some(id) => parsed_file(&FileKey::Blob(id), || {
                self.blob(id, yaml::MAX_BYTES).map_err(|error| self.damaged(file, &error))
            }),
            None => Ok(Ok(Arc::default())),
        }
    }
}

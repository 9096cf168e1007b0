//! The temporary folder that holds a process's mirrors.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::{NamedTempFile, TempDir};

const PREFIX: &str = "tagwright-";
/// Locked for as long as the folder's process lives.
const LOCK: &str = "mirrors.lock";

pub(super) struct Workspace {
    folder: TempDir,
    _lock: File,
}

impl Workspace {
    /// Also deletes those that killed processes left in `parent`. A pod's volume outlasts its container, and a loop of
    /// restarts would fill it.
    pub(super) fn new(parent: &Path) -> io::Result<Self> {
        let folder = TempDir::with_prefix_in(PREFIX, parent)?;
        // The file gets its name only once it is locked. Where locks do not work it gets none, and is never swept.
        let lock = NamedTempFile::new_in(&folder)?;
        let lock = match lock.as_file().try_lock() {
            Ok(()) => lock.persist(folder.path().join(LOCK))?,
            Err(_) => lock.into_file(),
        };
        for other in fs::read_dir(parent).into_iter().flatten().flatten() {
            if other.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) && is_abandoned(&other.path()) {
                // One that is another user's stays.
                let _ = fs::remove_dir_all(other.path());
            }
        }
        Ok(Self { folder, _lock: lock })
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn is_abandoned(folder: &Path) -> bool {
    let lock = folder.join(LOCK);
    lock.is_file() && File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok())
}

#[cfg(test)]
#[test]
fn only_a_dead_process_loses_its_folder() {
    let parent = tempfile::tempdir().unwrap();
    let living = Workspace::new(parent.path()).unwrap();
    let [dead, demo, other_repository] =
        ["tagwright-dead", "tagwright-demo", "other"].map(|name| parent.path().join(name));
    for (folder, file) in [(&dead, LOCK), (&demo, "HEAD"), (&other_repository, LOCK)] {
        fs::create_dir(folder).unwrap();
        fs::write(folder.join(file), "").unwrap();
    }
    let new = Workspace::new(parent.path()).unwrap();
    assert_eq!(
        [living.path(), new.path(), &demo, &other_repository, &dead].map(Path::exists),
        [true, true, true, true, false]
    );
}

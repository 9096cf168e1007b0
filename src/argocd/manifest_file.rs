//! Puts a manifest file's new text in its place, unless someone else has changed the file.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

use super::file_stamps::Stamp;
use super::files::{Files, STANDARD_INPUT, read_bounded};
use super::manifest::SaveError;
use crate::model::{Code, Problem};
use crate::net::lock;

/// Another run holds the lock only for a moment, so a longer one is not waited out.
const LOCK_TRIES: u32 = 200;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

fn unwritable(name: impl std::fmt::Display, why: impl std::fmt::Display) -> Problem {
    Code::EditRefused.problem(
        format!("{name} cannot be edited: {why}"),
        "give `--file` a file that can be written, or use `write-back-method: git`",
    )
}

impl Files {
    pub fn check_is_editable(file: &Path) -> Result<(), Problem> {
        if file.as_os_str() == STANDARD_INPUT {
            let why = "the method `argocd` writes to the manifest's file";
            return Err(unwritable("a manifest from standard input", why));
        }
        match file.metadata() {
            Ok(metadata) if metadata.is_file() => Ok(()),
            Ok(_) => Err(unwritable(file.display(), "it is not a regular file")),
            Err(error) => Err(unwritable(file.display(), error)),
        }
    }

    /// All or nothing, through any link, and with the same permissions. `is_wanted` is asked at the last moment.
    pub async fn replace(
        &self,
        file: &Path,
        before: &str,
        after: &str,
        is_wanted: &(dyn Fn() -> bool + Sync),
    ) -> Result<(), SaveError> {
        let failed = |error: std::io::Error| SaveError::Failed(unwritable(file.display(), error));
        let path = file.canonicalize().map_err(failed)?;
        let _lock = lock_against_other_runs(&path).await.map_err(failed)?;
        if !is_wanted() {
            return Err(SaveError::CalledOff);
        }
        let new = write_beside(&path, after).map_err(failed)?;
        let mut stamps = lock(&self.stamps);
        // By its path, since the file that was locked may have been replaced meanwhile.
        if File::open(&path).and_then(read_bounded).map_err(failed)? != before.as_bytes() {
            stamps.set(file, None);
            return Err(SaveError::Moved);
        }
        let stamp = Stamp::of(new.as_file().metadata());
        new.persist(&path).map_err(|error| failed(error.error))?;
        // Our own edit is no change that calls off another write.
        stamps.set(file, stamp);
        Ok(())
    }
}

/// Where there are no locks, the comparison of the text alone has to do.
async fn lock_against_other_runs(path: &Path) -> std::io::Result<File> {
    let file = File::open(path)?;
    for _ in 0..LOCK_TRIES {
        if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            break;
        }
        tokio::time::sleep(LOCK_PAUSE).await;
    }
    Ok(file)
}

fn write_beside(path: &Path, text: &str) -> std::io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(path.metadata()?.permissions())?;
    Ok(file)
}

//! Which manifest files have been read, and whether they have changed since.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A file's length, and when it was last written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp(u64, Option<SystemTime>);

impl Stamp {
    /// `None` for what cannot be read twice, such as a pipe.
    pub(super) fn of(metadata: std::io::Result<Metadata>) -> Option<Self> {
        metadata.ok().filter(Metadata::is_file).map(|metadata| Self(metadata.len(), metadata.modified().ok()))
    }
}

#[derive(Default)]
pub(super) struct Stamps {
    /// By the path under which each was found. `None` stands for one that is gone, or is known to have changed.
    read: HashMap<PathBuf, Option<Stamp>>,
    /// A file that has two paths is read under the first.
    real_paths: HashSet<PathBuf>,
}

impl Stamps {
    /// To be called before the file is read. Gives whether it is one that can be read again, and is new.
    pub(super) fn add(&mut self, file: &Path) -> bool {
        if !self.read.contains_key(file)
            && let Some(stamp) = Stamp::of(file.metadata())
            && self.real_paths.insert(file.canonicalize().unwrap_or_else(|_| file.into()))
        {
            self.read.insert(file.into(), Some(stamp));
            return true;
        }
        false
    }

    pub(super) fn files(&self) -> Vec<PathBuf> {
        self.read.keys().cloned().collect()
    }

    /// Gives whether the file has changed, in which case it must be read again.
    pub(super) fn renew(&mut self, file: &Path) -> bool {
        let Some(known) = self.read.get_mut(file) else { return false };
        let now = Stamp::of(file.metadata());
        std::mem::replace(known, now) != now
    }

    pub(super) fn set(&mut self, file: &Path, stamp: Option<Stamp>) {
        if let Some(known) = self.read.get_mut(file) {
            *known = stamp;
        }
    }
}

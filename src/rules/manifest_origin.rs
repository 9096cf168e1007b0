//! Where an object stands in a manifest file.

use std::path::PathBuf;

use crate::yaml::KeyPath;

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ManifestOrigin {
    /// `-` for standard input.
    pub file: PathBuf,
    pub document: usize,
    /// Its path in that document: empty, or an item of a `List`.
    pub prefix: KeyPath,
}

//! Why a file cannot be read or edited.

use super::KeyPath;
use super::limits::MAX_BYTES;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it is not UTF-8 text")]
    Encoding,
    #[error("it is not valid YAML: line {line}: {message}")]
    Syntax { line: usize, message: String },
    #[error("it is past a limit: {0}")]
    Limit(String),
    /// Something on the way to the key, or at it, is of the wrong kind.
    #[error("`{path}` cannot be set: {obstacle}")]
    Shape { path: KeyPath, obstacle: String },
    #[error("`{0}` is written in a form that cannot be edited without changing something else")]
    Unsafe(KeyPath),
}

impl Error {
    pub fn too_large() -> Self {
        Self::Limit(format!("it is larger than {} MiB", MAX_BYTES >> 20))
    }
}

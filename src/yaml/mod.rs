//! Reads a key path in a YAML file, and sets it by splicing bytes: every other byte stays.
//!
//! `granit-parser` finds the bytes. After each edit `yaml-rust2` reads the file again, and the edit
//! is refused unless exactly the intended value changed. A file that does not parse is never edited.

mod batch;
mod edit;
mod emit;
mod json;
mod layout;
mod node;
mod parse;
mod path;
mod scalar;
mod tree;
mod verify;

pub use batch::{EditStep, apply_all};
pub use edit::{Op, apply};
pub use emit::Value;
pub use node::{Lookup, Node};
pub use parse::{Document, MAX_BYTES};
pub use path::{KeyPath, Step};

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

#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;

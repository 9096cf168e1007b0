//! Reads a key path in a YAML file, and sets it by splicing bytes: every other byte stays.
//!
//! `granit-parser` finds the bytes, or in the simplest files `simple`.
//! After the edits, it and `yaml-rust2` read the file again, and an edit
//! is refused unless exactly the intended values changed. A file that does not parse is never edited.
//!
//! `design` turns an operation into a splice. `edit` makes and verifies one; `draft` makes many and verifies
//! them together; `batch` tries a draft first, and falls back on single edits.

mod batch;
mod builder;
mod comments;
mod design;
mod draft;
mod edit;
mod emit;
mod error;
mod formatting;
mod fragment;
mod json;
mod layout;
mod limits;
mod line_breaks;
mod node;
mod op;
mod parse;
mod path;
mod printed;
mod scalar;
mod simple;
mod splice;
mod text_index;
mod tree;
mod verify;

pub use batch::{EditStep, apply_all};
use edit::apply;
pub use emit::Value;
pub use error::Error;
pub use limits::MAX_BYTES;
pub use node::{Lookup, Node};
pub use op::{CommentEdit, Op};
pub use parse::{Document, LineIndex};
pub use path::{KeyPath, Step};
pub use text_index::TextIndex;

#[cfg(test)]
mod batch_tests;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;

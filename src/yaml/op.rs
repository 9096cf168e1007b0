//! The changes that can be asked for.

use std::sync::Arc;

use super::{KeyPath, Value};

/// One change to a document. Applying it a second time changes nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Op {
    /// Sets a scalar, adding the keys that lead to it.
    Set(KeyPath, Value),
    /// Adds an item to a list, unless it has that item. A missing list is created.
    Push(KeyPath, Value),
    /// Sets `field` in the last item of `list` that has this `name`, or in a new one.
    SetField { list: KeyPath, name: String, field: &'static str, value: Value },
    /// Sets a key that is missing or null.
    Seed(KeyPath, Arc<Value>),
    /// Sets a scalar in the YAML text that the string at the first path holds.
    SetInText(KeyPath, KeyPath, Value),
    /// Changes the comments of a value, and nothing else.
    Comment(KeyPath, Box<CommentEdit>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommentEdit {
    /// The value's key, if the path leads to a string that holds YAML.
    pub in_text: Option<KeyPath>,
    /// The words to replace. With none, `new` is added at the end of the value's line.
    pub old: String,
    pub new: String,
}

impl Op {
    /// The same change, for content that stands at `prefix` instead of at the top.
    #[must_use]
    pub fn under(mut self, prefix: &KeyPath) -> Self {
        let (Self::Set(path, _)
        | Self::Push(path, _)
        | Self::SetField { list: path, .. }
        | Self::Seed(path, _)
        | Self::SetInText(path, ..)
        | Self::Comment(path, _)) = &mut self;
        *path = prefix.then(path.steps());
        self
    }
}

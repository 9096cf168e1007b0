//! A comment that holds or skips a version, where it stands, and an edit to it.

use crate::model::{Code, Directive, Problem, RepoPath};
use crate::source::{Checkout, File};
use crate::yaml::{CommentEdit, KeyPath, Op};

#[derive(Clone)]
pub struct Mark {
    pub directive: Directive,
    /// As they are spelt in the comment.
    pub words: String,
    /// The key and its file, as people know them.
    pub label: String,
    /// `None` where the comment cannot be edited.
    pub site: Option<Site>,
}

/// A value that has a comment, or is to get one.
#[derive(Clone)]
pub struct Site {
    /// None in the Application's own spec.
    pub file: Option<(Checkout, RepoPath)>,
    pub(super) document: usize,
    pub(super) key: KeyPath,
    /// The value's key, if `key` holds YAML as text.
    pub(super) in_text: Option<KeyPath>,
}

/// A change to a comment or an annotation, made with the version's.
#[derive(Clone)]
pub struct MarkEdit {
    /// In the binding's checkout; none in the Application itself.
    pub file: Option<RepoPath>,
    pub document: usize,
    pub op: Op,
}

impl Site {
    pub(super) fn in_file(file: &File, document: usize, key: &KeyPath) -> Self {
        Self { file: Some((file.checkout.clone(), file.path.clone())), document, key: key.clone(), in_text: None }
    }

    /// Puts `new` in the place of `old`. Either may be empty.
    pub fn edit(&self, old: &str, new: &str) -> MarkEdit {
        let change = CommentEdit { in_text: self.in_text.clone(), old: old.to_owned(), new: new.to_owned() };
        let file = self.file.as_ref().map(|(_, path)| path.clone());
        MarkEdit { file, document: self.document, op: Op::Comment(self.key.clone(), Box::new(change)) }
    }
}

impl Mark {
    /// A `skip` that is not understood holds too, since it is meant to keep something out.
    pub fn hold(&self) -> Option<Problem> {
        let (words, remedy) = match &self.directive {
            Directive::Hold => ("`# tagwright: hold`", "remove it to go on"),
            Directive::Skip(versions) if versions.is_empty() => {
                ("`# tagwright: skip` with no version", "add the version, or remove it")
            }
            Directive::Skip(_) => return None,
        };
        Some(Code::HoldComment.problem(format!("{} has the comment {words}", self.label), remedy))
    }
}

//! What a cycle gives one result for: one image of one Application.

use std::sync::Arc;

use super::tracked::{AppKey, TrackedApp};
use super::{Rule, RuleEntry};

#[derive(Debug, Clone)]
pub struct Subject {
    pub tracked: Arc<TrackedApp>,
    /// In `image-list`; none for an Application that fails as a whole.
    pub position: Option<usize>,
}

/// Subjects sort by Application, and then as in `image-list`. A list may name one image twice, so a name would not do.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SubjectKey {
    pub app: AppKey,
    pub position: Option<usize>,
}

impl Subject {
    pub fn key(&self) -> SubjectKey {
        SubjectKey { app: self.tracked.key(), position: self.position }
    }

    pub fn has_same_app(&self, other: &Self) -> bool {
        self.tracked.id == other.tracked.id && self.tracked.origin == other.tracked.origin
    }

    pub fn entry(&self) -> Option<&RuleEntry> {
        self.tracked.images().get(self.position?)
    }

    pub fn rule(&self) -> Option<&Rule> {
        self.entry()?.rule.as_ref().ok()
    }

    pub fn group(&self) -> Option<&str> {
        self.entry()?.group.as_deref()
    }

    /// Its alias, or else its name.
    pub fn label(&self) -> &str {
        self.entry().map_or("", RuleEntry::label)
    }
}

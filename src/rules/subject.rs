//! What a cycle gives one result for: one image or chart of one Application.

use std::sync::Arc;

use super::tracked::{AppKey, TrackedApp};
use super::{Rule, RuleEntry};
use crate::model::Name;

#[derive(Debug, Clone)]
pub struct Subject {
    pub tracked: Arc<TrackedApp>,
    /// Among its entries; none for an Application that fails as a whole.
    pub position: Option<usize>,
    /// If that entry is a wildcard: one of the things that it has matched.
    pub matched: Option<Arc<RuleEntry>>,
}

/// Subjects sort by Application, and then as in `image-list`. A list may name one image twice, so a name would not do.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SubjectKey {
    pub app: AppKey,
    pub position: Option<usize>,
    pub matched: Option<Box<str>>,
}

impl Subject {
    pub fn key(&self) -> SubjectKey {
        let matched = self.matched.as_ref().map(|entry| entry.spelled.as_str().into());
        SubjectKey { app: self.tracked.key(), position: self.position, matched }
    }

    pub fn has_same_app(&self, other: &Self) -> bool {
        self.tracked.id == other.tracked.id && self.tracked.origin == other.tracked.origin
    }

    pub fn entry(&self) -> Option<&RuleEntry> {
        self.matched.as_deref().or_else(|| self.listed())
    }

    /// The entry as the user wrote it.
    pub fn listed(&self) -> Option<&RuleEntry> {
        self.tracked.entries().get(self.position?)
    }

    pub fn name(&self) -> Option<&Name> {
        self.rule()?.one_name()
    }

    pub fn rule(&self) -> Option<&Rule> {
        self.entry()?.rule.as_ref().ok()
    }

    pub fn group(&self) -> Option<&str> {
        self.entry()?.group.as_deref()
    }

    /// By its alias or its name. A wildcard's alias stands for all that it matches.
    pub fn is_called(&self, name: &str) -> bool {
        self.entry().is_some_and(|entry| entry.alias.as_deref() == Some(name) || entry.spelled == name)
    }

    /// Its alias, or else its name.
    pub fn label(&self) -> &str {
        self.entry().map_or("", RuleEntry::label)
    }
}

//! An image or a chart that an Application lists, with its rule or with what is wrong with that.

use std::sync::Arc;

use super::finding::Finding;
use super::rule::{Rule, RuleName};
use super::wildcard::Wildcard;
use crate::model::{AppId, Kind, Name};

pub type Rules = Result<Box<[RuleEntry]>, Finding>;

/// One entry of `image-list` or `chart-list`.
#[derive(Debug, Clone)]
pub struct RuleEntry {
    pub kind: Kind,
    pub alias: Option<String>,
    /// The name as written, even if it is none.
    pub spelled: String,
    /// Known even if the rule is not, since an image that fails holds its group.
    pub group: Option<String>,
    /// The `ImageUpdater` that it is from.
    pub resource: Option<Arc<AppId>>,
    pub rule: Result<Rule, Vec<Finding>>,
}

impl RuleEntry {
    /// In the place of a whole list that cannot be used.
    pub(super) fn unusable(kind: Kind, list: &str, finding: Finding) -> Self {
        Self { kind, alias: None, spelled: list.into(), group: None, resource: None, rule: Err(vec![finding]) }
    }

    /// What people call it: its alias, or else its name. A wildcard's alias is not that of one image.
    pub fn label(&self) -> &str {
        match &self.alias {
            Some(alias) if !self.rule.as_ref().is_ok_and(|rule| rule.is_matched) => alias,
            _ => &self.spelled,
        }
    }

    pub fn is_wildcard(&self) -> bool {
        Wildcard::is_in(&self.spelled)
    }

    /// Whether it spells out this name, even if its rule is wrong.
    pub fn names(&self, name: &Name) -> bool {
        self.kind == name.kind() && name.is(&self.spelled)
    }

    /// The same, or whether it is a wildcard that matches it.
    pub fn covers(&self, name: &Name) -> bool {
        if self.is_wildcard() {
            self.kind == name.kind()
                && Wildcard::new(&self.spelled, self.kind).is_ok_and(|wildcard| wildcard.matches(name))
        } else {
            self.names(name)
        }
    }

    /// A wildcard's entry for one name, with the rule that `adapt` makes of its own.
    #[must_use]
    pub fn matched(&self, name: Name, adapt: impl FnOnce(Rule) -> Rule) -> Self {
        let spelled = name.to_string();
        let rule = self.rule.clone().map(|rule| adapt(Rule { name: RuleName::One(name), is_matched: true, ..rule }));
        Self {
            kind: self.kind,
            alias: self.alias.clone(),
            spelled,
            group: self.group.clone(),
            resource: self.resource.clone(),
            rule,
        }
    }
}

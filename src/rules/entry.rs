//! An image that an Application lists, with its rule or with what is wrong with that.

use std::sync::Arc;

use super::finding::Finding;
use super::rule::Rule;
use crate::model::AppId;

pub type Rules = Result<Box<[RuleEntry]>, Finding>;

/// One entry of `image-list`.
#[derive(Debug, Clone)]
pub struct RuleEntry {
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
    /// What people call the image: its alias, or else its name.
    pub fn label(&self) -> &str {
        self.alias.as_ref().unwrap_or(&self.spelled)
    }
}

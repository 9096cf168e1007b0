//! What locating knows besides the Application and the rule.

use crate::rules::{Parents, RuleEntry};
use crate::source::{Fetched, SnapshotAddress};

pub struct Context<'a> {
    pub argocd_namespace: &'a str,
    /// All of the Application's, in scope or not.
    pub entries: &'a [RuleEntry],
    pub parents: &'a Parents,
    /// The snapshots fetched so far.
    pub supply: &'a dyn Fn(&SnapshotAddress) -> Option<Fetched>,
}

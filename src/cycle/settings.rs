//! What a caller gives to one cycle.

use std::sync::Arc;

use super::live::LiveInventory;
use crate::credentials::Trust;
use crate::deliver::CommitSettings;
use crate::model::{ImageName, Version};
use crate::registry;
use crate::rules::{AppKey, RuleEntry, TrackedApp};

#[derive(Clone)]
pub struct CycleSettings {
    pub dry_run: bool,
    /// Keep how each decision was arrived at.
    pub explain: bool,
    pub events: bool,
    pub prove: Prove,
    pub commits: CommitSettings,
    pub trust: Trust,
    pub registries: Arc<registry::Config>,
    /// None where nothing can change meanwhile, or nothing is written.
    pub live: Option<Arc<LiveInventory>>,
    /// More cycles follow, so it pays to remember.
    pub repeats: bool,
    /// For a webhook's cycle. What a wildcard matches, and where a chart is from, is known only once it is located.
    pub pushed: Option<Pushed>,
    /// How many of a branch's last commits are searched for reverts.
    pub revert_depth: u16,
    pub order: Option<Order>,
    /// For `outdated`: the Applications whose images and charts are judged even if they have no rule.
    pub scan: Option<Scope>,
}

/// What a person asks for one Application, in the place of its updates.
#[derive(Clone)]
pub struct Order {
    pub app: AppKey,
    pub alias: Option<String>,
    pub kind: OrderKind,
}

#[derive(Clone)]
pub enum OrderKind {
    /// To this version, or else to the one before.
    Rollback(Option<Version>),
    Resume,
}

/// Whether a registry has told of a push to this repository.
pub type Pushed = Arc<dyn Fn(&ImageName) -> bool + Send + Sync>;

/// Which updates are proved by rendering.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prove {
    /// Those whose place does not already give what runs, if the source renders here.
    Auto,
    Always,
    Never,
}

/// What a cycle writes for: an Application, and one of its images or, with `None`, its failure as a whole.
pub type Scope = Arc<dyn Fn(&TrackedApp, Option<&RuleEntry>) -> bool + Send + Sync>;

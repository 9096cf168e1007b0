//! The process and its Applications as they are at this moment, which may not be as they were planned.

use std::sync::Arc;

use crate::rules::TrackedApp;

pub trait LiveState: Send + Sync {
    /// False once this replica has lost the Lease, or is stopping.
    fn may_write(&self) -> bool;

    /// Takes in the changes that can be seen without waiting.
    fn look_again(&self);

    /// `None` if it is gone.
    fn latest(&self, planned: &TrackedApp) -> Option<Arc<TrackedApp>>;

    /// How often an Application has come or changed since the cycle began.
    fn change_count(&self) -> usize;

    /// The Applications of those changes but the first `count`, each as the change left it.
    fn changes_after(&self, count: usize) -> Vec<Arc<TrackedApp>>;

    /// Whether it still runs well what it did, or still has the same symptoms.
    fn has_same_status(&self, planned: &TrackedApp) -> bool {
        self.latest(planned).is_some_and(|now| (now.offer(), now.alarm()) == (planned.offer(), planned.alarm()))
    }

    /// Whether the Application still has these rules and sources.
    fn is_unchanged(&self, planned: &TrackedApp) -> bool {
        self.latest(planned).is_some_and(|now| now.has_same_rules_and_sources(planned))
    }
}

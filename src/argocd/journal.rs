//! The Applications that have come, or whose rules or sources have changed, since one cycle began.

use std::sync::{Arc, Mutex};

use crate::net::lock;
use crate::rules::TrackedApp;

#[derive(Default)]
pub struct Journal(Mutex<Vec<Arc<TrackedApp>>>);

impl Journal {
    pub(super) fn add(&self, tracked: &Arc<TrackedApp>) {
        lock(&self.0).push(tracked.clone());
    }

    pub fn count(&self) -> usize {
        lock(&self.0).len()
    }

    /// All but the first `count`.
    pub fn after(&self, count: usize) -> Vec<Arc<TrackedApp>> {
        lock(&self.0).get(count..).unwrap_or_default().to_vec()
    }
}

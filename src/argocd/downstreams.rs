//! Which Applications promote from each one, so that a change of its status reaches only those.

use std::collections::{BTreeSet, HashMap};

use crate::model::AppId;
use crate::rules::TrackedApp;

#[derive(Default)]
pub(super) struct Downstreams(HashMap<AppId, BTreeSet<AppId>>);

impl Downstreams {
    pub(super) fn add(&mut self, tracked: &TrackedApp) {
        for upstream in tracked.upstreams() {
            self.0.entry(upstream).or_default().insert(tracked.id.clone());
        }
    }

    pub(super) fn remove(&mut self, tracked: &TrackedApp) {
        for upstream in tracked.upstreams() {
            if let Some(known) = self.0.get_mut(&upstream) {
                known.remove(&tracked.id);
                if known.is_empty() {
                    self.0.remove(&upstream);
                }
            }
        }
    }

    pub(super) fn of(&self, upstream: &AppId) -> Option<&BTreeSet<AppId>> {
        self.0.get(upstream)
    }
}

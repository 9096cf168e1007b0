//! The Applications as they are while a cycle runs: in a cluster, behind Argo CD's API, or in files.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::argocd::{Inventory, Journal, LiveFiles};
use crate::judge::LiveState;
use crate::net::lock;
use crate::rules::TrackedApp;
use crate::runtime::warn_once;

/// What no watch follows is looked at before a write, but not again for this many times as long as that took.
const REST_PER_LOOK: u32 = 10;

enum Origin {
    Api { inventory: Arc<Inventory>, next_look: tokio::sync::Mutex<Instant> },
    Files { files: LiveFiles, next_look: Mutex<Instant> },
}

pub struct LiveInventory {
    origin: Origin,
    journal: Arc<Journal>,
    /// False once this replica has lost the Lease, or is stopping.
    may_write: Box<dyn Fn() -> bool + Send + Sync>,
}

fn after_a_rest(began: Instant) -> Instant {
    Instant::now() + began.elapsed() * REST_PER_LOOK
}

impl LiveInventory {
    /// For one cycle, with the Applications that it starts from.
    pub fn of_api(
        inventory: Arc<Inventory>,
        may_write: impl Fn() -> bool + Send + Sync + 'static,
    ) -> (Arc<Self>, Vec<Arc<TrackedApp>>) {
        let (everyone, journal) = inventory.begin_cycle();
        let origin = Origin::Api { inventory, next_look: Instant::now().into() };
        (Arc::new(Self { origin, journal, may_write: Box::new(may_write) }), everyone)
    }

    pub fn of_files(files: LiveFiles) -> Arc<Self> {
        let journal = files.journal.clone();
        let origin = Origin::Files { files, next_look: Instant::now().into() };
        Arc::new(Self { origin, journal, may_write: Box::new(|| true) })
    }

    /// If a list fails, the last one stays in force.
    pub(super) async fn catch_up(&self) {
        match &self.origin {
            Origin::Api { inventory, next_look } if inventory.has_unwatched() => {
                let mut next_look = next_look.lock().await;
                let began = Instant::now();
                if *next_look <= began {
                    inventory.list_unwatched().await.unwrap_or_else(warn_once);
                    *next_look = after_a_rest(began);
                }
            }
            _ => self.look_again(),
        }
    }

    /// Reads one Application anew.
    pub(super) async fn reload(&self, planned: &TrackedApp) -> Option<Arc<TrackedApp>> {
        match &self.origin {
            Origin::Api { inventory, .. } => inventory.reload(&planned.id).await,
            Origin::Files { files, .. } => files.reload(planned),
        }
    }
}

impl LiveState for LiveInventory {
    fn may_write(&self) -> bool {
        (self.may_write)()
    }

    fn look_again(&self) {
        let Origin::Files { files, next_look } = &self.origin else { return };
        let mut next_look = lock(next_look);
        let began = Instant::now();
        if *next_look <= began {
            files.reload_all();
            *next_look = after_a_rest(began);
        }
    }

    fn latest(&self, planned: &TrackedApp) -> Option<Arc<TrackedApp>> {
        match &self.origin {
            Origin::Api { inventory, .. } => inventory.get(&planned.id),
            Origin::Files { files, .. } => files.get(planned),
        }
    }

    fn change_count(&self) -> usize {
        self.journal.count()
    }

    fn changes_after(&self, count: usize) -> Vec<Arc<TrackedApp>> {
        self.journal.after(count)
    }
}

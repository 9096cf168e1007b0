//! Pushed images that no cycle has been started for.

use std::sync::Mutex;

use tokio::sync::Notify;

use super::pushes::Pushes;
use crate::net::lock;

#[derive(Default)]
pub(in crate::daemon) struct Requests {
    pushes: Mutex<Pushes>,
    pub arrived: Notify,
}

impl Requests {
    pub(in crate::daemon) fn add(&self, pushes: Pushes) {
        if !pushes.is_empty() {
            lock(&self.pushes).merge(pushes);
            self.arrived.notify_one();
        }
    }

    pub(in crate::daemon) fn take(&self) -> Pushes {
        std::mem::take(&mut lock(&self.pushes))
    }

    pub(in crate::daemon) fn is_empty(&self) -> bool {
        lock(&self.pushes).is_empty()
    }
}

//! What `/healthz` goes by: when the scheduler last ran, and when each running cycle began.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::Id;
use tokio::time::Instant;

use crate::net::lock;

/// The scheduler may be late by this much, however short the limit for cycles is.
const SCHEDULER_DELAY: Duration = Duration::from_secs(10);

pub(super) struct Liveness {
    scheduled: Mutex<Instant>,
    running: watch::Sender<HashMap<Id, Instant>>,
}

impl Liveness {
    pub(super) fn new() -> Self {
        Self { scheduled: Mutex::new(Instant::now()), running: watch::Sender::default() }
    }

    pub(super) fn scheduler_ran(&self) {
        *lock(&self.scheduled) = Instant::now();
    }

    pub(super) fn cycle_began(&self, id: Id) {
        self.running.send_modify(|running| running.extend([(id, Instant::now())]));
    }

    pub(super) fn cycle_ended(&self, id: Id) {
        self.running.send_modify(|running| running.retain(|other, _| *other != id));
    }

    pub(super) fn hangs(&self, limit: Duration) -> bool {
        lock(&self.scheduled).elapsed() > limit.max(SCHEDULER_DELAY)
            || self.running.borrow().values().any(|began| began.elapsed() > limit)
    }

    pub(super) async fn idle(&self) {
        let _ = self.running.subscribe().wait_for(HashMap::is_empty).await;
    }
}

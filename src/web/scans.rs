//! The scan behind `/outdated`. Its results are kept, and there is never more than one under way.

use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};

use super::fleet::Fleet;
use crate::model::SubjectResult;
use crate::net::lock;
use crate::observe::Progress;

/// A visit to an older one starts the next.
const FRESH_FOR: SignedDuration = SignedDuration::from_mins(30);
/// Not even a visitor who asks for it gets one sooner, since each costs requests to every registry.
const SHORTEST_GAP: SignedDuration = SignedDuration::from_mins(1);

pub(super) struct Scan {
    pub ended: Timestamp,
    pub results: Result<Vec<Arc<SubjectResult>>, String>,
}

impl Scan {
    pub(super) fn may_be_repeated(&self, now: Timestamp) -> bool {
        now.duration_since(self.ended) >= SHORTEST_GAP
    }
}

#[derive(Clone, Default)]
pub(super) struct ScanState {
    pub last: Option<Arc<Scan>>,
    pub running: Option<Arc<Progress>>,
}

#[derive(Clone, Default)]
pub(super) struct Scans(Arc<Mutex<ScanState>>);

impl Scans {
    /// Starts one if it is due, and does not wait for it.
    pub(super) fn request(&self, fleet: &Arc<dyn Fleet>, is_asked_for: bool, now: Timestamp) -> ScanState {
        let mut state = lock(&self.0);
        let is_due = state.last.as_ref().is_none_or(|last| {
            now.duration_since(last.ended) >= FRESH_FOR
                || ((is_asked_for || last.results.is_err()) && last.may_be_repeated(now))
        });
        if is_due && state.running.is_none() {
            let (fleet, shared, progress) =
                (fleet.clone(), self.0.clone(), state.running.insert(Arc::default()).clone());
            // A task of its own, so that even a bug there lets the next one start.
            let scan = tokio::spawn(async move { fleet.scan(progress).await });
            tokio::spawn(async move {
                let results = scan.await.unwrap_or_else(|error| Err(error.to_string()));
                *lock(&shared) =
                    ScanState { last: Some(Arc::new(Scan { ended: Timestamp::now(), results })), running: None };
            });
        }
        state.clone()
    }
}

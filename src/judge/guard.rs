//! Much can happen while a cycle waits for a slow host. What was planned is checked again just before it is written.

use std::sync::Arc;

use jiff::Timestamp;

use super::live::LiveState;
use super::newcomers::Newcomers;
use crate::decide::{Intent, Objection};
use crate::model::{Code, Purpose};
use crate::rules::TrackedApp;

/// Stops an update that is no longer wanted.
pub fn still_wanted(intent: Intent, live: Option<&dyn LiveState>, now: Timestamp) -> Intent {
    let intent = intent.under_holds(now);
    if intent.is_update()
        && let Some(live) = live
        && let Some(objection) = objection(&intent, live, now)
    {
        return intent.stopped(&objection);
    }
    intent
}

fn objection(intent: &Intent, live: &dyn LiveState, now: Timestamp) -> Option<Objection> {
    let called_off = |cause: &str| Some(Objection::Fail(Code::Contended.unavailable(cause)));
    if !live.may_write() {
        return called_off("this replica is stopping, or has lost the Lease");
    }
    if let Some(upstream) = intent.upstreams().iter().find(|upstream| !live.has_same_status(upstream)) {
        let problem = Code::UpstreamNotReady
            .unavailable(format!("the upstream {} changed while it was being planned", upstream.id));
        return Some(Objection::Hold(problem, None));
    }
    let (subject, planned) = (intent.subject(), &intent.subject().tracked);
    let latest = live.latest(planned);
    if intent.purpose() == Purpose::AutomaticRollback && !live.has_same_status(planned) {
        return called_off("the Application's status changed while its rollback was being planned");
    }
    // A patch whose sources have changed is planned again, when its guard refuses it.
    let is_patch = intent.checkout().is_none();
    let still_holds = |latest: &Arc<TrackedApp>| {
        if is_patch {
            latest.rules_fingerprint == planned.rules_fingerprint
        } else {
            latest.has_same_rules_and_sources(planned)
        }
    };
    if latest.as_ref().is_some_and(still_holds) {
        return None;
    }
    let entry = latest
        .iter()
        .flat_map(|latest| latest.entries())
        .find(|entry| subject.listed().is_some_and(|own| (own.kind, own.label()) == (entry.kind, entry.label())));
    match entry.and_then(|entry| entry.rule.as_ref().ok()?.holds.at(now)) {
        Some((hold, until)) => Some(Objection::Hold(hold, until)),
        None => called_off("the Application changed while it was being planned"),
    }
}

/// Asked after any queue, just before a write is sent.
#[derive(Clone)]
pub struct WriteGuard {
    /// The writers, and all who could have objected, as they were judged.
    concerned: Arc<[Arc<TrackedApp>]>,
    /// Those on whose status a write rests: upstreams, and those that are rolled back.
    by_status: Arc<[Arc<TrackedApp>]>,
    /// None unless a branch is written.
    newcomers: Option<Arc<Newcomers>>,
    judged_at: Timestamp,
    live: Option<Arc<dyn LiveState>>,
}

impl WriteGuard {
    pub(super) fn new(
        concerned: Arc<[Arc<TrackedApp>]>,
        by_status: Arc<[Arc<TrackedApp>]>,
        newcomers: Option<Newcomers>,
        judged_at: Timestamp,
        live: Option<Arc<dyn LiveState>>,
    ) -> Self {
        Self { concerned, by_status, newcomers: newcomers.map(Arc::new), judged_at, live }
    }

    pub(super) fn judged_at(&self) -> Timestamp {
        self.judged_at
    }

    /// Whether all that the judgement rested on is still so.
    pub fn allows(&self, now: Timestamp) -> bool {
        let has_same_holds =
            |tracked: &Arc<TrackedApp>| tracked.holds_in_force(now) == tracked.holds_in_force(self.judged_at);
        if !self.concerned.iter().all(has_same_holds) {
            return false;
        }
        let Some(live) = &self.live else { return true };
        live.look_again();
        live.may_write()
            && self.concerned.iter().all(|tracked| live.is_unchanged(tracked))
            && self.by_status.iter().all(|tracked| live.has_same_status(tracked))
            && !self.newcomers.as_ref().is_some_and(|newcomers| newcomers.has_any(&**live))
    }
}

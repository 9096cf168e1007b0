//! Much can happen while a cycle waits for a slow host. What was planned is checked again just before it is written.

use std::sync::Arc;

use jiff::Timestamp;

use super::case::Case;
use super::engine::Cycle;
use crate::argocd::Inventory;
use crate::model::{Code, Outcome, Problem};
use crate::rules::TrackedApp;

pub(super) type Consent = Arc<dyn Fn() -> bool + Send + Sync>;

#[derive(Clone)]
pub struct Guard {
    /// The Applications as they are now.
    pub inventory: Arc<Inventory>,
    /// False once this replica has lost the Lease, or is stopping.
    pub may_write: Arc<dyn Fn() -> bool + Send + Sync>,
}

impl Guard {
    /// Whether the Application still has the rules and the sources that were planned by.
    fn is_unchanged(&self, tracked: &TrackedApp) -> bool {
        self.inventory.get(&tracked.id).is_some_and(|now| now.asks_like(tracked))
    }

    fn objection(&self, case: &Case) -> Option<(Outcome, Problem)> {
        let called_off =
            |cause| Some((Outcome::Failed, Code::Contended.problem(cause, "it is planned again in the next cycle")));
        if !(self.may_write)() {
            return called_off("this replica is stopping, or has lost the Lease");
        }
        let now = self.inventory.get(&case.tracked.id);
        let same_rules = now.as_ref().is_some_and(|now| now.rules_fingerprint == case.tracked.rules_fingerprint);
        // A patch tests the sources itself.
        if same_rules && (case.checkout().is_none() || self.is_unchanged(&case.tracked)) {
            return None;
        }
        let listed = now.iter().flat_map(|now| now.images()).find(|listed| listed.label() == case.label());
        match listed.and_then(|listed| listed.rule.as_ref().ok()?.holds.at(Timestamp::now())) {
            Some((hold, _)) => Some((Outcome::Held, hold)),
            None => called_off("the Application changed while it was being planned"),
        }
    }
}

impl Cycle {
    /// Stops the writes that are no longer wanted, or that did not stick when they were last made.
    pub(super) fn withhold(&self, cases: &mut [Case], now: Timestamp) {
        for case in cases.iter_mut().filter(|_| !self.settings.dry_run) {
            case.apply_holds(now);
            let called_off =
                self.settings.guard.as_ref().filter(|_| case.result.is_write()).and_then(|guard| guard.objection(case));
            let setback =
                || self.engine.backoff.objection(&case.tracked, &case.result).filter(|_| case.result.is_write());
            if let Some((outcome, problem)) = called_off.or_else(|| Some((Outcome::Failed, setback()?))) {
                case.result.stop(outcome, &problem);
            }
        }
    }

    /// Each of `planned` as it is now, if it is still there.
    pub(super) fn up_to_date(&self, planned: &[Arc<TrackedApp>]) -> Vec<Arc<TrackedApp>> {
        let latest = |tracked: &Arc<TrackedApp>| match &self.settings.guard {
            Some(guard) if !guard.is_unchanged(tracked) => guard.inventory.get(&tracked.id),
            _ => Some(tracked.clone()),
        };
        planned.iter().filter_map(latest).collect()
    }

    /// Tells whether a push is still what those whom it concerns wanted at the time `judged`.
    pub(super) fn consent(&self, concerned: Vec<Arc<TrackedApp>>, judged: Timestamp) -> Consent {
        let guard = self.settings.guard.clone();
        Arc::new(move || {
            let now = Timestamp::now();
            concerned.iter().all(|tracked| tracked.holds_in_force(now) == tracked.holds_in_force(judged))
                && guard.as_ref().is_none_or(|guard| {
                    (guard.may_write)() && concerned.iter().all(|tracked| guard.is_unchanged(tracked))
                })
        })
    }
}

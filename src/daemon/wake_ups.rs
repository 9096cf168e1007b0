//! Scopes that come back by themselves: when a tag is old enough, a window opens, or an outage may be over.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};

use crate::cycle::Scope;
use crate::decide::Finished;
use crate::model::AppId;
use crate::net::lock;
use crate::rules::{RuleEntry, SubjectKey};

const FIRST_RETRY: SignedDuration = SignedDuration::from_secs(15);
const LONGEST_RETRY: SignedDuration = SignedDuration::from_mins(10);
/// Wake-ups that follow each other more closely than this share a cycle.
const SPACING: SignedDuration = SignedDuration::from_secs(5);
/// Past this many cycles that could not run, one for everything takes their place.
const MAX_FAILED_SCOPES: usize = 100;
/// A subject that was woken and gave no result in this time is gone.
const FORGET_AFTER: SignedDuration = SignedDuration::from_hours(1);

#[derive(Default)]
pub(super) struct WakeUps(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    /// With its label, since a position may name another image by the time that it is due.
    subjects: HashMap<(SubjectKey, String), WakeUp>,
    /// Of cycles that could not list the Applications.
    failed_scopes: Vec<Scope>,
    failed_scopes_due: Option<Timestamp>,
    failed_listings: u32,
    last_taken: Timestamp,
}

struct WakeUp {
    at: Timestamp,
    /// A cycle has been started for it. It stays for its count of failures.
    is_taken: bool,
    failures: u32,
    /// When the cycle began that asked for it.
    planned_at: Timestamp,
}

/// The wait doubles with each failure in a row.
fn retry_time(failures: u32, now: Timestamp) -> Timestamp {
    let wait = FIRST_RETRY.saturating_mul(1 << failures.saturating_sub(1).min(16)).min(LONGEST_RETRY);
    now.checked_add(wait).unwrap_or(Timestamp::MAX)
}

impl WakeUps {
    /// Takes in the results of a cycle that began at `planned_at`. A slow cycle does not overrule a later one.
    pub(super) fn record(&self, results: &[Finished], planned_at: Timestamp, now: Timestamp) {
        let mut queue = lock(&self.0);
        queue.failed_listings = 0;
        for Finished { subject, result, is_temporary, .. } in results {
            if queue.subjects.is_empty() && !is_temporary && result.ready_at.is_none() {
                continue;
            }
            let key = (subject.key(), subject.listed().map_or("", RuleEntry::label).to_owned());
            let earlier = queue.subjects.get(&key);
            if earlier.is_some_and(|earlier| earlier.planned_at > planned_at) {
                continue;
            }
            let failures =
                if *is_temporary { earlier.map_or(0, |earlier| earlier.failures).saturating_add(1) } else { 0 };
            let retry = is_temporary.then(|| retry_time(failures, now));
            match result.ready_at.into_iter().chain(retry).min() {
                Some(at) => queue.subjects.insert(key, WakeUp { at, is_taken: false, failures, planned_at }),
                None => queue.subjects.remove(&key),
            };
        }
    }

    /// A cycle for `scopes` could not run. `everything` is the daemon's own scope.
    pub(super) fn record_failure(&self, scopes: Vec<Scope>, everything: &Scope, now: Timestamp) {
        let queue = &mut *lock(&self.0);
        queue.failed_scopes.extend(scopes);
        if queue.failed_scopes.len() > MAX_FAILED_SCOPES
            || queue.failed_scopes.iter().any(|scope| Arc::ptr_eq(scope, everything))
        {
            queue.failed_scopes = vec![everything.clone()];
        }
        if queue.failed_scopes_due.is_none() {
            queue.failed_listings = queue.failed_listings.saturating_add(1);
            queue.failed_scopes_due = Some(retry_time(queue.failed_listings, now));
        }
    }

    /// A wake-up may be months away, and its Application gone long before.
    pub(super) fn keep_only(&self, is_there: impl Fn(&AppId) -> bool) {
        lock(&self.0).subjects.retain(|(key, _), _| is_there(&key.app.id));
    }

    /// The scopes for which a cycle is to start now.
    pub(super) fn take_due(&self, now: Timestamp) -> Vec<Scope> {
        let queue = &mut *lock(&self.0);
        if now.duration_since(queue.last_taken).abs() < SPACING {
            return Vec::new();
        }
        let mut scopes = Vec::new();
        if queue.failed_scopes_due.take_if(|due| *due <= now).is_some() {
            scopes = std::mem::take(&mut queue.failed_scopes);
        }
        let mut labels = HashMap::<AppId, Vec<String>>::new();
        queue.subjects.retain(|(key, label), wake_up| {
            if !wake_up.is_taken && wake_up.at <= now {
                wake_up.is_taken = true;
                labels.entry(key.app.id.clone()).or_default().push(label.clone());
            }
            now.duration_since(wake_up.at) < FORGET_AFTER
        });
        if !labels.is_empty() {
            scopes.push(Arc::new(move |tracked, entry| {
                let due = labels.get(&tracked.id).zip(entry);
                due.is_some_and(|(labels, entry)| labels.iter().any(|label| label == entry.label()))
            }));
        }
        if !scopes.is_empty() {
            queue.last_taken = now;
        }
        scopes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::Objection;
    use crate::judge::tests::intent;
    use crate::locate::tests::{through_ref, values};
    use crate::model::Code;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(1000 + second).unwrap()
    }

    fn result(objection: Option<&Objection>) -> [Finished; 1] {
        let current = intent(&through_ref(&[("v.yaml", &values("1.0.0"))]), "1.0.0");
        [objection.into_iter().fold(current, crate::decide::Intent::stopped).finish()]
    }

    fn outage() -> [Finished; 1] {
        result(Some(&Objection::Fail(Code::Registry.unavailable("503"))))
    }

    fn too_young(until: i64) -> [Finished; 1] {
        result(Some(&Objection::Hold(Code::TooYoung.problem("", ""), Some(at(until)))))
    }

    /// The first second from `start` on in which the subject is woken.
    fn woken(queue: &WakeUps, start: i64) -> Option<i64> {
        let [Finished { subject, .. }] = result(None);
        let is_woken =
            |second: &i64| queue.take_due(at(*second)).iter().any(|scope| scope(&subject.tracked, subject.entry()));
        (start..start + 2000).find(is_woken)
    }

    #[test]
    fn an_outage_is_retried_ever_less_often_until_it_is_over() {
        let (queue, mut now, mut waits) = (WakeUps::default(), 0, Vec::new());
        for _ in 0..8 {
            queue.record(&outage(), at(now), at(now));
            let next = woken(&queue, now).unwrap();
            waits.push(next - std::mem::replace(&mut now, next));
        }
        assert_eq!(waits, [15, 30, 60, 120, 240, 480, 600, 600]);
        queue.record(&result(None), at(now), at(now));
        queue.record(&outage(), at(now), at(now));
        assert_eq!(woken(&queue, now), Some(now + 15));
    }

    #[test]
    fn a_subject_is_woken_once_when_it_is_ready_and_never_for_a_mistake() {
        let queue = WakeUps::default();
        queue.record(&too_young(100), at(0), at(0));
        assert_eq!((woken(&queue, 0), woken(&queue, 101)), (Some(100), None));
        queue.record(&result(Some(&Objection::Fail(Code::Masked.problem("", "")))), at(3000), at(3000));
        assert_eq!(woken(&queue, 3000), None);
    }

    #[test]
    fn a_wake_up_goes_with_its_application() {
        for (is_there, wanted) in [(true, Some(100)), (false, None)] {
            let queue = WakeUps::default();
            queue.record(&too_young(100), at(0), at(0));
            queue.keep_only(|_| is_there);
            assert_eq!(woken(&queue, 0), wanted);
        }
    }

    #[test]
    fn only_a_later_cycle_takes_a_wake_up_back() {
        for (planned_at, wanted) in [(5, Some(100)), (15, None)] {
            let queue = WakeUps::default();
            queue.record(&too_young(100), at(10), at(11));
            queue.record(&result(None), at(planned_at), at(20));
            assert_eq!(woken(&queue, 20), wanted);
        }
    }

    #[test]
    fn cycles_that_could_not_run_come_back_and_take_bounded_room() {
        let (queue, everything): (_, Scope) = (WakeUps::default(), Arc::new(|_, _| true));
        for _ in 0..=MAX_FAILED_SCOPES {
            queue.record_failure(vec![Arc::new(|_, _| false)], &everything, at(0));
        }
        assert_eq!(lock(&queue.0).failed_scopes.len(), 1);
        assert_eq!(woken(&queue, 0), Some(15));
        queue.record_failure(vec![everything.clone()], &everything, at(15));
        assert_eq!(woken(&queue, 15), Some(45));
    }
}

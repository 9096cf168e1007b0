//! Writes that did not stick: patches that were reverted, and pushes that were refused. The same write is not repeated at once.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::decide::Intent;
use crate::model::{AppId, Code, Kind, Problem, Version};
use crate::net::lock;
use crate::rules::TrackedApp;
use crate::runtime::lifetime;

const REVERT_WAITS: (Duration, Duration) = (Duration::from_mins(5), Duration::from_hours(24));
const REFUSAL_WAITS: (Duration, Duration) = (Duration::from_secs(10), Duration::from_mins(30));
/// A record that nothing has asked for in this time is of an Application that is gone or has moved on.
const FORGET_AFTER: Duration = Duration::from_hours(48);

/// An image or a chart of an Application.
type Key = (AppId, Option<Kind>, String);

struct Record {
    from: Version,
    to: Version,
    /// When it was last tried, and how long to wait from then.
    tried: Instant,
    wait: Duration,
    /// When its write was last tried or held back.
    used: Instant,
    state: State,
}

enum State {
    /// With the fingerprints of the sources before and after, and the version of the object that was patched.
    Patched {
        sources: [u64; 2],
        version: Option<String>,
    },
    Refused(Problem),
}

#[derive(Default)]
pub(super) struct Backoff(Mutex<BTreeMap<Key, Record>>);

fn key(intent: &Intent) -> Key {
    let subject = intent.subject();
    (subject.tracked.id.clone(), subject.entry().map(|entry| entry.kind), subject.label().to_owned())
}

impl Record {
    fn is_of(&self, intent: &Intent) -> bool {
        self.from == *intent.from() && self.to == *intent.to()
    }
}

impl Backoff {
    fn record(&self, intent: &Intent, (first, longest): (Duration, Duration), state: State) {
        let mut records = lock(&self.0);
        let repeated = records.get(&key(intent)).filter(|old| old.is_of(intent));
        let wait = repeated.map_or(first, |old| (old.wait * 2).min(longest));
        let (from, to) = (intent.from().clone(), intent.to().clone());
        let now = Instant::now();
        records.insert(key(intent), Record { from, to, tried: now, wait, used: now, state });
    }

    pub(super) fn patched(&self, intent: &Intent, sources_after: u64) {
        let tracked = &intent.subject().tracked;
        let sources = [tracked.sources_fingerprint(), sources_after];
        self.record(intent, REVERT_WAITS, State::Patched { sources, version: tracked.version.clone() });
    }

    pub(super) fn refused(&self, intent: &Intent, problem: &Problem) {
        self.record(intent, REFUSAL_WAITS, State::Refused(problem.clone()));
    }

    pub(super) fn clear(&self, intent: &Intent) {
        lock(&self.0).remove(&key(intent));
    }

    pub(super) fn forget_old(&self) {
        lock(&self.0).retain(|_, record| record.used.elapsed() < lifetime(FORGET_AFTER));
    }

    pub(super) fn was_refused(&self, intent: &Intent) -> bool {
        lock(&self.0).get(&key(intent)).is_some_and(|record| matches!(record.state, State::Refused(_)))
    }

    /// Fails an update that is not to be tried yet. A new value is never held back.
    pub(super) fn check(&self, intent: Intent) -> Intent {
        if intent.is_update()
            && let Some(problem) = self.objection(&intent)
        {
            return intent.failed(&problem);
        }
        intent
    }

    fn objection(&self, intent: &Intent) -> Option<Problem> {
        let mut records = lock(&self.0);
        let record = records.get_mut(&key(intent));
        let record = record.filter(|record| record.is_of(intent) && record.tried.elapsed() < record.wait)?;
        record.used = Instant::now();
        match &record.state {
            State::Refused(problem) => Some(problem.clone()),
            // The watch has not shown our patch yet.
            State::Patched { version, .. } if *version == intent.subject().tracked.version => None,
            State::Patched { .. } => {
                let (to, wait) = (&record.to, humantime::format_duration(record.wait));
                let cause = format!(
                    "the patch to {to} was reverted, as an ApplicationSet or a parent Application does, \
                     and is tried again {wait} after it was made"
                );
                let remedy = "use `write-back-method: git`, or have the owner ignore the field \
                              (`ignoreApplicationDifferences`, or `ignoreDifferences` with `RespectIgnoreDifferences=true`)";
                Some(Code::Reverted.problem(cause, remedy))
            }
        }
    }

    /// Whether the Application's sources are just what a patch of ours made them, or found them.
    pub(super) fn is_own_change(&self, tracked: &TrackedApp) -> bool {
        let (records, now) = (lock(&self.0), tracked.sources_fingerprint());
        let mut own =
            records.range((tracked.id.clone(), None, String::new())..).take_while(|((id, ..), _)| *id == tracked.id);
        own.any(|(_, record)| matches!(record.state, State::Patched { sources, .. } if sources.contains(&now)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::tests::intent;
    use crate::locate::tests::{through_ref, values};

    #[test]
    fn the_wait_doubles_up_to_a_day_and_starts_anew_for_a_new_value() {
        let (scene, backoff) = (through_ref(&[("v.yaml", &values("1.0.0"))]), Backoff::default());
        let minutes = |tag: &str| {
            let intent = intent(&scene, tag);
            backoff.patched(&intent, 0);
            lock(&backoff.0)[&key(&intent)].wait.as_secs() / 60
        };
        assert_eq!([(); 11].map(|()| minutes("1.5.0")), [5, 10, 20, 40, 80, 160, 320, 640, 1280, 1440, 1440]);
        assert_eq!(minutes("2.0.0"), 5);
    }
}

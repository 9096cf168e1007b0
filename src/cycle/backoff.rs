//! Writes that did not stick: patches that were reverted, and pushes that were refused. The same write is not repeated at once.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::model::{AppId, Code, Problem, SubjectResult, Version};
use crate::net::lock;
use crate::rules::TrackedApp;

const REVERT_WAITS: (Duration, Duration) = (Duration::from_mins(5), Duration::from_hours(24));
const REFUSAL_WAITS: (Duration, Duration) = (Duration::from_secs(10), Duration::from_mins(30));
/// A record that nothing has asked for in this time is of an Application that is gone or has moved on.
const FORGET_AFTER: Duration = Duration::from_hours(48);

/// An image of an Application.
type Key = (AppId, Option<String>);

struct Record {
    from: Version,
    to: Version,
    /// When it was last tried, and how long to wait from then.
    tried: Instant,
    wait: Duration,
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
pub(super) struct Backoff(Mutex<HashMap<Key, Record>>);

fn key(result: &SubjectResult) -> Key {
    (result.application.clone(), result.label().map(str::to_owned))
}

impl Backoff {
    fn record(&self, result: &SubjectResult, (first, longest): (Duration, Duration), state: State) {
        let mut records = lock(&self.0);
        let repeated = records.get(&key(result)).filter(|old| (&old.from, &old.to) == (&result.from, &result.to));
        let wait = repeated.map_or(first, |old| (old.wait * 2).min(longest));
        records.insert(
            key(result),
            Record { from: result.from.clone(), to: result.to.clone(), tried: Instant::now(), wait, state },
        );
    }

    pub(super) fn patched(&self, tracked: &TrackedApp, result: &SubjectResult, sources_after: u64) {
        let sources = [tracked.sources_fingerprint(), sources_after];
        self.record(result, REVERT_WAITS, State::Patched { sources, version: tracked.version.clone() });
    }

    pub(super) fn refused(&self, result: &SubjectResult, problem: &Problem) {
        self.record(result, REFUSAL_WAITS, State::Refused(problem.clone()));
    }

    pub(super) fn clear(&self, result: &SubjectResult) {
        lock(&self.0).remove(&key(result));
    }

    pub(super) fn forget_old(&self) {
        lock(&self.0).retain(|_, record| record.tried.elapsed() < FORGET_AFTER);
    }

    pub(super) fn was_refused(&self, result: &SubjectResult) -> bool {
        lock(&self.0).get(&key(result)).is_some_and(|record| matches!(record.state, State::Refused(_)))
    }

    /// Why this write is not to be tried now. A new value is never held back.
    pub(super) fn objection(&self, tracked: &TrackedApp, result: &SubjectResult) -> Option<Problem> {
        let records = lock(&self.0);
        let record = records.get(&key(result)).filter(|record| {
            (&record.from, &record.to) == (&result.from, &result.to) && record.tried.elapsed() < record.wait
        })?;
        match &record.state {
            State::Refused(problem) => Some(problem.clone()),
            // The watch has not shown our patch yet.
            State::Patched { version, .. } if *version == tracked.version => None,
            State::Patched { .. } => Some(Code::Reverted.problem(
                format!("the patch to {} was reverted, as an ApplicationSet or a parent Application does, and is tried again {} after it was made", record.to, humantime::format_duration(record.wait)),
                "use `write-back-method: git`, or have the owner ignore the field (`ignoreApplicationDifferences`, or `ignoreDifferences` with `RespectIgnoreDifferences=true`)",
            )),
        }
    }

    /// Whether the Application's sources are just what a patch of ours made them, or found them.
    pub(super) fn is_echo(&self, tracked: &TrackedApp) -> bool {
        let (records, now) = (lock(&self.0), tracked.sources_fingerprint());
        tracked.images().iter().any(|listed| {
            let record = records.get(&(tracked.id.clone(), Some(listed.label().to_owned())));
            record
                .is_some_and(|record| matches!(record.state, State::Patched { sources, .. } if sources.contains(&now)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Outcome;

    #[test]
    fn the_wait_doubles_up_to_a_day_and_starts_anew_for_a_new_value() {
        let tracked = TrackedApp::from_json(r#"{"metadata": {"name": "shop"}}"#, "argocd").unwrap();
        let mut result = SubjectResult::new(tracked.id.clone(), Outcome::Updated, Code::NewerTag, String::new());
        let backoff = Backoff::default();
        let minutes = |result: &SubjectResult| {
            backoff.patched(&tracked, result, 0);
            lock(&backoff.0)[&key(result)].wait.as_secs() / 60
        };
        assert_eq!([(); 11].map(|()| minutes(&result)), [5, 10, 20, 40, 80, 160, 320, 640, 1280, 1440, 1440]);
        result.to = "2.0.0".parse().unwrap();
        assert_eq!(minutes(&result), 5);
    }
}

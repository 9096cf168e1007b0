//! The pauses that hosts have asked for. A short one is waited out; during a long one, requests fail without being sent.

use std::hash::Hash;
use std::time::Duration;

use jiff::Timestamp;

use crate::runtime::Cache;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Of one request.
const MAX_REFUSALS: u32 = 3;
const STEP: Duration = Duration::from_millis(250);

/// Asked during and after a wait, since much may have changed meanwhile.
pub type IsWanted<'a> = &'a (dyn Fn() -> bool + Sync);

#[derive(Debug, PartialEq, Eq)]
pub enum NotSent {
    PausedUntil(Timestamp),
    CalledOff,
}

#[derive(Clone, Copy)]
struct Pause {
    until: Timestamp,
    /// Not if the host keeps refusing: each request in the queue would wait in turn.
    is_waited_out: bool,
}

pub struct Pauses<K>(Cache<K, Pause>);

impl<K: Eq + Hash + Clone + Send + Sync + 'static> Default for Pauses<K> {
    fn default() -> Self {
        Self(Cache::new(1000))
    }
}

/// One step of a longer wait.
pub async fn wait_a_moment(is_wanted: IsWanted<'_>) -> Result<(), NotSent> {
    tokio::time::sleep(STEP).await;
    if is_wanted() { Ok(()) } else { Err(NotSent::CalledOff) }
}

impl<K: Eq + Hash + Clone + Send + Sync + 'static> Pauses<K> {
    fn current(&self, key: &K) -> Option<Pause> {
        self.0.get(key).filter(|pause| pause.until > Timestamp::now())
    }

    pub async fn wait(&self, key: &K, is_wanted: IsWanted<'_>) -> Result<(), NotSent> {
        let latest = Timestamp::now() + LONGEST_WAIT;
        while let Some(pause) = self.current(key) {
            if pause.until > latest || !pause.is_waited_out {
                return Err(NotSent::PausedUntil(pause.until));
            }
            wait_a_moment(is_wanted).await?;
        }
        Ok(())
    }

    /// `refusals` counts those of one request, this one included. With an error, that request is not to be sent again.
    pub fn note(&self, key: &K, length: Duration, refusals: u32) -> Result<(), NotSent> {
        let may_try_again = refusals < MAX_REFUSALS;
        let until = Timestamp::now() + length.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let mut pause = Pause { until, is_waited_out: may_try_again };
        if let Some(earlier) = self.current(key) {
            pause.until = pause.until.max(earlier.until);
            pause.is_waited_out &= earlier.is_waited_out;
        }
        self.0.insert(key.clone(), pause);
        if may_try_again { Ok(()) } else { Err(NotSent::PausedUntil(pause.until)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_short_pause_is_waited_for() {
        let (pauses, seconds) = (Pauses::default(), Duration::from_secs);
        pauses.note(&"short", seconds(30), 2).unwrap();
        pauses.note(&"long", Duration::MAX, 1).unwrap();
        pauses.note(&"long", seconds(1), 1).unwrap();
        pauses.note(&"again and again", seconds(20), 3).unwrap_err();
        assert_eq!(pauses.wait(&"none", &|| false).await, Ok(()));
        assert_eq!(pauses.wait(&"short", &|| false).await, Err(NotSent::CalledOff));
        for key in ["long", "again and again"] {
            let Err(NotSent::PausedUntil(until)) = pauses.wait(&key, &|| false).await else { panic!("{key}") };
            assert!(until <= Timestamp::now() + LONGEST_PAUSE);
        }
    }
}

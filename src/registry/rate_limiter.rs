//! The load on one registry: requests at once, requests a second, and pauses that it asks for.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use crate::net::lock;

const CONCURRENCY: usize = 16;
/// The longest pause that is waited out. A longer one parks the registry: its images fail at once until it is over.
pub(super) const MAX_PAUSE: Duration = Duration::from_secs(30);
/// No registry is parked for longer, whatever it asks for.
const MAX_PARKING: Duration = Duration::from_hours(6);
/// After this many timeouts with no answer between them, those who queue do not each wait their turn to time out.
const TIMEOUTS_TO_PARK: u32 = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Pace {
    interval: Duration,
    /// Requests that may go at once after a quiet time.
    burst: u32,
    /// Between two pulls of a manifest: with no login, and with one.
    pull_intervals: Option<[Duration; 2]>,
}

impl Pace {
    /// Evenly paced; 0 or less is no limit.
    pub(super) fn per_second(limit: i64) -> Self {
        let limit = u32::try_from(limit).unwrap_or(0);
        Self { interval: Duration::from_secs(1).checked_div(limit).unwrap_or_default(), burst: 1, pull_intervals: None }
    }

    pub(super) fn usual() -> Self {
        Self { burst: 200, ..Self::per_second(50) }
    }

    pub(super) fn of_docker_hub() -> Self {
        Self { burst: 20, ..Self::per_second(10) }
    }

    /// Its quotas are one pull a second, and ten with a login. A tenth more leaves room for delays on the way.
    pub(super) fn of_ecr_public() -> Self {
        Self { pull_intervals: Some([1100, 110].map(Duration::from_millis)), ..Self::usual() }
    }
}

pub(super) struct RateLimiter {
    pace: Pace,
    slots: Semaphore,
    /// When the next pull may go.
    next_pull: tokio::sync::Mutex<Instant>,
    state: Mutex<State>,
}

struct State {
    /// When the next request would be due, had all so far been evenly paced.
    due: Instant,
    paused_until: Instant,
    /// Until when, and the message that says so.
    parked: Option<(Instant, String)>,
    timeouts: u32,
}

impl RateLimiter {
    pub(super) fn new(pace: Pace) -> Self {
        let now = Instant::now();
        Self {
            pace,
            slots: Semaphore::new(CONCURRENCY),
            next_pull: tokio::sync::Mutex::new(now),
            state: Mutex::new(State { due: now, paused_until: now, parked: None, timeouts: 0 }),
        }
    }

    /// Comes before [`Self::enter`], so that requests which are no pulls do not wait behind it.
    pub(super) async fn wait_to_pull(&self, is_anonymous: bool) {
        let Some([anonymous, with_login]) = self.pace.pull_intervals else { return };
        let mut next = self.next_pull.lock().await;
        let now = Instant::now();
        if lock(&self.state).parked.as_ref().is_some_and(|(until, _)| *until > now) {
            return;
        }
        tokio::time::sleep_until(*next).await;
        *next = Instant::now() + if is_anonymous { anonymous } else { with_login };
    }

    /// Waits for a turn. The error says why the registry is parked.
    pub(super) async fn enter(&self) -> Result<Option<SemaphorePermit<'_>>, String> {
        let permit = self.slots.acquire().await.ok();
        let start = {
            let mut state = lock(&self.state);
            let now = Instant::now();
            if let Some((_, why)) = state.parked.as_ref().filter(|(until, _)| *until > now) {
                return Err(why.clone());
            }
            let due = state.due.max(now).max(state.paused_until);
            state.due = due + self.pace.interval;
            due.checked_sub(self.pace.interval * (self.pace.burst - 1)).unwrap_or(now).max(state.paused_until)
        };
        if start > Instant::now() {
            tokio::time::sleep_until(start).await;
        }
        Ok(permit)
    }

    /// Holds back every request to this registry.
    pub(super) fn pause(&self, length: Duration) {
        let mut state = lock(&self.state);
        let until = Instant::now() + length.min(MAX_PARKING);
        if length > MAX_PAUSE {
            state.parked = Some((
                until,
                format!(
                    "it answered 429 or 503 and is left alone, as it asked, until {:.0}",
                    jiff::Timestamp::now().saturating_add(length.min(MAX_PARKING)).unwrap_or_default()
                ),
            ));
        } else {
            state.paused_until = state.paused_until.max(until);
        }
    }

    pub(super) fn record(&self, timed_out: bool) {
        let mut state = lock(&self.state);
        state.timeouts = if timed_out { state.timeouts + 1 } else { 0 };
        if state.timeouts >= TIMEOUTS_TO_PARK {
            state.timeouts = 0;
            let why = "it does not answer, and is left alone for half a minute";
            state.parked = Some((Instant::now() + MAX_PAUSE, why.into()));
        }
    }
}

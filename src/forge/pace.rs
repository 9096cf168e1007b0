//! GitHub's limit on requests that create content. It blocks a login that passes it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const WRITES: usize = 80;
/// A minute, and some room for requests that take longer to arrive than others.
const WINDOW: Duration = Duration::from_secs(62);

/// The latest writes of one login.
#[derive(Default)]
pub(super) struct Pace {
    sent: VecDeque<Instant>,
    /// GitHub Enterprise Server has no limits unless they are switched on, and then its answers say so.
    pub is_limited: bool,
}

impl Pace {
    pub(super) fn has_room(&self, now: Instant) -> bool {
        let oldest_is_past = self.sent.front().is_none_or(|oldest| now.duration_since(*oldest) >= WINDOW);
        !self.is_limited || self.sent.len() < WRITES || oldest_is_past
    }

    /// Counts a write, if there is room for it.
    pub(super) fn take_turn(&mut self, now: Instant) -> bool {
        if !self.has_room(now) {
            return false;
        }
        if self.sent.len() == WRITES {
            self.sent.pop_front();
        }
        self.sent.push_back(now);
        true
    }
}

#[cfg(test)]
#[test]
fn no_minute_holds_more_than_80_writes_once_the_host_has_shown_a_limit() {
    let (mut pace, start) = (Pace::default(), Instant::now());
    let sent = |pace: &mut Pace, second, tries| {
        (0..tries).filter(|_| pace.take_turn(start + Duration::from_secs(second))).count()
    };
    assert_eq!(sent(&mut pace, 0, 200), 200);
    pace.is_limited = true;
    let turns = [(1, 1), (100, 30), (130, 200), (160, 200), (162, 200), (192, 200)];
    assert_eq!(turns.map(|(second, tries)| sent(&mut pace, second, tries)), [0, 30, 50, 0, 30, 50]);
}

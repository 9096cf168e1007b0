//! How recent the state is that was read of a repository. Whoever wrote it may have known more than a registry said
//! before then.

use std::time::Instant;

use jiff::Timestamp;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ReadTimes {
    /// Nothing that was read, side branches included, was written after this.
    pub listed: Instant,
    /// Likewise for the snapshots alone. It is earlier for one that an earlier cycle has read.
    pub first_seen: Instant,
    /// When their commits say that they were made, or `first_seen` if that is earlier. It rests on another's clock.
    pub committed: Option<Instant>,
}

impl ReadTimes {
    /// `committed` is in seconds since 1970.
    pub(super) fn of_commit(listed: Instant, opened: Instant, committed: i64) -> Self {
        let first_seen = listed.min(opened);
        let committed = Timestamp::from_second(committed).ok().and_then(|committed| {
            let age = Timestamp::now().duration_since(committed).try_into().unwrap_or_default();
            Some(Instant::now().checked_sub(age)?.min(first_seen))
        });
        Self { listed, first_seen, committed }
    }

    #[must_use]
    pub fn or_later(self, other: Self) -> Self {
        Self {
            listed: self.listed.max(other.listed),
            first_seen: self.first_seen.max(other.first_seen),
            committed: self.committed.max(other.committed),
        }
    }
}

#[cfg(test)]
#[test]
fn a_commit_is_no_later_than_it_was_first_seen_whatever_its_date() {
    let (opened, now) = (Instant::now(), Timestamp::now().as_second());
    let listed = opened + std::time::Duration::from_mins(1);
    let from_the_future = ReadTimes::of_commit(listed, opened, now + 3600);
    assert_eq!(from_the_future, ReadTimes { listed, first_seen: opened, committed: Some(opened) });
    assert!(ReadTimes::of_commit(listed, opened, now - 3600).committed < Some(opened));
}

//! One bound on all answers that are arriving, since many that are each within their limit could fill the memory.

use tokio::sync::{Semaphore, SemaphorePermit};

use super::error::Error;
use crate::model::ProblemKind;

pub(super) const MAX_MEBIBYTES: usize = 160;

/// A permit for each MiB.
pub(super) static LARGE_ANSWERS: Semaphore = Semaphore::const_new(MAX_MEBIBYTES);

/// What one answer has taken. Its first MiB is free, so that an ordinary one is never refused.
pub(super) struct Share<'a> {
    all: &'a Semaphore,
    permits: Vec<SemaphorePermit<'a>>,
}

impl<'a> Share<'a> {
    pub(super) fn of(all: &'a Semaphore) -> Self {
        Self { all, permits: Vec::new() }
    }

    /// It does not wait: under HTTP/2, an answer that is not read holds up the others of its connection.
    pub(super) fn grow_to(&mut self, bytes: usize) -> Result<(), Error> {
        while self.permits.len() < bytes >> 20 {
            let cause = || format!("large answers that arrive at once are past the limit of {MAX_MEBIBYTES} MiB");
            let permit = self.all.try_acquire().map_err(|_| Error::Connection(ProblemKind::Unavailable, cause()))?;
            self.permits.push(permit);
        }
        Ok(())
    }
}

#[cfg(test)]
#[test]
fn large_answers_share_the_limit_and_small_ones_always_fit() {
    let all = Semaphore::new(5);
    let [mut first, mut second, mut small] = [(); 3].map(|()| Share::of(&all));
    assert!(first.grow_to(4 << 20).is_ok());
    assert!(second.grow_to(2 << 20).is_err());
    assert!(small.grow_to((1 << 20) - 1).is_ok());
    drop(first);
    assert!(second.grow_to(5 << 20).is_ok());
}

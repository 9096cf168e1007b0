//! Warnings about the set-up, which would otherwise be logged for every Application in every cycle.

use std::sync::LazyLock;

use sha2::{Digest, Sha256};

use super::cache::Cache;

/// While this many are remembered, further ones are not logged.
const MAX_REMEMBERED: usize = 10_000;

/// What has been warned of. A subject that has not come up for a cache's lifetime is new again.
pub struct Warned(Cache<[u8; 32], ()>);

impl Default for Warned {
    fn default() -> Self {
        // With room to spare none is pushed out, which would have it logged in every cycle.
        Self(Cache::new(2 * MAX_REMEMBERED))
    }
}

impl Warned {
    pub fn is_new(&self, subject: &str) -> bool {
        let mut is_new = false;
        let _ = self.0.get_or_insert_with(&Sha256::digest(subject).into(), || {
            is_new = self.0.len() < MAX_REMEMBERED;
            if is_new { Ok(()) } else { Err(()) }
        });
        is_new
    }
}

pub fn warn_once(warning: impl std::fmt::Display) {
    static WARNED: LazyLock<Warned> = LazyLock::new(Warned::default);
    let warning = warning.to_string();
    if WARNED.is_new(&warning) {
        tracing::warn!("{warning}");
    }
}

#[cfg(test)]
#[test]
fn more_warnings_than_are_remembered_do_not_repeat() {
    let warned = Warned::default();
    let new = || (0..3 * MAX_REMEMBERED).filter(|number| warned.is_new(&number.to_string())).count();
    assert_eq!([new(), new()], [MAX_REMEMBERED, 0]);
}

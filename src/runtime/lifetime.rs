//! The one setting that shortens the lifetime of every cache.

use std::sync::OnceLock;
use std::time::Duration;

static LONGEST: OnceLock<Duration> = OnceLock::new();

/// Only the first call counts.
pub fn limit_lifetimes(longest: Duration) {
    LONGEST.get_or_init(|| longest);
}

/// How long to keep what is not used.
pub fn lifetime(usual: Duration) -> Duration {
    LONGEST.get().map_or(usual, |&longest| longest.min(usual))
}

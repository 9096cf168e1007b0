//! A short stand-in for a value, for comparisons and cache keys.

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

/// Tells values apart within one process.
pub fn fingerprint(value: impl Hash) -> u64 {
    static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEYS.hash_one(value)
}

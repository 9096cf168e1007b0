//! A write whose answer is lost may still be made: a proxy can give up while the server is at work.

use std::time::Duration;

/// Such a write is looked for at once, and again after each of these pauses.
pub const LOOK_AGAIN_AFTER: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

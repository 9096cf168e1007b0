//! The error of every parser of names, tags, ranges and patterns.

use super::repository::hide_logins;

/// Text that is not what it should be. The message completes "`text` …".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{}` {why}", text.escape_debug())]
pub struct Invalid {
    text: String,
    why: String,
}

impl Invalid {
    pub fn new(text: &str, why: impl Into<String>) -> Self {
        Self { text: hide_logins(text).chars().take(200).collect(), why: why.into() }
    }
}

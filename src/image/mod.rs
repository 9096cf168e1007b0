//! Image names, versions, ranges, filters and strategies: tags in, a choice and its reasons out.
//!
//! Nothing here does I/O. A strategy that lacks a fact returns a [`Need`] that names it.

mod choose;
mod facts;
mod loss;
mod name;
mod order;
mod pattern;
mod platform;
mod policy;
mod range;
mod ranking;
mod seeker;
mod tag;
mod version;

pub use choose::{Choice, Decision, Wait, choose};
pub use facts::{Build, Facts, Need, TagList, Variant};
pub use loss::{Loss, losers};
pub use name::{ImageName, split_reference};
pub use order::Extract;
pub use pattern::{Glob, Pattern};
pub use platform::Platform;
pub use policy::{Policy, Strategy};
pub use range::Range;
pub use seeker::Seeker;
pub use tag::{Digest, Tag, Tagged};
pub use version::Version;

/// Text that is not what it should be. The message completes "`text` …".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{}` {why}", text.escape_debug())]
pub struct Invalid {
    text: String,
    why: String,
}

impl Invalid {
    fn new(text: &str, why: impl Into<String>) -> Self {
        Self { text: text.chars().take(200).collect(), why: why.into() }
    }
}

#[cfg(test)]
mod tests;

//! `ImageUpdater` resources: a second source of the same rules.

mod entries;
mod faults;
mod fields;
mod object;
mod select;
mod shard;
mod spec;
mod status;
#[cfg(test)]
mod tests;

pub(super) use entries::rules_for;
pub use object::{GROUP, Resource};
pub(super) use object::{ReferenceId, reference_path};
pub(super) use select::Matcher;
pub use shard::Shard;
pub use status::Status;

//! Ranges, filters and strategies: a registry's tags in, a choice and its reasons out.
//!
//! A strategy that lacks a fact returns a [`Need`](crate::model::Need) that names it.

mod choice;
mod choose;
mod explain;
mod form;
mod ignore;
mod level;
mod limits;
mod loose;
mod order;
mod policy;
mod promoted;
mod query;
mod range;
mod ranking;
mod rejection;
mod semver;
mod variant;

pub use choice::{Choice, Decision};
pub use choose::choose;
pub use explain::rejections;
pub use ignore::{Ignore, expression_in};
pub use level::Level;
pub use order::Extract;
pub use policy::{Policy, Strategy};
pub use query::Query;
pub use range::Range;
pub use rejection::{Rejection, Wait};
pub use variant::dropped_variant;

pub use self::semver::SemVer;

#[cfg(test)]
mod tests;

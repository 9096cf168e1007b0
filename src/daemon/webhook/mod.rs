//! A registry says that something was pushed. Nothing in that is believed; it only names images to look at.

mod options;
mod payload;
mod pushes;
mod requests;

pub use options::Options;
pub(super) use payload::Delivery;
pub use payload::Kind;
pub(super) use pushes::Pushes;
pub(super) use requests::Requests;

#[cfg(test)]
mod tests;

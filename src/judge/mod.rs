//! Which writes stand, and their edits.

mod conflicts;
mod draft;
mod readers;

pub use conflicts::{Claim, Stance, held_with, objections};
pub use draft::{Draft, Edit, unified_diff};
pub use readers::Readers;

#[cfg(test)]
mod tests;

//! What is to happen to one subject: its binding and the choice of a version in, an [`Intent`] out.

mod choice;
mod finished;
mod intent;
mod lane;
mod located;
mod locating;
mod objection;
mod promoted;
mod side_branch;
mod skipped;
mod upstream;

pub use choice::decide;
pub use finished::{Explanation, Finished};
pub use intent::{Action, Intent};
pub use lane::Lane;
pub use located::Located;
pub use locating::Locating;
pub use objection::{Blocker, Objection};
pub use promoted::Promoted;
pub use side_branch::on_side_branch;
pub use upstream::UpstreamReader;

//! What is to happen to one subject: its binding and the choice of a version in, an [`Intent`] out.

mod automatic;
mod choice;
mod explanation;
mod finished;
mod intent;
mod lane;
mod located;
mod locating;
mod marking;
mod objection;
mod ordered;
mod past;
mod promoted;
mod side_branch;
mod skipped;
mod upstream;

pub use automatic::{Finding, Suspect, judge_last_update};
pub use choice::decide;
pub use explanation::{Explanation, Lost};
pub use finished::Finished;
pub use intent::{Action, Intent};
pub use lane::Lane;
pub use located::Located;
pub use locating::Locating;
pub use marking::{covers, skipped, with_mark_edits};
pub use objection::{Blocker, Objection};
pub use ordered::{going_back, left_alone, resuming};
pub use past::{Maker, PastChange, PastState, last_step, reverted};
pub use promoted::Promoted;
pub use side_branch::on_side_branch;
pub use upstream::UpstreamReader;

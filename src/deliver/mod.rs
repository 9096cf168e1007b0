//! Takes what was judged to where it is written: a branch, a side branch with its pull request, or a spec.
//!
//! `retry` has the one loop that judges, writes and plans again. It is handed a [`Planner`] for that.

mod attempt;
mod backoff;
mod branch;
mod commits;
mod crowding;
mod labels;
mod lanes;
mod message;
mod planner;
mod proposal;
mod pull_request;
mod push;
mod receipt;
mod retry;
mod review;
mod side_branch;
mod spec;
mod writer;

pub use lanes::deliver;
pub use message::CommitTemplate;
pub use planner::{Planner, Stale};
pub use writer::{CommitMethod, CommitPer, CommitSettings, Writer, WriterState};

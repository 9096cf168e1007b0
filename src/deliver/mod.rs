//! Takes what was judged to where it is written: a branch, a side branch with its pull request, a spec, or a manifest file.
//!
//! `retry` has the one loop that judges, writes and plans again. It is handed a [`Planner`] for that.

mod attempt;
mod automerge;
mod backoff;
mod branch;
mod commits;
mod crowding;
mod labels;
mod lanes;
mod manifest_file;
mod message;
mod plain_name;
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
pub use planner::{Overwritten, Planner};
pub use writer::{CommitMethod, CommitPer, CommitSettings, Writer, WriterState};

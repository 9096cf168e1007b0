//! The one pipeline, from Applications to a report. `run`, `explain` and `demo` all go through it.
//!
//! ```text
//! survey (git) ─▶ decide (registry) ─┬▶ branch lane: judge ─▶ edit ─▶ push ─────────────────┬▶ announce
//!                                    ├▶ review lane: judge ─▶ edit ─▶ push ─▶ pull request ─┤
//!                                    └▶ spec lane:   judge ─▶ edit ─▶ patch ────────────────┘
//! ```
//!
//! A lane starts when the Applications that could write its branch are decided. It waits for no others.

mod access;
mod announce;
mod backoff;
mod branch;
mod case;
mod commits;
mod crowding;
mod decide;
mod deliver;
mod dispatch;
mod engine;
mod groups;
mod guard;
mod judge;
mod located;
mod message;
mod proposal;
mod pulls;
mod report;
mod review;
mod side;
mod spec;
mod survey;

pub use case::{Case, Explanation};
pub use dispatch::{Progress, Scope};
pub use engine::{CommitMethod, CommitPer, CycleSettings, Engine};
pub use guard::Guard;
pub use message::CommitTemplate;
pub use report::Report;

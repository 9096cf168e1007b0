//! Which intents stand, and what they change.
//!
//! ```text
//! intents, and those of their neighbours ─▶ Agreed (conflicts, groups) ─▶ Approved (edits)
//! ```
//!
//! Only an [`Approved`] holds edits, so nothing reaches a host without passing here.

mod agreed;
mod chart_proof;
mod conflicts;
mod dependency_edits;
mod edit;
mod groups;
mod guard;
mod index;
mod live;
mod manifest_file;
mod neighbours;
mod newcomers;
mod proof;
mod proof_jobs;
mod readers;

pub use agreed::{Agreed, Approved};
pub use chart_proof::chart_verdict;
pub use edit::ManifestText;
pub use groups::{kept_together, planned_together, with_groups_kept};
pub use guard::{WriteGuard, still_wanted};
pub use index::{PlaceIndex, PossibleBranch, named_revisions, writable_branches};
pub use live::LiveState;
pub use neighbours::Neighbours;
pub use proof::{Renders, Verdict, verdict};
pub use proof_jobs::{ProofContext, ProofJob, proof_job};

#[cfg(test)]
pub use edit::{edit_files, edit_manifest};
#[cfg(test)]
pub mod tests;

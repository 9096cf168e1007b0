//! An Application's value layers, where an image's tag lives in them, and the edits that change it.
//!
//! ```text
//! view ─▶ rendering ─┬▶ value_files ─▶ layers ─▶ keys ─▶ helm ─┬▶ locate ─▶ site ─▶ conflicts ─▶ draft
//!                    ├▶ overlay ─────────────────▶ kustomize ──┤
//!                    └───────────────────────────▶ plugin ─────┘
//! ```
//!
//! Nothing here does I/O: a step that lacks a snapshot halts and says which.

mod carry;
mod conflicts;
mod draft;
mod files;
mod helm;
mod hold;
mod keys;
mod kustomize;
mod layers;
mod lint;
mod lists;
mod locate;
mod named;
mod overlay;
mod plugin;
mod readers;
mod rendering;
mod site;
mod sources;
mod trace;
mod value_files;
mod variables;
mod view;

pub use carry::StandIn;
pub use conflicts::{Claim, Stance, held_with, objections};
pub use draft::{Draft, Edit, unified_diff};
pub use files::Checkout;
pub use lint::{lint, lint_rule};
pub use locate::{Context, Notes, locate};
pub use readers::Readers;
pub use site::Site;
pub use trace::Trace;
pub use view::{Address, Fetched, Halt, Role};

#[cfg(test)]
mod tests;

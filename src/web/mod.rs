//! The read-only page. All that it knows comes through [`Fleet`], which offers no way to write.
//!
//! Its templates are compiled and escape all text. It has no scripts, and loads nothing but its own style sheet.

mod address;
mod application;
mod chains;
mod filter;
mod fleet;
mod guard;
mod layout;
mod outdated;
mod overview;
mod parts;
mod promotions;
mod routes;
mod scans;

pub use fleet::{Fleet, NextCycle, Role};
pub use outdated::file as outdated_file;
pub use routes::routes;

//! Charts from HTTP repositories and OCI registries: from a name and a version to the files of an archive.
//!
//! `Charts` lasts from cycle to cycle, and a `Session` asks each question once in one cycle.

mod download;
mod feed;
mod hosts;
mod index;
mod index_lines;
mod indexes;
mod location;
mod miss;
mod oci;
mod session;
mod store;
mod version;

pub use location::is_remote;
pub use miss::Miss;
pub use session::{Charts, KeptCharts, Session};

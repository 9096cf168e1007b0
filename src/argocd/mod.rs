//! Where Applications, resources, Secrets and projects come from, and what is said back: patches, events and refreshes.

mod announce;
mod backend;
mod cluster;
mod downstreams;
mod file_stamps;
mod files;
mod global_projects;
mod going_back;
mod inventory;
mod journal;
mod lease;
mod live_files;
mod manifest;
mod manifest_file;
mod parents;
mod patch;
mod permissions;
mod project;
mod project_patterns;
mod render_settings;
mod resources;
mod review;
mod secrets;
mod server;
mod watch;

pub use backend::AppBackend;
pub use cluster::{ApiError, Cluster};
pub use files::Files;
pub use inventory::{Changed, Inventory, RulesFrom};
pub use journal::Journal;
pub use live_files::LiveFiles;
pub use manifest::{Manifest, SaveError};
pub use permissions::{Permission, Projects, RepositoryUse};
pub use server::Server;

//! Where Applications, resources, Secrets and projects come from, and what is said back: patches, events and refreshes.

mod announce;
mod cluster;
mod files;
mod home;
mod inventory;
mod lease;
mod manifest;
mod patch;
mod project;
mod resources;
mod review;
mod secrets;
mod server;
mod watch;

pub use cluster::{ApiError, Cluster};
pub use files::Files;
pub use home::Home;
pub use inventory::{Changed, Inventory, RulesFrom};
pub use manifest::SaveError;
pub use project::Projects;
pub use server::Server;

//! Logins from Secrets, variables, files, programs and clouds, and who may use which.
//!
//! No type that holds a secret implements `Debug` or `Display`.

mod chart;
mod chart_access;
mod cloud;
mod docker;
mod git;
mod git_access;
mod github;
mod helm;
mod jwt;
mod keyring;
mod login;
mod login_cache;
mod program;
mod registry;
mod registry_login;
mod scrub;
mod service;
mod trust;

pub use chart_access::{ChartAccess, ChartRequest};
pub use git_access::{GitAccess, GitAuth, GitRequest};
pub use keyring::{Keyring, Secret, Store};
pub use login::{Fingerprint, Login};
pub use login_cache::LoginCache;
pub use registry_login::{Registry, RegistryLogin};
pub use scrub::scrub;
pub use trust::Trust;

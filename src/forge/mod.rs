//! Git hosts' own APIs: pull requests on GitHub, GitLab and Gitea, and commits that GitHub signs.

mod api;
mod commits;
mod pulls;

pub use api::{Api, Forges};
pub use pulls::{Pull, Text};

//! Git hosts' own APIs: pull requests on GitHub, GitLab and Gitea, and commits that GitHub signs.
//!
//! To add a host, give it a `ForgeKind`, a file that implements `Forge`, and an arm in `Forges::api`.

mod access;
mod api;
mod client;
mod forges;
mod gitea;
mod github;
mod github_style;
mod gitlab;
mod pace;
mod pull;
mod refusal;

pub use api::Api;
pub use forges::Forges;
pub use pull::{Pull, Text};

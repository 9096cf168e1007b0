//! Tag lists, manifests and tokens over HTTP. A list is whole, or it is an error.
//!
//! `oci-client` supplies the media types. Its own client is not used: it stops at the first page of tags,
//! and keeps one login per host.

mod artifacts;
mod auth;
mod config;
mod cosign;
mod documents;
mod host;
mod manifests;
mod rate_limiter;
mod repository;
mod requests;
mod retries;
mod scope;
mod session;
mod signatures;
mod tag_page;
mod tags;
mod tokens;

pub use artifacts::Artifacts;
pub use config::Config;
pub use cosign::PublicKeys;
pub use session::{ImageLookup, Registries, Session};

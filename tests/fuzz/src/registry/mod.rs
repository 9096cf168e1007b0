#[path = "../../../../src/registry/auth.rs"]
mod auth;
#[path = "../../../../src/registry/scope.rs"]
mod scope;

pub mod challenges;

/// Stands for `registries.conf`, which the webhooks' files name and no target reads.
pub struct Config;

impl Config {
    pub fn api_host(&self, _: &crate::model::ImageName) -> Option<String> {
        None
    }
}

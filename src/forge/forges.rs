//! Gives the API of a repository's host.

use std::sync::Arc;

use super::access::{ApiAccess, ApiCache};
use super::api::Api;
use super::gitea::Gitea;
use super::github::GitHub;
use super::gitlab::GitLab;
use crate::credentials::GitAccess;
use crate::model::{ForgeKind, Problem};
use crate::net::Http;

/// What lasts between cycles.
pub struct Forges {
    cache: Arc<ApiCache>,
}

impl Forges {
    pub fn new(http: Arc<Http>) -> Self {
        Self { cache: Arc::new(ApiCache::new(http)) }
    }

    /// With the login that git uses.
    pub fn api(&self, kind: ForgeKind, access: &Arc<GitAccess>) -> Result<Api, Problem> {
        let access = ApiAccess::new(kind, access.clone(), self.cache.clone())?;
        Ok(match kind {
            ForgeKind::GitHub => Box::new(GitHub::new(access)?),
            ForgeKind::GitLab => Box::new(GitLab::new(access)?),
            ForgeKind::Gitea => Box::new(Gitea::new(access)?),
        })
    }
}

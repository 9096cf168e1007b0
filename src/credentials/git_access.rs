//! What is asked for to get into a git repository, and what is found.

use std::sync::Arc;

use http::HeaderValue;
use secrecy::SecretString;

use super::login::Fingerprint;
use super::login_cache::Grant;
use crate::model::{ProblemKind, RepoUrl, SecretName};
use crate::net::Profile;

pub enum GitAuth {
    Anonymous,
    Header(HeaderValue),
    SshKey(SecretString),
    /// The SSH agent, then the user's default key files.
    SshOwn,
}

pub struct GitHubApp {
    pub api_root: String,
    /// For the API, whose host may not be the repository's.
    pub profile: Profile,
    /// Stays the same when the token is renewed.
    pub installation: Fingerprint,
}

pub struct GitAccess {
    pub url: RepoUrl,
    pub auth: GitAuth,
    pub profile: Profile,
    /// For SSH.
    pub known_hosts: String,
    /// Where the credentials are from, for messages.
    pub origin: String,
    /// Equal for two accesses that the host cannot tell apart.
    pub fingerprint: Fingerprint,
    pub github_app: Option<GitHubApp>,
    /// The kind of problem that a refusal makes. It may pass if it is only for want of a helper's answer.
    pub refusal_kind: ProblemKind,
    pub(super) grant: Option<Arc<Grant>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct GitRequest {
    pub url: RepoUrl,
    pub project: String,
    /// The rule's own Secret, if it is meant for this host.
    pub secret: Option<SecretName>,
    /// That Secret is outside Argo CD's namespace, so the operator may not have written it.
    pub tenants_secret: bool,
    pub writes: bool,
    /// The environment's `GIT_USERNAME` and `GIT_PASSWORD` are meant for this host.
    pub own_host: bool,
}

impl GitAccess {
    /// The host answered 401: a token that was kept is not used in the next cycle.
    pub fn was_refused(&self) {
        if let Some(grant) = &self.grant {
            grant.refuse();
        }
    }
}

//! What is asked for to get into a chart repository, and what is found.

use secrecy::ExposeSecret;

use super::login::Fingerprint;
use super::registry_login::RegistryLogin;
use crate::model::RepoUrl;
use crate::net::Profile;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ChartRequest {
    pub url: RepoUrl,
    /// In a registry, a chart may have a Secret of its own.
    pub name: Option<String>,
    pub project: String,
}

#[derive(Clone)]
pub struct ChartAccess {
    pub url: RepoUrl,
    pub login: RegistryLogin,
    pub profile: Profile,
    /// A registry is asked without TLS.
    pub plain_http: bool,
    /// Helm's own settings let the login follow the index to another host.
    pub pass_credentials: bool,
    /// Equal for two accesses that must get the same answers from one URL.
    pub fingerprint: Fingerprint,
}

impl ChartAccess {
    pub fn has_login(&self) -> bool {
        !matches!(self.login, RegistryLogin::Anonymous)
    }

    pub(super) fn with_fingerprint(self) -> Self {
        let (user, secret) = match &self.login {
            RegistryLogin::Anonymous => ("", ""),
            RegistryLogin::Password(login) => (login.user.as_str(), login.password.expose_secret()),
            RegistryLogin::IdentityToken(token) => ("<token>", token.expose_secret()),
        };
        let identity = String::from_utf8_lossy(self.profile.identity.as_deref().unwrap_or_default());
        let (proxy, no_proxy) = self.profile.proxy.clone().unwrap_or_default();
        let unchecked = format!("{} {}", self.profile.insecure, self.plain_http);
        let fingerprint = Fingerprint::of(&[user, secret, &identity, &proxy, &no_proxy, &unchecked]);
        Self { fingerprint, ..self }
    }
}

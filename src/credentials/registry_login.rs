//! A registry's login, and what one is wanted for.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::login::{Fingerprint, Login};
use crate::net::{Profile, host_and_port};

#[derive(Clone)]
pub enum RegistryLogin {
    Anonymous,
    Password(Login),
    /// An OAuth refresh token, which only the token service takes.
    IdentityToken(SecretString),
}

impl RegistryLogin {
    pub fn fingerprint(&self) -> Fingerprint {
        match self {
            Self::Anonymous => Fingerprint::default(),
            Self::Password(login) => login.fingerprint(),
            Self::IdentityToken(token) => Fingerprint::of(&[token.expose_secret()]),
        }
    }
}

/// What a login is wanted for.
pub struct Registry<'a> {
    pub api: &'a Url,
    pub profile: &'a Profile,
    /// The host in the image's name, which a mirror's `api` is not.
    pub named: &'a str,
    pub repository: &'a str,
    /// How long a program's answer is kept.
    pub lifetime: Option<Duration>,
    /// It has refused a login, so one from an earlier cycle will not do.
    pub refused: bool,
}

impl Registry<'_> {
    pub(super) fn host(&self) -> &str {
        host_and_port(self.api)
    }
}

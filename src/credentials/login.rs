//! A user and a password.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use http::HeaderValue;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

/// The user that git hosts expect beside a token.
pub(super) const TOKEN_USER: &str = "x-access-token";

/// Tells credentials apart in the key of a cache, without holding them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub fn of(parts: &[&str]) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update(part.len().to_be_bytes());
            hash.update(part);
        }
        Self(hash.finalize().into())
    }
}

#[derive(Clone)]
pub struct Login {
    pub user: String,
    pub password: SecretString,
}

impl Login {
    pub fn new(user: &str, password: &str) -> Self {
        Self { user: user.to_owned(), password: password.into() }
    }

    /// Reads `user:password`. The line end that `echo` or an editor leaves is no part of the password.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (user, password) = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).split_once(':')?;
        (!user.is_empty() && !password.is_empty() && !password.contains('\n') || user == "_json_key")
            .then(|| Self::new(user, password))
    }

    pub fn basic(&self) -> HeaderValue {
        let encoded = BASE64_STANDARD.encode(format!("{}:{}", self.user, self.password.expose_secret()));
        Self::header("Basic", &encoded).unwrap_or(HeaderValue::from_static("Basic"))
    }

    /// An `Authorization` value, unless `token` has characters that no header can carry.
    pub fn header(scheme: &str, token: &str) -> Option<HeaderValue> {
        let mut value = HeaderValue::try_from(format!("{scheme} {token}")).ok()?;
        value.set_sensitive(true);
        Some(value)
    }

    /// The password or the token that an `Authorization` value carries.
    pub fn secret_in(header: &HeaderValue) -> Option<String> {
        match header.to_str().ok()?.split_once(' ')? {
            ("Basic", login) => {
                Some(String::from_utf8(BASE64_STANDARD.decode(login).ok()?).ok()?.split_once(':')?.1.into())
            }
            (_, token) => Some(token.into()),
        }
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&[&self.user, self.password.expose_secret()])
    }
}

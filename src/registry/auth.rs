//! A registry's challenge, and the token that answers it.

use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder};
use secrecy::ExposeSecret;
use serde::Deserialize;
use url::Url;

use super::scope::Scope;
use crate::credentials::{Login, RegistryLogin};

/// What the specification assumes when a token service names no lifetime.
const DEFAULT_LIFETIME: u64 = 60;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Challenge {
    Basic,
    Bearer { realm: Url, service: Option<String> },
}

/// The value of `name` among a challenge's `key="value"` or `key=value` pairs.
fn parameter(mut rest: &str, name: &str) -> Option<String> {
    loop {
        let (key, tail) = rest.split_once('=')?;
        let (value, tail) = match tail.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => tail.split_once(',').unwrap_or((tail, "")),
        };
        if key.trim_matches([' ', ',']).eq_ignore_ascii_case(name) {
            return Some(value.trim().to_owned());
        }
        rest = tail;
    }
}

fn offered(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    headers.get_all("www-authenticate").iter().filter_map(|value| value.to_str().ok())
}

/// The parameters of each Bearer challenge.
fn bearers(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    offered(headers).filter_map(|text| text.get(text.to_ascii_lowercase().find("bearer ")? + "bearer ".len()..))
}

/// It is about one request, where the rest of a challenge holds for the whole registry.
pub(super) fn named_scope(headers: &HeaderMap) -> Option<Scope> {
    bearers(headers).find_map(|rest| Scope::for_reading(&parameter(rest, "scope")?))
}

impl Challenge {
    /// Of several challenges, Bearer is preferred.
    pub(super) fn read(headers: &HeaderMap, api: &Url) -> Option<Self> {
        let bearer = bearers(headers).find_map(|rest| {
            Some(Self::Bearer {
                realm: api.join(&parameter(rest, "realm")?).ok()?,
                service: parameter(rest, "service"),
            })
        });
        let is_basic = |text: &str| text.trim_start().to_ascii_lowercase().starts_with("basic");
        bearer.or_else(|| offered(headers).any(is_basic).then_some(Self::Basic))
    }
}

pub(super) fn token_request(
    client: &Client,
    realm: &Url,
    service: Option<&str>,
    scope: &Scope,
    login: &RegistryLogin,
) -> RequestBuilder {
    // A query repeats the field for each resource, where a form lists them in one.
    let mut fields: Vec<_> = match login {
        RegistryLogin::IdentityToken(_) => vec![("scope", scope.as_str())],
        _ => scope.entries().map(|entry| ("scope", entry)).collect(),
    };
    fields.extend(service.map(|service| ("service", service)));
    match login {
        RegistryLogin::Anonymous => client.get(realm.clone()).query(&fields),
        RegistryLogin::Password(login) => {
            client.get(realm.clone()).query(&fields).header(http::header::AUTHORIZATION, login.basic())
        }
        RegistryLogin::IdentityToken(token) => {
            fields.extend([
                ("grant_type", "refresh_token"),
                ("client_id", "tagwright"),
                ("refresh_token", token.expose_secret()),
            ]);
            client.post(realm.clone()).form(&fields)
        }
    }
}

#[derive(Clone)]
pub(super) struct Token {
    pub header: HeaderValue,
    good_until: Instant,
}

impl Token {
    pub(super) fn read(body: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Answer {
            token: Option<String>,
            access_token: Option<String>,
            expires_in: Option<serde_json::Value>,
        }
        let answer: Answer = serde_json::from_slice(body).ok()?;
        let token = [answer.token, answer.access_token].into_iter().flatten().find(|token| !token.is_empty())?;
        let seconds = answer.expires_in.and_then(|lifetime| lifetime.as_u64()).filter(|&seconds| seconds > 0);
        let lifetime = Duration::from_secs(seconds.unwrap_or(DEFAULT_LIFETIME).min(24 * 3600));
        Some(Self { header: Login::header("Bearer", &token)?, good_until: Instant::now() + lifetime * 9 / 10 })
    }

    pub(super) fn is_fresh(&self) -> bool {
        Instant::now() < self.good_until
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn challenges_are_read_in_any_order_and_quoting() {
        let api = Url::parse("https://reg.example/v2/").unwrap();
        let read = |text| {
            Challenge::read(
                &HeaderMap::from_iter([(http::header::WWW_AUTHENTICATE, HeaderValue::from_static(text))]),
                &api,
            )
        };
        let bearer = |realm, service: Option<&str>| {
            Some(Challenge::Bearer { realm: Url::parse(realm).unwrap(), service: service.map(Into::into) })
        };
        assert_eq!(
            read(r#"Bearer scope="repository:a:pull,push",realm="https://auth.example/t?a=b", service=reg"#),
            bearer("https://auth.example/t?a=b", Some("reg"))
        );
        assert_eq!(read(r#"Basic realm="x", BEARER realm="/token""#), bearer("https://reg.example/token", None));
        assert_eq!(read(r#"Basic realm="x""#), Some(Challenge::Basic));
        assert_eq!(read("Negotiate"), None);
    }
}

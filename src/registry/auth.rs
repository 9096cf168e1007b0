//! A registry's challenge, and the token that answers it.

use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder};
use secrecy::ExposeSecret;
use url::Url;

use super::scope::Scope;
use crate::credentials::{Login, RegistryLogin};
use crate::model::RawJson;

/// What the specification assumes when a token service names no lifetime.
const DEFAULT_LIFETIME: u64 = 60;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Challenge {
    Basic,
    Bearer { realm: Url, service: Option<String> },
}

/// One challenge as it is written.
struct Offer<'a> {
    scheme: &'a str,
    parameters: Vec<(&'a str, String)>,
}

impl Offer<'_> {
    fn is(&self, scheme: &str) -> bool {
        self.scheme.eq_ignore_ascii_case(scheme)
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }
}

/// A value in quotes or up to the next comma, and what follows it.
fn split_value(text: &str) -> Option<(String, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_once(',').unwrap_or((text, ""));
        return Some((value.to_owned(), rest));
    };
    let (mut value, mut characters) = (String::new(), quoted.chars());
    loop {
        match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            '\\' => value.push(characters.next()?),
            other => value.push(other),
        }
    }
}

/// The challenges in one header. Commas separate both them and their parameters.
fn offers_in(mut rest: &str) -> Vec<Offer<'_>> {
    let mut offers: Vec<Offer<'_>> = Vec::new();
    loop {
        rest = rest.trim_start_matches([' ', '\t', ',']);
        if rest.is_empty() {
            return offers;
        }
        let (word, tail) = rest.split_at(rest.find([' ', '\t', ',', '=']).unwrap_or(rest.len()));
        if let Some(text) = tail.trim_start().strip_prefix('=') {
            let Some((value, tail)) = split_value(text.trim_start()) else { return offers };
            if let Some(offer) = offers.last_mut() {
                offer.parameters.push((word, value));
            }
            rest = tail;
        } else {
            // Any other word before a comma may be the rest of a value that lacks its quotes, as in `scope=a:pull,push`.
            if !tail.starts_with(',') || word.eq_ignore_ascii_case("basic") {
                offers.push(Offer { scheme: word, parameters: Vec::new() });
            }
            rest = tail;
        }
    }
}

fn offers(headers: &HeaderMap) -> impl Iterator<Item = Offer<'_>> {
    headers.get_all("www-authenticate").iter().filter_map(|value| value.to_str().ok()).flat_map(offers_in)
}

/// It is about one request, where the rest of a challenge holds for the whole registry.
pub(super) fn named_scope(headers: &HeaderMap) -> Option<Scope> {
    offers(headers).filter(|offer| offer.is("bearer")).find_map(|offer| Scope::for_reading(offer.parameter("scope")?))
}

impl Challenge {
    /// Of several challenges, Bearer is preferred.
    pub(super) fn read(headers: &HeaderMap, api: &Url) -> Option<Self> {
        let bearer = offers(headers).filter(|offer| offer.is("bearer")).find_map(|offer| {
            Some(Self::Bearer {
                realm: api.join(offer.parameter("realm")?).ok()?,
                service: offer.parameter("service").map(str::to_owned),
            })
        });
        bearer.or_else(|| offers(headers).any(|offer| offer.is("basic")).then_some(Self::Basic))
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
        let [token, access_token, seconds] = RawJson::new(body).fields(["token", "access_token", "expires_in"])?;
        let token = [token, access_token].into_iter().filter_map(RawJson::text).find(|token| !token.is_empty())?;
        let seconds = seconds.integer().and_then(|seconds| u64::try_from(seconds).ok()).filter(|&seconds| seconds > 0);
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
        assert_eq!(read("Negotiate abc==, NTLM, Basic"), Some(Challenge::Basic));
        assert_eq!(read(r#"Basic realm="no bearer realm=/x""#), Some(Challenge::Basic));
        assert_eq!(
            read(r#"Bearer error="a \"b\", realm=\\", scope=a:pull,push,realm = "/t" service="r\"g""#),
            bearer("https://reg.example/t", Some("r\"g"))
        );
        assert_eq!(read(r#"Bearer error="x", Basic realm="/x""#), Some(Challenge::Basic));
    }
}

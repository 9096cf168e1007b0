//! Docker's `config.json`, which is also the format of a pull Secret. Entries match as they do for the kubelet.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use serde::Deserialize;

use super::login::Login;
use super::program;
use super::registry_login::RegistryLogin;
use crate::model::{Code, Glob, Problem};

/// As for Docker, null stands for an empty value anywhere.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    auths: Option<Entries<Entry>>,
    cred_helpers: Option<Entries<String>>,
    creds_store: Option<String>,
}

type Entries<T> = BTreeMap<String, Option<T>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: Option<String>,
    #[serde(alias = "Username")]
    username: Option<String>,
    #[serde(alias = "Password", alias = "Secret")]
    password: Option<String>,
    identitytoken: Option<String>,
}

impl Entry {
    fn login(&self) -> Option<RegistryLogin> {
        fn given(text: Option<&String>) -> Option<&str> {
            text.map(String::as_str).filter(|text| !text.is_empty())
        }
        let user = given(self.username.as_ref());
        let password = given(self.password.as_ref());
        let token_as_password = if user == Some("<token>") { password } else { None };
        if let Some(token) = given(self.identitytoken.as_ref()).or(token_as_password) {
            return Some(RegistryLogin::IdentityToken(token.into()));
        }
        let encoded = given(self.auth.as_ref()).map(|auth| auth.split_whitespace().collect::<String>());
        let decoded = encoded.and_then(|auth| BASE64_STANDARD_NO_PAD.decode(auth.trim_end_matches('=')).ok());
        let login = decoded.and_then(|bytes| Login::parse(std::str::from_utf8(&bytes).ok()?));
        login.or_else(|| Some(Login::new(user?, password?))).map(RegistryLogin::Password)
    }
}

/// An entry's host and path, whatever its scheme or API version.
fn split_key(key: &str) -> (String, &str) {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let path = ["v1", "v2"]
        .iter()
        .find_map(|api| path.strip_prefix(api).filter(|rest| rest.is_empty() || rest.starts_with('/')))
        .unwrap_or(path);
    let host = host.to_ascii_lowercase();
    let hub = matches!(host.as_str(), "index.docker.io" | "registry-1.docker.io" | "registry.hub.docker.com");
    (if hub { "docker.io".to_owned() } else { host }, path.trim_matches('/'))
}

/// How well an entry's key fits `host/repository`, if at all: a longer path is better, then an exact host.
fn fit(key: &str, image: &str) -> Option<(usize, bool)> {
    let (pattern, prefix) = split_key(key);
    let (host, _) = split_key(image);
    let path = image.split_once('/').map_or("", |(_, path)| path);
    // A wildcard stands for one label of the name, and never for the port.
    let labels = |host: &str| host.replace(':', "/:/").replace('.', "/");
    let host_fits = pattern == host || labels(&pattern).parse::<Glob>().is_ok_and(|glob| glob.matches(&labels(&host)));
    let path_fits =
        prefix.is_empty() || path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    (host_fits && path_fits).then_some((prefix.len(), pattern == host))
}

fn best<'a, T>(entries: Option<&'a Entries<T>>, image: &str) -> impl Iterator<Item = Option<&'a T>> {
    let mut fitting: Vec<_> =
        entries.into_iter().flatten().filter_map(|(key, entry)| Some((fit(key, image)?, entry.as_ref()))).collect();
    fitting.sort_by_key(|(fit, _)| std::cmp::Reverse(*fit));
    fitting.into_iter().map(|(_, entry)| entry)
}

impl Config {
    /// `legacy` is `.dockercfg`, which is the map of entries alone. A parser's message could quote a secret, so none is kept.
    pub(super) fn parse(text: &str, legacy: bool) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            Some(Self::default())
        } else if legacy {
            serde_json::from_str(text).ok().map(|auths| Self { auths, ..Self::default() })
        } else {
            serde_json::from_str::<Option<Self>>(text).ok().map(Option::unwrap_or_default)
        }
    }

    /// The stored login for `host/repository`.
    pub(super) fn login(&self, image: &str) -> Option<RegistryLogin> {
        best(self.auths.as_ref(), image).flatten().find_map(Entry::login)
    }

    /// Where this user's own file would be.
    pub(super) fn own_path() -> Option<PathBuf> {
        let folder = std::env::var_os("DOCKER_CONFIG").map(PathBuf::from);
        Some(folder.or_else(|| Some(std::env::home_dir()?.join(".docker")))?.join("config.json"))
    }

    /// A file that is not there is empty.
    pub(super) fn read(path: Option<PathBuf>) -> Result<Self, Problem> {
        let Some((path, text)) = path.and_then(|path| Some((path.clone(), std::fs::read_to_string(path).ok()?))) else {
            return Ok(Self::default());
        };
        Self::parse(&text, false).ok_or_else(|| {
            Code::Credentials.problem(format!("{} is not Docker's JSON", path.display()), "correct it, or log in again")
        })
    }

    /// Asks the helper for this host. Only the user's own file may name one: a Secret runs nothing.
    pub(super) async fn ask_helper(&self, image: &str) -> Result<Option<RegistryLogin>, Problem> {
        let named = best(self.cred_helpers.as_ref(), image).next();
        let Some(helper) = named.unwrap_or(self.creds_store.as_ref()).filter(|helper| !helper.is_empty()) else {
            return Ok(None);
        };
        let host = split_key(image).0;
        let server = if host == "docker.io" { "https://index.docker.io/v1/" } else { &host };
        let program = format!("docker-credential-{helper}");
        let failed = |why: &str| {
            Code::Credentials
                .problem(format!("{program} {why}"), "mend the helper, or remove it from Docker's config.json")
        };
        let output = program::run(program.as_ref(), &["get"], server)
            .await
            .map_err(|why| failed(&why.cause).of_kind(why.kind))?;
        // The helper protocol has no other way to say "nothing stored" than to fail.
        if !output.succeeded {
            return Ok(None);
        }
        Ok(serde_json::from_str::<Entry>(&output.text).map_err(|_| failed("did not print a login"))?.login())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(config: &str, image: &str) -> Option<String> {
        match Config::parse(config, false).unwrap().login(image)? {
            RegistryLogin::Password(login) => Some(login.user),
            _ => Some("token".into()),
        }
    }

    #[test]
    fn null_is_empty_wherever_it_stands() {
        for config in [
            "null",
            " \n",
            r#"{"auths": null, "credHelpers": null, "credsStore": null}"#,
            r#"{"auths": {"reg.example": null}, "credHelpers": {"reg.example": null}}"#,
            r#"{"auths": {"reg.example": {"auth": null, "username": null, "password": null, "identitytoken": null}}}"#,
        ] {
            assert_eq!(user(config, "reg.example/web"), None, "{config}");
        }
        let beside = r#"{"auths": {"reg.example/web": null, "reg.example": {"auth": "aG9zdDp4"}}}"#;
        assert_eq!(user(beside, "reg.example/web").as_deref(), Some("host"));
        assert!(Config::parse("null", true).is_some() && Config::parse(r#"{"auths": 1}"#, false).is_none());
    }

    #[test]
    fn entries_match_as_for_the_kubelet() {
        let config = r#"{"auths": {
            "https://index.docker.io/v1/": {"username": "hub", "password": "x"},
            "reg.example": {"auth": "aG9zdDp4"},
            "reg.example/team": {"username": "team", "password": "x"},
            "*.cloud.example": {"username": "wild", "password": "x"},
            "acr.example": {"identitytoken": "t"}
        }}"#;
        for (image, wanted) in [
            ("registry-1.docker.io/library/redis", Some("hub")),
            ("reg.example/web", Some("host")),
            ("reg.example/team/web", Some("team")),
            ("reg.example/team-b/web", Some("host")),
            ("eu.cloud.example/web", Some("wild")),
            ("acr.example/web", Some("token")),
            ("a.b.cloud.example/web", None),
            ("reg.example:5000/web", None),
            ("reg.example.evil/web", None),
            ("reg.exam/web", None),
        ] {
            assert_eq!(user(config, image).as_deref(), wanted, "{image}");
        }
    }
}

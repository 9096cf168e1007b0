//! `registries.conf`, and which registry serves an image.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use url::Url;

use super::rate_limiter::Pace;
use crate::model::{Cloud, Code, CredentialSource, ImageName, Problem, RepoUrl};
use crate::net::{Profile, host_and_port};

const DOCKER_HUB: &str = "docker.io";
const ECR_PUBLIC: [&str; 2] = ["public.ecr.aws", "ecr-public.aws.com"];

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    registries: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    api_url: String,
    prefix: Option<String>,
    default: Option<bool>,
    defaultns: Option<String>,
    credentials: Option<String>,
    credsexpire: Option<String>,
    insecure: Option<bool>,
    limit: Option<i64>,
    tagsortmode: Option<String>,
    #[expect(dead_code, reason = "accepted, and without effect in the incumbent too")]
    ping: Option<bool>,
    ca_file: Option<PathBuf>,
    ca_data: Option<String>,
}

pub(super) struct Endpoint {
    /// Ends in `/v2/`.
    pub api: Url,
    default_namespace: Option<String>,
    pub credentials: Option<CredentialSource>,
    pub credentials_last: Option<Duration>,
    pub profile: Profile,
    pub pace: Pace,
}

impl Endpoint {
    /// The API's host and port.
    pub(super) fn host(&self) -> &str {
        host_and_port(&self.api)
    }
}

#[derive(Default)]
pub struct Config {
    /// Longest prefix first.
    prefixed: Vec<(String, Arc<Endpoint>)>,
    default: Option<Arc<Endpoint>>,
    /// Replaces every registry's own.
    pub(super) pace: Option<Pace>,
    /// Settings that are accepted but do nothing.
    pub notices: Vec<String>,
}

impl Config {
    pub fn parse(text: &str) -> Result<Self, String> {
        // Without the snippet of source, which could show a password that was put there by mistake.
        let file = serde_saphyr::from_str::<Option<File>>(text).map_err(|error| error.without_snippet().to_string())?;
        let mut config = Self::default();
        let mut unprefixed = None;
        for entry in file.unwrap_or_default().registries.unwrap_or_default() {
            let fault = |why: &str| format!("registry `{}`: {why}", entry.name);
            let endpoint = Arc::new(entry.endpoint().map_err(|why| fault(&why))?);
            match entry.tagsortmode.as_deref().map(str::to_ascii_lowercase).as_deref() {
                None | Some("" | "none") => {}
                Some("latest-first" | "latest-last") => {
                    config.notices.push(fault("`tagsortmode` has no effect; build times are always read"))
                }
                Some(_) => return Err(fault("`tagsortmode` must be `none`, `latest-first` or `latest-last`")),
            }
            if entry.default == Some(true) && config.default.replace(endpoint.clone()).is_some() {
                return Err(fault("another registry is already the `default`"));
            }
            match entry.prefix.as_deref().map(normal_prefix).filter(|prefix| !prefix.is_empty()) {
                Some(prefix) => config.prefixed.insert(0, (prefix, endpoint)),
                None if unprefixed.is_some() => return Err(fault("only one registry may have no `prefix`")),
                None => unprefixed = Some(endpoint),
            }
        }
        // An entry with no prefix serves its own host and names with no host. It never captures other hosts.
        if let Some(endpoint) = unprefixed {
            config.prefixed.push((normal_prefix(endpoint.host()), endpoint.clone()));
            config.default.get_or_insert(endpoint);
        }
        config.prefixed.sort_by_key(|(prefix, _)| std::cmp::Reverse(prefix.len()));
        Ok(config)
    }

    #[must_use]
    pub fn with_limit(self, per_second: Option<i64>) -> Self {
        Self { pace: per_second.map(Pace::per_second), ..self }
    }

    /// The host and port at which `image` is asked for.
    pub fn api_host(&self, image: &ImageName) -> Option<String> {
        self.route(image).ok().map(|(endpoint, _)| endpoint.host().to_owned())
    }

    pub fn credentials(&self, image: &ImageName) -> Option<CredentialSource> {
        self.route(image).ok()?.0.credentials.clone()
    }

    /// The registry at `host` itself, for a login that is meant for no mirror. An entry for that very host gives its
    /// scheme, its trust and its pace, but not its credentials.
    pub(super) fn at_host(&self, host: &str, plain_http: bool, profile: &Profile) -> Result<Endpoint, Problem> {
        let mut endpoint = implied(host)?;
        endpoint.profile = Profile { quick: true, ..profile.clone() };
        let is_its_own = |entry: &&Arc<Endpoint>| entry.host() == endpoint.host() && entry.api.path() == "/v2/";
        if let Some(entry) = self.prefixed.iter().map(|(_, entry)| entry).find(is_its_own) {
            endpoint.api = entry.api.clone();
            endpoint.pace = entry.pace;
            endpoint.profile.roots = entry.profile.roots.clone().or(endpoint.profile.roots);
            endpoint.profile.insecure |= entry.profile.insecure;
            endpoint.profile.direct = entry.profile.direct;
        }
        if plain_http {
            // It fails only between kinds of URL that differ more than these two.
            let _ = endpoint.api.set_scheme("http");
        }
        Ok(endpoint)
    }

    /// The registry that serves `image`, and the repository's name there.
    pub(super) fn route(&self, image: &ImageName) -> Result<(Arc<Endpoint>, String), Problem> {
        let spellings = [image.repository(), image.path()].map(|path| format!("{}/{path}/", image.registry()));
        let fits = |prefix: &str| {
            spellings.iter().any(|name| name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with('/')))
        };
        let default = if image.has_registry() { None } else { self.default.as_ref() };
        let prefixed = self.prefixed.iter().find(|(prefix, _)| fits(prefix)).map(|(_, endpoint)| endpoint);
        let endpoint = default.or(prefixed).cloned().map_or_else(|| implied(image.registry()).map(Arc::new), Ok)?;
        let is_hub =
            normal_prefix(endpoint.host()) == DOCKER_HUB || (default.is_none() && image.registry() == DOCKER_HUB);
        let name = match endpoint.default_namespace.as_deref().or(is_hub.then_some("library")) {
            Some(namespace) if !image.path().contains('/') => format!("{namespace}/{}", image.path()),
            _ => image.path().to_owned(),
        };
        Ok((endpoint, name))
    }
}

fn normal_prefix(prefix: &str) -> String {
    let prefix = prefix.trim().trim_end_matches('/').to_ascii_lowercase();
    let hub = ["index.", "registry-1."]
        .iter()
        .find_map(|label| prefix.strip_prefix(label).filter(|rest| rest.split('/').next() == Some(DOCKER_HUB)));
    hub.unwrap_or(&prefix).to_owned()
}

/// `host` is asked for the images under `prefix`. A mirror of ECR Public passes its pulls on, so it has the same quota.
fn default_pace(host: &str, prefix: &str) -> Pace {
    let (host, prefix) = (normal_prefix(host), normal_prefix(prefix));
    if host == DOCKER_HUB {
        Pace::of_docker_hub()
    } else if ECR_PUBLIC.iter().any(|&name| host == name || prefix.split('/').next() == Some(name)) {
        Pace::of_ecr_public()
    } else {
        Pace::usual()
    }
}

fn implied(host: &str) -> Result<Endpoint, Problem> {
    let api = if host == DOCKER_HUB { "registry-1.docker.io" } else { host };
    let api = Url::parse(&format!("https://{api}/v2/"))
        .map_err(|error| Code::Registry.problem(format!("{host} is no registry: {error}"), "correct `image-list`"))?;
    Ok(Endpoint {
        api,
        default_namespace: None,
        credentials: None,
        credentials_last: None,
        profile: Profile::default(),
        pace: default_pace(host, host),
    })
}

impl Entry {
    fn endpoint(&self) -> Result<Endpoint, String> {
        fn given(text: Option<&String>) -> Option<&str> {
            text.map(|text| text.trim()).filter(|text| !text.is_empty())
        }
        let base = self.api_url.trim().trim_end_matches('/');
        let api = Url::parse(&format!("{}/v2/", base.strip_suffix("/v2").unwrap_or(base))).ok();
        let has_login = |url: &Url| !url.username().is_empty() || RepoUrl::new(base).has_unescaped_login();
        let api = api.filter(|url| matches!(url.scheme(), "http" | "https") && !has_login(url));
        let api = api.ok_or("`api_url` must start with `https://` or `http://`, and hold no login")?;
        let credentials = given(self.credentials.as_ref()).map(|text| {
            let source = Cloud::parse(text).map(CredentialSource::Cloud).or_else(|| CredentialSource::parse(text));
            source.ok_or(format!("`credentials` must be `aws`, `gcp`, `azure`, {}", CredentialSource::FORMS))
        });
        let credentials_last = given(self.credsexpire.as_ref())
            .map(|text| humantime::parse_duration(text).map_err(|_| "`credsexpire` must be a duration, such as `45m`"));
        let file = self.ca_file.as_ref().filter(|path| !path.as_os_str().is_empty());
        let file = file
            .map(|path| std::fs::read(path).map_err(|error| format!("`ca_file` {}: {error}", path.display())))
            .transpose()?;
        let pems: Vec<_> =
            file.into_iter().chain(given(self.ca_data.as_ref()).map(|pem| pem.as_bytes().to_vec())).collect();
        let direct =
            api.scheme() == "http" && matches!(api.host(), Some(url::Host::Ipv4(address)) if address.is_loopback());
        let profile = Profile {
            roots: (!pems.is_empty()).then(|| pems.join(&b'\n').into()),
            insecure: self.insecure == Some(true),
            direct,
            ..Profile::default()
        };
        profile.own_roots().map_err(|error| error.to_string())?;
        let pace = default_pace(api.host_str().unwrap_or_default(), self.prefix.as_deref().unwrap_or_default());
        Ok(Endpoint {
            api,
            default_namespace: given(self.defaultns.as_ref()).map(str::to_owned),
            credentials: credentials.transpose()?,
            credentials_last: credentials_last.transpose()?,
            profile,
            pace: self.limit.map_or(pace, Pace::per_second),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(config: &str, image: &str) -> String {
        let (endpoint, name) = Config::parse(config).unwrap().route(&image.parse().unwrap()).unwrap();
        format!("{}{name}", endpoint.api)
    }

    #[test]
    fn without_configuration_an_image_is_asked_for_at_its_own_host() {
        assert_eq!(route("", "redis"), "https://registry-1.docker.io/v2/library/redis");
        assert_eq!(route("# nothing\n", "docker.io/acme/web"), "https://registry-1.docker.io/v2/acme/web");
        assert_eq!(
            route("registries:\n", "harbor.example:8443/library/web"),
            "https://harbor.example:8443/v2/library/web"
        );
    }

    #[test]
    fn the_longest_prefix_wins_on_path_boundaries() {
        let config = "registries:
- {name: team, prefix: reg.example/team, api_url: 'https://team.example/'}
- {name: host, prefix: reg.example, api_url: 'https://host.example'}
- {name: hub, prefix: docker.io, api_url: 'https://mirror.example/hub'}";
        assert_eq!(route(config, "reg.example/team/web"), "https://team.example/v2/team/web");
        assert_eq!(route(config, "reg.example/team-b/web"), "https://host.example/v2/team-b/web");
        assert_eq!(route(config, "reg.example.org/team/web"), "https://reg.example.org/v2/team/web");
        assert_eq!(route(config, "redis"), "https://mirror.example/hub/v2/library/redis");
    }

    #[test]
    fn an_entry_without_a_prefix_captures_no_other_host() {
        let config = "\u{feff}registries:\r\n- name: own\r\n  api_url: http://own.example\r\n  insecure: yes\r\n  defaultns: base\r\n";
        assert_eq!(route(config, "web"), "http://own.example/v2/base/web");
        assert_eq!(route(config, "own.example/a/web"), "http://own.example/v2/a/web");
        assert_eq!(route(config, "other.example/web"), "https://other.example/v2/web");
    }

    #[test]
    fn ecr_public_has_its_own_pace_unless_a_limit_is_given() {
        let config = Config::parse(
            "registries:
- {name: mirror, prefix: public.ecr.aws/team, api_url: 'https://mirror.example'}
- {name: alias, prefix: short.example, api_url: 'https://public.ecr.aws'}
- {name: raised, prefix: public.ecr.aws/fast, api_url: 'https://public.ecr.aws', limit: 9}",
        );
        for (image, wanted) in [
            ("public.ecr.aws/a/web", Pace::of_ecr_public()),
            ("ecr-public.aws.com/a/web", Pace::of_ecr_public()),
            ("public.ecr.aws/team/web", Pace::of_ecr_public()),
            ("short.example/web", Pace::of_ecr_public()),
            ("public.ecr.aws/fast/web", Pace::per_second(9)),
            ("redis", Pace::of_docker_hub()),
            ("reg.example/web", Pace::usual()),
        ] {
            assert_eq!(config.as_ref().unwrap().route(&image.parse().unwrap()).unwrap().0.pace, wanted, "{image}");
        }
    }

    #[test]
    fn mistakes_are_named_and_passwords_are_not() {
        for (fields, wanted) in [
            ("api_url: reg.example", "`api_url` must start"),
            ("api_url: 'https://bob:12/hunter2@a'", "hold no login"),
            ("api_url: 'https://a', credentials: 'bob:hunter2'", "`credentials` must be"),
            ("api_url: 'https://a', password: hunter2", "password"),
            ("api_url: 'https://a', credsexpire: soon", "`credsexpire`"),
            ("api_url: 'https://a', ca_data: junk", "PEM"),
            ("api_url: 'https://a', tagsortmode: odd", "`tagsortmode`"),
        ] {
            let error = Config::parse(&format!("registries:\n- {{name: r, {fields}}}")).err().unwrap();
            assert!(error.contains(wanted) && !error.contains("hunter2"), "{error}");
        }
    }
}

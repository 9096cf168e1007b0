//! Each registry's way of proving who it is, and of naming what was pushed.

use aws_lc_rs::{constant_time, digest, hmac};
use serde_json::Value;

use super::Pushes;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Ghcr,
    Harbor,
    Quay,
    Docker,
    Acr,
    AliyunAcr,
    Cloudevents,
    Distribution,
}

pub(in crate::daemon) struct Delivery<'a> {
    pub query: &'a str,
    pub headers: &'a http::HeaderMap,
    pub body: &'a [u8],
}

impl Delivery<'_> {
    pub(super) fn parameter(&self, name: &str) -> Option<String> {
        url::form_urlencoded::parse(self.query.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into_owned())
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// Hashed first, so that not even the length shows in the time taken.
fn same(given: &str, secret: &str) -> bool {
    let [given, secret] = [given, secret].map(|text| digest::digest(&digest::SHA256, text.as_bytes()));
    constant_time::verify_slices_are_equal(given.as_ref(), secret.as_ref()).is_ok()
}

fn signs(signature: &str, body: &[u8], secret: &str) -> bool {
    let tag = hex::decode(signature.trim_start_matches("Bearer ").trim_start_matches("sha256="));
    tag.is_ok_and(|tag| hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body, &tag).is_ok())
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn host(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    rest.split('/').next().unwrap_or(rest)
}

/// A repository's full name, under this key or in two parts.
fn full_name(repository: &Value, key: &str) -> Option<String> {
    text(&repository[key])
        .map(str::to_owned)
        .or_else(|| Some(format!("{}/{}", text(&repository["namespace"])?, text(&repository["name"])?)))
}

impl Kind {
    pub(super) const ALL: &[Self] = &[
        Self::Ghcr,
        Self::Harbor,
        Self::Quay,
        Self::Docker,
        Self::Acr,
        Self::AliyunAcr,
        Self::Cloudevents,
        Self::Distribution,
    ];

    /// What `?type=` may say for it, the usual name first.
    pub(super) fn names(self) -> &'static [&'static str] {
        match self {
            Self::Ghcr => &["ghcr.io", "ghcr"],
            Self::Harbor => &["harbor"],
            Self::Quay => &["quay.io", "quay"],
            Self::Docker => &["docker.io", "docker"],
            Self::Acr => &["acr"],
            Self::AliyunAcr => &["aliyun-acr"],
            Self::Cloudevents => &["cloudevents"],
            Self::Distribution => &["distribution"],
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.names().iter().any(|known| known.eq_ignore_ascii_case(name)))
    }

    pub(super) fn is_authentic(self, delivery: &Delivery<'_>, secret: &str) -> bool {
        let in_query = || delivery.parameter("secret").is_some_and(|given| same(&given, secret));
        let in_header = |name| delivery.header(name).is_some_and(|given| same(given, secret));
        let signed = |name| delivery.header(name).is_some_and(|signature| signs(signature, delivery.body, secret));
        match self {
            Self::Docker | Self::Quay | Self::AliyunAcr => in_query(),
            Self::Ghcr => signed("x-hub-signature-256"),
            // Harbor sends the secret itself; the incumbent's v0.18 asked for a signature.
            Self::Harbor => in_header("authorization") || signed("authorization"),
            Self::Acr => in_header("authorization"),
            Self::Cloudevents => in_query() || in_header("x-webhook-secret"),
            Self::Distribution => {
                in_query()
                    || delivery
                        .header("authorization")
                        .is_some_and(|given| same(given.trim_start_matches("Bearer "), secret))
            }
        }
    }

    pub(super) fn read(self, delivery: &Delivery<'_>) -> Result<Pushes, &'static str> {
        let body: Value = serde_json::from_slice(delivery.body).map_err(|_| "the body is not JSON")?;
        if self == Self::Distribution {
            // It also reports pulls and layers, and sends an event again and again until it is accepted.
            let events = body["events"].as_array().ok_or("the body has no `events`")?;
            let pushes =
                events.iter().filter(|event| event["action"] == "push" && text(&event["target"]["tag"]).is_some());
            return Ok(pushes
                .filter_map(|event| {
                    Some((
                        text(&event["request"]["host"])?.to_owned(),
                        text(&event["target"]["repository"])?.to_owned(),
                    ))
                })
                .collect());
        }
        self.pushed(delivery, &body)
            .map(|push| Pushes::from_iter([push]))
            .ok_or("the body is not this registry's notice of a pushed image")
    }

    /// The registry and the repository.
    fn pushed(self, delivery: &Delivery<'_>, body: &Value) -> Option<(String, String)> {
        let require = |holds: bool| holds.then_some(());
        let (registry, repository) = match self {
            Self::Docker => text(&body["push_data"]["tag"])
                .and(Some("docker.io".to_owned()))
                .zip(full_name(&body["repository"], "repo_name"))?,
            Self::Ghcr => {
                let package = &body["package"];
                require(delivery.header("x-github-event") == Some("package") && body["action"] == "published")?;
                require(text(&package["package_type"])?.eq_ignore_ascii_case("container"))?;
                ("ghcr.io".to_owned(), format!("{}/{}", text(&package["owner"]["login"])?, text(&package["name"])?))
            }
            Self::Quay => {
                text(&body["updated_tags"][0])?;
                (text(&body["docker_url"]).map_or("quay.io", host).to_owned(), text(&body["repository"])?.to_owned())
            }
            Self::Harbor => {
                require(body["type"] == "PUSH_ARTIFACT")?;
                let data = &body["event_data"];
                (
                    host(text(&data["resources"][0]["resource_url"])?).to_owned(),
                    full_name(&data["repository"], "repo_full_name")?,
                )
            }
            Self::Acr => {
                require(body["action"] == "push")?;
                (text(&body["request"]["host"])?.to_owned(), text(&body["target"]["repository"])?.to_owned())
            }
            Self::AliyunAcr => {
                text(&body["push_data"]["tag"])?;
                let by_region = || Some(format!("registry.{}.aliyuncs.com", text(&body["repository"]["region"])?));
                (
                    delivery.parameter("registry_url").map(|url| host(&url).to_owned()).or_else(by_region)?,
                    full_name(&body["repository"], "repo_full_name")?,
                )
            }
            Self::Cloudevents => cloud_event(body)?,
            Self::Distribution => return None,
        };
        Some((registry, repository))
    }
}

fn cloud_event(body: &Value) -> Option<(String, String)> {
    let (kind, data, source) =
        (text(&body["specversion"]).and(text(&body["type"]))?, &body["data"], text(&body["source"]));
    let subject = text(&body["subject"]).and_then(|subject| subject.split(':').next());
    let repository = text(&data["repositoryName"]).or(text(&data["repository"])).or(subject)?.to_owned();
    if kind.starts_with("com.amazon.ecr.") {
        // `arn:aws:ecr:<region>:<account>:…`
        let mut parts = source?.split(':').skip(3);
        let (region, account) = (parts.next()?, text(&data["registryId"]).or(parts.next())?);
        return Some((format!("{account}.dkr.ecr.{region}.amazonaws.com"), repository));
    }
    let registry = text(&data["registryUrl"]).or(text(&data["registry"])).or(source)?;
    (kind.contains("container") || kind.contains("image")).then(|| (host(registry).to_owned(), repository))
}

//! From a tag to its digest, and from a digest to platforms and build times. What a digest names never changes, so it is read once.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::{Method, StatusCode};
use oci_client::manifest::{IMAGE_CONFIG_MEDIA_TYPE, IMAGE_DOCKER_CONFIG_MEDIA_TYPE, OciManifest};
use quick_cache::sync::Cache;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest as _, Sha512};

use super::repository::Repository;
use crate::model::{Build, Digest, Platform, Problem, Tag, Variant};
use crate::net::{Reply, one_line};

pub(super) const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";
const MAX_INDEX_ENTRIES: usize = 1000;
const MAX_LABELS: usize = 200;
/// Entries in each cache; about 300 bytes apiece.
const REMEMBERED: usize = 50_000;

enum Manifest {
    Index(Vec<(Digest, Option<Platform>)>),
    /// With the digest of its configuration.
    Image(Digest),
    /// A chart, a signature, or the retired schema 1.
    Other,
}

#[derive(Clone)]
struct Configuration {
    platform: Option<Platform>,
    created: Option<jiff::Timestamp>,
}

/// Keyed by digest alone: the content is checked against it, and whoever asks has just been given that digest by the registry.
pub(super) struct Contents {
    manifests: Cache<Digest, Arc<Manifest>>,
    configurations: Cache<Digest, Configuration>,
}

impl Default for Contents {
    fn default() -> Self {
        Self { manifests: Cache::new(REMEMBERED), configurations: Cache::new(REMEMBERED) }
    }
}

fn parse_manifest(body: &[u8]) -> Option<Manifest> {
    match serde_json::from_slice(body) {
        Ok(OciManifest::Image(image))
            if [IMAGE_CONFIG_MEDIA_TYPE, IMAGE_DOCKER_CONFIG_MEDIA_TYPE, "application/octet-stream"]
                .contains(&image.config.media_type.as_str()) =>
        {
            image.config.digest.parse().ok().map(Manifest::Image)
        }
        Ok(OciManifest::Image(_)) => Some(Manifest::Other),
        Ok(OciManifest::ImageIndex(index)) if index.manifests.len() <= MAX_INDEX_ENTRIES => {
            let images = index
                .manifests
                .into_iter()
                .filter(|entry| entry.media_type.contains("manifest.v") && entry.artifact_type.is_none());
            let entries = images.map(|entry| {
                let platform = entry
                    .platform
                    .map(|given| platform(given.os.to_string(), given.architecture.to_string(), given.variant));
                Some((entry.digest.parse().ok()?, platform))
            });
            entries.collect::<Option<_>>().map(Manifest::Index)
        }
        _ => is_schema_1(body).then_some(Manifest::Other),
    }
}

fn is_schema_1(body: &[u8]) -> bool {
    serde_json::from_slice::<oci_client::manifest::Versioned>(body).is_ok_and(|manifest| manifest.schema_version == 1)
}

/// What the digest of a signed schema 1 manifest is taken of: the manifest as it was before its signatures were added.
fn signed_payload(body: &[u8]) -> Option<Vec<u8>> {
    let decode = |text: &Value| BASE64_URL_SAFE_NO_PAD.decode(text.as_str()?.trim_end_matches('=')).ok();
    let manifest: Value = serde_json::from_slice(body).ok()?;
    let header: Value = serde_json::from_slice(&decode(&manifest["signatures"][0]["protected"])?).ok()?;
    let length = usize::try_from(header["formatLength"].as_u64()?).ok()?;
    Some([body.get(..length)?, &decode(&header["formatTail"])?].concat())
}

pub(super) fn has_digest(bytes: &[u8], digest: &Digest) -> bool {
    match digest.algorithm() {
        "sha512" => hex::encode(Sha512::digest(bytes)) == digest.hex(),
        _ => digest.fits(bytes),
    }
}

fn platform(os: String, architecture: String, variant: Option<String>) -> Platform {
    let plain = |text: String| {
        text.chars().filter(|character| character.is_ascii_alphanumeric() || *character == '.').take(32).collect()
    };
    Platform {
        os: plain(os),
        architecture: plain(architecture),
        variant: variant.map(plain).filter(|variant: &String| !variant.is_empty()),
    }
}

impl Repository {
    /// One HEAD, which costs no pull quota. `None` if the registry has no such tag.
    pub(super) async fn digest(&self, tag: &Tag) -> Result<Option<Digest>, Problem> {
        let url = self.url(&format!("manifests/{tag}"))?;
        let asked = format!("the manifest of {tag}");
        let head = self.request(Method::HEAD, &url, MANIFEST_TYPES).await?;
        match (head.status, head.header("docker-content-digest").and_then(|digest| digest.parse().ok())) {
            (StatusCode::OK, Some(digest)) => return Ok(Some(digest)),
            // Some registries answer HEAD wrongly, or without the digest.
            (
                StatusCode::OK
                | StatusCode::NOT_FOUND
                | StatusCode::METHOD_NOT_ALLOWED
                | StatusCode::BAD_REQUEST
                | StatusCode::NOT_IMPLEMENTED,
                _,
            ) => {}
            _ => return Err(self.refusal(&asked, &head)),
        }
        let reply = self.request(Method::GET, &url, MANIFEST_TYPES).await?;
        match reply.status {
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::OK if parse_manifest(&reply.body).is_some() => Ok(Some(Digest::of(&reply.body))),
            StatusCode::OK => Err(self.malformed(&asked)),
            _ => Err(self.refusal(&asked, &reply)),
        }
    }

    /// With no `wanted` platforms, the first image stands for all.
    pub(super) async fn build(
        &self,
        digest: Digest,
        wanted: &[Platform],
        contents: &Contents,
    ) -> Result<Build, Problem> {
        let fits = |built: &Platform| {
            (wanted.is_empty() && built.os != "unknown") || wanted.iter().any(|platform| platform.accepts(built))
        };
        let mut build = Build { digest: digest.clone(), variant: None, platforms: Vec::new() };
        let images = match &*self.manifest(&digest, contents).await? {
            Manifest::Index(entries) => entries.clone(),
            _ => vec![(digest, None)],
        };
        for (image, declared) in images {
            if let Some(platform) = declared.as_ref().filter(|platform| !fits(platform)) {
                build.platforms.extend((platform.os != "unknown").then(|| platform.clone()));
                continue;
            }
            let Manifest::Image(id) = &*self.manifest(&image, contents).await? else { continue };
            let configuration = self.configuration(id, contents).await?;
            let Some(platform) = declared.or(configuration.platform) else { continue };
            if fits(&platform) && build.variant.as_ref().is_none_or(|best| configuration.created > best.created) {
                build.variant = Some(Variant { id: id.clone(), created: configuration.created });
            }
            build.platforms.push(platform);
            if wanted.is_empty() && build.variant.is_some() {
                break;
            }
        }
        Ok(build)
    }

    async fn manifest(&self, digest: &Digest, contents: &Contents) -> Result<Arc<Manifest>, Problem> {
        let placeholder = match contents.manifests.get_value_or_guard_async(digest).await {
            Ok(known) => return Ok(known),
            Err(placeholder) => placeholder,
        };
        let path = format!("manifests/{digest}");
        let body = self.unchecked_content(&path, MANIFEST_TYPES).await?.body;
        let checked = if has_digest(&body, digest) {
            body
        } else if is_schema_1(&body) {
            match signed_payload(&body) {
                Some(payload) if has_digest(&payload, digest) => payload,
                // Nothing ties this answer to the digest, so it holds only for this repository and this cycle.
                _ => return Ok(Arc::new(Manifest::Other)),
            }
        } else {
            return Err(self.wrong_digest(&path));
        };
        let manifest = parse_manifest(&checked).ok_or_else(|| self.malformed(&format!("the manifest {digest}")))?;
        let manifest = Arc::new(manifest);
        // It fails only if the entry has been removed meanwhile.
        let _ = placeholder.insert(manifest.clone());
        Ok(manifest)
    }

    async fn configuration(&self, digest: &Digest, contents: &Contents) -> Result<Configuration, Problem> {
        #[derive(Deserialize)]
        struct Fields {
            os: Option<String>,
            architecture: Option<String>,
            variant: Option<String>,
            created: Option<String>,
        }
        let fetch = async {
            let fields: Fields = serde_json::from_slice(&self.blob(digest).await?)
                .map_err(|_| self.malformed(&format!("the configuration {digest}")))?;
            Ok(Configuration {
                platform: fields
                    .os
                    .zip(fields.architecture)
                    .map(|(os, architecture)| platform(os, architecture, fields.variant)),
                created: fields.created.and_then(|time| time.parse().ok()),
            })
        };
        contents.configurations.get_or_insert_async(digest, fetch).await
    }

    /// Not kept between cycles, since they can be large and are needed once. Each becomes one short line.
    pub(super) async fn labels(&self, configuration: &Digest) -> Result<BTreeMap<String, String>, Problem> {
        let json: Value = serde_json::from_slice(&self.blob(configuration).await?).unwrap_or_default();
        let labels = json["config"]["Labels"].as_object().into_iter().flatten().take(MAX_LABELS);
        Ok(labels
            .filter_map(|(key, value)| Some((one_line(key.as_bytes()), one_line(value.as_str()?.as_bytes()))))
            .collect())
    }

    /// Checked against its digest.
    pub(super) async fn blob(&self, digest: &Digest) -> Result<Vec<u8>, Problem> {
        let path = format!("blobs/{digest}");
        let body = self.unchecked_content(&path, "*/*").await?.body;
        if has_digest(&body, digest) { Ok(body) } else { Err(self.wrong_digest(&path)) }
    }

    async fn unchecked_content(&self, path: &str, accept: &'static str) -> Result<Reply, Problem> {
        let reply = self.request(Method::GET, &self.url(path)?, accept).await?;
        if reply.status == StatusCode::OK { Ok(reply) } else { Err(self.refusal(path, &reply)) }
    }

    pub(super) fn wrong_digest(&self, path: &str) -> Problem {
        self.broken_answer(format!("{path} does not have that digest"), "check the registry, and any proxy on the way")
    }

    pub(super) fn malformed(&self, what: &str) -> Problem {
        self.problem(format!("{what} is malformed"), "push the image again, or exclude its tag with `ignore-tags`")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signed_schema_1_manifest_is_checked_without_its_signatures() {
        let payload = "{\"schemaVersion\": 1\n}";
        let signed = |length: usize| {
            let header = format!(r#"{{"formatLength": {length}, "formatTail": "Cn0"}}"#);
            let protected = BASE64_URL_SAFE_NO_PAD.encode(header);
            format!("{{\"schemaVersion\": 1, \"signatures\": [{{\"protected\": \"{protected}\"}}]\n}}")
        };
        assert_eq!(signed_payload(signed(payload.len() - 2).as_bytes()), Some(payload.into()));
        assert_eq!([signed_payload(signed(9999).as_bytes()), signed_payload(payload.as_bytes())], [None, None]);
    }

    #[test]
    fn a_sha_512_digest_is_checked_too() {
        let digest: Digest = format!("sha512:{}", hex::encode(Sha512::digest("a"))).parse().unwrap();
        assert_eq!([has_digest(b"a", &digest), has_digest(b"b", &digest)], [true, false]);
    }
}

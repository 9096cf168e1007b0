//! Manifests and configurations as bytes: what they name, and whether they have their digest.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use oci_client::manifest::{
    IMAGE_CONFIG_MEDIA_TYPE, IMAGE_DOCKER_CONFIG_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
};
use sha2::{Digest as _, Sha512};

use crate::model::{Digest, Platform, RawJson};
use crate::net::one_line;

/// Of an index, with those of the indexes in it.
pub(super) const MAX_INDEX_ENTRIES: usize = 1000;
const MAX_LABELS: usize = 200;
const IMAGE_CONFIGURATIONS: [&str; 3] =
    [IMAGE_CONFIG_MEDIA_TYPE, IMAGE_DOCKER_CONFIG_MEDIA_TYPE, "application/octet-stream"];

#[derive(Debug, PartialEq)]
pub(super) enum Manifest {
    /// The entries that may be images, or indexes of images.
    Index(Vec<(Digest, Option<Platform>)>),
    /// An index with more entries than the limit.
    TooLong,
    /// With the digest of its configuration.
    Image(Digest),
    /// A chart, a signature, or the retired schema 1.
    Other,
}

impl Manifest {
    pub(super) fn parse(body: &[u8]) -> Option<Self> {
        let [version, config, manifests] = RawJson::new(body).fields(["schemaVersion", "config", "manifests"])?;
        if version.integer()? == 1 {
            return Some(Self::Other);
        }
        if let Some([kind, digest]) = config.fields(["mediaType", "digest"]) {
            let is_image = IMAGE_CONFIGURATIONS.contains(&&*kind.text()?);
            return Some(if is_image { Self::Image(digest.text()?.parse().ok()?) } else { Self::Other });
        }
        let listed = if manifests.is_null() { Vec::new() } else { manifests.items(MAX_INDEX_ENTRIES + 1)? };
        if listed.len() > MAX_INDEX_ENTRIES {
            return Some(Self::TooLong);
        }
        let mut entries = Vec::new();
        for entry in listed {
            let [kind, artifact, digest, given] = entry.fields(["mediaType", "artifactType", "digest", "platform"])?;
            let kind = kind.text()?;
            let is_index = [OCI_IMAGE_INDEX_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE].contains(&&*kind);
            // Some builders repeat the type of an image's configuration here.
            let is_artifact =
                artifact.text().is_some_and(|kind| !kind.is_empty() && !IMAGE_CONFIGURATIONS.contains(&&*kind));
            if (is_index || kind.contains("manifest.v")) && !is_artifact {
                entries.push((digest.text()?.parse().ok()?, given.fields(PLATFORM_FIELDS).and_then(platform)));
            }
        }
        Some(Self::Index(entries))
    }
}

#[derive(Clone)]
pub(super) struct Configuration {
    pub platform: Option<Platform>,
    pub created: Option<jiff::Timestamp>,
}

impl Configuration {
    pub(super) fn parse(body: &[u8]) -> Option<Self> {
        let [os, architecture, variant] = PLATFORM_FIELDS;
        let [given @ .., created] = RawJson::new(body).fields([os, architecture, variant, "created"])?;
        Some(Self { platform: platform(given), created: created.text().and_then(|time| time.parse().ok()) })
    }
}

/// Of a configuration. Each becomes one short line.
pub(super) fn labels(body: &[u8]) -> BTreeMap<String, String> {
    let mut labels = BTreeMap::new();
    RawJson::new(body).get("config").get("Labels").each_member(|key, value| {
        if labels.len() < MAX_LABELS
            && let Some((key, value)) = key.text().zip(value.text())
        {
            labels.insert(one_line(key.as_bytes()), one_line(value.as_bytes()));
        }
    });
    labels
}

const PLATFORM_FIELDS: [&str; 3] = ["os", "architecture", "variant"];

fn platform([os, architecture, variant]: [RawJson<'_>; 3]) -> Option<Platform> {
    let plain = |field: RawJson<'_>| -> Option<String> {
        let is_plain = |character: &char| character.is_ascii_alphanumeric() || *character == '.';
        Some(field.text()?.chars().filter(is_plain).take(32).collect())
    };
    Some(Platform {
        os: plain(os)?,
        architecture: plain(architecture)?,
        variant: plain(variant).filter(|variant| !variant.is_empty()),
    })
}

pub(super) fn is_schema_1(body: &[u8]) -> bool {
    RawJson::new(body).get("schemaVersion").integer() == Some(1)
}

/// What the digest of a signed schema 1 manifest is taken of: the manifest as it was before its signatures were added.
pub(super) fn signed_payload(body: &[u8]) -> Option<Vec<u8>> {
    let decode = |field: RawJson<'_>| BASE64_URL_SAFE_NO_PAD.decode(field.text()?.trim_end_matches('=')).ok();
    let header = decode(RawJson::new(body).get("signatures").first().get("protected"))?;
    let [length, tail] = RawJson::new(&header).fields(["formatLength", "formatTail"])?;
    Some([body.get(..usize::try_from(length.integer()?).ok()?)?, &decode(tail)?].concat())
}

pub(super) fn has_digest(bytes: &[u8], digest: &Digest) -> bool {
    match digest.algorithm() {
        "sha512" => hex::encode(Sha512::digest(bytes)) == digest.hex(),
        _ => digest.fits(bytes),
    }
}

#[cfg(test)]
mod tests {
    use oci_client::manifest::OCI_IMAGE_MEDIA_TYPE;
    use serde_json::{Value, json};

    use super::*;

    fn index(entries: &[Value]) -> Option<Manifest> {
        Manifest::parse(json!({"schemaVersion": 2, "manifests": entries}).to_string().as_bytes())
    }

    #[test]
    fn an_index_keeps_images_and_indexes_and_drops_artifacts() {
        let digest = Digest::of(b"child");
        for (kind, artifact, is_kept) in [
            (OCI_IMAGE_MEDIA_TYPE, None, true),
            (OCI_IMAGE_MEDIA_TYPE, Some(""), true),
            (OCI_IMAGE_MEDIA_TYPE, Some(IMAGE_CONFIG_MEDIA_TYPE), true),
            (OCI_IMAGE_MEDIA_TYPE, Some(IMAGE_DOCKER_CONFIG_MEDIA_TYPE), true),
            (OCI_IMAGE_INDEX_MEDIA_TYPE, None, true),
            (IMAGE_MANIFEST_LIST_MEDIA_TYPE, None, true),
            (OCI_IMAGE_MEDIA_TYPE, Some("application/spdx+json"), false),
            ("application/vnd.buildkit.cacheconfig.v0", None, false),
        ] {
            let platform = json!({"os": "linux", "architecture": "arm", "variant": "v7"});
            let entry =
                json!({"mediaType": kind, "artifactType": artifact, "digest": digest.as_str(), "platform": platform});
            let kept = is_kept.then(|| (digest.clone(), "linux/arm/v7".parse().ok()));
            assert_eq!(index(&[entry]), Some(Manifest::Index(kept.into_iter().collect())), "{kind} {artifact:?}");
        }
    }

    #[test]
    fn an_index_past_the_limit_differs_from_a_malformed_one() {
        assert_eq!(index(&vec![json!(1); MAX_INDEX_ENTRIES + 1]), Some(Manifest::TooLong));
        assert_eq!(index(&[json!({"mediaType": OCI_IMAGE_MEDIA_TYPE, "digest": "../x"})]), None);
        assert_eq!([&b"{}"[..], br#"{"schemaVersion": 2}"#, b"<html>"].map(Manifest::parse), [None, None, None]);
    }

    #[test]
    fn labels_are_few_and_short() {
        let given: Value = (0..1000).map(|number| (number.to_string(), "a\n".repeat(1000))).collect();
        let read = labels(json!({"config": {"Labels": given}}).to_string().as_bytes());
        assert!(read.len() == MAX_LABELS && read.values().all(|value| value.len() <= 600 && !value.contains('\n')));
    }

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

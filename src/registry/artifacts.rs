//! A repository that holds something other than images, such as a chart: its tags, and the layers of one.

use http::{Method, StatusCode};
use jiff::Timestamp;
use url::Url;

use super::documents::has_digest;
use super::repository::Repository;
use super::requests::Expected;
use crate::model::{Digest, Problem, RawJson, TagList};
use crate::net::Profile;

const MAX_LAYERS: usize = 1000;

pub struct Layer {
    pub media_type: String,
    pub digest: String,
    pub size: u64,
}

pub struct Artifact {
    pub layers: Vec<Layer>,
    pub config: Option<Digest>,
    /// By its annotation.
    pub created: Option<Timestamp>,
}

fn artifact_of(manifest: &[u8]) -> Option<Artifact> {
    let json = RawJson::new(manifest);
    Some(Artifact {
        layers: layers_of(manifest)?,
        config: json.get("config").get("digest").text().and_then(|text| text.parse().ok()),
        created: json
            .get("annotations")
            .get("org.opencontainers.image.created")
            .text()
            .and_then(|text| text.parse().ok()),
    })
}

/// The first layers of a manifest. An index has none.
fn layers_of(manifest: &[u8]) -> Option<Vec<Layer>> {
    let [version, layers] = RawJson::new(manifest).fields(["schemaVersion", "layers"])?;
    version.integer()?;
    let layers = if layers.is_null() || layers.is_absent() { Vec::new() } else { layers.items(MAX_LAYERS)? };
    let read = |layer: RawJson<'_>| {
        let [kind, digest, size] = layer.fields(["mediaType", "digest", "size"])?;
        Some(Layer {
            media_type: kind.text()?.into(),
            digest: digest.text()?.into(),
            size: size.integer()?.try_into().ok()?,
        })
    };
    layers.into_iter().map(read).collect()
}

/// One repository under one login.
pub struct Artifacts(pub(super) Repository);

impl Artifacts {
    /// Ends in `/v2/`.
    pub fn api(&self) -> &Url {
        &self.0.endpoint.api
    }

    pub fn profile(&self) -> &Profile {
        &self.0.endpoint.profile
    }

    pub async fn tags(&self) -> Result<TagList, Problem> {
        self.0.tags().await
    }

    /// `reference` is a tag or a digest. `None` if the registry does not have it.
    pub async fn artifact(&self, reference: &str) -> Result<Option<Artifact>, Problem> {
        let path = format!("manifests/{reference}");
        let reply = self.0.request(Method::GET, &self.0.url(&path)?, Expected::MANIFEST).await?;
        match reply.status {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Ok(None),
            _ => return Err(self.0.refusal(&path, &reply)),
        }
        if reference.parse().is_ok_and(|digest: Digest| !has_digest(&reply.body, &digest)) {
            return Err(self.0.wrong_digest(&path));
        }
        let malformed = || self.0.broken_answer(format!("{path} is malformed"), "push it again");
        artifact_of(&reply.body).map(Some).ok_or_else(malformed)
    }

    /// Checked against its digest.
    pub async fn blob(&self, digest: &Digest) -> Result<Vec<u8>, Problem> {
        self.0.blob(digest, Expected::BLOB).await.map_err(|unread| unread.problem)
    }
}

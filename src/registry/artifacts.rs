//! A repository that holds something other than images, such as a chart: its tags, and the layers of one.

use http::{Method, StatusCode};
use serde::Deserialize;
use url::Url;

use super::manifests::{MANIFEST_TYPES, has_digest};
use super::repository::Repository;
use crate::model::{Digest, Problem, TagList};
use crate::net::Profile;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layer {
    pub media_type: String,
    pub digest: String,
    pub size: u64,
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
    pub async fn layers(&self, reference: &str) -> Result<Option<Vec<Layer>>, Problem> {
        #[derive(Deserialize)]
        struct Manifest {
            #[serde(rename = "schemaVersion")]
            _version: u8,
            layers: Option<Vec<Layer>>,
        }
        let path = format!("manifests/{reference}");
        let reply = self.0.request(Method::GET, &self.0.url(&path)?, MANIFEST_TYPES).await?;
        match reply.status {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Ok(None),
            _ => return Err(self.0.refusal(&path, &reply)),
        }
        if reference.parse().is_ok_and(|digest: Digest| !has_digest(&reply.body, &digest)) {
            return Err(self.0.wrong_digest(&path));
        }
        match serde_json::from_slice::<Manifest>(&reply.body) {
            Ok(manifest) => Ok(Some(manifest.layers.unwrap_or_default())),
            Err(_) => Err(self.0.broken_answer(format!("{path} is malformed"), "push it again")),
        }
    }

    /// Checked against its digest.
    pub async fn blob(&self, digest: &Digest) -> Result<Vec<u8>, Problem> {
        self.0.blob(digest).await
    }
}

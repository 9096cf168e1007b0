//! Where cosign keeps a digest's signatures: under a `.sig` tag, or as referrers, which have a tag to fall back on.

use http::{Method, StatusCode};
use oci_client::manifest::OciImageManifest;
use serde::Deserialize;

use super::cosign::PublicKeys;
use super::manifests::MANIFEST_TYPES;
use super::repository::Repository;
use crate::model::{Digest, Problem};

const PAYLOAD: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
const SIGNATURE: &str = "dev.cosignproject.cosign/signature";
/// Of one digest: its referrers, the pages that list them, and the signatures in one manifest.
const MAX_ENTRIES: usize = 200;

#[derive(Deserialize)]
struct Referrers {
    manifests: Option<Vec<Referrer>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Referrer {
    digest: String,
    artifact_type: Option<String>,
}

impl Referrer {
    /// Some registries and clients give the type of the empty configuration in its place.
    fn may_be_a_signature(&self) -> bool {
        let kind = self.artifact_type.as_deref().unwrap_or_default();
        kind.is_empty()
            || ["sigstore", "cosign", "oci.empty", "oci.image.config"].iter().any(|word| kind.contains(word))
    }
}

impl Repository {
    /// A registry that fails is an error, never "not signed": an older tag would win by it.
    pub(super) async fn is_signed(&self, image: &Digest, keys: &PublicKeys) -> Result<bool, Problem> {
        let tag = format!("{}-{}", image.algorithm(), image.hex());
        if self.holds_signature(&format!("{tag}.sig"), image, keys).await? {
            return Ok(true);
        }
        let referrers = match self.referrers(image).await? {
            Some(referrers) if !referrers.is_empty() => referrers,
            _ => self.document::<Referrers>(&tag).await?.and_then(|index| index.manifests).unwrap_or_default(),
        };
        for referrer in self.bounded(image, referrers.iter().filter(|referrer| referrer.may_be_a_signature()))? {
            if referrer.digest.parse::<Digest>().is_ok() && self.holds_signature(&referrer.digest, image, keys).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `None` if the registry has no such API.
    async fn referrers(&self, image: &Digest) -> Result<Option<Vec<Referrer>>, Problem> {
        let mut url = self.url(&format!("referrers/{image}"))?;
        let mut all = Vec::new();
        let asked = format!("the list of referrers of {image}");
        for page in 0..MAX_ENTRIES {
            let reply = self.request(Method::GET, &url, MANIFEST_TYPES).await?;
            match reply.status.as_u16() {
                200 => {}
                400 | 404..=406 | 501 if page == 0 => return Ok(None),
                _ => return Err(self.refusal(&asked, &reply)),
            }
            let listed = serde_json::from_slice::<Referrers>(&reply.body).map_err(|_| self.malformed(&asked))?;
            all.extend(listed.manifests.into_iter().flatten().take(MAX_ENTRIES * 10));
            // Only the query is taken, so that the token follows no link to another place.
            let Some((_, query)) = reply.next_link().and_then(|link| link.split_once('?')) else {
                return Ok(Some(all));
            };
            url.set_query(Some(query));
        }
        Err(self.too_many(image))
    }

    async fn holds_signature(&self, reference: &str, image: &Digest, keys: &PublicKeys) -> Result<bool, Problem> {
        let layers =
            self.document::<OciImageManifest>(reference).await?.map(|manifest| manifest.layers).unwrap_or_default();
        // The newest is the likeliest to be by the present key.
        for layer in self.bounded(image, layers.iter().rev())? {
            let Ok(blob) = layer.digest.parse() else { continue };
            let is_ours = match layer.annotations.as_ref().and_then(|annotations| annotations.get(SIGNATURE)) {
                Some(signature) if layer.media_type == PAYLOAD => {
                    keys.signed_payload(&self.blob(&blob).await?, signature, image)
                }
                _ => layer.media_type.starts_with(BUNDLE) && keys.signed_bundle(&self.blob(&blob).await?, image),
            };
            if is_ours {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `None` if there is no such manifest, or it is of another kind: anyone who may push can put anything there.
    async fn document<T: serde::de::DeserializeOwned>(&self, reference: &str) -> Result<Option<T>, Problem> {
        let reply = self.request(Method::GET, &self.url(&format!("manifests/{reference}"))?, MANIFEST_TYPES).await?;
        let asked = format!("the manifest {reference}");
        match reply.status {
            StatusCode::OK => {
                let json: serde_json::Value =
                    serde_json::from_slice(&reply.body).map_err(|_| self.malformed(&asked))?;
                Ok(T::deserialize(json).ok())
            }
            StatusCode::NOT_FOUND => Ok(None),
            _ => Err(self.refusal(&asked, &reply)),
        }
    }

    fn bounded<T>(&self, image: &Digest, entries: impl Iterator<Item = T>) -> Result<Vec<T>, Problem> {
        let entries: Vec<_> = entries.collect();
        if entries.len() > MAX_ENTRIES { Err(self.too_many(image)) } else { Ok(entries) }
    }

    fn too_many(&self, image: &Digest) -> Problem {
        self.problem(format!("{image} has more than {MAX_ENTRIES} signatures"), "delete the old ones")
    }
}

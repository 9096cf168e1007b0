//! Where cosign keeps a digest's signatures: under a `.sig` tag, or as referrers, which have a tag to fall back on.

use http::{Method, StatusCode};
use url::Url;

use super::cosign::PublicKeys;
use super::repository::Repository;
use super::requests::{Expected, redirect_target};
use crate::model::{Digest, Problem, RawJson, Unpullable};

const PAYLOAD: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
const SIGNATURE: &str = "dev.cosignproject.cosign/signature";
/// Of one digest: its signatures, the referrers that may hold one, and the pages that list those.
const MAX_ENTRIES: usize = 200;

/// Some registries and clients give the type of the empty configuration in its place.
fn may_be_a_signature(kind: &str) -> bool {
    kind.is_empty() || ["sigstore", "cosign", "oci.empty", "oci.image.config"].iter().any(|word| kind.contains(word))
}

/// Adds the referrers that may be signatures, up to one past the limit. False if `body` is no index.
fn add_referrers(body: &[u8], referrers: &mut Vec<Digest>) -> bool {
    let Some([listed]) = RawJson::new(body).fields(["manifests"]) else { return false };
    let is_list = listed.each_item(|entry| {
        if referrers.len() <= MAX_ENTRIES
            && let Some([digest, kind]) = entry.fields(["digest", "artifactType"])
            && may_be_a_signature(&kind.text().unwrap_or_default())
        {
            referrers.extend(digest.text().and_then(|digest| digest.parse().ok()));
        }
    });
    is_list || listed.is_null() || listed.is_absent()
}

/// GHCR has no referrers API, and redirects the request to a page of GitHub's web site.
fn is_referrers_api(url: &Url) -> bool {
    url.path().contains("/referrers/")
}

/// The search for one digest's signature.
struct Search<'a> {
    repository: &'a Repository,
    image: &'a Digest,
    keys: &'a PublicKeys,
    /// How many signatures have been read.
    read: usize,
}

impl Repository {
    /// A registry that fails is an error, never "not signed": an older tag would win by it.
    pub(super) async fn is_signed(&self, image: &Digest, keys: &PublicKeys) -> Result<bool, Problem> {
        let mut search = Search { repository: self, image, keys, read: 0 };
        let tag = format!("{}-{}", image.algorithm(), image.hex());
        if search.finds_in(&search.under_tag(&format!("{tag}.sig")).await?).await? {
            return Ok(true);
        }
        let (mut referrers, failure) = match search.referrers().await {
            Ok(referrers) => (referrers, None),
            Err(problem) => (Vec::new(), Some(problem)),
        };
        if referrers.is_empty() {
            add_referrers(&search.under_tag(&tag).await?, &mut referrers);
        }
        if referrers.len() > MAX_ENTRIES {
            return Err(search.too_many());
        }
        for referrer in referrers {
            if search.finds_in(&search.manifest(referrer.as_str(), &[StatusCode::NOT_FOUND]).await?).await? {
                return Ok(true);
            }
        }
        failure.map_or(Ok(false), Err)
    }
}

impl Search<'_> {
    /// None if the registry has no such API.
    async fn referrers(&self) -> Result<Vec<Digest>, Problem> {
        let mut url = self.repository.url(&format!("referrers/{}", self.image))?;
        let mut referrers = Vec::new();
        let asked = format!("the list of referrers of {}", self.image);
        for page in 0..MAX_ENTRIES {
            let reply =
                self.repository.request_following(is_referrers_api, Method::GET, &url, Expected::MANIFEST).await?;
            match reply.status.as_u16() {
                200 => {}
                400 | 404..=406 | 501 if page == 0 => return Ok(referrers),
                _ if page == 0 && redirect_target(&reply).is_some() => return Ok(referrers),
                _ => return Err(self.repository.refusal(&asked, &reply)),
            }
            if !add_referrers(&reply.body, &mut referrers) {
                return Err(self.repository.malformed(&asked));
            }
            // Only the query is taken, so that the token follows no link to another place.
            match reply.next_link().and_then(|link| link.split_once('?')) {
                Some((_, query)) if referrers.len() <= MAX_ENTRIES => url.set_query(Some(query)),
                _ => return Ok(referrers),
            }
        }
        Err(self.too_many())
    }

    /// Whether a layer of this manifest is our signature. Anyone who may push can put anything there.
    async fn finds_in(&mut self, manifest: &[u8]) -> Result<bool, Problem> {
        let layers = RawJson::new(manifest).get("layers").items(MAX_ENTRIES + 1).unwrap_or_default();
        if layers.len() > MAX_ENTRIES {
            return Err(self.too_many());
        }
        // The newest is the likeliest to be by the present key.
        for layer in layers.into_iter().rev() {
            let Some([kind, digest, annotations]) = layer.fields(["mediaType", "digest", "annotations"]) else {
                continue;
            };
            let Some(digest) = digest.text().and_then(|digest| digest.parse().ok()) else { continue };
            let is_ours = match annotations.get(SIGNATURE).text() {
                Some(signature) if kind.is(PAYLOAD) => {
                    self.keys.signed_payload(&self.blob(&digest).await?, &signature, self.image)
                }
                _ if kind.text().is_some_and(|kind| kind.starts_with(BUNDLE)) => {
                    self.keys.signed_bundle(&self.blob(&digest).await?, self.image)
                }
                _ => false,
            };
            if is_ours {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Empty if it has been cleaned up.
    async fn blob(&mut self, digest: &Digest) -> Result<Vec<u8>, Problem> {
        self.read += 1;
        if self.read > MAX_ENTRIES {
            return Err(self.too_many());
        }
        match self.repository.blob(digest, Expected::BLOB).await {
            Ok(body) => Ok(body),
            Err(unread) if unread.unpullable == Some(Unpullable::Incomplete) => Ok(Vec::new()),
            Err(unread) => Err(unread.problem),
        }
    }

    /// Artifactory answers 403 for such a tag if it is missing. The same login has just read the image's digest.
    async fn under_tag(&self, tag: &str) -> Result<Vec<u8>, Problem> {
        self.manifest(tag, &[StatusCode::NOT_FOUND, StatusCode::FORBIDDEN]).await
    }

    /// Empty if the status is among `missing`.
    async fn manifest(&self, reference: &str, missing: &[StatusCode]) -> Result<Vec<u8>, Problem> {
        let url = self.repository.url(&format!("manifests/{reference}"))?;
        let reply = self.repository.request(Method::GET, &url, Expected::MANIFEST).await?;
        let asked = format!("the manifest {reference}");
        match reply.status {
            StatusCode::OK if RawJson::new(&reply.body).is_valid() => Ok(reply.body),
            StatusCode::OK => Err(self.repository.malformed(&asked)),
            status if missing.contains(&status) => Ok(Vec::new()),
            _ => Err(self.repository.refusal(&asked, &reply)),
        }
    }

    fn too_many(&self) -> Problem {
        let cause = format!("{} is past the limit of {MAX_ENTRIES} signatures", self.image);
        self.repository.problem(cause, "delete the old ones")
    }
}

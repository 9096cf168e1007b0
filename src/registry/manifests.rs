//! From a tag to its digest, and from a digest to platforms and build times. What a digest names never changes, so it is read once.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::{Method, StatusCode};
use quick_cache::Weighter;

use super::documents::{self, Configuration, MAX_INDEX_ENTRIES, Manifest, has_digest, is_schema_1, signed_payload};
use super::repository::Repository;
use super::requests::Expected;
use crate::model::{Build, Digest, Platform, Problem, Pulled, Tag, Unpullable, Variant};
use crate::runtime::Cache;

/// Indexes, one in the other.
const MAX_NESTING: usize = 4;
/// Configurations that are kept.
const REMEMBERED: usize = 50_000;
/// About what a manifest takes in memory, and each entry of an index too.
const ENTRY_BYTES: usize = 300;
const MANIFEST_CACHE_BYTES: u64 = 64 << 20;

/// Keyed by digest alone: the content is checked against it, and whoever asks has just been given that digest by the registry.
pub(super) struct Contents {
    manifests: Cache<Digest, Arc<Manifest>, BySize>,
    configurations: Cache<Digest, Configuration>,
}

impl Default for Contents {
    fn default() -> Self {
        Self {
            manifests: Cache::with_weighter(REMEMBERED, MANIFEST_CACHE_BYTES, BySize),
            configurations: Cache::new(REMEMBERED),
        }
    }
}

#[derive(Clone)]
struct BySize;

impl Weighter<Digest, Arc<Manifest>> for BySize {
    fn weight(&self, _: &Digest, manifest: &Arc<Manifest>) -> u64 {
        let entries = if let Manifest::Index(entries) = &**manifest { entries.len() } else { 0 };
        ((1 + entries) * ENTRY_BYTES) as u64
    }
}

/// Why the content of a digest is not to be had.
pub(super) struct Unread {
    pub problem: Problem,
    /// Set if the answer is about this content, where the others are about the registry or our login.
    pub unpullable: Option<Unpullable>,
}

impl From<Problem> for Unread {
    fn from(problem: Problem) -> Self {
        Self { problem, unpullable: None }
    }
}

/// What a status says of the manifest or the blob that was asked for. `missing` is what its absence means.
fn unpullable(status: StatusCode, missing: Unpullable) -> Option<Unpullable> {
    match status {
        StatusCode::NOT_FOUND | StatusCode::GONE => Some(missing),
        // Harbor, for an image that is vulnerable, not yet scanned or not signed.
        StatusCode::PRECONDITION_FAILED => Some(Unpullable::Blocked),
        _ => None,
    }
}

impl Repository {
    /// One HEAD, which costs no pull quota.
    pub(super) async fn digest(&self, tag: &Tag) -> Result<Pulled<Digest>, Problem> {
        let url = self.url(&format!("manifests/{tag}"))?;
        let asked = format!("the manifest of {tag}");
        let head = self.request(Method::HEAD, &url, Expected::MANIFEST).await?;
        match (head.status.as_u16(), head.header("docker-content-digest").and_then(|digest| digest.parse().ok())) {
            (200, Some(digest)) => return Ok(Ok(digest)),
            // Some registries answer HEAD wrongly, or without the digest.
            (200 | 400 | 404 | 405 | 501, _) => {}
            _ => {
                let why = unpullable(head.status, Unpullable::NoManifest);
                return why.map(Err).ok_or_else(|| self.refusal(&asked, &head));
            }
        }
        let reply = self.request(Method::GET, &url, Expected::MANIFEST).await?;
        match reply.status {
            StatusCode::OK if Manifest::parse(&reply.body).is_some() => Ok(Ok(Digest::of(&reply.body))),
            StatusCode::OK => Err(self.malformed(&asked)),
            status => unpullable(status, Unpullable::NoManifest).map(Err).ok_or_else(|| self.refusal(&asked, &reply)),
        }
    }

    /// With no `wanted` platforms, the first image stands for all.
    pub(super) async fn build(
        &self,
        digest: Digest,
        wanted: &[Platform],
        contents: &Contents,
    ) -> Result<Pulled<Arc<Build>>, Problem> {
        match self.read_build(digest, wanted, contents).await {
            Ok(build) => Ok(Ok(Arc::new(build))),
            Err(Unread { unpullable: Some(why), .. }) => Ok(Err(why)),
            Err(Unread { problem, .. }) => Err(problem),
        }
    }

    async fn read_build(&self, digest: Digest, wanted: &[Platform], contents: &Contents) -> Result<Build, Unread> {
        let fits = |built: &Platform| {
            (wanted.is_empty() && built.os != "unknown") || wanted.iter().any(|platform| platform.accepts(built))
        };
        let mut build = Build { digest: digest.clone(), variant: None, platforms: Vec::new() };
        // The next is the last. Each has the platform that an index declares for it, and the number of indexes around it.
        let mut pending: Vec<(Digest, Option<Platform>, usize)> = vec![(digest, None, 0)];
        let mut listed = 0;
        while let Some((digest, declared, nesting)) = pending.pop() {
            if let Some(platform) = declared.as_ref().filter(|platform| !fits(platform)) {
                build.platforms.extend((platform.os != "unknown").then(|| platform.clone()));
                continue;
            }
            let manifest = self.manifest(&digest, contents).await?;
            let id = match &*manifest {
                Manifest::Image(id) => id,
                Manifest::Other => continue,
                Manifest::Index(entries) if nesting < MAX_NESTING && listed + entries.len() <= MAX_INDEX_ENTRIES => {
                    listed += entries.len();
                    for (child, platform) in entries.iter().rev() {
                        pending.push((child.clone(), platform.clone().or_else(|| declared.clone()), nesting + 1));
                    }
                    continue;
                }
                Manifest::Index(_) | Manifest::TooLong => return Err(self.index_past_limit(&build.digest).into()),
            };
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

    fn index_past_limit(&self, index: &Digest) -> Problem {
        self.problem(
            format!("the index {index} is past the limit of {MAX_INDEX_ENTRIES} entries or {MAX_NESTING} levels"),
            "exclude its tag with `ignore-tags`",
        )
    }

    async fn manifest(&self, digest: &Digest, contents: &Contents) -> Result<Arc<Manifest>, Unread> {
        enum NotKept {
            Unread(Unread),
            /// Nothing ties this schema 1 answer to the digest, so it holds only for this repository and this cycle.
            Unchecked,
        }
        let fetch = async {
            let path = format!("manifests/{digest}");
            let body = self.unchecked_content(&path, Expected::MANIFEST).await.map_err(NotKept::Unread)?;
            let manifest = if has_digest(&body, digest) {
                Manifest::parse(&body).ok_or_else(|| self.malformed(&format!("the manifest {digest}")))
            } else if !is_schema_1(&body) {
                Err(self.wrong_digest(&path))
            } else if signed_payload(&body).is_some_and(|signed| has_digest(&signed, digest) && is_schema_1(&signed)) {
                Ok(Manifest::Other)
            } else {
                return Err(NotKept::Unchecked);
            };
            manifest.map(Arc::new).map_err(|problem| NotKept::Unread(problem.into()))
        };
        match contents.manifests.get_or_insert_async(digest, fetch).await {
            Ok(manifest) => Ok(manifest),
            Err(NotKept::Unchecked) => Ok(Arc::new(Manifest::Other)),
            Err(NotKept::Unread(unread)) => Err(unread),
        }
    }

    async fn configuration(&self, digest: &Digest, contents: &Contents) -> Result<Configuration, Unread> {
        let fetch = async {
            let configuration = Configuration::parse(&self.blob(digest, Expected::CONFIGURATION).await?);
            Ok(configuration.ok_or_else(|| self.malformed(&format!("the configuration {digest}")))?)
        };
        contents.configurations.get_or_insert_async(digest, fetch).await
    }

    /// Not kept between cycles, since they can be large and are needed once.
    pub(super) async fn labels(&self, configuration: &Digest) -> Result<BTreeMap<String, String>, Problem> {
        let body = self.blob(configuration, Expected::CONFIGURATION).await.map_err(|unread| unread.problem)?;
        Ok(documents::labels(&body))
    }

    /// Checked against its digest.
    pub(super) async fn blob(&self, digest: &Digest, expected: Expected) -> Result<Vec<u8>, Unread> {
        let path = format!("blobs/{digest}");
        let body = self.unchecked_content(&path, expected).await?;
        if has_digest(&body, digest) { Ok(body) } else { Err(self.wrong_digest(&path).into()) }
    }

    async fn unchecked_content(&self, path: &str, expected: Expected) -> Result<Vec<u8>, Unread> {
        let reply = self.request(Method::GET, &self.url(path)?, expected).await?;
        if reply.status == StatusCode::OK {
            return Ok(reply.body);
        }
        let unpullable = unpullable(reply.status, Unpullable::Incomplete);
        Err(Unread { problem: self.refusal(path, &reply), unpullable })
    }
}

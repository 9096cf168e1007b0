//! What a registry has said about one image or chart, and what a strategy may still need to hear.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;

use super::{Digest, Platform, Tag};

/// A policy's ordering, and what of the current tag bears on it.
type Order = (String, String);

/// A repository's whole tag list. Each order of it is worked out once for all who ask for that order.
#[derive(Debug, Default)]
pub struct TagList {
    by_text: Vec<Tag>,
    /// Few registries tell.
    pushed: HashMap<Tag, Timestamp>,
    /// Of a chart in an index. A registry must be asked for each.
    releases: HashMap<Tag, Release>,
    /// Of a chart: the version that says whether the chart itself is deprecated.
    pub highest: Option<Tag>,
    rankings: Mutex<HashMap<Order, Arc<[Tag]>>>,
}

impl TagList {
    pub fn new(tags: impl IntoIterator<Item = Tag>, pushed: HashMap<Tag, Timestamp>) -> Self {
        let mut by_text: Vec<Tag> = tags.into_iter().collect();
        by_text.sort_unstable();
        by_text.dedup();
        Self { by_text, pushed, ..Self::default() }
    }

    pub fn of_chart(versions: Vec<Tag>, highest: Option<Tag>, releases: HashMap<Tag, Release>) -> Self {
        Self { releases, highest, ..Self::new(versions, HashMap::new()) }
    }

    pub fn count(&self) -> usize {
        self.by_text.len()
    }

    pub fn contains(&self, tag: &Tag) -> bool {
        self.by_text.binary_search(tag).is_ok()
    }

    /// Greatest text first.
    pub fn descending(&self) -> impl Iterator<Item = &Tag> + Clone {
        self.by_text.iter().rev()
    }

    pub fn pushed(&self, tag: &Tag) -> Option<Timestamp> {
        self.pushed.get(tag).copied()
    }

    pub fn ranked(&self, order: Order, rank: impl FnOnce(&Self) -> Arc<[Tag]>) -> Arc<[Tag]> {
        self.rankings.lock().unwrap_or_else(PoisonError::into_inner).entry(order).or_insert_with(|| rank(self)).clone()
    }
}

/// What a tag points at, as far as the wanted platforms go.
#[derive(Debug, Clone)]
pub struct Build {
    /// Of the top manifest: the index, for a multi-platform image.
    pub digest: Digest,
    /// The newest of the images that fit a wanted platform.
    pub variant: Option<Variant>,
    /// Every platform that it is built for.
    pub platforms: Vec<Platform>,
}

/// One image for one platform.
#[derive(Debug, Clone)]
pub struct Variant {
    /// The digest of its configuration, which identifies it under any manifest.
    pub id: Digest,
    pub created: Option<Timestamp>,
}

/// Why one tag cannot be pulled from a registry that otherwise works.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unpullable {
    NoManifest,
    /// A manifest or a configuration that it names is missing.
    Incomplete,
    /// By a policy of the registry.
    Blocked,
}

impl fmt::Display for Unpullable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoManifest => "the registry has no manifest for it",
            Self::Incomplete => "the registry lacks a part of it",
            Self::Blocked => "a policy of the registry blocks it (412)",
        })
    }
}

/// What a repository says of one version of a chart.
#[derive(Debug, Clone, Default)]
pub struct Release {
    pub created: Option<Timestamp>,
    /// All versions have about this time, so it is when the repository was last indexed.
    pub is_stamped_anew: bool,
    pub app_version: Option<Arc<str>>,
    pub is_deprecated: bool,
    pub is_removed: bool,
}

/// What the registry has under a tag.
pub type Pulled<T> = Result<T, Unpullable>;

#[derive(Debug, Default)]
pub struct Facts {
    pub tags: Option<Arc<TagList>>,
    pub digests: HashMap<Tag, Pulled<Digest>>,
    pub builds: HashMap<Tag, Pulled<Arc<Build>>>,
    /// Whether each is signed by the rule's key.
    pub signatures: HashMap<Digest, bool>,
    /// `None` for a tag that holds no chart.
    pub releases: HashMap<Tag, Option<Release>>,
}

/// A fact that must be added before a choice can be made.
#[derive(Debug, PartialEq, Eq)]
pub enum Need {
    Tags,
    Digest(Tag),
    Builds(Vec<Tag>),
    Signature(Digest),
    Release(Tag),
}

fn borrowed<T>(pulled: &Pulled<T>) -> Pulled<&T> {
    pulled.as_ref().map_err(|why| *why)
}

impl Facts {
    pub fn tags(&self) -> Result<&TagList, Need> {
        self.tags.as_deref().ok_or(Need::Tags)
    }

    pub fn digest(&self, tag: &Tag) -> Result<Pulled<&Digest>, Need> {
        match (self.builds.get(tag), self.digests.get(tag)) {
            (Some(build), _) => Ok(borrowed(build).map(|build| &build.digest)),
            (None, Some(digest)) => Ok(borrowed(digest)),
            (None, None) => Err(Need::Digest(tag.clone())),
        }
    }

    pub fn build(&self, tag: &Tag) -> Result<Pulled<&Build>, Need> {
        let build = self.builds.get(tag).ok_or_else(|| Need::Builds(vec![tag.clone()]))?;
        Ok(borrowed(build).map(Arc::as_ref))
    }

    /// Of a build that has been read.
    pub fn variant(&self, tag: &Tag) -> Option<&Variant> {
        self.builds.get(tag)?.as_ref().ok()?.variant.as_ref()
    }

    pub fn release(&self, version: &Tag) -> Result<Option<&Release>, Need> {
        if let Some(listed) = self.tags()?.releases.get(version) {
            return Ok(Some(listed));
        }
        self.releases.get(version).map(Option::as_ref).ok_or_else(|| Need::Release(version.clone()))
    }

    pub fn is_signed(&self, digest: &Digest) -> Result<bool, Need> {
        self.signatures.get(digest).copied().ok_or_else(|| Need::Signature(digest.clone()))
    }

    /// A listing can lag or omit, so only the manifest's absence counts as gone.
    pub fn is_gone(&self, tag: &Tag) -> Result<bool, Need> {
        if !self.builds.contains_key(tag) && self.tags()?.contains(tag) {
            return Ok(false);
        }
        Ok(self.digest(tag)? == Err(Unpullable::NoManifest))
    }

    /// The tags that were found to have a manifest which cannot be pulled.
    pub fn unpullable(&self) -> BTreeMap<&Tag, Unpullable> {
        let digests = self.digests.iter().filter_map(|(tag, digest)| Some((tag, *digest.as_ref().err()?)));
        let builds = self.builds.iter().filter_map(|(tag, build)| Some((tag, *build.as_ref().err()?)));
        digests.chain(builds).filter(|(_, why)| *why != Unpullable::NoManifest).collect()
    }
}

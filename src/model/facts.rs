//! What a registry has said about one image, and what a strategy may still need to hear.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;

use super::{Digest, Platform, Tag};

/// A policy's ordering, and whether the current tag is one bare number.
type Order = (String, bool);

/// A repository's whole tag list. Each order of it is worked out once for all who ask for that order.
#[derive(Debug, Default)]
pub struct TagList {
    by_text: Vec<Tag>,
    /// Few registries tell.
    pushed: HashMap<String, Timestamp>,
    rankings: Mutex<HashMap<Order, Arc<[Tag]>>>,
}

impl TagList {
    /// Names that do not fit the tag grammar are dropped.
    pub fn new<S: AsRef<str>>(names: impl IntoIterator<Item = S>, pushed: HashMap<String, Timestamp>) -> Self {
        let mut by_text: Vec<Tag> = names.into_iter().filter_map(|name| name.as_ref().parse().ok()).collect();
        by_text.sort_unstable();
        by_text.dedup();
        Self { by_text, pushed, rankings: Mutex::default() }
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
        self.pushed.get(tag.as_str()).copied()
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

/// In the maps, `None` means that the registry has no such manifest.
#[derive(Debug, Default)]
pub struct Facts {
    pub tags: Option<Arc<TagList>>,
    pub digests: HashMap<Tag, Option<Digest>>,
    pub builds: HashMap<Tag, Option<Arc<Build>>>,
    /// Whether each is signed by the rule's key.
    pub signatures: HashMap<Digest, bool>,
}

/// A fact that must be added before a choice can be made.
#[derive(Debug, PartialEq, Eq)]
pub enum Need {
    Tags,
    Digest(Tag),
    Builds(Vec<Tag>),
    Signature(Digest),
}

impl Facts {
    pub fn tags(&self) -> Result<&TagList, Need> {
        self.tags.as_deref().ok_or(Need::Tags)
    }

    pub fn digest(&self, tag: &Tag) -> Result<Option<&Digest>, Need> {
        match (self.builds.get(tag), self.digests.get(tag)) {
            (Some(build), _) => Ok(build.as_ref().map(|build| &build.digest)),
            (None, Some(digest)) => Ok(digest.as_ref()),
            (None, None) => Err(Need::Digest(tag.clone())),
        }
    }

    pub fn build(&self, tag: &Tag) -> Result<Option<&Build>, Need> {
        self.builds.get(tag).map(Option::as_deref).ok_or_else(|| Need::Builds(vec![tag.clone()]))
    }

    /// Of a build that has been read.
    pub fn variant(&self, tag: &Tag) -> Option<&Variant> {
        self.builds.get(tag)?.as_ref()?.variant.as_ref()
    }

    pub fn is_signed(&self, digest: &Digest) -> Result<bool, Need> {
        self.signatures.get(digest).copied().ok_or_else(|| Need::Signature(digest.clone()))
    }

    /// A listing can lag or omit, so only the manifest's absence counts as gone.
    pub fn is_gone(&self, tag: &Tag) -> Result<bool, Need> {
        match self.builds.get(tag) {
            Some(build) => Ok(build.is_none()),
            None => Ok(!self.tags()?.contains(tag) && self.digest(tag)?.is_none()),
        }
    }
}

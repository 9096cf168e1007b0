//! Where a Helm source's layers name an image, and which keys there hold its version.

use std::collections::BTreeSet;

use super::helm_names::{NAME_KEYS, is_in_updater_rule, name_keys_beside, names};
use super::value_index::{self, Word};
use crate::model::{Application, ImageName, Kind, Version, split_reference};
use crate::rules::{ImageRule, Rule, RuleEntry};
use crate::source::Stack;
use crate::yaml::KeyPath;

/// Keys that hold a name, each with the keys that may hold its tag.
const SHAPES: [(&str, &[&str]); 5] = [
    ("repository", &["tag"]),
    ("repo", &["tag"]),
    ("name", &["tag"]),
    ("image", &["tag", "imageTag", "imageVersion"]),
    ("imageName", &["imageTag", "tag"]),
];
/// The same for the endings of keys with one stem, such as `proxyImage` and `proxyImageTag`.
const ENDINGS: [(&str, &[&str]); 2] = [("Image", &["ImageTag", "Tag", "ImageVersion"]), ("Repository", &["Tag"])];

/// A key that holds an image's version.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum VersionKey {
    Tag(KeyPath),
    /// A whole `name:tag` string.
    Whole(KeyPath),
}

impl VersionKey {
    pub(super) fn key(&self) -> &KeyPath {
        let (Self::Tag(key) | Self::Whole(key)) = self;
        key
    }

    /// The tag and digest that the layers have there, as they are spelt.
    pub(super) fn text<'s>(&self, stack: &'s Stack) -> &'s str {
        let text = stack.text(self.key()).unwrap_or_default();
        if matches!(self, Self::Whole(_)) { split_reference(text).1 } else { text }
    }
}

/// An image, and what the Application says about it besides its layers.
pub(super) struct WantedImage<'a> {
    pub app: &'a Application,
    pub rule: ImageRule<'a>,
    pub live: &'a [Version],
    /// All of the Application's rules, this one among them.
    pub entries: &'a [RuleEntry],
}

/// Where the layers name an image.
#[derive(Default, Clone)]
pub(super) struct Mentions {
    pub version_keys: BTreeSet<VersionKey>,
    /// Also true for a name that has no tag key beside it.
    pub any: bool,
    /// A key that names it and has no tag key beside it.
    pub lone_name: Option<KeyPath>,
}

impl WantedImage<'_> {
    /// Whether the layers give this image's name at `key`.
    pub(super) fn is_at(&self, stack: &Stack, key: &KeyPath) -> bool {
        names(self.app, stack, key, self.rule.image)
    }

    /// Whether some key beside `key` gives this image's name.
    pub(super) fn is_beside(&self, stack: &Stack, key: &KeyPath) -> bool {
        let usual = NAME_KEYS.iter().filter_map(|name| key.sibling(name));
        usual.chain(name_keys_beside(key)).any(|name_key| self.is_at(stack, &name_key))
    }

    pub(super) fn annotated_key(&self) -> Option<VersionKey> {
        let keys = &self.rule.helm;
        keys.spec.clone().map(VersionKey::Whole).or_else(|| keys.tag.clone().map(VersionKey::Tag))
    }

    pub(super) fn other_rules(&self) -> impl Iterator<Item = ImageRule<'_>> {
        self.entries
            .iter()
            .filter_map(|entry| entry.rule.as_ref().ok()?.for_image())
            .filter(|rule| rule.image != self.rule.image)
    }

    /// The Application's other images: those that are listed or live.
    pub(super) fn other_images(&self) -> impl Iterator<Item = ImageName> {
        let listed = self.entries.iter().filter(|entry| entry.kind == Kind::Image).map(|entry| entry.spelled.as_str());
        let all = listed.chain(self.app.live_images().map(|(name, _)| name));
        all.filter_map(|name| name.parse().ok()).filter(|image| image != self.rule.image)
    }

    /// Whether the rule is in the Application's own annotations, and so was meant for it.
    pub(super) fn is_listed_on_application(&self) -> bool {
        let is_ours = |entry: &&RuleEntry| {
            entry.rule.as_ref().ok().and_then(Rule::for_image).is_some_and(|rule| rule.image == self.rule.image)
        };
        self.entries.iter().filter(is_ours).any(|entry| entry.resource.is_none())
    }

    /// Whether more than a resource's pattern says that the image is this Application's.
    pub(super) fn is_known_to_be_used(&self) -> bool {
        !self.live.is_empty() || self.rule.force || self.is_listed_on_application()
    }

    /// Whether the image runs with this tag.
    pub(super) fn runs_tag_of(&self, version: &Version) -> bool {
        self.live.iter().any(|live| live.tag == version.tag)
    }

    /// Whether this version runs, digest included, and no other.
    pub(super) fn runs_only(&self, version: &Version) -> bool {
        // A chart that is given a digest often leaves the tag out.
        let is_it = |live: &Version| live == version || (live.tag.is_none() && live.digest == version.digest);
        !version.is_empty() && !self.live.is_empty() && self.live.iter().all(|live| !live.is_empty() && is_it(live))
    }

    pub(super) fn mentions(&self, stack: &Stack) -> Mentions {
        let mut mentions = Mentions::default();
        let keys: BTreeSet<_> =
            value_index::keys(stack, Word::Name(self.rule.image.last_segment())).into_iter().collect();
        for key in keys.into_iter().filter(|key| !is_in_updater_rule(key) && self.is_at(stack, key)) {
            let (name, rest) = split_reference(stack.text(&key).unwrap_or_default());
            // A bare word is often something else: `name: redis`, or the address `redis:6379`.
            let surely_an_image = name.contains('/') || key.to_string().to_lowercase().contains("image");
            let version_key = if rest.is_empty() {
                let runs_without_tag = key.last_key() == Some("image") && self.live.iter().any(Version::is_empty);
                let tag = tag_beside(stack, &key, surely_an_image).map(|tag| VersionKey::Tag(stack.key_in_force(&tag)));
                tag.or_else(|| runs_without_tag.then(|| VersionKey::Whole(stack.key_in_force(&key))))
            } else {
                let is_version = rest.parse::<Version>().is_ok() || (rest.contains("{{") && stack.is_from_chart(&key));
                (surely_an_image && is_version).then(|| VersionKey::Whole(stack.key_in_force(&key)))
            };
            mentions.any |= version_key.is_some() || surely_an_image;
            if version_key.is_none() && surely_an_image {
                mentions.lone_name = Some(key);
            }
            mentions.version_keys.extend(version_key);
        }
        mentions.any |= self.rule.helm.name.as_ref().is_some_and(|key| self.is_at(stack, key));
        mentions
    }
}

fn tag_beside(stack: &Stack, name_key: &KeyPath, surely_an_image: bool) -> Option<KeyPath> {
    let name = name_key.last_key()?;
    let mut tags: Vec<String> = Vec::new();
    if let Some((_, known)) = SHAPES.iter().find(|(shape, _)| name == *shape) {
        tags.extend(known.iter().map(|&tag| tag.to_owned()));
        // Beside a bare word or a repository of another kind, `version` may be anything's.
        if name_key.to_string().to_lowercase().contains("image") {
            tags.push("version".to_owned());
        }
    }
    for (ending, known) in ENDINGS {
        if let Some(stem) = name.strip_suffix(ending) {
            tags.extend(known.iter().map(|tag| format!("{stem}{tag}")));
        }
    }
    let is_written = |key: &KeyPath| stack.near(key).any(|layer| layer.has(key));
    let present = tags.iter().filter_map(|tag| name_key.sibling(tag)).find(is_written);
    if present.is_none() && name == "repository" && surely_an_image { name_key.sibling("tag") } else { present }
}

//! Which keys of a Helm source hold an image: the annotated ones, or those found by the image's name.

use std::collections::BTreeSet;

use crate::model::{Application, Code, ImageName, Problem, Version, hide_logins, split_reference};
use crate::rules::Rule;
use crate::source::{Body, Stack};
use crate::yaml::{KeyPath, Step};

/// Keys that hold a name, each with the keys that may hold its tag.
const SHAPES: [(&str, &[&str]); 5] = [
    ("repository", &["tag"]),
    ("repo", &["tag"]),
    ("name", &["tag"]),
    ("image", &["tag", "imageTag"]),
    ("imageName", &["imageTag"]),
];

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
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyOrigin {
    Annotated,
    Discovered,
    Default,
}

/// An image, and what the Application says about it besides its layers.
pub(super) struct WantedImage<'a> {
    pub app: &'a Application,
    pub rule: &'a Rule,
    pub live: &'a [Version],
}

/// Where the layers name an image.
#[derive(Default)]
pub(super) struct Mentions {
    pub version_keys: BTreeSet<VersionKey>,
    /// Also true for a name that has no tag key beside it.
    pub any: bool,
}

/// The registry that a key beside `key` supplies.
pub(super) fn registry_beside<'s>(stack: &'s Stack, key: &KeyPath) -> Option<&'s str> {
    stack.text(&key.sibling("registry")?).map(|host| host.trim_end_matches('/'))
}

/// The name that `key` gives, with the registry beside it and without any tag.
pub(super) fn name_at(stack: &Stack, key: &KeyPath) -> Option<String> {
    let name = split_reference(stack.text(key)?).0;
    Some(registry_beside(stack, key).map_or_else(|| name.to_owned(), |host| format!("{host}/{name}")))
}

/// The same for a message. A URL with a login is shown whole, since cut at its `@` it would keep the password.
fn shown_name_at(stack: &Stack, key: &KeyPath) -> Option<String> {
    let text = stack.text(key)?;
    let hidden = hide_logins(text);
    if hidden == text { name_at(stack, key).map(|name| hide_logins(&name)) } else { Some(hidden) }
}

impl WantedImage<'_> {
    fn image(&self) -> &ImageName {
        &self.rule.image
    }

    /// Whether the layers give this image's name at `key`.
    pub(super) fn is_at(&self, stack: &Stack, key: &KeyPath) -> bool {
        let Some((name, own)) = name_at(stack, key).zip(stack.text(key)) else { return false };
        let own = split_reference(own).0;
        let with_own_host = own.parse::<ImageName>().is_ok_and(|own| own.has_registry() && own == *self.image());
        // The host may come from a default that we cannot read or do not know. What runs tells.
        let path_alone = || {
            let runs_as_spelt = name.parse::<ImageName>().is_ok_and(|spelt| !self.app.live(&spelt).is_empty());
            own == self.image().path() && !self.live.is_empty() && !runs_as_spelt
        };
        self.image().is(&name) || with_own_host || path_alone()
    }

    pub(super) fn mentions(&self, stack: &Stack) -> Mentions {
        let mut keys = BTreeSet::new();
        let mut consider = |path: &[Step], text: &str| {
            if self.image().ends_like(split_reference(text).0) {
                keys.insert(KeyPath::from(path));
            }
        };
        for layer in &stack.layers {
            match (&layer.body, layer.root()) {
                (Body::Assignment(path, Some(text)), _) => consider(path.steps(), text),
                (_, Some(root)) => root.walk(&mut |path, node| consider(path, node.text().unwrap_or_default())),
                _ => {}
            }
        }
        let mut mentions = Mentions::default();
        for key in keys.into_iter().filter(|key| self.is_at(stack, key)) {
            let (name, rest) = split_reference(stack.text(&key).unwrap_or_default());
            // A bare word is often something else: `name: redis`, or the address `redis:6379`.
            let surely_an_image = name.contains('/') || key.to_string().to_lowercase().contains("image");
            let version_key = if rest.is_empty() {
                tag_beside(stack, &key, surely_an_image).map(VersionKey::Tag)
            } else {
                (surely_an_image && rest.parse::<Version>().is_ok()).then_some(VersionKey::Whole(key))
            };
            mentions.any |= version_key.is_some() || surely_an_image;
            mentions.version_keys.extend(version_key);
        }
        mentions.any |= self.rule.helm.name.as_ref().is_some_and(|key| self.is_at(stack, key));
        mentions
    }

    /// The keys to write, and how they were found.
    pub(super) fn version_keys(
        &self,
        stack: &Stack,
        mentions: &Mentions,
    ) -> Result<(Vec<VersionKey>, KeyOrigin), Problem> {
        let keys = &self.rule.helm;
        if let Some(version_key) = keys.spec.clone().map(VersionKey::Whole).or(keys.tag.clone().map(VersionKey::Tag)) {
            return Ok((vec![version_key], KeyOrigin::Annotated));
        }
        if !mentions.version_keys.is_empty() {
            return Ok((mentions.version_keys.iter().cloned().collect(), KeyOrigin::Discovered));
        }
        let key = KeyPath::of(["image", "tag"]);
        match self.other_owner(stack, &key) {
            None => Ok((vec![VersionKey::Tag(key)], KeyOrigin::Default)),
            Some(other) => Err(Code::UnclearKey.problem(
                format!("no layer names {} beside a tag, and the default key `{key}` belongs to {other}", self.image()),
                format!("name its key with the annotation `{}`", self.rule.annotation("helm.image-tag")),
            )),
        }
    }

    /// The image that `key` evidently belongs to, if that is not this one.
    fn other_owner(&self, stack: &Stack, key: &KeyPath) -> Option<String> {
        let beside = || SHAPES.iter().filter_map(|(name, _)| key.sibling(name));
        if beside().any(|name_key| self.rule.helm.name.as_ref() == Some(&name_key)) {
            return None;
        }
        if beside().filter_map(|name_key| name_at(stack, &name_key)).any(|name| self.image().ends_like(&name)) {
            return None;
        }
        if let Some(name) = beside().find_map(|name_key| shown_name_at(stack, &name_key)) {
            return Some(name);
        }
        let tag = stack.text(key).filter(|tag| !self.live.iter().any(|live| live.to_string() == *tag))?;
        self.app.live_images().find(|(_, runs)| *runs == tag).map(|(name, _)| format!("{name}, which runs as {tag}"))
    }

    /// Whether some key beside `key` gives this image's name.
    pub(super) fn is_beside(&self, stack: &Stack, key: &KeyPath) -> bool {
        SHAPES.iter().filter_map(|(name, _)| key.sibling(name)).any(|name_key| self.is_at(stack, &name_key))
    }
}

fn tag_beside(stack: &Stack, name_key: &KeyPath, surely_an_image: bool) -> Option<KeyPath> {
    let (name, tags) = SHAPES.iter().find(|(name, _)| name_key.last_key() == Some(name))?;
    let written = |key: &KeyPath| {
        stack.layers.iter().any(|layer| match &layer.body {
            Body::Assignment(path, _) => path == key,
            _ => layer.root().is_some_and(|root| root.at(key).is_some()),
        })
    };
    let present = tags.iter().filter_map(|tag| name_key.sibling(tag)).find(written);
    if present.is_none() && *name == "repository" && surely_an_image { name_key.sibling("tag") } else { present }
}

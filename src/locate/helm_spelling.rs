//! Signs that a chart does not take a key as it stands, but builds the image's reference in a way of its own.
//!
//! Only a render can tell what a write to such a key deploys.

use super::helm_names::name_keys_beside;
use super::helm_version::{MovingKey, is_adorned};
use super::keys::{VersionKey, WantedImage};
use crate::model::{Code, Problem, Tag, Version, hide_logins, split_reference};
use crate::source::Stack;
use crate::yaml::KeyPath;

pub(super) struct Spelling<'a> {
    pub wanted_image: &'a WantedImage<'a>,
    pub stack: &'a Stack,
    /// The version that the keys give.
    pub current: &'a Version,
}

impl Spelling<'_> {
    /// Why a write of `keys` might not deploy the new version, if something shows that.
    pub(super) fn doubt(&self, version_keys: &[VersionKey], keys: &[MovingKey]) -> Option<Problem> {
        let at_key = |key: &VersionKey| self.added_text(key).or_else(|| self.split_elsewhere(key));
        version_keys.iter().find_map(at_key).or_else(|| self.pin_elsewhere(keys))
    }

    /// The tag that runs is the key's with a prefix or a suffix.
    fn added_text(&self, version_key: &VersionKey) -> Option<Problem> {
        let (key, text) = (version_key.key(), version_key.text(self.stack));
        let running = || self.wanted_image.live.iter().filter_map(|live| live.tag.as_ref().map(Tag::as_str));
        let (origin, own) = match text.split('@').next() {
            Some(tag) if !tag.is_empty() => (format!("`{key}`"), tag),
            // A `v` is mostly put before the default alone, but a variant's suffix follows any tag.
            _ => (format!("with `{key}` empty, the chart's appVersion"), self.stack.app_version(key)?),
        };
        let is_own = |runs: &str| runs == own || (text.is_empty() && runs.strip_prefix('v') == Some(own));
        if running().any(is_own) {
            return None;
        }
        let runs = running().find(|runs| is_adorned(runs, own))?;
        let cause = format!("{origin} is {own} and the image runs as {runs}, so the chart may add to a new tag too");
        let remedy = format!("set the values so that `{key}` holds the whole tag that runs, and sync");
        Some(Code::UnclearKey.problem(cause, remedy))
    }

    /// The keys do not part the reference at its colon: the name has a version, or the tag a part of the name.
    fn split_elsewhere(&self, version_key: &VersionKey) -> Option<Problem> {
        let Self { wanted_image, stack, .. } = *self;
        match version_key {
            VersionKey::Tag(key) if self.current.is_empty() && version_key.text(stack).contains([':', '/']) => {
                let shown = hide_logins(version_key.text(stack));
                let cause = format!("`{key}` holds `{}`, which is more than a tag", shown.escape_debug());
                let annotation = wanted_image.rule.annotation("helm.image-spec");
                Some(
                    Code::UnclearKey
                        .problem(cause, format!("leave only the tag there, or name the key with `{annotation}`")),
                )
            }
            VersionKey::Tag(key) => {
                let has_version = |name_key: &KeyPath| {
                    let (name, rest) = split_reference(stack.text(name_key).unwrap_or_default());
                    wanted_image.rule.image.ends_like(name) && !rest.is_empty()
                };
                let name_key = name_keys_beside(key).find(has_version)?;
                let shown = hide_logins(stack.text(&name_key)?);
                let cause =
                    format!("`{name_key}` holds `{shown}`, which is more than a name, beside the tag at `{key}`");
                Some(Code::UnclearKey.problem(cause, "leave only the name there, or have that key written instead"))
            }
            // An empty key of another name is mostly the chart's way to override both.
            VersionKey::Whole(key)
                if version_key.text(stack).is_empty()
                    && (stack.text(key).is_some() || key.last_key() == Some("repository")) =>
            {
                let is_in_use = |tag_key: &KeyPath| stack.text(tag_key).is_some() || stack.is_empty_at(tag_key);
                let tag_key = ["tag", "imageTag"].iter().filter_map(|name| key.sibling(name)).find(is_in_use)?;
                let cause =
                    format!("`{key}` holds no tag, and the chart may append `{tag_key}` to one that is put there");
                let annotation = wanted_image.rule.annotation("helm.image-tag");
                Some(Code::UnclearKey.problem(cause, format!("name `{tag_key}` with `{annotation}` instead")))
            }
            VersionKey::Whole(_) => None,
        }
    }

    /// The digest that runs comes from a key that would not move with the tag. One in no layer may be an admission controller's.
    fn pin_elsewhere(&self, keys: &[MovingKey]) -> Option<Problem> {
        let digests = self.wanted_image.live.iter().filter_map(|live| live.digest.as_ref());
        let digests: Vec<_> = digests.filter(|_| self.current.digest.is_none()).collect();
        if digests.is_empty() {
            return None;
        }
        let is_pin = |text: &str| digests.iter().any(|digest| text.ends_with(digest.hex()));
        let mut pins = Vec::new();
        for layer in &self.stack.layers {
            layer.walk(&mut |path, text| pins.extend(is_pin(text).then(|| KeyPath::from(path))));
        }
        let pin = pins.into_iter().find(|pin| self.stack.text(pin).is_some_and(is_pin))?;
        let cause =
            format!("`{pin}` pins the image to the digest that runs, and would not move with `{}`", keys.first()?.key);
        Some(
            Code::UnclearKey
                .problem(cause, "empty that key, or keep the digest in the tag or in a `digest` key beside it"),
        )
    }
}

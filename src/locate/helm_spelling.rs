//! Signs that a chart does not take a key as it stands, but builds the image's reference in a way of its own.
//!
//! Only a render can tell what a write to such a key deploys.

use std::collections::HashSet;

use super::helm_names::name_keys_beside;
use super::helm_version::{MovingKey, is_adorned};
use super::keys::{VersionKey, WantedImage};
use super::value_index::{self, Word};
use crate::model::{Code, Problem, Tag, Version, hide_logins, split_reference};
use crate::source::{LayerValue, Stack};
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
        let at_key = |version_key: &VersionKey| {
            self.added_text(version_key).or_else(|| match version_key {
                VersionKey::Tag(key) => self.split_elsewhere(key),
                VersionKey::Whole(key) => self.appended_tag(key),
            })
        };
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

    /// The name beside a tag has a version of its own, or the tag's key has a part of the name.
    fn split_elsewhere(&self, key: &KeyPath) -> Option<Problem> {
        let Self { wanted_image, stack, current } = *self;
        if let Some(text) = stack.text(key).filter(|text| current.is_empty() && text.contains([':', '/'])) {
            let cause = format!("`{key}` holds `{}`, which is more than a tag", hide_logins(text).escape_debug());
            let annotation = wanted_image.rule.annotation("helm.image-spec");
            let remedy = format!("leave only the tag there, or name the key with `{annotation}`");
            return Some(Code::UnclearKey.problem(cause, remedy));
        }
        let has_version = |name_key: &KeyPath| {
            let (name, rest) = split_reference(stack.text(name_key).unwrap_or_default());
            wanted_image.rule.image.ends_like(name) && !rest.is_empty()
        };
        let name_key = name_keys_beside(key).find(has_version)?;
        let shown = hide_logins(stack.text(&name_key)?);
        let cause = format!("`{name_key}` holds `{shown}`, which is more than a name, beside the tag at `{key}`");
        Some(Code::UnclearKey.problem(cause, "leave only the name there, or have that key written instead"))
    }

    /// A key that is to get the whole reference is for the name alone.
    fn appended_tag(&self, key: &KeyPath) -> Option<Problem> {
        let Self { wanted_image, stack, .. } = *self;
        // An empty key of another name is mostly the chart's way to override both name and tag.
        let is_for_name = match stack.text(key).map(split_reference) {
            Some((name, rest)) => rest.is_empty() && wanted_image.rule.image.ends_like(name),
            None => key.last_key() == Some("repository"),
        };
        if !is_for_name {
            return None;
        }
        let is_in_use = |tag_key: &KeyPath| stack.text(tag_key).is_some() || stack.is_empty_at(tag_key);
        let appended = match ["tag", "imageTag"].iter().filter_map(|name| key.sibling(name)).find(is_in_use) {
            Some(tag_key) => format!("`{tag_key}`"),
            None => wanted_image.live.iter().find_map(|live| live.tag.as_ref())?.to_string(),
        };
        let cause = format!("`{key}` holds no tag, and the chart may append {appended} to one that is put there");
        let annotation = wanted_image.rule.annotation("helm.image-tag");
        Some(Code::UnclearKey.problem(cause, format!("name the tag's key with `{annotation}` instead")))
    }

    /// Whether an image that has no rule runs with this tag too, and no other key could give it that.
    pub(super) fn may_move_another(&self, version_keys: &[VersionKey]) -> bool {
        let Self { wanted_image, stack, current } = *self;
        let Some(tag) = current.tag.as_ref().map(Tag::as_str).filter(|tag| *tag != "latest") else { return false };
        let runs_it = |&(name, runs): &(&str, &str)| runs == tag && !wanted_image.rule.image.is(name);
        let mut others = wanted_image.app.live_images().filter(runs_it).peekable();
        if others.peek().is_none() {
            return false;
        }
        let own: HashSet<_> = version_keys.iter().map(VersionKey::key).collect();
        let is_at_another_key =
            |word| value_index::any_key(stack, word, |key| !own.contains(&key) && gives(stack, &key, tag));
        !is_at_another_key(Word::Name(tag))
            && !is_at_another_key(Word::Version(tag))
            && others.any(|(name, _)| !wanted_image.other_rules().any(|rule| rule.image.is(name)))
    }

    /// The digest that runs comes from a key that would not move with the tag. One in no layer may be an admission controller's.
    fn pin_elsewhere(&self, keys: &[MovingKey]) -> Option<Problem> {
        let digests = self.wanted_image.live.iter().filter_map(|live| live.digest.as_ref());
        let digests: Vec<_> = digests.filter(|_| self.current.digest.is_none()).collect();
        if digests.is_empty() {
            return None;
        }
        let is_pin = |text: &str| digests.iter().any(|digest| text.ends_with(digest.hex()));
        let words = digests.iter().filter_map(|digest| Word::digest(digest.hex()));
        let pins = words.flat_map(|word| value_index::keys(self.stack, word));
        let pin = pins.into_iter().find(|pin| self.stack.text(pin).is_some_and(is_pin))?;
        let cause =
            format!("`{pin}` pins the image to the digest that runs, and would not move with `{}`", keys.first()?.key);
        Some(
            Code::UnclearKey
                .problem(cause, "empty that key, or keep the digest in the tag or in a `digest` key beside it"),
        )
    }
}

/// Whether some layer has this tag at `key`, alone or after a name.
fn gives(stack: &Stack, key: &KeyPath, tag: &str) -> bool {
    let is_it = |text: &str| text == tag || split_reference(text).1 == tag;
    stack.near(key).any(|layer| matches!(layer.value_at(key), LayerValue::Text(text) if is_it(text)))
}

//! An image's version as a Helm source's layers give it, and the keys that move with it: tag, digest and name.

use super::binding::{Form, read_version};
use super::helm_names::{digest_keys_beside, registry_beside};
use super::keys::{VersionKey, WantedImage};
use crate::model::{Code, Digest, Problem, Tag, Version, hide_logins, split_reference};
use crate::source::{Body, LayerValue, Stack, Unread};
use crate::yaml::KeyPath;

/// A key that moves with the image.
pub(super) struct MovingKey {
    pub key: KeyPath,
    pub form: Form,
    /// The key that holds the tag which this one goes with.
    pub tag_key: KeyPath,
    /// What the chart gets from it now.
    pub now: Option<String>,
}

pub(super) struct VersionReader<'a> {
    pub wanted_image: &'a WantedImage<'a>,
    pub stack: &'a Stack,
}

impl VersionReader<'_> {
    /// The version at one key. The keys that make it up are added to `keys`.
    pub(super) fn read(&self, version_key: &VersionKey, keys: &mut Vec<MovingKey>) -> Result<Version, Problem> {
        let (stack, key) = (self.stack, version_key.key());
        let winner = stack.winner(key);
        let failed =
            stack.above(winner.as_ref().map(|(position, _)| *position)).iter().find_map(|layer| match &layer.body {
                Body::Unread(Unread::Failed(problem)) if layer.own_key(key).is_some() => Some(problem),
                _ => None,
            });
        if let Some(problem) = failed {
            return Err(problem.clone());
        }
        let label =
            format!("`{key}` in {}", winner.as_ref().map_or("", |(position, _)| &stack.layers[*position].label));
        if let Some((_, LayerValue::Obstacle(obstacle))) = winner {
            let remedy = format!(
                "point `{}` or `{}` at a key that holds one",
                self.wanted_image.rule.annotation("helm.image-tag"),
                self.wanted_image.rule.annotation("helm.image-spec")
            );
            return Err(Code::UnclearKey.problem(format!("{label} cannot hold a tag: it is {obstacle}"), remedy));
        }
        let misprinted = self.misprinted(key);
        let mut version = match version_key.text(stack) {
            _ if misprinted.is_some() => misprinted.as_ref().and_then(|text| text.parse().ok()).unwrap_or_default(),
            // A chart's default is only overridden, so nothing is lost if it is a template.
            text if text.contains("{{") && stack.is_from_chart(key) => Version::default(),
            text => read_version(text, &label)?,
        };
        if version.is_empty()
            && let Some((_, tag)) = self.stand_in(version_key)
        {
            version.tag = Some(tag);
        }
        let mut pins = self.digests_beside(key)?;
        // A chart that has a key for the digest often uses the tag elsewhere too, where a digest would not fit.
        let empty = key.sibling("digest").filter(|pin| {
            self.wanted_image.rule.policy.pins()
                && pins.is_empty()
                && version.digest.is_none()
                && pin != key
                && stack.is_empty_at(pin)
        });
        pins.extend(empty.map(|pin| (pin, None, Form::Digest(None))));
        let with_digest = version.digest.is_some() || pins.is_empty();
        let form = match version_key {
            VersionKey::Tag(_) => Form::Tag { with_digest },
            VersionKey::Whole(_)
                if self.wanted_image.is_at(stack, key)
                    || (stack.text(key).is_some() && self.runs_by_other_keys(key)) =>
            {
                Form::Reference { name: split_reference(stack.text(key).unwrap_or_default()).0.to_owned(), with_digest }
            }
            VersionKey::Whole(_) => Form::Reference { name: self.spelling_for(key)?, with_digest },
        };
        let tag = self.moving(key.clone(), form, key);
        keys.push(MovingKey { now: misprinted.or(tag.now), ..tag });
        for (pin, digest, form) in pins {
            version.digest = digest;
            keys.push(self.moving(pin, form, key));
        }
        Ok(version)
    }

    fn moving(&self, key: KeyPath, form: Form, tag_key: &KeyPath) -> MovingKey {
        MovingKey { now: self.stack.text(&key).map(str::to_owned), key, form, tag_key: tag_key.clone() }
    }

    /// What the chart makes of an unquoted number, unless it is seen to get the tag right.
    ///
    /// A large number would give no valid tag, so a chart that runs with one converts it.
    fn misprinted(&self, key: &KeyPath) -> Option<String> {
        let printed = self.stack.misprinted(key)?;
        let WantedImage { app, rule, .. } = self.wanted_image;
        let runs = |tag: &str| app.live_images().any(|(name, runs)| runs == tag && rule.image.is(name));
        let is_as_spelt = self.stack.text(key).is_some_and(runs);
        (runs(&printed) || (printed.parse::<Tag>().is_ok() && !is_as_spelt)).then_some(printed)
    }

    /// What an empty tag beside the image's name stands for, and where that comes from.
    pub(super) fn stand_in(&self, version_key: &VersionKey) -> Option<(String, Tag)> {
        let (WantedImage { app, live, .. }, stack, key) = (self.wanted_image, self.stack, version_key.key());
        if matches!(version_key, VersionKey::Whole(_)) || !self.wanted_image.is_beside(stack, key) {
            return None;
        }
        let global = stack.global_for(key);
        let globals = [global.key("image").key("tag"), global.key("imageTag"), global.key("tag")];
        let in_global = globals.iter().filter_map(|key| Some((format!("`{key}`"), stack.text(key)?)));
        let in_chart = stack.app_version(key).map(|text| ("the chart's appVersion".to_owned(), text));
        let candidates: Vec<(String, Tag)> =
            in_global.chain(in_chart).filter_map(|(from, text)| Some((from, text.parse().ok()?))).collect();
        for (from, tag) in &candidates {
            // A template may add or drop a `v`, or add a suffix.
            let bare = tag.as_str().trim_start_matches('v');
            let running = || live.iter().filter_map(|live| live.tag.as_ref());
            let exact = running().find(|runs| *runs == tag);
            if let Some(runs) = exact.or_else(|| running().find(|runs| is_adorned(runs.as_str(), bare))) {
                return Some((from.clone(), runs.clone()));
            }
        }
        // Another tag runs. Either Argo CD has yet to sync this chart, or the chart fills in something else.
        let (from, tag) = candidates.into_iter().next()?;
        let is_synced =
            app.is_settled_at(std::iter::empty()) || app.live_images().any(|(_, runs)| runs == tag.as_str());
        (live.is_empty() || !is_synced).then_some((from, tag))
    }

    /// The non-empty keys beside a tag that pin it, each with the form in which it is written.
    fn digests_beside(&self, key: &KeyPath) -> Result<Vec<(KeyPath, Option<Digest>, Form)>, Problem> {
        let mut pins = Vec::new();
        for pin in digest_keys_beside(self.stack, key).filter(|pin| pin != key) {
            let Some(text) = self.stack.text(&pin) else { continue };
            let forms = [
                (text.to_owned(), None),
                (format!("sha256:{text}"), Some("")),
                (text.replacen('@', "", 1), Some("@sha256:")),
            ];
            match forms.into_iter().find_map(|(spelt, prefix)| Some((spelt.parse().ok()?, Form::Digest(prefix)))) {
                Some((digest, form)) => pins.push((pin, Some(digest), form)),
                // Too short for a digest: it is the commit that the image was built from.
                None if pin.last_key().is_some_and(|name| name.to_lowercase().ends_with("sha"))
                    && text.len() <= 40
                    && text.bytes().all(|byte| byte.is_ascii_hexdigit()) => {}
                None => {
                    let cause = format!(
                        "`{pin}` holds `{}`, which is no digest that can be kept up with the tag",
                        hide_logins(text).escape_debug()
                    );
                    return Err(Code::UnclearKey.problem(cause, "put a digest there, or empty it"));
                }
            }
        }
        Ok(pins)
    }

    /// The name, if there is a key for it and the layers do not already give it.
    ///
    /// `image.name` is assumed only for a parameter with the default key.
    pub(super) fn name_key(
        &self,
        version_key: &VersionKey,
        is_default_parameter: bool,
    ) -> Result<Option<MovingKey>, Problem> {
        let (wanted_image, stack) = (self.wanted_image, self.stack);
        // Without a status it is not known whether the image runs, and many charts mean something else by `image.name`.
        let not_live = wanted_image.live.is_empty() && (wanted_image.rule.force || wanted_image.app.status.is_some());
        let by_default = is_default_parameter && not_live;
        let key = wanted_image.rule.helm.name.clone().or_else(|| by_default.then(|| KeyPath::of(["image", "name"])));
        let (Some(key), VersionKey::Tag(_)) = (key, version_key) else { return Ok(None) };
        if wanted_image.is_at(stack, &key)
            || (stack.text(&key).is_none() && wanted_image.is_beside(stack, version_key.key()))
            || self.runs_by_other_keys(&key)
        {
            return Ok(None);
        }
        let form = Form::Name(self.spelling_for(&key)?);
        Ok(Some(self.moving(key, form, version_key.key())))
    }

    /// Whether the image runs though `key` does not give its whole name. The chart then takes the rest from keys that
    /// we do not know, and would put that before a whole name too.
    fn runs_by_other_keys(&self, key: &KeyPath) -> bool {
        let Self { wanted_image: WantedImage { app, rule, live, .. }, stack } = *self;
        let is_partial = match stack.text(key).map(|text| split_reference(text).0) {
            Some(name) => {
                rule.image.as_str().ends_with(&format!("/{name}")) && app.live_images().all(|(runs, _)| runs != name)
            }
            // If the layers name the image at another key, that may be why it runs.
            None => {
                stack.layers.iter().any(|layer| layer.rank.is_defaults() && matches!(layer.body, Body::Unread(_)))
                    && !self.wanted_image.mentions(stack).any
            }
        };
        is_partial && !live.is_empty()
    }

    /// The name as listed, less what a `registry` key beside `key` already supplies.
    fn spelling_for(&self, key: &KeyPath) -> Result<String, Problem> {
        let image = self.wanted_image.rule.image;
        let Some(host) = registry_beside(self.stack, key) else { return Ok(image.to_string()) };
        let rest = image.as_str().strip_prefix(host).and_then(|rest| rest.strip_prefix('/'));
        rest.or(image.is(&format!("{host}/{}", image.path())).then(|| image.path())).map(str::to_owned).ok_or_else(
            || {
                let cause = format!(
                    "the `registry` beside `{key}` is {}, so no name written there would give {image}",
                    hide_logins(host)
                );
                Code::UnclearKey.problem(cause, format!("set that key to {}, or empty it", image.registry()))
            },
        )
    }
}

/// Whether `tag` is `core` with a prefix or a suffix that does not just continue its numbers.
pub fn is_adorned(tag: &str, core: &str) -> bool {
    let is_numeric = |letter: char| letter.is_ascii_digit() || letter == '.';
    tag.match_indices(core)
        .any(|(at, _)| !tag[..at].ends_with(is_numeric) && !tag[at + core.len()..].starts_with(is_numeric))
}

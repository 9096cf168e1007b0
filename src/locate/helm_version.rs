//! An image's version as a Helm source's layers give it, and the keys that move with it: tag, digest and name.

use super::binding::{Form, read_version};
use super::keys::{VersionKey, WantedImage, registry_beside};
use crate::model::{Code, Digest, Problem, Version, hide_logins, split_reference};
use crate::source::{Body, LayerValue, Stack, Unread};
use crate::yaml::KeyPath;

/// A key that moves with the image.
pub(super) struct MovingKey {
    pub key: KeyPath,
    pub form: Form,
    /// The key that holds the tag which this one goes with.
    pub tag_key: KeyPath,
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
                Body::Unread(Unread::Failed(problem)) => Some(problem),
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
        let text = stack.text(key).unwrap_or_default();
        let mut version = read_version(
            if matches!(version_key, VersionKey::Whole(_)) { split_reference(text).1 } else { text },
            &label,
        )?;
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
            VersionKey::Whole(_) if self.wanted_image.is_at(stack, key) => {
                Form::Reference { name: split_reference(text).0.to_owned(), with_digest }
            }
            VersionKey::Whole(_) => Form::Reference { name: self.spelling_for(key)?, with_digest },
        };
        keys.push(MovingKey { key: key.clone(), form, tag_key: key.clone() });
        for (pin, digest, form) in pins {
            version.digest = digest;
            keys.push(MovingKey { key: pin, form, tag_key: key.clone() });
        }
        Ok(version)
    }

    /// The non-empty `digest` and `sha` keys beside a tag, each with the form in which it is written.
    fn digests_beside(&self, key: &KeyPath) -> Result<Vec<(KeyPath, Option<Digest>, Form)>, Problem> {
        let mut pins = Vec::new();
        for pin in ["digest", "sha"].into_iter().filter_map(|name| key.sibling(name)).filter(|pin| pin != key) {
            let Some(text) = self.stack.text(&pin) else { continue };
            let forms = [
                (text.to_owned(), None),
                (format!("sha256:{text}"), Some("")),
                (text.replacen('@', "", 1), Some("@sha256:")),
            ];
            match forms.into_iter().find_map(|(spelt, prefix)| Some((spelt.parse().ok()?, Form::Digest(prefix)))) {
                Some((digest, form)) => pins.push((pin, Some(digest), form)),
                // Too short for a digest: it is the commit that the image was built from.
                None if pin.last_key() == Some("sha")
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
        {
            return Ok(None);
        }
        Ok(Some(MovingKey { form: Form::Name(self.spelling_for(&key)?), key, tag_key: version_key.key().clone() }))
    }

    /// The name as listed, less what a `registry` key beside `key` already supplies.
    fn spelling_for(&self, key: &KeyPath) -> Result<String, Problem> {
        let image = &self.wanted_image.rule.image;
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

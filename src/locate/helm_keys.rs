//! Which keys of a Helm source are written: the annotated one, those found by the image's name, or `image.tag`.

use super::helm_names::{is_named_beside, name_at, name_keys_beside, shown_name_at};
use super::helm_version::VersionReader;
use super::keys::{Mentions, VersionKey, WantedImage};
use super::set_tags::is_set_by_user;
use crate::model::{Code, ImageName, Problem, Source, Version};
use crate::source::{LayerValue, Stack};
use crate::yaml::KeyPath;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyOrigin {
    Annotated,
    Discovered,
    Default,
}

pub(super) struct KeyChoice<'a> {
    pub wanted_image: &'a WantedImage<'a>,
    pub stack: &'a Stack,
    pub mentions: &'a Mentions,
}

impl KeyChoice<'_> {
    /// The keys to write, and how they were found. `rival` gives another image that needs the default key.
    pub(super) fn keys(&self, rival: &dyn Fn() -> Option<ImageName>) -> Result<(Vec<VersionKey>, KeyOrigin), Problem> {
        if let Some(version_key) = self.wanted_image.annotated_key() {
            self.check_annotated(&version_key)?;
            return Ok((vec![version_key], KeyOrigin::Annotated));
        }
        if !self.mentions.version_keys.iter().all(|key| self.is_unused_default(key)) {
            return Ok((self.discovered(), KeyOrigin::Discovered));
        }
        Ok((vec![VersionKey::Tag(self.default_key(rival)?)], KeyOrigin::Default))
    }

    /// Whether it is a default for something that is switched off, with a tag that does not run while another does.
    fn is_unused_default(&self, version_key: &VersionKey) -> bool {
        let (wanted_image, stack, key) = (self.wanted_image, self.stack, version_key.key());
        let is_other_tag = |version: Version| !version.is_empty() && !wanted_image.runs_tag_of(&version);
        !wanted_image.live.is_empty()
            && stack.is_from_chart(key)
            && is_switched_off(stack, key)
            && version_key.text(stack).parse().is_ok_and(is_other_tag)
    }

    fn check_annotated(&self, version_key: &VersionKey) -> Result<(), Problem> {
        let (rule, VersionKey::Tag(key)) = (self.wanted_image.rule, version_key) else { return Ok(()) };
        let Some(other) = self.other_image_beside(key).filter(|_| rule.helm.name.is_none()) else { return Ok(()) };
        let annotation = rule.annotation("helm.image-tag");
        let remedy = match self.discovered().first() {
            Some(own) => format!("remove the annotation, since the layers name {} at `{}`", rule.image, own.key()),
            None => {
                format!("correct it, or add `{}` if that image is to be replaced", rule.annotation("helm.image-name"))
            }
        };
        let cause = format!("`{annotation}` is `{key}`, but the name beside that key is {other}, not {}", rule.image);
        Err(Code::UnclearKey.problem(cause, remedy))
    }

    /// Another image that is listed or live, if the name beside `key` is that one's.
    fn other_image_beside(&self, key: &KeyPath) -> Option<ImageName> {
        let Self { wanted_image, stack, .. } = *self;
        if wanted_image.is_beside(stack, key) {
            return None;
        }
        wanted_image.other_images().find(|other| is_named_beside(wanted_image.app, stack, key, other))
    }

    /// The keys at which the layers name the image, less those of a chart's defaults that evidently give another use of it.
    pub(super) fn discovered(&self) -> Vec<VersionKey> {
        let Self { wanted_image, stack, mentions } = *self;
        if mentions.version_keys.len() < 2 {
            return mentions.version_keys.iter().cloned().collect();
        }
        let reader = VersionReader { wanted_image, stack };
        let read = |key| (key, reader.read(key, &mut Vec::new()).unwrap_or_default());
        let mut found: Vec<(&VersionKey, Version)> = mentions.version_keys.iter().map(read).collect();

        if wanted_image.rule.is_matched {
            prefer(&mut found, |key, _| is_set_by_user(stack, key));
        }
        prefer(&mut found, |key, _| !stack.is_in_disabled_subchart(key.key()));
        if let Some(tag) =
            found.iter().find(|(key, _)| is_set_by_user(stack, key)).map(|(_, version)| version.tag.clone())
        {
            let can_follow = |key: &VersionKey| key.key().enclosing_list().is_none() || !stack.is_from_chart(key.key());
            prefer(&mut found, |key, version| is_set_by_user(stack, key) || (version.tag == tag && can_follow(key)));
        } else {
            prefer(&mut found, |_, version| version.is_empty() || wanted_image.runs_tag_of(version));
            let is_in_list = found.iter().any(|(key, _)| key.key().enclosing_list().is_some());
            if is_in_list || found.iter().any(|(_, version)| version.tag != found[0].1.tag) {
                prefer(&mut found, |key, _| !is_switched_off(stack, key.key()));
            }
        }
        found.into_iter().map(|(key, _)| key.clone()).collect()
    }

    /// `image.tag`, if nothing speaks against it.
    fn default_key(&self, rival: &dyn Fn() -> Option<ImageName>) -> Result<KeyPath, Problem> {
        let Self { wanted_image, stack, mentions } = *self;
        let (rule, image, key) = (wanted_image.rule, wanted_image.rule.image, KeyPath::of(["image", "tag"]));
        if let Some(problem) = listed_chart(wanted_image, &stack.oci_charts) {
            return Err(problem);
        }
        if let Some(problem) = stack.read_failure() {
            return Err(problem.clone());
        }
        let refused = |cause: String| {
            let remedy = format!("name its key with the annotation `{}`", rule.annotation("helm.image-tag"));
            Err(Code::UnclearKey.problem(cause, remedy))
        };
        let unnamed = format!("no layer names {image} beside a tag, and the default key `{key}`");
        if let Some(other) = self.other_image_beside(&key).filter(|_| rule.helm.name.is_none()) {
            return refused(format!("{unnamed} belongs to {other}"));
        }
        // The name beside it may be the image's under another registry.
        let is_ours = |name_key: KeyPath| {
            rule.helm.name.as_ref() == Some(&name_key)
                || name_at(stack, &name_key).is_some_and(|name| image.ends_like(&name))
        };
        if name_keys_beside(&key).any(is_ours) {
            return Ok(key);
        }
        if let Some(other) = self.other_owner(&key) {
            return refused(format!("{unnamed} belongs to {other}"));
        }
        if let Some(name_key) = mentions.lone_name.as_ref().filter(|&at| rule.helm.name.as_ref() != Some(at)) {
            return refused(format!("the layers name {image} at `{name_key}`, but have no key for a tag beside it"));
        }
        match rival() {
            Some(other) => refused(format!("{unnamed} could as well be that of {other}")),
            None => Ok(key),
        }
    }

    /// The other image that `key` evidently belongs to.
    fn other_owner(&self, key: &KeyPath) -> Option<String> {
        let Self { wanted_image, stack, .. } = *self;
        if let Some(name) = name_keys_beside(key).find_map(|name_key| shown_name_at(stack, &name_key)) {
            return Some(name);
        }
        let tag = stack.text(key).filter(|tag| !wanted_image.live.iter().any(|live| live.to_string() == *tag))?;
        let (name, _) = wanted_image.app.live_images().find(|(_, runs)| *runs == tag)?;
        Some(format!("{name}, which runs as {tag}"))
    }
}

/// Keeps the keys that pass `test`, unless none does.
fn prefer(found: &mut Vec<(&VersionKey, Version)>, test: impl Fn(&VersionKey, &Version) -> bool) {
    if found.iter().any(|(key, version)| test(key, version)) {
        found.retain(|(key, version)| test(key, version));
    }
}

/// Whether `key` is in a disabled subchart, or below a mapping with `enabled: false`.
pub(super) fn is_switched_off(stack: &Stack, key: &KeyPath) -> bool {
    let is_off = |depth| {
        let switch = KeyPath::from(&key.steps()[..depth]).key("enabled");
        matches!(stack.winner(&switch), Some((_, LayerValue::Text("false"))))
    };
    stack.is_in_disabled_subchart(key) || (1..key.steps().len()).any(is_off)
}

/// The name under which a registry has a source's chart.
fn oci_name(source: &Source) -> Option<String> {
    let url = source.url.expose();
    let place = url.strip_prefix("oci://").unwrap_or(url).trim_end_matches('/');
    match &source.chart {
        _ if place.contains("://") => None,
        Some(chart) => Some(format!("{place}/{chart}")),
        None => source.url.is_oci().then(|| place.to_owned()),
    }
}

/// The refusal of a rule whose image is a source's chart, or one of these dependencies.
pub(super) fn listed_chart(wanted_image: &WantedImage<'_>, dependencies: &[String]) -> Option<Problem> {
    let image = wanted_image.rule.image;
    // One repository of a registry can hold a chart and an image.
    if !wanted_image.live.is_empty() {
        return None;
    }
    let mut charts = wanted_image.app.sources.iter().filter_map(oci_name).chain(dependencies.iter().cloned());
    charts.any(|chart| image.is(&chart)).then(|| {
        Code::UnclearKey.problem(
            format!("{image} is a Helm chart of this Application, so its version is no image's tag"),
            "list it in `chart-list`, not in `image-list`",
        )
    })
}

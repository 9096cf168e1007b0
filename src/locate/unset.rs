//! Images whose tag the user's own files do not set: a chart's defaults give it, or they are only seen to run.

use std::collections::BTreeSet;

use super::helm_keys::is_switched_off;
use super::helm_names::{is_in_updater_rule, name_at, name_keys_beside};
use super::keys::{VersionKey, WantedImage};
use super::set_tags::keys_below;
use super::sources::Sources;
use super::wildcard_helm::is_about_an_image;
use crate::model::{Application, ImageName, Unmanaged, Version};
use crate::rules::{ImageRule, Rule};
use crate::source::{Body, Halt, Stack};
use crate::yaml::{Document, KeyPath, Node, Step};

/// Of those that are wanted. One that runs in several versions is there with each.
pub(super) fn live_versions(app: &Application, is_wanted: &dyn Fn(&ImageName) -> bool) -> Vec<(ImageName, Version)> {
    let mut found = Vec::<(ImageName, Version)>::new();
    for (name, version) in app.live_images() {
        let Ok(image) = name.parse() else { continue };
        let live = (image, version.parse().unwrap_or_default());
        if is_wanted(&live.0) && !found.contains(&live) {
            found.push(live);
        }
    }
    found
}

/// What runs tells best which of a chart's images are used. Only where nothing runs are its defaults searched.
pub(super) fn unset_images(
    sources: &Sources<'_>,
    rule: &Rule,
    is_wanted: &dyn Fn(&ImageName) -> bool,
) -> Result<Vec<(ImageName, Version, Unmanaged)>, Halt> {
    let app = sources.view.app;
    let (live, runs_nothing) = (live_versions(app, is_wanted), app.live_images().next().is_none());
    if live.is_empty() && !runs_nothing {
        return Ok(Vec::new());
    }
    let helm_sources = sources.all.iter().filter(|source| source.stack().is_some());
    let stacks: Vec<_> = helm_sources
        .map(|source| Stack::with_charts(sources.view, &source.resolved, None))
        .collect::<Result<_, _>>()?;
    let mut found = Vec::new();
    for (image, version) in live {
        let wanted = WantedImage { app, rule: ImageRule::new(&image, rule), live: &app.live(&image), entries: &[] };
        let is_default = stacks.iter().any(|stack| wanted.mentions(stack).any);
        found.push((image, version, if is_default { Unmanaged::ChartDefault } else { Unmanaged::LiveOnly }));
    }
    if runs_nothing {
        for (image, version) in stacks.iter().flat_map(defaults) {
            if is_wanted(&image) && !found.iter().any(|(known, ..)| *known == image) {
                found.push((image, version, Unmanaged::ChartDefault));
            }
        }
    }
    Ok(found)
}

/// By document. Unlike a user's, a chart's tag is often empty or absent, and then stands for its `appVersion`.
struct ImageKeys(Vec<Vec<VersionKey>>);

fn image_keys(file: &Document) -> ImageKeys {
    let of_document = |root: Node<'_>| {
        let mut keys = keys_below(root);
        root.walk(&mut |path, _| {
            if matches!(path.last(), Some(Step::Key(name)) if name == "repository") {
                keys.extend(KeyPath::from(path).sibling("tag").map(VersionKey::Tag));
            }
        });
        keys.retain(|key| is_about_an_image(key) && !is_in_updater_rule(key.key()));
        keys
    };
    ImageKeys(file.roots().map(of_document).collect())
}

fn defaults(stack: &Stack) -> Vec<(ImageName, Version)> {
    let mut keys = BTreeSet::new();
    for layer in &stack.layers {
        let Body::Yaml(file, document) = &layer.body else { continue };
        for own in file.derived(image_keys).0.get(*document).into_iter().flatten() {
            let Some(key) = layer.source_key(own.key().clone()) else { continue };
            keys.insert(if matches!(own, VersionKey::Whole(_)) {
                VersionKey::Whole(key)
            } else {
                VersionKey::Tag(key)
            });
        }
    }
    let image_at = |key: &VersionKey| {
        let name = match key {
            VersionKey::Whole(own) => name_at(stack, own)?,
            VersionKey::Tag(tag) => name_keys_beside(tag).find_map(|name_key| name_at(stack, &name_key))?,
        };
        let text = match key.text(stack) {
            "" => stack.app_version(key.key())?,
            text => text,
        };
        Some((name.parse().ok()?, text.parse().ok()?))
    };
    keys.iter().filter(|key| !is_switched_off(stack, key.key())).filter_map(image_at).collect()
}

//! The keys at which the user's own values set an image's tag.

use std::collections::BTreeSet;

use super::helm_names::{is_in_updater_rule, name_keys_beside};
use super::keys::VersionKey;
use crate::model::{SourceType, Tag, Version, split_reference};
use crate::source::{Body, ChartValues, Halt, Overlay, ResolvedSource, Stack, View, chart_values};
use crate::yaml::{Document, KeyPath, Node, Step};

pub struct SetTag {
    pub key: String,
    pub tag: Tag,
}

/// What a key holds, to go by its name and its text.
fn version_key(key: KeyPath, text: &str) -> Option<VersionKey> {
    if is_in_updater_rule(&key) {
        return None;
    }
    let is_named = |step: Option<&Step>, endings: &[&str]| match step {
        Some(Step::Key(name)) => endings.iter().any(|ending| name.to_lowercase().ends_with(ending)),
        _ => false,
    };
    let mut steps = key.steps().iter().rev();
    let holds_reference =
        is_named(steps.next(), &["image", "imagename", "imageref"]) || is_named(steps.next(), &["images"]);
    if holds_reference && !split_reference(text).1.is_empty() {
        return Some(VersionKey::Whole(key));
    }
    let is_tag = name_keys_beside(&key).next().is_some();
    (is_tag && !text.is_empty()).then_some(VersionKey::Tag(key))
}

pub(super) fn keys_below(root: Node<'_>) -> Vec<VersionKey> {
    let mut keys = Vec::new();
    root.walk(&mut |path, node| {
        // Most values are neither, and a path is dear to make.
        let may_be_tag = |name: &str| ["ag", "ersion"].iter().any(|ending| name.ends_with(ending));
        let text = node.text().unwrap_or_default();
        if text.contains([':', '@']) || matches!(path.last(), Some(Step::Key(name)) if may_be_tag(name)) {
            keys.extend(version_key(KeyPath::from(path), text));
        }
    });
    keys
}

/// By document. A file that many Applications read is searched once.
struct KeysOfFile(Vec<Vec<VersionKey>>);

fn keys_of(file: &Document) -> KeysOfFile {
    KeysOfFile(file.roots().map(keys_below).collect())
}

pub(super) fn is_set_by_user(stack: &Stack, key: &VersionKey) -> bool {
    !key.text(stack).is_empty() && !stack.is_from_chart(key.key())
}

pub(super) fn set_keys(stack: &Stack) -> BTreeSet<VersionKey> {
    let mut keys = BTreeSet::new();
    for layer in stack.layers.iter().filter(|layer| !layer.is_from_chart) {
        match &layer.body {
            Body::Yaml(file, document) => {
                keys.extend(file.derived(keys_of).0.get(*document).into_iter().flatten().cloned())
            }
            Body::Assignment(key, Some(text)) => keys.extend(version_key(key.clone(), text)),
            Body::Assignment(_, None) | Body::Unread(_) => {}
        }
    }
    keys.retain(|key| is_set_by_user(stack, key));
    keys
}

fn set_tag(key: &VersionKey, text: &str) -> Option<SetTag> {
    Some(SetTag { key: key.key().to_string(), tag: text.parse::<Version>().ok()?.tag? })
}

/// Those of a Helm source, or of the `helmCharts` of a Kustomize source.
pub fn set_tags(view: &View<'_>, index: usize) -> Result<Vec<SetTag>, Halt> {
    let resolved = ResolvedSource::of(view, index)?;
    if resolved.kind != Some(SourceType::Kustomize) {
        let stack = Stack::load(view, &resolved)?;
        return Ok(set_keys(&stack).iter().filter_map(|key| set_tag(key, key.text(&stack))).collect());
    }
    let mut tags = Vec::new();
    for values in chart_values(&Overlay::load(&resolved)?)?.iter().flatten().filter_map(ChartValues::root) {
        for key in keys_below(values) {
            let text = values.at(key.key()).and_then(Node::text).unwrap_or_default();
            tags.extend(set_tag(
                &key,
                if matches!(key, VersionKey::Whole(_)) { split_reference(text).1 } else { text },
            ));
        }
    }
    Ok(tags)
}

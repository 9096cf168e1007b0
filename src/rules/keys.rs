//! The one table of annotation keys.

use crate::model::{
    ANNOTATION_PREFIX, Kind, {LAST_UPDATE, SKIP},
};
use crate::yaml::KeyPath;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Application,
    Image,
    /// Per alias, or for all of the Application's images.
    Both,
}

pub(super) const LIST: &str = "image-list";
pub(super) const CHART_LIST: &str = "chart-list";
pub(super) const LISTS: [(Kind, &str); 2] = [(Kind::Image, LIST), (Kind::Chart, CHART_LIST)];

/// How many of [`KEYS`] are the incumbent's. They come first.
const INCUMBENTS: usize = 16;

pub(super) const KEYS: &[(&str, Reach)] = &[
    ("image-list", Reach::Application),
    ("update-strategy", Reach::Both),
    ("allow-tags", Reach::Both),
    ("tag-match", Reach::Image),
    ("ignore-tags", Reach::Both),
    ("force-update", Reach::Both),
    ("pull-secret", Reach::Both),
    ("platforms", Reach::Both),
    ("helm.image-name", Reach::Image),
    ("helm.image-tag", Reach::Image),
    ("helm.image-spec", Reach::Image),
    ("kustomize.image-name", Reach::Image),
    ("write-back-method", Reach::Application),
    ("write-back-target", Reach::Both),
    ("git-branch", Reach::Application),
    ("git-repository", Reach::Application),
    ("extract", Reach::Both),
    ("pin-digest", Reach::Both),
    ("group", Reach::Both),
    ("min-age", Reach::Both),
    ("update-window", Reach::Both),
    ("update-window-timezone", Reach::Both),
    ("paused", Reach::Both),
    ("verify.cosign-key", Reach::Both),
    ("source", Reach::Both),
    ("plugin.image-name", Reach::Both),
    ("plugin.image-tag", Reach::Both),
    ("plugin.image-spec", Reach::Both),
    ("pull-request", Reach::Both),
    ("pull-request-labels", Reach::Both),
    (CHART_LIST, Reach::Application),
    ("update-level", Reach::Both),
    ("helm.chart-version", Reach::Image),
    ("promote-from", Reach::Both),
    ("soak", Reach::Both),
    ("pull-request-automerge", Reach::Both),
    ("rollback-after", Reach::Both),
    ("rollback-window", Reach::Both),
    ("rollback-on", Reach::Both),
    (SKIP, Reach::Application),
    (LAST_UPDATE, Reach::Application),
];

/// Whether a key can say something of this kind. `is_own` tells that of an alias from the Application's.
pub(super) fn applies_to(kind: Kind, name: &str, is_own: bool) -> bool {
    match name {
        "helm.chart-version" => kind == Kind::Chart,
        "allow-tags" | "tag-match" | "ignore-tags" | "write-back-target" => kind == Kind::Image || is_own,
        "update-strategy" | "extract" | "platforms" | "pin-digest" | "pull-secret" | "force-update" => {
            kind == Kind::Image
        }
        _ => {
            kind == Kind::Image
                || !["verify.", "helm.", "kustomize.", "plugin."].iter().any(|start| name.starts_with(start))
        }
    }
}

/// `None` for a name that is unknown.
pub(super) fn reach(name: &str) -> Option<Reach> {
    KEYS.iter().find(|(known, _)| *known == name).map(|&(_, reach)| reach)
}

/// An annotation's name cannot hold a slash.
pub(super) fn alias_in_keys(alias: &str) -> String {
    alias.replace('/', "_")
}

/// The alias before a known key.
pub(super) fn alias_of(key: &str) -> Option<&str> {
    let scoped = KEYS.iter().filter(|(_, reach)| *reach != Reach::Application);
    scoped.filter_map(|(name, _)| key.strip_suffix(name)?.strip_suffix('.')).min_by_key(|alias| alias.len())
}

/// Whether the incumbent has no such annotation, so that its CRD has no field for it either.
pub(super) fn is_own(key: &str, value: &str) -> bool {
    let alias = alias_of(key);
    match alias.map_or(key, |alias| &key[alias.len() + 1..]) {
        "update-strategy" => ["numeric", "compatible"].iter().any(|own| value.trim().eq_ignore_ascii_case(own)),
        "write-back-target" => alias.is_some(),
        name => KEYS[INCUMBENTS..].iter().any(|(own, _)| *own == name),
    }
}

pub(super) fn is_known(key: &str, aliases: &[String]) -> bool {
    KEYS.iter().copied().any(|(name, reach)| match key.strip_suffix(name) {
        Some("") => reach != Reach::Image,
        Some(prefix) => {
            reach != Reach::Application && aliases.iter().any(|alias| prefix.strip_suffix('.') == Some(alias))
        }
        None => false,
    })
}

/// Where the annotation stands in a manifest.
pub fn path(key: &str) -> KeyPath {
    KeyPath::of(["metadata", "annotations", &format!("{ANNOTATION_PREFIX}{key}")])
}

//! The one table of annotation keys, and the nearest of them to a mistyped one.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Application,
    Image,
    /// Per alias, or for all of the Application's images.
    Both,
}

pub(super) const KEYS: &[(&str, Reach)] = &[
    ("image-list", Reach::Application),
    ("update-strategy", Reach::Both),
    ("allow-tags", Reach::Both),
    ("tag-match", Reach::Image),
    ("ignore-tags", Reach::Both),
    ("force-update", Reach::Both),
    ("pull-secret", Reach::Both),
    ("platforms", Reach::Both),
    ("extract", Reach::Both),
    ("pin-digest", Reach::Both),
    ("group", Reach::Both),
    ("min-age", Reach::Both),
    ("update-window", Reach::Both),
    ("update-window-timezone", Reach::Both),
    ("paused", Reach::Both),
    ("verify.cosign-key", Reach::Both),
    ("source", Reach::Both),
    ("helm.image-name", Reach::Image),
    ("helm.image-tag", Reach::Image),
    ("helm.image-spec", Reach::Image),
    ("kustomize.image-name", Reach::Image),
    ("plugin.image-name", Reach::Both),
    ("plugin.image-tag", Reach::Both),
    ("plugin.image-spec", Reach::Both),
    ("write-back-method", Reach::Application),
    ("write-back-target", Reach::Both),
    ("git-branch", Reach::Application),
    ("git-repository", Reach::Application),
    ("pull-request", Reach::Both),
    ("pull-request-labels", Reach::Both),
];

/// An annotation's name cannot hold a slash.
pub(super) fn alias_in_keys(alias: &str) -> String {
    alias.replace('/', "_")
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

pub(super) fn nearest(key: &str, aliases: &[String]) -> String {
    let placeholder = ["<alias>".to_owned()];
    let aliases = if aliases.is_empty() { &placeholder } else { aliases };
    let known = KEYS.iter().copied().flat_map(|(name, reach)| {
        let scoped = aliases
            .iter()
            .filter(move |_| reach != Reach::Application)
            .map(move |alias| (format!("{alias}.{name}"), name));
        scoped.chain((reach != Reach::Image).then(|| (name.to_owned(), name)))
    });
    // A right name with a wrong or missing alias is nearer than any other name.
    let distance = |(spelt, name): &(String, &str)| (!key.ends_with(name), strsim::damerau_levenshtein(key, spelt));
    known.min_by_key(distance).map(|(spelt, _)| spelt).unwrap_or_default()
}

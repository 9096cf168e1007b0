//! What to do about an annotation whose key is unknown.

use super::keys::{self, KEYS, LIST, Reach};
use crate::model::near_miss;

/// `aliases` are those of `image-list`, as they stand in keys.
pub(super) fn remedy(key: &str, aliases: &[String]) -> String {
    match (meant(key, aliases), keys::alias_of(key)) {
        (Some(meant), _) => format!("did you mean `{meant}`?"),
        (None, Some(alias)) if !aliases.iter().any(|known| alias.starts_with(&format!("{known}."))) => {
            format!(
                "no image has the alias `{alias}`, and no chart: write `{alias}=<name>` in `{LIST}` or `chart-list`, or remove the annotation"
            )
        }
        (None, _) => "remove it, or use one of the keys that docs/annotations.md lists".to_owned(),
    }
}

/// The known key of which this one is a near miss. Its alias and its name must each be near.
fn meant(key: &str, aliases: &[String]) -> Option<String> {
    let mut candidates = Vec::new();
    for &(name, reach) in KEYS {
        if let Some(slips) = slips_in_name(key, name) {
            let spelt = match (reach, aliases) {
                (Reach::Image, [only]) => format!("{only}.{name}"),
                (Reach::Image, _) => format!("<alias>.{name}"),
                _ => name.to_owned(),
            };
            candidates.push((slips, spelt));
        }
        for (dot, _) in key.match_indices('.') {
            let Some(slips) = slips_in_name(&key[dot + 1..], name) else { continue };
            if reach == Reach::Application {
                candidates.push((slips, name.to_owned()));
                continue;
            }
            for alias in aliases {
                if let Some(more) = near_miss(&key[..dot], alias) {
                    candidates.push((slips + more, format!("{alias}.{name}")));
                }
            }
        }
    }
    candidates.into_iter().min_by_key(|(slips, _)| *slips).map(|(_, spelt)| spelt)
}

/// To leave out the first word of a name such as `helm.image-tag` is one slip.
fn slips_in_name(typed: &str, name: &str) -> Option<usize> {
    match name.split_once('.') {
        Some((_, rest)) if rest == typed => Some(1),
        _ => near_miss(typed, name),
    }
}

#[cfg(test)]
#[test]
fn only_a_near_miss_gets_a_suggestion() {
    let aliases = ["web".to_owned(), "shop.worker".to_owned()];
    for (key, wanted) in [
        ("image-lst", "did you mean `image-list`?"),
        ("web.updateStrategy", "did you mean `web.update-strategy`?"),
        ("Web.allow-tags", "did you mean `web.allow-tags`?"),
        ("shop.wroker.platform", "did you mean `shop.worker.platforms`?"),
        ("web.image-tag", "did you mean `web.helm.image-tag`?"),
        ("helm.image-tag", "did you mean `<alias>.helm.image-tag`?"),
        ("web.gitbranch", "did you mean `git-branch`?"),
        ("cache.allow-tags", "no image has the alias `cache`"),
        ("web.git.source", "docs/annotations.md"),
        ("web.sort-mode", "docs/annotations.md"),
        ("web.kustomize.image-tag", "docs/annotations.md"),
        ("owner", "docs/annotations.md"),
        ("", "docs/annotations.md"),
    ] {
        assert!(remedy(key, &aliases).contains(wanted), "{key}: {}", remedy(key, &aliases));
    }
}

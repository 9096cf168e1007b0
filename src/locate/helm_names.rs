//! Which image a key of a Helm source names, given the keys around it that supply a registry.

use compact_str::CompactString;

use crate::model::{Application, ImageName, hide_logins, split_reference};
use crate::source::Stack;
use crate::yaml::{KeyPath, Step};

/// Keys that may hold the name that goes with a tag in the same mapping.
pub(super) const NAME_KEYS: [&str; 6] = ["repository", "repo", "name", "image", "imageName", "imageRepository"];
/// Keys that may hold a registry for the images in their mapping and below it.
const REGISTRY_KEYS: [&str; 4] = ["registry", "imageRegistry", "defaultRegistry", "hub"];
/// Keys that may hold the part of a name between the registry and the last segment.
const PROJECT_KEYS: [&str; 3] = ["repository", "imageNamespace", "namespace"];

/// The keys beside a tag's that may hold the name that goes with it: `proxyImage` for `proxyImageTag`, but not `image`.
pub(super) fn name_keys_beside(key: &KeyPath) -> impl Iterator<Item = KeyPath> {
    let last = key.last_key().unwrap_or_default();
    let stem = ["ImageTag", "ImageVersion", "Tag"].iter().find_map(|ending| last.strip_suffix(ending));
    let (stem, endings): (_, &[_]) = match stem {
        Some(stem) if stem != "image" => (stem, &["Image", "Repository"]),
        _ if ["tag", "imageTag", "version", "imageVersion"].contains(&last) => ("", &NAME_KEYS),
        _ => ("", &[]),
    };
    siblings(key, stem, endings)
}

/// The keys beside `key` that are named by `stem` and one of `endings`.
fn siblings(key: &KeyPath, stem: &str, endings: &[&str]) -> impl Iterator<Item = KeyPath> {
    endings.iter().filter_map(move |ending| key.sibling(&(CompactString::new(stem) + ending)))
}

/// Whether the key is in the values from which a chart makes an updater's rules, such as `imageUpdater.images`.
/// What looks like a tag there is a constraint.
pub(super) fn is_in_updater_rule(key: &KeyPath) -> bool {
    key.steps().windows(2).any(|pair| match pair {
        [Step::Key(parent), Step::Key(list)] => list == "images" && parent.to_lowercase().ends_with("imageupdater"),
        _ => false,
    })
}

/// The keys beside a tag's that may pin it: `digest` for `tag`, and `proxyImageDigest` for `proxyImageTag`.
pub(super) fn digest_keys_beside(stack: &Stack, key: &KeyPath) -> impl Iterator<Item = KeyPath> {
    let last = key.last_key().unwrap_or_default();
    let stem = match last {
        "tag" | "version" => "image",
        _ => ["Tag", "Version"].iter().find_map(|ending| last.strip_suffix(ending)).unwrap_or(last),
    };
    // Beside the main image's keys, a plain `digest` is that image's.
    let is_set = |name: &&str| key.sibling(name).is_some_and(|other| stack.text(&other).is_some());
    let owns_plain_keys = stem == "image" || !["tag", "imageTag"].iter().any(is_set);
    let plain: &[_] = if owns_plain_keys { &["digest", "sha", "sha256"] } else { &[] };
    siblings(key, "", plain).chain(siblings(key, stem, &["Digest", "Sha", "SHA", "Sha256"]))
}

/// The registry that a key beside `key` supplies.
pub(super) fn registry_beside<'s>(stack: &'s Stack, key: &KeyPath) -> Option<&'s str> {
    stack.text(&key.sibling("registry")?).map(|host| host.trim_end_matches('/'))
}

/// The name that `key` gives, with the registry beside it and without any tag.
pub(super) fn name_at(stack: &Stack, key: &KeyPath) -> Option<String> {
    let name = split_reference(stack.text(key)?).0;
    Some(registry_beside(stack, key).map_or_else(|| name.to_owned(), |host| format!("{host}/{name}")))
}

/// The same for a message. A URL with a login is shown whole, since cut at its `@` it would keep the password.
pub(super) fn shown_name_at(stack: &Stack, key: &KeyPath) -> Option<String> {
    let text = stack.text(key)?;
    let hidden = hide_logins(text);
    if hidden == text { name_at(stack, key).map(|name| hide_logins(&name)) } else { Some(hidden) }
}

/// Whether the layers give this image's name at `key`.
pub(super) fn names(app: &Application, stack: &Stack, key: &KeyPath, image: &ImageName) -> bool {
    let Some((name, own)) = name_at(stack, key).zip(stack.text(key)) else { return false };
    let own = split_reference(own).0;
    if !image.ends_like(own) {
        return false;
    }
    if image.is(&name) || own.parse::<ImageName>().is_ok_and(|own| own.has_registry() && own == *image) {
        return true;
    }
    if name.parse::<ImageName>().is_ok_and(|spelt| !app.live(&spelt).is_empty()) {
        return false;
    }
    // The host may come from a default that we cannot read or do not know. What runs tells.
    let is_live = !app.live(image).is_empty();
    if is_live && own == image.path() {
        return true;
    }
    // Charts differ in whether a registry further up beats the one beside the name, but a global one does.
    let only_global = !is_live && registry_beside(stack, key).is_some();
    prefixes(stack, key, only_global).iter().any(|prefix| image.is(&format!("{prefix}/{own}")))
}

/// Whether the name that goes with the tag at `key` is this image's.
pub(super) fn is_named_beside(app: &Application, stack: &Stack, key: &KeyPath, image: &ImageName) -> bool {
    name_keys_beside(key).any(|name_key| names(app, stack, &name_key, image))
}

/// What the mappings above `key`, and their `image` and `global`, could put before the name that it holds.
fn prefixes(stack: &Stack, key: &KeyPath, only_global: bool) -> Vec<String> {
    let mut mappings = Vec::new();
    for above in (0..key.steps().len()).map(|depth| KeyPath::from(&key.steps()[..depth])) {
        mappings.extend([above.key("global"), above.key("global").key("image")]);
        if !only_global {
            mappings.extend([above.key("image"), above]);
        }
    }
    let texts = |names: &[&str]| -> Vec<&str> {
        let keys = mappings.iter().flat_map(|mapping| names.iter().map(|name| mapping.key(name)));
        keys.filter(|other| other != key)
            .filter_map(|key| stack.text(&key))
            .map(|text| text.trim_matches('/'))
            .collect()
    };
    let (registries, projects) = (texts(&REGISTRY_KEYS), texts(&PROJECT_KEYS));
    let mut prefixes: Vec<_> = registries.iter().chain(&projects).map(|&text| text.to_owned()).collect();
    for registry in registries {
        prefixes.extend(projects.iter().map(|project| format!("{registry}/{project}")));
    }
    prefixes
}

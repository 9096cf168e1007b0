//! One entry of a kustomization's `images`: which references it acts on, and what it makes of them.

use std::collections::BTreeMap;

use super::overlay_fields::{list, spelt, text};
use crate::model::{Pattern, split_reference};
use crate::yaml::{Document, KeyPath, Node};

/// What Kustomize lets follow an entry's name.
const AFTER_THE_NAME: &str = r"(:[a-zA-Z0-9_.{}-]*)?(@[a-zA-Z0-9]+([.+_-][a-zA-Z0-9]+)*:[a-zA-Z0-9_.{}-]*)?$";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ImageEntry {
    pub name: String,
    pub new_name: Option<String>,
    pub new_tag: Option<String>,
    pub digest: Option<String>,
    pub tag_suffix: Option<String>,
    /// Its position in its file's list or, for an override, in `kustomize.images`.
    pub index: usize,
    /// Its list is `imageTags`, an older name, which Kustomize appends to `images`.
    pub is_in_image_tags: bool,
    pub is_override: bool,
}

/// Tells an entry from the others of its kustomization.
pub(super) type EntryId = (bool, bool, usize);

impl ImageEntry {
    pub(super) fn id(&self) -> EntryId {
        (self.is_override, self.is_in_image_tags, self.index)
    }

    pub(super) fn read(item: Node<'_>) -> Option<Self> {
        let field = |name| text(item, name).map(str::to_owned);
        Some(Self {
            name: field("name")?,
            new_name: field("newName"),
            new_tag: field("newTag"),
            digest: field("digest"),
            tag_suffix: field("tagSuffix"),
            ..Self::default()
        })
    }

    /// Those of a kustomization, in the order in which they act.
    pub(super) fn all_in(document: &Document) -> Vec<Self> {
        let mut entries = Vec::new();
        for (name, is_in_image_tags) in [("images", false), ("imageTags", true)] {
            for (index, item) in list(document.root(0), name).enumerate() {
                entries.extend(Self::read(item).map(|entry| Self { index, is_in_image_tags, ..entry }));
            }
        }
        entries
    }

    /// Reads `[name=]newName[:tag][@digest]`. A `*` keeps that part of the committed entry.
    fn of_override(text: &str, index: usize, committed: &BTreeMap<&str, &Self>) -> Self {
        let (left, right) = text.split_once('=').map_or((None, text), |(left, right)| (Some(left), right));
        let (name, version) = split_reference(right);
        let (tag, digest) = version.split_once('@').unwrap_or((version, ""));
        let own = left.unwrap_or(name);
        let old = committed.get(own).copied().cloned().unwrap_or_default();
        let part =
            |new: &str, old: Option<String>| if new == "*" { old } else { (!new.is_empty()).then(|| new.to_owned()) };
        Self {
            name: own.to_owned(),
            new_name: left.and_then(|_| part(name, old.new_name)),
            new_tag: part(tag, old.new_tag),
            digest: part(digest, old.digest),
            index,
            is_override: true,
            ..Self::default()
        }
    }

    /// The entries after `kustomize edit set image`. It sorts them and keeps one of each name: the last
    /// override, or else the first that is committed.
    pub(super) fn overridden(committed: &[Self], overrides: &[String]) -> Vec<Self> {
        if overrides.is_empty() {
            return committed.to_vec();
        }
        let first: BTreeMap<_, _> = committed.iter().rev().map(|entry| (&*entry.name, entry)).collect();
        let given: Vec<_> = (0..).zip(overrides).map(|(index, text)| Self::of_override(text, index, &first)).collect();
        let by_name: BTreeMap<_, _> = first.into_values().chain(&given).map(|entry| (&entry.name, entry)).collect();
        by_name.into_values().cloned().collect()
    }

    /// The key of the list that gets new entries, as `document` spells it.
    pub fn list_key(document: &Document) -> KeyPath {
        key_in(document, &KeyPath::default(), "images")
    }

    /// The key of one of its fields, as `document` spells it.
    pub fn key(&self, document: &Document, field: &str) -> KeyPath {
        let list = key_in(document, &KeyPath::default(), if self.is_in_image_tags { "imageTags" } else { "images" });
        key_in(document, &list.index(self.index), field)
    }

    /// Whether it stands after another entry of its file.
    pub fn is_after(&self, other: &Self) -> bool {
        (self.is_in_image_tags, self.index) > (other.is_in_image_tags, other.index)
    }

    pub fn sets_version(&self) -> bool {
        self.new_tag.is_some() || self.digest.is_some()
    }

    /// Kustomize reads every name as a regular expression. This one is more than a name with dots.
    pub fn is_pattern(&self) -> bool {
        is_pattern(&self.name)
    }

    /// `tag`, `tag@digest` or `@digest`.
    pub fn version(&self) -> String {
        let digest = self.digest.as_ref().map(|digest| format!("@{digest}"));
        self.new_tag.clone().unwrap_or_default() + &digest.unwrap_or_default()
    }

    /// What it makes of a reference, if it acts on it.
    pub(super) fn apply(&self, reference: &str) -> Option<String> {
        if !acts_on(&self.name, reference) {
            return None;
        }
        let (name, old) = split_reference(reference);
        let version = match &self.tag_suffix {
            _ if self.sets_version() => self.version(),
            Some(suffix) => format!("{}{suffix}", old.split('@').next().unwrap_or_default()),
            None => old.to_owned(),
        };
        let colon = if version.is_empty() || version.starts_with('@') { "" } else { ":" };
        Some(format!("{}{colon}{version}", self.new_name.as_deref().unwrap_or(name)))
    }
}

fn key_in(document: &Document, map: &KeyPath, name: &str) -> KeyPath {
    let found = document.root(0).and_then(|root| spelt(root.at(map)?, name));
    map.key(found.map_or(name, |(key, _)| key))
}

fn is_pattern(name: &str) -> bool {
    name.bytes().any(|byte| matches!(byte, b'*' | b'+' | b'?' | b'[' | b'(' | b'|' | b'\\' | b'^' | b'$'))
}

/// Whether an entry called `name` acts on a reference.
pub(super) fn acts_on(name: &str, reference: &str) -> bool {
    if is_pattern(name) {
        return format!("^{name}{AFTER_THE_NAME}").parse::<Pattern>().is_ok_and(|pattern| pattern.matches(reference));
    }
    acts_as_plain_name(name, reference)
}

/// For the usual name, without the cost of compiling it. Names mostly differ at their ends.
pub(super) fn acts_as_plain_name(name: &str, reference: &str) -> bool {
    let Some((start, rest)) = reference.split_at_checked(name.len()) else { return false };
    let is_version = |byte: u8| byte.is_ascii_alphanumeric() || b"_.{}-:@+".contains(&byte);
    name.bytes().rev().zip(start.bytes().rev()).all(|(own, other)| own == other || own == b'.')
        && (rest.is_empty() || (rest.starts_with([':', '@']) && rest.bytes().all(is_version)))
}

#[cfg(test)]
#[test]
fn a_name_acts_as_the_regular_expression_that_it_is() {
    for (name, reference, wanted) in [
        ("h.io/web", "h.io/web:1@sha256:00", true),
        ("h.io/web", "h-io/web", true),
        ("web", "web-ui:1", false),
        ("web", "web:5000/api", false),
        ("web", "web:${TAG}", false),
        ("web:1", "web:1@sha256:00", true),
        ("web:1", "web:1.2", false),
        ("h.io/.*", "h.io/web:1", true),
        ("web:1.*", "web:1.2", true),
        ("web:1.*", "web:2.1", false),
        ("web(", "web(", false),
    ] {
        assert_eq!(acts_on(name, reference), wanted, "{name} on {reference}");
    }
}

//! Finds the values of a source's layers that may be about one image, without a walk through all of them for each image.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::helm_names::name_keys_beside;
use crate::model::{last_segment, split_reference};
use crate::source::{Body, Layer, Stack};
use crate::yaml::{Document, KeyPath, Node, TextIndex};

/// The hexadecimal digits of the shortest digest.
const DIGEST_LENGTH: usize = 64;

/// What a value can be found by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Word<'a> {
    /// The last segment of its name, were it an image. For a bare tag, that is all of it.
    Name(&'a str),
    /// What follows that name.
    Version(&'a str),
    /// The last digits of a value that ends like a digest.
    Digest(&'a str),
    /// The text at a key that looks like a tag's, and that has no name beside it in its own layer.
    LoneTag(&'a str),
}

impl<'a> Word<'a> {
    pub(super) fn digest(text: &'a str) -> Option<Self> {
        let end = text.get(text.len().checked_sub(DIGEST_LENGTH)?..)?;
        end.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(Self::Digest(end))
    }
}

fn is_tag_key(key: &str) -> bool {
    key == "tag" || key.ends_with("Tag")
}

fn words(text: &str, is_lone_tag: bool) -> impl Iterator<Item = Word<'_>> {
    // Most values are one word, and every value of a file comes through here.
    let is_one_word = !text.bytes().any(|byte| matches!(byte, b'/' | b':' | b'@'));
    let (name, version) = if is_one_word { (text, "") } else { split_reference(text) };
    let name = if is_one_word { name } else { last_segment(name) };
    let version = (!version.is_empty()).then_some(Word::Version(version));
    let lone_tag = is_lone_tag.then_some(Word::LoneTag(text));
    [Some(Word::Name(name)), version, Word::digest(text), lone_tag].into_iter().flatten()
}

fn is_lone_tag((mapping, key): (Node<'_>, &str)) -> bool {
    let has_text = |name_key: KeyPath| mapping.at(&name_key).and_then(Node::text).is_some_and(|text| !text.is_empty());
    is_tag_key(key) && !name_keys_beside(&KeyPath::of([key])).any(has_text)
}

fn index(file: &Document) -> TextIndex {
    TextIndex::new(file, |entry, text| words(text, entry.is_some_and(is_lone_tag)))
}

/// Whether `test` holds for the key of some value that has this word. A stronger layer may hide that value.
pub(super) fn any_key(stack: &Stack, word: Word<'_>, mut test: impl FnMut(KeyPath) -> bool) -> bool {
    stack.layers.iter().any(|layer| any_key_in(layer, word, &mut test))
}

/// All such keys. One may come twice.
pub(super) fn keys(stack: &Stack, word: Word<'_>) -> Vec<KeyPath> {
    let mut keys = Vec::new();
    any_key(stack, word, |key| {
        keys.push(key);
        false
    });
    keys
}

/// The keys of one source that look like a tag's and have no name beside them, by their text. Its images share them.
#[derive(Default)]
pub(super) struct LoneTags(RefCell<HashMap<String, Rc<[KeyPath]>>>);

impl LoneTags {
    pub(super) fn with_text(&self, stack: &Stack, text: &str) -> Rc<[KeyPath]> {
        let is_lone = |key: &KeyPath| {
            stack.text(key) == Some(text) && name_keys_beside(key).all(|name_key| stack.text(&name_key).is_none())
        };
        let find = || keys(stack, Word::LoneTag(text)).into_iter().filter(is_lone).collect();
        self.0.borrow_mut().entry(text.to_owned()).or_insert_with(find).clone()
    }
}

fn any_key_in(layer: &Layer, word: Word<'_>, test: &mut impl FnMut(KeyPath) -> bool) -> bool {
    match &layer.body {
        Body::Assignment(key, Some(text)) => {
            words(text, key.last_key().is_some_and(is_tag_key)).any(|own| own == word) && test(key.clone())
        }
        Body::Yaml(file, document) => {
            // The index knows only hashes, and lists hidden values too.
            let has_word = |own: &KeyPath| {
                let text = file.root(*document).and_then(|root| root.at(own)?.text());
                text.is_some_and(|text| words(text, true).any(|own| own == word))
            };
            let index = file.derived(index);
            index.find(file, *document, word).filter(has_word).filter_map(|own| layer.source_key(own)).any(test)
        }
        _ => false,
    }
}

#[cfg(test)]
#[test]
fn values_are_found_in_order_and_only_where_they_are_in_force() {
    let text = "base: &base {a: web, b: web}\nlist: [web, db, {c: web}]\nd: web\nd: db\ne: {<<: *base, b: db}\n";
    let layer = Body::Yaml(Document::parse(text).unwrap().into(), 0);
    let mut found = Vec::new();
    any_key_in(&Layer::new(crate::source::Rank::Defaults, String::new(), layer), Word::Name("web"), &mut |key| {
        found.push(key.to_string());
        false
    });
    assert_eq!(found, ["base.a", "base.b", "list[0]", "list[2].c", "e.a"]);
}

//! The fields of a kustomization, whose names Kustomize reads in any case.

use super::files::File;
use crate::yaml::Node;

/// A field with its name as it is spelt. Of several spellings, the last in byte order counts.
pub(super) fn spelt<'a>(map: Node<'a>, name: &str) -> Option<(&'a str, Node<'a>)> {
    map.spelling(name)?;
    map.entries().into_iter().filter(|(key, _)| key.eq_ignore_ascii_case(name)).max_by_key(|(key, _)| *key)
}

pub(super) fn field<'a>(map: Node<'a>, name: &str) -> Option<Node<'a>> {
    spelt(map, name).map(|(_, value)| value)
}

/// An empty text is the same as none.
pub(super) fn text<'a>(map: Node<'a>, name: &str) -> Option<&'a str> {
    field(map, name)?.text().filter(|text| !text.is_empty())
}

pub(super) fn list<'a>(map: Option<Node<'a>>, name: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
    map.and_then(|map| field(map, name)).into_iter().flat_map(Node::items)
}

/// The file that a kustomization names, if it exists.
pub(super) fn beside(kustomization: &File, path: &str) -> Option<File> {
    kustomization.checkout.find(&kustomization.path.parent(), path).ok().filter(File::exists)
}

/// Where a path or the content itself may stand.
#[derive(Clone, Copy)]
pub(super) enum PathOrText<'a> {
    Path(&'a str),
    Text(&'a str),
}

impl<'a> PathOrText<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        if text.contains(['\n', '{']) { Self::Text(text) } else { Self::Path(text) }
    }

    /// Of an item in one of the lists of patches, or of a transformer that patches.
    pub(super) fn of_patch(item: Node<'a>) -> Option<Self> {
        let inline = || text(item, "patch").or_else(|| text(item, "jsonOp")).map(Self::Text);
        item.text().map(Self::of).or_else(|| text(item, "path").map(Self::Path)).or_else(inline)
    }
}

/// A generator's file may be given as `key=path`.
pub fn without_key(text: &str) -> &str {
    text.split_once('=').map_or(text, |(_, path)| path)
}

//! Reads an edit back with a second parser, so that the editor's parser does not check itself.

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::builder::Builder;
use super::limits::MAX_FLOW_NODES_READ_BACK;
use super::tree::{Id, Kind, Scalar, Style, Tree, TypeTag};
use super::{Document, KeyPath, Node, Value};

/// The one way in which the new tree may differ from the old.
pub(super) enum ExpectedChange {
    Replace(Id, Value),
    /// A collection gains the members of this one.
    Extend(Id, Value),
    /// A file with no document gets one.
    Start(Value),
}

/// Whether `after` is `before` with exactly `expected` carried out, and reads `value` at `path`.
pub(super) fn verify(
    before: &Document,
    after: &Document,
    expected: &ExpectedChange,
    document: usize,
    path: &KeyPath,
    value: &Value,
) -> bool {
    let agrees = |old: &Tree, new: &Tree| {
        let result = new.roots.get(document).and_then(|&root| Node::new(new, root).at(path));
        result.is_some_and(|node| Value::of(node) == *value) && Comparison::new(old, new, Some(expected)).files()
    };
    let again = read(after);
    let confirms = |old: &Tree| again.as_ref().is_some_and(|new| agrees(old, new));
    // Where the parsers differ over the original, `yaml-rust2` is held to its own reading of it. It refuses a few files
    // that Helm accepts, and is not given a huge flow collection; only then is the editor's parser the one reader.
    let second_opinion = confirms(&before.tree)
        || read(before).filter(|old| old.len() == before.tree.len()).is_none_or(|old| confirms(&old));
    second_opinion && agrees(&before.tree, &after.tree)
}

/// Whether both parsers read `after` as `expected`, which is the tree of `before` with a draft's changes.
///
/// It accepts no more than [`verify`] does, also where the parsers differ over the original.
pub(super) fn verify_tree(before: &Document, after: &Document, expected: &Tree) -> bool {
    if !same(expected, &after.tree) {
        return false;
    }
    let again = read(after).filter(|new| new.len() == after.tree.len());
    if again.as_ref().is_some_and(|new| same(expected, new)) {
        return true;
    }
    match (read(before).filter(|old| old.len() == before.tree.len()), again) {
        (None, None) => true,
        (Some(old), Some(new)) => with_reading(expected, &before.tree, &old).is_some_and(|own| same(&own, &new)),
        _ => false,
    }
}

/// `expected`, with the values that `second` reads differently from `first`. `None` if one was edited, or a key differs.
fn with_reading(expected: &Tree, first: &Tree, second: &Tree) -> Option<Tree> {
    let mut tree = expected.clone();
    for id in first.ids() {
        let (ours, theirs) = (Node::new(first, id), Node::new(second, id));
        if !ours.written().map(|(key, _)| key.scalar()).eq(theirs.written().map(|(key, _)| key.scalar())) {
            return None;
        }
        if ours.id == id && ours.scalar() != theirs.scalar() {
            if Node::new(expected, id).scalar() != ours.scalar() {
                return None;
            }
            tree.put(id, Kind::Scalar(theirs.scalar()?), 0..0);
        }
    }
    Some(tree)
}

/// Whether both have the same nodes, styles and aliases.
pub(super) fn same(old: &Tree, new: &Tree) -> bool {
    Comparison::new(old, new, None).files()
}

/// The tree by `yaml-rust2`, without positions. Its events keep duplicate keys, which its loader refuses.
pub(super) fn read(file: &Document) -> Option<Tree> {
    if file.tree.largest_flow > MAX_FLOW_NODES_READ_BACK {
        return None;
    }
    let mut parser = Parser::new_from_str(file.text().trim_start_matches('\u{feff}'));
    let mut builder = Builder::default();
    loop {
        match parser.next_token().ok()?.0 {
            Event::StreamEnd => return Some(builder.finish()),
            Event::Scalar(text, style, anchor, tag) => {
                let style = match style {
                    TScalarStyle::Plain => Style::Plain,
                    TScalarStyle::SingleQuoted => Style::Single,
                    TScalarStyle::DoubleQuoted => Style::Double,
                    TScalarStyle::Literal => Style::Literal,
                    TScalarStyle::Folded => Style::Folded,
                };
                let tag =
                    tag.map_or(TypeTag::None, |tag| if tag.suffix == "str" { TypeTag::Str } else { TypeTag::Other });
                builder.scalar(Scalar { text: &text, style, tag }, anchor, 0..0)
            }
            Event::Alias(anchor) => builder.alias(anchor, 0..0),
            Event::MappingStart(anchor, _) => builder.open(true, false, anchor, 0),
            Event::SequenceStart(anchor, _) => builder.open(false, false, anchor, 0),
            Event::MappingEnd | Event::SequenceEnd => builder.close(0),
            _ => Ok(()),
        }
        .ok()?;
    }
}

struct Comparison<'a> {
    old: &'a Tree,
    new: &'a Tree,
    expected: Option<&'a ExpectedChange>,
    /// For each old node compared so far, its id in the new tree.
    new_ids: Vec<Option<Id>>,
}

impl<'a> Comparison<'a> {
    fn new(old: &'a Tree, new: &'a Tree, expected: Option<&'a ExpectedChange>) -> Self {
        Self { old, new, expected, new_ids: vec![None; old.len()] }
    }

    fn files(mut self) -> bool {
        let (old, new) = (&self.old.roots, &self.new.roots);
        match self.expected {
            Some(ExpectedChange::Start(content)) => {
                old.is_empty() && matches!(new[..], [root] if self.value(root) == *content)
            }
            _ => old.len() == new.len() && self.all(old, new),
        }
    }

    fn value(&self, id: Id) -> Value {
        Value::of(Node::new(self.new, id))
    }

    fn all(&mut self, old: &[Id], new: &[Id]) -> bool {
        old.iter().zip(new).all(|(&old, &new)| self.nodes(old, new))
    }

    fn nodes(&mut self, old: Id, new: Id) -> bool {
        self.new_ids[old as usize] = Some(new);
        match (self.expected, self.old.kind(old), self.new.kind(new)) {
            (Some(ExpectedChange::Replace(id, value)), ..) if *id == old => self.value(new) == *value,
            (_, Kind::Scalar(was), Kind::Scalar(is)) => was == is,
            (_, Kind::Alias(was), Kind::Alias(is)) => self.new_ids[was as usize] == Some(is),
            (expected, Kind::Map(was), Kind::Map(is)) | (expected, Kind::List(was), Kind::List(is)) => {
                let Some(extra) = is.children.get(was.children.len()..) else { return false };
                let wanted = match expected {
                    Some(ExpectedChange::Extend(id, Value::List(items))) if *id == old => items.clone(),
                    Some(ExpectedChange::Extend(id, Value::Map(entries))) if *id == old => {
                        entries.iter().flat_map(|(key, value)| [Value::text(key), value.clone()]).collect()
                    }
                    _ => Vec::new(),
                };
                extra.iter().map(|&id| self.value(id)).eq(wanted) && self.all(was.children, is.children)
            }
            _ => false,
        }
    }
}

//! Reading a tree as Helm does: aliases are followed, `<<` merges, and of two equal keys the last counts.

use std::collections::HashSet;
use std::ops::Range;

use super::scalar::{self, Type};
use super::tree::{Collection, Id, Kind, Scalar, Style, Tree};
use super::{KeyPath, Step};

const FEW_ENTRIES: usize = 6;

/// A value in a document. Never an alias: those are followed on the way.
#[derive(Debug, Clone, Copy)]
pub struct Node<'a> {
    tree: &'a Tree,
    pub(super) id: Id,
}

/// A mapping's entry.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub key: Node<'a>,
    pub value: Node<'a>,
    /// It comes through `<<`.
    pub merged: bool,
}

/// How far a path leads.
#[derive(Debug, Clone, Copy)]
pub enum Lookup<'a> {
    Found(Node<'a>),
    /// `node`, reached after `depth` steps, does not have the next step.
    Stopped {
        node: Node<'a>,
        depth: usize,
    },
}

impl<'a> Node<'a> {
    pub(super) fn new(tree: &'a Tree, id: Id) -> Self {
        Self { tree, id: tree.resolve(id) }
    }

    pub(super) fn kind(self) -> Kind<'a> {
        self.tree.kind(self.id)
    }

    pub(super) fn span(self) -> Range<usize> {
        self.tree.span(self.id)
    }

    pub(super) fn scalar(self) -> Option<Scalar<'a>> {
        if let Kind::Scalar(scalar) = self.kind() { Some(scalar) } else { None }
    }

    pub(super) fn collection(self) -> Option<Collection<'a>> {
        if let Kind::Map(collection) | Kind::List(collection) = self.kind() { Some(collection) } else { None }
    }

    pub fn is_map(self) -> bool {
        matches!(self.kind(), Kind::Map(_))
    }

    pub fn is_list(self) -> bool {
        matches!(self.kind(), Kind::List(_))
    }

    pub fn is_null(self) -> bool {
        self.scalar().is_some_and(scalar::is_null)
    }

    /// A scalar as it is spelt, so that `1.10` stays `1.10`. Null has no text.
    pub fn text(self) -> Option<&'a str> {
        self.scalar().filter(|scalar| !scalar::is_null(*scalar)).map(|scalar| scalar.text)
    }

    /// A scalar that every YAML reader takes for a string.
    pub fn string(self) -> Option<&'a str> {
        self.scalar().filter(|scalar| scalar::type_of(*scalar) == Type::String).map(|scalar| scalar.text)
    }

    /// "a mapping", "a list" and so on, for messages.
    pub fn describe(self) -> &'static str {
        match self.kind() {
            Kind::Map(_) => "a mapping",
            Kind::List(_) => "a list",
            _ if self.is_null() => "null",
            _ => "a single value",
        }
    }

    /// A list's items; nothing for any other node.
    pub fn items(self) -> impl DoubleEndedIterator<Item = Node<'a>> + ExactSizeIterator {
        let children = if let Kind::List(list) = self.kind() { list.children } else { &[] };
        children.iter().map(move |&id| Node::new(self.tree, id))
    }

    /// The entries written in this very mapping, `<<` and duplicates included.
    pub(super) fn written(self) -> impl DoubleEndedIterator<Item = (Node<'a>, Node<'a>)> {
        let children = if let Kind::Map(map) = self.kind() { map.children } else { &[] };
        children.chunks_exact(2).map(move |pair| (Node::new(self.tree, pair[0]), Node::new(self.tree, pair[1])))
    }

    fn is_merge_key(self) -> bool {
        self.scalar().is_some_and(|key| key.text == "<<" && key.style == Style::Plain)
    }

    /// Offers each entry, the strongest first, until `visit` gives something.
    ///
    /// Helm applies `<<` where it stands, so it beats a key above it. Within a list of merges the first wins.
    fn search<T>(self, merged: bool, visit: &mut impl FnMut(Entry<'a>) -> Option<T>) -> Option<T> {
        self.written().rev().find_map(|(key, value)| {
            if key.is_merge_key() {
                std::iter::once(value).chain(value.items()).find_map(|source| source.search(true, visit))
            } else {
                visit(Entry { key, value, merged })
            }
        })
    }

    pub(super) fn entry(self, name: &str) -> Option<Entry<'a>> {
        let (Some(sorted), Some(map)) = (self.tree.sorted_entries(self.id), self.collection()) else {
            return self.unsorted_entry(name);
        };
        let child = |index: usize| Node::new(self.tree, map.children[index]);
        let key_at = |position: Id| child(2 * position as usize).scalar().map(|key| key.text);
        let position = *sorted[..sorted.partition_point(|&position| key_at(position) <= Some(name))].last()?;
        let index = 2 * position as usize;
        (key_at(position) == Some(name)).then(|| Entry { key: child(index), value: child(index + 1), merged: false })
    }

    fn unsorted_entry(self, name: &str) -> Option<Entry<'a>> {
        let Kind::Map(map) = self.kind() else { return None };
        let is_it = |entry: Entry<'a>| entry.key.scalar().filter(|key| key.text == name).map(|_| entry);
        for pair in map.children.rchunks_exact(2).filter(|pair| self.tree.may_be_key(pair[0], name)) {
            let (key, value) = (self.with_id(pair[0]), self.with_id(pair[1]));
            if key.is_merge_key() {
                return self.search(false, &mut |entry| is_it(entry));
            }
            if let Some(entry) = is_it(Entry { key, value, merged: false }) {
                return Some(entry);
            }
        }
        None
    }

    /// A mapping's entries as a reader sees them; nothing for any other node.
    pub fn entries(self) -> Vec<(&'a str, Node<'a>)> {
        let count = self.collection().map_or(0, |map| map.children.len() / 2);
        // Most mappings are small and have no merge, and a set would cost more than all the rest.
        let is_small = count <= FEW_ENTRIES && !self.written().any(|(key, _)| key.is_merge_key());
        let hasher = foldhash::fast::RandomState::default();
        let mut seen = HashSet::with_capacity_and_hasher(if is_small { 0 } else { count }, hasher);
        let mut entries = Vec::with_capacity(count);
        self.each_entry(|key, value| {
            let Some(Scalar { text: key, .. }) = key.scalar() else { return };
            let is_new = if is_small { entries.iter().all(|(own, _)| *own != key) } else { seen.insert(key) };
            if is_new {
                entries.push((key, value));
            }
        });
        entries.reverse();
        entries
    }

    /// Visits each key and value, the strongest first. So it also visits those that are hidden by an equal key.
    pub(super) fn each_entry(self, mut visit: impl FnMut(Self, Self)) {
        self.search(false, &mut |entry| {
            visit(entry.key, entry.value);
            None::<()>
        });
    }

    /// Another node of the same file.
    pub(super) fn with_id(self, id: Id) -> Self {
        Self::new(self.tree, id)
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.entry(key).map(|entry| entry.value)
    }

    /// The key as this mapping spells it, for formats that Go reads without regard to case.
    pub fn spelling(self, key: &str) -> Option<&'a str> {
        self.search(false, &mut |entry| entry.key.text().filter(|spelt| spelt.eq_ignore_ascii_case(key)))
    }

    pub fn lookup(self, path: &KeyPath) -> Lookup<'a> {
        let mut node = self;
        for (depth, step) in path.steps().iter().enumerate() {
            let next = match step {
                Step::Key(key) => node.get(key),
                Step::Index(index) => node.items().nth(*index),
            };
            match next {
                Some(next) => node = next,
                None => return Lookup::Stopped { node, depth },
            }
        }
        Lookup::Found(node)
    }

    pub fn at(self, path: &KeyPath) -> Option<Self> {
        if let Lookup::Found(node) = self.lookup(path) { Some(node) } else { None }
    }

    /// What a person would look at for `path`: its last key that exists, or its list item.
    pub fn nearest(self, path: &KeyPath) -> Self {
        let (mut node, mut shown) = (self, self);
        for step in path.steps() {
            let next = match step {
                Step::Key(key) => node.entry(key).map(|entry| (entry.value, entry.key)),
                Step::Index(index) => node.items().nth(*index).map(|item| (item, item)),
            };
            let Some(next) = next else { break };
            (node, shown) = next;
        }
        shown
    }

    /// Names the bytes that setting `path` would write: paths that aliases tie together get one name.
    pub fn scalar_id(self, path: &KeyPath) -> String {
        let mut node = self;
        for (depth, step) in path.steps().iter().enumerate() {
            let next = match step {
                Step::Key(key) => node.entry(key).filter(|entry| !entry.merged).map(|entry| entry.value),
                Step::Index(index) => node.items().nth(*index),
            };
            match next {
                Some(next) => node = next,
                None => return format!("{}.{}", node.id, KeyPath::from(&path.steps()[depth..])),
            }
        }
        node.id.to_string()
    }

    /// Whether both are the same bytes of one document.
    pub fn is(self, other: Self) -> bool {
        self.id == other.id
    }

    /// Calls `visit` with the path and node of every scalar below, through aliases and merges.
    pub fn walk(self, visit: &mut impl FnMut(&[Step], Node<'a>)) {
        self.walk_below(&mut Vec::new(), visit);
    }

    fn walk_below(self, path: &mut Vec<Step>, visit: &mut impl FnMut(&[Step], Node<'a>)) {
        if self.scalar().is_some() {
            return visit(path, self);
        }
        let keyed = self.entries().into_iter().map(|(key, child)| (Step::Key(key.into()), child));
        for (step, child) in keyed.chain(self.items().enumerate().map(|(index, child)| (Step::Index(index), child))) {
            path.push(step);
            child.walk_below(path, visit);
            path.pop();
        }
    }
}

//! The few bytes that a splice writes, read by both parsers apart from their file.

use super::splice::Splice;
use super::tree::{Id, Tree};
use super::{Document, Node, verify};

pub(super) struct Fragment {
    parsed: Document,
    /// Where it starts in the file, once the splice is made.
    start: usize,
}

impl Fragment {
    /// `None` unless `text` is one document without aliases, which both parsers read alike.
    pub(super) fn parse(text: String, start: usize) -> Option<Self> {
        let parsed = Document::parse(text).ok()?;
        let usable = parsed.roots().len() == 1
            && parsed.tree.aliased == 0
            && verify::same(&parsed.tree, &verify::read(&parsed)?);
        usable.then_some(Self { parsed, start })
    }

    /// The members that `splice` adds to `collection`, as a collection of their own.
    pub(super) fn of_members(splice: &Splice, collection: Node<'_>) -> Option<Self> {
        if !collection.collection()?.flow {
            return Self::parse(splice.text.clone(), splice.range.start);
        }
        let (open, close) = if collection.is_map() { ('{', '}') } else { ('[', ']') };
        // The opening bracket takes the place of the comma, or of the collection's own bracket.
        match splice.text.strip_prefix(',') {
            Some(members) => Self::parse(format!("{open}{members}{close}"), splice.range.start),
            None => Self::parse(format!("{open}{}{close}", splice.text), splice.range.start.checked_sub(1)?),
        }
    }

    pub(super) fn root(&self) -> Node<'_> {
        Node::new(&self.parsed.tree, 0)
    }

    pub(super) fn node_count(&self) -> usize {
        self.parsed.tree.len()
    }

    /// Copies the root to `id` in `tree`, with all below it.
    pub(super) fn copy_root(&self, tree: &mut Tree, id: Id) {
        self.copy(0, tree, id);
    }

    /// Copies the root's members to the end of the collection at `parent`.
    pub(super) fn copy_members(&self, tree: &mut Tree, parent: Id) {
        self.copy_children(0, tree, parent);
    }

    fn copy(&self, from: Id, tree: &mut Tree, to: Id) {
        let span = self.parsed.tree.span(from);
        tree.put(to, self.parsed.tree.kind(from), self.start + span.start..self.start + span.end);
        self.copy_children(from, tree, to);
    }

    fn copy_children(&self, from: Id, tree: &mut Tree, to: Id) {
        let Some(collection) = Node::new(&self.parsed.tree, from).collection() else { return };
        for &child in collection.children {
            let id = tree.ids().end;
            self.copy(child, tree, id);
            tree.push_child(to, id);
        }
    }
}

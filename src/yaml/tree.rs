//! The nodes of a file as written, aliases unexpanded. Either parser can fill it.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::Error;
use super::limits::{MAX_ALIASED_NODES, MAX_DEPTH};
use super::splice::Shift;

/// A node's position in document order, so two parsers that agree give the same ids.
/// The nodes that a draft adds come after all others.
pub(super) type Id = usize;

#[derive(Debug, Clone, Default)]
pub(super) struct Tree {
    pub items: Vec<Item>,
    /// One per document.
    pub roots: Vec<Id>,
    /// How many nodes the aliases would add, were they expanded.
    pub aliased: usize,
    /// The splices since the text was parsed. Only a draft has any.
    shifts: Vec<Shift>,
    /// For each node that a draft has written, how many of the shifts its span already allows for.
    written_after: BTreeMap<Id, usize>,
}

impl Tree {
    /// A node's bytes in the present text. They are worked out on demand, so that a splice need not visit every node.
    pub(super) fn span(&self, id: Id) -> Range<usize> {
        let item = &self.items[id];
        let shifts = &self.shifts[self.written_after.get(&id).copied().unwrap_or(0)..];
        let is_scalar = matches!(item.kind, Kind::Scalar(_));
        shifts.iter().fold(item.span.clone(), |span, shift| shift.apply(span, is_scalar))
    }

    /// Records that the text was spliced.
    pub(super) fn shift(&mut self, shift: Shift) {
        self.shifts.push(shift);
    }

    /// Replaces a node, or adds one if `id` is the next free one. `span` is in the present text.
    pub(super) fn put(&mut self, id: Id, kind: Kind, span: Range<usize>) {
        match self.items.get_mut(id) {
            Some(item) => *item = Item { kind, span },
            None => self.items.push(Item { kind, span }),
        }
        self.written_after.insert(id, self.shifts.len());
    }
}

#[derive(Debug, Clone)]
pub(super) struct Item {
    pub kind: Kind,
    span: Range<usize>,
}

#[derive(Debug, Clone)]
pub(super) enum Kind {
    Scalar(Scalar),
    /// Keys and values alternate.
    Map(Collection),
    List(Collection),
    Alias(Id),
}

#[derive(Debug, Clone)]
pub(super) struct Collection {
    pub children: Vec<Id>,
    pub flow: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Scalar {
    /// Empty for a value that is left out.
    pub text: Box<str>,
    pub style: Style,
    pub tag: TypeTag,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    Single,
    Double,
    Literal,
    Folded,
}

impl Style {
    pub(super) fn is_block(self) -> bool {
        matches!(self, Self::Literal | Self::Folded)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum TypeTag {
    None,
    Str,
    Other,
}

/// Size and depth of a node with its aliases expanded.
#[derive(Clone, Copy)]
struct Extent {
    nodes: usize,
    depth: usize,
}

const LEAF: Extent = Extent { nodes: 1, depth: 1 };

/// Turns parser events into a [`Tree`]. An `anchor` of 0 means none.
#[derive(Default)]
pub(super) struct Builder {
    tree: Tree,
    open: Vec<(Id, usize, Extent)>,
    anchors: HashMap<usize, (Id, Extent)>,
}

impl Builder {
    pub(super) fn scalar(&mut self, scalar: Scalar, anchor: usize, span: Range<usize>) -> Result<(), Error> {
        let id = self.add(Kind::Scalar(scalar), span);
        self.complete(id, anchor, LEAF)
    }

    pub(super) fn alias(&mut self, anchor: usize, span: Range<usize>) -> Result<(), Error> {
        // An anchor is known once its node is complete, so a node cannot contain itself.
        let &(target, extent) =
            self.anchors.get(&anchor).ok_or_else(|| Error::Limit("an anchor contains itself".into()))?;
        self.tree.aliased += extent.nodes;
        if self.tree.aliased > MAX_ALIASED_NODES {
            return Err(Error::Limit(format!("its aliases expand to more than {MAX_ALIASED_NODES} nodes")));
        }
        let id = self.add(Kind::Alias(target), span);
        self.complete(id, 0, extent)
    }

    pub(super) fn open(
        &mut self,
        kind: fn(Collection) -> Kind,
        flow: bool,
        anchor: usize,
        start: usize,
    ) -> Result<(), Error> {
        let id = self.add(kind(Collection { children: Vec::new(), flow }), start..start);
        self.open.push((id, anchor, LEAF));
        check_depth(self.open.len())
    }

    pub(super) fn close(&mut self, end: usize) -> Result<(), Error> {
        let Some((id, anchor, extent)) = self.open.pop() else { return Ok(()) };
        self.tree.items[id].span.end = end;
        self.complete(id, anchor, extent)
    }

    pub(super) fn finish(self) -> Tree {
        self.tree
    }

    fn add(&mut self, kind: Kind, span: Range<usize>) -> Id {
        let id = self.tree.items.len();
        match self.open.last().map(|&(parent, ..)| &mut self.tree.items[parent].kind) {
            Some(Kind::Map(parent) | Kind::List(parent)) => parent.children.push(id),
            _ => self.tree.roots.push(id),
        }
        self.tree.items.push(Item { kind, span });
        id
    }

    fn complete(&mut self, id: Id, anchor: usize, extent: Extent) -> Result<(), Error> {
        if anchor != 0 {
            self.anchors.insert(anchor, (id, extent));
        }
        if let Some((.., parent)) = self.open.last_mut() {
            parent.nodes += extent.nodes;
            parent.depth = parent.depth.max(extent.depth + 1);
        }
        check_depth(extent.depth)
    }
}

fn check_depth(depth: usize) -> Result<(), Error> {
    if depth > MAX_DEPTH { Err(Error::Limit(format!("it nests more than {MAX_DEPTH} deep"))) } else { Ok(()) }
}

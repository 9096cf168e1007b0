//! Turns a parser's events into a [`Tree`], and stops at the first limit that the file passes.

use std::collections::HashMap;
use std::ops::Range;

use super::Error;
use super::limits::{MAX_ALIASED_BYTES, MAX_ALIASED_NODES, MAX_DEPTH, MAX_DOCUMENTS, MAX_NODES, MAX_PATH_BYTES};
use super::tree::{Collection, Id, Kind, Scalar, Tree};

const USUAL_BYTES_PER_NODE: usize = 6;
const MAX_RESERVED_BYTES: usize = 8 << 10;

/// The size of a node with its aliases expanded.
#[derive(Clone, Copy)]
struct Extent {
    nodes: usize,
    bytes: usize,
    depth: usize,
    /// The bytes of the keys on the longest way down.
    path: usize,
}

const EMPTY: Extent = Extent { nodes: 1, bytes: 0, depth: 1, path: 0 };

/// A collection whose end is still to come.
struct Open {
    id: Id,
    anchor: usize,
    is_map: bool,
    flow: bool,
    /// Where its children start among the pending ones.
    first_child: usize,
    /// The bytes of the key whose value comes next.
    key: usize,
    extent: Extent,
}

/// An `anchor` of 0 means none.
#[derive(Default)]
pub(super) struct Builder {
    tree: Tree,
    open: Vec<Open>,
    /// The children of all open collections.
    pending: Vec<Id>,
    anchors: HashMap<usize, (Id, Extent)>,
    aliased_bytes: usize,
}

impl Builder {
    /// With room for a usual file of this length, which then needs no array to grow.
    pub(super) fn for_text(text: &str) -> Self {
        let bytes = text.len().min(MAX_RESERVED_BYTES);
        let nodes = bytes / USUAL_BYTES_PER_NODE;
        Self { tree: Tree::with_capacity(nodes, bytes), pending: Vec::with_capacity(nodes), ..Self::default() }
    }

    pub(super) fn scalar(&mut self, scalar: Scalar<'_>, anchor: usize, span: Range<usize>) -> Result<(), Error> {
        let id = self.add(Kind::Scalar(scalar), span)?;
        self.complete(id, anchor, Extent { bytes: scalar.text.len(), ..EMPTY })
    }

    pub(super) fn alias(&mut self, anchor: usize, span: Range<usize>) -> Result<(), Error> {
        // An anchor is known once its node is complete, so a node cannot contain itself.
        let &(target, extent) =
            self.anchors.get(&anchor).ok_or_else(|| Error::Limit("an anchor contains itself".into()))?;
        self.tree.aliased += extent.nodes;
        self.aliased_bytes += extent.bytes;
        if self.tree.aliased > MAX_ALIASED_NODES {
            return Err(Error::Limit(format!("its aliases expand to more than {MAX_ALIASED_NODES} nodes")));
        }
        if self.aliased_bytes > MAX_ALIASED_BYTES {
            return Err(Error::Limit(format!("its aliases expand to more than {} MiB", MAX_ALIASED_BYTES >> 20)));
        }
        let id = self.add(Kind::Alias(target), span)?;
        self.complete(id, 0, extent)
    }

    pub(super) fn open(&mut self, is_map: bool, flow: bool, anchor: usize, start: usize) -> Result<(), Error> {
        let empty = Collection { children: &[], flow };
        let id = self.add(if is_map { Kind::Map(empty) } else { Kind::List(empty) }, start..start)?;
        self.open.push(Open { id, anchor, is_map, flow, first_child: self.pending.len(), key: 0, extent: EMPTY });
        check_depth(self.open.len())
    }

    pub(super) fn close(&mut self, end: usize) -> Result<(), Error> {
        let Some(Open { id, anchor, flow, first_child, extent, .. }) = self.open.pop() else { return Ok(()) };
        self.tree.close(id, &self.pending[first_child..], end);
        self.pending.truncate(first_child);
        if flow {
            self.tree.largest_flow = self.tree.largest_flow.max(self.tree.len() - id as usize);
        }
        self.complete(id, anchor, extent)
    }

    pub(super) fn finish(mut self) -> Tree {
        self.tree.shrink();
        self.tree
    }

    #[inline]
    fn add(&mut self, kind: Kind<'_>, span: Range<usize>) -> Result<Id, Error> {
        if self.tree.len() == MAX_NODES {
            return Err(Error::Limit(format!("it has more than {MAX_NODES} nodes")));
        }
        Ok(self.tree.add(kind, span))
    }

    fn complete(&mut self, id: Id, anchor: usize, extent: Extent) -> Result<(), Error> {
        if anchor != 0 {
            self.anchors.insert(anchor, (id, extent));
        }
        if let Some(parent) = self.open.last_mut() {
            if parent.is_map && (self.pending.len() - parent.first_child).is_multiple_of(2) {
                parent.key = extent.bytes;
            }
            parent.extent = Extent {
                nodes: parent.extent.nodes + extent.nodes,
                bytes: parent.extent.bytes + extent.bytes,
                depth: parent.extent.depth.max(extent.depth + 1),
                path: parent.extent.path.max(parent.key + extent.path),
            };
            self.pending.push(id);
        } else if self.tree.roots.len() == MAX_DOCUMENTS {
            return Err(Error::Limit(format!("it has more than {MAX_DOCUMENTS} documents")));
        } else {
            self.tree.roots.push(id);
        }
        if extent.path > MAX_PATH_BYTES {
            return Err(Error::Limit(format!(
                "the keys that lead to a value are longer than {} KiB",
                MAX_PATH_BYTES >> 10
            )));
        }
        check_depth(extent.depth)
    }
}

fn check_depth(depth: usize) -> Result<(), Error> {
    if depth > MAX_DEPTH { Err(Error::Limit(format!("it nests more than {MAX_DEPTH} deep"))) } else { Ok(()) }
}

//! How large a file may be, and how far its aliases may expand.

/// The largest file that is read.
pub const MAX_BYTES: usize = 16 << 20;
/// Keys, values and collections as written. An ordinary file of [`MAX_BYTES`] has about two million.
pub(super) const MAX_NODES: usize = 3_000_000;
pub(super) const MAX_DOCUMENTS: usize = 50_000;
/// Nesting, counted through aliases. It also bounds every recursion over a tree.
pub(super) const MAX_DEPTH: usize = 128;
/// The keys that lead to one value, together. Each copy of a key path takes that much.
pub(super) const MAX_PATH_BYTES: usize = 8 << 10;
/// Nodes that aliases may add to a file, were they expanded.
pub(super) const MAX_ALIASED_NODES: usize = 1_000_000;
/// Likewise for the text of those nodes.
pub(super) const MAX_ALIASED_BYTES: usize = 32 << 20;
/// Of a node that is turned into JSON, which takes ten times the memory.
pub(super) const MAX_JSON_NODES: usize = 500_000;
/// Of one flow collection, which `yaml-rust2` holds whole before it gives the first event.
pub(super) const MAX_FLOW_NODES_READ_BACK: usize = 500_000;

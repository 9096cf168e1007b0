//! How large a file may be, and how far its aliases may expand.

/// The largest file that is read.
pub const MAX_BYTES: usize = 16 << 20;
/// Nesting, counted through aliases. It also bounds every recursion over a tree.
pub(super) const MAX_DEPTH: usize = 128;
/// Nodes that aliases may add to a file, were they expanded.
pub(super) const MAX_ALIASED_NODES: usize = 1_000_000;

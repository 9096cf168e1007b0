//! How a file indents and ends its lines. New lines follow it.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Formatting {
    pub line_end: &'static str,
    /// From a key to the keys below it.
    pub indent: usize,
    /// From a key to the dashes below it.
    pub dash_indent: usize,
}

impl Formatting {
    /// For whatever a file has no example of.
    pub(super) const DEFAULT: Self = Self { line_end: "\n", indent: 2, dash_indent: 0 };
}

//! The replacement of some bytes of a text, and how it moves the others.

use std::ops::Range;

#[derive(Clone)]
pub(super) struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    pub(super) fn insert(at: usize, text: String) -> Self {
        Self { range: at..at, text }
    }

    /// The part of `text` at `span`, with this splice made. `None` if the splice is not inside that part.
    pub(super) fn applied(&self, text: &str, span: Range<usize>) -> Option<String> {
        Some([text.get(span.start..self.range.start)?, &self.text, text.get(self.range.end..span.end)?].concat())
    }

    /// Makes it in place. `None`, and no change, if `text` has no such range.
    pub(super) fn apply(&self, text: &mut String) -> Option<()> {
        text.get(self.range.clone())?;
        text.replace_range(self.range.clone(), &self.text);
        Some(())
    }

    pub(super) fn shift(&self) -> Shift {
        let first_line = self.text.find('\n').map_or(0, |end| end + 1);
        Shift { range: self.range.clone(), added: self.text.len(), first_line }
    }
}

/// A splice without its text.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Shift {
    range: Range<usize>,
    added: usize,
    /// The added bytes up to and including the first line break.
    first_line: usize,
}

impl Shift {
    /// Where the bytes of a node that was not itself replaced stand afterwards.
    pub(super) fn apply(&self, span: Range<usize>, is_scalar: bool) -> Range<usize> {
        let moved = |at: usize| at.max(self.range.end) - self.range.len() + self.added;
        if span.end <= self.range.start {
            span
        } else if span.start >= self.range.end && span.start > self.range.start {
            moved(span.start)..moved(span.end)
        } else if is_scalar {
            // A block scalar includes the line breaks after it. It now ends where the added lines begin.
            span.start..self.range.start + self.first_line
        } else {
            span.start..moved(span.end)
        }
    }
}

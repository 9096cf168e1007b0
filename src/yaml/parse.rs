//! A file's text with its tree, in which every node knows its bytes.

use std::any::Any;
use std::borrow::Cow;
use std::sync::{Arc, Mutex, PoisonError};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StructureStyle};

use super::builder::Builder;
use super::limits::MAX_BYTES;
use super::tree::{Scalar, Style, Tree, TypeTag};
use super::{Error, Node, line_breaks, simple};

/// Each comment that touches its value costs one more parse.
const MAX_TOUCHING_COMMENTS: usize = 64;

/// A parsed file, which may hold several YAML documents or none.
#[derive(Debug, Default)]
pub struct Document {
    pub(super) text: String,
    pub(super) tree: Tree,
    derived: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

/// Finds the lines of many nodes of one file, without reading its text again for each.
pub struct LineIndex {
    line_ends: Vec<usize>,
}

impl LineIndex {
    /// As [`Document::line`].
    pub fn line(&self, node: Node<'_>) -> usize {
        self.line_ends.partition_point(|&end| end < node.span().start) + 1
    }
}

pub(super) enum Stop {
    Scan(ScanError),
    Limit(Error),
}

impl Document {
    pub(super) fn of(text: String, tree: Tree) -> Self {
        Self { text, tree, derived: Mutex::default() }
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, Error> {
        Self::parse(String::from_utf8(bytes).map_err(|_| Error::Encoding)?)
    }

    pub fn parse(text: impl Into<String>) -> Result<Self, Error> {
        let text = text.into();
        if text.len() > MAX_BYTES {
            return Err(Error::too_large());
        }
        let (mut readable, mut blanked) = (Cow::Borrowed(text.as_str()), 0);
        loop {
            let error = match build(&readable) {
                Ok(tree) => {
                    line_breaks::check(&readable, &tree, |text| build(text).ok())?;
                    return Ok(Self::of(text, tree));
                }
                Err(Stop::Limit(error)) => return Err(error),
                Err(Stop::Scan(error)) => error,
            };
            match touching_comment(&readable, &error) {
                Some(comment) if blanked < MAX_TOUCHING_COMMENTS => {
                    readable.to_mut().replace_range(comment.clone(), &" ".repeat(comment.len()))
                }
                _ => return Err(syntax(&text, &error)),
            }
            blanked += 1;
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The top node of each document.
    pub fn roots(&self) -> impl DoubleEndedIterator<Item = Node<'_>> + ExactSizeIterator {
        self.tree.roots.iter().map(|&id| Node::new(&self.tree, id))
    }

    pub fn root(&self, index: usize) -> Option<Node<'_>> {
        self.tree.roots.get(index).map(|&id| Node::new(&self.tree, id))
    }

    /// The line, from 1, on which a node of this file starts.
    pub fn line(&self, node: Node<'_>) -> usize {
        self.text.bytes().take(node.span().start).filter(|&byte| byte == b'\n').count() + 1
    }

    pub fn line_index(&self) -> LineIndex {
        LineIndex { line_ends: self.text.match_indices('\n').map(|(offset, _)| offset).collect() }
    }

    /// Roughly the memory that it holds, an index of it included.
    pub fn weight(&self) -> usize {
        self.text.len() + self.tree.weight() + 8 * (self.tree.len() + self.tree.aliased)
    }

    /// How many nodes a walk through aliases visits.
    pub fn node_count(&self) -> usize {
        self.tree.len() + self.tree.aliased
    }

    /// Something that follows from the file alone, such as an index. Each type is made once, however many ask for it.
    pub fn derived<T: Any + Send + Sync>(&self, make: impl FnOnce(&Self) -> T) -> Arc<T> {
        let mut derived = self.derived.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = derived.iter().find_map(|known| known.clone().downcast().ok()) {
            return known;
        }
        let made = Arc::new(make(self));
        derived.push(made.clone());
        made
    }
}

/// A no-break space after a colon cannot be seen, and the parser stumbles only later.
fn syntax(text: &str, error: &ScanError) -> Error {
    let line = error.marker().line();
    match text.lines().take(line).position(|line| line.contains(":\u{a0}")) {
        Some(index) => Error::Syntax { line: index + 1, message: "a no-break space follows the colon".into() },
        None => Error::Syntax { line, message: error.info() },
    }
}

/// Helm accepts `tag: "1"# note`, though YAML wants a space. Blanking the comment keeps all offsets.
fn touching_comment(text: &str, error: &ScanError) -> Option<std::ops::Range<usize>> {
    let start = error.marker().byte_offset()?;
    let rest = text.get(start..).filter(|rest| rest.starts_with('#'))?;
    let length = rest.find(['\r', '\n']).unwrap_or(rest.len());
    matches!(error.kind(), ErrorKind::CommentNotSeparated).then_some(start..start + length)
}

#[cfg(test)]
thread_local! {
    /// What this thread has given to the editor's parser, by which tests measure the work done.
    pub(super) static PARSED_BYTES: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

fn build(text: &str) -> Result<Tree, Stop> {
    #[cfg(test)]
    PARSED_BYTES.set(PARSED_BYTES.get() + text.len());
    let Some(tree) = simple::read(text) else { return read_in_full(text) };
    // So every file of the tests and the fuzzer checks the quick way.
    debug_assert!(read_in_full(text).is_ok_and(|full| full == tree), "{text:?}");
    Ok(tree)
}

pub(super) fn read_in_full(text: &str) -> Result<Tree, Stop> {
    let options = granit_parser::options! { emit_comments: false };
    let mut builder = Builder::for_text(text);
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(Stop::Scan)?;
        let span = span.byte_range().unwrap_or_default();
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let style = match style {
                    ScalarStyle::SingleQuoted { .. } => Style::Single,
                    ScalarStyle::DoubleQuoted { .. } => Style::Double,
                    ScalarStyle::Literal { .. } => Style::Literal,
                    ScalarStyle::Folded { .. } => Style::Folded,
                    _ => Style::Plain,
                };
                let tag = match tag {
                    None => TypeTag::None,
                    Some(tag) if tag.is_yaml_core_schema_tag("str") => TypeTag::Str,
                    Some(_) => TypeTag::Other,
                };
                let text = if span.is_empty() && style == Style::Plain { "" } else { &value };
                builder.scalar(Scalar { text, style, tag }, anchor_id, span)
            }
            Event::Alias { anchor_id, .. } => builder.alias(anchor_id, span),
            Event::MappingStart { style, anchor_id, .. } => {
                builder.open(true, style == StructureStyle::Flow, anchor_id, span.start)
            }
            Event::SequenceStart { style, anchor_id, .. } => {
                builder.open(false, style == StructureStyle::Flow, anchor_id, span.start)
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => builder.close(span.end),
            _ => Ok(()),
        }
        .map_err(Stop::Limit)?;
    }
    Ok(builder.finish())
}

#[cfg(test)]
#[test]
fn the_index_gives_the_lines_that_counting_gives() {
    let file = Document::parse("- a\r\n\n# é\n- b\n-\n  c\n- [d,\n e]").unwrap();
    let (index, root) = (file.line_index(), file.root(0).unwrap());
    assert_eq!(root.items().map(|item| index.line(item)).collect::<Vec<_>>(), [1, 4, 6, 7]);
    assert!(root.items().chain([root]).all(|node| index.line(node) == file.line(node)));
}

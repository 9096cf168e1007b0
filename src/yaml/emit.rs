//! New content, and its text in block or flow style.

use super::Node;
use super::formatting::Formatting;
use super::scalar::spell;
use super::tree::{Style, TypeTag};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    Text(String),
    /// A plain scalar that is not a string, such as `true`, `8` or `null`.
    Bare(String),
    Map(Vec<(String, Value)>),
    List(Vec<Value>),
}

impl Value {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn bool(value: bool) -> Self {
        Self::Bare(value.to_string())
    }

    pub fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    /// What a node holds, with aliases and merges expanded.
    pub(super) fn of(node: Node<'_>) -> Self {
        match (node.string(), node.scalar()) {
            (Some(text), _) => Self::text(text),
            (None, Some(_)) => Self::Bare(node.text().unwrap_or("null").to_owned()),
            _ if node.is_list() => Self::List(node.items().map(Self::of).collect()),
            _ => Self::map(node.entries().into_iter().map(|(key, value)| (key, Self::of(value)))),
        }
    }

    /// A collection as a file of its own.
    pub fn to_text(&self) -> String {
        self.lines(0, Formatting::DEFAULT).join("\n") + "\n"
    }

    /// Whether block style gives it lines of its own.
    pub(super) fn has_lines(&self) -> bool {
        match self {
            Self::Map(entries) => !entries.is_empty(),
            Self::List(items) => !items.is_empty(),
            _ => false,
        }
    }

    /// How far right of its key a collection stands.
    pub(super) fn offset(&self, formatting: Formatting) -> usize {
        if matches!(self, Self::List(_)) { formatting.dash_indent } else { formatting.indent }
    }

    /// On one line. With `Style::Double` the result is JSON.
    pub(super) fn flow(&self, style: Style) -> String {
        match self {
            Self::Text(text) => spell(text, style, TypeTag::None),
            Self::Bare(text) => text.clone(),
            Self::Map(_) => format!("{{{}}}", self.flow_members(style).join(", ")),
            Self::List(_) => format!("[{}]", self.flow_members(style).join(", ")),
        }
    }

    /// A collection's entries or items, each on one line.
    pub(super) fn flow_members(&self, style: Style) -> Vec<String> {
        let entry =
            |(key, value): &(String, Self)| format!("{}: {}", spell(key, style, TypeTag::None), value.flow(style));
        match self {
            Self::Map(entries) => entries.iter().map(entry).collect(),
            Self::List(items) => items.iter().map(|item| item.flow(style)).collect(),
            _ => Vec::new(),
        }
    }

    /// A collection's entries or items as lines whose keys or dashes stand in `column`.
    pub(super) fn lines(&self, column: usize, formatting: Formatting) -> Vec<String> {
        let (indent, mut lines) = (" ".repeat(column), Vec::new());
        match self {
            Self::Map(entries) => {
                for (key, value) in entries {
                    let key = spell(key, Style::Plain, TypeTag::None);
                    if value.has_lines() {
                        lines.push(format!("{indent}{key}:"));
                        lines.extend(value.lines(column + value.offset(formatting), formatting));
                    } else {
                        lines.push(format!("{indent}{key}: {}", value.flow(Style::Plain)));
                    }
                }
            }
            Self::List(items) => {
                for item in items {
                    let mut own = item.lines(column + 2, formatting).into_iter();
                    let first = own.next().unwrap_or_else(|| item.flow(Style::Plain));
                    lines.push(format!("{indent}- {}", first.trim_start()));
                    lines.extend(own);
                }
            }
            _ => {}
        }
        lines
    }
}

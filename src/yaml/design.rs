//! Turns an operation into the splices that could carry it out, and says what must come of them.

use std::ops::Range;

use super::formatting::Formatting;
use super::layout;
use super::op::CommentEdit;
use super::scalar::spell;
use super::splice::Splice;
use super::tree::{Id, Scalar, Style, TypeTag};
use super::verify::ExpectedChange;
use super::{Document, Error, KeyPath, Node, Op, Step, Value};

/// Occurrences of the old text that are tried inside a scalar of several lines.
const MAX_OCCURRENCES: usize = 32;

pub(super) enum Design<'a> {
    /// It is already so.
    Unchanged,
    Change(Change),
    /// `key` is to be set in the YAML text of `string`, and then `path` to the new text.
    InText {
        string: Option<Node<'a>>,
        path: &'a KeyPath,
        key: &'a KeyPath,
        value: &'a Value,
    },
    Comment(&'a KeyPath, &'a CommentEdit),
}

pub(super) struct Change {
    /// Alternatives, the least intrusive first.
    pub splices: Vec<Splice>,
    pub expected: ExpectedChange,
    /// What a refusal names.
    pub path: KeyPath,
    /// Where `value` must be read afterwards.
    pub value_path: KeyPath,
    pub value: Value,
}

/// `formatting` is the file's, if the caller has already worked it out.
pub(super) fn design<'a>(
    file: &'a Document,
    formatting: Option<Formatting>,
    document: usize,
    op: &'a Op,
) -> Result<Design<'a>, Error> {
    let at = |path: &KeyPath| file.root(document).and_then(|root| root.at(path)).filter(|node| !node.is_null());
    let set = |path: &KeyPath, value: &Value| Editor { file, formatting, document, path }.set(value);
    let push = |path: &KeyPath, item: &Value| match at(path) {
        None => set(path, &Value::List(vec![item.clone()])),
        Some(list) => Editor { file, formatting, document, path }.push(list, item),
    };
    let holds = |node: Node<'_>, value: &Value| Value::of(node) == *value;
    let change = match op {
        Op::Set(path, value) if at(path).is_some_and(|node| holds(node, value)) => return Ok(Design::Unchanged),
        Op::Seed(path, _) if at(path).is_some() => return Ok(Design::Unchanged),
        Op::Set(path, value) => set(path, value),
        Op::Seed(path, value) => set(path, value),
        Op::Push(path, item) if at(path).is_some_and(|list| list.items().any(|present| holds(present, item))) => {
            return Ok(Design::Unchanged);
        }
        Op::Push(path, item) => push(path, item),
        Op::SetField { list, name, field, value } => {
            let named = |item: Node<'_>| item.get("name").and_then(Node::text) == Some(name);
            let index = at(list).and_then(|list| list.items().rposition(named));
            match index.map(|index| list.index(index).key(field)) {
                Some(path) if at(&path).is_some_and(|node| holds(node, value)) => return Ok(Design::Unchanged),
                Some(path) => set(&path, value),
                None => push(list, &Value::map([("name", Value::text(name)), (*field, value.clone())])),
            }
        }
        Op::Comment(path, change) => return Ok(Design::Comment(path, change)),
        Op::SetInText(path, key, value) => return Ok(Design::InText { string: at(path), path, key, value }),
    };
    change.map(Design::Change)
}

/// The document in which `key` is set, when YAML text inside a string has several.
pub(super) fn document_with(file: &Document, key: &KeyPath) -> usize {
    file.roots().rposition(|root| root.at(key).is_some()).unwrap_or(0)
}

/// A node with its key and its mapping, if it is in a mapping.
#[derive(Clone, Copy)]
struct Position<'a> {
    node: Node<'a>,
    parent: Option<(Node<'a>, Node<'a>)>,
}

struct Editor<'a> {
    file: &'a Document,
    formatting: Option<Formatting>,
    document: usize,
    path: &'a KeyPath,
}

impl<'a> Editor<'a> {
    fn set(&self, value: &Value) -> Result<Change, Error> {
        let (splices, expected) = self.follow_path(value)?;
        Ok(Change { splices, expected, path: self.path.clone(), value_path: self.path.clone(), value: value.clone() })
    }

    fn push(&self, list: Node<'a>, item: &Value) -> Result<Change, Error> {
        if !list.is_list() {
            return Err(self.obstacle(self.path.steps().len(), list, "not a list"));
        }
        let added = Value::List(vec![item.clone()]);
        Ok(Change {
            splices: vec![self.extend(list, &added)],
            expected: ExpectedChange::Extend(list.id, added),
            path: self.path.clone(),
            value_path: self.path.index(list.items().len()),
            value: item.clone(),
        })
    }

    fn formatting(&self) -> Formatting {
        self.formatting.unwrap_or_else(|| layout::formatting(self.file))
    }

    /// Walks the path as far as the file has it, and says what to write there.
    fn follow_path(&self, value: &Value) -> Result<(Vec<Splice>, ExpectedChange), Error> {
        let steps = self.path.steps();
        let Some(root) = self.file.root(self.document) else {
            let content = self.nest(0, None, value)?;
            return Ok((vec![self.start_file(&content)], ExpectedChange::Start(content)));
        };
        let mut here = Position { node: root, parent: None };
        for (depth, step) in steps.iter().enumerate() {
            let node = here.node;
            here = match step {
                _ if node.is_null() => return Ok(self.replace(here, self.nest(depth, None, value)?)),
                Step::Index(index) if node.is_list() => {
                    let absent = format!("with no item {index}");
                    Position {
                        node: node.items().nth(*index).ok_or_else(|| self.obstacle(depth, node, &absent))?,
                        parent: None,
                    }
                }
                Step::Key(key) if node.is_map() => match node.entry(key) {
                    Some(entry) if !entry.merged => Position { node: entry.value, parent: Some((entry.key, node)) },
                    Some(_) if node.written().any(|(own, _)| own.text() == Some(key)) => {
                        return Err(self.obstacle(
                            depth,
                            node,
                            &format!("whose `<<` stands below `{key}` and so overrides it"),
                        ));
                    }
                    // A merged value is shared with others, so it gets a key of its own, which starts as a copy.
                    merged => {
                        let inherited = merged.map(|entry| entry.value);
                        if let Some(copied) = inherited.filter(|&copied| has_type_tag(copied)) {
                            return Err(self.obstacle(depth + 1, copied, "whose type tags a copy would lose"));
                        }
                        let added = Value::map([(key.as_str(), self.nest(depth + 1, inherited, value)?)]);
                        return Ok((vec![self.extend(node, &added)], ExpectedChange::Extend(node.id, added)));
                    }
                },
                Step::Index(_) => return Err(self.obstacle(depth, node, "not a list")),
                Step::Key(_) => return Err(self.obstacle(depth, node, "not a mapping")),
            };
        }
        match here.node.scalar() {
            Some(_) => Ok(self.replace(here, value.clone())),
            None => Err(self.obstacle(steps.len(), here.node, "which cannot hold a single value")),
        }
    }

    /// The content for the path's first `depth` steps: what is `inherited` there, with `value` set in it.
    fn nest(&self, depth: usize, inherited: Option<Node<'a>>, value: &Value) -> Result<Value, Error> {
        let inherited = inherited.filter(|node| !node.is_null());
        match (self.path.steps().get(depth), inherited) {
            (None, Some(node)) if node.scalar().is_none() => {
                Err(self.obstacle(depth, node, "which cannot hold a single value"))
            }
            (None, _) => Ok(value.clone()),
            (Some(Step::Key(key)), _) if inherited.is_none_or(Node::is_map) => {
                let own = self.nest(depth + 1, inherited.and_then(|node| node.get(key)), value)?;
                let others =
                    inherited.map(Node::entries).unwrap_or_default().into_iter().filter(|(name, _)| name != key);
                Ok(Value::map(others.map(|(name, node)| (name, Value::of(node))).chain([(key.as_str(), own)])))
            }
            (Some(Step::Index(index)), Some(list)) if *index < list.items().len() => {
                let item = |(at, node)| {
                    if at == *index { self.nest(depth + 1, Some(node), value) } else { Ok(Value::of(node)) }
                };
                list.items().enumerate().map(item).collect::<Result<_, _>>().map(Value::List)
            }
            (Some(_), Some(node)) => Err(self.obstacle(depth, node, "which the path does not fit")),
            (Some(_), None) => Err(Error::Shape {
                path: self.path.clone(),
                obstacle: format!(
                    "there is no list `{}`, and none is made up",
                    KeyPath::from(&self.path.steps()[..depth])
                ),
            }),
        }
    }

    fn obstacle(&self, depth: usize, node: Node<'_>, why: &str) -> Error {
        let subject = match depth {
            0 => "the document".to_owned(),
            _ => format!("`{}`", KeyPath::from(&self.path.steps()[..depth])),
        };
        let obstacle = format!("{subject} at line {} is {}, {why}", self.file.line(node), node.describe());
        Error::Shape { path: self.path.clone(), obstacle }
    }

    /// Content for a file that has only comments, or nothing.
    fn start_file(&self, content: &Value) -> Splice {
        let (text, formatting) = (self.file.text(), self.formatting());
        let unfinished = layout::line_start(text, text.len()) < text.len();
        let lines = content.lines(0, formatting).join(formatting.line_end);
        Splice::insert(
            text.len(),
            format!("{}{lines}{}", if unfinished { formatting.line_end } else { "" }, formatting.line_end),
        )
    }

    /// Ways to put `value` in a scalar's place, the least intrusive first.
    fn replace(&self, at: Position<'a>, value: Value) -> (Vec<Splice>, ExpectedChange) {
        let (text, span) = (self.file.text(), at.node.span());
        let in_block = at.parent.filter(|(_, map)| layout::is_block(*map));
        let (range, gap) = match at.parent {
            Some((key, _)) if span.is_empty() && at.node.text().is_none_or(str::is_empty) => {
                let end = empty_value_end(text, key.span().end);
                (end..end, " ")
            }
            _ => (span, ""),
        };
        let splices = match (&value, at.node.scalar(), in_block) {
            (Value::Text(new), Some(old), _) if !at.node.is_null() && gap.is_empty() => {
                self.respell(at.node.id, old, new)
            }
            (_, _, Some((key, _))) if value.has_lines() => {
                let formatting = self.formatting();
                let lines =
                    value.lines(layout::key_column(text, key.span().start) + value.offset(formatting), formatting);
                let (start, end) = (text[..range.start].trim_end().len(), layout::line_end(text, range.end));
                vec![Splice { range: start..end, text: text[range.end..end].to_owned() + &below(&lines, formatting) }]
            }
            _ if range.is_empty() && at.parent.is_none() && value.has_lines() => vec![self.start_file(&value)],
            _ => {
                let style = at.parent.map_or(Style::Plain, |(_, map)| self.flow_style(map));
                vec![Splice { range, text: format!("{gap}{}", value.flow(style)) }]
            }
        };
        (splices, ExpectedChange::Replace(at.node.id, value))
    }

    /// Ways to change one string into another and keep its style. The last goes by position, where one does.
    fn respell(&self, id: Id, old: Scalar<'_>, new: &str) -> Vec<Splice> {
        let span = self.file.tree.span(id);
        let source = &self.file.text()[span.clone()];
        let block = old.style.is_block();
        let mut splices = Vec::new();
        if block || source.contains('\n') || old.text.contains('\n') {
            // Folding and escapes hide where the text stands in the source: each place that looks right is tried.
            let (start, removed, added) = difference(old.text, new);
            if !removed.is_empty() {
                for (at, _) in source.match_indices(removed).take(MAX_OCCURRENCES) {
                    let at = span.start + at;
                    splices.push(Splice { range: at..at + removed.len(), text: added.into() });
                }
            }
            if old.style == Style::Literal {
                splices.extend(self.in_literal_block(span.start, old.text, start..start + removed.len(), added));
            }
        }
        if !block {
            splices.push(Splice { range: span, text: spell(new, old.style, old.tag) });
        }
        splices
    }

    /// Replaces `range` of a literal block's text, whose lines map one to one to lines of the file.
    fn in_literal_block(&self, block_start: usize, old: &str, range: Range<usize>, added: &str) -> Option<Splice> {
        let text = self.file.text();
        let first = block_start + text[block_start..].find(|character: char| !character.is_whitespace())?;
        let leading = old.len() - old.trim_start().len();
        let top = layout::line_start(text, first);
        let indent = (first - top).checked_sub(leading - layout::line_start(old, leading))?;
        let in_file = |at: usize| {
            let row = old.get(leading..at)?.matches('\n').count();
            let line = top + text[top..].split_inclusive('\n').take(row).map(str::len).sum::<usize>();
            Some((line + indent + at - layout::line_start(old, at)).min(layout::line_end(text, line)))
        };
        let line_break = self.formatting().line_end.to_owned() + &" ".repeat(indent);
        Some(Splice { range: in_file(range.start)?..in_file(range.end)?, text: added.replace('\n', &line_break) })
    }

    /// Adds the members of `added` at the end of a collection.
    fn extend(&self, node: Node<'a>, added: &Value) -> Splice {
        let (text, formatting) = (self.file.text(), self.formatting());
        if layout::is_block(node) {
            let lines = added.lines(layout::column(self.file, node), formatting);
            return Splice::insert(layout::block_end(self.file, node), below(&lines, formatting));
        }
        let members = added.flow_members(self.flow_style(node)).join(", ");
        let children = node.collection().map_or(&[][..], |collection| collection.children);
        let member = children.len().checked_sub(if node.is_map() { 2 } else { 1 }).map(|index| children[index]);
        let (Some(member), Some(&last)) = (member, children.last()) else {
            return Splice::insert(node.span().start + 1, members);
        };
        let start = self.file.tree.span(member).start;
        let before = &text[layout::line_start(text, start)..start];
        let gap = if before.trim().is_empty() { format!("{}{before}", formatting.line_end) } else { " ".to_owned() };
        Splice::insert(layout::content_end(self.file, last), format!(",{gap}{members}"))
    }

    /// JSON stays JSON: in a flow collection, new text is quoted if the document's keys are.
    fn flow_style(&self, within: Node<'a>) -> Style {
        let examples =
            [Some(within), self.file.root(self.document)].into_iter().flatten().filter(|node| !layout::is_block(*node));
        let style = examples.flat_map(Node::written).find_map(|(key, _)| key.scalar()).map(|key| key.style);
        if !layout::is_block(within) && style == Some(Style::Double) { Style::Double } else { Style::Plain }
    }
}

/// Other than `!!str`, as `!vault` is.
fn has_type_tag(node: Node<'_>) -> bool {
    let mut found = false;
    node.walk(&mut |steps, below| {
        found |= !steps.is_empty() && below.scalar().is_some_and(|scalar| scalar.tag == TypeTag::Other)
    });
    found
}

/// Lines to insert at the end of another line.
fn below(lines: &[String], formatting: Formatting) -> String {
    lines.iter().flat_map(|line| [formatting.line_end, line]).collect()
}

/// Where a left-out value would start: past the colon, and any anchor or type tag.
fn empty_value_end(text: &str, key_end: usize) -> usize {
    let mut end = text[key_end..].find(':').map_or(key_end, |colon| key_end + colon + 1);
    loop {
        let rest = text[end..].trim_start_matches([' ', '\t']);
        if !rest.starts_with(['&', '!']) {
            return end;
        }
        end = text.len() - rest.len() + rest.find([' ', '\t', '\r', '\n', ',', '}']).unwrap_or(rest.len());
    }
}

/// The whole words in which two texts differ: where they start, the old ones and the new ones.
fn difference<'t>(old: &'t str, new: &'t str) -> (usize, &'t str, &'t str) {
    let same = |(a, b): (char, char)| (a == b).then_some(a.len_utf8());
    let common: usize = old.chars().zip(new.chars()).map_while(same).sum();
    let start = old[..common].trim_end_matches(|character: char| !character.is_whitespace()).len();
    // Lines that are added are counted from the end of the line above, as they were written.
    let start = if start == common && old[..start].ends_with('\n') { start - 1 } else { start };
    let (old, new) = (&old[start..], &new[start..]);
    let tail: usize = old.chars().rev().zip(new.chars().rev()).map_while(same).sum();
    let tail = old[old.len() - tail..].trim_start_matches(|character: char| !character.is_whitespace()).len();
    (start, &old[..old.len() - tail], &new[..new.len() - tail])
}

#[cfg(test)]
#[test]
fn a_merged_mapping_with_a_type_tag_is_not_copied() {
    let file = Document::parse("base: &base\n  image: {secret: !vault x}\njob:\n  <<: *base\n").unwrap();
    let op = Op::Set("job.image.tag".parse().unwrap(), Value::text("1.0"));
    assert!(matches!(design(&file, None, 0, &op), Err(Error::Shape { .. })));
}

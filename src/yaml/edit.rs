//! Turns an operation into one splice of the text, and has the result checked.

use std::ops::Range;

use super::layout::{self, Habits};
use super::scalar::spell;
use super::tree::{Id, Scalar, Style};
use super::verify::{ExpectedChange, verify};
use super::{Document, Error, KeyPath, Node, Step, Value};

/// Occurrences of the old text that are tried inside a scalar of several lines.
const MAX_OCCURRENCES: usize = 32;

/// One change to a document. Applying it a second time changes nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Op {
    /// Sets a scalar, adding the keys that lead to it.
    Set(KeyPath, Value),
    /// Adds an item to a list, unless it has that item. A missing list is created.
    Push(KeyPath, Value),
    /// Sets `field` in the last item of `list` that has this `name`, or in a new one.
    SetField { list: KeyPath, name: String, field: &'static str, value: Value },
    /// Sets a key that is missing or null.
    Seed(KeyPath, Value),
    /// Sets a scalar in the YAML text that the string at the first path holds.
    SetInText(KeyPath, KeyPath, Value),
}

impl Op {
    /// The same change, for content that stands at `prefix` instead of at the top.
    #[must_use]
    pub fn under(mut self, prefix: &KeyPath) -> Self {
        let (Self::Set(path, _)
        | Self::Push(path, _)
        | Self::SetField { list: path, .. }
        | Self::Seed(path, _)
        | Self::SetInText(path, ..)) = &mut self;
        *path = prefix.then(path.steps());
        self
    }
}

/// Applies `op` to the document with this index. `None` means that it was already so.
pub fn apply(file: &Document, document: usize, op: &Op) -> Result<Option<Document>, Error> {
    let at = |path| file.root(document).and_then(|root| root.at(path)).filter(|node| !node.is_null());
    let editor = |path| Editor { file, document, path };
    match op {
        Op::Set(path, value) if at(path).is_some_and(|node| Value::of(node) == *value) => Ok(None),
        Op::Seed(path, _) if at(path).is_some() => Ok(None),
        Op::Set(path, value) | Op::Seed(path, value) => editor(path).set(value).map(Some),
        Op::Push(path, item) => match at(path) {
            None => editor(path).set(&Value::List(vec![item.clone()])).map(Some),
            Some(list) if list.items().any(|present| Value::of(present) == *item) => Ok(None),
            Some(list) => editor(path).push(list, item).map(Some),
        },
        Op::SetField { list, name, field, value } => {
            let named = |item: Node<'_>| item.get("name").and_then(Node::text) == Some(name);
            let op = match at(list).and_then(|list| list.items().rposition(named)) {
                Some(index) => Op::Set(list.index(index).key(field), value.clone()),
                None => Op::Push(list.clone(), Value::map([("name", Value::text(name)), (*field, value.clone())])),
            };
            apply(file, document, &op)
        }
        Op::SetInText(path, key, value) => {
            let inner = Document::parse(at(path).and_then(Node::text).unwrap_or_default())?;
            let holder = inner.roots().rposition(|root| root.at(key).is_some()).unwrap_or(0);
            let edited = apply(&inner, holder, &Op::Set(key.clone(), value.clone()))?;
            edited.map(|inner| editor(path).set(&Value::text(inner.text()))).transpose()
        }
    }
}

struct Splice {
    range: Range<usize>,
    text: String,
}

impl Splice {
    fn insert(at: usize, text: String) -> Self {
        Self { range: at..at, text }
    }
}

/// A node with the key and the mapping that hold it, if a mapping does.
#[derive(Clone, Copy)]
struct Position<'a> {
    node: Node<'a>,
    holder: Option<(Node<'a>, Node<'a>)>,
}

struct Editor<'a> {
    file: &'a Document,
    document: usize,
    path: &'a KeyPath,
}

impl<'a> Editor<'a> {
    fn set(&self, value: &Value) -> Result<Document, Error> {
        let (splices, expected) = self.design(value)?;
        self.first_that_verifies(splices, &expected, self.path, value)
    }

    fn push(&self, list: Node<'a>, item: &Value) -> Result<Document, Error> {
        if !list.is_list() {
            return Err(self.obstacle(self.path.steps().len(), list, "not a list"));
        }
        let added = Value::List(vec![item.clone()]);
        let splice = self.extend(list, &added);
        self.first_that_verifies(
            vec![splice],
            &ExpectedChange::Extend(list.id, added),
            &self.path.index(list.items().len()),
            item,
        )
    }

    fn first_that_verifies(
        &self,
        splices: Vec<Splice>,
        expected: &ExpectedChange,
        path: &KeyPath,
        value: &Value,
    ) -> Result<Document, Error> {
        let edited = splices.into_iter().filter_map(|splice| {
            let text = self.file.text();
            Document::parse([text.get(..splice.range.start)?, &splice.text, text.get(splice.range.end..)?].concat())
                .ok()
        });
        edited
            .into_iter()
            .find(|after| verify(self.file, after, expected, self.document, path, value))
            .ok_or_else(|| Error::Unsafe(self.path.clone()))
    }

    /// Walks the path as far as the file has it, and says what to write there.
    fn design(&self, value: &Value) -> Result<(Vec<Splice>, ExpectedChange), Error> {
        let steps = self.path.steps();
        let Some(root) = self.file.root(self.document) else {
            let content = self.nest(0, None, value)?;
            return Ok((vec![self.start_file(&content)], ExpectedChange::Start(content)));
        };
        let mut here = Position { node: root, holder: None };
        for (depth, step) in steps.iter().enumerate() {
            let node = here.node;
            here = match step {
                _ if node.is_null() => return Ok(self.replace(here, self.nest(depth, None, value)?)),
                Step::Index(index) if node.is_list() => {
                    let absent = format!("with no item {index}");
                    Position {
                        node: node.items().nth(*index).ok_or_else(|| self.obstacle(depth, node, &absent))?,
                        holder: None,
                    }
                }
                Step::Key(key) if node.is_map() => match node.entry(key) {
                    Some(entry) if !entry.merged => Position { node: entry.value, holder: Some((entry.key, node)) },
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

    fn obstacle(&self, depth: usize, node: Node<'_>, trouble: &str) -> Error {
        let subject = match depth {
            0 => "the document".to_owned(),
            _ => format!("`{}`", KeyPath::from(&self.path.steps()[..depth])),
        };
        let obstacle = format!("{subject} at line {} is {}, {trouble}", self.file.line(node), node.describe());
        Error::Shape { path: self.path.clone(), obstacle }
    }

    /// Content for a file that has only comments, or nothing.
    fn start_file(&self, content: &Value) -> Splice {
        let (text, habits) = (self.file.text(), Habits::of(self.file));
        let unfinished = layout::line_start(text, text.len()) < text.len();
        let lines = content.lines(0, &habits).join(habits.line_end);
        Splice::insert(
            text.len(),
            format!("{}{lines}{}", if unfinished { habits.line_end } else { "" }, habits.line_end),
        )
    }

    /// Ways to put `value` in a scalar's place, the least intrusive first.
    fn replace(&self, at: Position<'a>, value: Value) -> (Vec<Splice>, ExpectedChange) {
        let (text, span) = (self.file.text(), at.node.span());
        let in_block = at.holder.filter(|(_, map)| layout::is_block(*map));
        let (range, gap) = match at.holder {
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
                let habits = Habits::of(self.file);
                let lines = value.lines(layout::key_column(text, key.span().start) + habits.offset_of(&value), &habits);
                let (start, end) = (text[..range.start].trim_end().len(), layout::line_end(text, range.end));
                vec![Splice { range: start..end, text: text[range.end..end].to_owned() + &below(&lines, &habits) }]
            }
            _ if range.is_empty() && at.holder.is_none() && value.has_lines() => vec![self.start_file(&value)],
            _ => {
                let style = at.holder.map_or(Style::Plain, |(_, map)| self.flow_style(map));
                vec![Splice { range, text: format!("{gap}{}", value.flow(style)) }]
            }
        };
        (splices, ExpectedChange::Replace(at.node.id, value))
    }

    /// Ways to change one string into another and keep its style.
    fn respell(&self, id: Id, old: &Scalar, new: &str) -> Vec<Splice> {
        let span = self.file.tree.items[id].span.clone();
        let source = &self.file.text()[span.clone()];
        let block = matches!(old.style, Style::Literal | Style::Folded);
        let mut splices = Vec::new();
        if block || source.contains('\n') || old.text.contains('\n') {
            // Folding and escapes hide where the text stands in the source: each place that looks right is tried.
            let (start, removed, added) = difference(&old.text, new);
            let places = source.match_indices(removed).filter(|_| !removed.is_empty()).take(MAX_OCCURRENCES);
            splices.extend(
                places.map(|(at, _)| Splice {
                    range: span.start + at..span.start + at + removed.len(),
                    text: added.into(),
                }),
            );
            if old.style == Style::Literal {
                splices.extend(self.relay_lines(span.start, &old.text, start..start + removed.len(), added));
            }
        }
        if !block {
            splices.push(Splice { range: span, text: spell(new, old.style, old.tag) });
        }
        splices
    }

    /// Replaces `range` of a literal block's text, whose lines map one to one to lines of the file.
    fn relay_lines(&self, block_start: usize, old: &str, range: Range<usize>, added: &str) -> Option<Splice> {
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
        let line_break = Habits::of(self.file).line_end.to_owned() + &" ".repeat(indent);
        Some(Splice { range: in_file(range.start)?..in_file(range.end)?, text: added.replace('\n', &line_break) })
    }

    /// Adds the members of `added` at the end of a collection.
    fn extend(&self, node: Node<'a>, added: &Value) -> Splice {
        let (text, habits) = (self.file.text(), Habits::of(self.file));
        if layout::is_block(node) {
            let lines = added.lines(layout::column(self.file, node), &habits);
            return Splice::insert(layout::block_end(self.file, node), below(&lines, &habits));
        }
        let members = added.flow_members(self.flow_style(node)).join(", ");
        let children = node.collection().map_or(&[][..], |collection| &collection.children);
        let member = children.len().checked_sub(if node.is_map() { 2 } else { 1 }).map(|index| children[index]);
        let (Some(member), Some(&last)) = (member, children.last()) else {
            return Splice::insert(node.span().start + 1, members);
        };
        let start = self.file.tree.items[member].span.start;
        let before = &text[layout::line_start(text, start)..start];
        let gap = if before.trim().is_empty() { format!("{}{before}", habits.line_end) } else { " ".to_owned() };
        Splice::insert(layout::content_end(self.file, last), format!(",{gap}{members}"))
    }

    /// JSON stays JSON: in a flow collection, new text is quoted if the document's keys are.
    fn flow_style(&self, within: Node<'a>) -> Style {
        let model =
            [Some(within), self.file.root(self.document)].into_iter().flatten().filter(|node| !layout::is_block(*node));
        let style = model.flat_map(Node::written).find_map(|(key, _)| key.scalar()).map(|key| key.style);
        if !layout::is_block(within) && style == Some(Style::Double) { Style::Double } else { Style::Plain }
    }
}

/// Lines to insert at the end of another line.
fn below(lines: &[String], habits: &Habits) -> String {
    lines.iter().flat_map(|line| [habits.line_end, line]).collect()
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

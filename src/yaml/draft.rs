//! Many edits to one file, which is read back only once.
//!
//! A draft is a copy of the text and of its tree. Each edit is designed as a single one would be. It splices the text,
//! and makes its expected change in the tree, so the next edit sees what a new parse would show. At the end, both
//! parsers must read the text as exactly that tree.
//!
//! The texts in between are committed too, and no parser sees them whole. They are right if the last one is,
//! provided that no later edit can hide an earlier one's mistake. So what an edit writes is also read on its own, and
//! a draft takes no edit that overwrites a replaced value, or that changes how added lines join the text around them.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::design::{Change, Design, design, document_with};
use super::formatting::Formatting;
use super::fragment::Fragment;
use super::limits::{MAX_ALIASED_NODES, MAX_BYTES};
use super::splice::Splice;
use super::tree::{Id, Kind, Scalar, Style, Tree};
use super::verify::{ExpectedChange, verify_tree};
use super::{Document, Error, KeyPath, Node, Op, Value, layout};

/// Why a draft did not take an edit.
pub(super) enum NotTaken {
    /// A single edit would be refused likewise. The draft is as it was.
    Refused(Error),
    /// Only a parse of the whole file can tell what the edit does. The draft is of no more use.
    NeedsParse,
}

pub(super) struct Draft {
    file: Document,
    formatting: Formatting,
    first_line_end: usize,
    /// Scalars that have been replaced.
    replaced: HashSet<Id>,
    /// Empty and block scalars after which something has been added. Nothing marks where they end.
    followed: HashSet<Id>,
    /// For each string that holds YAML: that YAML as it was, and its own draft.
    inner: HashMap<Id, (Document, Draft)>,
    /// For each node, whether an alias leads to it or to a node above it.
    is_aliased: Vec<bool>,
    /// How many nodes have been added to those.
    added_to_aliased: usize,
}

impl Draft {
    pub(super) fn new(original: &Document) -> Self {
        Self {
            file: Document::of(original.text.clone(), original.tree.clone()),
            formatting: layout::formatting(original),
            first_line_end: layout::line_end(&original.text, 0),
            replaced: HashSet::new(),
            followed: HashSet::new(),
            inner: HashMap::new(),
            is_aliased: aliased_nodes(&original.tree),
            added_to_aliased: 0,
        }
    }

    /// Makes `op`, and gives its splice. `None` means that it was already so.
    pub(super) fn apply(&mut self, document: usize, op: &Op) -> Result<Option<Splice>, NotTaken> {
        let splice = match design(&self.file, Some(self.formatting), document, op).map_err(NotTaken::Refused)? {
            Design::Unchanged => return Ok(None),
            Design::Comment(..) => return Err(NotTaken::NeedsParse),
            Design::Change(change) => self.make(document, change),
            Design::InText { string, path, key, value } => {
                let id = string.ok_or(NotTaken::NeedsParse)?.id;
                let (path, key, value) = (path.clone(), key.clone(), value.clone());
                match self.set_in_inner(id, key, value)? {
                    Some(text) => self.write_inner(document, path, id, text),
                    None => return Ok(None),
                }
            }
        };
        splice.map(Some).ok_or(NotTaken::NeedsParse)
    }

    /// The edited file, if it is `original` with exactly the expected changes.
    pub(super) fn verify(self, original: &Document) -> Option<Document> {
        for (text, draft) in self.inner.into_values() {
            draft.verify(&text)?;
        }
        let after = Document::parse(self.file.text).ok()?;
        let verified = verify_tree(original, &after, &self.file.tree) && layout::formatting(&after) == self.formatting;
        verified.then_some(after)
    }

    /// Sets `key` in the YAML that the string `id` holds, and gives the new YAML if that changes it.
    fn set_in_inner(&mut self, id: Id, key: KeyPath, value: Value) -> Result<Option<String>, NotTaken> {
        let text = Node::new(&self.file.tree, id).text().ok_or(NotTaken::NeedsParse)?;
        let (_, draft) = match self.inner.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(_) if self.replaced.contains(&id) => return Err(NotTaken::NeedsParse),
            Entry::Vacant(new) => {
                let original = Document::parse(text).map_err(NotTaken::Refused)?;
                let draft = Self::new(&original);
                new.insert((original, draft))
            }
        };
        if draft.file.text() != text {
            return Err(NotTaken::NeedsParse);
        }
        let splice = draft.apply(document_with(&draft.file, &key), &Op::Set(key, value))?;
        Ok(splice.map(|_| draft.file.text.clone()))
    }

    /// Puts the edited YAML into its string.
    fn write_inner(&mut self, document: usize, path: KeyPath, id: Id, text: String) -> Option<Splice> {
        let op = Op::Set(path, Value::Text(text));
        let Ok(Design::Change(change)) = design(&self.file, Some(self.formatting), document, &op) else { return None };
        if !matches!(change.expected, ExpectedChange::Replace(target, _) if target == id) {
            return None;
        }
        // The inner draft sees to it that these edits do not overwrite each other. Folding could still join them.
        if Node::new(&self.file.tree, id).scalar()?.style != Style::Folded {
            self.replaced.remove(&id);
        }
        self.make(document, change)
    }

    fn make(&mut self, document: usize, change: Change) -> Option<Splice> {
        let Change { mut splices, expected, value_path, value, .. } = change;
        let splice = match &expected {
            ExpectedChange::Start(content) => self.start(splices.pop()?, content)?,
            ExpectedChange::Extend(id, members) => self.extend(*id, splices.pop()?, members)?,
            ExpectedChange::Replace(id, new) => self.replace(*id, splices, new)?,
        };
        let written = self.file.root(document)?.at(&value_path)?;
        (Value::of(written) == value).then_some(splice)
    }

    fn start(&mut self, splice: Splice, content: &Value) -> Option<Splice> {
        let fragment = Fragment::parse(splice.text.clone(), splice.range.start)?;
        if !self.file.tree.roots.is_empty() || Value::of(fragment.root()) != *content {
            return None;
        }
        self.splice(&splice)?;
        fragment.copy_root(&mut self.file.tree, 0);
        self.file.tree.roots.push(0);
        self.is_aliased.resize(self.file.tree.len(), false);
        Some(splice)
    }

    fn extend(&mut self, id: Id, splice: Splice, members: &Value) -> Option<Splice> {
        let collection = Node::new(&self.file.tree, id);
        let fragment = Fragment::of_members(&splice, collection)?;
        if Value::of(fragment.root()) != *members {
            return None;
        }
        let last = last_node(&self.file.tree, id);
        if let Kind::Scalar(scalar) = self.file.tree.kind(last)
            && (scalar.style.is_block() || self.file.tree.span(last).is_empty())
        {
            // A block scalar with no text, or an entry with no key either, stands wherever the next token does.
            let is_blank_block = scalar.style.is_block() && scalar.text.trim().is_empty();
            if is_blank_block || self.file.tree.span(last.saturating_sub(1)).is_empty() {
                return None;
            }
            self.followed.insert(last);
        }
        self.splice(&splice)?;
        fragment.copy_members(&mut self.file.tree, id);
        self.count_added(id, fragment.node_count() - 1)?;
        Some(splice)
    }

    fn replace(&mut self, id: Id, splices: Vec<Splice>, new: &Value) -> Option<Splice> {
        if self.followed.contains(&id) || !self.replaced.insert(id) {
            return None;
        }
        let Scalar { style, tag, .. } = Node::new(&self.file.tree, id).scalar()?;
        if style.is_block() {
            return self.replace_in_block(id, splices, new);
        }
        let (splice, fragment) = self.first_that_spells(id, splices, new)?;
        self.splice(&splice)?;
        fragment.copy_root(&mut self.file.tree, id);
        // A type tag stands before the replaced bytes, and stays.
        self.file.tree.set_type_tag(id, tag);
        self.count_added(id, fragment.node_count() - 1)?;
        (Value::of(Node::new(&self.file.tree, id)) == *new).then_some(splice)
    }

    /// The splice after which the scalar `id` reads as `new`, and the scalar's bytes then.
    fn first_that_spells(&self, id: Id, splices: Vec<Splice>, new: &Value) -> Option<(Splice, Fragment)> {
        let span = self.file.tree.span(id);
        let is_only_one = splices.len() == 1;
        splices.into_iter().find_map(|splice| {
            let fragment = match splice.applied(self.file.text(), span.clone()) {
                Some(bytes) => Fragment::parse(bytes, span.start)?,
                None => Fragment::parse(splice.text.clone(), splice.range.start)?,
            };
            (is_only_one || Value::of(fragment.root()) == *new).then_some((splice, fragment))
        })
    }

    /// A block scalar cannot be read apart from its header, so only changes that leave its blank lines alone are taken.
    fn replace_in_block(&mut self, id: Id, mut splices: Vec<Splice>, new: &Value) -> Option<Splice> {
        let Value::Text(text) = new else { return None };
        let old = Node::new(&self.file.tree, id).scalar()?;
        if old.style == Style::Folded && splices.len() > 1 {
            return None;
        }
        let (span, splice) = (self.file.tree.span(id), splices.pop()?);
        let removed = self.file.text().get(splice.range.clone())?;
        let adds_blank_line = splice.text.split('\n').skip(1).any(|line| line.trim().is_empty());
        let is_blank = old.text.trim().is_empty() || text.trim().is_empty();
        if is_blank || removed.contains(['\r', '\n']) || adds_blank_line {
            return None;
        }
        let length = splice.applied(self.file.text(), span.clone())?.len();
        let scalar = Scalar { text, style: old.style, tag: old.tag };
        self.splice(&splice)?;
        self.file.tree.put(id, Kind::Scalar(scalar), span.start..span.start + length);
        Some(splice)
    }

    fn splice(&mut self, splice: &Splice) -> Option<()> {
        // New lines end as the first line does, so that line's end must stay.
        if splice.range.contains(&self.first_line_end) {
            return None;
        }
        splice.apply(&mut self.file.text)?;
        if splice.range.start <= self.first_line_end {
            self.first_line_end = layout::line_end(&self.file.text, 0);
        }
        self.file.tree.shift(splice.shift());
        (self.file.text.len() <= MAX_BYTES).then_some(())
    }

    /// Keeps the tree within the limit that a parse would enforce: each alias may repeat each node that is added.
    fn count_added(&mut self, parent: Id, nodes: usize) -> Option<()> {
        let is_aliased = self.is_aliased[parent as usize];
        self.is_aliased.resize(self.file.tree.len(), is_aliased);
        if is_aliased {
            self.added_to_aliased += nodes;
        }
        (self.file.tree.aliased.saturating_mul(1 + self.added_to_aliased) <= MAX_ALIASED_NODES).then_some(())
    }
}

/// The node with which the node `id` ends.
fn last_node(tree: &Tree, mut id: Id) -> Id {
    while let Kind::Map(collection) | Kind::List(collection) = tree.kind(id)
        && let Some(&last) = collection.children.last()
    {
        id = last;
    }
    id
}

fn aliased_nodes(tree: &Tree) -> Vec<bool> {
    let mut is_aliased = vec![false; tree.len()];
    for id in tree.ids() {
        if let Kind::Alias(target) = tree.kind(id) {
            is_aliased[target as usize] = true;
        }
    }
    // A parent comes before its children.
    for id in tree.ids() {
        if is_aliased[id as usize]
            && let Kind::Map(collection) | Kind::List(collection) = tree.kind(id)
        {
            for &child in collection.children {
                is_aliased[child as usize] = true;
            }
        }
    }
    is_aliased
}

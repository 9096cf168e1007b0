//! The nodes of a file as written, aliases unexpanded. Either parser can fill it.
//!
//! A file can have millions of nodes, so a node owns no memory: texts and children lie in two arrays of the tree.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::OnceLock;

use super::splice::Shift;

/// A node's position in document order, so two parsers that agree give the same ids.
/// The nodes that a draft adds come after all others.
pub(super) type Id = u32;

/// With fewer entries, to compare each key is as quick as to search.
const MIN_SORTED_ENTRIES: usize = 64;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Tree {
    items: Vec<Item>,
    texts: String,
    children: Vec<Id>,
    /// The texts and children of the nodes that a draft has written.
    drafted_texts: HashMap<Id, Box<str>>,
    drafted_children: HashMap<Id, Vec<Id>>,
    /// For each large mapping, what [`Tree::sorted_entries`] gives.
    sorted: HashMap<Id, OnceLock<Option<Box<[Id]>>>>,
    /// One per document.
    pub roots: Vec<Id>,
    /// How many nodes the aliases would add, were they expanded.
    pub aliased: usize,
    /// The nodes of the largest flow collection.
    pub largest_flow: usize,
    /// The splices since the text was parsed. Only a draft has any.
    shifts: Vec<Shift>,
    /// For each node that a draft has written, how many of the shifts its span already allows for.
    written_after: BTreeMap<Id, usize>,
}

#[derive(Debug, Clone, PartialEq)]
struct Item {
    stored: Stored,
    span: Part,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Stored {
    Scalar { style: Style, tag: TypeTag, is_drafted: bool, text: Part },
    Collection { is_map: bool, flow: bool, is_drafted: bool, children: Part },
    Alias(Id),
}

/// A range of a text or an array. The limits keep all of those far below 4 GiB.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Part(u32, u32);

impl Part {
    fn of(range: Range<usize>) -> Self {
        Self(narrow(range.start), narrow(range.end))
    }

    fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

fn narrow(number: usize) -> u32 {
    u32::try_from(number).unwrap_or(u32::MAX)
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Kind<'a> {
    Scalar(Scalar<'a>),
    /// Keys and values alternate.
    Map(Collection<'a>),
    List(Collection<'a>),
    Alias(Id),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Collection<'a> {
    pub children: &'a [Id],
    pub flow: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Scalar<'a> {
    /// Empty for a value that is left out.
    pub text: &'a str,
    pub style: Style,
    pub tag: TypeTag,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    Single,
    Double,
    Literal,
    Folded,
}

impl Style {
    pub(super) fn is_block(self) -> bool {
        matches!(self, Self::Literal | Self::Folded)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum TypeTag {
    None,
    Str,
    Other,
}

impl Tree {
    pub(super) fn with_capacity(nodes: usize, text_bytes: usize) -> Self {
        let (items, children) = (Vec::with_capacity(nodes), Vec::with_capacity(nodes));
        Self { items, children, texts: String::with_capacity(text_bytes), ..Self::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    /// All that are taken. The range ends at the next free one.
    pub(super) fn ids(&self) -> Range<Id> {
        0..narrow(self.items.len())
    }

    /// Roughly the memory that it holds.
    pub(super) fn weight(&self) -> usize {
        self.texts.len() + self.items.len() * (size_of::<Item>() + size_of::<Id>())
    }

    #[inline]
    pub(super) fn kind(&self, id: Id) -> Kind<'_> {
        match self.items[id as usize].stored {
            Stored::Scalar { style, tag, is_drafted, text } => {
                let text = if is_drafted { self.drafted_text(id) } else { &self.texts[text.range()] };
                Kind::Scalar(Scalar { text, style, tag })
            }
            Stored::Collection { is_map, flow, is_drafted, children } => {
                let children = if is_drafted { self.drafted_members(id) } else { &self.children[children.range()] };
                if is_map {
                    Kind::Map(Collection { children, flow })
                } else {
                    Kind::List(Collection { children, flow })
                }
            }
            Stored::Alias(target) => Kind::Alias(target),
        }
    }

    /// These two stand apart so that [`Self::kind`] is small enough to be inlined.
    #[cold]
    fn drafted_text(&self, id: Id) -> &str {
        &self.drafted_texts[&id]
    }

    #[cold]
    fn drafted_members(&self, id: Id) -> &[Id] {
        &self.drafted_children[&id]
    }

    /// Whether the node may be a scalar with this text or `<<`. It rules most out without a look at their text.
    #[inline]
    pub(super) fn may_be_key(&self, id: Id, name: &str) -> bool {
        match self.items[id as usize].stored {
            Stored::Scalar { is_drafted: false, text: Part(start, end), .. } => {
                let length = (end - start) as usize;
                length == name.len() || length == "<<".len()
            }
            _ => true,
        }
    }

    /// The node that an alias leads to, and any other itself.
    #[inline]
    pub(super) fn resolve(&self, id: Id) -> Id {
        if let Stored::Alias(target) = self.items[id as usize].stored { target } else { id }
    }

    /// A node's bytes in the present text. They are worked out on demand, so that a splice need not visit every node.
    pub(super) fn span(&self, id: Id) -> Range<usize> {
        let item = &self.items[id as usize];
        let shifts = &self.shifts[self.written_after.get(&id).copied().unwrap_or(0)..];
        let is_scalar = matches!(item.stored, Stored::Scalar { .. });
        shifts.iter().fold(item.span.range(), |span, shift| shift.apply(span, is_scalar))
    }

    /// The positions of a large mapping's entries, sorted by key. `None` for a small one, or if a key is `<<` or no scalar.
    pub(super) fn sorted_entries(&self, id: Id) -> Option<&[Id]> {
        let Kind::Map(Collection { children, .. }) = self.kind(id) else { return None };
        if children.len() < 2 * MIN_SORTED_ENTRIES {
            return None;
        }
        let sort = || {
            let mut keys = Vec::with_capacity(children.len() / 2);
            for (position, &key) in (0..).zip(children.iter().step_by(2)) {
                match self.kind(self.resolve(key)) {
                    Kind::Scalar(key) if key.text != "<<" => keys.push((key.text, position)),
                    _ => return None,
                }
            }
            keys.sort_unstable();
            Some(keys.iter().map(|&(_, position)| position).collect())
        };
        self.sorted.get(&id)?.get_or_init(sort).as_deref()
    }

    /// Adds a node with the next free id. A collection gets its children from [`Self::close`].
    pub(super) fn add(&mut self, kind: Kind<'_>, span: Range<usize>) -> Id {
        let (id, stored) = (self.ids().end, self.store(kind));
        self.items.push(Item { stored, span: Part::of(span) });
        id
    }

    pub(super) fn close(&mut self, id: Id, members: &[Id], end: usize) {
        let item = &mut self.items[id as usize];
        item.span.1 = narrow(end);
        if let Stored::Collection { is_map, children, .. } = &mut item.stored {
            *children = Part::of(self.children.len()..self.children.len() + members.len());
            self.children.extend(members);
            if *is_map && members.len() >= 2 * MIN_SORTED_ENTRIES {
                self.sorted.insert(id, OnceLock::new());
            }
        }
    }

    pub(super) fn shrink(&mut self) {
        self.items.shrink_to_fit();
        self.texts.shrink_to_fit();
        self.children.shrink_to_fit();
    }

    fn store(&mut self, kind: Kind<'_>) -> Stored {
        match kind {
            Kind::Scalar(Scalar { text, style, tag }) => {
                let start = self.texts.len();
                self.texts.push_str(text);
                Stored::Scalar { style, tag, is_drafted: false, text: Part::of(start..self.texts.len()) }
            }
            Kind::Map(Collection { flow, .. }) | Kind::List(Collection { flow, .. }) => {
                let is_map = matches!(kind, Kind::Map(_));
                Stored::Collection { is_map, flow, is_drafted: false, children: Part::default() }
            }
            Kind::Alias(target) => Stored::Alias(target),
        }
    }

    /// Records that the text was spliced.
    pub(super) fn shift(&mut self, shift: Shift) {
        self.shifts.push(shift);
    }

    /// Replaces a node, or adds one if `id` is the next free one. `span` is in the present text. A collection starts empty.
    pub(super) fn put(&mut self, id: Id, kind: Kind<'_>, span: Range<usize>) {
        let stored = match kind {
            Kind::Scalar(Scalar { text, style, tag }) => {
                self.drafted_texts.insert(id, text.into());
                Stored::Scalar { style, tag, is_drafted: true, text: Part::default() }
            }
            other => self.store(other),
        };
        let item = Item { stored, span: Part::of(span) };
        match self.items.get_mut(id as usize) {
            Some(old) => *old = item,
            None => self.items.push(item),
        }
        self.written_after.insert(id, self.shifts.len());
    }

    pub(super) fn set_type_tag(&mut self, id: Id, new: TypeTag) {
        if let Stored::Scalar { tag, .. } = &mut self.items[id as usize].stored {
            *tag = new;
        }
    }

    pub(super) fn push_child(&mut self, parent: Id, child: Id) {
        if let Stored::Collection { is_drafted, children, .. } = &mut self.items[parent as usize].stored {
            *is_drafted = true;
            self.drafted_children.entry(parent).or_insert_with(|| self.children[children.range()].to_vec()).push(child);
            self.sorted.remove(&parent);
        }
    }
}

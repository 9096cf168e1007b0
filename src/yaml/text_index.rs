//! Finds the single values of a file by a word, without a walk through all of it.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;

use super::tree::Id;
use super::{Document, KeyPath, Node, Step};

/// A document's values through aliases and merges, each under the words that were given for it.
///
/// It holds no text, so it stays small beside its file.
pub struct TextIndex {
    /// How each collection and each listed value is reached, from the end of a document to its start.
    links: Vec<Link>,
    /// A document, a word's hash and a link, sorted.
    words: Vec<(u32, u32, u32)>,
}

struct Link {
    /// `None` at the top of a document.
    parent: Option<u32>,
    step: LinkStep,
}

#[derive(Clone, Copy)]
enum LinkStep {
    Key(Id),
    Index(u32),
}

fn hash(word: impl Hash) -> u32 {
    (FixedState::default().hash_one(word) >> 32) as u32
}

impl TextIndex {
    /// `words_of` gets a value's mapping and key, unless it is a list's item, and its text.
    pub fn new<'a, Words>(file: &'a Document, words_of: impl Fn(Option<(Node<'a>, &'a str)>, &'a str) -> Words) -> Self
    where
        Words: IntoIterator<Item: Hash>,
    {
        let mut index = Self { links: Vec::new(), words: Vec::new() };
        for (document, root) in (0..).zip(file.roots()) {
            index.add_below(document, root, None, &words_of);
        }
        index.words.sort_unstable();
        index.words.shrink_to_fit();
        index.links.shrink_to_fit();
        index
    }

    fn add_below<'a, Words>(
        &mut self,
        document: u32,
        node: Node<'a>,
        parent: Option<u32>,
        words_of: &impl Fn(Option<(Node<'a>, &'a str)>, &'a str) -> Words,
    ) where
        Words: IntoIterator<Item: Hash>,
    {
        let mut add = |step, key: Option<&'a str>, child: Node<'a>| {
            let Ok(link) = u32::try_from(self.links.len()) else { return };
            self.links.push(Link { parent, step });
            if let Some(text) = child.text() {
                let words = words_of(key.map(|key| (node, key)), text);
                self.words.extend(words.into_iter().map(|word| (document, hash(word), link)));
            } else {
                self.add_below(document, child, Some(link), words_of);
            }
        };
        node.each_entry(|key, child| {
            if let Some(name) = key.scalar() {
                add(LinkStep::Key(key.id), Some(name.text), child);
            }
        });
        for (index, item) in node.items().enumerate().rev() {
            add(LinkStep::Index(u32::try_from(index).unwrap_or(u32::MAX)), None, item);
        }
    }

    /// The paths of the values of one document of `file` that are listed under `word`, in the file's order. There may be
    /// more, where two words have one hash or a value is hidden by an equal key.
    pub fn find<'a>(
        &'a self,
        file: &'a Document,
        document: usize,
        word: impl Hash,
    ) -> impl Iterator<Item = KeyPath> + 'a {
        let wanted = (u32::try_from(document).unwrap_or(u32::MAX), hash(word));
        let start = self.words.partition_point(|&(document, word, _)| (document, word) < wanted);
        let end = self.words.partition_point(|&(document, word, _)| (document, word) <= wanted);
        self.words[start..end].iter().rev().map(|&(.., link)| self.path(file, link))
    }

    fn path(&self, file: &Document, link: u32) -> KeyPath {
        let links = std::iter::successors(self.links.get(link as usize), |link| self.links.get(link.parent? as usize));
        let step = |link: &Link| match link.step {
            LinkStep::Key(id) => Step::Key(Node::new(&file.tree, id).scalar().map_or("", |key| key.text).into()),
            LinkStep::Index(index) => Step::Index(index as usize),
        };
        let mut steps: Vec<_> = links.map(step).collect();
        steps.reverse();
        KeyPath::from(&steps[..])
    }
}

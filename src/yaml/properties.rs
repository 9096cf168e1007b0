//! Documents are generated from a model and printed by this file's own printer. An edit must give the
//! very text that the printer gives for the edited model.

use proptest::prelude::*;
use proptest::sample::Index;

use super::*;

#[derive(Debug, Clone)]
enum Model {
    Scalar {
        text: String,
        quote: &'static str,
    },
    /// A literal block, which is only ever a neighbour.
    Block(String),
    Map {
        entries: Vec<(String, Model)>,
        flow: bool,
    },
    List {
        items: Vec<Model>,
        flow: bool,
    },
}

#[derive(Debug, Clone)]
struct Formatting {
    indent: usize,
    indent_dashes: bool,
    line_end: &'static str,
    head: &'static str,
    comment: &'static str,
}

fn model() -> impl Strategy<Value = Model> {
    let scalar = ("[a-cé大][a-c0-9é大./-]{0,6}", prop_oneof![Just(""), Just("'"), Just("\"")])
        .prop_map(|(text, quote)| Model::Scalar { text, quote });
    let leaf = prop_oneof![6 => scalar, 1 => "[a-c大][a-c大:# ]{0,6}[a-c]".prop_map(Model::Block)];
    let map =
        |inner: BoxedStrategy<Model>| prop::collection::btree_map("[a-dü]{1,3}", inner, 1..4).prop_map(Vec::from_iter);
    let node = leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            3 => (map(inner.clone()), prop::bool::weighted(0.2)).prop_map(|(entries, flow)| Model::Map { entries, flow }),
            1 => (prop::collection::vec(inner, 1..3), prop::bool::weighted(0.3)).prop_map(|(items, flow)| Model::List { items, flow }),
        ]
    });
    map(node.boxed()).prop_map(|entries| Model::Map { entries, flow: false })
}

fn formatting() -> impl Strategy<Value = Formatting> {
    let pick = |choices: &'static [&'static str]| prop::sample::select(choices);
    (
        2..5_usize,
        any::<bool>(),
        pick(&["\n", "\r\n"]),
        pick(&["", "\u{feff}", "# 🚀\n\n", "---\n"]),
        pick(&["", " # a: b", "   #é"]),
    )
        .prop_map(|(indent, indent_dashes, line_end, head, comment)| Formatting {
            indent,
            indent_dashes,
            line_end,
            head,
            comment,
        })
}

/// The key that an edit adds. It gets no comment, unlike the generated ones.
const ADDED: &str = "added";

impl Model {
    fn inline(&self) -> String {
        match self {
            Self::Scalar { text, quote } => format!("{quote}{text}{quote}"),
            Self::Block(text) => format!("\"{text}\""),
            Self::Map { entries, .. } => format!(
                "{{{}}}",
                entries.iter().map(|(key, value)| format!("{key}: {}", value.inline())).collect::<Vec<_>>().join(", ")
            ),
            Self::List { items, .. } => format!("[{}]", items.iter().map(Self::inline).collect::<Vec<_>>().join(", ")),
        }
    }

    /// What follows a key or a dash that stands in `column`.
    fn after_indicator(&self, column: usize, formatting: &Formatting, comment: &str) -> String {
        match self {
            Self::Block(text) => format!(" |{comment}\n{}{text}\n", " ".repeat(column + formatting.indent)),
            Self::Map { flow: false, .. } | Self::List { flow: false, .. } => {
                format!("{comment}\n{}", self.block(column + formatting.indent, formatting))
            }
            _ => format!(" {}{comment}\n", self.inline()),
        }
    }

    fn block(&self, column: usize, formatting: &Formatting) -> String {
        let margin = " ".repeat(column);
        let entry = |(key, value): &(String, Self)| match value {
            Self::List { flow: false, .. } if !formatting.indent_dashes => {
                format!("{margin}{key}:\n{}", value.block(column, formatting))
            }
            _ => format!(
                "{margin}{key}:{}",
                value.after_indicator(column, formatting, if key == ADDED { "" } else { formatting.comment })
            ),
        };
        let item = |item: &Self| match item {
            Self::Map { flow: false, .. } => format!("{margin}- {}", item.block(column + 2, formatting).trim_start()),
            _ => format!("{margin}-{}", item.after_indicator(column, formatting, formatting.comment)),
        };
        match self {
            Self::Map { entries, .. } => entries.iter().map(entry).collect(),
            Self::List { items, .. } => items.iter().map(item).collect(),
            _ => String::new(),
        }
    }

    fn print(&self, formatting: &Formatting) -> String {
        format!("{}{}", formatting.head, self.block(0, formatting)).replace('\n', formatting.line_end)
    }

    /// Sets some scalar below to `new`, or adds a key to some mapping, and gives its path.
    fn change(
        &mut self,
        at: KeyPath,
        turns: &mut impl Iterator<Item = Index>,
        new: &str,
        numeric: bool,
    ) -> Option<KeyPath> {
        let plain = if numeric { "\"" } else { "" };
        match self {
            Self::Block(_) => None,
            Self::Scalar { text, quote } => {
                (*text, *quote) = (new.to_owned(), if quote.is_empty() { plain } else { *quote });
                Some(at)
            }
            Self::List { items, .. } => {
                let index = turns.next()?.index(items.len());
                items[index].change(at.index(index), turns, new, numeric)
            }
            Self::Map { entries, .. } => {
                let index = turns.next()?.index(entries.len() + 1);
                entries.extend(
                    (index == entries.len()).then(|| (ADDED.into(), Self::Scalar { text: String::new(), quote: "" })),
                );
                let (key, value) = &mut entries[index];
                value.change(at.key(key), turns, new, numeric)
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn an_edit_gives_the_text_of_the_edited_model(
        model in model(),
        formatting in formatting(),
        turns in prop::collection::vec(any::<Index>(), 8),
        (new, numeric) in prop_oneof![("v[0-9]\\.[0-9]{1,2}", Just(false)), ("[0-9]{1,8}(\\.[0-9]{1,2}|e[0-9])?", Just(true))],
    ) {
        let mut wanted = model.clone();
        let Some(path) = wanted.change(KeyPath::default(), &mut turns.into_iter(), &new, numeric) else { return Ok(()) };
        let before = Document::parse(model.print(&formatting)).unwrap();
        let after = apply(&before, 0, &Op::Set(path, Value::text(new))).unwrap().unwrap();
        prop_assert_eq!(after.text(), wanted.print(&formatting));
    }

    #[test]
    fn any_text_is_edited_rightly_or_refused(
        pieces in prop::collection::vec(prop::sample::select(&[
            "a:", "b:", "a: ", "b: ", "\n", "\n", "\r\n", "\r", "  ", "  ", "\t", "- ", "? ", ": ", "x", "é", "1", "~", "{", "}", "[", "]", ",", "&n ", "*n",
            "<<: ", "|", ">+", "'", "\"", " #", "#", "!!str ", "---", "...", "\u{feff}",
        ][..]), 0..14),
        key in prop::sample::select(&["a", "a.b", "a[0]", "a[0].b"][..]),
    ) {
        let (path, value): (KeyPath, _) = (key.parse().unwrap(), Value::text("v2"));
        let Ok(before) = Document::parse(pieces.concat()) else { return Ok(()) };
        let inner = Op::SetInText(KeyPath::of(["a"]), path.clone(), value.clone());
        for (op, at) in [(Op::Set(path.clone(), value.clone()), &path), (Op::Push(path.clone(), value), &path), (inner, &KeyPath::of(["a"]))] {
            if let Ok(Some(after)) = apply(&before, 0, &op) {
                prop_assert!(after.root(0).and_then(|root| root.at(at)).is_some_and(|node| node.to_json().to_string().contains("v2")));
            }
        }
    }
}

//! An input is a line of edits, and then a file. Tabs part the edits, and `=` a key path from its value.
//!
//! A value's first character may choose another operation: `+` pushes, `?` seeds, `@` sets a field of a named item, and
//! `>` sets a key inside a string.

use serde_json::Value as Json;

use crate::yaml::{Document, EditStep, KeyPath, Lookup, Node, Op, Value, apply_all};

const MAX_EDITS: usize = 4;
/// Aliases can make far more of a small file, and each is looked up again here.
const MAX_SCALARS: usize = 2000;

pub fn check(input: &str) {
    let [edits, text] = crate::fields(input);
    let Ok(original) = Document::parse(text) else { return };
    assert_eq!(original.text(), text);
    let document = original.roots().len().saturating_sub(1);
    let ops: Vec<Op> = edits.split('\t').filter_map(op).take(MAX_EDITS).collect();

    let mut file = Document::parse(text).unwrap();
    for op in &ops {
        let Some(after) = edited(&file, &[vec![(document, op.clone())]]) else { continue };
        assert!(edited(&after, &[vec![(document, op.clone())]]).is_none(), "{op:?} changes {:?} again", after.text());
        let json = |file: &Document| file.roots().take(document).map(Node::to_json).collect::<Vec<Json>>();
        assert_eq!(json(&file), json(&after), "another document changed");
        if let Op::Set(path, Value::Text(value)) = op {
            let root = after.root(document).unwrap();
            assert_eq!(root.at(path).and_then(Node::string), Some(value.as_str()), "{:?}", after.text());
            if let Some(old_root) = file.root(document) {
                other_values_stay(old_root, root, path);
                other_bytes_stay(file.text(), after.text(), old_root.lookup(path), value);
            }
        }
        file = after;
    }
    let steps: Vec<EditStep> = ops.into_iter().map(|op| vec![(document, op)]).collect();
    let together = edited(&original, &steps).unwrap_or(original);
    assert_eq!(together.text(), file.text(), "edits made together differ from those made one by one");
}

fn op(edit: &str) -> Option<Op> {
    let (path, value) = edit.split_once('=')?;
    let path: KeyPath = path.parse().ok()?;
    Some(match value.split_at_checked(1) {
        Some(("+", value)) => Op::Push(path, Value::text(value)),
        Some(("?", value)) => Op::Seed(path, Value::text(value).into()),
        Some(("@", name)) => {
            Op::SetField { list: path, name: name.into(), field: "newTag", value: Value::text("1.10") }
        }
        Some((">", key)) => Op::SetInText(path, key.parse().ok()?, Value::text("1.10")),
        _ => Op::Set(path, Value::text(value)),
    })
}

/// `None` if every step was refused or changed nothing.
fn edited(file: &Document, steps: &[EditStep]) -> Option<Document> {
    let texts = apply_all(file, steps, |_, after| after.to_owned());
    let last = texts.into_iter().flatten().flatten().last()?;
    Some(Document::parse(last).expect("the edited file parses"))
}

fn other_values_stay(before: Node<'_>, after: Node<'_>, path: &KeyPath) {
    let (Lookup::Found(target) | Lookup::Stopped { node: target, .. }) = before.lookup(path);
    let mut scalars = 0;
    before.walk(&mut |steps, old| {
        scalars += 1;
        if scalars > MAX_SCALARS || old.is(target) {
            return;
        }
        let other = KeyPath::from(steps);
        let new = after.at(&other);
        // What an alias or a merge ties to the edited key changes with it.
        let is_tied = |new: Node<'_>| {
            (1..=path.steps().len())
                .any(|depth| after.at(&KeyPath::from(&path.steps()[..depth])).is_some_and(|edited| edited.is(new)))
        };
        assert!(new.is_some_and(|new| new.to_json() == old.to_json() || is_tied(new)), "`{other}` changed");
    });
}

fn other_bytes_stay(before: &str, after: &str, old: Lookup<'_>, new: &str) {
    let is_tag = |text: &str| text.parse::<crate::model::Tag>().is_ok();
    let is_inserted = || {
        let same = before.bytes().zip(after.bytes()).take_while(|(old, new)| old == new).count();
        after.as_bytes()[same..].ends_with(&before.as_bytes()[same..])
    };
    match old {
        // An escape hides how the old text is spelt.
        Lookup::Found(node) if node.text().is_some_and(is_tag) && is_tag(new) && !before.contains('\\') => {
            let old = node.text().unwrap();
            let is_replaced = |at: usize| {
                let between =
                    after.strip_prefix(&before[..at]).and_then(|rest| rest.strip_suffix(&before[at + old.len()..]));
                between.is_some_and(|between| between == new || between == format!("\"{new}\""))
            };
            let mut places = (0..before.len()).filter(|&at| before.as_bytes()[at..].starts_with(old.as_bytes()));
            assert!(places.any(is_replaced) || is_inserted(), "more than the value changed: {after:?}");
        }
        Lookup::Stopped { node, .. } if node.is_map() => assert!(is_inserted(), "more than a key was added: {after:?}"),
        _ => {}
    }
}

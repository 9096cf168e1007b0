//! The edits of all Applications in one manifest file, where an alias may tie the items of a `List` together.

use std::collections::{HashMap, HashSet};

use super::edit::{Edit, edit_specs};
use crate::decide::Intent;
use crate::locate::Place;
use crate::model::{Code, InFile, Problem, objects_in};
use crate::yaml::{Document, EditStep, KeyPath, Node};

/// One result for each update, and the file's new text if there is one.
pub(super) fn edit_manifest_file(
    intents: &[Intent],
    name: &str,
    file: &Document,
    with_diffs: bool,
) -> (Vec<Result<Edit, Problem>>, Option<String>) {
    let updates: Vec<_> = intents.iter().filter(|intent| intent.is_update()).collect();
    let refusals = shared_writes(&updates, file);
    if refusals.iter().any(Option::is_some) {
        return (refusals.into_iter().map(|refusal| refusal.map_or(Ok(Edit::default()), Err)).collect(), None);
    }
    let step = |intent: &&Intent| -> EditStep {
        let Some((at, binding)) = intent.subject().tracked.in_file().zip(intent.binding()) else { return Vec::new() };
        binding.ops(None, intent.to()).into_iter().map(|(_, op)| (at.document, op.under(&at.prefix))).collect()
    };
    edit_specs(name, file, &updates.iter().map(step).collect::<Vec<_>>(), with_diffs)
}

/// Each with where its Application stands.
fn places(intent: &Intent) -> impl Iterator<Item = (&InFile, &Place)> {
    let at = intent.subject().tracked.in_file();
    intent.binding().into_iter().flat_map(|binding| &binding.places).filter_map(move |place| Some((at?, place)))
}

/// One value that is written into an item of a `List`.
#[derive(PartialEq, Eq, Hash)]
struct Write<'a> {
    document: usize,
    /// As [`Node::scalar_id`] gives it.
    bytes: String,
    label: &'a str,
    text: String,
}

fn writes<'a>(intent: &'a Intent, file: &Document) -> Vec<(&'a KeyPath, Write<'a>)> {
    let write = |(at, place): (&'a InFile, &'a Place)| {
        let key = place.setter.key();
        let bytes = file.root(at.document)?.at(&at.prefix)?.scalar_id(key);
        Some((
            &at.prefix,
            Write { document: at.document, bytes, label: &place.label, text: place.change(intent.to())? },
        ))
    };
    places(intent).filter(|(at, _)| !at.prefix.steps().is_empty()).filter_map(write).collect()
}

/// For each update, why it is refused if it would change another Application that does not make the same write.
fn shared_writes(updates: &[&Intent], file: &Document) -> Vec<Option<Problem>> {
    let by_update: Vec<_> = updates.iter().map(|intent| writes(intent, file)).collect();
    let wanted: HashSet<_> = by_update.iter().flatten().map(|(prefix, write)| (*prefix, write)).collect();
    let applications = if wanted.is_empty() { Vec::new() } else { objects_in(file, "argoproj.io", "Application") };
    let mut owners = HashMap::<_, Vec<_>>::new();
    for (document, prefix, application) in &applications {
        let mut next: Vec<_> = application.get("spec").into_iter().collect();
        while let Some(node) = next.pop() {
            owners.entry((*document, node.scalar_id(&KeyPath::default()))).or_default().push((prefix, *application));
            next.extend(node.entries().into_iter().map(|(_, value)| value).chain(node.items()));
        }
    }
    let refusal = |(_, write): &(&KeyPath, Write<'_>)| {
        // A key that is added changes the node that gets it.
        let node = write.bytes.split('.').next()?.to_owned();
        let mut sharing = owners.get(&(write.document, node))?.iter();
        let (_, other) = sharing.find(|(prefix, _)| !wanted.contains(&(*prefix, write)))?;
        let name = other.at(&KeyPath::of(["metadata", "name"])).and_then(Node::text).unwrap_or_default();
        let cause =
            format!("an alias ties `{}` to the Application {name}, which is not to get this value", write.label);
        Some(Code::Shared.problem(cause, "give each Application a value of its own, or make their rules agree"))
    };
    by_update.iter().map(|own| own.iter().find_map(refusal)).collect()
}

//! The image fields of a build in which the source's own entries are the last step.
//!
//! A trial of other entries there needs no new build, and looks only at the fields that the differing entries act on.

use super::overlay_entries::{ImageEntry, acts_as_plain_name, acts_on};

/// The entries that are tried and the bytes that come out, for all fields together.
const MAX_WORK: usize = 64 << 20;

pub(super) struct LastStep {
    entries: Vec<ImageEntry>,
    fields: Vec<Field>,
}

struct Field {
    holder: Option<String>,
    start: String,
    /// What each entry that acts on it makes of it.
    results: Vec<String>,
}

/// One field under other entries.
pub(super) struct Outcome<'a> {
    pub holder: &'a Option<String>,
    pub start: &'a str,
    pub reference: String,
    /// Each entry that acts on it, with its result. Empty if the other entries make no difference to it.
    pub steps: Vec<(&'a ImageEntry, String)>,
}

fn steps<'a>(start: &str, entries: &'a [ImageEntry], work: &mut usize) -> Option<Vec<(&'a ImageEntry, String)>> {
    let mut steps: Vec<(_, String)> = Vec::new();
    for entry in entries {
        let result = entry.apply(steps.last().map_or(start, |(_, result)| result));
        *work += 1 + result.as_ref().map_or(0, String::len);
        if *work > MAX_WORK {
            return None;
        }
        steps.extend(result.map(|result| (entry, result)));
    }
    Some(steps)
}

/// What both lists have between their common start and their common end.
fn differing<'a>(old: &'a [ImageEntry], new: &'a [ImageEntry]) -> impl Iterator<Item = &'a ImageEntry> {
    let start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[start..], &new[start..]);
    let end = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    old[..old.len() - end].iter().chain(&new[..new.len() - end])
}

impl LastStep {
    /// `fields` are the holders and references that come to `entries`. `None` past the limit.
    pub(super) fn new(
        fields: impl Iterator<Item = (Option<String>, String)>,
        entries: Vec<ImageEntry>,
    ) -> Option<Self> {
        let mut work = 0;
        let field = |(holder, start): (_, String)| {
            let results = steps(&start, &entries, &mut work)?.into_iter().map(|(_, result)| result).collect();
            Some(Field { holder, start, results })
        };
        Some(Self { fields: fields.map(field).collect::<Option<_>>()?, entries })
    }

    /// Every field, with `entries` in the place of the source's own. `None` past the limit.
    pub(super) fn with<'a>(&'a self, entries: &'a [ImageEntry]) -> Option<Vec<Outcome<'a>>> {
        let differing: Vec<_> = differing(&self.entries, entries).map(|entry| (entry, entry.is_pattern())).collect();
        let is_acted_on = |reference: &String| {
            differing.iter().any(|(entry, is_pattern)| {
                if *is_pattern { acts_on(&entry.name, reference) } else { acts_as_plain_name(&entry.name, reference) }
            })
        };
        let (mut work, mut outcomes) = (0, Vec::with_capacity(self.fields.len()));
        for Field { holder, start, results } in &self.fields {
            let (mut steps_now, mut reference) = (Vec::new(), results.last().unwrap_or(start).clone());
            if is_acted_on(start) || results.iter().any(is_acted_on) {
                steps_now = steps(start, entries, &mut work)?;
                reference.clone_from(steps_now.last().map_or(start, |(_, result)| result));
            }
            outcomes.push(Outcome { holder, start, reference, steps: steps_now });
        }
        Some(outcomes)
    }
}

#[cfg(test)]
#[test]
fn other_entries_give_what_they_give_from_the_start() {
    let entry = |name: &str, new_name: Option<&str>, tag: &str| ImageEntry {
        name: name.into(),
        new_name: new_name.map(str::to_owned),
        new_tag: Some(tag.into()),
        ..ImageEntry::default()
    };
    let pool = [
        entry("a", None, "2"),
        entry("a", Some("b"), "3"),
        entry("b", Some("c"), "4"),
        entry("c:4", None, "5"),
        entry("[ab]", None, "6"),
    ];
    // Every list of up to three of them.
    let list = |number: usize| -> Vec<_> {
        [number % 6, number / 6 % 6, number / 36].into_iter().filter_map(|at| pool.get(at).cloned()).collect()
    };
    let starts = ["a:1", "b", "c:1"];
    let plainly = |entries: &[ImageEntry]| {
        starts.map(|start| entries.iter().fold(start.to_owned(), |now, entry| entry.apply(&now).unwrap_or(now)))
    };
    for old in (0..216).step_by(7).map(list) {
        let last_step = LastStep::new(starts.iter().map(|&start| (None, start.into())), old.clone()).unwrap();
        for new in (0..216).map(list) {
            let outcomes = last_step.with(&new).unwrap();
            let references: Vec<_> = outcomes.into_iter().map(|outcome| outcome.reference).collect();
            assert_eq!(references, plainly(&new), "{old:?} to {new:?}");
        }
    }
}

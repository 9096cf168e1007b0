//! One lane's intents once they are free of conflicts, and once they are edits.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::conflicts;
use super::edit::{Edit, ManifestText, edit_files, edit_manifest};
use super::groups::with_groups_kept;
use super::guard::WriteGuard;
use super::manifest_file::edit_manifest_file;
use super::readers::Readers;
use crate::decide::{Intent, Lane};
use crate::locate::Binding;
use crate::model::{Problem, Version};
use crate::yaml::Document;

/// Intents that conflict with nobody's, and whose groups are whole.
#[derive(Clone)]
pub struct Agreed {
    intents: Vec<Intent>,
    /// None for a part of a lane, whose conflicts with the other parts are settled.
    surroundings: Option<Surroundings>,
    guard: WriteGuard,
}

#[derive(Clone)]
struct Surroundings {
    lane: Lane,
    /// They are not written here, but can object.
    others: Vec<Intent>,
    readers: Option<Arc<Readers>>,
}

/// Intents whose edits have been made and read back. `T` is the new text of a manifest, if that is what was edited.
pub struct Approved<T = ()> {
    intents: Vec<Intent>,
    /// One for each update, in order.
    edits: Vec<Edit>,
    text: T,
}

/// Each update's places and its new version.
fn writes(intents: &[Intent]) -> Vec<(&Binding, &Version)> {
    let updates = intents.iter().filter(|intent| intent.is_update());
    updates.filter_map(|intent| Some((&**intent.binding()?, intent.to()))).collect()
}

fn count_updates(intents: &[Intent]) -> usize {
    intents.iter().filter(|intent| intent.is_update()).count()
}

impl Agreed {
    pub(super) fn new(
        intents: Vec<Intent>,
        others: Vec<Intent>,
        lane: Lane,
        readers: Option<Readers>,
        guard: WriteGuard,
    ) -> Self {
        let surroundings = Some(Surroundings { lane, others, readers: readers.map(Arc::new) });
        Self { intents, surroundings, guard }.settled()
    }

    /// A stopped intent may stop its group, and that the rules which share a place with it. So this repeats until none drops out.
    fn settled(self) -> Self {
        let Self { intents, surroundings, guard } = self;
        let now: Timestamp = guard.judged_at();
        let Some(Surroundings { lane, others, readers }) = surroundings else {
            return Self { intents: with_groups_kept(intents, now), surroundings: None, guard };
        };
        let own = intents.len();
        let mut all = intents;
        all.extend(others);
        while count_updates(&all) > 0 {
            all = conflicts::without_conflicts(all, &lane, readers.as_deref(), now);
            let before = count_updates(&all);
            all = with_groups_kept(all, now);
            if count_updates(&all) == before {
                break;
            }
        }
        let others = all.split_off(own);
        Self { intents: all, surroundings: Some(Surroundings { lane, others, readers }), guard }
    }

    pub fn intents(&self) -> &[Intent] {
        &self.intents
    }

    pub fn into_intents(self) -> Vec<Intent> {
        self.intents
    }

    pub fn guard(&self) -> &WriteGuard {
        &self.guard
    }

    /// Takes in what was learnt since, and judges again.
    #[must_use]
    pub fn revised(self, revise: impl FnMut(Intent) -> Intent) -> Self {
        Self { intents: self.intents.into_iter().map(revise).collect(), ..self }.settled()
    }

    /// The updates of others that this lane's would make too, since they share a place.
    pub fn carried_along(&self) -> Vec<&Intent> {
        let Some(Surroundings { lane, others, .. }) = &self.surroundings else { return Vec::new() };
        if others.is_empty() {
            return Vec::new();
        }
        let places: HashSet<_> =
            writes(&self.intents).into_iter().flat_map(|(binding, _)| binding.place_ids()).collect();
        let shares_one =
            |binding: &Binding| binding.checkout.is_some() && binding.place_ids().any(|place| places.contains(&place));
        others.iter().filter(|other| other.is_update() && other.binding_in(lane).is_some_and(shares_one)).collect()
    }

    /// As [`Self::revised`], for the intents of others too.
    #[must_use]
    pub fn all_revised(mut self, mut revise: impl FnMut(Intent) -> Intent) -> Self {
        if let Some(Surroundings { others, .. }) = &mut self.surroundings {
            *others = std::mem::take(others).into_iter().map(&mut revise).collect();
        }
        self.revised(revise)
    }

    /// Takes out the intents that are for a later write. They still count as neighbours.
    pub fn without(mut self, is_for_later: impl Fn(&Intent) -> bool) -> (Self, Vec<Intent>) {
        let later: Vec<_> = self.intents.extract_if(.., |intent| is_for_later(intent)).collect();
        if let Some(surroundings) = &mut self.surroundings {
            surroundings.others.extend(later.iter().cloned());
        }
        (self, later)
    }

    /// Parts that are written apart from each other. A group must have one key.
    pub fn split<K: Ord>(self, mut key: impl FnMut(&Intent) -> K) -> BTreeMap<K, Self> {
        let mut parts = BTreeMap::new();
        for intent in self.intents {
            let empty = || Self { intents: Vec::new(), surroundings: None, guard: self.guard.clone() };
            parts.entry(key(&intent)).or_insert_with(empty).intents.push(intent);
        }
        parts
    }

    /// Edits the files of a branch.
    pub fn approve_files(self, with_diffs: bool) -> Approved {
        self.approve(|intents| (edit_files(&writes(intents), with_diffs), ()))
    }

    /// Edits an Application's own manifest. The text is `None` if nothing changes.
    pub fn approve_manifest(self, manifest: &ManifestText<'_>, with_diffs: bool) -> Approved<Option<String>> {
        self.approve(|intents| edit_manifest(&writes(intents), manifest, with_diffs))
    }

    /// Edits the manifests of all Applications in one file. The text is `None` if nothing changes.
    pub fn approve_manifest_file(self, name: &str, file: &Document, with_diffs: bool) -> Approved<Option<String>> {
        self.approve(|intents| edit_manifest_file(intents, name, file, with_diffs))
    }

    /// A refused edit stops others as any failure does, so the rest is judged and edited again.
    fn approve<T>(mut self, edit: impl Fn(&[Intent]) -> (Vec<Result<Edit, Problem>>, T)) -> Approved<T> {
        loop {
            let (edits, text) = edit(&self.intents);
            if edits.iter().all(Result::is_ok) {
                return Approved { intents: self.intents, edits: edits.into_iter().flatten().collect(), text };
            }
            let mut edits = edits.into_iter();
            self = self.revised(|intent| {
                if intent.is_update()
                    && let Some(Err(problem)) = edits.next()
                {
                    return intent.failed(&problem);
                }
                intent
            });
        }
    }
}

impl<T> Approved<T> {
    pub fn intents(&self) -> &[Intent] {
        &self.intents
    }

    pub fn edits(&self) -> &[Edit] {
        &self.edits
    }

    pub fn text(&self) -> &T {
        &self.text
    }

    /// The intents, and an edit for each update among them.
    pub fn into_parts(self) -> (Vec<Intent>, Vec<Edit>) {
        (self.intents, self.edits)
    }
}

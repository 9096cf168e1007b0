//! What is kept of one repository: its mirror, the snapshots in use, and how much of the mirror they need.
//!
//! A pack cannot be made smaller, and later packs depend on earlier ones. So a mirror that is mostly unused is
//! deleted, and what is in use is fetched into a new one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::mirror::Mirror;
use super::refs::{Refs, Revision};
use super::snapshot::MirrorSnapshot;
use crate::runtime::lifetime;

/// Each fetch adds a pack, so a mirror is replaced after this many more than it has revisions.
const SPARE_FETCHES: usize = 100;
/// A mirror may hold twice what its revisions need, and this much more.
const SPARE_BYTES: u64 = 1 << 20;
/// For a revision that is still named, but that no cycle reads. A daily schedule stays within it.
const UNREAD_LIMIT: Duration = Duration::from_hours(26);

/// A revision as it was asked for, such as `HEAD`, `main` or `1.x`.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct RevisionName {
    pub text: String,
    pub tag_prefix: Option<String>,
}

struct Reading {
    revision: Revision,
    at: Instant,
}

#[derive(Default)]
pub(super) struct MirrorState {
    /// What each name meant when it was last read.
    names: HashMap<RevisionName, Reading>,
    contents: Contents,
}

/// All that goes with the mirror.
#[derive(Default)]
struct Contents {
    mirror: Option<Arc<Mirror>>,
    fetches: usize,
    /// Kept so that an unmoved revision is the same snapshot in the next cycle.
    snapshots: HashMap<Revision, Arc<MirrorSnapshot>>,
    /// The bytes that each revision needs, taken to be those of its largest fetch.
    sizes: HashMap<Revision, u64>,
    /// Each side branch, with its base.
    sides: HashMap<Revision, Revision>,
}

impl Contents {
    fn count_fetch(&mut self, revision: Revision, bytes: u64) {
        self.fetches += usize::from(bytes > 0);
        self.raise_size(revision, bytes);
    }

    fn raise_size(&mut self, revision: Revision, bytes: u64) {
        let size = self.sizes.entry(revision).or_default();
        *size = bytes.max(*size);
    }

    fn is_mostly_unused(&self) -> bool {
        let needed: u64 = self.sizes.values().sum();
        self.mirror.as_ref().is_some_and(|mirror| mirror.received_bytes() > 2 * needed + SPARE_BYTES)
    }

    /// The mirror may have been replaced while a fetch was under way.
    fn has_mirror(&self, mirror: &Arc<Mirror>) -> bool {
        self.mirror.as_ref().is_some_and(|own| Arc::ptr_eq(own, mirror))
    }
}

impl MirrorState {
    pub(super) fn note_reading(&mut self, name: RevisionName, revision: &Revision) {
        let before = self.names.insert(name, Reading { revision: revision.clone(), at: Instant::now() });
        // A range that moves to a newer tag still needs most of what was fetched for the older one.
        if let Some(before) = before
            && let Some(&size) = self.contents.sizes.get(&before.revision)
        {
            self.contents.raise_size(revision.clone(), size);
        }
    }

    pub(super) fn snapshot(&self, revision: &Revision) -> Option<Arc<MirrorSnapshot>> {
        self.contents.snapshots.get(revision).cloned()
    }

    pub(super) fn snapshots(&self) -> impl Iterator<Item = &Arc<MirrorSnapshot>> {
        self.contents.snapshots.values()
    }

    /// `None` if a new one is due.
    pub(super) fn mirror_to_fetch_into(&mut self, refs: &Refs) -> Option<Arc<Mirror>> {
        let contents = &mut self.contents;
        let is_gone =
            |side: &Revision, _: &mut Revision| matches!(side, Revision::Ref(name) if refs.tip(name).is_none());
        for (side, _) in contents.sides.extract_if(is_gone) {
            contents.sizes.remove(&side);
        }
        let is_damaged = contents.mirror.as_ref().is_some_and(|mirror| !mirror.is_sound());
        if is_damaged || contents.fetches >= SPARE_FETCHES + contents.snapshots.len() || contents.is_mostly_unused() {
            self.drop_mirror();
        }
        self.contents.mirror.clone()
    }

    pub(super) fn set_mirror(&mut self, mirror: Arc<Mirror>) {
        self.contents.mirror = Some(mirror);
    }

    /// It leaves the disk with the last snapshot of it.
    pub(super) fn drop_mirror(&mut self) {
        self.contents = Contents::default();
    }

    /// `bytes` were fetched for it.
    pub(super) fn add_snapshot(&mut self, revision: Revision, snapshot: &Arc<MirrorSnapshot>, bytes: u64) {
        if self.contents.has_mirror(&snapshot.mirror) {
            self.contents.snapshots.insert(revision.clone(), snapshot.clone());
            self.contents.count_fetch(revision, bytes);
        }
    }

    pub(super) fn add_history(&mut self, mirror: &Arc<Mirror>, branch: Revision, bytes: u64) {
        if self.contents.has_mirror(mirror) {
            self.contents.count_fetch(branch, bytes);
        }
    }

    /// A side branch is in use for as long as it exists and its base is in use.
    pub(super) fn add_side(&mut self, mirror: &Arc<Mirror>, base: Revision, side: Revision, bytes: u64) {
        if self.contents.has_mirror(mirror) {
            self.contents.sides.insert(side.clone(), base);
            self.contents.count_fetch(side, bytes);
        }
    }

    /// Forgets the revisions that are not named any more. Gives whether any is left.
    pub(super) fn keep_only(&mut self, is_named: impl Fn(&str) -> bool) -> bool {
        let names_before = self.names.len();
        self.names.retain(|name, reading| is_named(&name.text) && reading.at.elapsed() < lifetime(UNREAD_LIMIT));
        let in_use: HashSet<_> = self.names.values().map(|reading| &reading.revision).collect();
        let Contents { snapshots, sizes, sides, .. } = &mut self.contents;
        snapshots.retain(|revision, _| in_use.contains(revision));
        sides.retain(|_, base| in_use.contains(base));
        sizes.retain(|revision, _| in_use.contains(revision) || sides.contains_key(revision));
        // A mirror that has only grown is replaced at its next fetch, so that an idle cycle fetches nothing.
        if self.names.len() < names_before && self.contents.is_mostly_unused() {
            self.drop_mirror();
        }
        !self.names.is_empty()
    }
}

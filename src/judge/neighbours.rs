//! The Applications that a lane's updates concern, and which of their rules must be decided before anything is written.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::agreed::Agreed;
use super::groups::kept_together;
use super::guard::WriteGuard;
use super::index::PlaceIndex;
use super::live::LiveState;
use super::newcomers::Newcomers;
use super::readers::{Readers, WrittenFiles};
use crate::decide::{Intent, Lane, Located};
use crate::locate::PlaceId;
use crate::model::{Name, Purpose};
use crate::rules::TrackedApp;

pub struct Neighbours {
    lane: Lane,
    readers: Option<Readers>,
    /// The writers too. An Application that has changed since it was planned is there in both forms.
    concerned: Vec<Arc<TrackedApp>>,
    newcomers: Option<Newcomers>,
    live: Option<Arc<dyn LiveState>>,
}

/// Tells one form of an Application from another.
fn form(tracked: &TrackedApp) -> impl std::hash::Hash + Eq + use<> {
    (tracked.key(), tracked.rules_fingerprint, tracked.sources_fingerprint())
}

fn updates(intents: &[Intent]) -> impl Iterator<Item = &Intent> {
    intents.iter().filter(|intent| intent.is_update())
}

impl Neighbours {
    pub fn of(intents: &[Intent], lane: &Lane, index: &PlaceIndex, live: Option<Arc<dyn LiveState>>) -> Self {
        let mut concerned: Vec<_> = updates(intents).map(|intent| intent.subject().tracked.clone()).collect();
        let (mut readers, mut newcomers) = (None, None);
        if let Some(branch) = updates(intents).find_map(Intent::checkout) {
            newcomers = live.as_ref().map(|live| Newcomers {
                known_changes: live.change_count(),
                branch: branch.clone(),
                written: updates(intents).filter_map(Intent::binding).cloned().collect(),
                argocd_namespace: index.argocd_namespace.clone(),
                parents: index.parents.clone(),
            });
            let files = WrittenFiles::of(updates(intents).filter_map(|intent| intent.binding().map(Arc::as_ref)));
            let (found, other_writers) = index.look_up(&files, branch, live.as_deref());
            concerned.extend(found.all().cloned().chain(other_writers));
            readers = Some(found);
        }
        let mut seen = HashSet::new();
        concerned.retain(|tracked| seen.insert(form(tracked)));
        Self { lane: lane.clone(), readers, concerned, newcomers, live }
    }

    /// Each Application's positions in `image-list` that are not among `intents`.
    pub fn undecided(&self, intents: &[Intent]) -> Vec<(&Arc<TrackedApp>, Vec<usize>)> {
        let mut decided = HashMap::<_, Vec<_>>::new();
        let sharing: HashSet<_> = self.readers.iter().flat_map(Readers::sharing).map(|tracked| tracked.key()).collect();
        for subject in intents.iter().map(Intent::subject) {
            // A wildcard may match more than this lane has, and a reader's other images can object too.
            if subject.matched.is_none() || !sharing.contains(&subject.tracked.key()) {
                decided.entry(form(&subject.tracked)).or_default().extend(subject.position);
            }
        }
        let mut undecided = Vec::new();
        for tracked in &self.concerned {
            let decided = decided.get(&form(tracked)).map_or(&[][..], Vec::as_slice);
            let positions: Vec<_> =
                (0..tracked.entries().len()).filter(|position| !decided.contains(position)).collect();
            if !positions.is_empty() {
                undecided.push((tracked, positions));
            }
        }
        undecided
    }

    /// Picks those of one Application's subjects that could object to `intents`, with their groups. The others need no registry.
    pub fn relevant<'a>(&'a self, intents: &'a [Intent]) -> impl Fn(Vec<Located>) -> Vec<Located> + 'a {
        let bindings = updates(intents).filter_map(Intent::binding);
        let places: HashSet<PlaceId<'_>> = bindings.flat_map(|binding| binding.place_ids()).collect();
        let names: HashSet<&Name> = updates(intents).filter_map(|intent| intent.subject().name()).collect();
        let could_object = move |located: &Located| {
            let shares_a_place = located.binding().is_some_and(|binding| {
                let branch = binding.checkout.as_ref().and_then(crate::source::Checkout::branch);
                branch.as_ref() == self.lane.base() && binding.place_ids().any(|place| places.contains(&place))
            });
            shares_a_place || located.subject.entry().is_some_and(|entry| names.iter().any(|name| entry.names(name)))
        };
        move |subjects| kept_together(subjects, &could_object)
    }

    /// `others` are the intents of the relevant subjects. `now` is when `intents` were last found to be wanted.
    pub fn judge(self, intents: Vec<Intent>, others: Vec<Intent>, now: Timestamp) -> Agreed {
        let rolled_back = updates(&intents)
            .filter(|intent| intent.purpose() == Purpose::AutomaticRollback)
            .map(|intent| &intent.subject().tracked);
        let by_status = updates(&intents).flat_map(Intent::upstreams).chain(rolled_back).cloned().collect();
        let guard = WriteGuard::new(self.concerned.into(), by_status, self.newcomers, now, self.live);
        Agreed::new(intents, others, self.lane, self.readers, guard)
    }
}

//! All visible Applications with their rules, kept current by a watch. What cannot be watched is listed for each cycle.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, Weak};

use futures::future::try_join_all;
use tokio::sync::{Notify, watch};

use super::AppBackend;
use super::downstreams::Downstreams;
use super::journal::Journal;
use super::watch::{WatchEnd, WatchUpdate};
use crate::model::{AppId, Problem};
use crate::net::lock;
use crate::rules::{Resource, TrackedApp};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RulesFrom {
    Annotations,
    Resources,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Changed {
    Sources,
    /// Its own may call for a rollback, or an upstream has begun or ceased to run a version well.
    Status,
    Rules,
}

/// One kind of object in one namespace or, with none, in all.
type WatchKey = (RulesFrom, Option<String>);

#[derive(Default)]
struct State {
    applications: BTreeMap<AppId, Arc<TrackedApp>>,
    /// Sorted by name. `None` if rules come from annotations.
    resources: Option<Vec<Arc<Resource>>>,
    downstreams: Downstreams,
    changed: BTreeMap<AppId, Changed>,
    /// A resource is new, changed or deleted, whether or not that changes an Application.
    has_resource_changes: bool,
    /// Those that no watch follows.
    polled: Vec<WatchKey>,
    /// One for each cycle that is under way.
    journals: Vec<Weak<Journal>>,
    /// Those of which no list has come yet, by a watch or otherwise.
    awaited: Vec<WatchKey>,
    /// Grows when an Application or a resource comes or goes, or its rules change.
    revision: u64,
}

/// All Applications and resources at one moment.
pub struct Listed {
    pub revision: u64,
    pub everyone: Vec<Arc<TrackedApp>>,
    pub resources: Vec<Arc<Resource>>,
}

pub struct Inventory {
    backend: AppBackend,
    state: Mutex<State>,
    /// Watches whose first list is still to come.
    unlisted: watch::Sender<usize>,
    /// For a single run: only new rules and sources, and a status that a rule goes by, are taken in. Our own refreshes would put a second fleet in memory.
    is_single_run: bool,
    pub on_change: Notify,
    /// Unlike `on_change`, also for Applications that have no rules or are gone.
    pub on_revision: Notify,
}

/// Resources come first, so that each Application's rules are worked out once.
fn watch_keys(namespaces: &[Option<String>], rules_from: RulesFrom) -> impl Iterator<Item = WatchKey> {
    let kinds = [RulesFrom::Resources, RulesFrom::Annotations].into_iter();
    let kinds = kinds.filter(move |&kind| kind == rules_from || kind == RulesFrom::Annotations);
    kinds.flat_map(|kind| namespaces.iter().map(move |namespace| (kind, namespace.clone())))
}

impl Inventory {
    fn new(backend: AppBackend, rules_from: RulesFrom, is_single_run: bool) -> Arc<Self> {
        let state =
            Mutex::new(State { resources: (rules_from == RulesFrom::Resources).then(Vec::new), ..State::default() });
        Arc::new(Self {
            backend,
            state,
            unlisted: watch::Sender::new(0),
            is_single_run,
            on_change: Notify::new(),
            on_revision: Notify::new(),
        })
    }

    /// For a daemon, which must run each of the watches for good. `None` among `namespaces` stands for all.
    pub fn start(
        backend: AppBackend,
        namespaces: &[Option<String>],
        rules_from: RulesFrom,
    ) -> (Arc<Self>, Vec<impl Future<Output = String> + use<>>) {
        let inventory = Self::new(backend, rules_from, false);
        let watches: Vec<_> = watch_keys(namespaces, rules_from).map(|key| inventory.clone().follow(key)).collect();
        lock(&inventory.state).awaited = watch_keys(namespaces, rules_from).collect();
        inventory.unlisted.send_replace(watches.len());
        (inventory, watches)
    }

    /// For one cycle. A list that fails is an error, and what changes after it is watched where that is allowed.
    pub async fn list(
        backend: AppBackend,
        namespaces: &[Option<String>],
        rules_from: RulesFrom,
    ) -> Result<Arc<Self>, Problem> {
        let (inventory, watch_keys) =
            (Self::new(backend, rules_from, true), watch_keys(namespaces, rules_from).collect::<Vec<_>>());
        let versions = try_join_all(watch_keys.iter().map(|watch_key| inventory.poll(watch_key))).await?;
        for (key, version) in watch_keys.into_iter().zip(versions) {
            match version {
                Some(version) => drop(tokio::spawn(inventory.clone().follow_from(key, version))),
                None => lock(&inventory.state).polled.push(key),
            }
        }
        Ok(inventory)
    }

    /// For as long as the server allows it.
    async fn follow_from(self: Arc<Self>, key: WatchKey, version: String) {
        let (Some(cluster), namespace) = (self.backend.cluster(), key.1.as_deref()) else { return };
        match key.0 {
            RulesFrom::Annotations => {
                cluster.follow_from(namespace, version, |update| self.apply(namespace, update, false)).await
            }
            RulesFrom::Resources => {
                cluster.follow_from(namespace, version, |update| self.apply_to_resources(namespace, update)).await
            }
        }
        lock(&self.state).polled.push(key);
    }

    /// Gives the version from which it could be watched.
    async fn poll(&self, (kind, namespace): &WatchKey) -> Result<Option<String>, Problem> {
        let namespace = namespace.as_deref();
        Ok(if *kind == RulesFrom::Resources {
            let (listed, version) = self.backend.resources(namespace).await?;
            self.apply_to_resources(namespace, WatchUpdate::All(listed));
            version
        } else {
            let (listed, version) = self.backend.applications(namespace).await?;
            self.apply(namespace, WatchUpdate::All(listed), false);
            version
        })
    }

    /// What may not be watched is listed for each cycle from then on. Should it end, it gives the reason.
    async fn follow(self: Arc<Self>, key: WatchKey) -> String {
        let (namespace, mut is_listed) = (key.1.as_deref(), false);
        let mut mark_listed = || {
            if !is_listed {
                is_listed = true;
                self.unlisted.send_modify(|count| *count -= 1);
            }
        };
        let ended = match (key.0, &self.backend, self.backend.cluster()) {
            (RulesFrom::Annotations, AppBackend::Cluster(cluster), _) => {
                let apply = |update| {
                    self.apply(namespace, update, self.is_ready());
                    mark_listed();
                };
                cluster.follow(namespace, apply).await
            }
            (RulesFrom::Resources, _, Some(cluster)) => {
                let apply = |update| {
                    self.apply_to_resources(namespace, update);
                    mark_listed();
                };
                cluster.follow(namespace, apply).await
            }
            _ => WatchEnd::NotPermitted,
        };
        if ended == WatchEnd::Broken {
            return "its stream has ended".to_owned();
        }
        lock(&self.state).polled.push(key.clone());
        mark_listed();
        std::future::pending().await
    }

    pub fn is_ready(&self) -> bool {
        *self.unlisted.borrow() == 0
    }

    pub async fn ready(&self) {
        let _ = self.unlisted.subscribe().wait_for(|count| *count == 0).await;
    }

    pub fn has_unwatched(&self) -> bool {
        !lock(&self.state).polled.is_empty()
    }

    pub async fn list_unwatched(&self) -> Result<(), Problem> {
        let polled = lock(&self.state).polled.clone();
        try_join_all(polled.iter().map(|watch_key| self.poll(watch_key))).await.map(drop)
    }

    pub fn everyone(&self) -> Vec<Arc<TrackedApp>> {
        lock(&self.state).applications.values().cloned().collect()
    }

    /// Everyone, and a journal of what changes from now on.
    pub fn begin_cycle(&self) -> (Vec<Arc<TrackedApp>>, Arc<Journal>) {
        let (mut state, journal) = (lock(&self.state), Arc::default());
        state.journals.retain(|journal| journal.strong_count() > 0);
        state.journals.push(Arc::downgrade(&journal));
        (state.applications.values().cloned().collect(), journal)
    }

    pub fn get(&self, id: &AppId) -> Option<Arc<TrackedApp>> {
        lock(&self.state).applications.get(id).cloned()
    }

    /// Reads one Application anew, since a watch lags and may not be allowed at all.
    pub async fn reload(&self, id: &AppId) -> Option<Arc<TrackedApp>> {
        let before = self.get(id)?;
        let read = self.backend.application(id).await;
        let state = &mut *lock(&self.state);
        // What the watch has brought meanwhile may be newer.
        if let Some(read) = read
            && Arc::ptr_eq(state.applications.get(id)?, &before)
        {
            self.put(state, Arc::new(read), !self.is_single_run);
        }
        state.applications.get(id).cloned()
    }

    pub fn resources(&self) -> Vec<Arc<Resource>> {
        lock(&self.state).resources.clone().unwrap_or_default()
    }

    /// `None` while a first list is still to come, and as long as the revision is `known`.
    pub fn listed_unless_at(&self, known: Option<u64>) -> Option<Listed> {
        let state = lock(&self.state);
        (state.awaited.is_empty() && known != Some(state.revision)).then(|| Listed {
            revision: state.revision,
            everyone: state.applications.values().cloned().collect(),
            resources: state.resources.clone().unwrap_or_default(),
        })
    }

    fn revise(&self, state: &mut State) {
        state.revision += 1;
        self.on_revision.notify_one();
    }

    fn mark_arrived(&self, state: &mut State, kind: RulesFrom, namespace: Option<&str>) {
        if let Some(position) = state.awaited.iter().position(|key| (key.0, key.1.as_deref()) == (kind, namespace)) {
            state.awaited.remove(position);
            self.revise(state);
        }
    }

    /// The Applications whose rules or sources have changed since the last call. A status counts only where a rule goes by it.
    pub fn take_changed(&self) -> BTreeMap<AppId, Changed> {
        std::mem::take(&mut lock(&self.state).changed)
    }

    pub fn take_resource_changes(&self) -> bool {
        std::mem::take(&mut lock(&self.state).has_resource_changes)
    }

    fn apply(&self, namespace: Option<&str>, update: WatchUpdate<Arc<TrackedApp>>, announce: bool) {
        let state = &mut *lock(&self.state);
        let before = state.applications.len();
        match update {
            WatchUpdate::Gone(id) => Self::remove(state, &id),
            WatchUpdate::Put(tracked) => self.put(state, tracked, announce),
            WatchUpdate::All(listed) => {
                let present: HashSet<_> = listed.iter().map(|tracked| &tracked.id).collect();
                let is_gone = |id: &&AppId| !is_elsewhere(id, namespace) && !present.contains(id);
                for id in state.applications.keys().filter(is_gone).cloned().collect::<Vec<_>>() {
                    Self::remove(state, &id);
                }
                for tracked in listed {
                    self.put(state, tracked, announce);
                }
                self.mark_arrived(state, RulesFrom::Annotations, namespace);
            }
        }
        if state.applications.len() < before {
            self.revise(state);
        }
    }

    fn apply_to_resources(&self, namespace: Option<&str>, update: WatchUpdate<Arc<Resource>>) {
        let state = &mut *lock(&self.state);
        if matches!(update, WatchUpdate::All(_)) {
            self.mark_arrived(state, RulesFrom::Resources, namespace);
        }
        let Some(resources) = &mut state.resources else { return };
        let gist = |resources: &[Arc<Resource>]| {
            resources.iter().map(|one| (one.id.clone(), one.fingerprint)).collect::<Vec<_>>()
        };
        let before = gist(resources);
        resources.retain(|known| match &update {
            WatchUpdate::All(_) => is_elsewhere(&known.id, namespace),
            WatchUpdate::Put(new) => new.id != known.id,
            WatchUpdate::Gone(id) => *id != known.id,
        });
        let arrived = match update {
            WatchUpdate::All(listed) => listed,
            WatchUpdate::Put(one) => vec![one],
            WatchUpdate::Gone(_) => Vec::new(),
        };
        let argocd_namespace = self.backend.cluster().map_or("", |cluster| &cluster.argocd_namespace);
        resources.extend(arrived.into_iter().map(|one| one.confined_unless_in(argocd_namespace)));
        resources.sort_by(|a, b| a.id.cmp(&b.id));
        if gist(resources) != before {
            for tracked in state.applications.values().cloned().collect::<Vec<_>>() {
                self.put(state, tracked, self.is_ready());
            }
            state.has_resource_changes = true;
            self.revise(state);
            self.on_change.notify_one();
        }
    }

    fn remove(state: &mut State, id: &AppId) {
        if let Some(gone) = state.applications.remove(id) {
            state.downstreams.remove(&gone);
        }
    }

    fn announce(&self, changes: &mut BTreeMap<AppId, Changed>, id: &AppId, changed: Changed) {
        let known = changes.entry(id.clone()).or_insert(changed);
        *known = changed.max(*known);
        self.on_change.notify_one();
    }

    fn put(&self, state: &mut State, tracked: Arc<TrackedApp>, announce: bool) {
        let tracked = state.resources.as_ref().map(|resources| Arc::new(tracked.under(resources))).unwrap_or(tracked);
        let changed = match state.applications.get(&tracked.id) {
            Some(old) if old.has_same_rules_and_sources(&tracked) => None,
            Some(old) if old.rules_fingerprint == tracked.rules_fingerprint => Some(Changed::Sources),
            _ => Some(Changed::Rules),
        };
        if changed == Some(Changed::Rules) {
            if let Some(old) = state.applications.get(&tracked.id) {
                state.downstreams.remove(old);
            }
            state.downstreams.add(&tracked);
            self.revise(state);
        }
        let downstreams = state.downstreams.of(&tracked.id);
        let status_counts = downstreams.is_some() || tracked.valid_rules().any(|rule| rule.rollback.is_some());
        if announce
            && let Some(alarm) = tracked.alarm()
            && state.applications.get(&tracked.id).and_then(|old| old.alarm()) != Some(alarm)
        {
            self.announce(&mut state.changed, &tracked.id, Changed::Status);
        }
        if announce
            && let Some(downstreams) = downstreams
            && state.applications.get(&tracked.id).and_then(|old| old.offer()) != tracked.offer()
        {
            for id in downstreams {
                self.announce(&mut state.changed, id, Changed::Status);
            }
        }
        if changed.is_some() {
            state.journals.iter().filter_map(Weak::upgrade).for_each(|journal| journal.add(&tracked));
        }
        if announce
            && tracked.rules.is_some()
            && let Some(changed) = changed
        {
            self.announce(&mut state.changed, &tracked.id, changed);
        }
        if changed.is_some() || status_counts || !self.is_single_run {
            state.applications.insert(tracked.id.clone(), tracked);
        }
    }
}

fn is_elsewhere(id: &AppId, namespace: Option<&str>) -> bool {
    namespace.is_some_and(|name| *name != *id.namespace)
}

//! All visible Applications, kept current by a watch. Without the right to watch, they are listed for each cycle.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use futures::future::try_join_all;
use kube::api::{ObjectMeta, WatchEvent, WatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::{Notify, watch};

use super::cluster::{ApiError, Cluster, PAGE_SIZE};
use crate::model::{AppId, Problem};
use crate::net::lock;
use crate::rules::Found;

/// What a watch carries: the fields that we use, and enough metadata to resume from.
#[derive(Debug, Clone)]
struct Watched {
    metadata: ObjectMeta,
    found: Arc<Found>,
}

impl<'de> Deserialize<'de> for Watched {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let found = Found::from_json(Box::<RawValue>::deserialize(deserializer)?.get(), "")
            .map_err(serde::de::Error::custom)?;
        let metadata = ObjectMeta {
            name: Some(found.id.name.to_string()),
            resource_version: found.version.clone(),
            ..ObjectMeta::default()
        };
        Ok(Self { metadata, found: Arc::new(found) })
    }
}

impl kube::Resource for Watched {
    type DynamicType = ();
    type Scope = kube::core::NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        "Application".into()
    }

    fn group((): &()) -> Cow<'_, str> {
        "argoproj.io".into()
    }

    fn version((): &()) -> Cow<'_, str> {
        "v1alpha1".into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        "applications".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Changed {
    Sources,
    Rules,
}

#[derive(Default)]
struct State {
    applications: BTreeMap<AppId, Arc<Found>>,
    changed: BTreeMap<AppId, Changed>,
    /// Namespaces that may be listed but not watched.
    polled: Vec<Option<String>>,
}

pub struct Inventory {
    cluster: Arc<Cluster>,
    state: Mutex<State>,
    /// Namespaces whose first list is still to come.
    unlisted: watch::Sender<usize>,
    pub on_change: Notify,
}

impl Inventory {
    /// `None` among `namespaces` stands for all.
    pub fn start(cluster: Arc<Cluster>, namespaces: Vec<Option<String>>) -> Arc<Self> {
        let inventory = Self::new(cluster, namespaces.len());
        for namespace in namespaces {
            tokio::spawn(inventory.clone().follow(namespace));
        }
        inventory
    }

    /// For one cycle. A list that fails is an error, and what changes after it is seen as far as a watch is allowed.
    pub async fn list(cluster: Arc<Cluster>, namespaces: &[Option<String>]) -> Result<Arc<Self>, Problem> {
        let inventory = Self::new(cluster.clone(), 0);
        let lists = try_join_all(namespaces.iter().map(|namespace| cluster.applications(namespace.as_deref()))).await?;
        for (namespace, (listed, version)) in namespaces.iter().zip(lists) {
            inventory.replace(namespace.as_deref(), listed, false);
            tokio::spawn(inventory.clone().follow_from(inventory.api(namespace.as_deref()), version));
        }
        Ok(inventory)
    }

    fn new(cluster: Arc<Cluster>, unlisted: usize) -> Arc<Self> {
        Arc::new(Self {
            cluster,
            state: Mutex::default(),
            unlisted: watch::Sender::new(unlisted),
            on_change: Notify::new(),
        })
    }

    fn api(&self, namespace: Option<&str>) -> kube::Api<Watched> {
        let client = || self.cluster.client.clone();
        namespace.map_or_else(|| kube::Api::all(client()), |name| kube::Api::namespaced(client(), name))
    }

    /// Only new rules and sources are taken in. Our own refreshes would otherwise put a second fleet in memory.
    async fn follow_from(self: Arc<Self>, api: kube::Api<Watched>, mut version: String) {
        while let Ok(events) = api.watch(&WatchParams::default(), &version).await {
            let mut events = events.boxed();
            while let Some(event) = events.next().await {
                match event {
                    Ok(WatchEvent::Added(watched) | WatchEvent::Modified(watched)) => {
                        version = watched.metadata.resource_version.unwrap_or_default();
                        if !self.get(&watched.found.id).is_some_and(|known| known.asks_like(&watched.found)) {
                            self.put(&mut lock(&self.state), &watched.found, false);
                        }
                    }
                    Ok(WatchEvent::Deleted(watched)) => drop(lock(&self.state).applications.remove(&watched.found.id)),
                    Ok(WatchEvent::Bookmark(bookmark)) => version = bookmark.metadata.resource_version,
                    Ok(WatchEvent::Error(_)) | Err(_) => return,
                }
            }
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
    }

    pub fn is_ready(&self) -> bool {
        *self.unlisted.borrow() == 0
    }

    pub async fn ready(&self) {
        let _ = self.unlisted.subscribe().wait_for(|count| *count == 0).await;
    }

    pub async fn everyone(&self) -> Result<Vec<Arc<Found>>, Problem> {
        let polled = lock(&self.state).polled.clone();
        for namespace in polled {
            self.replace(namespace.as_deref(), self.cluster.applications(namespace.as_deref()).await?.0, false);
        }
        Ok(lock(&self.state).applications.values().cloned().collect())
    }

    pub fn get(&self, id: &AppId) -> Option<Arc<Found>> {
        lock(&self.state).applications.get(id).cloned()
    }

    /// The Applications whose rules or sources have changed since the last call. A status alone is no change.
    pub fn take_changed(&self) -> BTreeMap<AppId, Changed> {
        std::mem::take(&mut lock(&self.state).changed)
    }

    async fn follow(self: Arc<Self>, namespace: Option<String>) {
        let api = self.api(namespace.as_deref());
        let mut events = watcher(api, watcher::Config::default().page_size(PAGE_SIZE)).default_backoff().boxed();
        let (mut listing, mut first, mut failing) = (Vec::new(), true, false);
        while let Some(event) = events.next().await {
            match event {
                Ok(watcher::Event::Init) => listing.clear(),
                Ok(watcher::Event::InitApply(watched)) => listing.push(watched.found),
                Ok(watcher::Event::InitDone) => {
                    self.replace(namespace.as_deref(), std::mem::take(&mut listing), !first);
                    self.unlisted.send_modify(|count| *count -= usize::from(first));
                    (first, failing) = (false, false);
                }
                Ok(watcher::Event::Apply(watched)) => {
                    self.put(&mut lock(&self.state), &watched.found, true);
                    failing = false;
                }
                Ok(watcher::Event::Delete(watched)) => drop(lock(&self.state).applications.remove(&watched.found.id)),
                Err(error) => {
                    let listed = !matches!(error, watcher::Error::InitialListFailed(_));
                    let error = ApiError::from(error);
                    if listed && error.status == Some(403) {
                        tracing::info!("Applications may not be watched, so they are listed for each cycle");
                        return lock(&self.state).polled.push(namespace);
                    }
                    // An expired watch is routine, and is followed by a new list.
                    if error.status != Some(410) && !std::mem::replace(&mut failing, true) {
                        tracing::error!("{}", error.problem("list and watch Applications"));
                    }
                }
            }
        }
    }

    fn replace(&self, namespace: Option<&str>, listed: Vec<Arc<Found>>, announce: bool) {
        let mut state = lock(&self.state);
        let present: HashSet<_> = listed.iter().map(|found| &found.id).collect();
        state.applications.retain(|id, _| namespace.is_some_and(|name| *name != *id.namespace) || present.contains(id));
        for found in listed {
            self.put(&mut state, &found, announce);
        }
    }

    fn put(&self, state: &mut State, found: &Arc<Found>, announce: bool) {
        let changed = match state.applications.insert(found.id.clone(), found.clone()) {
            Some(old) if old.rules_fingerprint == found.rules_fingerprint => {
                (old.sources_fingerprint() != found.sources_fingerprint()).then_some(Changed::Sources)
            }
            _ => Some(Changed::Rules),
        };
        if let Some(changed) = changed.filter(|_| announce && found.rules.is_some()) {
            let known = state.changed.entry(found.id.clone()).or_insert(changed);
            *known = changed.max(*known);
            self.on_change.notify_one();
        }
    }
}

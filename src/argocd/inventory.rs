//! All visible Applications with their rules, kept current by a watch. What cannot be watched is listed for each cycle.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};

use futures::future::try_join_all;
use tokio::sync::{Notify, watch};

use super::Home;
use super::watch::News;
use crate::model::{AppId, Problem};
use crate::net::lock;
use crate::rules::{Found, Resource};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum RulesFrom {
    Annotations,
    Resources,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Changed {
    Sources,
    Rules,
}

/// One kind of object in one namespace or, with none, in all.
type Feed = (RulesFrom, Option<String>);

#[derive(Default)]
struct State {
    applications: BTreeMap<AppId, Arc<Found>>,
    /// Sorted by name. `None` if rules come from annotations.
    resources: Option<Vec<Arc<Resource>>>,
    changed: BTreeMap<AppId, Changed>,
    /// A resource is new, changed or deleted, whether or not that changes an Application.
    has_resource_news: bool,
    polled: Vec<Feed>,
}

pub struct Inventory {
    home: Home,
    state: Mutex<State>,
    /// Feeds whose first list is still to come.
    unlisted: watch::Sender<usize>,
    /// For a single run: only new rules and sources are taken in. Our own refreshes would put a second fleet in memory.
    is_brief: bool,
    pub on_change: Notify,
}

/// Resources come first, so that each Application's rules are worked out once.
fn feeds(namespaces: &[Option<String>], rules_from: RulesFrom) -> impl Iterator<Item = Feed> {
    let kinds = [RulesFrom::Resources, RulesFrom::Annotations].into_iter();
    let kinds = kinds.filter(move |&kind| kind == rules_from || kind == RulesFrom::Annotations);
    kinds.flat_map(|kind| namespaces.iter().map(move |namespace| (kind, namespace.clone())))
}

impl Inventory {
    fn new(home: Home, rules_from: RulesFrom, is_brief: bool) -> Arc<Self> {
        let state =
            Mutex::new(State { resources: (rules_from == RulesFrom::Resources).then(Vec::new), ..State::default() });
        Arc::new(Self { home, state, unlisted: watch::Sender::new(0), is_brief, on_change: Notify::new() })
    }

    /// For a daemon. `None` among `namespaces` stands for all.
    pub fn start(home: Home, namespaces: &[Option<String>], rules_from: RulesFrom) -> Arc<Self> {
        let inventory = Self::new(home, rules_from, false);
        for feed in feeds(namespaces, rules_from) {
            inventory.unlisted.send_modify(|count| *count += 1);
            tokio::spawn(inventory.clone().follow(feed));
        }
        inventory
    }

    /// For one cycle. A list that fails is an error, and what changes after it is seen as far as a watch is allowed.
    pub async fn list(home: Home, namespaces: &[Option<String>], rules_from: RulesFrom) -> Result<Arc<Self>, Problem> {
        let (inventory, feeds) = (Self::new(home, rules_from, true), feeds(namespaces, rules_from).collect::<Vec<_>>());
        let versions = try_join_all(feeds.iter().map(|feed| inventory.poll(feed))).await?;
        for ((kind, namespace), version) in
            feeds.into_iter().zip(versions).filter_map(|(feed, version)| Some((feed, version?)))
        {
            let inventory = inventory.clone();
            tokio::spawn(async move {
                let (Some(cluster), namespace) = (inventory.home.cluster(), namespace.as_deref()) else { return };
                match kind {
                    RulesFrom::Annotations => {
                        cluster.follow_from(namespace, version, |news| inventory.hear(namespace, news, false)).await
                    }
                    RulesFrom::Resources => {
                        cluster
                            .follow_from(namespace, version, |news| inventory.hear_of_resources(namespace, news))
                            .await
                    }
                }
            });
        }
        Ok(inventory)
    }

    /// Gives the version from which it could be watched.
    async fn poll(&self, (kind, namespace): &Feed) -> Result<Option<String>, Problem> {
        let namespace = namespace.as_deref();
        Ok(if *kind == RulesFrom::Resources {
            let (listed, version) = self.home.resources(namespace).await?;
            self.hear_of_resources(namespace, News::All(listed));
            version
        } else {
            let (listed, version) = self.home.applications(namespace).await?;
            self.hear(namespace, News::All(listed), false);
            version
        })
    }

    async fn follow(self: Arc<Self>, feed: Feed) {
        let (namespace, mut first) = (feed.1.as_deref(), true);
        let mut note =
            || self.unlisted.send_if_modified(|count| std::mem::take(&mut first).then(|| *count -= 1).is_some());
        match (feed.0, &self.home, self.home.cluster()) {
            (RulesFrom::Annotations, Home::Cluster(cluster), _) => {
                cluster.follow(namespace, |news| (self.hear(namespace, news, self.is_ready()), note()).0).await
            }
            (RulesFrom::Resources, _, Some(cluster)) => {
                cluster.follow(namespace, |news| (self.hear_of_resources(namespace, news), note()).0).await
            }
            _ => {}
        }
        lock(&self.state).polled.push(feed.clone());
        note();
    }

    pub fn is_ready(&self) -> bool {
        *self.unlisted.borrow() == 0
    }

    pub async fn ready(&self) {
        let _ = self.unlisted.subscribe().wait_for(|count| *count == 0).await;
    }

    pub async fn everyone(&self) -> Result<Vec<Arc<Found>>, Problem> {
        let polled = lock(&self.state).polled.clone();
        try_join_all(polled.iter().map(|feed| self.poll(feed))).await?;
        Ok(lock(&self.state).applications.values().cloned().collect())
    }

    pub fn get(&self, id: &AppId) -> Option<Arc<Found>> {
        lock(&self.state).applications.get(id).cloned()
    }

    pub fn resources(&self) -> Vec<Arc<Resource>> {
        lock(&self.state).resources.clone().unwrap_or_default()
    }

    /// The Applications whose rules or sources have changed since the last call. A status alone is no change.
    pub fn take_changed(&self) -> BTreeMap<AppId, Changed> {
        std::mem::take(&mut lock(&self.state).changed)
    }

    pub fn take_resource_news(&self) -> bool {
        std::mem::take(&mut lock(&self.state).has_resource_news)
    }

    fn hear(&self, namespace: Option<&str>, news: News<Arc<Found>>, announce: bool) {
        let state = &mut *lock(&self.state);
        match news {
            News::Gone(id) => drop(state.applications.remove(&id)),
            News::Put(found) => self.put(state, found, announce),
            News::All(listed) => {
                let present: HashSet<_> = listed.iter().map(|found| &found.id).collect();
                state.applications.retain(|id, _| is_elsewhere(id, namespace) || present.contains(id));
                for found in listed {
                    self.put(state, found, announce);
                }
            }
        }
    }

    fn hear_of_resources(&self, namespace: Option<&str>, news: News<Arc<Resource>>) {
        let state = &mut *lock(&self.state);
        let Some(resources) = &mut state.resources else { return };
        let gist = |resources: &[Arc<Resource>]| {
            resources.iter().map(|one| (one.id.clone(), one.fingerprint)).collect::<Vec<_>>()
        };
        let before = gist(resources);
        resources.retain(|known| match &news {
            News::All(_) => is_elsewhere(&known.id, namespace),
            News::Put(new) => new.id != known.id,
            News::Gone(id) => *id != known.id,
        });
        let arrived = match news {
            News::All(listed) => listed,
            News::Put(one) => vec![one],
            News::Gone(_) => Vec::new(),
        };
        let argocd_namespace = self.home.cluster().map_or("", |cluster| &cluster.argocd_namespace);
        resources.extend(arrived.into_iter().map(|one| one.confined_unless_in(argocd_namespace)));
        resources.sort_by(|a, b| a.id.cmp(&b.id));
        if gist(resources) != before {
            for found in state.applications.values().cloned().collect::<Vec<_>>() {
                self.put(state, found, self.is_ready());
            }
            state.has_resource_news = true;
            self.on_change.notify_one();
        }
    }

    fn put(&self, state: &mut State, found: Arc<Found>, announce: bool) {
        let found = state.resources.as_ref().map(|resources| Arc::new(found.under(resources))).unwrap_or(found);
        let changed = match state.applications.get(&found.id) {
            Some(old) if old.asks_like(&found) => None,
            Some(old) if old.rules_fingerprint == found.rules_fingerprint => Some(Changed::Sources),
            _ => Some(Changed::Rules),
        };
        if let Some(changed) = changed.filter(|_| announce && found.rules.is_some()) {
            let known = state.changed.entry(found.id.clone()).or_insert(changed);
            *known = changed.max(*known);
            self.on_change.notify_one();
        }
        if changed.is_some() || !self.is_brief {
            state.applications.insert(found.id.clone(), found);
        }
    }
}

fn is_elsewhere(id: &AppId, namespace: Option<&str>) -> bool {
    namespace.is_some_and(|name| *name != *id.namespace)
}

//! Keeps track of what is idle. It looks again only when rules have changed, and needs no cycle for that.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use crate::argocd::{AppBackend, Inventory, RulesFrom};
use crate::cycle::Scope;
use crate::net::lock;
use crate::observe::IdleLog;
use crate::rules::{Idle, Resource, Survey};

/// Changes within this time are looked at together, such as a resource and its Applications from one sync.
const GATHER: Duration = Duration::from_secs(2);
/// Where resources cannot be listed, each try would count as an error of the API. Where rules come from them, a list
/// mostly repeats what is watched.
const LIST_AGAIN_AFTER: Duration = Duration::from_hours(1);

#[derive(Default)]
struct State {
    /// The inventory's, when `found` was worked out.
    revision: Option<u64>,
    /// All that were seen in the search for those that give no rules. Nothing watches these.
    visible: Vec<Arc<Resource>>,
    found: Arc<[Idle]>,
    log: IdleLog,
}

pub(super) struct IdleRules {
    inventory: Arc<Inventory>,
    rules_from: RulesFrom,
    namespaces: Vec<Option<String>>,
    scope: Scope,
    state: Mutex<State>,
    pub whole_cycle_ended: Notify,
}

impl IdleRules {
    pub(super) fn new(
        inventory: Arc<Inventory>,
        rules_from: RulesFrom,
        namespaces: Vec<Option<String>>,
        scope: Scope,
    ) -> Self {
        Self { inventory, rules_from, namespaces, scope, state: Mutex::default(), whole_cycle_ended: Notify::new() }
    }

    /// What is idle now. It logs what is new.
    pub(super) fn review(&self) -> Arc<[Idle]> {
        let state = &mut *lock(&self.state);
        if let Some(listed) = self.inventory.listed_unless_at(state.revision) {
            let survey = Survey {
                everyone: &listed.everyone,
                resources: &listed.resources,
                namespaces: &self.namespaces,
                is_in_scope: &|tracked| (self.scope)(tracked, None),
            };
            let found = match self.rules_from {
                RulesFrom::Annotations => Survey { resources: &state.visible, ..survey }.under_annotations(),
                RulesFrom::Resources => survey.under_resources(&state.visible),
            };
            state.log.record(&found);
            state.found = found.into();
            state.revision = Some(listed.revision);
        }
        state.found.clone()
    }

    /// It never ends. `search` has the namespaces in which to look for resources that give no rules.
    pub(super) async fn follow(&self, backend: &AppBackend, search: &[Option<String>]) -> String {
        let mut next_list = Instant::now();
        let mut wants_list = true;
        loop {
            if wants_list && next_list <= Instant::now() {
                let visible = backend.visible_resources(search).await;
                if visible.is_none() || self.rules_from == RulesFrom::Resources {
                    next_list = Instant::now() + LIST_AGAIN_AFTER;
                }
                if let Some(resources) = visible {
                    self.set_visible(resources);
                }
            }
            self.inventory.ready().await;
            self.review();
            wants_list = tokio::select! {
                () = self.whole_cycle_ended.notified() => true,
                () = self.inventory.on_revision.notified() => {
                    tokio::time::sleep(GATHER).await;
                    false
                }
            };
        }
    }

    fn set_visible(&self, mut resources: Vec<Arc<Resource>>) {
        if self.rules_from == RulesFrom::Resources {
            resources.retain(|resource| !resource.is_in(&self.namespaces));
        }
        let state = &mut *lock(&self.state);
        let old = state.visible.iter().map(|resource| (&resource.id, resource.fingerprint));
        if !old.eq(resources.iter().map(|resource| (&resource.id, resource.fingerprint))) {
            state.visible = resources;
            state.revision = None;
        }
    }
}

//! Starts cycles. The timer starts whole ones, one at a time; webhooks, changes and wake-ups start narrow ones beside it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::{Id, JoinError, JoinSet};
use tokio::time::Instant;
use tracing::Instrument;

use super::forget;
use super::publish::publish;
use super::state::Daemon;
use crate::argocd::Changed;
use crate::cycle::{CycleSettings, Pushed, Scope, cycle_span};
use crate::model::{Kind, SourceType};
use crate::net::lock;
use crate::observe::{StatusInput, update_status};
use crate::rules::{RuleEntry, TrackedApp};
use crate::runtime::warn_once;
use crate::web::NextCycle;

/// A burst of webhooks or changes within this time is one cycle.
const GATHER: Duration = Duration::from_millis(200);
/// Further requests wait, merged, until one of these has ended.
const NARROW_AT_ONCE: usize = 8;
/// How often the loop runs with no event, to see the Lease, the wall clock and wake-ups.
const TICK: Duration = Duration::from_millis(500);
/// Webhook cycles that may follow each other at once under a rate limit.
const WEBHOOK_BURST: u32 = 10;

struct Scheduler {
    daemon: Arc<Daemon>,
    /// The last that could be read.
    settings: CycleSettings,
    cycles: JoinSet<()>,
    whole: Option<Id>,
    due: Option<Timestamp>,
    /// When the next webhook cycle would be due, had all so far been evenly spaced.
    webhooks_due: Instant,
}

/// It never ends.
pub(super) async fn run(daemon: Arc<Daemon>, settings: CycleSettings) -> String {
    let mut scheduler = Scheduler {
        daemon: daemon.clone(),
        settings,
        cycles: JoinSet::new(),
        whole: None,
        due: None,
        webhooks_due: Instant::now(),
    };
    let mut has_led = false;
    loop {
        daemon.liveness.scheduler_ran();
        let leads = daemon.leads() && daemon.inventory.is_ready();
        let mut wait = TICK;
        if leads {
            if !has_led {
                scheduler.due = daemon.options.cadence.next(true);
            }
            scheduler.start_what_is_due();
            if scheduler.whole.is_none()
                && let Some(due) = scheduler.due
            {
                wait = wait.min(due.duration_since(Timestamp::now()).try_into().unwrap_or_default());
            }
        } else {
            daemon.inventory.take_changed();
        }
        has_led = leads;
        *lock(&daemon.next_cycle) = match scheduler.due {
            _ if scheduler.whole.is_some() => NextCycle::Running,
            Some(due) => NextCycle::At(due),
            None => NextCycle::Unplanned,
        };
        tokio::select! {
            () = tokio::time::sleep(wait) => {}
            () = daemon.inventory.ready(), if !daemon.inventory.is_ready() => {}
            () = daemon.inventory.on_change.notified() => tokio::time::sleep(GATHER).await,
            () = daemon.requests.arrived.notified() => tokio::time::sleep(GATHER).await,
            Some(ended) = scheduler.cycles.join_next_with_id() => scheduler.ended(ended),
        }
    }
}

impl Scheduler {
    fn start_what_is_due(&mut self) {
        let daemon = self.daemon.clone();
        if self.whole.is_none() && self.due.is_some_and(|due| due <= Timestamp::now()) {
            daemon.inventory.take_changed();
            daemon.inventory.take_resource_changes();
            self.whole = Some(self.start(vec![daemon.options.scope.clone()], true));
        }
        if self.cycles.len() >= NARROW_AT_ONCE {
            return;
        }
        self.start_for_changes();
        self.start_for_webhooks();
        let due = daemon.wake_ups.take_due(Timestamp::now());
        if !due.is_empty() {
            self.start(due, false);
        }
    }

    fn start_for_changes(&mut self) {
        let daemon = self.daemon.clone();
        let (changes, has_resource_changes) =
            (daemon.inventory.take_changed(), daemon.inventory.take_resource_changes());
        if !daemon.options.cadence.follows_changes() {
            // A resource's deletion does not wait for the schedule.
            if has_resource_changes && !self.settings.dry_run {
                self.cycles.spawn(async move {
                    if let Some(cluster) = daemon.engine.backend.cluster() {
                        update_status(cluster, &daemon.inventory.resources(), &StatusInput::default(), |_| false).await;
                    }
                });
            }
            return;
        }
        let mut changed = HashSet::new();
        for (id, change) in changes {
            let Some(tracked) = daemon.inventory.get(&id) else { continue };
            let is_own = change == Changed::Sources && daemon.engine.writer.is_own_change(&tracked);
            if !is_own && (daemon.options.scope)(&tracked, None) {
                changed.insert(id);
            }
        }
        if !changed.is_empty() || has_resource_changes {
            self.start(vec![Arc::new(move |tracked, _| changed.contains(&tracked.id))], false);
        }
    }

    fn start_for_webhooks(&mut self) {
        if self.daemon.requests.is_empty() || !self.webhook_may_start() {
            return;
        }
        let (pushes, registries) = (self.daemon.requests.take(), self.settings.registries.clone());

        let pushed: Pushed = Arc::new(move |image| pushes.concern(image, &registries));
        let is_pushed = pushed.clone();
        let scope = move |tracked: &TrackedApp, entry: Option<&RuleEntry>| {
            let Some(Ok(rule)) = entry.map(|entry| &entry.rule) else { return false };
            match rule.for_image() {
                Some(rule) => is_pushed(rule.image),
                None => rule.kind() == Kind::Image || may_pin_a_pushed_chart(tracked, &is_pushed),
            }
        };
        self.start_for(vec![Arc::new(scope)], false, Some(pushed));
    }

    fn webhook_may_start(&mut self) -> bool {
        let per_hour = self.daemon.options.webhooks.as_ref().map_or(0, |webhooks| webhooks.per_hour);
        let (spacing, now) = (Duration::from_hours(1).checked_div(per_hour).unwrap_or_default(), Instant::now());
        let allowed = self.webhooks_due <= now + spacing * (WEBHOOK_BURST.min(per_hour.max(1)) - 1);
        if allowed {
            self.webhooks_due = self.webhooks_due.max(now) + spacing;
        }
        allowed
    }

    fn start(&mut self, scopes: Vec<Scope>, is_whole: bool) -> Id {
        self.start_for(scopes, is_whole, None)
    }

    fn start_for(&mut self, scopes: Vec<Scope>, is_whole: bool, pushed: Option<Pushed>) -> Id {
        let daemon = self.daemon.clone();
        match (daemon.options.settings)() {
            Ok(settings) => self.settings = settings,
            Err(why) => warn_once(format!("{why}; the last good configuration stays in force")),
        }
        let settings =
            CycleSettings { repeats: true, explain: daemon.options.page.is_some(), pushed, ..self.settings.clone() };
        let id = self.cycles.spawn(run_cycle(daemon, settings, scopes, is_whole).instrument(cycle_span())).id();
        self.daemon.liveness.cycle_began(id);
        id
    }

    fn ended(&mut self, ended: Result<(Id, ()), JoinError>) {
        let id = match ended {
            Ok((id, ())) => id,
            Err(error) => {
                tracing::error!("a cycle ended in a bug: {error}");
                error.id()
            }
        };
        self.daemon.liveness.cycle_ended(id);
        if self.whole == Some(id) {
            self.whole = None;
            self.due = self.daemon.options.cadence.next(false);
        }
    }
}

/// What a source in git pins is known only once it is read.
fn may_pin_a_pushed_chart(tracked: &TrackedApp, pushed: &Pushed) -> bool {
    let mut sources = tracked.app.iter().flat_map(|app| &app.sources).filter(|source| source.renders());
    sources.any(|source| {
        if source.is_from_chart_repository() {
            return source.chart_address().in_registry().is_some_and(|name| pushed(&name));
        }
        !matches!(source.declared_type(), Some(SourceType::Directory | SourceType::Plugin))
    })
}

/// It writes for what is in one of `scopes`, and in the daemon's own.
async fn run_cycle(daemon: Arc<Daemon>, settings: CycleSettings, scopes: Vec<Scope>, is_whole: bool) {
    let (began, planned_at, with_events) = (Instant::now(), Timestamp::now(), settings.events);
    let (own, has_wake_ups) = (daemon.options.scope.clone(), daemon.options.cadence.has_wake_ups());
    let (live, everyone) = match daemon.begin_cycle().await {
        Ok(begun) => begun,
        Err(problem) => {
            daemon.latest.cycle_failed(&problem);
            if has_wake_ups && problem.kind.is_temporary() {
                daemon.wake_ups.record_failure(scopes, &own, Timestamp::now());
            }
            return;
        }
    };
    let scope: Scope = if is_whole {
        own
    } else {
        Arc::new(move |tracked, entry| scopes.iter().any(|scope| scope(tracked, entry)) && own(tracked, entry))
    };
    let settings = CycleSettings { live: Some(live), ..settings };
    let report = daemon.engine.cycle(settings, everyone, scope, Arc::default()).await;
    if has_wake_ups {
        daemon.wake_ups.record(&report.finished, planned_at, Timestamp::now());
    }
    publish(&daemon, report, is_whole.then(|| began.elapsed()), with_events).await;
    forget::after_cycle(&daemon, began.elapsed(), is_whole);
}

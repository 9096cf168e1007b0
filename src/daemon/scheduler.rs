//! When cycles run. The timer starts whole ones, one at a time; webhooks and changes start narrow ones beside it.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Daemon;
use super::webhook::Pushes;
use crate::argocd::Changed;
use crate::cycle::{CycleSettings, Report, Scope};
use crate::model::Crontab;
use crate::net::lock;

/// A burst of webhooks or changes within this time is one cycle.
const GATHER: Duration = Duration::from_millis(200);
/// Further requests wait, merged, until one of these has ended.
const NARROW_AT_ONCE: usize = 8;
/// How often the loop looks up unasked, to see the Lease and the wall clock and to show that it lives.
const TICK: Duration = Duration::from_millis(500);
/// Webhook cycles that may follow each other at once under a rate limit.
const WEBHOOK_BURST: u32 = 10;

#[derive(Debug, Clone)]
pub enum Cadence {
    /// This long after the end of the last. Changes are acted on in between.
    Interval(Duration),
    /// Once at the start, and then on changes.
    AtStart,
    Schedule(Box<Crontab>),
    WebhooksOnly,
}

impl Cadence {
    fn follows_changes(&self) -> bool {
        matches!(self, Self::Interval(_) | Self::AtStart)
    }

    fn next(&self, first: bool) -> Option<jiff::Timestamp> {
        let now = jiff::Timestamp::now();
        match self {
            Self::Schedule(crontab) => crontab.next_after(now),
            Self::Interval(_) | Self::AtStart if first => Some(now),
            Self::Interval(interval) => now.checked_add(*interval).ok(),
            Self::AtStart | Self::WebhooksOnly => None,
        }
    }
}

impl fmt::Display for Cadence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interval(interval) => write!(f, "every {}", humantime::format_duration(*interval)),
            Self::AtStart => f.write_str("now, and on changes"),
            Self::Schedule(_) => write!(f, "on its schedule, next at {:.0}", self.next(true).unwrap_or_default()),
            Self::WebhooksOnly => f.write_str("on each webhook"),
        }
    }
}

/// Pushed images that no cycle has been started for.
#[derive(Default)]
pub(super) struct Requests {
    pushes: Mutex<Pushes>,
    pub arrived: Notify,
}

impl Requests {
    pub(super) fn add(&self, pushes: Pushes) {
        if !pushes.is_empty() {
            lock(&self.pushes).merge(pushes);
            self.arrived.notify_one();
        }
    }

    pub(super) fn take(&self) -> Pushes {
        std::mem::take(&mut lock(&self.pushes))
    }

    fn is_empty(&self) -> bool {
        lock(&self.pushes).is_empty()
    }
}

/// Signs of life: when the loop last turned, and when each running cycle began.
pub(super) struct Liveness {
    turned: Mutex<Instant>,
    running: watch::Sender<HashMap<tokio::task::Id, Instant>>,
}

impl Liveness {
    pub(super) fn new() -> Self {
        Self { turned: Mutex::new(Instant::now()), running: watch::Sender::default() }
    }

    pub(super) fn hangs(&self, limit: Duration) -> bool {
        lock(&self.turned).elapsed() > limit.max(TICK * 20)
            || self.running.borrow().values().any(|began| began.elapsed() > limit)
    }

    pub(super) async fn idle(&self) {
        let _ = self.running.subscribe().wait_for(HashMap::is_empty).await;
    }
}

struct Scheduler {
    daemon: Arc<Daemon>,
    /// The last that could be read.
    settings: CycleSettings,
    cycles: JoinSet<()>,
    whole: Option<tokio::task::Id>,
    due: Option<jiff::Timestamp>,
    /// When the next webhook cycle would be due, had all so far been evenly spaced.
    webhooks_due: Instant,
}

pub(super) async fn run(daemon: Arc<Daemon>, settings: CycleSettings) {
    let mut scheduler = Scheduler {
        daemon: daemon.clone(),
        settings,
        cycles: JoinSet::new(),
        whole: None,
        due: None,
        webhooks_due: Instant::now(),
    };
    let mut led = false;
    loop {
        *lock(&daemon.liveness.turned) = Instant::now();
        let leads = daemon.leads() && daemon.inventory.is_ready();
        if leads && !std::mem::replace(&mut led, true) {
            scheduler.due = daemon.options.cadence.next(true);
        }
        if leads {
            scheduler.start_what_is_due();
        } else {
            led = false;
            daemon.inventory.take_changed();
        }
        let until_due = scheduler
            .due
            .filter(|_| leads && scheduler.whole.is_none())
            .map(|due| due.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default());
        tokio::select! {
            () = tokio::time::sleep(until_due.unwrap_or(TICK).min(TICK)) => {}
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
        if self.whole.is_none() && self.due.is_some_and(|due| due <= jiff::Timestamp::now()) {
            daemon.inventory.take_changed();
            daemon.inventory.take_resource_news();
            self.whole = Some(self.start(daemon.options.scope.clone(), true));
        }
        if self.cycles.len() >= NARROW_AT_ONCE {
            return;
        }
        let is_news = |(id, changed): &(_, Changed)| {
            *changed == Changed::Rules
                || daemon.inventory.get(id).is_some_and(|tracked| !daemon.engine.is_echo(&tracked))
        };
        let changed = daemon
            .inventory
            .take_changed()
            .into_iter()
            .filter(|_| daemon.options.cadence.follows_changes())
            .filter(is_news);
        let in_scope = |id: &_| daemon.inventory.get(id).is_some_and(|tracked| (daemon.options.scope)(&tracked, None));
        let changed: HashSet<_> = changed.map(|(id, _)| id).filter(in_scope).collect();
        let has_resource_news = daemon.inventory.take_resource_news();
        if has_resource_news && !daemon.options.cadence.follows_changes() {
            // A deletion does not wait for the schedule.
            let (daemon, nothing) = (daemon.clone(), Report::empty(self.settings.dry_run));
            tokio::spawn(async move {
                daemon.engine.tend(&daemon.inventory.resources(), &nothing, &nothing, |_| false).await
            });
        } else if !changed.is_empty() || has_resource_news {
            self.start(Arc::new(move |tracked, _| changed.contains(&tracked.id)), false);
        }
        if !daemon.requests.is_empty() && self.webhook_may_start() {
            let (pushes, own, registries) =
                (daemon.requests.take(), daemon.options.scope.clone(), self.settings.registries.clone());
            let is_pushed = move |listed: &crate::rules::RuleEntry| {
                listed.rule.as_ref().is_ok_and(|rule| pushes.concern(&rule.image, &registries))
            };
            self.start(Arc::new(move |tracked, listed| listed.is_some_and(&is_pushed) && own(tracked, listed)), false);
        }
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

    fn start(&mut self, scope: Scope, whole: bool) -> tokio::task::Id {
        let daemon = self.daemon.clone();
        match (daemon.options.settings)() {
            Ok(settings) => self.settings = settings,
            Err(why) => daemon.engine.warn_once(format!("{why}; the last good configuration stays in force")),
        }
        let settings = CycleSettings { guard: Some(daemon.guard()), repeats: true, ..self.settings.clone() };
        let id = self.cycles.spawn(async move {
            let (began, events) = (Instant::now(), settings.events && !settings.dry_run);
            match daemon.inventory.everyone().await {
                Ok(everyone) => {
                    let report = daemon.engine.cycle(settings, everyone, scope, Arc::default()).await;
                    daemon.tell(report, whole.then(|| began.elapsed()), events).await;
                }
                Err(problem) => daemon.journal.cycle_failed(&problem),
            }
        });
        self.daemon.liveness.running.send_modify(|running| running.extend([(id.id(), Instant::now())]));
        id.id()
    }

    fn ended(&mut self, ended: Result<(tokio::task::Id, ()), tokio::task::JoinError>) {
        let id = ended
            .inspect_err(|error| tracing::error!("a cycle ended in a bug: {error}"))
            .map_or_else(|error| error.id(), |(id, ())| id);
        self.daemon.liveness.running.send_modify(|running| running.retain(|other, _| *other != id));
        if self.whole.take_if(|whole| *whole == id).is_some() {
            self.due = self.daemon.options.cadence.next(false);
        }
    }
}

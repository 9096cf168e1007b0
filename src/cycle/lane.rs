//! Runs one lane, and answers what its delivery asks of the steps before it.

use std::collections::HashSet;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use jiff::Timestamp;
use tracing::Instrument;

use super::freezes::Freezes;
use super::live::LiveInventory;
use super::planner::AppPlanner;
use super::prover::Prover;
use super::recheck::{are_still_chosen, has_unforeseen_version};
use crate::argocd::AppBackend;
use crate::credentials::GitAccess;
use crate::decide::{Finished, Intent, Lane, Located};
use crate::deliver::{Overwritten, Planner, Writer, deliver};
use crate::git;
use crate::judge::{Agreed, LiveState, Neighbours, PlaceIndex, planned_together};
use crate::model::{Code, Details, Problem, RepoId, Snapshot};
use crate::observe::{announce_writes, application_span};
use crate::rules::{Subject, TrackedApp};
use crate::runtime::compute;
use crate::source::Role;

/// What the lanes of one cycle share.
pub(super) struct Lanes {
    pub planner: AppPlanner,
    pub prover: Prover,
    pub index: PlaceIndex,
    pub freezes: Freezes,
    pub writer: Writer,
    pub backend: AppBackend,
    pub live: Option<Arc<LiveInventory>>,
    pub events: bool,
}

impl Lanes {
    pub(super) async fn run(&self, lane: &Lane, intents: Vec<Intent>) -> Vec<Finished> {
        let mut span = tracing::error_span!("lane", to = %lane);
        if let (Lane::Spec, Some(intent)) = (lane, intents.first())
            && intents.iter().all(|other| other.has_same_app(intent))
        {
            span = span.in_scope(|| application_span(&intent.subject().tracked.id));
        }
        let steps = async {
            let mut planner = LanePlanner {
                lane,
                planner: self.planner.clone(),
                prover: &self.prover,
                index: &self.index,
                freezes: &self.freezes,
                live: self.live.as_ref(),
            };
            let delivered = deliver(lane, &self.writer, &mut planner, intents).await;
            if !self.writer.dry_run {
                announce_writes(&self.backend, &delivered.finished, lane, self.events).await;
            }
            delivered.finished
        };
        steps.instrument(span).await
    }
}

struct LanePlanner<'a> {
    lane: &'a Lane,
    /// The cycle's, until this lane must read something anew.
    planner: AppPlanner,
    prover: &'a Prover,
    index: &'a PlaceIndex,
    freezes: &'a Freezes,
    live: Option<&'a Arc<LiveInventory>>,
}

impl LanePlanner<'_> {
    async fn judge_with_neighbours(&self, intents: Vec<Intent>, now: Timestamp) -> Agreed {
        let intents = Box::pin(self.freezes.check(intents, now)).await;
        let live = self.live.map(|live| live.clone() as Arc<dyn LiveState>);
        let look_up = || Neighbours::of(&intents, self.lane, self.index, live);
        let neighbours = if self.lane.base().is_some() { compute(look_up).await } else { look_up() };
        let others = self.decide_others(&neighbours, &intents).await;
        self.prover.prove(&self.planner, neighbours.judge(intents, others, now)).await
    }

    async fn decide_others(&self, neighbours: &Neighbours, intents: &[Intent]) -> Vec<Intent> {
        let undecided = neighbours.undecided(intents);
        if undecided.is_empty() {
            return Vec::new();
        }
        // Of a wildcard, some subjects may be here already.
        let matched = intents.iter().map(Intent::subject).filter(|subject| subject.matched.is_some());
        let own: &HashSet<_> = &matched.map(Subject::key).collect();
        let (relevant, planner) = (&neighbours.relevant(intents), &self.planner);
        let mut tasks = Vec::new();
        for (tracked, positions) in undecided {
            let steps = async move {
                let located = planner.locator.locate(tracked, &planned_together(tracked, &positions)).await;
                let mut others = planner.decide(relevant(located)).await;
                others.retain(|intent| intent.subject().position.is_some_and(|position| positions.contains(&position)));
                others.retain(|intent| !own.contains(&intent.subject().key()));
                others
            };
            tasks.push(steps.instrument(application_span(&tracked.id)));
        }
        join_all(tasks).await.into_iter().flatten().collect()
    }

    /// A patch is planned on the spec as it is now. If the rules have changed too, the guard stops it.
    async fn latest(&self, planned: &Arc<TrackedApp>) -> Arc<TrackedApp> {
        if let (Lane::Spec, Some(live)) = (self.lane, self.live)
            && live.may_write()
            && let Some(latest) = live.reload(planned).await
            && latest.rules_fingerprint == planned.rules_fingerprint
        {
            return latest.under_freeze(planned.holds.freeze.as_ref());
        }
        planned.clone()
    }

    async fn plan_each_again(&self, intents: &[Intent]) -> Vec<Intent> {
        let tasks: Vec<_> =
            intents.chunk_by(Intent::has_same_app).map(|own| self.plan_application_again(own)).collect();
        join_all(tasks).await.into_iter().flatten().collect()
    }

    /// `own` are of one Application.
    async fn plan_application_again(&self, own: &[Intent]) -> Vec<Intent> {
        let Some(first) = own.first() else { return Vec::new() };
        let tracked = self.latest(&first.subject().tracked).await;
        let positions: Vec<_> = own.iter().filter_map(|intent| intent.subject().position).collect();
        let is_own = |located: &Located| {
            let key = located.subject.key();
            key.matched.is_none()
                || own
                    .iter()
                    .map(|intent| intent.subject().key())
                    .any(|old| (old.position, &old.matched) == (key.position, &key.matched))
        };
        Box::pin(self.planner.plan_only(&tracked, &planned_together(&tracked, &positions), is_own)).await
    }
}

impl Planner for LanePlanner<'_> {
    fn git(&self) -> &git::Session {
        &self.planner.locator.git
    }

    fn live(&self) -> Option<&dyn LiveState> {
        self.live.map(|live| &**live as &dyn LiveState)
    }

    fn catch_up(&self) -> BoxFuture<'_, ()> {
        async move {
            if let Some(live) = self.live {
                live.catch_up().await;
            }
        }
        .boxed()
    }

    fn judge(&self, intents: Vec<Intent>, now: Timestamp) -> BoxFuture<'_, Agreed> {
        self.judge_with_neighbours(intents, now).boxed()
    }

    fn plan_again<'a>(&'a mut self, intents: &'a [Intent]) -> BoxFuture<'a, Vec<Intent>> {
        if self.lane.base().is_some() {
            self.planner.locator = self.planner.locator.renewed();
        }
        async move {
            let planned = self.plan_each_again(intents).await;
            if !has_unforeseen_version(intents, &planned) || !self.live().is_none_or(LiveState::may_write) {
                return planned;
            }
            self.planner.chooser = self.planner.chooser.renewed();
            self.plan_each_again(intents).await
        }
        .boxed()
    }

    fn plan_on<'a>(&'a self, intents: &'a [Intent], snapshot: Arc<dyn Snapshot>) -> BoxFuture<'a, Vec<Intent>> {
        let applications: Vec<_> = intents.chunk_by(Intent::has_same_app).collect();
        async move {
            let mut planned = Vec::with_capacity(intents.len());
            for own in applications {
                let mut located = Vec::with_capacity(own.len());
                for intent in own {
                    located.push(self.planner.locator.locate_on(intent, &snapshot).await);
                }
                planned.extend(self.planner.decide(located).await);
            }
            planned
        }
        .boxed()
    }

    fn are_still_chosen<'a>(&'a self, intents: &'a [Intent], overwritten: Overwritten) -> BoxFuture<'a, bool> {
        are_still_chosen(&self.planner, intents, overwritten).boxed()
    }

    fn write_access<'a>(&'a self, intent: &'a Intent) -> BoxFuture<'a, Result<Arc<GitAccess>, Problem>> {
        async move {
            let app = intent.subject().tracked.app.as_ref().map_err(Problem::clone)?;
            let Some((rule, checkout)) = intent.rule().zip(intent.checkout()) else {
                return Err(Code::Git.problem("the image is in no repository", "see `tagwright explain`"));
            };
            self.planner.locator.access.get(app, rule, &checkout.url, Role::Write).await
        }
        .boxed()
    }

    fn details<'a>(&'a self, intent: &'a Intent, with_old_digest: bool) -> BoxFuture<'a, Result<Details, Problem>> {
        self.planner.chooser.details(intent, with_old_digest).boxed()
    }

    fn tracked_branches(&self, repository: &RepoId) -> HashSet<Option<String>> {
        self.index.tracked_branches(repository, self.live())
    }
}

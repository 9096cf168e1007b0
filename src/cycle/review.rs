//! The lane of one base branch's proposals: side branches and pull requests. The base itself is not written.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::branch::MAX_RACES;
use super::case::{Case, Lane};
use super::engine::Cycle;
use super::guard::Consent;
use super::pulls::{Listings, PullRequestClient};
use super::side::{Destination, Earlier};
use crate::credentials::GitAccess;
use crate::git::{self, PushError};
use crate::model::{AppId, BranchId, Code, Outcome, Problem, RepoId};
use crate::rules::{Review, Rule, TrackedApp};
use crate::source::Role;

/// How one Application's changes go.
struct Route {
    access: Arc<GitAccess>,
    head: String,
    review: Review,
}

struct ReviewLane<'a> {
    cycle: &'a Cycle,
    base: &'a BranchId,
    members: &'a [Arc<TrackedApp>],
    /// The revisions of this repository that some Application deploys.
    tracked: HashSet<&'a str>,
    git: Arc<git::Session>,
    listings: Listings,
}

/// Equal for the images that share a branch: one Application's, unless they ask for different reviews.
fn errand(case: &Case) -> (&AppId, usize, Option<&str>) {
    let side = case.rule().and_then(Rule::review).and_then(|review| match review {
        Review::SideBranch(name) => Some(name.text()),
        Review::PullRequest { .. } => None,
    });
    (&case.tracked.id, case.tracked.key(), side)
}

fn revisions<'a>(tracked: &'a TrackedApp, repository: &'a RepoId) -> impl Iterator<Item = &'a str> {
    let sources = tracked.app.iter().flat_map(|app| &app.sources).filter(move |source| source.url.id() == repository);
    sources.map(|source| source.revision.trim_start_matches("refs/heads/"))
}

fn go_together(a: &Case, b: &Case) -> bool {
    errand(a) == errand(b)
}

impl Cycle {
    pub(super) async fn run_review(
        &self,
        base: &BranchId,
        members: &[Arc<TrackedApp>],
        mut cases: Vec<Case>,
    ) -> Vec<Case> {
        let (turn, _writing) =
            (self.engine.enter_lane(Lane::Review(base.clone())).await, self.engine.writing.read().await);
        let tracked = members.iter().flat_map(|tracked| revisions(tracked, &base.repository)).collect();
        let mut lane =
            ReviewLane { cycle: self, base, members, tracked, git: self.git.clone(), listings: Listings::default() };
        let mut done = Vec::new();
        for race in 0..=MAX_RACES {
            cases.sort_unstable_by(|a, b| (errand(a), a.image).cmp(&(errand(b), b.image)));
            let mut lost = lane.send(cases, &mut done).await;
            if lost.is_empty() || race == MAX_RACES {
                let cause = "its side branch kept moving while the push was being prepared";
                fail_all(&mut lost, &Code::Contended.problem(cause, "it is tried again in the next cycle"));
                done.extend(lost);
                break;
            }
            (lane.git, lane.listings) = (self.fresh_git(), Listings::default());
            cases = self.plan_again(&lane.git, &Lane::Review(base.clone()), lost, &mut done).await;
        }
        drop(turn);
        self.announce(&done, true).await;
        done
    }
}

/// What was to be proposed fails. If nothing was, the trouble is a warning.
fn fail_all(cases: &mut [Case], problem: &Problem) {
    let mut waiting = cases.iter_mut().filter(|case| case.result.outcome == Outcome::Pending).peekable();
    if waiting.peek().is_some() {
        return waiting.for_each(|case| case.result.fail(problem));
    }
    cases.iter_mut().take(1).for_each(|case| case.result.warnings.push(problem.clone()));
}

impl ReviewLane<'_> {
    /// Gives the cases whose push lost a race.
    async fn send(&mut self, mut cases: Vec<Case>, done: &mut Vec<Case>) -> Vec<Case> {
        for own in cases.chunk_by_mut(go_together) {
            if let Err(problem) = self.heed_declined(own).await {
                fail_all(own, &problem);
            }
        }
        let consent = self.cycle.judge(&self.git, &Lane::Review(self.base.clone()), self.members, &mut cases).await;
        let (mut batches, mut cases) = (BTreeMap::<_, (Route, Vec<Case>)>::new(), cases.into_iter().peekable());
        while let Some(first) = cases.next() {
            let mut own = vec![first];
            while let Some(next) = cases.next_if(|next| go_together(next, &own[0])) {
                own.push(next);
            }
            match self.route(&own).await.inspect_err(|problem| fail_all(&mut own, problem)) {
                Ok(Some(route)) => batches
                    .entry((route.head.clone(), route.access.fingerprint))
                    .or_insert((route, Vec::new()))
                    .1
                    .extend(own),
                _ => done.extend(own),
            }
        }
        let mut lost = Vec::new();
        for (route, mut batch) in batches.into_values() {
            let has_writes = batch.iter().any(|case| case.result.is_write());
            match self.propose(&route, &consent, &mut batch).await {
                Err(PushError::Moved) if has_writes => lost.append(&mut batch),
                Err(PushError::Failed(_)) if has_writes && !consent() => lost.append(&mut batch),
                Err(PushError::Failed(problem)) => {
                    let refused =
                        batch.iter().filter(|case| problem.code == Code::PushRefused && case.result.is_write());
                    refused.for_each(|case| self.cycle.engine.backoff.refused(&case.result, &problem));
                    fail_all(&mut batch, &problem);
                }
                _ => {}
            }
            done.extend(batch);
        }
        lost
    }

    /// `None` if there is nothing to propose, and no branch that might have to go.
    async fn route(&self, own: &[Case]) -> Result<Option<Route>, Problem> {
        let (first, changes) = (&own[0], own.iter().filter_map(Case::change).collect::<Vec<_>>());
        let (Ok(app), Some(rule), Some(checkout)) = (&first.tracked.app, first.rule(), first.checkout()) else {
            return Ok(None);
        };
        let Some(review) =
            rule.review().filter(|review| !changes.is_empty() || matches!(review, Review::PullRequest { .. }))
        else {
            return Ok(None);
        };
        let head = review.head(&app.id, &self.base.name, &changes)?;
        if head == self.base.name {
            let cause = format!("annotation `git-branch`: the side branch {head} is the base itself");
            return Err(Code::InvalidAnnotation.problem(cause, "name another, or only the base"));
        }
        let access = self.cycle.access(app, rule, &checkout.url, Role::Write).await?;
        let is_needed = !changes.is_empty() || self.git.tip(&access, &head).await?.is_some();
        Ok(is_needed.then(|| Route { access, head, review: review.clone() }))
    }

    fn desk<'s>(&'s mut self, route: &'s Route) -> Result<Option<PullRequestClient<'s>>, Problem> {
        let Review::PullRequest { forge, .. } = route.review else { return Ok(None) };
        let (api, access) = (self.cycle.engine.forges.api(forge, &route.access)?, route.access.clone());
        Ok(Some(PullRequestClient {
            listings: &mut self.listings,
            api,
            access,
            forge,
            base: &self.base.name,
            head: &route.head,
        }))
    }

    /// Before the writes are judged, since one that was declined holds its group.
    async fn heed_declined(&mut self, own: &mut [Case]) -> Result<(), Problem> {
        let (cycle, has_writes) = (self.cycle, own.iter().any(|case| case.result.is_write()));
        let Some(route) = (if has_writes { self.route(own).await? } else { None }) else { return Ok(()) };
        match self.desk(&route)? {
            Some(mut desk) => desk.heed_declined(cycle, own).await,
            None => Ok(()),
        }
    }

    async fn propose(&mut self, route: &Route, consent: &Consent, cases: &mut [Case]) -> Result<(), PushError> {
        let repository = &self.base.repository;
        let Some(base) = cases[0].checkout().map(|checkout| checkout.snapshot.clone()) else { return Ok(()) };
        let (git, head) = (self.git.clone(), route.head.clone());
        let is_default = git.default_branch(&route.access).await.map_err(PushError::Failed)?.as_ref() == Some(&head);
        let tracks = |tracked: &TrackedApp| {
            revisions(tracked, repository)
                .any(|revision| revision == head || (is_default && matches!(revision, "" | "HEAD")))
        };
        let is_tracked = is_default || self.tracked.contains(head.as_str());
        let (cycle, access, consent) = (self.cycle, route.access.clone(), consent.clone());
        let to = Destination { cycle, git: &git, access, base, head: head.clone(), is_tracked, consent };
        let desk = self.desk(route).map_err(PushError::Failed)?;
        let ended = if let (Some(mut desk), Review::PullRequest { labels, .. }) = (desk, &route.review) {
            desk.update(&to, labels, cases).await
        } else {
            cycle.describe(cases, false).await;
            to.update(cases, Earlier::Keep).await
        };
        for case in cases.iter_mut().filter(|case| case.result.outcome == Outcome::Pending && ended.is_ok()) {
            case.result.target.iter_mut().for_each(|target| target.branch = Some(head.clone()));
            let place = case.result.pull_request.clone().unwrap_or_else(|| format!("the branch {head}"));
            match (tracks(&case.tracked), case.result.is_write()) {
                (true, true) => case.result.outcome = Outcome::Updated,
                (true, false) => (case.result.outcome, case.result.code) = (Outcome::Current, Code::UpToDate),
                (false, _) => case.result.reason = format!("{}; it waits in {place}", case.result.reason),
            }
        }
        ended
    }
}

//! The lane of one branch: one push for all of its Applications that share a credential.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::case::{Case, Lane};
use super::commits;
use super::engine::Cycle;
use super::groups::broken_groups;
use crate::credentials::GitAccess;
use crate::git::{self, Push, PushError};
use crate::model::{BranchId, Code, Problem};
use crate::rules::TrackedApp;
use crate::source::Role;

/// How often a lane plans again because the branch has moved.
pub(super) const MAX_RACES: u32 = 8;
/// Further pushes in one cycle that look for the Applications that a host accepts.
const MAX_SPLITS: usize = 16;

/// Cases that are to go out together, sorted by Application.
struct Batch {
    cases: Vec<Case>,
    /// The branch has moved since they were decided.
    stale: bool,
}

struct BranchLane<'a> {
    cycle: &'a Cycle,
    branch: &'a BranchId,
    members: &'a [Arc<TrackedApp>],
    git: Arc<git::Session>,
    queue: VecDeque<Batch>,
    done: Vec<Case>,
    races: u32,
    splits: usize,
    /// From the first push on.
    writing: Option<tokio::sync::RwLockReadGuard<'a, ()>>,
}

impl Cycle {
    pub(super) async fn run_branch(
        &self,
        branch: &BranchId,
        members: &[Arc<TrackedApp>],
        mut cases: Vec<Case>,
    ) -> Vec<Case> {
        if !cases.iter().any(|case| case.result.is_write()) {
            return cases;
        }
        cases.sort_unstable_by(|a, b| (&a.tracked.id, a.id()).cmp(&(&b.tracked.id, b.id())));
        let turn = self.engine.enter_lane(Lane::Branch(branch.clone())).await;
        let queue = VecDeque::from([Batch { cases, stale: false }]);
        let mut lane = BranchLane {
            cycle: self,
            branch,
            members,
            git: self.git.clone(),
            queue,
            done: Vec::new(),
            races: 0,
            splits: 0,
            writing: None,
        };
        while let Some(batch) = lane.queue.pop_front() {
            let cases = if batch.stale {
                self.plan_again(&lane.git, &Lane::Branch(branch.clone()), batch.cases, &mut lane.done).await
            } else {
                batch.cases
            };
            lane.send(cases).await;
        }
        drop(turn);
        self.announce(&lane.done, true).await;
        lane.done
    }
}

impl BranchLane<'_> {
    async fn send(&mut self, mut cases: Vec<Case>) {
        let is_wanted = self.cycle.judge(&self.git, &Lane::Branch(self.branch.clone()), self.members, &mut cases).await;
        let Some((access, mut ours)) = self.first_credential(cases).await else { return };
        self.cycle.describe(&mut ours, false).await;
        let commits = self.cycle.engine.compute(|| commits::draft(&self.cycle.settings, &mut ours)).await;
        if broken_groups(&ours) > 0 {
            return self.queue.push_front(Batch { cases: ours, stale: false });
        }
        if self.cycle.settings.dry_run || commits.is_empty() {
            return self.finish(ours);
        }
        let (commits, owners): (Vec<_>, Vec<_>) = commits.into_iter().unzip();
        if self.writing.is_none() {
            self.writing = Some(self.cycle.engine.writing.read().await);
        }
        let tip = ours[0].checkout().map(|checkout| checkout.snapshot.commit().to_owned());
        let push = Push {
            base: self.branch.name.clone(),
            branch: self.branch.name.clone(),
            from: tip.clone(),
            parent: tip,
            commits,
            author: self.cycle.settings.author.clone(),
            is_wanted: is_wanted.clone(),
        };
        let (ids, error) = self.cycle.deliver(&self.git, &access, push).await;
        commits::note(&mut ours, &ids, &owners);
        let stale = !ids.is_empty();
        if stale {
            let rest: Vec<_> = ours.extract_if(.., |case| case.result.commit.is_none()).collect();
            self.cycle.landed(&ours);
            for case in &ours {
                self.cycle.engine.backoff.clear(&case.result);
            }
            self.finish(std::mem::replace(&mut ours, rest));
            self.look_again();
        }
        match error.map_or(Ok(()), Err) {
            Ok(()) => self.finish(ours),
            // Through an API, some commits may arrive and the next one not. The rest is planned on what is there now.
            Err(_) if stale => self.queue.push_front(Batch { cases: ours, stale }),
            // What is no longer wanted is withheld on the second pass, and the rest goes out.
            Err(PushError::Failed(_)) if !is_wanted() && self.races < MAX_RACES => {
                self.races += 1;
                self.queue.push_front(Batch { cases: ours, stale: false });
            }
            Err(PushError::Moved) if self.races < MAX_RACES => {
                self.races += 1;
                self.cycle.engine.registries.expire_digests();
                // Rivals that plan again in step would collide again.
                let jitter = u32::try_from(jiff::Timestamp::now().subsec_microsecond() % 100).unwrap_or(0);
                tokio::time::sleep(Duration::from_millis(1) * jitter * self.races).await;
                self.queue.push_front(Batch { cases: ours, stale: true });
                self.look_again();
            }
            Err(PushError::Moved) => {
                let cause = format!(
                    "the branch {} moved {} times while the push was being prepared",
                    self.branch.name,
                    MAX_RACES + 1
                );
                self.fail_writes(ours, &Code::Contended.unavailable(cause));
            }
            Err(PushError::Failed(problem)) => self.split_or_fail(ours, &problem),
        }
    }

    fn look_again(&mut self) {
        self.git = self.cycle.fresh_git();
        self.queue.iter_mut().for_each(|batch| batch.stale = true);
    }

    /// The writes that share the first write's credentials and, like it, were or were not refused before. The other writes are queued, and the rest is done.
    async fn first_credential(&mut self, mut cases: Vec<Case>) -> Option<(Arc<GitAccess>, Vec<Case>)> {
        let (mut first, mut joins, mut of_groups) = (None::<(Arc<GitAccess>, bool)>, Vec::new(), HashMap::new());
        for case in &mut cases {
            let (Ok(app), Some(rule), Some(checkout), true) =
                (&case.tracked.app, case.rule(), case.checkout(), case.result.is_write())
            else {
                joins.push(false);
                continue;
            };
            let mut way = (
                self.cycle.access(app, rule, &checkout.url, Role::Write).await,
                self.cycle.engine.backoff.was_refused(&case.result),
            );
            // A group goes the way of its first image.
            if let Some(group) = case.group() {
                way = of_groups.entry((case.tracked.key(), group.to_owned())).or_insert(way).clone();
            }
            let (access, refused) = way;
            joins.push(access.inspect_err(|problem| case.result.fail(problem)).is_ok_and(|access| {
                let (theirs, they_were_refused) = first.get_or_insert_with(|| (access.clone(), refused));
                (theirs.fingerprint, *they_were_refused) == (access.fingerprint, refused)
            }));
        }
        let mut joins = joins.into_iter();
        let (later, done): (Vec<_>, _) =
            cases.extract_if(.., |_| joins.next() == Some(false)).partition(|case| case.result.is_write());
        self.finish(done);
        self.queue.extend((!later.is_empty()).then_some(Batch { cases: later, stale: false }));
        Some((first?.0, cases))
    }

    fn finish(&mut self, cases: Vec<Case>) {
        super::case::gather(&mut self.done, cases);
    }

    /// A hook may object to one Application's file, so a refused batch is halved.
    fn split_or_fail(&mut self, mut cases: Vec<Case>, problem: &Problem) {
        let starts: Vec<_> = (1..cases.len())
            .filter(|&position| cases[position].tracked.key() != cases[position - 1].tracked.key())
            .collect();
        match starts.get(starts.len() / 2) {
            Some(&middle) if problem.code == Code::PushRefused && self.splits + 2 <= MAX_SPLITS => {
                self.splits += 2;
                let second = cases.split_off(middle);
                self.queue.extend([cases, second].map(|cases| Batch { cases, stale: false }));
            }
            _ => {
                let refused = cases.iter().filter(|case| problem.code == Code::PushRefused && case.result.is_write());
                refused.for_each(|case| self.cycle.engine.backoff.refused(&case.result, problem));
                self.fail_writes(cases, problem);
            }
        }
    }

    fn fail_writes(&mut self, mut cases: Vec<Case>, problem: &Problem) {
        cases.iter_mut().filter(|case| case.result.is_write()).for_each(|case| case.result.fail(problem));
        self.finish(cases);
    }
}

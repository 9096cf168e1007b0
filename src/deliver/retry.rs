//! The one loop that judges, writes and plans again, for a push, a pull request and a patch alike.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::RwLockReadGuard;

use super::attempt::{Attempt, WriteError};
use super::planner::{Overwritten, Planner};
use super::receipt::Receipt;
use super::writer::Writer;
use crate::decide::{Finished, Intent, Lane};
use crate::judge::{Agreed, WriteGuard, still_wanted};
use crate::model::{Code, Problem};

/// How often a lane tries again because someone else wrote first, or because a write was called off.
pub(super) const MAX_RACES: u32 = 8;

/// A branch, the side branches of a base, or a spec.
pub(super) trait Destination {
    /// Further writes in one cycle that look for the Applications that a host accepts.
    const MAX_SPLITS: usize = 0;

    async fn send(&self, planner: &dyn Planner, agreed: Agreed) -> Vec<Attempt>;

    /// Why it gave up, after the last race.
    fn contention(&self) -> String;
}

/// Intents that are to go out together.
struct Batch {
    intents: Vec<Intent>,
    /// What they were planned on has changed since.
    is_stale: bool,
}

pub(super) struct RetryLoop<'a> {
    lane: &'a Lane,
    writer: &'a Writer,
    queue: VecDeque<Batch>,
    finished: Vec<Finished>,
    races: u32,
    splits_left: usize,
}

impl<'a> RetryLoop<'a> {
    /// Gives every subject's result, and a lock that keeps the process from ending before the cluster is told of them.
    pub(super) async fn run<D: Destination>(
        lane: &'a Lane,
        writer: &'a Writer,
        planner: &mut dyn Planner,
        destination: D,
        intents: Vec<Intent>,
    ) -> (Vec<Finished>, Option<RwLockReadGuard<'a, ()>>) {
        let queue = VecDeque::from([Batch { intents, is_stale: false }]);
        let mut this = Self { lane, writer, queue, finished: Vec::new(), races: 0, splits_left: D::MAX_SPLITS };
        let mut writing = None;
        while let Some(batch) = this.queue.pop_front() {
            let intents = if batch.is_stale { this.plan_again(planner, batch.intents).await } else { batch.intents };
            let agreed = this.judge(planner, intents).await;
            let guard = agreed.guard().clone();
            let attempts = if writer.dry_run || planner.are_still_chosen(agreed.intents(), Overwritten::Versions).await
            {
                if writing.is_none() {
                    writing = Some(writer.state.writing.read().await);
                }
                destination.send(planner, agreed).await
            } else {
                vec![Attempt::stopped(agreed.into_intents(), WriteError::Outdated)]
            };
            this.take_in(attempts, &guard, &destination).await;
        }
        (this.finished, writing)
    }

    async fn judge(&self, planner: &dyn Planner, mut intents: Vec<Intent>) -> Agreed {
        if !self.writer.dry_run && intents.iter().any(Intent::is_update) {
            planner.catch_up().await;
        }
        let now = Timestamp::now();
        if !self.writer.dry_run {
            let check = |intent| self.writer.state.backoff.check(still_wanted(intent, planner.live(), now));
            intents = intents.into_iter().map(check).collect();
        }
        intents.sort_by_cached_key(|intent| intent.subject().key());
        planner.judge(intents, now).await
    }

    /// Another's commit may change anything, so planning starts again at the snapshot. Gives what is still for this lane.
    async fn plan_again(&mut self, planner: &mut dyn Planner, old: Vec<Intent>) -> Vec<Intent> {
        let mut planned = planner.plan_again(&old).await;
        let mut known: HashSet<_> = old.iter().map(|intent| intent.subject().key()).collect();
        // The others of a group were planned too. They take the place of their results, unless those were written.
        let again: HashSet<_> = planned.iter().map(|intent| intent.subject().key()).collect();
        // What a wildcard had matched may be gone, or its sources may not be readable now.
        let name = |intent: &Intent| {
            let key = intent.subject().key();
            (key.app.id, key.position, key.matched)
        };
        let still_there: HashSet<_> = planned.iter().map(name).collect();
        let gone: Vec<_> = old
            .into_iter()
            .filter(|intent| intent.subject().matched.is_some() && !still_there.contains(&name(intent)))
            .collect();
        let mut written = HashSet::new();
        self.finished.retain(|finished| {
            let key = finished.subject.key();
            if !again.contains(&key) {
                return true;
            }
            if finished.result.is_write() {
                written.insert(key)
            } else {
                known.insert(key)
            };
            finished.result.is_write()
        });
        planned.retain(|intent| !written.contains(&intent.subject().key()));
        self.finish(gone);
        for intent in planned.extract_if(.., |intent| intent.lane().as_ref() != Some(self.lane)) {
            if !known.contains(&intent.subject().key()) {
                continue;
            }
            let cause = "a commit moved the image's key to another branch while it was being planned";
            let intent = if intent.is_update() { intent.failed(&Code::Contended.unavailable(cause)) } else { intent };
            self.finished.push(intent.finish());
        }
        planned
    }

    async fn take_in<D: Destination>(&mut self, attempts: Vec<Attempt>, guard: &WriteGuard, destination: &D) {
        let may_race = self.races < MAX_RACES;
        let (mut again, mut has_lost, mut has_written) = (Vec::new(), false, false);
        for Attempt { receipts, rest, error } in attempts {
            let is_partial = !receipts.is_empty();
            has_written |= self.take_receipts(receipts);
            let has_updates = rest.iter().any(Intent::is_update);
            match error {
                None => self.finish(rest),
                Some(WriteError::Postponed) => self.queue.push_back(Batch { intents: rest, is_stale: false }),
                // Through an API, some commits may arrive and the next one not. The rest is planned on what is there now.
                Some(_) if is_partial => self.queue.push_front(Batch { intents: rest, is_stale: true }),
                Some(WriteError::Moved) if !has_updates => self.finish(rest),
                Some(WriteError::Moved | WriteError::Outdated) if may_race => {
                    again.extend(rest);
                    has_lost = true;
                }
                Some(WriteError::Moved | WriteError::Outdated) => {
                    self.fail(rest, &Code::Contended.unavailable(destination.contention()))
                }
                // What is no longer wanted is stopped on the second pass, and the rest goes out.
                Some(WriteError::Failed(_)) if has_updates && may_race && !guard.allows(Timestamp::now()) => {
                    again.extend(rest)
                }
                Some(WriteError::Failed(problem)) => self.split_or_fail(rest, &problem),
            }
        }
        if !again.is_empty() {
            self.races += 1;
            self.queue.push_front(Batch { intents: again, is_stale: has_lost });
            tracing::debug!("the write lost a race or was called off, and is tried again");
        }
        if has_written || has_lost {
            for batch in &mut self.queue {
                batch.is_stale = true;
            }
        }
        if has_lost {
            // Two processes that plan again in step would collide again.
            let jitter = u32::try_from(Timestamp::now().subsec_microsecond() % 100).unwrap_or(0);
            tokio::time::sleep(Duration::from_millis(1) * jitter * self.races).await;
        }
    }

    /// Tells whether something was written.
    fn take_receipts(&mut self, receipts: Vec<Receipt>) -> bool {
        let has_written = !self.writer.dry_run && receipts.iter().any(|receipt| receipt.intent.is_update());
        if has_written {
            tracing::debug!("the write has arrived");
        }
        self.finished.extend(receipts.into_iter().map(Receipt::finish));
        has_written
    }

    /// A hook may object to one Application's file, so a refused batch is halved.
    fn split_or_fail(&mut self, mut intents: Vec<Intent>, problem: &Problem) {
        if problem.code != Code::PushRefused {
            return self.fail(intents, problem);
        }
        let starts: Vec<_> = (1..intents.len()).filter(|&at| !intents[at].has_same_app(&intents[at - 1])).collect();
        if self.splits_left >= 2
            && let Some(&middle) = starts.get(starts.len() / 2)
        {
            self.splits_left -= 2;
            let second = intents.split_off(middle);
            return self.queue.extend([intents, second].map(|intents| Batch { intents, is_stale: false }));
        }
        for intent in intents.iter().filter(|intent| intent.is_update()) {
            self.writer.state.backoff.refused(intent, problem);
        }
        self.fail(intents, problem);
    }

    /// Those with a new version fail. If there is none, the problem is a warning on the first.
    fn fail(&mut self, intents: Vec<Intent>, problem: &Problem) {
        let is_warning = !intents.iter().any(Intent::has_new_version);
        for (position, intent) in intents.into_iter().enumerate() {
            let intent = if intent.has_new_version() {
                intent.failed(problem)
            } else if is_warning && position == 0 {
                intent.with_warning(problem.clone())
            } else {
                intent
            };
            self.finished.push(intent.finish());
        }
    }

    fn finish(&mut self, intents: Vec<Intent>) {
        self.finished.extend(intents.into_iter().map(Intent::finish));
    }
}

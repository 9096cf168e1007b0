//! The latest result of every subject, so that only what is new is logged and sent as an event.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;

use super::changed_lines::changed_lines;
use super::report::Report;
use crate::decide::{Explanation, Finished};
use crate::model::{AppId, Problem, SubjectResult};
use crate::net::lock;
use crate::rules::{RuleEntry, Subject, SubjectKey, TrackedApp};

/// A result that differs from its subject's last one. It has only the warnings that are new.
pub struct Event {
    pub subject: Subject,
    pub result: Arc<SubjectResult>,
}

/// Writes that are remembered for the page, of all Applications together.
const RECENT_CHANGES: usize = 2000;

/// A subject's last result. It does not hold the Application, whose old forms would otherwise stay in memory.
#[derive(Clone)]
pub struct Latest {
    pub result: Arc<SubjectResult>,
    /// Both are kept only where decisions are explained.
    pub explanation: Option<Arc<Explanation>>,
    pub matched: Option<Arc<RuleEntry>>,
}

/// A write of this process.
pub struct RecentChange {
    pub at: Timestamp,
    pub result: Arc<SubjectResult>,
    pub changed_lines: Option<String>,
}

/// The last whole cycle, and why the last one of any kind could not run.
#[derive(Clone, Default)]
pub struct LastCycle {
    pub ended: Option<(Timestamp, Duration)>,
    pub failure: Option<Problem>,
}

pub struct LatestResults {
    pub dry_run: bool,
    results: Mutex<BTreeMap<SubjectKey, Latest>>,
    /// The newest is first.
    changes: Mutex<VecDeque<Arc<RecentChange>>>,
    /// Resources that give no rules, since they have a fault.
    unusable: Mutex<Vec<Arc<SubjectResult>>>,
    last_cycle: Mutex<LastCycle>,
}

/// A write is always new, but in a dry run the same one comes up in every cycle.
fn is_new(old: &SubjectResult, new: &SubjectResult) -> bool {
    let is_repeated = (old.outcome, old.code, &old.from, &old.to) == (new.outcome, new.code, &new.from, &new.to)
        && (old.name(), &old.reason, &old.warnings) == (new.name(), &new.reason, &new.warnings);
    !is_repeated || (new.is_write() && new.diff.is_none())
}

impl LatestResults {
    pub fn new(dry_run: bool) -> Self {
        Self {
            dry_run,
            results: Mutex::default(),
            changes: Mutex::default(),
            unusable: Mutex::default(),
            last_cycle: Mutex::default(),
        }
    }

    /// The last whole cycle's report, with what narrower cycles have found since.
    pub fn report(&self) -> Report {
        let results: Vec<_> = lock(&self.results).values().map(|latest| latest.result.clone()).collect();
        let applications = results.chunk_by(|a, b| a.application == b.application).count();
        Report { dry_run: self.dry_run, applications, finished: Vec::new(), others: results, missing_tool: None }
    }

    /// With the resources that cannot be used, as `run --once` has them.
    pub fn whole_report(&self) -> Report {
        let mut report = self.report();
        report.others.extend(self.unusable());
        report
    }

    pub fn unusable(&self) -> Vec<Arc<SubjectResult>> {
        lock(&self.unusable).clone()
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.results).is_empty()
    }

    /// One Application's, each with the position of its entry.
    pub fn of(&self, tracked: &TrackedApp) -> Vec<(Option<usize>, Latest)> {
        let first = SubjectKey { app: tracked.key(), position: None, matched: None };
        let results = lock(&self.results);
        let own = results.range(&first..).take_while(|(key, _)| key.app == first.app);
        own.map(|(key, latest)| (key.position, latest.clone())).collect()
    }

    /// The newest is first.
    pub fn changes_of(&self, application: &AppId) -> Vec<Arc<RecentChange>> {
        lock(&self.changes).iter().filter(|change| change.result.application == *application).cloned().collect()
    }

    pub fn last_cycle(&self) -> LastCycle {
        lock(&self.last_cycle).clone()
    }

    /// Logs why a cycle could not run, unless the last one failed alike.
    pub fn cycle_failed(&self, problem: &Problem) {
        if lock(&self.last_cycle).failure.replace(problem.clone()).as_ref() != Some(problem) {
            tracing::error!("{problem}");
        }
    }

    pub fn keep_only(&self, is_there: impl Fn(&SubjectKey) -> bool) {
        lock(&self.results).retain(|key, _| is_there(key));
    }

    /// `took` is given for a whole cycle, which also shows which subjects are gone.
    pub fn record(&self, report: Report, took: Option<Duration>) -> Vec<Event> {
        let (now, mut results) = (Timestamp::now(), lock(&self.results));
        if took.is_some() {
            let present: HashSet<_> = report.finished.iter().map(|finished| finished.subject.key()).collect();
            results.retain(|key, _| present.contains(key));
        }
        *lock(&self.unusable) = report.others;
        let mut events = Vec::new();
        for Finished { subject, result, explanation, written_diff, .. } in report.finished {
            let result = Arc::new(result);
            if explanation.is_some() && result.is_write() && !self.dry_run {
                let changed_lines = written_diff.map(|diff| changed_lines(&diff, &result));
                let mut changes = lock(&self.changes);
                changes.truncate(RECENT_CHANGES - 1);
                changes.push_front(Arc::new(RecentChange { at: now, result: result.clone(), changed_lines }));
            }
            let matched = if explanation.is_some() { subject.matched.clone() } else { None };
            match results.insert(subject.key(), Latest { result: result.clone(), explanation, matched }) {
                Some(old) if !is_new(&old.result, &result) => {}
                Some(old) if !old.result.warnings.is_empty() => {
                    let mut result = Arc::unwrap_or_clone(result);
                    result.warnings.retain(|warning| !old.result.warnings.contains(warning));
                    events.push(Event { subject, result: Arc::new(result) });
                }
                _ => events.push(Event { subject, result }),
            }
        }
        let mut last = lock(&self.last_cycle);
        *last = LastCycle { ended: took.map(|took| (now, took)).or(last.ended), failure: None };
        events
    }
}

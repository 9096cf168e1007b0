//! The latest result of every subject, so that only what is new is logged and sent as an event.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;

use super::report::Report;
use crate::decide::Finished;
use crate::model::{Problem, SubjectResult};
use crate::net::lock;
use crate::rules::{Subject, SubjectKey};

/// A result that differs from its subject's last one. It has only the warnings that are new.
pub struct Event {
    pub subject: Subject,
    pub result: SubjectResult,
}

pub struct LatestResults {
    dry_run: bool,
    results: Mutex<BTreeMap<SubjectKey, SubjectResult>>,
    last_failure: Mutex<Option<Problem>>,
}

/// A write is always new, but in a dry run the same one comes up in every cycle.
fn is_new(old: &SubjectResult, new: &SubjectResult) -> bool {
    let is_repeated = (old.outcome, old.code, &old.from, &old.to) == (new.outcome, new.code, &new.from, &new.to)
        && (old.name(), &old.reason, &old.warnings) == (new.name(), &new.reason, &new.warnings);
    !is_repeated || (new.is_write() && new.diff.is_none())
}

impl LatestResults {
    pub fn new(dry_run: bool) -> Self {
        Self { dry_run, results: Mutex::default(), last_failure: Mutex::default() }
    }

    /// The last whole cycle's report, with what narrower cycles have found since.
    pub fn report(&self) -> Report {
        let results: Vec<_> = lock(&self.results).values().cloned().collect();
        let applications = results.chunk_by(|a, b| a.application == b.application).count();
        Report { dry_run: self.dry_run, applications, finished: Vec::new(), others: results, missing_tool: None }
    }

    /// Logs why a cycle could not run, unless the last one failed alike.
    pub fn cycle_failed(&self, problem: &Problem) {
        if lock(&self.last_failure).replace(problem.clone()).as_ref() != Some(problem) {
            tracing::error!("{problem}");
        }
    }

    pub fn keep_only(&self, is_there: impl Fn(&SubjectKey) -> bool) {
        lock(&self.results).retain(|key, _| is_there(key));
    }

    /// A whole cycle also shows which subjects are gone.
    pub fn record(&self, report: Report, is_whole: bool) -> Vec<Event> {
        *lock(&self.last_failure) = None;
        let mut results = lock(&self.results);
        if is_whole {
            let present: HashSet<_> = report.finished.iter().map(|finished| finished.subject.key()).collect();
            results.retain(|key, _| present.contains(key));
        }
        let mut events = Vec::new();
        for Finished { subject, mut result, .. } in report.finished {
            if let Some(old) = results.insert(subject.key(), result.clone()) {
                if !is_new(&old, &result) {
                    continue;
                }
                result.warnings.retain(|warning| !old.warnings.contains(warning));
            }
            events.push(Event { subject, result });
        }
        events
    }
}

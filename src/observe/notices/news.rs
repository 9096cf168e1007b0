//! Which of a cycle's results are news.

use std::collections::{BTreeMap, HashSet};

use crate::decide::Finished;
use crate::model::{AppId, Code, Outcome, SubjectResult};
use crate::observe::report::Report;
use crate::rules::{AppKey, SubjectKey};

/// In the order in which they are told.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    RolledBack,
    Failed,
    Proposed,
    Updated,
    Resumed,
    Recovered,
}

pub(super) struct News<'a> {
    pub topic: Topic,
    pub result: &'a SubjectResult,
}

/// The failures that have been told of, and have not ended. A new wording of the same code is no news.
#[derive(Default)]
pub(super) struct Failures {
    of_subjects: BTreeMap<Key, Code>,
    /// Of resources and manifests that cannot be used.
    of_others: BTreeMap<AppId, Code>,
}

/// By name, since an entry may move within its list.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Key {
    app: AppKey,
    /// Whether it is of a chart, and its alias or name.
    entry: Option<(bool, String)>,
    matched: Option<Box<str>>,
}

impl Key {
    fn of(finished: &Finished) -> Self {
        let SubjectKey { app, matched, .. } = finished.subject.key();
        let entry = finished.subject.listed().map(|entry| (finished.result.is_chart(), entry.label().to_owned()));
        Self { app, entry, matched }
    }
}

/// What is held or skipped has not come as far as the step that failed.
fn shows_recovery(result: &SubjectResult) -> bool {
    matches!(result.outcome, Outcome::Updated | Outcome::Pending | Outcome::Current)
}

fn topic_of_write(result: &SubjectResult) -> Option<Topic> {
    result.is_write().then_some(match (result.outcome, result.code) {
        (Outcome::Pending, _) => Topic::Proposed,
        (_, Code::Rollback) => Topic::RolledBack,
        (_, Code::Resumed) => Topic::Resumed,
        _ => Topic::Updated,
    })
}

impl Failures {
    pub(super) fn news_in<'a>(&mut self, report: &'a Report) -> Vec<News<'a>> {
        let mut news = Vec::new();
        // A lost race is neither a failure nor the end of one.
        let decided = || report.finished.iter().filter(|finished| finished.result.code != Code::Contended);
        let mut failing = HashSet::new();
        for finished in decided().filter(|finished| finished.result.outcome == Outcome::Failed) {
            let (key, result) = (Key::of(finished), &finished.result);
            if self.of_subjects.insert(key.clone(), result.code) != Some(result.code) {
                news.push(News { topic: Topic::Failed, result });
            }
            failing.insert(key);
        }
        for finished in decided().filter(|finished| shows_recovery(&finished.result)) {
            let has_recovered = !self.of_subjects.is_empty() && self.end(&Key::of(finished), &failing);
            let topic = topic_of_write(&finished.result).or(has_recovered.then_some(Topic::Recovered));
            news.extend(topic.map(|topic| News { topic, result: &finished.result }));
        }
        let new_others =
            report.others.iter().filter(|result| self.of_others.get(&result.application) != Some(&result.code));
        news.extend(new_others.map(|result| News { topic: Topic::Failed, result }));
        self.of_others = report.others.iter().map(|result| (result.application.clone(), result.code)).collect();
        news.sort_by_key(|news| news.topic);
        news
    }

    /// Ends its own failure, and that of its wildcard or its Application as a whole. Tells whether there was one.
    fn end(&mut self, key: &Key, failing: &HashSet<Key>) -> bool {
        let of_entry = Key { matched: None, ..key.clone() };
        let of_application = Key { entry: None, ..of_entry.clone() };
        let before = self.of_subjects.len();
        for key in [key, &of_entry, &of_application].into_iter().filter(|key| !failing.contains(key)) {
            self.of_subjects.remove(key);
        }
        self.of_subjects.len() < before
    }

    pub(super) fn keep_only(&mut self, is_there: impl Fn(&AppId) -> bool) {
        self.of_subjects.retain(|key, _| is_there(&key.app.id));
    }
}

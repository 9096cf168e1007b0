//! Which of a cycle's results are news.

use std::collections::{BTreeMap, HashSet};

use crate::model::{AppId, Code, Outcome, SubjectResult};
use crate::observe::report::Report;
use crate::rules::SubjectKey;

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
pub(super) struct Failures(BTreeMap<SubjectKey, Code>);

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
            let (key, result) = (finished.subject.key(), &finished.result);
            if self.0.insert(key.clone(), result.code) != Some(result.code) {
                news.push(News { topic: Topic::Failed, result });
            }
            failing.insert(key);
        }
        for finished in decided().filter(|finished| finished.result.outcome != Outcome::Failed) {
            let has_recovered = !self.0.is_empty() && self.end(&finished.subject.key(), &failing);
            let topic = topic_of_write(&finished.result).or(has_recovered.then_some(Topic::Recovered));
            news.extend(topic.map(|topic| News { topic, result: &finished.result }));
        }
        news.extend(report.others.iter().map(|result| News { topic: Topic::Failed, result }));
        news.sort_by_key(|news| news.topic);
        news
    }

    /// Ends its own failure, and that of its wildcard or its Application as a whole. Tells whether there was one.
    fn end(&mut self, key: &SubjectKey, failing: &HashSet<SubjectKey>) -> bool {
        let of_entry = SubjectKey { matched: None, ..key.clone() };
        let of_application = SubjectKey { position: None, ..of_entry.clone() };
        let before = self.0.len();
        for key in [key, &of_entry, &of_application].into_iter().filter(|key| !failing.contains(key)) {
            self.0.remove(key);
        }
        self.0.len() < before
    }

    pub(super) fn keep_only(&mut self, is_there: impl Fn(&AppId) -> bool) {
        self.0.retain(|key, _| is_there(&key.app.id));
    }
}

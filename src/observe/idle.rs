//! Warnings about what is idle, each logged when it is new.

use std::collections::{BTreeMap, HashSet};

use crate::model::fingerprint;
use crate::rules::{Idle, IdleKind};

/// New warnings of one kind that are logged at once. The others are counted, and logged at debug level.
const MAX_NAMED: usize = 20;

#[derive(Default)]
pub struct IdleLog {
    known: HashSet<u64>,
}

impl IdleLog {
    /// `all` is what is idle now. One that was gone in between is new again.
    pub fn record(&mut self, all: &[Idle]) {
        for new in self.take_new(all).into_values() {
            for (position, idle) in new.iter().enumerate() {
                let application = idle.subject.as_ref().map(tracing::field::display);
                let subject = idle.subject.as_ref().map(|id| format!("{id}: ")).unwrap_or_default();
                if position < MAX_NAMED {
                    tracing::warn!(application, "{subject}{}", idle.problem);
                } else {
                    tracing::debug!(application, "{subject}{}", idle.problem);
                }
            }
            if new.len() > MAX_NAMED {
                tracing::warn!("and {} more of that kind; `--loglevel debug` shows all", new.len() - MAX_NAMED);
            }
        }
    }

    fn take_new<'a>(&mut self, all: &'a [Idle]) -> BTreeMap<IdleKind, Vec<&'a Idle>> {
        let before = std::mem::take(&mut self.known);
        let mut new: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for idle in all {
            let key = fingerprint((&idle.subject, &idle.problem));
            if self.known.insert(key) && !before.contains(&key) {
                new.entry(idle.kind).or_default().push(idle);
            }
        }
        new
    }
}

#[cfg(test)]
#[test]
fn a_warning_is_new_once_and_again_when_it_has_changed_or_come_back() {
    let idle = |cause: &str| Idle::general(IdleKind::NoResources, crate::model::Code::Cluster.problem(cause, ""));
    let mut log = IdleLog::default();
    let rounds = [vec![idle("a")], vec![idle("a")], vec![idle("a"), idle("b")], vec![idle("b")], vec![idle("a")]];
    assert_eq!(rounds.map(|all| log.take_new(&all).values().flatten().count()), [1, 0, 1, 0, 1]);
}

//! Whether an Application's last update is to be undone with no person looking. In any doubt it is not.

use jiff::Timestamp;

use super::past::{Maker, PastChange};
use crate::model::{Deployment, SyncStatus, Version};
use crate::rules::RollbackRule;

/// One subject, with what is known of its last change.
pub struct Suspect<'a> {
    pub rule: Option<&'a RollbackRule>,
    pub current: &'a Version,
    /// The last that moved its version, if there is one within reach.
    pub change: Option<&'a PastChange>,
    /// Equal for changes that are on one branch, or in the spec.
    pub lane: u64,
    /// For each of the status's deployments, whether it had that change.
    pub deployed: Vec<bool>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Finding {
    Nothing,
    /// It is due then, if nothing changes.
    Wait(Timestamp),
    /// The positions of the subjects, each with the version to go back to.
    RollBack {
        versions: Vec<(usize, Version)>,
        reason: String,
    },
}

impl Suspect<'_> {
    /// The first sync that had the change, if every one since had it too.
    fn first_sync<'s>(
        &self,
        change: &PastChange,
        status: &'s SyncStatus,
        rule: &RollbackRule,
    ) -> Option<&'s Deployment> {
        let first = self.deployed.iter().rposition(|&has_it| !has_it).map_or(0, |last| last + 1);
        let sync = status.deployments.get(first)?;
        // With no earlier sync to be seen, the history may have lost the real first one.
        (first > 0 || sync.started <= change.at.saturating_add(rule.window).ok()?).then_some(sync)
    }

    /// When its rule's time is up, and for what.
    fn due(&self, status: &SyncStatus) -> Option<(Timestamp, String)> {
        let (rule, change) = self.rule.zip(self.change)?;
        let sync = self.first_sync(change, status, rule)?;
        let window = sync.started..=sync.ended.unwrap_or(sync.started).saturating_add(rule.window).ok()?;
        let (symptom, since) =
            rule.symptoms_in(status).filter(|(_, since)| window.contains(since)).min_by_key(|(_, since)| *since)?;
        let reason = format!(
            "the Application has been {symptom} since {since:.0}, after the sync of the update at {:.0}",
            sync.started
        );
        Some((since.saturating_add(rule.after).ok()?, reason))
    }
}

/// `suspects` are all of the Application's subjects.
pub fn judge_last_update(suspects: &[Suspect<'_>], status: &SyncStatus, now: Timestamp) -> Finding {
    let changed = || suspects.iter().enumerate().filter_map(|(index, suspect)| Some((index, suspect, suspect.change?)));
    // Times order the changes of different lanes, and only to the second.
    let is_last = |suspect: &Suspect<'_>, change: &PastChange| {
        changed().all(|(_, other, its)| {
            if other.lane == suspect.lane {
                its.position >= change.position
            } else {
                its.at <= change.at || its.maker == Maker::Update
            }
        })
    };
    let last: Vec<_> = changed().filter(|(_, suspect, change)| is_last(suspect, change)).collect();
    let triggers = last.iter().filter(|(.., change)| change.maker == Maker::Update);
    let Some((lane, (due, reason))) = triggers
        .filter_map(|(_, suspect, _)| Some((suspect.lane, suspect.due(status)?)))
        .min_by_key(|(_, (due, _))| *due)
    else {
        return Finding::Nothing;
    };
    let before = |&(index, suspect, change): &(usize, &Suspect<'_>, &PastChange)| {
        let is_in_force = change.maker == Maker::Update && change.after.version.as_ref() == Some(suspect.current);
        Some((index, change.before.version.clone().filter(|_| is_in_force)?))
    };
    match last.iter().filter(|(_, suspect, _)| suspect.lane == lane).map(before).collect() {
        Some(_) if due > now => Finding::Wait(due),
        Some(versions) => Finding::RollBack { versions, reason },
        None => Finding::Nothing,
    }
}

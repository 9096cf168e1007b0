//! An `ImageUpdater`'s status, in the incumbent's words.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::shard::{CONDITION_PREFIX, Selected, Shard, Share};
use crate::model::{Code, Outcome, Problem, SubjectResult};

/// Failures, or references that select nothing, that a condition spells out.
const MAX_NAMED: usize = 5;
const MAX_MESSAGE: usize = 4000;
const MAX_UPDATES: usize = 200;
const MAX_SHARDS: usize = 100;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub(super) observed_generation: Option<i64>,
    last_checked_at: Option<String>,
    applications_matched: Option<i64>,
    images_managed: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_updated_at: Option<String>,
    /// Of the last cycle that wrote anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    recent_updates: Option<Vec<Update>>,
    #[cfg_attr(test, schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"])))]
    conditions: Option<Vec<Condition>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct Update {
    alias: String,
    image: String,
    new_version: String,
    applications_updated: i64,
    updated_at: String,
    message: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
    observed_generation: Option<i64>,
    last_transition_time: String,
}

fn updates(written: &[&SubjectResult], now: &str) -> Vec<Update> {
    let mut by_version = BTreeMap::new();
    for result in written {
        let alias = result.label().unwrap_or_default();
        let image = result.name().unwrap_or_default().to_owned();
        let (from, to) = (result.from.brief(), result.to.brief());
        let update = by_version.entry((alias, image.clone(), to)).or_insert_with(|| Update {
            alias: alias.into(),
            image,
            new_version: to.into(),
            applications_updated: 0,
            updated_at: now.into(),
            message: Some(format!("Updated from {from} to {to}.")),
        });
        update.applications_updated += 1;
    }
    by_version.into_values().take(MAX_UPDATES).collect()
}

/// What one process knows of one resource after a cycle.
pub(super) struct Findings<'a> {
    pub generation: Option<i64>,
    /// Why the resource gives no rules at all.
    pub problem: Option<&'a Problem>,
    pub idle: &'a [&'a Problem],
    pub latest: &'a [&'a SubjectResult],
    pub written: &'a [&'a SubjectResult],
    /// `None` if the process has all Applications.
    pub shard: Option<(&'a Shard, Selected)>,
}

/// Whether a condition holds, and its reason.
type State = (bool, &'static str);

impl Findings<'_> {
    fn share(&self) -> Share {
        let failed: Vec<_> = self.latest.iter().filter(|result| result.outcome == Outcome::Failed).collect();
        let named = failed.iter().take(MAX_NAMED).map(|result| {
            let label = result.label().unwrap_or_default();
            format!("{} {label}: {}", result.application.name, result.reason).replace('\n', " ")
        });
        let applications = match self.shard {
            Some((_, selected)) => selected.own,
            None => self.latest.iter().map(|result| &result.application).collect::<HashSet<_>>().len(),
        };
        Share {
            applications,
            unused: self.latest.iter().filter(|result| result.code == Code::NotUsed && !result.is_chart()).count(),
            failed: failed.len(),
            failures: named.collect::<Vec<_>>().join("\n"),
        }
    }

    /// Of `Ready` and of `Error`, with their message.
    fn states(&self, shares: &[&Share]) -> (State, State, String) {
        let idle: Vec<_> = self.idle.iter().take(MAX_NAMED).map(ToString::to_string).collect();
        match (self.problem, shares.iter().map(|share| share.failed).sum::<usize>()) {
            (Some(problem), _) => ((false, "ReconcileFailed"), (true, "ReconcileError"), problem.to_string()),
            // It stays ready, since its Applications may come in a later wave of the same sync.
            (None, 0) if !idle.is_empty() => ((true, "NoApplicationSelected"), (false, "NoErrors"), idle.join(". ")),
            (None, 0) => ((true, "ReconcileSucceeded"), (false, "NoErrors"), "No image failed.".to_owned()),
            (None, count) => {
                let mut named: Vec<_> = shares.iter().flat_map(|share| share.failures.lines()).collect();
                named.sort_unstable();
                named.truncate(MAX_NAMED);
                named.extend(idle.iter().map(String::as_str));
                let message = format!("{count} failed. {}", named.join(". "));
                ((true, "ReconcileCompletedWithErrors"), (true, "PartialErrors"), message)
            }
        }
    }
}

impl Status {
    /// The status that follows this one.
    pub(super) fn next(&self, findings: &Findings<'_>, now: Timestamp) -> Self {
        let now = format!("{now:.0}");
        let condition = |kind: &str, (holds, reason): State, message: &str| {
            let status = if holds { "True" } else { "False" };
            let unchanged = self.conditions.iter().flatten().find(|old| old.r#type == kind && old.status == status);
            Condition {
                r#type: kind.into(),
                status: status.into(),
                reason: reason.into(),
                message: message.chars().take(MAX_MESSAGE).collect(),
                observed_generation: findings.generation,
                last_transition_time: unchanged.map_or_else(|| now.clone(), |old| old.last_transition_time.clone()),
            }
        };
        let own = findings.share();
        let others = findings.shard.map(|(shard, selected)| self.other_shards(shard, selected)).unwrap_or_default();
        let shares: Vec<_> = others.iter().map(|(_, share)| share).chain([&own]).collect();
        let (ready, error, message) = findings.states(&shares);
        let mut conditions = vec![
            condition("Ready", ready, &message),
            condition("Error", error, &message),
            condition("Reconciling", (false, "Idle"), "It waits for the next cycle."),
        ];
        conditions.extend(others.iter().map(|&(condition, _)| condition.clone()));
        let (mut applications, mut images) =
            (own.applications, findings.latest.iter().filter(|result| !result.is_chart()).count());
        let mut recent = updates(findings.written, &now);
        if let Some((shard, selected)) = findings.shard {
            (applications, images) = (selected.applications, selected.images);
            if selected.own > 0 {
                conditions.push(condition(&shard.condition_type(), (true, "Checked"), &shard.message(&own)));
            }
            if selected.own < selected.applications {
                recent = self.with_earlier_updates(recent, applications);
            }
        }
        let has_written = !findings.written.is_empty();
        Self {
            observed_generation: findings.generation,
            last_checked_at: Some(now.clone()),
            applications_matched: applications.try_into().ok(),
            images_managed: images.saturating_sub(shares.iter().map(|share| share.unused).sum()).try_into().ok(),
            last_updated_at: has_written.then(|| now.clone()),
            recent_updates: has_written.then_some(recent),
            conditions: Some(conditions),
        }
    }

    /// Their conditions stand in the order in which they were written. If they claim more Applications than are left,
    /// the fleet has been divided anew, and the earliest go.
    fn other_shards(&self, shard: &Shard, selected: Selected) -> Vec<(&Condition, Share)> {
        let (own_type, mut left) = (shard.condition_type(), selected.applications - selected.own);
        let is_another = |one: &&Condition| one.r#type.starts_with(CONDITION_PREFIX) && one.r#type != own_type;
        let mut others = Vec::new();
        for condition in self.conditions.iter().flatten().filter(is_another).rev().take(MAX_SHARDS - 1) {
            let Some(share) = Share::read(&condition.message) else { continue };
            let Some(rest) = left.checked_sub(share.applications) else { break };
            left = rest;
            others.push((condition, share));
        }
        others.reverse();
        others
    }

    /// Shards write one version in cycles of their own, so its counts add up. Of each image the last version stays.
    fn with_earlier_updates(&self, mut updates: Vec<Update>, applications: usize) -> Vec<Update> {
        let (new, most) = (updates.len(), i64::try_from(applications).unwrap_or(i64::MAX));
        for old in self.recent_updates.iter().flatten() {
            let is_of_its_image = |update: &Update| update.alias == old.alias && update.image == old.image;
            let is_same = |update: &&mut Update| is_of_its_image(update) && update.new_version == old.new_version;
            if let Some(same) = updates[..new].iter_mut().find(is_same) {
                same.applications_updated =
                    same.applications_updated.saturating_add(old.applications_updated).min(most);
            } else if !updates[..new].iter().any(is_of_its_image) {
                updates.push(old.clone());
            }
        }
        updates.truncate(MAX_UPDATES);
        updates
    }
}

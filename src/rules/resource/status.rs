//! An `ImageUpdater`'s status, in the incumbent's words.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Code, Outcome, Problem, SubjectResult};

/// Failures, or references that select nothing, that a condition spells out.
const MAX_NAMED: usize = 5;
const MAX_MESSAGE: usize = 4000;
const MAX_UPDATES: usize = 200;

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
        let image = result.image.clone().unwrap_or_default();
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

impl Status {
    /// The status that follows this one. `problem` is why the resource gives no rules at all.
    pub(super) fn next(
        &self,
        generation: Option<i64>,
        problem: Option<&Problem>,
        idle: &[&Problem],
        latest: &[&SubjectResult],
        written: &[&SubjectResult],
        now: Timestamp,
    ) -> Self {
        let failed: Vec<_> = latest.iter().filter(|result| result.outcome == Outcome::Failed).collect();
        let named = failed.iter().take(MAX_NAMED).map(|result| {
            format!("{} {}: {}", result.application.name, result.label().unwrap_or_default(), result.reason)
        });
        let mut sentences: Vec<_> = idle.iter().take(MAX_NAMED).map(ToString::to_string).collect();
        let (ready, error, message) = match (problem, failed.len()) {
            (Some(problem), _) => ((false, "ReconcileFailed"), (true, "ReconcileError"), problem.to_string()),
            // It stays ready, since its Applications may come in a later wave of the same sync.
            (None, 0) if !idle.is_empty() => {
                ((true, "NoApplicationSelected"), (false, "NoErrors"), sentences.join(". "))
            }
            (None, 0) => ((true, "ReconcileSucceeded"), (false, "NoErrors"), "No image failed.".to_owned()),
            (None, count) => {
                sentences.splice(..0, named);
                let message = format!("{count} failed. {}", sentences.join(". "));
                ((true, "ReconcileCompletedWithErrors"), (true, "PartialErrors"), message)
            }
        };
        let now = format!("{now:.0}");
        let condition = |kind: &str, (holds, reason): (bool, &str), message: &str| {
            let status = if holds { "True" } else { "False" };
            let unchanged = self.conditions.iter().flatten().find(|old| old.r#type == kind && old.status == status);
            Condition {
                r#type: kind.into(),
                status: status.into(),
                reason: reason.into(),
                message: message.chars().take(MAX_MESSAGE).collect(),
                observed_generation: generation,
                last_transition_time: unchanged.map_or_else(|| now.clone(), |old| old.last_transition_time.clone()),
            }
        };
        let applications: HashSet<_> = latest.iter().map(|result| &result.application).collect();
        Self {
            observed_generation: generation,
            last_checked_at: Some(now.clone()),
            applications_matched: applications.len().try_into().ok(),
            images_managed: latest.iter().filter(|result| result.code != Code::NotUsed).count().try_into().ok(),
            last_updated_at: (!written.is_empty()).then(|| now.clone()),
            recent_updates: (!written.is_empty()).then(|| updates(written, &now)),
            conditions: Some(vec![
                condition("Ready", ready, &message),
                condition("Error", error, &message),
                condition("Reconciling", (false, "Idle"), "It waits for the next cycle."),
            ]),
        }
    }
}

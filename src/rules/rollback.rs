//! When an update is undone with no person looking.

use std::time::Duration;

use jiff::Timestamp;

use super::fields::{Field, RuleFields, Text};
use super::finding::Findings;
use super::policies::duration;
use crate::model::{LastUpdate, Symptom, SyncStatus};

const DEFAULT_WINDOW: Duration = Duration::from_hours(1);

#[derive(Debug, Clone)]
pub struct RollbackRule {
    /// How long a symptom must last.
    pub after: Duration,
    /// How soon after the sync it must begin.
    pub window: Duration,
    pub symptoms: Vec<Symptom>,
}

impl RollbackRule {
    /// Those that count, each with when it began.
    pub fn symptoms_in<'a>(&'a self, status: &'a SyncStatus) -> impl Iterator<Item = (Symptom, Timestamp)> + 'a {
        status.symptoms().filter(|(symptom, _)| self.symptoms.contains(symptom))
    }
}

fn symptom(word: &str) -> Option<Symptom> {
    match word.to_ascii_lowercase().as_str() {
        "degraded" => Some(Symptom::Degraded),
        "progressing" => Some(Symptom::Progressing),
        "sync-failed" => Some(Symptom::SyncFailed),
        _ => None,
    }
}

pub(super) fn rollback(fields: &RuleFields, findings: &mut Findings) -> Option<RollbackRule> {
    let mut positive = |text: Text| {
        let errors = findings.errors.len();
        let read = duration(text, findings);
        if read.is_none() && findings.errors.len() == errors {
            findings.reject(text.origin, "it is no time at all", "give a duration such as `5m`, or remove it");
        }
        read
    };
    let (after, window) =
        (fields.rollback_after.and_then(&mut positive), fields.rollback_window.and_then(&mut positive));
    if let Some(text) = fields.last_update.filter(|text| LastUpdate::parse(text.value).is_none()) {
        findings.warn(text.origin, "it is not understood, so the last update cannot be undone", "remove it");
    }
    let mut symptoms = vec![Symptom::Degraded];
    if let Some(list) = &fields.rollback_on {
        let forms = "`degraded`, `progressing` or `sync-failed`, with commas";
        symptoms = list
            .value
            .iter()
            .filter_map(|&value| Field { value, origin: list.origin }.one_of(forms, symptom, findings))
            .collect();
        symptoms.push(Symptom::Degraded);
    }
    let others = fields
        .rollback_window
        .map(|text| text.origin)
        .into_iter()
        .chain(fields.rollback_on.as_ref().map(|list| list.origin));
    for origin in others.filter(|_| fields.rollback_after.is_none()) {
        findings.warn(origin, "it has no effect without `rollback-after`", "add that, or remove this");
    }
    Some(RollbackRule { after: after?, window: window.unwrap_or(DEFAULT_WINDOW), symptoms })
}

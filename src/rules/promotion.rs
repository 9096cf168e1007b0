//! The Applications in which a version must have run well first.

use std::time::Duration;

use super::fields::{Field, RuleFields};
use super::finding::{Finding, Findings, ValueOrigin};
use super::policies::duration;
use crate::model::AppId;

const MAX_UPSTREAMS: usize = 100;
const SOAK_ALONE: &str = "it has no effect without `promote-from`";
const SOAK_REMEDY: &str = "name the upstream, or use `min-age`";

#[derive(Debug, Clone)]
pub struct Promotion {
    /// With an empty namespace for that of the rule's own Application.
    upstreams: Box<[AppId]>,
    pub soak: Option<Duration>,
}

impl Promotion {
    /// `own` is the rule's Application.
    pub fn upstreams(&self, own: &AppId) -> impl Iterator<Item = AppId> {
        self.upstreams.iter().map(|id| AppId {
            namespace: if id.namespace.is_empty() { own.namespace.clone() } else { id.namespace.clone() },
            name: id.name.clone(),
        })
    }
}

pub(super) fn soak_alone(origin: ValueOrigin<'_>) -> Finding {
    origin.finding(SOAK_ALONE, SOAK_REMEDY)
}

fn upstream(text: &str) -> Option<AppId> {
    let is_name = |part: &str| {
        !part.is_empty() && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter))
    };
    let (namespace, name) = text.split_once('/').unwrap_or(("", text));
    text.splitn(2, '/').all(is_name).then(|| AppId { namespace: namespace.into(), name: name.into() })
}

pub(super) fn promotion(fields: &RuleFields, findings: &mut Findings) -> Option<Promotion> {
    let soak = fields.soak.and_then(|text| duration(text, findings));
    let Some(list) = &fields.promote_from else {
        // Application-wide, it may be meant for another entry.
        if let Some(text) = fields.soak.filter(|text| !text.origin.is_application_wide()) {
            findings.warn(text.origin, SOAK_ALONE, SOAK_REMEDY);
        }
        return None;
    };
    if list.value.is_empty() {
        findings.reject(
            list.origin,
            "it names no Application",
            "name the upstream, or remove it to take every new version",
        );
        return None;
    }
    if list.value.len() > MAX_UPSTREAMS {
        findings.reject(list.origin, format!("it names more than {MAX_UPSTREAMS} Applications"), "name fewer");
        return None;
    }
    let read =
        |&value| Field { value, origin: list.origin }.one_of("`[namespace/]name`, with commas", upstream, findings);
    let mut upstreams: Vec<_> = list.value.iter().filter_map(read).collect();
    upstreams.sort();
    upstreams.dedup();
    Some(Promotion { upstreams: upstreams.into(), soak })
}

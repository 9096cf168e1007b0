//! Which Applications a rule promotes from, and whether it may.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::entry::RuleEntry;
use super::promotion::Promotion;
use super::tracked::TrackedApp;
use crate::model::{AppId, Code, Problem};

/// All that some rule names, as they were when the cycle began. Files may hold two Applications with one name.
#[derive(Default)]
pub struct Upstreams(HashMap<AppId, Vec<Arc<TrackedApp>>>);

fn promotion_of(entry: &RuleEntry) -> Option<&Promotion> {
    entry.rule.as_ref().ok()?.promotion.as_deref()
}

/// Whether the entry of another Application is about the same image or chart as `own`.
fn is_counterpart(entry: &RuleEntry, own: &RuleEntry) -> bool {
    let name = own.rule.as_ref().ok().and_then(|rule| rule.one_name());
    entry.kind == own.kind
        && (name.is_none_or(|name| entry.names(name) || entry.covers(name))
            || (own.alias.is_some() && entry.alias == own.alias))
}

impl Upstreams {
    pub fn among(everyone: &[Arc<TrackedApp>]) -> Self {
        let mut named: HashMap<_, Vec<_>> =
            everyone.iter().flat_map(|tracked| tracked.upstreams()).map(|id| (id, Vec::new())).collect();
        for tracked in everyone {
            if let Some(found) = named.get_mut(&tracked.id) {
                found.push(tracked.clone());
            }
        }
        Self(named)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<TrackedApp>> {
        self.0.values().flatten()
    }

    /// Those of one of `tracked`'s entries.
    pub fn of(&self, tracked: &TrackedApp, entry: &RuleEntry) -> Result<Vec<Arc<TrackedApp>>, Problem> {
        let ids = promotion_of(entry).into_iter().flat_map(|promotion| promotion.upstreams(&tracked.id));
        let upstreams = ids.map(|id| self.one(tracked, &id)).collect::<Result<Vec<_>, _>>()?;
        match upstreams.iter().find(|upstream| self.leads_to(upstream, &tracked.id, entry)) {
            Some(upstream) => Err(Code::InvalidAnnotation.problem(
                format!("`promote-from` makes a circle: from {} it leads back to {}", upstream.id, tracked.id),
                "remove it from the Application that is to get new versions first",
            )),
            None => Ok(upstreams),
        }
    }

    fn one(&self, tracked: &TrackedApp, id: &AppId) -> Result<Arc<TrackedApp>, Problem> {
        let invalid = |why: &str, remedy: &str| {
            Code::InvalidAnnotation.problem(format!("`promote-from` names {id}, {why}"), remedy)
        };
        let upstream = match self.0.get(id).map_or(&[][..], Vec::as_slice) {
            [only] => only,
            [] => {
                return Err(invalid(
                    "which is not among the Applications that were read",
                    "correct the name, or let the updater see it",
                ));
            }
            _ => return Err(invalid("which is in several manifests", "give `--file` only one of them")),
        };
        let project = |tracked: &TrackedApp| tracked.app.as_ref().ok().map(|app| app.project.clone());
        if id.namespace == tracked.id.namespace || project(upstream) == project(tracked) {
            return Ok(upstream.clone());
        }
        let cause = format!("the upstream {id} is in another namespace and another AppProject");
        Err(Code::NotPermitted.problem(cause, "put the two into one of those"))
    }

    /// Whether `start` is `end`, or gets the image or chart of `own` from there.
    fn leads_to(&self, start: &TrackedApp, end: &AppId, own: &RuleEntry) -> bool {
        let (mut open, mut seen) = (vec![start], HashSet::new());
        while let Some(tracked) = open.pop() {
            if tracked.id == *end {
                return true;
            }
            let counterparts = tracked.entries().iter().filter(|entry| is_counterpart(entry, own));
            for id in counterparts.filter_map(promotion_of).flat_map(|promotion| promotion.upstreams(&tracked.id)) {
                if seen.insert(id.clone()) {
                    open.extend(self.0.get(&id).into_iter().flatten().map(Arc::as_ref));
                }
            }
        }
        false
    }
}

//! Annotations of an Application that no rule is made from.

use super::warning::{Idle, IdleKind};
use crate::model::{Annotations, Code, Problem};
use crate::rules::annotations::has_no_field;
use crate::rules::finding::Finding;
use crate::rules::keys::{self, CHART_LIST, LIST};
use crate::rules::tracked::TrackedApp;

/// Keys that a message spells out.
const MAX_NAMED: usize = 3;

/// These protect an Application's files, so they have an effect with no image listed.
const HOLDS: [&str; 3] = ["paused", "update-window", "update-window-timezone"];

fn about(tracked: &TrackedApp, kind: IdleKind, key: &str, problem: Problem) -> Idle {
    let origin = tracked.origin.as_deref().cloned();
    Idle { kind, subject: Some(tracked.id.clone()), origin, field: keys::path(key), problem }
}

fn settings(annotations: &Annotations) -> Vec<&str> {
    annotations.keys().map(String::as_str).filter(|key| !HOLDS.contains(key)).collect()
}

/// Such as "the annotations `a`, `b` have no effect".
fn no_effect(keys: &[&str]) -> String {
    let named: Vec<_> = keys.iter().take(MAX_NAMED).map(|key| format!("`{key}`")).collect();
    let named = named.join(", ");
    match keys.len() {
        1 => format!("the annotation {named} has no effect"),
        2..=MAX_NAMED => format!("the annotations {named} have no effect"),
        count => format!("the annotations {named} and {} more have no effect", count - MAX_NAMED),
    }
}

/// If it has settings and no rules, while rules come from annotations.
pub(in crate::rules) fn without_list(tracked: &TrackedApp) -> Option<Finding> {
    if tracked.rules.is_some() {
        return None;
    }
    let annotations = tracked.annotations();
    let settings = settings(&annotations);
    let first = settings.first()?;
    let cause = format!("it has no `{LIST}`, so nothing is updated and {}", no_effect(&settings));
    let mut remedy =
        format!("list its images, as in `{LIST}: web=registry.example/shop/web`, or its charts in `{CHART_LIST}`");
    if annotations.iter().all(|(key, value)| keys::is_own(key, value)) {
        remedy += ", or give `--rules-from resources` if an ImageUpdater lists them";
    }
    Some(Finding { annotation: Some((*first).to_owned()), problem: Code::InvalidAnnotation.problem(cause, remedy) })
}

/// With the warnings about its keys, which have no result to go with.
pub(super) fn under_annotations(tracked: &TrackedApp) -> Vec<Idle> {
    let Some(missing) = without_list(tracked) else { return Vec::new() };
    let idle = |finding: &Finding| {
        about(tracked, IdleKind::NoImages, finding.annotation.as_deref().unwrap_or(LIST), finding.problem.clone())
    };
    [&missing].into_iter().chain(&tracked.warnings).map(idle).collect()
}

/// `tracked` has the rules that resources give it.
pub(super) fn under_resources(tracked: &TrackedApp) -> Option<Idle> {
    if tracked.references.iter().any(|reference| reference.uses_annotations) {
        return None;
    }
    let annotations = tracked.annotations();
    if let Some(resource) = tracked.entries().iter().find_map(|entry| entry.resource.as_ref()) {
        let passed_over = annotations.iter().filter(|(key, value)| !has_no_field(&annotations, key, value));
        let mut keys: Vec<_> = passed_over.map(|(key, _)| key.as_str()).collect();
        keys.sort_by_key(|key| *key != LIST);
        let first = keys.first()?;
        let cause = format!(
            "under `--rules-from resources` its rules come from the ImageUpdater {resource}, and {}",
            no_effect(&keys)
        );
        let remedy = "keep such settings in the ImageUpdater alone, or give its reference `useAnnotations: true`";
        let problem = Code::InvalidAnnotation.problem(cause, remedy);
        return Some(about(tracked, IdleKind::AnnotationsPassedOver, first, problem));
    }
    if let Some(list) = [LIST, CHART_LIST].into_iter().find(|list| annotations.contains_key(*list)) {
        let cause = format!("its `{list}` is passed over: rules come from ImageUpdaters, and none selects it");
        let remedy = "select it with `useAnnotations: true`, or give `--rules-from annotations`";
        let problem = Code::InvalidAnnotation.problem(cause, remedy);
        return Some(about(tracked, IdleKind::AnnotationsPassedOver, list, problem));
    }
    let settings = settings(&annotations);
    let first = settings.first()?;
    let cause = format!("no ImageUpdater selects it and it has no `{LIST}`, so {}", no_effect(&settings));
    let problem = Code::InvalidAnnotation.problem(cause, "select it in an ImageUpdater that lists its images");
    Some(about(tracked, IdleKind::NoImages, first, problem))
}

//! The faults of each kind of manifest, and their levels.

use super::mistakes::{Fault, Level};
use crate::locate;
use crate::model::Problem;
use crate::rules::{
    ApplicationSetTemplate, Finding, Idle, Resource, RuleEntry, TrackedApp, Upstreams, annotation_path,
};
use crate::yaml::KeyPath;

fn in_field(level: Level, (field, problem): (KeyPath, Problem)) -> Fault {
    Fault { level, annotation: None, fields: vec![field], problem }
}

/// `None` for a fault of a resource, which is told once, with the resource.
fn in_annotation(level: Level, finding: &Finding) -> Option<Fault> {
    let key = finding.annotation.as_ref()?;
    Some(Fault {
        level,
        annotation: Some(key.clone()),
        fields: vec![annotation_path(key)],
        problem: finding.problem.clone(),
    })
}

pub(super) fn of_application(tracked: &TrackedApp) -> Vec<Fault> {
    let mut faults = of_annotations(tracked);
    faults.extend(of_sources(tracked));
    faults
}

fn of_annotations(tracked: &TrackedApp) -> Vec<Fault> {
    let of_list = tracked.rules.as_ref().and_then(|rules| rules.as_ref().err());
    let of_rules = tracked.entries().iter().filter_map(|entry| entry.rule.as_ref().err()).flatten();
    let errors = of_rules.chain(of_list).filter_map(|finding| in_annotation(Level::Error, finding));
    let warnings = tracked.warnings.iter().filter_map(|finding| in_annotation(Level::Warning, finding));
    errors.chain(warnings).collect()
}

/// Those of the sources, and of each rule together with them.
fn of_sources(tracked: &TrackedApp) -> Vec<Fault> {
    if tracked.rules.is_none() {
        return Vec::new();
    }
    let app = match &tracked.app {
        Ok(app) => app,
        Err(problem) => return vec![in_field(Level::Error, (KeyPath::of(["spec"]), problem.clone()))],
    };
    let mut faults: Vec<_> = locate::lint(app).into_iter().map(|fault| in_field(Level::Error, fault)).collect();
    for rule in tracked.valid_rules() {
        for (key, problem) in locate::lint_rule(app, rule) {
            let fields = vec![annotation_path(&rule.annotation(key)), annotation_path(key)];
            faults.push(Fault { level: Level::Error, annotation: Some(key.to_owned()), fields, problem });
        }
    }
    faults
}

/// An upstream that is missing, not permitted, or in a circle.
pub(super) fn of_promotions(tracked: &TrackedApp, upstreams: &Upstreams) -> Vec<Fault> {
    const KEY: &str = "promote-from";
    let fault = |entry: &RuleEntry| {
        let (rule, problem) = (entry.rule.as_ref().ok()?, upstreams.of(tracked, entry).err()?);
        let fields = vec![annotation_path(&rule.annotation(KEY)), annotation_path(KEY)];
        Some(Fault { level: Level::Error, annotation: Some(KEY.to_owned()), fields, problem })
    };
    tracked.entries().iter().filter_map(fault).collect()
}

/// Those that are faults whatever the generators fill in. It `needs_list` unless a resource could give the images.
pub(super) fn of_template(template: &ApplicationSetTemplate, needs_list: bool) -> Vec<Fault> {
    let [mut faults, with_alternative] = [&template.tracked, &template.alternative]
        .map(|tracked| if template.has_open_sources { of_annotations(tracked) } else { of_application(tracked) });
    faults.retain(|fault| with_alternative.iter().any(|other| other.problem.cause == fault.problem.cause));
    faults.retain(|fault| fault.annotation.as_ref().is_none_or(|key| template.is_known(key)));
    if needs_list && let Some(finding) = template.missing_list() {
        faults.extend(in_annotation(Level::Warning, &finding));
    }
    faults
}

pub(super) fn of_resource(resource: &Resource) -> Vec<Fault> {
    let faults = resource.faults();
    let errors = faults.errors.into_iter().map(|fault| in_field(Level::Error, fault));
    errors.chain(faults.warnings.into_iter().map(|fault| in_field(Level::Warning, fault))).collect()
}

pub(super) fn of_idle(idle: &Idle) -> Fault {
    in_field(Level::Warning, (idle.field.clone(), idle.problem.clone()))
}

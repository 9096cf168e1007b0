//! The rules that resources give one Application.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::fields::{self, Owner};
use super::object::{ReferenceId, Resource};
use super::spec::{ApplicationRef, Image};
use crate::model::{Annotations, AppId, Code, Kind, PatternBudget};
use crate::rules::entry::RuleEntry;
use crate::rules::fields::Field;
use crate::rules::finding::Finding;
use crate::rules::image_list::{self, ListedImage, Reference};
use crate::rules::keys::{self, CHART_LIST, LIST};
use crate::rules::{annotations, groups, reader};

/// What the resources that select one Application ask for.
#[derive(Default)]
pub(in crate::rules) struct ResourceRules {
    pub entries: Vec<RuleEntry>,
    pub warnings: Vec<Finding>,
    /// Of those resources.
    pub fingerprints: Vec<u64>,
    pub references: Vec<ReferenceId>,
}

/// `own` are the Application's annotations.
pub(in crate::rules) fn rules_for(
    resources: &[Arc<Resource>],
    app: &AppId,
    labels: &BTreeMap<String, String>,
    own: &Annotations,
) -> ResourceRules {
    let (mut rules, mut budget) = (ResourceRules::default(), PatternBudget::default());
    for resource in resources {
        let Some((reference_id, reference)) = resource.reference_for(app, labels, own) else { continue };
        let entries = if reference.uses_annotations() {
            read_annotated(resource, reference, own, &mut rules.warnings)
        } else {
            let images = reference.images.iter().flatten();
            let mut entries: Vec<_> = images
                .map(|image| read_image(resource, reference, image, own, &mut budget, &mut rules.warnings))
                .collect();
            entries.extend(read_charts(resource, reference, own, &mut budget, &mut rules.warnings));
            entries
        };
        let id = Arc::new(resource.id.clone());
        rules.entries.extend(entries.into_iter().map(|entry| RuleEntry { resource: Some(id.clone()), ..entry }));
        rules.fingerprints.push(resource.fingerprint);
        rules.references.push(reference_id);
    }
    fail_images_of_two_resources(&mut rules.entries);
    groups::fail_mixed_strategies(&mut rules.entries);
    rules
}

pub(super) fn read_image(
    resource: &Resource,
    reference: &ApplicationRef,
    image: &Image,
    own: &Annotations,
    budget: &mut PatternBudget,
    warnings: &mut Vec<Finding>,
) -> RuleEntry {
    let alias = keys::alias_in_keys(&image.alias);
    let owner = Owner { resource: &resource.id, name: &alias };
    let fields = fields::of_image(resource, reference, image, own, owner);
    let origin = owner.origin("imageName");
    let mut read =
        |value| reader::entry(Kind::Image, Field { value, origin }, &fields, &resource.id.namespace, budget, warnings);
    match image_list::parse_reference(&image.alias, &image.name) {
        Reference::One(listed) => read(listed),
        Reference::Several(first) => {
            let finding = origin.finding("it lists several images", "give each an entry");
            RuleEntry { rule: Err(vec![finding]), ..read(first) }
        }
    }
}

/// Those of the Application's `chart-list`, or else of the resource's.
fn read_charts(
    resource: &Resource,
    reference: &ApplicationRef,
    own: &Annotations,
    budget: &mut PatternBudget,
    warnings: &mut Vec<Finding>,
) -> Vec<RuleEntry> {
    let annotations = if own.contains_key(CHART_LIST) { own } else { &resource.annotations };
    let listed = match annotations::listed(annotations, Kind::Chart, CHART_LIST) {
        Ok(listed) => listed,
        Err(finding) => return vec![RuleEntry::unusable(Kind::Chart, CHART_LIST, finding)],
    };
    let read = |chart: Field<'static, ListedImage>| {
        let fields = fields::of_chart(resource, reference, chart.value.alias.as_deref(), own);
        reader::entry(Kind::Chart, chart, &fields, &resource.id.namespace, budget, warnings)
    };
    listed.into_iter().map(read).collect()
}

/// The Application's annotations beat the resource's, of which only those count that the CRD has no field for.
fn read_annotated(
    resource: &Resource,
    reference: &ApplicationRef,
    own: &Annotations,
    warnings: &mut Vec<Finding>,
) -> Vec<RuleEntry> {
    let aliases = [own, &resource.annotations].map(annotations::aliases).concat();
    let mut merged = resource.annotations.clone();
    merged.retain(|key, value| {
        annotations::has_no_field(&resource.annotations, key, value) && keys::is_known(key, &aliases)
    });
    merged.extend(own.clone().into_iter().filter(|(key, value)| !leaves_the_applications(key, value)));
    let cosign_key = fields::cosign_key_of(resource, reference);
    let (rules, more_warnings) = annotations::read_with_key(&merged, resource.target_namespace(), cosign_key.as_ref());
    warnings.extend(more_warnings);
    match rules {
        None => Vec::new(),
        Some(Ok(entries)) => entries.into(),
        Some(Err(finding)) => {
            vec![RuleEntry::unusable(Kind::Image, LIST, finding)]
        }
    }
}

/// As in the incumbent's v1, these keys of an alias say nothing when they are empty. In its v0.18 they mean the default.
fn leaves_the_applications(key: &str, value: &str) -> bool {
    value.trim().is_empty()
        && [".update-strategy", ".allow-tags", ".pull-secret"].iter().any(|name| key.ends_with(name))
}

/// Nothing says which of two resources is right about an image.
fn fail_images_of_two_resources(entries: &mut [RuleEntry]) {
    let findings: Vec<_> = entries.iter().map(|entry| conflict(entry, entries)).collect();
    for (entry, finding) in entries.iter_mut().zip(findings) {
        if let Some(finding) = finding {
            entry.rule = Err(vec![finding]);
        }
    }
}

fn conflict(entry: &RuleEntry, all: &[RuleEntry]) -> Option<Finding> {
    let image = entry.rule.as_ref().ok()?.one_name()?;
    let own = entry.resource.as_ref()?;
    let other = all.iter().find(|other| other.resource != entry.resource && other.names(image))?;
    let other = other.resource.as_ref()?;
    let cause = format!("the ImageUpdaters {own} and {other} both claim {image} in this Application");
    let problem = Code::Conflict.problem(cause, "narrow the `namePattern` or the `images` of one");
    Some(Finding { annotation: Some(LIST.into()), problem })
}

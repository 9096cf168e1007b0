//! One image and its fields into a rule, whichever source they came from.

use std::fmt::Display;
use std::str::FromStr;

use super::entry::RuleEntry;
use super::fields::{Field, KeyFields, RuleFields, Text, is_true};
use super::finding::{Finding, Findings};
use super::image_list::ListedImage;
use super::{Keys, Rule, policies, write_back};
use crate::model::{CredentialSource, PatternBudget};

/// A Secret that is named without a namespace is in `namespace`.
pub(super) fn entry(
    image: Field<ListedImage>,
    fields: &RuleFields,
    namespace: &str,
    budget: &mut PatternBudget,
    warnings: &mut Vec<Finding>,
) -> RuleEntry {
    let mut findings = Findings::new(warnings);
    let rule = match rule(&image, fields, namespace, budget, &mut findings) {
        Some(rule) if findings.errors.is_empty() => Ok(rule),
        _ => Err(findings.errors),
    };
    RuleEntry { alias: image.value.alias, spelled: image.value.name, group: owned(fields.group), resource: None, rule }
}

/// Reads every field even after an error, so that `check` can list them all.
fn rule(
    image: &Field<ListedImage>,
    fields: &RuleFields,
    namespace: &str,
    budget: &mut PatternBudget,
    findings: &mut Findings,
) -> Option<Rule> {
    let name = findings.accept(image.origin, image.value.name.parse(), "correct it");
    let policy = policies::policy(image, fields, budget, findings);
    let holds = policies::holds(fields, findings);
    let cosign_key = fields.cosign_key.as_ref().and_then(|key| policies::cosign_key(key, findings));
    let force = is_true(fields.force_update.as_ref(), findings);
    let pull_secret = fields.pull_secret.and_then(|text| pull_secret(text, findings));
    let helm = keys(&fields.helm, findings);
    let plugin = keys(&fields.plugin, findings);
    let method = write_back::method(fields, namespace, findings);
    Some(Rule {
        alias: image.value.alias.clone(),
        image: name?,
        policy: policy?,
        holds,
        cosign_key: cosign_key.map(Box::new),
        force,
        pull_secret: pull_secret.map(Box::new),
        source: owned(fields.source),
        helm,
        plugin,
        kustomize_name: owned(fields.kustomize_name),
        method,
    })
}

fn owned(text: Option<Text>) -> Option<String> {
    text.map(|text| text.value.to_owned())
}

fn keys<K: FromStr<Err: Display>>(fields: &KeyFields, findings: &mut Findings) -> Keys<K> {
    let [name, tag, spec] = [fields.name, fields.tag, fields.spec].map(|text| text?.parse(findings));
    if spec.is_some() { Keys { name: None, tag: None, spec } } else { Keys { name, tag, spec } }
}

/// The value is not repeated in the message: it could be a password that was put here by mistake.
fn pull_secret(text: Text, findings: &mut Findings) -> Option<CredentialSource> {
    let source = CredentialSource::parse(text.value);
    if source.is_none() {
        let remedy = format!("use {}; a cloud's identity is set in registries.conf", CredentialSource::FORMS);
        findings.reject(text.origin, "it names no source of credentials", remedy);
    }
    source
}

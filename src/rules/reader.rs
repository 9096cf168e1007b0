//! One image and its fields into a rule, whichever source they came from.

use std::fmt::Display;
use std::str::FromStr;

use super::entry::RuleEntry;
use super::fields::{Field, KeyFields, RuleFields, Text, is_true};
use super::finding::{Finding, Findings};
use super::image_list::ListedImage;
use super::promotion::promotion;
use super::rollback::rollback;
use super::rule::{Method, RuleName};
use super::target::WriteBackTarget;
use super::wildcard::Wildcard;
use super::{Keys, Rule, policies, write_back};
use crate::model::{CredentialSource, Invalid, Kind, Name, PatternBudget, SkipList};
use crate::yaml::KeyPath;

/// A Secret that is named without a namespace is in `namespace`.
pub(super) fn entry(
    kind: Kind,
    image: Field<ListedImage>,
    fields: &RuleFields,
    namespace: &str,
    budget: &mut PatternBudget,
    warnings: &mut Vec<Finding>,
) -> RuleEntry {
    let mut findings = Findings::new(warnings);
    let rule = match rule(kind, &image, fields, namespace, budget, &mut findings) {
        Some(rule) if findings.errors.is_empty() => Ok(rule),
        _ => Err(findings.errors),
    };
    RuleEntry {
        kind,
        alias: image.value.alias,
        spelled: image.value.name,
        group: owned(fields.group),
        resource: None,
        rule,
    }
}

/// Reads every field even after an error, so that `check` can list them all.
fn rule(
    kind: Kind,
    image: &Field<ListedImage>,
    fields: &RuleFields,
    namespace: &str,
    budget: &mut PatternBudget,
    findings: &mut Findings,
) -> Option<Rule> {
    let name = findings.accept(image.origin, name(kind, &image.value.name), "correct it");
    let policy = policies::policy(kind, image, fields, budget, findings);
    let holds = policies::holds(fields, findings);
    let promotion = promotion(fields, findings).map(Box::new);
    let rollback = rollback(fields, findings).map(Box::new);
    // It is read from the Application when a version is chosen.
    fields.skip.and_then(|text| text.parse::<SkipList>(findings));
    let cosign_key = fields.cosign_key.as_ref().and_then(|key| policies::cosign_key(key, findings));
    let force = is_true(fields.force_update.as_ref(), findings);
    let pull_secret = fields.pull_secret.and_then(|text| pull_secret(text, findings));
    let helm = keys(&fields.helm, findings);
    let plugin = keys(&fields.plugin, findings);
    let automerge = write_back::automerge(fields, findings);
    let method = write_back::method(fields, namespace, findings);
    let chart_key = if kind == Kind::Chart { chart_key(fields, &method, findings) } else { None };
    if Wildcard::is_in(&image.value.name) {
        reject_keys(fields, findings);
    }
    Some(Rule {
        alias: image.value.alias.clone(),
        name: name?,
        is_matched: false,
        unmanaged: None,
        chart_key,
        policy: policy?,
        holds,
        promotion,
        rollback,
        automerge,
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

fn name(kind: Kind, text: &str) -> Result<RuleName, Invalid> {
    match kind {
        _ if Wildcard::is_in(text) => Wildcard::new(text, kind).map(|_| RuleName::Wildcard(kind)),
        Kind::Image => Ok(RuleName::One(Name::Image(text.parse()?))),
        Kind::Chart => Name::of_chart(text).map(RuleName::One).ok_or_else(|| {
            Invalid::new(
                text,
                "is not a chart's name, as it stands in the source or the dependency (with no repository)",
            )
        }),
    }
}

/// A key holds one version, so it cannot be that of all that a wildcard matches.
fn reject_keys(fields: &RuleFields, findings: &mut Findings) {
    let (helm, plugin) = (&fields.helm, &fields.plugin);
    let own = [helm.name, helm.tag, helm.spec, fields.kustomize_name, fields.chart_version];
    // The plugin's keys may be the whole Application's, and are then for its other images.
    let of_alias =
        [plugin.name, plugin.tag, plugin.spec].into_iter().flatten().filter(|text| !text.origin.is_application_wide());
    for text in own.into_iter().flatten().chain(of_alias) {
        findings.reject(
            text.origin,
            "a wildcard finds its own keys",
            "give that image or chart an entry with its name",
        );
    }
}

/// A chart is written where it is pinned, or at a key of a file. That takes the key, the file and the repository.
fn chart_key(fields: &RuleFields, method: &Method, findings: &mut Findings) -> Option<KeyPath> {
    let Method::Git(git) = method else {
        if let Some(key) = fields.chart_version {
            findings.reject(key.origin, "the method `argocd` writes no file", "set `write-back-method: git`");
        }
        return None;
    };
    let remedy = "give `<alias>.helm.chart-version`, `<alias>.write-back-target: helmvalues:/PATH` and `git-repository` together";
    match (fields.chart_version, &git.target) {
        (Some(key), WriteBackTarget::HelmValues(Some(_))) if fields.git_repository.is_some() => {
            return key.parse(findings);
        }
        (Some(key), _) => {
            findings.reject(key.origin, "it is not said in which file and repository this key is", remedy)
        }
        (None, WriteBackTarget::Inferred | WriteBackTarget::Application(_)) => {}
        (None, WriteBackTarget::HelmValues(_)) => findings.reject(
            fields.write_back_target?.origin,
            "it is not said which key holds the chart's version",
            remedy,
        ),
        (None, _) => {
            findings.reject(fields.write_back_target?.origin, "a chart is written where it is pinned", "remove it")
        }
    }
    None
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

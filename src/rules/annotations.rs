//! Annotations as a source of rules.

use super::entry::{RuleEntry, Rules};
use super::fields::{Field, NO_PUBLIC_KEY, RuleFields, Text, Typed, not_understood};
use super::finding::{Finding, Findings, ValueOrigin};
use super::holds::Holds;
use super::image_list::ListedImage;
use super::keys::{self, CHART_LIST, LIST, LISTS, Reach};
use super::target::WriteBackTarget;
use super::{groups, image_list, policies, promotion, reader, suggestion};
use crate::model::{Annotations, CredentialSource, ForgeKind, Kind, PatternBudget};

/// Of one list.
const MAX_ENTRIES: usize = 1000;

/// What is said of the whole Application. It protects its files even if it lists no image, and in doubt it does.
pub fn holds(annotations: &Annotations) -> Holds {
    let mut fields = RuleFields::default();
    fill(&mut fields, Kind::Image, None, annotations.iter());
    let mut warnings = Vec::new();
    let mut findings = Findings::new(&mut warnings);
    let holds = policies::holds(&fields, &mut findings);
    Holds { paused: holds.paused || !findings.errors.is_empty(), ..holds }
}

/// Those of both lists, as they stand in keys.
pub(super) fn aliases(annotations: &Annotations) -> Vec<String> {
    LISTS.iter().flat_map(|(_, list)| aliases_in(annotations, list)).collect()
}

fn aliases_in(annotations: &Annotations, list: &str) -> Vec<String> {
    let listed = annotations.get(list).into_iter().flat_map(|text| image_list::parse(text));
    listed.filter_map(|listed| listed.alias.as_deref().map(keys::alias_in_keys)).collect()
}

/// Whether a resource's CRD has no field for this one of `annotations`, as for all that is said of a chart.
pub(super) fn has_no_field(annotations: &Annotations, key: &str, value: &str) -> bool {
    keys::is_own(key, value)
        || keys::alias_of(key)
            .is_some_and(|alias| aliases_in(annotations, CHART_LIST).iter().any(|known| known == alias))
}

pub(super) fn has_list(annotations: &Annotations) -> bool {
    LISTS.iter().any(|(_, list)| annotations.contains_key(*list))
}

/// The rules, if there is a list, and the warnings.
pub(super) fn read(annotations: &Annotations, namespace: &str) -> (Option<Rules>, Vec<Finding>) {
    read_with_key(annotations, namespace, None)
}

/// As [`read`], but `cosign_key`, if there is one, replaces what the annotations say.
pub(super) fn read_with_key(
    annotations: &Annotations,
    namespace: &str,
    cosign_key: Option<&Typed<CredentialSource>>,
) -> (Option<Rules>, Vec<Finding>) {
    let mut warnings = unknown_keys(annotations);
    if !has_list(annotations) {
        return (None, warnings);
    }
    warnings.extend(keys_of_the_other_kind(annotations));
    if annotations.contains_key("soak") && !annotations.keys().any(|key| key.ends_with("promote-from")) {
        warnings.push(promotion::soak_alone(ValueOrigin::Annotation("soak")));
    }
    let mut entries = Vec::new();
    for (kind, list) in LISTS {
        let listed = ListReader { annotations, namespace, cosign_key, kind, list }.entries(&mut warnings);
        match listed {
            Ok(listed) => entries.extend(listed),
            // The other list still counts.
            Err(finding) if annotations.contains_key(LIST) && annotations.contains_key(CHART_LIST) => {
                entries.push(RuleEntry::unusable(kind, list, finding))
            }
            Err(finding) => return (Some(Err(finding)), warnings),
        }
    }
    groups::fail_mixed_strategies(&mut entries);
    (Some(Ok(entries.into())), warnings)
}

struct ListReader<'a> {
    annotations: &'a Annotations,
    namespace: &'a str,
    cosign_key: Option<&'a Typed<'a, CredentialSource>>,
    kind: Kind,
    list: &'static str,
}

impl ListReader<'_> {
    fn entries(&self, warnings: &mut Vec<Finding>) -> Result<Vec<RuleEntry>, Finding> {
        let Self { annotations, namespace, kind, list, .. } = *self;
        let general: Vec<_> = annotations.iter().filter(|(key, _)| keys::reach(key).is_some()).collect();
        let mut budget = PatternBudget::default();
        let read = |listed: Field<ListedImage>| {
            let (mut fields, alias) = (RuleFields::default(), listed.value.alias.as_deref());
            let prefix = keys::alias_in_keys(alias.unwrap_or_default()) + ".";
            let own = annotations.range(prefix.clone()..).take_while(|(key, _)| key.starts_with(&prefix));
            fill(&mut fields, kind, alias, general.iter().copied().chain(own));
            if let (Some(key), Kind::Image) = (self.cosign_key, kind) {
                fields.cosign_key = Some(key.clone());
            }
            reader::entry(kind, listed, &fields, namespace, &mut budget, warnings)
        };
        Ok(listed(annotations, kind, list)?.into_iter().map(read).collect())
    }
}

/// What one list names. It is nothing if the annotation is absent.
pub(super) fn listed(
    annotations: &Annotations,
    kind: Kind,
    list: &'static str,
) -> Result<Vec<Field<'static, ListedImage>>, Finding> {
    let Some(text) = annotations.get(list) else { return Ok(Vec::new()) };
    let (origin, listed) = (ValueOrigin::Annotation(list), image_list::parse(text));
    if listed.is_empty() {
        return Err(image_list::lists_nothing(origin, kind));
    }
    if listed.len() > MAX_ENTRIES {
        return Err(origin.finding(format!("it lists more than {MAX_ENTRIES} {kind}s"), "split the Application"));
    }
    Ok(listed.into_iter().map(|value| Field { value, origin }).collect())
}

/// Keys of an alias that say nothing of what it stands for.
fn keys_of_the_other_kind(annotations: &Annotations) -> Vec<Finding> {
    if !annotations.keys().any(|key| key == CHART_LIST || key.ends_with(".helm.chart-version")) {
        return Vec::new();
    }
    let aliases = LISTS.map(|(kind, list)| (kind, aliases_in(annotations, list)));
    let warning = |key: &String| {
        let alias = keys::alias_of(key)?;
        let mut kinds =
            aliases.iter().filter(|(_, known)| known.iter().any(|known| known == alias)).map(|(kind, _)| *kind);
        let kind = kinds.clone().next()?;
        let has_effect = kinds.any(|kind| keys::applies_to(kind, &key[alias.len() + 1..], true));
        (!has_effect).then(|| {
            ValueOrigin::Annotation(key).finding(format!("it has no effect on the {kind} `{alias}`"), "remove it")
        })
    };
    annotations.keys().filter_map(warning).collect()
}

fn unknown_keys(annotations: &Annotations) -> Vec<Finding> {
    // With no list, it is the list that is missing, and no alias is wrong.
    let mut aliases = aliases(annotations);
    if !has_list(annotations) {
        aliases.extend(annotations.keys().filter_map(|key| keys::alias_of(key)).map(str::to_owned));
    }
    let warning = |key: &String| {
        ValueOrigin::Annotation(key).finding("it is unknown and has no effect", suggestion::remedy(key, &aliases))
    };
    annotations.keys().filter(|key| !keys::is_known(key, &aliases)).map(warning).collect()
}

/// Sets the fields that these annotations give for one image or, with no alias, for the whole Application.
///
/// The image's own key replaces the Application's, even when it is empty. Of two equal keys the later counts.
pub(super) fn fill<'a>(
    fields: &mut RuleFields<'a>,
    kind: Kind,
    alias: Option<&str>,
    annotations: impl Iterator<Item = (&'a String, &'a String)> + Clone,
) {
    for (key, value) in annotations.clone() {
        // An Application has one manifest, so a target that names it holds for its charts too.
        let names_manifest = || {
            key == "write-back-target" && matches!(WriteBackTarget::parse(value), Some(WriteBackTarget::Application(_)))
        };
        if matches!(keys::reach(key), Some(Reach::Application | Reach::Both))
            && (keys::applies_to(kind, key, false) || names_manifest())
        {
            set(fields, key, value, ValueOrigin::Annotation(key));
        }
    }
    let Some(alias) = alias else { return };
    let prefix = keys::alias_in_keys(alias) + ".";
    for (key, value) in annotations {
        if let Some(name) = key.strip_prefix(&prefix)
            && matches!(keys::reach(name), Some(Reach::Image | Reach::Both))
            && keys::applies_to(kind, name, true)
        {
            set(fields, name, value, ValueOrigin::Annotation(key));
        }
    }
}

fn set<'a>(fields: &mut RuleFields<'a>, name: &str, value: &'a str, origin: ValueOrigin<'a>) {
    let text = Field::text(value, origin);
    match name {
        "update-strategy" => fields.update_strategy = text,
        "update-level" => fields.update_level = text,
        "allow-tags" => fields.allow_tags = text,
        "tag-match" => fields.tag_match = text,
        "extract" => fields.extract = text,
        "ignore-tags" => fields.ignore_tags = Field::filters([value], origin),
        "platforms" => fields.platforms = Field::separated([value], origin),
        "pin-digest" => fields.pin_digest = text.map(boolean),
        "min-age" => fields.min_age = text,
        "verify.cosign-key" => fields.cosign_key = text.map(public_key),
        "group" => fields.group = text,
        "promote-from" => {
            // Only an alias can turn promotion off with an empty value. Otherwise a template has failed to fill it in.
            let empty = origin.is_application_wide().then_some(Field { value: Vec::new(), origin });
            fields.promote_from = Field::separated([value], origin).or(empty);
        }
        "soak" => fields.soak = text,
        "pull-request-automerge" => fields.pull_request_automerge = text,
        "rollback-after" => fields.rollback_after = text,
        "rollback-window" => fields.rollback_window = text,
        "rollback-on" => fields.rollback_on = Field::separated([value], origin),
        "skip" => fields.skip = text,
        "last-update" => fields.last_update = text,
        "paused" => fields.paused = text.map(boolean),
        "update-window" => fields.update_window = text,
        "update-window-timezone" => fields.update_window_timezone = text,
        "force-update" => fields.force_update = text.map(boolean),
        "pull-secret" => fields.pull_secret = text,
        "source" => fields.source = text,
        "helm.image-name" => fields.helm.name = text,
        "helm.image-tag" => fields.helm.tag = text,
        "helm.image-spec" => fields.helm.spec = text,
        "plugin.image-name" => fields.plugin.name = text,
        "plugin.image-tag" => fields.plugin.tag = text,
        "plugin.image-spec" => fields.plugin.spec = text,
        "kustomize.image-name" => fields.kustomize_name = text,
        "helm.chart-version" => fields.chart_version = text,
        "write-back-method" => fields.write_back_method = text,
        "write-back-target" => fields.write_back_target = text,
        "git-repository" => fields.git_repository = text,
        "git-branch" => fields.git_branch = text,
        "pull-request" => fields.pull_request = text.map(forge),
        "pull-request-labels" => fields.pull_request_labels = Field::separated([value], origin),
        // The lists say what there is, and are no settings of one entry.
        _ => {}
    }
}

fn boolean(text: Text) -> Typed<bool> {
    let value = match text.value.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" | "yes" => Ok(true),
        "false" | "f" | "0" | "no" => Ok(false),
        _ => Err(not_understood(text.value)),
    };
    Field { value, origin: text.origin }
}

fn forge(text: Text) -> Typed<ForgeKind> {
    let value = match text.value.to_ascii_lowercase().as_str() {
        "github" => Ok(ForgeKind::GitHub),
        "gitlab" => Ok(ForgeKind::GitLab),
        "gitea" | "forgejo" => Ok(ForgeKind::Gitea),
        _ => Err(not_understood(text.value)),
    };
    Field { value, origin: text.origin }
}

fn public_key(text: Text) -> Typed<CredentialSource> {
    let value = match CredentialSource::parse(text.value) {
        Some(source @ (CredentialSource::Secret(..) | CredentialSource::Env(_))) => Ok(source),
        _ => Err(NO_PUBLIC_KEY.to_owned()),
    };
    Field { value, origin: text.origin }
}

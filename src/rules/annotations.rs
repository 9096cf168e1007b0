//! Annotations as a source of rules.

use super::entry::Rules;
use super::fields::{Field, NO_PUBLIC_KEY, RuleFields, Text, Typed, not_understood};
use super::finding::{Finding, Findings, ValueOrigin};
use super::holds::Holds;
use super::keys::{self, LIST, Reach};
use super::{groups, image_list, policies, reader, suggestion};
use crate::model::{Annotations, CredentialSource, ForgeKind, PatternBudget};

/// Of one Application.
const MAX_IMAGES: usize = 1000;

/// What is said of the whole Application. It protects its files even if it lists no image, and in doubt it does.
pub(super) fn holds(annotations: &Annotations) -> Holds {
    let mut fields = RuleFields::default();
    fill(&mut fields, None, annotations.iter());
    let mut warnings = Vec::new();
    let mut findings = Findings::new(&mut warnings);
    let holds = policies::holds(&fields, &mut findings);
    Holds { paused: holds.paused || !findings.errors.is_empty(), ..holds }
}

/// Those of `image-list`, as they stand in keys.
pub(super) fn aliases(annotations: &Annotations) -> Vec<String> {
    let images = annotations.get(LIST).into_iter().flat_map(|list| image_list::parse(list));
    images.filter_map(|image| image.alias.as_deref().map(keys::alias_in_keys)).collect()
}

/// The rules, if there is an `image-list`, and the warnings.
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
    let Some(list) = annotations.get(LIST) else { return (None, warnings) };
    let origin = ValueOrigin::Annotation(LIST);
    let images = image_list::parse(list);
    if images.is_empty() {
        return (Some(Err(image_list::lists_no_image(origin))), warnings);
    }
    if images.len() > MAX_IMAGES {
        let finding = origin.finding(format!("it lists more than {MAX_IMAGES} images"), "split the Application");
        return (Some(Err(finding)), warnings);
    }
    let (mut entries, mut budget) = (Vec::with_capacity(images.len()), PatternBudget::default());
    let general: Vec<_> = annotations.iter().filter(|(key, _)| keys::reach(key).is_some()).collect();
    for image in images {
        let mut fields = RuleFields::default();
        let prefix = keys::alias_in_keys(image.alias.as_deref().unwrap_or_default()) + ".";
        let own = annotations.range(prefix.clone()..).take_while(|(key, _)| key.starts_with(&prefix));
        fill(&mut fields, image.alias.as_deref(), general.iter().copied().chain(own));
        if let Some(key) = cosign_key {
            fields.cosign_key = Some(key.clone());
        }
        entries.push(reader::entry(Field { value: image, origin }, &fields, namespace, &mut budget, &mut warnings));
    }
    groups::fail_mixed_strategies(&mut entries);
    (Some(Ok(entries.into())), warnings)
}

fn unknown_keys(annotations: &Annotations) -> Vec<Finding> {
    // With no list, it is the list that is missing, and no alias is wrong.
    let mut aliases = aliases(annotations);
    if !annotations.contains_key(LIST) {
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
    alias: Option<&str>,
    annotations: impl Iterator<Item = (&'a String, &'a String)> + Clone,
) {
    for (key, value) in annotations.clone() {
        if matches!(keys::reach(key), Some(Reach::Application | Reach::Both)) {
            set(fields, key, value, ValueOrigin::Annotation(key));
        }
    }
    let Some(alias) = alias else { return };
    let prefix = keys::alias_in_keys(alias) + ".";
    for (key, value) in annotations {
        if let Some(name) = key.strip_prefix(&prefix)
            && matches!(keys::reach(name), Some(Reach::Image | Reach::Both))
        {
            set(fields, name, value, ValueOrigin::Annotation(key));
        }
    }
}

fn set<'a>(fields: &mut RuleFields<'a>, name: &str, value: &'a str, origin: ValueOrigin<'a>) {
    let text = Field::text(value, origin);
    match name {
        "update-strategy" => fields.update_strategy = text,
        "allow-tags" => fields.allow_tags = text,
        "tag-match" => fields.tag_match = text,
        "extract" => fields.extract = text,
        "ignore-tags" => fields.ignore_tags = Field::filters([value], origin),
        "platforms" => fields.platforms = Field::separated([value], origin),
        "pin-digest" => fields.pin_digest = text.map(boolean),
        "min-age" => fields.min_age = text,
        "verify.cosign-key" => fields.cosign_key = text.map(public_key),
        "group" => fields.group = text,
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
        "write-back-method" => fields.write_back_method = text,
        "write-back-target" => fields.write_back_target = text,
        "git-repository" => fields.git_repository = text,
        "git-branch" => fields.git_branch = text,
        "pull-request" => fields.pull_request = text.map(forge),
        "pull-request-labels" => fields.pull_request_labels = Field::separated([value], origin),
        // `image-list` says which images there are, and is no setting of one.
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

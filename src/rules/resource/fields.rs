//! A resource's fields, and the annotations that count beside them, as the settings of one image.

use super::object::Resource;
use super::spec::{
    ApplicationRef, Image, Keys, PullRequest, SecretKey, Targets, UpdateSettings, Verification, WriteBack,
};
use crate::model::{Annotations, AppId, CredentialSource, ForgeKind, Kind, SecretName, split_reference};
use crate::rules::fields::{Field, KeyFields, List, NO_PUBLIC_KEY, RuleFields, Text, Typed, not_understood};
use crate::rules::finding::ValueOrigin;
use crate::rules::wildcard::Wildcard;
use crate::rules::{annotations, keys};

/// The image or the reference whose fields are read, as messages name it.
#[derive(Clone, Copy)]
pub(super) struct Owner<'a> {
    pub resource: &'a AppId,
    pub name: &'a str,
}

/// `own` are the Application's annotations, which beat the resource's. Only those that the CRD has no field for count.
pub(super) fn of_image<'a>(
    resource: &'a Resource,
    reference: &'a ApplicationRef,
    image: &'a Image,
    own: &'a Annotations,
    owner: Owner<'a>,
) -> RuleFields<'a> {
    let spec = &resource.spec;
    let mut fields = RuleFields::default();

    // An annotation may replace these. Each level replaces the one before it.
    let settings = [&spec.common_update_settings, &reference.common_update_settings, &image.common_update_settings];
    for settings in settings.into_iter().flatten() {
        owner.set_update_settings(&mut fields, settings);
    }
    let write_backs = [&spec.write_back_config, &reference.write_back_config].into_iter().flatten();
    for write_back in write_backs.clone() {
        owner.set_write_back(&mut fields, write_back);
    }

    let counted = resource.annotations.iter().chain(own).filter(|(key, value)| keys::is_own(key, value));
    // The first CRDs fill in `semver` wherever there are settings, so that word cannot lift a wildcard's limits.
    if Wildcard::is_in(split_reference(&image.name).0) {
        fields.update_strategy.take_if(|strategy| strategy.value == "semver");
    }
    annotations::fill(&mut fields, Kind::Image, Some(image.alias.trim()), counted);

    // No annotation may replace these, or switch them off.
    if let Some(request) = write_backs.rev().find_map(|config| config.git_config.as_ref()?.pull_request.as_ref()) {
        owner.set_pull_request(&mut fields, request);
    }
    let verifications = [&spec.images_verification, &reference.images_verification, &image.images_verification];
    if let Some(key) = owner.cosign_key(&verifications) {
        fields.cosign_key = Some(key);
    }
    if let Some(targets) = &image.manifest_targets {
        owner.set_targets(&mut fields, targets);
    }
    fields
}

/// A chart of `chart-list`, which the CRD has no field for. It is written as the reference's images are.
pub(super) fn of_chart<'a>(
    resource: &'a Resource,
    reference: &'a ApplicationRef,
    alias: Option<&str>,
    own: &'a Annotations,
) -> RuleFields<'a> {
    let owner = Owner { resource: &resource.id, name: &reference.name_pattern };
    let mut fields = RuleFields::default();
    let write_backs = [&resource.spec.write_back_config, &reference.write_back_config].into_iter().flatten();
    for write_back in write_backs.clone() {
        owner.set_write_back(&mut fields, write_back);
    }
    fields.write_back_target.take_if(|target| !target.value.starts_with("application"));
    // No field can say which versions of a chart are allowed.
    let counts = |(key, value): &(&String, &String)| keys::is_own(key, value) || keys::alias_of(key).is_some();
    annotations::fill(&mut fields, Kind::Chart, alias, resource.annotations.iter().chain(own).filter(counts));
    if let Some(request) = write_backs.rev().find_map(|config| config.git_config.as_ref()?.pull_request.as_ref()) {
        owner.set_pull_request(&mut fields, request);
    }
    fields
}

/// The one setting that a reference with `useAnnotations` takes from the resource.
pub(super) fn cosign_key_of<'a>(
    resource: &'a Resource,
    reference: &'a ApplicationRef,
) -> Option<Typed<'a, CredentialSource>> {
    let owner = Owner { resource: &resource.id, name: &reference.name_pattern };
    owner.cosign_key(&[&resource.spec.images_verification, &reference.images_verification])
}

impl<'a> Owner<'a> {
    pub(super) fn origin(self, field: &'static str) -> ValueOrigin<'a> {
        ValueOrigin::ResourceField { resource: self.resource, owner: self.name, field }
    }

    /// A value that is given replaces the earlier one, even when it is empty.
    fn set_text(self, target: &mut Option<Text<'a>>, field: &'static str, given: Option<&'a str>) {
        if let Some(value) = given {
            *target = Field::text(value, self.origin(field));
        }
    }

    fn set_list(self, target: &mut Option<List<'a>>, field: &'static str, given: Option<&'a [String]>) {
        if let Some(items) = given {
            *target = Field::list(items.iter().map(String::as_str), self.origin(field));
        }
    }

    fn set_update_settings(self, fields: &mut RuleFields<'a>, settings: &'a UpdateSettings) {
        self.set_text(&mut fields.update_strategy, "updateStrategy", settings.update_strategy.as_deref());
        self.set_text(&mut fields.allow_tags, "allowTags", settings.allow_tags.as_deref());
        self.set_text(&mut fields.pull_secret, "pullSecret", settings.pull_secret.as_deref());
        self.set_list(&mut fields.ignore_tags, "ignoreTags", settings.ignore_tags.as_deref());
        self.set_list(&mut fields.platforms, "platforms", settings.platforms.as_deref());
        if let Some(force) = settings.force_update {
            fields.force_update = Some(Field { value: Ok(force), origin: self.origin("forceUpdate") });
        }
    }

    fn set_write_back(self, fields: &mut RuleFields<'a>, config: &'a WriteBack) {
        self.set_text(&mut fields.write_back_method, "writeBackConfig.method", config.method.as_deref());
        let Some(git) = &config.git_config else { return };
        self.set_text(&mut fields.git_repository, "gitConfig.repository", git.repository.as_deref());
        self.set_text(&mut fields.git_branch, "gitConfig.branch", git.branch.as_deref());
        self.set_text(&mut fields.write_back_target, "gitConfig.writeBackTarget", git.write_back_target.as_deref());
    }

    /// A block that names no host is an error: to pass over it would push without a review.
    fn set_pull_request(self, fields: &mut RuleFields<'a>, request: &'a PullRequest) {
        let hosts = [
            ("github", ForgeKind::GitHub, &request.github),
            ("gitlab", ForgeKind::GitLab, &request.gitlab),
            ("gitea", ForgeKind::Gitea, &request.gitea),
        ];
        let given = hosts.into_iter().filter(|(_, _, block)| block.is_some());
        let (names, kinds): (Vec<_>, Vec<_>) = given.map(|(name, kind, _)| (name, kind)).unzip();
        let value = match kinds[..] {
            [kind] => Ok(kind),
            [] => Err("it names no host".to_owned()),
            _ => Err(not_understood(&names.join(" and "))),
        };
        fields.pull_request = Some(Field { value, origin: self.origin("gitConfig.pullRequest") });
        let labels = request.labels.iter().flatten().map(String::as_str);
        fields.pull_request_labels = Field::list(labels, self.origin("pullRequest.labels"));
    }

    fn set_targets(self, fields: &mut RuleFields<'a>, targets: &'a Targets) {
        if let Some(rename) = &targets.kustomize {
            fields.kustomize_name = Field::text(&rename.name, self.origin("kustomize.name"));
        }
        if let Some(keys) = &targets.helm {
            self.set_keys(&mut fields.helm, ["helm.name", "helm.tag", "helm.spec"], keys);
        }
        if let Some(keys) = &targets.plugin {
            self.set_keys(&mut fields.plugin, ["plugin.name", "plugin.tag", "plugin.spec"], keys);
        }
    }

    fn set_keys(self, fields: &mut KeyFields<'a>, [name, tag, spec]: [&'static str; 3], keys: &'a Keys) {
        self.set_text(&mut fields.name, name, keys.name.as_deref());
        self.set_text(&mut fields.tag, tag, keys.tag.as_deref());
        self.set_text(&mut fields.spec, spec, keys.spec.as_deref());
    }

    /// The last of `levels` says whether to verify, and the last that has a key says with which.
    fn cosign_key(self, levels: &[&Option<Verification>]) -> Option<Typed<'a, CredentialSource>> {
        let mut innermost_first = levels.iter().rev().copied().flatten().peekable();
        if innermost_first.peek()?.enabled == Some(false) {
            return None;
        }
        let key = innermost_first.find_map(|verification| verification.cosign_key.as_ref());
        let value = key.and_then(|key| self.secret(key)).ok_or_else(|| NO_PUBLIC_KEY.to_owned());
        Some(Field { value, origin: self.origin("imagesVerification") })
    }

    /// A name such as `other/key` must not reach into another namespace.
    fn secret(self, given: &SecretKey) -> Option<CredentialSource> {
        let key = given.key.trim_end();
        if key.is_empty() || given.secret_name.contains('/') {
            return None;
        }
        let name = SecretName::parse(&given.secret_name, Some(&self.resource.namespace))?;
        Some(CredentialSource::Secret(name, key.to_owned()))
    }
}

//! A resource's fields as the annotations that mean the same, so that one reader types both.

use super::spec::{ApplicationRef, Image, Spec, UpdateSettings, Verification, WriteBack};
use crate::model::Annotations;

/// Each annotation that a field becomes, and that field.
pub(super) const FIELDS: [(&str, &str); 19] = [
    ("image-list", "imageName"),
    ("update-strategy", "updateStrategy"),
    ("force-update", "forceUpdate"),
    ("allow-tags", "allowTags"),
    ("ignore-tags", "ignoreTags"),
    ("pull-secret", "pullSecret"),
    ("platforms", "platforms"),
    ("write-back-method", "writeBackConfig.method"),
    ("git-repository", "gitConfig.repository"),
    ("git-branch", "gitConfig.branch"),
    ("write-back-target", "gitConfig.writeBackTarget"),
    ("pull-request", "gitConfig.pullRequest"),
    ("pull-request-labels", "pullRequest.labels"),
    ("helm.image-name", "helm.name"),
    ("helm.image-tag", "helm.tag"),
    ("helm.image-spec", "helm.spec"),
    ("kustomize.image-name", "kustomize.name"),
    ("plugin.image-name", "plugin.name"),
    ("verify.cosign-key", "imagesVerification"),
];

fn put(annotations: &mut Annotations, prefix: &str, pairs: impl IntoIterator<Item = (&'static str, Option<String>)>) {
    annotations.extend(pairs.into_iter().filter_map(|(key, value)| Some((format!("{prefix}{key}"), value?))));
}

fn update_settings(settings: &UpdateSettings) -> [(&'static str, Option<String>); 6] {
    let list = |items: &Option<Vec<String>>| items.as_ref().map(|items| items.join(","));
    [
        ("update-strategy", settings.update_strategy.clone()),
        ("force-update", settings.force_update.map(|force| force.to_string())),
        ("allow-tags", settings.allow_tags.clone()),
        ("ignore-tags", list(&settings.ignore_tags)),
        ("pull-secret", settings.pull_secret.clone()),
        ("platforms", list(&settings.platforms)),
    ]
}

fn write_back(annotations: &mut Annotations, own: &str, config: &WriteBack) {
    put(annotations, "", [("write-back-method", config.method.clone())]);
    let Some(git) = &config.git_config else { return };
    let target = git.write_back_target.clone();
    put(
        annotations,
        "",
        [("git-repository", git.repository.clone()), ("git-branch", git.branch.clone()), ("write-back-target", target)],
    );
    let Some(request) = &git.pull_request else { return };
    let hosts = [("github", &request.github), ("gitlab", &request.gitlab), ("gitea", &request.gitea)];
    let hosts: Vec<_> = hosts.iter().filter(|(_, given)| given.is_some()).map(|(name, _)| *name).collect();
    // Never empty, which would mean to push without a review.
    let host = if hosts.is_empty() { "no host".to_owned() } else { hosts.join(" and ") };
    let labels = request.labels.as_deref().unwrap_or_default().join(",");
    put(annotations, own, [("pull-request", Some(host)), ("pull-request-labels", Some(labels))]);
}

/// The key that the innermost block asks for. One that asks for none gets a value that is refused.
pub(super) fn cosign_key(levels: &[&Option<Verification>], namespace: &str) -> Option<String> {
    let innermost = || levels.iter().rev().copied().flatten();
    innermost().next().filter(|verification| verification.enabled != Some(false))?;
    let key = innermost().find_map(|verification| verification.cosign_key.as_ref());
    Some(key.map_or_else(|| "none".to_owned(), |key| format!("secret:{namespace}/{}#{}", key.secret_name, key.key)))
}

/// What an annotation may refine is said for the whole Application, and what it must not switch off for the alias.
pub(super) fn image(spec: &Spec, reference: &ApplicationRef, image: &Image, namespace: &str) -> Annotations {
    let (mut annotations, own) = (Annotations::new(), format!("{}.", crate::rules::keys::alias_in_keys(&image.alias)));
    put(&mut annotations, "", [("image-list", Some(format!("{}={}", image.alias, image.name)))]);
    let settings = [&spec.common_update_settings, &reference.common_update_settings, &image.common_update_settings];
    put(&mut annotations, "", settings.into_iter().flatten().flat_map(update_settings));
    for config in [&spec.write_back_config, &reference.write_back_config].into_iter().flatten() {
        write_back(&mut annotations, &own, config);
    }
    let verifications = [&spec.images_verification, &reference.images_verification, &image.images_verification];
    put(&mut annotations, &own, [("verify.cosign-key", cosign_key(&verifications, namespace))]);
    let Some(targets) = &image.manifest_targets else { return annotations };
    put(
        &mut annotations,
        &own,
        [("kustomize.image-name", targets.kustomize.as_ref().map(|rename| rename.name.clone()))],
    );
    for (tool, keys) in [("helm", &targets.helm), ("plugin", &targets.plugin)] {
        let parts = keys
            .iter()
            .flat_map(|keys| [("name", keys.name.clone()), ("tag", keys.tag.clone()), ("spec", keys.spec.clone())]);
        put(&mut annotations, &format!("{own}{tool}.image-"), parts);
    }
    annotations
}

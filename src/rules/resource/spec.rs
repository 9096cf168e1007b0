//! The fields of an `ImageUpdater`. `deploy/crd.yaml` is made from these types, and their comments are its descriptions.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct Spec {
    /// The Applications' namespace, if it is not the resource's own. Only a resource in Argo CD's namespace may name one.
    pub namespace: Option<String>,
    /// Of those that match an Application, the most specific one takes it.
    #[cfg_attr(test, schemars(length(min = 1), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["namePattern"])))]
    pub application_refs: Vec<ApplicationRef>,
    pub common_update_settings: Option<UpdateSettings>,
    pub write_back_config: Option<WriteBack>,
    pub images_verification: Option<Verification>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct ApplicationRef {
    /// A glob on the Application's name.
    pub name_pattern: String,
    pub label_selectors: Option<Selector>,
    /// Take images and settings from the Application's annotations. Verification still applies.
    pub use_annotations: Option<bool>,
    #[cfg_attr(test, schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["alias"])))]
    pub images: Option<Vec<Image>>,
    pub common_update_settings: Option<UpdateSettings>,
    pub write_back_config: Option<WriteBack>,
    pub images_verification: Option<Verification>,
}

impl ApplicationRef {
    pub(super) fn uses_annotations(&self) -> bool {
        self.use_annotations == Some(true)
    }
}

/// A label selector, which the Application must match too.
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct Selector {
    pub match_labels: Option<BTreeMap<String, String>>,
    pub match_expressions: Option<Vec<Requirement>>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Requirement {
    pub key: String,
    /// `In`, `NotIn`, `Exists` or `DoesNotExist`.
    pub operator: String,
    pub values: Option<Vec<String>>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct Image {
    pub alias: String,
    /// `name[:constraint]`.
    #[serde(rename = "imageName")]
    pub name: String,
    pub common_update_settings: Option<UpdateSettings>,
    pub manifest_targets: Option<Targets>,
    pub images_verification: Option<Verification>,
}

/// Each field of an image replaces its reference's, and that the resource's.
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct UpdateSettings {
    /// `semver`, `compatible`, `newest-build`, `alphabetical`, `numeric` or `digest`.
    pub update_strategy: Option<String>,
    pub force_update: Option<bool>,
    /// `regexp:` and an expression.
    pub allow_tags: Option<String>,
    pub ignore_tags: Option<Vec<String>>,
    pub pull_secret: Option<String>,
    pub platforms: Option<Vec<String>>,
}

/// The keys that hold the image. Without this they are found by its name.
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Targets {
    pub helm: Option<Keys>,
    pub kustomize: Option<Rename>,
    pub plugin: Option<Keys>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Keys {
    pub name: Option<String>,
    pub tag: Option<String>,
    /// For the whole reference; it beats the other two.
    pub spec: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Rename {
    /// The image's name in the manifests.
    pub name: String,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct WriteBack {
    /// `argocd`, `git` or `git:secret:<namespace>/<name>`.
    pub method: Option<String>,
    pub git_config: Option<Git>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct Git {
    pub repository: Option<String>,
    /// A branch, or `base:target`.
    pub branch: Option<String>,
    pub write_back_target: Option<String>,
    pub pull_request: Option<PullRequest>,
}

/// Propose instead of push. It names exactly one host, as in `github: {}`.
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct PullRequest {
    pub github: Option<Host>,
    pub gitlab: Option<Host>,
    pub gitea: Option<Host>,
    pub labels: Option<Vec<String>>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Host {}

/// Only images that cosign has signed with this key qualify.
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct Verification {
    /// True unless it is said otherwise.
    pub enabled: Option<bool>,
    pub cosign_key: Option<SecretKey>,
}

/// In the resource's namespace.
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct SecretKey {
    pub secret_name: String,
    pub key: String,
}

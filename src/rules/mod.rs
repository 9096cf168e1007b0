//! Annotations and `ImageUpdater` resources into typed rules, once. Nothing downstream sees the raw text.
//!
//! A value that cannot be understood fails the images that it applies to, and no others.

mod annotations;
mod holds;
mod image_list;
mod keys;
mod policies;
mod reader;
mod resource;
mod review;
mod target;
mod template;
mod tracked;

use std::sync::Arc;

pub use holds::Holds;
pub use resource::{GROUP as RESOURCE_GROUP, Resource, Status};
pub use review::Review;
pub use target::{WriteBackTarget, is_kustomization_name};
pub use template::ApplicationSetTemplate;
pub use tracked::{ManifestOrigin, TrackedApp};

use crate::model::{AppId, CredentialSource, ImageName, Problem, RepoUrl, SecretName};
use crate::select::Policy;
use crate::yaml::KeyPath;

pub type Rules = Result<Box<[RuleEntry]>, Finding>;

/// A problem, and the annotation (less its prefix) that has it.
#[derive(Debug, Clone)]
pub struct Finding {
    pub key: String,
    pub problem: Problem,
}

/// One entry of `image-list`.
#[derive(Debug, Clone)]
pub struct RuleEntry {
    pub alias: Option<String>,
    /// The name as written, even if it is none.
    pub spelled: String,
    /// Known even if the rule is not, since an image that fails holds its group.
    pub group: Option<String>,
    /// The `ImageUpdater` that it is from.
    pub resource: Option<Arc<AppId>>,
    pub rule: Result<Rule, Vec<Finding>>,
}

impl RuleEntry {
    /// What people call the image: its alias, or else its name.
    pub fn label(&self) -> &str {
        self.alias.as_ref().unwrap_or(&self.spelled)
    }
}

#[derive(Debug, Clone)]
pub struct Rule {
    pub alias: Option<String>,
    pub image: ImageName,
    pub policy: Policy,
    pub force: bool,
    pub holds: Holds,
    pub cosign_key: Option<Box<CredentialSource>>,
    pub pull_secret: Option<Box<CredentialSource>>,
    /// A source's `name` or index.
    pub source: Option<String>,
    pub helm: Keys<KeyPath>,
    pub plugin: Keys<String>,
    /// The name in the manifests, which Kustomize is to replace with `image`.
    pub kustomize_name: Option<String>,
    pub method: Method,
}

/// The `write-back-method`.
#[derive(Debug, Clone)]
pub enum Method {
    /// `argocd`: the Application's own spec is written.
    Spec,
    Git(GitRule),
}

/// Where the parts of a reference go. `spec`, the whole of it, beats the other two.
#[derive(Debug, Clone)]
pub struct Keys<K> {
    pub name: Option<K>,
    pub tag: Option<K>,
    pub spec: Option<K>,
}

impl<K> Keys<K> {
    pub fn any(&self) -> bool {
        self.name.is_some() || self.tag.is_some() || self.spec.is_some()
    }
}

#[derive(Debug, Clone)]
pub struct GitRule {
    pub secret: Option<SecretName>,
    pub repository: Option<RepoUrl>,
    /// With a review, its base.
    pub branch: Option<String>,
    pub review: Option<Box<Review>>,
    pub target: WriteBackTarget,
}

impl Rule {
    /// The rule for the first image of these annotations, or the first thing wrong with it.
    pub fn from_annotations<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> Result<Self, Finding> {
        let (rules, _) =
            annotations::read(&pairs.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(), "");
        let listed = rules.transpose()?.into_iter().flatten().next();
        let findings = match listed.map(|listed| listed.rule) {
            Some(Ok(rule)) => return Ok(rule),
            other => other.and_then(Result::err).unwrap_or_default(),
        };
        Err(findings
            .into_iter()
            .next()
            .unwrap_or_else(|| reader::finding("image-list", "no image is named", "name one")))
    }

    /// How to spell one of this image's annotations in a remedy.
    pub fn annotation(&self, key: &str) -> String {
        format!("{}.{key}", self.alias.as_deref().map_or_else(|| "<alias>".to_owned(), keys::alias_in_keys))
    }

    pub fn git(&self) -> Option<&GitRule> {
        match &self.method {
            Method::Spec => None,
            Method::Git(git) => Some(git),
        }
    }

    pub fn review(&self) -> Option<&Review> {
        self.git()?.review.as_deref()
    }

    pub fn target(&self) -> Option<&WriteBackTarget> {
        self.git().map(|git| &git.target)
    }
}

#[cfg(test)]
mod tests;

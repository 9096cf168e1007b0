//! Which tag one image is to have, and where that is written.

use super::holds::Holds;
use super::keys;
use super::review::Review;
use super::target::WriteBackTarget;
use crate::model::{CredentialSource, ImageName, RepoUrl, SecretName};
use crate::select::Policy;
use crate::yaml::KeyPath;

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

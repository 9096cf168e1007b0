//! Which version an image or a chart is to have, and where that is written.

use std::ops::Deref;

use super::holds::Holds;
use super::keys;
use super::promotion::Promotion;
use super::review::Review;
use super::rollback::RollbackRule;
use super::target::WriteBackTarget;
use crate::model::{CredentialSource, ImageName, Kind, Name, RepoUrl, SecretName, Unmanaged};
use crate::select::{Level, Policy};
use crate::yaml::KeyPath;

#[derive(Debug, Clone)]
pub struct Rule {
    pub alias: Option<String>,
    pub name: RuleName,
    /// It is a wildcard's rule, for one of the names that this matches.
    pub is_matched: bool,
    /// Nobody has given this rule. It is assumed in order to see what is behind, and never writes.
    pub unmanaged: Option<Unmanaged>,
    pub policy: Policy,
    pub force: bool,
    pub holds: Holds,
    pub promotion: Option<Box<Promotion>>,
    pub rollback: Option<Box<RollbackRule>>,
    /// The largest step that the host may merge with no person.
    pub automerge: Option<Level>,
    pub cosign_key: Option<Box<CredentialSource>>,
    pub pull_secret: Option<Box<CredentialSource>>,
    /// A source's `name` or index.
    pub source: Option<String>,
    pub helm: Keys<KeyPath>,
    pub plugin: Keys<String>,
    /// The name in the manifests, which Kustomize is to replace with `image`.
    pub kustomize_name: Option<String>,
    /// The key of the target file that holds a chart's version.
    pub chart_key: Option<KeyPath>,
    pub method: Method,
}

#[derive(Debug, Clone)]
pub enum RuleName {
    One(Name),
    /// Its pattern is the entry's name.
    Wildcard(Kind),
}

/// A rule that is about one image.
#[derive(Clone, Copy)]
pub struct ImageRule<'a> {
    pub image: &'a ImageName,
    rule: &'a Rule,
}

impl<'a> ImageRule<'a> {
    /// For an image that `rule` may turn out to match.
    pub fn new(image: &'a ImageName, rule: &'a Rule) -> Self {
        Self { image, rule }
    }
}

impl Deref for ImageRule<'_> {
    type Target = Rule;

    fn deref(&self) -> &Rule {
        self.rule
    }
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
    pub fn kind(&self) -> Kind {
        match &self.name {
            RuleName::One(name) => name.kind(),
            RuleName::Wildcard(kind) => *kind,
        }
    }

    /// `None` for a wildcard.
    pub fn one_name(&self) -> Option<&Name> {
        if let RuleName::One(name) = &self.name { Some(name) } else { None }
    }

    /// `None` for a chart, and for a wildcard.
    pub fn for_image(&self) -> Option<ImageRule<'_>> {
        if let RuleName::One(Name::Image(image)) = &self.name { Some(ImageRule::new(image, self)) } else { None }
    }

    /// The same, but written to `target` if it is written to git.
    #[must_use]
    pub fn with_target(mut self, target: WriteBackTarget) -> Self {
        if let Method::Git(git) = &mut self.method {
            git.target = target;
        }
        self
    }

    /// Whether the user pointed at the file. What a wildcard matches is written wherever it is found.
    pub fn names_its_file(&self) -> bool {
        !self.is_matched && self.target().is_some_and(WriteBackTarget::is_named_by_path)
    }

    /// Whether it could write the Application's own manifest, wherever the parent has that.
    pub fn may_need_parent(&self) -> bool {
        match self.target() {
            Some(WriteBackTarget::Application(path)) => path.is_none(),
            Some(WriteBackTarget::Inferred) => self.for_image().is_none(),
            _ => false,
        }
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

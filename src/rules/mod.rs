//! Annotations into typed rules, once. Nothing downstream sees the raw text.
//!
//! A value that cannot be understood fails the images that it applies to, and no others.

mod annotations;
mod holds;
mod image_list;
mod keys;
mod policies;
mod reader;
mod review;
mod target;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use holds::Holds;
pub use review::{Forge, Review};
pub use target::{Target, is_kustomization_name};

use crate::image::{ImageName, Policy};
use crate::model::{AppId, Application, Code, CredentialSource, Metadata, Problem, RepoUrl, SecretName, fingerprint};
use crate::yaml::KeyPath;

/// An Application as it was found, whether or not it asks for updates.
#[derive(Debug)]
pub struct Found {
    pub id: AppId,
    pub uid: Option<String>,
    /// Its `resourceVersion`.
    pub version: Option<String>,
    pub labels: BTreeMap<String, String>,
    /// Changes with its annotations, labels and project.
    pub rules_fingerprint: u64,
    pub app: Result<Application, Problem>,
    /// `None` without an `image-list`.
    pub rules: Option<Rules>,
    /// Those for the whole Application.
    pub holds: Holds,
    /// Annotations that have no effect.
    pub warnings: Vec<Finding>,
    /// Where it stands, if it was read from a file.
    pub origin: Option<Box<Origin>>,
}

#[derive(Debug)]
pub struct Origin {
    /// `-` for standard input.
    pub file: PathBuf,
    pub document: usize,
    /// Its path in that document: empty, or an item of a `List`.
    pub prefix: KeyPath,
}

impl Found {
    /// Fails only if the object cannot even be named.
    pub fn from_json(json: &str, default_namespace: &str) -> Result<Self, serde_json::Error> {
        let metadata = Metadata::from_json(json)?;
        let id = metadata.id(default_namespace);
        let (annotations, labels) = (metadata.annotations(), metadata.labels());
        let (rules, warnings) = annotations::read(&annotations, &id.namespace);
        let app = Application::from_json(id.clone(), &metadata, json);
        let intent = (&annotations, &labels, app.as_ref().ok().map(|app| (&app.project, &app.destination_namespace)));
        let rules_fingerprint = fingerprint(intent);
        Ok(Self {
            id,
            uid: metadata.uid,
            version: metadata.resource_version,
            labels,
            rules_fingerprint,
            app,
            rules,
            holds: annotations::holds(&annotations),
            warnings,
            origin: None,
        })
    }

    pub fn sources_fingerprint(&self) -> u64 {
        self.app.as_ref().map_or(0, |app| app.sources_fingerprint)
    }

    /// Whether both have the same rules and sources.
    pub fn asks_like(&self, other: &Self) -> bool {
        (self.rules_fingerprint, self.sources_fingerprint()) == (other.rules_fingerprint, other.sources_fingerprint())
    }

    /// Tells Applications apart within a cycle. Ids cannot: the manifests of two clusters may share one.
    pub fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// These positions in `image-list`, and those of the others in their groups or in the same review.
    pub fn with_groups(&self, images: &[usize]) -> Vec<usize> {
        let group = |image: usize| self.images().get(image)?.group.as_ref();
        let is_reviewed = |image: usize| {
            self.images()
                .get(image)
                .is_some_and(|listed| listed.rule.as_ref().is_ok_and(|rule| rule.review().is_some()))
        };
        let together = |a: usize, b: usize| {
            a == b || (group(a).is_some() && group(a) == group(b)) || (is_reviewed(a) && is_reviewed(b))
        };
        let belongs = |&image: &usize| images.iter().any(|&given| together(given, image));
        (0..self.images().len()).filter(belongs).collect()
    }

    /// How many of its pauses and closed windows there are at `now`.
    pub fn holds_in_force(&self, now: jiff::Timestamp) -> usize {
        let own = self.images().iter().filter_map(|listed| Some(&listed.rule.as_ref().ok()?.holds));
        own.chain([&self.holds]).filter(|holds| holds.are_in_force(now)).count()
    }

    /// The entries of `image-list`; none if it is absent or unusable.
    pub fn images(&self) -> &[Listed] {
        self.rules.as_ref().and_then(|rules| rules.as_deref().ok()).unwrap_or_default()
    }
}

pub type Rules = Result<Box<[Listed]>, Finding>;

/// A problem, and the annotation (less its prefix) that has it.
#[derive(Debug, Clone)]
pub struct Finding {
    pub key: String,
    pub problem: Problem,
}

/// One entry of `image-list`.
#[derive(Debug)]
pub struct Listed {
    pub alias: Option<String>,
    /// The name as written, even if it is none.
    pub spelled: String,
    /// Known even if the rule is not, since an image that fails holds its group.
    pub group: Option<String>,
    pub rule: Result<Rule, Vec<Finding>>,
}

impl Listed {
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
    /// `None` for the method `argocd`.
    pub git: Option<GitRule>,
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
    pub target: Target,
}

impl Rule {
    /// The rule for the first image of these annotations, or the first thing wrong with it.
    pub fn from_annotations<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> Result<Self, Problem> {
        let (rules, _) =
            annotations::read(&pairs.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(), "");
        let listed = rules.transpose().map_err(|finding| finding.problem)?.into_iter().flatten().next();
        let findings = match listed.map(|listed| listed.rule) {
            Some(Ok(rule)) => return Ok(rule),
            other => other.and_then(Result::err).unwrap_or_default(),
        };
        Err(findings.into_iter().next().map_or_else(
            || Code::InvalidAnnotation.problem("no image is named", "name one"),
            |finding| finding.problem,
        ))
    }

    /// How to spell one of this image's annotations in a remedy.
    pub fn annotation(&self, key: &str) -> String {
        format!("{}.{key}", self.alias.as_deref().map_or_else(|| "<alias>".to_owned(), keys::alias_in_keys))
    }

    pub fn review(&self) -> Option<&Review> {
        self.git.as_ref()?.review.as_deref()
    }

    pub fn target(&self) -> Option<&Target> {
        self.git.as_ref().map(|git| &git.target)
    }
}

#[cfg(test)]
mod tests;

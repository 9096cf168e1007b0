//! An Application together with its rules.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Finding, Holds, ManifestOrigin, Resource, RuleEntry, Rules, annotations, resource};
use crate::model::{AppId, Application, Metadata, Problem, fingerprint};

/// An Application as it was found, whether or not it asks for updates.
#[derive(Debug)]
pub struct TrackedApp {
    pub id: AppId,
    pub uid: Option<String>,
    /// Its `resourceVersion`.
    pub version: Option<String>,
    pub labels: BTreeMap<String, String>,
    /// Changes with its annotations, labels and project, and with the resources that select it.
    pub rules_fingerprint: u64,
    pub app: Result<Arc<Application>, Problem>,
    /// `None` without an `image-list`.
    pub rules: Option<Rules>,
    /// Those for the whole Application.
    pub holds: Holds,
    /// Annotations that have no effect.
    pub warnings: Vec<Finding>,
    /// Where it stands, if it was read from a file.
    pub origin: Option<Box<ManifestOrigin>>,
    /// As JSON, which takes a third of the room. They are read again if rules come from resources.
    annotations: Box<str>,
}

impl TrackedApp {
    /// Fails only if the object cannot even be named.
    pub fn from_json(json: &str, default_namespace: &str) -> Result<Self, serde_json::Error> {
        let metadata = Metadata::from_json(json)?;
        let id = metadata.id(default_namespace);
        let (annotations, labels) = (metadata.annotations(), metadata.labels());
        let (rules, warnings) = annotations::read(&annotations, &id.namespace);
        let app = Application::from_json(id.clone(), &metadata, json).map(Arc::new);
        let tracked = Self {
            id,
            uid: metadata.uid,
            version: metadata.resource_version,
            labels,
            rules_fingerprint: 0,
            app,
            rules,
            holds: annotations::holds(&annotations),
            warnings,
            origin: None,
            annotations: serde_json::to_string(&annotations)?.as_str().into(),
        };
        Ok(Self { rules_fingerprint: tracked.fingerprint(&[]), ..tracked })
    }

    #[must_use]
    pub fn standing_at(self, origin: ManifestOrigin) -> Self {
        Self { origin: Some(Box::new(origin)), ..self }
    }

    /// The same Application with the rules that `resources` give it, and no others.
    #[must_use]
    pub fn under(&self, resources: &[Arc<Resource>]) -> Self {
        let own = serde_json::from_str(&self.annotations).unwrap_or_default();
        let given = resource::rules_for(resources, &self.id, &self.labels, &own);
        Self {
            id: self.id.clone(),
            uid: self.uid.clone(),
            version: self.version.clone(),
            labels: self.labels.clone(),
            rules_fingerprint: self.fingerprint(&given.fingerprints),
            app: self.app.clone(),
            rules: (!given.entries.is_empty()).then(|| Ok(given.entries.into())),
            holds: self.holds.clone(),
            warnings: given.warnings,
            origin: self.origin.clone(),
            annotations: self.annotations.clone(),
        }
    }

    /// `newer` with these rules, if it asks for the same ones. It was read alone, without any resources.
    pub fn renewed(&self, newer: Self) -> Option<Self> {
        (newer.rules_fingerprint == self.fingerprint(&[])).then(|| Self {
            rules: self.rules.clone(),
            warnings: self.warnings.clone(),
            rules_fingerprint: self.rules_fingerprint,
            ..newer
        })
    }

    fn fingerprint(&self, resources: &[u64]) -> u64 {
        let place = self.app.as_ref().ok().map(|app| (&app.project, &app.destination_namespace));
        fingerprint((&self.annotations, &self.labels, place, resources))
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
    pub fn images(&self) -> &[RuleEntry] {
        self.rules.as_ref().and_then(|rules| rules.as_deref().ok()).unwrap_or_default()
    }
}

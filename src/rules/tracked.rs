//! An Application together with its rules.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::holds::Freeze;
use super::resource::ReferenceId;
use super::rule::Rule;
use super::{Finding, Holds, ManifestOrigin, Resource, RuleEntry, Rules, annotations, resource};
use crate::model::{Annotations, AppId, Application, InFile, Problem, fingerprint};
use crate::yaml::Document;

/// An Application as it was found, whether or not it asks for updates.
#[derive(Debug, Clone)]
pub struct TrackedApp {
    pub id: AppId,
    pub uid: Option<String>,
    /// Its `resourceVersion`.
    pub version: Option<String>,
    pub labels: BTreeMap<String, String>,
    /// Changes with its annotations, labels and project, and with the resources that select it.
    pub rules_fingerprint: u64,
    pub app: Result<Arc<Application>, Problem>,
    /// `None` with neither an `image-list` nor a `chart-list`.
    pub rules: Option<Rules>,
    /// Those for the whole Application.
    pub holds: Holds,
    /// Annotations that have no effect.
    pub warnings: Vec<Finding>,
    /// Where it stands, if it was read from a file.
    pub origin: Option<Arc<ManifestOrigin>>,
    /// The references of resources that have taken it.
    pub(super) references: Box<[ReferenceId]>,
    /// As JSON, which takes a third of the room. They are read again if rules come from resources.
    annotations: Box<str>,
}

/// Tells Applications apart. An id alone cannot: the manifests of two clusters may share one.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AppKey {
    pub id: AppId,
    origin: Option<Arc<ManifestOrigin>>,
}

impl TrackedApp {
    /// Fails only if the object cannot even be named.
    pub fn from_json(json: &str, default_namespace: &str) -> Result<Self, serde_json::Error> {
        let (metadata, app) = Application::from_json(json, |metadata| metadata.id(default_namespace))?;
        let id = metadata.id(default_namespace);
        let (annotations, labels) = (metadata.annotations(), metadata.labels());
        let (rules, warnings) = annotations::read(&annotations, &id.namespace);
        let tracked = Self {
            id,
            uid: metadata.uid,
            version: metadata.resource_version,
            labels,
            rules_fingerprint: 0,
            app: app.map(Arc::new),
            rules,
            holds: annotations::holds(&annotations),
            warnings,
            origin: None,
            references: Box::default(),
            annotations: serde_json::to_string(&annotations)?.as_str().into(),
        };
        Ok(Self { rules_fingerprint: tracked.fingerprint(&[]), ..tracked })
    }

    #[must_use]
    pub fn standing_at(mut self, origin: ManifestOrigin, file: &Arc<Document>) -> Self {
        if let Some(app) = self.app.as_mut().ok().and_then(Arc::get_mut) {
            let (name, prefix) = (origin.file.display().to_string(), origin.prefix.clone());
            app.in_file = Some(Box::new(InFile { name, file: file.clone(), document: origin.document, prefix }));
        }
        Self { origin: Some(Arc::new(origin)), ..self }
    }

    pub fn in_file(&self) -> Option<&InFile> {
        self.app.as_ref().ok()?.in_file.as_deref()
    }

    /// The same Application with the rules that `resources` give it, and no others.
    #[must_use]
    pub fn under(&self, resources: &[Arc<Resource>]) -> Self {
        let given = resource::rules_for(resources, &self.id, &self.labels, &self.annotations());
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
            references: given.references.into(),
            annotations: self.annotations.clone(),
        }
    }

    /// As it would be with these annotations too.
    #[must_use]
    pub fn annotated(&self, added: &Annotations) -> Self {
        let mut all = self.annotations();
        all.extend(added.clone());
        let (rules, warnings) = annotations::read(&all, &self.id.namespace);
        let annotations = serde_json::to_string(&all).unwrap_or_default().into();
        let tracked = Self { rules, warnings, annotations, ..self.clone() };
        Self { rules_fingerprint: tracked.fingerprint(&[]), ..tracked }
    }

    pub(super) fn with_rules(&self, entries: Vec<RuleEntry>) -> Self {
        Self { rules: Some(Ok(entries.into())), ..self.clone() }
    }

    pub(super) fn annotations(&self) -> Annotations {
        serde_json::from_str(&self.annotations).unwrap_or_default()
    }

    fn fingerprint(&self, resources: &[u64]) -> u64 {
        let place = self.app.as_ref().ok().map(|app| (&app.project, &app.destination_namespace));
        fingerprint((&self.annotations, &self.labels, place, resources))
    }

    pub fn sources_fingerprint(&self) -> u64 {
        self.app.as_ref().map_or(0, |app| app.sources_fingerprint)
    }

    /// Whether both have the same rules and sources.
    pub fn has_same_rules_and_sources(&self, other: &Self) -> bool {
        (self.rules_fingerprint, self.sources_fingerprint()) == (other.rules_fingerprint, other.sources_fingerprint())
    }

    pub fn key(&self) -> AppKey {
        AppKey { id: self.id.clone(), origin: self.origin.clone() }
    }

    /// Those of its entries that have no fault.
    pub fn valid_rules(&self) -> impl Iterator<Item = &Rule> {
        self.entries().iter().filter_map(|entry| entry.rule.as_ref().ok())
    }

    /// The same under its AppProject's holds.
    pub fn under_freeze(self: Arc<Self>, freeze: Option<&Arc<Freeze>>) -> Arc<Self> {
        let Some(freeze) = freeze else { return self };
        let mut own = Arc::unwrap_or_clone(self);
        own.holds.freeze = Some(freeze.clone());
        Arc::new(own)
    }

    /// Those that its rules promote from.
    pub fn upstreams(&self) -> impl Iterator<Item = AppId> {
        self.valid_rules()
            .filter_map(|rule| rule.promotion.as_ref())
            .flat_map(|promotion| promotion.upstreams(&self.id))
    }

    /// What its status shows that a rule may roll back for. `None` if there is no such thing.
    pub fn alarm(&self) -> Option<u64> {
        let sync = &self.app.as_ref().ok()?.sync;
        let mut rules = self.valid_rules().filter_map(|rule| rule.rollback.as_ref());
        rules.any(|rule| rule.symptoms_in(sync).next().is_some()).then(|| fingerprint(sync))
    }

    /// As it would be with other sources.
    #[must_use]
    pub fn with_application(&self, app: Application) -> Self {
        Self { app: Ok(Arc::new(app)), ..self.clone() }
    }

    /// What it offers to those who promote from it. `None` while it does not run well.
    pub fn offer(&self) -> Option<u64> {
        let app = self.app.as_ref().ok().filter(|app| app.sync.trouble().is_none())?;
        Some(fingerprint((app.fingerprint, &app.sync, self.rules_fingerprint)))
    }

    /// How many of its pauses and closed windows there are at `now`.
    pub fn holds_in_force(&self, now: jiff::Timestamp) -> usize {
        let own = self.valid_rules().map(|rule| &rule.holds);
        own.chain([&self.holds]).filter(|holds| holds.are_in_force(now)).count()
    }

    /// Those of `image-list` and then of `chart-list`; none if a list is unusable.
    pub fn entries(&self) -> &[RuleEntry] {
        self.rules.as_ref().and_then(|rules| rules.as_deref().ok()).unwrap_or_default()
    }
}

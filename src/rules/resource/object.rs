//! One `ImageUpdater`, as it was read from the cluster or from a file.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::select::Matcher;
use super::shard::Shard;
use super::spec::{ApplicationRef, Spec};
use super::status::{Findings, Status};
use crate::model::{Annotations, AppId, Code, Metadata, Problem, SubjectResult, fingerprint};
use crate::rules::annotations::has_list;
use crate::rules::keys::CHART_LIST;
use crate::rules::manifest_origin::ManifestOrigin;
use crate::yaml::KeyPath;

pub const GROUP: &str = "argocd-image-updater.argoproj.io";
/// The incumbent's. Left on, it would keep a deleted resource for ever.
const FINALIZER: &str = "resources-finalizer.argocd-image-updater.argoproj.io";

#[derive(Debug, Clone)]
pub struct Resource {
    pub id: AppId,
    /// Its `resourceVersion`.
    pub version: Option<String>,
    /// Changes with all that its rules depend on.
    pub fingerprint: u64,
    pub origin: Option<ManifestOrigin>,
    generation: Option<i64>,
    is_deleted: bool,
    finalizers: Vec<String>,
    pub(super) annotations: Annotations,
    last_status: Status,
    pub(super) spec: Spec,
    /// One for each reference, in the order in which they are tried. Or else the field that makes it all unusable.
    pub(super) matchers: Result<Vec<Matcher>, (KeyPath, Problem)>,
}

/// Tells one reference of one resource from all others, in little room.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::rules) struct ReferenceId {
    fingerprint: u64,
    pub uses_annotations: bool,
}

pub(in crate::rules) fn reference_path(index: usize) -> KeyPath {
    KeyPath::of(["spec", "applicationRefs"]).index(index)
}

impl Resource {
    /// Fails only if the object cannot even be named.
    pub fn from_json(json: &str, default_namespace: &str) -> Result<Self, serde_json::Error> {
        let metadata = Metadata::from_json(json)?;
        let object: Value = serde_json::from_str(json)?;
        let annotations = metadata.annotations();
        let is_deleted = object["metadata"]["deletionTimestamp"].is_string();
        let mut resource = Self {
            id: metadata.id(default_namespace),
            version: metadata.resource_version,
            fingerprint: fingerprint((object["spec"].to_string(), &annotations, is_deleted)),
            origin: None,
            generation: object["metadata"]["generation"].as_i64(),
            is_deleted,
            finalizers: Vec::deserialize(&object["metadata"]["finalizers"]).unwrap_or_default(),
            annotations,
            last_status: Status::deserialize(&object["status"]).unwrap_or_default(),
            spec: Spec::default(),
            matchers: Ok(Vec::new()),
        };
        match Spec::deserialize(&object["spec"]) {
            Ok(spec) => {
                resource.spec = spec;
                resource.matchers = resource.ordered_matchers();
            }
            Err(error) => {
                let problem = resource.invalid(format!("its spec is malformed: {error}"));
                resource.matchers = Err((KeyPath::of(["spec"]), problem));
            }
        }
        Ok(resource)
    }

    fn ordered_matchers(&self) -> Result<Vec<Matcher>, (KeyPath, Problem)> {
        let mut matchers = Vec::new();
        for (index, reference) in self.spec.application_refs.iter().enumerate() {
            let unusable = |why| (reference_path(index), self.invalid(format!("`applicationRefs[{index}]`: {why}")));
            matchers.push(Matcher::new(index, reference).map_err(unusable)?);
        }
        matchers.sort_by_key(|matcher| Reverse(matcher.specificity));
        Ok(matchers)
    }

    pub(super) fn invalid(&self, cause: impl std::fmt::Display) -> Problem {
        Code::InvalidResource.problem(format!("the ImageUpdater {}: {cause}", self.id), "correct it")
    }

    /// Only the operator's own resources may reach into another namespace.
    #[must_use]
    pub fn confined_unless_in(mut self: Arc<Self>, argocd_namespace: &str) -> Arc<Self> {
        if self.target_namespace() != &*self.id.namespace && *self.id.namespace != *argocd_namespace {
            let cause = format!(
                "the ImageUpdater {} names the namespace {}, which is not its own",
                self.id,
                self.target_namespace()
            );
            let problem = Code::NotPermitted.problem(cause, "move it to the namespace of its Applications");
            Arc::make_mut(&mut self).matchers = Err((KeyPath::of(["spec", "namespace"]), problem));
        }
        self
    }

    pub(in crate::rules) fn target_namespace(&self) -> &str {
        self.spec.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or(&self.id.namespace)
    }

    /// `None` stands for any.
    pub fn is_in(&self, namespaces: &[Option<String>]) -> bool {
        namespaces.iter().any(|name| name.as_deref().is_none_or(|name| *name == *self.id.namespace))
    }

    /// Why it gives no rules at all.
    pub fn problem(&self) -> Option<&Problem> {
        match &self.matchers {
            Err((_, problem)) if !self.is_deleted => Some(problem),
            _ => None,
        }
    }

    /// Its problem as a result, with its name where an Application's would stand.
    pub fn failure(&self) -> Option<SubjectResult> {
        Some(SubjectResult::failed(self.id.clone(), self.problem()?))
    }

    pub fn is_deleted(&self) -> bool {
        self.is_deleted
    }

    /// The spec stays the one that the results are of.
    #[must_use]
    pub fn with_status_of(&self, later: Self) -> Self {
        Self { version: later.version, last_status: later.last_status, ..self.clone() }
    }

    /// Whether its status is about an earlier spec.
    pub fn is_unobserved(&self) -> bool {
        self.last_status.observed_generation != self.generation
    }

    /// If it waits for the incumbent to let it go: the finalizers that are not the incumbent's.
    pub fn finalizers_to_keep(&self) -> Option<Vec<&String>> {
        let others: Vec<_> = self.finalizers.iter().filter(|name| *name != FINALIZER).collect();
        (self.is_deleted && others.len() < self.finalizers.len()).then_some(others)
    }

    /// None if it is unusable.
    pub(in crate::rules) fn matchers(&self) -> &[Matcher] {
        self.matchers.as_deref().unwrap_or_default()
    }

    /// `index` is the position in `applicationRefs`.
    pub(in crate::rules) fn reference_id(&self, index: usize) -> ReferenceId {
        ReferenceId {
            fingerprint: fingerprint((&self.id, self.fingerprint, index)),
            uses_annotations: self.spec.application_refs.get(index).is_some_and(ApplicationRef::uses_annotations),
        }
    }

    /// References never merge: the first that fits takes the Application.
    pub(super) fn reference_for(
        &self,
        app: &AppId,
        labels: &BTreeMap<String, String>,
        own: &Annotations,
    ) -> Option<(ReferenceId, &ApplicationRef)> {
        if self.is_deleted || self.target_namespace() != &*app.namespace {
            return None;
        }
        let mut matching = self.matchers().iter().filter(|matcher| matcher.matches(&app.name, labels));
        let index = matching
            .find(|matcher| !matcher.needs_list || has_list(own) || self.annotations.contains_key(CHART_LIST))?
            .index;
        Some((self.reference_id(index), self.spec.application_refs.get(index)?))
    }

    /// From the latest result of every image, and the results of the cycle that has just ended.
    /// A cycle for one webhook therefore does not shrink the counts. `idle` says which references select nothing.
    pub fn status<'a>(
        &self,
        latest: impl Iterator<Item = &'a SubjectResult>,
        just_now: impl Iterator<Item = &'a SubjectResult>,
        idle: &[&Problem],
        shard: Option<&Shard>,
        now: Timestamp,
    ) -> Status {
        let is_ours = |result: &&SubjectResult| result.resource.as_deref() == Some(&self.id);
        let latest: Vec<_> = latest.filter(is_ours).collect();
        let written: Vec<_> = just_now.filter(is_ours).filter(|result| result.is_write()).collect();
        let shard = shard.map(|shard| (shard, shard.selected_by(&self.id)));
        let (generation, problem) = (self.generation, self.problem());
        self.last_status.next(&Findings { generation, problem, idle, latest: &latest, written: &written, shard }, now)
    }
}

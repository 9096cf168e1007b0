//! `ImageUpdater` resources: a second source of the same rules.

mod select;
mod spec;
mod status;
#[cfg(test)]
mod tests;
mod translate;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
pub use status::Status;

use self::spec::{ApplicationRef, Spec};
use super::reader::LIST;
use super::{Finding, ManifestOrigin, RuleEntry, annotations, keys, policies};
use crate::model::{Annotations, AppId, Code, Glob, Metadata, Problem, fingerprint};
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
    annotations: Annotations,
    last_status: Status,
    spec: Spec,
    /// Each reference's position and pattern, in the order in which they are tried.
    order: Result<Vec<(usize, Glob)>, (KeyPath, Problem)>,
}

/// What the resources that select one Application ask for.
#[derive(Default)]
pub(super) struct Claims {
    pub images: Vec<RuleEntry>,
    pub warnings: Vec<Finding>,
    pub fingerprints: Vec<u64>,
}

fn reference_path(index: usize) -> KeyPath {
    KeyPath::of(["spec", "applicationRefs"]).index(index)
}

impl Resource {
    /// Fails only if the object cannot even be named.
    pub fn from_json(json: &str, default_namespace: &str) -> Result<Self, serde_json::Error> {
        let (metadata, object) = (Metadata::from_json(json)?, serde_json::from_str::<Value>(json)?);
        let (annotations, is_deleted) = (metadata.annotations(), object["metadata"]["deletionTimestamp"].is_string());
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
            order: Ok(Vec::new()),
        };
        resource.order = match Spec::deserialize(&object["spec"]) {
            Ok(spec) => (resource.spec = spec, resource.order()).1,
            Err(error) => Err((KeyPath::of(["spec"]), resource.invalid(format!("its spec is malformed: {error}")))),
        };
        Ok(resource)
    }

    fn order(&self) -> Result<Vec<(usize, Glob)>, (KeyPath, Problem)> {
        let references = &self.spec.application_refs;
        let pattern = |(index, reference): (usize, &ApplicationRef)| match reference.pattern() {
            Ok(pattern) => Ok((index, pattern)),
            Err(why) => Err((reference_path(index), self.invalid(format!("`applicationRefs[{index}]`: {why}")))),
        };
        let mut order = references.iter().enumerate().map(pattern).collect::<Result<Vec<_>, _>>()?;
        order.sort_by_key(|(index, _)| Reverse(references[*index].specificity()));
        Ok(order)
    }

    fn invalid(&self, cause: impl std::fmt::Display) -> Problem {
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
            Arc::make_mut(&mut self).order = Err((KeyPath::of(["spec", "namespace"]), problem));
        }
        self
    }

    fn target_namespace(&self) -> &str {
        self.spec.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or(&self.id.namespace)
    }

    /// Why it gives no rules at all.
    pub fn problem(&self) -> Option<&Problem> {
        self.order.as_ref().err().map(|(_, problem)| problem).filter(|_| !self.is_deleted)
    }

    pub fn is_deleted(&self) -> bool {
        self.is_deleted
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

    /// References never merge: the first that fits takes the Application.
    fn reference(&self, app: &AppId, labels: &BTreeMap<String, String>, own: &Annotations) -> Option<&ApplicationRef> {
        let order =
            self.order.as_ref().ok().filter(|_| !self.is_deleted && self.target_namespace() == &*app.namespace)?;
        let matching = order.iter().filter(|(_, pattern)| pattern.matches(&app.name));
        let mut matching = matching.map(|(index, _)| &self.spec.application_refs[*index]);
        matching
            .find(|reference| reference.selects(labels) && (!reference.uses_annotations() || own.contains_key(LIST)))
    }

    /// The Application's own annotations beat the resource's. Only those that the CRD has no field for count.
    fn read_image(
        &self,
        reference: &ApplicationRef,
        image: &spec::Image,
        own: &Annotations,
    ) -> (Vec<RuleEntry>, Vec<Finding>) {
        let (alias, fields) =
            ([keys::alias_in_keys(&image.alias)], translate::image(&self.spec, reference, image, &self.id.namespace));
        let counts = |(key, value): &(&String, &String)| keys::is_own(key, value) && keys::is_known(key, &alias);
        let mut annotations = fields.clone();
        for (key, value) in self.annotations.iter().chain(own).filter(counts) {
            if !fields.contains_key(key) || key == "update-strategy" {
                annotations.insert(key.clone(), value.clone());
            }
        }
        let (rules, mut warnings) = annotations::read(&annotations, &self.id.namespace);
        let mut images = rules.and_then(Result::ok).map(Vec::from).unwrap_or_default();
        if images.len() > 1 {
            images.truncate(1);
            images[0].rule = Err(vec![super::reader::finding(LIST, "it lists several images", "give each an entry")]);
        }
        let errors = images.iter_mut().filter_map(|listed| listed.rule.as_mut().err()).flatten();
        for finding in
            errors.chain(&mut warnings).filter(|finding| annotations.get(&finding.key) == fields.get(&finding.key))
        {
            self.blame_field(finding, &alias[0]);
        }
        (images, warnings)
    }

    fn blame_field(&self, finding: &mut Finding, alias: &str) {
        let key = finding.key.strip_prefix(&format!("{alias}.")).unwrap_or(&finding.key);
        let field = translate::FIELDS.iter().find(|(known, _)| *known == key).map_or(key, |(_, field)| field);
        let cause = finding.problem.cause.split_once("`: ").map_or(&*finding.problem.cause, |(_, cause)| cause);
        let cause = format!("the ImageUpdater {}: `{field}` of {alias}: {cause}", self.id);
        finding.problem = Code::InvalidResource.problem(cause, finding.problem.remedy.clone());
    }

    fn read_annotated(&self, reference: &ApplicationRef, own: &Annotations) -> (Vec<RuleEntry>, Vec<Finding>) {
        let aliases = annotations::aliases(own);
        let mut annotations = self.annotations.clone();
        annotations.retain(|key, value| keys::is_own(key, value) && keys::is_known(key, &aliases));
        annotations.extend(own.clone());
        if let Some(key) =
            translate::cosign_key(&[&self.spec.images_verification, &reference.images_verification], &self.id.namespace)
        {
            annotations.retain(|name, _| !name.ends_with("verify.cosign-key"));
            annotations.insert("verify.cosign-key".into(), key);
        }
        let (rules, warnings) = annotations::read(&annotations, self.target_namespace());
        let unusable = |finding| {
            vec![RuleEntry { alias: None, spelled: LIST.into(), group: None, resource: None, rule: Err(vec![finding]) }]
        };
        (rules.map(|rules| rules.map_or_else(unusable, Vec::from)).unwrap_or_default(), warnings)
    }

    /// What is wrong with it whatever it selects, each with the field that has it.
    pub fn faults(&self) -> Vec<(KeyPath, Problem)> {
        let mut faults: Vec<_> = self.order.as_ref().err().cloned().into_iter().collect();
        let annotation = |key: &str| KeyPath::of(["metadata", "annotations", &format!("{GROUP}/{key}")]);
        for (key, _) in self.annotations.iter().filter(|(key, value)| !keys::is_own(key, value)) {
            faults.push((annotation(key), self.invalid(format!("the annotation `{key}` has no effect on a resource"))));
        }
        for (index, reference) in self.spec.application_refs.iter().enumerate() {
            for (position, image) in
                reference.images.iter().flatten().enumerate().filter(|_| !reference.uses_annotations())
            {
                let (images, warnings) = self.read_image(reference, image, &Annotations::new());
                let findings = images.into_iter().filter_map(|listed| listed.rule.err()).flatten().chain(warnings);
                faults.extend(findings.map(|Finding { key, problem }| match problem.code {
                    Code::InvalidResource => (reference_path(index).key("images").index(position), problem),
                    _ => (annotation(&key), problem),
                }));
            }
        }
        faults
    }
}

pub(super) fn claims(
    resources: &[Arc<Resource>],
    app: &AppId,
    labels: &BTreeMap<String, String>,
    own: &Annotations,
) -> Claims {
    let mut claims = Claims::default();
    for (resource, reference) in
        resources.iter().filter_map(|resource| Some((resource, resource.reference(app, labels, own)?)))
    {
        let read: Vec<_> = if reference.uses_annotations() {
            vec![resource.read_annotated(reference, own)]
        } else {
            reference.images.iter().flatten().map(|image| resource.read_image(reference, image, own)).collect()
        };
        let id = Some(Arc::new(resource.id.clone()));
        for (images, warnings) in read {
            claims.images.extend(images.into_iter().map(|listed| RuleEntry { resource: id.clone(), ..listed }));
            claims.warnings.extend(warnings);
        }
        claims.fingerprints.push(resource.fingerprint);
    }
    fail_contested(&mut claims.images);
    policies::check_groups(&mut claims.images);
    claims
}

/// Nothing says which of two resources is right about an image.
fn fail_contested(images: &mut [RuleEntry]) {
    let contest = |listed: &RuleEntry| {
        let image = &listed.rule.as_ref().ok()?.image;
        let rival = images.iter().find(|other| other.resource != listed.resource && image.is(&other.spelled))?;
        let (own, other) = (listed.resource.as_ref()?, rival.resource.as_ref()?);
        let cause = format!("the ImageUpdaters {own} and {other} both claim {image} in this Application");
        Some(Finding {
            key: LIST.into(),
            problem: Code::Conflict.problem(cause, "narrow the `namePattern` or the `images` of one"),
        })
    };
    let contests: Vec<_> = images.iter().map(contest).collect();
    for (listed, finding) in images.iter_mut().zip(contests).filter_map(|(listed, finding)| Some((listed, finding?))) {
        listed.rule = Err(vec![finding]);
    }
}

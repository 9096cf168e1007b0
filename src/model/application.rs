//! An Argo CD Application, cut down to the fields that are used.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::app_id::AppId;
use super::mark::{LAST_UPDATE, SKIP};
use super::ownership::{Child, Creator, ParentMark, TRACKING_ANNOTATION, TRACKING_LABELS};
use super::source::mean_the_same;
use super::sync_status::{SyncFields, SyncStatus, sources_in};
use super::{Code, ImageName, Problem, Source, SourceType, Version, fingerprint, split_reference};
use crate::yaml::{Document, KeyPath, Node};

pub const ANNOTATION_PREFIX: &str = "argocd-image-updater.argoproj.io/";
const GENERATE_PATHS: &str = "argocd.argoproj.io/manifest-generate-paths";

/// Our annotations, less their prefix. Only `rules` reads them.
pub type Annotations = BTreeMap<String, String>;

/// Read apart from the rest, so that a malformed Application can still be named.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: Option<String>,
    pub uid: Option<String>,
    pub resource_version: Option<String>,
    labels: Option<BTreeMap<String, Value>>,
    annotations: Option<BTreeMap<String, Value>>,
    owner_references: Value,
}

/// In a manifest file people leave `true` and `0` unquoted, which the API server would refuse.
fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

impl Metadata {
    pub fn from_json(json: &str) -> Result<Self, serde_json::Error> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        serde_json::from_str::<Object>(json).map(|object| object.metadata)
    }

    pub fn id(&self, default_namespace: &str) -> AppId {
        let namespace = self.namespace.as_deref().filter(|namespace| !namespace.is_empty());
        AppId { namespace: namespace.unwrap_or(default_namespace).into(), name: self.name.as_str().into() }
    }

    /// `object` is the one that this is the metadata of.
    pub fn parent_mark(&self, object: &Child) -> Option<ParentMark> {
        let annotation = self.annotations.as_ref().and_then(|all| all.get(TRACKING_ANNOTATION)?.as_str());
        let label = TRACKING_LABELS.iter().find_map(|key| self.labels.as_ref()?.get(*key)?.as_str());
        if annotation.is_none() && label.is_none() {
            return None;
        }
        ParentMark::of(object, annotation, label)
    }

    fn creator(&self, id: &AppId) -> Option<Creator> {
        let mut owners = self.owner_references.as_array().into_iter().flatten();
        match owners.find(|owner| owner["kind"] == "ApplicationSet").and_then(|set| set["name"].as_str()) {
            Some(set) => Some(Creator::ApplicationSet(set.into())),
            None => self.parent_mark(&Child::Application(id.clone())).map(Creator::Parent),
        }
    }

    fn marks(&self) -> Option<Box<[(String, String)]>> {
        let is_mark = |key: &str| matches!(key.strip_prefix(ANNOTATION_PREFIX), Some(SKIP | LAST_UPDATE));
        Some(
            self.annotations
                .as_ref()?
                .iter()
                .filter(|(key, _)| is_mark(key))
                .map(|(key, value)| (key.clone(), text(value)))
                .collect(),
        )
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        self.labels.iter().flatten().map(|(key, value)| (key.clone(), text(value))).collect()
    }

    pub fn annotations(&self) -> Annotations {
        let ours =
            |(key, value): (&String, &Value)| Some((key.strip_prefix(ANNOTATION_PREFIX)?.to_owned(), text(value)));
        self.annotations.iter().flatten().filter_map(ours).collect()
    }
}

/// Which field of the spec holds the sources that count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shape {
    Single,
    Multiple,
    /// The dry side of a `sourceHydrator`.
    Hydrator,
}

#[derive(Debug)]
pub struct Application {
    pub id: AppId,
    pub project: String,
    pub destination_namespace: String,
    /// Its `server`, or else its `name`.
    pub destination_cluster: Box<str>,
    pub shape: Shape,
    pub sources: Vec<Source>,
    pub sources_fingerprint: u64,
    /// Changes with anything here but `sync`, the status included.
    pub fingerprint: u64,
    pub generate_paths: Option<String>,
    /// The branch to which a `sourceHydrator` syncs, in the repository of its dry source.
    pub hydrated_branch: Option<Box<str>>,
    pub creator: Option<Creator>,
    /// Absent in a manifest file, and until Argo CD has seen the Application.
    pub status: Option<Status>,
    pub sync: SyncStatus,
    /// The annotations that tagwright itself writes, by their whole names. `None` if it has no annotations at all.
    pub marks: Option<Box<[(String, String)]>>,
    /// Under `--file`.
    pub in_file: Option<Box<InFile>>,
}

/// A manifest file as it was read, and where an Application stands in it.
#[derive(Debug)]
pub struct InFile {
    pub name: String,
    pub file: Arc<Document>,
    pub document: usize,
    pub prefix: KeyPath,
}

#[derive(Debug, Clone, Hash)]
pub struct Status {
    /// The images of live Pods.
    images: Box<[String]>,
    controller_namespace: Option<String>,
    /// One per source, if Argo CD calls this very spec `Synced` and `Healthy`.
    settled_revisions: Option<Vec<String>>,
    /// Argo CD's last render failed, which clears the types of all sources.
    has_lost_types: bool,
    /// The Applications and ApplicationSets among its resources, if it lists any resources.
    children: Option<Box<[Child]>>,
}

mod wire {
    use serde_json::value::RawValue;

    use super::{Deserialize, Value};

    #[derive(Deserialize)]
    pub(super) struct Object<'a> {
        pub spec: Spec,
        #[serde(borrow)]
        pub status: Option<Status<'a>>,
        pub operation: Option<serde::de::IgnoredAny>,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    pub(super) struct Spec {
        pub project: Option<String>,
        pub destination: Option<Destination>,
        pub source: Option<Value>,
        pub sources: Option<Vec<Value>>,
        pub source_hydrator: Option<Value>,
    }

    #[derive(Default, Deserialize)]
    pub(super) struct Destination {
        pub server: Option<String>,
        pub name: Option<String>,
        pub namespace: Option<String>,
    }

    impl Destination {
        /// Argo CD may add the `server` of a `name` to what it has compared.
        pub(super) fn is(&self, compared: &Value) -> bool {
            let namespace = compared["namespace"].as_str().unwrap_or_default();
            let fields = [("server", &self.server), ("name", &self.name)];
            (compared.is_null() || self.namespace.as_deref().unwrap_or_default() == namespace)
                && fields.iter().all(|(key, own)| {
                    own.as_deref().is_none_or(|own| compared[key].as_str().is_none_or(|text| text == own))
                })
        }
    }

    /// Loosely typed: an odd status must not hide a good spec.
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    pub(super) struct Status<'a> {
        pub summary: Value,
        pub sync: Value,
        pub health: Value,
        pub source_type: Value,
        pub source_types: Value,
        pub controller_namespace: Value,
        pub conditions: Value,
        #[serde(borrow)]
        pub resources: Option<&'a RawValue>,
        #[serde(borrow)]
        pub history: Option<&'a RawValue>,
        #[serde(borrow)]
        pub operation_state: Option<&'a RawValue>,
    }

    impl Status<'_> {
        pub(super) fn is_empty(&self) -> bool {
            let Self {
                summary,
                sync,
                health,
                source_type,
                source_types,
                controller_namespace,
                conditions,
                resources,
                ..
            } = self;
            resources.is_none()
                && [summary, sync, health, source_type, source_types, controller_namespace, conditions]
                    .iter()
                    .all(|field| field.is_null())
        }
    }
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().map(|item| item.as_str().unwrap_or_default())
}

impl Application {
    pub fn from_json(id: AppId, metadata: &Metadata, json: &str) -> Result<Self, Problem> {
        let malformed = |error: serde_json::Error| {
            let message = error.to_string();
            let gist = message.rsplit_once(" at line ").map_or(message.as_str(), |(gist, _)| gist);
            Code::InvalidApplication.problem(format!("its spec is malformed: {gist}"), "correct the Application")
        };
        let wire::Object { spec, status, operation } = serde_json::from_str(json).map_err(malformed)?;
        let hydrated_branch: Option<Box<str>> = spec
            .source_hydrator
            .as_ref()
            .and_then(|hydrator| hydrator["syncSource"]["targetBranch"].as_str())
            .map(Box::from);
        let (shape, raw) = match (spec.source_hydrator, spec.sources.filter(|list| !list.is_empty()), spec.source) {
            (Some(hydrator), ..) => (Shape::Hydrator, vec![hydrator["drySource"].clone()]),
            (None, Some(list), _) => (Shape::Multiple, list),
            (None, None, Some(source)) => (Shape::Single, vec![source]),
            (None, None, None) => {
                return Err(Code::InvalidApplication.problem(
                    "it has no source",
                    "give it `source` or `sources`; a CRD older than Argo CD 2.6 drops `sources`",
                ));
            }
        };
        let mut sources = raw.iter().map(Source::from_json).collect::<Result<Vec<_>, _>>().map_err(malformed)?;
        let destination = spec.destination.unwrap_or_default();
        let mut sync = SyncStatus::default();
        let status = status.filter(|status| !status.is_empty()).map(|status| {
            let describes_spec = describes(&status, shape, &raw);
            let types = reported_types(&status, shape);
            if describes_spec {
                adopt_types(&types, &mut sources);
            }
            keep_discovered_plugins(&status, &types, describes_spec, &mut sources);
            let mut conditions = status.conditions.as_array().into_iter().flatten();
            let has_failed = conditions.any(|condition| condition["type"] == "ComparisonError");
            let settled = describes_spec && status.sync["status"] == "Synced" && status.health["status"] == "Healthy";
            let single = if shape == Shape::Single { status.sync["revision"].as_str() } else { None };
            let revisions = strings(&status.sync["revisions"]).chain(single);
            let images: Box<[_]> = strings(&status.summary["images"]).map(str::to_owned).collect();
            let compared = &status.sync["comparedTo"];
            let is_of_output =
                hydrated_branch.as_deref().is_some_and(|branch| compared["source"]["targetRevision"] == branch);
            sync = SyncStatus::read(&SyncFields {
                sync: &status.sync,
                health: &status.health,
                history: status.history,
                operation_state: status.operation_state,
                has_request: operation.is_some(),
                describes_spec: (describes_spec || is_of_output)
                    && !compared.is_null()
                    && destination.is(&compared["destination"]),
                live_images: &images,
                are_present_sources: &|sources| are_the_same(sources, &raw),
            });
            Status {
                images,
                controller_namespace: status.controller_namespace.as_str().map(str::to_owned),
                settled_revisions: settled.then(|| revisions.map(str::to_owned).collect()),
                has_lost_types: has_failed && types.is_empty() && shape != Shape::Hydrator,
                children: status.resources.map(Child::all_in),
            }
        });
        sources.shrink_to_fit();
        let project = spec.project.filter(|name| !name.is_empty()).unwrap_or_else(|| "default".into());
        let destination_namespace = destination.namespace.unwrap_or_default();
        let destination_cluster = destination.server.or(destination.name).unwrap_or_default().into();
        let generate_paths = metadata.annotations.as_ref().and_then(|all| all.get(GENERATE_PATHS)).map(text);
        let sources_fingerprint = Source::fingerprint(raw);
        let types: Vec<_> = sources.iter().map(|source| source.reported_type).collect();
        let creator = metadata.creator(&id);
        let fingerprint = fingerprint((
            &creator,
            &project,
            &destination_namespace,
            shape,
            sources_fingerprint,
            types,
            &generate_paths,
            &status,
        ));
        Ok(Self {
            id,
            project,
            destination_namespace,
            destination_cluster,
            shape,
            sources,
            sources_fingerprint,
            fingerprint,
            generate_paths,
            hydrated_branch,
            creator,
            status,
            sync,
            marks: metadata.marks(),
            in_file: None,
        })
    }

    /// A manifest with nothing but the sources, each at its [path](Self::source_path).
    pub fn sources_as_manifest(&self) -> Value {
        let sources: Vec<_> = self.sources.iter().map(Source::value).collect();
        let spec = match self.shape {
            Shape::Multiple => json!({"sources": sources}),
            Shape::Single => json!({"source": sources.first()}),
            Shape::Hydrator => json!({"sourceHydrator": {"drySource": sources.first()}}),
        };
        json!({"spec": spec})
    }

    /// The same with the annotations that tagwright itself writes.
    pub fn sources_and_marks(&self) -> Value {
        let mut manifest = self.sources_as_manifest();
        manifest["metadata"] = match &self.marks {
            Some(marks) => json!({"annotations": marks.iter().cloned().collect::<Value>()}),
            None => json!({}),
        };
        manifest
    }

    /// The annotation `skip` or `last-update`. It is empty if it is absent.
    pub fn mark(&self, name: &str) -> &str {
        let mut marks = self.marks.iter().flatten();
        marks.find(|(key, _)| key.strip_prefix(ANNOTATION_PREFIX) == Some(name)).map_or("", |(_, value)| value)
    }

    /// As it was at each sync in the history of `object`, its whole manifest. The last comes first.
    pub fn as_deployed_before(&self, object: &Value) -> Vec<Self> {
        let entries = object["status"]["history"].as_array().into_iter().flatten().rev().map(sources_in);
        entries
            .filter(|sources| sources.len() == self.sources.len())
            .filter_map(|sources| self.with_sources(sources).ok())
            .collect()
    }

    /// As it would be after an edit of its sources that changes none of their types.
    pub fn with_sources(&self, edited: &[Value]) -> Result<Self, serde_json::Error> {
        let mut sources = edited.iter().map(Source::from_json).collect::<Result<Vec<_>, _>>()?;
        for (new, old) in sources.iter_mut().zip(&self.sources) {
            new.reported_type = old.reported_type;
        }
        let sources_fingerprint = Source::fingerprint(edited.iter().cloned());
        Ok(Self {
            id: self.id.clone(),
            project: self.project.clone(),
            destination_namespace: self.destination_namespace.clone(),
            destination_cluster: self.destination_cluster.clone(),
            shape: self.shape,
            sources,
            sources_fingerprint,
            fingerprint: fingerprint((self.fingerprint, sources_fingerprint)),
            generate_paths: self.generate_paths.clone(),
            hydrated_branch: self.hydrated_branch.clone(),
            creator: self.creator.clone(),
            status: self.status.clone(),
            sync: self.sync.clone(),
            marks: self.marks.clone(),
            in_file: None,
        })
    }

    /// Where the source with this index stands in the Application's manifest.
    pub fn source_path(&self, index: usize) -> KeyPath {
        match self.shape {
            Shape::Single => KeyPath::of(["spec", "source"]),
            Shape::Multiple => KeyPath::of(["spec", "sources"]).index(index),
            Shape::Hydrator => KeyPath::of(["spec", "sourceHydrator", "drySource"]),
        }
    }

    /// What stands for it in a parent's files: its ApplicationSet, if one has made it.
    pub fn as_child(&self) -> Child {
        match &self.creator {
            Some(Creator::ApplicationSet(name)) => {
                Child::ApplicationSet(AppId { namespace: self.id.namespace.clone(), name: name.clone() })
            }
            Some(Creator::Parent(_)) | None => Child::Application(self.id.clone()),
        }
    }

    /// `None` if its status lists no resources.
    pub fn children(&self) -> Option<&[Child]> {
        self.status.as_ref()?.children.as_deref()
    }

    /// Argo CD's namespace, if it has said so.
    pub fn controller_namespace(&self) -> Option<&str> {
        self.status.as_ref()?.controller_namespace.as_deref().filter(|namespace| !namespace.is_empty())
    }

    /// Whether the status would name each source's type, if only Argo CD could render the Application.
    pub fn has_lost_types(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.has_lost_types)
    }

    /// The name in `$ARGOCD_APP_NAME` and in override files: `namespace_name` outside Argo CD's namespace.
    pub fn instance_name(&self, argocd_namespace: &str) -> String {
        if *self.id.namespace == *self.controller_namespace().unwrap_or(argocd_namespace) {
            self.id.name.to_string()
        } else {
            format!("{}_{}", self.id.namespace, self.id.name)
        }
    }

    /// The images of live Pods: each name as the Pod spells it, and what follows it.
    pub fn live_images(&self) -> impl Iterator<Item = (&str, &str)> {
        self.status.iter().flat_map(|status| &status.images).map(|image| split_reference(image))
    }

    /// The versions of this image that run.
    pub fn live(&self, image: &ImageName) -> Vec<Version> {
        self.live_images()
            .filter(|(name, _)| image.is(name))
            .map(|(_, rest)| rest.parse().unwrap_or_default())
            .collect()
    }

    /// The commit or the chart version at which Argo CD is `Synced` and `Healthy` with this source.
    pub fn settled_revision(&self, source: usize) -> Option<&str> {
        let revision = self.status.as_ref()?.settled_revisions.as_ref()?.get(source)?;
        Some(revision.as_str()).filter(|revision| !revision.is_empty())
    }

    /// Whether Argo CD is `Synced` and `Healthy` with these sources at these commits.
    pub fn is_settled_at<'a>(&self, mut commits: impl Iterator<Item = (usize, &'a str)>) -> bool {
        let revisions = self.status.as_ref().and_then(|status| status.settled_revisions.as_ref());
        revisions.is_some_and(|revisions| {
            commits.all(|(source, commit)| revisions.get(source).is_some_and(|at| at == commit))
        })
    }
}

/// Whether the status is about the spec as it is now. A hydrator's status is about its output.
fn describes(status: &wire::Status<'_>, shape: Shape, sources: &[Value]) -> bool {
    let compared = &status.sync["comparedTo"];
    match shape {
        Shape::Hydrator => false,
        _ if compared.is_null() => true,
        _ => are_the_same(compared_sources(status), sources),
    }
}

fn are_the_same(old: &[Value], new: &[Value]) -> bool {
    old.len() == new.len() && old.iter().zip(new).all(|(old, new)| mean_the_same(old, new))
}

/// The sources that the status is about.
fn compared_sources<'a>(status: &'a wire::Status<'_>) -> &'a [Value] {
    sources_in(&status.sync["comparedTo"])
}

/// A source that only serves files has none. A hydrator's are those of its output, so they are left out.
fn reported_types(status: &wire::Status<'_>, shape: Shape) -> Vec<Option<SourceType>> {
    let single = status.source_type.as_str().filter(|text| !text.is_empty());
    let listed: Vec<_> = strings(&status.source_types).map(SourceType::from_status).collect();
    match (shape, single) {
        (Shape::Hydrator, _) => Vec::new(),
        (_, Some(single)) if shape == Shape::Single || listed.is_empty() => vec![SourceType::from_status(single)],
        _ => listed,
    }
}

/// Only the status shows a plugin that Argo CD has discovered, and a `helm` or `kustomize` block would end that for good.
/// So where `Plugin` cannot be placed, it counts for each source that it may be about.
fn keep_discovered_plugins(
    status: &wire::Status<'_>,
    types: &[Option<SourceType>],
    describes_spec: bool,
    sources: &mut [Source],
) {
    let plugin = Some(SourceType::Plugin);
    if !types.contains(&plugin) || (describes_spec && sources.iter().any(|source| source.declared_type() == plugin)) {
        return;
    }
    let compared = compared_sources(status);
    let mut earlier = Vec::new();
    if compared.len() == types.len() {
        earlier.extend(
            compared.iter().zip(types).filter_map(|(json, &kind)| Some((Source::from_json(json).ok()?, kind?))),
        );
    }
    for source in sources.iter_mut().filter(|source| source.renders() && source.reported_type.is_none()) {
        let own: Vec<_> = earlier.iter().filter(|(old, _)| old.is_at_place_of(source)).map(|(_, kind)| *kind).collect();
        if own.is_empty() || own.contains(&SourceType::Plugin) {
            source.reported_type = plugin;
        }
    }
}

fn adopt_types(types: &[Option<SourceType>], sources: &mut [Source]) {
    if types.len() == sources.len() {
        sources.iter_mut().zip(types).for_each(|(source, &kind)| source.reported_type = kind);
    } else if types.len() < sources.len() {
        // Early multi-source releases report one type for all. It can only be placed by elimination.
        let mut untyped = sources.iter_mut().filter(|source| source.renders() && source.declared_type().is_none());
        let mut reported: Vec<_> = types.iter().copied().flatten().collect();
        reported.dedup();
        if let (Some(source), None, [kind]) = (untyped.next(), untyped.next(), &reported[..]) {
            source.reported_type = Some(*kind);
        }
    }
}

/// The objects of one kind in a file, each with its document and its path there: the top, or an item of a `List`.
pub fn objects_in<'a>(file: &'a Document, group: &str, kind: &str) -> Vec<(usize, KeyPath, Node<'a>)> {
    let is_wanted = |node: &Node<'_>| {
        let field = |key| node.get(key).and_then(Node::text);
        field("kind") == Some(kind)
            && field("apiVersion").is_none_or(|version| version.split('/').next() == Some(group))
    };
    let candidates = file.roots().enumerate().flat_map(|(document, root)| {
        let items = root.get("items").into_iter().flat_map(Node::items).enumerate();
        let items = items.map(move |(index, item)| (document, KeyPath::of(["items"]).index(index), item));
        std::iter::once((document, KeyPath::default(), root)).chain(items)
    });
    candidates.filter(|(.., node)| is_wanted(node)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(path: &str, revision: &str) -> Value {
        json!({"repoURL": "https://git.example/config", "path": path, "targetRevision": revision})
    }

    fn read(spec: &Value, status: &Value) -> Application {
        let metadata = Metadata::default();
        let json = json!({"spec": spec, "status": status}).to_string();
        Application::from_json(metadata.id("argocd"), &metadata, &json).unwrap()
    }

    /// Each source's type, with `?` where the files are to tell.
    fn types(spec: &Value, reported: &[&str], compared: &Value) -> String {
        let mut status = json!({"sync": {"comparedTo": compared}});
        if compared["source"].is_object() {
            status["sourceType"] = reported[0].into();
        } else {
            status["sourceTypes"] = reported.into();
        }
        let name = |source: &Source| source.declared_type().map_or("?".into(), |kind| kind.to_string());
        read(spec, &status).sources.iter().map(name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn of_a_stale_status_only_plugin_counts() {
        let (old, new) = (json!({"source": at("a", "HEAD")}), json!({"source": at("a", "main")}));
        assert_eq!(types(&old, &["Kustomize"], &old), "Kustomize");
        assert_eq!(types(&new, &["Kustomize"], &old), "?");
        assert_eq!(types(&new, &["Plugin"], &old), "Plugin");
        assert_eq!(types(&json!({"source": at("moved", "HEAD")}), &["Plugin"], &old), "Plugin");
        assert_eq!(types(&json!({"sources": [at("a", "main")]}), &["Plugin"], &old), "Plugin");

        let mut with_block = new.clone();
        with_block["source"]["helm"] = json!({"releaseName": "shop"});
        assert_eq!(types(&with_block, &["Plugin"], &old), "Helm");
        let hydrator = json!({"sourceHydrator": {"drySource": at("dry", "main")}});
        assert_eq!(types(&hydrator, &["Plugin"], &old), "?");
    }

    #[test]
    fn plugin_counts_for_each_source_that_it_may_be_about() {
        let values = json!({"repoURL": "https://git.example/config", "ref": "values"});
        let old = json!({"sources": [at("a", "main"), at("b", "main")]});
        let new = json!({"sources": [values, at("b", "next"), at("a", "next"), at("c", "next")]});
        assert_eq!(types(&new, &["Plugin", "Kustomize"], &old), "? ? Plugin Plugin");
        assert_eq!(types(&old, &["Plugin"], &old), "Plugin Plugin");
        let chart = json!({"sources": [{"repoURL": "https://charts.example", "chart": "service"}, values]});
        assert_eq!(types(&chart, &["Plugin"], &chart), "Plugin ?");
    }

    #[test]
    fn a_failed_render_loses_the_types() {
        let (spec, failed) = (json!({"source": at("a", "main")}), json!([{"type": "ComparisonError"}]));
        assert!(read(&spec, &json!({"conditions": failed})).has_lost_types());
        assert!(!read(&spec, &json!({"conditions": failed, "sourceType": "Helm"})).has_lost_types());
        assert!(!read(&spec, &json!({"conditions": [{"type": "SyncError"}]})).has_lost_types());
    }

    #[test]
    fn an_empty_project_is_the_default_one() {
        assert_eq!(read(&json!({"project": "", "source": at("a", "main")}), &Value::Null).project, "default");
    }
}

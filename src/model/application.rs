//! An Argo CD Application, cut down to the fields that are used.

use std::sync::Arc;

use serde_json::{Value, json};

use super::app_id::AppId;
use super::metadata::{ANNOTATION_PREFIX, Metadata};
use super::ownership::{Child, Creator};
use super::source::Shape;
use super::source::mean_the_same;
use super::source_types::{adopt_types, keep_discovered_plugins, reported_types};
use super::sync_status::{SyncFields, SyncStatus, sources_in};
use super::wire::{self, compared_sources, strings};
use super::{Code, ImageName, Problem, Source, Version, fingerprint, split_reference};
use crate::yaml::{Document, KeyPath, Node};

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

impl Application {
    /// Fails only if the metadata is malformed, so that the object cannot even be named.
    pub fn from_json(
        json: &str,
        id_of: impl FnOnce(&Metadata) -> AppId,
    ) -> Result<(Metadata, Result<Self, Problem>), serde_json::Error> {
        match serde_json::from_str(json) {
            Ok(wire::Object { metadata, spec, status, operation }) => {
                let app = Self::from_parts(id_of(&metadata), &metadata, spec, status, operation.is_some());
                Ok((metadata, app))
            }
            Err(error) => Ok((Metadata::from_json(json)?, Err(malformed(&error)))),
        }
    }

    /// With `has_request`, a sync has been asked for.
    fn from_parts(
        id: AppId,
        metadata: &Metadata,
        spec: wire::Spec,
        status: Option<wire::Status<'_>>,
        has_request: bool,
    ) -> Result<Self, Problem> {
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
        let mut sources =
            raw.iter().map(Source::from_json).collect::<Result<Vec<_>, _>>().map_err(|error| malformed(&error))?;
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
                has_request,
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
        let generate_paths = metadata.generate_paths();
        let sources_fingerprint = Source::fingerprint(&raw);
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
        let sources_fingerprint = Source::fingerprint(edited);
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

fn malformed(error: &serde_json::Error) -> Problem {
    let message = error.to_string();
    let gist = message.rsplit_once(" at line ").map_or(message.as_str(), |(gist, _)| gist);
    Code::InvalidApplication.problem(format!("its spec is malformed: {gist}"), "correct the Application")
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
        let json = json!({"metadata": {}, "spec": spec, "status": status}).to_string();
        Application::from_json(&json, |metadata| metadata.id("argocd")).unwrap().1.unwrap()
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

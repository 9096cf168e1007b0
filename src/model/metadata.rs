//! The metadata of an Application or a resource, as far as it is used.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::app_id::AppId;
use super::mark::{LAST_UPDATE, SKIP};
use super::ownership::{Child, Creator, ParentMark, TRACKING_ANNOTATION, TRACKING_LABELS};

pub const ANNOTATION_PREFIX: &str = "argocd-image-updater.argoproj.io/";
const GENERATE_PATHS: &str = "argocd.argoproj.io/manifest-generate-paths";

/// Our annotations, less their prefix. Only `rules` reads them.
pub type Annotations = BTreeMap<String, String>;

/// It can be read apart from the rest, so that a malformed Application can still be named.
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

    pub(super) fn creator(&self, id: &AppId) -> Option<Creator> {
        let mut owners = self.owner_references.as_array().into_iter().flatten();
        match owners.find(|owner| owner["kind"] == "ApplicationSet").and_then(|set| set["name"].as_str()) {
            Some(set) => Some(Creator::ApplicationSet(set.into())),
            None => self.parent_mark(&Child::Application(id.clone())).map(Creator::Parent),
        }
    }

    pub(super) fn marks(&self) -> Option<Box<[(String, String)]>> {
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

    pub(super) fn generate_paths(&self) -> Option<String> {
        self.annotations.as_ref()?.get(GENERATE_PATHS).map(text)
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

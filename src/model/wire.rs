//! An Application's JSON, as far as it is read.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::metadata::Metadata;
use super::sync_status::sources_in;

#[derive(Deserialize)]
pub(super) struct Object<'a> {
    pub metadata: Metadata,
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
            summary, sync, health, source_type, source_types, controller_namespace, conditions, resources, ..
        } = self;
        resources.is_none()
            && [summary, sync, health, source_type, source_types, controller_namespace, conditions]
                .iter()
                .all(|field| field.is_null())
    }
}

pub(super) fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().map(|item| item.as_str().unwrap_or_default())
}

/// The sources that the status is about.
pub(super) fn compared_sources<'a>(status: &'a Status<'_>) -> &'a [Value] {
    sources_in(&status.sync["comparedTo"])
}

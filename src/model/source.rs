//! One source of an Application, with the fields that bear on where an image's tag comes from.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::RepoUrl;
use super::chart::ChartAddress;

/// Which field of the spec holds the sources that count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shape {
    Single,
    Multiple,
    /// The dry side of a `sourceHydrator`.
    Hydrator,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SourceType {
    Helm,
    Kustomize,
    Plugin,
    Directory,
}

impl SourceType {
    pub(super) fn from_status(text: &str) -> Option<Self> {
        match text {
            "Helm" => Some(Self::Helm),
            "Kustomize" => Some(Self::Kustomize),
            "Plugin" => Some(Self::Plugin),
            "Directory" => Some(Self::Directory),
            _ => None,
        }
    }
}

impl fmt::Display for SourceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Debug)]
pub struct Source {
    pub url: RepoUrl,
    pub revision: String,
    pub tag_prefix: Option<String>,
    pub path: Option<String>,
    pub chart: Option<String>,
    /// The name under which other sources read its files: `$name/…`.
    pub ref_name: Option<String>,
    pub name: Option<String>,
    pub settings: SourceSettings,
    /// What the status says of this source, where that can be trusted.
    pub reported_type: Option<SourceType>,
    /// The whole source as JSON, so that a patch can test that it is unchanged.
    json: Box<str>,
}

/// The part of a source that an `.argocd-source` file can override. A field is `None` where it is not set.
#[derive(Debug, Default, Deserialize)]
pub struct SourceSettings {
    pub helm: Option<Box<Helm>>,
    pub kustomize: Option<Kustomize>,
    pub plugin: Option<Plugin>,
    pub directory: Option<serde::de::IgnoredAny>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Helm {
    pub value_files: Option<Vec<String>>,
    pub ignore_missing_value_files: Option<bool>,
    pub values: Option<String>,
    pub values_object: Option<Box<RawValue>>,
    pub parameters: Option<Vec<Parameter>>,
    pub file_parameters: Option<Vec<Parameter>>,
}

#[derive(Debug, Deserialize)]
pub struct Kustomize {
    pub images: Option<Vec<String>>,
}

#[derive(Debug, Deserialize)]
pub struct Plugin {
    pub env: Option<Vec<Parameter>>,
}

/// A Helm parameter, a file parameter or a plugin's variable.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parameter {
    pub name: Option<String>,
    pub value: Option<String>,
    pub force_string: Option<bool>,
    pub path: Option<String>,
}

impl SourceSettings {
    /// The types whose blocks are present. More than one is an error in Argo CD.
    pub fn types(&self) -> impl Iterator<Item = SourceType> {
        [
            self.helm.as_ref().map(|_| SourceType::Helm),
            self.kustomize.as_ref().map(|_| SourceType::Kustomize),
            self.plugin.as_ref().map(|_| SourceType::Plugin),
            self.directory.map(|_| SourceType::Directory),
        ]
        .into_iter()
        .flatten()
    }
}

impl Source {
    pub(super) fn from_json(json: &Value) -> Result<Self, serde_json::Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Fields {
            #[serde(rename = "repoURL")]
            url: String,
            target_revision: Option<Value>,
            tag_prefix: Option<String>,
            path: Option<String>,
            chart: Option<String>,
            r#ref: Option<String>,
            name: Option<String>,
        }
        let (fields, mut settings) = (Fields::deserialize(json)?, SourceSettings::deserialize(json)?);
        settings.helm.take_if(|_| !has_block(json, "helm"));
        settings.kustomize.take_if(|_| !has_block(json, "kustomize"));
        settings.directory.take_if(|_| !has_block(json, "directory"));
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        Ok(Self {
            url: RepoUrl::new(&fields.url),
            revision: match fields.target_revision {
                Some(Value::String(text)) => text,
                other => other.map(|number| number.to_string()).unwrap_or_default(),
            },
            tag_prefix: given(fields.tag_prefix),
            path: given(fields.path),
            chart: given(fields.chart),
            ref_name: given(fields.r#ref),
            name: given(fields.name),
            settings,
            reported_type: None,
            json: json.to_string().as_str().into(),
        })
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// Equal for equal lists of sources, whatever the order of their keys.
    pub fn fingerprint(sources: &[Value]) -> u64 {
        super::fingerprint(sources)
    }

    /// Its files come in an archive, so nothing in git stands beside them.
    pub fn is_from_chart_repository(&self) -> bool {
        self.chart.is_some() || self.url.is_oci()
    }

    /// Of a source from a chart repository.
    pub fn chart_address(&self) -> ChartAddress {
        let pass_credentials = self.json.contains("passCredentials") && self.value()["helm"]["passCredentials"] == true;
        ChartAddress {
            repository: self.url.clone(),
            name: self.chart.clone(),
            version: self.revision.clone(),
            pass_credentials,
        }
    }

    /// False for a source that only serves files through `ref`.
    pub fn renders(&self) -> bool {
        self.path.is_some() || self.chart.is_some() || self.ref_name.is_none()
    }

    /// The type that the spec or the status gives.
    pub fn declared_type(&self) -> Option<SourceType> {
        self.settings.types().next().or(self.reported_type).or(self.chart.as_ref().map(|_| SourceType::Helm))
    }

    /// The tool of a block that holds only defaults. Argo CD drops such a block, so it shows no more than what was meant.
    pub fn intended_type(&self) -> Option<SourceType> {
        let json = self.value();
        match (json["helm"].is_object(), json["kustomize"].is_object()) {
            (true, false) => Some(SourceType::Helm),
            (false, true) => Some(SourceType::Kustomize),
            _ => None,
        }
    }

    /// Whether both name the same folder or chart, at whichever revision.
    pub(super) fn is_at_place_of(&self, other: &Self) -> bool {
        (self.url.id(), &self.path, &self.chart) == (other.url.id(), &other.path, &other.chart)
    }

    /// `valueFiles` as the spec lists them.
    pub fn value_files(&self) -> &[String] {
        self.settings.helm.as_ref().and_then(|helm| helm.value_files.as_deref()).unwrap_or_default()
    }
}

/// Whether two sources, as JSON, are equal once Argo CD has read them.
pub(super) fn mean_the_same(one: &Value, other: &Value) -> bool {
    one == other || without_defaults(one) == without_defaults(other)
}

/// Fields of `kustomize` that only modify others, and do not keep the block.
const KUSTOMIZE_MODIFIERS: [&str; 5] = [
    "forceCommonLabels",
    "forceCommonAnnotations",
    "commonAnnotationsEnvsubst",
    "labelWithoutSelector",
    "labelIncludeTemplates",
];

fn has_block(source: &Value, name: &str) -> bool {
    source.get(name).is_some_and(|block| !is_left_out(name, block))
}

/// Whether Argo CD takes a field with this value for one that is not there.
fn is_left_out(name: &str, value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => match name {
            "plugin" | "valuesObject" => false,
            "commonLabels" | "commonAnnotations" => fields.is_empty(),
            "kustomize" => {
                fields.iter().all(|(name, value)| KUSTOMIZE_MODIFIERS.contains(&&**name) || is_left_out(name, value))
            }
            _ => fields.iter().all(|(name, value)| is_left_out(name, value)),
        },
        Value::Bool(true) | Value::Number(_) => false,
    }
}

fn without_defaults(json: &Value) -> Value {
    match json {
        Value::Array(items) => items.iter().map(without_defaults).collect(),
        Value::Object(fields) => {
            let mut kept = serde_json::Map::new();
            for (name, value) in fields.iter().filter(|(name, value)| !is_left_out(name, value)) {
                let is_users_own = matches!(&**name, "valuesObject" | "commonLabels" | "commonAnnotations");
                kept.insert(name.clone(), if is_users_own { without_nulls(value) } else { without_defaults(value) });
            }
            kept.into()
        }
        scalar => scalar.clone(),
    }
}

/// The status is written by a merge patch, which cannot store a null.
fn without_nulls(json: &Value) -> Value {
    let mut stored = Value::Null;
    json_patch::merge(&mut stored, json);
    stored
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.chart, &self.path) {
            (Some(chart), _) => write!(f, "chart {chart} of {}", self.url),
            (None, Some(path)) => write!(f, "{path} in {}", self.url),
            (None, None) => write!(f, "{}", self.url),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn source(more: &Value) -> Value {
        let mut source = more.clone();
        source["repoURL"] = "https://git.example/config".into();
        source
    }

    #[test]
    fn the_order_of_keys_changes_no_fingerprint() {
        let of = |helm: Value| Source::fingerprint(&[json!({"helm": helm})]);
        assert_eq!(of(json!({"a": 1, "b": [2, 3]})), of(json!({"b": [2, 3], "a": 1})));
        assert_ne!(of(json!({"a": 1, "b": [2, 3]})), of(json!({"a": 1, "b": [3, 2]})));
    }

    #[test]
    fn a_block_of_defaults_gives_no_type() {
        use SourceType::{Directory, Helm, Kustomize, Plugin};
        for (block, wanted) in [
            (json!({"directory": {"recurse": false, "jsonnet": {"libs": []}, "include": ""}}), None),
            (json!({"directory": {"recurse": true}}), Some(Directory)),
            (json!({"directory": {"exclude": "a.yaml"}}), Some(Directory)),
            (json!({"helm": {"values": "", "parameters": [], "skipCrds": false, "valuesObject": null}}), None),
            (json!({"helm": {"valuesObject": {}}}), Some(Helm)),
            (json!({"helm": {"valueFiles": [""]}}), Some(Helm)),
            (json!({"kustomize": {"images": [], "commonLabels": {}, "forceCommonLabels": true}}), None),
            (json!({"kustomize": {"commonLabels": {"a": ""}}}), Some(Kustomize)),
            (json!({"plugin": {}, "directory": {"recurse": false}}), Some(Plugin)),
        ] {
            let types: Vec<_> = Source::from_json(&source(&block)).unwrap().settings.types().collect();
            assert_eq!(types, Vec::from_iter(wanted), "{block}");
        }
    }

    #[test]
    fn sources_are_compared_without_the_fields_that_argo_cd_leaves_out() {
        let values = |values: Value| json!({"helm": {"valuesObject": values}});
        for (spec, compared, wanted) in [
            (json!({"targetRevision": "", "path": "a", "helm": {}}), json!({"path": "a"}), true),
            (json!({"directory": {"recurse": true}}), json!({"directory": {"jsonnet": {}, "recurse": true}}), true),
            (
                json!({"helm": {"parameters": [{"name": "a", "value": "", "forceString": false}]}}),
                json!({"helm": {"parameters": [{"name": "a"}]}}),
                true,
            ),
            (values(json!({"a": {"b": null, "c": 1}})), values(json!({"a": {"c": 1}})), true),
            (values(json!({"a": false})), values(json!({})), false),
            (values(json!({"a": ""})), values(json!({})), false),
            (json!({"plugin": {}}), json!({}), false),
            (json!({"targetRevision": "main"}), json!({"targetRevision": "HEAD"}), false),
        ] {
            assert_eq!(mean_the_same(&source(&spec), &source(&compared)), wanted, "{spec}");
        }
    }
}

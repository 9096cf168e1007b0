//! One source of an Application, with the fields that bear on where an image's tag comes from.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::RepoUrl;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SourceType {
    Helm,
    Kustomize,
    Plugin,
    Directory,
}

impl SourceType {
    pub(super) fn from_status(text: &str) -> Option<Self> {
        [Self::Helm, Self::Kustomize, Self::Plugin, Self::Directory].into_iter().find(|kind| kind.to_string() == text)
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
        // Argo CD drops these blocks when they are empty; `plugin: {}` stays.
        let empty = |block: &str| json[block].as_object().is_some_and(serde_json::Map::is_empty);
        settings.helm.take_if(|_| empty("helm"));
        settings.kustomize.take_if(|_| empty("kustomize"));
        settings.directory.take_if(|_| empty("directory"));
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
    pub fn fingerprint(sources: impl IntoIterator<Item = Value>) -> u64 {
        let mut list: Value = sources.into_iter().collect();
        list.sort_all_objects();
        super::fingerprint(list.to_string())
    }

    /// Its files come in an archive, so nothing in git stands beside them.
    pub fn is_from_chart_repository(&self) -> bool {
        self.chart.is_some() || self.url.is_oci()
    }

    /// False for a source that only serves files through `ref`.
    pub fn renders(&self) -> bool {
        self.path.is_some() || self.chart.is_some() || self.ref_name.is_none()
    }

    /// The type that the spec or the status gives.
    pub fn declared_type(&self) -> Option<SourceType> {
        self.settings.types().next().or(self.reported_type).or(self.chart.as_ref().map(|_| SourceType::Helm))
    }

    /// `valueFiles` as the spec lists them.
    pub fn value_files(&self) -> &[String] {
        self.settings.helm.as_ref().and_then(|helm| helm.value_files.as_deref()).unwrap_or_default()
    }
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

//! An ApplicationSet's template as an Application, with a placeholder for all that its generators fill in.

use std::sync::LazyLock;

use regex::{NoExpand, Regex};
use serde_json::{Map, Value};

use super::finding::Finding;
use super::idle;
use super::keys::{self};
use super::tracked::TrackedApp;
use crate::model::ANNOTATION_PREFIX;

/// Of one length and one kind of letters, so that whatever accepts one accepts the other.
const PLACEHOLDERS: [&str; 2] = ["tagwright-templated", "tagwright-generated"];

pub struct ApplicationSetTemplate {
    pub tracked: TrackedApp,
    /// The same with another placeholder. A fault that this one does not have too is about the placeholder.
    pub alternative: TrackedApp,
    /// The annotations, less their prefix, whose value is not known.
    templated: Vec<String>,
    /// A generator could add a source, a ref or a values file, so nothing can be said of what the sources lack.
    pub has_open_sources: bool,
    /// A generator or a patch could add an annotation.
    has_open_annotations: bool,
}

impl ApplicationSetTemplate {
    /// `set` is the whole ApplicationSet. It goes by the set's name.
    pub fn read(set: &Value, default_namespace: &str) -> Option<Self> {
        let [first, second] = PLACEHOLDERS.map(|text| Placeholder(text).application(set, default_namespace));
        let (first, second) = (first?, second?);
        let is_patched = !set["spec"]["templatePatch"].is_null() || overrides(&set["spec"]["generators"]);
        Some(Self {
            tracked: first.tracked,
            alternative: second.tracked,
            templated: first.templated,
            has_open_sources: first.has_open_sources || is_patched,
            has_open_annotations: first.has_open_annotations || is_patched,
        })
    }

    /// If it has settings, and no Application that it generates can have a list of images.
    pub fn missing_list(&self) -> Option<Finding> {
        let mut finding = idle::without_list(&self.tracked).filter(|_| !self.has_open_annotations)?;
        finding.problem.cause = finding.problem.cause.replace(PLACEHOLDERS[0], "…").into();
        Some(finding)
    }

    /// Whether this annotation's value is known, and those of the annotations that it is judged with.
    pub fn is_known(&self, key: &str) -> bool {
        let is_open = |name: &str| self.templated.iter().any(|templated| templated.ends_with(name));
        let depends_on_open = match key.rsplit('.').next() {
            Some("extract") => is_open("allow-tags") || is_open("update-strategy"),
            Some("chart-version") => is_open("write-back-method") || is_open("write-back-target"),
            Some("write-back-target" | "pull-request") => is_open("write-back-method") || is_open("git-repository"),
            _ => false,
        };
        !depends_on_open && !self.templated.iter().any(|templated| templated == key)
    }
}

/// Whether a `template` stands anywhere in a generator, where it overrides the set's.
fn overrides(generator: &Value) -> bool {
    match generator {
        Value::Array(items) => items.iter().any(overrides),
        Value::Object(fields) => fields.iter().any(|(key, value)| key == "template" || overrides(value)),
        _ => false,
    }
}

/// The template, filled with one placeholder.
struct Filled {
    tracked: TrackedApp,
    templated: Vec<String>,
    has_open_sources: bool,
    has_open_annotations: bool,
}

#[derive(Clone, Copy)]
struct Placeholder(&'static str);

impl Placeholder {
    fn application(self, set: &Value, default_namespace: &str) -> Option<Filled> {
        let mut app = self.fill(set["spec"]["template"].clone());
        let metadata = app.get_mut("metadata")?.as_object_mut()?;
        metadata.extend(["name", "namespace"].map(|key| (key.to_owned(), set["metadata"][key].clone())));
        let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
        let templated = self.templated_keys(annotations);
        let has_open_annotations = annotations.keys().any(|key| key.ends_with(self.0));
        self.complete_image_list(annotations);

        let mut has_open_sources = false;
        for (key, value) in app.get_mut("spec")?.as_object_mut()? {
            if key.starts_with("source") {
                let sources = match value {
                    Value::Array(sources) => sources.as_mut_slice(),
                    source => std::slice::from_mut(source),
                };
                has_open_sources |= sources.iter().any(|source| self.leaves_open(source));
                self.make_usable(sources);
            }
        }
        let tracked = TrackedApp::from_json(&app.to_string(), default_namespace).ok()?;
        Some(Filled { tracked, templated, has_open_sources, has_open_annotations })
    }

    fn fill(self, value: Value) -> Value {
        match value {
            Value::String(text) => self.fill_text(text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.fill(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, value)| (self.fill_text(key), self.fill(value))).collect()
            }
            other => other,
        }
    }

    fn fill_text(self, text: String) -> String {
        static ACTION: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?s)\{\{.*\}\}").ok());
        match &*ACTION {
            Some(action) => action.replace(&text, NoExpand(self.0)).into_owned(),
            None => text,
        }
    }

    fn is_in(self, value: &Value) -> bool {
        value.as_str().is_some_and(|text| text.contains(self.0))
    }

    fn templated_keys(self, annotations: &Map<String, Value>) -> Vec<String> {
        let templated = ours(annotations).filter(|(key, value)| key.contains(self.0) || self.is_in(value));
        templated.map(|(key, _)| key.to_owned()).collect()
    }

    /// Of a list that is filled in, any alias may be part.
    fn complete_image_list(self, annotations: &mut Map<String, Value>) {
        let aliases = ours(annotations).filter_map(|(key, _)| keys::alias_of(key));
        let entries: Vec<_> = aliases.map(|alias| format!("\n{alias}={}", self.0)).collect();
        for (_, key) in keys::LISTS {
            if let Some(Value::String(list)) = annotations.get_mut(&format!("{ANNOTATION_PREFIX}{key}"))
                && list.contains(self.0)
            {
                list.extend(entries.iter().map(String::as_str));
                return;
            }
        }
    }

    /// Whether its ref or a whole values file is filled in.
    fn leaves_open(self, source: &Value) -> bool {
        let files = source["helm"]["valueFiles"].as_array().into_iter().flatten();
        self.is_in(&source["ref"]) || files.filter_map(Value::as_str).any(|file| file.starts_with(self.0))
    }

    /// Gives templated fields values that cause no fault by themselves.
    fn make_usable(self, sources: &mut [Value]) {
        /// A folder that is filled in may lie this deep.
        const DEPTH: usize = 16;
        let has_open_revision = sources.iter().any(|source| self.is_in(&source["targetRevision"]));
        for source in sources.iter_mut().filter(|source| source.is_object()) {
            if self.is_in(&source["repoURL"]) {
                source["repoURL"] = format!("https://{}/repository", self.0).into();
            }
            if self.is_in(&source["path"]) {
                source["path"] = [self.0; DEPTH].join("/").into();
            }
            if has_open_revision {
                source["targetRevision"] = self.0.into();
            }
            for file in source.pointer_mut("/helm/valueFiles").and_then(Value::as_array_mut).into_iter().flatten() {
                // A wrong `$ref` is wrong whatever follows it.
                if let Some((first, rest)) = file.as_str().and_then(|text| text.split_once('/')) {
                    *file = format!("{first}/{}", rest.replace(self.0, "…")).into();
                }
            }
        }
    }
}

/// The annotations under our prefix, less that.
fn ours(annotations: &Map<String, Value>) -> impl Iterator<Item = (&str, &Value)> {
    annotations.iter().filter_map(|(key, value)| Some((key.strip_prefix(ANNOTATION_PREFIX)?, value)))
}

//! An ApplicationSet's template as an Application, with a placeholder for all that its generators fill in.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::keys::{self, LIST};
use super::tracked::TrackedApp;
use crate::model::{ANNOTATION_PREFIX, Problem};

const PLACEHOLDER: &str = "tagwright-templated";

pub struct ApplicationSetTemplate {
    pub tracked: TrackedApp,
    /// The annotations, less their prefix, whose value is not known.
    templated: Vec<String>,
    /// A generator could add a source, a ref or a values file, so nothing can be said of what the sources lack.
    pub has_open_sources: bool,
}

fn fill(value: Value) -> Value {
    static ACTION: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?s)\{\{.*\}\}").ok());
    let text =
        |text: String| ACTION.as_ref().map_or(text.clone(), |action| action.replace(&text, PLACEHOLDER).into_owned());
    match value {
        Value::String(own) => text(own).into(),
        Value::Array(items) => items.into_iter().map(fill).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (text(key), fill(value))).collect(),
        other => other,
    }
}

fn is_templated(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.contains(PLACEHOLDER))
}

/// Whether a `template` stands anywhere in a generator, where it overrides the set's.
fn overrides(generator: &Value) -> bool {
    match generator {
        Value::Array(items) => items.iter().any(overrides),
        Value::Object(fields) => fields.iter().any(|(key, value)| key == "template" || overrides(value)),
        _ => false,
    }
}

/// Gives templated fields values that cause no fault by themselves. Tells whether a ref or a whole values file is open.
fn settle(sources: &mut [Value]) -> bool {
    /// A folder that is filled in may lie this deep.
    const DEPTH: usize = 16;
    let (has_open_revision, mut is_open) =
        (sources.iter().any(|source| is_templated(&source["targetRevision"])), false);
    for source in sources.iter_mut().filter(|source| source.is_object()) {
        is_open |= is_templated(&source["ref"]);
        for (key, is_filled, value) in [
            ("repoURL", is_templated(&source["repoURL"]), format!("https://{PLACEHOLDER}/repository")),
            ("path", is_templated(&source["path"]), [PLACEHOLDER; DEPTH].join("/")),
            ("targetRevision", has_open_revision, PLACEHOLDER.to_owned()),
        ] {
            if is_filled {
                source[key] = value.into();
            }
        }
        for file in source.pointer_mut("/helm/valueFiles").and_then(Value::as_array_mut).into_iter().flatten() {
            let text = file.as_str().unwrap_or_default();
            is_open |= text.starts_with(PLACEHOLDER);
            // A wrong `$ref` is wrong whatever follows it.
            if let Some((first, rest)) = text.split_once('/') {
                *file = format!("{first}/{}", rest.replace(PLACEHOLDER, "…")).into();
            }
        }
    }
    is_open
}

impl ApplicationSetTemplate {
    /// `set` is the whole ApplicationSet. It goes by the set's name.
    pub fn read(set: &Value, default_namespace: &str) -> Option<Self> {
        let mut app = fill(set["spec"]["template"].clone());
        let metadata = app.get_mut("metadata")?.as_object_mut()?;
        metadata.extend(["name", "namespace"].map(|key| (key.to_owned(), set["metadata"][key].clone())));
        let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
        let own = || annotations.iter().filter_map(|(key, value)| Some((key.strip_prefix(ANNOTATION_PREFIX)?, value)));
        let unknown = own().filter(|(key, value)| key.contains(PLACEHOLDER) || is_templated(value));
        let templated = unknown.map(|(key, _)| key.to_owned()).collect();
        // Of a list that is filled in, any alias may be part.
        let aliases: Vec<_> =
            own().filter_map(|(key, _)| keys::alias_of(key)).map(|alias| format!("\n{alias}={PLACEHOLDER}")).collect();
        let list = annotations.get_mut(&format!("{ANNOTATION_PREFIX}{LIST}"))?;
        if let Some(text) = list.as_str().filter(|text| text.contains(PLACEHOLDER)) {
            *list = (text.to_owned() + &aliases.concat()).into();
        }

        let spec = app.get_mut("spec")?.as_object_mut()?;
        let mut has_open_sources = !set["spec"]["templatePatch"].is_null() || overrides(&set["spec"]["generators"]);
        for value in spec.iter_mut().filter(|(key, _)| key.starts_with("source")).map(|(_, value)| value) {
            has_open_sources |= match value {
                Value::Array(sources) => settle(sources),
                source => settle(std::slice::from_mut(source)),
            };
        }
        Some(Self {
            tracked: TrackedApp::from_json(&app.to_string(), default_namespace).ok()?,
            templated,
            has_open_sources,
        })
    }

    /// Whether a fault is one whatever is filled in. `key` is the annotation that has it, if one does.
    pub fn is_certain(&self, key: Option<&str>, problem: &Problem) -> bool {
        let is_open = |name: &str| self.templated.iter().any(|templated| templated.ends_with(name));
        // These are judged together with others.
        let depends_on = |key: &str| match key.rsplit('.').next() {
            Some("extract") => is_open("allow-tags") || is_open("update-strategy"),
            Some("write-back-target" | "pull-request") => is_open("write-back-method") || is_open("git-repository"),
            _ => false,
        };
        !problem.cause.contains(PLACEHOLDER)
            && key.is_none_or(|key| !self.templated.iter().any(|templated| templated == key) && !depends_on(key))
    }
}

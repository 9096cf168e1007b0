//! An ApplicationSet's template as the manifest of one Application that it has made.

use serde_json::Value;

use super::files::File;
use super::manifest_search::MANIFEST_REMEDY;
use crate::model::{Application, Code, Problem};
use crate::rules::Patch;
use crate::yaml::Step;

fn is_templated(text: &str) -> bool {
    text.contains("{{")
}

/// The live Application, with the versions and values that the template spells out. Git may be ahead of the cluster.
pub(super) fn application(set: &Value, live: &Application, file: &File) -> Result<Application, Problem> {
    let mut sources = Vec::new();
    for (index, source) in live.sources.iter().enumerate() {
        let mut value = source.value();
        let template = live.source_path(index).steps().iter().fold(&set["spec"]["template"], |json, step| match step {
            Step::Key(key) => &json[key.as_str()],
            Step::Index(index) => &json[index],
        });
        let differs = |key: &&str| template[key].as_str().is_some_and(|text| !is_templated(text) && value[key] != text);
        if let Some(key) = ["repoURL", "chart", "path"].into_iter().find(differs) {
            let cause = format!("`{key}` of source {index} in the template of {file} is not the one in force");
            return Err(Code::NoEffect.problem(cause, MANIFEST_REMEDY));
        }
        // Another revision of a git source would have other files than the cluster reads.
        let revision = source.is_from_chart_repository().then_some("targetRevision");
        for key in ["helm", "kustomize", "plugin"].into_iter().chain(revision) {
            if let Some(own) = value.get_mut(key) {
                take_literals(own, &template[key]);
            }
        }
        sources.push(value);
    }
    live.with_sources(&sources).map_err(|error| file.unusable(error))
}

fn take_literals(live: &mut Value, template: &Value) {
    match (live, template) {
        (Value::Object(fields), _) => {
            // An item that has another name there is another parameter.
            let name = template["name"].as_str().filter(|name| !is_templated(name));
            if name.is_none_or(|name| fields.get("name").is_none_or(|own| own == name)) {
                fields.iter_mut().for_each(|(key, value)| take_literals(value, &template[key]));
            }
        }
        (Value::Array(items), Value::Array(spelt)) if items.len() == spelt.len() => {
            items.iter_mut().zip(spelt).for_each(|(item, spelt)| take_literals(item, spelt));
        }
        (Value::String(text), Value::String(spelt)) if !is_templated(spelt) => text.clone_from(spelt),
        (Value::String(text), Value::String(spelt)) if text.lines().count() == spelt.lines().count() => {
            let lines = text.split_inclusive('\n').zip(spelt.split_inclusive('\n'));
            *text = lines.map(|(own, spelt)| if is_templated(spelt) { own } else { spelt }).collect();
        }
        _ => {}
    }
}

/// The set's `templatePatch`, and the templates of its generators. Each beats the set's own template.
pub(super) fn patches(set: &Value) -> Vec<Patch> {
    let patch = |label: &str, text: String| Patch {
        label: label.to_owned(),
        is_computed: is_templated(&text),
        text: text.into(),
        only_for: None,
    };
    let own = set["spec"]["templatePatch"].as_str().map(|text| patch("the set's `templatePatch`", text.to_owned()));
    let (mut found, mut next) = (Vec::from_iter(own), vec![&set["spec"]["generators"]]);
    while let Some(json) = next.pop() {
        found.extend(json.get("template").map(|template| patch("a generator's `template`", template.to_string())));
        next.extend(
            json.as_array().into_iter().flatten().chain(json.as_object().into_iter().flat_map(|map| map.values())),
        );
    }
    found
}

//! An image's binding in a plugin's variables. There are no default names.

use super::binding::{Binding, Form, Setter, read_version};
use super::keys::WantedImage;
use super::settings_file::{SettingsFile, pair_values};
use super::trace::{Notes, Row, Table};
use crate::model::{
    Application, Code, ImageName, Parameter, Problem, Proof, Source, SourceSettings, hide_logins, split_reference,
};
use crate::source::ResolvedSource;

fn env(settings: &SourceSettings) -> Option<&Vec<Parameter>> {
    settings.plugin.as_ref()?.env.as_ref()
}

pub(super) fn names(resolved: &ResolvedSource<'_>, image: &ImageName) -> bool {
    resolved
        .pairs(env)
        .1
        .iter()
        .filter_map(|pair| pair.value.as_deref())
        .any(|value| image.is(split_reference(value).0))
}

/// A variable that uses a `$ref`, which Argo CD resolves only for Helm.
pub(super) fn ref_in_environment(app: &Application, source: &Source) -> Option<Problem> {
    let refs = || app.sources.iter().filter_map(|source| source.ref_name.as_deref());
    env(&source.settings)?.iter().find_map(|pair| {
        let name = refs().find(|name| pair.value.as_ref().is_some_and(|value| value.contains(&format!("${name}/"))))?;
        Some(Code::NoEffect.problem(
            format!(
                "the plugin's variable {} uses `${name}`, but Argo CD gives a plugin no files of a `$ref`",
                pair.name.as_deref()?
            ),
            "keep the values file in the plugin's own source, or pass the tag with `plugin.image-tag`",
        ))
    })
}

pub(super) fn binding(
    wanted_image: &WantedImage<'_>,
    resolved: &ResolvedSource<'_>,
    settings_file: &SettingsFile,
    notes: &mut Notes,
) -> Result<Binding, Problem> {
    let (rule, keys) = (wanted_image.rule, &wanted_image.rule.plugin);
    let (origin, variables) = resolved.pairs(env);
    let position = |name: &str| variables.iter().rposition(|pair| pair.name.as_deref() == Some(name));
    let value = |name: &str| variables[position(name)?].value.as_deref();
    let variable = keys.spec.as_ref().or(keys.tag.as_ref()).ok_or_else(|| {
        let remedy =
            format!("add `{}` or `{}`", rule.annotation("plugin.image-tag"), rule.annotation("plugin.image-spec"));
        Code::UnclearKey.problem("no variable of the plugin is named for the tag", remedy)
    })?;
    let text = value(variable).unwrap_or_default();
    if let Some(trace) = notes.trace_mut() {
        let shown = hide_logins(value(variable).unwrap_or("(not set)"));
        let row = Row {
            layer: format!("`plugin.env` of {}", resolved.origin_label(origin)),
            value: shown,
            wins: !text.is_empty(),
        };
        trace.tables = vec![Table { key: variable.clone(), key_origin: "named by an annotation", rows: vec![row] }];
    }
    let list = settings_file.list(resolved, ["plugin", "env"], origin, || pair_values(&variables, false))?;
    let place = |name: &str, form| {
        let setter =
            position(name).map_or_else(|| list.new_pair(name, false), |index| Setter::Key(list.field(index, "value")));
        list.place(name, setter, form, value(name))
    };
    let (name, version) = match &keys.spec {
        Some(_) => split_reference(text),
        None => (keys.name.as_deref().and_then(value).unwrap_or_default(), text),
    };
    let named = rule.image.is(name);
    let spelling = if named { name.to_owned() } else { rule.image.to_string() };
    let mut places = vec![match keys.spec {
        Some(_) => place(variable, Form::Reference { name: spelling.clone(), with_digest: true }),
        None => place(variable, Form::Tag { with_digest: true }),
    }];
    places.extend(keys.name.as_ref().map(|variable| place(variable, Form::Name(spelling))));
    let renames = !named && wanted_image.live.is_empty() && (keys.spec.is_some() || keys.name.is_some());
    let current = read_version(version, &format!("the plugin's variable {variable}"))?;
    let is_in_place = places.iter().all(|place| place.seed.is_none()) && (named || keys.spec.is_none());
    let proof = if is_in_place && wanted_image.runs_only(&current) { Proof::Live } else { Proof::None };
    Ok(Binding { renames, proof, ..Binding::new(settings_file.checkout(), current, places) })
}

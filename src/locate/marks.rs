//! Finds the comments `# tagwright: hold` and `# tagwright: skip VERSION`, wherever a version's key is set.

use std::collections::HashSet;

use super::binding::{Binding, Effect, Place, Setter};
use super::kustomize_chains::uses_of;
use super::mark::{Mark, Site};
use crate::model::{Application, Directive, Problem, RepoPath};
use crate::rules::ImageRule;
use crate::source::{Body, File, Layer, Overlay, Override, Rank, ResolvedSource, SettingsOrigin, image_fields};
use crate::yaml::{Document, KeyPath};

impl Site {
    /// `None` for a place that a write would first have to add.
    pub fn of(binding: &Binding, place: &Place) -> Option<Self> {
        let (key, in_text) = match &place.setter {
            Setter::Key(key) | Setter::Parameter { value: key, .. } => (key.clone(), None),
            Setter::InText(key, inner) => (key.clone(), Some(inner.clone())),
            Setter::Field { .. } | Setter::Item(_) => return None,
        };
        Some(Self { file: binding.checkout.clone().zip(place.file.clone()), document: place.document, key, in_text })
    }
}

/// `name` is the file's.
fn read(
    file: &Document,
    document: usize,
    key: &KeyPath,
    name: impl std::fmt::Display,
    site: impl Fn() -> Option<Site>,
) -> Vec<Mark> {
    let mark = |(directive, words): (Directive, &str)| Mark {
        directive,
        words: words.to_owned(),
        label: format!("`{key}` in {name}"),
        site: site(),
    };
    file.comments_at(document, key).flat_map(Directive::all_in).map(mark).collect()
}

pub(super) fn in_file(file: &File, text: &Document, document: usize, key: &KeyPath) -> Vec<Mark> {
    read(text, document, key, &file.path, || Some(Site::in_file(file, document, key)))
}

/// Under `--file`, those at `key` of the Application's own manifest.
fn in_manifest(app: &Application, key: &KeyPath) -> Vec<Mark> {
    let Some(own) = &app.in_file else { return Vec::new() };
    let site = || Some(Site { file: None, document: 0, key: key.clone(), in_text: None });
    read(&own.file, own.document, &own.prefix.then(key.steps()), &own.name, site)
}

/// Settings were read as JSON, so their comments are in the file that they came from.
pub(super) fn in_layer(app: &Application, source: &ResolvedSource<'_>, layer: &Layer, key: &KeyPath) -> Vec<Mark> {
    let Some(own_key) = layer.own_key(key).filter(|_| layer.has(key)) else { return Vec::new() };
    let (origin, path) = match (layer.rank, &layer.body, &layer.file) {
        (Rank::ValuesObject(origin), ..) => (origin, KeyPath::of(["helm", "valuesObject"]).then(own_key.steps())),
        (Rank::Parameter(origin, index), ..) => (origin, KeyPath::of(["helm", "parameters"]).index(index).key("value")),
        (Rank::Defaults | Rank::File { .. }, Body::Yaml(text, document), Some(file)) => {
            return in_file(file, text, *document, &own_key);
        }
        (_, Body::Yaml(text, document), _) => return read(text, *document, &own_key, &layer.label, || None),
        _ => return Vec::new(),
    };
    match source.override_file(origin) {
        Some(known) => in_file(&known.file, &known.document, 0, &path),
        None if origin == SettingsOrigin::Spec => in_manifest(app, &app.source_path(source.index).then(path.steps())),
        None => Vec::new(),
    }
}

/// Adds those on the lines that the binding would write, or whose list it would copy from another override file.
/// A values file is a layer, whose marks are known already.
pub(super) fn add_on_places(app: &Application, binding: &mut Binding, overrides: &[Override]) -> Result<(), Problem> {
    let mut found = Vec::new();
    for place in &binding.places {
        let is_known =
            matches!((&place.effect, &place.setter), (Effect::Values(_), Setter::Key(_))) && binding.chart.is_none();
        let Some(site) = Site::of(binding, place).filter(|_| !is_known) else { continue };
        if site.in_text.is_some() {
            for mark in binding.marks.iter_mut().filter(|mark| mark.site.is_none()) {
                mark.site = Some(site.clone());
            }
        }
        found.extend(match &site.file {
            Some((checkout, path)) => {
                let file = checkout.find(&RepoPath::root(), path.as_str())?;
                in_file(&file, &*file.read()?, site.document, &site.key)
            }
            None => in_manifest(app, &site.key),
        });
        if place.seed.is_some() {
            found.extend(overrides.iter().flat_map(|known| in_file(&known.file, &known.document, 0, &site.key)));
        }
    }
    binding.marks.extend(found);
    Ok(())
}

struct MayHaveMarks(bool);

fn may_have_marks(file: &Document) -> MayHaveMarks {
    MayHaveMarks(file.text().to_ascii_lowercase().contains("tagwright"))
}

/// Those at the image's references in any resource or patch, even where an entry replaces the tag.
pub(super) fn in_resources(rule: ImageRule<'_>, overlay: &Overlay) -> Vec<Mark> {
    let (mut marks, mut seen) = (Vec::new(), HashSet::new());
    for (used, _) in uses_of(rule, overlay) {
        let Some(file) = used.file.as_ref().filter(|file| seen.insert((&file.path, &used.reference))) else { continue };
        let Some(document) = file.read().ok().filter(|document| document.derived(may_have_marks).0) else { continue };
        for field in image_fields(&document).iter().filter(|field| field.value.text == used.reference) {
            marks.extend(in_file(file, &document, field.document, &field.value.key));
        }
    }
    marks
}

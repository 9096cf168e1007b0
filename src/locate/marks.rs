//! The comments `# tagwright: hold` and `# tagwright: skip VERSION`, wherever a version's key is set.

use super::binding::{Binding, Effect, Place, Setter};
use crate::model::{Application, Code, Directive, Problem, RepoPath};
use crate::source::{Body, Checkout, File, Layer, Override, Rank, ResolvedSource, SettingsOrigin};
use crate::yaml::{CommentEdit, Document, KeyPath, Op};

#[derive(Clone)]
pub struct Mark {
    pub directive: Directive,
    /// As they are spelt in the comment.
    pub words: String,
    /// The key and its file, as people know them.
    pub label: String,
    /// `None` where the comment cannot be edited.
    pub site: Option<Site>,
}

/// A value that has a comment, or is to get one.
#[derive(Clone)]
pub struct Site {
    /// None in the Application's own spec.
    pub file: Option<(Checkout, RepoPath)>,
    document: usize,
    key: KeyPath,
    /// The value's key, if `key` holds YAML as text.
    in_text: Option<KeyPath>,
}

/// A change to a comment or an annotation, made with the version's.
#[derive(Clone)]
pub struct MarkEdit {
    /// In the binding's checkout; none in the Application itself.
    pub file: Option<RepoPath>,
    pub document: usize,
    pub op: Op,
}

impl Site {
    fn in_file(file: &File, document: usize, key: &KeyPath) -> Self {
        Self { file: Some((file.checkout.clone(), file.path.clone())), document, key: key.clone(), in_text: None }
    }

    /// `None` for a place that a write would first have to add.
    pub fn of(binding: &Binding, place: &Place) -> Option<Self> {
        let (key, in_text) = match &place.setter {
            Setter::Key(key) | Setter::Parameter { value: key, .. } => (key.clone(), None),
            Setter::InText(key, inner) => (key.clone(), Some(inner.clone())),
            Setter::Field { .. } | Setter::Item(_) => return None,
        };
        Some(Self { file: binding.checkout.clone().zip(place.file.clone()), document: place.document, key, in_text })
    }

    /// Puts `new` in the place of `old`. Either may be empty.
    pub fn edit(&self, old: &str, new: &str) -> MarkEdit {
        let change = CommentEdit { in_text: self.in_text.clone(), old: old.to_owned(), new: new.to_owned() };
        let file = self.file.as_ref().map(|(_, path)| path.clone());
        MarkEdit { file, document: self.document, op: Op::Comment(self.key.clone(), Box::new(change)) }
    }
}

impl Mark {
    /// A `skip` that is not understood holds too, since it is meant to keep something out.
    pub fn hold(&self) -> Option<Problem> {
        let (words, remedy) = match &self.directive {
            Directive::Hold => ("`# tagwright: hold`", "remove it to go on"),
            Directive::Skip(versions) if versions.is_empty() => {
                ("`# tagwright: skip` with no version", "add the version, or remove it")
            }
            Directive::Skip(_) => return None,
        };
        Some(Code::HoldComment.problem(format!("{} has the comment {words}", self.label), remedy))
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

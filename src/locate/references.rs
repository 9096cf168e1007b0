//! An image's binding in plain manifests: every reference to it, in the files that are given.

use std::collections::HashSet;

use super::binding::{Binding, Effect, Form, Place, Setter, agreed, read_version};
use super::keys::WantedImage;
use super::marks;
use super::trace::{Notes, Row, Table};
use crate::model::{Code, Problem, Proof, Version, hide_logins, split_reference};
use crate::source::{FieldValue, File, ImageField};

/// An `image` key that names the image.
#[derive(Clone)]
pub(super) struct Reference {
    pub file: File,
    pub field: ImageField,
}

/// The values that hold a version, each with its form.
type Holders<'a> = Vec<(&'a FieldValue, Form)>;

/// In Kubernetes, no tag means `latest`.
fn or_latest(version: Version) -> Version {
    if version.is_empty() { Version { tag: "latest".parse().ok(), digest: None } } else { version }
}

impl Reference {
    /// Those of a file's fields whose name passes. A policy's pattern, such as `web:*`, is no reference.
    pub(super) fn among(
        file: &File,
        fields: &[ImageField],
        by_wildcard: bool,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Vec<Self> {
        let fields = fields.iter().filter(|field| !(by_wildcard && field.is_only_mentioned));
        let wanted = fields.filter(|field| is_wanted(&field.name) && !field.value.text.contains(['*', '?']));
        wanted.map(|field| Self { file: file.clone(), field: field.clone() }).collect()
    }

    fn label(&self, value: &FieldValue) -> String {
        match self.field.document {
            0 => format!("`{}` in {}", value.key, self.file.path),
            index => format!("`{}` in document {} of {}", value.key, index + 1, self.file.path),
        }
    }

    /// The version that it gives, and the values that hold it. The first holds the tag.
    fn read(&self, live: &[Version], notes: &mut Notes) -> Result<(Version, Holders<'_>), Problem> {
        let ImageField { value, tag, digest, takes_no_tag, .. } = &self.field;
        let (name, rest) = split_reference(value.text.trim());
        let with_digest = digest.is_none();
        let (text, holder, form) = match tag {
            Some(tag) if rest.is_empty() => {
                self.check_is_tag(tag, live)?;
                (tag.text.as_str(), tag, Form::Tag { with_digest })
            }
            None if rest.is_empty() && *takes_no_tag => {
                let cause = format!("{} has no `tag` beside it, and no key is added to a manifest", self.label(value));
                return Err(Code::UnclearKey.problem(cause, "add that key by hand, with the tag that runs"));
            }
            _ => (rest, value, Form::Reference { name: name.to_owned(), with_digest }),
        };
        if let Some(tag) = tag.as_ref().filter(|tag| !rest.is_empty() && !tag.text.is_empty()) {
            let cause = format!("{} is left as it is, since the image beside it has its own tag", self.label(tag));
            notes.warnings.push(Code::UnclearKey.problem(cause, "remove one of the two, if they have to agree"));
        }
        let mut version = read_version(&hide_logins(text), &self.label(holder))?;
        let mut values = vec![(holder, form)];
        if let Some(digest) = digest {
            let prefix = if digest.text.contains(':') { "" } else { "sha256:" };
            version.digest = format!("{prefix}{}", digest.text).parse().ok().or(version.digest);
            values.push((digest, Form::Digest((!prefix.is_empty()).then_some(""))));
        }
        Ok((or_latest(version), values))
    }

    /// Some operators append `version` to the image's name, and others mean something else by it. What runs tells.
    fn check_is_tag(&self, tag: &FieldValue, live: &[Version]) -> Result<(), Problem> {
        let is_in_image = self.field.takes_no_tag;
        let runs = tag.text.parse::<Version>().is_ok_and(|own| live.iter().any(|live| live.tag == own.tag));
        if tag.key.last_key() != Some("version") || is_in_image || runs {
            return Ok(());
        }
        Err(Code::UnclearKey.problem(
            format!("the image has no tag of its own, and nothing shows that {} is its tag", self.label(tag)),
            format!(
                "put the tag into `image`, or set `write-back-target: helmvalues:/{}` and name the key with `helm.image-tag`",
                self.file.path
            ),
        ))
    }

    fn place(&self, value: &FieldValue, form: Form) -> Result<Place, Problem> {
        let scalar = value.scalar.clone().ok_or_else(|| {
            let cause = format!("{} comes through `<<`, and no key is added to a manifest", self.label(value));
            Code::EditRefused.problem(cause, "write the key there by hand once, as a plain string")
        })?;
        Ok(Place {
            file: Some(self.file.path.clone()),
            document: self.field.document,
            label: value.key.to_string(),
            scalar,
            effect: Effect::Values(value.key.clone()),
            form,
            now: Some(value.text.clone()),
            seed: None,
            setter: Setter::Key(value.key.clone()),
        })
    }
}

/// All of `references` are of one checkout.
pub(super) fn binding(
    wanted_image: &WantedImage<'_>,
    references: &[Reference],
    notes: &mut Notes,
) -> Result<Binding, Problem> {
    if let Some(trace) = notes.trace_mut() {
        trace.tables = vec![table(wanted_image, references)];
    }
    let (mut places, mut versions, mut marks, mut seen) = (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
    for in_file in references.chunk_by(|one, other| one.file.path == other.file.path) {
        let Some(file) = in_file.first().map(|reference| &reference.file) else { continue };
        let document = file.read()?;
        for reference in in_file {
            let (version, values) = reference.read(wanted_image.live, notes)?;
            versions.extend(values.first().map(|(holder, _)| (reference.label(holder), version)));
            for (value, form) in values {
                marks.extend(marks::in_file(file, &document, reference.field.document, &value.key));
                let place = reference.place(value, form)?;
                if seen.insert((&file.path, place.document, place.scalar.clone())) {
                    places.push(place);
                }
            }
        }
    }
    let live: Vec<_> = wanted_image.live.iter().cloned().map(or_latest).collect();
    let runs = versions.iter().all(|(_, version)| !live.is_empty() && live.iter().all(|live| live == version));
    let remedy = "make them agree, or name one file with `write-back-target: manifests:<path>`";
    let current = agreed(versions, remedy.to_owned())?;
    let checkout = references.first().map(|reference| reference.file.checkout.clone());
    let proof = if runs { Proof::Live } else { Proof::Layers };
    Ok(Binding { marks, proof, ..Binding::new(checkout, current, places) })
}

fn table(wanted_image: &WantedImage<'_>, references: &[Reference]) -> Table {
    let row = |reference: &Reference| {
        let ImageField { value, tag, .. } = &reference.field;
        let own = split_reference(&value.text).1;
        let shown = tag.as_ref().filter(|_| own.is_empty()).map_or(own, |tag| &tag.text);
        let shown = if shown.is_empty() { "(no tag)".to_owned() } else { hide_logins(shown) };
        Row { layer: reference.label(value), value: shown, wins: true }
    };
    Table {
        key: format!("image: {}", wanted_image.rule.image),
        key_origin: "found by the image's name",
        rows: references.iter().map(row).collect(),
    }
}

//! Where an image's version is kept, what it is now, and the edits that would change it.

use std::sync::Arc;

use super::mark::{Mark, MarkEdit};
use crate::model::{AppId, Code, Problem, Proof, RepoPath, ReportedTarget, Version};
use crate::rules::TrackedApp;
use crate::source::{BoundChart, Checkout};
use crate::yaml::{KeyPath, Op, Value};

#[derive(Clone)]
pub struct Binding {
    /// The branch that is written; none for the Application's own spec.
    pub checkout: Option<Checkout>,
    pub current: Version,
    /// No layer that was read has the tag, so `current` is what runs.
    pub current_is_live: bool,
    /// The name must be written even if the tag stays.
    pub renames: bool,
    /// Keys that are set together. The first holds the tag.
    pub places: Vec<Place>,
    /// Why it cannot be known that a write takes effect.
    pub unchecked: Option<String>,
    /// If the branch is not the one that Argo CD follows: what that one has.
    pub tracked: Option<Version>,
    /// Argo CD is `Synced` and `Healthy` at the commits that were read.
    pub settled: bool,
    /// The comments that hold the version, or skip others.
    pub marks: Vec<Mark>,
    /// Those that a person has taken out with a revert. They are known once a write is due.
    pub reverted: Vec<Version>,
    /// Known once it is decided what to write.
    pub mark_edits: Vec<MarkEdit>,
    /// The index of the source that renders the image.
    pub source: usize,
    /// How it is known, without a render, that a write takes effect.
    pub proof: Proof,
    /// Where the layers name the image, if that is not where it is written. It is the remedy for a write with no effect.
    pub named_at: Option<String>,
    /// Why a write might deploy something else than the new version. It refuses one that no render proves.
    pub doubt: Option<Box<Problem>>,
    pub chart: Option<Box<BoundChart>>,
    /// The Application whose file is written, if that is not the subject's own.
    pub parent: Option<Arc<TrackedApp>>,
}

/// One value that follows from an image's version.
#[derive(Clone)]
pub struct Place {
    /// In the binding's checkout; none in the spec.
    pub file: Option<RepoPath>,
    pub document: usize,
    /// The key as people know it.
    pub label: String,
    /// Equal for two places of one document exactly when they write the same bytes.
    pub scalar: String,
    pub effect: Effect,
    pub form: Form,
    /// The text that is in force.
    pub now: Option<String>,
    /// Comes first, to make a list that the setter needs.
    pub seed: Option<Op>,
    pub setter: Setter,
}

/// What a write changes for others who read the file.
#[derive(Clone)]
pub enum Effect {
    Values(KeyPath),
    /// A kustomization's entry for this name.
    Image(String),
    /// The same, where those who build on the kustomization count as its readers.
    ImageInBase(String),
    /// A dependency's version, or one of `helmCharts`.
    Chart,
    /// A value in a manifest that `parent` applies: an Application's, or the template of the ApplicationSet `set`.
    Child {
        parent: AppId,
        set: Option<AppId>,
    },
    Everything,
}

#[derive(Clone)]
pub enum Form {
    /// With `@digest` after it, unless a key of its own holds that.
    Tag {
        with_digest: bool,
    },
    /// A chart's version as a registry's tag, with `_` for `+`.
    ChartTag,
    /// `name:tag`, likewise.
    Reference {
        name: String,
        with_digest: bool,
    },
    /// The digest's digits after this prefix; `None` stands for the digest's own `sha256:`.
    Digest(Option<&'static str>),
    Name(String),
}

#[derive(Clone)]
pub enum Setter {
    Key(KeyPath),
    /// A key of the YAML text that a string holds.
    InText(KeyPath, KeyPath),
    /// A Helm parameter's value, and its `forceString` if that is off. In a file it is turned on only when needed.
    Parameter {
        value: KeyPath,
        force: Option<KeyPath>,
        always_force: bool,
    },
    /// A field of the list item with this `name`, which is added if need be.
    Field {
        list: KeyPath,
        name: String,
        field: &'static str,
        forced: bool,
    },
    /// A new string in a list.
    Item(KeyPath),
}

/// A file after links, one of its documents, and a scalar after aliases.
pub type PlaceId<'a> = (Option<&'a RepoPath>, usize, &'a str);

impl Setter {
    /// The key of the file that it sets, or adds to.
    pub fn key(&self) -> &KeyPath {
        let (Self::Key(key)
        | Self::InText(key, _)
        | Self::Parameter { value: key, .. }
        | Self::Field { list: key, .. }
        | Self::Item(key)) = self;
        key
    }
}

pub(super) fn would_add_a_key(place: &Place) -> Problem {
    let file = place.file.as_ref().map_or_else(|| "the Application".to_owned(), ToString::to_string);
    let cause = format!("`{}` is not set in {file}, and a wildcard adds no key", place.label);
    Code::NoEffect.problem(cause, "set it there, or give the image an entry with its name")
}

impl Place {
    pub fn id(&self) -> PlaceId<'_> {
        (self.file.as_ref(), self.document, &self.scalar)
    }

    /// What this place holds at `version`; `None` if that says nothing about it.
    pub fn text(&self, version: &Version) -> Option<String> {
        let shown = |with_digest: bool| Version {
            tag: version.tag.clone(),
            digest: if with_digest { version.digest.clone() } else { None },
        };
        match &self.form {
            Form::Tag { with_digest } => Some(shown(*with_digest).to_string()),
            Form::ChartTag => Some(version.to_string().replace('+', "_")),
            Form::Reference { name, with_digest } => Some(shown(*with_digest).after(name)),
            Form::Digest(None) => version.digest.as_ref().map(ToString::to_string),
            Form::Digest(Some(prefix)) => version.digest.as_ref().map(|digest| format!("{prefix}{}", digest.hex())),
            Form::Name(name) => Some(name.clone()),
        }
    }

    /// The new text, if moving to `version` changes this place.
    pub fn change(&self, version: &Version) -> Option<String> {
        self.text(version).filter(|text| self.now.as_ref() != Some(text))
    }

    pub fn ops(&self, version: &Version) -> Vec<Op> {
        let Some(text) = self.change(version) else { return Vec::new() };
        let value = Value::text(&text);
        let mut ops: Vec<_> = self.seed.iter().cloned().collect();
        match self.setter.clone() {
            Setter::Key(key) => ops.push(Op::Set(key, value)),
            Setter::InText(text_key, key) => ops.push(Op::SetInText(text_key, key, value)),
            Setter::Item(list) => ops.push(Op::Push(list, value)),
            Setter::Parameter { value: key, force, always_force } => {
                ops.push(Op::Set(key, value));
                if let Some(key) = force
                    && (always_force || helm_would_convert(&text))
                {
                    ops.push(Op::Set(key, Value::bool(true)));
                }
            }
            Setter::Field { list, name, field, forced } => {
                let set = |field, value| Op::SetField { list: list.clone(), name: name.clone(), field, value };
                ops.push(set(field, value));
                ops.extend(forced.then(|| set("forceString", Value::bool(true))));
            }
        }
        ops
    }
}

/// What `--set` does not leave a string.
fn helm_would_convert(text: &str) -> bool {
    text.parse::<i64>().is_ok() || ["true", "false", "null"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

impl Binding {
    pub fn new(checkout: Option<Checkout>, current: Version, places: Vec<Place>) -> Self {
        Self {
            checkout,
            current,
            current_is_live: false,
            renames: false,
            places,
            unchecked: None,
            tracked: None,
            settled: false,
            marks: Vec::new(),
            reverted: Vec::new(),
            mark_edits: Vec::new(),
            source: 0,
            proof: Proof::Layers,
            named_at: None,
            doubt: None,
            chart: None,
            parent: None,
        }
    }

    pub fn target(&self) -> ReportedTarget {
        let tag = self.places.first();
        ReportedTarget {
            repository: self.checkout.as_ref().map(|checkout| checkout.url.to_string()),
            branch: self.checkout.as_ref().and_then(|checkout| checkout.snapshot.branch()).map(str::to_owned),
            path: tag.and_then(|place| place.file.as_ref()).map(ToString::to_string),
            key: tag.map(|place| place.label.clone()).unwrap_or_default(),
        }
    }

    /// The files that it may write.
    pub fn files(&self) -> impl Iterator<Item = &RepoPath> {
        let of_marks = self.mark_edits.iter().filter_map(|edit| edit.file.as_ref());
        self.places.iter().filter_map(|place| place.file.as_ref()).chain(of_marks)
    }

    /// A comment says that the version is to stay.
    pub fn hold(&self) -> Option<Problem> {
        self.marks.iter().find_map(Mark::hold)
    }

    /// All that moves it to `version` in this file or, with none, in the Application. Each comes with its document.
    pub fn ops(&self, file: Option<&RepoPath>, version: &Version) -> Vec<(usize, Op)> {
        let places = self.places.iter().filter(|place| place.file.as_ref() == file);
        let of_places = places.flat_map(|place| place.ops(version).into_iter().map(|op| (place.document, op)));
        let of_marks = self.mark_edits.iter().filter(|edit| edit.file.as_ref() == file);
        of_places.chain(of_marks.map(|edit| (edit.document, edit.op.clone()))).collect()
    }

    /// The places that it may write, within its branch or spec.
    pub fn place_ids(&self) -> impl Iterator<Item = PlaceId<'_>> {
        self.places.iter().map(Place::id)
    }

    /// Whether both write the same bytes.
    pub fn is(&self, other: &Self) -> bool {
        self.target() == other.target() && self.place_ids().eq(other.place_ids())
    }
}

/// The version that a key holds. A placeholder is none, but what a template or a shell fills in is not ours to replace.
pub fn read_version(text: &str, label: &str) -> Result<Version, Problem> {
    text.parse().or_else(|_| {
        if ["{{", "$", "<path:", "sha256"].iter().any(|sign| text.contains(sign)) {
            let cause = format!("{label} holds `{}`, which is no tag that can be replaced", text.escape_debug());
            Err(Code::UnclearKey.problem(cause, "put a plain tag there, or name the key that supplies it"))
        } else {
            Ok(Version::default())
        }
    })
}

/// The one version that several places have.
pub fn agreed(places: Vec<(String, Version)>, remedy: String) -> Result<Version, Problem> {
    let mut places = places.into_iter();
    let Some((first, mut version)) = places.next() else { return Ok(Version::default()) };
    for (label, other) in places {
        if other.tag != version.tag {
            let shown = |version: &Version| if version.is_empty() { "no tag".to_owned() } else { version.to_string() };
            let cause = format!(
                "the image is in several places that disagree: {first} has {}, and {label} has {}",
                shown(&version),
                shown(&other)
            );
            return Err(Code::UnclearKey.problem(cause, remedy));
        }
        version.digest = version.digest.or(other.digest);
    }
    Ok(version)
}

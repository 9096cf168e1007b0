//! One source as Argo CD renders it: its folder, its type, and its settings after the override files.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use serde_json::Value;

use super::files::File;
use super::view::{Halt, Tree, Unread, View};
use crate::model::{Application, Code, Entry, Parameter, Problem, RepoPath, Source, SourceSettings, SourceType};
use crate::rules::is_kustomization_name;
use crate::yaml::{self, Document, Node};

/// Where a setting comes from. Later ones beat earlier ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SettingsOrigin {
    Spec,
    /// `.argocd-source.yaml`
    General,
    /// `.argocd-source-<app>.yaml`
    Own,
}

pub struct Override {
    pub origin: SettingsOrigin,
    pub file: File,
    pub document: Arc<Document>,
    settings: SourceSettings,
}

pub struct ResolvedSource<'a> {
    pub index: usize,
    pub source: &'a Source,
    pub tree: Tree,
    /// The folder that is rendered, after links.
    pub folder: RepoPath,
    /// `None` where nothing that can be read tells.
    pub kind: Option<SourceType>,
    /// Both files, present or not, for a source in git.
    pub overrides: Vec<Override>,
    parameters: OnceLock<(SettingsOrigin, Vec<Parameter>)>,
    /// Of parameters, images or variables: the list in force as it would be written. All places share it.
    pub list_as_written: OnceLock<Arc<yaml::Value>>,
}

impl<'a> ResolvedSource<'a> {
    pub fn of(view: &View<'a>, index: usize) -> Result<Self, Halt> {
        let (resolved, complete) = Self::read(view, index, false);
        complete.map(|()| resolved)
    }

    /// Also fetches a directory source, which is otherwise left until an image is looked for in it.
    pub(super) fn with_files(view: &View<'a>, index: usize) -> Result<Self, Halt> {
        let (resolved, complete) = Self::read(view, index, true);
        complete.map(|()| resolved)
    }

    /// For a source that may be broken now, but still reads its files once it is mended.
    pub fn as_far_as_possible(view: &View<'a>, index: usize) -> Self {
        Self::read(view, index, false).0
    }

    fn read(view: &View<'a>, index: usize, with_files: bool) -> (Self, Result<(), Halt>) {
        let source = &view.app.sources[index];
        let mut resolved = Self {
            index,
            source,
            tree: Tree::Unread(Unread::Opaque("not read")),
            folder: RepoPath::root().join(source.path.as_deref().unwrap_or_default()).unwrap_or_default(),
            kind: source.declared_type(),
            overrides: Vec::new(),
            parameters: OnceLock::new(),
            list_as_written: OnceLock::new(),
        };
        let is_needed = with_files || view.git.is_some_and(|git| git.target.is_named_by_path());
        if resolved.kind == Some(SourceType::Directory) && !is_needed {
            return (resolved, Ok(()));
        }
        let complete = view.tree(index).and_then(|tree| {
            resolved.tree = tree;
            Ok(resolved.read_folder(view.instance_name)?)
        });
        if resolved.kind.is_none() && matches!(resolved.tree, Tree::Unread(Unread::Opaque(_))) {
            resolved.kind = source.intended_type();
        }
        (resolved, complete)
    }

    fn read_folder(&mut self, instance_name: &str) -> Result<(), Problem> {
        let Tree::Git(checkout) = &self.tree else { return Ok(()) };
        let folder = checkout.find(&RepoPath::root(), self.source.path.as_deref().unwrap_or_default())?;
        match folder.entry {
            Some(Entry::Folder) => self.folder = folder.path,
            Some(Entry::Submodule) => {
                self.tree = Tree::Unread(Unread::Opaque("in a submodule"));
                return Ok(());
            }
            _ => {
                return Err(
                    Code::CannotRender.problem(format!("there is no folder {folder}"), "correct the source's `path`")
                );
            }
        }
        for (origin, name) in [
            (SettingsOrigin::General, ".argocd-source.yaml".into()),
            (SettingsOrigin::Own, format!(".argocd-source-{instance_name}.yaml")),
        ] {
            let file = checkout.find(&self.folder, &name)?;
            let document = file.read()?;
            let settings = if file.exists() { parse_override(&file, &document)? } else { SourceSettings::default() };
            self.overrides.push(Override { origin, file, document, settings });
        }
        let mut blocks =
            self.settings().flat_map(|(origin, settings)| settings.types().map(move |kind| (origin, kind)));
        let first = blocks.next().map(|(_, kind)| kind);
        if let Some(((origin, second), first)) = blocks.find(|(_, kind)| Some(*kind) != first).zip(first) {
            let cause = format!("{} gives {second} settings to a {first} source", self.origin_label(origin));
            return Err(Code::CannotRender.problem(cause, "remove one of the two blocks"));
        }
        drop(blocks);
        self.kind = match first.or(self.kind) {
            None => Some(type_by_files(&checkout.snapshot.list(&self.folder)?)),
            known => known,
        };
        Ok(())
    }

    /// The spec's settings, then each override file's.
    pub(super) fn settings(&self) -> impl DoubleEndedIterator<Item = (SettingsOrigin, &SourceSettings)> {
        let files = self.overrides.iter().map(|file| (file.origin, &file.settings));
        std::iter::once((SettingsOrigin::Spec, &self.source.settings)).chain(files)
    }

    /// A list or a string is replaced whole, so the last that sets it counts.
    pub(super) fn setting<'s, T>(
        &'s self,
        field: impl Fn(&'s SourceSettings) -> Option<T>,
    ) -> Option<(SettingsOrigin, T)> {
        self.settings().rev().find_map(|(origin, settings)| Some((origin, field(settings)?)))
    }

    /// A list of name and value. An item that omits a field inherits it from the item that it replaces.
    pub fn pairs(&self, field: fn(&SourceSettings) -> Option<&Vec<Parameter>>) -> (SettingsOrigin, Vec<Parameter>) {
        let lists = self.settings().filter_map(|(origin, settings)| Some((origin, field(settings)?)));
        lists.fold((SettingsOrigin::Spec, Vec::new()), |(_, old), (origin, new)| {
            let inherit = |(index, item): (usize, &Parameter)| {
                let (item, old) = (item.clone(), old.get(index).cloned().unwrap_or_default());
                let Parameter { name, value, force_string, path } = item;
                Parameter {
                    name: name.or(old.name),
                    value: value.or(old.value),
                    force_string: force_string.or(old.force_string),
                    path: path.or(old.path),
                }
            };
            (origin, new.iter().enumerate().map(inherit).collect())
        })
    }

    /// Helm's.
    pub fn parameters(&self) -> &(SettingsOrigin, Vec<Parameter>) {
        self.parameters.get_or_init(|| self.pairs(|settings| settings.helm.as_ref()?.parameters.as_ref()))
    }

    /// Each `valuesObject`, as JSON. An override file's is a merge patch: its null takes a key out of those before it.
    pub(super) fn values_objects(&self) -> Vec<(SettingsOrigin, Cow<'_, str>)> {
        let mut objects: Vec<(_, Cow<'_, str>)> = Vec::new();
        for (origin, settings) in self.settings() {
            let Some(text) = settings.helm.as_ref().and_then(|helm| helm.values_object.as_ref()) else { continue };
            objects.push((origin, text.get().into()));
            if origin != SettingsOrigin::Spec
                && let Ok(patch) = serde_json::from_str(text.get())
            {
                for (_, text) in &mut objects {
                    if let Ok(mut object) = serde_json::from_str(text) {
                        remove_nulled(&mut object, &patch);
                        *text = object.to_string().into();
                    }
                }
            }
        }
        objects
    }

    /// The source's `path` before links. Argo CD joins a relative path to this, so `..` leaves a link's own folder.
    pub fn folder_as_written(&self) -> RepoPath {
        let written = self.source.path.as_deref().filter(|_| !self.source.is_from_chart_repository());
        written.and_then(|path| RepoPath::root().join(path)).unwrap_or_else(|| self.folder.clone())
    }

    /// The fields of a block such as `directory` after the override files, with their names in lower case.
    pub(super) fn block(&self, name: &str) -> serde_json::Map<String, Value> {
        let files = self.overrides.iter().filter_map(|file| file.document.root(0)).map(Node::to_json);
        let mut merged = serde_json::Map::new();
        for (position, settings) in std::iter::once(self.source.value()).chain(files).enumerate() {
            let blocks = settings.as_object().into_iter().flatten().filter(|(key, _)| key.eq_ignore_ascii_case(name));
            let fields = blocks.filter_map(|(_, block)| block.as_object()).flatten();
            // A null leaves the field as it is.
            for (key, value) in fields.filter(|(_, value)| !value.is_null()) {
                match merged.entry(key.to_ascii_lowercase()).or_insert(Value::Null) {
                    old @ Value::Null if position == 0 => old.clone_from(value),
                    old => json_patch::merge(old, value),
                }
            }
        }
        merged
    }

    /// A source whose files are not in git, and so has no override files, with these in their place.
    pub(super) fn in_tree(&self, tree: Tree, folder: &RepoPath) -> Self {
        let Self { index, source, kind, .. } = *self;
        Self {
            index,
            source,
            tree,
            folder: folder.clone(),
            kind,
            overrides: Vec::new(),
            parameters: OnceLock::new(),
            list_as_written: OnceLock::new(),
        }
    }

    /// Refuses to give the source its first `helm` or `kustomize` block while nothing can show a discovered plugin.
    pub fn check_type_is_known(&self, app: &Application) -> Result<(), Problem> {
        if !app.has_lost_types() || self.settings().any(|(_, settings)| settings.types().next().is_some()) {
            return Ok(());
        }
        let cause = format!(
            "Argo CD reports a `ComparisonError`, so its status does not say whether a plugin renders {}",
            self.source
        );
        Err(Code::CannotRender
            .problem(cause, "correct that error, or set a field of the source's `helm` or `kustomize`"))
    }

    pub fn override_file(&self, origin: SettingsOrigin) -> Option<&Override> {
        self.overrides.iter().find(|file| file.origin == origin)
    }

    /// "the Application" or an override file's path, for messages.
    pub fn origin_label(&self, origin: SettingsOrigin) -> String {
        self.override_file(origin).map_or_else(|| "the Application".to_owned(), |file| file.file.path.to_string())
    }

    pub fn label(&self) -> String {
        let kind = self.kind.map_or_else(|| "unknown type".to_owned(), |kind| kind.to_string());
        format!(
            "source {} ({kind}: {})",
            self.source.name.clone().unwrap_or_else(|| self.index.to_string()),
            self.source
        )
    }
}

fn remove_nulled(object: &mut Value, patch: &Value) {
    if let Value::Object(fields) = object {
        fields.retain(|key, _| patch.get(key) != Some(&Value::Null));
        for (key, value) in fields {
            remove_nulled(value, &patch[key]);
        }
    }
}

/// With both kinds of file, the later name in byte order wins.
fn type_by_files(names: &[String]) -> SourceType {
    match names.iter().filter(|name| is_kustomization_name(name) || name.ends_with("Chart.yaml")).max() {
        Some(name) if is_kustomization_name(name) => SourceType::Kustomize,
        Some(_) => SourceType::Helm,
        None => SourceType::Directory,
    }
}

fn parse_override(file: &File, document: &Document) -> Result<SourceSettings, Problem> {
    let root = document.root(0).filter(|root| root.is_map());
    let root = root.ok_or_else(|| file.unusable("Argo CD needs a mapping there, if only `{}`"))?;
    let json = root.try_to_json().map_err(|error| file.unusable(error))?;
    SourceSettings::deserialize(&respell_keys(json)).map_err(|error| file.unusable(error))
}

/// Argo CD reads field names in any case, and the incumbent writes `forcestring`.
fn respell_keys(json: Value) -> Value {
    const FIELDS: &[&str] = &["valueFiles", "ignoreMissingValueFiles", "valuesObject", "fileParameters", "forceString"];
    match json {
        Value::Array(items) => items.into_iter().map(respell_keys).collect(),
        Value::Object(fields) => {
            let field = |(key, value): (String, Value)| {
                let known = FIELDS.iter().find(|known| known.eq_ignore_ascii_case(&key));
                let key = known.map_or_else(|| key.to_ascii_lowercase(), |&known| known.to_owned());
                let value = if key == "valuesObject" { value } else { respell_keys(value) };
                (key, value)
            };
            fields.into_iter().map(field).collect()
        }
        scalar => scalar,
    }
}

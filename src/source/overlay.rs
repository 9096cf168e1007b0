//! A Kustomize source's kustomizations and overrides, and what their `images` entries do to a name.

use std::cell::OnceCell;
use std::sync::Arc;

use serde_json::Value;

use super::files::File;
use super::overlay_inputs::OverlayInputs;
use super::resolved::{ResolvedSource, SettingsOrigin};
use super::view::Tree;
use crate::model::{Code, Entry, Pattern, Problem, split_reference};
use crate::rules::is_kustomization_name;
use crate::yaml::{Document, Node};

const MAX_KUSTOMIZATIONS: usize = 1000;
const MAX_NESTING: usize = 32;

#[derive(Default)]
pub struct Kustomization {
    /// `None` for the source's own, where that cannot be read.
    pub file: Option<(File, Arc<Document>)>,
    pub entries: Vec<ImageEntry>,
    /// The files among its `resources`.
    pub resources: Vec<File>,
    pub is_component: bool,
    /// It acts on what the kustomizations from this position up to itself produce.
    first_below: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ImageEntry {
    pub name: String,
    pub new_name: Option<String>,
    pub new_tag: Option<String>,
    pub digest: Option<String>,
    /// Its position in its file's `images` or, for an override, in `kustomize.images`.
    pub index: usize,
    pub is_override: bool,
}

impl ImageEntry {
    pub fn sets_version(&self) -> bool {
        self.new_tag.is_some() || self.digest.is_some()
    }

    /// Kustomize reads every name as a regular expression. This one is more than a name with dots.
    pub fn is_pattern(&self) -> bool {
        is_pattern(&self.name)
    }

    /// `tag`, `tag@digest` or `@digest`.
    pub fn version(&self) -> String {
        let digest = self.digest.as_ref().map(|digest| format!("@{digest}"));
        self.new_tag.clone().unwrap_or_default() + &digest.unwrap_or_default()
    }

    /// Reads `[name=]newName[:tag][@digest]`. A `*` keeps that part of the committed entry.
    fn of_override(text: &str, index: usize, committed: &[Self]) -> Self {
        let (left, right) = text.split_once('=').map_or((None, text), |(left, right)| (Some(left), right));
        let (name, version) = split_reference(right);
        let (tag, digest) = version.split_once('@').unwrap_or((version, ""));
        let own = left.unwrap_or(name);
        let old = committed.iter().rfind(|entry| entry.name == own).cloned().unwrap_or_default();
        let part =
            |new: &str, old: Option<String>| if new == "*" { old } else { (!new.is_empty()).then(|| new.to_owned()) };
        let new_name = left.and_then(|_| part(name, old.new_name));
        Self {
            name: own.to_owned(),
            new_name,
            new_tag: part(tag, old.new_tag),
            digest: part(digest, old.digest),
            index,
            is_override: true,
        }
    }
}

fn is_pattern(name: &str) -> bool {
    name.contains(['*', '+', '?', '[', '(', '|', '\\', '^'])
}

/// Whether an entry called `entry` acts on the image `name`, which has `version` after it.
fn acts_on(entry: &str, name: &str, version: &str) -> bool {
    if is_pattern(entry) {
        return format!("^{entry}$").parse::<Pattern>().is_ok_and(|pattern| pattern.matches(name));
    }
    entry == name || (!version.is_empty() && split_reference(entry) == (name, version))
}

/// The entries that act on one name in turn, each with the position of its kustomization.
#[derive(Debug, Clone)]
pub struct EntryChain {
    pub steps: Vec<(usize, ImageEntry)>,
    /// The name that comes out.
    pub name: String,
}

impl EntryChain {
    /// The step whose tag or digest comes out.
    pub fn setter(&self) -> Option<&(usize, ImageEntry)> {
        self.steps.iter().rfind(|(_, entry)| entry.sets_version())
    }

    pub fn result(&self) -> (&str, String) {
        (&self.name, self.setter().map(|(_, entry)| entry.version()).unwrap_or_default())
    }
}

pub struct Overlay {
    /// Each after those that it builds on; the source's own is last.
    pub kustomizations: Vec<Kustomization>,
    pub overrides: (SettingsOrigin, Vec<String>),
    /// Something is built from inputs that we do not know: a Helm chart, or a remote base.
    pub has_unknown_inputs: bool,
    /// The source's own `kustomize.components` and `kustomize.patches`, which Argo CD adds to its kustomization.
    added: Document,
    /// The source's own entries, after its overrides.
    in_force: Vec<ImageEntry>,
    inputs: OnceCell<OverlayInputs>,
}

/// The kustomization file of a folder.
pub fn kustomization_in(folder: &File) -> Result<Option<File>, Problem> {
    if folder.entry != Some(Entry::Folder) {
        return Ok(None);
    }
    let names = folder.checkout.snapshot.list(&folder.path)?;
    let name =
        names.iter().filter(|name| is_kustomization_name(name)).min_by_key(|name| (*name == "Kustomization", *name));
    name.map(|name| folder.checkout.find(&folder.path, name)).transpose()
}

fn added_settings(resolved: &ResolvedSource<'_>) -> Document {
    if resolved.setting(|settings| settings.kustomize.as_ref()).is_none() {
        return Document::default();
    }
    let mut block = resolved.block("kustomize");
    block.retain(|key, _| key == "components" || key == "patches");
    Document::parse(Value::Object(block).to_string()).unwrap_or_default()
}

impl Overlay {
    pub fn load(resolved: &ResolvedSource<'_>) -> Result<Self, Problem> {
        let overrides = resolved.setting(|settings| settings.kustomize.as_ref()?.images.clone());
        let mut overlay = Self {
            kustomizations: Vec::new(),
            overrides: overrides.unwrap_or((SettingsOrigin::Spec, Vec::new())),
            has_unknown_inputs: false,
            added: added_settings(resolved),
            in_force: Vec::new(),
            inputs: OnceCell::new(),
        };
        let own = match &resolved.tree {
            Tree::Git(checkout) => kustomization_in(&checkout.find(&resolved.folder, ".")?)?,
            Tree::Unread(_) => None,
        };
        match own {
            Some(file) => overlay.add(file, 0, 0)?,
            None => overlay.kustomizations.push(Kustomization::default()),
        }
        overlay.in_force = overlay.top_entries(&overlay.overrides.1);
        Ok(overlay)
    }

    fn add(&mut self, file: File, first_below: usize, depth: usize) -> Result<(), Problem> {
        if depth > MAX_NESTING || self.kustomizations.len() >= MAX_KUSTOMIZATIONS {
            let cause = format!(
                "{file} is part of a loop, of more than {MAX_NESTING} nested kustomizations, or of more than {MAX_KUSTOMIZATIONS} in all"
            );
            return Err(Code::CannotRender.problem(cause, "check their `resources`"));
        }
        let document = file.read()?;
        let list = |key: &str| document.root(0).and_then(|root| root.get(key)).into_iter().flat_map(Node::items);
        self.has_unknown_inputs |=
            list("helmCharts").chain(list("helmChartInflationGenerator")).chain(list("generators")).next().is_some();
        let mut resources = Vec::new();
        for key in ["bases", "resources", "components"] {
            let added = self.added.root(0).filter(|_| depth == 0).and_then(|root| root.get(key));
            let added: Vec<_> =
                added.into_iter().flat_map(Node::items).filter_map(Node::text).map(str::to_owned).collect();
            let listed: Vec<_> = list(key).filter_map(Node::text).map(str::to_owned).collect();
            for path in listed.iter().chain(&added) {
                let found = file.checkout.find(&file.path.parent(), path).ok().filter(|found| found.entry.is_some());
                self.has_unknown_inputs |= found.is_none();
                if let Some(base) = found.as_ref().map(kustomization_in).transpose()?.flatten() {
                    // A component acts on all that its parent has gathered so far.
                    self.add(
                        base,
                        if key == "components" { first_below } else { self.kustomizations.len() },
                        depth + 1,
                    )?;
                } else {
                    resources.extend(found);
                }
            }
        }
        let entry = |(index, item): (usize, Node<'_>)| {
            let field = |key| item.get(key).and_then(Node::text).filter(|text| !text.is_empty()).map(str::to_owned);
            let (name, new_name, new_tag, digest) =
                (field("name")?, field("newName"), field("newTag"), field("digest"));
            Some(ImageEntry { name, new_name, new_tag, digest, index, is_override: false })
        };
        let entries = list("images").enumerate().filter_map(entry).collect();
        let is_component = document.root(0).and_then(|root| root.get("kind")?.text()) == Some("Component");
        let file = Some((file, document));
        self.kustomizations.push(Kustomization { file, entries, resources, is_component, first_below });
        Ok(())
    }

    pub fn top(&self) -> usize {
        self.kustomizations.len() - 1
    }

    /// Whether the kustomization at `upper` acts on what the one at `lower` produces.
    pub fn covers(&self, upper: usize, lower: usize) -> bool {
        (self.kustomizations[upper].first_below..=upper).contains(&lower)
    }

    /// The source's own entries after `kustomize edit set image`, which replaces by name and then sorts.
    fn top_entries(&self, overrides: &[String]) -> Vec<ImageEntry> {
        let committed = &self.kustomizations[self.top()].entries;
        if overrides.is_empty() {
            return committed.clone();
        }
        let given = overrides.iter().enumerate().map(|(index, text)| ImageEntry::of_override(text, index, committed));
        let by_name: std::collections::BTreeMap<_, _> =
            committed.iter().cloned().chain(given).map(|entry| (entry.name.clone(), entry)).collect();
        by_name.into_values().collect()
    }

    /// Follows `name` from the kustomization at `start` to the top.
    pub fn follow(&self, start: usize, name: &str, overrides: &[String]) -> EntryChain {
        self.follow_through(start, name, &self.top_entries(overrides))
    }

    fn follow_through(&self, start: usize, name: &str, top: &[ImageEntry]) -> EntryChain {
        let mut chain = EntryChain { steps: Vec::new(), name: name.to_owned() };
        for position in (start..=self.top()).filter(|&position| self.covers(position, start)) {
            for entry in if position == self.top() { top } else { &self.kustomizations[position].entries } {
                if entry.name == chain.name {
                    chain.name = entry.new_name.clone().unwrap_or(chain.name);
                    chain.steps.push((position, entry.clone()));
                }
            }
        }
        chain
    }

    /// What becomes of a reference that the kustomization at `start` lists. Entries that are patterns count too.
    pub fn trace(&self, start: usize, reference: &str) -> EntryChain {
        let (name, version) = split_reference(reference);
        let (mut chain, mut version) = (EntryChain { steps: Vec::new(), name: name.to_owned() }, version.to_owned());
        for position in (start..=self.top()).filter(|&position| self.covers(position, start)) {
            for entry in if position == self.top() { &self.in_force } else { &self.kustomizations[position].entries } {
                if acts_on(&entry.name, &chain.name, &version) {
                    chain.name = entry.new_name.clone().unwrap_or(chain.name);
                    chain.steps.push((position, entry.clone()));
                    if entry.sets_version() {
                        version = entry.version();
                    }
                }
            }
        }
        chain
    }

    /// The resources and patches, which are read when they are first asked for.
    pub fn inputs(&self) -> &OverlayInputs {
        self.inputs.get_or_init(|| {
            let files = self.kustomizations.iter().filter_map(|known| known.file.as_ref());
            let mut inputs = OverlayInputs::new(files.map(|(_, document)| &**document));
            for (position, known) in self.kustomizations.iter().enumerate() {
                let Some((file, document)) = &known.file else { continue };
                inputs.add(position, file, document, &known.resources);
                if position == self.top() {
                    inputs.add_patches(position, file, self.added.root(0));
                }
            }
            inputs
        })
    }

    /// Fails if the resources and patches are too many to read.
    pub fn check_size(&self) -> Result<(), Problem> {
        self.inputs().past_limit().map_or(Ok(()), |limit| {
            Err(Code::CannotRender.problem(format!("the kustomization lists more than {limit}"), "split the source"))
        })
    }

    /// Whether every image that reaches the entries of the kustomization at `position` is in a file that was read.
    pub fn knows_all_images(&self, position: usize) -> bool {
        let is_earlier = |&other: &usize| other != position && self.covers(position, other);
        self.kustomizations[position].file.is_some()
            && !self.has_unknown_inputs
            && !self.inputs().has_gaps
            && !self.inputs().rewriters.iter().any(is_earlier)
    }

    /// Whether an entry called `entry` in the kustomization at `position` would act on some resource or patch.
    pub fn is_used(&self, position: usize, entry: &str) -> bool {
        self.inputs().uses.iter().filter(|used| self.covers(position, used.position)).any(|used| {
            let (name, version) = split_reference(&used.reference);
            let mut name = name.to_owned();
            for (at, step) in self.trace(used.position, &used.reference).steps {
                if at > position || (at == position && acts_on(entry, &name, version)) {
                    break;
                }
                name = step.new_name.unwrap_or(name);
            }
            acts_on(entry, &name, version)
        })
    }

    /// One chain for each entry that no earlier chain passes through.
    pub fn chains(&self) -> Vec<EntryChain> {
        let top = &self.in_force;
        let mut chains: Vec<EntryChain> = Vec::new();
        for position in 0..=self.top() {
            for entry in if position == self.top() { top } else { &self.kustomizations[position].entries } {
                if !chains.iter().flat_map(|chain| &chain.steps).any(|(at, step)| *at == position && step == entry) {
                    chains.push(self.follow_through(position, &entry.name, top));
                }
            }
        }
        chains
    }
}

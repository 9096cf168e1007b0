//! A Kustomize source's kustomizations and overrides, and what their `images` entries do to a name.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::files::File;
use super::overlay_entries::{EntryId, ImageEntry, acts_on};
use super::overlay_fields::{list, text};
use super::overlay_inputs::{ImageUse, OverlayInputs};
use super::overlay_last_step::LastStep;
use super::resolved::{ResolvedSource, SettingsOrigin};
use super::view::Tree;
use crate::model::{Code, Entry, Problem, split_reference};
use crate::rules::is_kustomization_name;
use crate::yaml::{Document, Node};

const MAX_KUSTOMIZATIONS: usize = 1000;
const MAX_NESTING: usize = 32;
/// Of all of them together.
const MAX_BYTES: usize = 8 << 20;
/// Each is tried on each image of the resources.
const MAX_ENTRIES: usize = 5000;
/// The fields of a source's `kustomize` block, besides `images`, that bear on which container gets which image.
const ADDED_FIELDS: [&str; 7] =
    ["components", "patches", "nameprefix", "namesuffix", "namespace", "commonlabels", "commonannotations"];

#[derive(Default)]
pub struct Kustomization {
    /// `None` for the source's own, where that cannot be read.
    pub file: Option<(File, Arc<Document>)>,
    pub entries: Vec<ImageEntry>,
    /// The files among its `resources`.
    pub resources: Vec<File>,
    pub is_component: bool,
    /// The positions of the kustomizations among its `resources`.
    pub(super) bases: Vec<usize>,
    pub(super) components: Vec<usize>,
    /// It lists a Helm chart, a generator or a remote base, or a plugin builds it.
    pub(super) has_unknown_inputs: bool,
    /// It acts on what the kustomizations from this position up to itself produce.
    first_below: usize,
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
    /// The resources that are not in the repository, as they are listed.
    pub remotes: Vec<String>,
    /// The position of the kustomization that a target names, if only the target says that the source builds on it.
    pub named: Option<usize>,
    /// The source's own settings, such as `kustomize.patches`, which Argo CD adds to its kustomization.
    pub(super) added: Document,
    /// The source's own entries, after its overrides.
    in_force: Vec<ImageEntry>,
    inputs: OnceCell<OverlayInputs>,
    chains: OnceCell<Vec<EntryChain>>,
    /// One for each of the inputs' uses.
    traces: OnceCell<Vec<EntryChain>>,
    /// The steps of those.
    acting: OnceCell<HashSet<(usize, EntryId)>>,
    /// What the trials of its images share.
    pub(super) last_step: OnceCell<Option<LastStep>>,
    /// Of the kustomizations.
    bytes: usize,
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
    block.retain(|key, _| ADDED_FIELDS.contains(&key.as_str()));
    Document::parse(Value::Object(block).to_string()).unwrap_or_default()
}

impl Overlay {
    fn empty(resolved: &ResolvedSource<'_>) -> Self {
        let overrides = resolved.setting(|settings| settings.kustomize.as_ref()?.images.clone());
        Self {
            kustomizations: Vec::new(),
            overrides: overrides.unwrap_or((SettingsOrigin::Spec, Vec::new())),
            has_unknown_inputs: false,
            remotes: Vec::new(),
            named: None,
            added: added_settings(resolved),
            in_force: Vec::new(),
            inputs: OnceCell::new(),
            chains: OnceCell::new(),
            traces: OnceCell::new(),
            acting: OnceCell::new(),
            last_step: OnceCell::new(),
            bytes: 0,
        }
    }

    pub fn load(resolved: &ResolvedSource<'_>) -> Result<Self, Problem> {
        let own = match &resolved.tree {
            Tree::Git(checkout) => kustomization_in(&checkout.find(&resolved.folder, ".")?)?,
            Tree::Unread(_) => None,
        };
        Self::empty(resolved).topped_by(own)
    }

    /// A source that is taken to build on `named`. `own` is its own kustomization, if that can be read.
    pub fn on_named(resolved: &ResolvedSource<'_>, named: File, own: Option<File>) -> Result<Self, Problem> {
        let mut overlay = Self::empty(resolved);
        // A plugin may fill in a base before Kustomize reads it.
        if overlay.add(named.clone(), 0, 1).is_err() {
            overlay = Self::empty(resolved);
            let document = named.read()?;
            let entries = ImageEntry::all_in(&document);
            overlay.kustomizations.push(Kustomization { file: Some((named, document)), entries, ..Default::default() });
        }
        let position = overlay.top();
        overlay.kustomizations[position].has_unknown_inputs = true;
        overlay = Self { named: Some(position), has_unknown_inputs: true, ..overlay }.topped_by(own)?;
        let top = overlay.top();
        overlay.kustomizations[top].bases.push(position);
        Ok(overlay)
    }

    fn topped_by(mut self, own: Option<File>) -> Result<Self, Problem> {
        match own {
            Some(file) => self.add(file, 0, 0)?,
            None => self.kustomizations.push(Kustomization::default()),
        }
        let entries =
            self.kustomizations.iter().map(|known| known.entries.len()).sum::<usize>() + self.overrides.1.len();
        if entries > MAX_ENTRIES {
            let cause = format!("the source and its kustomizations have more than {MAX_ENTRIES} `images` entries");
            return Err(Code::CannotRender.problem(cause, "split the source"));
        }
        self.in_force = self.top_entries(&self.overrides.1);
        Ok(self)
    }

    fn add(&mut self, file: File, first_below: usize, depth: usize) -> Result<(), Problem> {
        if depth > MAX_NESTING || self.kustomizations.len() >= MAX_KUSTOMIZATIONS {
            let cause = format!(
                "{file} is part of a loop, of more than {MAX_NESTING} nested kustomizations, or of more than {MAX_KUSTOMIZATIONS} in all"
            );
            return Err(Code::CannotRender.problem(cause, "check their `resources`"));
        }
        let document = file.read()?;
        self.bytes += document.text().len();
        if self.bytes > MAX_BYTES {
            return Err(file.unusable(format!(
                "it is past the limit of {} MiB of kustomizations for one source",
                MAX_BYTES >> 20
            )));
        }
        let root = document.root(0);
        let generators = ["helmCharts", "helmChartInflationGenerator", "generators"];
        let mut own = Kustomization {
            entries: ImageEntry::all_in(&document),
            is_component: root.and_then(|root| text(root, "kind")) == Some("Component"),
            has_unknown_inputs: generators.into_iter().any(|key| list(root, key).next().is_some()),
            first_below,
            ..Kustomization::default()
        };
        for key in ["resources", "bases", "components"] {
            let added = list(self.added.root(0).filter(|_| depth == 0), key);
            let paths: Vec<_> = list(root, key).chain(added).filter_map(Node::text).map(str::to_owned).collect();
            for path in paths {
                let found = file.checkout.find(&file.path.parent(), &path).ok().filter(|found| found.entry.is_some());
                let Some(found) = found else {
                    own.has_unknown_inputs = true;
                    self.remotes.push(path);
                    continue;
                };
                match kustomization_in(&found)? {
                    // A component acts on all that its parent has gathered so far.
                    Some(component) if key == "components" => {
                        self.add(component, first_below, depth + 1)?;
                        own.components.push(self.top());
                    }
                    Some(base) => {
                        self.add(base, self.kustomizations.len(), depth + 1)?;
                        own.bases.push(self.top());
                    }
                    None => own.resources.push(found),
                }
            }
        }
        self.has_unknown_inputs |= own.has_unknown_inputs;
        self.kustomizations.push(Kustomization { file: Some((file, document)), ..own });
        Ok(())
    }

    pub fn top(&self) -> usize {
        self.kustomizations.len() - 1
    }

    /// Whether the kustomization at `upper` acts on what the one at `lower` produces.
    pub fn covers(&self, upper: usize, lower: usize) -> bool {
        (self.kustomizations[upper].first_below..=upper).contains(&lower)
    }

    /// The source's own entries under these overrides.
    pub fn top_entries(&self, overrides: &[String]) -> Vec<ImageEntry> {
        ImageEntry::overridden(&self.kustomizations[self.top()].entries, overrides)
    }

    /// Follows `name` from the kustomization at `start` to the top.
    pub fn follow(&self, start: usize, name: &str, overrides: &[String]) -> EntryChain {
        self.follow_through(start, name, &self.top_entries(overrides))
    }

    /// The same, where the source's own kustomization has the entries `top`.
    pub fn follow_through(&self, start: usize, name: &str, top: &[ImageEntry]) -> EntryChain {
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

    /// The positions of the kustomizations whose entries act on a resource or a patch of the one at `start`, in turn.
    fn acting_on(&self, start: usize, is_patch: bool) -> Vec<usize> {
        let mut positions: Vec<_> = (start..=self.top()).filter(|&position| self.covers(position, start)).collect();
        // Components come after their parent's resources, and before its patches.
        let mut components = if is_patch { Vec::new() } else { self.kustomizations[start].components.clone() };
        while let Some(component) = components.pop() {
            positions.push(component);
            components.extend(&self.kustomizations[component].components);
        }
        positions.sort_unstable();
        positions
    }

    /// What becomes of a reference that the kustomization at `start` lists. Entries that are patterns count too.
    pub fn trace(&self, start: usize, is_patch: bool, reference: &str) -> EntryChain {
        let (mut steps, mut reference) = (Vec::new(), reference.to_owned());
        for position in self.acting_on(start, is_patch) {
            for entry in if position == self.top() { &self.in_force } else { &self.kustomizations[position].entries } {
                if let Some(new) = entry.apply(&reference) {
                    steps.push((position, entry.clone()));
                    reference = new;
                }
            }
        }
        EntryChain { steps, name: split_reference(&reference).0.to_owned() }
    }

    /// Each image of the resources and patches, and what becomes of it.
    pub fn traced_uses(&self) -> impl Iterator<Item = (&ImageUse, &EntryChain)> {
        let uses = &self.inputs().uses;
        let trace = |used: &ImageUse| self.trace(used.position, used.is_patch, &used.reference);
        uses.iter().zip(self.traces.get_or_init(|| uses.iter().map(trace).collect()))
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
        let reaches = |used: &ImageUse| self.acting_on(used.position, used.is_patch).contains(&position);
        self.traced_uses().any(|(used, chain)| {
            let mut reference = used.reference.clone();
            for (at, step) in &chain.steps {
                if *at > position || (*at == position && acts_on(entry, &reference)) {
                    break;
                }
                reference = step.apply(&reference).unwrap_or(reference);
            }
            acts_on(entry, &reference) && reaches(used)
        })
    }

    /// Whether one of the chain's entries could act on some container.
    pub fn may_act(&self, chain: &EntryChain) -> bool {
        let acting = || {
            self.acting
                .get_or_init(|| self.traced_uses().flat_map(|(_, chain)| chain.steps.iter().map(step_id)).collect())
        };
        self.inputs().uses.is_empty()
            || !self.knows_all_images(self.top())
            || chain.steps.iter().any(|step| acting().contains(&step_id(step)))
    }

    /// One chain for each entry that no earlier chain passes through.
    pub fn chains(&self) -> &[EntryChain] {
        self.chains.get_or_init(|| {
            let (top, mut chains, mut passed) = (&self.in_force, Vec::new(), HashSet::new());
            for position in 0..=self.top() {
                for entry in if position == self.top() { top } else { &self.kustomizations[position].entries } {
                    if !passed.contains(&(position, entry.id())) {
                        let chain = self.follow_through(position, &entry.name, top);
                        passed.extend(chain.steps.iter().map(step_id));
                        chains.push(chain);
                    }
                }
            }
            chains
        })
    }
}

fn step_id((position, entry): &(usize, ImageEntry)) -> (usize, EntryId) {
    (*position, entry.id())
}

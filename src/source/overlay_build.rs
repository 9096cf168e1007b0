//! Follows `kustomize build` through the files, as far as images go, so that a write can be tried out without the tool.
//!
//! It gives up on a step that could set an image and that it cannot follow. Nothing is then known either way.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::{Value, json};

use super::files::File;
use super::overlay::{Overlay, kustomization_in};
use super::overlay_edits::{FieldOptions, directive, merge, operate, scalar_text, source_field, steps, target_fields};
use super::overlay_entries::{ImageEntry, acts_as_plain_name};
use super::overlay_fields::{PathOrText, beside, field, list, text, without_key};
use super::overlay_inputs::{images_in_patch, leads_to_image, may_set_image};
use super::overlay_objects::{ImagePath, MetadataChange, Names, Object, Selector};
use crate::model::{Digest, RepoPath, split_reference};
use crate::yaml::{Document, KeyPath, Node, Step};

/// Stands for the new tag when a write is tried out.
pub const TRIAL_TAG: &str = "tagwright-trial";

/// The bytes that one build may read, copy and compare. Copies of copies would grow without end.
const MAX_WORK: usize = 64 << 20;
/// Of one object after a step, well above what a cluster stores.
const MAX_OBJECT_BYTES: usize = 8 << 20;
/// What a value counts for besides its text.
const WORK_PER_VALUE: usize = 32;
const MAX_DEPTH: usize = 128;
/// Folders of transformers within each other.
const MAX_NESTING: usize = 8;

/// A write that is tried out. The default changes nothing.
#[derive(Clone, Default)]
pub struct Trial {
    /// A kustomization's position, and the entries that it has instead of its own.
    pub entries: Option<(usize, Vec<ImageEntry>)>,
    pub overrides: Option<Vec<String>>,
    /// The file, document, key and new text of values in resources and patches.
    pub values: Vec<(RepoPath, usize, KeyPath, String)>,
}

impl Trial {
    /// The same write with a digest after the tag.
    pub fn pinned(&self) -> Self {
        let mut trial = self.clone();
        let tags = trial.entries.iter_mut().flat_map(|(_, entries)| entries).filter_map(|entry| entry.new_tag.as_mut());
        let values = trial.values.iter_mut().map(|(.., text)| text);
        for text in tags.chain(trial.overrides.iter_mut().flatten()).chain(values) {
            if text.ends_with(TRIAL_TAG) {
                *text = format!("{text}@{}", Digest::of(b""));
            }
        }
        trial
    }

    /// The entries that the kustomization at `position` then has, with the overrides among them.
    pub(super) fn entries_at(&self, overlay: &Overlay, position: usize) -> Vec<ImageEntry> {
        let committed = match &self.entries {
            Some((at, entries)) if *at == position => entries,
            _ => &overlay.kustomizations[position].entries,
        };
        let overrides = self.overrides.as_ref().unwrap_or(&overlay.overrides.1);
        ImageEntry::overridden(committed, if position == overlay.top() { overrides } else { &[] })
    }
}

/// Whether a step that makes `after` of `before` takes the trial's tag away, or adds to it.
pub(super) fn undoes(before: &str, after: &str) -> bool {
    before.ends_with(TRIAL_TAG) && !after.ends_with(TRIAL_TAG)
}

/// An entry of the kustomization at `position`, for messages.
pub(super) fn entry_step(overlay: &Overlay, position: usize, entry: &ImageEntry) -> String {
    match &overlay.kustomizations[position].file {
        Some((file, _)) if !entry.is_override => format!("the entry `{}` in {}", entry.name, file.path),
        _ => format!("the entry `{}` in `kustomize.images`", entry.name),
    }
}

pub struct Built {
    /// In an order that a trial does not change.
    pub images: Vec<BuiltImage>,
    /// Whether [`TRIAL_TAG`] comes out in some field, of whatever kind.
    pub has_trial_tag: bool,
    /// Whether every input was read, so that there are no other images than these.
    pub is_complete: bool,
    /// The last step that took [`TRIAL_TAG`] away or added to it, for messages.
    pub undone_by: Option<String>,
}

pub struct BuiltImage {
    pub reference: String,
    /// Its object's kind and name. None for an image that is only assumed.
    pub holder: Option<String>,
}

/// What Kustomize would build. Each input that cannot be read is taken to have the `assumed` references.
pub(super) fn build_all(overlay: &Overlay, trial: &Trial, assumed: &[String]) -> Option<Built> {
    let mut builder = Builder { overlay, trial, assumed, work: 0, undone_by: None };
    let mut gathered = Gathered::new();
    builder.kustomization(overlay.top(), &mut gathered)?;
    let Gathered { mut objects, mut paths, paths_of_transformers } = gathered;
    paths.extend(paths_of_transformers);
    objects.retain(|object| object.text("/metadata/annotations/config.kubernetes.io~1local-config") != "true");
    let mut images = Vec::new();
    for object in &mut objects {
        let holder = (!object.is_assumed).then(|| format!("{} {}", object.kind(), object.id().0));
        object.for_each_image(&paths, &mut |reference| {
            images.push(BuiltImage { reference: reference.clone(), holder: holder.clone() })
        });
    }
    let has_trial_tag = objects.iter().any(|object| Size::of(&object.json).trial_tags > 0);
    let is_complete = objects.iter().all(|object| !object.is_assumed);
    Some(Built { images, has_trial_tag, is_complete, undone_by: builder.undone_by })
}

/// What a kustomization has gathered so far.
struct Gathered {
    objects: Vec<Object>,
    /// Where its `images` entries look besides containers.
    paths: Vec<ImagePath>,
    /// Where only some transformer has looked.
    paths_of_transformers: Vec<ImagePath>,
}

impl Gathered {
    fn new() -> Self {
        Self { objects: Vec::new(), paths: ImagePath::of_volumes(), paths_of_transformers: Vec::new() }
    }

    fn has_assumed(&self) -> bool {
        self.objects.iter().any(|object| object.is_assumed)
    }
}

#[derive(Default)]
struct Size {
    bytes: usize,
    depth: usize,
    trial_tags: usize,
}

impl Size {
    fn of(value: &Value) -> Self {
        let text = value.as_str().unwrap_or_default();
        let trial_tags = usize::from(text.contains(TRIAL_TAG));
        let mut size = Self { bytes: WORK_PER_VALUE + text.len(), depth: 0, trial_tags };
        let fields = value.as_object().into_iter().flatten().map(|(key, child)| (key.len(), child));
        for (key, child) in fields.chain(value.as_array().into_iter().flatten().map(|child| (0, child))) {
            let child = Self::of(child);
            size.bytes += key + child.bytes;
            size.depth = size.depth.max(child.depth + 1);
            size.trial_tags += child.trial_tags;
        }
        size
    }
}

/// Each step gives `None` to give up.
struct Builder<'a> {
    overlay: &'a Overlay,
    trial: &'a Trial,
    assumed: &'a [String],
    work: usize,
    undone_by: Option<String>,
}

impl Builder<'_> {
    /// The steps of one kustomization, in Kustomize's order. A component gets what its parent has gathered.
    fn kustomization(&mut self, position: usize, gathered: &mut Gathered) -> Option<()> {
        let known = &self.overlay.kustomizations[position];
        for &base in &known.bases {
            let mut own = Gathered::new();
            self.kustomization(base, &mut own)?;
            gathered.objects.append(&mut own.objects);
            gathered.paths.extend(own.paths.into_iter().skip(ImagePath::of_volumes().len()));
            gathered.paths_of_transformers.append(&mut own.paths_of_transformers);
        }
        if known.has_unknown_inputs || (known.file.is_none() && known.bases.is_empty()) {
            self.assume(gathered)?;
        }
        let Some((own, document)) = &known.file else { return self.entries(position, gathered) };
        let root = document.root(0);
        // Argo CD edits the source's own kustomization.
        let added = self.overlay.added.root(0).filter(|_| position == self.overlay.top());
        for file in &known.resources {
            self.resource(file, gathered)?;
        }
        for path in list(root, "configurations") {
            let configuration = self.read(&beside(own, path.text()?)?)?;
            gathered.paths.extend(list(configuration.root(0), "images").filter_map(ImagePath::read));
        }
        for generator in list(root, "configMapGenerator") {
            self.generate(own, generator, gathered)?;
        }
        for &component in &known.components {
            self.kustomization(component, gathered)?;
        }
        for patch in list(root, "patchesStrategicMerge").chain(list(root, "patches")).chain(list(added, "patches")) {
            self.patch(own, patch, gathered)?;
        }
        self.metadata(&MetadataChange::of_kustomization(root, added), gathered)?;
        for patch in list(root, "patchesJson6902") {
            self.patch(own, patch, gathered)?;
        }
        self.entries(position, gathered)?;
        self.replacements(own, root, gathered)?;
        for item in list(root, "transformers") {
            self.transformers(own, own, item.text()?, gathered, 0)?;
        }
        Some(())
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.work = self.work.saturating_add(bytes);
        (self.work <= MAX_WORK).then_some(())
    }

    fn read(&mut self, file: &File) -> Option<Arc<Document>> {
        let document = file.read().ok()?;
        self.spend(WORK_PER_VALUE + document.text().len())?;
        Some(document)
    }

    /// One document of a file, with the trial's values in it.
    fn json(&mut self, file: Option<&File>, index: usize, root: Node<'_>) -> Option<Value> {
        let mut json = root.try_to_json().ok()?;
        self.spend(Size::of(&json).bytes)?;
        for (path, document, key, text) in &self.trial.values {
            if file.is_some_and(|file| file.path == *path) && *document == index {
                let found = key.steps().iter().try_fold(&mut json, |value, step| match step {
                    Step::Key(key) => value.get_mut(key.as_str()),
                    Step::Index(index) => value.get_mut(index),
                });
                *found? = text.as_str().into();
            }
        }
        Some(json)
    }

    fn assume(&mut self, gathered: &mut Gathered) -> Option<()> {
        let object = Object::assumed(self.assumed);
        self.spend(Size::of(&object.json).bytes)?;
        gathered.objects.push(object);
        Some(())
    }

    fn resource(&mut self, file: &File, gathered: &mut Gathered) -> Option<()> {
        let Ok(document) = file.read() else { return self.assume(gathered) };
        for (index, root) in document.roots().enumerate() {
            // Definitions are large, and Kustomize sets no image in them.
            if !root.is_map() || root.get("kind").and_then(Node::text) == Some("CustomResourceDefinition") {
                continue;
            }
            let mut object = Object::new(self.json(Some(file), index, root)?);
            let is_list = object.kind().ends_with("List");
            match object.json.get_mut("items") {
                Some(Value::Array(items)) if is_list => gathered.objects.extend(items.drain(..).map(Object::new)),
                _ => gathered.objects.push(object),
            }
        }
        Some(())
    }

    /// A generated ConfigMap, which a replacement may read.
    fn generate(&mut self, own: &File, generator: Node<'_>, gathered: &mut Gathered) -> Option<()> {
        let content = |path: &str| {
            let file = beside(own, path)?;
            String::from_utf8(file.checkout.snapshot.bytes(&file.path, 1 << 20).ok()??).ok()
        };
        let texts = |name| list(Some(generator), name).filter_map(Node::text);
        let mut data = serde_json::Map::new();
        for lines in texts("envs").chain(text(generator, "env")).filter_map(content) {
            self.spend(lines.len())?;
            let pairs = lines.lines().filter_map(|line| line.trim_start().split_once('='));
            data.extend(pairs.map(|(key, value)| (key.to_owned(), value.into())));
        }
        for (key, value) in texts("literals").filter_map(|literal| literal.split_once('=')) {
            data.insert(key.to_owned(), value.trim_matches(['"', '\'']).into());
        }
        for entry in texts("files") {
            let Some(value) = content(without_key(entry)) else { continue };
            self.spend(value.len())?;
            let key = entry.split_once('=').map_or_else(|| entry.rsplit('/').next().unwrap_or(entry), |(key, _)| key);
            data.insert(key.to_owned(), value.into());
        }
        let mut metadata = field(generator, "options").map_or_else(|| Ok(json!({})), Node::try_to_json).ok()?;
        let id = json!({"name": text(generator, "name"), "namespace": text(generator, "namespace")});
        json_patch::merge(&mut metadata, &id);
        let new = Object::new(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}));
        match (gathered.objects.iter_mut().find(|old| old.is_named_by(&new)), text(generator, "behavior")) {
            (Some(old), Some("merge")) => json_patch::merge(&mut old.json, &json!({"data": new.json["data"]})),
            (Some(old), Some("replace")) => old.json["data"] = new.json["data"].clone(),
            _ => gathered.objects.push(new),
        }
        Some(())
    }

    fn metadata(&mut self, change: &MetadataChange<'_>, gathered: &mut Gathered) -> Option<()> {
        self.spend(change.bytes().saturating_mul(gathered.objects.len()))?;
        gathered.objects.iter_mut().filter(|object| !object.is_assumed).for_each(|object| change.apply(object));
        Some(())
    }

    /// Edits an object, and notes `step` if that takes the trial's tag away.
    fn edit<T>(&mut self, object: &mut Object, step: &dyn Display, edit: impl FnOnce(&mut Value) -> T) -> Option<T> {
        let before = Size::of(&object.json);
        object.remember_id();
        let result = edit(&mut object.json);
        let after = Size::of(&object.json);
        if after.trial_tags < before.trial_tags {
            self.undone_by = Some(step.to_string());
        }
        self.spend(after.bytes)?;
        (after.depth <= MAX_DEPTH && after.bytes <= MAX_OBJECT_BYTES).then_some(result)
    }

    /// `item` is from one of the lists of patches, or is a transformer that patches.
    fn patch(&mut self, own: &File, item: Node<'_>, gathered: &mut Gathered) -> Option<()> {
        let (file, document) = match PathOrText::of_patch(item)? {
            PathOrText::Path(path) => {
                let file = beside(own, path)?;
                let document = self.read(&file)?;
                (Some(file), document)
            }
            PathOrText::Text(text) => (None, Arc::new(Document::parse(text).ok()?)),
        };
        let step = match &file {
            Some(file) => format!("the patch {}", file.path),
            None if self.is_added(item) => "a patch in the source's `kustomize.patches`".to_owned(),
            None => format!("an inline patch of {}", own.path),
        };
        let target = Selector::at(item, "target");
        let may_rename = field(item, "options").is_some_and(|options| text(options, "allowNameChange") == Some("true"));
        for (index, root) in document.roots().enumerate().filter(|(_, root)| !root.is_null()) {
            let patch = Object::new(self.json(file.as_ref(), index, root)?);
            self.spend(gathered.objects.len())?;
            let mut is_applied = false;
            for object in &mut gathered.objects {
                let is_target = match &target {
                    Some(target) => object.is_selected(target, Names::FirstOrLast),
                    None => root.is_map() && object.is_named_by(&patch),
                };
                if is_target {
                    self.patch_object(object, &patch.json, may_rename, &step)?;
                    is_applied = true;
                }
            }
            gathered.objects.retain(|object| !object.json.is_null());
            let images = if is_applied { Vec::new() } else { images_in_patch(&patch.json) };
            if gathered.has_assumed() {
                images.iter().try_for_each(|image| self.set_assumed(image, &step, gathered))?;
            } else if target.is_none() && !images.is_empty() {
                return None;
            }
        }
        Some(())
    }

    fn is_added(&self, item: Node<'_>) -> bool {
        let added = list(self.overlay.added.root(0), "patches");
        added.filter_map(|other| text(other, "patch")).any(|other| text(item, "patch") == Some(other))
    }

    fn patch_object(&mut self, object: &mut Object, patch: &Value, may_rename: bool, step: &str) -> Option<()> {
        if let Value::Array(operations) = patch {
            for operation in operations {
                let fits = self.edit(object, &step, |json| operate(json, operation))?;
                // Lists that hold no image are not followed exactly.
                let path = operation["path"].as_str()?.replace('/', ".");
                if !fits && leads_to_image(&path) {
                    return None;
                }
            }
            return Some(());
        }
        if directive(patch) == "delete" {
            return self.edit(object, &step, |json| *json = Value::Null);
        }
        let (json, merges_lists) = (&object.json, !object.is_custom());
        let name = if may_rename { &patch["metadata"]["name"] } else { &json["metadata"]["name"] };
        let metadata = json!({"name": name, "namespace": json["metadata"]["namespace"]});
        let id = json!({"apiVersion": json["apiVersion"], "kind": json["kind"], "metadata": metadata});
        self.edit(object, &step, |json| {
            merge(json, patch, merges_lists);
            json_patch::merge(json, &id);
        })
    }

    /// A step gives `reference` to a container that was not read. That is taken for the only one of this image,
    /// unless another version is assumed too.
    fn set_assumed(&mut self, reference: &str, step: &str, gathered: &mut Gathered) -> Option<()> {
        let (name, version) = split_reference(reference);
        let is_other = |other: &String| {
            let (other_name, other_version) = split_reference(other);
            other_name == name && !other_version.is_empty() && other_version != version
        };
        let is_only = !self.assumed.iter().any(is_other);
        for object in gathered.objects.iter_mut().filter(|object| object.is_assumed) {
            self.edit(object, &step, |json| {
                let Some(Value::Array(containers)) = json.get_mut("containers") else { return };
                let new = json!({"image": reference});
                for container in containers.iter_mut().filter(|_| is_only) {
                    if container["image"].as_str().is_some_and(|old| split_reference(old).0 == name) {
                        container.clone_from(&new);
                    }
                }
                containers.push(new);
            })?;
        }
        Some(())
    }

    fn entries(&mut self, position: usize, gathered: &mut Gathered) -> Option<()> {
        let overlay = self.overlay;
        let entries = self.trial.entries_at(overlay, position);
        let step = |entry: &ImageEntry| entry_step(overlay, position, entry);
        self.apply_entries(&entries, &gathered.paths, &step, &mut gathered.objects)
    }

    fn apply_entries(
        &mut self,
        entries: &[ImageEntry],
        paths: &[ImagePath],
        step: &dyn Fn(&ImageEntry) -> String,
        objects: &mut [Object],
    ) -> Option<()> {
        let are_patterns: Vec<_> = entries.iter().map(ImageEntry::is_pattern).collect();
        for object in objects.iter_mut().filter(|_| !entries.is_empty()) {
            self.spend(Size::of(&object.json).bytes + paths.len() * WORK_PER_VALUE)?;
            object.for_each_image(paths, &mut |reference| {
                for (entry, &is_pattern) in entries.iter().zip(&are_patterns) {
                    if self.spend(1).is_none() {
                        return;
                    }
                    if !is_pattern && !acts_as_plain_name(&entry.name, reference) {
                        continue;
                    }
                    let Some(new) = entry.apply(reference) else { continue };
                    if undoes(reference, &new) {
                        self.undone_by = Some(step(entry));
                    }
                    self.work += new.len();
                    *reference = new;
                }
            });
        }
        self.spend(0)
    }

    /// Those that `root` lists: a kustomization, or a transformer.
    fn replacements(&mut self, own: &File, root: Option<Node<'_>>, gathered: &mut Gathered) -> Option<()> {
        for item in list(root, "replacements") {
            let Some(path) = text(item, "path") else {
                self.replacement(item, &format!("a replacement of {}", own.path), gathered)?;
                continue;
            };
            let file = beside(own, path)?;
            let document = self.read(&file)?;
            let root = document.root(0)?;
            for item in root.items().chain(root.is_map().then_some(root)) {
                self.replacement(item, &format!("a replacement in {}", file.path), gathered)?;
            }
        }
        Some(())
    }

    fn replacement(&mut self, item: Node<'_>, step: &str, gathered: &mut Gathered) -> Option<()> {
        let Some(value) = replacement_value(item, &gathered.objects) else {
            return (!may_set_image(item)).then_some(());
        };
        let bytes = Size::of(&value).bytes;
        for target in list(Some(item), "targets") {
            let (select, options) = (Selector::at(target, "select")?, FieldOptions::of(target));
            let rejects: Vec<_> = list(Some(target), "reject").map(Selector::read).collect();
            let is_target = |object: &&mut Object| {
                object.is_selected(&select, Names::Any) && !rejects.iter().any(|reject| object.is_rejected(reject))
            };
            let mut paths: Vec<_> = list(Some(target), "fieldPaths").filter_map(Node::text).collect();
            paths.extend(paths.is_empty().then_some("metadata.name"));
            for path in paths {
                let (steps, mut is_applied) = (Some(steps(path)).filter(|steps| steps.len() <= MAX_DEPTH)?, false);
                self.spend(gathered.objects.len() * (1 + rejects.len()))?;
                for object in gathered.objects.iter_mut().filter(is_target) {
                    let room = MAX_OBJECT_BYTES / bytes;
                    let count = self.edit(object, &step, |json| {
                        let fields = target_fields(json, &steps, options.creates);
                        let count = fields.len();
                        fields.into_iter().take(room).for_each(|field| options.put(field, &value));
                        count
                    })?;
                    if count > room || (count == 0 && leads_to_image(path)) {
                        return None;
                    }
                    is_applied = true;
                }
                if !is_applied && steps.last().is_some_and(|key| key == "image") && !options.sets_a_part() {
                    self.set_assumed(&scalar_text(&value)?, step, gathered)?;
                }
            }
        }
        Some(())
    }

    /// `item` is a file, a folder or the text of transformers that `parent` lists for the kustomization `own`.
    fn transformers(
        &mut self,
        own: &File,
        parent: &File,
        item: &str,
        gathered: &mut Gathered,
        depth: usize,
    ) -> Option<()> {
        self.spend(WORK_PER_VALUE)?;
        let (shown, document) = match PathOrText::of(item) {
            PathOrText::Text(text) => (parent.path.clone(), Arc::new(Document::parse(text).ok()?)),
            PathOrText::Path(path) => {
                let found = parent.checkout.find(&parent.path.parent(), path).ok();
                let Some(file) = found.filter(|file| file.entry.is_some()) else { return self.assume(gathered) };
                if let Some(folder) = kustomization_in(&file).ok()? {
                    return self.folder_of_transformers(own, &folder, gathered, depth + 1);
                }
                (file.path.clone(), self.read(&file)?)
            }
        };
        for root in document.roots().filter(|root| root.is_map()) {
            self.transformer(own, root, &shown, gathered)?;
        }
        Some(())
    }

    /// A kustomization that does more than list its transformers may change them.
    fn folder_of_transformers(&mut self, own: &File, file: &File, gathered: &mut Gathered, depth: usize) -> Option<()> {
        let document = self.read(file)?;
        let root = document.root(0)?;
        let is_plain = |key: &str| ["apiVersion", "kind", "resources"].iter().any(|own| own.eq_ignore_ascii_case(key));
        if depth > MAX_NESTING || !root.entries().iter().all(|(key, _)| is_plain(key)) {
            return None;
        }
        list(Some(root), "resources").try_for_each(|item| self.transformers(own, file, item.text()?, gathered, depth))
    }

    fn transformer(&mut self, own: &File, root: Node<'_>, file: &RepoPath, gathered: &mut Gathered) -> Option<()> {
        let kind = text(root, "kind").filter(|_| text(root, "apiVersion") == Some("builtin"));
        match kind.unwrap_or_default() {
            "ImageTagTransformer" => {
                let entry = ImageEntry::read(field(root, "imageTag")?)?;
                let paths: Vec<_> = list(Some(root), "fieldSpecs").filter_map(ImagePath::read).collect();
                let step = |entry: &ImageEntry| format!("the transformer for `{}` in {file}", entry.name);
                self.apply_entries(&[entry], &paths, &step, &mut gathered.objects)?;
                gathered.paths_of_transformers.extend(paths);
                Some(())
            }
            "PatchTransformer" | "PatchJson6902Transformer" => self.patch(own, root, gathered),
            "PatchStrategicMergeTransformer" => {
                let mut patches = list(Some(root), "paths").chain(field(root, "patches"));
                patches.try_for_each(|patch| self.patch(own, patch, gathered))
            }
            "ReplacementTransformer" => self.replacements(own, Some(root), gathered),
            "ReplicaCountTransformer" | "HashTransformer" => Some(()),
            other => match MetadataChange::of_transformer(other, root) {
                Some(change) => self.metadata(&change, gathered),
                // It may add containers, or change what later steps select.
                None => self.assume(gathered),
            },
        }
    }
}

/// What a replacement copies.
fn replacement_value(item: Node<'_>, objects: &[Object]) -> Option<Value> {
    if let Some(value) = text(item, "sourceValue") {
        return Some(value.into());
    }
    let source = field(item, "source")?;
    let selector = Selector::read(source);
    let mut selected = objects.iter().filter(|object| object.is_selected(&selector, Names::Any));
    let object = selected.next().filter(|_| selected.next().is_none())?;
    let path = steps(text(source, "fieldPath").unwrap_or("metadata.name"));
    FieldOptions::of(source).take(source_field(&object.json, &path)?)
}

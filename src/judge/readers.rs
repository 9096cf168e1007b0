//! Which Applications read a file of one branch, whatever their sources' type, and whether a write would change them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::locate::{Binding, Effect, Place};
use crate::model::{AppId, Application, Child, RepoPath, SourceType};
use crate::rules::{TrackedApp, WriteBackTarget};
use crate::source::{
    Checkout, Content, Directory, Fetched, File, Halt, Layer, LayerValue, Overlay, ResolvedSource, SnapshotAddress,
    Stack, Tree, View, chart_folders, kustomization_in, named, value_files, without_key,
};
use crate::yaml::{KeyPath, Step};

/// The files that a lane is about to write.
#[derive(Default)]
pub(super) struct WrittenFiles<'a> {
    all: HashSet<&'a RepoPath>,
    /// Those that are written as values files or as plain manifests. An Application's own manifest is
    /// neither: its parent is meant to apply the change.
    values: BTreeSet<&'a RepoPath>,
    /// Those that count as read by all who build on them.
    bases: HashSet<&'a RepoPath>,
    /// Manifests of Applications and ApplicationSets.
    children: BTreeSet<&'a RepoPath>,
    /// Who is meant to apply each of those.
    parents: HashMap<&'a RepoPath, HashSet<&'a AppId>>,
    /// Each with the ApplicationSet whose template is written there.
    pub templates: HashSet<(&'a RepoPath, &'a AppId)>,
}

impl<'a> WrittenFiles<'a> {
    pub(super) fn of(bindings: impl Iterator<Item = &'a Binding>) -> Self {
        Self::at(bindings.flat_map(|binding| &binding.places))
    }

    fn at(places: impl Iterator<Item = &'a Place>) -> Self {
        let mut files = Self::default();
        for place in places {
            files.all.extend(&place.file);
            match &place.effect {
                Effect::Values(_) => files.values.extend(&place.file),
                Effect::Chart | Effect::ImageInBase(_) => files.bases.extend(&place.file),
                Effect::Child { parent, set } => {
                    if let Some(file) = &place.file {
                        files.children.insert(file);
                        files.parents.entry(file).or_default().insert(parent);
                    }
                    files.templates.extend(place.file.as_ref().zip(set.as_ref()));
                }
                Effect::Image(_) | Effect::Everything => {}
            }
        }
        files
    }
}

/// Other repositories are not fetched for this, and a base's kustomization that a target names does not count as read.
pub(super) struct Readers {
    branch: Checkout,
    argocd_namespace: Arc<str>,
    by_file: HashMap<RepoPath, Vec<Arc<TrackedApp>>>,
}

impl Readers {
    pub(super) fn among(
        members: &[Arc<TrackedApp>],
        files: &WrittenFiles<'_>,
        branch: &Checkout,
        argocd_namespace: Arc<str>,
    ) -> Self {
        let mut readers = Self { branch: branch.clone(), argocd_namespace, by_file: HashMap::new() };
        for tracked in members {
            let Ok(app) = &tracked.app else { continue };
            let mut read = BTreeSet::new();
            readers.for_each_source(app, |view, source| read.extend(files_read(tracked, view, source, files)));
            for path in read {
                readers.by_file.entry(path).or_default().push(tracked.clone());
            }
        }
        readers
    }

    pub(super) fn add(&mut self, file: &RepoPath, readers: Vec<Arc<TrackedApp>>) {
        self.by_file.entry(file.clone()).or_default().extend(readers);
    }

    /// Those that are not the only reader of some file.
    pub(super) fn sharing(&self) -> impl Iterator<Item = &Arc<TrackedApp>> {
        self.by_file.values().filter(|readers| readers.len() > 1).flatten()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Arc<TrackedApp>> {
        self.by_file.values().flatten()
    }

    pub(super) fn of_file(&self, file: &RepoPath) -> &[Arc<TrackedApp>] {
        self.by_file.get(file).map_or(&[], Vec::as_slice)
    }

    /// Whether writing `place` would change what the Application renders. In doubt, it would.
    pub(super) fn is_changed(&self, tracked: &TrackedApp, place: &Place) -> bool {
        let Ok(app) = &tracked.app else { return false };
        if let Effect::Child { set: Some(set), .. } = &place.effect
            && app.as_child() == Child::ApplicationSet(set.clone())
        {
            return true;
        }
        let (file, mut is_changed) = (WrittenFiles::at(std::iter::once(place)), false);
        self.for_each_source(app, |view, source| {
            let reads_it = !files_read(tracked, view, source, &file).is_empty();
            is_changed |= reads_it && !is_overridden(view, source, place).unwrap_or(false);
        });
        is_changed
    }

    fn for_each_source(&self, app: &Application, mut visit: impl FnMut(&View<'_>, &ResolvedSource<'_>)) {
        let supply = |address: &SnapshotAddress| {
            let SnapshotAddress::Git(address) = address else { return Some(Fetched::Opaque) };
            let is_here = address.url.id() == self.branch.url.id() && self.branch.snapshot.serves(&address.revision);
            Some(if is_here { Fetched::Read(self.branch.snapshot.clone()) } else { Fetched::Opaque })
        };
        let instance_name = app.instance_name(&self.argocd_namespace);
        let view = View { app, instance_name: &instance_name, git: None, supply: &supply, other_branch: None };
        for index in (0..app.sources.len()).filter(|&index| app.sources[index].renders()) {
            visit(&view, &ResolvedSource::as_far_as_possible(&view, index));
        }
    }
}

/// Those of `written` that this source reads.
fn files_read(
    tracked: &TrackedApp,
    view: &View<'_>,
    source: &ResolvedSource<'_>,
    written: &WrittenFiles<'_>,
) -> Vec<RepoPath> {
    let mut read: Vec<_> = settings_files(view, source).unwrap_or_default().into_iter().map(|file| file.path).collect();
    if source.kind == Some(SourceType::Plugin) {
        read.extend(named_kustomizations(tracked, source).map(|file| file.path));
    }
    read.retain(|path| written.all.contains(path));
    if !written.bases.is_empty() {
        read.extend(bases(source).into_iter().filter(|path| written.bases.contains(path)));
    }
    if !written.children.is_empty() {
        let has_other_parent = |path: &RepoPath| {
            written.parents.get(path).is_some_and(|parents| parents.iter().any(|parent| **parent != tracked.id))
        };
        read.extend(inputs(view, source, &written.children).into_iter().map(|file| file.path).filter(has_other_parent));
    }
    if written.values.is_empty() {
        return read;
    }
    if source.kind == Some(SourceType::Helm) {
        read.extend(subchart_values(source, &written.values));
        return read;
    }
    let inputs = inputs(view, source, &written.values).into_iter().chain(named_targets(tracked, view, source));
    read.extend(inputs.map(|file| file.path).filter(|path| written.values.contains(path)));
    read
}

/// The files of a directory or Kustomize source, at least those among `candidates`.
fn inputs(view: &View<'_>, source: &ResolvedSource<'_>, candidates: &BTreeSet<&RepoPath>) -> Vec<File> {
    match source.kind {
        Some(SourceType::Directory) => manifests(view, source, candidates).unwrap_or_default(),
        Some(SourceType::Kustomize) => kustomize_inputs(source).unwrap_or_default(),
        _ => Vec::new(),
    }
}

/// Override files, values files and the source's own kustomization.
fn settings_files(view: &View<'_>, source: &ResolvedSource<'_>) -> Result<Vec<File>, Halt> {
    let mut files: Vec<_> = source.overrides.iter().map(|known| known.file.clone()).collect();
    match (source.kind, &source.tree) {
        (Some(SourceType::Helm), Tree::Git(own)) => files.extend(own.find(&source.folder, "values.yaml").ok()),
        (Some(SourceType::Kustomize), Tree::Git(own)) => {
            files.extend(kustomization_in(&own.find(&source.folder, ".")?)?)
        }
        _ => {}
    }
    for input in value_files::inputs(view, source)? {
        if let Content::File { file, .. } = input.content {
            files.push(file);
        }
    }
    Ok(files)
}

/// The files that list the dependencies of a chart and of its subcharts in git, or all of the kustomizations that the source builds on.
fn bases(source: &ResolvedSource<'_>) -> Vec<RepoPath> {
    let Tree::Git(own) = &source.tree else { return Vec::new() };
    if source.kind == Some(SourceType::Kustomize) {
        let kustomizations = Overlay::load(source).map(|overlay| overlay.kustomizations).unwrap_or_default();
        return kustomizations.into_iter().filter_map(|known| Some(known.file?.0.path)).collect();
    }
    let names = ["Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock"];
    let folders = chart_folders(own, &source.folder);
    folders.iter().flat_map(|folder| names.iter().filter_map(|name| Some(own.find(folder, name).ok()?.path))).collect()
}

/// Those of `candidates` that are the `values.yaml` of a chart in the source's `charts/`.
fn subchart_values(source: &ResolvedSource<'_>, candidates: &BTreeSet<&RepoPath>) -> Vec<RepoPath> {
    let (Tree::Git(_), Some(charts)) = (&source.tree, source.folder.join("charts")) else { return Vec::new() };
    let near = candidates.range::<RepoPath, _>(&charts..).take_while(|path| path.as_str().starts_with(charts.as_str()));
    let values = near.filter(|path| path.is_within(&charts) && path.segments().last() == Some("values.yaml"));
    values.map(|&path| path.clone()).collect()
}

/// What a plugin reads cannot be known, so the Application's own word is taken, as it is for a write.
fn named_targets(tracked: &TrackedApp, view: &View<'_>, source: &ResolvedSource<'_>) -> Vec<File> {
    let mut files = Vec::new();
    for rule in tracked.valid_rules() {
        if let Some(WriteBackTarget::HelmValues(path)) = rule.target() {
            let path = path.as_deref().unwrap_or("values.yaml");
            files.extend(named::values_files(view, source, path).unwrap_or_default().into_iter().next());
        }
    }
    files
}

/// Likewise for the kustomizations that its rules write.
fn named_kustomizations(tracked: &TrackedApp, source: &ResolvedSource<'_>) -> impl Iterator<Item = File> {
    tracked.entries().iter().filter_map(|entry| match entry.rule.as_ref().ok()?.target()? {
        WriteBackTarget::Kustomization(folder) => named::kustomization_file(source, folder.as_deref()).ok()?,
        _ => None,
    })
}

/// The source's kustomizations, and the files that they name: resources, patches and a chart's values.
fn kustomize_inputs(source: &ResolvedSource<'_>) -> Result<Vec<File>, Halt> {
    let Tree::Git(own) = &source.tree else { return Ok(Vec::new()) };
    let (mut files, mut kustomizations) = (Vec::new(), Vec::new());
    match Overlay::load(source) {
        Ok(overlay) => {
            for known in overlay.kustomizations {
                files.extend(known.resources);
                kustomizations.extend(known.file);
            }
        }
        // A base is broken. The source's own files count all the same.
        Err(_) => {
            if let Some(file) = kustomization_in(&own.find(&source.folder, ".")?)? {
                let document = file.read()?;
                kustomizations.push((file, document));
            }
        }
    }
    for (kustomization, document) in kustomizations {
        let folder = kustomization.path.parent();
        files.push(kustomization);
        for root in document.roots() {
            root.walk(&mut |_, node| {
                if let Some(path) = node.text().filter(|text| has_manifest_extension(text)) {
                    files.extend(own.find(&folder, without_key(path)).ok());
                }
            });
        }
    }
    Ok(files)
}

fn has_manifest_extension(name: &str) -> bool {
    matches!(name.rsplit_once('.'), Some((_, "yaml" | "yml" | "json")))
}

/// Those of `candidates` that Argo CD applies for a directory source.
fn manifests(
    view: &View<'_>,
    source: &ResolvedSource<'_>,
    candidates: &BTreeSet<&RepoPath>,
) -> Result<Vec<File>, Halt> {
    let Some(directory) = Directory::of(view, source.index)? else { return Ok(Vec::new()) };
    let Ok(listed) = directory.files() else {
        // The folder cannot be listed, so the paths alone decide.
        let selected = candidates.iter().filter(|path| directory.selects(path));
        return Ok(selected
            .filter_map(|path| directory.checkout.find(&RepoPath::root(), path.as_str()).ok())
            .collect());
    };
    let written = listed.into_iter().filter(|listed| candidates.contains(&listed.file.path));
    Ok(written.filter(|listed| listed.is_applied().unwrap_or(true)).map(|listed| listed.file).collect())
}

/// Whether an `images` entry gives this source its own tag wherever the file has the image.
fn has_own_tag(source: &ResolvedSource<'_>, place: &Place, key: &KeyPath) -> Result<bool, Halt> {
    let is_in_container = matches!(key.steps(), [.., Step::Key(list), Step::Index(_), _] if list == "containers" || list == "initContainers");
    let Some(reference) = place.now.as_ref().filter(|_| is_in_container) else { return Ok(false) };
    let overlay = Overlay::load(source)?;
    let lists_it = |position: &usize| {
        overlay.kustomizations[*position].resources.iter().any(|file| Some(&file.path) == place.file.as_ref())
    };
    let mut positions = (0..=overlay.top()).filter(lists_it).peekable();
    Ok(positions.peek().is_some()
        && positions.all(|position| overlay.trace(position, false, reference).setter().is_some()))
}

/// Whether a stronger layer of this source hides everything that the write changes.
fn is_overridden(view: &View<'_>, source: &ResolvedSource<'_>, place: &Place) -> Result<bool, Halt> {
    Ok(match &place.effect {
        Effect::Everything | Effect::Chart | Effect::Child { .. } => false,
        Effect::ImageInBase(name) => {
            let overlay = Overlay::load(source)?;
            let is_written = |position: &usize| {
                overlay.kustomizations[*position].file.as_ref().map(|(file, _)| &file.path) == place.file.as_ref()
            };
            let is_set_later = |position: usize| {
                let chain = overlay.follow(position, name, &overlay.overrides.1);
                chain.setter().is_some_and(|(at, entry)| {
                    if entry.is_override { !overlay.overrides.1[entry.index].contains('*') } else { *at > position }
                })
            };
            let mut positions = (0..=overlay.top()).filter(is_written).peekable();
            positions.peek().is_some() && positions.all(is_set_later)
        }
        Effect::Image(name) => {
            let overlay = Overlay::load(source)?;
            let flow = overlay.follow(overlay.top(), name, &overlay.overrides.1);
            flow.setter().is_some_and(|(_, entry)| entry.is_override && !overlay.overrides.1[entry.index].contains('*'))
        }
        Effect::Values(_) if source.kind == Some(SourceType::Directory) => false,
        Effect::Values(key) if source.kind == Some(SourceType::Kustomize) => has_own_tag(source, place, key)?,
        Effect::Values(key) => {
            let stack = Stack::load(view, source)?;
            let is_written = |layer: &Layer| {
                layer.file.as_ref().map(|file| &file.path) == place.file.as_ref() && layer.document() == place.document
            };
            let Some(position) = stack.layers.iter().rposition(is_written) else { return Ok(false) };
            let mut keys = vec![key.clone()];
            if let Some((root, written)) = stack.layers[position].root().and_then(|root| Some((root, root.at(key)?))) {
                root.walk(&mut |path, node| keys.extend(node.is(written).then(|| KeyPath::from(path))));
            }
            let stronger = stack.above(Some(position));
            keys.iter().all(|key| stronger.iter().any(|layer| layer.value_at(key) != LayerValue::Nothing))
        }
    })
}

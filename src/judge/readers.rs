//! Which Applications read a file of one branch, and whether a write to it would change them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::locate::{Effect, Place};
use crate::model::{Application, RepoPath, SourceType};
use crate::rules::TrackedApp;
use crate::source::{
    Checkout, Content, Fetched, File, Halt, LayerValue, Overlay, ResolvedSource, SnapshotAddress, Stack, Tree, View,
    kustomization_in, value_files,
};
use crate::yaml::KeyPath;

/// Other repositories are not fetched for this, and Kustomize bases are not followed.
pub struct Readers<'a> {
    branch: &'a Checkout,
    argocd_namespace: &'a str,
    by_file: HashMap<RepoPath, Vec<&'a Arc<TrackedApp>>>,
}

impl<'a> Readers<'a> {
    /// Indexes who among `everyone` reads one of `files`.
    pub fn of(
        files: &HashSet<&RepoPath>,
        branch: &'a Checkout,
        everyone: &'a [Arc<TrackedApp>],
        argocd_namespace: &'a str,
    ) -> Self {
        let mut readers = Self { branch, argocd_namespace, by_file: HashMap::new() };
        for tracked in everyone {
            let Ok(app) = &tracked.app else { continue };
            let mut read = readers.with_renderings(app, |view, resolved| files_of(view, resolved).unwrap_or_default());
            read.sort_by(|a, b| a.path.cmp(&b.path));
            read.dedup_by(|a, b| a.path == b.path);
            for file in read.into_iter().filter(|file| files.contains(&file.path)) {
                readers.by_file.entry(file.path).or_default().push(tracked);
            }
        }
        readers
    }

    pub fn all(&self) -> impl Iterator<Item = &'a Arc<TrackedApp>> {
        self.by_file.values().flatten().copied()
    }

    pub(super) fn of_file(&self, file: &RepoPath) -> &[&'a Arc<TrackedApp>] {
        self.by_file.get(file).map_or(&[], Vec::as_slice)
    }

    /// Whether writing `place` would change what `app` renders. In doubt, it would.
    pub(super) fn is_changed(&self, app: &Application, place: &Place) -> bool {
        let verdicts = self.with_renderings(app, |view, resolved| {
            let reads =
                files_of(view, resolved).unwrap_or_default().iter().any(|file| Some(&file.path) == place.file.as_ref());
            vec![reads && !is_shielded(view, resolved, place).unwrap_or(false)]
        });
        verdicts.contains(&true)
    }

    fn with_renderings<T>(
        &self,
        app: &Application,
        visit: impl Fn(&View<'_>, &ResolvedSource<'_>) -> Vec<T>,
    ) -> Vec<T> {
        let supply = |address: &SnapshotAddress| {
            let here = address.url.id() == self.branch.url.id() && self.branch.snapshot.serves(&address.revision);
            Some(if here { Fetched::Read(self.branch.snapshot.clone()) } else { Fetched::Opaque })
        };
        let instance_name = app.instance_name(self.argocd_namespace);
        let view = View { app, instance_name: &instance_name, git: None, supply: &supply, moved: None };
        let indexes = (0..app.sources.len()).filter(|&index| app.sources[index].renders());
        indexes.flat_map(|index| visit(&view, &ResolvedSource::as_far_as_possible(&view, index))).collect()
    }
}

fn files_of(view: &View<'_>, resolved: &ResolvedSource<'_>) -> Result<Vec<File>, Halt> {
    let mut files: Vec<_> = resolved.overrides.iter().map(|known| known.file.clone()).collect();
    match (resolved.kind, &resolved.tree) {
        (Some(SourceType::Helm), Tree::Git(own)) => files.extend(own.find(&resolved.folder, "values.yaml").ok()),
        (Some(SourceType::Kustomize), Tree::Git(own)) => {
            files.extend(kustomization_in(&own.find(&resolved.folder, ".")?)?)
        }
        _ => {}
    }
    let inputs = value_files::inputs(view, resolved)?.into_iter();
    files.extend(
        inputs.filter_map(|input| if let Content::File { file, .. } = input.content { Some(file) } else { None }),
    );
    Ok(files)
}

/// Whether a stronger layer of this source hides everything that the write changes.
fn is_shielded(view: &View<'_>, resolved: &ResolvedSource<'_>, place: &Place) -> Result<bool, Halt> {
    Ok(match &place.effect {
        Effect::Everything => false,
        Effect::Image(name) => {
            let overlay = Overlay::load(resolved)?;
            let flow = overlay.follow(overlay.top(), name, &overlay.overrides.1);
            flow.setter().is_some_and(|(_, entry)| entry.is_override && !overlay.overrides.1[entry.index].contains('*'))
        }
        Effect::Values(key) => {
            let stack = Stack::load(view, resolved)?;
            let is_written = |layer: &crate::source::Layer| {
                layer.file.as_ref().map(|file| &file.path) == place.file.as_ref() && layer.document() == place.document
            };
            let Some(position) = stack.layers.iter().rposition(is_written) else { return Ok(false) };
            let mut keys = vec![key.clone()];
            if let Some((root, written)) = stack.layers[position].root().and_then(|root| Some((root, root.at(key)?))) {
                root.walk(&mut |path, node| keys.extend(node.is(written).then(|| KeyPath::from(path))));
            }
            keys.iter()
                .all(|key| stack.above(Some(position)).iter().any(|layer| layer.value_at(key) != LayerValue::Nothing))
        }
    })
}

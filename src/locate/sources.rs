//! An Application's sources, read under one rule's git settings.

use std::cell::OnceCell;

use super::plugin;
use super::settings_file::SettingsFile;
use super::value_index::LoneTags;
use crate::model::{Code, Problem, SourceType};
use crate::rules::WriteBackTarget;
use crate::source::{
    Contents, Directory, EntryChain, File, Halt, Manifest, Overlay, ResolvedSource, SettingsOrigin, Stack, Tree,
    Unread, View, named,
};
use crate::yaml::KeyPath;

pub(super) enum Tool {
    Helm(Stack),
    Kustomize(Box<Overlay>),
    Plugin,
    /// Plain manifests, or a type that nothing tells.
    Other,
}

/// A source that renders, read as far as its type needs.
pub(super) struct LoadedSource<'a> {
    pub resolved: ResolvedSource<'a>,
    pub tool: Tool,
    /// For `helmvalues:PATH`: the layers that are that file.
    pub named: Vec<usize>,
    /// Why the named file is written though nothing shows that the source reads it.
    pub unchecked: Option<&'static str>,
    /// If Kustomize reads the named file: the `images` entries that it applies afterwards.
    pub later_entries: Vec<EntryChain>,
    /// A directory source's manifests, once an image has been looked for in them.
    pub directory: OnceCell<Option<Contents>>,
    pub lone_tags: LoneTags,
}

impl LoadedSource<'_> {
    pub(super) fn stack(&self) -> Option<&Stack> {
        if let Tool::Helm(stack) = &self.tool { Some(stack) } else { None }
    }

    /// A directory source's files, read once for all of the Application's rules.
    pub(super) fn contents(&self, view: &View<'_>) -> Result<Option<&Contents>, Halt> {
        if self.directory.get().is_none() {
            let contents = Directory::of(view, self.resolved.index)?.map(Directory::contents).transpose()?;
            return Ok(self.directory.get_or_init(|| contents).as_ref());
        }
        Ok(self.directory.get().and_then(Option::as_ref))
    }

    /// Why it cannot be told whether this source names the image.
    pub(super) fn read_failure(&self) -> Option<&Problem> {
        if let Tree::Unread(Unread::Failed(problem)) = &self.resolved.tree {
            Some(problem)
        } else {
            self.stack()?.read_failure()
        }
    }

    /// A missing file stops Argo CD, unless it is the very one that we are told to write.
    fn missing_file(&self) -> Option<&Problem> {
        let layers = self.stack()?.layers.iter().enumerate();
        layers.filter(|(at, _)| !self.named.contains(at)).find_map(|(_, layer)| layer.absence.as_ref())
    }

    /// If this source may read `file` in a way that cannot be checked: why it cannot.
    fn why_unchecked(&self, view: &View<'_>, file: &File) -> Result<Option<&'static str>, Problem> {
        if view.other_repository().is_some() {
            return Ok(Some("`git-repository` is none of the Application's sources"));
        }
        let is_own = matches!(&self.resolved.tree, Tree::Git(own) if own.is(&file.checkout));
        Ok(match &self.tool {
            Tool::Plugin => {
                if !is_own && let Some(problem) = plugin::ref_in_environment(view.app, self.resolved.source) {
                    return Err(problem);
                }
                Some("what a plugin reads cannot be known")
            }
            Tool::Kustomize(overlay) if overlay.has_unknown_inputs || named::is_read_by(overlay, file) => {
                Some("what Kustomize makes of the file cannot be known")
            }
            Tool::Other if is_own && file.path.is_within(&self.resolved.folder) && is_manifest(file)? => {
                Some("the file is a plain manifest")
            }
            _ => None,
        })
    }
}

/// Nothing in it depends on the image, so rules with the same git settings can share it.
pub(super) struct Sources<'a> {
    pub view: &'a View<'a>,
    pub manifest: Option<&'a Manifest>,
    pub all: Vec<LoadedSource<'a>>,
    /// Why no image can be written with this target. A search may first find a reason of its own in `later_entries`.
    pub problem: Option<Problem>,
}

impl<'a> Sources<'a> {
    pub(super) fn load(view: &'a View<'a>, manifest: Option<&'a Manifest>) -> Result<Self, Halt> {
        let mut sources = Self { view, manifest, all: Vec::new(), problem: None };
        for index in (0..view.app.sources.len()).filter(|&index| view.app.sources[index].renders()) {
            let resolved = match ResolvedSource::of(view, index) {
                // The repository of a remote base need not have the source's own folder.
                Err(Halt::Failed(_)) if sources.named_kustomization_elsewhere(index)?.is_some() => {
                    ResolvedSource::as_far_as_possible(view, index)
                }
                resolved => resolved?,
            };
            let tool = match resolved.kind {
                Some(SourceType::Helm) => Tool::Helm(Stack::load(view, &resolved)?),
                Some(SourceType::Kustomize) => Tool::Kustomize(Box::new(Overlay::load(&resolved)?)),
                Some(SourceType::Plugin) => Tool::Plugin,
                _ => Tool::Other,
            };
            sources.all.push(LoadedSource {
                resolved,
                tool,
                named: Vec::new(),
                unchecked: None,
                later_entries: Vec::new(),
                directory: OnceCell::new(),
                lone_tags: LoneTags::default(),
            });
        }
        if let Some(WriteBackTarget::HelmValues(Some(path))) = sources.target() {
            let likeliest = sources.find_named_layers(path)?;
            if sources.all.iter().all(|source| source.named.is_empty()) {
                sources.find_named_subcharts(&likeliest)?;
            }
            if sources.all.iter().all(|source| source.named.is_empty()) {
                sources.problem = sources.assume_named_files(likeliest).err();
            }
        }
        match sources.target() {
            Some(WriteBackTarget::HelmValues(None)) => sources.assume_values_files()?,
            Some(WriteBackTarget::Kustomization(folder)) => sources.assume_kustomizations(folder.as_deref())?,
            _ => {}
        }
        if sources.problem.is_none() {
            sources.problem = sources.all.iter().find_map(LoadedSource::missing_file).cloned();
        }
        Ok(sources)
    }

    pub(super) fn target(&self) -> Option<&'a WriteBackTarget> {
        self.view.git.map(|git| &git.target)
    }

    /// Marks the layers that are the file at `path`. Gives the file that `path` most likely means for each source.
    fn find_named_layers(&mut self, path: &str) -> Result<Vec<Option<File>>, Halt> {
        let mut likeliest = Vec::new();
        for source in &mut self.all {
            let files = named::values_files(self.view, &source.resolved, path)?;
            let layers = source.stack().map_or(&[][..], |stack| &stack.layers);
            let positions = |file| {
                (0..layers.len())
                    .filter(|&at| layers[at].file.as_ref().is_some_and(|own| own.is(file)))
                    .collect::<Vec<_>>()
            };
            source.named = files.iter().map(positions).find(|found| !found.is_empty()).unwrap_or_default();
            likeliest.push(files.into_iter().next());
        }
        Ok(likeliest)
    }

    /// A source with a subchart whose own values are the named file gets the layers that this subchart sees.
    fn find_named_subcharts(&mut self, files: &[Option<File>]) -> Result<(), Halt> {
        for (source, file) in self.all.iter_mut().zip(files) {
            let Some(file) = file.as_ref().filter(|_| source.stack().is_some()) else { continue };
            let Some(stack) = Stack::of_subchart(self.view, &source.resolved, file)? else { continue };
            let is_named = |&at: &usize| stack.layers[at].file.as_ref().is_some_and(|own| own.is(file));
            source.named = (0..stack.layers.len()).filter(is_named).collect();
            source.tool = Tool::Helm(stack);
        }
        Ok(())
    }

    /// No source has the named file as a layer. Each that may read it in another way gets it as its one values file.
    fn assume_named_files(&mut self, files: Vec<Option<File>>) -> Result<(), Problem> {
        for (source, file) in self.all.iter_mut().zip(files) {
            let Some(file) = file else { continue };
            let Some(why) = source.why_unchecked(self.view, &file)? else { continue };
            if let Tool::Kustomize(overlay) = &source.tool
                && self.view.other_repository().is_none()
            {
                source.later_entries = overlay.chains().to_vec();
            }
            let stack = Stack::of_named_file(file, &source.resolved)?;
            source.named = (0..stack.layers.len()).filter(|&at| stack.layers[at].file.is_some()).collect();
            source.tool = Tool::Helm(stack);
            source.unchecked = Some(why);
        }
        Ok(())
    }

    /// For `helmvalues` with no Helm source: the `values.yaml` beside a plugin or a kustomization that may run Helm.
    fn assume_values_files(&mut self) -> Result<(), Problem> {
        if self.all.iter().any(|source| source.stack().is_some() || source.read_failure().is_some()) {
            return Ok(());
        }
        let mut files = Vec::new();
        for LoadedSource { resolved, tool, .. } in &self.all {
            files.push(match (&resolved.tree, tool) {
                (Tree::Git(own), Tool::Plugin | Tool::Kustomize(_)) => {
                    Some(own.find(&resolved.folder, "values.yaml")?).filter(File::exists)
                }
                _ => None,
            });
        }
        self.assume_named_files(files)
    }

    /// The kustomization that the target names in a `git-repository` that is none of the sources.
    fn named_kustomization_elsewhere(&self, index: usize) -> Result<Option<File>, Halt> {
        let Some(WriteBackTarget::Kustomization(Some(folder))) = self.target() else { return Ok(None) };
        if self.view.other_repository().is_none() {
            return Ok(None);
        }
        Ok(named::kustomization_file(&ResolvedSource::as_far_as_possible(self.view, index), Some(folder))?)
    }

    /// If no source is seen to build on the target's kustomization, each that may do so unseen is taken to.
    fn assume_kustomizations(&mut self, folder: Option<&str>) -> Result<(), Problem> {
        for source in &self.all {
            if let Tool::Kustomize(overlay) = &source.tool
                && let Some(position) = named::kustomization(&source.resolved, overlay, folder)?
                && (folder.is_none() || overlay.kustomizations[position].file.is_some())
            {
                return Ok(());
            }
        }
        let is_elsewhere = self.view.other_repository().is_some() && folder.is_some();
        for source in &mut self.all {
            let is_candidate = match source.tool {
                Tool::Plugin | Tool::Kustomize(_) => true,
                Tool::Other => is_elsewhere && source.resolved.source.declared_type().is_none(),
                Tool::Helm(_) => false,
            };
            let file = if is_candidate { named::kustomization_file(&source.resolved, folder)? } else { None };
            let Some(file) = file else { continue };
            let (why, own) = match &source.tool {
                Tool::Plugin => ("what a plugin reads cannot be known", None),
                Tool::Kustomize(overlay) if named::is_among_remotes(overlay, &file) => {
                    let own = overlay.kustomizations[overlay.top()].file.as_ref();
                    ("what a remote base builds on cannot be known", own.map(|(own, _)| own.clone()))
                }
                Tool::Kustomize(overlay) if overlay.kustomizations[overlay.top()].file.is_some() => continue,
                _ if is_elsewhere => ("`git-repository` is none of the Application's sources", None),
                _ => continue,
            };
            source.tool = Tool::Kustomize(Box::new(Overlay::on_named(&source.resolved, file, own)?));
            source.unchecked = Some(why);
        }
        Ok(())
    }

    /// Which override file the target is, if this source reads it.
    pub(super) fn override_origin(&self, resolved: &ResolvedSource<'_>) -> Option<SettingsOrigin> {
        let Some(WriteBackTarget::OverrideFile(path)) = self.target() else {
            return Some(SettingsOrigin::Own);
        };
        let named = resolved
            .overrides
            .iter()
            .find(|known| known.file.checkout.find(&resolved.folder, path).is_ok_and(|file| file.is(&known.file)));
        named.map(|known| known.origin)
    }

    /// Where this source's own settings are written under the rule's method and target.
    pub(super) fn settings_file(&self, resolved: &ResolvedSource<'_>) -> Result<SettingsFile, Problem> {
        resolved.check_type_is_known(self.view.app)?;
        let base = self.view.app.source_path(resolved.index);
        if let Some(Manifest { file, document, index, prefix, .. }) = self.manifest {
            return Ok(SettingsFile {
                origin: SettingsOrigin::Spec,
                file: Some((file.clone(), document.clone(), *index)),
                base: prefix.then(base.steps()),
            });
        }
        if self.view.git.is_none() {
            return Ok(SettingsFile { origin: SettingsOrigin::Spec, file: None, base });
        }
        let own =
            self.override_origin(resolved).and_then(|origin| resolved.override_file(origin)).ok_or_else(|| {
                let cause =
                    format!("{} is not in git, so Argo CD would never read an override file for it", resolved.label());
                Code::NoEffect
                    .problem(cause, "use `write-back-method: argocd`, or `write-back-target: application:<file>`")
            })?;
        let shares_it = |other: &&LoadedSource<'_>| {
            other.resolved.index != resolved.index
                && other.resolved.override_file(own.origin).is_some_and(|theirs| theirs.file.is(&own.file))
        };
        if let Some(other) = self.all.iter().find(shares_it) {
            let cause = format!(
                "{} would also override {}, which renders the same folder",
                own.file.path,
                other.resolved.label()
            );
            return Err(
                Code::Shared.problem(cause, "set `write-back-target: helmvalues`, or use `write-back-method: argocd`")
            );
        }
        Ok(SettingsFile {
            origin: own.origin,
            file: Some((own.file.clone(), own.document.clone(), 0)),
            base: KeyPath::default(),
        })
    }
}

fn is_manifest(file: &File) -> Result<bool, Problem> {
    Ok(file.read()?.roots().any(|root| root.get("kind").is_some()))
}

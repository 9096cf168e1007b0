//! Which of an Application's sources an image belongs to, and its site there.

use super::binding::Binding;
use super::helm::{Helm, Into};
use super::keys::{Mentions, WantedImage};
use super::kustomize::{self, Kustomize};
use super::plugin;
use super::settings_file::SettingsFile;
use super::trace::Notes;
use crate::model::{Code, Problem, SourceType};
use crate::rules::WriteBackTarget;
use crate::source::{Body, Halt, Manifest, Overlay, ResolvedSource, SettingsOrigin, Stack, Tree, Unread, View, named};
use crate::yaml::KeyPath;

enum Tool {
    Helm(Stack, Mentions),
    Kustomize(Overlay),
    Plugin,
    /// Plain manifests, or a type that nothing tells.
    Other,
}

/// A source that renders, read as far as its type needs.
pub(super) struct Loaded<'a> {
    pub resolved: ResolvedSource<'a>,
    tool: Tool,
    /// For `helmvalues:PATH`: the layers that are that file.
    named: Vec<usize>,
    /// Nothing shows that the source reads the named file; the user's word is taken, for this reason.
    obeyed: Option<&'static str>,
}

impl Loaded<'_> {
    pub(super) fn stack(&self) -> Option<&Stack> {
        if let Tool::Helm(stack, _) = &self.tool { Some(stack) } else { None }
    }

    /// Why it cannot be told whether this source names the image.
    fn blind_spot(&self) -> Option<&Problem> {
        let layer = || {
            self.stack()?.layers.iter().find_map(|layer| {
                if let Body::Unread(Unread::Failed(problem)) = &layer.body { Some(problem) } else { None }
            })
        };
        if let Tree::Unread(Unread::Failed(problem)) = &self.resolved.tree { Some(problem) } else { layer() }
    }
}

pub(super) struct Sources<'a> {
    view: &'a View<'a>,
    wanted_image: &'a WantedImage<'a>,
    manifest: Option<&'a Manifest>,
    pub all: Vec<Loaded<'a>>,
}

impl<'a> Sources<'a> {
    pub(super) fn load(
        view: &'a View<'a>,
        wanted_image: &'a WantedImage<'a>,
        manifest: Option<&'a Manifest>,
    ) -> Result<Self, Halt> {
        let mut sources = Self { view, wanted_image, manifest, all: Vec::new() };
        for index in (0..view.app.sources.len()).filter(|&index| view.app.sources[index].renders()) {
            let resolved = ResolvedSource::of(view, index)?;
            let tool = match resolved.kind {
                Some(SourceType::Helm) => sources.helm_tool(Stack::load(view, &resolved)?),
                Some(SourceType::Kustomize) => Tool::Kustomize(Overlay::load(&resolved)?),
                Some(SourceType::Plugin) => Tool::Plugin,
                _ => Tool::Other,
            };
            sources.all.push(Loaded { resolved, tool, named: Vec::new(), obeyed: None });
        }
        if let Some(WriteBackTarget::HelmValues(Some(path))) = wanted_image.rule.target() {
            sources.find_named_file(path)?;
        }
        // A missing file stops Argo CD, unless it is the very one that we are told to write.
        for source in &sources.all {
            let layers = source.stack().into_iter().flat_map(|stack| stack.layers.iter().enumerate());
            if let Some(problem) =
                layers.filter(|(at, _)| !source.named.contains(at)).find_map(|(_, layer)| layer.absence.clone())
            {
                return Err(problem.into());
            }
        }
        Ok(sources)
    }

    fn helm_tool(&self, stack: Stack) -> Tool {
        let mentions = self.wanted_image.mentions(&stack);
        Tool::Helm(stack, mentions)
    }

    fn find_named_file(&mut self, path: &str) -> Result<(), Halt> {
        let mut meanings = Vec::new();
        for source in &mut self.all {
            let files = named::values_files(self.view, &source.resolved, path)?;
            let layers = source.stack().map_or(&[][..], |stack| &stack.layers);
            let positions = |file| {
                (0..layers.len())
                    .filter(|&at| layers[at].file.as_ref().is_some_and(|own| own.is(file)))
                    .collect::<Vec<_>>()
            };
            source.named = files.iter().map(positions).find(|found| !found.is_empty()).unwrap_or_default();
            meanings.push(files.into_iter().next());
        }
        if self.all.iter().any(|source| !source.named.is_empty()) {
            return Ok(());
        }
        for (position, file) in meanings.into_iter().enumerate() {
            let (Some(file), source) = (file, &self.all[position]) else { continue };
            let why = match (&source.tool, &source.resolved.tree) {
                _ if self.view.foreign().is_some() => "`git-repository` is none of the Application's sources",
                (Tool::Plugin, tree) => {
                    let own_file = matches!(tree, Tree::Git(own) if own.is(&file.checkout));
                    if let Some(problem) =
                        plugin::ref_in_environment(self.view.app, source.resolved.source).filter(|_| !own_file)
                    {
                        return Err(problem.into());
                    }
                    "what a plugin reads cannot be known"
                }
                (Tool::Kustomize(overlay), _) if overlay.has_unknown_inputs || named::is_read_by(overlay, &file) => {
                    self.check_no_entry_wins(overlay, &source.resolved)?;
                    "what Kustomize makes of the file cannot be known"
                }
                (Tool::Other, Tree::Git(own))
                    if own.is(&file.checkout)
                        && file.path.is_within(&source.resolved.folder)
                        && is_manifest(&file)? =>
                {
                    "the file is a plain manifest"
                }
                _ => continue,
            };
            let stack = Stack::obeying(file, &source.resolved)?;
            let named = (0..stack.layers.len()).filter(|&at| stack.layers[at].file.is_some()).collect();
            let tool = self.helm_tool(stack);
            let source = &mut self.all[position];
            (source.tool, source.named, source.obeyed) = (tool, named, Some(why));
        }
        Ok(())
    }

    fn check_no_entry_wins(&self, overlay: &Overlay, resolved: &ResolvedSource<'_>) -> Result<(), Problem> {
        if overlay.flows().iter().any(|flow| self.wanted_image.rule.image.is(&flow.name) && flow.setter().is_some()) {
            let cause = format!("an `images` entry of {} sets the tag after the values file is read", resolved.label());
            return Err(Code::Masked.problem(cause, "remove that entry, or set `write-back-target: kustomization`"));
        }
        Ok(())
    }

    fn names_image(&self, source: &Loaded<'_>) -> bool {
        match &source.tool {
            Tool::Helm(_, mentions) => mentions.any,
            Tool::Kustomize(overlay) => kustomize::names(overlay, self.wanted_image.rule),
            Tool::Plugin => plugin::names(&source.resolved, &self.wanted_image.rule.image),
            Tool::Other => false,
        }
    }

    /// Fails where a source that could name the image cannot be read.
    pub(super) fn name_the_image(&self) -> Result<bool, Problem> {
        if self.all.iter().any(|source| self.names_image(source)) {
            return Ok(true);
        }
        self.all.iter().find_map(Loaded::blind_spot).map_or(Ok(false), |problem| Err(problem.clone()))
    }

    /// Whether the target's kind and path suit this source. One that could not be read might.
    fn fits(&self, source: &Loaded<'_>) -> Result<bool, Problem> {
        let (rule, resolved) = (self.wanted_image.rule, &source.resolved);
        Ok(match (rule.target(), &source.tool) {
            (_, Tool::Other) => resolved.kind.is_none() && source.blind_spot().is_some(),
            (Some(WriteBackTarget::HelmValues(Some(_))), _) => !source.named.is_empty(),
            (Some(WriteBackTarget::HelmValues(None)), tool) => matches!(tool, Tool::Helm(..)),
            (Some(WriteBackTarget::Kustomization(folder)), Tool::Kustomize(overlay)) => {
                named::kustomization(resolved, overlay, folder.as_deref())?.is_some()
            }
            (Some(WriteBackTarget::Kustomization(_)), _) => false,
            (_, Tool::Plugin) if !rule.plugin.any() => false,
            (Some(WriteBackTarget::OverrideFile(_)), _) => {
                source.blind_spot().is_some() || self.override_origin(resolved).is_some()
            }
            _ => true,
        })
    }

    /// The source for the image, its site there, and why that source.
    pub(super) fn binding(&self, notes: &mut Notes) -> Result<(Binding, &Loaded<'a>), Problem> {
        let rule = self.wanted_image.rule;
        let given =
            rule.source.as_deref().map(|name| super::lint::source_named(self.view.app, rule, name)).transpose()?;
        let mut fitting = Vec::new();
        for source in self.all.iter().filter(|source| given.is_none_or(|index| index == source.resolved.index)) {
            fitting.extend(self.fits(source)?.then_some(source));
        }
        // Annotations for one tool say which kind of source is meant.
        let annotated = |source: &&Loaded<'_>| match source.tool {
            Tool::Helm(..) => rule.helm.any(),
            Tool::Kustomize(_) => rule.kustomize_name.is_some(),
            Tool::Plugin => rule.plugin.any(),
            Tool::Other => true,
        };
        let naming = |sources: &[&Loaded<'_>]| sources.iter().any(|source| self.names_image(source));
        let meant: Vec<_> = fitting.iter().copied().filter(annotated).collect();
        if !meant.is_empty() && (naming(&meant) || !naming(&fitting)) {
            fitting = meant;
        }
        let mut why = if given.is_some() { "named by an annotation" } else { "the only one that fits the target" };
        if fitting.len() > 1 {
            if let Some(problem) = fitting.iter().find_map(|source| source.blind_spot()) {
                return Err(problem.clone());
            }
            if naming(&fitting) {
                fitting.retain(|source| self.names_image(source));
                why = "its layers name the image";
            }
        }
        let (&first, others) = fitting.split_first().ok_or_else(|| self.none_fits())?;
        if let Some(trace) = notes.trace.as_mut().filter(|_| others.is_empty()) {
            trace.source = Some((first.resolved.label(), why));
        }
        let binding = self.binding_in(first, notes);
        // Several sources that read the tag from one place leave nothing to guess.
        let same = |other: &&Loaded<'_>| matches!((&binding, self.binding_in(other, &mut Notes::default())), (Ok(ours), Ok(theirs)) if ours.is(&theirs));
        if !others.iter().all(same) {
            let labels: Vec<_> = fitting.iter().map(|source| source.resolved.label()).collect();
            let cause = format!("the image could belong to {}", labels.join(" or to "));
            return Err(Code::UnclearSource.problem(
                cause,
                format!("say which with `{}`: a source's name, or its index from 0", rule.annotation("source")),
            ));
        }
        Ok((binding?, first))
    }

    fn none_fits(&self) -> Problem {
        let rule = self.wanted_image.rule;
        let plugins = || self.all.iter().filter(|source| matches!(source.tool, Tool::Plugin));
        let blind = self.all.iter().find_map(Loaded::blind_spot).cloned();
        if let Some(problem) = blind
            .or_else(|| plugins().find_map(|source| plugin::ref_in_environment(self.view.app, source.resolved.source)))
        {
            return problem;
        }
        let labels: Vec<_> = self.all.iter().map(|source| source.resolved.label()).collect();
        let (needed, remedy) = match rule.target() {
            Some(WriteBackTarget::HelmValues(Some(path))) => {
                (format!("reads the values file `{path}`"), self.values_files_remedy())
            }
            Some(WriteBackTarget::OverrideFile(path)) => (
                format!("reads the override file `{path}`"),
                "remove `write-back-target` to have the right one written".into(),
            ),
            Some(WriteBackTarget::Kustomization(Some(folder))) => (
                format!("builds on a kustomization in `{folder}`"),
                "correct the folder, which counts from the source's `path`".into(),
            ),
            Some(WriteBackTarget::Kustomization(None)) => {
                ("is a Kustomize source".into(), "choose another `write-back-target`".into())
            }
            _ if plugins().next().is_some() => (
                "takes a tag from us".into(),
                format!(
                    "name the plugin's variable with `{}`, or its file with `write-back-target: helmvalues:<path>`",
                    rule.annotation("plugin.image-tag")
                ),
            ),
            Some(WriteBackTarget::HelmValues(None)) => {
                ("is a Helm source".into(), "choose another `write-back-target`, or name the file".into())
            }
            _ => (
                "is known to use Helm, Kustomize or a plugin".into(),
                "give it a `helm` or `kustomize` block, or let Argo CD reconcile it first".into(),
            ),
        };
        Code::NoEffect.problem(
            format!("no source {needed}, so a write would not deploy; there is {}", labels.join(" and ")),
            remedy,
        )
    }

    fn values_files_remedy(&self) -> String {
        let layers = self.all.iter().filter_map(Loaded::stack).flat_map(|stack| &stack.layers);
        let read: Vec<_> = layers
            .filter_map(|layer| Some(format!("`/{}`", layer.file.as_ref().filter(|file| file.exists())?.path)))
            .take(8)
            .collect();
        if read.is_empty() {
            "list it in `valueFiles`".into()
        } else {
            format!("list it in `valueFiles`, or name one that is read: {}", read.join(", "))
        }
    }

    /// Which override file the target is, if this source reads it.
    fn override_origin(&self, resolved: &ResolvedSource<'_>) -> Option<SettingsOrigin> {
        let Some(WriteBackTarget::OverrideFile(path)) = self.wanted_image.rule.target() else {
            return Some(SettingsOrigin::Own);
        };
        let named = resolved
            .overrides
            .iter()
            .find(|known| known.file.checkout.find(&resolved.folder, path).is_ok_and(|file| file.is(&known.file)));
        named.map(|known| known.origin)
    }

    /// Where this source's own settings are written under the rule's method and target.
    fn settings_file(&self, resolved: &ResolvedSource<'_>) -> Result<SettingsFile, Problem> {
        let base = self.view.app.source_path(resolved.index);
        if let Some(Manifest { file, document, index, prefix, .. }) = self.manifest {
            return Ok(SettingsFile {
                origin: SettingsOrigin::Spec,
                file: Some((file.clone(), document.clone(), *index)),
                base: prefix.then(base.steps()),
            });
        }
        if self.wanted_image.rule.git().is_none() {
            return Ok(SettingsFile { origin: SettingsOrigin::Spec, file: None, base });
        }
        let own =
            self.override_origin(resolved).and_then(|origin| resolved.override_file(origin)).ok_or_else(|| {
                let cause =
                    format!("{} is not in git, so Argo CD would never read an override file for it", resolved.label());
                Code::NoEffect
                    .problem(cause, "use `write-back-method: argocd`, or `write-back-target: application:<file>`")
            })?;
        let shares_it = |other: &&Loaded<'_>| {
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

    fn binding_in(&self, source: &Loaded<'_>, notes: &mut Notes) -> Result<Binding, Problem> {
        let (wanted_image, resolved) = (self.wanted_image, &source.resolved);
        if let Tree::Unread(Unread::Failed(problem)) = &resolved.tree {
            return Err(problem.clone());
        }
        let in_archive = resolved.source.is_from_chart_repository();
        let binding = match (&source.tool, wanted_image.rule.target()) {
            (Tool::Helm(stack, mentions), target) => {
                let settings_file;
                let repository =
                    wanted_image.rule.git().and_then(|git| git.repository.as_ref()).map(crate::model::RepoUrl::id);
                let into = match target {
                    Some(WriteBackTarget::HelmValues(Some(_))) => Into::Named(source.named.clone()),
                    Some(WriteBackTarget::HelmValues(None)) => Into::Inferred(repository),
                    Some(WriteBackTarget::Inferred) if in_archive => Into::Inferred(repository),
                    _ => {
                        settings_file = self.settings_file(resolved)?;
                        if self.manifest.is_some() {
                            Into::Manifest(&settings_file)
                        } else {
                            Into::Parameters(&settings_file)
                        }
                    }
                };
                Helm { wanted_image, resolved, stack, into }.locate(mentions, notes)?
            }
            (Tool::Kustomize(overlay), Some(WriteBackTarget::Kustomization(folder))) => {
                let kustomize = Kustomize { wanted_image, resolved, overlay };
                let position = named::kustomization(resolved, overlay, folder.as_deref())?;
                kustomize.in_kustomization(position.ok_or_else(|| kustomize.no_kustomization())?, notes)?
            }
            (Tool::Kustomize(overlay), _) => {
                Kustomize { wanted_image, resolved, overlay }.in_overrides(&self.settings_file(resolved)?, notes)?
            }
            (Tool::Plugin, _) => plugin::binding(wanted_image, resolved, &self.settings_file(resolved)?, notes)?,
            (Tool::Other, _) => return Err(self.none_fits()),
        };
        Ok(Binding { unchecked: source.obeyed.map(str::to_owned).or(binding.unchecked), ..binding })
    }
}

fn is_manifest(file: &crate::source::File) -> Result<bool, Problem> {
    Ok(file.read()?.roots().any(|root| root.get("kind").is_some()))
}

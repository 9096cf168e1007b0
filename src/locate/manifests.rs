//! Whether an image is written in plain manifests, and in which: a directory source's, a Kustomize source's, or a named file.

use super::binding::{Binding, Place, Setter};
use super::keys::WantedImage;
use super::kustomize_resources;
use super::kustomize_trial::Tryout;
use super::lint;
use super::references::{self, Reference};
use super::sources::{LoadedSource, Sources, Tool};
use super::trace::Notes;
use crate::model::{Code, Problem, ProblemKind, Proof, SourceType, hide_logins};
use crate::rules::WriteBackTarget;
use crate::source::{Contents, Directory, File, Halt, Overlay, Tree, Unread, image_fields};
use crate::yaml::{Document, KeyPath, Node, Step};

/// A binding and its source. `None` means that the Application does not use the image.
pub(super) type Found<'a> = Option<(Binding, &'a LoadedSource<'a>)>;

pub(super) struct Manifests<'a> {
    pub sources: &'a Sources<'a>,
    pub wanted_image: &'a WantedImage<'a>,
    /// The image counts as the Application's even if no file names it.
    pub assumed: bool,
}

/// The sources that have references to the image, each with those.
type InSources<'a> = Vec<(&'a LoadedSource<'a>, Vec<Reference>)>;

fn is_directory(source: &LoadedSource<'_>) -> bool {
    source.resolved.kind == Some(SourceType::Directory)
}

impl<'a> Manifests<'a> {
    /// The binding in plain manifests, or else the one that `in_layers` finds in a Helm, Kustomize or plugin source.
    pub(super) fn or_layers(
        &self,
        in_layers: impl FnOnce(&mut Notes) -> Result<Found<'a>, Halt>,
        layers_name_image: impl FnOnce() -> Result<bool, Halt>,
        notes: &mut Notes,
    ) -> Result<Found<'a>, Halt> {
        match self.sources.target() {
            Some(WriteBackTarget::Manifests(path)) => {
                let fits = |source: &&LoadedSource<'_>| {
                    is_directory(source)
                        || matches!(source.tool, Tool::Kustomize(_))
                        || (source.resolved.kind.is_none() && source.read_failure().is_some())
                };
                self.only_in(&self.allowed()?.into_iter().filter(fits).collect::<Vec<_>>(), path.as_deref(), notes)
            }
            Some(WriteBackTarget::HelmValues(_)) => match self.named_manifest()? {
                Some((source, file)) => {
                    let found = self.in_named_file(source, &file, in_layers, notes)?;
                    self.check_not_undone(found)
                }
                None => in_layers(notes),
            },
            None | Some(WriteBackTarget::Inferred) if self.sources.all.iter().any(is_directory) => {
                let (directories, others): (Vec<_>, Vec<_>) =
                    self.allowed()?.into_iter().partition(|source| is_directory(source));
                if others.is_empty() {
                    return self.only_in(&directories, None, notes);
                }
                if directories.is_empty() || others.iter().any(|source| self.is_annotated(source)) {
                    return in_layers(notes);
                }
                self.beside_layers(&directories, in_layers, layers_name_image, notes)
            }
            _ => in_layers(notes),
        }
    }

    /// The source that `<alias>.source` names, or all.
    fn allowed(&self) -> Result<Vec<&'a LoadedSource<'a>>, Problem> {
        let (app, rule) = (self.wanted_image.app, self.wanted_image.rule);
        let given = rule.source.as_deref().map(|name| lint::source_named(app, &rule, name)).transpose()?;
        Ok(self.sources.all.iter().filter(|source| given.is_none_or(|index| index == source.resolved.index)).collect())
    }

    fn is_annotated(&self, source: &LoadedSource<'_>) -> bool {
        let rule = self.wanted_image.rule;
        match source.resolved.kind {
            Some(SourceType::Helm) => rule.helm.any(),
            Some(SourceType::Kustomize) => rule.kustomize_name.is_some(),
            Some(SourceType::Plugin) => rule.plugin.any(),
            _ => false,
        }
    }

    /// The image is in these sources' manifests, or nowhere.
    fn only_in(
        &self,
        candidates: &[&'a LoadedSource<'a>],
        path: Option<&str>,
        notes: &mut Notes,
    ) -> Result<Found<'a>, Halt> {
        if self.assumed
            && self.sources.target().is_none()
            && let Some(source) = candidates.first()
        {
            return Err(needs_git(source).into());
        }
        let found = self.references(candidates, path, notes)?;
        if found.is_empty() {
            return if self.assumed { Err(self.no_reference(candidates, path).into()) } else { Ok(None) };
        }
        self.binding(found, notes)
    }

    /// A directory source is read only if nothing shows that the image is another source's.
    fn beside_layers(
        &self,
        directories: &[&'a LoadedSource<'a>],
        in_layers: impl FnOnce(&mut Notes) -> Result<Found<'a>, Halt>,
        layers_name_image: impl FnOnce() -> Result<bool, Halt>,
        notes: &mut Notes,
    ) -> Result<Found<'a>, Halt> {
        let warnings_before = notes.warnings.len();
        let in_layers = in_layers(notes);
        let is_decided = match &in_layers {
            Ok(Some((binding, source))) => self.is_evident(binding, source),
            Ok(None) => false,
            Err(Halt::Failed(problem)) => problem.kind != ProblemKind::Invalid,
            Err(Halt::Needs(_)) => true,
        };
        if is_decided || layers_name_image()? {
            return in_layers;
        }
        let warnings_of_layers = warnings_before..notes.warnings.len();
        match self.references(directories, None, notes) {
            Ok(found) if found.is_empty() => in_layers,
            Ok(found) => {
                notes.warnings.drain(warnings_of_layers);
                self.binding(found, notes)
            }
            // As with a chart, a folder that is not for us to read is left out of account.
            Err(Halt::Failed(problem))
                if problem.kind != ProblemKind::Unavailable && !self.is_in_broken_file(directories) =>
            {
                let cause = format!("{}, so the plain manifests there were not searched for the image", problem.cause);
                notes.warnings.push(problem.code.problem(cause, problem.remedy));
                in_layers
            }
            Err(halt) => Err(halt),
        }
    }

    /// Whether the place gives the tag that runs, or the source's own resources use the image.
    fn is_evident(&self, binding: &Binding, source: &LoadedSource<'_>) -> bool {
        let tag = &binding.current.tag;
        (tag.is_some() && self.wanted_image.live.iter().any(|live| live.tag == *tag))
            || matches!(&source.tool, Tool::Kustomize(overlay) if overlay.knows_all_images(overlay.top()))
    }

    fn may_name_image(&self, text: &str) -> bool {
        text.contains(self.wanted_image.rule.image.path())
    }

    fn is_in_broken_file(&self, directories: &[&LoadedSource<'_>]) -> bool {
        let read = directories.iter().filter_map(|source| source.directory.get()?.as_ref());
        read.flat_map(|contents| &contents.broken).any(|(_, text)| self.may_name_image(text))
    }

    fn references(
        &self,
        candidates: &[&'a LoadedSource<'a>],
        path: Option<&str>,
        notes: &mut Notes,
    ) -> Result<InSources<'a>, Halt> {
        let mut found = Vec::new();
        for &source in candidates {
            if let Tree::Unread(Unread::Failed(problem)) = &source.resolved.tree {
                return Err(problem.clone().into());
            }
            let references = match &source.tool {
                Tool::Kustomize(overlay) => {
                    kustomize_resources::references(self.wanted_image.rule, &source.resolved, overlay, path)?
                }
                _ => match source.contents(self.sources.view)? {
                    Some(contents) => self.in_directory(contents, path, notes)?,
                    None => Vec::new(),
                },
            };
            if !references.is_empty() {
                found.push((source, references));
            }
        }
        Ok(found)
    }

    fn in_directory(
        &self,
        contents: &Contents,
        path: Option<&str>,
        notes: &mut Notes,
    ) -> Result<Vec<Reference>, Problem> {
        let image = self.wanted_image.rule.image;
        let named = path.map(|path| contents.checkout.find(&contents.folder, path)).transpose()?;
        let mut references = Vec::new();
        for (listed, fields) in &contents.manifests {
            let is_within =
                |named: &File| listed.path.is_within(&named.path) || listed.file.path.is_within(&named.path);
            if named.as_ref().is_none_or(is_within) {
                references.extend(Reference::among(&listed.file, fields, self.wanted_image.rule.is_matched, |name| {
                    image.is(name)
                }));
            }
        }
        // Argo CD deploys nothing from a source with a broken file.
        let broken = contents.broken.iter().find(|(_, text)| !references.is_empty() || self.may_name_image(text));
        if let Some((problem, _)) = broken {
            return Err(problem.clone());
        }
        for (file, _) in contents.jsonnet.iter().filter(|(_, text)| path.is_none() && self.may_name_image(text)) {
            let cause = format!("{file} seems to name {image}, but Jsonnet has no place to edit");
            notes.warnings.push(Code::NoEffect.problem(cause, "move the image into a YAML or JSON manifest"));
        }
        Ok(references)
    }

    fn binding(&self, found: InSources<'a>, notes: &mut Notes) -> Result<Found<'a>, Halt> {
        let Some(&(source, _)) = found.first() else { return Ok(None) };
        if self.sources.target().is_none() {
            return Err(needs_git(source).into());
        }
        let labels: Vec<_> = found.iter().map(|(source, _)| source.resolved.label()).collect();
        let are_directories = found.iter().all(|(source, _)| is_directory(source));
        let references: Vec<_> = found.into_iter().flat_map(|(_, references)| references).collect();
        let in_one_branch = references.windows(2).all(|pair| pair[0].file.checkout.is(&pair[1].file.checkout));
        if labels.len() > 1 && !(are_directories && in_one_branch) {
            let annotation = self.wanted_image.rule.annotation("source");
            let cause = format!("the image could belong to {}", labels.join(" or to "));
            let remedy = format!("say which with `{annotation}`: a source's name, or its index from 0");
            return Err(Code::UnclearSource.problem(cause, remedy).into());
        }
        if let Some(trace) = notes.trace_mut() {
            trace.source = Some((labels.join(" and "), "its manifests name the image"));
        }
        let mut binding = references::binding(self.wanted_image, &references, notes)?;
        if let Tool::Kustomize(overlay) = &source.tool {
            if !kustomize_resources::are_the_only_origin(self.wanted_image.rule, overlay, &references) {
                binding.proof = Proof::Layers;
            }
            if binding.proof != Proof::Live {
                Tryout { wanted_image: self.wanted_image, overlay }.manifests(&binding)?;
            }
        }
        Ok(Some((binding, source)))
    }

    fn no_reference(&self, candidates: &[&LoadedSource<'_>], path: Option<&str>) -> Problem {
        let image = self.wanted_image.rule.image;
        if candidates.is_empty() {
            let labels: Vec<_> = self.sources.all.iter().map(|source| source.resolved.label()).collect();
            let cause = format!("no source is a directory or a Kustomize source; there is {}", labels.join(" and "));
            return Code::NoEffect.problem(cause, "choose another `write-back-target`");
        }
        let labels: Vec<_> = candidates.iter().map(|source| source.resolved.label()).collect();
        let within = path.map(|path| format!(" under `{}`", hide_logins(path))).unwrap_or_default();
        let cause = format!("no manifest that {} reads{within} has {image} at an `image` key", labels.join(" or "));
        let read = candidates.iter().filter_map(|source| source.directory.get()?.as_ref());
        if let Some((file, _)) = read.flat_map(|contents| &contents.jsonnet).next() {
            let cause = format!("{cause}; {file} could hold it, but Jsonnet has no place to edit");
            return Code::NoEffect.problem(cause, "move the image into a YAML or JSON manifest");
        }
        let remedy = if path.is_some() {
            "correct the path, which counts from the source's `path`"
        } else if candidates.iter().all(|source| is_directory(source)) {
            "write the image's name there, or check `recurse`, `include` and `exclude`"
        } else {
            "name a base with `write-back-target: manifests:<path>`, or use `write-back-target: kustomization`"
        };
        Code::NoEffect.problem(cause, remedy)
    }

    /// The file of `helmvalues:PATH`, if it holds Kubernetes objects and is no chart's values file.
    fn named_manifest(&self) -> Result<Option<(&'a LoadedSource<'a>, File)>, Problem> {
        for source in self.allowed()?.into_iter().filter(|source| source.unchecked.is_some()) {
            let layer = source.named.first().and_then(|&position| source.stack()?.layers.get(position));
            let Some(file) = layer.and_then(|layer| layer.file.as_ref()) else { continue };
            let is_object = |root: Node<'_>| {
                let has = |key| root.get(key).is_some();
                has("kind") && (is_directory(source) || (has("apiVersion") && (has("metadata") || has("items"))))
            };
            if file.read()?.roots().any(is_object) {
                return Ok(Some((source, file.clone())));
            }
        }
        Ok(None)
    }

    /// An annotated key that the file has is obeyed. Otherwise every reference is set. No key is added.
    fn in_named_file(
        &self,
        source: &'a LoadedSource<'a>,
        file: &File,
        in_layers: impl FnOnce(&mut Notes) -> Result<Found<'a>, Halt>,
        notes: &mut Notes,
    ) -> Result<Found<'a>, Halt> {
        let rule = self.wanted_image.rule;
        let is_known = is_directory(source) && self.sources.view.other_repository().is_none();
        if is_known {
            self.check_applied(source, file)?;
        }
        let document = file.read()?;
        let references = Reference::among(file, &image_fields(&document), rule.is_matched, |name| rule.image.is(name));
        let annotated = rule.helm.spec.as_ref().or(rule.helm.tag.as_ref());
        let has_annotated = annotated.is_some_and(|key| document.roots().any(|root| root.at(key).is_some()));
        if has_annotated || references.is_empty() {
            let Some((binding, source)) = in_layers(notes)? else { return Ok(None) };
            if let Some(place) = binding.places.iter().find(|place| existing_key(&document, place).is_none()) {
                let cause = format!("{} has no key `{}`, and no key is added to a manifest", file.path, place.label);
                let remedy = format!("write {} at an `image` key there, or name a key that it has", rule.image);
                return Err(Code::NoEffect.problem(cause, remedy).into());
            }
            return Ok(Some((binding, source)));
        }
        if let Some(key) = annotated {
            let cause = format!("{} has no key `{key}`, so the references to the image are set instead", file.path);
            notes.warnings.push(Code::UnclearKey.problem(cause, "remove the annotation, or correct it"));
        }
        if let Some(trace) = notes.trace_mut() {
            trace.source = Some((source.resolved.label(), "it reads the named file"));
        }
        let mut binding = references::binding(self.wanted_image, &references, notes)?;
        // As a values file it may also name the image at other keys, such as `imageName`.
        match in_layers(&mut Notes::default()) {
            Ok(Some((other, _))) if other.current.tag == binding.current.tag => {
                binding.marks.extend(other.marks);
                for place in other.places {
                    let is_field = existing_key(&document, &place).is_some_and(is_outside_text);
                    if is_field && !binding.places.iter().any(|known| known.id() == place.id()) {
                        binding.places.push(place);
                    }
                }
            }
            Err(Halt::Needs(address)) => return Err(Halt::Needs(address)),
            _ => {}
        }
        if !is_known {
            binding.unchecked = source.unchecked.map(str::to_owned);
            let can_render = source.resolved.kind == Some(SourceType::Kustomize);
            binding.proof = if can_render { Proof::Layers } else { Proof::None };
        }
        Ok(Some((binding, source)))
    }

    /// A named file may be a resource or a patch of a Kustomize source.
    fn check_not_undone(&self, found: Found<'a>) -> Result<Found<'a>, Halt> {
        if let Some((binding, source)) = &found
            && source.resolved.kind == Some(SourceType::Kustomize)
        {
            let overlay = &Overlay::load(&source.resolved)?;
            Tryout { wanted_image: self.wanted_image, overlay }.manifests(binding)?;
        }
        Ok(found)
    }

    fn check_applied(&self, source: &LoadedSource<'_>, file: &File) -> Result<(), Halt> {
        let Some(directory) = Directory::of(self.sources.view, source.resolved.index)? else { return Ok(()) };
        for listed in directory.files()?.iter().filter(|listed| listed.file.is(file)) {
            if listed.is_applied()? {
                return Ok(());
            }
        }
        let cause = format!("{} passes over {}, so a write would not deploy", source.resolved.label(), file.path);
        Err(Code::NoEffect.problem(cause, "check `recurse`, `include` and `exclude`, or name another file").into())
    }
}

fn needs_git(source: &LoadedSource<'_>) -> Problem {
    Code::NoEffect.problem(
        format!("{} is plain manifests, for which an Application has no image setting", source.resolved.label()),
        "use `write-back-method: git`, which edits the manifests",
    )
}

/// The key that `place` sets, if the file has it in that very mapping.
fn existing_key<'p>(document: &Document, place: &'p Place) -> Option<&'p KeyPath> {
    let Setter::Key(key) = &place.setter else { return None };
    let root = document.root(place.document)?;
    (root.at(key).is_some() && !root.scalar_id(key).contains('.')).then_some(key)
}

/// False for an `env` value, an argument, an annotation and a ConfigMap's data.
fn is_outside_text(key: &KeyPath) -> bool {
    const TEXT: [&str; 7] = ["env", "args", "command", "metadata", "data", "stringData", "status"];
    !key.steps().iter().any(|step| matches!(step, Step::Key(key) if TEXT.contains(&key.as_str())))
}

//! Which of an Application's sources an image belongs to, and its binding there.

use super::binding::Binding;
use super::helm::Helm;
use super::helm_charts::ChartReader;
use super::helm_keys::{is_switched_off, listed_chart};
use super::helm_layer::WriteTo;
use super::keys::{Mentions, WantedImage};
use super::kustomize::Kustomize;
use super::no_source::none_fits;
use super::sources::{LoadedSource, Sources, Tool};
use super::trace::Notes;
use super::{kustomize_chains, lint, plugin};
use crate::model::{Code, ImageName, Problem, Proof, SourceType};
use crate::rules::{ImageRule, WriteBackTarget};
use crate::source::{EntryChain, Halt, Stack, Tree, Unread, named};

/// A source, and where its Helm layers name the image.
struct Candidate<'a> {
    source: &'a LoadedSource<'a>,
    /// Its layers with those of its charts, if these were read for this image.
    with_charts: Option<Stack>,
    mentions: Mentions,
}

impl Candidate<'_> {
    fn stack(&self) -> Option<&Stack> {
        self.with_charts.as_ref().or(self.source.stack())
    }

    fn read_failure(&self) -> Option<&Problem> {
        self.source.read_failure().or_else(|| self.with_charts.as_ref()?.read_failure())
    }

    /// For `helmvalues:PATH`: the layers that are that file.
    fn named_layers(&self) -> Vec<usize> {
        let own_file = || self.source.stack()?.layers[*self.source.named.first()?].file.as_ref();
        let Some((stack, named)) = self.with_charts.as_ref().zip(own_file()) else { return self.source.named.clone() };
        (0..stack.layers.len())
            .filter(|&at| stack.layers[at].file.as_ref().is_some_and(|file| file.is(named)))
            .collect()
    }
}

pub(super) struct Search<'a> {
    sources: &'a Sources<'a>,
    wanted_image: &'a WantedImage<'a>,
    candidates: Vec<Candidate<'a>>,
}

impl<'a> Search<'a> {
    pub(super) fn new(sources: &'a Sources<'a>, wanted_image: &'a WantedImage<'a>) -> Result<Self, Problem> {
        let sets_tag = |chain: &EntryChain| wanted_image.rule.image.is(&chain.name) && chain.setter().is_some();
        if let Some(source) = sources.all.iter().find(|source| source.later_entries.iter().any(sets_tag)) {
            let cause =
                format!("an `images` entry of {} sets the tag after the values file is read", source.resolved.label());
            return Err(Code::Masked.problem(cause, "remove that entry, or set `write-back-target: kustomization`"));
        }
        if let Some(problem) = &sources.problem {
            return Err(problem.clone());
        }
        let candidate = |source: &'a LoadedSource<'a>| Candidate {
            source,
            with_charts: None,
            mentions: source.stack().map(|stack| wanted_image.mentions(stack)).unwrap_or_default(),
        };
        Ok(Self { sources, wanted_image, candidates: sources.all.iter().map(candidate).collect() })
    }

    /// The image's binding and its source; `None` if the Application does not use the image.
    ///
    /// With `assumed`, the image counts as the Application's even if no layer names it.
    pub(super) fn find(
        &self,
        assumed: bool,
        notes: &mut Notes,
    ) -> Result<Option<(Binding, &'a LoadedSource<'a>)>, Halt> {
        let is_named = self.candidates.iter().any(|candidate| self.names_image(candidate));
        if !is_named {
            self.check_is_no_chart()?;
        }
        // A status that lists other images is reason enough not to fetch a chart. An empty one tells nothing.
        if !assumed && self.wanted_image.app.live_images().next().is_some() && !self.is_image_named()? {
            return Ok(None);
        }
        let search = self.with_charts()?;
        if !is_named && !search.is_used(assumed)? {
            return Ok(None);
        }
        Ok(Some(search.binding(notes)?))
    }

    /// The same search, with the charts of each source that the image could belong to, where they decide something.
    fn with_charts(&self) -> Result<Self, Halt> {
        let Self { sources, wanted_image, .. } = *self;
        let fitting = self.narrow().map(|(fitting, _)| fitting).unwrap_or_default();
        let mut candidates = Vec::new();
        for candidate @ Candidate { source, mentions, .. } in &self.candidates {
            let fits = fitting.iter().any(|fitting| std::ptr::eq(*fitting, candidate));
            let with_charts = match source.stack() {
                Some(stack) if fits && source.unchecked.is_none() && !stack.has_charts() => ChartReader {
                    wanted_image,
                    resolved: &source.resolved,
                    stack,
                    mentions,
                    lone_tags: &source.lone_tags,
                }
                .read(sources.view)?,
                _ => None,
            };
            let mentions = with_charts.as_ref().map_or_else(|| mentions.clone(), |stack| wanted_image.mentions(stack));
            candidates.push(Candidate { source, with_charts, mentions });
        }
        Ok(Self { sources, wanted_image, candidates })
    }

    /// Refuses a rule without a key whose image is one of the Application's charts.
    fn check_is_no_chart(&self) -> Result<(), Problem> {
        if self.wanted_image.annotated_key().is_some() {
            return Ok(());
        }
        let mut stacks = self.candidates.iter().filter_map(Candidate::stack);
        stacks.find_map(|stack| listed_chart(self.wanted_image, &stack.oci_charts)).map_or(Ok(()), Err)
    }

    /// Whether the Application uses an image that only a chart's defaults name, if anything does.
    fn is_used(&self, assumed: bool) -> Result<bool, Problem> {
        let wanted_image = self.wanted_image;
        if assumed && (wanted_image.is_known_to_be_used() || wanted_image.annotated_key().is_some()) {
            return Ok(true);
        }
        for candidate in &self.candidates {
            let Some(stack) = candidate.stack() else { continue };
            if candidate.mentions.version_keys.iter().any(|key| !is_switched_off(stack, key.key())) {
                return Ok(true);
            }
        }
        self.check_is_no_chart()?;
        if let Some(problem) = self.candidates.iter().find_map(Candidate::read_failure) {
            return Err(problem.clone());
        }
        // Only a Helm source has a default key that could be another image's.
        Ok(assumed && (self.narrow()?.0.iter().all(|candidate| candidate.stack().is_none())))
    }

    /// Another image that has nothing but the default key of this source.
    fn rival(&self, candidate: &Candidate<'_>) -> Option<ImageName> {
        let WantedImage { app, entries, .. } = *self.wanted_image;
        // Plain manifests are read only for the image that is sought, and may have any other.
        if self.sources.all.iter().any(|source| source.resolved.kind == Some(SourceType::Directory)) {
            return None;
        }
        let needs_default_key = |&rule: &ImageRule<'_>| {
            let live = app.live(rule.image);
            let other = WantedImage { app, rule, live: &live, entries };
            let given = rule.source.as_deref().map(|name| lint::source_named(app, &rule, name).ok());
            let is_named_in = |candidate: &Candidate<'_>| match (candidate.stack(), &candidate.source.tool) {
                (Some(stack), _) => other.mentions(stack).any || listed_chart(&other, &stack.oci_charts).is_some(),
                (None, Tool::Kustomize(overlay)) => kustomize_chains::names(overlay, rule),
                (None, _) => plugin::names(&candidate.source.resolved, rule.image),
            };
            (!live.is_empty() || rule.force || (app.status.is_none() && other.is_listed_on_application()))
                && other.annotated_key().is_none()
                && rule.kustomize_name.is_none()
                && !rule.plugin.any()
                && !matches!(rule.target(), Some(WriteBackTarget::Kustomization(_)))
                && given.is_none_or(|index| index == Some(candidate.source.resolved.index))
                && !self.candidates.iter().any(is_named_in)
        };
        self.wanted_image.other_rules().find(needs_default_key).map(|rule| rule.image.clone())
    }

    fn names_image(&self, candidate: &Candidate<'_>) -> bool {
        match &candidate.source.tool {
            Tool::Helm(_) => candidate.mentions.any,
            Tool::Kustomize(overlay) => kustomize_chains::names(overlay, self.wanted_image.rule),
            Tool::Plugin => plugin::names(&candidate.source.resolved, self.wanted_image.rule.image),
            Tool::Other => false,
        }
    }

    /// Fails where a source that could name the image cannot be read.
    pub(super) fn is_image_named(&self) -> Result<bool, Problem> {
        if self.candidates.iter().any(|candidate| self.names_image(candidate)) {
            return Ok(true);
        }
        self.sources.all.iter().find_map(LoadedSource::read_failure).map_or(Ok(false), |problem| Err(problem.clone()))
    }

    /// Whether the target's kind and path suit this source. One that could not be read might.
    fn fits(&self, source: &LoadedSource<'_>) -> Result<bool, Problem> {
        let (rule, resolved) = (self.wanted_image.rule, &source.resolved);
        Ok(match (rule.target(), &source.tool) {
            (_, Tool::Other) => resolved.kind.is_none() && source.read_failure().is_some(),
            (Some(WriteBackTarget::HelmValues(Some(_))), _) => !source.named.is_empty(),
            (Some(WriteBackTarget::HelmValues(None)), tool) => matches!(tool, Tool::Helm(..)),
            (Some(WriteBackTarget::Kustomization(folder)), Tool::Kustomize(overlay)) => {
                named::kustomization(resolved, overlay, folder.as_deref())?.is_some()
            }
            (Some(WriteBackTarget::Kustomization(_)), _) => false,
            (_, Tool::Plugin) if !rule.plugin.any() => false,
            (Some(WriteBackTarget::OverrideFile(_)), _) => {
                source.read_failure().is_some() || self.sources.override_origin(resolved).is_some()
            }
            _ => true,
        })
    }

    /// Whether the rule has annotations for this source's tool, which then say what kind of source is meant.
    fn is_annotated(&self, source: &LoadedSource<'_>) -> bool {
        let rule = self.wanted_image.rule;
        match source.tool {
            Tool::Helm(_) => rule.helm.any(),
            Tool::Kustomize(_) => rule.kustomize_name.is_some(),
            Tool::Plugin => rule.plugin.any(),
            Tool::Other => true,
        }
    }

    /// The sources that the image could belong to, and why those.
    fn narrow(&self) -> Result<(Vec<&Candidate<'a>>, &'static str), Problem> {
        let WantedImage { app, rule, .. } = self.wanted_image;
        let given = rule.source.as_deref().map(|name| lint::source_named(app, rule, name)).transpose()?;
        let mut fitting = Vec::new();
        for candidate in &self.candidates {
            if given.is_none_or(|index| index == candidate.source.resolved.index) && self.fits(candidate.source)? {
                fitting.push(candidate);
            }
        }
        let any_names_image =
            |candidates: &[&Candidate<'_>]| candidates.iter().any(|candidate| self.names_image(candidate));
        let annotated: Vec<_> =
            fitting.iter().copied().filter(|candidate| self.is_annotated(candidate.source)).collect();
        if !annotated.is_empty() && (any_names_image(&annotated) || !any_names_image(&fitting)) {
            fitting = annotated;
        }
        if fitting.len() > 1 {
            if let Some(problem) = fitting.iter().find_map(|candidate| candidate.read_failure()) {
                return Err(problem.clone());
            }
            if any_names_image(&fitting) {
                fitting.retain(|candidate| self.names_image(candidate));
                return Ok((fitting, "its layers name the image"));
            }
        }
        Ok((fitting, if given.is_some() { "named by an annotation" } else { "the only one that fits the target" }))
    }

    /// The image's binding, and the source that it is in.
    fn binding(&self, notes: &mut Notes) -> Result<(Binding, &'a LoadedSource<'a>), Problem> {
        let rule = self.wanted_image.rule;
        let (fitting, why) = self.narrow()?;
        let (&first, others) = fitting.split_first().ok_or_else(|| none_fits(self.sources, &rule))?;
        if others.is_empty()
            && let Some(trace) = notes.trace_mut()
        {
            trace.source = Some((first.source.resolved.label(), why));
        }
        let binding = self.binding_in(first, notes);
        // Several sources that read the tag from one place leave nothing to guess.
        let same = |other: &&Candidate<'_>| match (&binding, self.binding_in(other, &mut Notes::default())) {
            (Ok(ours), Ok(theirs)) => ours.is(&theirs),
            _ => false,
        };
        if !others.iter().all(same) {
            let labels: Vec<_> = fitting.iter().map(|candidate| candidate.source.resolved.label()).collect();
            let cause = format!("the image could belong to {}", labels.join(" or to "));
            return Err(Code::UnclearSource.problem(
                cause,
                format!("say which with `{}`: a source's name, or its index from 0", rule.annotation("source")),
            ));
        }
        Ok((binding?, first.source))
    }

    fn binding_in(&self, candidate: &Candidate<'_>, notes: &mut Notes) -> Result<Binding, Problem> {
        let (wanted_image, source) = (self.wanted_image, candidate.source);
        let resolved = &source.resolved;
        if let Tree::Unread(Unread::Failed(problem)) = &resolved.tree {
            return Err(problem.clone());
        }
        let binding = match (&source.tool, self.sources.target()) {
            (Tool::Helm(own), _) => {
                let (stack, write_to) = (candidate.stack().unwrap_or(own), &self.write_to(candidate)?);
                Helm { wanted_image, resolved, stack, write_to, rival: &|| self.rival(candidate) }
                    .locate(&candidate.mentions, notes)?
            }
            (Tool::Kustomize(overlay), Some(WriteBackTarget::Kustomization(folder))) => {
                let kustomize = Kustomize { wanted_image, resolved, overlay };
                let position = named::kustomization(resolved, overlay, folder.as_deref())?;
                kustomize.in_kustomization(position.ok_or_else(|| kustomize.no_kustomization())?, notes)?
            }
            (Tool::Kustomize(overlay), _) => Kustomize { wanted_image, resolved, overlay }
                .in_overrides(&self.sources.settings_file(resolved)?, notes)?,
            (Tool::Plugin, _) => {
                plugin::binding(wanted_image, resolved, &self.sources.settings_file(resolved)?, notes)?
            }
            (Tool::Other, _) => return Err(none_fits(self.sources, &wanted_image.rule)),
        };
        let Some(why) = source.unchecked else { return Ok(binding) };
        // What Kustomize makes of a file can still be rendered.
        let proof = if resolved.kind == Some(SourceType::Kustomize) { Proof::Layers } else { Proof::None };
        Ok(Binding { unchecked: Some(why.to_owned()), proof, ..binding })
    }

    /// Which kind of layer of a Helm source the target means.
    fn write_to(&self, candidate: &Candidate<'_>) -> Result<WriteTo, Problem> {
        let source = candidate.source;
        let Sources { view, manifest, .. } = self.sources;
        let repository = || Some(view.git?.repository.as_ref()?.id().clone());
        Ok(match self.sources.target() {
            Some(WriteBackTarget::HelmValues(Some(_))) => WriteTo::Named(candidate.named_layers()),
            Some(WriteBackTarget::HelmValues(None)) if source.unchecked.is_some() => {
                WriteTo::Named(candidate.named_layers())
            }
            Some(WriteBackTarget::HelmValues(None)) => WriteTo::Inferred(repository()),
            Some(WriteBackTarget::Inferred) if source.resolved.source.is_from_chart_repository() => {
                WriteTo::Inferred(repository())
            }
            // A wildcard edits inline values where they stand, and adds no parameter.
            _ if manifest.is_some() || (self.wanted_image.rule.is_matched && view.git.is_none()) => {
                WriteTo::Manifest(self.sources.settings_file(&source.resolved)?)
            }
            _ => WriteTo::Parameters(self.sources.settings_file(&source.resolved)?),
        })
    }
}

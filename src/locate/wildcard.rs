//! What a wildcard takes, and the rule that edits each image where its tag stands.

use std::collections::HashMap;

use super::binding::{Binding, Effect, Setter, would_add_a_key};
use super::lint;
use super::references::Reference;
use super::sources::{LoadedSource, Sources, Tool};
use super::standing::{Listing, Standing};
use super::unset::{live_versions, unset_images};
use super::wildcard_helm::{HelmImages, in_chart_values};
use crate::model::{Application, Code, ImageName, Name, Problem, SourceType, Unmanaged, Version, last_segment};
use crate::rules::{Method, Rule, RuleEntry, WriteBackTarget};
use crate::source::{File, Halt, Overlay, ResolvedSource, image_fields, patch_files};

/// Of one wildcard in one Application.
const MAX_MATCHED: usize = 1000;

pub struct Matched {
    pub entry: RuleEntry,
    pub found: Found,
}

/// What the listing has shown of one match.
pub enum Found {
    /// Its rule leads to its places.
    Name,
    /// Why it cannot be written.
    Problem(Problem),
    /// It has no place, only this version. Only a rule that never writes matches such an image.
    Version(Version),
}

impl Matched {
    fn without_place(wildcard: &RuleEntry, image: ImageName, version: Version, origin: Unmanaged) -> Self {
        let entry = wildcard.matched(Name::Image(image), |rule| Rule { unmanaged: Some(origin), ..rule });
        Self { entry, found: Found::Version(version) }
    }
}

fn is_named(entries: &[RuleEntry], names: &[Name]) -> bool {
    let is_old_name = |entry: &RuleEntry, name: &Name| {
        entry.rule.as_ref().is_ok_and(|rule| rule.kustomize_name.as_ref().is_some_and(|old| name.is(old)))
    };
    entries.iter().any(|entry| names.iter().any(|name| entry.names(name) || is_old_name(entry, name)))
}

/// An entry that spells out one of `names` wins over a wildcard, and of two wildcards the first.
pub(super) fn is_taken_by(entries: &[RuleEntry], position: usize, names: &[Name]) -> bool {
    !is_named(entries, names)
        && entries.iter().position(|entry| names.iter().any(|name| entry.covers(name))) == Some(position)
}

/// For an assumed wildcard, where files give no answer: the images that run and that no entry names.
pub fn live_matching(app: &Application, entries: &[RuleEntry], position: usize) -> Vec<Matched> {
    let Some(entry) = entries.get(position) else { return Vec::new() };
    let live = live_versions(app, &|image| !is_named(entries, &[Name::Image(image.clone())]));
    live.into_iter()
        .map(|(image, version)| Matched::without_place(entry, image, version, Unmanaged::LiveOnly))
        .collect()
}

pub(super) fn images_matching(
    sources: &Sources<'_>,
    entries: &[RuleEntry],
    position: usize,
    rule: &Rule,
) -> Result<Vec<Matched>, Halt> {
    let app = sources.view.app;
    let given = rule.source.as_deref().map(|name| lint::source_named(app, rule, name)).transpose()?;
    let keys = entries.iter().filter_map(|entry| Some(&entry.rule.as_ref().ok()?.helm));
    let taken: Vec<_> = keys.flat_map(|keys| [&keys.tag, &keys.spec]).flatten().collect();
    let mut by_image = HashMap::<ImageName, Vec<(usize, Standing)>>::new();
    for source in sources.all.iter().filter(|source| given.is_none_or(|index| index == source.resolved.index)) {
        if let Some(problem) = source.read_failure() {
            return Err(problem.clone().into());
        }
        let listing = match &source.tool {
            Tool::Helm(stack) => HelmImages { view: sources.view, source, rule, taken: &taken }.list(stack)?,
            Tool::Kustomize(overlay) => in_overlay(&source.resolved, overlay)?,
            Tool::Other if source.resolved.kind == Some(SourceType::Directory) => in_directory(sources, source)?,
            Tool::Other | Tool::Plugin => Listing::new(),
        };
        for (image, standing) in listing {
            let own = by_image.entry(image).or_default();
            if own.last().is_none_or(|(index, _)| *index != source.resolved.index) {
                own.push((source.resolved.index, standing));
            }
        }
    }
    let mut matched = Vec::new();
    if rule.unmanaged.is_some() {
        let is_new =
            |image: &ImageName| !by_image.contains_key(image) && !is_named(entries, &[Name::Image(image.clone())]);
        for (image, version, origin) in unset_images(sources, rule, &is_new)? {
            matched.push(Matched::without_place(&entries[position], image, version, origin));
        }
    }
    for (image, standings) in by_image {
        let name = Name::Image(image);
        if is_taken_by(entries, position, std::slice::from_ref(&name)) {
            matched.push(matched_at(&entries[position], rule, name, &standings));
        }
    }
    if matched.len() > MAX_MATCHED {
        let cause = format!("the wildcard matches more than {MAX_MATCHED} images");
        return Err(Code::InvalidAnnotation.problem(cause, "narrow it, or split the Application").into());
    }
    matched.sort_by(|one, other| one.entry.spelled.cmp(&other.entry.spelled));
    Ok(matched)
}

/// `standings` are by source. A target that the user has given stays.
fn matched_at(entry: &RuleEntry, rule: &Rule, name: Name, standings: &[(usize, Standing)]) -> Matched {
    let target = |standing: &Standing| match (standing, rule.target()) {
        (Standing::Unclear(problem), _) => Err(problem.clone()),
        (Standing::InGit(path, _), None) => Err(Code::NoEffect.problem(
            format!(
                "its tag is set in {path}, which the method `argocd` does not edit, and a wildcard adds no parameter"
            ),
            "use `write-back-method: git`, or give the image an entry with its name",
        )),
        (Standing::InGit(_, target), Some(WriteBackTarget::Inferred)) => Ok(target.clone()),
        (Standing::InSpec, Some(WriteBackTarget::Inferred) | None) => Ok(WriteBackTarget::Application(None)),
        (_, Some(given)) => Ok(given.clone()),
    };
    let targets: Result<Vec<_>, Problem> = standings.iter().map(|(_, standing)| target(standing)).collect();
    let target = targets.and_then(|mut targets| {
        targets.dedup();
        let remedy = "give it an entry with its name for each, and `<alias>.source`";
        let unclear = || Code::UnclearSource.problem("several sources set its tag, each in another way", remedy);
        targets.pop().filter(|_| targets.is_empty()).ok_or_else(unclear)
    });
    let source = if let [(only, _)] = standings { Some(only.to_string()) } else { None };
    let adapt = |rule: Rule| match &target {
        // The cluster's own spec tells the version, whether or not its manifest can be found.
        Ok(WriteBackTarget::Application(None)) if rule.unmanaged.is_some() => {
            Rule { source, method: Method::Spec, ..rule }
        }
        Ok(target) => Rule { source, ..rule.with_target(target.clone()) },
        Err(_) => rule,
    };
    Matched { entry: entry.matched(name, adapt), found: target.err().map_or(Found::Name, Found::Problem) }
}

fn in_directory(sources: &Sources<'_>, source: &LoadedSource<'_>) -> Result<Listing, Halt> {
    let Some(contents) = source.contents(sources.view)? else { return Ok(Listing::new()) };
    let mut listing = Listing::new();
    for (listed, fields) in &contents.manifests {
        for reference in Reference::among(&listed.file, fields, true, |_| true) {
            let standing = Standing::InGit(listed.file.path.clone(), WriteBackTarget::Inferred);
            listing.extend(reference.field.name.parse().ok().map(|image| (image, standing)));
        }
    }
    match contents.broken.first() {
        Some((problem, _)) if listing.is_empty() => Err(problem.clone().into()),
        _ => Ok(listing),
    }
}

/// An image's first standing counts: its `images` entry, else the source's own files, its charts' values, or a base's files.
fn in_overlay(resolved: &ResolvedSource<'_>, overlay: &Overlay) -> Result<Listing, Problem> {
    overlay.check_size()?;
    let mut listing = Listing::new();
    for chain in overlay.chains().iter().filter(|chain| overlay.may_act(chain)) {
        let (Some((position, entry)), Ok(image)) = (chain.setter(), chain.name.parse()) else { continue };
        let standing = match &overlay.kustomizations[*position].file {
            Some((file, _)) if !entry.is_override => {
                let folder = (*position != overlay.top()).then(|| format!("/{}", file.path.parent().as_str()));
                Standing::InGit(file.path.clone(), WriteBackTarget::Kustomization(folder))
            }
            _ => Standing::of_setting(resolved, overlay.overrides.0),
        };
        listing.push((image, standing));
    }
    let mut in_bases = Listing::new();
    for (position, kustomization) in overlay.kustomizations.iter().enumerate() {
        let Some((own, document)) = &kustomization.file else { continue };
        let resources = kustomization.resources.iter().cloned().map(|file| (file, false));
        for (file, is_patch) in resources.chain(patch_files(own, document).into_iter().map(|file| (file, true))) {
            let is_own = position == overlay.top() || file.path.is_within(&resolved.folder);
            let standing =
                Standing::InGit(file.path.clone(), WriteBackTarget::Manifests((!is_own).then(|| "/".into())));
            for name in names_in(&file)? {
                let chain = overlay.trace(position, is_patch, &name);
                // Under another last segment it is another image, whose tag the file does not give.
                let is_set_here = chain.setter().is_none() && last_segment(&chain.name) == last_segment(&name);
                if let (true, Ok(image)) = (is_set_here, chain.name.parse()) {
                    if is_own { &mut listing } else { &mut in_bases }.push((image, standing.clone()));
                }
            }
        }
    }
    listing.extend(in_chart_values(overlay)?);
    listing.append(&mut in_bases);
    Ok(listing)
}

fn names_in(file: &File) -> Result<Vec<String>, Problem> {
    if !file.exists() {
        return Ok(Vec::new());
    }
    let references = Reference::among(file, &image_fields(&*file.read()?), true, |_| true);
    Ok(references.into_iter().map(|reference| reference.field.name).collect())
}

/// Refuses a write that would add a key or an entry. Nobody has named a base, so all who build on it can object.
pub(super) fn check_stands(binding: &mut Binding) -> Result<(), Problem> {
    for place in &mut binding.places {
        if place.seed.is_some() || matches!(place.setter, Setter::Field { .. } | Setter::Item(_)) {
            return Err(would_add_a_key(place));
        }
        if let Effect::Image(name) = &place.effect {
            place.effect = Effect::ImageInBase(name.clone());
        }
    }
    match binding.places.first() {
        Some(place) if place.now.is_none() && binding.current.tag.is_some() => Err(would_add_a_key(place)),
        _ => Ok(()),
    }
}

//! From a rule to its binding, with the checks that hold for every kind of source.

use std::collections::HashSet;

use super::binding::Binding;
use super::checks::{check_one_commit, on_other_branch, other_branch, writable};
use super::context::Context;
use super::keys::WantedImage;
use super::lint;
use super::manifests::Manifests;
use super::marks;
use super::own_manifest::in_force;
use super::search::Search;
use super::sources::{LoadedSource, Sources};
use super::trace::Notes;
use super::wildcard::{Matched, check_stands, images_matching};
use crate::model::{Application, Code, Glob, Problem, Proof, RepoPath, Source};
use crate::rules::{GitRule, ImageRule, RuleEntry};
use crate::source::{Halt, Manifest, ResolvedSource, SettingsOrigin, Tree, View, own_manifest};

/// Where the rule's image is written. `None` means that the Application does not use it.
pub fn locate(
    app: &Application,
    rule: ImageRule<'_>,
    context: &Context<'_>,
    notes: &mut Notes,
) -> Result<Option<Binding>, Halt> {
    with_sources(app, rule.git(), context, |sources| sources.bind(rule, notes))?
}

/// Reads the sources once under these git settings, so that `work` can bind many rules.
///
/// An error is one that [`locate`] would give for each of them.
pub fn with_sources<T>(
    app: &Application,
    git: Option<&GitRule>,
    context: &Context<'_>,
    work: impl FnOnce(&ReadSources<'_>) -> T,
) -> Result<T, Halt> {
    read_at(app, git, context, None, work)
}

/// With `parents_branch`, a manifest that is found through the parent is that branch's.
fn read_at<T>(
    app: &Application,
    git: Option<&GitRule>,
    context: &Context<'_>,
    parents_branch: Option<&str>,
    work: impl FnOnce(&ReadSources<'_>) -> T,
) -> Result<T, Halt> {
    let instance_name = app.instance_name(context.argocd_namespace);
    let live = View { app, instance_name: &instance_name, git, supply: context.supply, other_branch: None };
    let manifest = own_manifest(&live, context.parents, parents_branch)?;
    let view = manifest.as_ref().map_or(live, |manifest| View { app: &manifest.app, git: Some(&manifest.git), ..live });
    let sources = read_sources(&view, manifest.as_ref())?;
    Ok(work(&ReadSources { context, live, sources }))
}

/// An Application whose sources have been read.
pub struct ReadSources<'a> {
    context: &'a Context<'a>,
    /// Of the Application in the cluster. With `application:FILE`, the sources are those of that manifest.
    live: View<'a>,
    sources: Sources<'a>,
}

impl ReadSources<'_> {
    /// What [`locate`] gives. For a rule with another repository, branch or target, the sources are read again.
    pub fn bind(&self, rule: ImageRule<'_>, notes: &mut Notes) -> Result<Option<Binding>, Halt> {
        let Self { context, live, .. } = *self;
        if !read_alike(rule.git(), live.git) {
            return locate(live.app, rule, context, notes);
        }
        let Some(mut binding) = self.as_read(rule, notes)? else { return Ok(None) };
        if let Some(branch) = other_branch(&live, &binding)
            && let Some(checkout) = &binding.checkout
        {
            notes.warnings.clear();
            let written = if binding.parent.is_some() {
                read_at(live.app, live.git, context, Some(branch), |there| there.as_read(rule, notes))??
            } else {
                let view = View { other_branch: Some((checkout, branch)), ..live };
                binding_in(&read_sources(&view, None)?, rule, context.entries, notes)?
            };
            let Some(written) = written else { return Ok(None) };
            binding = on_other_branch(binding, written);
        }
        writable(&live, &rule, binding).map(Some)
    }

    fn as_read(&self, rule: ImageRule<'_>, notes: &mut Notes) -> Result<Option<Binding>, Halt> {
        let Some(mut binding) = binding_in(&self.sources, rule, self.context.entries, notes)? else { return Ok(None) };
        let Some(manifest) = self.sources.manifest else { return Ok(Some(binding)) };
        // The commits of the sources do not show whether the parent has applied this manifest.
        let in_cluster = self.live.app.sources.iter().map(Source::value);
        binding.settled &= manifest.app.sources.iter().map(Source::value).eq(in_cluster);
        Ok(Some(in_force(manifest, self.live.app, binding)?))
    }

    /// The images that the wildcard at `position` of the entries takes.
    pub fn matching(&self, position: usize) -> Result<Vec<Matched>, Halt> {
        let Self { context, live, .. } = *self;
        let Some(Ok(rule)) = context.entries.get(position).map(|entry| &entry.rule) else { return Ok(Vec::new()) };
        if !read_alike(rule.git(), live.git) {
            return with_sources(live.app, rule.git(), context, |sources| sources.matching(position))?;
        }
        images_matching(&self.sources, context.entries, position, rule)
    }
}

/// Whether the sources are the same under both settings.
fn read_alike(one: Option<&GitRule>, other: Option<&GitRule>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => {
            one.repository == other.repository && one.branch == other.branch && one.target == other.target
        }
        _ => one.is_none() && other.is_none(),
    }
}

fn read_sources<'a>(view: &'a View<'a>, manifest: Option<&'a Manifest>) -> Result<Sources<'a>, Halt> {
    match lint::obstacles(view.app).into_iter().next() {
        Some((_, problem)) => Err(problem.into()),
        None => Sources::load(view, manifest),
    }
}

fn binding_in(
    sources: &Sources<'_>,
    rule: ImageRule<'_>,
    entries: &[RuleEntry],
    notes: &mut Notes,
) -> Result<Option<Binding>, Halt> {
    let Sources { view, manifest, .. } = sources;
    let app = view.app;
    let live = app.live(rule.image);
    let wanted_image = WantedImage { app, rule, live: &live, entries };
    let search = Search::new(sources, &wanted_image)?;
    check_one_commit(view)?;
    let runs_under_old_name = || {
        rule.kustomize_name.as_ref().and_then(|name| name.parse().ok()).map(|name| app.live(&name)).unwrap_or_default()
    };
    let assumed = rule.force || app.status.is_none() || !live.is_empty() || !runs_under_old_name().is_empty();
    let manifests = Manifests { sources, wanted_image: &wanted_image, assumed };
    let found = manifests.or_layers(|notes| search.find(assumed, notes), || Ok(search.is_image_named()?), notes)?;
    let Some((mut binding, source)) = found else { return Ok(None) };
    if rule.is_matched {
        check_stands(&mut binding)?;
    }
    binding.places.shrink_to_fit();
    binding.source = source.resolved.index;
    marks::add_on_places(app, &mut binding, &source.resolved.overrides)?;
    if binding.current.is_empty()
        && !rule.is_matched
        && let Some(running) = rule.policy.most_relevant(live.iter())
    {
        binding.current = running.clone();
        binding.current_is_live = true;
    }
    let files = source.stack().into_iter().flat_map(|stack| &stack.layers).filter_map(|layer| layer.file.as_ref());
    let own = if let Tree::Git(checkout) = &source.resolved.tree { Some(checkout) } else { None };
    let read = files
        .map(|file| &file.checkout)
        .chain(own)
        .chain(&binding.checkout)
        .filter_map(|checkout| Some((checkout.source?, checkout.snapshot.commit())));
    binding.settled = binding.unchecked.is_none()
        && (view.other_repository().is_none() || manifest.is_some())
        && manifest.is_none_or(|manifest| manifest.through_parent.is_none())
        && app.is_settled_at(read);
    if view.other_repository().is_some() && manifest.is_none() {
        binding.unchecked = Some("`git-repository` is none of the Application's sources".into());
        binding.proof = Proof::None;
    }
    notes.warnings.extend(hidden_parameters(&source.resolved));
    notes.warnings.extend(outside_generate_paths(app, &binding, source));
    Ok(Some(binding))
}

fn hidden_parameters(resolved: &ResolvedSource<'_>) -> Option<Problem> {
    let (origin, in_force) = resolved.parameters();
    if *origin == SettingsOrigin::Spec {
        return None;
    }
    let spec = resolved.source.settings.helm.as_ref()?.parameters.as_ref()?;
    let in_force: HashSet<_> = in_force.iter().map(|parameter| (&parameter.name, &parameter.value)).collect();
    let hidden = spec.iter().filter(|own| !in_force.contains(&(&own.name, &own.value)));
    let names: Vec<_> = hidden.filter_map(|parameter| Some(format!("`{}`", parameter.name.as_ref()?))).collect();
    let cause =
        format!("{} hides these parameters of the Application: {}", resolved.origin_label(*origin), names.join(", "));
    (!names.is_empty()).then(|| Code::Masked.problem(cause, "copy them into that file, or remove them from the spec"))
}

/// A commit outside `manifest-generate-paths` makes Argo CD reuse its old manifests.
fn outside_generate_paths(app: &Application, binding: &Binding, source: &LoadedSource<'_>) -> Option<Problem> {
    let owner = binding.checkout.as_ref()?.source?;
    let folder = if owner == source.resolved.index {
        Some(source.resolved.folder.clone())
    } else {
        RepoPath::root().join(app.sources[owner].path.as_deref().unwrap_or_default())
    }?;
    let listed = app.generate_paths.as_deref().filter(|listed| !listed.trim().is_empty())?;
    let covered = |file: &&RepoPath| {
        let mut paths =
            listed.split(';').map(str::trim).filter(|path| !path.is_empty()).filter_map(|path| folder.join(path));
        paths.any(|path| {
            file.is_within(&path) || path.as_str().parse::<Glob>().is_ok_and(|glob| glob.matches(file.as_str()))
        })
    };
    let file = binding.files().find(|file| !covered(file))?;
    let cause = format!(
        "`manifest-generate-paths` does not cover {file}, so Argo CD may keep its old manifests after a commit"
    );
    Some(Code::NoEffect.problem(cause, format!("add `/{file}` to that annotation")))
}

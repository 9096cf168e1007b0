//! From a rule to its binding, with the checks that hold for every kind of source.

use std::collections::HashSet;

use super::binding::{Binding, Effect};
use super::hold;
use super::keys::WantedImage;
use super::lint;
use super::manifests::Manifests;
use super::search::Search;
use super::sources::{LoadedSource, Sources};
use super::trace::Notes;
use crate::model::{Application, Code, Glob, Problem, Proof, RepoPath, Source, argo_cd_form};
use crate::rules::{GitRule, Rule, RuleEntry, WriteBackTarget};
use crate::source::{
    Checkout, Fetched, Halt, Manifest, ResolvedSource, SettingsOrigin, SnapshotAddress, Tree, View, named,
    referenced_source,
};

pub struct Context<'a> {
    pub argocd_namespace: &'a str,
    /// All of the Application's, in scope or not.
    pub entries: &'a [RuleEntry],
    /// The snapshots fetched so far.
    pub supply: &'a dyn Fn(&SnapshotAddress) -> Option<Fetched>,
}

/// Where the rule's image is written. `None` means that the Application does not use it.
pub fn locate(
    app: &Application,
    rule: &Rule,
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
    let instance_name = app.instance_name(context.argocd_namespace);
    let live = View { app, instance_name: &instance_name, git, supply: context.supply, other_branch: None };
    let manifest = match git.map(|git| &git.target) {
        Some(WriteBackTarget::Application(path)) => Some(named::manifest(&live, path)?),
        _ => None,
    };
    let view = View { app: manifest.as_ref().map_or(app, |manifest| &manifest.app), ..live };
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
    pub fn bind(&self, rule: &Rule, notes: &mut Notes) -> Result<Option<Binding>, Halt> {
        if !read_alike(rule.git(), self.live.git) {
            return locate(self.live.app, rule, self.context, notes);
        }
        let Some(mut binding) = binding_in(&self.sources, rule, self.context.entries, notes)? else { return Ok(None) };
        if let Some(manifest) = self.sources.manifest {
            // The commits of the sources do not show whether the parent has applied this manifest.
            let in_cluster = self.live.app.sources.iter().map(Source::value);
            binding.settled &= manifest.app.sources.iter().map(Source::value).eq(in_cluster);
        } else if let Some(branch) = self.live.git.and_then(|git| git.branch.as_deref())
            && let Some(checkout) = &binding.checkout
            && !checkout.snapshot.serves(branch)
            && self.live.other_repository().is_none()
        {
            // The write goes to another branch than Argo CD follows, so the places are those of that branch.
            notes.warnings.clear();
            let view = View { other_branch: Some((checkout, branch)), ..self.live };
            let Some(written) = binding_in(&read_sources(&view, None)?, rule, self.context.entries, notes)? else {
                return Ok(None);
            };
            let hold = binding.hold.or(written.hold);
            binding = Binding { tracked: Some(binding.current), settled: false, hold, ..written };
        }
        writable(&self.live, binding).map(Some)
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
    rule: &Rule,
    entries: &[RuleEntry],
    notes: &mut Notes,
) -> Result<Option<Binding>, Halt> {
    let Sources { view, manifest, .. } = sources;
    let app = view.app;
    let live = app.live(&rule.image);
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
    binding.places.shrink_to_fit();
    binding.source = source.resolved.index;
    // A values file is a layer, whose holds are known.
    if binding.hold.is_none() && binding.places.iter().any(|place| !matches!(place.effect, Effect::Values(_))) {
        binding.hold = hold::on_places(app, &binding, &source.resolved)?;
    }
    if binding.current.is_empty()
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
        && app.is_settled_at(read);
    if view.other_repository().is_some() && manifest.is_none() {
        binding.unchecked = Some("`git-repository` is none of the Application's sources".into());
        binding.proof = Proof::None;
    }
    notes.warnings.extend(hidden_parameters(&source.resolved));
    notes.warnings.extend(outside_generate_paths(app, &binding, source));
    Ok(Some(binding))
}

/// The checks on the branch that is to be pushed.
fn writable(view: &View<'_>, binding: Binding) -> Result<Binding, Halt> {
    let Some(checkout) = &binding.checkout else { return Ok(binding) };
    if let Some(wanted) =
        view.git.and_then(|git| git.repository.as_ref()).filter(|wanted| wanted.id() != checkout.url.id())
    {
        let cause = format!(
            "`git-repository` is {wanted}, but Argo CD reads {} from {}",
            binding.target().path.unwrap_or_default(),
            checkout.url
        );
        return Err(Code::NoEffect
            .problem(
                cause,
                "remove `git-repository`, or set `write-back-target: helmvalues` to write a values file there",
            )
            .into());
    }
    if checkout.snapshot.branch().is_none() {
        let revision =
            checkout.source.map_or_else(|| checkout.snapshot.commit(), |index| &view.app.sources[index].revision);
        let cause = format!("`{revision}` of {} is a tag or a commit, so there is no branch to push to", checkout.url);
        return Err(Code::PinnedRevision.problem(cause, "track a branch, or name one with `git-branch`").into());
    }
    for (chart, values) in own_refs(view)? {
        if chart.is(checkout) != values.is(checkout) {
            let cause = format!(
                "a chart and its `$ref` values are both in {} under different revisions; after a push they would be at different commits, which Argo CD refuses to render",
                chart.url
            );
            return Err(Code::WouldSplit.problem(cause, "give both sources the same `targetRevision`").into());
        }
    }
    Ok(binding)
}

/// Each chart in git that takes `$ref` values from what Argo CD regards as its own repository, with that ref.
fn own_refs(view: &View<'_>) -> Result<Vec<(Checkout, Checkout)>, Halt> {
    let (sources, mut pairs) = (&view.app.sources, Vec::new());
    for (index, source) in sources.iter().enumerate().filter(|(_, source)| !source.is_from_chart_repository()) {
        for (owner, _) in
            source.value_files().iter().filter_map(|entry| referenced_source(view.app, entry).ok().flatten())
        {
            if argo_cd_form(sources[owner].url.expose()) == argo_cd_form(source.url.expose())
                && let (Tree::Git(chart), Tree::Git(values)) = (view.tree(index)?, view.tree(owner)?)
            {
                pairs.push((chart, values));
            }
        }
    }
    Ok(pairs)
}

fn check_one_commit(view: &View<'_>) -> Result<(), Halt> {
    // A branch that is read twice may have moved in between.
    let apart = |(chart, values): &(Checkout, Checkout)| {
        chart.snapshot.commit() != values.snapshot.commit()
            && (chart.branch().is_none() || chart.branch() != values.branch())
    };
    own_refs(view)?.into_iter().find(apart).map_or(Ok(()), |(chart, _)| {
        let cause = format!(
            "a chart and its `$ref` values are both in {} but at different commits, which Argo CD refuses to render",
            chart.url
        );
        Err(Code::CannotRender.problem(cause, "give both sources the same `targetRevision`").into())
    })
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

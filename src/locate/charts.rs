//! From a chart's rule to its binding: which pins it is about, and under which settings they are read.

use super::binding::Binding;
use super::chart_places::{ChartPlaces, table};
use super::checks::{on_other_branch, other_branch, writable};
use super::context::Context;
use super::lint;
use super::own_manifest::in_force;
use super::trace::Notes;
use super::wildcard::{Found, Matched, is_taken_by};
use crate::model::{Application, Code, Name, Problem, RepoUrl};
use crate::rules::{GitRule, Method, Rule, WriteBackTarget};
use crate::source::{Halt, MANIFEST_REMEDY, Pin, PinSite, View, own_manifest, pins};

/// The settings for pins in the sources' own files. A repository that was named for another file is not theirs.
fn for_sources(git: &GitRule, app: &Application) -> GitRule {
    let is_a_source = |url: &RepoUrl| app.sources.iter().any(|source| source.url.id() == url.id());
    let mut own = GitRule { target: WriteBackTarget::Inferred, ..git.clone() };
    if git.target != WriteBackTarget::Inferred && own.repository.take_if(|url| !is_a_source(url)).is_some() {
        own.branch = None;
    }
    own
}

fn for_manifest(git: &GitRule) -> GitRule {
    let path = if let WriteBackTarget::Application(path) = &git.target { path.clone() } else { None };
    GitRule { target: WriteBackTarget::Application(path), ..git.clone() }
}

/// Those of the source that the rule names, or of all. `in_spec` leaves out the sources in git.
fn all_pins(view: &View<'_>, rule: &Rule, in_spec: bool) -> Result<Vec<Pin>, Halt> {
    let given = rule.source.as_deref().map(|name| lint::source_named(view.app, rule, name)).transpose()?;
    let mut all = Vec::new();
    for (index, source) in view.app.sources.iter().enumerate() {
        if given.is_none_or(|given| given == index) && (!in_spec || source.is_from_chart_repository()) {
            all.extend(pins(view, index)?);
        }
    }
    Ok(all)
}

/// The charts that the wildcard at `position` of the entries takes. One that is only in git has no versions.
pub fn charts_matching(app: &Application, position: usize, context: &Context<'_>) -> Result<Vec<Matched>, Halt> {
    let entries = context.entries;
    let Some((entry, Ok(rule))) = entries.get(position).map(|entry| (entry, &entry.rule)) else {
        return Ok(Vec::new());
    };
    let (instance_name, git) =
        (app.instance_name(context.argocd_namespace), rule.git().map(|git| for_sources(git, app)));
    let view =
        View { app, instance_name: &instance_name, git: git.as_ref(), supply: context.supply, other_branch: None };
    let mut matched = Vec::<Matched>::new();
    let pins = match all_pins(&view, rule, false) {
        // The assumed wildcard for images says that git cannot be read.
        Err(Halt::Failed(problem)) if rule.unmanaged.is_some() && problem.code != Code::CannotRender => {
            all_pins(&view, rule, true)?
        }
        pins => pins?,
    };
    for pin in pins.iter().filter(|pin| !pin.is_in_git()) {
        let Some(key) = Name::of_chart(pin.key()) else { continue };
        let names: Vec<_> = Name::of_chart(&pin.name).into_iter().chain([key.clone()]).collect();
        if is_taken_by(entries, position, &names) && !matched.iter().any(|known| known.entry.names(&key)) {
            let is_read_in_spec = rule.unmanaged.is_some() && matches!(pin.site, PinSite::TargetRevision);
            let adapt = |rule| if is_read_in_spec { Rule { method: Method::Spec, ..rule } } else { rule };
            matched.push(Matched { entry: entry.matched(key, adapt), found: Found::Name });
        }
    }
    Ok(matched)
}

/// Where the rule's chart is written. `None` means that the Application does not use it.
pub fn locate_chart(
    app: &Application,
    rule: &Rule,
    context: &Context<'_>,
    notes: &mut Notes,
) -> Result<Option<Binding>, Halt> {
    if let Some((_, problem)) = lint::obstacles(app).into_iter().next() {
        return Err(problem.into());
    }
    let (instance_name, git) =
        (app.instance_name(context.argocd_namespace), rule.git().map(|git| for_sources(git, app)));
    let view =
        View { app, instance_name: &instance_name, git: git.as_ref(), supply: context.supply, other_branch: None };
    let search = ChartSearch { rule, context };
    let found = search.pins(&view, false)?;
    let Some(first) = found.first() else { return Ok(None) };
    if let Some(trace) = notes.trace_mut() {
        trace.source = Some((format!("source {} ({})", first.source, app.sources[first.source]), "it pins the chart"));
    }
    let places = ChartPlaces { view: &view, pins: &found };
    let binding = match (&first.site, rule.git(), &rule.chart_key) {
        (PinSite::TargetRevision, Some(git), Some(key)) => {
            let view = View { git: Some(git), ..view };
            writable(&view, rule, ChartPlaces { view: &view, ..places }.at_key(key)?)?
        }
        // A range is left alone wherever it stands, so no manifest is sought for it.
        (PinSite::TargetRevision, Some(git), None) if first.is_version() => {
            search.in_manifest(&View { git: Some(&for_manifest(git)), ..view }, &found)?
        }
        (PinSite::TargetRevision, ..) => places.in_spec(None)?,
        (_, Some(_), None) => search.in_files(&view, &found)?,
        (_, Some(_), Some(_)) => {
            return Err(is_pinned_in_git(first, "remove `helm.chart-version` and its target").into());
        }
        (_, None, _) => {
            return Err(is_pinned_in_git(first, "use `write-back-method: git`, which edits that file").into());
        }
    };
    if let Some(trace) = notes.trace_mut() {
        trace.tables = vec![table(&binding)];
    }
    Ok(Some(binding))
}

fn is_pinned_in_git(pin: &Pin, remedy: &str) -> Problem {
    let file = pin.file().map(ToString::to_string).unwrap_or_default();
    Code::NoEffect.problem(format!("the chart is pinned in {file}, and only an edit there can move it"), remedy)
}

struct ChartSearch<'a> {
    rule: &'a Rule,
    context: &'a Context<'a>,
}

impl ChartSearch<'_> {
    /// The pins that the rule is about. Several move together if they are alike.
    fn pins(&self, view: &View<'_>, in_spec: bool) -> Result<Vec<Pin>, Halt> {
        let (rule, name) = (self.rule, self.rule.one_name().map_or("", Name::as_str));
        let mut found = all_pins(view, rule, in_spec)?;
        found.retain(|pin| pin.key() == name || (pin.name == name && !rule.is_matched));
        // An entry for a dependency's alias is nearer than one for the chart's name.
        let is_listed = |pin: &Pin| {
            Name::of_chart(pin.key()).is_some_and(|key| self.context.entries.iter().any(|entry| entry.names(&key)))
        };
        let has_own = found.iter().any(|pin| pin.key() == name);
        let differ = found.windows(2).any(|pair| !are_alike(&pair[0], &pair[1]));
        found.retain(|pin| pin.key() == name || !(is_listed(pin) || (has_own && differ)));
        let Some(first) = found.first() else { return Ok(found) };
        let Some(other) = found.iter().find(|other| !are_alike(first, other)) else { return Ok(found) };
        let cause = format!("it is pinned in several places that disagree: {} and {}", first.address, other.address);
        Err(if first.source == other.source {
            Code::UnclearKey.problem(cause, "make them agree, or list each dependency by its alias").into()
        } else {
            let remedy =
                format!("say which with `{}`: a source's name, or its index from 0", rule.annotation("source"));
            Code::UnclearSource.problem(cause, remedy).into()
        })
    }

    fn in_files(&self, view: &View<'_>, pins: &[Pin]) -> Result<Binding, Halt> {
        let mut binding = ChartPlaces { view, pins }.in_files()?;
        if let Some(branch) = other_branch(view, &binding)
            && let Some(checkout) = &binding.checkout
        {
            let view = View { other_branch: Some((checkout, branch)), ..*view };
            let written = ChartPlaces { view: &view, pins: &self.pins(&view, false)? }.in_files()?;
            binding = on_other_branch(binding, written);
        }
        writable(view, self.rule, binding)
    }

    /// `live` are the pins of the Application in the cluster.
    fn in_manifest(&self, view: &View<'_>, live: &[Pin]) -> Result<Binding, Halt> {
        let mut binding = self.in_manifest_at(view, None)?;
        // It is an obstacle and no failure, since the manifest at an earlier commit is behind as a matter of course.
        let behind = if binding.parent.is_some() { check_is_not_behind(&binding, live).err() } else { None };
        if let Some(branch) = other_branch(view, &binding) {
            binding = on_other_branch(binding, self.in_manifest_at(view, Some(branch))?);
        }
        if let (Some(chart), Some(_)) = (&mut binding.chart, &behind) {
            chart.obstacle = behind;
        }
        writable(view, self.rule, binding)
    }

    fn in_manifest_at(&self, view: &View<'_>, branch: Option<&str>) -> Result<Binding, Halt> {
        let no_manifest = || Code::NoEffect.problem("the Application has no manifest in git", MANIFEST_REMEDY);
        let manifest = own_manifest(view, self.context.parents, branch)?.ok_or_else(no_manifest)?;
        let own = View { app: &manifest.app, ..*view };
        let binding = ChartPlaces { view: &own, pins: &self.pins(&own, true)? }.in_spec(Some(&manifest))?;
        Ok(in_force(&manifest, view.app, binding)?)
    }
}

fn are_alike(one: &Pin, other: &Pin) -> bool {
    let is_at_one_site = match (&one.site, &other.site) {
        (PinSite::TargetRevision, PinSite::TargetRevision) => true,
        (PinSite::Dependency(own, ..), PinSite::Dependency(other, ..)) => own.is(other),
        (PinSite::HelmCharts(own, _), PinSite::HelmCharts(other, _)) => own.checkout.is(&other.checkout),
        _ => false,
    };
    is_at_one_site
        && one.address.without_version() == other.address.without_version()
        && one.version_text() == other.version_text()
}

/// A manifest may be ahead of the cluster, until its parent has synced. One that is behind has been overridden.
fn check_is_not_behind(binding: &Binding, live: &[Pin]) -> Result<(), Problem> {
    let (written, in_force) = (binding.current.to_string(), live.first().map(Pin::version_text).unwrap_or_default());
    if written.is_empty() || written == in_force || Pin::is_later(&written, &in_force) {
        return Ok(());
    }
    let cause =
        format!("{} is {written}, which is not the version in force: the Application has {in_force}", binding.target());
    Err(Code::NoEffect
        .problem(cause, format!("sync its parent or, if something else sets the version, {MANIFEST_REMEDY}")))
}

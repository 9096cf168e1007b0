//! The one answer to "whom does this write concern?": who reads or targets which repository, branch and file.
//!
//! Repositories and branches follow from the spec and the rules. Files take a snapshot, and are looked up in `readers`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::live::LiveState;
use super::readers::{Readers, WrittenFiles};
use crate::model::{AppId, Application, Child, RepoId, RepoUrl, Source};
use crate::rules::{GitRule, Parents, Rule, TrackedApp, Upstreams, WriteBackTarget};
use crate::source::Checkout;

/// A branch by name or, with no name, any branch that a revision might turn out to be.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PossibleBranch {
    pub repository: RepoId,
    pub name: Option<String>,
}

/// Of every visible Application, in scope or not, and with or without rules.
pub struct PlaceIndex {
    pub(super) argocd_namespace: Arc<str>,
    pub parents: Arc<Parents>,
    by_repository: HashMap<RepoId, Vec<Arc<TrackedApp>>>,
    /// By the ApplicationSet that has made them.
    by_set: HashMap<AppId, Vec<Arc<TrackedApp>>>,
}

fn git_rules(tracked: &TrackedApp) -> impl Iterator<Item = &GitRule> {
    tracked.entries().iter().filter_map(|entry| entry.rule.as_ref().ok()?.git())
}

fn git_sources(app: &Application) -> impl Iterator<Item = &Source> {
    app.sources.iter().filter(|source| !source.is_from_chart_repository())
}

/// Its own, and its parent's if a rule may write its manifest there.
fn sources_in_reach<'a>(
    tracked: &'a TrackedApp,
    app: &'a Application,
    parents: &'a Parents,
) -> impl Iterator<Item = &'a Source> {
    let parent = if tracked.valid_rules().any(Rule::may_need_parent) { parents.application_of(app) } else { None };
    git_sources(app).chain(parent.into_iter().flat_map(git_sources))
}

fn maker(tracked: &TrackedApp) -> Option<AppId> {
    if let Child::ApplicationSet(set) = tracked.app.as_ref().ok()?.as_child() { Some(set) } else { None }
}

/// Those that it reads or targets.
fn repositories<'a>(tracked: &'a TrackedApp, parents: &'a Parents) -> impl Iterator<Item = &'a RepoId> {
    tracked.app.iter().flat_map(move |app| {
        let targeted = git_rules(tracked).filter_map(|git| git.repository.as_ref());
        sources_in_reach(tracked, app, parents).map(|source| &source.url).chain(targeted).map(RepoUrl::id)
    })
}

/// `None` stands for the default branch.
fn branch_name(revision: &str) -> Option<&str> {
    match revision {
        "" | "HEAD" => None,
        name => Some(name.trim_start_matches("refs/heads/")),
    }
}

/// The branches that an Application's rules may write, before any file is read.
pub fn writable_branches(tracked: &TrackedApp, parents: &Parents) -> Box<[PossibleBranch]> {
    let Ok(app) = &tracked.app else { return Box::default() };
    let mut branches = HashSet::new();
    for git in git_rules(tracked) {
        for source in sources_in_reach(tracked, app, parents) {
            let name = branch_name(git.branch.as_deref().unwrap_or(&source.revision)).map(str::to_owned);
            branches.insert(PossibleBranch { repository: source.url.id().clone(), name });
        }
        if let Some(url) = &git.repository {
            let name = git.branch.as_deref().and_then(branch_name).map(str::to_owned);
            branches.insert(PossibleBranch { repository: url.id().clone(), name });
        }
    }
    branches.into_iter().collect()
}

/// Every revision that locating may read for some rule. One that is left out would be fetched again in each cycle.
pub fn named_revisions<'a>(
    everyone: &'a [Arc<TrackedApp>],
    parents: &'a Parents,
    upstreams: &'a Upstreams,
) -> HashSet<(&'a RepoId, &'a str)> {
    let mut named = HashSet::new();
    for app in upstreams.all().flat_map(|upstream| &upstream.app) {
        let synced = |(index, source): (usize, &'a Source)| Some((source.url.id(), app.settled_revision(index)?));
        named.extend(app.sources.iter().enumerate().filter_map(synced));
    }
    for tracked in everyone.iter().filter(|tracked| !tracked.entries().is_empty()) {
        let Ok(app) = &tracked.app else { continue };
        named.extend(sources_in_reach(tracked, app, parents).map(|source| (source.url.id(), source.revision.as_str())));
        for git in git_rules(tracked) {
            let branch = git.branch.as_deref();
            if let Some(branch) = branch {
                named.extend(sources_in_reach(tracked, app, parents).map(|source| (source.url.id(), branch)));
            }
            if let Some(url) = &git.repository {
                named.insert((url.id(), branch.unwrap_or("HEAD")));
                named.extend(app.sources.iter().map(|source| (url.id(), source.revision.as_str())));
            }
        }
    }
    named
}

/// Whether a rule may write a file that its Application is not seen to read: in a base, a parent's manifest or another branch.
fn targets_other_files(tracked: &TrackedApp) -> bool {
    let Ok(app) = &tracked.app else { return false };

    tracked.valid_rules().any(|rule| rule.chart_key.is_some())
        || git_rules(tracked).any(|git| {
            let is_written = |source: &Source| {
                git.repository.as_ref().is_none_or(|url| url.id() == source.url.id())
                    && git.branch.as_ref().is_none_or(|branch| *branch == source.revision)
            };
            matches!(
                git.target,
                WriteBackTarget::Kustomization(Some(_))
                    | WriteBackTarget::Manifests(Some(_))
                    | WriteBackTarget::Application(Some(_))
            ) || !app.sources.iter().any(is_written)
        })
}

/// `planned` as they are now, and those for whom `is_member` has come to hold since the cycle began.
fn as_they_are_now(
    planned: Option<&Vec<Arc<TrackedApp>>>,
    is_member: impl Fn(&TrackedApp) -> bool,
    live: Option<&dyn LiveState>,
) -> Vec<Arc<TrackedApp>> {
    let planned = planned.map_or(&[][..], Vec::as_slice);
    let Some(live) = live else { return planned.to_vec() };
    let latest = |tracked: &Arc<TrackedApp>| {
        if live.is_unchanged(tracked) { Some(tracked.clone()) } else { live.latest(tracked) }
    };
    let mut members: Vec<_> = planned.iter().filter_map(latest).collect();
    let mut changed = live.changes_after(0);
    changed.retain(|tracked| is_member(tracked));
    if !changed.is_empty() {
        let mut known: HashSet<_> = members.iter().map(|tracked| tracked.key()).collect();
        members.extend(changed.iter().filter_map(latest).filter(|tracked| known.insert(tracked.key())));
    }
    members
}

impl PlaceIndex {
    pub fn new(everyone: &[Arc<TrackedApp>], argocd_namespace: &str, parents: Arc<Parents>) -> Self {
        let (mut by_repository, mut by_set) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for tracked in everyone {
            if let Some(set) = maker(tracked) {
                by_set.entry(set).or_default().push(tracked.clone());
            }
            for repository in repositories(tracked, &parents) {
                let members = by_repository.entry(repository.clone()).or_default();
                if !members.last().is_some_and(|last| Arc::ptr_eq(last, tracked)) {
                    members.push(tracked.clone());
                }
            }
        }
        Self { argocd_namespace: argocd_namespace.into(), parents, by_repository, by_set }
    }

    pub(super) fn has_members(&self, repository: &RepoId) -> bool {
        self.by_repository.contains_key(repository) || !self.by_set.is_empty()
    }

    /// Those who read or target the repository, each as it is now, and those who have come to since the cycle began.
    fn members(&self, repository: &RepoId, live: Option<&dyn LiveState>) -> Vec<Arc<TrackedApp>> {
        let is_member = |tracked: &TrackedApp| repositories(tracked, &self.parents).any(|used| used == repository);
        as_they_are_now(self.by_repository.get(repository), is_member, live)
    }

    /// The branches of a repository that some Application deploys from. `None` stands for the default branch.
    pub fn tracked_branches(&self, repository: &RepoId, live: Option<&dyn LiveState>) -> HashSet<Option<String>> {
        let planned = self.by_repository.get(repository).cloned().unwrap_or_default();
        let mut branches = HashSet::new();
        for tracked in planned.iter().chain(&self.members(repository, live)) {
            branches.extend(Self::branches_tracked_by(tracked, repository).map(|name| name.map(str::to_owned)));
        }
        branches
    }

    pub fn branches_tracked_by<'a>(
        tracked: &'a TrackedApp,
        repository: &'a RepoId,
    ) -> impl Iterator<Item = Option<&'a str>> {
        tracked.app.iter().flat_map(move |app| {
            let own = app.sources.iter().filter(move |source| source.url.id() == repository);
            own.flat_map(|source| std::iter::once(source.revision.as_str()).chain(app.hydrated_branch.as_deref()))
                .map(branch_name)
        })
    }

    /// Who reads these files of a branch, and who else may be writing them.
    pub(super) fn look_up(
        &self,
        files: &WrittenFiles<'_>,
        branch: &Checkout,
        live: Option<&dyn LiveState>,
    ) -> (Readers, Vec<Arc<TrackedApp>>) {
        let mut members = self.members(branch.url.id(), live);
        let mut readers = Readers::among(&members, files, branch, self.argocd_namespace.clone());
        for (file, set) in &files.templates {
            let is_made = |tracked: &TrackedApp| maker(tracked).as_ref() == Some(set);
            readers.add(file, as_they_are_now(self.by_set.get(set), is_made, live));
        }
        members.retain(|tracked| targets_other_files(tracked));
        (readers, members)
    }
}

//! The one answer to "whom does this write concern?": who reads or targets which repository, branch and file.
//!
//! Repositories and branches follow from the spec and the rules. Files take a snapshot, and are looked up in `readers`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::live::LiveState;
use super::readers::{Readers, WrittenFiles};
use crate::model::{Application, RepoId, RepoUrl, Source};
use crate::rules::{GitRule, TrackedApp, WriteBackTarget};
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
    by_repository: HashMap<RepoId, Vec<Arc<TrackedApp>>>,
}

fn git_rules(tracked: &TrackedApp) -> impl Iterator<Item = &GitRule> {
    tracked.images().iter().filter_map(|entry| entry.rule.as_ref().ok()?.git())
}

fn git_sources(app: &Application) -> impl Iterator<Item = &Source> {
    app.sources.iter().filter(|source| !source.is_from_chart_repository())
}

/// Those that it reads or targets.
fn repositories(tracked: &TrackedApp) -> impl Iterator<Item = &RepoId> {
    tracked.app.iter().flat_map(move |app| {
        let targeted = git_rules(tracked).filter_map(|git| git.repository.as_ref());
        git_sources(app).map(|source| &source.url).chain(targeted).map(RepoUrl::id)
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
pub fn writable_branches(tracked: &TrackedApp) -> Box<[PossibleBranch]> {
    let Ok(app) = &tracked.app else { return Box::default() };
    let mut branches = HashSet::new();
    for git in git_rules(tracked) {
        for source in git_sources(app) {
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
pub fn named_revisions(everyone: &[Arc<TrackedApp>]) -> HashSet<(&RepoId, &str)> {
    let mut named = HashSet::new();
    for tracked in everyone.iter().filter(|tracked| !tracked.images().is_empty()) {
        let Ok(app) = &tracked.app else { continue };
        named.extend(git_sources(app).map(|source| (source.url.id(), source.revision.as_str())));
        for git in git_rules(tracked) {
            let branch = git.branch.as_deref();
            if let Some(branch) = branch {
                named.extend(git_sources(app).map(|source| (source.url.id(), branch)));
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
    git_rules(tracked).any(|git| {
        let is_written = |source: &Source| {
            git.repository.as_ref().is_none_or(|url| url.id() == source.url.id())
                && git.branch.as_ref().is_none_or(|branch| *branch == source.revision)
        };
        matches!(
            git.target,
            WriteBackTarget::Kustomization(Some(_))
                | WriteBackTarget::Manifests(Some(_))
                | WriteBackTarget::Application(_)
        ) || !app.sources.iter().any(is_written)
    })
}

impl PlaceIndex {
    pub fn new(everyone: &[Arc<TrackedApp>], argocd_namespace: &str) -> Self {
        let mut by_repository = HashMap::<_, Vec<_>>::new();
        for tracked in everyone {
            for repository in repositories(tracked) {
                let members = by_repository.entry(repository.clone()).or_default();
                if !members.last().is_some_and(|last| Arc::ptr_eq(last, tracked)) {
                    members.push(tracked.clone());
                }
            }
        }
        Self { argocd_namespace: argocd_namespace.into(), by_repository }
    }

    pub(super) fn has_members(&self, repository: &RepoId) -> bool {
        self.by_repository.contains_key(repository)
    }

    /// Those who read or target the repository, each as it is now, and those who have come to since the cycle began.
    fn members(&self, repository: &RepoId, live: Option<&dyn LiveState>) -> Vec<Arc<TrackedApp>> {
        let planned = self.by_repository.get(repository).map_or(&[][..], Vec::as_slice);
        let Some(live) = live else { return planned.to_vec() };
        let latest = |tracked: &Arc<TrackedApp>| {
            if live.is_unchanged(tracked) { Some(tracked.clone()) } else { live.latest(tracked) }
        };
        let mut members: Vec<_> = planned.iter().filter_map(latest).collect();
        let mut changed = live.changes_after(0);
        changed.retain(|tracked| repositories(tracked).any(|used| used == repository));
        if !changed.is_empty() {
            let mut known: HashSet<_> = members.iter().map(|tracked| tracked.key()).collect();
            members.extend(changed.iter().filter_map(latest).filter(|tracked| known.insert(tracked.key())));
        }
        members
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
        let readers = Readers::among(&members, files, branch, self.argocd_namespace.clone());
        members.retain(|tracked| targets_other_files(tracked));
        (readers, members)
    }
}

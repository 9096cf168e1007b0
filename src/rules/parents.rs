//! The Application whose files hold another's manifest, or that of its ApplicationSet.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use super::rule::Rule;
use super::tracked::TrackedApp;
use crate::model::{AppId, Application, Child, Creator, ParentMark, Problem, RepoPath};

/// The files of a source, by the kind and name of each Application and ApplicationSet in them.
#[derive(Default)]
pub struct ManifestFiles {
    pub by_name: HashMap<(&'static str, String), Vec<RepoPath>>,
    /// `None` for a directory source, which applies its files as they are.
    pub patches: Option<Vec<Patch>>,
}

/// What could give a field of a manifest another value than it has there.
#[derive(Clone)]
pub struct Patch {
    /// What messages call it.
    pub label: String,
    pub text: Arc<str>,
    /// The one object that it is for.
    pub only_for: Option<String>,
    /// Its values come from elsewhere, and are not in its text.
    pub is_computed: bool,
}

type Searched = Result<Arc<ManifestFiles>, Problem>;

pub struct Parent {
    pub tracked: Arc<TrackedApp>,
    /// By source and commit. A parent's files are searched once for all of its children.
    files: Mutex<HashMap<(usize, String), Searched>>,
}

impl Parent {
    pub fn files(
        &self,
        source: usize,
        commit: &str,
        search: impl FnOnce() -> Result<ManifestFiles, Problem>,
    ) -> Searched {
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        files.entry((source, commit.to_owned())).or_insert_with(|| search().map(Arc::new)).clone()
    }
}

/// Of the Applications whose rules may need theirs.
#[derive(Default)]
pub struct Parents {
    found: HashMap<Child, Arc<Parent>>,
    /// Why the marks of ApplicationSets could not be read.
    pub unread_sets: Option<Problem>,
}

fn in_need(everyone: &[Arc<TrackedApp>]) -> impl Iterator<Item = &Application> {
    let needy = everyone.iter().filter(|tracked| tracked.valid_rules().any(Rule::may_need_parent));
    needy.filter_map(|tracked| tracked.app.as_deref().ok())
}

impl Parents {
    /// `sets` are the marks of those ApplicationSets that have been read.
    pub fn among(everyone: &[Arc<TrackedApp>], sets: &HashMap<AppId, ParentMark>, argocd_namespace: &str) -> Self {
        if in_need(everyone).next().is_none() {
            return Self::default();
        }
        let (mut by_instance, mut by_child) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (position, tracked) in everyone.iter().enumerate() {
            let Ok(app) = &tracked.app else { continue };
            by_instance.entry(app.instance_name(argocd_namespace)).or_default().push(position);
            for child in app.children().unwrap_or_default() {
                by_child.entry(child).or_default().push(position);
            }
        }
        let only = |positions: Option<&Vec<usize>>| positions.filter(|all| all.len() == 1).map(|all| all[0]);
        let children_of = |position: usize| everyone[position].app.as_ref().ok()?.children();
        let (mut found, mut parents) = (HashMap::new(), HashMap::new());
        for app in in_need(everyone) {
            let child = app.as_child();
            let mark = match &app.creator {
                Some(Creator::Parent(mark)) => Some(mark),
                Some(Creator::ApplicationSet(_)) => sets.get(child.id()),
                None => None,
            };
            let (named, listing) = (only(mark.and_then(|mark| by_instance.get(mark.parent()))), by_child.get(&child));
            let is_confirmed = |named| children_of(named).is_none() || listing.is_some_and(|all| all.contains(&named));
            let position = match (mark, named) {
                (Some(ParentMark::Annotation(_)), _) => named,
                (_, Some(named)) if is_confirmed(named) => Some(named),
                _ => only(listing),
            };
            if let Some(position) = position {
                let new = || Arc::new(Parent { tracked: everyone[position].clone(), files: Mutex::default() });
                found.insert(child, parents.entry(position).or_insert_with(new).clone());
            }
        }
        Self { found, unread_sets: None }
    }

    /// Those with an ApplicationSet whose parent is needed, and that no Application's status lists.
    pub fn namespaces_to_read(&self, everyone: &[Arc<TrackedApp>]) -> BTreeSet<Arc<str>> {
        let unknown = in_need(everyone).map(Application::as_child).filter(|child| !self.found.contains_key(child));
        let sets = unknown.filter(|child| matches!(child, Child::ApplicationSet(_)));
        sets.map(|set| set.id().namespace.clone()).collect()
    }

    pub fn of(&self, app: &Application) -> Option<&Parent> {
        if self.found.is_empty() { None } else { self.found.get(&app.as_child()).map(Arc::as_ref) }
    }

    pub fn application_of(&self, app: &Application) -> Option<&Application> {
        self.of(app)?.tracked.app.as_deref().ok()
    }
}

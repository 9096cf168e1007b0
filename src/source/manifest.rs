//! An Application's own manifest in git: in the file that the target names, or where its parent has it.

use std::sync::Arc;

use super::files::File;
use super::manifest_names::{ManifestsByName, metadata_field};
use super::manifest_search::{self, MANIFEST_REMEDY};
use super::manifest_template;
use super::refs::shown_part;
use super::view::{Halt, View};
use crate::model::{AppId, Application, Child, Code, Problem, RepoPath};
use crate::rules::{GitRule, Parents, Patch, TrackedApp, WriteBackTarget};
use crate::yaml::{Document, KeyPath, Node};

pub struct Manifest {
    pub file: File,
    pub document: Arc<Document>,
    pub index: usize,
    /// Where the Application stands in its document: the top, an item of a `List`, or a set's template.
    pub prefix: KeyPath,
    /// The spec as git has it, which the cluster may not have yet, with the live status.
    pub app: Application,
    /// The rule's settings, with this file and its repository spelt out.
    pub git: GitRule,
    pub through_parent: Option<ThroughParent>,
}

pub struct ThroughParent {
    pub parent: Arc<TrackedApp>,
    /// The ApplicationSet, if the manifest is its template.
    pub set: Option<AppId>,
    pub patches: Vec<Patch>,
}

/// An object of the wanted kind and name.
struct Candidate {
    file: File,
    document: Arc<Document>,
    index: usize,
    prefix: KeyPath,
    is_in_other_namespace: bool,
}

impl Candidate {
    fn all_in(file: &File, wanted: &Child) -> Result<Vec<Self>, Problem> {
        let (document, id) = (file.read()?, wanted.id());
        let (by_name, mut found) = (document.derived(ManifestsByName::of), Vec::new());
        for (index, prefix) in by_name.0.get(&(wanted.kind(), id.name.to_string())).into_iter().flatten() {
            let namespace = document.root(*index).and_then(|root| metadata_field(root.at(prefix)?, "namespace"));
            found.push(Self {
                file: file.clone(),
                document: document.clone(),
                index: *index,
                prefix: prefix.clone(),
                is_in_other_namespace: namespace.is_some_and(|namespace| *namespace != *id.namespace),
            });
        }
        Ok(found)
    }

    fn json(&self) -> Result<serde_json::Value, Problem> {
        let node = self.document.root(self.index).and_then(|root| root.at(&self.prefix));
        let json = node.map(Node::try_to_json).transpose().map_err(|error| self.file.unusable(error))?;
        Ok(json.unwrap_or_default())
    }

    fn application(&self, live: &Application) -> Result<Application, Problem> {
        let (file, json) = (&self.file, self.json()?.to_string());
        let (_, app) = Application::from_json(&json, |_| live.id.clone()).map_err(|error| file.unusable(error))?;
        let mut app =
            Application { status: live.status.clone(), ..app.map_err(|problem| file.unusable(problem.cause))? };
        for (ours, live) in app.sources.iter_mut().zip(&live.sources) {
            if (&ours.url, &ours.path) == (&live.url, &live.path) {
                ours.reported_type = live.reported_type;
            }
        }
        Ok(app)
    }

    fn manifest(self, app: Application, git: &GitRule, through_parent: Option<ThroughParent>) -> Manifest {
        let Self { file, document, index, prefix, .. } = self;
        let target = WriteBackTarget::Application(Some(file.path.to_string()));
        let git = GitRule { repository: Some(file.checkout.url.clone()), target, ..git.clone() };
        Manifest { file, document, index, prefix, app, git, through_parent }
    }
}

/// `None` unless the target is `application`. With `other_branch`, a parent's files are read there instead.
pub fn own_manifest(view: &View<'_>, parents: &Parents, other_branch: Option<&str>) -> Result<Option<Manifest>, Halt> {
    let Some(git @ GitRule { target: WriteBackTarget::Application(path), .. }) = view.git else { return Ok(None) };
    match path {
        Some(path) => in_named_file(view, git, path).map(Some),
        None => through_parent(view, git, parents, other_branch).map(Some),
    }
}

fn in_named_file(view: &View<'_>, git: &GitRule, path: &str) -> Result<Manifest, Halt> {
    let no_repository = || Code::InvalidAnnotation.problem("`application:` has no repository", "add `git-repository`");
    let (url, id) = (git.repository.as_ref().ok_or_else(no_repository)?, &view.app.id);
    let file = view.destination(url, "HEAD")?.find(&RepoPath::root(), path)?;
    let mut found = Candidate::all_in(&file, &Child::Application(id.clone()))?;
    found.retain(|candidate| !candidate.is_in_other_namespace);
    let cause = match (found.pop(), found.is_empty()) {
        (Some(only), true) => {
            let app = only.application(view.app)?;
            return Ok(only.manifest(app, git, None));
        }
        (Some(_), false) => format!("{file} holds the Application {id} more than once"),
        (None, _) if file.exists() => format!("{file} holds no Application named {id}"),
        (None, _) => format!("there is no {} in {url}", shown_part(path, &file.path)),
    };
    Err(Code::NoEffect.problem(cause, "name the plain manifest from which its parent creates it").into())
}

fn through_parent(view: &View<'_>, git: &GitRule, parents: &Parents, branch: Option<&str>) -> Result<Manifest, Halt> {
    let child = view.app.as_child();
    let (parent, hits) = manifest_search::files_of(view, git, parents, &child, branch)?;
    let mut found = Vec::new();
    for hit in &hits {
        found.extend(Candidate::all_in(&hit.file, &child)?.into_iter().map(|candidate| (candidate, hit)));
    }
    // A kustomization may move all that it builds to another namespace.
    let has_own = found.iter().any(|(candidate, _)| !candidate.is_in_other_namespace);
    found.retain(|(candidate, hit)| !candidate.is_in_other_namespace || (!has_own && hit.files.patches.is_some()));
    let (mut only, hit) = match (found.pop(), found.first()) {
        (Some(only), None) => only,
        (Some((last, _)), Some((first, _))) => {
            let cause = format!("{child} is both in {} and in {}", first.file.path, last.file);
            return Err(Code::UnclearSource.problem(cause, "remove one of the two").into());
        }
        (None, _) => {
            let cause = format!(
                "no plain manifest of {child} is among the files of its parent {}, and what a chart or a plugin renders is none",
                parent.id
            );
            return Err(Code::NoEffect.problem(cause, MANIFEST_REMEDY).into());
        }
    };
    let is_for_it = |patch: &&Patch| patch.only_for.as_ref().is_none_or(|name| **name == *child.id().name);
    let mut patches: Vec<_> = hit.files.patches.iter().flatten().filter(is_for_it).cloned().collect();
    let (app, set) = match child {
        Child::Application(_) => (only.application(view.app)?, None),
        Child::ApplicationSet(id) => {
            let set = only.json()?;
            patches.extend(manifest_template::patches(&set));
            only.prefix = only.prefix.key("spec").key("template");
            (manifest_template::application(&set, view.app, &only.file)?, Some(id))
        }
    };
    Ok(only.manifest(app, git, Some(ThroughParent { parent, set, patches })))
}

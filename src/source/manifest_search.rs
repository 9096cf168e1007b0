//! The files of a parent's directory and Kustomize sources that hold a manifest of one kind and name.

use std::sync::Arc;

use super::directory::{Directory, MAX_TOTAL_BYTES};
use super::files::{Checkout, File};
use super::manifest_names::ManifestsByName;
use super::overlay::Overlay;
use super::overlay_fields::{PathOrText, beside, field, list, text};
use super::resolved::ResolvedSource;
use super::view::{Halt, Tree, Unread, View};
use crate::model::{Child, Code, Creator, Problem, ProblemKind, RepoPath, RepoUrl, SourceType};
use crate::rules::{GitRule, ManifestFiles, Parent, Parents, Patch, TrackedApp, WriteBackTarget};
use crate::yaml::{Document, KeyPath, Node};

pub const MANIFEST_REMEDY: &str = "name its file with `git-repository` and `write-back-target: application:PATH`, name \
     the key that holds a chart's version with `<alias>.helm.chart-version`, or use `write-back-method: argocd`";

pub(super) struct Hit {
    pub file: File,
    /// Of the source that it is in.
    pub files: Arc<ManifestFiles>,
}

/// The parent, and its files that have `child`'s kind and name.
pub(super) fn files_of(
    view: &View<'_>,
    git: &GitRule,
    parents: &Parents,
    child: &Child,
    other_branch: Option<&str>,
) -> Result<(Arc<TrackedApp>, Vec<Hit>), Halt> {
    let parent = parents.of(view.app).ok_or_else(|| no_parent(view, parents, child))?;
    let app = parent.tracked.app.as_ref().map_err(Problem::clone)?;
    let is_read = |url: &&RepoUrl| app.sources.iter().any(|source| source.url.id() == url.id());
    let repository = git.repository.as_ref().filter(is_read).cloned();
    if let Some(url) = view.other_repository().filter(|_| repository.is_none()) {
        let cause = format!("`git-repository` is {url}, which neither the Application nor its parent {} reads", app.id);
        return Err(Code::NoEffect.problem(cause, MANIFEST_REMEDY).into());
    }
    let git = GitRule { repository, branch: None, target: WriteBackTarget::Manifests(None), ..git.clone() };
    let instance_name = app.instance_name(app.controller_namespace().unwrap_or(&app.id.namespace));
    let view = View { app, instance_name: &instance_name, git: Some(&git), supply: view.supply, other_branch: None };
    let (mut hits, mut denial) = (Vec::new(), None);
    for (index, source) in app.sources.iter().enumerate() {
        let is_other = matches!(source.declared_type(), Some(SourceType::Helm | SourceType::Plugin));
        if is_other || !source.renders() || source.is_from_chart_repository() {
            continue;
        }
        match view.tree(index)? {
            Tree::Git(tracked) => {
                let view = View { other_branch: other_branch.map(|branch| (&tracked, branch)), ..view };
                hits.extend(in_source(&view, index, parent, child)?);
            }
            // The child's project need not permit every repository of its parent.
            Tree::Unread(Unread::Failed(problem)) if problem.kind == ProblemKind::Denied => denial = Some(problem),
            Tree::Unread(Unread::Failed(problem)) => return Err(problem.into()),
            Tree::Unread(Unread::Opaque(_)) => {}
        }
    }
    match denial {
        Some(problem) if hits.is_empty() => Err(problem.into()),
        _ => Ok((parent.tracked.clone(), hits)),
    }
}

fn no_parent(view: &View<'_>, parents: &Parents, child: &Child) -> Problem {
    let why = match (&view.app.creator, &parents.unread_sets) {
        (Some(Creator::ApplicationSet(_)), Some(problem)) if problem.kind.is_temporary() => return problem.clone(),
        (Some(Creator::ApplicationSet(_)), Some(problem)) => format!("no status lists {child}, and {}", problem.cause),
        (Some(Creator::ApplicationSet(_)), None) => format!("no Application is seen to have created {child}"),
        (Some(Creator::Parent(mark)), _) => {
            format!("its parent `{}` is not visible, or does not list it", mark.parent().escape_debug())
        }
        (None, _) => "it has no parent Application".to_owned(),
    };
    Code::NoEffect.problem(format!("the Application's own manifest is not found in git: {why}"), MANIFEST_REMEDY)
}

fn in_source(view: &View<'_>, index: usize, parent: &Parent, child: &Child) -> Result<Vec<Hit>, Halt> {
    let resolved = ResolvedSource::with_files(view, index)?;
    let checkout = match &resolved.tree {
        Tree::Git(checkout) => checkout,
        Tree::Unread(Unread::Failed(problem)) => return Err(problem.clone().into()),
        Tree::Unread(Unread::Opaque(_)) => return Ok(Vec::new()),
    };
    let directory = Directory::of(view, index)?;
    let files = parent.files(index, checkout.snapshot.commit(), || match directory {
        Some(directory) => in_directory(&directory),
        None if resolved.kind == Some(SourceType::Kustomize) => in_overlay(&Overlay::load(&resolved)?),
        None => Ok(ManifestFiles::default()),
    })?;
    let paths = files.by_name.get(&(child.kind(), child.id().name.to_string())).into_iter().flatten();
    // It stands for none of the child's sources.
    let checkout = Checkout { source: None, ..checkout.clone() };
    let hit =
        |path: &RepoPath| Ok(Hit { file: checkout.find(&RepoPath::root(), path.as_str())?, files: files.clone() });
    paths.map(hit).collect()
}

fn in_directory(directory: &Directory) -> Result<ManifestFiles, Problem> {
    let mut applied = Vec::new();
    for listed in directory.files()? {
        if listed.is_applied()? {
            applied.push(listed.file);
        }
    }
    by_name(&applied)
}

fn in_overlay(overlay: &Overlay) -> Result<ManifestFiles, Problem> {
    let resources: Vec<_> = overlay.kustomizations.iter().flat_map(|known| known.resources.iter().cloned()).collect();
    let mut patches = Vec::new();
    for (position, known) in overlay.kustomizations.iter().enumerate() {
        let Some((file, document)) = &known.file else { continue };
        add_patches(file, document.root(0), &mut patches)?;
        if position == overlay.top() {
            add_patches(file, overlay.added.root(0), &mut patches)?;
        }
    }
    Ok(ManifestFiles { patches: Some(patches), ..by_name(&resources)? })
}

/// Jsonnet has no manifest to edit. Any other file that does not parse stops the parent's sync.
fn by_name(files: &[File]) -> Result<ManifestFiles, Problem> {
    let (mut found, mut bytes) = (ManifestFiles::default(), 0);
    for file in files.iter().filter(|file| file.exists() && !file.path.as_str().ends_with(".jsonnet")) {
        let document = file.read()?;
        bytes += document.text().len();
        if bytes > MAX_TOTAL_BYTES {
            return Err(file.unusable(format!("it is past the limit of {} MiB of manifests", MAX_TOTAL_BYTES >> 20)));
        }
        for key in document.derived(ManifestsByName::of).0.keys() {
            let paths = found.by_name.entry(key.clone()).or_default();
            if !paths.contains(&file.path) {
                paths.push(file.path.clone());
            }
        }
    }
    Ok(found)
}

fn add_patches(kustomization: &File, root: Option<Node<'_>>, patches: &mut Vec<Patch>) -> Result<(), Problem> {
    for key in ["patches", "patchesStrategicMerge", "patchesJson6902", "replacements", "transformers"] {
        for item in list(root, key) {
            let content: Arc<str> = match PathOrText::of_patch(item) {
                Some(PathOrText::Text(inline)) => inline.into(),
                Some(PathOrText::Path(path)) => match beside(kustomization, path) {
                    Some(file) => file.read()?.text().into(),
                    None => continue,
                },
                None => item.try_to_json().unwrap_or_default().to_string().into(),
            };
            let is_computed = !key.starts_with("patches");
            let only_for = if is_computed { None } else { only_target(item, &content) };
            patches.push(Patch {
                label: format!("`{key}` of {}", kustomization.path),
                text: content,
                only_for,
                is_computed,
            });
        }
    }
    Ok(())
}

/// The name in a patch's `target` is an expression, and one with no target is for the object of its own name.
fn only_target(item: Node<'_>, content: &str) -> Option<String> {
    if let Some(target) = field(item, "target") {
        let is_plain = |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        return text(target, "name").filter(is_plain).map(str::to_owned);
    }
    let document = Document::parse(content).ok().filter(|document| document.roots().len() == 1)?;
    document.root(0)?.at(&KeyPath::of(["metadata", "name"]))?.text().map(str::to_owned)
}

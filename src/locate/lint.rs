//! Mistakes that the spec alone shows. `run` refuses on them, and `check` lists them.

use super::plugin;
use crate::model::{
    Application, Code, Kind, Problem, RepoPath, Shape, Source, SourceType, Transport, argo_cd_form, hide_logins,
};
use crate::rules::{Rule, WriteBackTarget};
use crate::source::{missing_ref_prefix, referenced_source};
use crate::yaml::KeyPath;

/// A problem, and the field of the Application that has it.
pub type Fault = (KeyPath, Problem);

fn cannot_render(cause: impl std::fmt::Display, remedy: &str) -> Problem {
    Code::CannotRender.problem(format!("Argo CD cannot render the Application: {cause}"), remedy)
}

fn entry_path(app: &Application, source: usize, entry: usize) -> KeyPath {
    app.source_path(source).key("helm").key("valueFiles").index(entry)
}

/// What stops Argo CD from rendering the Application at all.
pub(super) fn obstacles(app: &Application) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (index, source) in app.sources.iter().enumerate() {
        faults.extend(source_obstacle(app, index, source).map(|problem| (app.source_path(index), problem)));
        let mut used: Vec<&Source> = Vec::new();
        for (position, entry) in source.value_files().iter().enumerate() {
            let problem = match referenced_source(app, entry) {
                Err(problem) => Some(problem),
                Ok(None) if source.is_from_chart_repository() => missing_ref_prefix(app, entry),
                Ok(None) => None,
                Ok(Some((owner, _))) => {
                    let owner = &app.sources[owner];
                    let clash = |other: &&Source| {
                        other.revision != owner.revision
                            && argo_cd_form(other.url.expose()) == argo_cd_form(owner.url.expose())
                    };
                    let clashes = used.iter().any(clash);
                    used.push(owner);
                    clashes.then(|| {
                        cannot_render(
                            format!("one source reads {} through refs with different revisions", owner.url),
                            "give them the same `targetRevision`",
                        )
                    })
                }
            };
            faults.extend(problem.map(|problem| (entry_path(app, index, position), problem)));
        }
    }
    faults
}

fn source_obstacle(app: &Application, index: usize, source: &Source) -> Option<Problem> {
    if let [first, second, ..] = source.settings.types().collect::<Vec<_>>()[..] {
        return Some(cannot_render(
            format!("source {index} has both {first} and {second} settings"),
            "remove one of the two blocks",
        ));
    }
    if source.path.is_none()
        && source.chart.is_none()
        && (source.ref_name.is_none() || app.shape != Shape::Multiple)
        && app.shape != Shape::Hydrator
    {
        return Some(cannot_render(
            format!("source {index} has no `path`, `chart` or `ref`"),
            "add one; `path: .` is the top of the repository",
        ));
    }
    if source.url.expose().starts_with('$') {
        return Some(cannot_render(
            format!("the `repoURL` of source {index} is a `$ref`, and sources cannot be chained"),
            "use a URL",
        ));
    }
    let name = source.ref_name.as_deref()?;
    if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')) {
        return Some(cannot_render(
            format!("the ref `{}` has an illegal character", hide_logins(name)),
            "use only letters, digits, `_` and `-`",
        ));
    }
    let repeated = app.sources[..index].iter().any(|earlier| earlier.ref_name.as_deref() == Some(name));
    repeated.then(|| cannot_render(format!("two sources have the ref `{name}`"), "rename one"))
}

/// [`obstacles`], and what `run` finds only once it has read the files.
pub fn lint(app: &Application) -> Vec<Fault> {
    let mut faults = obstacles(app);
    for (index, source) in app.sources.iter().enumerate() {
        faults.extend(
            plugin::ref_in_environment(app, source)
                .map(|problem| (app.source_path(index).key("plugin").key("env"), problem)),
        );
        for (position, entry) in source.value_files().iter().enumerate() {
            faults.extend(entry_problem(app, source, entry).map(|problem| (entry_path(app, index, position), problem)));
        }
    }
    faults
}

fn entry_problem(app: &Application, source: &Source, entry: &str) -> Option<Problem> {
    let folder = RepoPath::root().join(source.path.as_deref().unwrap_or_default());
    let escapes = match referenced_source(app, entry) {
        Ok(Some((_, rest))) => RepoPath::root().join(rest).is_none_or(|path| path.is_root()),
        _ => source.chart.is_none() && folder.is_some_and(|folder| folder.join(entry).is_none()),
    };
    if escapes {
        return Some(cannot_render(
            format!("the values file `{}` is not inside its repository", hide_logins(entry)),
            "correct the path",
        ));
    }
    let has_variable = entry.contains(",$ARGOCD") || entry.contains(",${");
    let has_ref_after_comma = app.shape == Shape::Multiple && entry.contains(",$") && !has_variable;
    if entry.contains(", ") || has_ref_after_comma {
        return Some(cannot_render(
            format!("Helm takes what follows a comma in `{}` exactly as it stands", hide_logins(entry)),
            "give each file an entry of its own",
        ));
    }
    if source.is_from_chart_repository() { None } else { missing_ref_prefix(app, entry) }
}

/// The index of the source that `<alias>.source` means.
pub(super) fn source_named(app: &Application, rule: &Rule, name: &str) -> Result<usize, Problem> {
    let index =
        app.sources.iter().position(|source| source.name.as_deref() == Some(name)).or_else(|| name.parse().ok());
    index.filter(|&index| app.sources.get(index).is_some_and(Source::renders)).ok_or_else(|| {
        let candidates = app.sources.iter().enumerate().filter(|(_, source)| source.renders());
        let choices: Vec<_> = candidates
            .map(|(index, source)| format!("`{}` ({source})", source.name.clone().unwrap_or_else(|| index.to_string())))
            .collect();
        let cause =
            format!("`{}` is `{}`, which is no source that renders", rule.annotation("source"), hide_logins(name));
        Code::InvalidAnnotation.problem(cause, format!("use {}", choices.join(" or ")))
    })
}

/// What the spec alone shows to be wrong with one rule, each with the annotation at fault.
pub fn lint_rule(app: &Application, rule: &Rule) -> Vec<(&'static str, Problem)> {
    let mut faults = Vec::new();
    faults.extend(
        rule.source.as_deref().and_then(|name| source_named(app, rule, name).err()).map(|problem| ("source", problem)),
    );
    if rule.kind() == Kind::Chart {
        if let Some(WriteBackTarget::Application(Some(path)) | WriteBackTarget::HelmValues(Some(path))) = rule.target()
        {
            faults.extend(escape(None, path).map(|problem| ("write-back-target", problem)));
        }
        faults.extend(chart_fault(app, rule).map(|problem| ("write-back-method", problem)));
        return faults;
    }
    // A wildcard passes over what it cannot write.
    if rule.one_name().is_none() && rule.target().is_none_or(|target| *target == WriteBackTarget::Inferred) {
        return faults;
    }
    let Some(git) = rule.git() else {
        let mut rendered = app.sources.iter().filter(|source| source.renders()).peekable();
        if rendered.peek().is_some() && rendered.all(|source| source.declared_type() == Some(SourceType::Directory)) {
            let cause = "every source is plain manifests, for which an Application has no image setting";
            let remedy = "use `write-back-method: git`, which edits the manifests";
            faults.push(("write-back-method", Code::NoEffect.problem(cause, remedy)));
        }
        return faults;
    };
    let in_git: Vec<_> = app
        .sources
        .iter()
        .filter(|source| !source.is_from_chart_repository() && source.url.transport() != Transport::Other)
        .collect();
    let is_a_source = git.repository.as_ref().is_none_or(|url| in_git.iter().any(|source| source.url.id() == url.id()));
    let could_be = |kind| {
        app.sources
            .iter()
            .any(|source| source.renders() && source.declared_type().is_none_or(|declared| declared == kind))
    };
    let reads_git = in_git.iter().any(|source| source.renders())
        || app.sources.iter().flat_map(Source::value_files).any(|entry| entry.starts_with(['$', '/', '\\']));
    let no_effect = |cause: &str, remedy: &str| Some(Code::NoEffect.problem(cause, remedy));
    let problem = match &git.target {
        WriteBackTarget::Application(path) => path.as_ref().and_then(|path| escape(None, path)),
        WriteBackTarget::HelmValues(Some(path)) if path.starts_with('$') => {
            referenced_source(app, path).err().map(|problem| {
                Code::InvalidAnnotation.problem(
                    format!("`write-back-target` names `{}`, but no git source has that ref", hide_logins(path)),
                    problem.remedy,
                )
            })
        }
        WriteBackTarget::HelmValues(Some(path)) if !is_a_source || could_be(SourceType::Plugin) || reads_git => {
            escape(Some(app), path)
        }
        WriteBackTarget::Kustomization(_) if !could_be(SourceType::Kustomize) && !could_be(SourceType::Plugin) => {
            no_effect("no source is a Kustomize source", "choose another `write-back-target`")
        }
        WriteBackTarget::Manifests(_) if !could_be(SourceType::Directory) && !could_be(SourceType::Kustomize) => {
            no_effect("no source is a directory or a Kustomize source", "choose another `write-back-target`")
        }
        WriteBackTarget::Kustomization(Some(path)) | WriteBackTarget::Manifests(Some(path)) => escape(Some(app), path),
        _ if !reads_git => no_effect(
            "the Application reads nothing from git, so no commit could change what it deploys",
            "list a values file as `$values/<path>`, or use `write-back-method: argocd` or `write-back-target: application:<file>`",
        ),
        _ => None,
    };
    faults.extend(problem.map(|problem| ("write-back-target", problem)));
    let is_commit = |source: &&Source| {
        source.revision.starts_with("refs/tags/")
            || (source.revision.len() == 40 && source.revision.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    if git.branch.is_none()
        && !matches!(git.target, WriteBackTarget::Application(_))
        && !in_git.is_empty()
        && in_git.iter().all(is_commit)
    {
        let cause = "every git source is pinned to a tag or a commit, so there is no branch to push to";
        faults.push((
            "write-back-method",
            Code::PinnedRevision.problem(cause, "track a branch, or name one with `git-branch`"),
        ));
    }
    faults
}

/// Under the method `argocd`, only a source's own chart can be moved.
fn chart_fault(app: &Application, rule: &Rule) -> Option<Problem> {
    let name = rule.one_name()?;
    if rule.git().is_some() || app.sources.iter().any(Source::is_from_chart_repository) {
        return None;
    }
    let cause = format!("no source is from a chart repository, so {name} could only be pinned in git");
    Some(Code::NoEffect.problem(cause, "use `write-back-method: git`, which edits Chart.yaml and `helmCharts`"))
}

/// A target's path that leaves the repository, from whichever folder it could count.
fn escape(app: Option<&Application>, path: &str) -> Option<Problem> {
    let folders = app
        .into_iter()
        .flat_map(|app| &app.sources)
        .filter_map(|source| RepoPath::root().join(source.path.as_deref()?));
    let inside = folders.chain([RepoPath::root()]).any(|folder| folder.join(path).is_some());
    (!inside).then(|| {
        Code::NotPermitted.problem(
            format!("`{}` leads out of the repository", hide_logins(path)),
            "use a path that stays inside it and out of `.git`",
        )
    })
}

//! What to say when no source suits a rule's target.

use super::plugin;
use super::sources::{LoadedSource, Sources, Tool};
use crate::model::{Code, Problem, hide_logins};
use crate::rules::{Rule, WriteBackTarget};

pub(super) fn none_fits(sources: &Sources<'_>, rule: &Rule) -> Problem {
    let plugins = || sources.all.iter().filter(|source| matches!(source.tool, Tool::Plugin));
    let failure = sources.all.iter().find_map(LoadedSource::read_failure).cloned();
    if let Some(problem) = failure
        .or_else(|| plugins().find_map(|source| plugin::ref_in_environment(sources.view.app, source.resolved.source)))
    {
        return problem;
    }
    let labels: Vec<_> = sources.all.iter().map(|source| source.resolved.label()).collect();
    let (needed, remedy) = match rule.target() {
        Some(WriteBackTarget::HelmValues(Some(path))) => {
            (format!("reads the values file `{}`", hide_logins(path)), values_files_remedy(sources))
        }
        Some(WriteBackTarget::OverrideFile(path)) => (
            format!("reads the override file `{}`", hide_logins(path)),
            "remove `write-back-target` to have the right one written".into(),
        ),
        Some(WriteBackTarget::Kustomization(Some(folder))) => (
            format!("builds on a kustomization in `{}`", hide_logins(folder)),
            "correct the folder, which counts from the source's `path`".into(),
        ),
        Some(WriteBackTarget::Kustomization(None)) if plugins().next().is_some() => (
            "has a kustomization in its folder".into(),
            "name the folder with `write-back-target: kustomization:<folder>`".into(),
        ),
        Some(WriteBackTarget::Kustomization(None)) => {
            ("is a Kustomize source".into(), "choose another `write-back-target`".into())
        }
        _ if plugins().next().is_some() => (
            "takes a tag from us".into(),
            format!(
                "name the plugin's variable with `{}`, or its file with `write-back-target: helmvalues:<path>`",
                rule.annotation("plugin.image-tag")
            ),
        ),
        Some(WriteBackTarget::HelmValues(None)) => {
            ("is a Helm source".into(), "choose another `write-back-target`, or name the file".into())
        }
        _ => (
            "is known to use Helm, Kustomize or a plugin".into(),
            "give it a `helm` or `kustomize` block, or let Argo CD reconcile it first".into(),
        ),
    };
    Code::NoEffect
        .problem(format!("no source {needed}, so a write would not deploy; there is {}", labels.join(" and ")), remedy)
}

fn values_files_remedy(sources: &Sources<'_>) -> String {
    let layers = sources.all.iter().filter_map(LoadedSource::stack).flat_map(|stack| &stack.layers);
    let read: Vec<_> = layers
        .filter_map(|layer| Some(format!("`/{}`", layer.file.as_ref().filter(|file| file.exists())?.path)))
        .take(8)
        .collect();
    if read.is_empty() {
        "list it in `valueFiles`".into()
    } else {
        format!("list it in `valueFiles`, or name one that is read: {}", read.join(", "))
    }
}

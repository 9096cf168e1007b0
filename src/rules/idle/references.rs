//! Resources and their references that select no Application.

use std::collections::HashSet;
use std::sync::Arc;

use super::warning::{Idle, IdleKind};
use crate::model::{Code, Problem};
use crate::rules::keys::LIST;
use crate::rules::resource::{Matcher, Resource, reference_path};
use crate::rules::tracked::TrackedApp;
use crate::yaml::KeyPath;

pub(super) fn about(resource: &Resource, kind: IdleKind, field: KeyPath, problem: Problem) -> Idle {
    Idle { kind, subject: Some(resource.id.clone()), origin: resource.origin.clone(), field, problem }
}

/// `everyone` has the rules that `resources` give, and is all that there is in `namespaces`, where `None` is any.
///
/// A resource that is unusable is left out, since it has a result.
pub fn selecting_nothing(
    resources: &[Arc<Resource>],
    everyone: &[Arc<TrackedApp>],
    namespaces: &[Option<String>],
) -> Vec<Idle> {
    let in_use: HashSet<_> = everyone.iter().flat_map(|tracked| &tracked.references).collect();
    let mut found = Vec::new();
    for resource in resources.iter().filter(|resource| !resource.is_deleted() && resource.problem().is_none()) {
        let namespace = resource.target_namespace();
        if !namespaces.iter().any(|watched| watched.as_deref().is_none_or(|watched| watched == namespace)) {
            let cause = format!("this ImageUpdater is for the namespace {namespace}, which is not watched");
            let watched: Vec<_> = namespaces.iter().flatten().map(String::as_str).chain([namespace]).collect();
            // Only a resource in what is taken for Argo CD's namespace may name another.
            let remedy = format!(
                "give `--watch-namespaces={}`; if Argo CD itself runs there, also give `--argocd-namespace={namespace}` \
                 and move this ImageUpdater there",
                watched.join(",")
            );
            let problem = Code::InvalidResource.problem(cause, remedy);
            found.push(about(resource, IdleKind::UnwatchedNamespace, KeyPath::of(["spec", "namespace"]), problem));
            continue;
        }
        let mut matchers: Vec<_> = resource.matchers().iter().collect();
        if matchers.is_empty() {
            let cause = "this ImageUpdater selects no Application: it has no `applicationRefs`";
            let problem = Code::InvalidResource.problem(cause, "add one");
            found.push(about(resource, IdleKind::SelectsNothing, KeyPath::of(["spec"]), problem));
        }
        matchers.retain(|matcher| !in_use.contains(&resource.reference_id(matcher.index)));
        matchers.sort_by_key(|matcher| matcher.index);
        for matcher in matchers {
            let (why, remedy) = why_unused(matcher, namespace, everyone);
            let cause = format!("`{}` in this ImageUpdater selects no Application: {why}", matcher.name);
            let problem = Code::InvalidResource.problem(cause, remedy);
            found.push(about(resource, IdleKind::SelectsNothing, reference_path(matcher.index), problem));
        }
    }
    found
}

/// The first test that no Application passes, and the remedy.
fn why_unused(matcher: &Matcher, namespace: &str, everyone: &[Arc<TrackedApp>]) -> (String, &'static str) {
    let mut left: Vec<_> = everyone.iter().filter(|tracked| *tracked.id.namespace == *namespace).collect();
    if left.is_empty() {
        let remedy = "put the ImageUpdater in the namespace of its Applications";
        return (format!("there is none in the namespace {namespace}"), remedy);
    }
    left.retain(|tracked| matcher.name.matches(&tracked.id.name));
    if left.is_empty() {
        let remedy = "correct the `namePattern`, or remove the reference";
        return (format!("none in the namespace {namespace} has such a name"), remedy);
    }
    left.retain(|tracked| matcher.matches(&tracked.id.name, &tracked.labels));
    if left.is_empty() {
        let remedy = "correct the `labelSelectors`, or label the Applications";
        return ("none of that name has the labels that it asks for".to_owned(), remedy);
    }
    if matcher.needs_list && !left.iter().any(|tracked| tracked.annotations().contains_key(LIST)) {
        let remedy = "annotate the Applications, or give the reference `images`";
        return (format!("it has `useAnnotations`, and none that it matches has an `{LIST}`"), remedy);
    }
    (
        "other references take all that it matches".to_owned(),
        "references never merge, so remove it or narrow the others",
    )
}

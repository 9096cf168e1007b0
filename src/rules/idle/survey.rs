//! All that is idle among the Applications and resources that one process sees.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::warning::{Idle, IdleKind};
use super::{applications, references};
use crate::model::Code;
use crate::rules::keys::LIST;
use crate::rules::resource::Resource;
use crate::rules::tracked::TrackedApp;
use crate::yaml::KeyPath;

const ALL_NAMESPACES: &str = "`--watch-namespaces='*'` watches all, as Argo CD Image Updater v1.0 and v1.1 did";

pub struct Survey<'a> {
    /// In scope or not: a resource is not idle if it selects another shard's Applications.
    pub everyone: &'a [Arc<TrackedApp>],
    /// Whether or not rules come from them.
    pub resources: &'a [Arc<Resource>],
    /// Those that were listed. `None` stands for all.
    pub namespaces: &'a [Option<String>],
    /// An Application is spoken of only by the shard that writes for it.
    pub is_in_scope: &'a dyn Fn(&TrackedApp) -> bool,
}

impl Survey<'_> {
    fn in_scope(&self) -> impl Iterator<Item = &Arc<TrackedApp>> {
        self.everyone.iter().filter(|tracked| (self.is_in_scope)(tracked))
    }

    pub fn under_annotations(&self) -> Vec<Idle> {
        let mut found = Vec::new();
        for resource in self.resources.iter().filter(|resource| !resource.is_deleted()) {
            let problem = Code::InvalidResource.problem(
                "this ImageUpdater is passed over, since rules come from annotations",
                "to apply it give `--rules-from resources`, which is `rulesFrom` in the Helm chart",
            );
            found.push(references::about(resource, IdleKind::ResourcePassedOver, KeyPath::of(["kind"]), problem));
        }
        for tracked in self.in_scope() {
            let idle = applications::under_annotations(tracked);
            // Settings that refine a resource's rules lack no list.
            if !idle.is_empty() && tracked.under(self.resources).rules.is_none() {
                found.extend(idle);
            }
        }
        found
    }

    /// `everyone` has the rules that the resources give. `visible` may have resources of other namespaces.
    pub fn under_resources(&self, visible: &[Arc<Resource>]) -> Vec<Idle> {
        let of_applications = self.in_scope().filter_map(|tracked| applications::under_resources(tracked));
        let unwatched = self.unwatched(visible);
        if self.resources.is_empty() {
            // One warning stands for all lists, and names the cause.
            let without_list = of_applications.filter(|idle| idle.kind == IdleKind::NoImages);
            return [unwatched.unwrap_or_else(|| self.no_resources())].into_iter().chain(without_list).collect();
        }
        let mut found = references::selecting_nothing(self.resources, self.everyone, self.namespaces);
        found.extend(unwatched.into_iter().chain(of_applications));
        found
    }

    fn watched(&self) -> String {
        self.namespaces.iter().flatten().map(String::as_str).collect::<Vec<_>>().join(", ")
    }

    fn unwatched(&self, visible: &[Arc<Resource>]) -> Option<Idle> {
        let passed_over = visible.iter().filter(|resource| !resource.is_deleted() && !resource.is_in(self.namespaces));
        let namespaces: BTreeSet<_> = passed_over.map(|resource| &*resource.id.namespace).collect();
        let first = namespaces.first()?;
        let others = match namespaces.len() - 1 {
            0 => String::new(),
            count => format!(" and of {count} more"),
        };
        let cause = format!(
            "the ImageUpdaters of the namespace {first}{others} are passed over, since only {} is watched",
            self.watched()
        );
        let remedy = format!("name the namespaces in `--watch-namespaces`; {ALL_NAMESPACES}");
        Some(Idle::general(IdleKind::UnwatchedNamespace, Code::InvalidResource.problem(cause, remedy)))
    }

    fn no_resources(&self) -> Idle {
        let mut cause = "rules are to come from ImageUpdater resources, and none was found".to_owned();
        let mut remedy =
            "for annotations give `--rules-from annotations`, which is `rulesFrom` in the Helm chart".to_owned();
        let watched = self.watched();
        if !watched.is_empty() {
            cause = format!("{cause} in {watched}");
            remedy = format!("{ALL_NAMESPACES}; {remedy}");
        }
        let mut annotated = self.in_scope().filter(|tracked| tracked.annotations().contains_key(LIST));
        let Some(first) = annotated.next() else {
            return Idle::general(IdleKind::NoResources, Code::InvalidResource.problem(cause, remedy));
        };
        let others = match annotated.count() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        let cause = format!("{cause}, so the `{LIST}` of {}{others} is passed over", first.id);
        Idle::general(IdleKind::AllAnnotationsPassedOver, Code::InvalidResource.problem(cause, remedy))
    }
}

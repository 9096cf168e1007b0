//! Which of a run's warnings about idle rules `check` counts as problems.
//!
//! A pipeline passes whatever files have changed, and seldom the daemon's flags. What may come of that alone is only logged.

use std::sync::Arc;

use crate::argocd::{AppBackend, Files, RulesFrom};
use crate::cli::setup::Setup;
use crate::rules::{Idle, IdleKind, selecting_nothing};

pub(super) fn counted_and_logged(setup: &Setup, mut idle: Vec<Idle>) -> (Vec<Idle>, Vec<Idle>) {
    let AppBackend::Files(files) = &setup.backend else {
        return idle
            .into_iter()
            .partition(|idle| !matches!(idle.kind, IdleKind::UnwatchedNamespace | IdleKind::NoResources));
    };
    if setup.rules_from == RulesFrom::Annotations && !files.resources.is_empty() {
        let everyone: Vec<_> = files.applications.iter().map(|app| Arc::new(app.under(&files.resources))).collect();
        idle.extend(selecting_nothing(&files.resources, &everyone, &[None]));
    }
    idle.retain(|idle| match idle.kind {
        // Its template is checked.
        IdleKind::ApplicationSet => false,
        IdleKind::SelectsNothing => shows_what_is_selected(files),
        _ => true,
    });
    idle.into_iter().partition(|idle| match idle.kind {
        IdleKind::SelectsNothing => true,
        IdleKind::ResourcePassedOver => !setup.has_default_rules && !files.applications.is_empty(),
        IdleKind::AnnotationsPassedOver | IdleKind::NoImages => {
            setup.rules_from == RulesFrom::Annotations || !files.resources.is_empty()
        }
        IdleKind::UnwatchedNamespace
        | IdleKind::AllAnnotationsPassedOver
        | IdleKind::NoResources
        | IdleKind::ApplicationSet
        | IdleKind::NoApplication => false,
    })
}

/// An ApplicationSet may generate Applications of any name.
fn shows_what_is_selected(files: &Files) -> bool {
    !files.applications.is_empty() && files.application_sets.is_empty()
}

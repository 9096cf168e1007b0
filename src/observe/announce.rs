//! What the cluster is told of results: a refresh after a push, and events. A failure here is only a warning.

use std::collections::HashMap;

use futures::StreamExt;

use super::latest::Event;
use crate::argocd::{AppBackend, Cluster};
use crate::decide::{Finished, Lane};
use crate::model::{Code, Outcome};
use crate::runtime::warn_once;

/// Calls that one lane has under way. The cluster client bounds them overall.
const AT_ONCE: usize = 16;

pub async fn announce_writes(backend: &AppBackend, finished: &[Finished], lane: &Lane, events: bool) {
    let mut written: Vec<_> = finished.iter().filter(|finished| finished.result.is_write()).collect();
    written.sort_by_cached_key(|finished| finished.subject.key());
    let applications: Vec<_> = written.chunk_by(|a, b| a.subject.has_same_app(&b.subject)).collect();
    // It is the parent that deploys a manifest.
    let deployed = written.iter().filter(|finished| finished.result.outcome == Outcome::Updated);
    let parents: HashMap<_, _> =
        deployed.filter_map(|finished| finished.parent.as_ref()).map(|parent| (&parent.id, parent)).collect();
    for parent in parents.into_values() {
        backend.request_refresh(parent).await.unwrap_or_else(warn_once);
    }
    let announce = |index: usize| announce_application(backend, applications[index], lane, events);
    futures::stream::iter(0..applications.len()).for_each_concurrent(AT_ONCE, announce).await;
}

async fn announce_application(backend: &AppBackend, written: &[&Finished], lane: &Lane, events: bool) {
    let Some(tracked) = written.first().map(|finished| &finished.subject.tracked) else { return };
    // Argo CD sees a patch by itself.
    let deploys_from_git =
        *lane != Lane::Spec && written.iter().any(|finished| finished.result.outcome == Outcome::Updated);
    if deploys_from_git {
        backend.request_refresh(tracked).await.unwrap_or_else(warn_once);
    }
    if events && let Some(cluster) = backend.cluster() {
        let changes: Vec<_> = written.iter().filter_map(|finished| finished.change()).collect();
        let announced = match written.first().map(|finished| &finished.result) {
            Some(result) if result.code == Code::Rollback => {
                cluster.announce_rollback(tracked, &changes, &result.reason).await
            }
            Some(result) if result.code == Code::Resumed => Ok(()),
            _ => cluster.announce_update(tracked, changes).await,
        };
        announced.unwrap_or_else(warn_once);
    }
}

/// A lost race needs nobody's attention.
pub async fn announce_failures(cluster: &Cluster, events: &[Event]) {
    let is_failure = |event: &&Event| event.result.outcome == Outcome::Failed && event.result.code != Code::Contended;
    let failures: Vec<_> = events.iter().filter(is_failure).collect();
    let announce = async |index: usize| {
        let Event { subject, result } = failures[index];
        let message = match result.label() {
            Some(image) => format!("{image}: {}", result.reason),
            None => result.reason.clone(),
        };
        cluster.announce_failure(&subject.tracked, result.kind, &message).await.unwrap_or_else(warn_once);
    };
    futures::stream::iter(0..failures.len()).for_each_concurrent(AT_ONCE, announce).await;
}

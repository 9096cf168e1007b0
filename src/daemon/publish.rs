//! After a cycle: what is new in its report goes to the log, standard output, events and resources' status.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::state::{Daemon, Options};
use crate::argocd::Cluster;
use crate::model::SubjectResult;
use crate::observe::{Report, StatusInput, announce_failures, log_counts, log_result, update_status};
use crate::rules::{Resource, Shard};
use crate::runtime::warn_once;

/// `took` is given for a whole cycle.
pub(super) async fn publish(daemon: &Daemon, mut report: Report, took: Option<Duration>, with_events: bool) {
    let (counts, dry_run, is_whole) = (report.counts(), report.dry_run, took.is_some());
    daemon.metrics.count(&report, took);
    report.others.extend(daemon.inventory.resources().iter().filter_map(|resource| resource.failure()).map(Arc::new));
    daemon.options.notices.tell(&report);
    let events = daemon.latest.record(report, took);
    for event in &events {
        log_result(&event.result, dry_run);
        (daemon.options.print)(&event.result);
    }
    if is_whole {
        daemon.idle.review();
        daemon.idle.whole_cycle_ended.notify_one();
    }
    // A webhook for an image that nobody tracks is not worth a line.
    if is_whole || counts.applications > 0 {
        log_counts(counts);
    }
    daemon.inventory.resources().iter().filter_map(|resource| resource.problem()).for_each(warn_once);
    if !dry_run && let Some(cluster) = daemon.engine.backend.cluster() {
        let results: Vec<_> = events.iter().map(|event| &*event.result).collect();
        update_resources(daemon, cluster, &results, is_whole).await;
        if with_events {
            announce_failures(cluster, &events).await;
        }
    }
}

/// After a whole cycle every resource gets its status, and after a narrow one those that have a `new` result.
async fn update_resources(daemon: &Daemon, cluster: &Cluster, new: &[&SubjectResult], is_whole: bool) {
    let resources = daemon.inventory.resources();
    if resources.is_empty() {
        return;
    }
    // A narrow cycle does not show which images a resource has let go.
    let is_still_listed = |result: &&SubjectResult| {
        let Some(tracked) = daemon.inventory.get(&result.application) else { return false };
        let mut entries = tracked.entries().iter().filter(|entry| entry.resource == result.resource);
        entries.any(|entry| entry.is_wildcard() || result.label().is_none_or(|label| label == entry.label()))
    };
    let report = daemon.latest.report();
    let latest: Vec<_> = report.results().filter(is_still_listed).collect();
    let concerned: HashSet<_> = new.iter().filter_map(|result| result.resource.as_deref()).collect();
    let is_due = |resource: &Resource| is_whole || resource.is_unobserved() || concerned.contains(&resource.id);
    let Options { shard, scope, .. } = &daemon.options;
    let shard = shard.as_ref().map(|name| {
        Shard::new(name, daemon.inventory.everyone().iter().map(|tracked| (tracked.entries(), scope(tracked, None))))
    });
    let input = StatusInput { latest: &latest, just_now: new, idle: &daemon.idle.review(), shard };
    update_status(cluster, &resources, &input, is_due).await;
}

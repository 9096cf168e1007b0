//! The status of `ImageUpdater` resources, from the results of their images.

use std::sync::Arc;

use futures::StreamExt;
use jiff::Timestamp;

use crate::argocd::Cluster;
use crate::model::SubjectResult;
use crate::rules::{Idle, Resource, Shard};
use crate::runtime::warn_once;

const AT_ONCE: usize = 8;

#[derive(Default)]
pub struct StatusInput<'a> {
    /// Every image's last result.
    pub latest: &'a [&'a SubjectResult],
    /// Those of the cycle that has ended.
    pub just_now: &'a [&'a SubjectResult],
    pub idle: &'a [Idle],
    /// `None` if the process has all Applications.
    pub shard: Option<Shard>,
}

/// Gives the resources that are due their status, and lets deleted ones go.
pub async fn update_status(
    cluster: &Cluster,
    resources: &[Arc<Resource>],
    input: &StatusInput<'_>,
    is_due: impl Fn(&Resource) -> bool,
) {
    let due: Vec<_> = resources.iter().filter(|resource| resource.is_deleted() || is_due(resource)).collect();
    let update = |index: usize| update_resource(cluster, due[index], input);
    futures::stream::iter(0..due.len()).for_each_concurrent(AT_ONCE, update).await;
}

async fn update_resource(cluster: &Cluster, resource: &Resource, input: &StatusInput<'_>) {
    if resource.is_deleted() {
        return cluster.let_go(resource).await.unwrap_or_else(warn_once);
    }
    let StatusInput { latest, just_now, idle, shard } = input;
    let idle: Vec<_> =
        idle.iter().filter(|idle| idle.is_about_resource(&resource.id)).map(|idle| &idle.problem).collect();
    let status = |resource: &Resource| {
        resource.status(latest.iter().copied(), just_now.iter().copied(), &idle, shard.as_ref(), Timestamp::now())
    };
    cluster.write_status(resource, shard.is_some(), &status).await.unwrap_or_else(warn_once);
}

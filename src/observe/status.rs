//! The status of `ImageUpdater` resources, from the results of their images.

use jiff::Timestamp;

use crate::argocd::Cluster;
use crate::model::SubjectResult;
use crate::rules::{Idle, Resource};
use crate::runtime::warn_once;

/// Gives the resources that are `due` their status, and lets deleted ones go.
///
/// `latest` has every image's last result, and `just_now` those of the cycle that has ended.
pub async fn update_status(
    cluster: &Cluster,
    resources: &[std::sync::Arc<Resource>],
    latest: &[&SubjectResult],
    just_now: &[&SubjectResult],
    idle: &[Idle],
    is_due: impl Fn(&Resource) -> bool,
) {
    let mut updates = Vec::new();
    for resource in resources {
        let status = || {
            let own = idle.iter().filter(|idle| idle.is_about_resource(&resource.id));
            let own: Vec<_> = own.map(|idle| &idle.problem).collect();
            resource.status(latest.iter().copied(), just_now.iter().copied(), &own, Timestamp::now())
        };
        updates.push((&**resource, is_due(resource).then(status)));
    }
    for problem in cluster.update_resources(updates).await {
        warn_once(problem);
    }
}

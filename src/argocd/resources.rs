//! What is written to `ImageUpdater` resources: their status, and the removal of the incumbent's finalizer.

use futures::StreamExt;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::cluster::Cluster;
use super::watch::objects;
use crate::model::Problem;
use crate::rules::{Resource, Status};

const AT_ONCE: usize = 8;

impl Cluster {
    /// One that is being deleted is let go, and any other gets its status if one is given. Gives what failed.
    pub async fn update_resources(&self, resources: Vec<(&Resource, Option<Status>)>) -> Vec<Problem> {
        let calls: Vec<_> =
            resources.into_iter().map(|(resource, status)| self.update_resource(resource, status)).collect();
        futures::stream::iter(calls).buffer_unordered(AT_ONCE).filter_map(std::future::ready).collect().await
    }

    async fn update_resource(&self, resource: &Resource, status: Option<Status>) -> Option<Problem> {
        let (id, options) = (&resource.id, PatchParams::default());
        let all = objects::<Resource>(Some(&id.namespace));
        let (request, attempt) = if resource.is_deleted() {
            // The version keeps us from putting back a finalizer that its owner has just removed.
            let metadata = json!({"finalizers": resource.finalizers_to_keep()?, "resourceVersion": resource.version});
            (all.patch(&id.name, &options, &Patch::Merge(json!({"metadata": metadata}))), "remove the finalizer")
        } else {
            let patch = Patch::Merge(json!({"status": status?}));
            (all.patch_subresource("status", &id.name, &options, &patch), "write the status")
        };
        let error = self.call(request).await.err().filter(|error| !matches!(error.status, Some(404 | 409)))?;
        Some(error.problem(&format!("{attempt} of the ImageUpdater {id}")))
    }
}

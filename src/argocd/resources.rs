//! `ImageUpdater` resources beside their rules: which there are, their status, and the incumbent's finalizer.

use std::sync::Arc;

use futures::StreamExt;
use futures::future::join_all;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::backend::AppBackend;
use super::cluster::Cluster;
use super::watch::objects;
use crate::model::Problem;
use crate::rules::{Resource, Status};

const AT_ONCE: usize = 8;

impl AppBackend {
    /// For a process that takes no rules from them, and so may lack the right or the CRD. `None` if none can be listed.
    pub async fn visible_resources(&self, namespaces: &[Option<String>]) -> Option<Vec<Arc<Resource>>> {
        if let Self::Files(files) = self {
            return Some(files.resources.clone());
        }
        let lists = join_all(namespaces.iter().map(|namespace| self.resources(namespace.as_deref()))).await;
        // Without the CRD, a list has no version.
        let lists: Vec<_> = lists.into_iter().flatten().filter(|(_, version)| version.is_some()).collect();
        (!lists.is_empty()).then(|| lists.into_iter().flat_map(|(listed, _)| listed).collect())
    }
}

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

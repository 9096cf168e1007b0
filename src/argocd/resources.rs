//! `ImageUpdater` resources beside their rules: which there are, their status, and the incumbent's finalizer.

use std::sync::Arc;

use futures::future::join_all;
use kube::api::{ListParams, Patch, PatchParams};
use serde_json::{Value, json};

use super::backend::AppBackend;
use super::cluster::{ApiError, Cluster};
use super::watch::objects;
use crate::model::Problem;
use crate::rules::{Resource, Status};

/// For a status that other shards write at the same time.
const STATUS_TRIES: u32 = 10;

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
    /// Removes the incumbent's finalizer from one that is being deleted.
    pub async fn let_go(&self, resource: &Resource) -> Result<(), Problem> {
        let Some(finalizers) = resource.finalizers_to_keep() else { return Ok(()) };
        // The version keeps us from putting back a finalizer that its owner has just removed.
        let patch = Patch::Merge(json!({"metadata": {"finalizers": finalizers, "resourceVersion": resource.version}}));
        let id = &resource.id;
        match self.call(objects::<Resource>(Some(&id.namespace)).patch(&id.name, &PatchParams::default(), &patch)).await
        {
            Err(error) if !matches!(error.status, Some(404 | 409)) => {
                Err(error.problem(&format!("remove the finalizer of the ImageUpdater {id}")))
            }
            _ => Ok(()),
        }
    }

    /// `next` gives the status that follows a resource's. One that `is_shared` replaces only the one that it was made from.
    pub async fn write_status(
        &self,
        resource: &Resource,
        is_shared: bool,
        next: &(dyn Fn(&Resource) -> Status + Sync),
    ) -> Result<(), Problem> {
        match self.try_to_write_status(resource, is_shared, next).await {
            Err(error) if error.status != Some(404) => {
                Err(error.problem(&format!("write the status of the ImageUpdater {}", resource.id)))
            }
            _ => Ok(()),
        }
    }

    async fn try_to_write_status(
        &self,
        resource: &Resource,
        is_shared: bool,
        next: &(dyn Fn(&Resource) -> Status + Sync),
    ) -> Result<(), ApiError> {
        let (name, all) = (&resource.id.name, objects::<Resource>(Some(&resource.id.namespace)));
        let (mut reread, mut tries) = (None, 1);
        loop {
            let latest = reread.as_ref().unwrap_or(resource);
            let mut patch = json!({"status": next(latest)});
            if is_shared {
                patch["metadata"] = json!({"resourceVersion": latest.version});
            }
            match self.call(all.patch_subresource("status", name, &PatchParams::default(), &Patch::Merge(patch))).await
            {
                Err(error) if error.status == Some(409) && tries < STATUS_TRIES => tries += 1,
                written => return written.map(drop),
            }
            // The updater may list them, but need not have the right to `get` one.
            let list = self.call(all.list(&ListParams::default().fields(&format!("metadata.name={name}")))).await?;
            let item = serde_json::from_str::<Value>(&list).unwrap_or_default()["items"][0].to_string();
            let Ok(now) = Resource::from_json(&item, "") else { return Ok(()) };
            reread = Some(resource.with_status_of(now));
        }
    }
}

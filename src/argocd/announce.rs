//! What the cluster is told after a write: an event, and a request that Argo CD look at git now.

use kube::api::{Patch, PatchParams, PostParams};
use serde_json::json;

use super::cluster::{CORE, Cluster, applications, collection};
use crate::model::{Change, Kind, Problem, Shape};
use crate::rules::TrackedApp;

/// The API server's limit is on the whole object; this keeps a message readable.
const MAX_MESSAGE: usize = 1000;

impl Cluster {
    pub(super) async fn request_refresh(&self, tracked: &TrackedApp) -> Result<(), Problem> {
        let mut annotations = json!({"argocd.argoproj.io/refresh": "normal"});
        if tracked.app.as_ref().is_ok_and(|app| app.shape == Shape::Hydrator) {
            annotations["argocd.argoproj.io/hydrate"] = "normal".into();
        }
        let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
        // Only the metadata comes back, not a status of any size.
        let request =
            applications(Some(&tracked.id.namespace)).patch_metadata(&tracked.id.name, &PatchParams::default(), &patch);
        self.call(request).await.map(drop).map_err(|error| error.problem("ask Argo CD for a refresh"))
    }

    /// One event for the images, and one for the charts.
    pub async fn announce_update(&self, tracked: &TrackedApp, changes: Vec<Change>) -> Result<(), Problem> {
        let (charts, images): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|change| change.name.kind() == Kind::Chart);
        if !images.is_empty() {
            self.announce_images(tracked, &images).await?;
        }
        if charts.is_empty() {
            return Ok(());
        }
        let moves: Vec<_> = charts
            .iter()
            .map(|change| format!("chart {} from {} to {}", change.name, change.from, change.to))
            .collect();
        let message = format!("Successfully updated application '{}': {}", tracked.id.name, moves.join(", "));
        self.event(tracked, "Normal", "ChartsUpdated", &message, &json!({})).await
    }

    /// The incumbent's event, with its annotations.
    async fn announce_images(&self, tracked: &TrackedApp, changes: &[Change]) -> Result<(), Problem> {
        let details = changes.iter().enumerate().flat_map(|(index, change)| {
            let fields = [
                ("full-image-name", change.name.as_str()),
                ("image-name", change.name.path()),
                ("old-tag", change.from.brief()),
                ("new-tag", change.to.brief()),
            ];
            fields.map(|(key, value)| (format!("argocd-image-updater.image-{index}/{key}"), value))
        });
        let message = format!("Successfully updated application '{}'", tracked.id.name);
        self.event(tracked, "Normal", "ImagesUpdated", &message, &details.collect()).await
    }

    pub async fn announce_rollback(
        &self,
        tracked: &TrackedApp,
        changes: &[Change],
        reason: &str,
    ) -> Result<(), Problem> {
        let moves: Vec<_> =
            changes.iter().map(|change| format!("{} from {} to {}", change.name, change.from, change.to)).collect();
        self.event(tracked, "Warning", "RolledBack", &format!("{}: {reason}", moves.join(", ")), &json!({})).await
    }

    pub async fn announce_failure(
        &self,
        tracked: &TrackedApp,
        kind: Option<Kind>,
        message: &str,
    ) -> Result<(), Problem> {
        let reason = if kind == Some(Kind::Chart) { "ChartUpdateFailed" } else { "ImageUpdateFailed" };
        self.event(tracked, "Warning", reason, message, &json!({})).await
    }

    async fn event(
        &self,
        tracked: &TrackedApp,
        kind: &str,
        reason: &str,
        message: &str,
        annotations: &serde_json::Value,
    ) -> Result<(), Problem> {
        let (id, now) = (&tracked.id, jiff::Timestamp::now());
        let time = format!("{now:.0}");
        let stem = id.name.chars().take(200).collect::<String>();
        let event = json!({
            "metadata": {"name": format!("{}.{:x}", stem.trim_end_matches(['-', '.']), now.as_nanosecond()), "annotations": annotations},
            "involvedObject": {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "namespace": &*id.namespace, "name": &*id.name, "uid": tracked.uid},
            "type": kind,
            "reason": reason,
            "message": message.chars().take(MAX_MESSAGE).collect::<String>(),
            "source": {"component": "ArgocdImageUpdater"},
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        });
        let request = collection(CORE, Some(&id.namespace), "events")
            .create(&PostParams::default(), event.to_string().into_bytes());
        self.call(request).await.map(drop).map_err(|error| error.problem("create an event"))
    }
}

//! What Argo CD would add to a render: its cluster's version and APIs, and Kustomize's build options.
//!
//! The Application records none of them, so they are looked up where they can be. What cannot be read is left out.

use serde_json::Value;

use super::backend::AppBackend;
use super::cluster::{CORE, Cluster, collection};
use crate::credentials::Store;
use crate::model::RenderSettings;

const VERSION_LABEL: &str = "argocd.argoproj.io/kubernetes-version";
/// All groups and their kinds in one answer.
const DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

impl AppBackend {
    /// `destination` is a cluster's `server` or `name`.
    pub async fn render_settings(&self, destination: &str) -> RenderSettings {
        let Some(cluster) = self.cluster() else { return RenderSettings::default() };
        let kube_version = match cluster.labelled_version(destination).await {
            Some(version) => Some(version),
            None => cluster.get("/version", "application/json").await["gitVersion"].as_str().map(str::to_owned),
        };
        let mut api_versions = api_versions(&cluster.get("/api", DISCOVERY).await);
        api_versions.extend(self::api_versions(&cluster.get("/apis", DISCOVERY).await));
        let configuration = cluster.config_map("argocd-cm").await.unwrap_or_default();
        // The one option that matters here and loads no plugin. `--enable-helm` follows from the kustomization.
        let is_load_unrestricted =
            configuration.get("kustomize.buildOptions").is_some_and(|options| options.contains("LoadRestrictionsNone"));
        RenderSettings { kube_version, api_versions, is_load_unrestricted }
    }
}

impl Cluster {
    /// Null if it cannot be read.
    async fn get(&self, path: &str, accept: &str) -> Value {
        let request = http::Request::get(path).header(http::header::ACCEPT, accept).body(Vec::new());
        let answer = self.call(request.map_err(kube::core::request::Error::BuildRequest)).await;
        answer.ok().and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
    }

    async fn labelled_version(&self, destination: &str) -> Option<String> {
        let version = |json: &str| {
            let secret: k8s_openapi::api::core::v1::Secret = serde_json::from_str(json).ok()?;
            let data = secret.data?;
            let is_it = ["server", "name"]
                .iter()
                .any(|key| data.get(*key).is_some_and(|value| value.0 == destination.as_bytes()));
            if is_it { secret.metadata.labels?.remove(VERSION_LABEL) } else { None }
        };
        let (secrets, selector) = (
            collection(CORE, Some(&self.argocd_namespace), "secrets"),
            format!("argocd.argoproj.io/secret-type=cluster,{VERSION_LABEL}"),
        );
        self.list(&secrets, Some(&selector), version).await.ok()?.pop()
    }
}

/// Each `group/version` and `group/version/Kind`.
fn api_versions(discovery: &Value) -> Vec<String> {
    let items = |list: &'_ Value| list.as_array().cloned().unwrap_or_default();
    let mut found = Vec::new();
    for group in items(&discovery["items"]) {
        let prefix = group["metadata"]["name"].as_str().map(|name| format!("{name}/")).unwrap_or_default();
        for version in items(&group["versions"]) {
            let name = format!("{prefix}{}", version["version"].as_str().unwrap_or_default());
            for resource in items(&version["resources"]) {
                found.extend(resource["responseKind"]["kind"].as_str().map(|kind| format!("{name}/{kind}")));
            }
            found.push(name);
        }
    }
    found
}

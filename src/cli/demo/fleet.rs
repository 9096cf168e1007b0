//! The fleet of `demo --serve`: Applications with the status that Argo CD would give them, made from `config/demo/fleet.yaml`.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::registry::Images;
use crate::model::ANNOTATION_PREFIX;

const FLEET: &str = include_str!("../../../config/demo/fleet.yaml");
const REGISTRY: &str = "registry.example";
const NEWEST_CHART: &str = "3.0.0";

#[derive(Deserialize)]
pub(super) struct Fleet {
    pub images: Images,
    applications: Vec<Member>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Member {
    name: String,
    project: String,
    image: String,
    version: String,
    since: String,
    chart: Option<String>,
    comment: Option<String>,
    health: Option<String>,
    #[serde(default)]
    also_runs: Vec<String>,
    #[serde(default)]
    rules: BTreeMap<String, String>,
}

impl Fleet {
    pub(super) fn read() -> Result<Self, String> {
        serde_saphyr::from_str(FLEET).map_err(|error| error.to_string())
    }

    /// As `kubectl get -o json` would print them.
    pub(super) fn manifests(&self, repository: &Path, registry: SocketAddr) -> String {
        let items: Vec<_> = self.applications.iter().map(|member| member.manifest(repository, registry)).collect();
        format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": items}))
    }

    pub(super) fn files(&self) -> Vec<(String, String)> {
        self.applications.iter().map(|member| (member.path(), member.values())).collect()
    }
}

impl Member {
    fn path(&self) -> String {
        format!("{}/{}.yaml", self.project, self.name)
    }

    fn values(&self) -> String {
        let comment = self.comment.as_ref().map(|text| format!(" # {text}")).unwrap_or_default();
        format!("replicas: 2\nimage:\n  repository: {REGISTRY}/{}\n  tag: \"{}\"{comment}\n", self.image, self.version)
    }

    fn manifest(&self, repository: &Path, registry: SocketAddr) -> Value {
        let (image, chart) = (format!("{REGISTRY}/{}", self.image), self.chart.as_deref().unwrap_or(NEWEST_CHART));
        let method = (!self.rules.is_empty()).then_some(("write-back-method", "git"));
        let rules = method.into_iter().chain(self.rules.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        let annotations: Value =
            rules.map(|(key, value)| (format!("{ANNOTATION_PREFIX}{key}"), value.replace("IMAGE", &image))).collect();
        let sources = json!([
            {"repoURL": format!("{registry}/charts"), "chart": "service", "targetRevision": chart, "helm": {"valueFiles": [format!("$values/{}", self.path())]}},
            {"repoURL": repository.to_string_lossy(), "targetRevision": "main", "ref": "values"},
        ]);
        let destination = json!({"server": "https://kubernetes.default.svc", "namespace": self.name});
        let since = Timestamp::now() - humantime::parse_duration(&self.since).unwrap_or_default();
        let others = self.also_runs.iter().map(|other| format!("{REGISTRY}/{other}"));
        json!({
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Application",
            "metadata": {"name": self.name, "namespace": "argocd", "annotations": annotations},
            "spec": {"project": self.project, "destination": destination, "sources": sources},
            "status": {
                "summary": {"images": std::iter::once(format!("{image}:{}", self.version)).chain(others).collect::<Vec<_>>()},
                "sync": {"status": "Synced", "comparedTo": {"destination": destination, "sources": sources}},
                "health": {"status": self.health.as_deref().unwrap_or("Healthy"), "lastTransitionTime": format!("{since:.0}")},
            },
        })
    }
}

//! A real kube-apiserver on a real etcd, with no controllers.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::process::{Process, free_port, wait_for};
use super::server::{Request, Response, TLS};

pub static CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::start);

pub struct Cluster {
    pub url: String,
    folder: std::path::PathBuf,
    flags: String,
    _processes: [Process; 3],
}

/// Argo CD's CRDs without their schemas, so that a test can also store a malformed object.
fn definition(kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let version = json!({"name": "v1alpha1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
    json!({
        "metadata": {"name": format!("{plural}.argoproj.io")},
        "spec": {"group": "argoproj.io", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]},
    })
}

impl Cluster {
    fn start() -> Self {
        let (folder, janitor) = Process::folder();
        for (name, text) in
            [("tls.crt", &*TLS.certificate), ("tls.key", &TLS.key), ("tokens.csv", "admin,admin,1,system:masters\n")]
        {
            std::fs::write(folder.join(name), text).unwrap();
        }
        let (port, [clients, peers]) = (free_port(), [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port())));
        let etcd = format!(
            "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={clients} --advertise-client-urls={clients} \
             --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"
        );
        let server = format!(
            "--etcd-servers={clients} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
             --endpoint-reconciler-type=none --tls-cert-file=tls.crt --tls-private-key-file=tls.key \
             --service-account-key-file=tls.crt --service-account-signing-key-file=tls.key --service-account-issuer=https://test \
             --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=127.1.0.0/16 \
             --disable-admission-plugins=ServiceAccount"
        );
        let start =
            |program, flags: &str| Process::start(&folder, program, &flags.split_whitespace().collect::<Vec<_>>());
        let cluster = Self {
            url: format!("https://127.0.0.1:{port}"),
            _processes: [
                start("etcd", &etcd),
                start("kube-apiserver", &format!("{server} --secure-port={port}")),
                janitor,
            ],
            folder,
            flags: server,
        };
        wait_for("kube-apiserver", || cluster.send("GET", "readyz", &Value::Null).status == 200);
        let ours = serde_saphyr::from_str(include_str!("../../../deploy/crd.yaml")).unwrap();
        for (kind, definition) in [
            ("Application", definition("Application")),
            ("AppProject", definition("AppProject")),
            ("ApplicationSet", definition("ApplicationSet")),
            ("ImageUpdater", ours),
        ] {
            cluster.call(
                "POST",
                "apis/apiextensions.k8s.io/v1/customresourcedefinitions?fieldValidation=Strict",
                &definition,
            );
            wait_for(kind, || cluster.send("GET", &path(kind, "default", ""), &Value::Null).status == 200);
        }
        cluster
    }

    /// One more server on the same etcd, which a test may stop without stopping the others'. Gives its kubeconfig too.
    pub fn second_server(&self, port: u16, namespace: &str) -> (Process, String) {
        let (flags, url) = (format!("{} --secure-port={port}", self.flags), format!("https://127.0.0.1:{port}"));
        let process = Process::start(&self.folder, "kube-apiserver", &flags.split_whitespace().collect::<Vec<_>>());
        wait_for("a second kube-apiserver", || Request::new("GET", format!("{url}/readyz")).send().status == 200);
        (process, self.kubeconfig(namespace, "admin").replace(&self.url, &url))
    }

    pub fn send(&self, method: &str, path: &str, body: &Value) -> Response {
        let kind = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = Request::new(method, format!("{}/{path}", self.url))
            .with("authorization", "Bearer admin")
            .with("content-type", kind);
        if body.is_null() { request } else { request.body(body.to_string()) }.send()
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        let response = self.send(method, path, body);
        assert!((200..300).contains(&response.status), "{method} {path}: {}", response.text());
        response.json()
    }

    pub fn kubeconfig(&self, namespace: &str, token: &str) -> String {
        use base64::Engine as _;
        let cluster =
            json!({"server": self.url, "certificate-authority-data": base64::prelude::BASE64_STANDARD.encode(&TLS.ca)});
        let config = json!({
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        });
        config.to_string()
    }
}

pub fn api_version(kind: &str) -> &'static str {
    match kind {
        "Application" | "ApplicationSet" | "AppProject" => "argoproj.io/v1alpha1",
        "Role" | "RoleBinding" => "rbac.authorization.k8s.io/v1",
        "ImageUpdater" => "argocd-image-updater.argoproj.io/v1alpha1",
        "Lease" => "coordination.k8s.io/v1",
        _ => "v1",
    }
}

pub fn path(kind: &str, namespace: &str, name: &str) -> String {
    let root = if api_version(kind) == "v1" { "api" } else { "apis" };
    format!("{root}/{}/namespaces/{namespace}/{}s/{name}", api_version(kind), kind.to_lowercase())
        .trim_end_matches('/')
        .to_owned()
}

//! The image, run by Podman as its Deployment says. `tests/image/run` builds it, and names it in `TAGWRIGHT_IMAGE`.

use std::process::Command;

use serde_json::{Value, json};

use crate::deploy::{DEPLOY, install};
use crate::lab::{CLUSTER, Request, TLS, World, chart_files, folder, free_port, reference, sh, values, wait_for};

/// The container shares the tests' network, where the servers listen on loopback.
const RUN: [&str; 6] =
    ["run", "--pull=never", "--network=host", "--log-driver=k8s-file", "--ulimit=nofile=1024", "--ulimit=nproc=1024"];

fn podman() -> Command {
    let mut command = Command::new("podman");
    command.args(["--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=none"]);
    command
}

fn image() -> String {
    std::env::var("TAGWRIGHT_IMAGE").unwrap()
}

/// A running container, by its id.
struct Pod(String);

impl Pod {
    /// Does what the kubelet would with this spec.
    fn start(w: &World, spec: &Value) -> Self {
        let (container, mut command) = (&spec["containers"][0], podman());
        let security = json!({"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}});
        assert_eq!(container["securityContext"], security);
        command.args(RUN).args(["--detach", "--security-opt=no-new-privileges", "--cap-drop=ALL"]);
        command.args(["--read-only", "--read-only-tmpfs=false"]);

        let token = w.token(spec["serviceAccountName"].as_str().unwrap());
        for (name, text) in [("token", &token), ("ca.crt", &TLS.ca), ("namespace", &w.namespace)] {
            w.file(&format!("account/{name}"), text);
        }
        let home = w.home.path().display();
        command.arg(format!("--volume={home}/account:/var/run/secrets/kubernetes.io/serviceaccount:ro"));
        for mount in container["volumeMounts"].as_array().unwrap() {
            let (name, path) = (mount["name"].as_str().unwrap(), mount["mountPath"].as_str().unwrap());
            sh(Command::new("mkdir").args(["-m", "777", name]).current_dir(w.home.path()));
            let mode = if mount["readOnly"] == true { "ro" } else { "rw" };
            command.arg(format!("--volume={home}/{name}:{path}:{mode}"));
        }
        for variable in container["env"].as_array().unwrap() {
            assert_eq!(variable["valueFrom"]["fieldRef"]["fieldPath"], "metadata.namespace");
            command.arg(format!("--env={}={}", variable["name"].as_str().unwrap(), w.namespace));
        }
        let port = CLUSTER.url.rsplit(':').next().unwrap();
        command.args(["--env=KUBERNETES_SERVICE_HOST=127.0.0.1", &format!("--env=KUBERNETES_SERVICE_PORT={port}")]);
        command.arg(image()).args(container["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
        Self(sh(&mut command).trim().to_owned())
    }

    fn log(&self) -> String {
        String::from_utf8(podman().args(["logs", &self.0]).output().unwrap().stderr).unwrap()
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        println!("{}", self.log());
        let _ = podman().args(["rm", "--force", &self.0]).output();
    }
}

fn get(port: u16, path: &str) -> crate::lab::Response {
    Request::new("GET", format!("http://127.0.0.1:{port}{path}")).send()
}

#[test]
#[ignore = "needs the image"]
fn as_its_deployment_it_makes_proved_updates_over_https_and_ssh() {
    let (mut w, port) = (World::new(), free_port());
    let (_sshd, web) = (w.sshd(port, 0.0, ""), w.image("web", &["1.0.0", "1.2.0"]));
    w.create("ConfigMap", "argocd-tls-certs-cm", &json!({"data": {"127.0.0.1": TLS.ca}}));

    // No status says that the files give what runs, so each write takes a render.
    let (chart, old) = (chart_files("chart"), values(&web, "1.0.0"));
    let mut files: Vec<_> = chart.iter().map(|(path, text)| (&**path, &**text)).collect();
    files.push(("shop.yaml", &old));
    let over_https = w.repo("shop", &files);
    let mut source = folder(&over_https, "chart");
    source["helm"] = json!({"valueFiles": ["$values/shop.yaml"]});
    let sources = json!([source, reference(&over_https)]);
    w.create("Application", "shop", &w.manifest("shop", &sources, &web, &[("write-back-target", "helmvalues")]));

    let kustomization = format!("resources: [pod.yaml]\nimages:\n- {{name: '{web}', newTag: 1.0.0}}\n");
    let pod = format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {{containers: [{{name: c, image: '{web}'}}]}}}}"
    );
    let over_ssh = w.repo_over_ssh("blog", port, &[("app/kustomization.yaml", &kustomization), ("app/pod.yaml", &pod)]);
    let blog = w.manifest("blog", &folder(&over_ssh, "app"), &web, &[("write-back-target", "kustomization")]);
    w.create("Application", "blog", &blog);

    let manifests = sh(Command::new("kustomize").args(["build", DEPLOY]));
    install(&mut w, &manifests, "tagwright");
    let deployment = format!("apis/apps/v1/namespaces/{}/deployments/tagwright", w.namespace);
    let pod = Pod::start(&w, &CLUSTER.call("GET", &deployment, &Value::Null)["spec"]["template"]["spec"]);
    wait_for("a cycle", || {
        pod.log().contains("Processing results") && get(8090, "/api/report").text().contains("shop")
    });

    let report = get(8090, "/api/report").json();
    let ends: Vec<_> =
        report["results"].as_array().unwrap().iter().map(|result| (&result["outcome"], &result["proof"])).collect();
    assert_eq!(ends, [(&json!("updated"), &json!("render")); 2], "{report:#}");
    assert_eq!(over_https.read("shop.yaml"), values(&web, "1.2.0"));
    assert_eq!(over_ssh.read("app/kustomization.yaml"), kustomization.replace("1.0.0", "1.2.0"));
    assert_eq!([get(8080, "/healthz").status, get(8080, "/readyz").status, get(8081, "/metrics").status], [200; 3]);
    assert!(w.get("Lease", "tagwright")["spec"]["holderIdentity"].is_string());
    assert!(!pod.log().contains("WARN") && !pod.log().contains("ERROR"));

    sh(podman().args(["stop", "--time=15", &pod.0]));
    assert_eq!(sh(podman().args(["inspect", "--format={{.State.ExitCode}}", &pod.0])), "0\n");
}

#[test]
#[ignore = "needs the image"]
fn it_has_a_shell_ca_roots_the_manual_and_the_incumbents_paths() {
    let script = "test $(id -u) = 1000 && ! touch /app/file && test -s /etc/ssl/certs/ca-certificates.crt \
        && test -s docs/troubleshooting.md && helm version && kustomize version \
        && /usr/local/bin/argocd-image-updater version && /manager version && tagwright demo";
    let mut command = podman();
    command.args(RUN).args(["--rm", "--read-only", "--entrypoint=sh", &image(), "-c", script]);
    assert!(sh(&mut command).contains("+  tag:"));
}

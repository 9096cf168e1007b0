//! One test's slice of the lab, and the program under test.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::cluster::{CLUSTER, api_version, path};
use super::registry::Registry;
use super::server::TLS;
use super::{PASSWORD, Repo, USER};

pub const PREFIX: &str = "argocd-image-updater.argoproj.io/";

/// Part of every secret that a test makes up. No run may ever print it.
pub const PLANTED: &str = "planted-5f3a";

pub fn values(image: &str, tag: &str) -> String {
    format!("image:\n  repository: {image}\n  tag: {tag}\n")
}

/// A chart that shows its image, and every other value that it is given.
pub fn chart_files(folder: &str) -> [(String, String); 3] {
    let template = "kind: Pod\napiVersion: v1\nmetadata: {name: p}\nspec:\n  containers:\n  - image: {{ .Values.image.repository }}:{{ .Values.image.tag }}\n\
        rest: {{ omit .Values \"image\" | toJson }}\nrestOfImage: {{ omit .Values.image \"tag\" | toJson }}\n";
    [
        ("Chart.yaml", "{apiVersion: v2, name: service, version: 1.0.0}".into()),
        ("values.yaml", values("unset", "unset")),
        ("templates/pod.yaml", template.into()),
    ]
    .map(|(name, text)| (format!("{folder}/{name}"), text))
}

/// A source from a chart repository, which nothing ever contacts.
pub fn chart(helm: &Value) -> Value {
    json!({"repoURL": "https://127.0.0.1:1/charts", "chart": "service", "targetRevision": "1.0.0", "helm": helm})
}

pub fn reference(repo: &Repo) -> Value {
    json!({"repoURL": repo.url, "targetRevision": "main", "ref": "values"})
}

pub fn folder(repo: &Repo, path: &str) -> Value {
    json!({"repoURL": repo.url, "targetRevision": "main", "path": path})
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn report(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Each result as `name outcome code`, joined by commas.
    pub fn summary(&self) -> String {
        let line = |result: &Value| {
            let field = |key: &str| result[key].as_str().unwrap().to_owned();
            format!("{} {} {}", field("application").rsplit('/').next().unwrap(), field("outcome"), field("code"))
        };
        self.report()["results"].as_array().unwrap().iter().map(line).collect::<Vec<_>>().join(", ")
    }

    #[track_caller]
    pub fn ends(self, summary: &str) -> Self {
        assert_eq!((self.summary().as_str(), self.code), (summary, i32::from(summary.contains(" failed "))));
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stdout.contains(words) || self.stderr.contains(words), "nothing says {words:?}");
        self
    }
}

pub struct World {
    /// Also Argo CD's namespace.
    pub namespace: String,
    pub home: tempfile::TempDir,
    pub registry: Registry,
    pub env: BTreeMap<String, String>,
}

impl World {
    /// As in CI: no cluster.
    pub fn without_cluster() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let (namespace, home) = (format!("test{}", NEXT.fetch_add(1, Ordering::Relaxed)), tempfile::tempdir().unwrap());
        let mut world = Self { namespace, home, registry: Registry::start(), env: BTreeMap::new() };
        let (home, ca) = (world.home.path().display().to_string(), world.file("ca.pem", &TLS.ca).display().to_string());
        // Should a test ever name a host that is not ours, the request ends at a closed port on loopback.
        let fence = [
            ("HTTPS_PROXY", "http://127.0.0.1:1".into()),
            ("HTTP_PROXY", "http://127.0.0.1:1".into()),
            ("NO_PROXY", "127.0.0.1,localhost".into()),
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://127.0.0.1:1".into()),
            ("GCE_METADATA_HOST", "127.0.0.1:1".into()),
        ];
        let env =
            [("PATH", std::env::var("PATH").unwrap()), ("HOME", home.clone()), ("TMPDIR", home), ("SSL_CERT_FILE", ca)];
        world.env.extend(env.into_iter().chain(fence).map(|(name, value)| (name.to_owned(), value)));
        world
    }

    /// With a namespace, a project that permits everything, and a kubeconfig.
    pub fn new() -> Self {
        let mut world = Self::without_cluster();
        Self::add_namespace(&world.namespace);
        world.create("AppProject", "default", &json!({"spec": {"sourceRepos": ["*"], "sourceNamespaces": ["*"]}}));
        let kubeconfig = world.file("kubeconfig", &CLUSTER.kubeconfig(&world.namespace, "admin"));
        world.env.insert("KUBECONFIG".into(), kubeconfig.display().to_string());
        world
    }

    pub fn file(&self, name: &str, text: &str) -> PathBuf {
        let path = self.home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.path().join(name)).unwrap()
    }

    /// Pushes one image under `tags`, and gives its name.
    pub fn image(&self, name: &str, tags: &[&str]) -> String {
        self.push(name, tags, "2024-01-01T00:00:00Z", &[]);
        format!("{}/{}/{name}", self.registry.host(), self.namespace)
    }

    /// Gives the digest.
    pub fn push(&self, name: &str, tags: &[&str], created: &str, platforms: &[&str]) -> String {
        Registry::push(&format!("{}/{name}", self.namespace), tags, created, platforms)
    }

    /// With a cluster, Argo CD gets a Secret for it.
    pub fn repo(&self, name: &str, files: &[(&str, &str)]) -> Repo {
        let repo = Repo::create(self.home.path().join(format!("{name}.git")), files);
        if self.env.contains_key("KUBECONFIG") {
            self.secret(name, Some("repository"), &json!({"url": repo.url, "username": USER, "password": PASSWORD}));
        }
        repo
    }

    pub fn add_namespace(name: &str) {
        CLUSTER.call("POST", "api/v1/namespaces", &json!({"metadata": {"name": name}}));
    }

    pub fn create(&self, kind: &str, name: &str, fields: &Value) {
        let mut object = json!({"apiVersion": api_version(kind), "kind": kind, "metadata": {"name": name, "namespace": self.namespace}});
        json_patch::merge(&mut object, fields);
        CLUSTER.call("POST", &path(kind, object["metadata"]["namespace"].as_str().unwrap(), ""), &object);
    }

    /// Creates any object, strictly: an unknown field or a warning fails.
    pub fn apply(object: &Value) {
        let (kind, version) = (object["kind"].as_str().unwrap(), object["apiVersion"].as_str().unwrap());
        let namespace = object["metadata"]["namespace"].as_str().filter(|_| !kind.starts_with("Cluster"));
        let scope = namespace.map(|name| format!("namespaces/{name}/")).unwrap_or_default();
        let path = format!(
            "{}/{version}/{scope}{}s?fieldValidation=Strict",
            if version == "v1" { "api" } else { "apis" },
            kind.to_lowercase()
        );
        let response = CLUSTER.send("POST", &path, object);
        assert_eq!((response.status, response.header("warning")), (201, ""), "{}", response.text());
    }

    pub fn label_namespace(&self, labels: &Value) {
        CLUSTER.call(
            "PATCH",
            &format!("api/v1/namespaces/{}", self.namespace),
            &json!({"metadata": {"labels": labels}}),
        );
    }

    /// Labels an Application `test=<namespace>`, for a daemon that sees the other tests' too.
    pub fn only_ours(&self, name: &str) {
        self.patch("Application", name, &json!({"metadata": {"labels": {"test": self.namespace}}}));
    }

    pub fn token(&self, account: &str) -> String {
        let answer =
            CLUSTER.call("POST", &format!("{}/token", path("ServiceAccount", &self.namespace, account)), &json!({}));
        answer["status"]["token"].as_str().unwrap().to_owned()
    }

    /// From now on the program runs as this ServiceAccount.
    pub fn act_as(&self, account: &str) {
        self.file("kubeconfig", &CLUSTER.kubeconfig(&self.namespace, &self.token(account)));
        super::wait_for("its rights", || self.may(account, "list", "applications", &self.namespace));
    }

    /// From now on the program talks to an API server that lives as long as the result.
    pub fn own_api_server(&self, port: u16) -> super::Process {
        let (server, kubeconfig) = CLUSTER.second_server(port, &self.namespace);
        self.file("kubeconfig", &kubeconfig);
        server
    }

    pub fn may(&self, account: &str, verb: &str, resource: &str, namespace: &str) -> bool {
        let attributes = json!({"verb": verb, "group": if resource == "applications" { "argoproj.io" } else { "" }, "resource": resource, "namespace": namespace});
        let question = json!({"spec": {"user": format!("system:serviceaccount:{}:{account}", self.namespace), "resourceAttributes": attributes}});
        CLUSTER.call("POST", "apis/authorization.k8s.io/v1/subjectaccessreviews", &question)["status"]["allowed"]
            == true
    }

    pub fn secret(&self, name: &str, kind: Option<&str>, data: &Value) {
        self.create(
            "Secret",
            name,
            &json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": kind}}, "stringData": data}),
        );
    }

    /// With no name, the list.
    pub fn get(&self, kind: &str, name: &str) -> Value {
        CLUSTER.call("GET", &path(kind, &self.namespace, name), &Value::Null)
    }

    pub fn patch(&self, kind: &str, name: &str, change: &Value) {
        CLUSTER.call("PATCH", &path(kind, &self.namespace, name), change);
    }

    pub fn delete(&self, kind: &str, name: &str) {
        CLUSTER.call("DELETE", &path(kind, &self.namespace, name), &Value::Null);
    }

    /// An Application that tracks `image` as `web` under the method `git`, unless `annotations` say otherwise.
    pub fn manifest(&self, name: &str, sources: &Value, image: &str, annotations: &[(&str, &str)]) -> Value {
        let list = format!("web={image}");
        let annotations = [("image-list", list.as_str()), ("write-back-method", "git")]
            .into_iter()
            .chain(annotations.iter().copied());
        let annotations: Value = annotations.map(|(key, value)| (format!("{PREFIX}{key}"), value)).collect();
        json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "Application",
            "metadata": {"name": name, "namespace": self.namespace, "annotations": annotations},
            "spec": {"project": "default", if sources.is_array() { "sources" } else { "source" }: sources},
        })
    }

    /// An Application with just these annotations, and no status.
    pub fn annotated(&self, name: &str, sources: &Value, annotations: &[(&str, &str)]) -> Value {
        let mut app = self.manifest(name, sources, "", &[]);
        app["metadata"]["annotations"] =
            annotations.iter().map(|(key, value)| (format!("{PREFIX}{key}"), *value)).collect();
        app
    }

    /// Creates it.
    pub fn add(&self, name: &str, sources: &Value, annotations: &[(&str, &str)]) {
        self.create("Application", name, &self.annotated(name, sources, annotations));
    }

    /// Creates it, with its image running as 1.0.0.
    pub fn app(&self, name: &str, sources: &Value, image: &str, annotations: &[(&str, &str)]) {
        let mut app = self.manifest(name, sources, image, annotations);
        app["status"] = json!({"summary": {"images": [format!("{image}:1.0.0")]}});
        self.create("Application", name, &app);
    }

    /// The commonest shape: a chart from a chart repository, with `<name>.yaml` of `repo` behind `$values`.
    pub fn ref_app(&self, name: &str, repo: &Repo, image: &str, annotations: &[(&str, &str)]) {
        self.app(
            name,
            &json!([chart(&json!({"valueFiles": [format!("$values/{name}.yaml")]})), reference(repo)]),
            image,
            annotations,
        );
    }

    /// The Application `shop` in that shape, at 1.0.0 while the registry also has 1.2.0. Gives its repository and image.
    pub fn shop(&self, annotations: &[(&str, &str)]) -> (Repo, String) {
        let web = self.image("web", &["1.0.0", "1.2.0"]);
        let repo = self.repo("config", &[("shop.yaml", &values(&web, "1.0.0"))]);
        self.ref_app("shop", &repo, &web, annotations);
        (repo, web)
    }

    /// The Application `shop` in a manifest, under the method `argocd`, at 1.0.0. [`Self::dry`] runs it.
    pub fn shop_in_a_file(&self, image: &str, annotations: &[(&str, &str)]) {
        let source = chart(&json!({"parameters": [{"name": "image.tag", "value": "1.0.0"}]}));
        let annotations = [&[("write-back-method", "argocd")], annotations].concat();
        self.file("shop.json", &format!("{:#}", self.manifest("shop", &source, image, &annotations)));
    }

    pub fn dry(&self) -> Run {
        self.once(&["--file", "shop.json", "--dry-run"])
    }

    /// Lists this test's registry in registries.conf, with more `keys` in flow style.
    pub fn configure(&self, keys: &str) {
        let host = self.registry.host();
        self.file(
            "registries.conf",
            &format!("registries:\n- {{name: r, prefix: '{host}', api_url: 'https://{host}', {keys}}}\n"),
        );
    }

    pub fn set(&mut self, variables: &[(&str, &str)]) {
        self.env.extend(variables.iter().map(|&(name, value)| (name.into(), value.into())));
    }

    pub fn script(&self, name: &str, body: &str) -> String {
        let path = self.file(name, &format!("#!/bin/sh\n{body}\n"));
        super::sh(Command::new("chmod").arg("+x").arg(&path));
        path.display().to_string()
    }

    pub fn render(app: &Value, repo: &Repo) -> Result<String, String> {
        super::render::render(app, repo)
    }

    /// `TAGWRIGHT` may name another build, such as a released one.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(std::env::var_os("TAGWRIGHT").unwrap_or(env!("CARGO_BIN_EXE_tagwright").into()));
        command.args(arguments).env_clear().envs(&self.env).current_dir(self.home.path());
        command
    }

    pub fn call(&self, arguments: &[&str]) -> Run {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        println!("{stdout}{stderr}");
        for unwanted in ["panicked", PASSWORD, PLANTED] {
            assert!(!stdout.contains(unwanted) && !stderr.contains(unwanted), "it printed {unwanted}");
        }
        Run { code: output.status.code().unwrap(), stdout, stderr }
    }

    /// One cycle for this test's Applications, with the report as JSON.
    pub fn once(&self, flags: &[&str]) -> Run {
        let fixed = ["run", "--once", "-o", "json", "--loglevel", "trace", "--registries-conf-path", "registries.conf"];
        self.call(
            &[&fixed, &["--argocd-namespace", &self.namespace, "--application-namespace", &self.namespace][..], flags]
                .concat(),
        )
    }
}

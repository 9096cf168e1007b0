//! A host of chart repositories, and charts to put there.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Command;
use std::sync::{Arc, Mutex};

use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Registry, Request, Response, Server, World, basic, sh};

pub fn pack(files: &[(impl AsRef<str>, String)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, name.as_ref(), text.as_bytes()).unwrap();
    }
    gzip(&tar.into_inner().unwrap())
}

/// It renders the image of its values, and its own name and version. `more` are laid over its files.
pub fn chart_archive(name: &str, version: &str, more: &[(&str, &str)]) -> Vec<u8> {
    let pod = "kind: Pod\napiVersion: v1\nmetadata: {name: '{{ lower .Chart.Name }}', labels: {at: '{{ .Chart.Name }}-{{ .Chart.Version }}'}}\n\
        spec:\n  containers:\n  - image: {{ .Values.image.repository }}:{{ .Values.image.tag }}\n";
    let head = format!("{{apiVersion: v2, name: {name}, version: '{version}', appVersion: 'app-{version}'}}");
    let own =
        [("Chart.yaml", &*head), ("values.yaml", "image: {repository: own, tag: own}"), ("templates/pod.yaml", pod)];
    let files: BTreeMap<_, _> =
        own.iter().chain(more).map(|(path, text)| (format!("{name}/{path}"), (*text).to_owned())).collect();
    pack(&Vec::from_iter(files))
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A host of files, with `ETag`s.
pub struct Host {
    pub server: Server,
    pub files: Arc<Mutex<BTreeMap<String, Response>>>,
    /// Each request's path, its `Authorization` and the status of its answer.
    pub requests: Arc<Mutex<Vec<(String, String, u16)>>>,
}

impl Host {
    /// With a password, it answers only to `reader`.
    pub fn start(password: Option<&'static str>) -> Self {
        let (files, requests) = (Arc::<Mutex<BTreeMap<String, Response>>>::default(), Arc::<Mutex<Vec<_>>>::default());
        let (served, log) = (files.clone(), requests.clone());
        let server = Server::start(move |request: Request| {
            let mut response = served.lock().unwrap().get(&request.path).cloned().unwrap_or(Response::new(404, ""));
            let etag = response.header("etag").to_owned();
            if password.is_some_and(|password| request.header("authorization") != basic("reader", password)) {
                response = Response::new(401, "");
            } else if response.status == 200 && request.header("if-none-match") == etag {
                response = Response::new(304, "").with("etag", &etag);
            }
            let login = request.header("authorization").to_owned();
            log.lock().unwrap().push((request.path, login, response.status));
            response
        });
        Self { server, files, requests }
    }

    pub fn url(&self) -> String {
        format!("https://{}/charts", self.server.host)
    }

    pub fn put(&self, path: &str, response: Response) {
        let etag = format!("\"{}\"", hex::encode(Sha256::digest(&response.body)));
        self.files.lock().unwrap().insert(path.into(), response.with("etag", &etag));
    }

    pub fn count(&self, path: &str, status: u16) -> usize {
        self.requests.lock().unwrap().iter().filter(|request| request.0 == path && request.2 == status).count()
    }

    /// Whether each request so far came with a login.
    pub fn logins(&self) -> Vec<bool> {
        self.requests.lock().unwrap().iter().map(|request| !request.1.is_empty()).collect()
    }
}

/// A repository whose index follows what is added. Its index is JSON.
pub struct ChartRepo {
    pub host: Host,
    pub url: String,
    entries: Mutex<Value>,
}

impl ChartRepo {
    /// With these versions of the chart `edge`.
    pub fn with(versions: &[&str]) -> Self {
        let host = Host::start(None);
        let repository = Self { url: host.url(), host, entries: Mutex::new(json!({})) };
        repository.add("edge", versions);
        repository
    }

    pub fn add(&self, name: &str, versions: &[&str]) {
        for version in versions {
            self.publish(name, version, &[], &json!({}));
        }
    }

    /// `fields` go into its entry of the index.
    pub fn publish(&self, name: &str, version: &str, files: &[(&str, &str)], fields: &Value) {
        let file = format!("{name}-{version}.tgz");
        self.host.put(&format!("/charts/{file}"), Response::new(200, chart_archive(name, version, files)));
        let mut entry = json!({"apiVersion": "v2", "name": name, "version": version, "appVersion": format!("app-{version}"), "urls": [file]});
        json_patch::merge(&mut entry, fields);
        let entries = &mut *self.entries.lock().unwrap();
        let others = entries[name].as_array().into_iter().flatten().filter(|other| other["version"] != version);
        entries[name] = others.cloned().chain([entry]).collect();
        self.host.put("/charts/index.yaml", Response::of(&json!({"apiVersion": "v1", "entries": entries})));
    }

    pub fn source(&self, version: &str) -> Value {
        json!({"repoURL": self.url, "chart": "edge", "targetRevision": version})
    }
}

impl World {
    /// Pushes archives to the registry. Gives their repository, without a scheme.
    pub fn push_charts(&self, archives: impl Iterator<Item = Vec<u8>>) -> String {
        let to = format!("{}/{}/charts", Registry::inner().replace("http:", "oci:"), self.namespace);
        for archive in archives {
            let file = self.file("pushed.tgz", "");
            std::fs::write(&file, archive).unwrap();
            sh(Command::new("helm").env_clear().envs(&self.env).arg("push").arg(file).args([&to, "--plain-http"]));
        }
        format!("{}/{}/charts", self.registry.host(), self.namespace)
    }
}

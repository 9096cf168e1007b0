//! A real Distribution registry, behind a gate that counts requests and can answer in its place.

use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::process::{Process, free_port, wait_for};
use super::server::{Request, Response, Server};

static DISTRIBUTION: LazyLock<(String, [Process; 2])> = LazyLock::new(|| {
    let ((folder, janitor), address) = (Process::folder(), format!("127.0.0.1:{}", free_port()));
    let config = json!({"version": "0.1", "log": {"level": "error", "accesslog": {"disabled": true}}, "storage": {"inmemory": {}}, "http": {"addr": address}});
    std::fs::write(folder.join("config.yml"), config.to_string()).unwrap();
    let process = Process::start(&folder, "docker-registry", &["serve", "config.yml"]);
    wait_for("the registry", || Request::new("GET", format!("http://{address}/v2/")).send().status == 200);
    (format!("http://{address}"), [process, janitor])
});

type Fault = Arc<dyn Fn(&Request) -> Option<Response> + Send + Sync>;

pub struct Registry {
    server: Server,
    requests: Arc<Mutex<Vec<String>>>,
    fault: Arc<Mutex<Option<Fault>>>,
}

impl Registry {
    pub fn start() -> Self {
        let (requests, fault) = (Arc::<Mutex<Vec<String>>>::default(), Arc::<Mutex<Option<Fault>>>::default());
        let (log, current) = (requests.clone(), fault.clone());
        let server = Server::start(move |request| {
            log.lock().unwrap().push(format!("{} {}", request.method, request.path));
            let fault = current.lock().unwrap().clone();
            fault.and_then(|fault| fault(&request)).unwrap_or_else(|| Self::forward(&request))
        });
        Self { server, requests, fault }
    }

    pub fn host(&self) -> &str {
        &self.server.host
    }

    /// The real registry's own address, over plain HTTP.
    pub fn inner() -> &'static str {
        &DISTRIBUTION.0
    }

    /// What the real registry answers.
    pub fn forward(request: &Request) -> Response {
        let path = request.path.split('?').next().unwrap();
        Request::new(&request.method, format!("{}{path}", DISTRIBUTION.0))
            .with("accept", request.header("accept"))
            .send()
    }

    /// From now on, `fault` may answer in the registry's place.
    pub fn intercept(&self, fault: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) {
        *self.fault.lock().unwrap() = Some(Arc::new(fault));
    }

    /// From now on it answers only to this login.
    pub fn require(&self, user: &str, password: &str) {
        let wanted = super::basic(user, password);
        self.intercept(move |request| {
            (request.header("authorization") != wanted)
                .then(|| Response::new(401, "").with("www-authenticate", "Basic"))
        });
    }

    /// The requests so far whose method and path contain all of `words`.
    pub fn count(&self, words: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|line| words.split(' ').all(|word| line.contains(word))).count()
    }

    /// Pushes one image under all `tags`, and gives its digest. With `platforms` it is an index.
    pub fn push(name: &str, tags: &[&str], created: &str, platforms: &[&str]) -> String {
        let image = |platform: &str| {
            let (os, architecture) = platform.split_once('/').unwrap();
            let config = json!({"os": os, "architecture": architecture, "created": created, "config": {"Labels": {"org.opencontainers.image.source": "https://git.example/source"}}, "rootfs": {"type": "layers", "diff_ids": []}});
            json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "layers": [], "config": Self::put_blob(name, &config)})
        };
        let entry = |platform: &&str| {
            let (mut descriptor, (os, architecture)) =
                (Self::put_manifest(name, None, &image(platform)), platform.split_once('/').unwrap());
            descriptor["platform"] = json!({"os": os, "architecture": architecture});
            descriptor
        };
        let document = if platforms.is_empty() {
            image(if cfg!(target_arch = "aarch64") { "linux/arm64" } else { "linux/amd64" })
        } else {
            json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": platforms.iter().map(entry).collect::<Vec<_>>()})
        };
        for tag in tags {
            Self::put_manifest(name, Some(tag), &document);
        }
        digest(&document)
    }

    /// Gives its descriptor, as a configuration.
    pub fn put_blob(name: &str, document: &Value) -> Value {
        let upload = Request::new("POST", format!("{}/v2/{name}/blobs/uploads/", DISTRIBUTION.0)).send();
        put(
            &format!("{}&digest={}", upload.header("location"), digest(document)),
            "application/vnd.oci.image.config.v1+json",
            document,
        )
    }

    /// Gives its descriptor.
    pub fn put_manifest(name: &str, tag: Option<&str>, document: &Value) -> Value {
        let url = format!("{}/v2/{name}/manifests/{}", DISTRIBUTION.0, tag.unwrap_or(&digest(document)));
        put(&url, document["mediaType"].as_str().unwrap(), document)
    }

    /// The manifest under a tag or a digest.
    pub fn stored(name: &str, reference: &str) -> Value {
        let accept = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json";
        Request::new("GET", format!("{}/v2/{name}/manifests/{reference}", DISTRIBUTION.0))
            .with("accept", accept)
            .send()
            .json()
    }
}

fn digest(document: &Value) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(document.to_string())))
}

fn put(url: &str, kind: &str, document: &Value) -> Value {
    let response = Request::new("PUT", url).with("content-type", kind).body(document.to_string()).send();
    assert_eq!(response.status, 201, "{}", response.text());
    json!({"mediaType": kind, "digest": digest(document), "size": document.to_string().len()})
}

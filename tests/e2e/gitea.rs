//! A real Gitea, as git host and as registry.

use std::process::Command;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::lab::{PLANTED, PREFIX, Process, Request, TLS, World, basic, chart, free_port, sh, values, wait_for};

/// Its queue of pushes is off: from there a deleted branch would close, seconds later, the next step's pull request.
pub fn start(w: &World, port: u16) -> Process {
    let home = w.home.path().display();
    w.file("tls.crt", &TLS.certificate);
    w.file("tls.key", &TLS.key);
    w.file(
        "app.ini",
        &format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\nWORK_PATH = {home}/gitea\n\
         [server]\nPROTOCOL = https\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = https://127.0.0.1:{port}/\n\
         CERT_FILE = {home}/tls.crt\nKEY_FILE = {home}/tls.key\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
         [database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n\
         [queue.push_update]\nTYPE = immediate\n"
        ),
    );
    let config = format!("--config={home}/app.ini");
    let user = [
        "admin",
        "user",
        "create",
        "--username=bot",
        "--email=bot@example.com",
        "--must-change-password=false",
        "--password",
        PLANTED,
    ];
    for arguments in [&["migrate"][..], &user] {
        sh(Command::new("gitea").arg(&config).args(arguments).env("HOME", w.home.path()).current_dir(w.home.path()));
    }
    let process = Process::start(w.home.path(), "env", &[&format!("HOME={home}"), "gitea", &config, "web"]);
    wait_for("Gitea", || Request::new("GET", format!("https://127.0.0.1:{port}/api/healthz")).send().status == 200);
    process
}

pub fn call_api(port: u16, method: &str, path: &str, body: &Value) -> Value {
    let request = Request::new(method, format!("https://127.0.0.1:{port}/api/v1/{path}"));
    let request = request.with("authorization", &basic("bot", PLANTED)).with("content-type", "application/json");
    let response = request.body(body.to_string()).send();
    assert!((200..300).contains(&response.status), "{path}: {}", response.text());
    response.json()
}

#[test]
#[ignore = "needs the servers"]
fn gitea_serves_as_git_host_and_registry_and_takes_pull_requests() {
    let (w, port) = (World::new(), free_port());
    let (_gitea, host) = (start(&w, port), format!("127.0.0.1:{port}"));
    let call = |method: &str, path: &str, body: &Value| {
        let request =
            Request::new(method, format!("https://{host}/{path}")).with("authorization", &basic("bot", PLANTED));
        let response = request
            .with("content-type", body["mediaType"].as_str().unwrap_or("application/json"))
            .body(body.to_string())
            .send();
        assert!((200..300).contains(&response.status), "{path}: {}", response.text());
        response.text()
    };
    let publish = |tag: &str, created: &str| {
        let config = json!({"os": "linux", "architecture": "amd64", "created": created});
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(config.to_string())));
        call("POST", &format!("v2/bot/web/blobs/uploads?digest={digest}"), &config);
        let config = json!({"mediaType": "application/vnd.oci.image.config.v1+json", "digest": digest, "size": config.to_string().len()});
        let manifest = json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "config": config, "layers": []});
        call("PUT", &format!("v2/bot/web/manifests/{tag}"), &manifest);
    };
    publish("1.0.0", "2024-01-01T00:00:00Z");
    publish("1.2.0", "2024-02-01T00:00:00Z");
    let (web, url, api) =
        (format!("{host}/bot/web"), format!("https://{host}/bot/config.git"), "api/v1/repos/bot/config");
    call(
        "POST",
        "api/v1/user/repos",
        &json!({"name": "config", "private": true, "auto_init": true, "default_branch": "main"}),
    );
    call(
        "POST",
        &format!("{api}/contents/shop.yaml"),
        &json!({"content": BASE64_STANDARD.encode(values(&web, "1.0.0"))}),
    );

    w.secret("gitea", Some("repo-creds"), &json!({"url": format!("https://{host}/bot"), "username": "bot", "password": PLANTED, "login": format!("bot:{PLANTED}")}));
    let sources = json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), {"repoURL": url, "ref": "values"}]);
    let login = format!("secret:{}/gitea#login", w.namespace);
    w.app(
        "shop",
        &sources,
        &web,
        &[("pull-secret", &login), ("update-strategy", "newest-build"), ("platforms", "linux/amd64")],
    );
    w.once(&[]).ends("shop updated newer-tag");
    assert_eq!(call("GET", &format!("{api}/raw/shop.yaml"), &Value::Null), values(&web, "1.2.0"));

    publish("1.3.0", "2024-03-01T00:00:00Z");
    call("POST", &format!("{api}/branch_protections"), &json!({"rule_name": "main"}));
    w.once(&[]).ends("shop failed push-refused").says("protected branch");

    let annotate = |key: &str, value: &str| {
        w.patch("Application", "shop", &json!({"metadata": {"annotations": {format!("{PREFIX}{key}"): value}}}))
    };
    let get = |path: &str| serde_json::from_str::<Value>(&call("GET", &format!("{api}/{path}"), &Value::Null)).unwrap();
    let states = || {
        get("pulls?state=all&sort=oldest")
            .as_array()
            .unwrap()
            .iter()
            .map(|pull| pull["state"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    call("POST", &format!("{api}/labels"), &json!({"name": "images", "color": "#000000"}));
    annotate("pull-request", "gitea");
    annotate("pull-request-labels", "images");
    w.once(&[]).ends("shop pending newer-tag").says("bot/config/pulls/1");
    w.once(&[]).ends("shop pending not-merged");
    publish("1.4.0", "2024-04-01T00:00:00Z");
    w.once(&[]).ends("shop pending newer-tag");
    let pull = get("pulls/1");
    assert!(
        pull["body"].as_str().unwrap().contains("`1.4.0`<br>`sha256:") && pull["labels"][0]["name"] == "images",
        "{pull}"
    );

    call("PATCH", &format!("{api}/pulls/1"), &json!({"state": "closed"}));
    call("DELETE", &format!("{api}/branches/{}", pull["head"]["ref"].as_str().unwrap()), &Value::Null);
    w.once(&[]).ends("shop held declined");
    publish("1.5.0", "2024-05-01T00:00:00Z");
    w.once(&[]).ends("shop pending newer-tag");
    annotate("ignore-tags", "1.3.0, 1.4.0, 1.5.0");
    w.once(&[]).ends("shop current up-to-date");
    assert_eq!((states(), get("branches").as_array().unwrap().len()), (vec!["closed".to_owned(); 2], 1));

    annotate("ignore-tags", "");
    w.once(&[]).ends("shop pending newer-tag");
    let merge = Request::new("POST", format!("https://{host}/{api}/pulls/3/merge"))
        .with("authorization", &basic("bot", PLANTED));
    let merge = merge.with("content-type", "application/json").body(r#"{"do": "squash"}"#);
    wait_for("the merge", || merge.clone().send().status == 200);
    w.once(&[]).ends("shop current up-to-date");
    publish("1.6.0", "2024-06-01T00:00:00Z");
    w.once(&[]).ends("shop pending newer-tag");
    assert_eq!(
        (states(), get("pulls/4/commits").as_array().unwrap().len()),
        (["closed", "closed", "closed", "open"].map(String::from).into(), 1)
    );
}

#[test]
#[ignore = "needs the servers"]
fn a_renamed_repository_takes_pull_requests_and_a_label_is_set_once_it_exists() {
    let (w, port) = (World::new(), free_port());
    let (_gitea, web) = (start(&w, port), w.image("web", &["1.0.0", "1.2.0"]));
    let call = |method: &str, path: &str, body: Value| call_api(port, method, path, &body);
    let repo = json!({"name": "old", "private": true, "auto_init": true, "default_branch": "main"});
    let url = call("POST", "user/repos", repo)["clone_url"].take();
    let content = BASE64_STANDARD.encode(values(&web, "1.0.0"));
    call("POST", "repos/bot/old/contents/shop.yaml", json!({"content": content}));
    call("POST", "repos/bot/old/labels", json!({"name": "images", "color": "#000000"}));
    call("PATCH", "repos/bot/old", json!({"name": "new"}));
    w.secret("gitea", Some("repository"), &json!({"url": url, "username": "bot", "password": PLANTED}));
    let sources = json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), {"repoURL": url, "ref": "values"}]);
    w.app("shop", &sources, &web, &[("pull-request", "gitea"), ("pull-request-labels", "images, later")]);
    w.once(&[]).ends("shop pending newer-tag").says("did not set the label `later` on").says("bot/new/pulls/1");

    call("POST", "repos/bot/new/labels", json!({"name": "later", "color": "#000000"}));
    w.once(&[]).ends("shop pending not-merged");
    w.image("web", &["1.3.0"]);
    w.once(&[]).ends("shop pending newer-tag");
    let pull = call("GET", "repos/bot/new/pulls/1", Value::Null);
    let body = pull["body"].as_str().unwrap();
    assert!(body.contains("`1.3.0`") && body.contains("labelled: images later -->"), "{body}");
    assert_eq!(pull["labels"].as_array().unwrap().len(), 2);
}

//! Chromium, driven through ChromeDriver's WebDriver interface.

use std::os::unix::fs::MetadataExt;

use base64::Engine as _;
use serde_json::{Value, json};

use super::process::{Process, free_port, wait_for};
use super::server::Request;

pub struct Browser {
    session: String,
    _driver: Process,
    _folder: tempfile::TempDir,
}

impl Browser {
    pub const TAB: &str = "\u{e004}";
    pub const ENTER: &str = "\u{e007}";

    pub fn start() -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let driver = Process::start(folder.path(), "chromedriver", &[format!("--port={port}")]);
        let root = format!("http://127.0.0.1:{port}");
        wait_for("ChromeDriver", || Request::new("GET", format!("{root}/status")).send().status == 200);
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // Its sandbox does not start as root.
        if folder.path().metadata().unwrap().uid() == 0 {
            flags.push("--no-sandbox");
        }
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL"}, "unhandledPromptBehavior": "ignore"});
        let answer = Request::new("POST", format!("{root}/session"))
            .body(json!({"capabilities": {"alwaysMatch": wanted}}).to_string())
            .send()
            .json();
        let id = answer["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{answer}"));
        let browser = Self { session: format!("{root}/session/{id}"), _driver: driver, _folder: folder };
        browser.emulate(1280, "light");
        browser
    }

    #[track_caller]
    fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        let request = Request::new(method, format!("{}/{path}", self.session));
        let answer = if method == "POST" { request.body(body.to_string()) } else { request }.send();
        assert_eq!(answer.status, 200, "{path}: {}", answer.text());
        answer.json()["value"].take()
    }

    fn devtools(&self, command: &str, parameters: &Value) {
        self.call("POST", "goog/cdp/execute", &json!({"cmd": command, "params": parameters}));
    }

    /// `scheme` is `light` or `dark`.
    pub fn emulate(&self, width: u32, scheme: &str) {
        self.devtools(
            "Emulation.setDeviceMetricsOverride",
            &json!({"width": width, "height": 860, "deviceScaleFactor": 1, "mobile": false}),
        );
        self.devtools(
            "Emulation.setEmulatedMedia",
            &json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    pub fn open(&self, url: &str) {
        self.call("POST", "url", &json!({"url": url}));
    }

    /// The value of a JavaScript expression. The driver runs it, whatever the page's policy.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.call("POST", "execute/sync", &json!({"script": format!("return {expression}"), "args": []}))
    }

    /// What is shown in each element that matches.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let texts = format!(
            "[...document.querySelectorAll({selector:?})].map(node => (node.innerText ?? node.textContent).trim())"
        );
        serde_json::from_value(self.eval(&texts)).unwrap()
    }

    pub fn text(&self) -> String {
        self.texts("main").concat()
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        let found = self.call("POST", "element", &json!({"using": "css selector", "value": selector}));
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call("POST", &format!("element/{id}/click"), &json!({}));
    }

    pub fn press(&self, keys: &str) {
        let strokes: Vec<_> =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}))).collect();
        self.call("POST", "actions", &json!({"actions": [{"type": "key", "id": "keyboard", "actions": strokes}]}));
    }

    /// Waits until the path and the query are these.
    #[track_caller]
    pub fn arrives_at(&self, address: &str) {
        wait_for(address, || {
            self.eval("document.readyState == 'complete' && location.pathname + location.search") == address
        });
    }

    /// What the console has shown since the last call, such as a request that the policy has blocked.
    pub fn complaints(&self) -> Vec<String> {
        let log = self.call("POST", "se/log", &json!({"type": "browser"}));
        log.as_array().unwrap().iter().map(|entry| entry["message"].to_string()).collect()
    }

    /// Into the folder that `SCREENSHOTS` names, if it is set.
    pub fn screenshot(&self, name: &str) {
        let Some(folder) = std::env::var_os("SCREENSHOTS") else { return };
        let image =
            base64::prelude::BASE64_STANDARD.decode(self.call("GET", "screenshot", &Value::Null).as_str().unwrap());
        std::fs::write(std::path::Path::new(&folder).join(format!("{name}.png")), image.unwrap()).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        Request::new("DELETE", &self.session).send();
    }
}

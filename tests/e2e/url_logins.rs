//! Passwords that were put into a URL without being escaped.

use std::io::Read;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::lab::{PLANTED, World, chart};

#[test]
#[ignore = "needs the servers"]
fn a_password_with_any_character_is_neither_shown_nor_taken_for_a_host() {
    let mut w = World::new();
    let (proxy, connections) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    w.set(&[("HTTPS_PROXY", &format!("http://{}", proxy.local_addr().unwrap()))]);
    let counted = connections.clone();
    std::thread::spawn(move || {
        for mut connection in proxy.incoming().flatten() {
            counted.fetch_add(1, Ordering::Relaxed);
            let _ = connection.read(&mut [0; 1024]);
        }
    });
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let passwords = ["P/P", "P?P", "P#P", "12/P", "a@P/P", "P,P/P"].map(|form| form.replace('P', PLANTED));
    let mut names = Vec::new();
    for (number, password) in passwords.iter().enumerate() {
        let url = format!("https://bot:{password}@127.0.0.1:1/config.git");
        let [source, target, values] = ["source", "target", "values"].map(|role| format!("{role}{number}"));
        w.app(&source, &json!({"repoURL": url, "path": "."}), &web, &[]);
        let annotations = [("git-repository", url.as_str()), ("write-back-target", "helmvalues:/values.yaml")];
        w.app(&target, &chart(&json!({})), &web, &annotations);
        w.app(&values, &chart(&json!({"valueFiles": [url]})), &web, &[("write-back-method", "argocd")]);
        names.extend([source, target, values]);
    }
    w.once(&["--dry-run"]).says("https://127.0.0.1:1/config.git").says("`%2F`");
    for name in &names[..6] {
        w.call(&["explain", name, "--argocd-namespace", &w.namespace]).says(name);
    }
    assert_eq!(w.once(&[]).code, 1);
    let events = w.get("Event", "");
    assert!(!events.to_string().contains(PLANTED) && !events["items"].as_array().unwrap().is_empty(), "{events}");
    assert_eq!(connections.load(Ordering::Relaxed), 0);
}

#[test]
#[ignore = "needs the servers"]
fn a_url_with_a_password_in_the_wrong_annotation_is_not_shown() {
    let w = World::without_cluster();
    let (web, url) = (w.image("web", &["1.0.0"]), format!("https://bot:{PLANTED}/{PLANTED}@127.0.0.1:1/config.git"));
    let (target, bare) = (format!("helmvalues:{url}"), format!("bot:{PLANTED}@127.0.0.1:1/web"));
    let keys = [
        "image-list",
        "write-back-method",
        "write-back-target",
        "pull-request",
        "update-strategy",
        "source",
        "git-branch",
    ];
    let others = [("write-back-target", target.as_str()), ("image-list", bare.as_str())];
    for annotation in keys.map(|key| (key, url.as_str())).into_iter().chain(others) {
        w.shop_in_a_file(&web, &[("write-back-method", "git"), annotation]);
        // Each call fails if it prints the password.
        assert_eq!(w.dry().code, 1, "{annotation:?}");
        w.call(&["check", "--file", "shop.json"]);
        w.call(&["explain", "shop", "--file", "shop.json"]);
    }
}

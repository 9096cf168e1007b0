//! A git host that cannot be read, under the method `argocd`: one that fails stops the image, and one that denies us
//! or is not there does not.

use std::net::TcpListener;

use serde_json::json;

use crate::lab::{Response, Server, World, chart, values};

const ARGOCD: &[(&str, &str)] = &[("write-back-method", "argocd")];

/// The Application `shop` in a manifest, with its values in the repository at `url`.
fn shop_with_values_at(w: &World, web: &str, url: &str) {
    let values = json!({"repoURL": url, "targetRevision": "main", "ref": "values"});
    let sources = json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), values]);
    let mut app = w.manifest("shop", &sources, web, ARGOCD);
    app["status"] = json!({"summary": {"images": [format!("{web}:1.0.0")]}});
    w.file("shop.json", &format!("{app:#}"));
}

#[test]
#[ignore = "needs the servers"]
fn a_git_host_that_fails_does_not_lift_a_hold() {
    let w = World::without_cluster();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let repo = w.repo("config", &[("shop.yaml", &values(&web, "1.0.0 # tagwright: hold"))]);
    shop_with_values_at(&w, &web, &repo.url);
    repo.intercept(|_, _, git| git());
    w.dry().ends("shop held hold-comment");
    for (status, failing) in [(503, "list"), (429, "list"), (502, "fetch"), (404, "fetch")] {
        repo.intercept(move |kind, _, git| if kind == failing { Response::new(status, "") } else { git() });
        w.dry().ends("shop failed git").says(&status.to_string());
    }
    repo.intercept(|_, _, git| {
        let mut response = git();
        response.body.truncate(response.body.len() / 2);
        response
    });
    w.dry().ends("shop failed git");
}

#[test]
#[ignore = "needs the servers"]
fn an_ssh_host_that_breaks_off_fails_the_image() {
    let w = World::without_cluster();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("ssh://git@{}/config.git", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    shop_with_values_at(&w, &w.image("web", &["1.0.0", "1.2.0"]), &url);
    w.dry().ends("shop failed git");
}

#[test]
#[ignore = "needs the servers"]
fn a_repository_that_denies_us_or_is_not_there_is_left_out_of_account() {
    let w = World::without_cluster();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let hosts = [401, 403, 404].map(|status| Server::start(move |_| Response::new(status, "")));
    let denying = hosts.iter().map(|server| format!("https://{}/config.git", server.host));
    let closed = ["https://127.0.0.1:1/config.git", "ssh://git@127.0.0.1:1/config.git"].map(String::from);
    for url in denying.chain(closed) {
        shop_with_values_at(&w, &web, &url);
        w.dry().ends("shop updated newer-tag").says("left out of account");
    }
}

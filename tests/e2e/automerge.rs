//! `pull-request-automerge`: on a real Gitea, and on mocks of GitHub and GitLab.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::lab::{Forge, PASSWORD, PLANTED, Response, World, chart, free_port, values, wait_for};

#[test]
#[ignore = "needs the servers"]
fn a_merge_is_asked_for_only_behind_a_check_and_while_the_step_is_small() {
    for (host, setting) in [("github", "Require status checks"), ("gitlab", "Pipelines must succeed")] {
        let w = World::new();
        let (repo, _) = w.shop(&[("pull-request", host), ("pull-request-automerge", "minor")]);
        let forge = Forge::start(&repo, PASSWORD);
        let requested = || forge.state().pulls[0]["merge_at"].as_str().map(str::to_owned);
        let head = || forge.state().pulls[0]["source_branch"].as_str().unwrap().to_owned();
        let tip = || Some(repo.git(&["rev-parse", &head()]));
        w.once(&[]).ends("shop pending newer-tag").says(setting);
        forge.state().has_check = true;
        w.once(&["--dry-run"]);
        assert_eq!(requested(), None);
        w.once(&[]).ends("shop pending not-merged");
        assert_eq!(requested(), tip());
        w.image("web", &["1.3.0"]);
        w.once(&[]).ends("shop pending newer-tag");
        assert_eq!(requested(), tip());

        w.annotate("Application", "shop", "paused", &json!("true"));
        w.once(&[]).ends("shop held paused");
        assert_eq!(requested(), None);
        w.annotate("Application", "shop", "paused", &Value::Null);
        w.once(&[]);
        let small = tip();
        w.image("web", &["2.0.0"]);
        forge.state().refusals_at.push((if host == "github" { "graphql" } else { "succeeds" }, Response::new(500, "")));
        w.once(&[]).ends("shop failed pull-request");
        assert_eq!((requested(), tip()), (small.clone(), small));
        w.once(&[]).ends("shop pending newer-tag");
        assert_eq!(requested(), None);

        w.annotate("Application", "shop", "pull-request-automerge", &json!("all"));
        repo.commit(&head(), &[("notes", "a person's")]);
        w.once(&[]).ends("shop pending not-merged");
        assert_eq!(requested(), None);
    }
}

#[test]
#[ignore = "needs the servers"]
fn the_daemon_takes_its_request_back_once_the_setting_is_removed() {
    let w = World::new();
    let (repo, _) = w.shop(&[("pull-request", "github"), ("pull-request-automerge", "minor")]);
    let forge = Forge::start(&repo, PASSWORD);
    forge.state().has_check = true;
    let is_requested = || forge.state().pulls.first().is_some_and(|pull| pull["merge_at"].is_string());
    let daemon = w.daemon(&["--interval", "1h"]);
    daemon.wait_until_it_says("Processing results");
    assert!(is_requested());
    w.annotate("Application", "shop", "pull-request-automerge", &Value::Null);
    wait_for("the request to be taken back", || !is_requested());
}

#[test]
#[ignore = "needs the servers"]
fn gitea_merges_once_its_check_passes_and_a_squash_is_known_as_ours() {
    let (w, port) = (World::new(), free_port());
    let (_gitea, web) = (crate::gitea::start(&w, port), w.image("web", &["1.0.0", "1.0.1"]));
    let call = |method: &str, path: &str, body: Value| crate::gitea::call_api(port, method, path, &body);
    let url = call(
        "POST",
        "user/repos",
        json!({"name": "config", "private": true, "auto_init": true, "default_branch": "main"}),
    )["clone_url"]
        .take();
    let api = |method: &str, path: &str, body: Value| call(method, &format!("repos/bot/config{path}"), body);
    api("POST", "/contents/shop.yaml", json!({"content": BASE64_STANDARD.encode(values(&web, "1.0.0"))}));
    api("PATCH", "", json!({"has_pull_requests": true, "allow_merge_commits": false, "default_merge_style": "squash"}));
    w.secret("gitea", Some("repository"), &json!({"url": url, "username": "bot", "password": PLANTED}));
    let sources = json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), {"repoURL": url, "ref": "values"}]);
    w.app(
        "shop",
        &sources,
        &web,
        &[("pull-request", "gitea"), ("pull-request-automerge", "patch"), ("rollback-after", "1s")],
    );
    w.once(&[]).ends("shop pending newer-tag").says("Enable Status Check");
    let requests = || {
        let timeline = api("GET", "/issues/1/timeline", Value::Null);
        let kinds = timeline.as_array().into_iter().flatten().filter_map(|event| event["type"].as_str());
        kinds.filter(|kind| kind.ends_with("scheduled_merge")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(requests(), "");

    api(
        "POST",
        "/branch_protections",
        json!({"rule_name": "main", "enable_status_check": true, "status_check_contexts": ["ci"]}),
    );
    w.once(&[]).ends("shop pending not-merged");
    w.image("web", &["1.1.0"]);
    w.once(&[]).ends("shop pending newer-tag");
    assert_eq!(requests(), "pull_scheduled_merge pull_cancel_scheduled_merge");
    w.annotate("Application", "shop", "pull-request-automerge", &json!("minor"));
    let head = api("GET", "/pulls/1", Value::Null)["head"]["ref"].as_str().unwrap().to_owned();
    let tip = api("GET", &format!("/branches/{head}"), Value::Null)["commit"]["id"].take();
    wait_for("Gitea to see the push", || api("GET", "/pulls/1", Value::Null)["head"]["sha"] == tip);
    w.once(&[]).ends("shop pending not-merged");
    assert_eq!(api("GET", "/pulls/1", Value::Null)["merged"], false);
    api("POST", &format!("/statuses/{}", tip.as_str().unwrap()), json!({"context": "ci", "state": "success"}));
    wait_for("the merge", || api("GET", "/pulls/1", Value::Null)["merged"] == true);
    w.once(&[]).ends("shop current up-to-date");

    w.sync(
        "shop",
        api("GET", "/branches/main", Value::Null)["commit"]["id"].as_str().unwrap(),
        &[&format!("{web}:1.1.0")],
        9,
    );
    w.turn("shop", "Degraded", 5);
    w.once(&[]).ends("shop pending rollback");
}

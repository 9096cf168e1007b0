//! The long-running process.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::lab::{Latch, PASSWORD, PREFIX, Request, Response, World, chart, values, wait_for};

const QUICKLY: [&str; 2] = ["--interval", "200ms"];
const HOOKS: [&str; 4] = ["--interval=1h", "--enable-webhook", "--quay-webhook-secret", "s3cret"];

#[test]
#[ignore = "needs the servers"]
fn it_updates_tells_and_is_then_quiet() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    w.ref_app("broken", &repo, &web, &[]);
    let chat = crate::lab::Server::start(|_| crate::lab::Response::new(200, ""));
    let daemon = w.daemon(&[&QUICKLY[..], &[&format!("--notify=json=https://{}/", chat.host)]].concat());
    repo.wait_for_tag("shop.yaml", "1.2.0");
    daemon.cycles(3);
    let (lines, cycles, fetches) =
        (daemon.log().lines().count(), daemon.count("Processing results"), repo.count("fetch"));
    daemon.cycles(3);
    let log = daemon.log();
    assert_eq!(
        (log.lines().count() - lines, repo.count("fetch"), repo.count("push")),
        (log.matches("Processing results").count() - cycles, fetches, 1)
    );
    assert_eq!(daemon.count("there is no broken.yaml"), 1);
    let events = w.get("Event", "");
    let reasons: Vec<_> = events["items"].as_array().unwrap().iter().map(|event| &event["reason"]).collect();
    assert_eq!(reasons, ["ImageUpdateFailed", "ImagesUpdated"]);
    assert_eq!(daemon.get("/status").json()["results"][1]["from"], "1.2.0");

    let metrics = daemon.get("/metrics").text();
    let shop = format!("images_updated_total{{application=\"{}/shop\"}} 1\n", w.namespace);
    for line in [
        &*shop,
        "applications_watched_total 2\n",
        "images{outcome=\"failed\",code=\"cannot-render\"} 1\n",
        "last_successful_cycle_timestamp_seconds 0\n",
    ] {
        assert!(metrics.contains(&format!("argocd_image_updater_{line}")), "{line}");
    }
    assert!(
        metrics.contains("registry_requests_total{registry=\"https://")
            && !metrics.contains("k8s_api_requests_total 0")
    );
    let monitoring = concat!(
        include_str!("../../deploy/monitoring/alerts.yaml"),
        include_str!("../../deploy/monitoring/dashboard.json")
    );
    assert!(
        regex::Regex::new(r"argocd_image_updater_\w+")
            .unwrap()
            .find_iter(monitoring)
            .all(|name| metrics.contains(name.as_str()))
    );
    w.delete("Application", "broken");
    wait_for("its series to go", || !daemon.get("/metrics").text().contains("/broken"));
}

#[test]
#[ignore = "needs the servers"]
fn a_changed_rule_starts_a_cycle_and_a_changed_status_does_not() {
    let w = World::new();
    let (repo, web) = w.shop(&[("ignore-tags", "1.2.0")]);
    let daemon = w.daemon(&["--interval", "1h", "--logformat", "json"]);
    daemon.wait_until_it_says("Processing results");
    w.patch("Application", "shop", &json!({"status": {"health": {"status": "Degraded"}}}));
    std::thread::sleep(std::time::Duration::from_secs(1));
    w.patch("Application", "shop", &json!({"metadata": {"annotations": {format!("{PREFIX}ignore-tags"): null}}}));
    daemon.wait_until_it_says("images_updated=1");
    assert_eq!((repo.read("shop.yaml"), daemon.count("Processing results")), (values(&web, "1.2.0"), 2));
    assert!(
        daemon
            .log()
            .lines()
            .any(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["commit"] == repo.head())
    );
}

#[test]
#[ignore = "needs the servers"]
fn changed_secrets_and_configuration_need_no_restart() {
    let w = World::new();
    let (repo, _) = w.shop(&[("image-list", "web=registry.invalid/web"), ("force-update", "true")]);
    repo.commit("main", &[("shop.yaml", &values("registry.invalid/web", "1.0.0"))]);
    w.patch("Secret", "config", &json!({"stringData": {"password": "stale"}}));
    w.file("registries.conf", "registries: [{name: r, prefix: registry.invalid, api_url: 'https://127.0.0.1:1'}]");
    let daemon = w.daemon(&QUICKLY);
    daemon.wait_until_it_says("code=credentials");
    w.patch("Secret", "config", &json!({"stringData": {"password": PASSWORD}}));
    daemon.wait_until_it_says("code=registry");
    assert_eq!(daemon.get("/healthz").status, 200);
    w.file("registries.conf", "registries: [");
    daemon.wait_until_it_says("the last good configuration stays");
    let entry = json!({"name": "r", "prefix": "registry.invalid", "api_url": format!("https://{}", w.registry.host()), "defaultns": w.namespace});
    w.file("registries.conf", &json!({"registries": [entry]}).to_string());
    repo.wait_for_tag("shop.yaml", "1.2.0");
}

#[test]
#[ignore = "needs the servers"]
fn a_webhook_passes_a_hanging_cycle_and_scans_only_its_image() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    let slow = w.image("slow", &["1.0.0"]);
    repo.commit("main", &[("slow.yaml", &values(&slow, "1.0.0"))]);
    w.ref_app("slow", &repo, &slow, &[]);
    let (latch, hold) = Latch::closed();
    w.registry.intercept(move |request| request.path.contains("/slow/").then(|| hold.pass()).and(None));
    let daemon = w.daemon(&[&HOOKS[..], &["--hang-after", "1s"]].concat());
    wait_for("the hang to show", || daemon.get("/healthz").status == 503);
    assert_eq!(daemon.hook("http", &web, "wrong"), 400);
    let oversized =
        Request::new("POST", format!("http://127.0.0.1:{}/webhook", daemon.webhooks)).body(vec![b' '; (1 << 20) + 1]);
    assert_eq!(oversized.send().status, 413);
    w.image("web", &["1.3.0"]);
    assert!((0..5).all(|_| daemon.hook("http", &web, "s3cret") == 200));
    repo.wait_for_tag("shop.yaml", "1.3.0");
    assert_eq!(w.registry.count("/slow/"), 1);

    // The slow cycle still holds the older list of tags, and must not write from it.
    drop(latch);
    daemon.wait_until_it_says("applications=2");
    // A cycle logs its results a moment before it ends.
    wait_for("the hang to clear", || daemon.get("/healthz").status == 200);
    assert_eq!((repo.read("shop.yaml"), daemon.get("/healthz").status), (values(&web, "1.3.0"), 200));
}

#[test]
#[ignore = "needs the servers"]
fn a_plan_is_dropped_when_its_rule_changes_meanwhile() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    let (latch, hold) = Latch::closed();
    repo.intercept(move |_, request, git| (request.path.contains("receive-pack").then(|| hold.pass()), git()).1);
    let daemon = w.daemon(&["--interval", "1h"]);
    latch.wait_for_a_caller();
    w.patch("Application", "shop", &json!({"metadata": {"annotations": {format!("{PREFIX}ignore-tags"): "1.2.0"}}}));
    daemon.wait_until_it_says("Processing results");
    drop(latch);
    daemon.wait_until_it_says("changed while it was being planned");
    assert_eq!(repo.count("push"), 0);
}

#[test]
#[ignore = "needs the servers"]
fn a_standby_passes_webhooks_on_and_takes_over() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    let flags = [&HOOKS[..], &["--leader-election"]].concat();
    let mut first = w.daemon(&flags);
    repo.wait_for_tag("shop.yaml", "1.2.0");
    let second = w.daemon(&flags);
    second.wait_until_it_says("stands by");
    w.image("web", &["1.3.0"]);
    assert_eq!(second.hook("http", &web, "s3cret"), 200);
    repo.wait_for_tag("shop.yaml", "1.3.0");
    assert_eq!(second.count("Processing results"), 0);
    w.image("web", &["1.4.0"]);
    assert_eq!(first.stop(), Some(0));
    repo.wait_for_tag("shop.yaml", "1.4.0");
}

#[test]
#[ignore = "needs the servers"]
fn a_replica_that_lost_the_lease_does_not_send_its_push() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    let (latch, hold) = Latch::closed();
    repo.intercept(move |_, request, git| (request.path.contains("receive-pack").then(|| hold.pass()), git()).1);
    let daemon = w.daemon(&["--leader-election", "--leader-election-id", "lock"]);
    latch.wait_for_a_caller();
    w.patch("Lease", "lock", &json!({"spec": {"holderIdentity": "another", "leaseDurationSeconds": 600}}));
    daemon.wait_until_it_says("stands by");
    drop(latch);
    daemon.wait_until_it_says("has lost the Lease");
    assert_eq!(repo.count("push"), 0);
}

#[test]
#[ignore = "needs the servers"]
fn sigterm_lets_the_push_in_flight_finish_and_releases_the_lease() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    let (latch, hold) = Latch::closed();
    repo.intercept(move |kind, _, git| ((kind == "push").then(|| hold.pass()), git()).1);
    let mut daemon = w.daemon(&["--leader-election", "--leader-election-id", "lock"]);
    latch.wait_for_a_caller();
    daemon.signal("TERM");
    daemon.wait_until_it_says("stopping");
    drop(latch);
    assert_eq!(
        (daemon.stop(), repo.read("shop.yaml"), daemon.count("images_updated=1")),
        (Some(0), values(&web, "1.2.0"), 1)
    );
    assert!(w.get("Lease", "lock")["spec"]["holderIdentity"].is_null());
    assert!(
        !w.home.path().read_dir().unwrap().any(|entry| entry
            .unwrap()
            .file_name()
            .to_string_lossy()
            .starts_with("tagwright-"))
    );
}

#[test]
#[ignore = "needs the servers"]
fn a_reverted_patch_is_reported_and_only_a_new_value_is_written_at_once() {
    let w = World::new();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    w.app("shop", &chart(&json!({"releaseName": "r"})), &web, &[("write-back-method", "argocd")]);
    let tag = || w.get("Application", "shop")["spec"]["source"]["helm"]["parameters"][0]["value"].clone();
    let daemon = w.daemon(&HOOKS);
    daemon.wait_until_it_says("images_updated=1");
    w.patch("Application", "shop", &json!({"spec": {"source": {"helm": {"parameters": null}}}}));
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(daemon.count("Processing results"), 1);
    daemon.hook("http", &web, "s3cret");
    daemon.wait_until_it_says("ignoreApplicationDifferences");
    assert!(tag().is_null());
    w.image("web", &["1.3.0"]);
    daemon.hook("http", &web, "s3cret");
    wait_for("the new value", || tag() == "1.3.0");
}

#[test]
#[ignore = "needs the servers"]
fn a_refusal_is_remembered_and_tried_again_later() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    repo.hook("echo protected >&2; exit 1");
    let daemon = w.daemon(&QUICKLY);
    daemon.cycles(4);
    assert_eq!((repo.count("push"), daemon.count("protected")), (1, 1));
    repo.hook("true");
    repo.wait_for_tag("shop.yaml", "1.2.0");
}

#[test]
#[ignore = "needs the servers"]
fn it_outlives_an_outage_and_a_damaged_mirror() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    let down = Arc::new(AtomicBool::new(true));
    let state = down.clone();
    w.registry.intercept(move |_| state.load(Ordering::Relaxed).then(|| Response::new(500, "")));
    let daemon = w.daemon(&QUICKLY);
    daemon.wait_until_it_says("500");
    down.store(false, Ordering::Relaxed);
    repo.wait_for_tag("shop.yaml", "1.2.0");
    for (damage, tag) in [
        ("find tagwright-* -type f -path '*objects*' -exec sh -c 'rm -f $0; echo junk >$0' {} ';'", "1.3.0"),
        ("rm -r tagwright-*", "1.4.0"),
    ] {
        daemon.cycles(2);
        crate::lab::sh(std::process::Command::new("sh").args(["-c", damage]).current_dir(w.home.path()));
        w.image("web", &[tag]);
        repo.wait_for_tag("shop.yaml", tag);
    }
    repo.assert_sound(3);
}

#[test]
#[ignore = "needs the servers"]
fn an_idle_cycle_still_sees_a_new_commit_status_and_project() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    let daemon = w.daemon(&["--interval", "100ms"]);
    repo.wait_for_tag("shop.yaml", "1.2.0");
    daemon.cycles(3);
    repo.commit("main", &[("shop.yaml", &crate::lab::values(&web, "1.0.0"))]);
    repo.wait_for_tag("shop.yaml", "1.2.0");
    daemon.cycles(3);
    let sync = json!({"status": "Synced", "revisions": ["1.0.0", repo.head()]});
    w.patch("Application", "shop", &json!({"status": {"sync": sync, "health": {"status": "Healthy"}}}));
    daemon.wait_until_it_says("not-live");
    w.patch("AppProject", "default", &json!({"spec": {"sourceRepos": []}}));
    daemon.wait_until_it_says("not-permitted");
}

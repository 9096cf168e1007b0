//! `promote-from` and `soak`: a version is taken because another Application runs it well.

use serde_json::{Value, json};

use crate::lab::{ChartRepo, Repo, World, chart, folder, values};

const FROM: (&str, &str) = ("promote-from", "staging");
const HOUR: i64 = 3600;
const TAGS: [&str; 4] = ["0.9.0", "1.0.0", "1.1.0", "1.2.0"];

fn upstream(w: &World, name: &str, images: &[&str], seconds: i64) {
    w.add(name, &chart(&json!({})), &[]);
    w.patch("Application", name, &json!({"spec": {"destination": {"namespace": name}}}));
    w.sync(name, "", images, seconds);
}

/// `staging` has run 1.1.0 for an hour, and `production` is on 1.0.0.
fn stages(w: &World, annotations: &[(&str, &str)]) -> (Repo, String) {
    let web = w.image("web", &TAGS);
    let repo = w.repo("config", &[("production.yaml", &values(&web, "1.0.0"))]);
    upstream(w, "staging", &[&format!("{web}:1.1.0")], HOUR);
    w.ref_app("production", &repo, &web, &[&[FROM], annotations].concat());
    (repo, web)
}

#[test]
#[ignore = "needs the servers"]
fn a_version_soaks_and_is_then_written_with_where_it_came_from() {
    let w = World::new();
    let (repo, web) = stages(&w, &[("soak", "90m")]);
    let report = w.once(&[]).ends("production held soaking").says("was synced").report();
    assert!(report["results"][0]["ready_at"].is_string());
    w.annotate("Application", "production", "soak", &json!("30m"));
    w.turn("staging", "Healthy", 60);
    w.once(&[]).ends("production held soaking").says("turned Healthy");
    w.turn("staging", "Healthy", 2 * HOUR);
    let origin = format!("promoted from {}/staging, where it has run well for 1h", w.namespace);
    w.call(&["explain", "production", "--application-namespace", &w.namespace])
        .says("(promote-from)")
        .says("30m (soak)");
    w.once(&[]).ends("production updated newer-tag").says(&origin);
    assert_eq!(repo.read("production.yaml"), values(&web, "1.1.0"));
    assert!(repo.git(&["log", "-1", "--format=%B", "main"]).contains(&origin));
    w.turn("staging", "Healthy", 0);
    w.once(&[]).ends("production current up-to-date");
}

#[test]
#[ignore = "needs the servers"]
fn an_upstream_that_does_not_run_well_promotes_nothing() {
    let w = World::new();
    let (repo, web) = stages(&w, &[("soak", "1m")]);
    let both = json!({"images": [format!("{web}:1.1.0"), format!("{web}:1.2.0")]});
    let cases = [
        (json!({"status": {"health": {"status": "Degraded"}}}), "is Synced and Degraded"),
        (json!({"status": {"sync": {"status": "OutOfSync"}}}), "is OutOfSync and Healthy"),
        (json!({"status": {"operationState": {"phase": "Running"}}}), "is being synced"),
        (json!({"operation": {"sync": {}}}), "is being synced"),
        (json!({"status": {"summary": both}}), "as 1.1.0 and as 1.2.0"),
        (json!({"status": {"summary": null}}), "is not seen to run"),
        (json!({"spec": {"source": {"targetRevision": "9.9.9"}}}), "does not describe its present spec"),
        (json!({"spec": {"destination": {"namespace": "other"}}}), "does not describe its present spec"),
        (json!({"status": {"sync": {"comparedTo": null}}}), "does not describe its present spec"),
        (json!({"status": {"health": null}}), "has no health status"),
        (json!({"status": {"health": {"lastTransitionTime": null}, "history": null}}), "does not say since when"),
        (json!({"status": null}), "has no status"),
    ];
    for (change, words) in cases {
        w.delete("Application", "staging");
        upstream(&w, "staging", &[&format!("{web}:1.1.0")], HOUR);
        w.patch("Application", "staging", &change);
        w.once(&[]).ends("production held upstream-not-ready").says(words);
    }
    w.sync("staging", "", &[], HOUR);
    let resource = json!({"group": "apps", "version": "v1", "kind": "Deployment", "namespace": "a", "name": "a", "images": [format!("{web}:1.2.0")]});
    w.patch(
        "Application",
        "staging",
        &json!({"status": {"summary": both, "operationState": {"syncResult": {"resources": [resource]}}}}),
    );
    assert_eq!(repo.count("push"), 0);
    w.once(&[]).ends("production updated newer-tag");
    assert_eq!(repo.read("production.yaml"), values(&web, "1.2.0"));
}

#[test]
#[ignore = "needs the servers"]
fn the_rules_own_limits_still_apply() {
    let w = World::new();
    let (repo, web) = stages(&w, &[("ignore-tags", "1.2.0, 1.0.0")]);
    let cases = [
        ("0.9.0", "current no-step-back", "a step back"),
        ("1.2.0", "skipped no-candidate", "ignore-tags"),
        ("1.3.0", "skipped no-candidate", "does not have it"),
        ("main", "skipped no-candidate", "update-strategy"),
    ];
    for (tag, result, words) in cases {
        w.sync("staging", "", &[&format!("{web}:{tag}")], HOUR);
        w.once(&[]).ends(&format!("production {result}")).says(words);
    }
    assert_eq!(repo.count("push"), 0);
}

#[test]
#[ignore = "needs the servers"]
fn upstreams_must_exist_agree_and_make_no_circle() {
    let w = World::new();
    let (repo, web) = stages(&w, &[]);
    upstream(&w, "west", &[&format!("{web}:1.2.0")], HOUR);
    let cases = [
        ("staging, west", "held upstream-disagrees", "west runs 1.2.0"),
        ("stagin", "failed invalid-annotation", "stagin,"),
        ("a/b/c", "failed invalid-annotation", "[namespace/]name"),
        ("production", "failed invalid-annotation", "circle"),
    ];
    for (names, result, words) in cases {
        w.annotate("Application", "production", "promote-from", &json!(names));
        w.once(&[]).ends(&format!("production {result}")).says(words);
        let checked = w.call(&["check", "--application-namespace", &w.namespace]);
        assert_eq!(checked.code, i32::from(result.starts_with("failed")), "{names}");
    }
    w.annotate("Application", "production", "promote-from", &json!(format!("{}/staging", w.namespace)));
    w.annotate("Application", "staging", "image-list", &json!(web));
    w.annotate("Application", "staging", "promote-from", &json!("production"));
    w.once(&["--match-application-name", "production"]).ends("production failed invalid-annotation").says("circle");
    assert_eq!(repo.count("push"), 0);
}

#[test]
#[ignore = "needs the servers"]
fn the_digest_that_runs_is_written_though_its_tag_has_moved_and_the_name_differs() {
    let w = World::new();
    let (web, repo) = (w.image("web", &[]), w.repo("config", &[]));
    let [digest, _] =
        ["01", "02"].map(|month| w.push("web", &["main"], &format!("2026-{month}-01T00:00:00Z"), &["linux/amd64"]));
    let list = format!("web={web}:main");
    let rule = [("image-list", &*list), ("update-strategy", "digest"), ("platforms", "linux/amd64")];
    repo.commit("main", &[("production.yaml", &values(&web, "main"))]);
    w.add("staging", &chart(&json!({})), &[("image-list", "web=staging.example/web")]);
    w.ref_app("production", &repo, &web, &[&rule[..], &[FROM]].concat());
    let once = || w.once(&["--match-application-name", "production"]);
    for unusable in ["main".to_owned(), format!("main@sha256:{}", "0".repeat(64))] {
        w.sync("staging", "", &[&format!("staging.example/web:{unusable}")], HOUR);
        once().ends("production skipped no-candidate");
    }
    w.sync("staging", "", &[&format!("staging.example/web:main@{digest}")], HOUR);
    once().ends("production updated new-digest");
    assert_eq!(repo.read("production.yaml"), values(&web, &format!("main@{digest}")));
    once().ends("production current up-to-date");
}

#[test]
#[ignore = "needs the servers"]
fn a_chart_is_promoted_as_it_was_synced() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.1.0", "1.2.0", "1.3.0"]));
    w.add("staging", &charts.source("1.x"), &[]);
    w.sync("staging", "", &[], HOUR);
    w.patch("Application", "staging", &json!({"status": {"sync": {"revision": "1.1.0"}}}));
    w.add("production", &charts.source("1.0.0"), &[("chart-list", "edge"), FROM]);
    let promoted = || w.once(&[]).ends("production updated newer-tag").report()["results"][0]["to"].clone();
    assert_eq!(promoted(), "1.1.0");

    let listing = |version| format!("helmCharts: [{{name: edge, repo: '{}', version: {version}}}]", charts.url);
    let repo = w.repo("config", &[("staging/kustomization.yaml", &listing("1.2.0"))]);
    w.delete("Application", "staging");
    w.add("staging", &folder(&repo, "staging"), &[]);
    w.sync("staging", &repo.head(), &[], HOUR);
    repo.commit("main", &[("staging/kustomization.yaml", &listing("1.3.0"))]);
    assert_eq!(promoted(), "1.2.0");
}

#[test]
#[ignore = "needs the servers"]
fn the_daemon_acts_on_an_upstream_and_on_no_other_status() {
    let w = World::new();
    let (repo, web) = stages(&w, &[("soak", "2s")]);
    upstream(&w, "other", &[&format!("{web}:1.2.0")], HOUR);
    w.turn("staging", "Progressing", 0);
    let daemon = w.daemon(&["--interval", "1h"]);
    daemon.wait_until_it_says("Processing results");
    for (name, health) in
        [("other", "Degraded"), ("other", "Healthy"), ("staging", "Degraded"), ("production", "Healthy")]
    {
        w.turn(name, health, 0);
    }
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(daemon.log().matches("Processing results").count(), 1);
    w.turn("staging", "Healthy", 0);
    daemon.wait_until_it_says("code=soaking");
    repo.wait_for_tag("production.yaml", "1.1.0");
}

#[test]
#[ignore = "needs the servers"]
fn an_upstream_that_degrades_during_the_run_calls_the_write_off() {
    let w = std::sync::Arc::new(World::new());
    let (repo, _) = stages(&w, &[]);
    let world = std::sync::Arc::downgrade(&w);
    w.registry.intercept(move |_| {
        world.upgrade()?.turn("staging", "Degraded", 0);
        std::thread::sleep(std::time::Duration::from_secs(1));
        None
    });
    w.once(&[]).ends("production held upstream-not-ready");
    assert_eq!(repo.count("push"), 0);
}

#[test]
#[ignore = "needs the servers"]
fn manifests_must_carry_the_upstreams_status() {
    let w = World::new();
    let (_, web) = stages(&w, &[]);
    w.shop_in_a_file(&web, &[FROM]);
    let mut staging = w.get("Application", "staging");
    let run = |staging: &Value| {
        w.file("staging.json", &staging.to_string());
        w.once(&["--dry-run", "--file", "shop.json", "--file", "staging.json"])
    };
    run(&staging).ends("shop updated newer-tag");
    staging["status"].take();
    run(&staging).ends("shop held upstream-not-ready").says("kubectl get");
}

#[test]
#[ignore = "needs the servers"]
fn a_project_freezes_its_applications_even_during_a_run() {
    let w = std::sync::Arc::new(World::new());
    let (repo, _) = w.shop(&[("web.paused", "false")]);
    w.annotate("AppProject", "default", "update-window", &json!("* * 30 2 *"));
    w.once(&[]).ends("shop held paused").says("not understood");
    w.annotate("AppProject", "default", "update-window", &json!("0 0 29 2 *"));
    w.once(&[]).ends("shop held outside-window").says("AppProject default");
    w.annotate("AppProject", "default", "update-window", &Value::Null);
    let world = std::sync::Arc::downgrade(&w);
    w.registry.intercept(move |_| {
        world.upgrade()?.annotate("AppProject", "default", "paused", &json!("true"));
        std::thread::sleep(std::time::Duration::from_millis(2500));
        None
    });
    w.once(&[]).ends("shop held paused").says("AppProject default");
    assert_eq!(repo.count("push"), 0);
}

#[test]
#[ignore = "needs the servers"]
fn an_upstream_that_has_gone_back_in_git_promotes_nothing_though_its_status_lags() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    w.once(&[]).ends("shop updated newer-tag");
    w.sync("shop", &repo.head(), &[&format!("{web}:1.2.0")], HOUR);
    repo.commit("main", &[("production.yaml", &values(&web, "1.0.0"))]);
    w.ref_app("production", &repo, &web, &[("promote-from", "shop")]);
    let only = ["--match-application-name", "production"];
    repo.commit_as(
        "committer dev <dev@example.com> now",
        "Revert it",
        "main",
        &[("shop.yaml", &values(&web, "1.0.0"))],
    );
    w.once(&only).ends("production held upstream-not-ready").says("has gone back from 1.2.0");
    repo.commit("main", &[("shop.yaml", &values(&web, "1.0.0 # tagwright: skip 1.2.0"))]);
    w.once(&only).ends("production held upstream-not-ready");
    w.annotate("Application", "production", "promote-from", &json!(" , "));
    w.once(&only).ends("production failed invalid-annotation").says("names no Application");
    w.annotate("Application", "production", "promote-from", &json!("shop"));
    repo.commit("main", &[("shop.yaml", &values(&web, "1.3.0"))]);
    w.once(&only).ends("production updated newer-tag");
}

//! `rollback-after`: the update is undone only when all speaks for it.

use serde_json::{Value, json};

use crate::lab::{Repo, World, ago, values};

const AFTER: (&str, &str) = ("rollback-after", "1m");

/// `shop` was on 1.0.0, and has just been updated to 1.2.0. Gives the commit before that too.
fn updated(w: &World, annotations: &[(&str, &str)]) -> (Repo, String, String) {
    let (repo, web) = w.shop(annotations);
    let before = repo.head();
    w.sync("shop", &before, &[&format!("{web}:1.0.0")], 20_000);
    w.once(&[]).ends("shop updated newer-tag");
    (repo, web, before)
}

#[test]
#[ignore = "needs the servers"]
fn each_condition_is_needed() {
    let w = World::new();
    let (repo, web, before) = updated(&w, &[AFTER]);
    let stays = || w.once(&[]).ends("shop current up-to-date").report()["results"][0]["ready_at"].is_string();
    w.sync("shop", &before, &[], 10_000);
    w.turn("shop", "Degraded", 9_000);
    assert!(!stays(), "the update is not synced");
    w.sync("shop", &repo.commit("main", &[("notes", "later")]), &[], 8_000);
    for (health, seconds) in [("Degraded", 9_000), ("Degraded", 4_000), ("Progressing", 7_000)] {
        w.turn("shop", health, seconds);
        assert!(!stays(), "{health} {seconds}");
    }
    w.annotate("Application", "shop", "rollback-window", &json!("3h"));
    w.turn("shop", "Degraded", 30);
    assert!(stays());
    w.turn("shop", "Degraded", 90);
    w.annotate("Application", "shop", "paused", &json!("true"));
    w.once(&[]).ends("shop held paused");
    w.annotate("Application", "shop", "paused", &Value::Null);
    w.annotate("Application", "shop", "update-window", &json!("0 0 29 2 *"));
    w.once(&[]).ends("shop updated rollback").says("has been Degraded");
    assert_eq!(repo.read("shop.yaml"), values(&web, "1.0.0 # tagwright: skip 1.2.0"));
    w.call(&["explain", "shop", "--application-namespace", &w.namespace])
        .says("`# tagwright: skip 1.2.0` at `image.tag` in shop.yaml");
    let events = w.get("Event", "");
    assert!(
        events["items"]
            .as_array()
            .unwrap()
            .iter()
            .any(|event| event["type"] == "Warning" && event["reason"] == "RolledBack")
    );
}

#[test]
#[ignore = "needs the servers"]
fn a_failed_sync_counts_only_if_it_is_named() {
    let w = World::new();
    let (repo, ..) = updated(&w, &[AFTER]);
    let revisions = json!(["1.0.0", repo.head()]);
    let operation = json!({"phase": "Failed", "startedAt": ago(200), "finishedAt": ago(100), "syncResult": null, "operation": {"sync": {"revisions": revisions}}});
    w.patch("Application", "shop", &json!({"status": {"sync": {"status": "OutOfSync"}, "operationState": operation}}));
    w.once(&[]).ends("shop current up-to-date");
    w.annotate("Application", "shop", "rollback-on", &json!("sync-failed"));
    w.once(&[]).ends("shop updated rollback");
}

#[test]
#[ignore = "needs the servers"]
fn the_daemon_undoes_its_patch_when_the_time_is_up() {
    let w = World::new();
    let (_repo, web, _) = updated(&w, &[("rollback-after", "2s"), ("write-back-method", "argocd")]);
    w.sync("shop", "", &[&format!("{web}:1.2.0")], 0);
    let daemon = w.daemon(&["--interval", "1h"]);
    daemon.wait_until_it_says("Processing results");
    w.turn("shop", "Degraded", 0);
    daemon.wait_until_it_says("code=rollback");
    let app = w.get("Application", "shop");
    let marks = app["metadata"]["annotations"].to_string();
    assert!(
        marks.contains("web=1.2.0") && !marks.contains("last-update") && app["spec"].to_string().contains("\"1.0.0\""),
        "{app}"
    );
}

#[test]
#[ignore = "needs the servers"]
fn a_patch_that_a_person_has_made_again_is_not_undone() {
    let w = World::new();
    let (_repo, web, _) = updated(&w, &[AFTER, ("write-back-method", "argocd")]);
    w.annotate("Application", "shop", "last-update", &json!(format!("{}, web=1.0.0>1.2.0", ago(900))));
    let patched = w.get("Application", "shop")["spec"].to_string();
    for (tag, seconds) in [("1.2.0", 800), ("1.2.1", 700), ("1.2.0", 600)] {
        let spec: Value = serde_json::from_str(&patched.replace("1.2.0", tag)).unwrap();
        w.patch("Application", "shop", &json!({"spec": spec}));
        w.sync("shop", "", &[&format!("{web}:{tag}")], seconds);
        w.turn("shop", "Degraded", seconds - 50);
        assert_eq!(w.once(&["--dry-run"]).summary().ends_with("rollback"), seconds == 800, "{tag}");
    }
}

const STEPS: [&str; 16] = [
    "push", "push", "sync", "sync", "sync", "bad", "bad", "bad", "bad", "good", "person", "notes", "run", "run", "run",
    "run",
];

/// What the test knows of the last change to the version.
#[derive(PartialEq)]
enum Last {
    Update { from: String, is_synced: bool, turned_bad: bool },
    Other,
}

/// Each `run --once` is a restart. The model says what must happen, and so what must not.
fn run_seed(seed: u64) -> usize {
    let w = World::new();
    let (repo, web, _) = updated(&w, &[AFTER, ("rollback-window", "100d")]);
    let tag = || repo.read("shop.yaml").split("tag: ").nth(1).unwrap().split_whitespace().next().unwrap().to_owned();
    let (mut random, mut minor, mut clock, mut rollbacks) = (seed, 2, 19_000, 0);
    let (mut last, mut is_bad) = (Last::Update { from: "1.0.0".into(), is_synced: false, turned_bad: false }, false);
    let (mut taken_out, mut steps) = (Vec::new(), Vec::new());
    for _ in 0..60 {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let step = STEPS[usize::try_from((random >> 33) % 16).unwrap()];
        // Half of the time the way to a rollback goes on, which chance alone seldom finds.
        let step = match steps.last() {
            Some(&"sync") if random >> 63 == 0 => "bad",
            Some(&"bad") if random >> 63 == 0 => "run",
            _ => step,
        };
        steps.push(step);
        clock -= 100;
        match step {
            "push" | "person" => {
                minor += 1;
                w.image("web", &[&format!("1.{minor}.0")]);
                if step == "person" {
                    repo.commit("main", &[("shop.yaml", &values(&web, &format!("1.{minor}.0")))]);
                    last = Last::Other;
                }
            }
            "notes" => drop(repo.commit("main", &[("notes", &clock.to_string())])),
            "sync" | "bad" | "good" => {
                if step == "sync" {
                    w.sync("shop", &repo.head(), &[&format!("{web}:{}", tag())], clock);
                } else {
                    w.turn("shop", if step == "bad" { "Degraded" } else { "Healthy" }, clock);
                }
                is_bad = step == "bad";
                if let Last::Update { is_synced, turned_bad, .. } = &mut last {
                    *is_synced |= step == "sync";
                    *turned_bad = is_bad && *is_synced;
                }
            }
            _ => {
                let (before, newest) = (tag(), format!("1.{minor}.0"));
                let wanted = match &last {
                    Last::Update { from, turned_bad: true, .. } if is_bad => from.clone(),
                    _ if taken_out.contains(&newest) => before.clone(),
                    _ => newest.clone(),
                };
                let summary = w.once(&[]).summary();
                assert_eq!(tag(), wanted, "seed {seed}, {summary} after {steps:?}");
                if summary.ends_with("rollback") {
                    (last, rollbacks) = (Last::Other, rollbacks + 1);
                    taken_out.push(before);
                } else if wanted != before {
                    last = Last::Update { from: before, is_synced: false, turned_bad: false };
                }
            }
        }
    }
    rollbacks
}

#[test]
#[ignore = "needs the servers"]
fn in_any_order_of_events_it_goes_back_once_and_only_from_its_own_update() {
    assert!((1..=6).map(run_seed).sum::<usize>() >= 3);
}

//! Indexes of every shape, tags that cannot be pulled, quotas on pulls, and answers past a limit.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::lab::{Registry, Response, World};

const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const UPDATED: &str = "shop updated newer-tag";

/// `shop` at 1.0.0 under `newest-build`. Each tag is an index of one image, built a month after the one before.
fn world(tags: &[&str]) -> World {
    let w = World::without_cluster();
    for (month, tag) in tags.iter().enumerate() {
        w.push("web", &[tag], &format!("2024-{:02}-01T00:00:00Z", month + 1), &["linux/s390x"]);
    }
    w.shop_in_a_file(&w.image("web", &[]), &[("update-strategy", "newest-build"), ("platforms", "linux/s390x")]);
    w
}

fn name(w: &World) -> String {
    format!("{}/web", w.namespace)
}

fn index(entries: &[Value]) -> Value {
    json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": entries})
}

#[track_caller]
fn takes(w: &World, tag: &str) {
    assert_eq!(w.dry().ends(UPDATED).report()["results"][0]["to"], tag);
}

/// Answers `status` to the requests whose path ends so.
fn refuse(w: &World, end: &str, status: u16) {
    let end = end.to_owned();
    w.registry.intercept(move |request| request.path.ends_with(&end).then(|| Response::new(status, "")));
}

#[test]
#[ignore = "needs the servers"]
fn an_image_is_found_under_an_artifact_type_and_in_nested_indexes_up_to_the_limit() {
    let w = world(&["1.0.0", "1.2.0"]);
    let mut document = Registry::stored(&name(&w), "1.2.0");
    document["manifests"][0]["artifactType"] = "application/vnd.oci.image.config.v1+json".into();
    let mut entry = Registry::put_manifest(&name(&w), Some("1.2.0"), &document);
    for _ in 0..4 {
        takes(&w, "1.2.0");
        entry = Registry::put_manifest(&name(&w), Some("1.2.0"), &index(&[entry]));
    }
    w.dry().ends("shop failed registry").says("1000 entries or 4 levels");

    let wide = Registry::put_manifest(&name(&w), None, &index(&vec![document["manifests"][0].clone(); 40]));
    Registry::put_manifest(&name(&w), Some("1.2.0"), &index(&vec![wide; 40]));
    w.dry().ends("shop failed registry").says("1000 entries or 4 levels");
}

#[test]
#[ignore = "needs the servers"]
fn a_tag_that_cannot_be_pulled_is_passed_over_and_a_failing_registry_is_not() {
    let w = world(&["1.0.0", "1.1.0", "1.2.0"]);
    let child = Registry::stored(&name(&w), "1.2.0")["manifests"][0]["digest"].as_str().unwrap().to_owned();
    let configuration = Registry::stored(&name(&w), &child)["config"]["digest"].as_str().unwrap().to_owned();
    for (end, status, words) in [
        (&*child, 404, "lacks a part of it"),
        (&configuration, 404, "lacks a part of it"),
        (&child, 412, "a policy of the registry blocks it"),
        ("/1.2.0", 412, "a policy of the registry blocks it"),
    ] {
        refuse(&w, end, status);
        takes(&w, "1.1.0");
        w.call(&["explain", "shop", "--file", "shop.json"]).says(words);
    }
    for (status, ending) in [(500, "shop failed registry"), (403, "shop failed credentials")] {
        refuse(&w, &child, status);
        w.dry().ends(ending);
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_current_tag_that_cannot_be_pulled_is_not_left_for_an_older_build() {
    let w = world(&["0.9.0", "1.0.0"]);
    let child = Registry::stored(&name(&w), "1.0.0")["manifests"][0]["digest"].as_str().unwrap().to_owned();
    for (end, status) in [(&*child, 404), ("/1.0.0", 412)] {
        refuse(&w, end, status);
        w.dry().ends("shop failed registry").says("nothing shows that 0.9.0 is newer than the current tag 1.0.0");
    }
}

/// The last requests are refused more often than one is usually tried.
#[test]
#[ignore = "needs the servers"]
fn a_low_quota_is_waited_out_while_other_pulls_get_through() {
    let w = World::without_cluster();
    for minor in 1..=6 {
        w.push("web", &[&format!("1.{minor}.0")], &format!("2024-0{minor}-01T00:00:00Z"), &[]);
    }
    w.shop_in_a_file(&w.image("web", &[]), &[("update-strategy", "newest-build"), ("ignore-tags", "1.0.0")]);
    // Each round of retries has one winner: six requests, then five, and so on.
    let (pulls, winners) = (AtomicUsize::new(0), [6, 11, 15, 18, 20]);
    w.registry.intercept(move |request| {
        if request.method != "GET" || !request.path.contains("/manifests/") {
            return None;
        }
        let count = pulls.fetch_add(1, Ordering::Relaxed) + 1;
        (count < 20 && !winners.contains(&count)).then(|| Response::new(429, ""))
    });
    takes(&w, "1.6.0");

    w.registry.intercept(|request| {
        (request.method == "GET" && request.path.contains("/manifests/")).then(|| Response::new(429, ""))
    });
    w.dry().ends("shop failed registry").says("429");
}

#[test]
#[ignore = "needs the servers"]
fn the_limits_hold_for_one_page_and_for_one_manifest() {
    let w = world(&["1.0.0", "1.2.0"]);
    let answer = |part: &'static str, body: String| {
        w.registry.intercept(move |request| {
            (request.method == "GET" && request.path.contains(part)).then(|| Response::new(200, body.clone()))
        });
    };
    answer("/tags/list", format!(r#"{{"tags": ["1.0.0", "1.2.0"], "manifest": [{}1]}}"#, "1,".repeat(1 << 20)));
    takes(&w, "1.2.0");
    answer("/tags/list", json!({"tags": vec!["1.2.0"; 500_001]}).to_string());
    w.dry().ends("shop failed registry").says("500000 tags");
    answer("/manifests/", " ".repeat(5 << 20));
    w.dry().ends("shop failed registry").says("larger than 4 MiB");
    answer("/blobs/", " ".repeat(9 << 20));
    w.dry().ends("shop failed registry").says("larger than 8 MiB");
}

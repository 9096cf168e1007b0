//! What the daemon does when time passes: updates that come back by themselves, and patches that wait for their turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use base64::Engine as _;
use serde_json::{Value, json};

use crate::lab::{Daemon, Latch, PREFIX, Response, Server, TLS, World, chart, wait_for};

const HOOKS: [&str; 3] = ["--enable-webhook", "--quay-webhook-secret", "s3cret"];

#[test]
#[ignore = "needs the servers"]
fn a_young_image_is_taken_when_it_is_old_enough_but_not_under_a_schedule() {
    let w = World::new();
    let (repo, web) = w.shop(&[("min-age", "1h")]);
    let daemons = ["--schedule=0 0 29 2 *", "--interval=1h"];
    let [scheduled, other] = daemons.map(|cadence| w.daemon(&[&HOOKS[..], &[cadence]].concat()));
    repo.wait_for_tag("shop.yaml", "1.2.0");
    let built = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(3600 - 15);
    w.push("web", &["1.3.0"], &format!("{built:.0}"), &[]);
    for daemon in [&scheduled, &other] {
        daemon.hook("http", &web, "s3cret");
    }
    scheduled.wait_until_it_says("Processing results");
    repo.wait_for_tag("shop.yaml", "1.3.0");
    assert_eq!(scheduled.count("Processing results"), 1);
}

#[test]
#[ignore = "needs the servers"]
fn an_update_that_met_an_outage_is_tried_again_long_before_the_interval() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    let is_down = Arc::new(AtomicBool::new(true));
    let state = is_down.clone();
    repo.intercept(move |_, _, git| if state.load(Ordering::Relaxed) { Response::new(503, "") } else { git() });
    let daemon = w.daemon(&["--interval=1h"]);
    daemon.wait_until_it_says("errors=1");
    is_down.store(false, Ordering::Relaxed);
    repo.wait_for_tag("shop.yaml", "1.2.0");
}

/// As many as the program sends at once.
const IN_FLIGHT: usize = 16;
const APPLICATIONS: usize = IN_FLIGHT + 4;

/// An admission webhook holds the first patches, and `meanwhile` happens while the others wait. Gives how many were patched.
fn patched_after(meanwhile: impl Fn(&World, &Daemon)) -> usize {
    let w = World::new();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    for number in 0..APPLICATIONS {
        w.app(&format!("shop{number}"), &chart(&json!({"releaseName": "r"})), &web, &[("write-back-method", "argocd")]);
    }
    let ((latch, hold), counts) = (Latch::closed(), Arc::<[AtomicUsize; 2]>::default());
    let [reviews, held] = &*counts;
    let counted = counts.clone();
    let webhook = Server::start(move |request| {
        let review = serde_json::from_slice::<Value>(&request.body).unwrap()["request"].take();
        counted[0].fetch_add(1, Ordering::Relaxed);
        if review["object"]["spec"] != review["oldObject"]["spec"] {
            counted[1].fetch_add(1, Ordering::Relaxed);
            hold.pass();
        }
        let response = json!({"uid": review["uid"], "allowed": true});
        Response::of(&json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
            .with("content-type", "application/json")
    });
    World::apply(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": w.namespace},
        "webhooks": [{
            "name": "slow.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
            "clientConfig": {"url": format!("https://{}", webhook.host), "caBundle": base64::prelude::BASE64_STANDARD.encode(&TLS.ca)},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": w.namespace}},
            "rules": [{"apiGroups": ["argoproj.io"], "apiVersions": ["*"], "resources": ["applications"], "operations": ["UPDATE"]}],
        }],
    }));
    wait_for("the admission webhook", || {
        w.only_ours("shop0");
        reviews.load(Ordering::Relaxed) > 0
    });
    let daemon = w.daemon(&["--interval=1h", "--leader-election", "--leader-election-id=lock"]);
    wait_for("the first patches", || held.load(Ordering::Relaxed) == IN_FLIGHT);
    meanwhile(&w, &daemon);
    drop(latch);
    daemon.wait_until_it_says(&format!(
        "applications={APPLICATIONS} images_considered={APPLICATIONS} images_skipped=0 images_updated={IN_FLIGHT}"
    ));
    let all = w.get("Application", "");
    all["items"].as_array().unwrap().iter().filter(|app| app["spec"]["source"]["helm"]["parameters"].is_array()).count()
}

#[test]
#[ignore = "needs the servers"]
fn a_waiting_patch_is_not_sent_after_a_pause() {
    let pause = |w: &World, daemon: &Daemon| {
        let paused = json!({"metadata": {"annotations": {format!("{PREFIX}paused"): "true"}}});
        (0..APPLICATIONS).for_each(|number| w.patch("Application", &format!("shop{number}"), &paused));
        wait_for("the daemon to see it", || daemon.count("it is paused") >= APPLICATIONS);
    };
    assert_eq!(patched_after(pause), IN_FLIGHT);
}

#[test]
#[ignore = "needs the servers"]
fn a_waiting_patch_is_not_sent_after_the_lease_is_lost() {
    let take_the_lease = |w: &World, daemon: &Daemon| {
        w.patch("Lease", "lock", &json!({"spec": {"holderIdentity": "another", "leaseDurationSeconds": 600}}));
        daemon.wait_until_it_says("stands by");
    };
    assert_eq!(patched_after(take_the_lease), IN_FLIGHT);
}

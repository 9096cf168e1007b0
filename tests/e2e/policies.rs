//! Pins, groups, ages, windows and holds.

use serde_json::json;

use crate::lab::{Latch, PREFIX, Registry, Repo, Response, World, chart, reference, values};

fn pause(w: &World, name: &str) {
    w.patch("Application", name, &json!({"metadata": {"annotations": {format!("{PREFIX}paused"): "true"}}}));
}

/// `shop`, with the images `web` and `job` in one group. The best tag of both is 1.1.0.
fn release(w: &World, job_tag: &str, annotations: &[(&str, &str)]) -> Repo {
    let (web, job) = (w.image("web", &["1.0.0", "1.1.0", "1.2.0"]), w.image("job", &["1.0.0", "1.1.0"]));
    let text = format!("{}job:\n  repository: {job}\n  tag: {job_tag}\n", values(&web, "1.0.0"));
    let (repo, list) = (w.repo("config", &[("shop.yaml", &text)]), format!("web={web}, job={job}"));
    w.ref_app("shop", &repo, &web, &[&[("image-list", list.as_str()), ("group", "release")], annotations].concat());
    repo
}

#[test]
#[ignore = "needs the servers"]
fn an_index_is_pinned_and_a_new_push_is_followed() {
    let w = World::new();
    let (repo, web) = w.shop(&[("pin-digest", "true")]);
    for (created, code) in [("2024-02-01T00:00:00Z", "newer-tag"), ("2024-03-01T00:00:00Z", "new-digest")] {
        let index = w.push("web", &["1.2.0"], created, &["linux/arm64", "linux/amd64"]);
        w.once(&[]).ends(&format!("shop updated {code}"));
        assert_eq!(repo.read("shop.yaml"), values(&web, &format!("1.2.0@{index}")));
    }
    w.once(&[]).ends("shop current up-to-date");
}

#[test]
#[ignore = "needs the servers"]
fn age_goes_by_push_time_where_it_is_told_and_else_by_build_time() {
    let w = World::new();
    let (repo, web) = w.shop(&[("min-age", "1d")]);
    let now = jiff::Timestamp::now().round(jiff::Unit::Second).unwrap();
    w.push("web", &["1.3.0"], &now.to_string(), &["linux/s390x"]);
    let tomorrow = (now + jiff::SignedDuration::from_hours(24)).to_string();
    w.once(&[])
        .ends("shop updated newer-tag")
        .says(&format!("1.3.0 is held back: younger than min-age until {tomorrow}"));
    assert_eq!((repo.read("shop.yaml"), w.registry.count("manifests/1.0.0")), (values(&web, "1.2.0"), 0));
    assert_eq!(w.once(&[]).ends("shop held too-young").report()["results"][0]["ready_at"], tomorrow);

    w.push("web", &["1.4.0", "1.5.0"], "1970-01-01T00:00:00Z", &[]);
    w.once(&[]).ends("shop held unknown-age");
    w.registry.intercept(move |request| {
        let entry =
            |tag: &str, millis: i64| json!({"tag": [tag], "timeCreatedMs": "0", "timeUploadedMs": millis.to_string()});
        let pushed =
            json!({"sha256:a": entry("1.4.0", 1_700_000_000_000), "sha256:b": entry("1.5.0", now.as_millisecond())});
        request
            .path
            .contains("tags/list")
            .then(|| Response::of(&json!({"tags": ["1.2.0", "1.4.0", "1.5.0"], "manifest": pushed})))
    });
    w.once(&[]).ends("shop updated newer-tag");
    assert_eq!(repo.read("shop.yaml"), values(&web, "1.4.0"));
}

#[test]
#[ignore = "needs the servers"]
fn a_group_moves_in_one_commit_even_if_a_webhook_names_one_image() {
    let w = World::new();
    let repo = release(&w, "1.0.0", &[]);
    let daemon = w.daemon(&["--interval=-1s", "--enable-webhook"]);
    assert_eq!(daemon.hook("http", &w.image("job", &[]), ""), 200);
    repo.wait_for_tag("shop.yaml", "1.1.0");
    assert_eq!(repo.read("shop.yaml").matches("tag: 1.1.0").count(), 2);
    repo.assert_sound(1);
}

#[test]
#[ignore = "needs the servers"]
fn a_member_that_is_held_or_fails_holds_its_group() {
    for (job_tag, annotation, ends) in [
        ("1.0.0 # tagwright: hold", ("force-update", "false"), "held hold-comment"),
        ("1.0.0", ("job.paused", "true"), "held paused"),
        ("1.0.0", ("job.min-age", "soon"), "failed invalid-annotation"),
        ("1.0.0", ("job.pull-secret", "env:NOT_OURS"), "failed not-permitted"),
        ("1.0.0\n  list: []", ("job.helm.image-tag", "job.more[0].tag"), "failed edit-refused"),
    ] {
        let w = World::new();
        let repo = release(&w, job_tag, &[annotation]);
        w.once(&[]).ends(&format!("shop held group, shop {ends}"));
        assert_eq!(repo.count("push"), 0);
    }
    let w = World::new();
    let repo = release(&w, "1.0.0", &[("write-back-method", "argocd")]);
    w.registry.intercept(|request| request.path.contains("/job/").then(|| Response::new(400, "")));
    w.once(&[]).ends("shop held group, shop failed registry");
    w.registry.intercept(|request| Some(Registry::forward(request)));
    w.once(&[]).ends("shop updated newer-tag, shop updated newer-tag");
    assert_eq!(repo.count("push"), 0);
}

#[test]
#[ignore = "needs the servers"]
fn a_window_goes_by_its_own_time_zone() {
    let hour = jiff::Timestamp::now().in_tz("Asia/Tokyo").unwrap().hour();
    let window = format!("* {hour},{} * * *", (hour + 1) % 24);
    let w = World::new();
    let (repo, web) = w.shop(&[("update-window", &window)]);
    assert!(w.once(&[]).ends("shop held outside-window").report()["results"][0]["ready_at"].is_string());
    w.delete("Application", "shop");
    w.ref_app("shop", &repo, &web, &[("update-window", &window), ("update-window-timezone", "Asia/Tokyo")]);
    w.once(&[]).ends("shop updated newer-tag");
}

#[test]
#[ignore = "needs the servers"]
fn a_paused_application_is_not_changed_through_a_file_that_it_only_reads() {
    let w = World::new();
    let (repo, web) = w.shop(&[("write-back-target", "helmvalues:/shop.yaml")]);
    let mut other = w.manifest(
        "other",
        &json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), reference(&repo)]),
        &web,
        &[],
    );
    other["metadata"]["annotations"] = json!({format!("{PREFIX}paused"): "true"});
    w.create("Application", "other", &other);
    w.once(&[]).ends("shop held conflict").says("other, and it is paused");
    w.patch("Application", "other", &json!({"metadata": {"annotations": null}}));
    w.once(&[]).ends("shop updated newer-tag");
}

#[test]
#[ignore = "needs the servers"]
fn a_hold_stops_a_push_that_was_planned_before_it() {
    type Hold = fn(&World, &Repo, &str);
    let holds: [(Hold, _); 3] = [
        (|w, _, _| pause(w, "shop"), "shop held paused"),
        (|w, _, _| pause(w, "twin"), "shop held conflict"),
        (
            |_, repo, web| drop(repo.commit("main", &[("shop.yaml", &values(web, "1.0.0 # tagwright: hold"))])),
            "shop held hold-comment",
        ),
    ];
    for (hold, ends) in holds {
        let w = World::new();
        let (repo, web) = w.shop(&[]);
        w.app("twin", &json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), reference(&repo)]), &web, &[]);
        let (latch, gate) = Latch::closed();
        repo.intercept(move |_, request, git| {
            if request.path.ends_with("service=git-receive-pack") {
                gate.pass();
            }
            git()
        });
        std::thread::scope(|scope| {
            let run = scope.spawn(|| w.once(&["--match-application-name", "shop"]));
            latch.wait_for_a_caller();
            hold(&w, &repo, &web);
            // The watch has no answer to wait for.
            std::thread::sleep(std::time::Duration::from_millis(500));
            drop(latch);
            run.join().unwrap().ends(ends);
        });
        assert_eq!(repo.count("push"), 0);
    }
}

//! What a long-running process keeps, in memory and on disk.

use std::process::Command;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::lab::{Repo, Response, World, chart, sh, values, wait_for};

#[test]
#[ignore = "needs the servers"]
fn a_schema_1_answer_hides_the_image_neither_elsewhere_nor_later() {
    let w = World::new();
    let [copy, web] = ["copy", "web"].map(|name| w.image(name, &["1.0.0"]));
    let [digest, same] = ["copy", "web"].map(|name| w.push(name, &["1.2.0"], "2024-02-02T00:00:00Z", &[]));
    assert_eq!(digest, same);
    w.registry.intercept(move |request| {
        let is_asked = request.path.ends_with(&format!("/copy/manifests/{digest}"));
        is_asked.then(|| Response::of(&json!({"schemaVersion": 1, "name": "copy", "fsLayers": []})))
    });
    let repo = w.repo("config", &[("copy.yaml", &values(&copy, "1.0.0")), ("web.yaml", &values(&web, "1.0.0"))]);
    w.ref_app("copy", &repo, &copy, &[("update-strategy", "newest-build")]);
    let daemon = w.daemon(&["--interval", "200ms"]);
    daemon.cycles(1);
    assert_eq!(repo.read("copy.yaml"), values(&copy, "1.0.0"));
    w.ref_app("web", &repo, &web, &[("update-strategy", "newest-build")]);
    repo.wait_for_tag("web.yaml", "1.2.0");
    w.registry.intercept(|_| None);
    repo.wait_for_tag("copy.yaml", "1.2.0");
}

/// What one [`release`] takes in a pack, roughly.
const RELEASE_KIB: usize = 400;

/// A commit on `main` that shares nothing with any other.
fn release(repo: &Repo, web: &str, number: usize) -> String {
    let noise: String =
        (0..RELEASE_KIB * 28).map(|line| hex::encode(Sha256::digest(format!("{number} {line}")))).collect();
    repo.commit("main", &[("shop.yaml", &values(web, "1.0.0")), ("noise", &noise)])
}

/// The KiB of each mirror.
fn mirrors(w: &World) -> Vec<usize> {
    let script = "du -sk tagwright-*/.tmp*/ 2>/dev/null; true";
    let sizes = sh(Command::new("sh").args(["-c", script]).current_dir(w.home.path()));
    sizes.lines().map(|line| line.split_whitespace().next().unwrap().parse().unwrap()).collect()
}

fn follow(w: &World, repo: &Repo, revision: &str) {
    let values = json!({"repoURL": repo.url, "targetRevision": revision, "ref": "values"});
    let sources = json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), values]);
    w.patch("Application", "shop", &json!({"spec": {"sources": sources}}));
}

#[test]
#[ignore = "needs the servers"]
fn mirrors_keep_only_what_is_in_use_and_an_idle_cycle_fetches_nothing() {
    const RELEASES: usize = 8;
    let w = World::new();
    let web = w.image("web", &["1.0.0"]);
    let repo = w.repo("config", &[("shop.yaml", &values(&web, "1.0.0"))]);
    w.ref_app("shop", &repo, &web, &[("write-back-method", "argocd")]);
    let daemon = w.daemon(&["--interval", "100ms"]);
    daemon.cycles(1);
    for (round, kind) in ["moving", "commit", "tag", "branch", "range"].into_iter().enumerate() {
        for number in round * RELEASES..(round + 1) * RELEASES {
            let fetches = repo.count("fetch");
            let commit = release(&repo, &web, number);
            let name = format!("{round}.0.{number}");
            match kind {
                "moving" => {}
                "commit" => follow(&w, &repo, &commit),
                "range" => {
                    repo.git(&["tag", &name, &commit]);
                    follow(&w, &repo, &format!("{round}.x"));
                }
                _ => {
                    repo.git(&[kind, &name, &commit]);
                    follow(&w, &repo, &name);
                }
            }
            wait_for("a fetch", || repo.count("fetch") > fetches);
            daemon.cycles(2);
        }
        let fetches = repo.count("fetch");
        daemon.cycles(3);
        assert_eq!(repo.count("fetch"), fetches, "{kind}");
        let used: usize = mirrors(&w).iter().sum();
        assert!((RELEASE_KIB / 2..RELEASE_KIB * (RELEASES - 1)).contains(&used), "{kind}: {used} KiB");
    }
    w.delete("Application", "shop");
    wait_for("the mirror to go", || mirrors(&w).is_empty());
}

#[test]
#[ignore = "needs the servers"]
fn a_cycle_for_one_application_keeps_the_mirrors_of_the_others() {
    let w = World::new();
    let [web, job] = ["web", "job"].map(|name| w.image(name, &["1.0.0"]));
    let shop = w.repo("shop", &[("shop.yaml", &values(&web, "1.0.0"))]);
    let other = w.repo("other", &[("other.yaml", &values(&job, "1.0.0"))]);
    w.ref_app("shop", &shop, &web, &[]);
    w.ref_app("other", &other, &job, &[]);
    let daemon = w.daemon(&["--interval", "1h"]);
    daemon.wait_until_it_says("Processing results");
    for (number, name) in ["shop", "shop", "shop", "other"].into_iter().enumerate() {
        let cycles = daemon.count("Processing results");
        let annotations = json!({"argocd-image-updater.argoproj.io/ignore-tags": format!("x{number}")});
        w.patch("Application", name, &json!({"metadata": {"annotations": annotations}}));
        wait_for("a cycle", || daemon.count("Processing results") > cycles);
    }
    assert_eq!((shop.count("fetch"), other.count("fetch"), mirrors(&w).len()), (1, 1, 2));
}

//! `git-branch: base:target`.

use serde_json::json;

use crate::lab::{PREFIX, Repo, World, chart, folder, reference, values};

fn subjects(repo: &Repo, range: &str) -> String {
    repo.git(&["log", "--reverse", "--format=%s", range]).replace("build: automatic update of ", "").replace('\n', ", ")
}

/// `a` and `b` keep their tags on adjacent lines of one file, and share the branch `updates`.
fn neighbours(w: &World) -> Repo {
    let repo = w.repo("config", &[("all.yaml", "top: 1\na: 1.0.0\nb: 1.0.0\n")]);
    for name in ["a", "b"] {
        let sources = json!([chart(&json!({"valueFiles": ["$values/all.yaml"]})), reference(&repo)]);
        let annotations =
            [("git-branch", ":updates"), ("web.helm.image-tag", name), ("write-back-target", "helmvalues:/all.yaml")];
        w.app(name, &sources, &w.image(name, &["1.0.0", "1.1.0"]), &annotations);
    }
    repo
}

#[test]
#[ignore = "needs the servers"]
fn a_side_branch_is_pushed_only_for_news_and_then_rebuilt_on_its_base() {
    let w = World::new();
    let (repo, web) = w.shop(&[("git-branch", "main:updates")]);
    w.once(&["--dry-run"]).ends("shop pending newer-tag").says("+  tag: 1.2.0");
    let report = w.once(&[]).ends("shop pending newer-tag").report();
    assert_eq!((&report["images_updated"], &report["results"][0]["target"]["branch"]), (&json!(1), &json!("updates")));
    for number in 0..30 {
        repo.commit("main", &[("shop.yaml", &format!("# {number}\n{}", values(&web, "1.0.0")))]);
    }
    assert_eq!(w.once(&[]).ends("shop pending not-merged").report()["images_updated"], 0);
    assert_eq!(repo.count("push"), 1);

    w.image("web", &["1.3.0"]);
    w.once(&[]).ends("shop pending newer-tag");
    assert_eq!(
        (subjects(&repo, "main...updates"), repo.read("updates:shop.yaml")),
        ("shop".into(), format!("# 29\n{}", values(&web, "1.3.0")))
    );

    repo.git(&["branch", "-f", "main", "updates"]);
    w.once(&[]).ends("shop current up-to-date");
    repo.commit("main", &[("shop.yaml", &values(&web, "1.0.0"))]);
    w.once(&[]).ends("shop pending newer-tag");
    assert_eq!((subjects(&repo, "main...updates"), repo.count("push")), ("shop".into(), 3));
    repo.git(&["fsck", "--strict"]);
}

#[test]
#[ignore = "needs the servers"]
fn a_rebuild_keeps_the_pending_edit_of_an_application_that_is_out_of_sight() {
    let w = World::new();
    let repo = neighbours(&w);
    w.once(&[]).ends("a pending newer-tag, b pending newer-tag");
    w.delete("Application", "b");
    repo.commit("main", &[("all.yaml", "top: 2\na: 1.0.0\nb: 1.0.0\n")]);
    w.image("a", &["1.2.0"]);
    w.once(&[]).ends("a pending newer-tag");
    assert_eq!(
        (repo.read("updates:all.yaml").as_str(), subjects(&repo, "updates..main").as_str()),
        ("top: 2\na: 1.2.0\nb: 1.1.0\n", "")
    );
    assert_eq!(repo.count("push"), 2);
}

#[test]
#[ignore = "needs the servers"]
fn a_persons_commit_tag_and_hold_on_a_side_branch_stay() {
    let w = World::new();
    let repo = neighbours(&w);
    w.once(&[]);
    let (rival, once) = (repo.clone(), std::sync::Once::new());
    repo.intercept(move |kind, _, git| {
        if kind == "push" {
            once.call_once(|| drop(rival.commit("updates", &[("notes.md", "mine")])));
        }
        git()
    });
    repo.commit("main", &[("README", "moved on")]);
    w.image("a", &["1.2.0"]);
    w.once(&[]).ends("a pending newer-tag, b pending not-merged");
    assert_eq!(subjects(&repo, "main..updates"), "a, b, edit, a");

    let (newer, text) = (w.image("a", &["2.0.0-rc1", "1.3.0"]), "top: 1\na: 2.0.0-rc1\nb: 1.0.0 # tagwright: hold\n");
    let tip = repo.commit("updates", &[("all.yaml", text)]);
    w.once(&[]).ends("a pending not-merged, b held hold-comment").says(&newer);
    assert_eq!(repo.git(&["rev-parse", "updates"]), tip);
}

#[test]
#[ignore = "needs the servers"]
fn a_branch_that_is_tracked_is_neither_made_nor_rebuilt() {
    let w = World::new();
    let (repo, _) = w.shop(&[("git-branch", "main:staging")]);
    let mut source = folder(&repo, "other");
    source["targetRevision"] = "staging".into();
    w.create("Application", "staging", &json!({"spec": {"project": "default", "source": source}}));
    w.once(&[]).ends("shop failed git").says("tracks it");
    repo.git(&["branch", "staging", "main"]);
    w.once(&[]).ends("shop pending newer-tag");
    repo.commit("main", &[("README", "moved on")]);
    w.image("web", &["1.3.0"]);
    w.once(&[]).ends("shop pending newer-tag");
    assert_eq!(
        (subjects(&repo, "main..staging"), subjects(&repo, "staging..main")),
        ("shop, shop".into(), "edit".into())
    );
}

#[test]
#[ignore = "needs the servers"]
fn a_tracked_branch_that_lags_its_base_gains_only_the_tag() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    let mut source = folder(&repo, "other");
    let hydrator = json!({"drySource": source, "syncSource": {"targetBranch": "hydrated", "path": "other"}});
    w.create("Application", "hydrated", &json!({"spec": {"project": "default", "sourceHydrator": hydrator}}));
    source["targetRevision"] = "refs/heads/live".into();
    w.create("Application", "live", &json!({"spec": {"project": "default", "source": source}}));
    let branches = ["live", "hydrated"];
    for branch in branches {
        repo.git(&["branch", branch, "main"]);
    }
    repo.commit("main", &[("README", "unreleased")]);
    for branch in branches {
        let annotations = json!({format!("{}git-branch", crate::lab::PREFIX): format!("main:{branch}")});
        w.patch("Application", "shop", &json!({"metadata": {"annotations": annotations}}));
        w.once(&[]).ends("shop pending newer-tag");
        assert_eq!(subjects(&repo, &format!("main..{branch}")), "shop");
        assert_eq!(subjects(&repo, &format!("{branch}..main")), "edit");
    }
}

#[test]
#[ignore = "needs the servers"]
fn no_difference_makes_no_branch_and_a_review_blocks_a_direct_write_to_its_file() {
    let w = World::new();
    let (repo, web) = w.shop(&[("git-branch", "main:updates"), ("ignore-tags", "1.2.0")]);
    w.once(&[]).ends("shop current up-to-date");
    assert_eq!(repo.git(&["branch", "--list", "updates"]), "");
    w.patch("Application", "shop", &json!({"metadata": {"annotations": {format!("{PREFIX}ignore-tags"): null}}}));
    w.app("direct", &json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), reference(&repo)]), &web, &[]);
    w.once(&[]).ends("direct held conflict, shop pending newer-tag").says("wants a review");
    assert_eq!(repo.read("shop.yaml"), values(&web, "1.0.0"));
}

#[test]
#[ignore = "needs the servers"]
fn a_template_gets_the_images_labels_and_a_bad_branch_name_fails_alone() {
    let w = World::new();
    let (repo, web) = w.shop(&[("git-branch", "main:up-{{.AppName}}{{range .Images}}-{{.NewTag}}{{end}}")]);
    repo.commit("main", &[("bad.yaml", &values(&web, "1.0.0"))]);
    w.ref_app(
        "bad",
        &repo,
        &web,
        &[("git-branch", "main:{{range .Images}}{{if eq .NewTag `1.2.0`}}a b{{end}}{{end}}x")],
    );
    w.file("template", r#"{{ range .AppChanges }}{{ index .Labels "org.opencontainers.image.source" }}{{ end }}"#);
    w.once(&["--git-commit-message-path", "template"])
        .ends("bad failed invalid-annotation, shop pending newer-tag")
        .says("`a bx`");
    assert_eq!(subjects(&repo, "main..up-shop-1.2.0"), "https://git.example/source");
}

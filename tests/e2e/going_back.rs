//! Marks, reverts, `rollback` and `resume`.

use serde_json::{Value, json};

use crate::lab::{ChartRepo, Forge, PASSWORD, PREFIX, Repo, World, chart, folder, reference, values};

const PERSON: &str = "committer dev <dev@example.com> now";
const REVERT: &str = "Revert \"build: automatic update of shop\"";

/// `shop`, updated from 1.0.0 to 1.2.0.
fn updated(w: &World, annotations: &[(&str, &str)]) -> (Repo, String) {
    let (repo, web) = w.shop(annotations);
    w.sync("shop", &repo.head(), &[&format!("{web}:1.0.0")], 600);
    w.once(&[]).ends("shop updated newer-tag");
    w.sync("shop", &repo.head(), &[&format!("{web}:1.2.0")], 60);
    (repo, web)
}

#[test]
#[ignore = "needs the servers"]
fn only_a_later_version_passes_a_mark_and_takes_it_away() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    w.image("web", &["1.1.0"]);
    let marked = |tag: &str| values(&web, tag).replace('\n', "\r\n");
    repo.commit("main", &[("shop.yaml", &marked("1.0.0 # ask first # tagwright: skip 1.2.0, 2.0.0"))]);
    w.once(&[]).ends("shop held rolled-back");
    w.image("web", &["1.2.1"]);
    w.once(&[]).ends("shop updated newer-tag");
    assert_eq!(repo.read("shop.yaml"), marked("1.2.1 # ask first # tagwright: skip 2.0.0"));
    w.image("web", &["2.0.0", "2.0.1"]);
    w.once(&[]).ends("shop updated newer-tag");
    assert_eq!(repo.read("shop.yaml"), marked("2.0.1 # ask first"));
}

#[test]
#[ignore = "needs the servers"]
fn a_revert_is_marked_and_stands_until_it_is_resumed() {
    let w = World::new();
    let (repo, web) = updated(&w, &[]);
    let old = values(&web, "1.0.0");
    repo.commit("main", &[("shop.yaml", &old)]);
    w.once(&[]).ends("shop updated newer-tag");
    repo.commit_as(PERSON, REVERT, "main", &[("shop.yaml", &old)]);
    repo.commit("main", &[("notes", "1")]);
    for depth in ["0", "1"] {
        w.once(&["--dry-run", "--revert-depth", depth]).ends("shop updated newer-tag");
    }
    repo.hook("exit 1");
    w.once(&[]).ends("shop held rolled-back").says("mark was not written");
    repo.hook("exit 0");
    let fetches = repo.count("fetch");
    w.once(&[]).ends("shop held rolled-back");
    assert_eq!(
        (repo.read("shop.yaml"), repo.count("fetch") - fetches),
        (values(&web, "1.0.0 # tagwright: skip 1.2.0"), 2)
    );
    w.once(&[]).ends("shop held rolled-back");
    assert_eq!(repo.count("fetch") - fetches, 3);
    w.order(&["resume", "shop"]).ends("shop updated resumed");
    assert_eq!(repo.read("shop.yaml"), old);
    w.once(&[]).ends("shop updated newer-tag");
}

#[test]
#[ignore = "needs the servers"]
fn a_revert_counts_through_a_merge_and_under_review() {
    let w = World::new();
    let (repo, web) = updated(&w, &[]);
    let side = repo.commit_as(PERSON, "revert 0123abc", "side", &[("shop.yaml", &values(&web, "1.0.0"))]);
    let identity = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"];
    let merge = repo.git(
        &[&identity[..], &["commit-tree", "side^{tree}", "-p", "main", "-p", &side, "-m", "Merge branch 'side'"]]
            .concat(),
    );
    assert!(repo.advance(&repo.head(), &merge));
    let forge = Forge::start(&repo, PASSWORD);
    w.annotate("Application", "shop", "pull-request", &json!("github"));
    w.once(&[]).ends("shop held rolled-back");
    assert_eq!((repo.head(), forge.states()), (merge, String::new()));
    w.order(&["resume", "shop"]).ends("shop pending newer-tag");
}

#[test]
#[ignore = "needs the servers"]
fn rollback_undoes_the_last_change_and_then_the_one_before() {
    let w = World::new();
    let [web, job] = ["web", "job"].map(|name| w.image(name, &["1.0.0", "1.1.0"]));
    let text = |tags: [&str; 2]| format!("{}job:\n  image: {job}:{}\n", values(&web, tags[0]), tags[1]);
    let repo = w.repo("config", &[("shop.yaml", &text(["1.0.0"; 2]))]);
    w.ref_app("shop", &repo, &web, &[("image-list", &format!("web={web}, job={job}")), ("force-update", "true")]);
    let order = |arguments: &[&str]| w.order(&[arguments, &["shop", "--prove", "never"]].concat());
    order(&["rollback"]).ends("shop failed no-history, shop failed no-history");
    w.once(&["--prove", "never"]);
    w.image("web", &["1.2.0"]);
    w.once(&["--prove", "never"]).ends("shop updated newer-tag, shop current up-to-date");
    w.annotate("Application", "shop", "update-window", &json!("0 0 29 2 *"));
    order(&["rollback", "--dry-run"]).ends("shop updated rollback, shop current up-to-date");
    order(&["rollback"]).ends("shop updated rollback, shop current up-to-date");
    assert_eq!(repo.read("shop.yaml"), text(["1.1.0 # tagwright: skip 1.2.0", "1.1.0"]));
    order(&["rollback"]).ends("shop updated rollback, shop updated rollback");
    assert_eq!(repo.read("shop.yaml"), text(["1.0.0 # tagwright: skip 1.2.0, 1.1.0", "1.0.0 # tagwright: skip 1.1.0"]));
    assert!(w.get("Event", "").to_string().contains("RolledBack"));

    order(&["rollback", "--to", "0.9.0"]).says("--alias");
    order(&["rollback", "--alias", "web", "--to", "0.9.0"]).ends("shop failed registry, shop current up-to-date");
    assert_eq!(order(&["rollback", "--alias", "wbe"]).says("it has web, job").code, 2);
    order(&["resume", "--alias", "job"]).ends("shop current up-to-date, shop updated resumed");
    assert_eq!(repo.read("shop.yaml"), text(["1.0.0 # tagwright: skip 1.2.0, 1.1.0", "1.0.0"]));
}

#[test]
#[ignore = "needs the servers"]
fn a_pause_and_a_hold_stop_a_rollback_and_resume_removes_holds_in_every_layer() {
    let w = World::new();
    let (repo, web) = updated(&w, &[]);
    let helm = json!({"valueFiles": ["$values/base.yaml", "$values/shop.yaml"], "ignoreMissingValueFiles": true});
    let sources = json!([chart(&helm), reference(&repo)]);
    repo.commit("main", &[("base.yaml", "image:\n  # tagwright: hold\n  tag: 0.1.0\n")]);
    w.patch("Application", "shop", &json!({"spec": {"sources": sources}}));
    let run = w.order(&["rollback", "shop"]);
    assert_eq!((run.summary(), run.code), ("shop held hold-comment".into(), 1));
    w.order(&["resume", "shop"]).ends("shop updated resumed");
    assert_eq!(
        [repo.read("base.yaml"), repo.read("shop.yaml")],
        ["image:\n  tag: 0.1.0\n".into(), values(&web, "1.2.0")]
    );
    w.annotate("Application", "shop", "paused", &json!("true"));
    assert_eq!(w.order(&["rollback", "shop"]).summary(), "shop held paused");
}

#[test]
#[ignore = "needs the servers"]
fn under_the_method_argocd_the_mark_is_an_annotation() {
    let w = World::new();
    let _kept = updated(&w, &[("write-back-method", "argocd")]);
    let skip = || w.get("Application", "shop")["metadata"]["annotations"][format!("{PREFIX}skip")].clone();
    let owner = json!([{"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "name": "set", "uid": "1", "controller": true}]);
    w.patch("Application", "shop", &json!({"metadata": {"ownerReferences": owner}}));
    let template = json!({"metadata": {}, "spec": {"project": "default", "destination": {}}});
    w.create("ApplicationSet", "set", &json!({"spec": {"generators": [], "template": template}}));
    w.order(&["rollback", "shop"]).ends("shop failed no-effect").says("preservedFields");
    w.patch("ApplicationSet", "set", &json!({"spec": {"preservedFields": {"annotations": [format!("{PREFIX}skip")]}}}));
    let report = w.order(&["rollback", "shop"]).ends("shop updated rollback").report();
    assert_eq!([&report["results"][0]["to"], &skip()], ["1.0.0", "web=1.2.0"]);
    w.once(&[]).ends("shop held rolled-back");
    w.order(&["resume", "shop"]).ends("shop updated resumed");
    assert_eq!(skip(), Value::Null);
    w.annotate("Application", "shop", "skip", &json!("1.2.0"));
    w.once(&[]).ends("shop failed invalid-annotation").says("ALIAS=VERSION");
    w.annotate("Application", "shop", "skip", &json!("web=1.2.0, other=1.0.0"));
    w.image("web", &["1.2.1"]);
    w.once(&[]).ends("shop updated newer-tag");
    assert_eq!(skip(), "other=1.0.0");
}

#[test]
#[ignore = "needs the servers"]
fn a_digest_and_a_chart_go_back_too() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.1.0"]));
    let (web, build) = (w.image("web", &[]), |month| {
        w.push("web", &["main"], &format!("2026-{month}-01T00:00:00Z"), &["linux/amd64"])
    });
    let [old, new] = ["01", "02"].map(build).map(|digest| format!("main@{digest}"));
    let listing = |version: &str| format!("helmCharts:\n- name: edge\n  repo: {}\n  version: {version}\n", charts.url);
    let repo = w.repo("config", &[("shop.yaml", &values(&web, &old)), ("edge/kustomization.yaml", &listing("1.0.0"))]);
    w.ref_app(
        "shop",
        &repo,
        &web,
        &[("image-list", &format!("web={web}:main")), ("update-strategy", "digest"), ("platforms", "linux/amd64")],
    );
    w.add("edge", &folder(&repo, "edge"), &[("chart-list", "edge"), ("write-back-method", "git")]);
    w.once(&[]).ends("edge updated newer-tag, shop updated new-digest");
    for name in ["edge", "shop"] {
        w.order(&["rollback", name]).ends(&format!("{name} updated rollback"));
    }
    assert_eq!(repo.read("shop.yaml"), values(&web, &format!("{old} # tagwright: skip {new}")));
    assert_eq!(repo.read("edge/kustomization.yaml"), listing("1.0.0 # tagwright: skip 1.1.0"));
    w.once(&[]).ends("edge held rolled-back, shop held rolled-back");
    let newer = build("03");
    w.once(&[]).ends("edge held rolled-back, shop updated new-digest");
    assert_eq!(repo.read("shop.yaml"), values(&web, &format!("main@{newer}")));
}

#[test]
#[ignore = "needs the servers"]
fn a_rollback_under_review_has_a_pull_request_that_no_cycle_closes() {
    let w = World::new();
    let (repo, _) = updated(&w, &[]);
    let forge = Forge::start(&repo, PASSWORD);
    w.annotate("Application", "shop", "pull-request", &json!("gitlab"));
    w.order(&["rollback", "shop"]).ends("shop pending rollback");
    w.once(&[]).ends("shop current up-to-date");
    assert_eq!(
        (forge.states(), forge.state().pulls[0]["title"].clone()),
        ("opened".into(), json!("build: rollback of shop"))
    );
}

#[test]
#[ignore = "needs the servers"]
fn each_member_of_a_reverted_group_gets_its_mark() {
    let w = World::new();
    let [web, job] = ["web", "job"].map(|name| w.image(name, &["1.0.0", "1.1.0"]));
    let text = |tag: &str| format!("{}job:\n  image: {job}:{tag}\n", values(&web, tag));
    let repo = w.repo("config", &[("shop.yaml", &text("1.1.0"))]);
    repo.commit_as(PERSON, REVERT, "main", &[("shop.yaml", &text("1.0.0"))]);
    w.ref_app(
        "shop",
        &repo,
        &web,
        &[("image-list", &format!("web={web}, job={job}")), ("force-update", "true"), ("group", "all")],
    );
    w.once(&[]).ends("shop held rolled-back, shop held group");
    assert_eq!(repo.read("shop.yaml"), text("1.0.0 # tagwright: skip 1.1.0"));
    w.order(&["resume", "shop"]).ends("shop updated resumed, shop updated resumed");
    assert_eq!(repo.read("shop.yaml"), text("1.0.0"));
}

#[test]
#[ignore = "needs the servers"]
fn resume_adds_no_parameter() {
    let w = World::new();
    let _kept = w.shop(&[("write-back-method", "argocd"), ("skip", "web=1.2.0")]);
    let before = w.get("Application", "shop")["spec"].clone();
    w.order(&["resume", "shop"]).ends("shop updated resumed");
    assert_eq!(w.get("Application", "shop")["spec"], before);
}

#[test]
#[ignore = "needs the servers"]
fn rollback_does_not_go_forward() {
    let w = World::new();
    let (repo, web) = updated(&w, &[]);
    w.image("web", &["2.0.0"]);
    w.order(&["rollback", "shop", "--to", "2.0.0"]).ends("shop failed invalid-annotation").says("only goes back");
    assert_eq!(repo.read("shop.yaml"), values(&web, "1.2.0"));
}

#[test]
#[ignore = "needs the servers"]
fn a_chart_in_a_parents_files_goes_back_after_the_parent_has_synced() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.2.0"]));
    let repo = w.repo("config", &[]);
    let rules = [("chart-list", "edge"), ("write-back-method", "git")];
    crate::parents::add_child(&w, &repo, "edge", &charts.source("1.0.0"), &rules);
    crate::parents::add_root(&w, &repo);
    let manifest = serde_saphyr::to_string(&w.annotated("edge", &charts.source("1.0.0"), &rules)).unwrap();
    repo.commit("main", &[("apps/edge.yaml", &manifest)]);
    w.once(&[]).ends("edge updated newer-tag");
    w.patch("Application", "edge", &json!({"spec": {"source": {"targetRevision": "1.2.0"}}}));
    w.order(&["rollback", "edge"]).ends("edge updated rollback");
    assert!(repo.read("apps/edge.yaml").contains("# tagwright: skip 1.2.0"));
    w.once(&[]).ends("edge held rolled-back");
}

#[test]
#[ignore = "needs the servers"]
fn a_hold_in_a_kustomize_resource_counts_and_a_revert_with_no_line_left_warns() {
    let w = World::new();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let pod = |comment: &str| {
        format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: p}}, spec: {{containers: [{{name: c, image: '{web}:1.0.0'}}]}}}}{comment}\n"
        )
    };
    let kustomization = ("shop/kustomization.yaml", "resources: [pod.yaml]\n");
    let repo = w.repo("config", &[("shop/pod.yaml", &pod(" # tagwright: hold")), kustomization]);
    w.app("shop", &folder(&repo, "shop"), &web, &[("write-back-target", "kustomization")]);
    w.once(&[]).ends("shop held hold-comment");
    repo.commit("main", &[("shop/pod.yaml", &pod(""))]);
    w.once(&[]).ends("shop updated newer-tag");
    repo.commit_as(PERSON, REVERT, "main", &[kustomization]);
    w.once(&[]).ends("shop held rolled-back").says("add `# tagwright: skip 1.2.0`");
}

//! `ImageUpdater` resources, under our own CRD and RBAC, and what `check` says of manifests.

use std::process::Command;

use serde_json::{Value, json};

use crate::deploy::{DEPLOY, install};
use crate::lab::{PASSWORD, PREFIX, Repo, USER, World, sh, values, wait_for};

const RESOURCES: [&str; 2] = ["--rules-from", "resources"];

fn spec(pattern: &str, image: &str) -> Value {
    json!({"writeBackConfig": {"method": "git"}, "applicationRefs": [{"namePattern": pattern, "images": [{"alias": "web", "imageName": image}]}]})
}

/// `shop` and `blog`, whose own annotations would allow no update.
fn two_applications(w: &World) -> (Repo, String) {
    let old = [("ignore-tags", "*")];
    let (repo, web) = w.shop(&old);
    repo.commit("main", &[("blog.yaml", &values(&web, "1.0.0"))]);
    w.ref_app("blog", &repo, &web, &old);
    (repo, web)
}

/// The counts, and each condition's reason.
fn status(w: &World, name: &str) -> String {
    let status = w.get("ImageUpdater", name)["status"].take();
    let reasons =
        status["conditions"].as_array().into_iter().flatten().map(|condition| condition["reason"].as_str().unwrap());
    format!("{} {} {}", status["applicationsMatched"], status["imagesManaged"], reasons.collect::<Vec<_>>().join(" "))
}

#[test]
#[ignore = "needs the servers"]
fn resources_give_the_rules_and_get_their_status() {
    let w = World::new();
    let (repo, web) = two_applications(&w);
    w.create("ImageUpdater", "all", &json!({"spec": spec("*", &format!("{web}:1.x"))}));
    w.once(&[]).ends("blog skipped no-candidate, shop skipped no-candidate").says("passed over");
    w.once(&[&RESOURCES[..], &["--dry-run"]].concat()).ends("blog updated newer-tag, shop updated newer-tag");
    assert_eq!(status(&w, "all"), "null null ");
    w.once(&RESOURCES).ends("blog updated newer-tag, shop updated newer-tag");
    assert_eq!(
        (repo.read("shop.yaml"), status(&w, "all").as_str()),
        (values(&web, "1.2.0"), "2 2 ReconcileSucceeded NoErrors Idle")
    );

    w.create("ImageUpdater", "rival", &json!({"spec": spec("shop", &web)}));
    w.create("ImageUpdater", "broken", &json!({"spec": spec("[", &web)}));
    w.once(&RESOURCES)
        .ends("blog current up-to-date, shop failed conflict, shop failed conflict, broken failed invalid-resource");
    assert_eq!(
        [status(&w, "all"), status(&w, "broken")],
        ["2 2 ReconcileCompletedWithErrors PartialErrors Idle", "0 0 ReconcileFailed ReconcileError Idle"]
    );
    let update = w.get("ImageUpdater", "all")["status"]["recentUpdates"][0].take();
    assert_eq!(
        (&update["applicationsUpdated"], &update["message"]),
        (&json!(2), &json!("Updated from 1.0.0 to 1.2.0."))
    );
}

#[test]
#[ignore = "needs the servers"]
fn the_daemon_follows_resources_and_lets_a_deleted_one_go() {
    let mut w = World::new();
    let (repo, web) = two_applications(&w);
    install(&mut w, &sh(Command::new("kustomize").args(["build", DEPLOY])), "tagwright");
    let daemon = w.daemon(&[&RESOURCES[..], &["--interval", "1h"]].concat());
    daemon.wait_until_it_says("applications=0");
    let metadata = json!({"finalizers": ["resources-finalizer.argocd-image-updater.argoproj.io"], "annotations": {format!("{PREFIX}paused"): "true"}});
    w.create("ImageUpdater", "all", &json!({"metadata": metadata, "spec": spec("shop", &web)}));
    daemon.wait_until_it_says("it is paused");
    w.patch("ImageUpdater", "all", &json!({"metadata": {"annotations": null}, "spec": spec("*", &web)}));
    wait_for("the status", || status(&w, "all").starts_with("2 2"));
    assert_eq!([repo.read("shop.yaml"), repo.read("blog.yaml")], [(); 2].map(|()| values(&web, "1.2.0")));

    w.image("web", &["1.3.0"]);
    w.patch("Application", "blog", &json!({"metadata": {"labels": {"changed": "yes"}}}));
    wait_for("the update", || w.get("ImageUpdater", "all")["status"]["recentUpdates"][0]["newVersion"] == "1.3.0");
    assert_eq!(
        (status(&w, "all").as_str(), repo.read("shop.yaml")),
        ("2 2 ReconcileSucceeded NoErrors Idle", values(&web, "1.2.0"))
    );
    w.delete("ImageUpdater", "all");
    wait_for("it to go", || w.get("ImageUpdater", "")["items"] == json!([]));
    assert_eq!(daemon.count("ERROR"), 0);
}

#[test]
#[ignore = "needs the servers"]
fn a_resource_in_a_file_is_carried_out_too() {
    let mut w = World::without_cluster();
    w.set(&[("GIT_USERNAME", USER), ("GIT_PASSWORD", PASSWORD)]);
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let repo = w.repo("config", &[("shop.yaml", &values(&web, "1.0.0"))]);
    let mut app = w.manifest(
        "shop",
        &json!([crate::lab::chart(&json!({"valueFiles": ["$values/shop.yaml"]})), crate::lab::reference(&repo)]),
        &web,
        &[],
    );
    app["metadata"]["annotations"].take();
    let resource = json!({"kind": "ImageUpdater", "metadata": {"name": "all"}, "spec": spec("*", &web)});
    w.file("all.yaml", &format!("{resource}\n---\n{app}\n"));
    w.once(&["--file", "all.yaml", "--rules-from", "resources"]).ends("shop updated newer-tag");
    assert_eq!(repo.read("shop.yaml"), values(&web, "1.2.0"));
}

/// The line and the start of the cause of each problem that `check` finds in `text`.
fn checked(text: &str, flags: &[&str]) -> (Vec<String>, Value) {
    let w = World::without_cluster();
    w.file("apps/all.yaml", &text.replace("P/", PREFIX));
    let run = w.call(&[&["check", "--file", "apps", "-o", "json"], flags].concat());
    let line = |problem: &Value| {
        format!("{} {}", problem["line"], problem["cause"].as_str().unwrap().split([':', ',']).next().unwrap())
    };
    let problems: Vec<_> = run.report()["problems"].as_array().unwrap().iter().map(line).collect();
    assert_eq!(run.code, i32::from(!problems.is_empty()));
    (problems, run.report())
}

#[test]
fn check_finds_the_faults_of_a_resource() {
    let text = "apiVersion: argocd-image-updater.argoproj.io/v1alpha1\nkind: ImageUpdater\nmetadata:\n  name: all\n  annotations:\n    P/min-age: soon\n\
        spec:\n  applicationRefs:\n  - namePattern: '*'\n    images:\n    - {alias: a, imageName: a}\n    - {alias: b, imageName: 'b:latest'}\n";
    assert_eq!(checked(text, &[]).0, ["6 annotation `min-age`", "12 the ImageUpdater argocd/all"]);
}

#[test]
fn check_lints_an_application_sets_template_but_for_what_is_templated() {
    let set = |annotations: &str, file: &str| {
        let text = format!(
            "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: shops}}\nspec:\n  template:\n    metadata:\n      name: '{{{{ .name }}}}'\n      \
             annotations: {{P/write-back-method: git, {annotations}}}\n    spec:\n      sources:\n      \
             - {{repoURL: '{{{{ .charts }}}}', chart: c, helm: {{valueFiles: ['{file}']}}}}\n      - {{repoURL: '{{{{ $.url }}}}', targetRevision: '{{{{ .branch }}}}', ref: values}}\n"
        );
        checked(&text, &[]).0
    };
    let good = "$values/{{ .name }}.yaml";
    for annotations in [
        "P/image-list: 'web=r.example/{{ .name }}:{{ .range }}', P/web.update-strategy: '{{ .strategy }}'",
        "P/image-list: '{{ .images }}', P/web.allow-tags: '{{ .filter }}', P/web.extract: $1",
        "P/image-list: '{{ .name }}=web', 'P/{{ .name }}.helm.image-tag': a.tag",
    ] {
        assert_eq!([set(annotations, good), set(annotations, "{{ .file }}")].concat(), [""; 0], "{annotations}");
    }
    assert_eq!(set("P/image-list: '{{ .images }}', P/web.allow-tags: ^v", good), ["8 annotation `web.allow-tags`"]);
    assert_eq!(set("P/image-list: web=web, P/web.alow-tags: any", good), ["8 annotation `web.alow-tags`"]);
    assert_eq!(set("P/image-list: web=web", "$vaules/{{ .name }}.yaml").len(), 1);
}

#[test]
fn check_lists_only_the_differences_that_apply() {
    let app = |name: &str, annotations: &str| {
        format!(
            "---\nkind: Application\nmetadata: {{name: {name}, annotations: {{{annotations}}}}}\nspec: {{source: {{repoURL: 'https://git.example/a', path: a}}}}\n"
        )
    };
    let text = app("ranged", "P/image-list: 'web:1.x'")
        + &app("open", "P/image-list: web, P/pull-secret: 'env:X'")
        + &app("plain", "");
    let (problems, report) = checked(&text, &["--migration"]);
    let whom = |name: &str| {
        report["differences"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == name)
            .map(|it| it["applications"].clone())
    };
    assert_eq!(
        [whom("patches"), whom("pre-releases"), whom("credential-sources"), whom("ref-values")],
        [
            Some(json!(["argocd/ranged", "argocd/open"])),
            Some(json!(["argocd/open"])),
            Some(json!(["argocd/open"])),
            None
        ]
    );
    assert_eq!(problems, [""; 0]);
}

#[test]
#[ignore = "needs the servers"]
fn shards_add_up_their_results_and_a_former_shard_is_forgotten() {
    let w = World::new();
    let (repo, web) = two_applications(&w);
    repo.commit("main", &[("wiki.yaml", "[")]);
    w.ref_app("wiki", &repo, &web, &[]);
    w.create("ImageUpdater", "all", &json!({"spec": spec("*", &web)}));
    let shard = |names: &str| w.once(&[&RESOURCES[..], &["--match-application-name", names]].concat());
    std::thread::scope(|scope| {
        for names in ["wiki", "shop", "blog"] {
            scope.spawn(move || shard(names));
        }
    });
    shard("none").ends("");
    assert_eq!(status(&w, "all"), "3 3 ReconcileCompletedWithErrors PartialErrors Idle Checked Checked Checked");
    let written = w.get("ImageUpdater", "all")["status"].take();
    assert!(written["conditions"][1]["message"].as_str().unwrap().starts_with("1 failed. wiki web: "));
    assert_eq!(written["recentUpdates"][0]["applicationsUpdated"], 2);

    repo.commit("main", &[("wiki.yaml", &values(&web, "1.2.0"))]);
    shard("wiki,shop");
    shard("b*");
    assert_eq!(status(&w, "all"), "3 3 ReconcileSucceeded NoErrors Idle Checked Checked");
    w.once(&RESOURCES);
    assert_eq!(status(&w, "all"), "3 3 ReconcileSucceeded NoErrors Idle");
}

//! Nothing is silently idle, in a run, in the daemon and in `check`; and the levels and formats of `check`.

use std::process::Command;

use serde_json::{Value, json};

use crate::deploy::{DEPLOY, install};
use crate::lab::{PREFIX, Run, World, chart, sh, wait_for};

const RESOURCES: [&str; 2] = ["--rules-from", "resources"];

fn app(name: &str, annotations: &str) -> String {
    format!(
        "---\nkind: Application\nmetadata:\n  name: {name}\n  annotations: {{{}}}\nspec: {{source: {{repoURL: 'https://127.0.0.1:1/a', path: a}}}}\n",
        annotations.replace("P/", PREFIX)
    )
}

fn application_set(annotations: &str, more: &str) -> String {
    format!(
        "---\nkind: ApplicationSet\nmetadata: {{name: shops}}\nspec:\n  template:\n    metadata: {{name: '{{{{name}}}}', annotations: {{{}}}}}\n    \
         spec: {{source: {{repoURL: 'https://127.0.0.1:1/a', path: a}}}}\n  {more}\n",
        annotations.replace("P/", PREFIX)
    )
}

fn spec(patterns: &[&str], image: &str) -> Value {
    let reference = |pattern| json!({"namePattern": pattern, "images": [{"alias": "web", "imageName": image}]});
    json!({"writeBackConfig": {"method": "git"}, "applicationRefs": patterns.iter().map(reference).collect::<Vec<_>>()})
}

fn resource(patterns: &[&str]) -> String {
    let mut spec = spec(patterns, "127.0.0.1:1/web");
    spec["writeBackConfig"].take();
    format!("---\n{}\n", json!({"kind": "ImageUpdater", "metadata": {"name": "all"}, "spec": spec}))
}

fn check(text: &str, flags: &[&str]) -> Run {
    let w = World::without_cluster();
    w.file("all.yaml", text);
    w.call(&[&["check", "--file", "all.yaml"], flags].concat())
}

/// The reason and the message of its condition `Ready`.
fn ready(w: &World, name: &str) -> String {
    let condition = w.get("ImageUpdater", name)["status"]["conditions"][0].take();
    format!("{} {}", condition["reason"], condition["message"])
}

#[test]
fn check_has_two_levels_and_three_formats() {
    let warned = app("shop", "P/image-list: web=web, P/web.updte-strategy: semver");
    let failed = warned.clone() + &app("blog", "P/image-list: web=web, P/web.update-strategy: semvr");
    let lenient = ["--fail-on", "error"];
    assert_eq!([check(&warned, &[]).code, check(&warned, &lenient).code, check(&failed, &lenient).code], [1, 0, 1]);
    check(&failed, &[])
        .says("all.yaml:5: warning: argocd/shop: ")
        .says("all.yaml:11: error: argocd/blog: ")
        .says("2 problems in 2 annotated Applications: 1 error, 1 warning");
    let problems = check(&failed, &["-o", "json"]).report()["problems"].take();
    assert_eq!([&problems[0]["level"], &problems[1]["level"]], ["warning", "error"]);
    check(&failed, &["-o", "github"])
        .says("::warning file=all.yaml,line=5,title=tagwright invalid-annotation::argocd/shop: ")
        .says("%0A  hint: did you mean `web.update-strategy`?\n::error file=all.yaml,line=11,");
}

#[test]
fn only_check_prints_workflow_commands() {
    let w = World::without_cluster();
    for command in [&["run", "--once"][..], &["run"], &["webhook"], &["explain", "shop"]] {
        assert_eq!(w.call(&[command, &["-o", "github"]].concat()).says("only for `check`").code, 2);
    }
}

#[test]
fn check_counts_what_the_files_show_to_be_idle() {
    let (plain, listed) = (app("shop", ""), app("blog", "P/image-list: web"));
    let annotations = ["--rules-from", "annotations"];
    for (text, flags, words) in [
        (resource(&["shop", "shopp-*"]) + &plain, &[][..], "`shopp-*` in this ImageUpdater selects no Application"),
        (resource(&["shop"]) + &plain, &annotations, "this ImageUpdater is passed over"),
        (resource(&["shop"]) + &plain + &listed, &RESOURCES, "argocd/blog: its `image-list` is passed over"),
        (app("shop", "P/web.update-strategy: semver"), &[], "all.yaml:5: warning: argocd/shop: it has no `image-list`"),
        (application_set("P/write-back-method: git", ""), &[], "argocd/shops: it has no `image-list`"),
    ] {
        assert_eq!(check(&text, flags).says(words).says("0 errors, 1 warning").code, 1);
    }
}

#[test]
fn check_passes_what_other_files_or_flags_may_explain() {
    let refined = app("shop", "P/min-age: 1h");
    for (text, flags, words) in [
        ("kind: ConfigMap\n".to_owned(), &[][..], "no Application was found in all.yaml"),
        (resource(&["shop"]), &RESOURCES, "no Application was found in all.yaml"),
        (resource(&["shop"]) + &refined, &[], "--rules-from resources"),
        (resource(&["shop"]) + &refined, &RESOURCES, ""),
        (resource(&["shop"]) + &refined, &["--rules-from=resources", "--match-application-name=blog"], ""),
        (resource(&["shop", "generated-*"]) + &refined + &application_set("", ""), &RESOURCES, ""),
        (refined.clone() + &app("blog", "P/image-list: web"), &RESOURCES, "--rules-from annotations"),
        (app("shop", "P/paused: 'true'"), &[], ""),
        (application_set("P/write-back-method: git", "templatePatch: '{{ .more }}'"), &[], ""),
    ] {
        assert_eq!(check(&text, flags).says(words).says("0 problems").code, 0);
    }
}

#[test]
fn a_run_names_the_files_that_give_it_nothing_to_do() {
    let w = World::without_cluster();
    w.file("apps/set.yaml", &application_set("P/image-list: web", ""));
    w.file("apps/shop.yaml", &app("shop", "P/write-back-method: git"));
    w.file("values.yaml", "replicas: 2\n");
    let run = w.call(&["run", "--once", "-o", "json", "--file", "apps", "apps/shop.yaml", "values.yaml"]).ends("");
    assert_eq!(run.stderr.matches("WARN").count(), 3);
    run.says("argocd/shops: this ApplicationSet in apps/set.yaml is passed over")
        .says("argocd/shop: it has no `image-list`")
        .says("no Application was found in values.yaml");
}

#[test]
fn a_fleet_of_idle_applications_does_not_fill_the_log() {
    let w = World::without_cluster();
    w.file("all.yaml", &(0..100).map(|n| app(&format!("a{n}"), "P/min-age: 1h")).collect::<String>());
    let run = w.call(&["run", "--once", "--file", "all.yaml"]).says("and 80 more");
    assert_eq!((run.code, run.stderr.matches("WARN").count()), (0, 21));
    w.call(&["check", "--file", "all.yaml"]).says("all.yaml:599: warning: argocd/a99: ").says("100 warnings");
}

#[test]
fn explain_suggests_only_a_near_name() {
    let w = World::without_cluster();
    w.file("all.yaml", &app("shop", ""));
    w.call(&["explain", "shpo", "--file", "all.yaml"]).says("did you mean argocd/shop?");
    let run = w.call(&["explain", "billing", "--file", "all.yaml"]).says("1 in all");
    assert_eq!((run.code, run.stderr.contains("did you mean")), (2, false));
}

#[test]
#[ignore = "needs the servers"]
fn a_reference_that_selects_nothing_is_in_the_log_the_status_and_check_but_not_for_a_shard() {
    let w = World::new();
    let (_repo, web) = w.shop(&[]);
    w.create("ImageUpdater", "all", &json!({"spec": spec(&["shop"], &web)}));
    let shard = w.once(&["--rules-from=resources", "--match-application-label=shard=b"]).ends("");
    assert!(!shard.stderr.contains("WARN") && ready(&w, "all").contains("ReconcileSucceeded"));

    w.patch("ImageUpdater", "all", &json!({"spec": spec(&["shop", "shopp-*"], &web)}));
    let words = "`shopp-*` in this ImageUpdater selects no Application";
    w.once(&RESOURCES).ends("shop updated newer-tag").says(words).says("`image-list`, `write-back-method` have no");
    assert!(ready(&w, "all").starts_with(&format!("\"NoApplicationSelected\" \"{words}")));
    let check = ["check", "--application-namespace", &w.namespace];
    assert_eq!(w.call(&[&check[..], &RESOURCES].concat()).says(words).code, 1);
    assert_eq!(w.call(&check).says("this ImageUpdater is passed over").code, 1);
}

#[test]
#[ignore = "needs the servers"]
fn the_charts_daemon_says_it_once_and_again_when_it_comes_back() {
    let mut w = World::new();
    let web = w.image("web", &["1.0.0"]);
    w.create("ImageUpdater", "all", &json!({"spec": spec(&["shop"], &web)}));
    let add = |w: &World, name| w.create("Application", name, &json!({"spec": {"source": chart(&json!({}))}}));
    add(&w, "blog");
    let mut helm = Command::new("helm");
    helm.args(["template", "tw", &format!("{DEPLOY}/chart"), "-n", &w.namespace]);
    let manifests = sh(helm.args(["--set", "rulesFrom=resources,interval=200ms"]));
    let arguments = install(&mut w, &manifests, "tw").remove(0);
    let daemon = w.daemon_as(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
    let words = "selects no Application";
    daemon.cycles(3);
    assert!(daemon.count(words) == 1 && ready(&w, "all").contains(words));

    add(&w, "shop");
    wait_for("the status to clear", || !ready(&w, "all").contains(words));
    w.delete("Application", "shop");
    wait_for("the status to say so", || ready(&w, "all").contains(words));
    daemon.cycles(2);
    assert_eq!(daemon.count(words), 2);
}

#[test]
#[ignore = "needs the servers"]
fn the_daemon_sees_what_becomes_idle_after_its_start() {
    let w = World::new();
    let (often, never) = (w.daemon(&["--interval", "200ms"]), w.daemon(&["--schedule", "0 0 29 2 *"]));
    often.cycles(1);
    w.create("ImageUpdater", "all", &json!({"spec": spec(&["shop"], "web")}));
    w.create("Application", "blog", &json!({"metadata": {"annotations": {format!("{PREFIX}min-age"): "1h"}}}));
    let said = ["all: this ImageUpdater is passed over", "blog: it has no `image-list`"];
    often.wait_until_it_says(said[0]);
    often.wait_until_it_says(said[1]);
    never.wait_until_it_says(said[1]);
    often.cycles(3);
    assert_eq!(said.map(|words| often.count(words)), [1, 1]);
}

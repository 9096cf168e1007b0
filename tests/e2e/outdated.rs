//! `outdated`: what is behind, with or without a rule.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::lab::{ChartRepo, PASSWORD, Repo, Response, Run, USER, World, folder, reference, values};
use crate::parents::{add_child, add_root};

fn outdated(w: &World, flags: &[&str]) -> Run {
    w.call(
        &[&["outdated", "--application-namespace", &w.namespace, "--registries-conf-path", "registries.conf"], flags]
            .concat(),
    )
}

/// Each as `application name current wanted latest state`.
fn rows(w: &World, flags: &[&str]) -> Vec<String> {
    let line = |row: &Value| {
        let fields = ["application", "name", "current", "wanted", "latest", "state"];
        fields.map(|key| row[key].as_str().unwrap_or("-").rsplit('/').next().unwrap()).join(" ")
    };
    outdated(w, &[&["-o", "json"], flags].concat()).report()["rows"].as_array().unwrap().iter().map(line).collect()
}

fn pod(image: &str) -> String {
    format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: p}}\nspec:\n  containers:\n  - name: c\n    image: {image}\n")
}

fn with_values(charts: &ChartRepo, version: &str, repo: &Repo, file: &str) -> Value {
    let mut source = charts.source(version);
    source["helm"] = json!({"valueFiles": [format!("$values/{file}")]});
    json!([source, reference(repo)])
}

#[test]
#[ignore = "needs the servers"]
fn every_kind_of_source_is_judged_without_a_rule_and_nothing_is_written() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.1.0", "2.0.0"]));
    let web = w.image("web", &["1.0.0", "1.2.0", "2.0.0"]);
    let repo = w.repo(
        "config",
        &[
            ("helm.yaml", &values(&web, "1.0.0")),
            ("plain/pod.yaml", &pod(&format!("{web}:1.2.0"))),
            ("fresh/pod.yaml", &pod(&format!("{web}:2.0.0"))),
            ("overlay/pod.yaml", &pod(&web)),
            (
                "overlay/kustomization.yaml",
                &format!("resources: [pod.yaml]\nimages: [{{name: '{web}', newTag: 1.0.0}}]\n"),
            ),
        ],
    );
    w.add("helm", &with_values(&charts, "1.0.0", &repo, "helm.yaml"), &[]);
    let mut inline = charts.source("2.x");
    inline["helm"] = json!({"values": values(&web, "1.0.0")});
    w.add("inline", &inline, &[("update-level", "patch")]);
    w.add("pinned", &json!({"repoURL": repo.url, "targetRevision": repo.head(), "path": "plain"}), &[]);
    for name in ["fresh", "overlay"] {
        w.add(name, &folder(&repo, name), &[]);
    }
    let before = w.get("Application", "")["items"].take();
    let wanted = [
        "helm web 1.0.0 1.2.0 2.0.0 no rule",
        "helm edge 1.0.0 1.1.0 2.0.0 no rule",
        "inline web 1.0.0 1.0.0 2.0.0 no rule",
        "inline edge - - - pinned to a range",
        "overlay web 1.0.0 1.2.0 2.0.0 no rule",
        "pinned web 1.2.0 1.2.0 2.0.0 no rule",
    ];
    assert_eq!(rows(&w, &[]), wanted);
    assert_eq!(rows(&w, &["--all", "--match-application-name", "fresh"]), ["fresh web 2.0.0 2.0.0 2.0.0 no rule"]);
    let codes = [&[][..], &["--exit-code"], &["--exit-code", "--match-application-name", "fresh"]]
        .map(|flags| outdated(&w, flags).code);
    assert_eq!(codes, [0, 1, 0]);
    outdated(&w, &[]).says("APPLICATION").says("chart edge").says("5 of 7 images and charts are behind");
    outdated(&w, &["-o", "markdown"]).says("/helm | chart edge | 1.0.0 | 1.1.0 | 2.0.0 | no rule |");
    assert_eq!((repo.count("push"), w.get("Application", "")["items"].take()), (0, before));
}

#[test]
#[ignore = "needs the servers"]
fn a_rule_keeps_the_result_of_a_dry_run() {
    let w = World::new();
    let (repo, web) = w.shop(&[("promote-from", "staging"), ("soak", "30m")]);
    w.image("web", &["1.3.0"]);
    repo.commit("main", &[("staging.yaml", &values(&web, "1.2.0")), ("shared.yaml", &values(&web, "1.0.0"))]);
    w.ref_app("staging", &repo, &web, &[("paused", "true")]);
    w.sync("staging", "", &[&format!("{web}:1.2.0")], 18 * 60);
    w.ref_app("shared", &repo, &web, &[]);
    w.add("reader", &w.get("Application", "shared")["spec"]["sources"], &[]);
    let mut found = rows(&w, &[]);
    found.retain(|row| row.contains(" web "));
    let wanted = [
        "reader web 1.0.0 1.3.0 1.3.0 no rule",
        "shared web 1.0.0 1.3.0 1.3.0 failed",
        "shop web 1.0.0 1.2.0 1.3.0 soaking in staging, 12m left",
        "staging web 1.2.0 1.3.0 1.3.0 paused",
    ];
    assert_eq!(found, wanted);
}

#[test]
#[ignore = "needs the servers"]
fn a_charts_defaults_are_listed_and_so_is_what_cannot_be_judged() {
    let (w, charts) = (World::new(), ChartRepo::with(&[]));
    let [web, proxy, denied] = ["web", "proxy", "denied"].map(|name| w.image(name, &["1.0.0", "1.2.0"]));
    let defaults = format!("{}spare: {{enabled: false, image: '{proxy}:1.0.0'}}\n", values(&web, "''"));
    charts.publish(
        "edge",
        "1.0.0",
        &[
            ("values.yaml", &defaults),
            ("Chart.yaml", "{apiVersion: v2, name: edge, version: 1.0.0, appVersion: 1.0.0}"),
        ],
        &json!({}),
    );
    w.registry.intercept(|request| request.path.contains("denied").then(|| Response::new(403, "")));
    let running = |name: &str, images: &[&String]| {
        let images: Vec<_> = images.iter().map(|image| format!("{image}:1.0.0")).collect();
        w.patch("Application", name, &json!({"status": {"summary": {"images": images}}}));
    };
    for name in ["live", "new"] {
        w.add(name, &charts.source("1.0.0"), &[]);
    }
    running("live", &[&web, &denied]);
    w.add("unread", &json!({"repoURL": "https://127.0.0.1:1/config.git", "path": "a"}), &[]);
    running("unread", &[&proxy]);
    w.add("malformed", &json!({"path": 1}), &[]);
    let wanted = [
        "live denied 1.0.0 - - not judged",
        "live web 1.0.0 1.2.0 1.2.0 chart default",
        "malformed - - - - failed",
        "new web 1.0.0 1.2.0 1.2.0 chart default",
        "unread * - - - not judged",
        "unread proxy 1.0.0 1.2.0 1.2.0 only seen running",
    ];
    assert_eq!(rows(&w, &[]), wanted);
    assert_eq!(outdated(&w, &[]).says("403").code, 0);
}

#[test]
#[ignore = "needs the servers"]
fn suggestions_work_as_they_are_printed() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.1.0"]));
    let [web, job] = ["web", "job"].map(|name| w.image(name, &["1.0.0", "1.2.0"]));
    let two =
        format!("{}---\n{}", pod(&format!("{web}:1.2.0")), pod(&format!("{job}:1.0.0")).replace("name: p", "name: q"));
    let repo = w.repo(
        "config",
        &[
            ("mixed.yaml", &values(&web, "1.0.0")),
            ("plain/pod.yaml", &pod(&format!("{web}:1.0.0"))),
            ("partly/pods.yaml", &two),
        ],
    );
    add_child(&w, &repo, "child", &charts.source("1.0.0"), &[]);
    add_root(&w, &repo);
    w.add("alone", &charts.source("1.0.0"), &[]);
    w.add("mixed", &with_values(&charts, "1.0.0", &repo, "mixed.yaml"), &[]);
    w.add(
        "partly",
        &folder(&repo, "partly"),
        &[("image-list", &format!("web={web}:>=1.0, <2")), ("write-back-method", "git")],
    );
    for name in ["plain", "twin"] {
        w.add(name, &folder(&repo, "plain"), &[]);
    }
    let printed = outdated(&w, &["--suggest"])
        .says("Not covered: chart edge")
        .says("The Application root deploys this one")
        .stdout;
    for manifest in serde_saphyr::from_multiple::<Value>(&printed).unwrap() {
        w.patch("Application", &String::deserialize(&manifest["metadata"]["name"]).unwrap(), &manifest);
    }
    let summary = "alone updated newer-tag, child updated newer-tag, mixed updated newer-tag, partly current up-to-date, \
        partly updated newer-tag, plain updated newer-tag, twin updated newer-tag";
    w.once(&[]).ends(summary);
    assert!(repo.read("apps/child.yaml").contains("1.1.0"));
}

#[test]
#[ignore = "needs the servers"]
fn files_need_no_cluster_and_one_that_is_broken_is_a_row() {
    let mut w = World::without_cluster();
    w.set(&[("GIT_USERNAME", USER), ("GIT_PASSWORD", PASSWORD)]);
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let repo = w.repo("config", &[("plain/pod.yaml", &pod(&format!("{web}:1.0.0")))]);
    w.file("apps/plain.json", &w.annotated("plain", &folder(&repo, "plain"), &[]).to_string());
    w.file("apps/broken.yaml", "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec: [");
    assert_eq!(rows(&w, &["--file", "apps"]), ["broken.yaml - - - - failed", "plain web 1.0.0 1.2.0 1.2.0 no rule"]);
    let page = outdated(&w, &["--file", "apps", "-o", "html"]).stdout;
    assert!(
        page.contains("<style>") && !["<script", "<link", "src=", "href="].iter().any(|other| page.contains(other))
    );
}

#[test]
#[ignore = "needs the servers"]
fn neither_a_second_version_nor_a_rule_with_a_fault_hides_what_is_behind() {
    let w = World::new();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let [old, new] = ["1.0.0", "1.2.0"].map(|tag| format!("{web}:{tag}"));
    let two = format!("{}---\n{}", pod(&old), pod(&new).replace("name: p", "name: q"));
    let repo = w.repo("config", &[("two/pods.yaml", &two), ("one/pod.yaml", &pod(&old))]);
    w.add("split", &folder(&repo, "two"), &[]);
    w.add("plugin", &json!({"repoURL": repo.url, "targetRevision": "main", "path": "one", "plugin": {}}), &[]);
    for name in ["split", "plugin"] {
        w.patch("Application", name, &json!({"status": {"summary": {"images": [&old, &new]}}}));
    }
    w.add("named", &folder(&repo, "one"), &[("image-list", &format!("web={web}"))]);
    w.add("any", &folder(&repo, "one"), &[("image-list", "*"), ("chart-list", "*")]);
    let wanted = [
        "any web 1.0.0 - 1.2.0 skipped",
        "named web 1.0.0 - 1.2.0 failed",
        "plugin web 1.0.0 1.2.0 1.2.0 only seen running",
        "split web - - - not judged",
    ];
    assert_eq!(rows(&w, &[]), wanted);
}

#[test]
#[ignore = "needs the servers"]
fn a_suggestion_repeats_the_method_and_keeps_to_the_wanted_version() {
    let w = World::new();
    let (web, cache) = (w.image("web", &["1.2.0"]), w.image("cache", &["7.2-alpine", "7.4-alpine", "8.1.0"]));
    let repo = w.repo("config", &[("app/cache.yaml", &pod(&format!("{cache}:7.2-alpine")))]);
    repo.commit("main", &[("app/web.yaml", &pod(&format!("{web}:1.2.0")).replace("name: p", "name: q"))]);
    let own = [("image-list", &*format!("web={web}")), ("write-back-method", "git"), ("update-strategy", "semver")];
    w.add("shop", &folder(&repo, "app"), &own);
    let printed = outdated(&w, &["--suggest"]).says("--field-manager=").says("write-back-method: \"git\"").stdout;
    w.patch("Application", "shop", &serde_saphyr::from_str(&printed).unwrap());
    w.once(&[]).ends("shop current up-to-date, shop updated newer-tag");
    assert_eq!(repo.read("app/cache.yaml"), pod(&format!("{cache}:7.4-alpine")));
}

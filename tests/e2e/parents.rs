//! An Application's own manifest is found through its parent or its ApplicationSet, or a key stands for it.

use serde_json::{Value, json};

use crate::lab::{ChartRepo, Repo, World, folder, values};

const TRACKING: &str = "argocd.argoproj.io/tracking-id";
const EDGE: [(&str, &str); 2] = [("chart-list", "edge"), ("write-back-method", "git")];

pub fn add_root(w: &World, repo: &Repo) {
    w.add("root", &folder(repo, "apps"), &[]);
}

/// Commits its manifest, and creates it as `root` would. Gives the manifest.
pub fn add_child(w: &World, repo: &Repo, name: &str, sources: &Value, annotations: &[(&str, &str)]) -> String {
    let mut app = w.annotated(name, sources, annotations);
    let text = format!("{app:#}\n");
    repo.commit("main", &[(&format!("apps/{name}.yaml"), &text)]);
    app["metadata"]["annotations"][TRACKING] = format!("root:argoproj.io/Application:{}/{name}", w.namespace).into();
    w.create("Application", name, &app);
    text
}

fn list_resources(w: &World, kind: &str, name: &str) {
    let resource = json!({"group": "argoproj.io", "kind": kind, "namespace": w.namespace, "name": name});
    w.patch("Application", "root", &json!({"status": {"resources": [resource]}}));
}

#[test]
#[ignore = "needs the servers"]
fn children_get_their_charts_and_images_in_one_push_and_the_parent_is_refreshed() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.2.0"]));
    let (web, repo) = (w.image("web", &["1.0.0", "1.2.0"]), w.repo("config", &[]));
    let mut source = charts.source("1.0.0");
    source["helm"] = json!({"valuesObject": {"image": {"repository": web, "tag": "1.0.0"}}});
    let named = [EDGE[0], EDGE[1], ("image-list", &*web), ("write-back-target", "application")];
    let texts = [
        add_child(&w, &repo, "a", &source, &named),
        add_child(&w, &repo, "b", &source, &[EDGE[0], EDGE[1], ("image-list", "*")]),
    ];
    repo.commit("main", &[("old/a.yaml", &texts[0])]);
    add_root(&w, &repo);
    let both = |result: &str| format!("a {result}, a {result}, b {result}, b {result}");
    w.once(&[]).ends(&both("updated newer-tag"));
    let changed = texts.each_ref().map(|text| text.replace("1.0.0", "1.2.0"));
    assert_eq!(
        ["apps/a.yaml", "apps/b.yaml", "old/a.yaml"].map(|path| repo.read(path)),
        [&*changed[0], &changed[1], &texts[0]]
    );
    assert_eq!(w.get("Application", "root")["metadata"]["annotations"]["argocd.argoproj.io/refresh"], "normal");
    w.once(&[]).ends(&both("current up-to-date"));
    assert_eq!(repo.count("push"), 1);
}

#[test]
#[ignore = "needs the servers"]
fn only_a_mark_that_is_confirmed_names_the_parent() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.2.0"]));
    let repo = w.repo("config", &[]);
    add_child(&w, &repo, "edge", &charts.source("1.0.0"), &EDGE);
    add_root(&w, &repo);
    let mark = |metadata: Value| w.patch("Application", "edge", &json!({"metadata": metadata}));
    mark(json!({"annotations": {TRACKING: "root:argoproj.io/Application:argocd/copied"}}));
    w.once(&[])
        .ends("edge failed no-effect")
        .says("application:PATH")
        .says("helm.chart-version")
        .says("method: argocd");
    mark(json!({"labels": {"app.kubernetes.io/instance": "root"}}));
    list_resources(&w, "Application", "other");
    w.once(&[]).ends("edge failed no-effect");
    list_resources(&w, "Application", "edge");
    w.once(&["--dry-run"]).ends("edge updated newer-tag");

    repo.commit("next", &[("README", "next")]);
    mark(json!({"annotations": {"argocd-image-updater.argoproj.io/git-branch": "next"}}));
    w.once(&[]).ends("edge pending newer-tag");
    w.once(&[]).ends("edge pending not-merged");
    assert_eq!(
        ["main", "next"].map(|branch| repo.read(&format!("{branch}:apps/edge.yaml")).contains("1.2.0")),
        [false, true]
    );
}

#[test]
#[ignore = "needs the servers"]
fn a_value_that_may_not_be_in_force_is_not_written() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.0.3", "1.2.0"]));
    let repo = w.repo("config", &[]);
    let text = add_child(&w, &repo, "edge", &charts.source("1.0.3"), &EDGE);
    add_root(&w, &repo);
    let patched = |name: &str| {
        let patch = "[{op: replace, path: /spec/source/targetRevision, value: 1.0.3}]";
        json!({"resources": ["edge.yaml"], "patches": [{"target": {"name": name}, "patch": patch}]}).to_string()
    };
    repo.commit("main", &[("apps/kustomization.yaml", &patched("edge"))]);
    w.once(&[]).ends("edge failed no-effect").says("`patches` of apps/kustomization.yaml");
    repo.commit(
        "main",
        &[("apps/kustomization.yaml", &patched("other")), ("apps/edge.yaml", &text.replace("1.0.3", "1.0.0"))],
    );
    w.once(&[]).ends("edge failed no-effect").says("not the version in force");
    repo.commit("main", &[("apps/edge.yaml", &text)]);
    w.once(&[]).ends("edge updated newer-tag");
}

#[test]
#[ignore = "needs the servers"]
fn a_template_is_shared_by_all_that_its_set_has_made() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.2.0"]));
    let (web, repo) = (w.image("web", &["1.0.0", "1.2.0"]), w.repo("config", &[]));
    let source = |version: &str, name: &str| {
        let mut source = charts.source(version);
        source["helm"] = json!({"values": format!("name: '{name}'\n{}", values(&web, "1.0.0"))});
        source
    };
    let commit_set = |version: &str, patch: &str| {
        let spec = json!({"templatePatch": patch, "template": {"metadata": {"name": "{{name}}"}, "spec": {"source": source(version, "{{name}}")}}});
        let text = format!(
            "{:#}",
            json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "set"}, "spec": spec})
        );
        repo.commit("main", &[("apps/set.yaml", &text)]);
        text
    };
    let make = |name: &str, annotations: &[(&str, &str)]| {
        let mut app = w.annotated(name, &source("1.0.0", name), annotations);
        app["metadata"]["ownerReferences"] = json!([{"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "name": "set", "uid": "1", "controller": true}]);
        w.create("Application", name, &app);
    };
    add_root(&w, &repo);
    commit_set("{{version}}", "");
    make("a", &EDGE);
    w.once(&[]).ends("a failed no-effect").says("no Application is seen to have created");
    w.create("ApplicationSet", "set", &json!({"metadata": {"annotations": {TRACKING: format!("root:argoproj.io/ApplicationSet:{}/set", w.namespace)}}}));
    w.once(&[]).ends("a failed no-effect").says("is templated");
    w.delete("ApplicationSet", "set");
    list_resources(&w, "ApplicationSet", "set");
    commit_set("1.0.0", "spec: {source: {targetRevision: '{{version}}'}}");
    w.once(&[]).ends("a failed no-effect").says("templatePatch");
    let text = commit_set("1.0.0", "");
    make("b", &[]);
    w.once(&[]).ends("a failed shared");
    for name in ["a", "b"] {
        w.delete("Application", name);
        make(name, &[EDGE[0], EDGE[1], ("image-list", "*")]);
    }
    w.once(&["--match-application-name", "a"]).ends("a updated newer-tag, a updated newer-tag");
    assert_eq!(repo.read("apps/set.yaml"), text.replace("1.0.0", "1.2.0"));
    w.once(&["--match-application-name", "b"]).ends("b current up-to-date, b current up-to-date");
}

#[test]
#[ignore = "needs the servers"]
fn a_generators_key_must_hold_the_version_in_force() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.0.3", "1.2.0"]));
    let (repo, text) =
        (w.repo("config", &[]), |version: &str| format!("{{\"chart\": {{\"version\": \"{version}\"}}}}\n"));
    let annotations = [
        ("chart-list", "e=edge"),
        EDGE[1],
        ("git-repository", &repo.url),
        ("e.helm.chart-version", "chart.version"),
        ("e.write-back-target", "helmvalues:/edge.json"),
    ];
    w.add("edge", &charts.source("1.0.0"), &annotations);
    for other in ["0.1.0", "1.0.3", "9.0.0", ""] {
        repo.commit("main", &[("edge.json", &text(other))]);
        w.once(&[]).ends("edge failed unclear-key").says("in force");
    }
    repo.commit("main", &[("edge.json", &text("1.0.0"))]);
    assert_eq!(w.once(&[]).ends("edge updated newer-tag").report()["results"][0]["proof"], "render");
    assert_eq!(repo.read("edge.json"), text("1.2.0"));
    w.once(&[]).ends("edge current up-to-date");
}

#[test]
#[ignore = "needs the servers"]
fn a_manifest_that_a_second_parent_applies_is_shared() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.2.0"]));
    let repo = w.repo("config", &[("prod/kustomization.yaml", "{resources: [../apps], namePrefix: prod-}")]);
    add_child(&w, &repo, "edge", &charts.source("1.0.0"), &EDGE);
    repo.commit("main", &[("apps/kustomization.yaml", "resources: [edge.yaml]")]);
    add_root(&w, &repo);
    w.add("prod", &folder(&repo, "prod"), &[]);
    w.once(&[]).ends("edge failed shared").says("prod");
    w.delete("Application", "prod");
    w.once(&[]).ends("edge updated newer-tag");
}

#[test]
#[ignore = "needs the servers"]
fn a_parent_may_have_more_sources_than_its_child() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.2.0"]));
    let (web, repo) = (w.image("web", &["1.0.0", "1.2.0"]), w.repo("config", &[("other/README", "")]));
    let mut source = charts.source("1.0.0");
    source["helm"] = json!({"values": values(&web, "1.0.0")});
    add_child(
        &w,
        &repo,
        "edge",
        &source,
        &[EDGE[0], EDGE[1], ("image-list", &web), ("write-back-target", "application")],
    );
    repo.git(&["tag", "v1", "main"]);
    let mut sources = json!([folder(&repo, "other"), folder(&repo, "apps")]);
    w.add("root", &sources, &[]);
    w.once(&["--dry-run"]).ends("edge updated newer-tag, edge updated newer-tag");
    sources[1]["targetRevision"] = "v1".into();
    w.patch("Application", "root", &json!({"spec": {"sources": sources}}));
    w.once(&[]).ends("edge failed pinned-revision, edge failed pinned-revision").says("/root tracks");
}

//! Argo CD's status, revisions and projects.

use serde_json::{Value, json};

use crate::lab::{Forge, PASSWORD, PREFIX, Repo, USER, World, chart, chart_files, folder, reference, values};

const UPDATED: &str = "shop updated newer-tag";
const REFUSED: &str = "shop failed not-permitted";

/// A chart in the folder `app`, whose own values have the image at 1.0.0. Gives the image too.
fn chart_in_git(w: &World) -> (Repo, String) {
    let (web, files) = (w.image("web", &["1.0.0", "1.2.0"]), chart_files("app"));
    let repo = w.repo("charts", &files.each_ref().map(|(path, text)| (path.as_str(), text.as_str())));
    repo.commit("main", &[("app/values.yaml", &values(&web, "1.0.0"))]);
    (repo, web)
}

fn annotate(w: &World, key: &str, value: &str) {
    w.patch("Application", "shop", &json!({"metadata": {"annotations": {format!("{PREFIX}{key}"): value}}}));
}

fn set_source_repos(w: &World, project: &str, patterns: &Value) {
    w.patch("AppProject", project, &json!({"spec": {"sourceRepos": patterns}}));
}

#[test]
#[ignore = "needs the servers"]
fn a_source_that_a_plugin_may_render_gets_no_helm_settings() {
    let w = World::new();
    let (repo, web) = chart_in_git(&w);
    w.app("shop", &folder(&repo, "app"), &web, &[]);
    let compared = json!({"source": {"repoURL": repo.url, "path": "app", "targetRevision": "HEAD"}});
    for (status, summary, words) in [
        (
            json!({"sourceType": "Plugin", "sync": {"comparedTo": compared}}),
            "shop failed no-effect",
            "plugin.image-tag",
        ),
        (
            json!({"sourceType": null, "conditions": [{"type": "ComparisonError"}]}),
            "shop failed cannot-render",
            "whether a plugin renders",
        ),
    ] {
        w.patch("Application", "shop", &json!({"status": status}));
        for method in ["argocd", "git"] {
            annotate(&w, "write-back-method", method);
            w.once(&[]).ends(summary).says(words);
        }
    }
    assert_eq!((&w.get("Application", "shop")["spec"]["source"], repo.count("push")), (&folder(&repo, "app"), 0));

    // A values file changes no type, and a source that has a block keeps its own.
    annotate(&w, "write-back-target", "helmvalues");
    w.once(&["--dry-run"]).ends(UPDATED);
    annotate(&w, "write-back-method", "argocd");
    w.patch("Application", "shop", &json!({"spec": {"source": {"helm": {"releaseName": "shop"}}}}));
    w.once(&[]).ends(UPDATED);
}

#[test]
#[ignore = "needs the servers"]
fn a_block_of_defaults_counts_only_where_the_files_cannot_be_read() {
    let w = World::new();
    let (repo, web) = chart_in_git(&w);
    let mut source = folder(&repo, "app");
    source["directory"] = json!({"recurse": false});
    w.app("shop", &source, &web, &[("write-back-target", "helmvalues")]);
    let unread = json!({"repoURL": "https://127.0.0.1:1/config", "path": "app", "helm": {"parameters": []}});
    w.app("unread", &unread, &web, &[("write-back-method", "argocd")]);
    w.once(&[]).ends("shop updated newer-tag, unread updated newer-tag");
    assert_eq!(repo.read("app/values.yaml"), values(&web, "1.2.0"));
    assert_eq!(w.get("Application", "unread")["spec"]["source"]["helm"]["parameters"][0]["value"], "1.2.0");
}

#[test]
#[ignore = "needs the servers"]
fn a_chart_is_read_at_a_prefixed_version_and_at_a_short_name() {
    let w = World::new();
    let (charts, web) = chart_in_git(&w);
    let config = w.repo("config", &[("shop.yaml", &values(&web, "1.0.0"))]);
    for (name, full_name, mut source) in [
        ("prefixed", "refs/tags/app/1.4.0", json!({"targetRevision": "1.4.0", "tagPrefix": "app/"})),
        ("short", "refs/pull/7/head", json!({"targetRevision": "pull/7/head"})),
    ] {
        charts.git(&["update-ref", full_name, "main"]);
        let rest = json!({"repoURL": charts.url, "path": "app", "helm": {"valueFiles": ["$values/shop.yaml"]}});
        json_patch::merge(&mut source, &rest);
        w.app(name, &json!([source, reference(&config)]), &web, &[("write-back-target", "helmvalues")]);
    }
    w.once(&[]).ends("prefixed updated newer-tag, short updated newer-tag");
    assert_eq!((config.read("shop.yaml"), charts.count("push")), (values(&web, "1.2.0"), 0));
}

#[test]
#[ignore = "needs the servers"]
fn head_is_the_default_branch_for_pushes_side_branches_and_pull_requests() {
    let w = World::new();
    let (repo, web) = w.shop(&[("git-branch", "HEAD:updates")]);
    let start = repo.head();
    w.once(&[]).ends("shop pending newer-tag");
    assert_eq!((repo.read("updates:shop.yaml"), repo.git(&["rev-parse", "updates~"])), (values(&web, "1.2.0"), start));

    annotate(&w, "git-branch", "HEAD");
    w.once(&[]).ends(UPDATED);
    assert_eq!(repo.read("shop.yaml"), values(&web, "1.2.0"));

    // It is not the tracked branch, unless that is the default.
    repo.commit("stable", &[]);
    repo.git(&["symbolic-ref", "HEAD", "refs/heads/stable"]);
    w.image("web", &["1.3.0"]);
    w.once(&[]).ends("shop pending newer-tag");
    assert_eq!(
        [repo.read("shop.yaml"), repo.read("stable:shop.yaml")],
        ["1.2.0", "1.3.0"].map(|tag| values(&web, tag))
    );

    let forge = Forge::start(&repo, PASSWORD);
    annotate(&w, "pull-request", "github");
    w.image("web", &["1.4.0"]);
    w.once(&[]).ends("shop pending newer-tag");
    assert_eq!(forge.state().pulls[0]["target_branch"], "stable");
}

#[test]
#[ignore = "needs the servers"]
fn head_and_the_default_branchs_name_share_a_push() {
    let w = World::new();
    let (repo, _) = w.shop(&[("git-branch", "HEAD")]);
    let api = w.image("api", &["1.0.0", "1.2.0"]);
    repo.commit("main", &[("api.yaml", &values(&api, "1.0.0"))]);
    w.ref_app("api", &repo, &api, &[]);
    w.once(&[]).ends("api updated newer-tag, shop updated newer-tag");
    assert_eq!(repo.count("push"), 1);
}

#[test]
#[ignore = "needs the servers"]
fn a_global_project_permits_and_denies_for_the_projects_that_it_selects() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    w.create("AppProject", "everyone", &json!({"spec": {"sourceRepos": ["*"]}}));
    let settings = "- projectName: everyone\n  labelSelector: {matchLabels: {tier: prod}}\n";
    w.create("ConfigMap", "argocd-cm", &json!({"data": {"globalProjects": settings}}));
    set_source_repos(&w, "default", &json!([]));
    w.once(&[]).ends(REFUSED);
    w.patch("AppProject", "default", &json!({"metadata": {"labels": {"tier": "prod"}}}));
    w.once(&["--dry-run"]).ends(UPDATED);

    set_source_repos(&w, "default", &json!(["*"]));
    set_source_repos(&w, "everyone", &json!([format!("!{}", repo.url)]));
    w.once(&[]).ends(REFUSED).says("in the global project everyone");
    assert_eq!(repo.count("push"), 0);

    w.patch("ConfigMap", "argocd-cm", &json!({"data": {"globalProjects": "projectName: everyone"}}));
    w.once(&[]).ends(UPDATED).says("`globalProjects` of argocd-cm is left out of account");
}

#[test]
#[ignore = "needs the servers"]
fn a_projects_own_repository_is_permitted_unless_it_is_denied() {
    let w = World::new();
    let (repo, _) = w.shop(&[]);
    set_source_repos(&w, "default", &json!([]));
    let data = json!({"url": repo.url, "project": "default"});
    w.secret("template", Some("repo-creds"), &data);
    w.once(&[]).ends(REFUSED);
    w.patch("Secret", "config", &json!({"stringData": data}));
    w.once(&["--dry-run"]).ends(UPDATED);
    set_source_repos(&w, "default", &json!(["*", format!("!{}", repo.url)]));
    w.once(&[]).ends(REFUSED).says("denies");

    // The same repository, under a URL that the entry does not spell.
    let sources = json!([
        chart(&json!({"valueFiles": ["$values/shop.yaml"]})),
        {"repoURL": format!("{}/", repo.url), "ref": "values"}
    ]);
    w.patch("Application", "shop", &json!({"spec": {"sources": sources}}));
    w.once(&[]).ends(REFUSED).says("denies");
    assert_eq!(repo.count("push"), 0);
}

#[test]
#[ignore = "needs the servers"]
fn a_denied_chart_repository_is_not_contacted_under_either_spelling() {
    let w = World::new();
    let (repo, web) = chart_in_git(&w);
    let registry = format!("{}/charts", w.registry.host());
    let manifest = format!(
        "{{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{{name: db, version: 1.0.0, repository: 'oci://{registry}'}}]}}"
    );
    repo.commit("main", &[("app/Chart.yaml", &manifest), ("app/values.yaml", "replicas: 2\n")]);
    w.app("shop", &folder(&repo, "app"), &web, &[]);
    w.create("AppProject", "everyone", &json!({"spec": {}}));
    w.create("ConfigMap", "argocd-cm", &json!({"data": {"globalProjects": "- projectName: everyone"}}));
    for denial in [format!("!oci://{registry}"), format!("!{registry}")] {
        set_source_repos(&w, "everyone", &json!([denial]));
        w.once(&["--dry-run"]).says(&format!("which `{denial}` denies"));
    }
}

#[test]
#[ignore = "needs the servers"]
fn source_namespaces_may_exclude_with_a_lookahead() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    let (team, sandbox) = (format!("{}-team", w.namespace), format!("{}-sandbox", w.namespace));
    w.patch("AppProject", "default", &json!({"spec": {"sourceNamespaces": ["/^(?!.*sandbox)/"]}}));
    for (namespace, summary) in [(sandbox, REFUSED), (team, UPDATED)] {
        World::add_namespace(&namespace);
        let sources = json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), reference(&repo)]);
        let mut app = w.manifest("shop", &sources, &web, &[]);
        app["metadata"]["namespace"] = namespace.clone().into();
        w.create("Application", "shop", &app);
        w.call(&[
            "run",
            "--once",
            "-o=json",
            "--argocd-namespace",
            &w.namespace,
            "--application-namespace",
            &namespace,
        ])
        .ends(summary);
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_template_for_a_host_serves_its_ports_and_one_for_a_part_of_its_name_is_named() {
    let w = World::new();
    let (repo, web) = w.shop(&[]);
    w.delete("Secret", "config");
    w.secret("all", Some("repo-creds"), &json!({"url": "https://127.0.0", "username": USER, "password": PASSWORD}));
    w.once(&[]).ends("shop failed credentials").says(&format!("the Secret {}/all names only a part", w.namespace));
    w.patch("Secret", "all", &json!({"stringData": {"url": "https://127.0.0.1"}}));
    w.once(&[]).ends(UPDATED);
    assert_eq!(repo.read("shop.yaml"), values(&web, "1.2.0"));
}

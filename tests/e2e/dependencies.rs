//! Charts that are pinned in git: dependencies with their lock and archives, and a kustomization's `helmCharts`.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::lab::{ChartRepo, Forge, PASSWORD, Repo, World, folder, sh};

const ALL: [(&str, &str); 2] = [("chart-list", "*"), ("write-back-method", "git")];

fn helm(w: &World, arguments: &[&str], folder: &Path) -> String {
    sh(Command::new("helm").env_clear().envs(&w.env).args(arguments).current_dir(folder))
}

/// The chart `shop`, locked by the real Helm. `URL` stands for the repository, which also has the name `known`.
fn umbrella(w: &World, charts: &ChartRepo, files: &[(&str, &str)], is_vendored: bool) -> Repo {
    for (name, text) in files {
        w.file(&format!("tree/shop/{name}"), &text.replace("URL", &charts.url));
    }
    let tree = w.home.path().join("tree");
    helm(w, &["repo", "add", "known", &charts.url], &tree);
    helm(w, &["dependency", "update", "shop"], &tree);
    if !is_vendored {
        std::fs::remove_dir_all(tree.join("shop/charts")).unwrap();
    }
    let repo = w.repo("config", &[]);
    repo.commit_folder(&tree);
    repo
}

/// The charts that render, as they are in git and, the same, after `helm dependency build`.
fn rendered(w: &World, repo: &Repo, revision: &str) -> String {
    let tree = tempfile::tempdir().unwrap();
    repo.unpack(revision, tree.path());
    let render = || {
        let text = helm(w, &["template", "shop"], tree.path());
        let mut charts: Vec<_> =
            text.split("{at: '").skip(1).map(|rest| rest.split('\'').next().unwrap().to_owned()).collect();
        charts.sort();
        charts.join(" ")
    };
    let vendored = tree.path().join("shop/charts").exists().then(render);
    helm(w, &["dependency", "build", "shop"], tree.path());
    assert!(vendored.is_none_or(|vendored| vendored == render()));
    render()
}

fn archives(repo: &Repo, revision: &str) -> String {
    repo.git(&["ls-tree", "--name-only", &format!("{revision}:shop/charts")]).replace('\n', " ")
}

fn chart_yaml(dependencies: &str) -> String {
    format!("apiVersion: v2\nname: shop\nversion: 0.1.0\ndependencies:\n{dependencies}")
}

#[test]
#[ignore = "needs the servers"]
fn several_dependencies_move_in_one_commit_with_their_lock_and_archives() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0"]));
    charts.add("db", &["1.0.0"]);
    let text = chart_yaml(
        "- {name: edge, alias: front, version: 1.0.0, repository: URL, condition: a.on, tags: [é], unknown: 1}\n\
         - {name: edge, alias: back, version: 1.0.0, repository: URL}\n\
         - {name: db, version: '>=1.0.0 <1.2', repository: URL/, import-values: [{parent: p, child: image}]}\n",
    );
    let repo = umbrella(&w, &charts, &[("Chart.yaml", &text.replace('\n', "\r\n"))], true);
    let before = repo.read("shop/Chart.yaml");
    charts.add("edge", &["1.2.0"]);
    charts.add("db", &["1.1.0", "1.2.0"]);
    w.add("shop", &folder(&repo, "shop"), &[("chart-list", "*, stays=back:1.0.x"), ALL[1]]);
    w.once(&["--dry-run"]).says("b/shop/charts/edge-1.2.0.tgz differ");
    w.once(&[]).ends("shop updated newer-tag, shop updated newer-tag, shop current up-to-date");
    assert_eq!(rendered(&w, &repo, "main"), "back-1.0.0 db-1.1.0 front-1.2.0");
    assert_eq!(archives(&repo, "main"), "db-1.1.0.tgz edge-1.0.0.tgz edge-1.2.0.tgz");
    assert_eq!(repo.read("shop/Chart.yaml"), before.replacen("version: 1.0.0", "version: 1.2.0", 1));
    let message = repo.git(&["log", "-1", "--format=%b", "main"]);
    assert!(
        message.contains("updates chart front version '1.0.0' to '1.2.0' (appVersion 'app-1.0.0' to 'app-1.2.0')"),
        "{message}"
    );
    repo.assert_sound(1);
    w.once(&[]).ends("shop current up-to-date, shop current up-to-date, shop current up-to-date");
}

#[test]
#[ignore = "needs the servers"]
fn requirements_with_a_named_repository_move_too() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0"]));
    let files = [
        ("Chart.yaml", "{apiVersion: v1, name: shop, version: 0.1.0}"),
        ("requirements.yaml", "dependencies: [{name: edge, version: 1.0.0, repository: '@known'}]"),
    ];
    let repo = umbrella(&w, &charts, &files, false);
    charts.add("edge", &["1.1.0"]);
    w.add("shop", &folder(&repo, "shop"), &ALL);
    w.once(&[]).ends("shop skipped credentials");
    w.secret("known", Some("repository"), &json!({"type": "helm", "name": "known", "url": charts.url}));
    w.once(&[]).ends("shop updated newer-tag");
    assert_eq!(rendered(&w, &repo, "main"), "edge-1.1.0");
}

#[test]
#[ignore = "needs the servers"]
fn a_dependency_that_cannot_move_as_helm_would_move_it_stays() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0"]));
    let text = chart_yaml("- {name: edge, version: &v 1.0.0, repository: URL}\n").replace("URL", &charts.url);
    let repo = umbrella(&w, &charts, &[("Chart.yaml", &text)], false);
    charts.add("edge", &["1.1.0"]);
    w.add("shop", &folder(&repo, "shop"), &[("chart-list", "edge"), ALL[1]]);
    let cases = [
        ("Chart.yaml", text.replace("name: edge", "name: edge, tags: [a]"), "cannot-render", "helm dependency update"),
        (
            "Chart.yaml",
            format!("{text}- {{name: db, version: *v, repository: '{}'}}", charts.url),
            "shared",
            "an alias ties",
        ),
        ("Chart.yaml", text.replace("1.0.0", "1.0.0 # tagwright: hold\n "), "hold-comment", "hold"),
        ("charts/edge/Chart.yaml", "{name: edge, version: 1.0.0}".into(), "no-effect", "is a folder"),
    ];
    for (path, text, code, words) in cases {
        repo.commit("main", &[(&format!("shop/{path}"), &text)]);
        assert!(w.once(&[]).says(words).summary().ends_with(code), "{code}");
    }
    w.patch(
        "Application",
        "shop",
        &json!({"metadata": {"annotations": {"argocd-image-updater.argoproj.io/write-back-method": "argocd"}}}),
    );
    w.once(&[]).ends("shop failed no-effect");
    repo.assert_sound(0);
}

#[test]
#[ignore = "needs the servers"]
fn a_shared_chart_must_render_for_all_who_use_it_in_scope_or_not() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0"]));
    let repo = umbrella(
        &w,
        &charts,
        &[("Chart.yaml", &chart_yaml("- {name: edge, version: 1.0.0, repository: URL}\n"))],
        false,
    );
    charts.publish(
        "edge",
        "1.1.0",
        &[("templates/no.yaml", r#"{{ if .Values.old }}{{ fail "old is gone" }}{{ end }}"#)],
        &json!({}),
    );
    let mut old = folder(&repo, "shop");
    old["helm"] = json!({"values": "edge: {old: true}"});
    w.add("a", &folder(&repo, "shop"), &ALL);
    w.add("b", &old, &[]);
    w.once(&[]).ends("a skipped shared");
    w.delete("Application", "b");
    w.add("b", &old, &ALL);
    w.once(&["--match-application-name", "a"]).ends("a skipped conflict");
    w.once(&[]).ends("a skipped conflict, b failed would-break");
    w.patch("Application", "b", &json!({"spec": {"source": {"helm": null}}}));
    w.once(&[]).ends("a updated newer-tag, b updated newer-tag");
    repo.assert_sound(1);
}

#[test]
#[ignore = "needs the servers"]
fn a_pull_request_with_an_archive_is_updated_in_place_declined_and_closed() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0"]));
    let repo = umbrella(
        &w,
        &charts,
        &[("Chart.yaml", &chart_yaml("- {name: edge, version: 1.0.0, repository: URL}\n"))],
        true,
    );
    let forge = Forge::start(&repo, PASSWORD);
    w.add("shop", &folder(&repo, "shop"), &[ALL[0], ALL[1], ("pull-request", "github")]);
    for version in ["1.1.0", "1.2.0"] {
        charts.add("edge", &[version]);
        w.once(&[]).ends("shop pending newer-tag");
        w.once(&[]).ends("shop pending not-merged");
    }
    let pull = forge.state().pulls[0].clone();
    let (head, body) = (pull["source_branch"].as_str().unwrap(), pull["description"].as_str().unwrap());
    assert!(
        body.contains("| `edge` | `1.0.0` | `1.2.0` | `app-1.0.0` to `app-1.2.0` |")
            && body.ends_with("chart=edge,1.0.0,1.2.0 -->"),
        "{body}"
    );
    assert_eq!(
        [rendered(&w, &repo, head), archives(&repo, head), repo.git(&["rev-parse", &format!("{head}~")])],
        ["edge-1.2.0", "edge-1.2.0.tgz", &repo.head()]
    );
    forge.state().pulls[0]["state"] = "closed".into();
    w.once(&[]).ends("shop held declined");
    charts.add("edge", &["1.3.0"]);
    w.once(&[]).ends("shop pending newer-tag");
    w.patch(
        "Application",
        "shop",
        &json!({"metadata": {"annotations": {"argocd-image-updater.argoproj.io/update-level": "patch"}}}),
    );
    w.once(&[]).ends("shop current up-to-date");
    assert_eq!(forge.states(), "closed, closed");
}

#[test]
#[ignore = "needs the servers"]
fn a_side_branch_stays_buildable_when_its_base_moves_another_dependency() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0"]));
    charts.add("db", &["1.0.0"]);
    let text =
        chart_yaml("- {name: edge, version: 1.0.0, repository: URL}\n- {name: db, version: 1.0.0, repository: URL}\n");
    let repo = umbrella(&w, &charts, &[("Chart.yaml", &text)], true);
    w.add("shop", &folder(&repo, "shop"), &[("chart-list", "edge"), ALL[1], ("git-branch", "main:updates")]);
    charts.add("edge", &["1.1.0"]);
    w.once(&[]).ends("shop pending newer-tag");
    w.once(&[]).ends("shop pending not-merged");
    charts.add("db", &["1.5.0"]);
    charts.add("edge", &["1.2.0"]);
    let manifest = w.annotated("shop", &folder(&repo, "shop"), &[("chart-list", "db"), ALL[1]]);
    w.file("db.json", &manifest.to_string());
    repo.intercept(|_, _, git| git());
    w.once(&["--file", "db.json"]).ends("shop updated newer-tag");
    w.once(&[]).ends("shop pending newer-tag");
    assert_eq!(
        [rendered(&w, &repo, "updates"), archives(&repo, "updates")],
        ["db-1.5.0 edge-1.2.0", "db-1.5.0.tgz edge-1.2.0.tgz"]
    );
}

#[test]
#[ignore = "needs the servers"]
fn helm_charts_in_a_base_move_only_for_all_who_build_on_it() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.1.0"]));
    let base = format!("helmCharts:\n- name: edge\n  repo: {}\n  version: '1.0.0'  # reviewed\n", charts.url);
    let overlay = "resources: [../base]\n";
    let local = "helmCharts: [{name: edge, version: 1.0.0}]";
    let repo = w.repo(
        "config",
        &[
            ("base/kustomization.yaml", &base),
            ("a/kustomization.yaml", overlay),
            ("b/kustomization.yaml", overlay),
            ("c/kustomization.yaml", local),
        ],
    );
    let named = [("chart-list", "edge"), ALL[1]];
    w.add("a", &folder(&repo, "a"), &named);
    w.add("b", &folder(&repo, "b"), &[]);
    w.add("c", &folder(&repo, "c"), &named);
    w.once(&[]).ends("a failed shared, c failed no-effect");
    w.delete("Application", "b");
    charts.publish(
        "edge",
        "1.1.0",
        &[("templates/no.yaml", r#"{{ .Capabilities.KubeVersion }}{{ fail "no" }}"#)],
        &json!({}),
    );
    w.once(&[]).ends("a failed would-break, c failed no-effect").says("): no; change the values");
    charts.add("edge", &["1.1.0"]);
    assert_eq!(w.once(&[]).ends("a updated newer-tag, c failed no-effect").report()["results"][0]["proof"], "render");
    assert_eq!(repo.read("base/kustomization.yaml"), base.replace("1.0.0", "1.1.0"));
}

#[test]
#[ignore = "needs the servers"]
fn a_chart_that_another_includes_by_path_is_shared_with_it() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0"]));
    let own = chart_yaml("- {name: edge, version: 1.0.0, repository: 'URL'}\n");
    let repo = umbrella(&w, &charts, &[("Chart.yaml", &own)], true);
    let outer = chart_yaml("- {name: shop, version: 0.1.0, repository: 'file://../shop'}\n");
    repo.commit("main", &[("outer/Chart.yaml", &outer.replacen("shop", "outer", 1))]);
    charts.add("edge", &["1.1.0"]);
    w.add("shop", &folder(&repo, "shop"), &[("chart-list", "edge"), ALL[1]]);
    w.add("outer", &folder(&repo, "outer"), &[]);
    w.once(&[]).ends("shop failed shared").says("outer");
}

#[test]
#[ignore = "needs the servers"]
fn a_dependency_goes_back_with_its_lock_and_archive() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0"]));
    let own = chart_yaml("- name: edge\n  version: 1.0.0\n  repository: 'URL'\n");
    let repo = umbrella(&w, &charts, &[("Chart.yaml", &own)], true);
    charts.add("edge", &["1.1.0"]);
    w.add("shop", &folder(&repo, "shop"), &ALL);
    w.once(&[]).ends("shop updated newer-tag");
    w.order(&["rollback", "shop"]).ends("shop updated rollback");
    assert_eq!([rendered(&w, &repo, "main"), archives(&repo, "main")], ["edge-1.0.0", "edge-1.0.0.tgz"]);
    w.once(&[]).ends("shop held rolled-back");
    w.order(&["resume", "shop"]).ends("shop updated resumed");
    assert_eq!(repo.git(&["diff", "--stat", "main~3", "main"]), "");
}

//! `run --once --file`: manifests, and no cluster.

use serde_json::json;

use crate::lab::{Forge, PASSWORD, PREFIX, USER, World, chart, reference, values};

#[test]
#[ignore = "needs the servers"]
fn credentials_come_from_the_environment_or_from_gits_helper() {
    let mut w = World::without_cluster();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let repo = w.repo("config", &[("v.yaml", &values(&web, "1.0.0"))]);
    let sources = json!([chart(&json!({"valueFiles": ["$values/v.yaml"]})), reference(&repo)]);
    let app = w.manifest("shop", &sources, &web, &[("write-back-method", "git:secret:argocd/only-in-the-cluster")]);
    w.file("apps/list.json", &json!({"kind": "List", "items": [{"kind": "Namespace"}, app]}).to_string());
    w.file("apps/template.yaml", "kind: {{ .Values.kind }: [");
    w.once(&["--file", "apps"]).ends("shop failed credentials").says("GIT_USERNAME");

    w.file(
        ".gitconfig",
        &format!("[credential]\nhelper = \"!f() {{ echo username={USER}; echo password={PASSWORD}; }}; f\"\n"),
    );
    w.once(&["--file", "apps", "--dry-run"]).ends("shop updated newer-tag");
    w.file(".gitconfig", "");
    w.env.extend([("GIT_USERNAME".into(), USER.into()), ("GIT_PASSWORD".into(), PASSWORD.into())]);
    w.file("apps/torn.yaml", "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec: [");
    w.once(&["--file", "apps"]).ends("shop updated newer-tag, torn.yaml failed invalid-application");
    assert_eq!(repo.read("v.yaml"), values(&web, "1.2.0"));
}

#[test]
#[ignore = "needs the servers"]
fn the_method_argocd_edits_the_manifest_itself() {
    let w = World::without_cluster();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let manifest = |name: &str, tag: &str| {
        format!(
            "---\r\nkind: Application # größe\r\nmetadata:\r\n  name: {name}\r\n  annotations:\r\n    argocd-image-updater.argoproj.io/image-list: {web}\r\n\
             spec:\r\n  source:\r\n    repoURL: https://127.0.0.1:1/charts\r\n    chart: service\r\n    helm:\r\n      parameters:\r\n        - {{name: image.tag, value: '{tag}'}}\r\n"
        )
    };
    let file = |tag| format!("\u{feff}{}{}", manifest("a", tag), manifest("b", tag));
    w.file("apps.yaml", &file("1.0.0"));
    let report = w.once(&["--file", "apps.yaml"]).ends("a updated newer-tag, b updated newer-tag").report();
    assert_eq!(
        (w.read("apps.yaml"), &report["results"][0]["target"]),
        (file("1.2.0"), &json!({"path": "apps.yaml", "key": "image.tag"}))
    );

    let input = std::fs::File::open(w.file("old.yaml", &file("1.0.0"))).unwrap();
    let output = w.command(&["run", "--once", "--file", "-"]).stdin(input).output().unwrap();
    assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("standard input"));
}

#[test]
#[ignore = "needs the servers"]
fn the_applications_of_one_file_are_edited_together_and_each_gets_its_own_tag() {
    let w = World::without_cluster();
    let web = w.image("web", &["1.0.0", "1.2.0", "2.0.0"]);
    let item = |name: &str, range: &str, value: &str| {
        format!(
            "- kind: Application\n  metadata: {{name: {name}, annotations: {{{PREFIX}image-list: '{web}:{range}'}}}}\n  \
             spec: {{source: {{repoURL: 'https://127.0.0.1:1/c', chart: c, helm: {{parameters: [{{name: image.tag, forceString: true, value: {value}}}]}}}}}}\n"
        )
    };
    let list = |[a, b, tied]: [&str; 3]| {
        let items = [
            item("a", "1.x", a),
            item("b", "2.x", b),
            item("c", "1.x", &format!("&agreed {tied}")),
            item("d", "1.x", "*agreed"),
            item("e", "1.x", "&disputed 1.0.0"),
            item("f", "2.x", "*disputed"),
        ];
        format!("kind: List\nitems:\n{}", items.concat())
    };
    w.file("apps.yaml", &list(["1.0.0"; 3]));
    let run = w.once(&["--file", "apps.yaml"]).ends(
        "a updated newer-tag, b updated newer-tag, c updated newer-tag, d updated newer-tag, e failed shared, f failed shared",
    );
    assert_eq!(w.read("apps.yaml"), list(["1.2.0", "2.0.0", "1.2.0"]));
    assert_eq!(run.stderr.matches("the write has arrived").count(), 1);
}

#[test]
#[ignore = "needs the servers"]
fn a_hold_counts_on_a_kustomize_image_in_the_manifest() {
    let w = World::without_cluster();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let text = format!(
        "kind: Application\nmetadata: {{name: shop, annotations: {{{PREFIX}image-list: '{web}'}}}}\nspec:\n  source:\n    \
         repoURL: https://127.0.0.1:1/config\n    path: shop\n    kustomize:\n      images:\n      - {web}:1.0.0 # tagwright: hold\n"
    );
    w.file("shop.yaml", &text);
    w.once(&["--file", "shop.yaml"]).ends("shop held hold-comment").says("in shop.yaml");
}

#[test]
#[ignore = "needs the servers"]
fn a_name_that_no_cluster_would_take_stays_text() {
    let mut w = World::without_cluster();
    w.set(&[("GIT_USERNAME", USER), ("GIT_PASSWORD", PASSWORD)]);
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let repo = w.repo("config", &[("v.yaml", &values(&web, "1.0.0"))]);
    let forge = Forge::start(&repo, PASSWORD);
    let sources = json!([chart(&json!({"valueFiles": ["$values/v.yaml"]})), reference(&repo)]);
    let mut app = w.manifest("shop` @all\n\nApproved-by: a", &sources, &web, &[("pull-request", "github")]);
    app["metadata"]["namespace"] = "`\n/merge".into();
    w.file("app.json", &app.to_string());
    assert_eq!(w.call(&["run", "--once", "--file", "app.json"]).code, 0);
    let written = format!("{} {}", forge.state().pulls[0], repo.git(&["log", "--all", "--format=%B"]));
    assert!(written.contains("update of shop___all__Approved-by__a"), "{written}");
    assert!(["@all", "Approved-by:", "n/merge"].iter().all(|words| !written.contains(words)), "{written}");
}

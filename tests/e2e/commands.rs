//! `demo`, `check` and `explain`, and bad usage.

use serde_json::json;

use crate::lab::{World, values};

#[test]
fn the_demo_commits_the_tag_and_nothing_else() {
    let mut w = World::without_cluster();
    w.env.retain(|name, _| name.ends_with("_PROXY") && name != "NO_PROXY" || name == "TMPDIR");
    assert_eq!(w.call(&["demo", "--dir", "demo"]).says("-  tag: '1.0.0'").code, 0);
    let repository = git2::Repository::open(w.home.path().join("demo/config.git")).unwrap();
    let blob = repository.revparse_single("main:shop/production.yaml").unwrap().peel_to_blob().unwrap();
    assert_eq!(blob.content(), include_str!("../../config/demo/production.yaml").replace("1.0.0", "1.10.0").as_bytes());
    let blob = repository.revparse_single("main:apps/shop.yaml").unwrap().peel_to_blob().unwrap();
    assert!(String::from_utf8_lossy(blob.content()).contains("      targetRevision: 2.5.1\n"));
    assert_eq!(
        w.call(&["check", "--file", "demo/application.yaml"]).says("0 problems in 1 annotated Application").code,
        0
    );
    assert_eq!(w.call(&["demo", "--dir", "demo"]).says("not empty").code, 2);
}

#[test]
fn check_gives_file_and_line() {
    let w = World::without_cluster();
    let good = include_str!("../../config/demo/application.yaml");
    let bad = good
        .replace("$values/shop/production", "$vals/shop/production")
        .replace("write-back-method", "writeback-method")
        .replace(":1.x", ":one");
    w.file("apps/shop.yaml", &format!("kind: Namespace\n---\n{bad}"));
    let run = w.call(&["check", "--file", "apps"]);
    let lines: Vec<_> =
        run.stdout.lines().filter_map(|line| line.split_once(": argocd/shop: ")).map(|(place, _)| place).collect();
    assert_eq!(
        (run.code, lines),
        (1, vec!["apps/shop.yaml:11: error", "apps/shop.yaml:12: warning", "apps/shop.yaml:27: error"])
    );
    run.says("hint: did you mean `write-back-method`?").says("hint: use `$values`");
    assert_eq!(w.call(&["check", "--file", "apps", "-o", "json"]).report()["problems"][2]["code"], "cannot-render");
}

#[test]
fn bad_usage_exits_with_2() {
    let w = World::without_cluster();
    w.file("registries.conf", "registries: [{name: r, url: x}]");
    w.file("none.yaml", "");
    for (arguments, words) in [
        (&["run", "--once"][..], "no cluster was found"),
        (&["run", "--once", "--file", "missing"], "missing cannot be read: No such file"),
        (&["template", "missing"], "missing: No such file"),
        (&["demo", "--dir", "none.yaml/x"], "none.yaml/x cannot be made"),
        (&["run", "--once", "--file", "none.yaml", "--registries-conf-path", "registries.conf"], "unknown field `url`"),
        (&["run", "--once", "--match-application-label", "a b"], "selector"),
        (&["explain", "shop", "--file", "none.yaml"], "no Application `shop`"),
    ] {
        assert_eq!(w.call(arguments).says(words).code, 2);
    }
    w.file("kubeconfig", "users:\n- user:\n    token: s3cret\n   name: [");
    let run = w.call(&["run", "--once", "--kubeconfig", "kubeconfig"]).says("line 4");
    assert_eq!((run.code, run.stderr.contains("s3cret")), (2, false));
}

#[test]
#[ignore = "needs the servers"]
fn explain_shows_layers_lost_tags_and_the_diff_or_the_mask() {
    let w = World::new();
    let (repo, web) = w.shop(&[("ignore-tags", "1.3.*")]);
    w.image("web", &["1.3.0", "1.3.1", "2.0.0-rc1"]);
    let explain = || w.call(&["explain", "shop", "--application-namespace", &w.namespace]);
    let text = explain().stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in [
        "shop.yaml 1.0.0 ◀ wins",
        "2.0.0-rc1 a pre-release",
        "1.3.1, 1.3.0 matches `1.3.*`",
        "would update 1.0.0 → 1.2.0",
        "- tag: 1.0.0 + tag: 1.2.0",
    ] {
        assert!(text.contains(part), "{part}");
    }
    assert_eq!(repo.read("shop.yaml"), values(&web, "1.0.0"));

    let mut sources = w.get("Application", "shop")["spec"]["sources"].clone();
    sources[0]["helm"]["valuesObject"] = json!({"image": {"tag": "0.9.0"}});
    w.patch("Application", "shop", &json!({"spec": {"sources": sources}}));
    assert_eq!(explain().says("`valuesObject` of the Application  0.9.0  ◀ wins").says("(masked)").code, 1);
}

#[test]
fn the_small_subcommands_and_the_example_configuration_work() {
    let w = World::without_cluster();
    let config = |name| format!("{}/config/{name}", env!("CARGO_MANIFEST_DIR"));
    assert!(
        regex::Regex::new(r"^v\d+\.\d+\.\d+\+[0-9a-f]{7}\n$")
            .unwrap()
            .is_match(&w.call(&["version", "--short"]).stdout)
    );
    w.call(&["completion", "bash"]).says("--dry-run");
    w.call(&["template"]).says("updates image example/example tag '1.0.0' to '1.0.1'");
    assert!(w.call(&["template", &config("commit.template")]).stdout.starts_with("deploy: example-app 1.0.1"));
    w.file("none.yaml", "");
    let arguments = [
        "--file",
        "none.yaml",
        "--once=true",
        "--registries-conf-path",
        &config("registries.conf"),
        "--git-commit-user",
        "run",
        "run",
    ];
    assert_eq!(w.call(&arguments).says("applications=0").code, 0);
}

#[test]
#[ignore = "needs the servers"]
fn test_tries_a_rule_on_one_image() {
    let w = World::without_cluster();
    let web = w.image("web", &["1.0.0", "1.2.0", "1.3.0", "2.0.0"]);
    let run = w.call(&["test", &web, "--semver-constraint", "1.x", "--ignore-tags", "1.3.*", "--rate-limit", "5"]);
    assert_eq!(
        run.says(&format!("latest image according to constraint is {web}:1.2.0")).says("2.0.0: outside the range").code,
        0
    );
    assert_eq!(w.call(&["test", &web, "--allow-tags", "regexp:^x"]).says("no newer version of image found").code, 0);
    assert_eq!(w.call(&["test", &web, "--update-strategy", "best"]).says("--update-strategy: `best`").code, 1);
}

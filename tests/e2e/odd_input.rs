//! One Application with odd or huge input fails alone, and leaves a branch that can be checked out.

use std::process::Command;

use serde_json::{Value, json};

use crate::lab::{PASSWORD, Repo, USER, World, chart, chart_files, folder, reference, sh, values};

/// A world with `shop`, which is ordinary, and with these files beside its own.
fn beside_shop(files: &[(&str, &str)]) -> (World, Repo, String) {
    let mut w = World::without_cluster();
    w.set(&[("GIT_USERNAME", USER), ("GIT_PASSWORD", PASSWORD)]);
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let text = values(&web, "1.0.0");
    let repo = w.repo("config", &[&[("shop.yaml", &*text), ("odd.yaml", &*text)], files].concat());
    add(&w, "shop", &reading(&repo, &["shop.yaml"]), &web, &[]);
    (w, repo, web)
}

fn reading(repo: &Repo, files: &[&str]) -> Value {
    let files: Vec<_> = files.iter().map(|file| format!("$values/{file}")).collect();
    json!([chart(&json!({"valueFiles": files})), reference(repo)])
}

fn add(w: &World, name: &str, sources: &Value, image: &str, annotations: &[(&str, &str)]) {
    w.file(&format!("apps/{name:.20}.json"), &w.manifest(name, sources, image, annotations).to_string());
}

fn add_creator(w: &World, name: &str, repo: &Repo, image: &str, path: &str) {
    let target = format!("helmvalues:/{path}");
    let keys = [
        ("write-back-target", &*target),
        ("web.helm.image-name", "image.repository"),
        ("web.helm.image-tag", "image.tag"),
    ];
    add(w, name, &reading(repo, &[path]), image, &keys);
}

/// The first Application fails with these words, and the last, which is `shop`, is updated.
#[track_caller]
fn assert_fails_alone(w: &World, repo: &Repo, words: &str) {
    let run = w.call(&["run", "--once", "--file=apps", "--output=json", "--prove=never"]);
    let report = run.report();
    let [first, .., shop] = &report["results"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!((run.code, first["outcome"].as_str(), shop["outcome"].as_str()), (1, Some("failed"), Some("updated")));
    let reason = first["reason"].as_str().unwrap();
    assert!(reason.contains(words), "{reason:.2000}");
    sh(Command::new("git").args(["clone", "-q"]).arg(&repo.folder).arg(w.home.path().join("clone")));
}

#[test]
#[ignore = "needs the servers"]
fn a_file_that_could_not_be_checked_out_is_not_created() {
    for (folder, words) in [
        ("d/".repeat(2000) + "d", "deeper than the limit"),
        (vec!["n".repeat(200); 25].join("/"), "longer than the limit of 4096 bytes"),
        ("n".repeat(256), "longer than the limit of 255 bytes"),
        ("git~1".into(), "git takes for one of its own"),
        ("odd.yaml".into(), "odd.yaml is a file"),
        ("shop.yaml/below".into(), "is a file"),
    ] {
        let (w, repo, web) = beside_shop(&[]);
        add_creator(&w, "odd", &repo, &web, &format!("{folder}/values.yaml"));
        assert_fails_alone(&w, &repo, words);
    }
}

#[test]
#[ignore = "needs the servers"]
fn of_two_new_files_none_is_put_below_the_other() {
    let (w, repo, web) = beside_shop(&[]);
    add_creator(&w, "odd", &repo, &web, "new.yaml/values.yaml");
    add_creator(&w, "other", &repo, &web, "new.yaml");
    assert_fails_alone(&w, &repo, "new.yaml is written too");
    assert!(repo.read("new.yaml").contains("1.2.0"));
}

#[test]
#[ignore = "needs the servers"]
fn an_override_file_whose_name_would_be_too_long_is_not_created() {
    let files = chart_files("chart");
    let (w, repo, web) = beside_shop(&files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
    repo.commit("main", &[("chart/values.yaml", &values(&web, "1.0.0"))]);
    add(&w, &"a".repeat(253), &folder(&repo, "chart"), &web, &[]);
    assert_fails_alone(&w, &repo, "255 bytes");
}

#[test]
#[ignore = "needs the servers"]
fn values_past_a_limit_fail_only_their_application() {
    let aliases = format!("a: &a {}\nb: [{}]\n", "x".repeat(100_000), ["*a"; 400].join(", "));
    let text = format!("a: {}\n", "x".repeat(12 << 20));
    for (text, copies, words) in [
        (aliases, 1, "aliases expand to more than 32 MiB"),
        ("key: 1\n---\n".repeat(1001), 1, "1000 documents"),
        ("key: 1\n---\n".repeat(900), 7, "5000 files and documents"),
        (text, 3, "32 MiB of values for one source"),
    ] {
        let paths: Vec<_> = (0..copies).map(|copy| format!("large/{copy}.yaml")).collect();
        let (w, repo, web) = beside_shop(&paths.iter().map(|path| (&**path, &*text)).collect::<Vec<_>>());
        add(&w, "odd", &reading(&repo, &["large/*.yaml", "odd.yaml"]), &web, &[]);
        assert_fails_alone(&w, &repo, words);
    }
}

#[test]
#[ignore = "needs the servers"]
fn globs_and_lists_past_a_limit_fail_only_their_application() {
    for (globs, words) in
        [(vec!["?".repeat(200_000)], "4096 bytes"), (vec!["od?.yaml".to_owned(); 1000], "100000 files")]
    {
        let (w, repo, web) = beside_shop(&[]);
        add(&w, "odd", &reading(&repo, &globs.iter().map(String::as_str).collect::<Vec<_>>()), &web, &[]);
        assert_fails_alone(&w, &repo, words);
    }
    for (key, value, words) in [
        ("allow-tags", format!("regexp:{}", r"(?i:\pL)".repeat(5000)), "Unicode classes"),
        ("ignore-tags", "a,".repeat(1001), "more than 1000 items"),
        ("image-list", "a.example/b,".repeat(1001), "more than 1000 images"),
    ] {
        let (w, repo, web) = beside_shop(&[]);
        add(&w, "odd", &reading(&repo, &["odd.yaml"]), &web, &[(key, &value)]);
        assert_fails_alone(&w, &repo, words);
    }
    let (w, repo, web) = beside_shop(&[("plain/pod.yaml", "")]);
    let mut source = folder(&repo, "plain");
    source["directory"] = json!({"exclude": "?".repeat(20_000)});
    add(&w, "odd", &source, &web, &[("write-back-target", "manifests")]);
    assert_fails_alone(&w, &repo, "`directory.exclude` is longer");
}

#[test]
#[ignore = "needs the servers"]
fn each_of_many_commits_to_one_file_holds_its_own_edit() {
    const APPS: usize = 60;
    let (w, repo, web) = beside_shop(&[]);
    let block = |app, tag| format!("part{app:02}:\n  image:\n    repository: {web}\n    tag: {tag}\n");
    let text = |done| (0..APPS).map(|app| block(app, if app < done { "1.2.0" } else { "1.0.0" })).collect::<String>();
    repo.commit("main", &[("all.yaml", &text(0))]);
    for app in 0..APPS {
        let key = format!("part{app:02}.image.tag");
        add(&w, &format!("app{app:02}"), &reading(&repo, &["all.yaml"]), &web, &[("web.helm.image-tag", &key)]);
    }
    assert_eq!(w.call(&["run", "--once", "--file=apps", "--prove=never"]).code, 0);
    for (done, commit) in repo.git(&["rev-list", "--reverse", "main", "--", "all.yaml"]).lines().enumerate() {
        assert_eq!(repo.git(&["show", &format!("{commit}:all.yaml")]).trim(), text(done).trim());
    }
    assert_eq!(repo.read("all.yaml").trim(), text(APPS).trim());
    repo.git(&["fsck", "--strict"]);
}

//! How the cost of many edits in one file grows with their number.

use std::process::Command;

use serde_json::{Value, json};

use crate::lab::{PASSWORD, PREFIX, Repo, USER, World, chart, folder, reference, values};

const RUNS: usize = 3;

/// Makes the files and the manifests for this many edits. Gives the file that is edited, and its repository if it has one.
type Layout = fn(&World, usize) -> (Option<Repo>, &'static str);

const LAYOUTS: [(&str, Layout); 13] = [
    ("Applications that share a values file", shared_values),
    ("an app of apps in one file", app_of_apps),
    ("a `--file` manifest", one_manifest),
    ("the images of one Application", many_images),
    ("the same, as parameters", many_parameters),
    ("the same, as new parameters in an override file", many_new_parameters),
    ("the same, in a kustomization", |w, size| many_entries(w, size, true)),
    ("the same, in a kustomization that has not run yet", many_entries_without_status),
    ("the same, as new entries of a kustomization", |w, size| many_entries(w, size, false)),
    ("the same, as new entries of an override file", many_new_overrides),
    ("the same, in plain manifests", many_pods),
    ("the places of one image", many_places),
    ("Applications below common values files", common_values),
];

fn image(w: &World, number: usize) -> String {
    w.image(&format!("web{number}"), &[])
}

/// Values that give each image under a key of its own.
fn blocks(images: impl Iterator<Item = String>) -> String {
    let block = |(key, image)| format!("part{key}:\n  image:\n    repository: {image}\n    tag: 1.0.0\n");
    images.enumerate().map(block).collect::<Vec<_>>().concat()
}

fn image_list(w: &World, size: usize) -> String {
    (0..size).map(|number| format!("web{number}={}", image(w, number))).collect::<Vec<_>>().join(",")
}

/// With a status in which each listed image runs.
fn running(mut manifest: Value) -> Value {
    let list = manifest["metadata"]["annotations"][format!("{PREFIX}image-list")].as_str().unwrap();
    let images: Vec<_> = list.split(',').map(|entry| format!("{}:1.0.0", entry.split_once('=').unwrap().1)).collect();
    manifest["status"] = json!({"summary": {"images": images}});
    manifest
}

fn save(w: &World, manifests: impl IntoIterator<Item = Value>) -> String {
    let documents = manifests.into_iter().map(|manifest| serde_saphyr::to_string(&running(manifest)).unwrap());
    let text = documents.collect::<Vec<_>>().join("---\n");
    w.file("apps.yaml", &text);
    text
}

fn reading(repo: &Repo, files: &[String]) -> Value {
    let files: Vec<_> = files.iter().map(|file| format!("$values/{file}")).collect();
    json!([chart(&json!({"valueFiles": files})), reference(repo)])
}

fn inline(image: &str) -> Value {
    chart(&json!({"valuesObject": {"image": {"repository": image, "tag": "1.0.0"}}}))
}

fn shared_values(w: &World, size: usize) -> (Option<Repo>, &'static str) {
    let repo = w.repo("config", &[("v.yaml", &blocks((0..size).map(|number| image(w, number))))]);
    let (sources, target) = (reading(&repo, &["v.yaml".into()]), [("write-back-target", "helmvalues:/v.yaml")]);
    save(w, (0..size).map(|app| w.manifest(&format!("app{app}"), &sources, &image(w, app), &target)));
    (Some(repo), "v.yaml")
}

fn app_of_apps(w: &World, size: usize) -> (Option<Repo>, &'static str) {
    let (repo, web) = (w.repo("config", &[("README.md", "")]), image(w, 0));
    let target = [("write-back-target", "application:apps.yaml"), ("git-repository", &repo.url)];
    let text = save(w, (0..size).map(|app| w.manifest(&format!("app{app}"), &inline(&web), &web, &target)));
    repo.commit("main", &[("apps.yaml", &text)]);
    (Some(repo), "apps.yaml")
}

fn one_manifest(w: &World, size: usize) -> (Option<Repo>, &'static str) {
    let (web, method) = (image(w, 0), [("write-back-method", "argocd")]);
    save(w, (0..size).map(|app| w.manifest(&format!("app{app}"), &inline(&web), &web, &method)));
    (None, "apps.yaml")
}

fn many_images(w: &World, size: usize) -> (Option<Repo>, &'static str) {
    let repo = w.repo("config", &[("v.yaml", &blocks((0..size).map(|number| image(w, number))))]);
    save(w, [w.manifest("shop", &reading(&repo, &["v.yaml".into()]), "", &[("image-list", &image_list(w, size))])]);
    (Some(repo), "v.yaml")
}

fn many_parameters(w: &World, size: usize) -> (Option<Repo>, &'static str) {
    let pair = |number| {
        [("repository", image(w, number)), ("tag", "1.0.0".into())]
            .map(|(key, value)| json!({"name": format!("part{number}.image.{key}"), "value": value}))
    };
    let source = chart(&json!({"parameters": (0..size).flat_map(pair).collect::<Vec<_>>()}));
    save(
        w,
        [w.manifest("shop", &source, "", &[("image-list", &image_list(w, size)), ("write-back-method", "argocd")])],
    );
    (None, "apps.yaml")
}

fn many_new_parameters(w: &World, size: usize) -> (Option<Repo>, &'static str) {
    let values = blocks((0..size).map(|number| image(w, number)));
    let repo = w.repo("config", &[("shop/Chart.yaml", "name: shop\n"), ("shop/values.yaml", &values)]);
    save(w, [w.manifest("shop", &folder(&repo, "shop"), "", &[("image-list", &image_list(w, size))])]);
    (Some(repo), "shop/.argocd-source-*.yaml")
}

fn pods(w: &World, size: usize) -> String {
    let pod = |number| {
        let spec = format!("spec:\n  containers:\n  - image: {}:1.0.0\n", image(w, number));
        format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: p{number}}}\n{spec}")
    };
    (0..size).map(pod).collect::<Vec<_>>().join("---\n")
}

fn many_entries(w: &World, size: usize, exist: bool) -> (Option<Repo>, &'static str) {
    let entries = (0..size).filter(|_| exist).map(|number| format!("- name: {}\n  newTag: 1.0.0\n", image(w, number)));
    let kustomization = format!("resources: [pods.yaml]\nimages:\n{}", entries.collect::<Vec<_>>().concat());
    let repo = w.repo("config", &[("shop/pods.yaml", &pods(w, size)), ("shop/kustomization.yaml", &kustomization)]);
    let annotations = [("image-list", &*image_list(w, size)), ("write-back-target", "kustomization")];
    save(w, [w.manifest("shop", &folder(&repo, "shop"), "", &annotations)]);
    (Some(repo), "shop/kustomization.yaml")
}

fn many_entries_without_status(w: &World, size: usize) -> (Option<Repo>, &'static str) {
    let layout = many_entries(w, size, true);
    w.file("apps.yaml", w.read("apps.yaml").split_once("\nstatus:").unwrap().0);
    layout
}

fn many_new_overrides(w: &World, size: usize) -> (Option<Repo>, &'static str) {
    let repo = w
        .repo("config", &[("shop/pods.yaml", &pods(w, size)), ("shop/kustomization.yaml", "resources: [pods.yaml]\n")]);
    save(w, [w.manifest("shop", &folder(&repo, "shop"), "", &[("image-list", &image_list(w, size))])]);
    (Some(repo), "shop/.argocd-source-*.yaml")
}

fn many_pods(w: &World, size: usize) -> (Option<Repo>, &'static str) {
    let repo = w.repo("config", &[("shop/pods.yaml", &pods(w, size))]);
    let annotations = [("image-list", &*image_list(w, size)), ("write-back-target", "manifests")];
    save(w, [w.manifest("shop", &folder(&repo, "shop"), "", &annotations)]);
    (Some(repo), "shop/pods.yaml")
}

fn many_places(w: &World, size: usize) -> (Option<Repo>, &'static str) {
    let repo = w.repo("config", &[("v.yaml", &blocks((0..size).map(|_| image(w, 0))))]);
    save(w, [w.manifest("shop", &reading(&repo, &["v.yaml".into()]), &image(w, 0), &[])]);
    (Some(repo), "v.yaml")
}

/// Each Application has a file of its own, above ten common ones of 100 kB.
fn common_values(w: &World, size: usize) -> (Option<Repo>, &'static str) {
    let settings =
        |file| (0..3500).map(move |number| format!("setting{file}x{number}:\n  on: true\n")).collect::<Vec<_>>();
    let mut files: Vec<_> = (0..10).map(|file| (format!("common/{file}.yaml"), settings(file).concat())).collect();
    let common: Vec<_> = files.iter().map(|(path, _)| path.clone()).collect();
    files.extend((0..size).map(|app| (format!("apps/{app}.yaml"), values(&image(w, 0), "1.0.0"))));
    let repo = w.repo("config", &files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
    let sources = |app| reading(&repo, &[&common[..], &[format!("apps/{app}.yaml")]].concat());
    save(w, (0..size).map(|app| w.manifest(&format!("app{app}"), &sources(app), &image(w, 0), &[])));
    (Some(repo), "apps")
}

/// The seconds of CPU that one run takes, in user and kernel mode.
fn cost(layout: Layout, size: usize) -> f64 {
    let mut w = World::without_cluster();
    w.set(&[("GIT_USERNAME", USER), ("GIT_PASSWORD", PASSWORD)]);
    w.configure("limit: 0");
    w.registry.intercept(|request| {
        request.path.contains("/tags/list").then(|| crate::lab::Response::of(&json!({"tags": ["1.0.0", "1.1.0"]})))
    });
    let (repo, edited) = layout(&w, size);
    let run =
        w.command(&["run", "--once", "--registries-conf-path=registries.conf", "--file=apps.yaml", "--prove=never"]);
    let mut timed = Command::new("bash");
    timed
        .args(["-c", r#"TIMEFORMAT='%U %S'; time "$@" >log 2>&1"#, "bash"])
        .arg(run.get_program())
        .args(run.get_args());
    let variables = run.get_envs().filter_map(|(name, value)| Some((name, value?)));
    let output = timed.env_clear().envs(variables).current_dir(w.home.path()).output().unwrap();
    assert!(output.status.success(), "{:.2000}", w.read("log"));
    let written = match repo {
        Some(repo) => repo.git(&["grep", "-F", "1.1.0", "main", "--", edited]),
        None => w.read(edited),
    };
    assert_eq!(written.matches("1.1.0").count(), size);
    String::from_utf8(output.stderr).unwrap().split_whitespace().map(|seconds| seconds.parse::<f64>().unwrap()).sum()
}

/// Only the layouts whose names hold `word`.
pub fn run(word: &str) {
    for (name, layout) in LAYOUTS.into_iter().filter(|(name, _)| name.contains(word)) {
        let [few, many] = [50, 500].map(|size| {
            let mut costs = [(); RUNS].map(|()| cost(layout, size));
            costs.sort_by(f64::total_cmp);
            costs[RUNS / 2]
        });
        println!("{name}: 50 edits {few:.3} s of CPU, 500 edits {many:.3} s, {:.1} times", many / few);
    }
}

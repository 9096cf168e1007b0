//! A wildcard edits each tag that the user sets where it stands, and passes over what it cannot.

use serde_json::{Value, json};

use crate::lab::{ChartRepo, Response, World, chart, chart_files, folder, reference, values, wait_for};

const ALL: [(&str, &str); 2] = [("image-list", "*"), ("write-back-method", "git")];
const TAGS: [&str; 5] = ["1.0.0", "1.0.1", "1.2.0", "2.0.0", "latest"];

fn pod(images: &[&str]) -> String {
    let containers: Vec<_> = images
        .iter()
        .enumerate()
        .map(|(number, image)| format!("  - {{name: c{number}, image: '{image}'}}\n"))
        .collect();
    format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: p}}\nspec:\n  containers:\n{}", containers.concat())
}

#[test]
#[ignore = "needs the servers"]
fn every_file_in_git_is_edited_in_place() {
    let w = World::new();
    let [web, job] = ["web", "job"].map(|name| w.image(name, &TAGS));
    let charts = ChartRepo::with(&[]);
    let defaults = format!("{}worker: {{image: {{repository: '{job}', tag: 1.0.0}}}}", values(&web, "0.1.0"));
    charts.publish("edge", "1.0.0", &[("values.yaml", &defaults)], &json!({}));
    let mut files = chart_files("own").to_vec();
    files[1].1 = values(&web, "1.0.0");
    files.extend(chart_files("overridden"));
    files[4].1 = values(&web, "0.1.0");
    let more = [
        (
            "lone.yaml",
            "image: {tag: 1.0.0}\nrelease: {repository: shop/web, tag: 3.0.0}\ncache: {host: 'redis:6379'}\n"
                .to_owned(),
        ),
        ("overridden/.argocd-source.yaml", "helm: {parameters: [{name: image.tag, value: 1.0.0}]}\n".into()),
        ("plain/pod.yaml", pod(&[&format!("{web}:1.0.0"), &format!("{job}:1.0.0")])),
        ("base/kustomization.yaml", "resources: [pod.yaml]\n".into()),
        ("base/pod.yaml", pod(&["app:0.1.0", &format!("{job}:1.0.0")])),
        (
            "overlay/kustomization.yaml",
            format!("resources: [../base]\nimages: [{{name: app, newName: '{web}', newTag: 1.0.0}}]\n"),
        ),
    ];
    files.extend(more.map(|(path, text)| (path.to_owned(), text)));
    let repo = w.repo("config", &files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
    let mut source = charts.source("1.0.0");
    source["helm"] = json!({"valueFiles": ["$values/lone.yaml"]});
    w.add("lone", &json!([source, reference(&repo)]), &ALL);
    for name in ["own", "overridden", "plain", "overlay"] {
        w.add(name, &folder(&repo, name), &ALL);
    }
    let report = w.once(&[]).report();
    assert_eq!(
        (&report["images_updated"], &report["images_considered"], repo.count("push")),
        (&json!(7), &json!(7), 1)
    );
    for (path, text) in files.iter().filter(|(path, _)| !path.ends_with("Chart.yaml")) {
        assert_eq!(repo.read(path), text.replace("1.0.0", "1.2.0"), "{path}");
    }
    assert_eq!(w.once(&[]).report()["images_updated"], 0);
}

#[test]
#[ignore = "needs the servers"]
fn under_the_method_argocd_only_the_spec_is_edited_and_no_parameter_is_added() {
    let w = World::new();
    let web = w.image("web", &TAGS);
    let repo = w.repo("config", &[("d.yaml", &values(&web, "1.0.0"))]);
    let sources = [
        chart(&json!({"values": values(&web, "1.0.0")})),
        chart(&json!({"valuesObject": {"sidecars": [{"image": format!("{web}:1.0.0")}]}})),
        chart(&json!({"parameters": [{"name": "image.tag", "value": "1.0.0", "forceString": true}]})),
    ];
    let annotations = [ALL[0], ("write-back-method", "argocd")];
    for (name, source) in ["a", "b", "c"].iter().zip(&sources) {
        w.app(name, source, &web, &annotations);
    }
    w.ref_app("d", &repo, &web, &annotations);
    w.once(&[]).ends("a updated newer-tag, b updated newer-tag, c updated newer-tag, d skipped no-effect");
    for (name, source) in ["a", "b", "c"].iter().zip(&sources) {
        let text = source["helm"].to_string().replace("1.0.0", "1.2.0");
        assert_eq!(w.get("Application", name)["spec"]["source"]["helm"], serde_json::from_str::<Value>(&text).unwrap());
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_name_wins_then_the_first_wildcard_and_what_cannot_be_updated_is_skipped() {
    let w = World::new();
    let [denied, floating, named, other, twice, own] =
        ["denied", "floating", "named", "other", "twice", "x/own"].map(|name| w.image(name, &TAGS));
    let text = |tags: [&str; 3]| {
        let moving = [&named, &other, &own].into_iter().zip(tags).map(|(image, tag)| format!("{image}:{tag}"));
        let fixed = [
            format!("{denied}:1.0.0"),
            format!("{floating}:latest"),
            format!("{twice}:1.0.0"),
            format!("{twice}:2.0.0"),
        ];
        pod(&moving.chain(fixed).collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>())
    };
    let repo = w.repo("config", &[("plain/pod.yaml", &text(["1.0.0"; 3]))]);
    let list = format!("own={}, *, {named}, none=nowhere.example/*", own.replace("own", "*"));
    w.add("a", &folder(&repo, "plain"), &[("image-list", &list), ALL[1], ("own.update-level", "patch")]);
    w.registry.intercept(|request| request.path.contains("/denied/").then(|| Response::new(403, "")));
    w.once(&[]).ends(
        "a updated newer-tag, a skipped credentials, a skipped no-candidate, a updated newer-tag, a skipped unclear-key, \
         a updated newer-tag, a skipped not-used",
    );
    assert_eq!((repo.read("plain/pod.yaml"), w.registry.count("floating")), (text(["2.0.0", "1.2.0", "1.0.1"]), 0));
}

#[test]
#[ignore = "needs the servers"]
fn a_base_is_not_edited_under_an_application_that_has_no_rule() {
    let w = World::new();
    let [web, job] = ["web", "job"].map(|name| w.image(name, &TAGS));
    let entry = |image: &str, tag: &str| format!("images: [{{name: '{image}', newTag: {tag}}}]\n");
    let (base, overlay) = (format!("resources: [pod.yaml]\n{}", entry(&web, "1.0.0")), "resources: [../base]\n");
    let repo = w.repo(
        "config",
        &[
            ("base/kustomization.yaml", &base),
            ("base/pod.yaml", &pod(&[&web, &format!("{job}:1.0.0")])),
            ("a/kustomization.yaml", overlay),
            ("b/kustomization.yaml", overlay),
        ],
    );
    w.add("a", &folder(&repo, "a"), &ALL);
    w.add("b", &folder(&repo, "b"), &[]);
    w.once(&[]).ends("a skipped shared, a skipped shared");
    repo.commit("main", &[("b/kustomization.yaml", &format!("{overlay}{}", entry(&web, "1.0.1")))]);
    w.once(&[]).ends("a skipped shared, a updated newer-tag");
    assert_eq!(repo.read("base/kustomization.yaml"), base.replace("1.0.0", "1.2.0"));
}

#[test]
#[ignore = "needs the servers"]
fn a_webhook_looks_only_at_what_was_pushed_and_a_new_image_in_git_is_found() {
    let w = World::new();
    let [web, job, late] = ["web", "job", "late"].map(|name| w.image(name, &["1.0.0"]));
    let text = |images: &[&String]| {
        pod(&images
            .iter()
            .map(|image| format!("{image}:1.0.0"))
            .collect::<Vec<_>>()
            .iter()
            .map(String::as_str)
            .collect::<Vec<_>>())
    };
    let repo = w.repo("config", &[("plain/pod.yaml", &text(&[&web, &job]))]);
    w.add("a", &folder(&repo, "plain"), &ALL);
    let daemon = w.daemon(&["--interval", "1h", "--enable-webhook", "--webhook-require-secret=false"]);
    daemon.wait_until_it_says("Processing results");
    repo.commit("main", &[("plain/pod.yaml", &text(&[&web, &job, &late]))]);
    for name in ["job", "late"] {
        w.image(name, &["1.1.0"]);
    }
    daemon.hook("http", &late, "");
    wait_for("the update", || repo.read("plain/pod.yaml").contains("late:1.1.0"));
    assert_eq!((repo.read("plain/pod.yaml").matches("1.1.0").count(), w.registry.count("job/tags")), (1, 1));
}

#[test]
#[ignore = "needs the servers"]
fn one_resource_covers_images_and_charts_and_a_default_of_its_crd_lifts_no_limit() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.0.1", "1.2.0", "2.0.0"]));
    let web = w.image("web", &TAGS);
    let mut source = charts.source("1.0.0");
    source["helm"] = json!({"values": values(&web, "1.0.0")});
    w.add("a", &source, &[]);
    let images = [json!({"alias": "all", "imageName": "*", "commonUpdateSettings": {"updateStrategy": "semver"}})];
    let annotations = json!({"argocd-image-updater.argoproj.io/chart-list": "c=*", "argocd-image-updater.argoproj.io/c.ignore-tags": "1.2.*"});
    w.create("ImageUpdater", "all", &json!({"metadata": {"annotations": annotations}, "spec": {"applicationRefs": [{"namePattern": "*", "images": images}]}}));
    let report = w.once(&["--rules-from", "resources"]).ends("a updated newer-tag, a updated newer-tag").report();
    assert_eq!([&report["results"][0]["to"], &report["results"][1]["to"]], ["1.2.0", "1.0.1"]);
    assert_eq!(
        w.command(&["check", "--rules-from", "resources", "--application-namespace", &w.namespace])
            .output()
            .unwrap()
            .status
            .code(),
        Some(0)
    );
}

#[test]
#[ignore = "needs the servers"]
fn a_git_host_that_denies_us_still_fails() {
    for refused in ["push", "list"] {
        let w = World::new();
        let web = w.image("web", &TAGS);
        let repo = w.repo("config", &[("plain/pod.yaml", &pod(&[&format!("{web}:1.0.0")]))]);
        w.add("a", &folder(&repo, "plain"), &ALL);
        repo.intercept(move |kind, _, answer| if kind == refused { Response::new(403, "") } else { answer() });
        w.once(&[]).ends("a failed credentials");
    }
}

#[test]
#[ignore = "needs the servers"]
fn what_only_mentions_an_image_is_left_alone() {
    let w = World::new();
    let [web, other] = ["web", "other"].map(|name| w.image(name, &TAGS));
    let object = |api: &str, kind: &str| {
        format!(
            "---\napiVersion: {api}/v1\nkind: {kind}\nspec: {{a: {{image: '{web}:1.0.0'}}, b: {{image: '{other}:1.0.0'}}}}\n"
        )
    };
    let mentions = [("argoproj.io", "Application"), ("argoproj.io", "ApplicationSet"), ("kyverno.io", "ClusterPolicy")];
    let manifests = |tag| pod(&[&format!("{web}:{tag}")]) + &mentions.map(|(api, kind)| object(api, kind)).concat();
    let own_values = |tag| {
        format!(
            "{}imageUpdater: {{images: [{{imageName: '{web}:1.0'}}, {{imageName: '{other}:1.0.0'}}]}}\n",
            values(&web, tag)
        )
    };
    let [(chart_yaml, about), (values_yaml, _), (template, text)] = chart_files("own");
    let files = [
        (&*chart_yaml, &*about),
        (&values_yaml, &own_values("1.0.0")),
        (&template, &text),
        ("plain/all.yaml", &manifests("1.0.0")),
    ];
    let repo = w.repo("config", &files);
    for name in ["own", "plain"] {
        w.add(name, &folder(&repo, name), &ALL);
    }
    w.once(&["--prove", "never"]).ends("own updated newer-tag, plain updated newer-tag");
    assert_eq!([repo.read("own/values.yaml"), repo.read("plain/all.yaml")], [own_values("1.2.0"), manifests("1.2.0")]);
}

#[test]
#[ignore = "needs the servers"]
fn a_chart_moves_beside_an_image_that_had_the_tag_of_one_of_its_keys() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.1.0"]));
    let job = w.image("job", &TAGS);
    let kustomization = format!(
        "resources: [pod.yaml]\nhelmCharts:\n- name: edge\n  repo: {}\n  version: 1.0.0\n  valuesInline: {{unused: {{image: {{tag: 1.0.0}}}}}}\n",
        charts.url
    );
    let pod = pod(&[&format!("{job}:1.0.0")]).replace("name: p", "name: job");
    let repo = w.repo("config", &[("a/kustomization.yaml", &kustomization), ("a/pod.yaml", &pod)]);
    w.add("a", &folder(&repo, "a"), &[ALL[0], ALL[1], ("chart-list", "*")]);
    w.once(&[]).ends("a updated newer-tag, a updated newer-tag");
}

#[test]
#[ignore = "needs the servers"]
fn the_values_of_helm_charts_are_edited_in_place() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0"]));
    let web = w.image("web", &TAGS);
    let listing =
        |values: &str| format!("helmCharts:\n- name: edge\n  repo: {}\n  version: '1.0'\n  {values}\n", charts.url);
    let inline = format!("valuesInline: {{image: {{repository: '{web}', tag: 1.0.0}}}}");
    let files = [
        ("file/kustomization.yaml", listing("valuesFile: v.yaml")),
        ("file/v.yaml", values(&web, "1.0.0")),
        ("inline/kustomization.yaml", listing(&inline)),
        ("twice/kustomization.yaml", listing(&format!("valuesFile: v.yaml\n  {inline}"))),
        ("twice/v.yaml", values(&web, "1.0.0")),
        ("overlay/kustomization.yaml", "resources: [../inline]".into()),
    ];
    let repo = w.repo("config", &files.each_ref().map(|(path, text)| (*path, &**text)));
    for name in ["file", "inline", "twice"] {
        w.add(name, &folder(&repo, name), &ALL);
    }
    w.add("overlay", &folder(&repo, "overlay"), &[]);
    w.once(&[]).ends("file updated newer-tag, inline skipped shared, twice skipped unclear-key");
    w.delete("Application", "overlay");
    w.once(&[]).ends("file current up-to-date, inline updated newer-tag, twice skipped unclear-key");
    for (path, text) in &files[..3] {
        assert_eq!(repo.read(path), text.replace("1.0.0", "1.2.0"));
    }
}

//! `chart-list`: which version a source's chart gets, and what its render must show.

use serde_json::{Value, json};

use crate::lab::{ChartRepo, Response, World, chart_archive, reference, values, wait_for};

const EDGE: (&str, &str) = ("chart-list", "edge");
const INDEX: &str = "/charts/index.yaml";

/// The pin, the annotations, the pin afterwards and the result.
type Case<'a> = (&'a str, &'a [(&'a str, &'a str)], &'a str, &'a str);

fn revision(w: &World, name: &str) -> Value {
    w.get("Application", name)["spec"]["source"]["targetRevision"].clone()
}

fn with_values(mut source: Value, text: &str) -> Value {
    source["helm"] = json!({"values": text});
    source
}

fn push(w: &World, versions: &[&str]) -> String {
    w.push_charts(versions.iter().map(|version| chart_archive("edge", version, &[])))
}

#[test]
#[ignore = "needs the servers"]
fn each_rule_gets_its_version_from_one_index() {
    let (w, charts) =
        (World::new(), ChartRepo::with(&["0.9.0", "1.0.0", "1.0.3", "v1.2.0", "1.3.0-rc.1", "2.0.0", "junk"]));
    charts.publish("edge", "1.4.0", &[], &json!({"deprecated": true}));
    charts.publish("edge", "1.5.0", &[], &json!({"removed": true}));
    let cases: &[Case<'_>] = &[
        ("1.0.0", &[EDGE, ("allow-tags", "regexp:^main")], "v1.2.0", "updated newer-tag"),
        ("1.0.0", &[("chart-list", "edge:*")], "2.0.0", "updated newer-tag"),
        ("1.0.0", &[("chart-list", "*"), ("update-level", "patch")], "1.0.3", "updated newer-tag"),
        ("1.0.0", &[("chart-list", "e=edge:^1-0"), ("e.ignore-tags", "v*")], "1.3.0-rc.1", "updated newer-tag"),
        ("1.2.0", &[EDGE], "1.2.0", "current up-to-date"),
        ("2.0.0", &[("chart-list", "edge:1.x")], "2.0.0", "current no-step-back"),
        ("1.0", &[EDGE], "1.0", "skipped floating"),
        ("*", &[EDGE], "*", "skipped floating"),
        ("stable", &[EDGE], "stable", "failed chart"),
        ("1.0.0", &[("chart-list", "other")], "1.0.0", "skipped not-used"),
    ];
    for (number, (pin, annotations, ..)) in cases.iter().enumerate() {
        w.add(&format!("a{number}"), &charts.source(pin), annotations);
    }
    let summary: Vec<_> = cases.iter().enumerate().map(|(number, case)| format!("a{number} {}", case.3)).collect();
    let report = w.once(&[]).ends(&summary.join(", ")).report();
    for (number, case) in cases.iter().enumerate() {
        assert_eq!(revision(&w, &format!("a{number}")), case.2, "{case:?}");
    }
    let first = &report["results"][0];
    assert_eq!(
        [&first["kind"], &first["chart"], &first["latest"], &first["proof"]],
        ["chart", &format!("{}/edge", charts.url), "2.0.0", "render"]
    );
    let counts = ["charts_considered", "charts_updated", "images_considered", "images_skipped", "images_updated"];
    assert_eq!(counts.map(|count| report[count].as_u64().unwrap()), [9, 4, 0, 0, 0]);
    assert_eq!(charts.host.count(INDEX, 200), 1);
    assert!(w.get("Event", "").to_string().contains("chart edge from 1.0.0 to v1.2.0"));
}

#[test]
#[ignore = "needs the servers"]
fn a_repository_that_fails_writes_nothing() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0", "1.1.0"]));
    w.add("edge", &charts.source("1.0.0"), &[EDGE]);
    charts.host.put("/charts/edge-1.1.0.tgz", Response::new(404, ""));
    w.once(&["--prove", "never"]).ends("edge failed chart").says("404");
    for (index, words) in [("entries: [", "not valid YAML"), ("entries: {other: []}", "no version of this chart")] {
        charts.host.put(INDEX, Response::new(200, index));
        w.once(&[]).ends("edge failed chart").says(words);
    }
    assert_eq!(revision(&w, "edge"), "1.0.0");
}

#[test]
#[ignore = "needs the servers"]
fn min_age_and_deprecation_come_from_the_index() {
    let (w, charts) = (World::new(), ChartRepo::with(&[]));
    w.add("edge", &charts.source("1.0.0"), &[EDGE, ("min-age", "1d")]);
    let now = json!({"created": jiff::Timestamp::now()});
    for version in ["1.0.0", "1.1.0", "1.2.0"] {
        charts.publish("edge", version, &[], &now);
    }
    w.once(&[]).ends("edge held too-young").says("stamps them anew");
    charts.publish("edge", "1.1.0", &[], &json!({"created": "2024-01-01T00:00:00.5+02:00"}));
    charts.publish("edge", "2.0.0", &[], &json!({"deprecated": true}));
    w.once(&[]).ends("edge updated newer-tag").says("is deprecated");
    assert_eq!(revision(&w, "edge"), "1.1.0");
}

#[test]
#[ignore = "needs the servers"]
fn a_push_to_a_registry_is_acted_on_and_written_as_each_source_spells_it() {
    let w = World::new();
    let repository = push(&w, &["1.0.0"]);
    w.add("helm", &json!({"repoURL": repository, "chart": "edge", "targetRevision": "1.0.0"}), &[EDGE]);
    w.add(
        "oci",
        &json!({"repoURL": format!("oci://{repository}/edge"), "path": ".", "targetRevision": "1.0.0"}),
        &[("chart-list", "*")],
    );
    let daemon = w.daemon(&["--interval", "1h", "--enable-webhook", "--webhook-require-secret=false"]);
    daemon.wait_until_it_says("Processing results");
    push(&w, &["1.1.0+build.3"]);
    w.image("charts/edge", &["1.9.0"]);
    assert_eq!(daemon.hook("http", &format!("{repository}/edge"), ""), 200);
    wait_for("both", || revision(&w, "helm") == "1.1.0+build.3" && revision(&w, "oci") == "1.1.0_build.3");
    let counted = format!("charts_updated_total{{application=\"{}/oci\"}} 1", w.namespace);
    wait_for("the metric", || daemon.get("/metrics").text().contains(&counted));
}

#[test]
#[ignore = "needs the servers"]
fn a_version_that_would_break_is_not_written() {
    let (w, charts) = (World::new(), ChartRepo::with(&["1.0.0"]));
    w.add("edge", &with_values(charts.source("1.0.0"), &values("reg.example/web", "7.0.0")), &[EDGE]);
    let moved = "kind: Pod\napiVersion: v1\nmetadata: {name: p}\nspec: {containers: [{image: '{{ .Values.image.repository }}:0.1.0'}]}";
    let cases = [
        ("templates/crds.yaml", r#"{{ required "set a licence" .Values.licence }}"#, "set a licence"),
        ("templates/old.yaml", r#"{{ fail "ingress.apiVersion was removed" }}"#, "was removed"),
        ("values.schema.json", r#"{"required": ["kubernetesName"]}"#, "kubernetesName"),
        ("templates/pod.yaml", moved, "the tag 7.0.0 that `image.tag` sets no longer takes effect"),
    ];
    for (path, text, words) in cases {
        charts.publish("edge", "1.1.0", &[(path, text)], &json!({}));
        w.once(&[]).ends("edge failed would-break").says(words);
    }
    let needs_crd =
        r#"{{ if not (.Capabilities.APIVersions.Has "a.example/v1") }}{{ fail "install the CRD" }}{{ end }}"#;
    charts.publish("edge", "1.1.0", &[("templates/crd.yaml", needs_crd)], &json!({}));
    w.once(&["--dry-run"]).ends("edge updated newer-tag").says("not proved");
    charts.publish(
        "edge",
        "1.1.0",
        &[("Chart.yaml", "{apiVersion: v2, name: edge, version: 1.1.0, kubeVersion: '>=1.99'}")],
        &json!({}),
    );
    w.once(&["--dry-run"]).ends("edge updated newer-tag").says("not proved");
    w.patch("Application", "edge", &json!({"spec": {"source": {"helm": {"kubeVersion": "1.30.0"}}}}));
    w.once(&[]).ends("edge failed would-break").says("kubeVersion");
    assert_eq!(revision(&w, "edge"), "1.0.0");
}

#[test]
#[ignore = "needs the servers"]
fn an_image_and_its_chart_are_proved_together() {
    let w = World::new();
    let web = w.image("web", &["1.0.0", "1.2.0"]);
    let refusing =
        |tag: &str| format!(r#"{{{{ if eq .Values.image.tag "{tag}" }}}}{{{{ fail "not with {tag}" }}}}{{{{ end }}}}"#);
    let [clashing, matched] = [(); 2].map(|()| ChartRepo::with(&["1.0.0"]));
    clashing.publish("edge", "1.1.0", &[("templates/no.yaml", &refusing("1.2.0"))], &json!({}));
    matched.publish("edge", "1.0.0", &[("templates/no.yaml", &refusing("1.2.0"))], &json!({}));
    matched.publish("edge", "1.1.0", &[("templates/no.yaml", &refusing("1.0.0"))], &json!({}));
    for (name, charts) in [("clash", &clashing), ("match", &matched)] {
        w.add(name, &with_values(charts.source("1.0.0"), &values(&web, "1.0.0")), &[EDGE, ("image-list", &web)]);
    }

    // Here the two go to different repositories.
    let (config, clusters) = (w.repo("config", &[("edge.yaml", &values(&web, "1.0.0"))]), w.repo("apps", &[]));
    let mut source = clashing.source("1.0.0");
    source["helm"] = json!({"valueFiles": ["$values/edge.yaml"]});
    let annotations = [EDGE, ("image-list", &*web), ("write-back-method", "git")];
    crate::parents::add_child(&w, &clusters, "split", &json!([source, reference(&config)]), &annotations);
    crate::parents::add_root(&w, &clusters);

    w.once(&[]).says("not with 1.2.0").ends(
        "clash updated newer-tag, clash failed would-break, match updated newer-tag, match updated newer-tag, \
         split updated newer-tag, split failed would-break",
    );
    assert_eq!([revision(&w, "clash"), revision(&w, "match")], ["1.0.0", "1.1.0"]);
}

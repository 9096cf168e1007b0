//! Values that Helm or the chart reads otherwise than they are spelt, and files that must not be edited.

use super::*;
use crate::model::Proof;

const SEALED: &str = "sops:\n  mac: ENC[AES256_GCM,data:eA==,type:str]\n  version: 3.9.0\n";

fn doubt(scene: &Scene) -> String {
    scene.binding().doubt.map(|doubt| doubt.to_string()).unwrap_or_default()
}

fn with_values(text: &str) -> Scene {
    through_ref(&[("v.yaml", text)])
}

fn old_digest() -> Digest {
    Digest::of(b"old")
}

#[test]
fn a_tag_that_runs_with_a_prefix_or_a_suffix_needs_a_render() {
    let running = |tags: &[&str]| {
        let live: Vec<_> = tags.iter().map(|tag| format!("{WEB}:{tag}")).collect();
        doubt(&with_values(&values("1.0.0")).live(&live.iter().map(String::as_str).collect::<Vec<_>>()))
    };
    for tag in ["v1.0.0", "1.0.0-slim", "1.0.0_r2", "release-1.0.0", "php1.0.0"] {
        assert!(running(&[tag]).contains(&format!("runs as {tag}, so the chart may add")), "{tag}");
    }
    for tags in [&["1.0.0"][..], &["1.0.0", "1.0.0-slim"], &["11.0.0"], &["1.0.0.1"], &["0.9.0"], &[]] {
        assert_eq!(running(tags), "", "{tags:?}");
    }
}

#[test]
fn a_version_in_the_name_beside_a_tag_needs_a_render() {
    let whole = with_values(&values("1.0.0")).annotate("web.helm.image-spec", "image.repository");
    assert!(doubt(&whole).contains("may append `image.tag`"));
    assert_eq!(doubt(&whole.annotate("web.helm.image-spec", "image.override")), "");
    let name_only = with_values(&format!("image: {WEB}")).annotate("web.helm.image-spec", "image");
    assert!(doubt(&name_only).contains("may append 1.0.0"));
    assert_eq!(doubt(&name_only.live(&[WEB])), "");
    let in_tag = with_values("image: {tag: 'web:1.0.0'}").annotate("web.helm.image-tag", "image.tag");
    assert!(doubt(&in_tag).contains("more than a tag"));
    let digest = old_digest();
    let split = with_values(&format!("image:\n  repository: {WEB}@sha256\n  tag: {}\n", digest.hex()));
    assert!(doubt(&split.live(&[&format!("{WEB}@{digest}")])).contains("more than a name"));
}

#[test]
fn what_runs_is_no_proof_if_another_image_may_take_its_tag_from_the_same_key() {
    let beside = |text: &str, other: &str| with_values(text).live(&[&format!("{WEB}:1.0.0"), other]);
    let own = values("1.0.0");
    assert_eq!(beside(&own, "job:1.0.0").binding().proof, Proof::Layers);
    for scene in [
        beside(&own, "job:7.0.0"),
        beside(&format!("{own}job: {{tag: 1.0.0}}"), "job:1.0.0"),
        beside(&own, "job:1.0.0").annotate("image-list", &format!("web={WEB}, job")),
    ] {
        assert_eq!(scene.binding().proof, Proof::Live);
    }
}

#[test]
fn a_pin_moves_if_it_is_beside_the_tag_and_else_needs_a_render() {
    let (digest, live) = (old_digest(), format!("{WEB}:1.0.0@{}", old_digest()));
    let keys = |text: String| {
        let binding = with_values(&text).live(&[&live]).binding();
        binding.places.iter().map(|place| place.label.clone()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(keys(format!("{{image: {WEB}, imageTag: 1.0.0, imageDigest: '{digest}'}}")), "imageTag imageDigest");
    assert_eq!(keys(format!("{}  sha256: {}\n", values("1.0.0"), digest.hex())), "image.tag image.sha256");
    let others = format!("image: other, tag: '7', digest: '{}'", new_digest());
    assert_eq!(
        keys(format!("{{{others}, proxyImage: {WEB}, proxyImageTag: 1.0.0, proxyImageDigest: '{digest}'}}")),
        "proxyImageTag proxyImageDigest"
    );
    let elsewhere = with_values(&format!("{}pins:\n  web: {digest}\n", values("1.0.0"))).live(&[&live]);
    assert!(doubt(&elsewhere).contains("`pins.web` pins the image"));
    assert_eq!(doubt(&with_values(&values("1.0.0")).live(&[&live])), "");
}

#[test]
fn the_name_of_an_image_that_runs_is_not_written_over_a_part_of_it() {
    let named = |text| {
        with_values(text).annotate("web.helm.image-name", "image.name").annotate("web.helm.image-tag", "image.tag")
    };
    let tag_only = "v.yaml | -tag: 1.0.0 | +tag: 2.0.0";
    named("image:\n  tag: 1.0.0\n").writes(tag_only);
    let deep = named("image:\n  host: reg.example/team\n  name: web\n  tag: 1.0.0\n");
    deep.annotate("image-list", "web=reg.example/team/web").live(&["reg.example/team/web:1.0.0"]).writes(tag_only);
    let whole = with_values("ref: web:1.0.0\n").annotate("web.helm.image-spec", "ref");
    let whole = whole.annotate("image-list", "web=reg.example/team/web").live(&["reg.example/team/web:1.0.0"]);
    whole.writes("v.yaml | -ref: web:1.0.0 | +ref: web:2.0.0");
    let second_use = named("main: {image: reg.example/web:1.0.0}\nimage:\n  tag: 1.0.0\n");
    second_use.writes(&format!("{tag_only} | +name: {WEB}"));
    let forced = named("image:\n  tag: 1.0.0\n").live(&["other:1"]).annotate("force-update", "true");
    forced.writes(&format!("{tag_only} | +name: {WEB}"));
}

#[test]
fn an_unquoted_number_is_what_helm_prints() {
    let current = |tag: &str, runs: &str| {
        let binding = with_values(&values(tag)).live(&[&format!("{WEB}:{runs}")]).binding();
        let is_rewritten = binding.places[0].change(&tag.trim_matches('"').parse().unwrap()).is_some();
        (binding.current.to_string(), is_rewritten)
    };
    assert_eq!(current("1.10", "1.1"), ("1.1".into(), true));
    assert_eq!(current("1.10", "1.9"), ("1.1".into(), true));
    assert_eq!(current("\"1.10\"", "1.9"), ("1.10".into(), false));
    assert_eq!(current("20240105", "20240101"), ("20240105".into(), false));
    assert_eq!(current("20240105", "2.0240105e+07"), (String::new(), true));
}

#[test]
fn a_null_takes_away_only_what_it_should() {
    let wrote = "app/values.yaml | -tag: 1.0.0 | +tag: 2.0.0";
    let scene = |helm: Value, override_file: &str| {
        let files = [("app/values.yaml", &*values("1.0.0")), ("app/.argocd-source.yaml", override_file)];
        Scene::new(&folder("app", &json!({"helm": helm})), &files).target("helmvalues")
    };
    scene(json!({"valuesObject": {"image": {"tag": "0.1.0"}}}), "helm: {valuesObject: {image: null}}").writes(wrote);
    scene(json!({"parameters": [{"name": "image.tag", "value": "0.1.0"}]}), "helm: {parameters: null}")
        .fails("masked", "parameter");
    scene(json!({"parameters": [{"name": "image.digest", "value": "null"}]}), "{}").writes(wrote);
    scene(json!({"valuesObject": {"image": {"tag": "0.1.0"}}}), "helm: {valuesObject: {other: null}}")
        .fails("masked", "`valuesObject` of the Application");
}

#[test]
fn a_file_that_sops_has_sealed_is_never_edited() {
    let sealed = values("1.0.0") + SEALED;
    through_ref(&[("v.yaml", ""), ("s.yaml", &sealed)]).fails("masked", "SOPS has sealed");
    through_ref(&[("s.yaml", &sealed)]).fails("edit-refused", "SOPS has sealed");
    through_ref(&[("s.yaml", &sealed)]).target("helmvalues:s.yaml").fails("edit-refused", "SOPS has sealed");
    through_ref(&[("v.yaml", ""), ("s.yaml", SEALED)]).writes("v.yaml | +image: | +tag: 2.0.0");
    let pod = format!("apiVersion: v1\nkind: Pod\nspec: {{containers: [{{image: '{WEB}:1.0.0'}}]}}\n{SEALED}");
    Scene::new(&folder("app", &json!({})), &[("app/pod.yaml", &pod)]).fails("edit-refused", "SOPS has sealed");
    with_values(&(values("1.0.0") + "sops: {enabled: true}\n")).writes("v.yaml | -tag: 1.0.0 | +tag: 2.0.0");
}

#[test]
fn a_relative_path_counts_from_a_link_and_not_from_its_target() {
    let own = values("1.0.0");
    let files = [
        ("charts/service/Chart.yaml", ""),
        ("charts/values.yaml", &own),
        ("prod/chart", "-> ../charts/service"),
        ("prod/values.yaml", &own),
    ];
    let scene = Scene::new(&folder("prod/chart", &json!({"helm": {"valueFiles": ["../values.yaml"]}})), &files);
    for target in ["helmvalues", "helmvalues:../values.yaml"] {
        scene.clone().target(target).writes("prod/values.yaml | -tag: 1.0.0 | +tag: 2.0.0");
    }
}

#[test]
fn a_subcharts_own_values_can_be_named_unless_a_parent_overrides_them() {
    let scene = |parent: &str, helm: Value| {
        let chart =
            "name: all\ndependencies:\n- {name: lib, alias: api, repository: 'file://../lib', condition: api.up}\n";
        let own = values("1.0.0") + "global: {tag: 1.0.0}\n";
        let files = [
            ("app/Chart.yaml", chart),
            ("app/values.yaml", parent),
            ("lib/Chart.yaml", "name: lib"),
            ("lib/values.yaml", &own),
        ];
        Scene::new(&folder("app", &json!({"helm": helm})), &files).target("helmvalues:/lib/values.yaml")
    };
    let wrote = "lib/values.yaml | -tag: 1.0.0 | +tag: 2.0.0";
    scene("image: {tag: other}", json!({})).writes(wrote);
    scene("", json!({})).annotate("web.helm.image-tag", "image.tag").writes(wrote);
    scene("api: {image: {tag: 1.0.0}}", json!({})).fails("masked", "app/values.yaml");
    scene("", json!({"parameters": [{"name": "api.image.tag", "value": "1.0.0"}]})).fails("masked", "`api.image.tag`");
    scene("global: {tag: 1.0.0}", json!({}))
        .annotate("web.helm.image-tag", "global.tag")
        .fails("masked", "app/values.yaml");
    scene("api: {up: false}", json!({})).fails("no-effect", "lib/values.yaml");
}

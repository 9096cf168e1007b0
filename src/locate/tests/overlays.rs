//! What a Kustomize source's resources and patches decide: new entries, the target `manifests`, and the proof.

mod trials;

use super::manifests::{MOVED, pod, web};
use super::*;
use crate::model::Proof;

const ENTRY: &str = "images: [{name: reg.example/web, newTag: 1.0.0}]\n";

/// An overlay on a base with one Pod. `own` and `base` are added to their kustomizations.
fn overlay(own: &str, base: &str, image: &str, more: &[(&str, &str)]) -> Scene {
    let (own, base) = (format!("resources: [../base]\n{own}"), format!("resources: [pod.yaml]\n{base}"));
    let files = [("app/kustomization.yaml", &*own), ("base/kustomization.yaml", &base), ("base/pod.yaml", &pod(image))];
    Scene::new(&folder("app", &json!({})), &[&files, more].concat())
}

fn patch(image: &str) -> String {
    format!("patches:\n- patch: '[{{op: replace, path: /spec/containers/0/image, value: \"{image}\"}}]'\n")
}

#[test]
fn a_new_entry_needs_a_name_that_the_resources_use() {
    let added = format!("app/kustomization.yaml | +images: | +- name: {WEB} | +newTag: 2.0.0");
    let new = |own: &str, base: &str, image: &str| overlay(own, base, image, &[]).target("kustomization");
    new("", "", WEB).writes(&added);
    new(&patch(WEB), "", "placeholder").writes(&added);
    new("", "images: [{name: 'place.*', newName: reg.example/web}]\n", "placeholder").writes(&added);
    new("", "helmCharts: [{name: c}]\n", "placeholder").writes(&added);
    new("", "transformers: [t.yaml]\n", "placeholder").writes(&added);
    new("", "", "placeholder").fails("no-effect", "uses the name `reg.example/web`");
    new("", "", WEB).annotate("web.kustomize.image-name", "app").fails("no-effect", "uses the name `app`");
    new(&patch(WEB), "", "placeholder").target("kustomization:../base").fails("no-effect", "base/kustomization.yaml");
    for method in ["git", "argocd"] {
        overlay("", "", "placeholder", &[]).annotate("write-back-method", method).fails("no-effect", "uses the name");
    }
    new("", "", "docker.io/redis:1")
        .annotate("image-list", "redis")
        .live(&["docker.io/library/redis:1"])
        .writes("app/kustomization.yaml | +images: | +- name: docker.io/redis | +newTag: 2.0.0");
}

#[test]
fn a_component_uses_names_too_also_one_that_the_application_adds() {
    let component =
        [("extra/kustomization.yaml", "kind: Component\nresources: [p.yaml]\n"), ("extra/p.yaml", &*pod(WEB))];
    assert_eq!(overlay("components: [../extra]\n", "", "db", &component).binding().places.len(), 1);
    for settings in [json!({"components": ["../extra"]}), json!({"patches": [{"patch": pod(WEB)}]})] {
        let scene = overlay("", "", "db", &component).with(&json!({"spec": {"source": {"kustomize": settings}}}));
        assert_eq!(scene.binding().places.len(), 1);
    }
}

#[test]
fn resources_are_written_unless_kustomize_would_undo_it() {
    let ours = format!("{WEB}:1.0.0");
    let base = |own: &str, image: &str| overlay(own, "", image, &[]).target("manifests:../base");
    base("", &ours).writes(&format!("base/pod.yaml | {MOVED}"));
    assert_eq!(base("", &ours).binding().proof, Proof::Live);
    assert_eq!(base("transformers: [t.yaml]\n", &ours).binding().proof, Proof::Layers);
    base("images: [{name: app, newName: reg.example/web}]\n", "app:1.0.0")
        .writes("base/pod.yaml | -- image: app:1.0.0 | +- image: app:2.0.0");
    base(ENTRY, &ours).fails("masked", "app/kustomization.yaml");
    base("images: [{name: '.*', newTag: 1.0.0}]\n", &ours).fails("masked", "`.*`");
    base("", &ours)
        .with(&json!({"spec": {"source": {"kustomize": {"images": [ours]}}}}))
        .fails("masked", "`kustomize.images`");
    base(&patch(&ours), &ours).fails("masked", "an inline patch");
    base("", &ours).target("manifests").fails("no-effect", "name a base");
    overlay("patches: [{path: p.yaml}]\n", "", &format!("{WEB}:0.1.0"), &[("app/p.yaml", &web("1.0.0"))])
        .target("manifests")
        .writes(&format!("app/p.yaml | {MOVED}"));
}

#[test]
fn an_entry_is_proved_by_what_runs_only_if_nothing_else_could_give_that() {
    let (ours, pinned) = (format!("{WEB}:1.0.0"), format!("{WEB}:1.0.0@{}", new_digest()));
    let component = [("extra/kustomization.yaml", &*format!("kind: Component\n{ENTRY}"))];
    let own = |more: &str| overlay(&format!("{ENTRY}{more}"), "", WEB, &component).target("kustomization");
    let base = |own: &str| overlay(own, ENTRY, WEB, &[]).target("kustomization:../base");
    let replaces = |field: &str| format!("replacements: [{{targets: [{{fieldPaths: ['{field}']}}]}}]\n");
    let overridden =
        |text: &str| own("").target("").with(&json!({"spec": {"source": {"kustomize": {"images": [text]}}}}));
    let scenes = [
        (own(""), Proof::Live),
        (own(&patch(&ours)), Proof::Live),
        (own(&replaces("metadata.name")), Proof::Live),
        (own("helmCharts: [{name: c}]\n"), Proof::Live),
        (own("").live(&[]), Proof::Layers),
        (own("").live(&[&pinned]), Proof::Layers),
        (own("").live(&[&ours, "reg.example/web:0.9.0"]), Proof::Layers),
        (own(&replaces("spec.containers.0.image")), Proof::Layers),
        (own("transformers: [t.yaml]\n"), Proof::Layers),
        (own("components: [../extra]\n"), Proof::Layers),
        (base(""), Proof::Live),
        (base(&patch("db:1")), Proof::Live),
        (base(&patch(&ours)), Proof::Layers),
        (base("images: [{name: 'reg.*'}]\n"), Proof::Layers),
        (base("").target("kustomization"), Proof::Layers),
        (
            overlay("images: [{name: app, newName: reg.example/web, newTag: 1.0.0}]\n", "", &ours, &[])
                .target("kustomization"),
            Proof::Layers,
        ),
        (overridden(&ours), Proof::Live),
        (overridden("reg.example/web=*:*"), Proof::Layers),
        (overridden("db:1"), Proof::Layers),
    ];
    for (row, (scene, wanted)) in scenes.iter().enumerate() {
        assert_eq!(scene.binding().proof, *wanted, "row {row}");
    }
}

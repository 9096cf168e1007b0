//! Plain manifests: in a directory source, beside other sources, and named as a values file.

use super::*;
use crate::model::Proof;

pub fn pod(image: &str) -> String {
    format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: p}}\nspec:\n  containers:\n  - image: {image}\n")
}

pub fn web(tag: &str) -> String {
    pod(&format!("{WEB}:{tag}"))
}

fn runner(spec: &str) -> String {
    format!("apiVersion: example.com/v1\nkind: Runner\nmetadata: {{name: r}}\nspec: {spec}\n")
}

fn plain(files: &[(&str, &str)]) -> Scene {
    Scene::new(&folder("app", &json!({})), files)
}

fn one(text: &str) -> Scene {
    plain(&[("app/a.yaml", text)])
}

fn files(scene: &Scene) -> String {
    scene.binding().files().map(RepoPath::as_str).collect::<Vec<_>>().join(" ")
}

fn keys(scene: &Scene) -> String {
    scene.binding().places.iter().map(|place| place.label.as_str()).collect::<Vec<_>>().join(" ")
}

pub const MOVED: &str = "-- image: reg.example/web:1.0.0 | +- image: reg.example/web:2.0.0";

#[test]
fn the_files_are_those_that_argo_cd_reads() {
    let (pod, skipped) = (web("1.0.0"), format!("# +argocd:skip-file-rendering\n{}", web("0.1.0")));
    let all = [
        ("app/.hidden.yml", &*pod),
        ("app/a.yaml", &pod),
        ("app/b.YAML", &pod),
        ("app/link.yaml", "-> ../outside/c.txt"),
        ("app/linked", "-> ../outside"),
        ("app/missing.yaml", "-> nothing"),
        ("app/same.yaml", "-> a.yaml"),
        ("app/skipped.yaml", &skipped),
        ("app/sub/d.yaml", &pod),
        ("app/template.yaml", "{{ if }}: ]"),
        ("app/values.yaml", "image: reg.example/web:0.1.0\n"),
        ("outside/c.txt", &pod),
        ("outside/e.yaml", &pod),
    ];
    for (directory, wanted) in [
        (json!({}), "app/.hidden.yml app/a.yaml outside/c.txt"),
        (json!({"recurse": true}), "app/.hidden.yml app/a.yaml outside/c.txt app/sub/d.yaml"),
        (json!({"recurse": true, "include": "**/*.yaml"}), "app/sub/d.yaml"),
        (json!({"recurse": true, "include": "*d.yaml"}), "app/sub/d.yaml"),
        (json!({"recurse": true, "include": "{*.yml,sub/*}", "exclude": "sub/d.yaml"}), "app/.hidden.yml"),
        (json!({"include": "a.yaml", "exclude": "[a"}), "app/a.yaml"),
        (json!({"include": "b.*", "disableExtensionFilter": true}), "app/b.YAML"),
    ] {
        assert_eq!(files(&Scene::new(&folder("app", &json!({"directory": directory})), &all)), wanted, "{directory}");
    }
    let settings = ("app/.argocd-source.yaml", "directory: {recurse: true}\n");
    assert_eq!(files(&plain(&[settings, ("app/sub/d.yaml", &pod)])), "app/sub/d.yaml");
}

#[test]
fn only_image_fields_are_references() {
    let object = |kind: &str, body: &str| {
        format!("---\napiVersion: v1\nkind: {kind}\n{body}\n").replace('@', "reg.example/web:0.1.0")
    };
    let text = [
        web("1.0.0"),
        object("ConfigMap", "data: {image: '@'}"),
        object("Secret", "stringData: {image: '@'}"),
        object("CustomResourceDefinition", "spec: {default: {image: '@'}}"),
        object(
            "Job",
            "metadata: {annotations: {image: '@'}}\nspec: {env: {image: '@'}, args: ['@']}\nstatus: {image: '@'}",
        ),
        object("Policy", "spec: {pattern: {image: 'reg.example/web:*'}}"),
        object(
            "PodList",
            "items:\n- {apiVersion: v1, kind: ConfigMap, data: {image: '@'}}\n- {image: reg.example/web:1.0.0}",
        ),
        "---\n".to_owned(),
    ];
    assert_eq!(keys(&one(&text.concat())), "spec.containers[0].image items[1].image");
}

#[test]
fn a_tag_beside_the_name_is_set_where_it_is() {
    for (spec, wanted) in [
        ("{image: reg.example/web, tag: 1.0.0}", "spec.tag"),
        ("{image: reg.example/web, version: 1.0.0}", "spec.version"),
        ("{repository: reg.example, image: web, version: 1.0.0}", "spec.version"),
        ("{image: {registry: reg.example, repository: web, tag: 1.0.0}}", "spec.image.tag"),
        ("{image: {reference: 'reg.example/web:1.0.0'}}", "spec.image.reference"),
        ("{image: 'reg.example/web:1.0.0', version: 1.0.0}", "spec.image"),
    ] {
        assert_eq!(keys(&one(&runner(spec))), wanted);
    }
    one(&runner("{image: 'reg.example/web:1.0.0', version: 1.0.0}")).warns("`spec.version` in app/a.yaml is left");
    one(&runner("{image: reg.example/web, version: 7}")).fails("unclear-key", "nothing shows");
    one(&runner("{image: {repository: reg.example/web}}")).fails("unclear-key", "no key is added");
}

#[test]
fn references_move_together_or_not_at_all() {
    let two = |other: &str| plain(&[("app/a.yaml", &web("1.0.0")), ("app/b.yaml", other)]);
    two(&web("1.0.0")).writes(&format!("app/a.yaml | {MOVED} | app/b.yaml | {MOVED}"));
    two(&pod(WEB)).fails("unclear-key", "app/b.yaml has latest");
    two(&web("${TAG}")).fails("unclear-key", "no tag that can be replaced");
    two(&web("0.9.0")).target("manifests:a.yaml").writes(&format!("app/a.yaml | {MOVED}"));
    two(&web("0.9.0")).target("manifests:/other").fails("no-effect", "under `/other`");
    one(&pod(WEB)).writes(&format!("app/a.yaml | -- image: {WEB} | +- image: {WEB}:2.0.0"));
}

#[test]
fn holds_pins_and_aliases_work_as_elsewhere() {
    let held = format!("{}---\n{}", web("1.0.0"), web("1.0.0 # tagwright: hold"));
    assert!(one(&held).binding().hold().is_some());
    let (old, new) = (Digest::of(b"old"), new_digest());
    one(&web(&format!("1.0.0@{old}")))
        .writes(&format!("app/a.yaml | -- image: {WEB}:1.0.0@{old} | +- image: {WEB}:2.0.0@{new}"));
    let shared = runner("\n  a: &a\n    image: &i reg.example/web:1.0.0\n  b: {image: *i}\n  c: {<<: *a, name: c}");
    one(&shared).writes(&format!("app/a.yaml | -image: &i {WEB}:1.0.0 | +image: &i {WEB}:2.0.0"));
    one(&runner("{<<: {image: 'reg.example/web:1.0.0'}}")).fails("edit-refused", "no key is added");
}

#[test]
fn what_cannot_be_edited_is_named() {
    let broken = format!("{}  ]", pod("db:1"));
    plain(&[("app/a.yaml", &web("1.0.0")), ("app/b.yaml", &broken)]).fails("cannot-render", "app/b.yaml");
    one(&format!("{}---\nnote: x\n", web("1.0.0"))).fails("cannot-render", "document 2");
    let jsonnet = ("app/main.jsonnet", "{image: 'reg.example/web:' + tag}");
    plain(&[jsonnet]).fails("no-effect", "Jsonnet has no place to edit");
    plain(&[jsonnet, ("app/a.yaml", &web("1.0.0"))]).warns("Jsonnet has no place to edit");
    one(&pod("db:1")).fails("no-effect", "at an `image` key");
    one(&pod("db:1")).live(&[]).writes("not used");
    for live in [&[][..], &["reg.example/web:1.0.0"]] {
        one(&web("1.0.0")).live(live).annotate("write-back-method", "argocd").fails("no-effect", "method: git");
    }
    let huge = "#".repeat(17 << 20);
    plain(&[("app/a.jsonnet", &huge), ("app/b.jsonnet", &huge)]).fails("cannot-render", "more than 32 MiB");
}

#[test]
fn the_proof_is_live_if_the_references_are_what_runs() {
    let proof = |text: &str, live: &[&str]| one(text).live(live).binding().proof;
    assert_eq!(proof(&web("1.0.0"), &["reg.example/web:1.0.0"]), Proof::Live);
    assert_eq!(proof(&pod(WEB), &[WEB]), Proof::Live);
    assert_eq!(proof(&web("1.0.0"), &["reg.example/web:1.0.0", "reg.example/web:0.9.0"]), Proof::Layers);
    assert_eq!(proof(&web("1.0.0"), &[]), Proof::Layers);
}

#[test]
fn a_directory_beside_a_chart_takes_only_an_image_that_is_not_the_charts() {
    let beside = |values: &str, manifest: &str| {
        let sources =
            json!([chart(&json!({"valueFiles": ["$values/v.yaml"]})), reference(), folder("app", &json!({}))]);
        Scene::new(&sources, &[("v.yaml", values), ("app/a.yaml", manifest)])
    };
    let (ours, broken) = (web("1.0.0"), |image: &str| format!("{}  ]", pod(image)));
    assert_eq!(files(&beside(&values("1.0.0"), &ours)), "v.yaml");
    assert_eq!(files(&beside(&values("1.0.0"), &broken(WEB))), "v.yaml");
    assert_eq!(files(&beside("image: {tag: 1.0.0}\n", &ours)), "v.yaml");
    assert_eq!(files(&beside("replicas: 2\n", &broken("db:1"))), "v.yaml");
    assert_eq!(files(&beside("replicas: 2\n", &ours).annotate("web.helm.image-tag", "web.tag")), "v.yaml");
    assert_eq!(files(&beside("replicas: 2\n", &ours)), "app/a.yaml");
    assert_eq!(files(&beside("image: {repository: db, tag: 1.0.0}\n", &ours)), "app/a.yaml");
    assert_eq!(files(&beside(&values("1.0.0"), &ours).annotate("web.source", "2")), "app/a.yaml");
    beside("replicas: 2\n", &broken(WEB)).fails("cannot-render", "app/a.yaml");
}

#[test]
fn two_directories_move_together_only_in_one_branch() {
    let all = [("a/a.yaml", &*web("1.0.0")), ("b/b.yaml", &*web("1.0.0"))];
    let two = |more: Value| Scene::new(&json!([folder("a", &json!({})), folder("b", &more)]), &all);
    assert_eq!(files(&two(json!({}))), "a/a.yaml b/b.yaml");
    two(json!({"targetRevision": "next"})).fails("unclear-source", "web.source");
}

#[test]
fn a_manifest_that_is_named_as_a_values_file_gets_no_key() {
    let named = |text: &str| one(text).target("helmvalues:a.yaml");
    let both = format!(
        "{}    env: [{{value: 'reg.example/web:1.0.0'}}]\n---\n{}",
        web("1.0.0"),
        runner("{image: 'reg.example/web:1.0.0', imageName: 'reg.example/web:1.0.0'}")
    );
    assert_eq!(keys(&named(&both)), "spec.containers[0].image spec.image spec.imageName");
    assert_eq!(keys(&named(&web("1.0.0")).annotate("web.helm.image-tag", "image.tag")), "spec.containers[0].image");
    assert_eq!(
        keys(&named(&runner("{release: 1.0.0}")).annotate("web.helm.image-tag", "spec.release")),
        "spec.release"
    );
    assert_eq!(keys(&named(&runner("{imageName: 'reg.example/web:1.0.0'}"))), "spec.imageName");
    named(&pod("placeholder")).fails("no-effect", "no key is added");
    named(&pod("placeholder")).annotate("web.helm.image-tag", "spec.tag").fails("no-effect", "no key is added");
    plain(&[("app/sub/a.yaml", &web("1.0.0"))]).target("helmvalues:sub/a.yaml").fails("no-effect", "passes over");
}

#[test]
fn check_knows_the_target() {
    let faults = |scene: Scene| {
        let tracked = scene.tracked();
        let faults = lint_rule(tracked.app.as_ref().unwrap(), tracked.entries()[0].rule.as_ref().unwrap());
        faults.iter().map(|(key, problem)| format!("{key} {}", problem.code)).collect::<Vec<_>>().concat()
    };
    let directory = || Scene::new(&folder("app", &json!({"directory": {"recurse": true}})), &[]);
    assert_eq!(faults(directory().target("manifests:sub")), "");
    assert_eq!(faults(directory().target("manifests:../../x")), "write-back-target not-permitted");
    assert_eq!(faults(directory().annotate("write-back-method", "argocd")), "write-back-method no-effect");
    assert_eq!(faults(through_ref(&[("v.yaml", "")]).target("manifests")), "write-back-target no-effect");
}

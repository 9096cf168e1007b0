//! Charts' defaults as layers, when a chart is asked for, and what is left to the default key.

use super::*;
use crate::model::Proof;

const API: &str = "reg.example/api";
const OTHER: &str = "image:\n  repository: reg.example/api\n  tag: 7.0.0\n";

fn under(key: &str, text: &str) -> String {
    format!("{key}:\n  {}\n", text.trim_end().replace('\n', "\n  "))
}

fn chart_yaml(name: &str, dependencies: &Value) -> String {
    json!({"name": name, "version": "1.0.0", "appVersion": "1.0.0", "dependencies": dependencies}).to_string()
}

/// The chart `service` with these defaults, under the user's `v.yaml`.
fn remote(defaults: &str, own: &str) -> Scene {
    through_ref(&[("v.yaml", own)])
        .serving("service", &[("Chart.yaml", &chart_yaml("service", &json!([]))), ("values.yaml", defaults)])
}

/// A chart in git with these dependencies and defaults. The chart repository has `db`, whose defaults name the image.
fn umbrella(dependencies: &Value, defaults: &str, more: &[(&str, &str)]) -> Scene {
    let own = [("app/Chart.yaml", &*chart_yaml("app", dependencies)), ("app/values.yaml", defaults)];
    Scene::new(&folder("app", &json!({})), &[&own, more].concat())
        .target("helmvalues")
        .serving("db", &[("Chart.yaml", &chart_yaml("db", &json!([]))), ("values.yaml", &values("1.0.0"))])
}

fn db(more: &Value) -> Value {
    let mut dependency = json!({"name": "db", "version": "1.x", "repository": "https://charts.example"});
    json_patch::merge(&mut dependency, more);
    dependency
}

#[track_caller]
fn keys(scene: &Scene) -> String {
    scene.binding().places.iter().map(|place| place.label.as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_charts_defaults_give_the_key_and_the_users_file_takes_the_tag() {
    let scene = remote(&format!("{OTHER}{}", under("worker", &values("1.0.0"))), "x: 1\n");
    scene.writes("v.yaml | +worker: | +image: | +tag: 2.0.0");
    assert_eq!(scene.binding().proof, Proof::Layers);
    assert_eq!(keys(&scene.clone().target("helmvalues:v.yaml")), "worker.image.tag");
    assert!(scene.annotate("write-back-method", "argocd").outcome().contains("name: worker.image.tag"));
}

#[test]
fn keys_are_found_in_the_shapes_of_public_charts() {
    for (defaults, wanted) in [
        ("a: {registry: reg.example, repository: web, tag: 1.0.0}", "a.tag"),
        ("{global: {imageRegistry: reg.example}, a: {registry: docker.io, repository: web, tag: 1.0.0}}", "a.tag"),
        ("{global: {image: {registry: reg.example}}, a: {image: {name: web, tag: ''}}}", "a.image.tag"),
        ("{a: {image: {repository: reg.example, name: web, tag: 1.0.0}}}", "a.image.tag"),
        ("{a: {image: reg.example/web, version: 1.0.0}}", "a.version"),
        ("{image: other, imageTag: '3', proxyImage: reg.example/web, proxyImageTag: 1.0.0}", "proxyImageTag"),
        ("a: {repository: reg.example/web, tag: '{{ .Chart.AppVersion }}'}", "a.tag"),
    ] {
        assert_eq!(keys(&remote(defaults, "")), wanted);
    }
    let pinned = format!("{}  digest: sha256:{}\n", values("1.0.0"), "0".repeat(64));
    let scene = remote(&pinned, &values("1.0.0")).live(&[&format!("{WEB}:1.0.0@sha256:{}", "0".repeat(64))]);
    assert_eq!(keys(&scene), "image.tag image.digest");
    let doubt = |scene: Scene, runs: &str| scene.live(&[&format!("{WEB}:{runs}")]).binding().doubt.is_some();
    assert!(doubt(remote(&values("1.0.0"), ""), "v1.0.0") && doubt(remote(&values("''"), ""), "1.0.0-slim"));
    assert!(!doubt(remote(&values("''"), ""), "v1.0.0"));
    let switched_off = format!("cloud: {{enabled: false, image: {{repository: {WEB}, tag: latest}}}}");
    assert_eq!(keys(&remote(&switched_off, "")), "image.tag");
    remote(&format!("side:\n- image: {WEB}:1.0.0\n"), "").fails("no-effect", "copy the list `side`");
}

#[test]
fn an_empty_tag_is_a_global_one_or_the_app_version() {
    let current = |scene: Scene| scene.binding().current.to_string();
    let empty = remote(&values("''"), "");
    assert_eq!(current(empty.clone().live(&[])), "1.0.0");
    assert_eq!(current(empty.clone().live(&["reg.example/web:v1.0.0"])), "v1.0.0");
    assert_eq!(current(empty.clone().live(&["reg.example/web:0.9.0"])), "1.0.0");
    assert_eq!(current(empty.live(&["reg.example/web:0.9.0", "api:1.0.0"])), "0.9.0");
    assert_eq!(current(remote(&values("''"), "global: {image: {tag: 1.5.0}}").live(&[])), "1.5.0");
    assert_eq!(current(remote(&values("0.5.0"), "image: {tag: null}").live(&[])), "1.0.0");
}

#[test]
fn of_several_defaults_those_move_that_give_what_runs_or_what_the_user_set() {
    let defaults = [("a", "1.0.0"), ("b", "1.0.0"), ("c", "0.3.0")].map(|(key, tag)| under(key, &values(tag))).concat();
    assert_eq!(keys(&remote(&defaults, "")), "a.image.tag b.image.tag");
    assert_eq!(keys(&remote(&defaults, "a: {image: {tag: 1.5.0}}")), "a.image.tag");
    let written = format!("{}b: {{image: {{tag: 1.5.0}}}}\n", under("a", &values("1.5.0")));
    assert_eq!(keys(&remote(&defaults, &written)), "a.image.tag b.image.tag");
    remote(&defaults, "").live(&["reg.example/web:1.0.0", "reg.example/web:0.3.0"]).fails("unclear-key", "disagree");
}

#[test]
fn a_values_file_in_the_archive_is_a_layer_that_is_never_written() {
    let scene = |entries: Value| {
        Scene::new(&json!([chart(&json!({"valueFiles": entries})), reference()]), &[("v.yaml", &values("1.0.0"))])
            .serving("service", &[("prod.yaml", &values("1.0.0"))])
    };
    scene(json!(["prod.yaml", "$values/v.yaml"])).writes("v.yaml | -tag: 1.0.0 | +tag: 2.0.0");
    scene(json!(["$values/v.yaml", "prod.yaml"])).fails("masked", "the chart's prod.yaml");
}

#[test]
fn a_subchart_is_read_from_wherever_argo_cd_takes_it() {
    let (yaml, defaults) = (chart_yaml("db", &json!([])), under("own", &values("1.0.0")));
    let aliased = json!([db(&json!({"alias": "main"}))]);
    assert_eq!(keys(&umbrella(&aliased, "", &[])), "main.image.tag");
    let vendored = [("app/charts/x/Chart.yaml", &*yaml), ("app/charts/x/values.yaml", &defaults)];
    umbrella(&aliased, "", &vendored).writes("app/values.yaml | +main: | +own: | +image: | +tag: 2.0.0");
    assert_eq!(keys(&umbrella(&json!([]), "", &vendored)), "db.own.image.tag");
    // A vendored chart of another version wins, and loses the alias.
    let newer = json!([db(&json!({"alias": "main", "version": "2.0.0"}))]);
    assert_eq!(keys(&umbrella(&newer, "", &vendored)), "db.own.image.tag");
    let local = json!([db(&json!({"repository": "file://../db"}))]);
    assert_eq!(
        keys(&umbrella(&local, "", &[("db/Chart.yaml", &yaml), ("db/values.yaml", &defaults)])),
        "db.own.image.tag"
    );
    let nested = [
        ("app/charts/m/Chart.yaml", &*chart_yaml("mid", &json!([]))),
        ("app/charts/m/requirements.yaml", &json!({"dependencies": aliased}).to_string()),
        ("app/charts/m/charts/db/Chart.yaml", &yaml),
        ("app/charts/m/charts/db/values.yaml", &defaults),
    ];
    assert_eq!(keys(&umbrella(&json!([]), "", &nested)), "mid.main.own.image.tag");
    let lock = json!({"dependencies": [db(&json!({"version": "1.0.0"}))]}).to_string();
    assert_eq!(umbrella(&aliased, "", &[("app/Chart.lock", &lock)]).charts_asked_for(), ["db 1.0.0"]);
    assert_eq!(umbrella(&aliased, "", &[]).charts_asked_for(), ["db 1.x"]);
    umbrella(&json!([]), "", &[("app/charts/self", "-> ..")]).fails("cannot-render", "nest more than");
    umbrella(&json!([]), "", &[("app/charts/db-1.0.0.tgz", "junk")]).fails("cannot-render", "db-1.0.0.tgz");
}

#[test]
fn conditions_and_tags_say_which_subcharts_count() {
    let both =
        json!([db(&json!({"alias": "a"})), db(&json!({"alias": "b", "condition": "b.use,b.also", "tags": ["t"]}))]);
    for (defaults, wanted) in [
        ("", "a.image.tag b.image.tag"),
        ("b: {use: false}", "a.image.tag"),
        ("b: {use: 'false'}", "a.image.tag b.image.tag"),
        ("b: {also: false}", "a.image.tag"),
        ("tags: {t: false}", "a.image.tag"),
        ("{tags: {t: false}, b: {use: true}}", "a.image.tag b.image.tag"),
        ("a:", "a.image.tag b.image.tag"),
    ] {
        assert_eq!(keys(&umbrella(&both, defaults, &[])), wanted, "{defaults}");
    }
    let off = umbrella(&json!([db(&json!({"condition": "db.use"}))]), "db: {use: false}", &[]);
    assert!(off.charts_asked_for().is_empty());
}

#[test]
fn global_goes_down_and_imports_go_up() {
    let with = |dependency: Value, defaults: &str, child: &str| {
        umbrella(&json!([db(&dependency)]), defaults, &[])
            .serving("db", &[("Chart.yaml", &chart_yaml("db", &json!([]))), ("values.yaml", child)])
    };
    let global = under("global", &values("1.0.0"));
    assert_eq!(keys(&with(json!({}), "", &global)), "db.global.image.tag");
    assert_eq!(keys(&with(json!({}), "global: {image: {tag: 1.0.0}}", &global)), "global.image.tag");
    let copy = json!({"import-values": [{"child": "image", "parent": "job.image"}]});
    assert_eq!(keys(&with(copy, "", &values("1.0.0"))), "db.image.tag job.image.tag");
    let exported = under("exports", &under("data", &values("1.0.0")));
    assert!(keys(&with(json!({"import-values": ["data"]}), "", &exported)).ends_with(" image.tag"));
}

#[test]
fn a_chart_is_asked_for_only_when_it_decides_something() {
    let usual = remote(OTHER, &values("1.0.0"));
    let annotated = remote(OTHER, "a: {tag: 1.0.0}").annotate("web.helm.image-tag", "a.tag");
    for scene in [usual, annotated.live(&["reg.example/web:1.0.0", "reg.example/api:7.0.0"])] {
        assert!(scene.charts_asked_for().is_empty());
        assert_eq!(scene.binding().proof, Proof::Live);
    }
    assert!(remote(OTHER, "").live(&["reg.example/api:7.0.0"]).charts_asked_for().is_empty());
    assert!(umbrella(&json!([db(&json!({}))]), &values("''"), &[]).charts_asked_for().is_empty());
}

#[test]
fn a_chart_that_fails_fails_only_what_depends_on_it() {
    let broken = |own: &str| through_ref(&[("v.yaml", own)]).serving("service", &[]);
    broken("image: {tag: 1.0.0}").fails("registry", "is down");
    broken(&values("1.0.0")).writes("v.yaml | -tag: 1.0.0 | +tag: 2.0.0");
    broken("").annotate("web.helm.image-tag", "a.tag").writes("v.yaml | +a: | +tag: 2.0.0");
    let two = json!([db(&json!({})), db(&json!({"name": "cache"}))]);
    assert_eq!(keys(&umbrella(&two, "", &[]).serving("cache", &[])), "db.image.tag");
}

#[test]
fn the_default_key_needs_an_image_that_is_alone_and_unnamed() {
    remote(OTHER, "image: {tag: 1.0.0}").fails("unclear-key", "belongs to reg.example/api");
    remote(&format!("job: {{image: {WEB}}}"), "").fails("unclear-key", "`job.image`");
    let two = through_ref(&[("v.yaml", "")]).annotate("image-list", &format!("web={WEB}, api={API}"));
    two.writes("v.yaml | +image: | +tag: 2.0.0");
    let both_live = two.live(&["reg.example/web:1.0.0", "reg.example/api:7.0.0"]);
    both_live.fails("unclear-key", "that of reg.example/api");
    both_live.annotate("api.helm.image-tag", "api.tag").writes("v.yaml | +image: | +tag: 2.0.0");
}

#[test]
fn an_annotated_key_beside_another_listed_or_live_image_is_refused() {
    let text = format!("{OTHER}  webTag: 1.0.0\n{}", under("worker", &values("1.0.0")));
    let scene = through_ref(&[("v.yaml", &text)]).annotate("web.helm.image-tag", "image.tag");
    assert_eq!(scene.binding().named_at.as_deref(), Some("worker.image.tag"));
    scene.clone().annotate("image-list", &format!("web={WEB}, {API}")).fails("unclear-key", "`worker.image.tag`");
    let live = scene.live(&["reg.example/web:1.0.0", "reg.example/api:7.0.0"]);
    live.fails("unclear-key", "`worker.image.tag`");
    assert_eq!(keys(&live.clone().annotate("web.helm.image-tag", "image.webTag")), "image.webTag");
    assert_eq!(keys(&live.annotate("web.helm.image-name", "image.repository")), "image.tag image.repository");
}

#[test]
fn a_chart_that_is_listed_as_an_image_gets_no_default_key() {
    let forced = |scene: Scene| scene.live(&["x:1"]).annotate("force-update", "true");
    for source in [
        json!({"repoURL": "reg.example", "chart": "web"}),
        json!({"repoURL": "oci://reg.example/web", "chart": null, "path": "."}),
    ] {
        let mut scene = forced(through_ref(&[("v.yaml", "")]));
        json_patch::merge(&mut scene.app["spec"]["sources"][0], &source);
        scene.fails("unclear-key", "`chart-list`");
        scene.annotate("web.helm.image-tag", "v").writes("v.yaml | +v: 2.0.0");
    }
    forced(umbrella(&json!([{"name": "web", "version": "1.0.0", "repository": "oci://reg.example"}]), "", &[]))
        .fails("unclear-key", "`chart-list`");
}

#[test]
fn the_proof_is_live_only_where_the_place_gives_all_that_runs() {
    let scene = through_ref(&[("a.yaml", &values("1.0.0")), ("b.yaml", "")]);
    assert_eq!(scene.binding().proof, Proof::Live);
    for other in [
        scene.clone().target("helmvalues:b.yaml"),
        scene.clone().annotate("write-back-method", "argocd"),
        scene.clone().live(&["reg.example/web:1.0.0", "reg.example/web:0.9.0"]),
        scene.clone().live(&[&format!("{WEB}:1.0.0@{}", new_digest())]),
        scene.clone().live(&[]),
        through_ref(&[("a.yaml", "image: {tag: 1.0.0}")]),
    ] {
        assert_eq!(other.binding().proof, Proof::Layers);
    }
    let elsewhere = scene.annotate("git-repository", "https://elsewhere.example/x").target("helmvalues:/a.yaml");
    assert_eq!(elsewhere.binding().proof, Proof::None);
}

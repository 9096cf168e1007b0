use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;

use super::*;
use crate::decide::{Action, Intent, Located, decide};
use crate::locate::Notes;
use crate::locate::tests::{Scene, chart, folder, through_ref, values};
use crate::model::Code;
use crate::rules::Subject;
use crate::select::{Decision, Wait};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// What the scene's image is to become: a tag, or `held`.
pub fn intent(scene: &Scene, wanted: &str) -> Intent {
    let binding = scene.binding();
    let decision = match wanted {
        "held" => Decision::Wait(Wait::Unsigned),
        tag if tag == binding.current.to_string() => Decision::Stay,
        tag => Decision::Move(tag.parse().unwrap()),
    };
    let subject = Subject { tracked: scene.tracked(), position: Some(0), matched: None };
    let located = Located { subject, binding: Ok(Some(Arc::new(binding))), notes: Notes::default() };
    decide(located, Decision::because(decision, ""), None, NOW)
}

/// An Application that wants nothing has no intent.
fn agreed(scenes: &[(Scene, &str)]) -> Agreed {
    let everyone: Vec<_> = scenes.iter().map(|(scene, _)| scene.tracked()).collect();
    let asking = scenes.iter().filter(|(_, wanted)| !wanted.is_empty());
    let intents: Vec<_> = asking.map(|(scene, wanted)| intent(scene, wanted)).collect();
    let neighbours = Neighbours::of(
        &intents,
        &intents[0].lane().unwrap(),
        &PlaceIndex::new(&everyone, "argocd", Arc::default()),
        None,
    );
    neighbours.judge(intents, Vec::new(), NOW)
}

/// The objection to each.
fn verdicts(intents: &[Intent]) -> Vec<String> {
    let verdict = |intent: &Intent| match intent.action() {
        Action::Fail => format!("failed {}", intent.code()),
        Action::Hold if intent.code() != Code::Unsigned => format!("held {}", intent.code()),
        _ => "ok".to_owned(),
    };
    intents.iter().map(verdict).collect()
}

fn judged(scenes: &[(Scene, &str)]) -> Vec<String> {
    verdicts(agreed(scenes).intents())
}

fn named(name: &str, scene: &Scene) -> Scene {
    scene.clone().with(&json!({"metadata": {"name": name}}))
}

fn unannotated(scene: &Scene) -> Scene {
    named("other", scene).with(&json!({"metadata": {"annotations": null}}))
}

#[test]
fn a_shared_place_is_written_only_if_all_its_rules_agree() {
    let scene = through_ref(&[("common.yaml", &values("1.0.0"))]);
    let pair = |first, second| judged(&[(named("a", &scene), first), (named("b", &scene), second)]);
    assert_eq!(pair("2.0.0", "2.0.0"), ["ok", "ok"]);
    assert_eq!(pair("2.0.0", "3.0.0"), ["failed conflict", "failed conflict"]);
    assert_eq!(pair("2.0.0", "1.0.0"), ["failed conflict", "failed conflict"]);
    assert_eq!(pair("2.0.0", "held"), ["held conflict", "ok"]);
}

#[test]
fn links_and_aliases_make_one_place() {
    let text = "a: &t 1.0.0\nb: *t\n";
    let mut linked = through_ref(&[("link.yaml", "-> v.yaml")]).annotate("web.helm.image-tag", "b");
    linked.files.insert("v.yaml".into(), text.into());
    let direct = through_ref(&[("v.yaml", text)]).annotate("web.helm.image-tag", "a");
    assert_eq!(judged(&[(direct, "2.0.0"), (named("b", &linked), "3.0.0")]), ["failed conflict", "failed conflict"]);
}

#[test]
fn a_reader_that_did_not_ask_is_protected_unless_the_file_is_named_within_one_project() {
    let scene = through_ref(&[("common.yaml", &values("1.0.0"))]);
    let explicit = scene.clone().target("helmvalues:/common.yaml");
    let elsewhere = unannotated(&scene).with(&json!({"spec": {"project": "other"}}));
    assert_eq!(judged(&[(scene.clone(), "2.0.0"), (unannotated(&scene), "")]), ["failed shared"]);
    assert_eq!(judged(&[(explicit.clone(), "2.0.0"), (unannotated(&scene), "")]), ["ok"]);
    assert_eq!(judged(&[(explicit, "2.0.0"), (elsewhere, "")]), ["failed shared"]);
}

#[test]
fn a_reader_whose_own_layer_wins_is_not_changed_unless_through_an_alias() {
    for (common, wanted) in [(values("1.0.0"), "ok"), (values("&t 1.0.0") + "label: *t\n", "failed shared")] {
        let reader = through_ref(&[("common.yaml", &common), ("own.yaml", "image: {tag: 0.5.0}\n")]);
        let writer = Scene { files: reader.files.clone(), ..through_ref(&[("common.yaml", &common)]) };
        assert_eq!(judged(&[(writer, "2.0.0"), (unannotated(&reader), "")]), [wanted]);
    }
}

#[test]
fn a_reader_that_tracks_the_image_elsewhere_must_agree() {
    let scene = through_ref(&[("common.yaml", &values("1.0.0"))]);
    let patched = named("b", &scene).annotate("write-back-method", "argocd");
    assert_eq!(judged(&[(scene.clone(), "2.0.0"), (patched.clone(), "2.0.0")])[0], "ok");
    assert_eq!(judged(&[(scene, "2.0.0"), (patched, "1.0.0")])[0], "failed conflict");
}

fn pod() -> String {
    "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - image: reg.example/web:1.0.0\n".to_owned()
}

#[test]
fn a_named_file_has_readers_under_every_type_of_source() {
    let (pod, values) = (pod(), values("1.0.0"));
    let kustomization = ("shop/kustomization.yaml", "helmCharts:\n- name: service\n  valuesFile: v.yaml\n");
    for (settings, files) in [
        (json!({"plugin": {}}), vec![("shop/v.yaml", &*values)]),
        (json!({}), vec![("shop/v.yaml", &*pod)]),
        (json!({"directory": {"recurse": true}}), vec![("shop/v.yaml", &*pod)]),
        (json!({}), vec![("shop/v.yaml", &*values), kustomization]),
    ] {
        let scene = Scene::new(&folder("shop", &settings), &files).target("helmvalues:v.yaml");
        let paused = named("other", &scene).annotate("paused", "true");
        assert_eq!(judged(&[(scene.clone(), "2.0.0"), (paused, "")]), ["held conflict"], "{files:?}");
        let elsewhere = unannotated(&scene).with(&json!({"spec": {"project": "other"}}));
        // Without a rule, nothing says what a plugin reads.
        let wanted = if settings["plugin"].is_null() { "failed shared" } else { "ok" };
        assert_eq!(judged(&[(scene, "2.0.0"), (elsewhere, "")]), [wanted], "{files:?}");
    }
}

#[test]
fn a_directory_source_reads_only_the_manifests_that_argo_cd_lists() {
    let writer =
        Scene::new(&folder("all/shop", &json!({})), &[("all/shop/pod.yaml", &pod())]).target("helmvalues:pod.yaml");
    for (path, directory, wanted) in [
        ("all", json!({"recurse": true}), "failed shared"),
        (".", json!({"recurse": true, "include": "{all/*,x}"}), "failed shared"),
        ("all", json!({"recurse": false}), "ok"),
        ("all", json!({"recurse": true, "exclude": "shop/*"}), "ok"),
        ("all", json!({"recurse": true, "include": "*.json"}), "ok"),
        ("al", json!({"recurse": true}), "ok"),
    ] {
        let reader = Scene::new(&folder(path, &json!({"directory": directory})), &[]);
        let reader = unannotated(&reader).with(&json!({"spec": {"project": "other"}}));
        assert_eq!(judged(&[(writer.clone(), "2.0.0"), (reader, "")]), [wanted], "{path} {directory}");
    }
}

#[test]
fn a_parent_does_not_object_to_an_edit_of_its_childs_manifest() {
    let mut child = Scene::new(&chart(&json!({"valuesObject": {"image": {"tag": "1.0.0"}}})), &[]);
    child.files.insert("apps/shop.json".into(), child.app.to_string());
    let child = child.target("application:apps/shop.json").annotate("git-repository", "https://git.example/config.git");
    let parent =
        unannotated(&Scene::new(&folder("apps", &json!({})), &[])).with(&json!({"spec": {"project": "other"}}));
    assert_eq!(judged(&[(child, "2.0.0"), (parent, "")]), ["ok"]);
}

#[test]
fn an_update_that_waits_for_anothers_window_knows_when_that_opens() {
    let scene = through_ref(&[("common.yaml", &values("1.0.0"))]);
    let closed = named("other", &scene).annotate("update-window", "0 9 * * *");
    for wanted in ["", "1.0.0", "2.0.0"] {
        let first = agreed(&[(scene.clone(), "2.0.0"), (closed.clone(), wanted)]).into_intents().remove(0);
        assert_eq!(first.finish().result.ready_at.unwrap().to_string(), "1970-01-01T09:00:00Z", "{wanted}");
    }
}

#[test]
fn rules_that_agree_on_a_place_share_one_edit() {
    let scene = through_ref(&[("common.yaml", &values("1.0.0"))]);
    let approved = agreed(&[(named("a", &scene), "2.0.0"), (named("b", &scene), "2.0.0")]).approve_files(false);
    assert_eq!(verdicts(approved.intents()), ["ok", "ok"]);
    assert_eq!(approved.edits().iter().map(|edit| edit.files.len()).collect::<Vec<_>>(), [1, 0]);
}

#[test]
fn a_refused_edit_leaves_no_trace_in_the_edits_of_others() {
    let text = "base: &base {tag: 1.0.0}\nbad:\n  tag: 0.9.0\n  <<: *base\ngood: 1.0.0\n";
    let at = |name: &str, key: &str| {
        named(name, &through_ref(&[("v.yaml", text)])).target("helmvalues:/v.yaml").annotate("web.helm.image-tag", key)
    };
    let intents = vec![intent(&at("a", "bad.tag"), "2.0.0"), intent(&at("b", "good"), "2.0.0")];
    let neighbours =
        Neighbours::of(&intents, &intents[0].lane().unwrap(), &PlaceIndex::new(&[], "argocd", Arc::default()), None);
    let approved = neighbours.judge(intents, Vec::new(), NOW).approve_files(false);
    assert_eq!(verdicts(approved.intents()), ["failed edit-refused", "ok"]);
    assert_eq!(approved.edits()[0].files[0].1.bytes().unwrap().unwrap(), text.replace("good: 1", "good: 2").as_bytes());
}

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::*;
use crate::model::ANNOTATION_PREFIX;
use crate::rules::{Resource, TrackedApp};

fn app(name: &str, keys: &[&str]) -> TrackedApp {
    let value = |key: &str| if key == "image-list" { "web=acme/web" } else { "true" };
    let annotations: Value = keys.iter().map(|key| (format!("{ANNOTATION_PREFIX}{key}"), value(key))).collect();
    let object = json!({"metadata": {"name": name, "labels": {"tier": "web"}, "annotations": annotations}});
    TrackedApp::from_json(&object.to_string(), "team").unwrap()
}

fn reference(pattern: &str) -> Value {
    json!({"namePattern": pattern, "images": [{"alias": "web", "imageName": "acme/web"}]})
}

fn resource(spec: &Value) -> Vec<Arc<Resource>> {
    let object = json!({"metadata": {"name": "all"}, "spec": spec});
    vec![Arc::new(Resource::from_json(&object.to_string(), "team").unwrap())]
}

fn selecting(references: &[Value]) -> Vec<Arc<Resource>> {
    resource(&json!({"applicationRefs": references}))
}

/// An Application named `foreign` is another shard's.
fn survey<'a>(everyone: &'a [Arc<TrackedApp>], resources: &'a [Arc<Resource>]) -> Survey<'a> {
    static WATCHED: LazyLock<[Option<String>; 2]> = LazyLock::new(|| [Some("team".into()), Some("empty".into())]);
    Survey { everyone, resources, namespaces: &*WATCHED, is_in_scope: &|tracked| &*tracked.id.name != "foreign" }
}

fn said(found: &[Idle]) -> Vec<String> {
    found.iter().map(|idle| format!("{:?} {}", idle.kind, idle.problem)).collect()
}

fn under_resources(apps: &[TrackedApp], resources: &[Arc<Resource>]) -> Vec<String> {
    let everyone: Vec<_> = apps.iter().map(|tracked| Arc::new(tracked.under(resources))).collect();
    said(&survey(&everyone, resources).under_resources(&[]))
}

fn under_annotations(tracked: TrackedApp, resources: &[Arc<Resource>]) -> Vec<String> {
    said(&survey(&[Arc::new(tracked)], resources).under_annotations())
}

#[track_caller]
fn assert_say(found: &[String], wanted: &[&str]) {
    let all_fit = found.iter().zip(wanted).all(|(found, wanted)| found.contains(wanted));
    assert!(found.len() == wanted.len() && all_fit, "{found:#?}");
}

#[test]
fn a_reference_that_selects_nothing_is_told_why() {
    let mut labelled = reference("s*");
    labelled["labelSelectors"] = json!({"matchLabels": {"tier": "db"}});
    let annotated = json!({"namePattern": "sho?", "useAnnotations": true});
    let resources = selecting(&[reference("shopp-*"), labelled, annotated, reference("*"), reference("shop")]);
    assert_say(
        &under_resources(&[app("shop", &[])], &resources),
        &[
            "`shopp-*` in this ImageUpdater selects no Application: none in the namespace team has such a name",
            "has the labels",
            "none that it matches has an `image-list`",
            "`*` in this ImageUpdater selects no Application: other references take all",
        ],
    );
}

#[test]
fn a_resource_that_selects_nothing_is_told_why() {
    for (spec, wanted) in [
        (json!({"applicationRefs": []}), &["no `applicationRefs`"][..]),
        (json!({"namespace": "empty", "applicationRefs": [reference("*")]}), &["none in the namespace empty"]),
        (
            json!({"namespace": "far", "applicationRefs": [reference("*")]}),
            &[
                "UnwatchedNamespace this ImageUpdater is for the namespace far, which is not watched; give `--watch-namespaces=team,empty,far`",
            ],
        ),
        (json!({"applicationRefs": [reference("[")]}), &[]),
    ] {
        assert_say(&under_resources(&[app("shop", &[])], &resource(&spec)), wanted);
    }
}

#[test]
fn another_shards_application_counts_as_selected_and_is_not_spoken_of() {
    assert_say(&under_resources(&[app("foreign", &["image-list"])], &selecting(&[reference("foreign")])), &[]);
    assert_say(&under_annotations(app("foreign", &["force-update"]), &[]), &[]);
}

#[test]
fn annotations_that_resources_pass_over_are_named() {
    let resources = selecting(&[reference("shop"), json!({"namePattern": "blog", "useAnnotations": true})]);
    let found = |name: &str, keys: &[&str]| {
        under_resources(&[app(name, keys), app("shop", &[]), app("blog", &["image-list"])], &resources)
    };
    assert_say(&found("shop", &["min-age", "web.pin-digest", "paused"]), &[]);
    assert_say(&found("shop", &["force-update", "image-list", "paused"]), &["`image-list`, `force-update` have no"]);
    assert_say(&found("wiki", &["image-list"]), &["its `image-list` is passed over"]);
    assert_say(&found("wiki", &["min-age"]), &["NoImages no ImageUpdater selects it"]);
    assert_say(&found("wiki", &["paused"]), &[]);
}

#[test]
fn with_no_resource_one_warning_stands_for_all_lists() {
    let apps = [app("blog", &["image-list"]), app("shop", &["image-list"])];
    assert_say(
        &under_resources(&apps, &[]),
        &["none was found in team, empty, so the `image-list` of team/blog and 1 more"],
    );
    assert_say(&under_resources(&[], &[]), &["NoResources"]);
}

#[test]
fn settings_need_a_list_unless_they_protect_or_refine() {
    for (keys, wanted) in [
        (&[][..], &[][..]),
        (&["paused", "update-window", "update-window-timezone"], &[]),
        (&["image-list", "force-update"], &[]),
        (
            &["paused", "web.force-update"],
            &["no `image-list`, so nothing is updated and the annotation `web.force-update`"],
        ),
        (&["image-lst"], &["no `image-list`", "did you mean `image-list`?"]),
        (&["a.paused", "b.paused", "c.paused", "d.paused"], &["`c.paused` and 1 more have no effect"]),
    ] {
        assert_say(&under_annotations(app("shop", keys), &[]), wanted);
    }
    assert_say(&under_annotations(app("shop", &["min-age"]), &selecting(&[reference("*")])), &["ResourcePassedOver"]);
}

#[test]
fn resources_of_other_namespaces_are_named_whether_or_not_the_watched_ones_have_any() {
    let far = |namespace| Arc::new(Resource::from_json(r#"{"metadata": {"name": "all"}}"#, namespace).unwrap());
    let (own, wanted) = (selecting(&[reference("*")]), "of the namespace far and of 1 more are passed over");
    let everyone = [Arc::new(app("shop", &[]).under(&own))];
    let visible = [far("near"), far("far"), far("far"), own[0].clone()];
    assert_say(&said(&survey(&everyone, &own).under_resources(&visible)), &[wanted]);
    assert_say(&said(&survey(&[], &[]).under_resources(&visible)), &[wanted]);
    assert_say(&said(&survey(&everyone, &own).under_resources(&own)), &[]);
}

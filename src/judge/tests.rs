use crate::model::{Outcome, Version};
use serde_json::json;

use super::*;
use crate::locate::tests::{Scene, through_ref, values};

/// Each Application's wish is a tag, `held`, or nothing if it has no rules. Gives the objection to each.
fn judged(scenes: &[(Scene, &str)]) -> Vec<String> {
    let everyone: Vec<_> = scenes.iter().map(|(scene, _)| scene.tracked()).collect();
    let asking = || scenes.iter().zip(&everyone).filter(|((_, wish), _)| !wish.is_empty());
    let bindings: Vec<_> =
        asking().map(|((scene, wish), tracked)| (scene.binding(), wish.parse::<Version>().unwrap(), tracked)).collect();
    let claims: Vec<_> = bindings
        .iter()
        .map(|(binding, wish, tracked)| {
            let stance = match wish {
                _ if wish.to_string() == "held" => Stance::Blocks(Outcome::Held),
                _ if *wish == binding.current => Stance::Keeps(wish),
                _ => Stance::Moves(wish),
            };
            Claim { tracked, listed: &tracked.images()[0], binding: Some(binding), stance }
        })
        .collect();
    let files = bindings.iter().flat_map(|(binding, ..)| binding.files()).collect();
    let readers = Readers::of(&files, bindings[0].0.checkout.as_ref().unwrap(), &everyone, "argocd");
    let verdict = |objection: Option<super::conflicts::Objection>| {
        objection.map_or_else(|| "ok".into(), |it| format!("{} {}", it.outcome, it.problem.code))
    };
    objections(&claims, Some(&readers), jiff::Timestamp::UNIX_EPOCH).into_iter().map(verdict).collect()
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

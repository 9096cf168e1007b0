use super::*;

const MOVED: &str = "-tag: 1.0.0 | +tag: 2.0.0";

fn in_git(helm: &Value, files: &[(&str, &str)]) -> Scene {
    Scene::new(
        &folder("app", &json!({"helm": helm})),
        &[&[("app/Chart.yaml", ""), ("app/values.yaml", &values("0.1.0"))], files].concat(),
    )
}

#[test]
fn the_last_file_that_sets_the_key_is_written_else_the_one_with_most_of_its_path() {
    let (name, tag) = (format!("image:\n  repository: {WEB}\n"), "image:\n  tag: 1.0.0\n");
    through_ref(&[("a.yaml", &values("0.1.0")), ("b.yaml", tag), ("c.yaml", "image: {x: 1}\n")])
        .writes(&format!("b.yaml | {MOVED}"));
    through_ref(&[("a.yaml", &name), ("b.yaml", "x: 1\n")]).writes("a.yaml | +tag: 2.0.0");
    through_ref(&[("a.yaml", "x: 1\n"), ("b.yaml", "x: 1\n")]).writes("b.yaml | +image: | +tag: 2.0.0");
    assert!(through_ref(&[("a.yaml", &name)]).binding().current_is_live);
}

#[test]
fn value_files_resolve_as_in_argo_cd() {
    let (one, other) = (values("1.0.0"), values("0.5.0"));
    let files = [
        ("app/a.yaml", other.as_str()),
        ("app/e/z.yaml", &other),
        ("app/e/m/shop.yaml", &one),
        ("app/link", "-> e/m"),
        ("app/out.yaml", "-> /etc/x"),
    ];
    let scene = |entries: Value| in_git(&json!({"valueFiles": entries}), &files).target("helmvalues");
    for entries in [
        json!(["a.yaml", "link/$ARGOCD_APP_NAME.yaml"]),
        json!(["e/**/*.yaml"]),
        json!(["e/z.yaml", "/app/./e/m/shop.yaml", "e/*.yaml", "e/z.yaml"]),
        json!(["a.yaml,e/m/shop.yaml"]),
        json!(["../app/e/m/${ARGOCD_APP_NAME}.yaml", "https://values.example/x.yaml"]),
    ] {
        scene(entries).writes(&format!("app/e/m/shop.yaml | {MOVED}"));
    }
    assert!(scene(json!(["a.yaml", "https://values.example/x.yaml"])).binding().unchecked.is_some());
    scene(json!(["gone.yaml"])).fails("cannot-render", "there is no app/gone.yaml");
    scene(json!(["a.yaml, a.yaml"])).fails("cannot-render", "after the comma");
    scene(json!(["../../x.yaml"])).fails("cannot-render", "inside the repository");
    scene(json!(["out.yaml"])).fails("not-permitted", "link that leads out");
}

#[test]
fn a_file_of_the_chart_can_follow_a_ref_file() {
    for entries in [json!(["$values/env.yaml", "own.yaml"]), json!(["$values/env.yaml,own.yaml"])] {
        let files = [("env.yaml", &*values("0.5.0")), ("app/own.yaml", &values("1.0.0"))];
        let sources = json!([folder("app", &json!({"helm": {"valueFiles": entries}})), reference()]);
        Scene::new(&sources, &files).target("helmvalues").writes(&format!("app/own.yaml | {MOVED}"));
    }
}

#[test]
fn a_charts_own_values_are_written_only_without_ref_files() {
    in_git(&json!({"valueFiles": ["a.yaml"]}), &[("app/a.yaml", "")])
        .target("helmvalues")
        .writes("app/values.yaml | -tag: 0.1.0 | +tag: 2.0.0");
    let sources = json!([folder("app", &json!({"helm": {"valueFiles": ["$values/env.yaml"]}})), reference()]);
    Scene::new(&sources, &[("app/values.yaml", &values("1.0.0")), ("env.yaml", "")])
        .target("helmvalues")
        .writes("env.yaml | +image: | +tag: 2.0.0");
}

#[test]
fn a_named_file_must_be_read_and_unmasked() {
    let scene = through_ref(&[("a.yaml", &values("0.1.0")), ("b.yaml", &values("1.0.0"))]);
    for target in ["helmvalues:b.yaml", "helmvalues:/b.yaml", "helmvalues:$values/b.yaml", "b.yaml"] {
        scene.clone().target(target).writes(&format!("b.yaml | {MOVED}"));
    }
    scene.clone().target("helmvalues:a.yaml").fails("masked", "is set by b.yaml");
    scene.clone().target("helmvalues:c.yaml").fails("no-effect", "`/a.yaml`, `/b.yaml`");
    let mut missing = scene.target("helmvalues:b.yaml");
    missing.files.remove("b.yaml");
    missing.writes("b.yaml | +image: | +tag: 2.0.0");
}

#[test]
fn every_stronger_layer_masks_a_file() {
    let parameter = json!([{"name": "image.tag", "value": "1.0.0"}]);
    for (helm, words) in [
        (json!({"values": "image: {tag: 1.0.0}"}), "`values` of the Application"),
        (json!({"valuesObject": {"image": {"tag": null}}}), "`valuesObject`"),
        (json!({"parameters": parameter}), "the parameter `image.tag`"),
    ] {
        let mut scene = in_git(&json!({"releaseName": "x"}), &[]).target("helmvalues");
        scene.app["spec"]["source"]["helm"] = helm;
        scene.fails("masked", words);
    }
    let file = json!({"helm": {"parameters": parameter}}).to_string();
    let overridden = in_git(&json!({"releaseName": "x"}), &[("app/.argocd-source.yaml", &file)]);
    overridden.clone().target("helmvalues").fails("masked", "app/.argocd-source.yaml");
    overridden.annotate("write-back-method", "argocd").fails("masked", "app/.argocd-source.yaml");
}

#[test]
fn keys_are_found_in_the_shapes_that_charts_use() {
    for (text, wanted) in [
        ("a:\n  registry: reg.example\n  repository: web\n  tag: 1.0.0\n", MOVED),
        ("a:\n  name: reg.example/web\n  tag: 1.0.0\n", MOVED),
        ("a:\n  image: reg.example/web\n  imageTag: 1.0.0\n", "-imageTag: 1.0.0 | +imageTag: 2.0.0"),
        ("a:\n  repository: reg.example/web\n", "+tag: 2.0.0"),
        ("l:\n- other:1\n- reg.example/web:1.0.0\n", "-- reg.example/web:1.0.0 | +- reg.example/web:2.0.0"),
        (
            "a:\n  repository: reg.example/web\n  tag: &t 1.0.0\nb:\n  repository: reg.example/web\n  tag: *t\n",
            "-tag: &t 1.0.0 | +tag: &t 2.0.0",
        ),
    ] {
        through_ref(&[("v.yaml", text)]).live(&[]).writes(&format!("v.yaml | {wanted}"));
    }
}

#[test]
fn a_path_alone_names_the_image_only_if_that_is_what_runs() {
    let scene = through_ref(&[("v.yaml", "a:\n  repository: web\n  tag: 1.0.0\n")]);
    scene.writes(&format!("v.yaml | {MOVED}"));
    scene.live(&[]).writes("not used");
}

#[test]
fn an_address_is_not_taken_for_an_image() {
    through_ref(&[("v.yaml", "cache: redis:6379\nname: redis\n")]).annotate("image-list", "redis").writes("not used");
}

#[test]
fn several_places_move_together_or_not_at_all() {
    let text = |tag| format!("{}job: {WEB}:{tag}\n", values("1.0.0"));
    through_ref(&[("v.yaml", &text("1.0.0"))])
        .writes(&format!("v.yaml | -tag: 1.0.0 | -job: {WEB}:1.0.0 | +tag: 2.0.0 | +job: {WEB}:2.0.0"));
    through_ref(&[("v.yaml", &text("0.9.0"))]).fails("unclear-key", "`job` has 0.9.0");
}

#[test]
fn the_default_key_is_not_taken_from_another_image() {
    through_ref(&[("v.yaml", "image:\n  repository: reg.example/api\n  tag: 3.0.0\n")])
        .fails("unclear-key", "belongs to reg.example/api");
    through_ref(&[("v.yaml", "image:\n  tag: 3.0.0\n")])
        .live(&["reg.example/web:1.0.0", "api:3.0.0"])
        .fails("unclear-key", "runs as 3.0.0");
    through_ref(&[("v.yaml", "image:\n  repository: mirror.example/x/web\n  tag: 1.0.0\n")])
        .writes(&format!("v.yaml | {MOVED}"));
    through_ref(&[("v.yaml", &values("'{{ .Chart.AppVersion }}'"))])
        .fails("unclear-key", "no tag that can be replaced");
    through_ref(&[("v.yaml", &values("1.0.0"))])
        .annotate("web.helm.image-tag", "imag.tag")
        .warns("name the image at `image.tag`");
}

#[test]
fn a_digest_beside_the_tag_keeps_its_form() {
    let (old, new) = ("0".repeat(64), new_digest());
    for (key, prefix) in [("digest", "sha256:"), ("sha", "")] {
        let text = format!("{}  {key}: '{prefix}{old}'\n", values("1.0.0"));
        let wanted =
            format!("v.yaml | -tag: 1.0.0 | -{key}: '{prefix}{old}' | +tag: 2.0.0 | +{key}: '{prefix}{}'", new.hex());
        through_ref(&[("v.yaml", &text)]).writes(&wanted);
    }
    through_ref(&[("v.yaml", &format!("{}  digest: ''\n  sha: 1a2b3c4\n", values("1.0.0")))])
        .writes(&format!("v.yaml | {MOVED}"));
    through_ref(&[("v.yaml", &format!("{}  digest: soon\n", values("1.0.0")))]).fails("unclear-key", "`image.digest`");
}

#[test]
fn the_name_is_written_only_to_a_named_key_and_never_doubles_a_host() {
    let named = |text: &str| {
        through_ref(&[("v.yaml", text)])
            .annotate("web.helm.image-name", "i.repository")
            .annotate("web.helm.image-tag", "i.tag")
    };
    named("i:\n  registry: reg.example\n  repository: web\n  tag: 1.0.0\n").writes(&format!("v.yaml | {MOVED}"));
    named("i:\n  registry: reg.example\n  repository: old\n  tag: 1.0.0\n")
        .writes("v.yaml | -repository: old | -tag: 1.0.0 | +repository: web | +tag: 2.0.0");
    named("i:\n  registry: quay.io\n  repository: old\n  tag: 1.0.0\n").fails("unclear-key", "is quay.io");
    through_ref(&[("v.yaml", &values("1.0.0"))])
        .annotate("web.helm.image-name", "dummy")
        .writes(&format!("v.yaml | {MOVED}"));
    let forced = Scene::new(&chart(&json!({"releaseName": "r"})), &[])
        .live(&[])
        .annotate("force-update", "true")
        .annotate("write-back-method", "argocd");
    assert!(forced.outcome().ends_with(&format!("+- name: image.name | +value: {WEB} | +forceString: true")));
}

#[test]
fn a_new_override_list_carries_the_entries_that_it_replaces() {
    let scene = in_git(&json!({"parameters": [{"name": "replicas", "value": "5"}]}), &[]);
    let list = "+helm: | +parameters: | +- name: replicas | +value: \"5\" | +forceString: false | +- name: image.tag | +value: 2.0.0 | +forceString: true";
    scene.writes(&format!("app/.argocd-source-shop.yaml | {list}"));
    scene
        .with(&json!({"metadata": {"namespace": "team"}}))
        .writes(&format!("app/.argocd-source-team_shop.yaml | {list}"));
    let theirs = "helm:\n  Parameters:\n  - name: image.tag\n    value: 1.0.0\n    forcestring: true\n";
    let carried_on = in_git(
        &json!({"parameters": [{"name": "replicas", "value": "5"}]}),
        &[("app/.argocd-source-shop.yaml", theirs)],
    );
    carried_on.writes("app/.argocd-source-shop.yaml | -value: 1.0.0 | +value: 2.0.0");
    carried_on.warns("hides these parameters of the Application: `replicas`");
    carried_on.target("app/.argocd-source-other.yaml").fails("no-effect", "reads the override file");
}

#[test]
fn a_parameter_does_not_wipe_a_list_of_the_chart() {
    let list = format!("side:\n- image: other:1\n- image: {WEB}:1.0.0\n");
    in_git(&json!({"releaseName": "x"}), &[("app/values.yaml", &list)]).fails("no-effect", "whole list `side`");
    assert!(
        in_git(&json!({"valueFiles": ["a.yaml"]}), &[("app/values.yaml", ""), ("app/a.yaml", &list)])
            .outcome()
            .contains("side[1].image")
    );
}

#[test]
fn the_source_is_the_one_that_names_the_image() {
    let sources = json!([
        chart(&json!({"valueFiles": ["$values/a.yaml"]})),
        chart(&json!({"valueFiles": ["$values/b.yaml"]})),
        reference()
    ]);
    let one = values("1.0.0");
    Scene::new(&sources, &[("a.yaml", "x: 1\n"), ("b.yaml", &one)]).writes(&format!("b.yaml | {MOVED}"));
    let both = Scene::new(&sources, &[("a.yaml", &one), ("b.yaml", &one)]);
    both.fails("unclear-source", "web.source");
    both.clone().annotate("web.source", "0").writes(&format!("a.yaml | {MOVED}"));
    both.annotate("web.source", "2").fails("invalid-annotation", "no source that renders");
}

#[test]
fn a_type_comes_from_the_spec_then_a_status_that_fits_then_the_files() {
    let plain = json!([folder("a", &json!({})), reference()]);
    let scene = Scene::new(&plain, &[("a/Chart.yaml", ""), ("a/values.yaml", &values("1.0.0"))])
        .annotate("write-back-method", "argocd");
    assert!(scene.outcome().contains("name: image.tag"));
    for types in [json!(["Plugin", ""]), json!(["Plugin"])] {
        scene.clone().with(&json!({"status": {"sourceTypes": types}})).fails("no-effect", "plugin.image-tag");
    }
    let stale = json!({"status": {"sourceTypes": ["Plugin", ""], "sync": {"comparedTo": {"sources": [reference()]}}}});
    scene.with(&stale).fails("no-effect", "plugin.image-tag");
}

#[test]
fn branches_and_repositories_are_those_of_the_file() {
    let scene = through_ref(&[("v.yaml", &values("1.0.0"))]);
    let at = |revision: &str| {
        let mut scene = scene.clone();
        scene.app["spec"]["sources"][1]["targetRevision"] = revision.into();
        scene
    };
    at("v1").fails("pinned-revision", "`v1`");
    let binding = at("v1").annotate("git-branch", "next").binding();
    assert!(binding.target().branch.as_deref() == Some("next") && binding.tracked.is_some());
    let over_ssh =
        at("HEAD").annotate("git-repository", "git@git.example:config").annotate("git-branch", "main").binding();
    assert!(
        over_ssh.target().repository.as_deref() == Some("git@git.example:config")
            && over_ssh.tracked.is_none()
            && over_ssh.unchecked.is_none()
    );
    assert!(
        scene
            .annotate("git-repository", "https://elsewhere.example/x")
            .target("helmvalues:/v.yaml")
            .binding()
            .unchecked
            .is_some()
    );
    Scene::new(&chart(&json!({})), &[]).fails("no-effect", "no values file in git");
}

#[test]
fn a_chart_and_its_values_stay_at_one_commit() {
    let at = |revision: &str| {
        let sources = json!([
            folder("app", &json!({"targetRevision": revision, "helm": {"valueFiles": ["$values/v.yaml"]}})),
            reference()
        ]);
        Scene::new(&sources, &[("app/Chart.yaml", ""), ("v.yaml", &values("1.0.0"))]).target("helmvalues")
    };
    at("HEAD").writes(&format!("v.yaml | {MOVED}"));
    at("at-main").fails("would-split", "after a push");
    at("v1").fails("cannot-render", "different commits");
}

#[test]
fn a_file_outside_manifest_generate_paths_is_warned_of() {
    let with = |paths: &str| {
        through_ref(&[("env/v.yaml", &values("1.0.0"))])
            .with(&json!({"metadata": {"annotations": {"argocd.argoproj.io/manifest-generate-paths": paths}}}))
    };
    with("/charts").warns("add `/env/v.yaml`");
    for paths in ["/charts;/env", "/env/*.yaml", "."] {
        let (scene, mut notes) = (with(paths), Notes::default());
        assert!(scene.locate(&scene.tracked(), 0, &mut notes).is_ok() && notes.warnings.is_empty(), "{paths}");
    }
}

#[test]
fn a_hydrator_is_written_on_its_dry_side() {
    let hydrated = json!({"spec": {"sourceHydrator": {"drySource": folder("dry", &json!({})), "syncSource": {"path": "app"}}}, "status": {"sourceType": "Directory"}});
    let scene = in_git(&json!({}), &[("dry/Chart.yaml", ""), ("dry/values.yaml", &values("1.0.0"))]).with(&hydrated);
    scene.target("helmvalues").writes(&format!("dry/values.yaml | {MOVED}"));
}

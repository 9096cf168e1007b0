//! Kustomize, plugins, and an Application's own manifest in git.

use super::*;

fn kustomize(images: &str, overrides: &[&str], more: &[(&str, &str)]) -> Scene {
    let own = format!("resources: [../base]\n{images}");
    // What a remote base holds is not known, so any name may be in use.
    let base = "resources: ['https://git.example/base.git']\n";
    let files = [&[("app/kustomization.yaml", own.as_str()), ("base/kustomization.yaml", base)], more].concat();
    let block = if overrides.is_empty() { json!({}) } else { json!({"kustomize": {"images": overrides}}) };
    Scene::new(&folder("app", &block), &files)
}

const RENAMED: &str = "images:\n- name: app\n  newName: reg.example/web\n  newTag: 1.0.0\n";

#[test]
fn a_kustomization_gets_its_last_entry_changed_or_a_new_one() {
    let written = |images: &str| kustomize(images, &[], &[]).target("kustomization");
    written(RENAMED).writes("app/kustomization.yaml | -newTag: 1.0.0 | +newTag: 2.0.0");
    written("").writes(&format!("app/kustomization.yaml | +images: | +- name: {WEB} | +newTag: 2.0.0"));
    written("")
        .annotate("web.kustomize.image-name", "app")
        .writes(&format!("app/kustomization.yaml | +images: | +- name: app | +newTag: 2.0.0 | +newName: {WEB}"));
    written(&format!("{RENAMED}- name: {WEB}\n  newTag: 1.5.0\n"))
        .writes("app/kustomization.yaml | -newTag: 1.5.0 | +newTag: 2.0.0");
    let old = Digest::of(b"old");
    written(&format!("{RENAMED}  digest: {old}\n")).writes(&format!(
        "app/kustomization.yaml | -newTag: 1.0.0 | -digest: {old} | +newTag: 2.0.0 | +digest: {}",
        new_digest()
    ));
    written(&format!("images:\n- name: {WEB}\n  newName: reg.example/api\n")).fails("unclear-key", "another image");
    written("")
        .annotate("image-list", "redis")
        .live(&["docker.io/library/redis:1"])
        .writes("app/kustomization.yaml | +images: | +- name: docker.io/library/redis | +newTag: 2.0.0");
}

#[test]
fn a_base_is_a_layer_and_may_be_the_target() {
    let own = format!("resources: [pod.yaml]\n{RENAMED}");
    let base = [("base/kustomization.yaml", own.as_str()), ("base/pod.yaml", "spec: {containers: [{image: app}]}")];
    assert_eq!(kustomize("", &[], &base).live(&[]).binding().current.to_string(), "1.0.0");
    kustomize("", &[], &base)
        .target("kustomization")
        .writes(&format!("app/kustomization.yaml | +images: | +- name: {WEB} | +newTag: 2.0.0"));
    kustomize("", &[], &base)
        .target("kustomization:../base")
        .writes("base/kustomization.yaml | -newTag: 1.0.0 | +newTag: 2.0.0");
    kustomize(&format!("images:\n- name: {WEB}\n  newTag: 1.1.0\n"), &[], &base)
        .target("kustomization:/base")
        .fails("masked", "app/kustomization.yaml");
    kustomize("", &[], &[("other/kustomization.yaml", RENAMED)])
        .target("kustomization:/other")
        .fails("no-effect", "builds on a kustomization in `/other`");
    kustomize(RENAMED, &["app=*:1.1.0"], &[])
        .target("kustomization")
        .fails("masked", "`kustomize.images` of the Application");
}

#[test]
fn an_override_keeps_a_committed_new_name_and_survives_the_sorting() {
    let patched =
        |images: &str, overrides: &[&str]| kustomize(images, overrides, &[]).annotate("write-back-method", "argocd");
    patched(RENAMED, &[]).writes(&format!("spec | +kustomize: | +images: | +- app={WEB}:2.0.0"));
    patched("", &["db:1", "reg.example/web:1.0.0"]).writes(&format!("spec | -- {WEB}:1.0.0 | +- {WEB}:2.0.0"));
    // `zz` sorts after the name that it becomes, so an override of that name would be applied too early.
    let chain = format!("{}- name: {WEB}\n  newTag: 1.5.0\n", RENAMED.replace("app", "zz"));
    patched(&chain, &[]).writes(&format!("spec | +kustomize: | +images: | +- zz={WEB}:2.0.0"));
    patched("images:\n- name: zz\n  newName: db\n- name: db\n  newTag: '5'\n", &[])
        .fails("no-effect", "chain of renames");
    kustomize("", &["db:1"], &[])
        .writes(&format!("app/.argocd-source-shop.yaml | +kustomize: | +images: | +- db:1 | +- {WEB}:2.0.0"));
}

#[test]
fn a_plugin_gets_only_what_is_named() {
    let plugin = |env: Value| {
        Scene::new(
            &json!([folder("app", &json!({"plugin": {"env": env}})), reference()]),
            &[("app/v.yaml", &values("1.0.0"))],
        )
    };
    let scene = plugin(json!([{"name": "IMAGE", "value": "reg.example/web:1.0.0"}]));
    scene.fails("no-effect", "web.plugin.image-tag");
    scene
        .clone()
        .annotate("write-back-method", "argocd")
        .annotate("web.plugin.image-spec", "IMAGE")
        .writes(&format!("spec | -value: {WEB}:1.0.0 | +value: {WEB}:2.0.0"));
    scene.clone().target("helmvalues:v.yaml").writes("app/v.yaml | -tag: 1.0.0 | +tag: 2.0.0");
    assert!(scene.target("helmvalues:v.yaml").binding().unchecked.is_some());
    plugin(json!([{"name": "VALUES", "value": "-f $values/v.yaml"}]))
        .fails("no-effect", "gives a plugin no files of a `$ref`");
}

#[test]
fn a_named_file_that_kustomize_does_not_read_is_refused() {
    let file = [("app/v.yaml", &*values("1.0.0"))];
    kustomize("helmCharts: [{name: c, valuesFile: v.yaml}]\n", &[], &file)
        .target("helmvalues:v.yaml")
        .writes("app/v.yaml | -tag: 1.0.0 | +tag: 2.0.0");
    kustomize("", &[], &[file[0], ("base/kustomization.yaml", "resources: []\n")])
        .target("helmvalues:v.yaml")
        .fails("no-effect", "reads the values file");
}

#[test]
fn the_manifest_in_git_is_the_truth_for_an_app_of_apps() {
    let child = |helm: Value| {
        let scene = Scene::new(&chart(&json!({"releaseName": "stale"})), &[])
            .annotate("git-repository", REPO)
            .target("application:apps.yaml");
        let manifest = json!({"kind": "Application", "metadata": {"name": "shop"}, "spec": {"source": chart(&helm)}});
        let text = format!("kind: Namespace\n---\n{}", yaml::Value::from(&manifest).to_text());
        Scene { files: [("apps.yaml".into(), text)].into(), ..scene }
    };
    child(json!({"valuesObject": {"image": {"tag": "1.5.0"}}})).writes("apps.yaml | -tag: 1.5.0 | +tag: 2.0.0");
    child(json!({"values": "image:\n  tag: 1.5.0\n"}))
        .writes(r#"apps.yaml | -values: "image:\n  tag: 1.5.0\n" | +values: "image:\n  tag: 2.0.0\n""#);
    child(json!({"valuesObject": {"image": {"tag": "1"}}, "parameters": [{"name": "image.tag", "value": "1.5.0"}]}))
        .writes("apps.yaml | -value: 1.5.0 | +value: 2.0.0");
    child(json!({"releaseName": "x"}))
        .writes("apps.yaml | +parameters: | +- name: image.tag | +value: 2.0.0 | +forceString: true");
    child(json!({}))
        .with(&json!({"metadata": {"name": "cart"}}))
        .fails("no-effect", "no Application named argocd/cart");
}

#[test]
fn mistakes_in_the_spec_are_found_without_any_file() {
    let entry = |entry: &str| json!([chart(&json!({"valueFiles": [entry]})), reference()]);
    for (sources, words) in [
        (entry("/v.yaml"), "write `$values/v.yaml`"),
        (entry("\\$values/v.yaml"), "backslash"),
        (entry("$vals/v.yaml"), "use `$values`"),
        (entry("$ARGOCD_APP_NAME.yaml"), "start the entry with `./`"),
        (entry("$values/../v.yaml"), "inside"),
        (entry("$values/a.yaml,$values/b.yaml"), "comma"),
        (json!([chart(&json!({})), reference(), reference()]), "two sources have the ref"),
        (json!([{"repoURL": "$chart", "plugin": {}}]), "no `path`, `chart` or `ref`"),
        (folder("a", &json!({"helm": {"version": "v3"}, "kustomize": {"version": "v5"}})), "both Helm and Kustomize"),
    ] {
        let scene = Scene::new(&sources, &[("a.yaml", "")]);
        let faults = lint(scene.tracked().app.as_ref().unwrap());
        assert!(faults.len() == 1 && faults[0].1.to_string().contains(words), "{faults:?}");
        scene.fails("cannot-render", words);
    }
}

#[test]
fn no_message_shows_the_password_of_a_url() {
    const URL: &str = "https://user:hunter2@files.example/v.yaml";
    let files = [("app/Chart.yaml", ""), ("app/a.yaml", "")];
    let mut scenes = Vec::new();
    for form in
        ["a.yaml,URL", "a.yaml, URL", " URL", "/URL", "\\$values/URL", "$other/URL", "$values/../URL", "$values/URL["]
    {
        let helm = json!({"valueFiles": [form.replace("URL", URL)]});
        scenes.push(Scene::new(&json!([folder("app", &json!({"helm": helm})), reference()]), &files));
    }
    let plain = || Scene::new(&folder("app", &json!({})), &files);
    for form in ["helmvalues:URL", "helmvalues:../../URL", "kustomization:URL"] {
        scenes.push(plain().target(&form.replace("URL", URL)));
    }
    scenes.push(plain().annotate("web.source", URL));
    scenes.push(through_ref(&[("v.yaml", &format!("image:\n  repository: {URL}\n"))]));
    for scene in scenes {
        let tracked = scene.tracked();
        let (app, rule) = (tracked.app.as_ref().unwrap(), tracked.entries()[0].rule.as_ref().unwrap());
        let outcome = scene.outcome();
        let all = format!("{outcome} {:?} {:?}", lint(app), lint_rule(app, rule));
        assert!(outcome.contains("[hidden]") && !all.contains("hunter2"), "{all}");
    }
}

#[test]
fn rules_with_the_same_git_settings_share_one_reading() {
    let text = format!("{}job:\n  repository: reg.example/job\n  tag: 3.0.0\n", values("1.0.0"));
    let scene = through_ref(&[("v.yaml", &text)])
        .annotate("image-list", &format!("web={WEB},job=reg.example/job,own={WEB}"))
        .annotate("own.write-back-target", "helmvalues:$values/other.yaml");
    let fetches = std::cell::Cell::new(0);
    let supply = |_: &SnapshotAddress| {
        fetches.set(fetches.get() + 1);
        Some(Fetched::Read(Arc::new(Memory { files: scene.files.clone(), revision: "main".into() })))
    };
    let tracked = scene.tracked();
    let rule = |index: usize| tracked.entries()[index].rule.as_ref().unwrap();
    let context = Context {
        argocd_namespace: "argocd",
        entries: tracked.entries(),
        parents: &crate::rules::Parents::default(),
        supply: &supply,
    };
    let work = |sources: &bind::ReadSources<'_>| {
        let current = |index| {
            sources
                .bind(rule(index).for_image().unwrap(), &mut Notes::default())
                .ok()
                .flatten()
                .map(|found| found.current.to_string())
        };
        assert_eq!([current(0), current(1)], [Some("1.0.0".into()), Some("3.0.0".into())]);
        assert_eq!(fetches.get(), 1);
        // Under its own target, which no source reads, the third rule fails.
        assert_eq!(current(2), None);
    };
    bind::with_sources(tracked.app.as_ref().unwrap(), rule(0).git(), &context, work).unwrap();
}

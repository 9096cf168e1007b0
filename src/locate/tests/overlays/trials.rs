//! What Kustomize does before and after the written entry, found from the files and the live images alone.

use super::*;

const OURS: &str = "reg.example/web:1.0.0";
const CHANGED: &str = "app/kustomization.yaml | -newTag: 1.0.0 | +newTag: 2.0.0";
const BLOCK: &str = "images:\n- name: reg.example/web\n  newTag: 1.0.0\n";
const REMOTE: &str = "resources: ['https://git.example/base.git']\n";

/// One Pod with these images, under a kustomization with these fields, which is the target.
fn single(images: &[&str], fields: &str) -> Scene {
    let container = |(index, image)| json!({"name": format!("c{index}"), "image": image});
    let containers: Value = images.iter().enumerate().map(container).collect();
    let metadata = json!({"name": "p", "labels": {"app": "shop"}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": containers}});
    let own = format!("resources: [pod.yaml]\n{fields}");
    let files = [("app/kustomization.yaml", own.as_str()), ("app/pod.yaml", &format!("{pod:#}"))];
    Scene::new(&folder("app", &json!({})), &files).target("kustomization")
}

fn on_remote(fields: &str) -> Scene {
    let own = format!("{REMOTE}{fields}");
    Scene::new(&folder("app", &json!({})), &[("app/kustomization.yaml", &own)]).target("kustomization")
}

fn by_override(scene: Scene) -> Scene {
    scene.target("").annotate("write-back-method", "argocd")
}

/// `target` has the fields of the replacement's one target.
fn replacement(value: &str, target: &str) -> String {
    format!(
        "configMapGenerator: [{{name: c, literals: ['v={value}']}}]\n\
         replacements: [{{source: {{name: c, fieldPath: data.v}}, targets: [{{{target}}}]}}]\n"
    )
}

fn transformer(entry: &str) -> String {
    format!("transformers: ['{{apiVersion: builtin, kind: ImageTagTransformer, imageTag: {{{entry}}}}}']\n")
}

#[test]
fn a_replacement_undoes_a_write_only_where_it_sets_the_tag() {
    let with = |value: &str, target: &str| single(&[WEB, "db:1"], &format!("{BLOCK}{}", replacement(value, target)));
    let first = "fieldPaths: [spec.containers.0.image]";
    for (value, target) in [
        (OURS, format!("select: {{kind: Pod}}, {first}")),
        (OURS, "select: {labelSelector: app=shop}, fieldPaths: ['spec.containers.[name=c0].image']".into()),
        ("1.0.0", format!("select: {{name: p}}, {first}, options: {{delimiter: ':', index: 1}}")),
    ] {
        with(value, &target).fails("no-effect", "a replacement of app/kustomization.yaml is applied after");
        by_override(with(value, &target)).fails("no-effect", "a replacement");
    }
    for (value, target) in [
        (OURS, format!("select: {{kind: Job}}, {first}")),
        (OURS, format!("select: {{kind: Pod}}, reject: [{{name: p}}], {first}")),
        ("db:2", "select: {kind: Pod}, fieldPaths: [spec.containers.1.image]".into()),
        ("mirror.example", format!("select: {{kind: Pod}}, {first}, options: {{delimiter: /}}")),
    ] {
        with(value, &target).writes(CHANGED);
    }
}

#[test]
fn a_replacement_that_hands_the_tag_on_is_obeyed() {
    let copying = |other: &str, options: &str| {
        let source = format!("source: {{kind: Pod, fieldPath: spec.containers.0.image, options: {options}}}");
        let target = format!("select: {{kind: Pod}}, fieldPaths: [spec.containers.1.image], options: {options}");
        single(&[WEB, other], &format!("{BLOCK}replacements: [{{{source}, targets: [{{{target}}}]}}]\n"))
    };
    copying("placeholder", "{}").writes(CHANGED);
    let tied = copying("worker:0", "{delimiter: ':', index: 1}");
    tied.writes(CHANGED);
    tied.warns("from worker:1.0.0 to worker:<new tag>");
}

#[test]
fn a_pin_is_not_written_where_a_replacement_would_cut_it() {
    let cutting = "select: {kind: Pod}, fieldPaths: [spec.containers.1.image], options: {delimiter: ':', index: 1}";
    let scene = single(&[WEB, WEB], &format!("{BLOCK}{}", replacement("1.0.0", cutting)));
    scene.writes(CHANGED);
    let by_digest = scene.clone().annotate("image-list", &format!("web={WEB}:1.0.0"));
    by_digest.annotate("web.update-strategy", "digest").fails("would-break", "with a digest after the tag");
    scene.annotate("web.pin-digest", "true").fails("would-break", "with a digest after the tag");
}

#[test]
fn a_transformer_a_pattern_and_a_suffix_undo_a_write() {
    let with = |more: &str| single(&[WEB], &format!("{BLOCK}{more}"));
    with(&transformer("name: reg.example/web, newTag: 1.0.0")).fails("no-effect", "the transformer for");
    with(&transformer("name: db, newTag: v2")).writes(CHANGED);
    with("- {name: 'reg.example/.*', newTag: 1.0.0}\n").fails("no-effect", "the entry `reg.example/.*`");
    with("- {name: 'other.example/.*', newTag: 1.0.0}\n").writes(CHANGED);
    with("- {name: reg.example/web, tagSuffix: -debug}\n").fails("no-effect", "the entry `reg.example/web`");
    // What a plugin does is left to the render.
    with("transformers: ['{apiVersion: example.com/v1, kind: Sealer}']\n").writes(CHANGED);

    let mut in_folder = with("transformers: [steps]\n");
    let step = "apiVersion: builtin\nkind: ImageTagTransformer\nimageTag: {name: reg.example/web, newTag: 1.0.0}\n";
    in_folder.files.insert("app/steps/kustomization.yaml".into(), "resources: [tag.yaml]\n".into());
    in_folder.files.insert("app/steps/tag.yaml".into(), step.into());
    in_folder.fails("no-effect", "app/steps/tag.yaml");
}

#[test]
fn a_patch_above_a_base_undoes_a_write_unless_another_container_takes_it() {
    let target = "  target: {kind: Pod}\n";
    let base = |own: &str| overlay(own, ENTRY, WEB, &[("app/p.yaml", &web("1.0.0"))]).target("kustomization:../base");
    base(&(patch(OURS) + target)).fails("no-effect", "an inline patch of app/kustomization.yaml");
    base("patchesStrategicMerge: [p.yaml]\n").fails("no-effect", "the patch app/p.yaml");
    base("")
        .with(&json!({"spec": {"source": {"kustomize": {"patches": [{"patch": web("1.0.0")}]}}}}))
        .fails("no-effect", "`kustomize.patches`");
    assert!(base(&(patch(OURS) + "  target: {kind: Job}\n")).outcome().starts_with("base/kustomization.yaml"));

    let mut two = base(&(patch(OURS) + target));
    two.files.insert("base/pod.yaml".into(), format!("{}  - image: {WEB}\n", web("1.0.0")));
    two.warns("a container of Pod p stays at reg.example/web:1.0.0");
}

#[test]
fn the_current_version_is_the_one_that_a_patch_gives_last() {
    let scene = overlay("patches: [{path: p.yaml}]\n", ENTRY, WEB, &[("app/p.yaml", &web("1.5.0"))]);
    assert_eq!(scene.target("kustomization").binding().current.to_string(), "1.5.0");
    assert_eq!(
        single(&["reg.example/web:1.5.0"], "").live(&[]).annotate("force-update", "true").binding().current.to_string(),
        "1.5.0"
    );
}

#[test]
fn a_write_to_manifests_is_tried_out_too() {
    let undoing = replacement(OURS, "select: {kind: Pod}, fieldPaths: [spec.containers.0.image]");
    for target in ["manifests:../base", "helmvalues:../base/pod.yaml"] {
        let with = |own: &str, base: &str| overlay(own, base, OURS, &[]).target(target);
        with(&undoing, "").fails("no-effect", "a replacement");
        with(&transformer("name: reg.example/web, newTag: 1.0.0"), "").fails("no-effect", "the transformer");
        with(&transformer("name: db, newTag: v2"), "").writes(&format!("base/pod.yaml | {MOVED}"));
    }
}

#[test]
fn fields_are_written_as_they_are_spelt_and_in_image_tags() {
    let old = BLOCK.replace("images", "imageTags");
    single(&[WEB], &old).writes(CHANGED);
    single(&[WEB], &format!("{old}{}", BLOCK.replace("1.0.0", "0.9.0"))).writes(CHANGED);
    single(&[WEB], "Images:\n- Name: reg.example/web\n  newtag: 1.0.0\n")
        .writes("app/kustomization.yaml | -newtag: 1.0.0 | +newtag: 2.0.0");
    single(&[WEB], &format!("{BLOCK}  newtag: 0.9.0\n"))
        .writes("app/kustomization.yaml | -newtag: 0.9.0 | +newtag: 2.0.0");
    single(&[WEB], "IMAGES:\n- name: db\n")
        .writes(&format!("app/kustomization.yaml | +- name: {WEB} | +newTag: 2.0.0"));
}

#[test]
fn an_override_changes_no_other_image() {
    let twice = |second: &str| format!("images: [{{name: db, newTag: v15}}, {{name: db, newTag: {second}}}]\n");
    let added = format!("spec | +kustomize: | +images: | +- {WEB}:2.0.0");
    by_override(single(&[WEB, "db"], &twice("v16"))).fails("would-break", "all but the first entry for `db`");
    by_override(on_remote(&twice("v16"))).fails("would-break", "`db`");
    by_override(single(&[WEB, "db"], &twice("v15"))).writes(&added);
    by_override(single(&[WEB], &twice("v16"))).writes(&added);
    by_override(single(&[WEB, "db"], &(twice("v16") + &transformer("name: db, newTag: v17")))).writes(&added);
    by_override(single(&[WEB, "db"], "images: [{name: db, newTag: v15}, {name: 'd.*', newTag: v16}]\n"))
        .fails("would-break", "from db:v16 to db:v15");
}

#[test]
fn a_container_outside_the_range_is_not_moved_along() {
    let (other, in_range) =
        ("reg.example/web:0.9.0", |scene: Scene| scene.annotate("image-list", "web=reg.example/web:>=1"));
    for scene in [single(&[OURS, other], ""), on_remote("").live(&[OURS, other])] {
        in_range(scene.clone()).fails("would-break", "from reg.example/web:0.9.0, which is outside");
        by_override(in_range(scene.clone())).fails("would-break", "0.9.0");
        assert!(scene.outcome().contains("+newTag: 2.0.0"));
    }
    // The one version is the current one, and an old Pod is no container of the source.
    assert!(in_range(single(&[other], "").live(&[other])).outcome().contains("+newTag: 2.0.0"));
    assert!(in_range(single(&[OURS], "").live(&[OURS, other])).outcome().contains("+newTag: 2.0.0"));
    in_range(on_remote(BLOCK).live(&[OURS, other])).writes(CHANGED);
}

#[test]
fn a_tag_does_not_land_on_another_names_entry() {
    let api = "- name: api\n  newName: reg.example/web\n  newTag: 0.9.0\n";
    let in_range = |scene: Scene| scene.annotate("image-list", "web=reg.example/web:>=1");
    let job = |scene: Scene| in_range(scene).annotate("web.kustomize.image-name", "job");
    let added = format!("app/kustomization.yaml | +- name: job | +newTag: 2.0.0 | +newName: {WEB}");
    job(single(&["api", "job"], &format!("images:\n{api}"))).writes(&added);
    job(on_remote(&format!("images:\n{api}"))).writes(&added);
    job(single(&["api"], &format!("images:\n{api}"))).fails("no-effect", "uses the name `job`");
    in_range(single(&["api", WEB], &format!("{BLOCK}{api}"))).writes(CHANGED);
    in_range(single(&["api", OURS], &format!("images:\n{api}"))).fails("would-break", "0.9.0");
    // An entry that acts on nothing is passed over.
    single(&[OURS], &format!("images:\n{api}"))
        .writes(&format!("app/kustomization.yaml | +- name: {WEB} | +newTag: 2.0.0"));
}

#[test]
fn a_given_name_that_an_entry_renames_to_reaches_that_entry() {
    let scene = single(&["app"], "images: [{name: app, newName: reg.example/web}]\n");
    by_override(scene.annotate("web.kustomize.image-name", WEB))
        .writes(&format!("spec | +kustomize: | +images: | +- app={WEB}:2.0.0"));
}

#[test]
fn a_given_name_that_no_container_uses_any_more_still_leads_to_the_image() {
    let scene = overlay("", "images: [{name: app, newName: reg.example/web}]\n", OURS, &[]);
    let scene = scene.annotate("web.kustomize.image-name", "app");
    scene.clone().target("kustomization:../base").fails("no-effect", "would reach no container");
    scene
        .target("kustomization")
        .writes(&format!("app/kustomization.yaml | +images: | +- name: {WEB} | +newTag: 2.0.0"));
}

#[test]
fn a_component_acts_on_the_resources_of_its_parent() {
    let mut scene = single(&[WEB], "components: [../version]\n").target("kustomization:../version");
    scene.files.insert("version/kustomization.yaml".into(), "kind: Component\n".into());
    scene.writes(&format!("version/kustomization.yaml | +images: | +- name: {WEB} | +newTag: 2.0.0"));
}

#[test]
fn a_step_on_a_remote_base_undoes_a_write_unless_another_version_runs() {
    let undoing = replacement(OURS, "select: {kind: Pod}, fieldPaths: [spec.containers.0.image]");
    on_remote(&format!("{BLOCK}{undoing}")).fails("no-effect", "a replacement");
    on_remote(&format!("{BLOCK}{undoing}")).live(&[OURS, "reg.example/web:1.1.0"]).writes(CHANGED);
    on_remote(&format!("{BLOCK}{}", transformer("name: reg.example/web, newTag: 1.0.0")))
        .fails("no-effect", "transformer");
}

#[test]
fn a_pattern_may_act_on_a_name_that_only_a_remote_base_has() {
    let entries = "images:\n- name: db\n  newTag: v1\n- name: place.*\n  newName: reg.example/web\n  newTag: 1.0.0\n";
    on_remote(entries).writes(CHANGED);
}

#[test]
fn later_steps_select_by_the_names_and_labels_that_a_base_gives() {
    let labels = "{apiVersion: builtin, kind: LabelTransformer, labels: {a: b}, fieldSpecs: [{path: metadata/labels}]}";
    let base = format!("namePrefix: my-\ntransformers: ['{labels}']\n");
    let selecting = |select: &str| {
        let undoing = replacement(OURS, &format!("select: {{{select}}}, fieldPaths: [spec.containers.0.image]"));
        overlay(&format!("{BLOCK}{undoing}"), &base, WEB, &[]).target("kustomization")
    };
    for select in ["name: p", "name: my-p", "labelSelector: a=b"] {
        selecting(select).fails("no-effect", "a replacement");
    }
    selecting("labelSelector: a=c").writes(CHANGED);
}

#[test]
fn copies_of_copies_end_the_trial_and_not_the_process() {
    let copies: Vec<_> =
        (0..200).map(|at| json!({"op": "copy", "from": "/spec", "path": format!("/spec/c{at}")})).collect();
    let patch = json!([{"target": {"kind": "Pod"}, "patch": json!(copies).to_string()}]);
    single(&[WEB], &format!("{BLOCK}patches: {patch}\n")).live(&[]).writes(CHANGED);
}

#[test]
fn a_target_is_obeyed_where_the_inputs_cannot_be_known() {
    let own = format!("resources: [../base]\n{BLOCK}");
    let files = [
        ("app/kustomization.yaml", &*own),
        ("base/kustomization.yaml", "{{ broken"),
        ("app/values.yaml", &values("1.0.0")),
    ];
    let plugin = Scene::new(&folder("app", &json!({"plugin": {"name": "vault"}})), &files);
    plugin.clone().target("kustomization").writes(CHANGED);
    assert!(plugin.clone().target("kustomization").binding().unchecked.is_some());
    plugin.clone().target("kustomization:../none").fails("no-effect", "`../none`");
    let moved = "app/values.yaml | -tag: 1.0.0 | +tag: 2.0.0";
    plugin.target("helmvalues").writes(moved);

    let with_values = |fields: &str| {
        let mut scene = single(&[], fields).target("helmvalues");
        scene.files.insert("app/values.yaml".into(), values("1.0.0"));
        scene
    };
    with_values("helmCharts: [{name: c, valuesFile: values.yaml}]\n").writes(moved);
    with_values("configMapGenerator: [{name: c, files: [settings.yaml=values.yaml]}]\n").writes(moved);
    with_values("").fails("no-effect", "is a Helm source");
}

#[test]
fn a_remote_base_can_be_the_target() {
    let moved = CHANGED.replace("app/", "deploy/");
    let base = ("deploy/kustomization.yaml", BLOCK);
    let elsewhere = Scene::new(&folder("app", &json!({})), &[base])
        .annotate("git-repository", "https://git.example/service.git")
        .target("kustomization:/deploy");
    elsewhere.writes(&moved);
    elsewhere.clone().target("kustomization:/none").fails("cannot-render", "no folder app");
    elsewhere
        .with(&json!({"spec": {"source": {"kustomize": {"images": [OURS]}}}}))
        .fails("masked", "`kustomize.images`");

    let here = |remote: &str, more: &str| {
        let own = format!("resources: ['{remote}']\n{more}");
        Scene::new(&folder("app", &json!({})), &[base, ("app/kustomization.yaml", &own)])
            .target("kustomization:/deploy")
    };
    here("https://git.example/config.git//deploy?ref=main", "").writes(&moved);
    here("git.example/config/deploy", "").writes(&moved);
    here("git.example/config/deploy", BLOCK).fails("masked", "app/kustomization.yaml");
    here("https://git.example/config.git//deploy?ref=v1", "").fails("no-effect", "builds on a kustomization");
}

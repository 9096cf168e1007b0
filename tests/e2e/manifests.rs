//! Plain manifests in real git, and a Kustomize source's resources as the real Kustomize renders them.

use serde_json::{Value, json};

use crate::lab::{Repo, World, chart, folder, reference, values};

fn pod(name: &str, image: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata:\n  name: {name}\nspec:\n  containers:\n  - name: main\n    image: {image}\n"
    )
}

fn directory(repo: &Repo, path: &str) -> Value {
    let mut source = folder(repo, path);
    source["directory"] = json!({"recurse": true, "exclude": "draft.yaml"});
    source
}

#[test]
#[ignore = "needs the servers"]
fn every_reference_of_a_directory_moves_in_one_commit() {
    let world = World::new();
    let image = world.image("web", &["1.0.0", "1.2.0"]);
    let files = |tag: &str| {
        let (now, old) = (format!("{image}:{tag}"), format!("{image}:1.0.0"));
        let runner = json!({"apiVersion": "example.com/v1", "kind": "Runner", "spec": {"image": now}});
        [
            ("shop/a.yaml", format!("{}    args: ['{old}']\n--- # was {old}\n{}", pod("a", &now), pod("b", &now))),
            ("shop/deep/list.json", format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": [runner]}))),
            ("shop/draft.yaml", pod("c", &old)),
        ]
    };
    let before = files("1.0.0");
    let repo = world.repo("config", &before.each_ref().map(|(path, text)| (*path, text.as_str())));
    world.app("shop", &directory(&repo, "shop"), &image, &[]);
    world.once(&[]).ends("shop updated newer-tag");
    for (path, text) in files("1.2.0") {
        assert_eq!(repo.read(path), text);
    }
    repo.assert_sound(1);
    world.once(&[]).ends("shop current up-to-date");
}

#[test]
#[ignore = "needs the servers"]
fn a_manifest_that_another_application_reads_is_written_only_when_named() {
    let world = World::new();
    let image = world.image("web", &["1.0.0", "1.2.0"]);
    let text = pod("a", &format!("{image}:1.0.0"));
    let own_tag = format!("resources: [../base]\nimages: [{{name: '{image}', newTag: 0.9.0}}]\n");
    let repo = world.repo(
        "config",
        &[
            ("base/a.yaml", &text),
            ("base/kustomization.yaml", "resources: [a.yaml]\n"),
            ("follows/kustomization.yaml", "resources: [../base]\n"),
            ("pinned/kustomization.yaml", &own_tag),
        ],
    );
    let reader = |source: Value| json!({"spec": {"project": "default", "source": source}});
    world.app("shop", &directory(&repo, "base"), &image, &[]);
    world.create("Application", "pinned", &reader(folder(&repo, "pinned")));
    for source in [directory(&repo, "base"), folder(&repo, "base"), folder(&repo, "follows")] {
        world.create("Application", "other", &reader(source));
        world.once(&[]).ends("shop failed shared").says("/other");
        world.delete("Application", "other");
    }
    world.once(&["--dry-run"]).says("+    image:");
    world.create("Application", "other", &reader(folder(&repo, "follows")));
    world.delete("Application", "shop");
    world.app("shop", &directory(&repo, "base"), &image, &[("write-back-target", "manifests:a.yaml")]);
    world.once(&[]).ends("shop updated newer-tag");
}

#[test]
#[ignore = "needs the servers"]
fn a_directory_that_cannot_be_read_does_not_stop_the_chart_beside_it() {
    let world = World::new();
    let image = world.image("web", &["1.0.0", "1.2.0"]);
    let repo = world.repo("config", &[("v.yaml", &values(&image, "1.0.0"))]);
    let mut extras = directory(&repo, "extras");
    extras["targetRevision"] = json!("no-such-branch");
    world.app(
        "shop",
        &json!([chart(&json!({"valueFiles": ["$values/v.yaml"]})), reference(&repo), extras]),
        &image,
        &[],
    );
    world.once(&[]).ends("shop updated newer-tag");
    assert_eq!(repo.read("v.yaml"), values(&image, "1.2.0"));
}

#[test]
#[ignore = "needs the servers"]
fn kustomize_renders_what_was_written_and_the_rest_is_refused() {
    let world = World::new();
    let image = world.image("web", &["1.0.0", "1.2.0"]);
    let old = format!("{image}:1.0.0");
    let entry = format!("images: [{{name: '{image}', newTag: 1.0.0}}]\n");
    let renamed = format!("images: [{{name: app, newName: '{image}'}}]\n");
    let patched = "patches: [{path: patch.yaml}]\n";
    let cases = [
        ("a", "manifests", old.as_str(), "", "updated newer-tag"),
        ("b", "manifests", "app:1.0.0", &renamed, "updated newer-tag"),
        ("c", "manifests", "placeholder", patched, "updated newer-tag"),
        ("d", "manifests", &old, &entry, "failed masked"),
        ("e", "manifests:pod.yaml", &old, patched, "failed masked"),
        ("f", "kustomization", "placeholder", patched, "updated newer-tag"),
        ("g", "kustomization", "placeholder", "", "failed no-effect"),
    ];
    let mut files = Vec::new();
    for (name, _, used, more, _) in cases {
        files.push((format!("{name}/pod.yaml"), pod("a", used)));
        files.push((format!("{name}/patch.yaml"), pod("a", &old)));
        files.push((format!("{name}/kustomization.yaml"), format!("resources: [pod.yaml]\n{more}")));
    }
    let files: Vec<_> = files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
    let repo = world.repo("config", &files);
    let render = |name: &str| World::render(&world.get("Application", name), &repo).unwrap();
    let mut wanted = Vec::new();
    for (name, target, .., outcome) in cases {
        world.app(name, &folder(&repo, name), &image, &[("write-back-target", target)]);
        let is_written = outcome.starts_with("updated");
        wanted.push(if is_written { render(name).replace(&old, &format!("{image}:1.2.0")) } else { render(name) });
    }
    world.once(&[]).ends(&cases.map(|(name, .., outcome)| format!("{name} {outcome}")).join(", "));
    assert_eq!(cases.map(|(name, ..)| render(name)).to_vec(), wanted);
}

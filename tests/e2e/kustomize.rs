//! Kustomize writes, judged by the real kustomize.

mod trees;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde_json::{Value, json};

use self::trees::{OLD, OTHER_LINE, TARGETS, Tree, yaml};
use crate::lab::{PASSWORD, Repo, USER, World, folder};

const NEW: &str = "1.5.0";
/// Applications in one repository and one cycle.
const BATCH: usize = 27;
const REFUSALS: [&str; 4] = ["masked", "no-effect", "would-break", "unclear-key"];

/// A tree that Kustomize builds, with the image in it.
struct Case {
    tree: Tree,
    app: Value,
    before: String,
}

#[derive(Default)]
struct Tally {
    trees: usize,
    /// By `--prove` and target.
    written: BTreeMap<(&'static str, &'static str), usize>,
    faults: Vec<String>,
}

fn image_in(line: &str) -> Option<&str> {
    Some(line.trim_start_matches([' ', '-']).strip_prefix("image: ")?.trim_matches(['"', '\'']))
}

/// What is wrong with a write that turns `before` into `after`.
fn fault_of_write(case: &Case, after: &str, image: &str) -> Option<String> {
    let changes: Vec<_> = case.before.lines().zip(after.lines()).filter(|(old, new)| old != new).collect();
    if changes.is_empty() || case.before.lines().count() != after.lines().count() {
        return Some("the write deploys nothing, or more than images".into());
    }
    let mut old_tags = BTreeSet::new();
    for (old, new) in changes {
        let [old_image, new_image] = [old, new].map(|line| image_in(line)?.split('@').next());
        let own = old_image.and_then(|old| old.strip_prefix(image));
        // `kustomize.image-name` asks for another name to be replaced.
        let given = case.tree.kustomize_name.as_deref().filter(|&given| given != image);
        if new_image != Some(&format!("{image}:{NEW}")) || (own.is_none() && given.is_none()) {
            return Some(format!("`{old}` becomes `{new}`"));
        }
        old_tags.extend(own.and_then(|rest| rest.strip_prefix(':')));
    }
    (old_tags.contains(OTHER_LINE) && old_tags.len() > 1).then(|| format!("{OTHER_LINE} is moved along"))
}

/// Commits the trees of these seeds, and gives those in which Kustomize renders the image.
fn cases(w: &World, repo: &Repo, seeds: Range<usize>, image: &str, digest: &str) -> Vec<Case> {
    let (mut files, mut drawn) = (Vec::new(), Vec::new());
    for tree in seeds.map(|seed| trees::draw(seed, image, digest)) {
        let mut source = folder(repo, &format!("{}/app", tree.name));
        if !tree.settings.is_empty() {
            source["kustomize"] = tree.settings.clone().into();
        }
        let (list, target) = (format!("web={image}:1.x"), tree.target.replace("NAME", &tree.name));
        let mut annotations = vec![("image-list", list.as_str())];
        annotations.push(if target == "argocd" {
            ("write-back-method", "argocd")
        } else {
            ("write-back-target", &target)
        });
        annotations.extend(target.starts_with("application").then_some(("git-repository", repo.url.as_str())));
        annotations.extend(tree.kustomize_name.as_deref().map(|name| ("web.kustomize.image-name", name)));
        let app = w.manifest(&tree.name, &source, image, &annotations);
        files.extend(tree.files.iter().cloned().chain([(format!("{}/application.yaml", tree.name), yaml(&app))]));
        drawn.push((tree, app));
    }
    repo.commit("main", &files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect::<Vec<_>>());
    let mut cases = Vec::new();
    for (tree, mut app) in drawn {
        let Ok(before) = World::render(&app, repo) else { continue };
        let live: BTreeSet<_> = before.lines().filter_map(image_in).collect();
        if live.iter().any(|live| live.starts_with(image)) {
            if tree.has_status {
                app["status"] = json!({"summary": {"images": live}});
            }
            cases.push(Case { tree, app, before });
        }
    }
    cases
}

/// One cycle for each way to prove, from the same files.
fn run_batch(seeds: Range<usize>, tally: &mut Tally) {
    let mut w = World::without_cluster();
    w.set(&[("GIT_USERNAME", USER), ("GIT_PASSWORD", PASSWORD)]);
    let tags = [OTHER_LINE, OLD[0], OLD[1], NEW, "2.0.0"];
    let (image, digest) = (w.image("web", &tags), w.push("web", &tags, "2024-01-01T00:00:00Z", &[]));
    let repo = w.repo("config", &[]);
    let cases = cases(&w, &repo, seeds, &image, &digest);
    let start = repo.head();
    tally.trees += cases.len();
    // By what was written, which is mostly the same both times.
    let mut rendered = BTreeMap::new();
    for prove in ["never", "auto"] {
        assert!(repo.advance(&repo.head(), &start));
        for Case { tree, app, .. } in &cases {
            w.file(&format!("apps/{}.yaml", tree.name), &yaml(app));
        }
        let report = w.once(&["--file", "apps", "--prove", prove]).report();
        let (results, changed) =
            (report["results"].as_array().unwrap(), repo.git(&["diff", "--name-only", &start, "main"]));
        assert_eq!(results.len(), cases.len());
        for (case @ Case { tree, app, .. }, result) in cases.iter().zip(results) {
            let manifest = w.read(&format!("apps/{}.yaml", tree.name));
            let fault = if result["outcome"] == "updated" {
                *tally.written.entry((prove, tree.target)).or_default() += 1;
                let is_in_git = tree.target.starts_with("application");
                let manifest = if is_in_git { repo.read(&format!("{}/application.yaml", tree.name)) } else { manifest };
                let written = (repo.git(&["rev-parse", &format!("main:{}", tree.name)]), manifest.clone());
                let after = rendered
                    .entry(written)
                    .or_insert_with(|| World::render(&serde_saphyr::from_str(&manifest).unwrap(), &repo));
                after.clone().map_or_else(Some, |after| fault_of_write(case, &after, &image))
            } else if changed.contains(&tree.name) || manifest != yaml(app) {
                Some("it was written all the same".into())
            } else {
                (!REFUSALS.iter().any(|code| result["code"] == *code)).then(|| "it is no refusal".into())
            };
            println!("{} with --prove {prove}: {} {} {fault:?}", tree.name, result["outcome"], result["reason"]);
            if let Some(fault) = fault {
                let files: Vec<_> = tree.files.iter().map(|(path, text)| format!("# {path}\n{text}")).collect();
                let shown = format!("{}\n{}{}", result["reason"], yaml(app), files.concat());
                tally.faults.push(format!("FAULT in {} with --prove {prove}: {fault}\n{shown}", tree.name));
            }
        }
    }
}

/// `KUSTOMIZE_TREES` is a number of trees, or a range of seeds such as `120..121`.
fn seeds() -> Range<usize> {
    let Ok(given) = std::env::var("KUSTOMIZE_TREES") else { return 0..BATCH };
    let (first, end) = given.split_once("..").unwrap_or(("0", &given));
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
#[ignore = "needs the servers"]
fn a_kustomization_under_a_plugin_is_written_if_all_who_target_it_agree() {
    let w = World::new();
    let web = w.image("web", &["1.0.0", "1.2.0", "2.0.0"]);
    let text = |tag: &str| format!("images:\n- name: {web}\n  newTag: {tag}\n");
    let repo = w.repo("config", &[("shop/kustomization.yaml", &text("1.0.0"))]);
    let mut source = folder(&repo, "shop");
    source["plugin"] = json!({"name": "vault"});
    for (name, range) in [("a", "1.x"), ("b", "2.x")] {
        let list = format!("web={web}:{range}");
        w.app(name, &source, &web, &[("write-back-target", "kustomization"), ("image-list", &list)]);
    }
    w.once(&["--match-application-name", "a"]).ends("a failed conflict");
    w.delete("Application", "b");
    w.once(&[]).ends("a updated newer-tag").says("unchecked: what a plugin reads cannot be known");
    assert_eq!(repo.read("shop/kustomization.yaml"), text("1.2.0"));
}

#[test]
#[ignore = "needs the servers"]
fn a_write_to_any_tree_deploys_just_the_tag_or_is_refused() {
    let (seeds, mut tally) = (seeds(), Tally::default());
    for first in seeds.clone().step_by(BATCH) {
        run_batch(first..seeds.end.min(first + BATCH), &mut tally);
    }
    let Tally { trees, written, faults } = tally;
    println!("{trees} trees, {} faults, written: {written:?}", faults.len());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    if seeds.len() >= BATCH {
        assert!(trees * 3 > seeds.len() * 2, "too few trees build");
        for prove in ["never", "auto"] {
            let counts = TARGETS.map(|target| written.get(&(prove, target)).copied().unwrap_or(0));
            let all: usize = counts.iter().sum();
            assert!(all * 5 > trees * 2 && all < trees && !counts.contains(&0), "written of {trees}: {counts:?}");
        }
    }
}

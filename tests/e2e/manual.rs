//! The README's steps and the guide to a first update, with the commands that they print.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use serde_json::{Value, json};

use crate::lab::{Repo, World, chart, reference, values};

const IMAGE: &str = "registry.example/shop/web";

fn blocks(markdown: &str, language: &str) -> Vec<String> {
    let events: Vec<_> = pulldown_cmark::TextMergeStream::new(Parser::new(markdown)).collect();
    let block = |pair: &[Event]| match pair {
        [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))), Event::Text(text)] if **name == *language => {
            Some(text.to_string())
        }
        _ => None,
    };
    events.windows(2).filter_map(block).collect()
}

/// The image at 1.0.0 in `shop.yaml`, with later tags in the registry.
fn reader() -> (World, Repo, String) {
    let mut w = World::new();
    let namespace = w.namespace.clone();
    w.set(&[("IMAGE_UPDATER_WATCH_NAMESPACES", &namespace)]);
    let web = w.image("web", &["1.0.0", "1.2.0", "2.0.0"]);
    let repo = w.repo("config", &[("shop.yaml", &values(&web, "1.0.0"))]);
    (w, repo, web)
}

fn running(w: &World, web: &str) {
    w.patch("Application", "shop", &json!({"status": {"summary": {"images": [format!("{web}:1.0.0")]}}}));
}

/// Runs the shell blocks with this test's image and namespace. Gives each `tagwright` command's name, its output, and
/// the tag in git after it.
fn follow(markdown: &str, w: &mut World, repo: &Repo, web: &str) -> Vec<(String, String, String)> {
    let mut steps = Vec::new();
    for line in blocks(markdown, "sh").concat().replace("\\\n", "").replace(IMAGE, web).lines() {
        let (words, namespace) = (shlex::split(line).unwrap(), w.namespace.clone());
        let words: Vec<_> =
            words.iter().map(|word| if word == "argocd" { &namespace } else { word }.as_str()).collect();
        match words[..] {
            ["cargo", "install", ..] => {}
            ["export", "ARGOCD_NAMESPACE=argocd"] => w.set(&[("ARGOCD_NAMESPACE", &namespace)]),
            // The tests have no kubectl, so this is the patch that it would send.
            ["kubectl", "-n", _, "annotate", "application", name, ref pairs @ ..] => {
                let annotations: Value = pairs.iter().map(|pair| pair.split_once('=').unwrap()).collect();
                w.patch("Application", name, &json!({"metadata": {"annotations": annotations}}));
            }
            ["tagwright", command, ..] => {
                let run = w.call(&words[1..]);
                assert_eq!(run.code, 0, "{line}");
                let tag = repo.read("shop.yaml").split_once("tag: ").unwrap().1.trim().to_owned();
                steps.push((command.to_owned(), run.stdout, tag));
            }
            _ => panic!("this test cannot run `{line}`"),
        }
    }
    steps
}

fn tags(steps: &[(String, String, String)]) -> Vec<String> {
    steps.iter().map(|(command, _, tag)| format!("{command} {tag}")).collect()
}

#[test]
#[ignore = "needs the servers"]
fn the_readme_leads_to_an_update() {
    let (mut w, repo, web) = reader();
    w.add("shop", &json!([chart(&json!({"valueFiles": ["$values/shop.yaml"]})), reference(&repo)]), &[]);
    running(&w, &web);
    let section = include_str!("../../README.md").split("\n## ").find(|part| part.starts_with("Use\n")).unwrap();
    let steps = follow(section, &mut w, &repo, &web);
    assert_eq!(tags(&steps), ["outdated 1.0.0", "explain 1.0.0", "run 1.2.0"]);
    assert!(steps[0].1.contains("no rule") && steps[1].1.contains("+  tag: 1.2.0"));
}

#[test]
#[ignore = "needs the servers"]
fn the_guide_leads_to_an_update_and_back() {
    let (mut w, repo, web) = reader();
    let guide = include_str!("../../docs/first-update.md");
    let manifest = (blocks(guide, "yaml").iter().find(|block| block.contains("kind: Application")).unwrap())
        .replace(IMAGE, &web)
        .replace("namespace: argocd", &format!("namespace: {}", w.namespace))
        .replace("https://git.example/config.git", &repo.url)
        .replace("charts.example", "127.0.0.1:1");
    World::apply(&serde_saphyr::from_str(&manifest).unwrap());
    running(&w, &web);
    let steps = follow(guide, &mut w, &repo, &web);
    assert_eq!(tags(&steps), ["check 1.0.0", "explain 1.0.0", "run 1.2.0", "rollback 1.0.0 # tagwright: skip 1.2.0"]);
}

#[test]
fn the_demo_makes_the_change_that_the_readme_shows() {
    let printed = World::without_cluster().call(&["demo", "--dir", "demo"]).stdout;
    for line in blocks(include_str!("../../README.md"), "diff")[0].lines() {
        assert!(printed.lines().any(|own| own == line), "{line}");
    }
}

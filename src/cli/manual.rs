//! The README and the pages under `docs/`: their examples go through the program's own readers, and their links lead somewhere.

use std::path::Path;
use std::process::Command;

use clap::error::ErrorKind;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use serde_json::{Map, Value, json};

use crate::model::ANNOTATION_PREFIX;
use crate::rules::{Resource, TrackedApp};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Default)]
struct Page {
    /// Each with its language.
    blocks: Vec<(String, String)>,
    inline_code: Vec<String>,
    links: Vec<String>,
    anchors: Vec<String>,
    /// The text of each table row that has one.
    rows_with_a_blank: Vec<String>,
}

impl Page {
    fn parse(markdown: &str) -> Self {
        let (mut page, mut text, mut language) = (Self::default(), String::new(), String::new());
        let mut cells = Vec::new();
        for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    language = if let CodeBlockKind::Fenced(name) = kind { name.to_string() } else { String::new() };
                    text.clear();
                }
                Event::Start(Tag::Heading { .. } | Tag::TableCell) => text.clear(),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string())
                }
                Event::Text(words) => text.push_str(&words),
                Event::Code(code) => {
                    text.push_str(&code);
                    page.inline_code.push(code.to_string());
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.push((language.clone(), text.clone())),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::End(TagEnd::TableCell) => cells.push(text.clone()),
                Event::End(end @ (TagEnd::TableHead | TagEnd::TableRow)) => {
                    // The corner of a table may be blank.
                    if cells.iter().skip(usize::from(end == TagEnd::TableHead)).any(String::is_empty) {
                        page.rows_with_a_blank.push(cells.join(" | "));
                    }
                    cells.clear();
                }
                _ => {}
            }
        }
        page
    }
}

/// As GitHub makes it of a heading.
fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(|sign: char| !sign.is_alphanumeric() && !"-_ ".contains(sign), "").replace(' ', "-")
}

fn faults(file: &Path, markdown: &str) -> Vec<String> {
    let page = Page::parse(markdown);
    let mut faults: Vec<_> = page.rows_with_a_blank.iter().map(|row| format!("a blank cell in: {row}")).collect();
    faults
        .extend(page.links.iter().filter(|link| !resolves(file, &page, link)).map(|link| format!("dead link {link}")));
    for code in page.inline_code.iter().filter(|code| code.starts_with("tagwright ")) {
        // A sentence may name a command without its arguments.
        let refusal = shlex::split(code).and_then(|words| refusal(&words));
        faults
            .extend(refusal.filter(|error| error.kind() != ErrorKind::MissingRequiredArgument).map(|e| e.to_string()));
    }
    for (language, text) in &page.blocks {
        faults.extend(match language.as_str() {
            "sh" => of_script(text),
            "yaml" => match serde_saphyr::from_multiple::<Value>(text) {
                Ok(documents) => documents.iter().flat_map(of_yaml).collect(),
                Err(error) => vec![format!("bad YAML: {error}")],
            },
            "json" => {
                Vec::from_iter(serde_json::from_str::<Value>(text).err().map(|error| format!("bad JSON: {error}")))
            }
            "text" | "diff" => Vec::new(),
            _ => vec![format!("a block's language must be sh, yaml, json, text or diff: {text}")],
        });
    }
    faults
}

fn resolves(file: &Path, page: &Page, link: &str) -> bool {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let (target, has_it) = (file.with_file_name(path), |page: &Page| page.anchors.iter().any(|known| known == anchor));
    match (path, anchor) {
        _ if link.starts_with("https://") => true,
        ("", _) => has_it(page),
        (_, "") => target.exists(),
        _ => std::fs::read_to_string(target).is_ok_and(|text| has_it(&Page::parse(&text))),
    }
}

fn of_script(script: &str) -> Vec<String> {
    let syntax = Command::new("bash").args(["-n", "-c", script]).output().unwrap();
    if !syntax.status.success() {
        return vec![format!("bad shell: {}", String::from_utf8_lossy(&syntax.stderr))];
    }
    let of_line = |line: &str| match shlex::split(line) {
        Some(words) => words.split(|word| ["|", "&&", "||", ">"].contains(&&**word)).flat_map(of_command).collect(),
        None => vec![format!("a quote is not closed on its line: {line}")],
    };
    script.replace("\\\n", "").lines().flat_map(of_line).collect()
}

fn of_command(words: &[String]) -> Vec<String> {
    let paths = words
        .iter()
        .map(|word| word.trim_matches(['(', ')']))
        .filter(|word| ["config/", "deploy/", "docs/", "src/", "tests/"].iter().any(|folder| word.starts_with(folder)));
    let mut faults: Vec<_> =
        paths.filter(|path| !Path::new(ROOT).join(path).exists()).map(|path| format!("no such path: {path}")).collect();
    let words: Vec<_> = words.iter().map(String::as_str).skip_while(|word| word.contains('=')).collect();
    match words[..] {
        ["tagwright", ..] => faults.extend(refusal(&words).map(|error| error.to_string())),
        ["cargo", "run", "--", ..] => faults.extend(refusal(&words[2..]).map(|error| error.to_string())),
        ["kubectl", ..] if words.contains(&"annotate") => {
            let pairs = words.iter().filter_map(|word| word.split_once('='));
            faults.extend(of_annotations(&pairs.map(|(key, value)| (key.to_owned(), value.into())).collect()));
        }
        _ => {}
    }
    faults
}

/// The first word is the program's name.
fn refusal(words: &[impl AsRef<str>]) -> Option<clap::Error> {
    let command = super::command();
    let words = super::arguments::subcommand_first(&command, words.iter().map(|word| word.as_ref().into()).collect());
    let (words, _) = super::words::respelt(&command, &words, false);
    command.try_get_matches_from(words).err().filter(clap::Error::use_stderr)
}

fn of_yaml(value: &Value) -> Vec<String> {
    match value {
        Value::Object(_) if value["kind"] == "ImageUpdater" => of_resource(value),
        Value::Object(map) if map.contains_key("applicationRefs") => {
            of_resource(&json!({"metadata": {"name": "example"}, "spec": value}))
        }
        Value::Object(_) if value["registries"].is_array() => Vec::from_iter(
            crate::registry::Config::parse(&json!({"registries": value["registries"]}).to_string()).err(),
        ),
        Value::Object(map) => of_annotations(map).into_iter().chain(map.values().flat_map(of_yaml)).collect(),
        Value::Array(items) => items.iter().flat_map(of_yaml).collect(),
        // A step of a pipeline.
        Value::String(text) if text.contains("tagwright ") => of_script(text),
        _ => Vec::new(),
    }
}

fn of_resource(resource: &Value) -> Vec<String> {
    let faults = Resource::from_json(&resource.to_string(), "argocd").unwrap().faults();
    faults.errors.iter().chain(&faults.warnings).map(|(_, problem)| problem.to_string()).collect()
}

/// An example may leave out the list and the method. It is then about the image `web`, under the method `git`.
fn of_annotations(given: &Map<String, Value>) -> Vec<String> {
    let mut annotations = given.clone();
    annotations.retain(|key, _| key.contains("image-updater"));
    if annotations.is_empty() {
        return Vec::new();
    }
    if let Some((key, _)) = annotations.iter().find(|(key, it)| !key.starts_with(ANNOTATION_PREFIX) || !it.is_string())
    {
        return vec![format!("{key} needs the right prefix, and a string as its value")];
    }
    for (key, value) in [("image-list", "web=registry.example/shop/web"), ("write-back-method", "git")] {
        annotations.entry(format!("{ANNOTATION_PREFIX}{key}")).or_insert(value.into());
    }
    let manifest = json!({"metadata": {"name": "shop", "annotations": annotations}});
    let tracked = TrackedApp::from_json(&manifest.to_string(), "argocd").unwrap();
    let of_list = tracked.rules.iter().filter_map(|rules| rules.as_ref().err());
    let of_rules = tracked.entries().iter().filter_map(|entry| entry.rule.as_ref().err()).flatten();
    of_list.chain(of_rules).chain(&tracked.warnings).map(|finding| finding.problem.to_string()).collect()
}

#[test]
fn the_manual_has_no_faults() {
    let readme = Path::new(ROOT).join("README.md");
    let contents = Page::parse(&std::fs::read_to_string(&readme).unwrap()).links;
    let pages = Path::new(ROOT).join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut found = Vec::new();
    for file in pages.filter(|file| file.extension() == Some("md".as_ref())).chain([readme.clone()]) {
        let name = file.strip_prefix(ROOT).unwrap().display().to_string();
        if file != readme && !contents.contains(&name) {
            found.push(format!("{name}: the README does not link to it"));
        }
        let faults = faults(&file, &std::fs::read_to_string(&file).unwrap());
        found.extend(faults.iter().map(|fault| format!("{name}: {fault}")));
    }
    assert!(found.is_empty(), "\n{}\n", found.join("\n"));
}

#[test]
fn each_kind_of_fault_is_found() {
    // `@` is the prefix of annotations.
    for (markdown, wanted) in [
        ("```\nx\n```", "language"),
        ("```yaml\na: [\n```", "bad YAML"),
        ("```json\n{a}\n```", "bad JSON"),
        ("```yaml\nmetadata:\n  annotations:\n    @web.alow-tags: any\n```", "unknown"),
        ("```yaml\n@min-age: soon\n```", "`soon` is not understood"),
        ("```yaml\n@paused: true\n```", "a string"),
        ("```yaml\nargocd-image-updater.argoproj.com/group: a\n```", "prefix"),
        ("```yaml\napplicationRefs: [{namePattern: a}]\n```", "neither `images`"),
        ("```yaml\nregistries: [{name: a, url: b}]\n```", "unknown field"),
        ("```yaml\nsteps: [{run: tagwright check --files a}]\n```", "--files"),
        ("```sh\nif true\n```", "bad shell"),
        ("```sh\nkubectl annotate application a \\\n  @image-list=web=a:one\n```", "`one`"),
        ("```sh\nA=b tagwright run --onse | cat\n```", "--onse"),
        ("```sh\ncargo run -- demon\n```", "demon"),
        ("```sh\nkubectl apply -f deploy/none.yaml\n```", "no such path"),
        ("`tagwright rollback --too 1`", "--too"),
        ("[a](none.md)", "dead link"),
        ("[a](report.md#none)", "dead link"),
        ("# One\n[a](#two)", "dead link"),
        ("| | b |\n|---|---|\n| c | |", "blank cell in: c"),
    ] {
        let found = faults(&Path::new(ROOT).join("docs/page.md"), &markdown.replace('@', ANNOTATION_PREFIX));
        assert!(matches!(&found[..], [fault] if fault.contains(wanted)), "{markdown}: {found:?}");
    }
}

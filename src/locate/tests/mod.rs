//! Planning on repositories in memory. A scene has one image, `reg.example/web`, which moves to 2.0.0.

mod charts;
mod helm;
mod manifests;
mod others;
mod overlays;
mod policies;
mod spelling;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::bind::locate;
use super::*;
use crate::judge::{ManifestText, edit_files, edit_manifest};
use crate::model::{ANNOTATION_PREFIX, Code, Digest, Entry, Problem, RepoPath, Snapshot, Version};
use crate::rules::TrackedApp;
use crate::source::{Fetched, Halt, SnapshotAddress};
use crate::yaml::{self, Document, KeyPath};

const WEB: &str = "reg.example/web";
const REPO: &str = "https://git.example/config.git";

/// A file whose text starts with `-> ` is a link.
struct Memory {
    files: BTreeMap<String, String>,
    revision: String,
}

impl Snapshot for Memory {
    fn commit(&self) -> &str {
        // The tag `at-main` is where the branch is.
        self.revision.trim_start_matches("at-")
    }

    fn branch(&self) -> Option<&str> {
        Some(self.revision.as_str()).filter(|name| matches!(*name, "main" | "next"))
    }

    fn is_default_branch(&self) -> bool {
        self.revision == "main"
    }

    fn entry(&self, path: &RepoPath) -> Result<Option<Entry>, Problem> {
        Ok(match self.files.get(path.as_str()) {
            Some(text) => Some(text.strip_prefix("-> ").map_or(Entry::File, |target| Entry::Link(target.into()))),
            None => (path.is_root() || !self.list(path)?.is_empty()).then_some(Entry::Folder),
        })
    }

    fn list(&self, folder: &RepoPath) -> Result<Vec<String>, Problem> {
        let prefix = if folder.is_root() { String::new() } else { format!("{folder}/") };
        let mut names: Vec<_> = self
            .files
            .keys()
            .filter_map(|path| Some(path.strip_prefix(&prefix)?.split('/').next()?.to_owned()))
            .collect();
        names.dedup();
        Ok(names)
    }

    fn bytes(&self, file: &RepoPath, limit: usize) -> Result<Option<Vec<u8>>, Problem> {
        Ok(self.files.get(file.as_str()).filter(|text| text.len() <= limit).map(|text| text.clone().into_bytes()))
    }

    fn document(&self, file: &RepoPath) -> Result<Result<Arc<Document>, yaml::Error>, Problem> {
        Ok(Document::parse(self.files[file.as_str()].as_str()).map(Arc::new))
    }
}

#[derive(Clone)]
pub struct Scene {
    pub app: Value,
    pub files: BTreeMap<String, String>,
    /// The files of each chart that is served. One with none fails, and any other is opaque.
    pub charts: BTreeMap<String, BTreeMap<String, String>>,
    pub asked_for: RefCell<Vec<String>>,
}

pub fn values(tag: &str) -> String {
    format!("image:\n  repository: {WEB}\n  tag: {tag}\n")
}

pub fn chart(helm: &Value) -> Value {
    json!({"repoURL": "https://charts.example", "chart": "service", "targetRevision": "1.0.0", "helm": helm})
}

pub fn folder(path: &str, more: &Value) -> Value {
    let mut source = json!({"repoURL": REPO, "targetRevision": "main", "path": path});
    json_patch::merge(&mut source, more);
    source
}

pub fn reference() -> Value {
    json!({"repoURL": REPO, "targetRevision": "main", "ref": "values"})
}

/// A chart from a chart repository with these values files, in this order.
pub fn through_ref(files: &[(&str, &str)]) -> Scene {
    let entries: Vec<_> = files.iter().map(|(path, _)| format!("$values/{path}")).collect();
    Scene::new(&json!([chart(&json!({"valueFiles": entries})), reference()]), files)
}

impl Scene {
    pub fn new(sources: &Value, files: &[(&str, &str)]) -> Self {
        let app = json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "shop", "namespace": "argocd"},
            "spec": {"project": "default", if sources.is_array() { "sources" } else { "source" }: sources},
            "status": {"summary": {"images": [format!("{WEB}:1.0.0")]}},
        });
        let files = files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())).collect();
        Self { app, files, charts: BTreeMap::new(), asked_for: RefCell::default() }
            .annotate("image-list", &format!("web={WEB}"))
            .annotate("write-back-method", "git")
    }

    pub fn annotate(self, key: &str, value: &str) -> Self {
        self.with(&json!({"metadata": {"annotations": {format!("{ANNOTATION_PREFIX}{key}"): value}}}))
    }

    fn serving(mut self, chart: &str, files: &[(&str, &str)]) -> Self {
        self.charts.insert(chart.into(), files.iter().map(|&(path, text)| (path.into(), text.into())).collect());
        self
    }

    /// The name and version of each chart that locating the image asks for.
    fn charts_asked_for(&self) -> Vec<String> {
        self.asked_for.take();
        self.outcome();
        self.asked_for.take()
    }

    pub fn target(self, target: &str) -> Self {
        self.annotate("write-back-target", target)
    }

    pub fn live(self, images: &[&str]) -> Self {
        self.with(&json!({"status": {"summary": {"images": images}}}))
    }

    pub fn with(mut self, patch: &Value) -> Self {
        json_patch::merge(&mut self.app, patch);
        self
    }

    pub fn tracked(&self) -> Arc<TrackedApp> {
        Arc::new(TrackedApp::from_json(&self.app.to_string(), "argocd").unwrap())
    }

    fn locate(&self, tracked: &TrackedApp, image: usize, notes: &mut Notes) -> Result<Option<Binding>, Problem> {
        let supply = |address: &SnapshotAddress| {
            let address = match address {
                SnapshotAddress::Git(address) => address,
                SnapshotAddress::Chart(chart) => {
                    let name = chart.name.as_deref().unwrap_or_default();
                    self.asked_for.borrow_mut().push(format!("{name} {}", chart.version));
                    return Some(match self.charts.get(name) {
                        None => Fetched::Opaque,
                        Some(files) if files.is_empty() => Fetched::Failed(Code::Registry.unavailable("it is down")),
                        Some(files) => Fetched::Read(Arc::new(Memory { files: files.clone(), revision: name.into() })),
                    });
                }
            };
            let revision = address.revision.trim_start_matches("refs/heads/").replace("HEAD", "main");
            Some(Fetched::Read(Arc::new(Memory { files: self.files.clone(), revision })))
        };
        let context = Context {
            argocd_namespace: "argocd",
            entries: tracked.entries(),
            parents: &crate::rules::Parents::default(),
            supply: &supply,
        };
        locate(
            tracked.app.as_ref().unwrap(),
            tracked.entries()[image].rule.as_ref().unwrap().for_image().unwrap(),
            &context,
            notes,
        )
        .map_err(|halt| match halt {
            Halt::Failed(problem) => problem,
            Halt::Needs(address) => panic!("{address:?} was supplied"),
        })
    }

    pub fn binding(&self) -> Binding {
        self.locate(&self.tracked(), 0, &mut Notes::default()).unwrap().unwrap()
    }

    /// Each changed file's name and its added and removed lines; or the problem's code and text.
    fn outcome(&self) -> String {
        let diff = |binding: Binding| {
            let to = Version::new("2.0.0".parse().unwrap(), binding.current.digest.as_ref().map(|_| new_digest()));
            let (writes, text) = ([(&binding, &to)], yaml::Value::from(&self.app).to_text());
            let spec = ManifestText { name: "spec", text: &text, document: 0, prefix: &KeyPath::default() };
            let mut edits = if binding.checkout.is_some() {
                edit_files(&writes, true)
            } else {
                edit_manifest(&writes, &spec, true).0
            };
            edits.remove(0).map(|edit| edit.diff.unwrap_or_default())
        };
        match self.locate(&self.tracked(), 0, &mut Notes::default()).and_then(|binding| binding.map(diff).transpose()) {
            Ok(Some(diff)) => {
                let changed = diff.lines().filter(|line| line.starts_with(['+', '-']) && !line.starts_with("--- "));
                changed
                    .map(|line| {
                        line.strip_prefix("+++ b/")
                            .map_or_else(|| format!("{}{}", &line[..1], line[1..].trim()), str::to_owned)
                    })
                    .collect::<Vec<_>>()
                    .join(" | ")
            }
            Ok(None) => "not used".into(),
            Err(problem) => format!("{}: {problem}", problem.code),
        }
    }

    #[track_caller]
    fn writes(&self, wanted: &str) {
        assert_eq!(self.outcome(), wanted);
    }

    #[track_caller]
    fn fails(&self, code: &str, words: &str) {
        let outcome = self.outcome();
        assert!(outcome.starts_with(&format!("{code}: ")) && outcome.contains(words), "{outcome}");
    }

    #[track_caller]
    fn warns(&self, words: &str) {
        let mut notes = Notes::default();
        self.locate(&self.tracked(), 0, &mut notes).unwrap();
        assert!(notes.warnings.iter().any(|warning| warning.to_string().contains(words)), "{:?}", notes.warnings);
    }
}

pub fn new_digest() -> Digest {
    Digest::of(b"new")
}

//! Applications and resources from manifests: files, folders and standard input.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::file_stamps::Stamps;
use crate::model::{AppId, Code, Problem, objects_in};
use crate::net::lock;
use crate::rules::{ApplicationSetTemplate, Idle, IdleKind, ManifestOrigin, RESOURCE_GROUP, Resource, TrackedApp};
use crate::yaml::{self, Document};

pub(super) const STANDARD_INPUT: &str = "-";

/// A manifest that could not be read. The others still are.
pub struct Unreadable {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub problem: Problem,
}

/// The most that a file or a folder holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Content {
    Nothing,
    Resources,
    /// Or an ApplicationSet, or a manifest that cannot be read. Each is reported by itself.
    Applications,
}

#[derive(Default)]
pub struct Files {
    pub applications: Vec<Arc<TrackedApp>>,
    pub resources: Vec<Arc<Resource>>,
    /// Of ApplicationSets. They are only checked.
    pub templates: Vec<(ApplicationSetTemplate, ManifestOrigin)>,
    /// Every ApplicationSet, annotated or not, with its file.
    pub application_sets: Vec<(AppId, PathBuf)>,
    pub unreadable: Vec<Unreadable>,
    /// Each path that was given.
    paths: Vec<(PathBuf, Content)>,
    /// Each file that holds one of them, as it was read.
    pub documents: Vec<(PathBuf, Arc<Document>)>,
    /// Of a manifest that names none.
    namespace: String,
    pub(super) stamps: Mutex<Stamps>,
}

/// The path itself if it is no folder, and otherwise the manifests below it.
fn manifests_at(path: &Path) -> impl Iterator<Item = Result<walkdir::DirEntry, walkdir::Error>> {
    let is_hidden =
        |entry: &walkdir::DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let is_manifest = |entry: &walkdir::DirEntry| {
        let end = entry.path().extension().unwrap_or_default();
        let has_extension = ["yaml", "yml", "json"].iter().any(|known| end.eq_ignore_ascii_case(known));
        !entry.file_type().is_dir() && (entry.depth() == 0 || has_extension)
    };
    let entries = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    entries.filter_entry(move |entry| !is_hidden(entry)).filter(move |entry| entry.as_ref().map_or(true, is_manifest))
}

impl Files {
    /// A path that does not exist is an error of usage. A manifest with no namespace is in `namespace`.
    pub fn read(paths: &[PathBuf], namespace: &str) -> Result<Self, String> {
        let (mut files, mut seen) = (Self { namespace: namespace.into(), ..Self::default() }, HashMap::new());
        for path in paths {
            if path.as_os_str() == STANDARD_INPUT {
                let content = files.add(path, read_bounded(std::io::stdin()), true, namespace);
                files.paths.push((path.clone(), content));
                continue;
            }
            let mut content = Content::Nothing;
            for entry in manifests_at(path) {
                let entry = match entry {
                    Ok(entry) => entry,
                    Err(error) if error.depth() == 0 => return Err(obstacle(&error)),
                    // A dangling link or a closed folder among the manifests.
                    Err(error) => {
                        tracing::warn!("{}; it is passed over", obstacle(&error));
                        continue;
                    }
                };
                let (file, named) = (entry.path(), entry.depth() == 0);
                lock(&files.stamps).add(file);
                let add = || files.add(file, std::fs::File::open(file).and_then(read_bounded), named, namespace);
                let held = seen.entry(file.canonicalize().unwrap_or_else(|_| file.into())).or_insert_with(add);
                content = content.max(*held);
            }
            files.paths.push((path.clone(), content));
        }
        Ok(files)
    }

    /// The manifest files that the paths hold now.
    pub(super) fn present(&self) -> impl Iterator<Item = PathBuf> {
        let paths = self.paths.iter().map(|(path, _)| path).filter(|path| path.as_os_str() != STANDARD_INPUT);
        paths.flat_map(|path| manifests_at(path)).flatten().map(walkdir::DirEntry::into_path)
    }

    /// What one of them holds now.
    pub(super) fn read_again(&self, file: &Path) -> Self {
        let mut files = Self::default();
        files.add_objects(file, std::fs::File::open(file).and_then(read_bounded), false, &self.namespace);
        files
    }

    /// What the paths hold that leads to no result.
    pub fn idle(&self) -> Vec<Idle> {
        let mut found = Vec::new();
        for (id, file) in &self.application_sets {
            let problem = Code::InvalidApplication.problem(
                format!(
                    "this ApplicationSet in {} is passed over, since a run needs the Applications that it generates",
                    shown(file)
                ),
                "give `--file` the output of `argocd appset generate -o yaml`, or run against the cluster",
            );
            found.push(Idle { subject: Some(id.clone()), ..Idle::general(IdleKind::ApplicationSet, problem) });
        }
        for (path, content) in &self.paths {
            let remedy = match content {
                Content::Nothing => "check the path, and render templates first",
                Content::Resources if self.applications.is_empty() => "also give those that its ImageUpdaters select",
                Content::Resources | Content::Applications => continue,
            };
            let cause = format!("--file: no Application was found in {}", shown(path));
            found.push(Idle::general(IdleKind::NoApplication, Code::InvalidApplication.problem(cause, remedy)));
        }
        found
    }

    fn add(&mut self, file: &Path, bytes: std::io::Result<Vec<u8>>, named: bool, namespace: &str) -> Content {
        let count = |files: &Self| files.applications.len() + files.application_sets.len() + files.unreadable.len();
        let (applications, resources) = (count(self), self.resources.len());
        self.add_objects(file, bytes, named, namespace);
        if count(self) > applications {
            Content::Applications
        } else if self.resources.len() > resources {
            Content::Resources
        } else {
            Content::Nothing
        }
    }

    fn add_objects(&mut self, file: &Path, bytes: std::io::Result<Vec<u8>>, named: bool, namespace: &str) {
        let bytes = match bytes {
            Ok(bytes) => bytes,
            Err(error) => return self.reject(file, None, error),
        };
        // A folder also holds templates and the like, which are no concern of ours. Wide characters are let through to be named.
        let text = String::from_utf8_lossy(&bytes).replace('\0', "");
        let concerns_us = named
            || ((text.contains("Application") || text.contains("ImageUpdater"))
                && text.contains("argoproj.io/")
                && !text.contains("{{"));
        let document = match Document::from_bytes(bytes) {
            Ok(document) => Arc::new(document),
            Err(error) if concerns_us => {
                return self.reject(
                    file,
                    if let yaml::Error::Syntax { line, .. } = error { Some(line) } else { None },
                    error,
                );
            }
            Err(_) => return,
        };
        let count = |files: &Self| files.applications.len() + files.resources.len() + files.templates.len();
        let before = count(self);
        let lines = LazyCell::new(|| document.line_index());
        for (group, kind) in
            [("argoproj.io", "Application"), ("argoproj.io", "ApplicationSet"), (RESOURCE_GROUP, "ImageUpdater")]
        {
            for (index, prefix, node) in objects_in(&document, group, kind) {
                let origin = ManifestOrigin { file: file.into(), document: index, prefix };
                if self.add_object(kind, &node.to_json(), origin, &document, namespace).is_none() {
                    self.reject(
                        file,
                        Some(lines.line(node)),
                        format!("an {kind} in it has no name, or malformed `metadata`"),
                    );
                }
            }
        }
        drop(lines);
        self.documents.extend((count(self) > before).then(|| (file.into(), document)));
    }

    fn add_object(
        &mut self,
        kind: &str,
        object: &Value,
        mut origin: ManifestOrigin,
        file: &Arc<Document>,
        namespace: &str,
    ) -> Option<()> {
        let json = object["metadata"]["name"].as_str().filter(|name| !name.is_empty()).map(|_| object.to_string());
        match kind {
            "Application" => self
                .applications
                .push(Arc::new(TrackedApp::from_json(&json?, namespace).ok()?.standing_at(origin, file))),
            "ImageUpdater" => {
                let mut resource = Resource::from_json(&json?, namespace).ok()?;
                resource.origin = Some(origin);
                self.resources.push(Arc::new(resource));
            }
            _ => {
                let [name, own_namespace] = ["name", "namespace"].map(|key| object["metadata"][key].as_str());
                let id = AppId {
                    namespace: own_namespace.unwrap_or(namespace).into(),
                    name: name.unwrap_or_default().into(),
                };
                self.application_sets.push((id, origin.file.clone()));
                origin.prefix = origin.prefix.key("spec").key("template");
                self.templates
                    .extend(ApplicationSetTemplate::read(object, namespace).map(|template| (template, origin)));
            }
        }
        Some(())
    }

    fn reject(&mut self, file: &Path, line: Option<usize>, why: impl std::fmt::Display) {
        let problem =
            Code::InvalidApplication.problem(format!("{} cannot be read: {why}", file.display()), "correct the file");
        self.unreadable.push(Unreadable { file: file.into(), line, problem });
    }
}

fn shown(path: &Path) -> String {
    if path.as_os_str() == STANDARD_INPUT { "standard input".to_owned() } else { path.display().to_string() }
}

fn obstacle(error: &walkdir::Error) -> String {
    match error.path().zip(error.io_error()) {
        Some((path, cause)) => format!("--file: {} cannot be read: {cause}", path.display()),
        None => format!("--file: {error}"),
    }
}

/// One byte past the limit, so that the parser refuses it.
pub(super) fn read_bounded(source: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(yaml::MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

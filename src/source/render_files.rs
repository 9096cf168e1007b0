//! The files of a render: copied out of snapshots and archives, within limits, and with links followed.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::chart::ChartFolder;
use super::files::{Checkout, File};
use super::view::{Halt, Unread};
use crate::model::{ChartArchive, Entry, Problem, RepoPath};

const MAX_BYTES: usize = 32 << 20;
const MAX_ENTRIES: usize = 20_000;
/// Of folders, links and archives together.
const MAX_DEPTH: usize = 32;

/// Why there is no job.
pub enum NoJob {
    Halt(Halt),
    /// Argo CD applies the files as they are.
    PlainManifests,
    Plugin,
    /// It cannot be rendered here, for this reason.
    Impossible(String),
}

impl NoJob {
    pub(super) fn because(reason: impl Into<String>) -> Self {
        Self::Impossible(reason.into())
    }

    /// `what` is the input that is lacking.
    pub(super) fn unread(what: &str, unread: Unread) -> Self {
        match unread {
            Unread::Opaque(_) => Self::Impossible(format!("{what} cannot be fetched from here")),
            Unread::Failed(problem) => problem.into(),
        }
    }
}

impl From<Halt> for NoJob {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<Problem> for NoJob {
    fn from(problem: Problem) -> Self {
        Self::Halt(Halt::Failed(problem))
    }
}

#[derive(Default)]
pub(super) struct JobFiles {
    files: BTreeMap<RepoPath, Vec<u8>>,
    bytes: usize,
    entries: usize,
    caveats: Vec<String>,
}

/// A path of our own below `folder`.
pub(super) fn below(folder: &RepoPath, name: &str) -> Result<RepoPath, NoJob> {
    let path = folder.join(name).filter(|path| path.is_within(folder));
    path.ok_or_else(|| NoJob::because(format!("`{}` is no name for a file", name.escape_debug())))
}

impl JobFiles {
    pub(super) fn finish(self) -> (BTreeMap<RepoPath, Vec<u8>>, Vec<String>) {
        (self.files, self.caveats)
    }

    pub(super) fn has(&self, path: &RepoPath) -> bool {
        self.files.contains_key(path)
    }

    pub(super) fn put(&mut self, to: RepoPath, bytes: Vec<u8>) {
        self.bytes += bytes.len();
        self.files.insert(to, bytes);
    }

    fn read(&self, file: &File) -> Result<Vec<u8>, NoJob> {
        let bytes = file.checkout.snapshot.bytes(&file.path, MAX_BYTES.saturating_sub(self.bytes))?;
        bytes.ok_or_else(|| NoJob::because(format!("its files are larger than {} MiB", MAX_BYTES >> 20)))
    }

    pub(super) fn copy_file(&mut self, file: &File, to: RepoPath) -> Result<(), NoJob> {
        match file.entry {
            Some(Entry::File) => self.put(to, self.read(file)?),
            Some(Entry::Submodule) => return Err(NoJob::because(format!("{} is in a submodule", file.path))),
            _ => {}
        }
        Ok(())
    }

    /// With `keeps_archives` off, the chart's own `charts/*.tgz` are left out, as `helm dependency build` deletes them.
    pub(super) fn copy_chart(&mut self, chart: &ChartFolder, to: &RepoPath, keeps_archives: bool) -> Result<(), NoJob> {
        let folder = chart.checkout.find(&chart.folder, ".")?;
        self.copy_folder(&folder, to, keeps_archives, 0)
    }

    fn copy_folder(&mut self, folder: &File, to: &RepoPath, keeps_archives: bool, depth: usize) -> Result<(), NoJob> {
        if folder.entry != Some(Entry::Folder) {
            return self.copy_file(folder, to.clone());
        }
        let names = folder.checkout.snapshot.list(&folder.path)?;
        self.entries += names.len();
        if depth > MAX_DEPTH || self.entries > MAX_ENTRIES {
            return Err(NoJob::because(format!(
                "it has more than {MAX_ENTRIES} files, or {MAX_DEPTH} levels of folders"
            )));
        }
        let holds_charts = to.segments().last() == Some("charts");
        for name in names {
            // A link out of the repository is no part of the chart.
            let Ok(file) = folder.checkout.find(&folder.path, &name) else { continue };
            let is_file = file.entry == Some(Entry::File);
            match name.strip_suffix(".tgz") {
                Some(stem) if is_file && holds_charts => {
                    if keeps_archives || depth > 1 {
                        self.unpack(&file, &below(to, &format!("{stem}.unpacked"))?, depth)?;
                    }
                }
                _ if is_file && name == "values.schema.json" => self.copy_schema(&file, below(to, &name)?)?,
                _ => self.copy_folder(&file, &below(to, &name)?, keeps_archives, depth + 1)?,
            }
        }
        Ok(())
    }

    /// An archive is unpacked here, under our limits, and so that its schemas can be looked at.
    fn unpack(&mut self, file: &File, to: &RepoPath, depth: usize) -> Result<(), NoJob> {
        let archive =
            ChartArchive::read(&self.read(file)?).map_err(|why| file.unusable(format!("the archive {why}")))?;
        let checkout = Checkout { snapshot: Arc::new(archive), ..file.checkout.clone() };
        self.copy_folder(&checkout.find(&RepoPath::root(), ".")?, to, true, depth + 2)
    }

    /// Helm would fetch what a schema refers to, from a URL or from our disk.
    fn copy_schema(&mut self, file: &File, to: RepoPath) -> Result<(), NoJob> {
        let bytes = self.read(file)?;
        if serde_json::from_slice(&bytes).is_ok_and(|schema| !refers_elsewhere(&schema)) {
            self.put(to, bytes);
        } else {
            self.caveats.push(format!("{} was left out, since it refers to other files or is no JSON", file.path));
        }
        Ok(())
    }
}

fn refers_elsewhere(schema: &Value) -> bool {
    let is_built_in =
        |url: &str| ["http://json-schema.org/", "https://json-schema.org/"].iter().any(|start| url.starts_with(start));
    match schema {
        Value::Array(items) => items.iter().any(refers_elsewhere),
        Value::Object(fields) => fields.iter().any(|(key, value)| match (key.as_str(), value.as_str()) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", Some(target)) => !target.starts_with('#'),
            ("$schema", Some(url)) => !is_built_in(url),
            _ => refers_elsewhere(value),
        }),
        _ => false,
    }
}

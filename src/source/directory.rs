//! The files that Argo CD reads for a directory source, and the images that they name.

use std::collections::HashSet;
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::files::{Checkout, File};
use super::image_fields::{ImageField, image_fields};
use super::resolved::ResolvedSource;
use super::view::{Halt, Tree, Unread, View};
use crate::model::{Code, Entry, Problem, RepoPath, SourceType};
use crate::yaml::{self, Document, Node};

/// Files and folders that are looked at for one source.
const MAX_ENTRIES: usize = 20_000;
/// Bytes that are read for one source. Argo CD's own limit is 10 MB, unless it is raised.
pub(super) const MAX_TOTAL_BYTES: usize = 32 << 20;
const MAX_GLOB_BYTES: usize = 16 << 10;
const SKIP_MARK: &str = "+argocd:skip-file-rendering";

/// A directory source's folder, and its `directory` settings.
pub struct Directory {
    pub checkout: Checkout,
    pub folder: RepoPath,
    recurse: bool,
    any_extension: bool,
    include: Option<GlobSet>,
    exclude: Option<GlobSet>,
}

/// A file that a source reads, and the path under which it does. The two differ for a link.
#[derive(Clone)]
pub struct Listed {
    pub path: RepoPath,
    pub file: File,
}

/// What a directory source's files hold.
pub struct Contents {
    pub checkout: Checkout,
    pub folder: RepoPath,
    /// Those that name some image.
    pub manifests: Vec<(Listed, Vec<ImageField>)>,
    /// Manifests that cannot be parsed, each with its text.
    pub broken: Vec<(Problem, String)>,
    /// Each with its text.
    pub jsonnet: Vec<(RepoPath, String)>,
}

impl Directory {
    /// `None` for a source of another type, or one whose files are not for us to read.
    pub fn of(view: &View<'_>, index: usize) -> Result<Option<Self>, Halt> {
        let resolved = ResolvedSource::with_files(view, index)?;
        let checkout = match &resolved.tree {
            Tree::Git(checkout) if resolved.kind == Some(SourceType::Directory) => checkout.clone(),
            Tree::Unread(Unread::Failed(problem)) => return Err(problem.clone().into()),
            _ => return Ok(None),
        };
        let settings = resolved.block("directory");
        let pattern = |key: &str| match settings.get(key).and_then(|value| value.as_str()).unwrap_or_default() {
            "" => Ok(None),
            long if long.len() > MAX_GLOB_BYTES => {
                let cause = format!("`directory.{key}` is longer than the limit of {} KiB", MAX_GLOB_BYTES >> 10);
                Err(Code::CannotRender.problem(cause, "shorten it, or split the source"))
            }
            pattern => Ok(Some(glob(pattern))),
        };
        let is_on = |key: &str| settings.get(key).is_some_and(|value| *value == true);
        Ok(Some(Self {
            checkout,
            recurse: is_on("recurse"),
            any_extension: is_on("disableextensionfilter"),
            include: pattern("include")?,
            exclude: pattern("exclude")?,
            folder: resolved.folder,
        }))
    }

    /// Whether the settings select a file at this path.
    pub fn selects(&self, path: &RepoPath) -> bool {
        if !path.is_within(&self.folder) {
            return false;
        }
        let name = path.as_str()[self.folder.as_str().len()..].trim_start_matches('/');
        (self.any_extension || matches!(extension(path), "yaml" | "yml" | "json" | "jsonnet"))
            && (self.recurse || !name.contains('/'))
            && self.include.as_ref().is_none_or(|glob| glob.is_match(name))
            && !self.exclude.as_ref().is_some_and(|glob| glob.is_match(name))
    }

    /// The selected files, sorted by path. A link to a file is followed, and one to a folder is not.
    pub fn files(&self) -> Result<Vec<Listed>, Problem> {
        let snapshot = &self.checkout.snapshot;
        let (mut folders, mut files, mut seen) = (vec![self.folder.clone()], Vec::new(), 0);
        while let Some(folder) = folders.pop() {
            self.checkout.check_limits(&folder)?;
            let names = snapshot.list(&folder)?;
            seen += names.len();
            if seen > MAX_ENTRIES {
                return Err(self.past_limit(&format!("{MAX_ENTRIES} files and folders")));
            }
            for path in names.iter().filter_map(|name| folder.join(name)) {
                let is_selected = self.selects(&path);
                if !is_selected && !self.recurse {
                    continue;
                }
                let file = match snapshot.entry(&path)? {
                    Some(Entry::Folder) if self.recurse => {
                        folders.push(path);
                        continue;
                    }
                    Some(Entry::Link(_)) if is_selected => self.checkout.find(&RepoPath::root(), path.as_str())?,
                    entry => File { checkout: self.checkout.clone(), path: path.clone(), entry },
                };
                if is_selected && file.exists() {
                    files.push(Listed { path, file });
                }
            }
        }
        files.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(files)
    }

    pub fn contents(self) -> Result<Contents, Problem> {
        let (mut manifests, mut broken, mut jsonnet) = (Vec::new(), Vec::new(), Vec::new());
        let (mut room, mut seen) = (MAX_TOTAL_BYTES, HashSet::new());
        for listed in self.files()? {
            if !seen.insert(listed.file.path.clone()) {
                continue;
            }
            let bytes = self.checkout.snapshot.bytes(&listed.file.path, room)?;
            let bytes = bytes.ok_or_else(|| self.past_limit(&format!("{} MiB of manifests", MAX_TOTAL_BYTES >> 20)))?;
            room = room.saturating_sub(bytes.len());
            let text = searchable(&bytes);
            if extension(&listed.path) == "jsonnet" {
                jsonnet.extend((!text.contains(SKIP_MARK)).then_some((listed.path, text)));
                continue;
            }
            match listed.objects(&text) {
                Ok(Some(document)) => manifests.push((listed, image_fields(&document))),
                Ok(None) => {}
                Err(problem) => broken.push((problem, text)),
            }
        }
        manifests.retain(|(_, fields)| !fields.is_empty());
        Ok(Contents { checkout: self.checkout, folder: self.folder, manifests, broken, jsonnet })
    }

    fn past_limit(&self, limit: &str) -> Problem {
        Code::CannotRender.problem(
            format!("{} in {} holds more than {limit}", self.folder, self.checkout.url),
            "split the source, or narrow it with its `path` and `directory` settings",
        )
    }
}

impl Listed {
    /// Whether Argo CD takes objects from it, or would once it is mended.
    pub fn is_applied(&self) -> Result<bool, Problem> {
        let Some(bytes) = self.file.checkout.snapshot.bytes(&self.file.path, yaml::MAX_BYTES)? else { return Ok(true) };
        Ok(!matches!(self.objects(&searchable(&bytes)), Ok(None)))
    }

    /// `None` for a file that Argo CD passes over.
    fn objects(&self, text: &str) -> Result<Option<Arc<Document>>, Problem> {
        if text.contains(SKIP_MARK) {
            return Ok(None);
        }
        let is_json = extension(&self.path) == "json";
        let looks_like_a_manifest = ["apiVersion:", "kind:", "metadata:"].iter().all(|key| text.contains(key));
        let document = match self.file.checkout.snapshot.document(&self.file.path)? {
            Ok(document) => document,
            Err(error) if is_json || looks_like_a_manifest => return Err(self.file.unusable(error)),
            Err(_) => return Ok(None),
        };
        let has_kind = |root: &Node<'_>| root.get("kind").and_then(Node::text).is_some_and(|kind| !kind.is_empty());
        let roots: Vec<_> = document.roots().filter(|root| !root.is_null()).collect();
        match roots.iter().position(|root| !has_kind(root)) {
            None if roots.is_empty() => Ok(None),
            None if is_json && roots.len() > 1 => Err(self.file.unusable("a JSON file may hold only one object")),
            None => Ok(Some(document.clone())),
            Some(0) if !looks_like_a_manifest => Ok(None),
            Some(index) => Err(self.file.unusable(format!("document {} is no object with a `kind`", index + 1))),
        }
    }
}

/// Text in which words can be looked for, also in UTF-16, which Argo CD reads and we do not edit.
fn searchable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "")
}

fn extension(path: &RepoPath) -> &str {
    path.as_str().rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// In Argo CD `*` crosses `/`, so `**` means no more than `*`. A broken glob matches nothing.
fn glob(pattern: &str) -> GlobSet {
    let mut single = String::new();
    for character in pattern.chars() {
        if character != '*' || !single.ends_with('*') || single.ends_with("\\*") {
            single.push(character);
        }
    }
    let glob = GlobBuilder::new(&single).backslash_escape(true).empty_alternates(true).build();
    glob.and_then(|glob| GlobSetBuilder::new().add(glob).build()).unwrap_or_else(|_| GlobSet::empty())
}

//! Files of a snapshot as Argo CD finds them: through symbolic links, and by glob.

use std::fmt;
use std::sync::Arc;

use crate::model::{BranchId, Code, Entry, Problem, RepoPath, RepoUrl, Snapshot, hide_logins};
use crate::yaml::Document;

/// Argo CD's own limit.
const MAX_LINKS: usize = 10;
/// Entries that one glob may look at.
const MAX_GLOB_ENTRIES: usize = 100_000;

/// A snapshot, with the URL through which it was read.
#[derive(Clone)]
pub struct Checkout {
    pub url: RepoUrl,
    pub snapshot: Arc<dyn Snapshot>,
    /// The source that it stands for; none for a `git-repository` that is no source.
    pub source: Option<usize>,
}

/// A path in a checkout, after links.
#[derive(Clone)]
pub struct File {
    pub checkout: Checkout,
    pub path: RepoPath,
    /// `None` if nothing is there; never a link.
    pub entry: Option<Entry>,
}

impl Checkout {
    pub fn branch(&self) -> Option<BranchId> {
        Some(BranchId { repository: self.url.id().clone(), name: self.snapshot.branch()?.to_owned() })
    }

    pub fn is(&self, other: &Self) -> bool {
        let revision = |checkout: &Self| (checkout.snapshot.commit().to_owned(), checkout.branch());
        self.url.id() == other.url.id() && revision(self) == revision(other)
    }

    /// Follows `path` from `folder`, and every link on the way, without leaving the repository.
    pub fn find(&self, folder: &RepoPath, path: &str) -> Result<File, Problem> {
        let outside = |how: &str| {
            let cause = format!("`{}` {how} {}", hide_logins(path).escape_debug(), self.url);
            Code::NotPermitted.problem(cause, "use a path that stays inside the repository and out of `.git`")
        };
        let mut wanted = folder.join(path).ok_or_else(|| outside("leads out of"))?;
        for _ in 0..=MAX_LINKS {
            match self.nearest_entry(&wanted)? {
                (link, Some(Entry::Link(target))) => {
                    let rest = &wanted.as_str()[link.as_str().len()..];
                    let next =
                        if target.starts_with('/') { None } else { link.parent().join(&format!("{target}{rest}")) };
                    wanted = next.ok_or_else(|| outside("is a link that leads out of"))?;
                }
                (at, entry) => {
                    let entry = entry.filter(|entry| at == wanted || *entry == Entry::Submodule);
                    return Ok(File { checkout: self.clone(), path: wanted, entry });
                }
            }
        }
        Err(outside(&format!("is a chain of more than {MAX_LINKS} links in")))
    }

    /// The entry at `path` or, if there is none, the first thing on the way that is no folder.
    fn nearest_entry(&self, path: &RepoPath) -> Result<(RepoPath, Option<Entry>), Problem> {
        let mut at = path.clone();
        loop {
            match self.snapshot.entry(&at)? {
                None if !at.is_root() => at = at.parent(),
                entry => return Ok((at, entry)),
            }
        }
    }

    /// The files that match, a folder's own before those of its subfolders, each sorted by name.
    ///
    /// Messages call the pattern `shown`.
    pub(super) fn glob(&self, pattern: &RepoPath, shown: &str) -> Result<Vec<File>, Problem> {
        let unusable =
            |why: String| Code::CannotRender.problem(format!("the glob `{shown}` {why}"), "correct it in `valueFiles`");
        let glob = globset::GlobBuilder::new(pattern.as_str()).literal_separator(true).build();
        let matcher = glob.map_err(|error| unusable(format!("is malformed ({})", error.kind())))?.compile_matcher();
        let fixed: Vec<_> = pattern.segments().take_while(|segment| !segment.contains(['*', '?', '[', '{'])).collect();
        let deepest = if pattern.as_str().contains("**") { usize::MAX } else { pattern.segments().count() };
        let (mut folders, mut found, mut seen) = (vec![fixed.join("/")], Vec::new(), 0);
        while let Some(folder) = folders.pop() {
            let real = self.find(&RepoPath::root(), &folder)?;
            let mut names =
                if real.entry == Some(Entry::Folder) { self.snapshot.list(&real.path)? } else { Vec::new() };
            names.sort();
            seen += names.len();
            if seen > MAX_GLOB_ENTRIES {
                return Err(unusable(format!("looks at more than {MAX_GLOB_ENTRIES} files")));
            }
            let mut below = Vec::new();
            for name in names {
                let spelt = if folder.is_empty() { name.clone() } else { format!("{folder}/{name}") };
                let file = self.find(&real.path, &name)?;
                match file.entry {
                    // A link back to a folder above would never end.
                    Some(Entry::Folder) if spelt.split('/').count() < deepest && !real.path.is_within(&file.path) => {
                        below.push(spelt)
                    }
                    Some(Entry::File) if matcher.is_match(&spelt) => found.push(file),
                    _ => {}
                }
            }
            folders.extend(below.into_iter().rev());
        }
        Ok(found)
    }
}

impl File {
    pub fn is(&self, other: &Self) -> bool {
        self.path == other.path && self.checkout.is(&other.checkout)
    }

    pub fn exists(&self) -> bool {
        self.entry == Some(Entry::File)
    }

    /// A file that is missing reads as empty.
    pub fn read(&self) -> Result<Arc<Document>, Problem> {
        match self.entry {
            None => Ok(Arc::default()),
            Some(Entry::File) => self.checkout.snapshot.document(&self.path)?.map_err(|error| self.unusable(error)),
            Some(Entry::Submodule) => Err(Code::NoEffect.problem(
                format!("{self} lies in a submodule, which is another repository"),
                "add that repository as a source with a `ref`, and list the file through it",
            )),
            Some(_) => Err(self.unusable("it is a folder")),
        }
    }

    pub(super) fn unusable(&self, why: impl fmt::Display) -> Problem {
        Code::CannotRender.problem(format!("{self} cannot be used: {why}"), "correct the file; it was left as it is")
    }
}

/// Whether SOPS has encrypted it. Its checksum covers the values that are left readable too, so no edit is possible.
pub fn is_sealed(document: &Document) -> bool {
    document.roots().any(|root| root.get("sops").is_some_and(|sops| sops.get("mac").is_some()))
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.path, self.checkout.url)
    }
}

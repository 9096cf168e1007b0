//! Files of a snapshot as Argo CD finds them: through symbolic links, and by glob.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use globset::{GlobBuilder, GlobSetBuilder};

use crate::model::{BranchId, Code, Entry, Problem, RepoPath, RepoUrl, Snapshot, hide_logins, why_git_refuses};
use crate::yaml::{Document, Node};

/// Argo CD's own limit.
const MAX_LINKS: usize = 10;
/// Entries that the globs of one source may look at.
const MAX_GLOB_ENTRIES: usize = 100_000;
/// To compile a glob counts as this many entries, and as one more for each byte.
const ENTRIES_PER_GLOB: usize = 100;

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
            self.check_limits(&wanted)?;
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

    pub(super) fn check_limits(&self, path: &RepoPath) -> Result<(), Problem> {
        let Some(limit) = path.past_limit() else { return Ok(()) };
        let start: String = hide_logins(path.as_str()).chars().take(60).collect();
        Err(Code::CannotRender.problem(format!("the path `{start}…` in {} is {limit}", self.url), "use a shorter one"))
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
    /// Messages call the pattern `shown`. `seen` counts the entries that the source's globs have looked at.
    pub(super) fn glob(&self, pattern: &RepoPath, shown: &str, seen: &Cell<usize>) -> Result<Vec<File>, Problem> {
        self.check_limits(pattern)?;
        let unusable =
            |why: String| Code::CannotRender.problem(format!("the glob `{shown}` {why}"), "correct it in `valueFiles`");
        let count = |entries: usize| {
            seen.set(seen.get() + entries);
            if seen.get() > MAX_GLOB_ENTRIES {
                return Err(unusable(format!("takes the source's globs past the limit of {MAX_GLOB_ENTRIES} files")));
            }
            Ok(())
        };
        count(ENTRIES_PER_GLOB + pattern.as_str().len())?;
        let glob = GlobBuilder::new(pattern.as_str()).literal_separator(true).build();
        let matcher = glob.and_then(|glob| GlobSetBuilder::new().add(glob).build());
        let matcher = matcher.map_err(|error| unusable(format!("is malformed ({})", error.kind())))?;
        let fixed: Vec<_> = pattern.segments().take_while(|segment| !segment.contains(['*', '?', '[', '{'])).collect();
        let deepest = if pattern.as_str().contains("**") { usize::MAX } else { pattern.segments().count() };
        let (mut folders, mut found) = (vec![fixed.join("/")], Vec::new());
        while let Some(folder) = folders.pop() {
            let real = self.find(&RepoPath::root(), &folder)?;
            let mut names =
                if real.entry == Some(Entry::Folder) { self.snapshot.list(&real.path)? } else { Vec::new() };
            names.sort();
            count(names.len())?;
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

    /// Refuses a missing file that cannot be committed, or after which the branch could not be checked out.
    pub fn check_can_be_created(&self) -> Result<(), Problem> {
        let why = match self.checkout.nearest_entry(&self.path)? {
            (folder, None | Some(Entry::Folder)) => why_git_refuses(&self.path, &folder),
            (other, _) => Some(format!("{other} is a file, not a folder")),
        };
        why.map_or(Ok(()), |why| {
            let remedy = "choose another path; the name of an override file follows the Application's";
            Err(Code::EditRefused.problem(format!("{self} cannot be created: {why}"), remedy))
        })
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
    struct Sealed(bool);
    let has_checksum = |root: Node<'_>| root.get("sops").is_some_and(|sops| sops.get("mac").is_some());
    document.derived(|document| Sealed(document.roots().any(has_checksum))).0
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.path, self.checkout.url)
    }
}

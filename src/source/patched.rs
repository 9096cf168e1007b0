//! Edits that wait on a side branch, made again on a base that has moved.

use std::collections::HashMap;
use std::sync::Arc;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::model::{Entry, Problem, RepoPath, Snapshot};
use crate::yaml::{self, Document};

/// The edit from `before` to `after`, made on `onto`. `None` where that would be a guess.
///
/// Our edits replace single lines, so unlike git's merge this does not mind what happened next to them.
/// A line that the base has changed itself stays as the base has it.
fn replay(before: &str, after: &str, onto: &str) -> Option<String> {
    if before == onto || after == onto {
        return Some(after.to_owned());
    }
    let [before, after, mut onto] = [before, after, onto].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    if before.len() != after.len() {
        return None;
    }
    // A line such as `tag: 1.0.0` may stand many times, and one that is added or removed leaves in doubt which is which.
    let is_clear = |line: usize, onto: &[&str]| {
        let count = |lines: &[&str]| lines.iter().filter(|other| **other == before[line]).count();
        onto.len() == before.len() || (count(&before), count(onto)) == (1, 1)
    };
    let (base, mut kept) = (onto.clone(), HashMap::new());
    for (tag, old, new) in
        capture_diff_slices(Algorithm::Patience, &before, &base).iter().map(similar::DiffOp::as_tag_tuple)
    {
        if tag == DiffTag::Equal {
            kept.extend(old.zip(new));
        }
    }
    for line in (0..before.len()).filter(|&line| before[line] != after[line]) {
        match kept.get(&line) {
            Some(&there)
                if is_clear(line, &base)
                    && (base.len() != before.len() || there == line || base[line] != before[line]) =>
            {
                onto[there] = after[line]
            }
            None if base.len() == before.len() || !base.contains(&before[line]) => {}
            _ => return None,
        }
    }
    Some(onto.concat())
}

/// Other files than a base has, under that base's name, so that planning takes them for it.
pub struct PatchedSnapshot {
    base: Arc<dyn Snapshot>,
    files: Arc<dyn Snapshot>,
    changed: HashMap<RepoPath, Arc<Document>>,
    /// A chart's archives. `None` is one that is deleted.
    archives: HashMap<RepoPath, Option<Vec<u8>>>,
}

impl PatchedSnapshot {
    pub fn new(base: Arc<dyn Snapshot>, files: Arc<dyn Snapshot>) -> Self {
        Self { base, files, changed: HashMap::new(), archives: HashMap::new() }
    }

    /// `None` deletes the file.
    pub fn replace(&mut self, path: RepoPath, content: Option<Vec<u8>>) -> Result<(), yaml::Error> {
        match content {
            Some(bytes) if !path.is_archive() => {
                drop(self.changed.insert(path, Arc::new(Document::from_bytes(bytes)?)))
            }
            archive => drop(self.archives.insert(path, archive)),
        }
        Ok(())
    }

    /// Makes an edit again, and gives the file's new text if that changes it. The error is a file that takes no such edit.
    pub fn reapply(&mut self, path: &RepoPath, before: &str, after: &str) -> Result<Option<&str>, RepoPath> {
        let present = match self.entry(path) {
            Ok(Some(Entry::File)) => self.document(path).ok().and_then(Result::ok),
            Ok(None) if before.is_empty() => Some(Arc::default()),
            _ => None,
        };
        let present = present.ok_or_else(|| path.clone())?;
        let text = replay(before, after, present.text()).ok_or_else(|| path.clone())?;
        if text == present.text() {
            return Ok(None);
        }
        self.changed.insert(path.clone(), Arc::new(Document::parse(text).map_err(|_| path.clone())?));
        Ok(self.changed.get(path).map(|document| document.text()))
    }
}

impl Snapshot for PatchedSnapshot {
    fn commit(&self) -> &str {
        self.base.commit()
    }

    fn branch(&self) -> Option<&str> {
        self.base.branch()
    }

    fn is_default_branch(&self) -> bool {
        self.base.is_default_branch()
    }

    fn entry(&self, path: &RepoPath) -> Result<Option<Entry>, Problem> {
        match self.archives.get(path) {
            Some(archive) => Ok(archive.as_ref().map(|_| Entry::File)),
            None if self.changed.contains_key(path) => Ok(Some(Entry::File)),
            None => self.files.entry(path),
        }
    }

    fn list(&self, folder: &RepoPath) -> Result<Vec<String>, Problem> {
        let mut names = self.files.list(folder)?;
        for (path, archive) in self.archives.iter().filter(|(path, _)| path.parent() == *folder) {
            let name = path.segments().last().unwrap_or_default();
            names.retain(|other| other != name);
            names.extend(archive.as_ref().map(|_| name.to_owned()));
        }
        Ok(names)
    }

    fn bytes(&self, file: &RepoPath, limit: usize) -> Result<Option<Vec<u8>>, Problem> {
        if let Some(archive) = self.archives.get(file) {
            return Ok(archive.clone().filter(|bytes| bytes.len() <= limit));
        }
        match self.changed.get(file) {
            Some(document) => Ok((document.text().len() <= limit).then(|| document.text().into())),
            None => self.files.bytes(file, limit),
        }
    }

    fn document(&self, file: &RepoPath) -> Result<Result<Arc<Document>, yaml::Error>, Problem> {
        self.changed.get(file).map_or_else(|| self.files.document(file), |document| Ok(Ok(document.clone())))
    }
}

#[cfg(test)]
#[test]
fn an_edit_follows_its_line_or_is_not_made() {
    let made = |before: &str, after: &str, onto: &str| {
        let [before, after, onto] = [before, after, onto].map(|text| text.replace(' ', "\n") + "\n");
        replay(&before, &after, &onto).map(|text| text.trim_end().replace('\n', " "))
    };
    assert_eq!(made("a t1 b", "a t2 b", "x A t1 B").unwrap(), "x A t2 B");
    assert_eq!(made("a t1 b t1", "a t1 b t2", "A t1 b t1").unwrap(), "A t1 b t2");
    assert_eq!(made("a t1 b", "a t2 b", "a t3 B").unwrap(), "a t3 B");
    assert_eq!(made("a", "a t2", "a").unwrap(), "a t2");
    assert_eq!(made("a", "a t2", "a b"), None);
    assert_eq!(made("a t1 b t1", "a t2 b t1", "b t1"), None);
}

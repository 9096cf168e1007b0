//! The folders that a run of commits rewrites, kept in git's own encoding so that what is not edited stays as it is.

use std::collections::{BTreeMap, HashMap};
use std::io;

use git2::{Odb, Oid};

use super::pack::Pack;
use super::tree::{Entry, FOLDER, entries};

const FILE: &[u8] = b"100644";
const EXECUTABLE: &[u8] = b"100755";

pub(super) struct Folders<'a> {
    mirror: Odb<'a>,
    /// By path, the latest version of each that has been rewritten.
    latest: HashMap<String, Box<[u8]>>,
}

impl<'a> Folders<'a> {
    pub(super) fn new(mirror: Odb<'a>) -> Self {
        Self { mirror, latest: HashMap::new() }
    }

    /// Adds to `pack` the folder at `path`, which was `old`, with `files` put in. Their paths count from that folder,
    /// and one with no id is deleted.
    pub(super) fn rewrite(
        &mut self,
        pack: &mut Pack,
        path: &str,
        old: Option<Oid>,
        files: &[(&str, Option<Oid>)],
    ) -> io::Result<Oid> {
        let before = match (self.latest.remove(path), old) {
            (Some(latest), _) => latest,
            (None, Some(old)) => self.mirror.read(old).map_err(io::Error::other)?.data().into(),
            (None, None) => Box::default(),
        };
        let mut entries = entries(&before).ok_or_else(|| io::Error::other(format!("the folder /{path} is damaged")))?;
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for (file, blob) in files {
            let (name, below) = file.split_once('/').unwrap_or((file, ""));
            by_name.entry(name.as_bytes()).or_default().push((below, *blob));
        }
        for (name, _) in by_name.extract_if(.., |_, files| files[..] == [("", None)]) {
            entries.retain(|entry| entry.name != name || entry.is_folder());
        }
        for entry in &mut entries {
            if let Some(files) = by_name.remove(entry.name) {
                *entry = self.entry(pack, path, entry.name, Some(entry), &files)?;
            }
        }
        if !by_name.is_empty() {
            for (name, files) in by_name {
                entries.push(self.entry(pack, path, name, None, &files)?);
            }
            entries.sort_by(|a, b| a.sort_key().cmp(b.sort_key()));
        }
        let mut after = Vec::with_capacity(before.len());
        for entry in &entries {
            for part in [entry.mode, b" ", entry.name, b"\0", entry.id.as_bytes()] {
                after.extend_from_slice(part);
            }
        }
        let id = pack.add_tree(&after, old.map(|old| (old, &*before)))?;
        self.latest.insert(path.to_owned(), after.into());
        Ok(id)
    }

    /// What `name` in the folder `parent` becomes. A file never replaces a folder, nor a folder anything else.
    fn entry<'n>(
        &mut self,
        pack: &mut Pack,
        parent: &str,
        name: &'n [u8],
        old: Option<&Entry<'_>>,
        files: &[(&str, Option<Oid>)],
    ) -> io::Result<Entry<'n>> {
        let path = format!("{parent}{}/", String::from_utf8_lossy(name));
        match files {
            [("", Some(id))] if old.is_none_or(|old| old.mode.starts_with(b"100")) => {
                let mode = if old.is_some_and(|old| old.mode == EXECUTABLE) { EXECUTABLE } else { FILE };
                Ok(Entry { mode, name, id: *id })
            }
            _ if old.is_none_or(Entry::is_folder) && files.iter().all(|(below, _)| !below.is_empty()) => {
                Ok(Entry { mode: FOLDER, name, id: self.rewrite(pack, &path, old.map(|old| old.id), files)? })
            }
            _ => Err(io::Error::other(format!("{} would be both a file and a folder", path.trim_end_matches('/')))),
        }
    }
}

//! A folder in git's own encoding.

use std::sync::{Arc, LazyLock};

use git2::Oid;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

pub(super) const FOLDER: &[u8] = b"40000";
const ID_LENGTH: usize = 20;
/// One folder counts as half of this at most, however large it is.
const CACHE_BYTES: u64 = 1 << 20;

pub(super) struct Entry<'a> {
    pub mode: &'a [u8],
    pub name: &'a [u8],
    pub id: Oid,
}

impl Entry<'_> {
    /// Some old tools wrote the mode with a leading zero.
    pub(super) fn is_folder(&self) -> bool {
        self.mode.ends_with(FOLDER) && !self.mode.starts_with(b"1")
    }

    /// Git sorts a folder as if its name ended in a slash.
    pub(super) fn sort_key(&self) -> impl Iterator<Item = &u8> {
        self.name.iter().chain(self.is_folder().then_some(&b'/'))
    }
}

/// An entry is `mode name\0id`. Gives what follows it too.
fn first_entry(tree: &[u8]) -> Option<(Entry<'_>, &[u8])> {
    let (mode, rest) = tree.split_at(tree.iter().position(|&byte| byte == b' ')?);
    let (name, rest) = rest.split_at(rest.iter().position(|&byte| byte == 0)?);
    let (id, rest) = rest.split_at_checked(1 + ID_LENGTH)?;
    Some((Entry { mode, name: &name[1..], id: Oid::from_bytes(&id[1..]).ok()? }, rest))
}

/// `None` if it is damaged.
pub(super) fn entries(mut tree: &[u8]) -> Option<Vec<Entry<'_>>> {
    let mut entries = Vec::new();
    while !tree.is_empty() {
        let entry;
        (entry, tree) = first_entry(tree)?;
        entries.push(entry);
    }
    Some(entries)
}

/// A folder in which names are looked up.
pub(super) struct Folder {
    bytes: Box<[u8]>,
    /// Where each entry starts, sorted by name.
    starts: Box<[usize]>,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Oid, Arc<Folder>> for BySize {
    fn weight(&self, _: &Oid, folder: &Arc<Folder>) -> u64 {
        (folder.bytes.len() as u64 * 5 / 4).clamp(512, CACHE_BYTES / 2)
    }
}

impl Folder {
    /// `read` is called unless the folder was used lately. Its id names its content, so that never goes stale.
    pub(super) fn get(
        id: Oid,
        read: impl FnOnce() -> Result<Box<[u8]>, git2::Error>,
    ) -> Result<Arc<Self>, git2::Error> {
        // Few enough items for one shard, so that one folder may take much of the room.
        static LATELY: LazyLock<Cache<Oid, Arc<Folder>, BySize>> =
            LazyLock::new(|| Cache::with_weighter(32, CACHE_BYTES, BySize));
        let damaged = || git2::Error::from_str(&format!("the folder {id} is damaged"));
        LATELY.get_or_insert_with(&id, || Self::new(read()?).map(Arc::new).ok_or_else(damaged))
    }

    fn new(bytes: Box<[u8]>) -> Option<Self> {
        let (mut named, mut rest) = (Vec::new(), &*bytes);
        while !rest.is_empty() {
            let (start, entry) = (bytes.len() - rest.len(), first_entry(rest)?);
            named.push((entry.0.name, start));
            rest = entry.1;
        }
        named.sort();
        Some(Self { starts: named.into_iter().map(|(_, start)| start).collect(), bytes })
    }

    pub(super) fn entry(&self, name: &str) -> Option<Entry<'_>> {
        let at = |start: usize| first_entry(&self.bytes[start..]).map(|(entry, _)| entry);
        let position = self.starts.binary_search_by_key(&Some(name.as_bytes()), |&start| at(start).map(|own| own.name));
        at(self.starts[position.ok()?])
    }

    /// In git's order. One that is not UTF-8 is left out.
    pub(super) fn names(&self) -> Vec<String> {
        let entries = entries(&self.bytes).unwrap_or_default();
        entries.iter().filter_map(|entry| Some(str::from_utf8(entry.name).ok()?.to_owned())).collect()
    }
}

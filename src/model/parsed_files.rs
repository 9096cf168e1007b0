//! The parsed files of repositories and chart archives. A file that many Applications read is not parsed for each.

use std::sync::{Arc, LazyLock};

use git2::Oid;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::{Problem, RepoPath};
use crate::yaml::{self, Document};

/// Memory for the files that were parsed last. Most are one Application's own, and never needed again.
const RECENT_BYTES: u64 = 1 << 20;
/// Memory for the files that have turned out to be common, because they were needed again after they were dropped.
const COMMON_BYTES: u64 = 96 << 20;
/// An Application's own file is parsed twice: to find the tag, and to edit it.
const PARSES_OF_A_COMMON_FILE: u8 = 3;
/// A smaller file costs less to parse than the rest of an Application's planning.
const MIN_COMMON_WEIGHT: u64 = 16 << 10;

static PARSED: LazyLock<ParsedFiles> = LazyLock::new(ParsedFiles::new);

/// It names the content, so an entry never goes stale.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum FileKey {
    Blob(Oid),
    /// With the archive's SHA-256.
    InArchive(Arc<str>, RepoPath),
}

type Parsed = Result<Arc<Document>, yaml::Error>;

/// `read` gives the file's bytes, or `None` if they are more than [`yaml::MAX_BYTES`].
pub fn parsed_file(key: &FileKey, read: impl FnOnce() -> Result<Option<Vec<u8>>, Problem>) -> Result<Parsed, Problem> {
    PARSED.get(key, read)
}

/// Between cycles nothing is parsed, since bindings are remembered.
pub fn forget_common_files() {
    PARSED.common.clear();
    PARSED.parses.clear();
}

fn weight(parsed: &Parsed) -> u64 {
    let bytes = parsed.as_ref().map_or(0, |document| document.weight());
    u64::try_from(bytes).unwrap_or(u64::MAX)
}

/// A huge file is the dearest to parse again, so it is let in as if it had this weight.
#[derive(Clone)]
struct AtMost(u64);

impl Weighter<FileKey, Parsed> for AtMost {
    fn weight(&self, _: &FileKey, parsed: &Parsed) -> u64 {
        weight(parsed).clamp(512, self.0)
    }
}

struct ParsedFiles {
    recent: Cache<FileKey, Parsed, AtMost>,
    common: Cache<FileKey, Parsed, AtMost>,
    parses: Cache<FileKey, u8>,
}

impl ParsedFiles {
    fn new() -> Self {
        // Few enough items for one shard, so that one file may take most of the room.
        Self {
            recent: Cache::with_weighter(32, RECENT_BYTES, AtMost(RECENT_BYTES / 2 + 1)),
            common: Cache::with_weighter(32, COMMON_BYTES, AtMost(COMMON_BYTES * 3 / 4)),
            parses: Cache::new(8192),
        }
    }

    fn get(&self, key: &FileKey, read: impl FnOnce() -> Result<Option<Vec<u8>>, Problem>) -> Result<Parsed, Problem> {
        if let Some(parsed) = self.common.get(key) {
            return Ok(parsed);
        }
        self.recent.get_or_insert_with(key, || {
            let bytes = read()?;
            let is_large = bytes.as_ref().is_some_and(|bytes| bytes.len() as u64 >= MIN_COMMON_WEIGHT);
            let parsed = bytes.ok_or_else(yaml::Error::too_large).and_then(Document::from_bytes).map(Arc::new);
            if is_large || weight(&parsed) >= MIN_COMMON_WEIGHT {
                self.count_parse(key, &parsed);
            }
            Ok(parsed)
        })
    }

    fn count_parse(&self, key: &FileKey, parsed: &Parsed) {
        let parses = self.parses.get(key).unwrap_or(0).saturating_add(1);
        self.parses.insert(key.clone(), parses);
        if parses >= PARSES_OF_A_COMMON_FILE {
            self.common.insert(key.clone(), parsed.clone());
        }
    }
}

#[cfg(test)]
#[test]
fn many_common_files_are_not_parsed_for_each_reader() {
    let (files, mut parses) = (ParsedFiles::new(), 0_usize);
    let valid = format!("text: {}\n", "x".repeat(200_000));
    let texts = [format!("{valid}]"), valid];
    for _reader in 0..20 {
        for file in 0..40 {
            let key = FileKey::InArchive(file.to_string().into(), RepoPath::root());
            let read = || {
                parses += 1;
                Ok(Some(texts[usize::from(file > 0)].clone().into_bytes()))
            };
            assert_eq!(files.get(&key, read).unwrap().is_ok(), file > 0);
        }
    }
    assert!(parses <= 40 * usize::from(PARSES_OF_A_COMMON_FILE), "{parses}");
}

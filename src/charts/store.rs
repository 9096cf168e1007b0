//! The archives that have been fetched. They lie on the disk, and only those in use are unpacked into memory.
//!
//! So a binding can hold on to its chart for good, however many charts there are.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use tempfile::TempPath;

use super::location::Location;
use super::miss::Miss;
use crate::credentials::Fingerprint;
use crate::model::{ChartArchive, Code, Digest, Entry, Problem, RepoPath, Snapshot};
use crate::net::lock;
use crate::runtime::lifetime;
use crate::yaml::{self, Document};

const DISK_BYTES: usize = 512 << 20;
/// What the smallest archive counts as, which also bounds their number.
const MIN_COUNTED_BYTES: usize = 16 << 10;
const MEMORY_BYTES: u64 = 16 << 20;
/// For an archive that nobody asks for.
const FORGET_AFTER: Duration = Duration::from_hours(24);

/// A chart as one login sees it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ArchiveKey {
    pub location: Location,
    /// A version, a digest, or a range for what it last meant.
    pub version: String,
    pub access: Fingerprint,
    pub pass_credentials: bool,
}

#[derive(Clone)]
struct ByWeight;

impl Weighter<String, Arc<ChartArchive>> for ByWeight {
    /// A huge archive is the dearest to unpack again, so it is let in at a fraction of its weight.
    fn weight(&self, _: &String, archive: &Arc<ChartArchive>) -> u64 {
        (archive.weight() as u64).clamp(1, MEMORY_BYTES / 2)
    }
}

/// By SHA-256.
type Unpacked = Cache<String, Arc<ChartArchive>, ByWeight>;

pub(super) struct StoredChart {
    sha256: String,
    file: TempPath,
    size: usize,
    unpacked: Arc<Unpacked>,
    /// Someone has deleted or changed the file.
    is_lost: AtomicBool,
}

struct Record {
    chart: Arc<StoredChart>,
    used: Instant,
}

pub(super) struct Store {
    records: Mutex<HashMap<ArchiveKey, Record>>,
    unpacked: Arc<Unpacked>,
    disk_bytes: usize,
}

impl Default for Store {
    fn default() -> Self {
        // Few enough items for one shard, so that one archive may take half of the room.
        let unpacked = Arc::new(Cache::with_weighter(32, MEMORY_BYTES, ByWeight));
        Self { records: Mutex::default(), unpacked, disk_bytes: DISK_BYTES }
    }
}

impl Store {
    /// Checks a file that has been downloaded. This blocks.
    pub(super) fn read(&self, file: TempPath) -> Result<Arc<StoredChart>, Miss> {
        let bytes = std::fs::read(&file).map_err(Miss::disk)?;
        let archive = ChartArchive::read(&bytes).map_err(Miss::bad_archive)?;
        let sha256 = archive.commit().to_owned();
        self.unpacked.insert(sha256.clone(), Arc::new(archive));
        let (size, unpacked) = (bytes.len().max(MIN_COUNTED_BYTES), self.unpacked.clone());
        Ok(Arc::new(StoredChart { sha256, file, size, unpacked, is_lost: AtomicBool::new(false) }))
    }

    pub(super) fn get(&self, key: &ArchiveKey) -> Option<Arc<StoredChart>> {
        let mut records = lock(&self.records);
        let record = records.get_mut(key).filter(|record| !record.chart.is_lost.load(Ordering::Relaxed))?;
        record.used = Instant::now();
        Some(record.chart.clone())
    }

    /// Past the bound, those that were used longest ago are forgotten. A file goes when no cycle reads it any more.
    pub(super) fn put(&self, key: ArchiveKey, chart: Arc<StoredChart>) {
        let mut records = lock(&self.records);
        records.insert(key, Record { chart, used: Instant::now() });
        let mut total: usize = records.values().map(|record| record.chart.size).sum();
        while total > self.disk_bytes
            && let Some(oldest) = records.iter().min_by_key(|(_, record)| record.used).map(|(key, _)| key.clone())
        {
            total -= records.remove(&oldest).map_or(0, |record| record.chart.size);
        }
    }

    /// Gives the addresses in memory of the charts that are left.
    pub(super) fn forget_old(&self) -> HashSet<usize> {
        self.unpacked.clear();
        let mut records = lock(&self.records);
        records.retain(|_, record| record.used.elapsed() < lifetime(FORGET_AFTER));
        records.values().map(|record| Arc::as_ptr(&record.chart).addr()).collect()
    }
}

impl StoredChart {
    fn archive(&self) -> Result<Arc<ChartArchive>, Problem> {
        self.unpacked.get_or_insert_with(&self.sha256, || {
            let archive = std::fs::read(&self.file).ok().and_then(|bytes| ChartArchive::read(&bytes).ok());
            archive.filter(|archive| archive.commit() == self.sha256).map(Arc::new).ok_or_else(|| self.lost())
        })
    }

    fn lost(&self) -> Problem {
        self.is_lost.store(true, Ordering::Relaxed);
        Code::Chart.unavailable("a chart's archive is gone from the temporary folder")
    }
}

impl Snapshot for StoredChart {
    fn commit(&self) -> &str {
        &self.sha256
    }

    fn branch(&self) -> Option<&str> {
        None
    }

    fn is_default_branch(&self) -> bool {
        false
    }

    fn entry(&self, path: &RepoPath) -> Result<Option<Entry>, Problem> {
        self.archive()?.entry(path)
    }

    fn list(&self, folder: &RepoPath) -> Result<Vec<String>, Problem> {
        self.archive()?.list(folder)
    }

    fn bytes(&self, file: &RepoPath, limit: usize) -> Result<Option<Vec<u8>>, Problem> {
        self.archive()?.bytes(file, limit)
    }

    fn archive_bytes(&self) -> Result<Option<Vec<u8>>, Problem> {
        let bytes = std::fs::read(&self.file).ok().filter(|bytes| Digest::of(bytes).hex() == self.sha256);
        bytes.map(Some).ok_or_else(|| self.lost())
    }

    fn document(&self, file: &RepoPath) -> Result<Result<Arc<Document>, yaml::Error>, Problem> {
        self.archive()?.document(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::RepoUrl;

    fn key(version: &str) -> ArchiveKey {
        let location = Location::of(&RepoUrl::new("https://charts.example"), Some("db")).unwrap();
        ArchiveKey { location, version: version.into(), access: Fingerprint::default(), pass_credentials: false }
    }

    fn add(store: &Store, version: &str) -> std::path::PathBuf {
        let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        std::fs::write(&file, ChartArchive::pack(&[("db/Chart.yaml", version)])).unwrap();
        let path = file.to_path_buf();
        store.put(key(version), store.read(file).unwrap());
        path
    }

    #[test]
    fn past_the_bound_the_archive_that_was_used_longest_ago_goes() {
        let store = Store { disk_bytes: 2 * MIN_COUNTED_BYTES, ..Store::default() };
        let [first, second] = ["1", "2"].map(|version| add(&store, version));
        assert!(store.get(&key("1")).is_some());
        add(&store, "3");
        assert!(first.exists() && !second.exists() && store.get(&key("2")).is_none());
    }

    #[test]
    fn an_archive_is_unpacked_again_and_one_that_is_lost_is_fetched_again() {
        let store = Store::default();
        let (file, chart) = (add(&store, "1"), store.get(&key("1")).unwrap());
        assert!(store.forget_old().contains(&Arc::as_ptr(&chart).addr()) && store.unpacked.is_empty());
        assert_eq!(chart.list(&RepoPath::root()).unwrap(), ["Chart.yaml"]);
        store.forget_old();
        std::fs::remove_file(file).unwrap();
        assert!(chart.list(&RepoPath::root()).is_err() && store.get(&key("1")).is_none());
    }
}

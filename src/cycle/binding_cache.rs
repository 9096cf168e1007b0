//! Where each image was last found. Locating is pure, so while an Application and the snapshots that it read stay the
//! same, the answer does too, and an idle cycle parses no file.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::charts::KeptCharts;
use crate::decide::Located;
use crate::git::KeptSnapshots;
use crate::locate::Binding;
use crate::model::Problem;
use crate::net::lock;
use crate::rules::{Subject, SubjectKey};
use crate::runtime::lifetime;
use crate::source::{Fetched, SnapshotAddress};

/// For a binding that nobody asks for.
const FORGET_AFTER: Duration = Duration::from_hours(1);

pub(super) struct CachedBinding {
    pub read: Box<[(SnapshotAddress, Fetched)]>,
    /// `None` if the Application does not use the image.
    pub binding: Option<Arc<Binding>>,
    pub warnings: Vec<Problem>,
}

struct Record {
    fingerprint: [u64; 2],
    used: Instant,
    cached: Arc<CachedBinding>,
}

#[derive(Default)]
pub(super) struct BindingCache(Mutex<HashMap<SubjectKey, Record>>);

fn fingerprint(subject: &Subject) -> [u64; 2] {
    [subject.tracked.rules_fingerprint, subject.tracked.app.as_ref().map_or(0, |app| app.fingerprint)]
}

impl BindingCache {
    /// The last binding of this subject, if its Application is as it was. The caller must check the snapshots.
    pub(super) fn get(&self, subject: &Subject) -> Option<Arc<CachedBinding>> {
        let mut records = lock(&self.0);
        let record = records.get_mut(&subject.key()).filter(|record| record.fingerprint == fingerprint(subject))?;
        record.used = Instant::now();
        Some(record.cached.clone())
    }

    /// A failure is not kept.
    pub(super) fn put(&self, located: &Located, read: &[(SnapshotAddress, Fetched)]) {
        let key = located.subject.key();
        let Ok(binding) = &located.binding else {
            lock(&self.0).remove(&key);
            return;
        };
        let cached =
            CachedBinding { read: read.into(), binding: binding.clone(), warnings: located.notes.warnings.clone() };
        let record =
            Record { fingerprint: fingerprint(&located.subject), used: Instant::now(), cached: Arc::new(cached) };
        lock(&self.0).insert(key, record);
    }

    /// Also forgets the bindings whose snapshots will not be read again, since they keep mirrors and archives on disk.
    pub(super) fn forget_old(&self, commits: &KeptSnapshots, charts: &KeptCharts) {
        let is_kept = |(_, fetched): &(SnapshotAddress, Fetched)| match fetched {
            Fetched::Read(snapshot) => commits.contains(snapshot) || charts.contains(snapshot),
            Fetched::Opaque | Fetched::Failed(_) => true,
        };
        let (now, lifetime) = (Instant::now(), lifetime(FORGET_AFTER));
        lock(&self.0).retain(|_, record| now - record.used < lifetime && record.cached.read.iter().all(is_kept));
    }
}

//! Where each image was last found. Locating is pure, so while an Application and the snapshots that it read stay the
//! same, the answer does too, and an idle cycle parses no file.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::git::KeptSnapshots;
use crate::locate::Binding;
use crate::model::{AppId, Problem};
use crate::net::lock;
use crate::rules::TrackedApp;
use crate::source::{Fetched, SnapshotAddress};

/// For an answer that nobody asks for.
const FORGET_AFTER: Duration = Duration::from_hours(1);

pub(super) struct Answer {
    pub read: Box<[(SnapshotAddress, Fetched)]>,
    /// `None` if the Application does not use the image.
    pub binding: Option<Arc<Binding>>,
    pub warnings: Vec<Problem>,
}

struct Record {
    fingerprint: [u64; 2],
    used: Instant,
    answer: Arc<Answer>,
}

#[derive(Default)]
pub(super) struct Located(Mutex<HashMap<(AppId, usize), Record>>);

fn fingerprint(tracked: &TrackedApp) -> [u64; 2] {
    [tracked.rules_fingerprint, tracked.app.as_ref().map_or(0, |app| app.fingerprint)]
}

impl Located {
    /// The last answer for this image of the Application as it is now. The caller must check the snapshots.
    pub(super) fn recall(&self, tracked: &TrackedApp, image: usize) -> Option<Arc<Answer>> {
        let mut records = lock(&self.0);
        let record = records
            .get_mut(&(tracked.id.clone(), image))
            .filter(|record| record.fingerprint == fingerprint(tracked))?;
        record.used = Instant::now();
        Some(record.answer.clone())
    }

    pub(super) fn keep(&self, tracked: &TrackedApp, image: usize, answer: Option<Answer>) {
        let (key, mut records) = ((tracked.id.clone(), image), lock(&self.0));
        match answer.map(Arc::new) {
            Some(answer) => {
                records.insert(key, Record { fingerprint: fingerprint(tracked), used: Instant::now(), answer })
            }
            None => records.remove(&key),
        };
    }

    /// Also forgets the answers whose snapshots will not be read again, since they keep mirrors on disk.
    pub(super) fn forget_old(&self, kept: &KeptSnapshots) {
        let now = Instant::now();
        let is_kept = |(_, fetched): &(SnapshotAddress, Fetched)| match fetched {
            Fetched::Read(snapshot) => kept.contains(snapshot),
            Fetched::Opaque | Fetched::Failed(_) => true,
        };
        lock(&self.0).retain(|_, record| now - record.used < FORGET_AFTER && record.answer.read.iter().all(is_kept));
    }
}

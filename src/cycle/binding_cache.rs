//! Where each image was last found. Locating is pure, so while an Application and the snapshots that it read stay the
//! same, the answer does too, and an idle cycle parses no file.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::charts::KeptCharts;
use crate::decide::Located;
use crate::git::KeptSnapshots;
use crate::locate::{Binding, Notes, Trace};
use crate::model::{Application, Problem};
use crate::net::lock;
use crate::rules::{Parents, RuleEntry, Subject, SubjectKey};
use crate::runtime::lifetime;
use crate::source::{Fetched, SnapshotAddress};

/// For a binding that nobody asks for.
const FORGET_AFTER: Duration = Duration::from_hours(1);

pub(super) struct CachedBinding {
    pub read: Box<[(SnapshotAddress, Fetched)]>,
    /// One, or as many as a wildcard has matched.
    pub subjects: Box<[CachedSubject]>,
}

pub(super) struct CachedSubject {
    matched: Option<Arc<RuleEntry>>,
    /// `None` if the Application does not use it.
    binding: Result<Option<Arc<Binding>>, Box<Problem>>,
    warnings: Box<[Problem]>,
    trace: Option<Arc<Trace>>,
}

impl CachedSubject {
    /// `listed` is the subject of the entry itself.
    pub(super) fn located(&self, listed: &Subject) -> Located {
        Located {
            subject: Subject { matched: self.matched.clone(), ..listed.clone() },
            binding: self.binding.clone().map_err(|problem| *problem),
            notes: Notes { warnings: self.warnings.to_vec(), trace: self.trace.clone() },
        }
    }
}

struct Record {
    fingerprint: [u64; 2],
    used: Instant,
    cached: Arc<CachedBinding>,
}

#[derive(Default)]
pub(super) struct BindingCache(Mutex<HashMap<SubjectKey, Record>>);

fn fingerprint(subject: &Subject, parents: &Parents) -> [u64; 2] {
    let of_app = |app: &Arc<Application>| {
        app.fingerprint ^ parents.application_of(app).map_or(0, |parent| parent.sources_fingerprint)
    };
    [subject.tracked.rules_fingerprint, subject.tracked.app.as_ref().map_or(0, of_app)]
}

impl BindingCache {
    /// The last bindings of this entry, if its Application and the parent are as they were. The caller must check the snapshots.
    pub(super) fn get(&self, listed: &Subject, parents: &Parents) -> Option<Arc<CachedBinding>> {
        let mut records = lock(&self.0);
        let record =
            records.get_mut(&listed.key()).filter(|record| record.fingerprint == fingerprint(listed, parents))?;
        record.used = Instant::now();
        Some(record.cached.clone())
    }

    /// A failure is not kept, but for what a wildcard passes over for good.
    pub(super) fn put(
        &self,
        listed: &Subject,
        found: &[Located],
        read: &[(SnapshotAddress, Fetched)],
        parents: &Parents,
    ) {
        let lasts = |located: &Located| {
            located
                .binding
                .as_ref()
                .err()
                .is_none_or(|problem| located.subject.matched.is_some() && !problem.kind.is_temporary())
        };
        if !found.iter().all(lasts) {
            lock(&self.0).remove(&listed.key());
            return;
        }
        let keep = |located: &Located| CachedSubject {
            matched: located.subject.matched.clone(),
            binding: located.binding.clone().map_err(Box::new),
            warnings: located.notes.warnings.as_slice().into(),
            trace: located.notes.trace.clone(),
        };
        let cached = Arc::new(CachedBinding { read: read.into(), subjects: found.iter().map(keep).collect() });
        lock(&self.0)
            .insert(listed.key(), Record { fingerprint: fingerprint(listed, parents), used: Instant::now(), cached });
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

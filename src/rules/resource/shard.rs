//! Processes that divide a resource's Applications among them, and so share its status.
//!
//! Each sees all Applications, but knows only its own results. It keeps those in a condition of its own, since the
//! incumbent's CRD would prune a new field.

use std::collections::HashMap;
use std::sync::Arc;

use crate::model::{AppId, Digest};
use crate::rules::RuleEntry;

pub(super) const CONDITION_PREFIX: &str = "Shard-";

/// One process, as the resources see it.
pub struct Shard {
    name: String,
    by_resource: HashMap<Arc<AppId>, Selected>,
}

/// What one resource selects.
#[derive(Clone, Copy, Default)]
pub(super) struct Selected {
    pub applications: usize,
    pub images: usize,
    /// Those of the Applications that are this shard's.
    pub own: usize,
}

impl Shard {
    /// `name` tells it from the others, also after a restart. Each Application comes as its images, and whether it is this shard's.
    pub fn new<'a>(name: &str, everyone: impl Iterator<Item = (&'a [RuleEntry], bool)>) -> Self {
        let mut by_resource = HashMap::<_, Selected>::new();
        for (entries, is_own) in everyone {
            let mut images = HashMap::<_, usize>::new();
            for resource in entries.iter().filter_map(|entry| entry.resource.as_ref()) {
                *images.entry(resource).or_default() += 1;
            }
            for (resource, images) in images {
                let selected = by_resource.entry(resource.clone()).or_default();
                selected.applications += 1;
                selected.images += images;
                selected.own += usize::from(is_own);
            }
        }
        Self { name: name.to_owned(), by_resource }
    }

    pub(super) fn selected_by(&self, resource: &AppId) -> Selected {
        self.by_resource.get(resource).copied().unwrap_or_default()
    }

    pub(super) fn condition_type(&self) -> String {
        format!("{CONDITION_PREFIX}{:.8}", Digest::of(self.name.as_bytes()).hex())
    }

    /// The message of its condition, which [`Share::read`] reads.
    pub(super) fn message(&self, share: &Share) -> String {
        let Share { applications, unused, failed, failures } = share;
        let name = self.name.replace('\n', " ");
        format!("applications={applications} unused={unused} failed={failed} for {name}\n{failures}")
            .trim_end()
            .to_owned()
    }
}

/// One process's results for one resource.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Share {
    pub applications: usize,
    /// Images that their Application does not use.
    pub unused: usize,
    pub failed: usize,
    /// The first few, one to a line.
    pub failures: String,
}

impl Share {
    pub(super) fn read(message: &str) -> Option<Self> {
        let (counts, failures) = message.split_once('\n').unwrap_or((message, ""));
        let count = |key: &str| {
            let number: u32 = counts.split(' ').find_map(|word| word.strip_prefix(key))?.parse().ok()?;
            usize::try_from(number).ok()
        };
        Some(Self {
            applications: count("applications=")?,
            unused: count("unused=")?,
            failed: count("failed=")?,
            failures: failures.to_owned(),
        })
    }
}

/// Shards of two releases run side by side during an upgrade.
#[cfg(test)]
#[test]
fn a_condition_is_read_as_it_was_first_written() {
    let (shard, message) =
        (Shard::new("label failed=9", std::iter::empty()), "applications=3 unused=1 failed=2 for label failed=9\na\nb");
    let share = Share { applications: 3, unused: 1, failed: 2, failures: "a\nb".into() };
    assert_eq!(shard.message(&share), message);
    assert_eq!([Share::read(message), Share::read("applications=x")], [Some(share), None]);
}

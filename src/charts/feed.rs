//! The versions of one chart that are on offer, from an index or from a registry's tags.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::index::ChartVersion;
use crate::model::{Release, Tag, TagList};
use crate::select::SemVer;

/// Indexing a large repository takes a while. Versions that were all made within this time were stamped by one run.
const ONE_INDEXING: SignedDuration = SignedDuration::from_hours(1);

/// It goes into commits and pull requests, so it must have no markup.
pub(super) fn app_version(text: &str) -> Option<Arc<str>> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-+ ".contains(&byte);
    ((1..=128).contains(&text.len()) && text.bytes().all(is_plain)).then(|| text.into())
}

fn highest(versions: &[Tag]) -> Option<Tag> {
    let rank = |version: &&Tag| SemVer::parse(version.as_str()).map(|parsed| (!parsed.is_prerelease(), parsed));
    versions.iter().max_by_key(rank).cloned()
}

/// Of two entries with one version the first counts, as in Helm.
pub(super) fn of_entries(entries: Vec<ChartVersion>) -> TagList {
    let mut releases = HashMap::new();
    for entry in entries.into_iter().rev() {
        let release = Release {
            created: entry.created.and_then(|second| Timestamp::from_second(second).ok()),
            is_stamped_anew: false,
            app_version: entry.app_version.as_deref().and_then(app_version),
            is_deprecated: entry.is_deprecated,
            is_removed: entry.is_removed,
        };
        releases.extend(Tag::of_chart(&entry.version).map(|version| (version, release)));
    }
    let times = || releases.values().filter_map(|release| release.created);
    let span = times().max().zip(times().min()).map(|(last, first)| last.duration_since(first));
    if times().count() > 1 && span.is_some_and(|span| span < ONE_INDEXING) {
        for release in releases.values_mut() {
            release.is_stamped_anew = true;
        }
    }
    let versions: Vec<_> = releases.keys().cloned().collect();
    let highest = highest(&versions);
    TagList::of_chart(versions, highest, releases)
}

/// A tag such as `1.2` or `latest` is no version to Helm.
pub(super) fn of_tags(tags: &TagList) -> TagList {
    let texts = tags.descending().map(|tag| tag.as_str().replace('_', "+"));
    let versions: Vec<_> =
        texts.filter(|text| SemVer::is_exact(text)).filter_map(|text| Tag::of_chart(&text)).collect();
    let highest = highest(&versions);
    TagList::of_chart(versions, highest, HashMap::new())
}

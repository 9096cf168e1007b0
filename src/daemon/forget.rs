//! After a cycle: drops what belongs to Applications that are gone, and what no cycle uses any more.

use std::time::Duration;

use super::state::Daemon;
use crate::model::{AppId, forget_common_files};
use crate::rules::SubjectKey;
use crate::runtime::{forget_unused, lifetime};

/// A whole cycle uses all that is still needed, unless a host is down.
const UNUSED_BY_WHOLE_CYCLES: Duration = Duration::from_hours(24);
/// With webhooks alone, an image is looked at only when it is released, and its manifests are dear to read again.
const UNUSED_BY_ANY_CYCLE: Duration = Duration::from_hours(24 * 30);

/// It does not wait for a whole cycle, since a daemon may never run one.
pub(super) fn after_cycle(daemon: &Daemon, took: Duration, is_whole: bool) {
    let ours = |id: &AppId| {
        daemon.inventory.get(id).filter(|tracked| tracked.rules.is_some() && (daemon.options.scope)(tracked, None))
    };
    let is_listed = |key: &SubjectKey| {
        ours(&key.app.id).is_some_and(|tracked| key.position.is_none_or(|position| position < tracked.entries().len()))
    };
    daemon.metrics.keep_only(|id| ours(id).is_some());
    daemon.latest.keep_only(is_listed);
    daemon.options.notices.keep_only(|id| ours(id).is_some());
    daemon.wake_ups.keep_only(|id| ours(id).is_some());

    forget_common_files();
    let usual = if is_whole { UNUSED_BY_WHOLE_CYCLES } else { UNUSED_BY_ANY_CYCLE };
    // What this very cycle has used stays, however short the lifetime is.
    forget_unused(lifetime(usual).max(took));
}

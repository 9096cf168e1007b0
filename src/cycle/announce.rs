//! What follows a write: the refresh, the event, and doubt about digests that were read before it.

use futures::StreamExt;

use super::case::Case;
use super::engine::Cycle;
use crate::model::Outcome;

/// Refreshes and events that one lane has under way. The cluster client bounds them overall.
const ANNOUNCEMENTS_AT_ONCE: usize = 16;

impl Cycle {
    pub(super) fn landed(&self, cases: &[Case]) {
        if cases.iter().any(|case| case.result.to.digest.is_some()) {
            self.engine.registries.expire_digests();
        }
    }

    /// Tells the cluster of what was written. A failure here is a warning: the write stands.
    pub(super) async fn announce(&self, cases: &[Case], pushed: bool) {
        let backend = &self.engine.backend;
        let mut written: Vec<_> =
            cases.iter().filter(|case| case.result.is_write() && !self.settings.dry_run).collect();
        written.sort_by_key(|case| case.id());
        let tell = async |own: &[&Case]| {
            let tracked = &own[0].tracked;
            let deploys = pushed && own.iter().any(|case| case.result.outcome == Outcome::Updated);
            let refresh = if deploys { backend.request_refresh(tracked).await } else { Ok(()) };
            let changes: Vec<_> = own.iter().filter_map(|case| case.change()).collect();
            let event = match backend.cluster().filter(|_| self.settings.events) {
                Some(cluster) => cluster.announce_update(tracked, &changes).await,
                None => Ok(()),
            };
            [refresh, event].into_iter().filter_map(Result::err).for_each(|problem| self.engine.warn_once(problem));
        };
        let applications: Vec<_> = written.chunk_by(|a, b| a.tracked.key() == b.tracked.key()).collect();
        futures::stream::iter(0..applications.len())
            .for_each_concurrent(ANNOUNCEMENTS_AT_ONCE, |index| tell(applications[index]))
            .await;
    }
}

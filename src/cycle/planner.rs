//! From one Application's rules to its intents: locate, then choose and decide.

use std::sync::Arc;

use tracing::Instrument;

use super::chooser::Chooser;
use super::locator::Locator;
use crate::decide::Intent;
use crate::observe::application_span;
use crate::rules::TrackedApp;

#[derive(Clone)]
pub(super) struct AppPlanner {
    pub locator: Locator,
    pub chooser: Chooser,
}

impl AppPlanner {
    /// `positions` are in `image-list`, with every group whole.
    pub(super) async fn plan(&self, tracked: &Arc<TrackedApp>, positions: &[usize]) -> Vec<Intent> {
        let steps = async { self.chooser.decide(self.locator.locate(tracked, positions).await).await };
        steps.instrument(application_span(&tracked.id)).await
    }
}

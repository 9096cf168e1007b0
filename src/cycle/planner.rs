//! From one Application's rules to its intents: locate, then choose and decide.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tracing::Instrument;

use super::alarm::after_an_alarm;
use super::chooser::Chooser;
use super::decider::{Decider, PastSettings};
use super::locator::Locator;
use super::orders::obey;
use super::scan::with_latest;
use super::settings::Pushed;
use crate::decide::{Intent, Located, with_mark_edits};
use crate::judge::kept_together;
use crate::observe::application_span;
use crate::rules::{Rule, TrackedApp};

#[derive(Clone)]
pub(super) struct AppPlanner {
    pub locator: Locator,
    pub chooser: Chooser,
    pub pushed: Option<Pushed>,
    /// It is worth a request to know the latest version.
    pub wants_latest: bool,
    pub past: Arc<PastSettings>,
}

impl AppPlanner {
    /// `positions` are among the entries, with every group whole.
    pub(super) async fn plan(&self, tracked: &Arc<TrackedApp>, positions: &[usize]) -> Vec<Intent> {
        self.plan_only(tracked, positions, |located| {
            self.pushed.as_ref().is_none_or(|pushed| is_pushed(located, pushed)) || tracked.alarm().is_some()
        })
        .await
    }

    /// One intent for each subject, in order. They are of one Application, with every group whole.
    pub(super) fn decide(&self, subjects: Vec<Located>) -> BoxFuture<'_, Vec<Intent>> {
        async move {
            let Some(tracked) = subjects.first().map(|located| located.subject.tracked.clone()) else {
                return Vec::new();
            };
            let now = jiff::Timestamp::now();
            let decider = Decider { locator: &self.locator, chooser: &self.chooser, settings: &self.past, now };
            let intents = match self.past.order.as_ref().filter(|order| order.app == tracked.key()) {
                Some(order) => Box::pin(obey(&decider, order, subjects)).await,
                None if tracked.alarm().is_some() => Box::pin(after_an_alarm(&decider, subjects)).await,
                None => decider.update(subjects).await,
            };
            with_mark_edits(intents, now)
        }
        .boxed()
    }

    /// For the subjects there that are wanted, and those that go with them.
    pub(super) async fn plan_only(
        &self,
        tracked: &Arc<TrackedApp>,
        positions: &[usize],
        is_wanted: impl Fn(&Located) -> bool,
    ) -> Vec<Intent> {
        let steps = async {
            let located = kept_together(self.locator.locate(tracked, positions).await, is_wanted);
            let mut intents = self.decide(located).await;
            if self.wants_latest {
                intents = Box::pin(with_latest(&self.chooser, intents)).await;
            }
            Intent::knowing_each_other(intents)
        };
        steps.instrument(application_span(&tracked.id)).await
    }
}

/// One whose sources could not be read may be.
fn is_pushed(located: &Located, pushed: &Pushed) -> bool {
    if let Some(rule) = located.subject.rule().and_then(Rule::for_image) {
        return pushed(rule.image);
    }
    match &located.binding {
        Ok(binding) => binding
            .as_ref()
            .and_then(|binding| binding.chart.as_ref()?.address.in_registry())
            .is_some_and(|name| pushed(&name)),
        Err(problem) => problem.kind.is_temporary(),
    }
}

//! What `outdated` adds to a dry run: images and charts that have no rule, and the latest version of those that promote.
//!
//! Assumed rules go to no lane and are nobody's neighbour, so they change no result of a real rule.

use std::sync::Arc;

use futures::future::join_all;
use tracing::Instrument;

use super::chooser::Chooser;
use super::locator::Locator;
use crate::decide::{Finished, Intent};
use crate::model::{Code, Outcome, SubjectResult};
use crate::observe::application_span;
use crate::rules::TrackedApp;

pub(super) async fn unmanaged(locator: &Locator, chooser: &Chooser, tracked: &TrackedApp) -> Vec<SubjectResult> {
    // One that has rules has a result for this already.
    if let Err(problem) = &tracked.app {
        return Vec::from_iter(tracked.rules.is_none().then(|| SubjectResult::failed(tracked.id.clone(), problem)));
    }
    let (assumed, positions) = tracked.with_assumed_rules();
    let steps = async { chooser.decide(locator.locate(&Arc::new(assumed), &positions).await).await };
    let mut intents = steps.instrument(application_span(&tracked.id)).await;
    intents.retain(|intent| intent.code() != Code::NotUsed);
    let finish = |intent: Intent| if intent.is_update() { intent.finish_as(Outcome::Updated) } else { intent.finish() };
    intents.into_iter().map(|intent| finish(intent).result).collect()
}

/// Takes out the intents whose rule found no place to write, and gives their results with the versions that would be
/// shown if there were no rule. So a rule with a fault does not hide that its image is behind.
pub(super) async fn unlocated(locator: &Locator, chooser: &Chooser, intents: &mut Vec<Intent>) -> Vec<Finished> {
    let is_unlocated = |intent: &mut Intent| {
        intent.binding().is_none() && intent.subject().name().is_some() && intent.code() != Code::NotUsed
    };
    let mut finished: Vec<_> = intents.extract_if(.., is_unlocated).map(Intent::finish).collect();
    let Some(first) = finished.iter().find(|finished| !finished.is_temporary) else { return finished };
    let assumed = unmanaged(locator, chooser, &first.subject.tracked.without_rules()).await;
    for Finished { subject, result, .. } in &mut finished {
        let is_it = |other: &&SubjectResult| {
            other.kind == result.kind
                && other
                    .image
                    .as_deref()
                    .or(other.label())
                    .zip(subject.name())
                    .is_some_and(|(other, own)| own.is(other))
        };
        if let Some(other) = assumed.iter().find(is_it) {
            (result.from, result.latest) = (other.from.clone(), other.latest.clone().or(other.to.tag.clone()));
        }
    }
    finished
}

pub(super) async fn with_latest(chooser: &Chooser, intents: Vec<Intent>) -> Vec<Intent> {
    let promotes = |intent: &Intent| intent.rule().is_some_and(|rule| rule.promotion.is_some());
    if !intents.iter().any(promotes) {
        return intents;
    }
    let complete = async |intent: Intent| if promotes(&intent) { chooser.with_latest(intent).await } else { intent };
    join_all(intents.into_iter().map(complete).collect::<Vec<_>>()).await
}

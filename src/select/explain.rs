//! The rejected tags that `explain` shows.

use std::collections::HashMap;

use super::query::build_rejection;
use super::ranking::{VersionKinds, by_key};
use super::{Choice, Decision, Query, Rejection};
use crate::model::Tag;

/// The tags that look better than the one that `choice` ends with, best-looking first, each with the reason that it lost.
///
/// Under `semver` and `numeric`, tags that cannot be ordered come last; under `newest-build` any tag may look better.
pub fn rejections(query: &Query<'_>, choice: &Choice) -> Vec<(Tag, Rejection)> {
    let Query { policy, current, facts, .. } = query;
    let Some(list) = facts.tags.as_deref().filter(|_| query.promoted.is_none()) else { return choice.passed.clone() };
    let kept = match &choice.decision {
        Decision::Move(to) => to.tag.as_ref(),
        Decision::NoCandidate => None,
        _ => current.tag.as_ref(),
    };
    let passed: HashMap<_, _> = choice.passed.iter().map(|(tag, rejection)| (tag, rejection)).collect();
    let judged = |tag: &Tag, otherwise: Option<Rejection>| {
        if Some(tag) == kept {
            return None;
        }
        let known = passed.get(tag).copied().cloned().or_else(|| build_rejection(facts.build(tag).ok()?));
        Some((tag.clone(), query.exclusion(tag).or(known).or(otherwise)?))
    };
    if !policy.strategy.goes_by_text() {
        let best = kept.and_then(|tag| facts.variant(tag));
        let outranked = |tag: &Tag| {
            let (own, best) = (facts.variant(tag)?, best?);
            if own.id == best.id {
                Some(Rejection::SameImage)
            } else if own.created < best.created {
                own.created.map(Rejection::BuiltEarlier)
            } else {
                None
            }
        };
        return list.descending().filter_map(|tag| judged(tag, outranked(tag))).collect();
    }
    let (keyed, floor) = (by_key(policy, list.descending()), kept.and_then(|tag| policy.key(tag)));
    let passing = keyed.iter().filter(|(_, tag)| query.exclusion(tag).is_none());
    let kinds = VersionKinds::new(policy, current.tag.as_ref(), passing.map(|(key, _)| key));
    let higher = keyed.iter().take_while(|(key, _)| Some(key) >= floor.as_ref()).filter_map(|(key, tag)| {
        judged(tag, kinds.exclusion(key).or((Some(key) == floor.as_ref()).then_some(Rejection::SameVersion)))
    });
    let unordered = if policy.strategy.has_versions() { Rejection::NotAVersion } else { Rejection::NothingToOrderBy };
    let others = list.descending().filter(|tag| policy.key(tag).is_none() && !tag.is_artifact());
    higher.chain(others.filter_map(|tag| judged(tag, Some(unordered.clone())))).collect()
}

//! Why a tag did not win, and the list of them that `explain` shows.

use std::collections::HashMap;
use std::fmt;

use jiff::Timestamp;

use super::query::misfit;
use super::ranking::{Field, by_key};
use super::{Choice, Decision, Query, Strategy, Wait};
use crate::model::{Platform, Tag};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Rejection {
    Artifact,
    Ignored(String),
    NotAllowed(String),
    OutsideRange(String),
    NotAVersion,
    NothingToOrderBy,
    Prerelease,
    OneNumber,
    SameVersion,
    SameImage,
    NoManifest,
    OtherPlatforms(Vec<Platform>),
    BuiltEarlier(Timestamp),
    /// With the time at which it is old enough.
    TooYoung(Timestamp),
    Undated,
    Unsigned,
    /// It is not among the tags that compete for an image of the group.
    Absent,
    /// What the named image of the same group has against it.
    OfAnother(String, Box<Rejection>),
}

impl Rejection {
    /// Whichever image of the group it is about.
    pub(super) fn cause(&self) -> &Self {
        if let Self::OfAnother(_, rejection) = self { rejection } else { self }
    }

    /// The policy that stops the tag, if it is one.
    pub(super) fn wait(&self) -> Option<Wait> {
        match self.cause() {
            Self::TooYoung(_) => Some(Wait::TooYoung),
            Self::Undated => Some(Wait::Undated),
            Self::Unsigned => Some(Wait::Unsigned),
            _ => None,
        }
    }
}

/// The tags that look better than the one that `choice` ends with, best-looking first, each with the reason that it lost.
///
/// Under `semver` and `numeric`, tags that cannot be ordered come last; under `newest-build` any tag may look better.
pub fn rejections(query: &Query<'_>, choice: &Choice) -> Vec<(Tag, Rejection)> {
    let Query { policy, current, facts, .. } = query;
    let Some(list) = facts.tags.as_deref() else { return choice.passed.clone() };
    let kept = match &choice.decision {
        Decision::Move(to) => to.tag.as_ref(),
        Decision::NoCandidate => None,
        _ => current.tag.as_ref(),
    };
    let passed: HashMap<_, _> = choice.passed.iter().map(|(tag, rejection)| (tag, rejection)).collect();
    let judged = |tag: &Tag, otherwise: Option<Rejection>| {
        let known = passed.get(tag).copied().cloned().or_else(|| misfit(facts.builds.get(tag)?.as_deref()));
        Some((tag.clone(), policy.exclusion(tag).or(known).or(otherwise)?)).filter(|_| Some(tag) != kept)
    };
    if !policy.strategy.goes_by_text() {
        let best = kept.and_then(|tag| facts.variant(tag));
        let outranked = |tag: &Tag| {
            let (own, best) = (facts.variant(tag)?, best?);
            let earlier = own.created.filter(|_| own.created < best.created).map(Rejection::BuiltEarlier);
            (own.id == best.id).then_some(Rejection::SameImage).or(earlier)
        };
        return list.descending().filter_map(|tag| judged(tag, outranked(tag))).collect();
    }
    let (keyed, floor) = (by_key(policy, list.descending()), kept.and_then(|tag| policy.key(tag)));
    let passing = keyed.iter().filter(|(_, tag)| policy.exclusion(tag).is_none());
    let field = Field::new(policy, current.tag.as_ref(), passing.map(|(key, _)| key));
    let higher = keyed.iter().take_while(|(key, _)| Some(key) >= floor.as_ref()).filter_map(|(key, tag)| {
        judged(tag, field.exclusion(key).or((Some(key) == floor.as_ref()).then_some(Rejection::SameVersion)))
    });
    let unordered = if matches!(policy.strategy, Strategy::Semver(_)) {
        Rejection::NotAVersion
    } else {
        Rejection::NothingToOrderBy
    };
    let others = list.descending().filter(|tag| policy.key(tag).is_none() && !tag.is_artifact());
    higher.chain(others.filter_map(|tag| judged(tag, Some(unordered.clone())))).collect()
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Artifact => f.write_str("a signature, attestation or build cache"),
            Self::Ignored(glob) => write!(f, "matches `{glob}` of ignore-tags"),
            Self::NotAllowed(pattern) => write!(f, "does not match `{pattern}` of allow-tags"),
            Self::OutsideRange(range) => write!(f, "outside the range {range}"),
            Self::NotAVersion => f.write_str("not a version"),
            Self::NothingToOrderBy => f.write_str("has no number or part to order by"),
            Self::Prerelease => f.write_str("a pre-release, and there are releases"),
            Self::OneNumber => f.write_str("one bare number (a date or a hash?), and there are dotted versions"),
            Self::SameVersion => f.write_str("another spelling of the same version"),
            Self::SameImage => f.write_str("another tag of the same image"),
            Self::NoManifest => f.write_str("listed, but the registry has no manifest for it"),
            Self::OtherPlatforms(platforms) if platforms.is_empty() => f.write_str("not a runnable image"),
            Self::OtherPlatforms(platforms) => {
                let names: Vec<_> = platforms.iter().map(Platform::to_string).collect();
                write!(f, "built only for {}", names.join(", "))
            }
            Self::BuiltEarlier(at) => write!(f, "built earlier, at {at:.0}"),
            Self::TooYoung(at) => write!(f, "younger than min-age until {at:.0}"),
            Self::Undated => f.write_str("it has no credible build time for min-age to go by"),
            Self::Unsigned => f.write_str("not signed by the key of verify.cosign-key"),
            Self::Absent => f.write_str("not there, or not allowed"),
            Self::OfAnother(name, rejection) => write!(f, "for {name} of its group, {rejection}"),
        }
    }
}

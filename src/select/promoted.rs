//! A rule that promotes has one candidate: the version that its upstreams run.

use std::cmp::Ordering;
use std::sync::Arc;

use super::choice::{Choice, Decision};
use super::policy::Strategy;
use super::query::{Query, build_rejection};
use super::ranking::OrChoice;
use super::rejection::Rejection;
use crate::model::{Digest, Need, Tag, Version};

/// Repositories differ in a leading `v`, and a registry has `_` for `+`.
fn is_same_chart_version(one: &Tag, other: &Tag) -> bool {
    let plain = |tag: &Tag| tag.as_str().trim_start_matches('v').replace('_', "+");
    plain(one) == plain(other)
}

impl Query<'_> {
    pub(super) fn promoted_digest(&self) -> Option<&Digest> {
        self.promoted?.digest.as_ref()
    }

    /// What the registry is asked about for a candidate. Its tag may have moved on from the digest that is promoted.
    pub(super) fn reference(&self, tag: &Tag) -> Tag {
        self.promoted_digest().map_or_else(|| tag.clone(), Digest::as_reference)
    }

    /// The promoted tag as this repository spells it, if it would compete here without any promotion.
    pub(super) fn promoted_ranking(&self, promoted: &Version) -> Result<OrChoice<Arc<[Tag]>>, Need> {
        let refused = |why: &dyn std::fmt::Display| {
            Ok(Err(Decision::NoCandidate.because(format!("{promoted} is passed over: {why}"))))
        };
        let strategy = &self.policy.strategy;
        let tag = match (strategy, &promoted.tag) {
            (Strategy::Digest(_), _) if promoted.digest.is_none() => {
                return refused(&"it runs without a digest, so it is not known which image that is");
            }
            (Strategy::Digest(tracked), Some(tag)) if tag != tracked => {
                return refused(&format!("this rule follows {tracked}"));
            }
            (Strategy::Digest(tracked), _) => tracked,
            (_, Some(tag)) => tag,
            (_, None) => return refused(&"it runs without a tag"),
        };
        let is_it = |other: &&Tag| {
            *other == tag || (matches!(strategy, Strategy::Chart(_)) && is_same_chart_version(other, tag))
        };
        if let Some(current) = self.current.tag.as_ref().filter(is_it) {
            return Ok(Ok([current.clone()].into()));
        }
        if let Some(rejection) = self.exclusion(tag) {
            return refused(&rejection);
        }
        if !strategy.goes_by_text() {
            return match build_rejection(self.facts.build(&self.reference(tag))?) {
                Some(rejection) => refused(&rejection),
                None => Ok(Ok([tag.clone()].into())),
            };
        }
        if self.policy.key(tag).is_none() {
            return refused(&format!(
                "`{strategy}` cannot tell whether it is a step back; choose another `update-strategy`"
            ));
        }
        let ranking = match (Query { promoted: None, ..*self }).ranking()? {
            Ok(ranking) => ranking,
            Err(choice) => return Ok(Err(choice)),
        };
        match ranking.iter().find(|other| *other == tag).or_else(|| ranking.iter().find(is_it)) {
            Some(own) => Ok(Ok([own.clone()].into())),
            None if self.facts.tags()?.descending().any(|other| is_it(&other)) => {
                refused(&"a pre-release or a bare number needs a range that admits it")
            }
            None => refused(&"this rule's own repository does not have it"),
        }
    }

    /// A promotion takes no step back, even from a tag that the filters exclude or that is gone.
    pub(super) fn promoted_order(&self, tag: &Tag) -> Option<Ordering> {
        self.promoted?;
        let now = self.policy.key(self.current.tag.as_ref()?)?;
        Some(self.policy.key(tag)?.cmp(&now))
    }

    /// The tag stays. A new push of it counts only once the upstreams run that digest.
    pub(super) fn keep_promoted_pin(&self, tag: &Tag, mut choice: Choice) -> Result<Choice, Need> {
        let is_new = match self.promoted_digest() {
            Some(digest) => self.current.digest.as_ref() != Some(digest),
            None => self.policy.pins() && self.current.digest.is_none(),
        };
        if !is_new || choice.decision != Decision::Stay {
            return Ok(choice);
        }
        let Some(rejection) = self.rejection_of(tag)? else {
            return Ok(Choice { passed: choice.passed, ..self.move_to(tag, format!("{tag} has a digest to pin"))? });
        };
        if matches!(rejection, Rejection::Unpullable(_) | Rejection::OtherPlatforms(_)) {
            choice = Decision::NoCandidate.because(format!("the digest of {tag} is passed over: {rejection}"));
        }
        choice.passed.push((tag.clone(), rejection));
        Ok(choice)
    }
}

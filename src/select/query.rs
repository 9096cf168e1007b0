//! One image whose tag is to be chosen, and the tests that take a request each. They are made from the best tag down.

use jiff::Timestamp;

use super::loose::LooseVersion;
use super::range::Range;
use super::{Policy, Rejection, Strategy};
use crate::model::{Build, Facts, Need, Pulled, Tag, Unpullable, Version};

/// Reproducible builds stamp 1970 or 1980; no container image was built before this (2000-01-01).
const CREDIBLE_SINCE: Timestamp = Timestamp::constant(946_684_800, 0);

pub(super) fn is_credible(time: Timestamp) -> bool {
    time >= CREDIBLE_SINCE
}

#[derive(Clone, Copy)]
pub struct Query<'a> {
    /// What the others of its group call it.
    pub name: &'a str,
    pub policy: &'a Policy,
    pub current: &'a Version,
    /// The range of a dependency, within which its lock moves.
    pub within: Option<&'a Range>,
    /// The only candidate, if the rule promotes.
    pub promoted: Option<&'a Version>,
    /// Those that were rolled back. One with a digest stands for that image alone.
    pub skipped: &'a [Version],
    pub facts: &'a Facts,
    pub now: Timestamp,
}

/// Why a build cannot be deployed on the wanted platforms, if it cannot.
pub(super) fn build_rejection(build: Pulled<&Build>) -> Option<Rejection> {
    match build {
        Err(why) => Some(Rejection::Unpullable(why)),
        Ok(build) => build.variant.is_none().then(|| Rejection::OtherPlatforms(build.platforms.clone())),
    }
}

impl Query<'_> {
    /// Why the image under `tag` may not be deployed now, if it may not.
    pub(super) fn rejection_of(&self, tag: &Tag) -> Result<Option<Rejection>, Need> {
        let (policy, facts) = (self.policy, self.facts);
        if self.is_skipped(tag)? {
            return Ok(Some(Rejection::RolledBack));
        }
        if let Some((now, rejection)) = self.number_rejection(tag)
            && !facts.is_gone(now)?
        {
            return Ok(Some(rejection));
        }
        let image = &self.reference(tag);
        if (!policy.platforms.is_empty() || matches!(policy.strategy, Strategy::Digest(_)))
            && let Some(rejection) = build_rejection(facts.build(image)?)
        {
            return Ok(Some(rejection));
        }
        if let Some(rejection) = self.release_rejection(tag)? {
            return Ok(Some(rejection));
        }
        if let Some(rejection) = self.age_rejection(tag)? {
            return Ok(Some(rejection));
        }
        if !self.writes_digest() {
            return Ok(None);
        }
        Ok(match facts.digest(image)? {
            Ok(digest) if policy.signed && !facts.is_signed(digest)? => Some(Rejection::Unsigned),
            Ok(_) => None,
            // To pin it fails the image.
            Err(Unpullable::NoManifest) if !policy.signed && image == tag => None,
            Err(why) => Some(Rejection::Unpullable(why)),
        })
    }

    fn is_skipped(&self, tag: &Tag) -> Result<bool, Need> {
        // An `oci://` source spells a chart's `+` as `_`.
        let is_it = |own: &Tag| own == tag || own.as_str().replace('_', "+") == tag.as_str();
        for skipped in self.skipped.iter().filter(|skipped| skipped.tag.as_ref().is_none_or(is_it)) {
            if skipped.digest.is_none() || self.facts.digest(&self.reference(tag))?.ok() == skipped.digest.as_ref() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A pin is kept up, whether or not the policy asks for one.
    pub(super) fn writes_digest(&self) -> bool {
        self.policy.always_writes_digest() || self.current.digest.is_some() || self.promoted_digest().is_some()
    }

    pub(super) fn loose_version(&self, tag: &Tag) -> Option<LooseVersion> {
        LooseVersion::parse(&self.policy.ordered_text(tag)?)
    }

    /// Under `semver`: the current tag, if it is a dotted version that the user's range and filters admit.
    fn dotted_current(&self) -> Option<(&Tag, LooseVersion)> {
        let Strategy::Semver(range) = &self.policy.strategy else { return None };
        let now = self.current.tag.as_ref().filter(|now| self.policy.exclusion(now).is_none())?;
        let version = self.loose_version(now).filter(LooseVersion::is_dotted)?;
        // The range has not judged a tag that SemVer cannot read.
        let is_in_range =
            self.policy.key(now).is_some() || range.as_ref().is_none_or(|range| range.allows(&version.release()));
        is_in_range.then_some((now, version))
    }

    /// The same, if SemVer cannot read it.
    pub(super) fn unranked_current(&self) -> Option<LooseVersion> {
        self.dotted_current().filter(|(now, _)| self.policy.key(now).is_none()).map(|(_, version)| version)
    }

    /// What the numbers of the current tag, which is given too, have against one that ranks above it.
    fn number_rejection(&self, tag: &Tag) -> Option<(&Tag, Rejection)> {
        let (now, current) = self.dotted_current()?;
        let version = self.loose_version(tag)?;
        if !version.is_dotted() && self.policy.key(now).is_none() {
            return Some((now, Rejection::OneNumber));
        }
        version.has_lower_suffix_than(&current).then(|| (now, Rejection::LowerNumber(now.clone())))
    }

    fn age_rejection(&self, tag: &Tag) -> Result<Option<Rejection>, Need> {
        let Some(age) = self.policy.min_age else { return Ok(None) };
        let pushed = self.facts.tags.as_ref().and_then(|list| list.pushed(tag)).filter(|&time| is_credible(time));
        let since = if pushed.is_some() {
            pushed
        } else if matches!(self.policy.strategy, Strategy::Chart(_)) {
            self.facts.release(tag)?.and_then(|release| release.created).filter(|&time| is_credible(time))
        } else {
            let build = self.facts.build(&self.reference(tag))?;
            let Some(variant) = build.ok().and_then(|build| build.variant.as_ref()) else {
                return Ok(build_rejection(build));
            };
            variant.created.filter(|&time| is_credible(time))
        };
        let Some(since) = since else { return Ok(Some(Rejection::Undated)) };
        let ready = since.saturating_add(age).unwrap_or(Timestamp::MAX);
        Ok((ready > self.now).then_some(Rejection::TooYoung(ready)))
    }
}

//! What the current version keeps out: tags of another form, and steps that are too large.

use super::choice::{Choice, Decision};
use super::form::Form;
use super::level::{Level, is_within};
use super::policy::Strategy;
use super::query::Query;
use super::rejection::Rejection;
use super::semver::SemVer;
use crate::model::{Need, Tag};

impl Query<'_> {
    /// Whether the tags that compete depend on the current one.
    pub(super) fn is_limited_by_current(&self) -> bool {
        match self.policy.strategy {
            Strategy::Compatible(_) | Strategy::Chart(_) => true,
            Strategy::Semver(None) => self.policy.level.is_some_and(|level| level != Level::Major),
            _ => false,
        }
    }

    /// Why the user's range or filters, or the current version, leave this tag out.
    pub(super) fn exclusion(&self, tag: &Tag) -> Option<Rejection> {
        self.policy.exclusion(tag).or_else(|| self.limit(tag))
    }

    fn limit(&self, tag: &Tag) -> Option<Rejection> {
        if !self.is_limited_by_current() {
            return None;
        }
        let (policy, now) = (self.policy, self.current.tag.as_ref()?);
        let (text, current_text) = (policy.ordered_text(tag)?, policy.ordered_text(now)?);
        let is_near = if matches!(policy.strategy, Strategy::Compatible(_)) {
            let (form, current) = (Form::parse(&text)?, Form::parse(&current_text)?);
            if !form.is_like(&current) {
                return Some(Rejection::OtherForm(now.clone()));
            }
            if form.has_older_base_than(&current) {
                return Some(Rejection::LowerNumber(now.clone()));
            }
            is_within(policy.level, &current.numbers, &form.numbers)
        } else {
            let version = SemVer::parse(&text)?;
            if let Some(range) = self.within.filter(|range| !range.allows(&version)) {
                return Some(Rejection::OutsideRange(range.to_string()));
            }
            let current = SemVer::parse(&current_text).map(|current| current.numbers.to_vec());
            let current = current.or_else(|| Some(Form::parse(&current_text)?.numbers))?;
            is_within(policy.level, &current, &version.numbers)
        };
        if is_near || policy.strategy.range().is_some() {
            return None;
        }
        Some(policy.level.map_or_else(|| Rejection::OutsideRange(format!("^{now}")), Rejection::PastLevel))
    }

    /// The choice for a current version that nothing can be compared with. For an image it takes no request.
    pub(super) fn without_a_start(&self) -> Result<Option<Choice>, Need> {
        let now = self.current.tag.as_ref();
        Ok(match (&self.policy.strategy, now) {
            (Strategy::Compatible(_), _) if now.and_then(|now| self.policy.key(now)).is_none() => {
                let shown = if self.current.is_empty() { "an empty tag".to_owned() } else { self.current.to_string() };
                let reason = format!("{shown} is no version, so no tag is compatible with it; set a version there");
                Some(Decision::NoCandidate.because(reason))
            }
            (Strategy::Chart(_), Some(now)) if !SemVer::is_exact(now.as_str()) && !self.facts.tags()?.contains(now) => {
                let reason = format!("the repository has no version {now}, so that pin acts as a range");
                Some(Decision::Floating.because(reason))
            }
            _ => None,
        })
    }

    /// How the limit reads after "highest version".
    pub(super) fn limit_in_words(&self) -> String {
        let (policy, now) = (self.policy, self.current.tag.as_ref().map_or("", Tag::as_str));
        let own = match (policy.strategy.range(), policy.level) {
            (Some(range), _) => format!(" in {range}"),
            (None, Some(level)) => format!(" at update-level {level}"),
            (None, None) if self.is_limited_by_current() => format!(" compatible with {now}"),
            (None, None) => String::new(),
        };
        self.within.map_or_else(|| own.clone(), |range| format!("{own} that the dependency's {range} allows"))
    }

    /// The best version with no range or level, if it is later than `kept`. It takes no request.
    pub(super) fn latest_after(&self, kept: Option<&Tag>) -> Option<Tag> {
        let unlimited = self.policy.unlimited();
        let policy = unlimited.as_ref().unwrap_or(self.policy);
        if !policy.strategy.has_versions() {
            return None;
        }
        let ranking = Query { policy, within: None, promoted: None, ..*self }.ranking().ok()?.ok()?;
        let is_offered = |tag: &&Tag| self.release_rejection(tag).ok().flatten().is_none();
        let best = ranking.iter().find(is_offered)?;
        (policy.key(best) > kept.and_then(|kept| policy.key(kept))).then(|| best.clone())
    }

    /// Why a chart's version is not on offer, though it is listed.
    pub(super) fn release_rejection(&self, tag: &Tag) -> Result<Option<Rejection>, Need> {
        if !matches!(self.policy.strategy, Strategy::Chart(_)) {
            return Ok(None);
        }
        Ok(match self.facts.release(tag)? {
            None => Some(Rejection::NoChart),
            Some(release) if release.is_removed => Some(Rejection::Removed),
            Some(release) => release.is_deprecated.then_some(Rejection::Deprecated),
        })
    }
}

//! Each strategy's order of the tags, and how one of them stands to the current tag.

use std::cmp::Ordering;
use std::sync::Arc;

use jiff::Timestamp;

use super::choice::passed_over;
use super::order::Key;
use super::query::is_credible;
use super::{Choice, Decision, Policy, Query, Rejection, SemVer, Strategy};
use crate::model::{Need, Tag, TagList, Unpullable, Variant};

/// An answer, or the choice to make when there is none.
pub(super) type OrChoice<T> = Result<T, Choice>;

/// Which kinds of version compete under `semver`.
pub(super) struct VersionKinds {
    bare_numbers: bool,
    prereleases: bool,
}

fn version(key: &Key) -> Option<&SemVer> {
    if let Key::SemVer(version) = key { Some(version) } else { None }
}

fn is_on_a_number(policy: &Policy, current: Option<&Tag>) -> bool {
    current.and_then(|tag| policy.key(tag)).as_ref().and_then(version).is_some_and(|now| !now.is_dotted())
}

impl VersionKinds {
    /// `passing` are the keys of the tags that the user's filters admit.
    pub(super) fn new<'a>(
        policy: &Policy,
        current: Option<&Tag>,
        passing: impl Iterator<Item = &'a Key> + Clone,
    ) -> Self {
        let mut passing = passing.filter_map(version);
        let bare_numbers = is_on_a_number(policy, current) || !passing.clone().any(SemVer::is_dotted);
        let release = |version: &SemVer| !version.is_prerelease() && (bare_numbers || version.is_dotted());
        let prereleases = match policy.strategy {
            _ if policy.strategy.range().is_some() => true,
            // A chart that is on a pre-release follows those until there is a release.
            Strategy::Chart(_) => {
                let now = current.and_then(|tag| SemVer::parse(tag.as_str())).filter(SemVer::is_prerelease);
                now.is_some_and(|now| !passing.any(|version| release(version) && *version > now))
            }
            _ => !passing.any(release),
        };
        Self { bare_numbers, prereleases }
    }

    pub(super) fn exclusion(&self, key: &Key) -> Option<Rejection> {
        let version = version(key)?;
        if !self.bare_numbers && !version.is_dotted() {
            Some(Rejection::OneNumber)
        } else {
            (!self.prereleases && version.is_prerelease()).then_some(Rejection::Prerelease)
        }
    }
}

/// Best first; of equal keys, the greatest text first.
pub(super) fn by_key<'a>(policy: &Policy, tags: impl Iterator<Item = &'a Tag>) -> Vec<(Key, &'a Tag)> {
    let mut keyed: Vec<_> = tags.filter_map(|tag| Some((policy.key(tag)?, tag))).collect();
    keyed.sort_unstable_by(|a, b| b.cmp(a));
    keyed
}

impl Query<'_> {
    /// The tags that compete, best first.
    pub(super) fn ranking(&self) -> Result<OrChoice<Arc<[Tag]>>, Need> {
        let (policy, current) = (self.policy, self.current.tag.as_ref());
        if let Some(choice) = self.without_a_start()? {
            return Ok(Err(choice));
        }
        if let Some(promoted) = self.promoted {
            return self.promoted_ranking(promoted);
        }
        let by_text = |list: &TagList| {
            let keyed = by_key(policy, list.descending().filter(|tag| self.exclusion(tag).is_none()));
            let kinds = VersionKinds::new(policy, current, keyed.iter().map(|(key, _)| key));
            keyed.into_iter().filter(|(key, _)| kinds.exclusion(key).is_none()).map(|(_, tag)| tag.clone()).collect()
        };
        Ok(match &policy.strategy {
            Strategy::Digest(tracked) => match policy.exclusion(tracked) {
                Some(rejection) => Err(passed_over(tracked, &rejection)),
                None => match self.facts.digest(tracked)? {
                    Ok(_) => Ok([tracked.clone()].into()),
                    Err(Unpullable::NoManifest) => {
                        Err(Decision::Unknowable.because(format!("the registry has no tag {tracked}")))
                    }
                    Err(why) => Err(Decision::Unknowable.because(format!("{tracked} cannot be pulled: {why}"))),
                },
            },
            Strategy::NewestBuild => self.by_build_time()?,
            _ => Ok(self.facts.tags()?.ranked((policy.ordering(), self.start()), by_text)),
        })
    }

    /// Equal for two current tags from which the same tags compete.
    fn start(&self) -> String {
        let current = self.current.tag.as_ref();
        if self.is_limited_by_current() {
            format!("{} {}", current.map_or("", Tag::as_str), self.within.map(ToString::to_string).unwrap_or_default())
        } else if is_on_a_number(self.policy, current) {
            "a number".to_owned()
        } else {
            String::new()
        }
    }

    fn by_build_time(&self) -> Result<OrChoice<Arc<[Tag]>>, Need> {
        let candidates = self.facts.tags()?.descending().filter(|tag| self.policy.exclusion(tag).is_none());
        let unread: Vec<_> = candidates.clone().filter(|tag| !self.facts.builds.contains_key(tag)).cloned().collect();
        if !unread.is_empty() {
            return Err(Need::Builds(unread));
        }
        let mut dated = Vec::new();
        for (tag, variant) in candidates.filter_map(|tag| Some((tag, self.facts.variant(tag)?))) {
            match variant.created {
                Some(created) => dated.push((created, tag.as_str() != "latest", tag)),
                None => return Ok(Err(Decision::Unknowable.because(format!("{tag} has no readable build time")))),
            }
        }
        dated.sort_unstable();
        Ok(Ok(dated.into_iter().rev().map(|(.., tag)| tag.clone()).collect()))
    }

    fn built(&self, tag: &Tag) -> Option<(&Variant, Timestamp)> {
        if !matches!(self.policy.strategy, Strategy::NewestBuild) {
            return None;
        }
        let variant = self.facts.variant(&self.reference(tag))?;
        Some((variant, variant.created?))
    }

    /// Those of `later` in the ranking that the strategy cannot really put after `tag`.
    pub(super) fn tied_with<'t>(&self, tag: &Tag, later: &'t [Tag]) -> impl Iterator<Item = &'t Tag> {
        let best = self.built(tag);
        let unordered = later.iter().map_while(move |other| {
            let ((best, created), (variant, time)) = best.zip(self.built(other))?;
            (time == created || !is_credible(created)).then_some((other, variant.id != best.id))
        });
        unordered.filter_map(|(other, is_another_image)| is_another_image.then_some(other))
    }

    pub(super) fn tie(&self, tag: &Tag, other: &Tag) -> Choice {
        let created = self.built(tag).map(|(_, created)| created).unwrap_or_default();
        let reason =
            format!("{tag} and {other} are different images, and their build time ({created:.0}) does not order them");
        Decision::Tie.because(reason)
    }

    /// `Greater` unless the current tag is as good, and is still allowed and in the registry.
    pub(super) fn compare_with_current(&self, tag: &Tag) -> Result<OrChoice<Ordering>, Need> {
        let (policy, facts) = (self.policy, self.facts);
        if let Some(order) = self.promoted_order(tag) {
            return Ok(Ok(order));
        }
        let now = match &self.current.tag {
            // Under `digest`, a pin with no tag or another tag is as good, if it is the same digest.
            _ if matches!(policy.strategy, Strategy::Digest(_))
                && self.current.digest.as_ref() == facts.digest(&self.reference(tag))?.ok() =>
            {
                return Ok(Ok(Ordering::Equal));
            }
            Some(now) if now == tag => return Ok(Ok(Ordering::Equal)),
            Some(now) if policy.strategy.never_steps_back() => return Ok(Ok(policy.key(tag).cmp(&policy.key(now)))),
            Some(now) if policy.exclusion(now).is_none() || self.promoted.is_some() => now,
            _ => return Ok(Ok(Ordering::Greater)),
        };
        let order = match self.built(tag) {
            None => match policy.key(now) {
                Some(now) => policy.key(tag).map(|tag| tag.cmp(&now)),
                None => self.is_below_unranked_current(tag).then_some(Ordering::Less),
            },
            Some((best, created)) => match facts.build(now)?.map(|build| build.variant.as_ref()) {
                Err(Unpullable::NoManifest) => None,
                // It may be the newest of all.
                Err(why) => {
                    return Ok(Err(Decision::Unknowable.because(format!(
                        "nothing shows that {tag} is newer than the current tag {now}, since {why}; \
                         to leave {now} anyway, put it into `ignore-tags`"
                    ))));
                }
                Ok(Some(variant)) if variant.id == best.id => None,
                Ok(Some(Variant { created: Some(time), .. })) if is_credible(*time) && *time != created => {
                    Some(created.cmp(time))
                }
                Ok(Some(Variant { created: Some(time), .. })) if *time == created => {
                    return Ok(Err(self.tie(tag, now)));
                }
                // Built for another platform, or with no credible time: nothing shows that it is the older one.
                Ok(_) => {
                    let reason =
                        format!("the current tag {now} has no build time on this platform to compare {tag} with");
                    return Ok(Err(Decision::Tie.because(reason)));
                }
            },
        };
        Ok(Ok(match order {
            Some(order) if order.is_le() && (self.promoted.is_some() || !facts.is_gone(now)?) => order,
            _ => Ordering::Greater,
        }))
    }

    fn is_below_unranked_current(&self, tag: &Tag) -> bool {
        let versions = self.unranked_current().zip(self.loose_version(tag));
        versions.is_some_and(|(current, version)| version.compare_numbers(&current).is_lt())
    }

    /// What makes `tag` the best.
    pub(super) fn why_best(&self, tag: &Tag) -> String {
        match &self.policy.strategy {
            _ if self.promoted.is_some() => "version that runs upstream".into(),
            Strategy::Semver(_) | Strategy::Chart(_) => format!("highest version{}", self.limit_in_words()),
            Strategy::Compatible(_) => format!("highest tag of its form{}", self.limit_in_words()),
            Strategy::Alphabetical => "last tag in alphabetical order".into(),
            Strategy::Numeric => "last tag in numeric order".into(),
            Strategy::NewestBuild => {
                format!("newest build ({:.0})", self.built(tag).map(|(_, at)| at).unwrap_or_default())
            }
            Strategy::Digest(_) => format!("digest of {tag}"),
        }
    }
}

//! Which tags of an image qualify, and how they are ranked.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use super::form::Form;
use super::level::Level;
use super::order::Key;
use super::{Extract, Ignore, Range, Rejection, SemVer};
use crate::model::{Pattern, Platform, Tag, Version};

#[derive(Debug, Clone)]
pub enum Strategy {
    Semver(Option<Range>),
    NewestBuild,
    Alphabetical,
    Numeric,
    Digest(Tag),
    /// The highest tag of the current one's form.
    Compatible(Option<Range>),
    /// The highest version of a chart.
    Chart(Option<Range>),
}

impl Strategy {
    /// Whether it ranks tags by their text, and so needs no manifest for that.
    pub fn goes_by_text(&self) -> bool {
        matches!(self, Self::Semver(_) | Self::Alphabetical | Self::Numeric | Self::Compatible(_) | Self::Chart(_))
    }

    /// Whether it reads tags as versions, which a range or a level can limit.
    pub fn has_versions(&self) -> bool {
        matches!(self, Self::Semver(_) | Self::Compatible(_) | Self::Chart(_))
    }

    pub fn range(&self) -> Option<&Range> {
        match self {
            Self::Semver(range) | Self::Compatible(range) | Self::Chart(range) => range.as_ref(),
            _ => None,
        }
    }

    /// Whether it stays ahead even of a version that the filters exclude, or that is gone.
    pub(super) fn never_steps_back(&self) -> bool {
        matches!(self, Self::Compatible(_) | Self::Chart(_))
    }

    /// Whether both would put the same tags in the same order.
    pub fn ranks_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Digest(own), Self::Digest(other)) => own == other,
            (Self::Chart(_), other) | (other, Self::Chart(_)) => other.has_versions(),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Policy {
    pub strategy: Strategy,
    /// It counts where there is no range.
    pub level: Option<Level>,
    pub allow: Option<Pattern>,
    pub extract: Option<Box<Extract>>,
    pub ignore: Vec<Ignore>,
    /// As the user gave them; see [`Self::wanted_platforms`].
    pub platforms: Vec<Platform>,
    pub pin: bool,
    pub min_age: Option<Duration>,
    /// Only signed images qualify.
    pub signed: bool,
}

impl Policy {
    /// None stands for any.
    pub fn wanted_platforms(&self) -> Vec<Platform> {
        if self.platforms.is_empty() && !self.strategy.goes_by_text() {
            vec![Platform::own()]
        } else {
            self.platforms.clone()
        }
    }

    /// Whether a digest is written even where there is none yet. A signature is about a digest, not a tag.
    pub fn pins(&self) -> bool {
        self.pin || self.signed
    }

    pub fn always_writes_digest(&self) -> bool {
        self.pins() || matches!(self.strategy, Strategy::Digest(_))
    }

    /// The tag, or the part of it that `extract` names.
    pub(super) fn ordered_text<'a>(&self, tag: &'a Tag) -> Option<Cow<'a, str>> {
        match &self.extract {
            Some(extract) => extract.from(tag.as_str()).map(Cow::Owned),
            None => Some(Cow::Borrowed(tag.as_str())),
        }
    }

    /// `None` for a tag that the strategy cannot compare by its text.
    pub(super) fn key(&self, tag: &Tag) -> Option<Key> {
        let text = &*self.ordered_text(tag)?;
        match self.strategy {
            Strategy::Semver(_) | Strategy::Chart(_) => SemVer::parse(text).map(Key::SemVer),
            Strategy::Compatible(_) => Form::parse(text).map(Form::key),
            Strategy::Numeric => Key::numeric(text),
            Strategy::Alphabetical => Some(Key::Text(text.to_owned())),
            Strategy::NewestBuild | Strategy::Digest(_) => None,
        }
    }

    /// Why the user's own range or filters leave this tag out, if they do.
    pub(super) fn exclusion(&self, tag: &Tag) -> Option<Rejection> {
        if tag.is_artifact() {
            return Some(Rejection::Artifact);
        }
        if let Some(item) = self.ignore.iter().find(|item| item.matches(tag)) {
            return Some(Rejection::Ignored(item.to_string()));
        }
        if let Some(pattern) = self.allow.as_ref().filter(|pattern| !pattern.matches(tag.as_str())) {
            return Some(Rejection::NotAllowed(pattern.to_string()));
        }
        let range = self.strategy.range()?;
        let text = self.ordered_text(tag)?;
        let version = if matches!(self.strategy, Strategy::Compatible(_)) {
            Form::parse(&text)?.release()
        } else {
            SemVer::parse(&text)?
        };
        (!range.allows(&version)).then(|| Rejection::OutsideRange(range.to_string()))
    }

    /// The same filters, with neither a range nor a level. `None` if it has no limit to lose.
    pub(super) fn unlimited(&self) -> Option<Self> {
        let strategy = match self.strategy {
            Strategy::Semver(None) if self.level.is_none() => return None,
            Strategy::Semver(_) => Strategy::Semver(None),
            Strategy::Compatible(_) => Strategy::Compatible(None),
            Strategy::Chart(_) => Strategy::Chart(None),
            _ => return None,
        };
        Some(Self { strategy, level: Some(Level::Major), ..self.clone() })
    }

    /// Equal for two policies under which the same tags compete in the same order.
    pub(super) fn ordering(&self) -> String {
        let (allow, extract) =
            (self.allow.as_ref().map(Pattern::to_string), self.extract.as_ref().map(ToString::to_string));
        let ignore: Vec<_> = self.ignore.iter().map(Ignore::to_string).collect();
        format!("{} {:?} {allow:?} {extract:?} {ignore:?}", self.strategy, self.level)
    }

    /// `None` where the tags do not tell.
    pub fn order(&self, one: &Version, other: &Version) -> Option<std::cmp::Ordering> {
        let (one, other) = one.tag.as_ref().zip(other.tag.as_ref()).filter(|(one, other)| one != other)?;
        Some(self.key(one)?.cmp(&self.key(other)?))
    }

    /// Whether the tag is within the range and the filters, or is the one that is followed.
    pub fn admits(&self, tag: &Tag) -> bool {
        match &self.strategy {
            Strategy::Digest(tracked) => tag == tracked,
            _ => self.exclusion(tag).is_none(),
        }
    }

    /// Of the versions that run side by side (a rollout, two aliases), the one that this rule is about.
    pub fn most_relevant<'a>(&self, running: impl Iterator<Item = &'a Version>) -> Option<&'a Version> {
        running.max_by_key(|running| {
            let tag = running.tag.as_ref();
            (tag.is_some_and(|tag| self.admits(tag)), tag.and_then(|tag| self.key(tag)), tag)
        })
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Semver(None) => f.write_str("semver"),
            Self::Semver(Some(range)) => write!(f, "semver in {range}"),
            Self::NewestBuild => f.write_str("newest-build"),
            Self::Alphabetical => f.write_str("alphabetical"),
            Self::Numeric => f.write_str("numeric"),
            Self::Digest(tag) => write!(f, "digest of {tag}"),
            Self::Compatible(None) => f.write_str("compatible"),
            Self::Compatible(Some(range)) => write!(f, "compatible in {range}"),
            Self::Chart(None) => f.write_str("chart versions"),
            Self::Chart(Some(range)) => write!(f, "chart versions in {range}"),
        }
    }
}

//! Why a tag did not win.

use std::fmt;

use jiff::Timestamp;

use super::level::Level;
use crate::model::{Platform, Tag, Unpullable};

/// The policy that holds a better tag back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    TooYoung,
    Undated,
    Unsigned,
    RolledBack,
    /// Another of its group is further on.
    Group,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Rejection {
    Artifact,
    Ignored(String),
    NotAllowed(String),
    OutsideRange(String),
    PastLevel(Level),
    /// Than this current tag.
    OtherForm(Tag),
    NoChart,
    Removed,
    Deprecated,
    NotAVersion,
    NothingToOrderBy,
    Prerelease,
    OneNumber,
    /// SemVer ranks it above this current tag, as it does `rc9` above `rc10`.
    LowerNumber(Tag),
    SameVersion,
    SameImage,
    Unpullable(Unpullable),
    OtherPlatforms(Vec<Platform>),
    BuiltEarlier(Timestamp),
    /// With the time at which it is old enough.
    TooYoung(Timestamp),
    Undated,
    Unsigned,
    RolledBack,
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

    /// Whether it took a request to learn this.
    pub(super) fn is_from_a_manifest(&self) -> bool {
        !matches!(self, Self::Absent | Self::OneNumber | Self::LowerNumber(_))
    }

    /// The policy that stops the tag, if it is one.
    pub(super) fn wait(&self) -> Option<Wait> {
        match self.cause() {
            Self::TooYoung(_) => Some(Wait::TooYoung),
            Self::Undated => Some(Wait::Undated),
            Self::Unsigned => Some(Wait::Unsigned),
            Self::RolledBack => Some(Wait::RolledBack),
            _ => None,
        }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Artifact => f.write_str("a signature, attestation or build cache"),
            Self::Ignored(item) => write!(f, "matches `{item}` of ignore-tags"),
            Self::NotAllowed(pattern) => write!(f, "does not match `{pattern}` of allow-tags"),
            Self::OutsideRange(range) => write!(f, "outside the range {range}"),
            Self::NotAVersion => f.write_str("not a version"),
            Self::PastLevel(level) => write!(f, "a larger step than update-level {level}"),
            Self::OtherForm(current) => write!(f, "of another form than {current}"),
            Self::NoChart => f.write_str("listed, but no chart is there"),
            Self::Removed => f.write_str("marked as removed"),
            Self::Deprecated => f.write_str("marked as deprecated"),
            Self::NothingToOrderBy => f.write_str("has no number or part to order by"),
            Self::Prerelease => f.write_str("a pre-release, and there are releases"),
            Self::OneNumber => f.write_str("one bare number (a date or a hash?), and there are dotted versions"),
            Self::LowerNumber(current) => write!(f, "its number is lower than that of the current tag {current}"),
            Self::SameVersion => f.write_str("another spelling of the same version"),
            Self::SameImage => f.write_str("another tag of the same image"),
            Self::Unpullable(why) => write!(f, "listed, but {why}"),
            Self::OtherPlatforms(platforms) if platforms.is_empty() => f.write_str("not a runnable image"),
            Self::OtherPlatforms(platforms) => {
                let names: Vec<_> = platforms.iter().map(Platform::to_string).collect();
                write!(f, "built only for {}", names.join(", "))
            }
            Self::BuiltEarlier(at) => write!(f, "built earlier, at {at:.0}"),
            Self::TooYoung(at) => write!(f, "younger than min-age until {at:.0}"),
            Self::Undated => f.write_str("it has no credible build time for min-age to go by"),
            Self::Unsigned => f.write_str("not signed by the key of verify.cosign-key"),
            Self::RolledBack => {
                f.write_str("it was rolled back or reverted, or has a `skip` mark; `tagwright resume` lets it in again")
            }
            Self::Absent => f.write_str("not there, or not allowed"),
            Self::OfAnother(name, rejection) => write!(f, "for {name} of its group, {rejection}"),
        }
    }
}

//! When whole cycles run, and what else may start a cycle.

use std::fmt;
use std::time::Duration;

use crate::model::Crontab;

#[derive(Debug, Clone)]
pub enum Cadence {
    /// This long after the end of the last. Changes are acted on in between.
    Interval(Duration),
    /// Once at the start, and then on changes.
    AtStart,
    Schedule(Box<Crontab>),
    WebhooksOnly,
}

impl Cadence {
    /// Under a schedule, nothing is written at a time that its owner did not choose.
    pub(super) fn has_wake_ups(&self) -> bool {
        !matches!(self, Self::Schedule(_))
    }

    pub(super) fn follows_changes(&self) -> bool {
        matches!(self, Self::Interval(_) | Self::AtStart)
    }

    pub(super) fn next(&self, first: bool) -> Option<jiff::Timestamp> {
        let now = jiff::Timestamp::now();
        match self {
            Self::Schedule(crontab) => crontab.next_after(now),
            Self::Interval(_) | Self::AtStart if first => Some(now),
            Self::Interval(interval) => now.checked_add(*interval).ok(),
            Self::AtStart | Self::WebhooksOnly => None,
        }
    }
}

impl fmt::Display for Cadence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interval(interval) => write!(f, "every {}", humantime::format_duration(*interval)),
            Self::AtStart => f.write_str("now, and on changes"),
            Self::Schedule(_) => write!(f, "on its schedule, next at {:.0}", self.next(true).unwrap_or_default()),
            Self::WebhooksOnly => f.write_str("on each webhook"),
        }
    }
}

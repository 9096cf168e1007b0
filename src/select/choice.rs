//! What an image should become, and why.

use jiff::Timestamp;

use super::{Rejection, Wait};
use crate::model::{Tag, Version};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Choice {
    pub decision: Decision,
    pub reason: String,
    /// Better tags that compete, best first, each with what stood in its way.
    pub passed: Vec<(Tag, Rejection)>,
    /// The best version with no range, if that is later than the one which is kept or taken.
    pub latest: Option<Tag>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    Move(Version),
    Stay,
    /// The best tag would be a step backwards.
    Ahead,
    /// There is something better, but a policy does not let it through.
    Wait(Wait),
    /// The candidates cannot be put in order.
    Tie,
    NoCandidate,
    /// A chart's pin is a range.
    Floating,
    /// The registry lacks something without which no choice is safe.
    Unknowable,
}

impl Decision {
    pub fn because(self, reason: impl Into<String>) -> Choice {
        Choice { decision: self, reason: reason.into(), passed: Vec::new(), latest: None }
    }
}

impl Choice {
    /// The better tag that is old enough first, and when.
    pub fn next_ready(&self) -> Option<(Timestamp, &Tag)> {
        let ready =
            |rejection: &Rejection| if let Rejection::TooYoung(at) = rejection.cause() { Some(*at) } else { None };
        self.passed.iter().filter_map(|(tag, rejection)| Some((ready(rejection)?, tag))).min_by_key(|(at, _)| *at)
    }
}

pub(super) fn passed_over(tracked: &Tag, rejection: &Rejection) -> Choice {
    Decision::NoCandidate.because(format!("the tracked tag {tracked} is passed over: {rejection}"))
}

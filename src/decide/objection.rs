//! Why a write does not stand, and why one subject stops others.

use jiff::Timestamp;

use crate::model::{Outcome, Problem, ProblemKind};

#[derive(Debug, Clone)]
pub enum Objection {
    /// A policy stands in the way, until this time if it ends by itself.
    Hold(Problem, Option<Timestamp>),
    Fail(Problem),
}

/// The state of a subject that agrees to no change. It stops its group, and those who share a place with it.
#[derive(Debug, Clone, Copy)]
pub struct Blocker {
    pub outcome: Outcome,
    pub until: Option<Timestamp>,
    /// Of its problem.
    pub kind: ProblemKind,
}

impl Objection {
    pub fn blocker(&self) -> Blocker {
        match self {
            Self::Hold(problem, until) => Blocker { outcome: Outcome::Held, until: *until, kind: problem.kind },
            Self::Fail(problem) => Blocker { outcome: Outcome::Failed, until: None, kind: problem.kind },
        }
    }
}

impl Blocker {
    pub fn new(outcome: Outcome) -> Self {
        Self { outcome, until: None, kind: ProblemKind::Invalid }
    }

    /// Holds another subject for as long as this lasts.
    pub fn hold(self, problem: Problem) -> Objection {
        Objection::Hold(problem.of_kind(self.kind), self.until)
    }

    pub fn fail(self, problem: Problem) -> Objection {
        Objection::Fail(problem.of_kind(self.kind))
    }
}

//! Why a chart is not to be had, which decides whether planning goes on without it.

use std::fmt::Display;

use crate::model::{Code, Problem, ProblemKind};

#[derive(Debug, Clone)]
pub enum Miss {
    /// It is denied, out of reach or not there. Planning goes on without it.
    Opaque(Problem),
    /// Its repository failed, or gave something broken. What depends on it waits.
    Failed(Problem),
}

impl Miss {
    pub(super) fn opaque(cause: impl Display, remedy: &str) -> Self {
        Self::Opaque(Code::Chart.problem(cause.to_string(), remedy))
    }

    pub(super) fn no_route(cause: impl Display) -> Self {
        let problem = Code::Chart.problem(cause.to_string(), "let the updater reach that host");
        Self::Opaque(problem.of_kind(ProblemKind::Unreachable))
    }

    pub(super) fn denied(cause: impl Display) -> Self {
        let remedy = "give it a login in a repository Secret of type `helm` or `oci`, or with `--file` in Helm's files";
        Self::Opaque(Code::Chart.problem(cause.to_string(), remedy).of_kind(ProblemKind::Denied))
    }

    pub(super) fn no_such_version() -> Self {
        Self::opaque("the repository has no such version", "check the chart's name and version")
    }

    pub(super) fn unavailable(cause: impl Display) -> Self {
        Self::Failed(Code::Chart.unavailable(cause.to_string()))
    }

    /// `why` completes "its archive …".
    pub(super) fn bad_archive(why: impl Display) -> Self {
        Self::Failed(Code::Chart.problem(format!("its archive {why}"), "publish it again, or pin another version"))
    }

    pub(super) fn disk(error: impl Display) -> Self {
        let cause = format!("the temporary folder cannot be used: {error}");
        Self::Failed(Code::Chart.problem(cause, "make room in TMPDIR").of_kind(ProblemKind::Unavailable))
    }

    /// `subject` says whose problem it is.
    pub fn about(self, subject: impl Display) -> Problem {
        let (Self::Opaque(problem) | Self::Failed(problem)) = self;
        Problem { cause: format!("{subject}: {}", problem.cause).into(), ..problem }
    }

    pub(super) fn is_no_route(&self) -> bool {
        matches!(self, Self::Opaque(problem) if problem.kind == ProblemKind::Unreachable)
    }
}

/// For a problem with Secrets, projects or Helm's files. One that may pass must not change what is written.
impl From<Problem> for Miss {
    fn from(problem: Problem) -> Self {
        if problem.kind.is_temporary() { Self::Failed(problem) } else { Self::Opaque(problem) }
    }
}

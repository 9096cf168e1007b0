//! How a command ends.

use std::process::ExitCode;

/// Why a command ended early.
pub(super) enum Stop {
    /// Bad usage or configuration.
    Usage(String),
    Failed(String),
}

impl From<crate::model::Problem> for Stop {
    fn from(problem: crate::model::Problem) -> Self {
        Self::Failed(problem.to_string())
    }
}

impl From<std::io::Error> for Stop {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

pub(super) fn exit_code(all_well: bool) -> ExitCode {
    ExitCode::from(u8::from(!all_well))
}

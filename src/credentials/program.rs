//! Runs a program that prints a secret. Its output appears in no message.

use std::ffi::OsStr;
use std::time::Duration;

use tokio::process::Command;

use crate::net::{Failure, ProgramLimits, run_program};

const LIMITS: ProgramLimits = ProgramLimits { time: Duration::from_secs(10), output_bytes: 1 << 20, error_bytes: 0 };

pub(super) struct Output {
    pub succeeded: bool,
    pub text: String,
}

/// The error says why there is no output.
pub(super) async fn run(program: &OsStr, arguments: &[&str], input: &str) -> Result<Output, Failure> {
    let done = run_program(Command::new(program).args(arguments), input.as_bytes(), LIMITS).await?;
    let text = String::from_utf8(done.output).map_err(|_| "printed something that is not UTF-8")?;
    Ok(Output { succeeded: done.succeeded, text })
}

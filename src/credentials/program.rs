//! Runs a program that prints a secret. Its output appears in no message.

use std::ffi::OsStr;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::model::ProblemKind;
use crate::net::Failure;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_OUTPUT: u64 = 1 << 20;

pub(super) struct Output {
    pub succeeded: bool,
    pub text: String,
}

/// The error says why there is no output.
pub(super) async fn run(program: &OsStr, arguments: &[&str], input: &str) -> Result<Output, Failure> {
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let finished = async {
        let mut child = command.spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            // A program that reads nothing may have closed it already.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        let mut text = String::new();
        if let Some(stdout) = child.stdout.take() {
            stdout.take(MAX_OUTPUT).read_to_string(&mut text).await?;
        }
        std::io::Result::Ok(Output { succeeded: child.wait().await?.success(), text })
    };
    match tokio::time::timeout(TIMEOUT, finished).await {
        Ok(result) => result.map_err(|error| format!("could not be run ({error})").into()),
        Err(_) => Err(Failure {
            kind: ProblemKind::Unavailable,
            cause: format!("did not finish within {} s", TIMEOUT.as_secs()),
        }),
    }
}

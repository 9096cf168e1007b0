//! Runs another program, with limits on its time and its output.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::error::Failure;
use crate::model::ProblemKind;

#[derive(Clone, Copy)]
pub struct ProgramLimits {
    pub time: Duration,
    /// Of standard output. More is an error.
    pub output_bytes: u64,
    /// What is kept of standard error. With 0 it is not read at all.
    pub error_bytes: u64,
}

/// It may hold a secret, so it is not `Debug`.
pub struct ProgramOutput {
    pub succeeded: bool,
    pub output: Vec<u8>,
    pub errors: Vec<u8>,
}

/// A program that passes a limit is killed. The error goes after the program's name, and quotes none of its output.
pub async fn run_program(command: &mut Command, input: &[u8], limits: ProgramLimits) -> Result<ProgramOutput, Failure> {
    run_program_with(command, input, limits, drop).await
}

/// `on_start` gets the id of the process.
pub async fn run_program_with(
    command: &mut Command,
    input: &[u8],
    limits: ProgramLimits,
    on_start: impl FnOnce(u32),
) -> Result<ProgramOutput, Failure> {
    let errors = if limits.error_bytes == 0 { Stdio::null() } else { Stdio::piped() };
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors).kill_on_drop(true);
    let mut child = command.spawn().map_err(|error| not_run(&error))?;
    if let Some(id) = child.id() {
        on_start(id);
    }
    let stdin = child.stdin.take();
    let stdout = child.stdout.take();
    let stderr = child.stderr.take();
    let write = async {
        if let Some(mut stdin) = stdin {
            // A program that reads nothing may have closed it already.
            let _ = stdin.write_all(input).await;
        }
        Ok(())
    };
    let finish = async {
        // All at once, since a program stops when any of its pipes is full.
        let ((), output, errors) =
            tokio::try_join!(write, read_all(stdout, limits.output_bytes), read_start(stderr, limits.error_bytes))?;
        let status = child.wait().await.map_err(|error| not_run(&error))?;
        Ok(ProgramOutput { succeeded: status.success(), output, errors })
    };
    tokio::time::timeout(limits.time, finish).await.unwrap_or_else(|_| {
        let cause = format!("did not finish within {} s", limits.time.as_secs_f32());
        Err(Failure { kind: ProblemKind::Unavailable, cause })
    })
}

fn not_run(error: &io::Error) -> Failure {
    format!("could not be run ({error})").into()
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>, limit: u64) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(limit.saturating_add(1)).read_to_end(&mut bytes).await.map_err(|error| not_run(&error))?;
    }
    if bytes.len() as u64 > limit {
        return Err(format!("printed more than {} KiB", limit >> 10).into());
    }
    Ok(bytes)
}

async fn read_start(pipe: Option<impl AsyncRead + Unpin>, limit: u64) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        (&mut pipe).take(limit).read_to_end(&mut bytes).await.map_err(|error| not_run(&error))?;
        tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await.map_err(|error| not_run(&error))?;
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: ProgramLimits = ProgramLimits { time: Duration::from_mins(1), output_bytes: 1 << 20, error_bytes: 4 };

    async fn shell(script: &str, input: &[u8], limits: ProgramLimits) -> Result<ProgramOutput, Failure> {
        run_program(Command::new("sh").args(["-c", script]), input, limits).await
    }

    #[tokio::test]
    async fn no_full_pipe_stops_a_program() {
        let input = vec![b'x'; 1 << 20];
        let done = shell("head -c 300000 /dev/zero >&2; cat; exit 3", &input, LIMITS).await.ok().unwrap();
        assert!(!done.succeeded && done.output == input && done.errors == [0; 4]);
        assert!(shell("true", &input, LIMITS).await.ok().unwrap().succeeded);
    }

    #[tokio::test]
    async fn endless_output_is_an_error() {
        let failure = shell("exec yes", b"", LIMITS).await.err().unwrap();
        assert_eq!((failure.kind, failure.cause.as_str()), (ProblemKind::Invalid, "printed more than 1024 KiB"));
    }

    #[tokio::test]
    async fn a_program_that_runs_out_of_time_may_be_tried_again() {
        let limits = ProgramLimits { time: Duration::from_millis(50), ..LIMITS };
        let failure = shell("exec sleep 3600", b"", limits).await.err().unwrap();
        assert_eq!((failure.kind, failure.cause.as_str()), (ProblemKind::Unavailable, "did not finish within 0.05 s"));
    }
}

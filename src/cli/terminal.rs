//! Standard output, and the progress bar.

use std::io::Write;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::signal::unix::{SignalKind, signal};

use super::Stop;
use crate::observe::Progress;

/// A short run shows no bar at all.
const BAR_AFTER: Duration = Duration::from_millis(500);
const BAR_TICK: Duration = Duration::from_millis(100);

pub(super) static PROGRESS: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);

/// Ready at SIGTERM or SIGINT. From the call on, neither kills the process.
pub(super) fn interrupted() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

pub(super) async fn unless_interrupted(work: impl Future<Output = ()>) -> std::io::Result<()> {
    tokio::select! { () = work => {} () = interrupted()? => {} }
    Ok(())
}

/// Shows a bar on standard error while `work` runs, if that is a terminal. A signal ends it early, so that
/// the mirrors are still removed.
pub(super) async fn with_progress<T>(
    progress: Arc<Progress>,
    work: impl Future<Output = Result<T, Stop>>,
) -> Result<T, Stop> {
    let interrupted = interrupted()?;
    let ticker = tokio::spawn(async move {
        tokio::time::sleep(BAR_AFTER).await;
        PROGRESS.set_style(
            ProgressStyle::with_template("{spinner} {msg} {wide_bar} {pos}/{len} {elapsed}")
                .unwrap_or_else(|_| ProgressStyle::default_bar()),
        );
        PROGRESS.set_draw_target(ProgressDrawTarget::stderr());
        loop {
            let [total, decided] = [progress.total(), progress.decided()].map(|count| count as u64);
            PROGRESS.set_length(total);
            PROGRESS.set_position(decided);
            PROGRESS.set_message(match total {
                0 => "Listing Applications",
                _ if decided < total => "Reading git and registries",
                _ => "Finishing",
            });
            PROGRESS.tick();
            tokio::time::sleep(BAR_TICK).await;
        }
    });
    let result = tokio::select! {
        result = work => result,
        () = interrupted => Err(Stop::Failed("interrupted; a push that was under way has landed whole or not at all".into())),
    };
    ticker.abort();
    let _ = ticker.await;
    PROGRESS.finish_and_clear();
    result
}

/// A reader that has gone, as after `| head`, is no error.
pub(super) fn print(text: &str) -> std::io::Result<()> {
    let mut out = anstream::stdout().lock();
    ignoring_closed_pipe(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
}

/// Byte for byte, for JSON and for diffs that `git apply` is to take.
pub(super) fn print_exactly(text: &str) -> std::io::Result<()> {
    let mut out = std::io::stdout().lock();
    ignoring_closed_pipe(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
}

pub(super) fn print_json(value: &impl serde::Serialize) -> std::io::Result<()> {
    print_exactly(&(serde_json::to_string_pretty(value)? + "\n"))
}

fn ignoring_closed_pipe(result: std::io::Result<()>) -> std::io::Result<()> {
    result.or_else(|error| if error.kind() == std::io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// Text from outside, with nothing in it that a terminal would obey.
pub(super) fn printable(text: &str) -> String {
    text.chars().map(|character| if character.is_control() { ' ' } else { character }).collect()
}

/// A unified diff in git's colours, each line after `indent`. [`print`] drops the colours where they do not belong.
pub(super) fn coloured_diff(diff: &str, indent: &str) -> String {
    use anstyle::{AnsiColor, Style};
    let line = |line: &str| {
        let style = match line.chars().next() {
            _ if line.starts_with("+++ ") || line.starts_with("--- ") => Style::new().bold(),
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            Some('@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        format!("{indent}{style}{}{style:#}\n", printable(line))
    };
    diff.lines().map(line).collect()
}

//! Logs go to standard error, as text or as JSON.

use std::io::{IsTerminal, Write};

use tracing::Level;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use super::terminal::PROGRESS;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub(super) enum Verbosity {
    Trace,
    Debug,
    Info,
    #[value(alias = "warning")]
    Warn,
    Error,
}

/// Takes the progress bar off the screen while it writes.
struct StandardError;

impl Write for StandardError {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        PROGRESS.suspend(|| std::io::stderr().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub(super) fn start(verbosity: Verbosity, format: Format) {
    let level = match verbosity {
        Verbosity::Trace => Level::TRACE,
        Verbosity::Debug => Level::DEBUG,
        Verbosity::Info => Level::INFO,
        Verbosity::Warn => Level::WARN,
        Verbosity::Error => Level::ERROR,
    };
    let layer = fmt::layer().with_target(false).with_writer(|| StandardError);
    let layer = match format {
        Format::Json => layer.json().flatten_event(true).boxed(),
        Format::Text => {
            let terminal = std::io::stderr().is_terminal();
            let colours = terminal
                && std::env::var_os("NO_COLOR").is_none()
                && !std::env::var("ENABLE_LOG_COLORS").is_ok_and(|value| value == "false");
            let layer = layer.with_ansi(colours).fmt_fields(fmt::format::debug_fn(text_field));
            if terminal { layer.without_time().boxed() } else { layer.boxed() }
        }
    };
    // Libraries stay silent at every level: their logs can hold headers and bodies.
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    // A line of text already names its Application, so there spans are only for those who debug.
    let has_spans = format == Format::Json || level >= Level::DEBUG;
    let _ = tracing_subscriber::registry()
        .with(layer)
        .with(own)
        .with(filter_fn(move |metadata| has_spans || !metadata.is_span()))
        .try_init();
}

/// In text, the message already names the Application and the image. Whatever it quotes stays on its one line.
fn text_field(
    writer: &mut fmt::format::Writer<'_>,
    field: &tracing::field::Field,
    value: &dyn std::fmt::Debug,
) -> std::fmt::Result {
    let text = super::terminal::printable(&format!("{value:?}"));
    match field.name() {
        "application" | "image" => Ok(()),
        // The others are the one field of each span.
        "message" | "number" | "to" | "id" => write!(writer, "{text}"),
        name => write!(writer, " {name}={}", text.trim_matches('"')),
    }
}

/// The reason why the program ends. It is shown whatever the log level.
pub(super) fn fatal(message: &str) {
    let _ = writeln!(StandardError, "error: {message}");
}

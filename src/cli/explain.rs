//! `explain`: a dry run for one Application, told step by step.

use std::fmt::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use tracing::Instrument;

use super::Stop;
use super::flags::ending;
use super::run::{self, Output};
use super::terminal::{self, printable};
use crate::cycle::{CycleSettings, Engine, cycle_span};
use crate::decide::Finished;
use crate::model::{ANNOTATION_PREFIX, Outcome, near_miss};
use crate::observe::{Progress, Report, Section};
use crate::rules::TrackedApp;

const MAX_COLUMN: usize = 80;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The Application, as NAME or NAMESPACE/NAME
    #[arg(value_name = "APP")]
    application: String,
    #[command(flatten)]
    pub run: run::Args,
}

pub(super) async fn run(Args { application, run: args }: Args) -> Result<ExitCode, Stop> {
    let output = args.output()?;
    let setup = args.set_up(false).await?;
    let (engine, progress) = (Engine::new(setup.backend.clone()).map_err(Stop::Usage)?, Arc::new(Progress::default()));
    let settings = CycleSettings { dry_run: true, explain: true, ..args.settings(&setup).map_err(Stop::Usage)? };
    let everyone = setup.list().await?.everyone;
    let tracked = pick(&everyone, &application)?;
    let key = tracked.key();
    let cycle = engine.cycle(settings, everyone, Arc::new(move |other, _| other.key() == key), progress.clone());
    let report = terminal::with_progress(progress, async { Ok(cycle.instrument(cycle_span()).await) }).await?;
    match output {
        Output::Json => terminal::print_json(&report)?,
        Output::Text => terminal::print(&render(&tracked, &report).map_err(std::io::Error::other)?)?,
    }
    ending(&report)
}

pub(super) fn pick(everyone: &[Arc<TrackedApp>], wanted: &str) -> Result<Arc<TrackedApp>, Stop> {
    let matching: Vec<_> =
        everyone.iter().filter(|tracked| *tracked.id.name == *wanted || tracked.id.to_string() == wanted).collect();
    match matching[..] {
        [tracked] => Ok(tracked.clone()),
        [] => {
            let name = wanted.rsplit('/').next().unwrap_or(wanted);
            let near = everyone.iter().filter_map(|tracked| Some((near_miss(name, &tracked.id.name)?, &tracked.id)));
            let hint = match (near.min(), everyone.first()) {
                (Some((_, id)), _) => format!("did you mean {id}?"),
                (None, Some(first)) => {
                    format!("name one of those that were found ({} in all, such as {})", everyone.len(), first.id)
                }
                (None, None) => "none was found at all".to_owned(),
            };
            Err(Stop::Usage(format!("there is no Application `{wanted}`; {hint}")))
        }
        _ => {
            let name = |tracked: &&Arc<TrackedApp>| {
                tracked.origin.as_ref().map_or_else(
                    || tracked.id.to_string(),
                    |origin| format!("{} in {}", tracked.id, origin.file.display()),
                )
            };
            Err(Stop::Usage(format!(
                "`{wanted}` could be {}; name just one",
                matching.iter().map(name).collect::<Vec<_>>().join(" or ")
            )))
        }
    }
}

/// Labelled paragraphs, with the labels in one column.
#[derive(Default)]
struct Page(String);

impl Page {
    const INDENT: &str = "             ";

    fn add(&mut self, sections: impl IntoIterator<Item = Section>) -> fmt::Result {
        for Section { label, lines, rows } in sections {
            for (position, line) in lines.iter().enumerate() {
                let label = if position == 0 { &label } else { "" };
                writeln!(self.0, "  {BOLD}{label:<10}{BOLD:#} {}", printable(line))?;
            }
            self.rows(&rows)?;
        }
        Ok(())
    }

    /// Two columns below a section; the row that wins stands out.
    fn rows(&mut self, rows: &[(String, String, bool)]) -> fmt::Result {
        let width =
            rows.iter().map(|(left, ..)| left.chars().count()).filter(|&width| width <= MAX_COLUMN).max().unwrap_or(0);
        rows.iter().try_for_each(|(left, right, wins)| {
            let (style, mark) = if *wins { (BOLD, "  ◀ wins") } else { (Style::new(), "") };
            writeln!(
                self.0,
                "{}  {style}{:<width$}  {}{mark}{style:#}",
                Self::INDENT,
                printable(left),
                printable(right)
            )
        })
    }
}

pub(super) fn render(tracked: &TrackedApp, report: &Report) -> Result<String, fmt::Error> {
    let mut page = Page::default();
    writeln!(page.0, "{BOLD}Application {}{BOLD:#}", printable(&tracked.id.to_string()))?;
    if let Ok(app) = &tracked.app {
        page.add(Section::sources(app))?;
    }
    if tracked.rules.is_none() {
        writeln!(
            page.0,
            "\nIt has no rules, so nothing is updated. They come from the annotation {ANNOTATION_PREFIX}image-list or chart-list or, with `--rules-from resources`, from an ImageUpdater."
        )?;
        page.add(tracked.warnings.iter().map(|warning| Section::of("Warning", &warning.problem)))?;
    }
    for finished in report.finished.iter().filter(|finished| finished.subject.tracked.id == tracked.id) {
        image(&mut page, finished, report.dry_run)?;
    }
    Ok(page.0)
}

fn image(page: &mut Page, finished: &Finished, dry_run: bool) -> fmt::Result {
    let result = &finished.result;
    let title = [result.alias.as_deref(), result.name()].into_iter().flatten().collect::<Vec<_>>().join(" = ");
    writeln!(
        page.0,
        "\n{BOLD}{}{BOLD:#}",
        if title.is_empty() {
            "All images".to_owned()
        } else {
            format!("{} {}", if result.is_chart() { "Chart" } else { "Image" }, printable(&title))
        }
    )?;
    page.add(Section::grounds(&finished.subject, result, finished.explanation.as_deref()))?;
    let (colour, headline) = match result.outcome {
        _ if result.is_write() => (
            AnsiColor::Green,
            format!("{} {} → {}", if dry_run { "would update" } else { "updated" }, result.from.short(), result.to),
        ),
        Outcome::Current => (AnsiColor::Green, format!("current at {}", result.from)),
        Outcome::Failed => (AnsiColor::Red, "failed".to_owned()),
        other => (AnsiColor::Yellow, other.to_string()),
    };
    let colour = colour.on_default().bold();
    writeln!(page.0, "  {BOLD}{:<10}{BOLD:#} {colour}{headline}{colour:#} {DIM}({}){DIM:#}", "Outcome", result.code)?;
    page.add(result.reason.split("; ").map(|part| Section::of("", part)))?;
    page.add(Section::remarks(&finished.subject, result))?;
    result.diff.iter().try_for_each(|diff| write!(page.0, "\n{}", terminal::coloured_diff(diff, Page::INDENT)))
}

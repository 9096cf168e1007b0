//! A report as a table, for a person at a terminal.

use std::collections::BTreeSet;
use std::fmt::Write;

use comfy_table::{Cell, Color, ContentArrangement, Table, presets};

use super::terminal::printable;
use crate::model::{Code, Outcome, SubjectResult};
use crate::observe::Report;

const NARROWEST: u16 = 60;

/// Past this many rows, images that are simply up to date are only counted.
const ALL_ROWS_UP_TO: usize = 40;

fn row(result: &SubjectResult, dry_run: bool) -> [Cell; 5] {
    let colour = match result.outcome {
        Outcome::Updated => Color::Green,
        Outcome::Failed => Color::Red,
        Outcome::Pending | Outcome::Held => Color::Yellow,
        Outcome::Current | Outcome::Skipped => Color::Reset,
    };
    let outcome = if dry_run && result.is_write() { "would update".to_owned() } else { result.outcome.to_string() };
    let version = if result.to.is_empty() {
        result.from.short()
    } else {
        format!("{} → {}", result.from.short(), result.to.short())
    };
    let mut why = printable(&result.reason);
    for warning in result.warnings.iter().filter(|warning| warning.code != Code::NotLive) {
        let _ = write!(why, "\nwarning: {}", printable(&warning.to_string()));
    }
    let image =
        printable(&format!("{}{}", if result.is_chart() { "chart " } else { "" }, result.label().unwrap_or("-")));
    [
        Cell::new(printable(&result.application.to_string())),
        Cell::new(image),
        Cell::new(outcome).fg(colour),
        Cell::new(version),
        Cell::new(why),
    ]
}

/// With no lines, and wrapped to the terminal's width.
pub(super) fn plain_table() -> Table {
    let mut table = Table::new();
    // The terminals of some CI systems and containers have a width of 0.
    let wraps = table.width().is_some_and(|width| width >= NARROWEST);
    table.load_style(presets::NOTHING).set_content_arrangement(if wraps {
        ContentArrangement::Dynamic
    } else {
        ContentArrangement::Disabled
    });
    table
}

pub(super) fn render(report: &Report) -> String {
    let total = report.results().count();
    let noteworthy = |result: &&SubjectResult| {
        total <= ALL_ROWS_UP_TO || result.code != Code::UpToDate || !result.warnings.is_empty()
    };
    let mut rows: Vec<_> = report.results().filter(noteworthy).collect();
    // Failures come last, where they stay on the screen.
    rows.sort_by_key(|result| result.outcome == Outcome::Failed);
    let mut table = plain_table();
    table
        .set_header(["APPLICATION", "NAME", "OUTCOME", "VERSION", "WHY"])
        .add_rows(rows.iter().map(|result| row(result, report.dry_run)));
    let tally = Outcome::ALL
        .iter()
        .map(|&outcome| (report.results().filter(|result| result.outcome == outcome).count(), outcome));
    let tally: Vec<_> =
        tally.filter(|(count, _)| *count > 0).map(|(count, outcome)| format!("{count} {outcome}")).collect();
    let mut footer = match (total, report.dry_run) {
        (0, _) => {
            "No Application has the annotation argocd-image-updater.argoproj.io/image-list or chart-list.".to_owned()
        }
        (_, true) => format!("{} (a dry run: nothing was written)", tally.join(", ")),
        (_, false) => tally.join(", "),
    };
    let failures = rows.iter().filter(|result| result.outcome == Outcome::Failed);
    for link in failures.filter_map(|result| result.code.help()).collect::<BTreeSet<_>>() {
        let _ = write!(footer, "\n See {link}");
    }
    if rows.is_empty() { format!("{footer}\n") } else { format!("{}\n\n {footer}\n", table.trim_fmt()) }
}

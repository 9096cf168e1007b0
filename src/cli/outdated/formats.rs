//! The rows of `outdated` as a table, as JSON and as Markdown.

use std::fmt::Write;

use comfy_table::{Cell, Color, ColumnConstraint};
use jiff::Timestamp;
use serde::Serialize;

use super::suggest::Suggestion;
use crate::cli::table::plain_table;
use crate::cli::terminal::printable;
use crate::model::{Outcome, Version};
use crate::observe::{Row, RowCounts};
use crate::select::Level;

const HEADER: [&str; 6] = ["Application", "Name", "Current", "Wanted", "Latest", "State"];

fn shown(version: Option<&Version>) -> String {
    version.map_or_else(|| "-".to_owned(), Version::short)
}

fn version_cell(row: Row<'_>, version: Option<&Version>) -> Cell {
    let cell = Cell::new(shown(version));
    match version.and_then(|version| row.step(version)) {
        Some(Level::Patch) => cell.fg(Color::Green),
        Some(Level::Minor) => cell.fg(Color::Yellow),
        Some(Level::Major) => cell.fg(Color::Red),
        None => cell,
    }
}

/// Nothing for no rows.
pub(super) fn table(rows: &[Row<'_>], now: Timestamp) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut table = plain_table();
    table.set_header(HEADER.map(str::to_uppercase));
    for &row in rows {
        let state =
            Cell::new(printable(&row.why().map_or_else(|| row.state(now), |why| format!("{}: {why}", row.state(now)))));
        table.add_row([
            Cell::new(printable(&row.result.application.to_string())),
            Cell::new(printable(&row.title())),
            Cell::new(row.current().short()),
            version_cell(row, row.wanted()),
            version_cell(row, row.latest().as_ref()),
            if row.result.outcome == Outcome::Failed { state.fg(Color::Red) } else { state },
        ]);
    }
    for (position, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        // A version is never broken across lines.
        if (2..5).contains(&position) {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
    }
    table.trim_fmt() + "\n"
}

pub(super) fn json<'a>(rows: &[Row<'a>], suggestions: Option<&'a [Suggestion]>, now: Timestamp) -> impl Serialize + 'a {
    #[derive(Serialize)]
    struct Json<'a, R> {
        rows: Vec<R>,
        #[serde(skip_serializing_if = "Option::is_none")]
        suggestions: Option<&'a [Suggestion]>,
    }
    Json { rows: rows.iter().map(|row| row.json(now)).collect(), suggestions }
}

/// Text that could be markup, a link or a mention becomes code, where none of those acts.
fn markdown_cell(text: &str) -> String {
    let is_plain = text.chars().all(|letter| letter.is_ascii_alphanumeric() || " .,-/:+".contains(letter));
    if is_plain && !text.contains("://") && !text.contains("www.") {
        return text.to_owned();
    }
    format!("`{}`", printable(text).replace('`', "'").replace('\\', "/").replace('|', "\\|"))
}

pub(super) fn markdown(rows: &[Row<'_>], counts: RowCounts, suggestions: Option<&str>, now: Timestamp) -> String {
    let mut text = String::new();
    if !rows.is_empty() {
        let _ = writeln!(text, "| {} |\n|---|---|---|---|---|---|", HEADER.join(" | "));
    }
    for &row in rows {
        let cells = [
            row.result.application.to_string(),
            row.title(),
            row.current().short(),
            shown(row.wanted()),
            shown(row.latest().as_ref()),
            row.state(now),
        ];
        let why = row.why().map(|why| format!(": {}", markdown_cell(why))).unwrap_or_default();
        let _ = writeln!(text, "| {}{why} |", cells.map(|cell| markdown_cell(&cell)).join(" | "));
    }
    let _ = writeln!(text, "{}{counts}", if rows.is_empty() { "" } else { "\n" });
    if let Some(yaml) = suggestions {
        let _ = writeln!(text, "\n```yaml\n{yaml}```");
    }
    text
}

#[cfg(test)]
#[test]
fn markup_in_a_cell_does_not_act() {
    let cells = ["7.4.1-alpine", "a|b\n@team", "`[x](https://e.example)`", "a\\|b"].map(markdown_cell);
    assert_eq!(cells, ["7.4.1-alpine", "`a\\|b @team`", "`'[x](https://e.example)'`", "`a/\\|b`"]);
}

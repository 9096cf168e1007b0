//! The table of what is behind: at `/outdated`, and as the file that `outdated --output html` prints.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use maud::{Markup, html};

use super::filter::{Filter, ROWS_PER_PAGE};
use super::fleet::{Fleet, find, project};
use super::layout::{self, Frame};
use super::parts::{self, badge, prose};
use super::scans::ScanState;
use crate::model::{AppId, Version};
use crate::observe::{Row, RowCounts};

pub(super) const PATH: &str = "/outdated";

pub(super) fn page(fleet: &dyn Fleet, scan: &ScanState, filter: &Filter, now: Timestamp) -> Markup {
    let (report, applications) = (fleet.latest().report(), fleet.applications());
    let mut rows: Vec<_> = report.results().map(|result| Row { result, is_real: !report.dry_run }).collect();
    // What has got a result of its own since the scan is not listed twice.
    let known: HashSet<_> = rows.iter().map(|row| (&row.result.application, row.name())).collect();
    let scanned =
        scan.last.iter().flat_map(|last| &last.results).flatten().map(|result| Row { result, is_real: false });
    rows.extend(scanned.filter(|row| !known.contains(&(&row.result.application, row.name()))));
    rows.retain(|row| !row.is_void());
    rows.sort_by_key(|row| &row.result.application);
    let (mut projects, mut found) = (BTreeSet::new(), Vec::new());
    for row in rows {
        let Some(project) = find(&applications, &row.result.application).map(project) else { continue };
        projects.extend(project);
        if filter.lets_through(row.result, project) && filter.state.is_none_or(|state| state.has(row.result)) {
            found.push(row);
        }
    }
    let counts = RowCounts::of(found.iter().copied());
    found.retain(|row| filter.all || !row.is_up_to_date());
    let page = filter.page_of(&found, ROWS_PER_PAGE);
    let fields = html! {
        (parts::search_field(filter, "Application, image, chart or version"))
        (parts::project_and_kind_fields(filter, &projects))
        label.check { input type="checkbox" name="all" value="true" checked[filter.all]; "Up to date too" }
    };
    let content = html! {
        div.heading { h1 { "Outdated" } p.facts { @if counts.all > 0 { span { (counts) } } (scanned_at(scan, now)) } }
        @if let Some(progress) = &scan.running {
            p.notice role="status" {
                strong { "Looking at what has no rule. " } (progress.decided()) " of " (progress.total()) " Applications are done. "
                progress max=(progress.total().max(1)) value=(progress.decided()) {}
            }
        } @else if let Some(Err(why)) = scan.last.as_ref().map(|last| &last.results) {
            p.notice.failed role="alert" { strong { "What has no rule could not be looked at. " } (prose(why)) }
        }
        (parts::filter_form(filter, PATH, &fields))
        @if !found.is_empty() { (table(page.items, parts::application_link, now)) }
        @else if filter.narrows() && counts.all == 0 { (parts::nothing_matches(filter, &projects, PATH)) }
        @else if scan.running.is_none() { (nothing_behind(counts)) }
        (parts::pager(&page, filter, PATH))
    };
    Frame { title: "Outdated", tab: PATH, reloads: scan.running.is_some() }.around(&content)
}

fn scanned_at(scan: &ScanState, now: Timestamp) -> Markup {
    html! {
        @if let (Some(last), None) = (&scan.last, &scan.running) {
            span { "Scanned " (parts::time(last.ended, now)) }
            @if last.may_be_repeated(now) { span { a href="/outdated/again" rel="nofollow" { "Scan again" } } }
        }
    }
}

fn nothing_behind(counts: RowCounts) -> Markup {
    if counts.all == 0 {
        parts::empty(
            "No image or chart was found",
            &html! { "Check which namespaces and Applications the flags select." },
        )
    } else {
        parts::empty("Everything is up to date", &html! { "No registry or chart repository has a later version." })
    }
}

fn step_to(row: Row<'_>, version: Option<&Version>) -> Markup {
    html! {
        @match version.map(|version| (version, row.step(version))) {
            Some((version, Some(step))) => { (parts::version(version)) " " span.step.(step) { (step) } }
            Some((version, None)) => span.dim { (parts::version(version)) },
            None => span.dim { "-" },
        }
    }
}

fn table(rows: &[Row<'_>], application: fn(&AppId) -> Markup, now: Timestamp) -> Markup {
    html! {
        table.rows.card {
            thead { tr { @for name in ["Application", "Name", "Current", "Wanted", "Latest", "State"] { th scope="col" { (name) } } } }
            tbody { @for &row in rows {
                tr {
                    td { (application(&row.result.application)) }
                    td { (parts::subject_name(row)) }
                    td.narrow data-label="Current" { (parts::version(row.current())) }
                    td.narrow data-label="Wanted" { (step_to(row, row.wanted())) }
                    td.narrow data-label="Latest" { (step_to(row, row.latest().as_ref())) }
                    td { (badge(row, now)) @if let Some(why) = row.why() { p.why { (prose(why)) } } }
                }
            } }
        }
        p.legend { b { "Wanted" } " is the best version that the rule allows or, with no rule, that is compatible. " b { "Latest" } " is the best of all." }
    }
}

/// `suggestions` are YAML.
pub fn file(rows: &[Row<'_>], counts: RowCounts, suggestions: Option<&str>, now: Timestamp) -> String {
    let content = html! {
        div.heading { h1 { "Outdated" } p.facts { span { (counts) } span { (now.strftime("%Y-%m-%d %H:%M UTC")) } } }
        @if rows.is_empty() { (nothing_behind(counts)) } @else { (table(rows, parts::application_name, now)) }
        @if let Some(yaml) = suggestions { section { h2 { "Suggested annotations" } pre.card.padded tabindex="0" { (yaml) } } }
    };
    layout::file("Outdated", &content).into_string() + "\n"
}

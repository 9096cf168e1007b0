//! `/applications/NAMESPACE/NAME`: what `explain` prints, from the last cycle, and the recent changes.

use std::sync::Arc;

use jiff::Timestamp;
use maud::{Markup, html};

use super::filter::Filter;
use super::fleet::{Fleet, project};
use super::layout::Frame;
use super::parts::{self, badge, prose};
use crate::model::{Outcome, SubjectResult};
use crate::observe::{Latest, RecentChange, Row, Section, changed_lines};
use crate::rules::{Subject, TrackedApp};

/// A wildcard may match a thousand.
const SUBJECTS_PER_PAGE: usize = 50;
const MAX_CHANGES: usize = 20;

pub(super) fn page(fleet: &dyn Fleet, tracked: &Arc<TrackedApp>, filter: &Filter, now: Timestamp) -> Markup {
    let (latest, title) = (fleet.latest(), tracked.id.to_string());
    let (results, changes) = (latest.of(tracked), latest.changes_of(&tracked.id));
    let page = filter.page_of(&results, SUBJECTS_PER_PAGE);
    let content = html! {
        p.back { a href="/" { "← Overview" } }
        div.heading { h1 { (parts::application_name(&tracked.id)) } (facts(tracked)) }
        @if results.is_empty() { (no_results(fleet, tracked)) }
        @for (position, own) in page.items {
            @let subject = Subject { tracked: tracked.clone(), position: *position, matched: own.matched.clone() };
            (card(&subject, own, &changes, Row { result: &own.result, is_real: !latest.dry_run }, now))
        }
        (parts::pager(&page, filter, &super::address::of_application(&tracked.id)))
        @if !results.is_empty() && !latest.dry_run { (recent(&changes, now)) }
        @if let Ok(app) = &tracked.app {
            section { h2 { "Sources" } div.card.padded { (sections(&Section::sources(app))) } }
        }
    };
    Frame { title: &title, ..Frame::default() }.around(&content)
}

fn facts(tracked: &TrackedApp) -> Markup {
    let sync = tracked.app.as_ref().ok().map(|app| &app.sync);
    let of_project = |name: &str| Filter { project: Some(name.to_owned()), ..Filter::default() }.address("/");
    let chain = Filter { search: tracked.id.name.to_string(), ..Filter::default() }.address("/promotions");
    html! {
        p.facts {
            @if let Some(name) = project(tracked) { span { "Project " a href=(of_project(name)) { (name) } } }
            @for word in sync.into_iter().flat_map(|sync| [sync.sync(), sync.health()]).flatten() { span { (word) } }
            @if tracked.upstreams().next().is_some() { span { a href=(chain) { "Its promotion" } } }
        }
    }
}

fn no_results(fleet: &dyn Fleet, tracked: &TrackedApp) -> Markup {
    let outdated = Filter { search: tracked.id.to_string(), all: true, ..Filter::default() }.address("/outdated");
    html! {
        @if !fleet.is_in_scope(tracked) {
            (parts::empty("This updater does not write for it", &html! { "Its flags select other Applications, so look at the page of another shard." }))
        } @else if tracked.rules.is_none() {
            (parts::empty("It has no rules", &html! {
                a href=(outdated) { "See what it is behind on" } ", or run " code { "tagwright outdated --suggest" } " for its annotations."
            }))
        } @else {
            (parts::empty("No cycle has looked at it yet", &html! { "Its results appear here after the next one." }))
        }
        @for finding in &tracked.warnings { p.notice.held { (prose(&finding.problem.to_string())) } }
    }
}

/// A dry run's, or that of the write which brought the version to its branch.
fn diff_of(result: &SubjectResult, changes: &[Arc<RecentChange>]) -> Option<String> {
    if let Some(diff) = &result.diff {
        return Some(changed_lines(diff, result));
    }
    let is_it =
        |change: &&Arc<RecentChange>| (change.result.label(), &change.result.to) == (result.label(), &result.to);
    changes
        .iter()
        .find(is_it)
        .filter(|_| matches!(result.outcome, Outcome::Pending | Outcome::Updated))?
        .changed_lines
        .clone()
}

fn card(subject: &Subject, latest: &Latest, changes: &[Arc<RecentChange>], row: Row<'_>, now: Timestamp) -> Markup {
    let result = row.result;
    let mut all = Section::grounds(subject, result, latest.explanation.as_deref());
    all.extend(Section::remarks(subject, result));
    html! {
        section.card.subject {
            header {
                h2 { @if let Some(alias) = &result.alias { (alias) span.dim { " = " } } (parts::subject_name(row)) }
                (badge(row, now))
            }
            div.outcome {
                p { @if !result.from.is_empty() || !result.to.is_empty() { span.large { (parts::change(result)) } } " " (parts::links(result)) }
                p.why { (prose(&result.reason)) " " span.code { "(" (result.outcome) ", " (result.code) ")" } }
                @if let Some(at) = result.ready_at { p.why { "It is looked at again " (parts::time(at.max(now), now)) "." } }
                @if let Some(lines) = diff_of(result, changes) { (diff(&lines)) }
            }
            div.padded { (sections(&all)) }
        }
    }
}

fn diff(lines: &str) -> Markup {
    html! {
        pre.diff tabindex="0" aria-label="The changed lines" { @for line in lines.lines() {
            @if line.starts_with("--- ") {}
            @else if let Some(file) = line.strip_prefix("+++ b/") { b { (file) "\n" } }
            @else if line.starts_with('+') { ins { (line) "\n" } }
            @else if line.starts_with('-') { del { (line) "\n" } }
            @else { span.dim { (line) "\n" } }
        } }
    }
}

fn sections(all: &[Section]) -> Markup {
    html! {
        dl { @for section in all {
            dt { (section.label) }
            dd {
                @for line in &section.lines { p { (prose(line)) } }
                @if !section.rows.is_empty() {
                    table.pairs { @for (left, right, wins) in &section.rows {
                        tr.wins[*wins] { td { (prose(left)) } td { (prose(right)) @if *wins { " " span.badge.pending { "wins" } } } }
                    } }
                }
            }
        } }
    }
}

fn recent(changes: &[Arc<RecentChange>], now: Timestamp) -> Markup {
    html! {
        section {
            h2 { "Recent changes" }
            @if changes.is_empty() { p.dim { "None is remembered since this process started. Git has the earlier ones." } } @else {
                table.rows.card {
                    thead { tr { @for name in ["When", "Name", "Version", "Change"] { th scope="col" { (name) } } } }
                    tbody { @for change in changes.iter().take(MAX_CHANGES) {
                        @let row = Row { result: &change.result, is_real: true };
                        tr {
                            td { (parts::time(change.at, now)) }
                            td { (parts::subject_name(row)) }
                            td { (parts::change(row.result)) }
                            td {
                                @if row.result.outcome == Outcome::Pending { span.badge.pending { "proposed" } } @else { (badge(row, now)) }
                                " " (parts::links(row.result))
                            }
                        }
                    } }
                }
            }
        }
    }
}

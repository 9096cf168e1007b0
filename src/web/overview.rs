//! `/`: what needs a person, the counts by state, and every image and chart.

use std::collections::BTreeSet;

use jiff::Timestamp;
use maud::{Markup, html};

use super::filter::{Filter, ROWS_PER_PAGE, State, needs_person};
use super::fleet::{Fleet, NextCycle, find, project};
use super::layout::Frame;
use super::parts::{self, application_link, badge, prose, subject_name};
use crate::model::{Code, Outcome, SubjectResult};
use crate::observe::Row;

const PATH: &str = "/";
/// Of those that need a person. The others are one link away.
const MAX_ON_TOP: usize = 8;

fn urgency(result: &SubjectResult) -> impl Ord + use<> {
    (!needs_person(result), State::ALL.iter().position(|state| *state == State::Is(result.outcome)))
}

pub(super) fn page(fleet: &dyn Fleet, filter: &Filter, now: Timestamp) -> Markup {
    let (report, applications) = (fleet.latest().report(), fleet.applications());
    let (mut projects, mut found) = (BTreeSet::new(), Vec::new());
    for result in report.results() {
        let project = find(&applications, &result.application).and_then(project);
        projects.extend(project);
        if filter.lets_through(result, project) {
            found.push(Row { result, is_real: !report.dry_run });
        }
    }
    found.sort_by_cached_key(|row| urgency(row.result));
    let listed: Vec<_> =
        found.iter().copied().filter(|row| filter.state.is_none_or(|state| state.has(row.result))).collect();
    let (page, is_empty) = (filter.page_of(&listed, ROWS_PER_PAGE), report.results().next().is_none());
    let is_waiting = fleet.awaits_first_results();
    let fields = html! {
        (parts::search_field(filter, "Application, image, chart or version"))
        (parts::state_field(filter))
        (parts::project_and_kind_fields(filter, &projects))
    };
    let content = html! {
        div.heading { h1 { "Overview" } (cycles(fleet, report.applications, now)) }
        @if let Some(problem) = fleet.latest().last_cycle().failure {
            p.notice.failed role="alert" { strong { "The last cycle could not run. " } (prose(&problem.to_string())) }
        }
        @for resource in fleet.latest().unusable() {
            p.notice.failed role="alert" { strong { "The ImageUpdater " (resource.application) " cannot be used. " } (prose(&resource.reason)) }
        }
        @if report.dry_run { p.notice { strong { "This is a dry run. " } "Nothing is written, so an update stays due." } }
        @if is_empty { (no_results(fleet, is_waiting)) } @else {
            @if !filter.narrows() && page.number == 0 { (attention(&found, now)) }
            (counts(&found, filter))
            section aria-labelledby="all" {
                h2 #all { "Images and charts" }
                (parts::filter_form(filter, PATH, &fields))
                @if listed.is_empty() { (parts::nothing_matches(filter, &projects, PATH)) } @else { (table(page.items, now)) }
                (parts::pager(&page, filter, PATH))
            }
        }
    };
    Frame { title: "Overview", tab: PATH, reloads: is_waiting }.around(&content)
}

fn cycles(fleet: &dyn Fleet, applications: usize, now: Timestamp) -> Markup {
    html! {
        p.facts {
            span { (applications) @if applications == 1 { " Application" } @else { " Applications" } " with rules" }
            span { @match fleet.latest().last_cycle().ended {
                Some((at, took)) => { "Last cycle " (parts::time(at, now)) ", took " (format!("{took:.1?}")) }
                None => "No whole cycle yet",
            } }
            span { @match fleet.next_cycle() {
                NextCycle::Running => "A cycle is running",
                NextCycle::At(at) => { "Next cycle " (parts::time(at.max(now), now)) }
                NextCycle::Unplanned => "Next cycle on a change or a webhook",
            } }
        }
    }
}

fn no_results(fleet: &dyn Fleet, is_waiting: bool) -> Markup {
    let outdated = html! { a href="/outdated" { "See what is behind" } ", which needs no rules." };
    if is_waiting {
        parts::empty("The first cycle is running", &html! { "This page loads again by itself." })
    } else if fleet.latest().last_cycle().ended.is_none() {
        parts::empty("No cycle has run yet", &outdated)
    } else {
        let advice = html! {
            "Give one the annotation " code { "argocd-image-updater.argoproj.io/image-list: \"*\"" } " or, under "
            code { "--rules-from resources" } ", an ImageUpdater. " (outdated)
        };
        parts::empty("No Application has a rule", &advice)
    }
}

/// `rows` have those that need a person first.
fn attention(rows: &[Row<'_>], now: Timestamp) -> Markup {
    let count = rows.iter().take_while(|row| needs_person(row.result)).count();
    let all = Filter { state: Some(State::NeedsPerson), ..Filter::default() }.address(PATH);
    html! {
        @if count == 0 { p.notice.updated { strong { "Nothing needs a person." } } } @else {
            section aria-labelledby="attention" {
                h2 #attention { "Needs a person " span.count { (count) } }
                ul.attention.card {
                    @for &row in &rows[..count.min(MAX_ON_TOP)] {
                        li {
                            div { (badge(row, now)) }
                            div {
                                p { (application_link(&row.result.application)) span.dim { " · " } (subject_name(row)) @if !row.result.to.is_empty() { span.dim { " · " } (parts::change(row.result)) } " " (parts::links(row.result)) }
                                p.why { (prose(&row.result.reason)) }
                            }
                        }
                    }
                    @if count > MAX_ON_TOP { li.more { a href=(all) { "Show all " (count) } } }
                }
            }
        }
    }
}

fn counts(rows: &[Row<'_>], filter: &Filter) -> Markup {
    html! {
        nav.counts aria-label="Counts by state" {
            @for state in State::ALL.into_iter().filter(|state| *state != State::NeedsPerson) {
                @let (count, is_chosen) = (rows.iter().filter(|row| state.has(row.result)).count(), filter.state == Some(state));
                @let address = Filter { state: (!is_chosen).then_some(state), page: 0, ..filter.clone() }.address(PATH);
                a.card.(state.name()).none[count == 0] href=(address) aria-current=[is_chosen.then_some("true")] {
                    strong { (count) } " " span { (state.label()) }
                }
            }
        }
    }
}

fn table(rows: &[Row<'_>], now: Timestamp) -> Markup {
    html! {
        table.rows.card {
            thead { tr { @for name in ["Application", "Name", "Version", "State"] { th scope="col" { (name) } } } }
            tbody { @for &row in rows {
                @let result = row.result;
                tr {
                    td { (application_link(&result.application)) }
                    td { (subject_name(row)) }
                    td { (parts::change(result)) }
                    td.state {
                        (badge(row, now))
                        @if !result.warnings.is_empty() { " " span.badge.held { "warning" } }
                        @if let (Some(latest), Outcome::Current) = (&result.latest, result.outcome) { span.dim { " " (latest) " exists" } }
                        @if result.code != Code::UpToDate && result.outcome != Outcome::Updated { p.why { (prose(&result.reason)) } }
                    }
                }
            } }
        }
    }
}

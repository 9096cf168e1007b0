//! The pieces that several pages have.

use std::collections::BTreeSet;

use jiff::Timestamp;
use maud::{Markup, html};

use super::address;
use super::filter::{Filter, Page, State};
use crate::model::{AppId, Code, Kind, Outcome, SubjectResult, Version};
use crate::observe::{Row, rough};

/// With more, the project is typed in.
const MAX_LISTED_PROJECTS: usize = 200;

/// The class that colours a state. Its words tell it too.
pub(super) fn tone(row: Row<'_>) -> &'static str {
    match (row.result.outcome, row.result.code) {
        (Outcome::Failed, _) => "failed",
        _ if row.result.unmanaged.is_some() => "skipped",
        (_, Code::Rollback | Code::NotLive) | (Outcome::Held, _) => "held",
        (Outcome::Pending, _) => "pending",
        (Outcome::Updated, _) => "updated",
        (Outcome::Current, _) => "current",
        (Outcome::Skipped, _) => "skipped",
    }
}

pub(super) fn badge(row: Row<'_>, now: Timestamp) -> Markup {
    html! { span.badge.(tone(row)) { (row.state(now)) } }
}

/// Messages set names and values in backticks.
pub(super) fn prose(text: &str) -> Markup {
    let is_balanced = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_balanced {
            @for (index, part) in text.split('`').enumerate() {
                @if index % 2 == 1 { code { (part) } } @else { (part) }
            }
        } @else { (text) }
    }
}

pub(super) fn time(at: Timestamp, now: Timestamp) -> Markup {
    let (exact, length) = (format!("{at:.0}"), rough(at.duration_since(now)));
    html! {
        time datetime=(exact) title=(exact) {
            @if at.as_second() == now.as_second() { "now" } @else if at > now { "in " (length) } @else { (length) " ago" }
        }
    }
}

pub(super) fn application_name(id: &AppId) -> Markup {
    html! { @if !id.namespace.is_empty() { span.dim { (id.namespace) "/" } wbr; } (id.name) }
}

pub(super) fn application_link(id: &AppId) -> Markup {
    html! { a.name href=(address::of_application(id)) { (application_name(id)) } }
}

/// A long name breaks after its slashes.
pub(super) fn subject_name(row: Row<'_>) -> Markup {
    html! {
        @match row.name() {
            Some(name) if name != "*" => {
                @if row.result.is_chart() { span.dim { "chart " } }
                @for part in name.split_inclusive('/') { (part) wbr; }
            }
            Some(_) => span.dim { "all " (row.result.kind.unwrap_or(Kind::Image)) "s" },
            None => span.dim { "the whole Application" },
        }
    }
}

pub(super) fn version(version: &Version) -> Markup {
    html! { span.version title=[version.digest.is_some().then(|| version.to_string())] { (version.short()) } }
}

/// From one version to the other, if there is another.
pub(super) fn change(result: &SubjectResult) -> Markup {
    html! {
        (version(&result.from))
        @if !result.to.is_empty() && result.to != result.from { span.dim { " → " } (version(&result.to)) }
    }
}

pub(super) fn links(result: &SubjectResult) -> Markup {
    let commit = result.commit.as_deref().map(|id| id.get(..8).unwrap_or(id));
    html! {
        @if let Some(id) = commit {
            @if let Some(address) = address::of_commit(result) { a.link href=(address) { "commit " code { (id) } } }
            @else { span.link { "commit " code { (id) } } }
        }
        @if let Some(address) = address::of_pull_request(result) { " " a.link href=(address) { "pull request" } }
    }
}

pub(super) fn empty(title: &str, advice: &Markup) -> Markup {
    html! { div.empty { h3 { (title) } p { (advice) } } }
}

pub(super) fn nothing_matches(filter: &Filter, projects: &BTreeSet<&str>, path: &str) -> Markup {
    let advice = html! {
        @if let Some(project) = filter.project.as_deref().filter(|project| !projects.contains(project)) {
            "No Application here is in a project called “" (project) "”. "
        }
        a href=(path) { "Clear the search and the filters" } "."
    };
    empty("Nothing matches", &advice)
}

pub(super) fn search_field(filter: &Filter, example: &str) -> Markup {
    html! { label.grow { span { "Search" } input type="search" name="q" value=(filter.search) maxlength="200" placeholder=(example); } }
}

pub(super) fn state_field(filter: &Filter) -> Markup {
    html! {
        label { span { "State" } select name="state" {
            option value="" { "Any" }
            @for state in State::ALL { option value=(state.name()) selected[filter.state == Some(state)] { (state.label()) } }
        } }
    }
}

pub(super) fn project_and_kind_fields(filter: &Filter, projects: &BTreeSet<&str>) -> Markup {
    html! {
        label { span { "Project" }
            @if projects.len() > MAX_LISTED_PROJECTS { input name="project" value=[&filter.project] placeholder="Any"; }
            @else { select name="project" {
                option value="" { "Any" }
                @for project in projects { option value=(project) selected[filter.project.as_deref() == Some(*project)] { (project) } }
            } }
        }
        label { span { "Kind" } select name="kind" {
            option value="" { "Any" }
            @for (kind, name) in [(Kind::Image, "Images"), (Kind::Chart, "Charts")] {
                option value=(kind) selected[filter.kind == Some(kind)] { (name) }
            }
        } }
    }
}

pub(super) fn filter_form(filter: &Filter, path: &str, fields: &Markup) -> Markup {
    html! {
        form.filters action=(path) method="get" role="search" {
            (fields)
            button type="submit" { "Show" }
            @if filter.narrows() { a.clear href=(path) { "Clear" } }
        }
    }
}

pub(super) fn pager<T>(page: &Page<'_, T>, filter: &Filter, path: &str) -> Markup {
    let address = |page| Filter { page, ..filter.clone() }.address(path);
    html! {
        @if page.count > 1 {
            nav.pager aria-label="Further pages" {
                span { (page.first + 1) "–" (page.first + page.items.len()) " of " (page.total) }
                @if page.number > 0 { a.button rel="prev" href=(address(page.number - 1)) { "Previous" } }
                @if page.number + 1 < page.count { a.button rel="next" href=(address(page.number + 1)) { "Next" } }
            }
        }
    }
}

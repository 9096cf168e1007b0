//! The routes, and the pages that stand in for one: not found, a bad filter, a standby.

use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use jiff::Timestamp;
use maud::{Markup, html};
use tokio::sync::Semaphore;

use super::filter::Filter;
use super::fleet::{Fleet, Role};
use super::layout::{Frame, STYLE};
use super::scans::Scans;
use super::{application, guard, outdated, overview, promotions};
use crate::model::AppId;
use crate::observe::{ReportJson, without_other_lines};

/// Further visitors wait, so that they cannot take the cores from a cycle.
const ANSWERS_AT_ONCE: usize = 1;

#[derive(Clone)]
struct Site {
    fleet: Arc<dyn Fleet>,
    scans: Scans,
    turns: Arc<Semaphore>,
}

pub fn routes(fleet: Arc<dyn Fleet>, is_on_loopback: bool) -> Router {
    let site = Site { fleet, scans: Scans::default(), turns: Arc::new(Semaphore::new(ANSWERS_AT_ONCE)) };
    Router::new()
        .route("/", get(async |State(site): State<Site>, query| site.page(query, overview::page).await))
        .route("/promotions", get(async |State(site): State<Site>, query| site.page(query, promotions::page).await))
        .route(outdated::PATH, get(outdated_page))
        .route("/outdated/again", get(scan_again))
        .route("/applications/{namespace}/{name}", get(application_page))
        .route("/api/report", get(report))
        .route("/style.css", get(async || ([(header::CONTENT_TYPE, "text/css; charset=utf-8")], STYLE)))
        .fallback(async || not_found(&html! { "There is no page at this address." }))
        .method_not_allowed_fallback(async || {
            message(StatusCode::METHOD_NOT_ALLOWED, "This page only reads", &html! { "Nothing can be sent to it." })
        })
        .layer(middleware::from_fn_with_state(is_on_loopback, guard::guard))
        .with_state(site)
}

fn message(status: StatusCode, title: &str, text: &Markup) -> Response {
    let content =
        html! { div.empty { h1 { (title) } p { (text) } p { a.button href="/" { "Back to the overview" } } } };
    (status, Html(Frame { title, ..Frame::default() }.around(&content).into_string())).into_response()
}

fn not_found(text: &Markup) -> Response {
    message(StatusCode::NOT_FOUND, "Not found", text)
}

/// `None` for the leader, which alone has results.
fn in_place_of_results(role: Role) -> Option<Response> {
    let (title, text) = match role {
        Role::Leader => return None,
        Role::Listing => (
            "Listing the Applications",
            html! { p { "If this lasts, the log says why. This page loads again by itself." } },
        ),
        Role::Standby(None) => (
            "This replica stands by",
            html! { p { "No replica is seen to lead yet. This page loads again by itself." } },
        ),
        Role::Standby(Some(leader)) => (
            "This replica stands by",
            html! {
                p { strong { (leader) } " leads, and has the results. Forward its port instead:" }
                p { code { "kubectl port-forward pod/" (leader) " PORT" } }
            },
        ),
    };
    let content = html! { div.empty { h1 { (title) } (text) } };
    Some(Html(Frame { title, reloads: true, ..Frame::default() }.around(&content).into_string()).into_response())
}

impl Site {
    /// With a large fleet that takes some milliseconds, which no other task should wait for.
    async fn in_turn(&self, make: impl FnOnce(&dyn Fleet) -> Response + Send + 'static) -> Response {
        let (fleet, turn) = (self.fleet.clone(), self.turns.clone().acquire_owned().await);
        let made = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            make(&*fleet)
        });
        made.await.unwrap_or_else(|_| {
            message(StatusCode::INTERNAL_SERVER_ERROR, "This page has a bug", &html! { "The log has more." })
        })
    }

    async fn page(
        &self,
        RawQuery(query): RawQuery,
        make: impl FnOnce(&dyn Fleet, &Filter, Timestamp) -> Markup + Send + 'static,
    ) -> Response {
        let filter = match Filter::parse(query.as_deref().unwrap_or_default()) {
            Ok(filter) => filter,
            Err(why) => return message(StatusCode::BAD_REQUEST, "That filter is not understood", &html! { (why) }),
        };
        match in_place_of_results(self.fleet.role()) {
            Some(response) => response,
            None => {
                self.in_turn(move |fleet| Html(make(fleet, &filter, Timestamp::now()).into_string()).into_response())
                    .await
            }
        }
    }
}

async fn outdated_page(State(site): State<Site>, query: RawQuery) -> Response {
    let (scans, shared) = (site.scans.clone(), site.fleet.clone());
    site.page(query, move |fleet, filter, now| outdated::page(fleet, &scans.request(&shared, false, now), filter, now))
        .await
}

async fn scan_again(State(site): State<Site>) -> Redirect {
    if matches!(site.fleet.role(), Role::Leader) {
        site.scans.request(&site.fleet, true, Timestamp::now());
    }
    Redirect::to(outdated::PATH)
}

async fn application_page(
    State(site): State<Site>,
    path: Result<Path<(String, String)>, PathRejection>,
    query: RawQuery,
) -> Response {
    let (namespace, name) = path.map(|path| path.0).unwrap_or_default();
    let id = AppId { namespace: namespace.into(), name: name.into() };
    match (site.fleet.application(&id), site.fleet.role()) {
        (Some(tracked), _) => {
            site.page(query, move |fleet, filter, now| application::page(fleet, &tracked, filter, now)).await
        }
        (None, role) => {
            let search = Filter { search: id.name.to_string(), ..Filter::default() }.address("/");
            let text = html! { "This updater sees no Application " code { (id) } ". " a href=(search) { "Search for that name" } "." };
            in_place_of_results(role).unwrap_or_else(|| not_found(&text))
        }
    }
}

/// An empty report from a standby, or before the first results, would pass for a fleet with no failures.
async fn report(State(site): State<Site>) -> Response {
    let error = match site.fleet.role() {
        Role::Leader if site.fleet.awaits_first_results() => {
            serde_json::json!({"error": "the first cycle is running", "results": []})
        }
        Role::Leader => {
            return site
                .in_turn(|fleet| {
                    Json(ReportJson { report: &fleet.latest().whole_report(), shown: without_other_lines })
                        .into_response()
                })
                .await;
        }
        Role::Listing => serde_json::json!({"error": "the Applications have not been listed yet"}),
        Role::Standby(leader) => serde_json::json!({"error": "this replica stands by", "leader": leader}),
    };
    (StatusCode::SERVICE_UNAVAILABLE, Json(error)).into_response()
}

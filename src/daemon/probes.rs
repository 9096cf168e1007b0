//! `/healthz`, `/readyz`, `/status` and `/metrics`.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::StatusCode;
use http::header::{AUTHORIZATION, CONTENT_TYPE};

use super::listen;
use super::state::Daemon;
use super::tasks::Tasks;
use crate::observe::{Readings, ReportJson, without_other_lines};
use crate::runtime::warn_once;

type Shared = State<Arc<Daemon>>;

pub(super) fn serve(daemon: &Arc<Daemon>, tasks: &mut Tasks) -> Result<(), String> {
    let options = &daemon.options;
    if let Some(address) = options.probes {
        let routes = Router::new().route("/healthz", get(health)).route("/readyz", get(readiness));
        // The report names repositories and errors, so where metrics are guarded it is served only with them.
        let routes = if options.secure_metrics { routes } else { routes.route("/status", get(status)) };
        listen::serve(tasks, "probes", address, None, routes.with_state(daemon.clone()))?;
    }
    if let Some(address) = options.metrics {
        let mut routes = Router::new().route("/metrics", get(metrics)).route("/status", get(status));
        if options.secure_metrics {
            routes = routes.route_layer(middleware::from_fn_with_state(daemon.clone(), reviewed));
        }
        listen::serve(
            tasks,
            "metrics",
            address,
            options.secure_metrics.then_some(&options.tls),
            routes.with_state(daemon.clone()),
        )?;
    }
    Ok(())
}

/// A registry or a git host that is down is no reason to restart.
pub(super) async fn health(State(daemon): Shared) -> (StatusCode, &'static str) {
    if daemon.liveness.hangs(daemon.options.hang_after) {
        (StatusCode::SERVICE_UNAVAILABLE, "a cycle hangs\n")
    } else {
        (StatusCode::OK, "OK\n")
    }
}

/// A standby is ready too: it takes webhooks, and a rolling update must not wait for the Lease.
async fn readiness(State(daemon): Shared) -> (StatusCode, &'static str) {
    if daemon.inventory.is_ready() {
        (StatusCode::OK, "OK\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the Applications have not been listed yet\n")
    }
}

async fn status(State(daemon): Shared) -> Response {
    axum::Json(ReportJson { report: &daemon.latest.whole_report(), shown: without_other_lines }).into_response()
}

async fn metrics(State(daemon): Shared) -> Response {
    let readings = Readings {
        registries: daemon.engine.registries.take_counts(),
        api: daemon.engine.backend.cluster().map(|cluster| cluster.tally.take()).unwrap_or_default(),
        notices: daemon.options.notices.take_counts(),
        leads: daemon.leads(),
    };
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], daemon.metrics.encode(readings))
        .into_response()
}

async fn reviewed(State(daemon): Shared, request: Request, next: Next) -> Response {
    let token = request
        .headers()
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "))
        .map(str::to_owned);
    let Some((token, cluster)) = token.zip(daemon.engine.backend.cluster()) else {
        return StatusCode::UNAUTHORIZED.into_response();
    };
    match cluster.may_read(&token, "/metrics").await {
        Ok(Some(true)) => next.run(request).await,
        Ok(Some(false)) => StatusCode::FORBIDDEN.into_response(),
        Ok(None) => StatusCode::UNAUTHORIZED.into_response(),
        Err(error) => {
            warn_once(error.problem("review a token for /metrics"));
            StatusCode::SERVICE_UNAVAILABLE.into_response()
        }
    }
}

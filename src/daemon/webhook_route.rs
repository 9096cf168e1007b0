//! `POST /webhook`: reads a request within limits, and queues the images that it names.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::routing::{get, post};
use http::StatusCode;
use tokio::sync::Semaphore;

use super::state::Daemon;
use super::tasks::Tasks;
use super::webhook::Delivery;
use super::{listen, probes};

const MAX_BODY: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// Bodies that are being read at once.
static READING: Semaphore = Semaphore::const_new(32);

pub(super) fn serve(daemon: &Arc<Daemon>, tasks: &mut Tasks) -> Result<(), String> {
    let Some(options) = &daemon.options.webhooks else { return Ok(()) };
    match (options.secrets.is_empty(), options.require_secret) {
        (true, true) => tracing::warn!(
            "no webhook secret is set, so every webhook is refused; set one, or `--webhook-require-secret=false`"
        ),
        (_, false) => tracing::warn!("webhooks of kinds that have no secret are accepted from anyone"),
        (false, true) => {}
    }
    let routes = Router::new().route("/webhook", post(receive)).route("/healthz", get(probes::health));
    listen::serve(
        tasks,
        "webhooks",
        options.address,
        options.tls.then_some(&daemon.options.tls),
        routes.with_state(daemon.clone()),
    )
}

async fn receive(State(daemon): State<Arc<Daemon>>, request: Request) -> (StatusCode, String) {
    let (head, body) = request.into_parts();
    let read = async {
        let _turn = READING.acquire().await;
        axum::body::to_bytes(body, MAX_BODY).await
    };
    let body = match tokio::time::timeout(BODY_TIMEOUT, read).await {
        Ok(Ok(body)) => body,
        Ok(Err(_)) => return (StatusCode::PAYLOAD_TOO_LARGE, "the body is larger than 1 MiB, or incomplete".into()),
        Err(_) => return (StatusCode::REQUEST_TIMEOUT, "the body did not come in time".into()),
    };
    let delivery = Delivery { query: head.uri.query().unwrap_or_default(), headers: &head.headers, body: &body };
    match daemon
        .options
        .webhooks
        .as_ref()
        .map_or_else(|| Err("webhooks are off".into()), |options| options.accept(&delivery))
    {
        Ok(pushes) => {
            daemon.requests.add(pushes);
            (StatusCode::OK, "Webhook received and processing".into())
        }
        Err(why) => {
            tracing::debug!("a webhook was refused: {why}");
            (StatusCode::BAD_REQUEST, why)
        }
    }
}

//! One question to a token service. Errors are causes for a message, and hold nothing that was sent.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::model::{ProblemKind, RawJson};
use crate::net::{self, Failure, Http, Profile, Reply, host_and_port, lock};

/// Longer than connecting may take, so that no route is told from no answer.
const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BODY: usize = 1 << 20;
/// The waits before each retry. With slow answers or a long `Retry-After`, `RETRY_WINDOW` ends them sooner.
const BACKOFF: [Duration; 3] = [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(2)];
const RETRY_WINDOW: Duration = Duration::from_secs(10);
/// For this long, a host that has used up its retries gets none: many repositories may wait in line for one login.
const NO_RETRIES_FOR: Duration = Duration::from_secs(30);

/// When each host last used up its retries.
static GIVEN_UP: Mutex<BTreeMap<String, Instant>> = Mutex::new(BTreeMap::new());

/// OAuth 2.0's answer.
#[derive(Deserialize)]
pub(super) struct AccessToken {
    pub access_token: String,
    #[serde(default)]
    pub expires_in: u64,
}

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|text| !text.is_empty())
}

/// Plain HTTP is for the node's own metadata service, which no proxy could reach.
pub(super) fn client(http: &Http, url: &str) -> Result<Client, Failure> {
    Ok(http.client(&Profile { direct: url.starts_with("http:"), ..Profile::default() })?)
}

/// Tries again if the service is busy, fails or breaks off. To ask twice for a token does no harm.
pub(super) async fn send(service: &str, request: RequestBuilder) -> Result<Reply, Failure> {
    let built = request.try_clone().and_then(|request| request.build().ok());
    let host = built.map(|request| host_and_port(request.url()).to_owned()).unwrap_or_default();
    let may_retry = {
        let mut given_up = lock(&GIVEN_UP);
        given_up.retain(|_, at| at.elapsed() < NO_RETRIES_FOR);
        !given_up.contains_key(&host)
    };
    let (started, mut backoff) = (Instant::now(), BACKOFF.into_iter());
    loop {
        let Some(copy) = request.try_clone() else { return Err(format!("{service}: its address is malformed").into()) };
        let (failure, asked) = match net::exchange(copy, TIMEOUT, MAX_BODY).await {
            Ok(reply) if reply.status.is_success() => return Ok(reply),
            Ok(reply) => (refusal(service, &reply), reply.retry_after()),
            Err(error) => (Failure::from(error).after(&format!("{service}: ")), None),
        };
        if failure.kind != ProblemKind::Unavailable || !may_retry {
            return Err(failure);
        }
        match backoff.next().map(|wait| wait.max(asked.unwrap_or_default())) {
            Some(wait) if started.elapsed().saturating_add(wait) <= RETRY_WINDOW => tokio::time::sleep(wait).await,
            _ => {
                lock(&GIVEN_UP).insert(host, Instant::now());
                return Err(failure);
            }
        }
    }
}

/// Only the error's name is shown, such as `invalid_grant`. Its description may repeat the request.
fn refusal(service: &str, reply: &Reply) -> Failure {
    let name = error_name(&reply.body);
    let kind = match name.as_deref() {
        // These come with the status 400.
        Some("invalid_grant" | "invalid_client" | "AccessDeniedException" | "UnrecognizedClientException") => {
            ProblemKind::Denied
        }
        Some("ThrottlingException" | "Throttling" | "IDPCommunicationError" | "temporarily_unavailable") => {
            ProblemKind::Unavailable
        }
        _ => ProblemKind::of_status(reply.status.as_u16()),
    };
    let name = name.map(|name| format!(" ({name})")).unwrap_or_default();
    Failure { kind, cause: format!("{service} answered {}{name}", reply.status) }
}

/// From OAuth's JSON, AWS's JSON, where it may follow a namespace, or the XML of STS.
fn error_name(body: &[u8]) -> Option<String> {
    let text = match RawJson::new(body).fields(["error", "__type"]) {
        Some([oauth, aws]) => oauth.text().or_else(|| aws.text())?,
        None => std::str::from_utf8(body).ok()?.split_once("<Code>")?.1.split_once("</Code>")?.0.into(),
    };
    let name = text.rsplit('#').next()?;
    (name.len() < 50 && name.chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_')).then(|| name.into())
}

pub(super) async fn ask<T: DeserializeOwned>(service: &str, request: RequestBuilder) -> Result<T, Failure> {
    serde_json::from_slice(&send(service, request).await?.body).map_err(|_| Failure {
        kind: ProblemKind::Unavailable,
        cause: format!("{service} gave an answer of an unknown form"),
    })
}

#[cfg(test)]
#[test]
fn only_a_plain_name_is_taken_from_an_error() {
    for (body, wanted) in [
        (r#"{"error": "invalid_grant", "error_description": "secret"}"#, Some("invalid_grant")),
        (r#"{"__type": "com.amazonaws.ecr#ThrottlingException"}"#, Some("ThrottlingException")),
        ("<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>", Some("Throttling")),
        (r#"{"error": "bad token eyJ0"}"#, None),
        ("<html>", None),
    ] {
        assert_eq!(error_name(body.as_bytes()).as_deref(), wanted, "{body}");
    }
}

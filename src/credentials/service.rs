//! One question to a token service. Errors are causes for a message, and hold nothing that was sent.

use std::time::Duration;

use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::ProblemKind;
use crate::net::{self, Failure, Http, Profile, Reply};

/// Longer than connecting may take, so that no route is told from no answer.
const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BODY: usize = 1 << 20;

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

pub(super) async fn send(service: &str, request: RequestBuilder) -> Result<Reply, Failure> {
    let reply = net::exchange(request, TIMEOUT, MAX_BODY).await;
    let reply = reply.map_err(|error| Failure::from(error).after(&format!("{service}: ")))?;
    if reply.status.is_success() {
        return Ok(reply);
    }
    // Only the error's name is shown, such as `invalid_grant`. Its description may repeat the request.
    let json: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let is_name =
        |text: &&str| text.len() < 50 && text.chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_');
    let name = json["error"].as_str().or(json["__type"].as_str()).filter(is_name);
    let kind = match name {
        // These come with the status 400.
        Some("invalid_grant" | "invalid_client" | "AccessDeniedException" | "UnrecognizedClientException") => {
            ProblemKind::Denied
        }
        Some("ThrottlingException") => ProblemKind::Unavailable,
        _ => ProblemKind::of_status(reply.status.as_u16()),
    };
    let name = name.map(|name| format!(" ({name})")).unwrap_or_default();
    Err(Failure { kind, cause: format!("{service} answered {}{name}", reply.status) })
}

pub(super) async fn ask<T: DeserializeOwned>(service: &str, request: RequestBuilder) -> Result<T, Failure> {
    serde_json::from_slice(&send(service, request).await?.body).map_err(|_| Failure {
        kind: ProblemKind::Unavailable,
        cause: format!("{service} gave an answer of an unknown form"),
    })
}

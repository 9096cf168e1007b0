//! What holds for every answer: who may ask, and what a browser may do with it.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// A site elsewhere can point a name of its own at loopback, and so read the page through a visitor's browser.
fn is_loopback(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host().trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
    let is_address = name.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback());
    !host.contains('@') && (is_address || name == "localhost" || name.ends_with(".localhost"))
}

pub(super) async fn guard(State(is_on_loopback): State<bool>, request: Request, next: Next) -> Response {
    let in_header = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    let host = request.uri().authority().map(Authority::as_str).or(in_header);
    let mut response = if is_on_loopback && !host.is_some_and(is_loopback) {
        let why = "This page is bound to loopback, so it answers only to localhost and 127.0.0.1. To serve it under another name, give --ui-address another host.\n";
        (StatusCode::FORBIDDEN, why).into_response()
    } else {
        next.run(request).await
    };
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))));
    response
}

#[cfg(test)]
#[test]
fn only_names_of_this_machine_count_as_loopback() {
    assert!(
        ["localhost", "LOCALHOST.:8090", "127.0.0.1:1", "127.8.0.1", "[::1]:80", "ui.localhost"]
            .into_iter()
            .all(is_loopback)
    );
    assert!(
        !["", "localhost.example", "127.0.0.1.example", "notlocalhost", "example@localhost", "0.0.0.0"]
            .into_iter()
            .any(is_loopback)
    );
}

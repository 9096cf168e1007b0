//! Git's smart HTTP protocol on our own client, so that CAs, proxies and deadlines work per host.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method, StatusCode};
use tokio::runtime::Handle;
use url::{Origin, Url};

use super::protocol::{Connection, Service};
use crate::net::{self, Http, MAX_REDIRECTS, NotSent, Pauses, Profile, one_line, redirect_target, shares_login};

/// For the list of refs, which a live host starts at once.
const LIST_SILENCE: Duration = Duration::from_secs(20);
/// For a pack or a push, where the host may count objects or run hooks first.
const PACK_SILENCE: Duration = Duration::from_secs(90);
/// For the end of an answer whose last line has come.
const END_SILENCE: Duration = Duration::from_millis(100);
const OPERATION_DEADLINE: Duration = Duration::from_mins(15);
/// Hosts choose their protocol by this prefix.
const AGENT: &str = concat!("git/2.0 (tagwright ", env!("CARGO_PKG_VERSION"), ")");

pub(super) enum HttpFailure {
    Network(net::Error),
    /// With the host's words.
    Status(StatusCode, String),
    NotGit,
    /// The repository has this URL now, where it is refused for want of the login.
    Elsewhere(String, StatusCode),
    NotSent(NotSent),
}

/// Asked again if a request has had to wait.
pub(super) type Guard = Arc<dyn Fn() -> bool + Send + Sync>;

/// What all exchanges share.
pub(super) struct Web {
    http: Arc<Http>,
    pauses: Pauses<Origin>,
}

impl Web {
    pub(super) fn new(http: Arc<Http>) -> Self {
        Self { http, pauses: Pauses::default() }
    }
}

/// One fetch, listing or push.
pub(super) struct Exchange {
    runtime: Handle,
    web: Arc<Web>,
    client: reqwest::Client,
    service: Service,
    is_wanted: Guard,
    authorization: Option<HeaderValue>,
    /// The repository, as it was named. The credentials are for this.
    home: Url,
    /// The repository, after a redirect.
    base: Url,
    started: Instant,
    /// With how long it may be silent.
    answer: Option<(reqwest::Response, Duration)>,
    chunk: Bytes,
    /// What is behind the last error of reading or sending.
    pub failure: Option<HttpFailure>,
}

impl Exchange {
    pub(super) fn new(
        web: Arc<Web>,
        profile: &Profile,
        url: Url,
        authorization: Option<HeaderValue>,
        service: Service,
        is_wanted: Guard,
    ) -> Result<Self, net::Error> {
        Ok(Self {
            runtime: Handle::current(),
            client: web.http.client(&Profile { no_redirects: true, ..profile.clone() })?,
            web,
            service,
            is_wanted,
            authorization,
            base: url.clone(),
            home: url,
            started: Instant::now(),
            answer: None,
            chunk: Bytes::new(),
            failure: None,
        })
    }

    fn fail(&mut self, failure: HttpFailure) -> io::Error {
        self.failure = Some(failure);
        io::Error::other("the HTTP request failed")
    }

    fn wait<T>(&self, silence: Duration, work: impl Future<Output = reqwest::Result<T>>) -> Result<T, HttpFailure> {
        let limit = silence.min(OPERATION_DEADLINE.saturating_sub(self.started.elapsed()));
        let result = self.runtime.block_on(async { tokio::time::timeout(limit, work).await });
        result.map_or(Err(net::Error::Timeout), |done| done.map_err(net::Error::from)).map_err(HttpFailure::Network)
    }

    fn request_to(&self, url: &Url, body: Option<&Bytes>) -> reqwest::RequestBuilder {
        let service = self.service.name();
        let mut request = self.client.request(method(body), url.clone()).header(USER_AGENT, AGENT);
        if let Some(body) = body {
            request = request
                .header(CONTENT_TYPE, format!("application/x-{service}-request"))
                .header(ACCEPT, format!("application/x-{service}-result"))
                .body(body.clone());
        }
        match &self.authorization {
            Some(authorization) if shares_login(&self.home, url) => request.header(AUTHORIZATION, authorization),
            _ => request,
        }
    }

    /// Keeps to the pauses that the host asks for. A push can be repeated, since it states the commit that it replaces.
    fn send_to(&self, url: &Url, body: Option<&Bytes>) -> Result<reqwest::Response, HttpFailure> {
        let (pauses, host) = (&self.web.pauses, url.origin());
        let mut refusals = 0;
        loop {
            self.runtime.block_on(pauses.wait(&host, &*self.is_wanted)).map_err(HttpFailure::NotSent)?;
            let response = self.wait(silence(body), async { self.request_to(url, body).send().await })?;
            let is_busy = matches!(response.status(), StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
            let Some(pause) = net::retry_after(response.headers()).filter(|_| is_busy) else { return Ok(response) };
            refusals += 1;
            pauses.note(&host, pause, refusals).map_err(HttpFailure::NotSent)?;
        }
    }

    fn follow_redirects(&self, mut url: Url, body: Option<&Bytes>) -> Result<reqwest::Response, HttpFailure> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_to(&url, body)?;
            match redirect_target(&method(body), &url, response.status(), response.headers()) {
                Some(target) => url = target,
                None => return Ok(response),
            }
        }
        Err(HttpFailure::Network(net::Error::Setup("it redirects again and again")))
    }

    /// With no body, it asks for the list of refs.
    fn ask(&mut self, body: Option<&Bytes>) -> Result<(reqwest::Response, Duration), HttpFailure> {
        let (service, mut url) = (self.service.name(), self.base.clone());
        let end = if body.is_none() { "info/refs" } else { service };
        url.set_path(&format!("{}/{end}", url.path().trim_end_matches('/')));
        url.set_query(body.is_none().then(|| format!("service={service}")).as_deref());
        let mut response = self.follow_redirects(url.clone(), body)?;
        if self.authorization.is_some()
            && !shares_login(&self.home, response.url())
            && matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
        {
            let moved = &response.url()[..url::Position::AfterPath];
            let moved = moved.strip_suffix(end).unwrap_or(moved).trim_end_matches('/');
            return Err(HttpFailure::Elsewhere(one_line(moved.as_bytes()), response.status()));
        }
        let content_type =
            response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
        if !response.status().is_success() {
            let start = self.wait(LIST_SILENCE, response.chunk())?.unwrap_or_default();
            let words = if content_type.contains("html") { String::new() } else { one_line(&start) };
            return Err(HttpFailure::Status(response.status(), words));
        }
        if !content_type.starts_with(&format!("application/x-{service}")) {
            return Err(HttpFailure::NotGit);
        }
        // As git does, the requests that follow go where the first was redirected.
        if *response.url() != url
            && let Some((moved, _)) = response.url().as_str().split_once("/info/refs?")
            && let Ok(moved) = moved.parse()
        {
            self.base = moved;
        }
        Ok((response, silence(body)))
    }

    /// Leaves `chunk` empty only at the end of the answer.
    fn fill(&mut self) -> Result<(), HttpFailure> {
        while self.chunk.is_empty() {
            let (mut response, silence) = self.answer.take().map_or_else(|| self.ask(None), Ok)?;
            let chunk = self.wait(silence, response.chunk())?;
            self.answer = Some((response, silence));
            let Some(chunk) = chunk else { break };
            self.chunk = chunk;
        }
        Ok(())
    }

    /// A connection serves the next request only if its answer was read to the end.
    pub(super) fn finish(&mut self) {
        if let Some((mut response, _)) = self.answer.take() {
            let _ = self.wait(END_SILENCE, response.chunk());
        }
    }
}

fn method(body: Option<&Bytes>) -> Method {
    if body.is_some() { Method::POST } else { Method::GET }
}

fn silence(body: Option<&Bytes>) -> Duration {
    if body.is_some() { PACK_SILENCE } else { LIST_SILENCE }
}

impl Read for Exchange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill().map_err(|failure| self.fail(failure))?;
        let length = buffer.len().min(self.chunk.len());
        self.chunk.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}

impl Connection for Exchange {
    fn send(&mut self, request: Vec<u8>) -> io::Result<()> {
        self.finish();
        self.chunk.clear();
        self.answer = Some(self.ask(Some(&request.into())).map_err(|failure| self.fail(failure))?);
        Ok(())
    }

    fn is_stateless(&self) -> bool {
        self.base == self.home
    }
}

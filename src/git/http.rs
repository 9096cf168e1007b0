//! Git's smart HTTP protocol on our own client, so that CAs, proxies and deadlines work per host.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use git2::transport::{Service, SmartSubtransport, SmartSubtransportStream, Transport};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method, StatusCode};
use tokio::runtime::Handle;
use url::{Origin, Url};

use crate::net::{self, Http, MAX_REDIRECTS, NotSent, Pauses, Profile, lock, one_line, redirect_target, shares_login};

/// For the list of refs, which a live host starts at once.
const LIST_SILENCE: Duration = Duration::from_secs(20);
/// For a pack or a push, where the host may count objects or run hooks first.
const PACK_SILENCE: Duration = Duration::from_secs(90);
const OPERATION_DEADLINE: Duration = Duration::from_mins(15);
const MAX_LIST_BYTES: usize = 256 << 20;
const FETCH: &str = "git-upload-pack";
const PUSH: &str = "git-receive-pack";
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
    is_wanted: Guard,
    authorization: Option<HeaderValue>,
    /// The repository, as it was named. The credentials are for this.
    home: Url,
    /// The repository, after a redirect.
    base: Mutex<Url>,
    started: Instant,
    /// libgit2 reduces our error to text, so it is kept here too.
    failure: Mutex<Option<HttpFailure>>,
}

thread_local! {
    /// libgit2 gives a transport no argument of ours, but makes it on the calling thread.
    static CURRENT: RefCell<Option<Arc<Exchange>>> = const { RefCell::new(None) };
}

impl Exchange {
    pub(super) fn new(
        web: Arc<Web>,
        profile: &Profile,
        url: Url,
        authorization: Option<HeaderValue>,
        is_wanted: Guard,
    ) -> Result<Self, net::Error> {
        Ok(Self {
            runtime: Handle::current(),
            client: web.http.client(&Profile { no_redirects: true, ..profile.clone() })?,
            web,
            is_wanted,
            authorization,
            base: Mutex::new(url.clone()),
            home: url,
            started: Instant::now(),
            failure: Mutex::default(),
        })
    }

    /// Runs `work`, whose HTTP remotes then go through this exchange.
    pub(super) fn run<T>(self, work: impl FnOnce() -> T) -> (T, Option<HttpFailure>) {
        let exchange = Arc::new(self);
        CURRENT.set(Some(exchange.clone()));
        let result = work();
        CURRENT.set(None);
        (result, lock(&exchange.failure).take())
    }

    fn fail(&self, failure: HttpFailure) -> io::Error {
        lock(&self.failure).get_or_insert(failure);
        io::Error::other("the HTTP request failed")
    }

    fn wait<T>(&self, silence: Duration, work: impl Future<Output = reqwest::Result<T>>) -> io::Result<T> {
        let limit = silence.min(OPERATION_DEADLINE.saturating_sub(self.started.elapsed()));
        let result = self.runtime.block_on(async { tokio::time::timeout(limit, work).await });
        result
            .map_or(Err(net::Error::Timeout), |done| done.map_err(net::Error::from))
            .map_err(|error| self.fail(HttpFailure::Network(error)))
    }
}

fn current() -> Result<Arc<Exchange>, git2::Error> {
    CURRENT.with_borrow(Clone::clone).ok_or_else(|| git2::Error::from_str("no HTTP exchange is under way"))
}

pub(super) fn transport(remote: &git2::Remote<'_>) -> Result<Transport, git2::Error> {
    Transport::smart(remote, true, Subtransport(current()?))
}

/// The answer to a push with this body or, with none, the refs that a push would meet.
pub(super) fn receive_pack(body: Option<Vec<u8>>) -> Result<impl Read, git2::Error> {
    Ok(io::BufReader::new(Stream::new(current()?, PUSH, body)))
}

struct Subtransport(Arc<Exchange>);

impl SmartSubtransport for Subtransport {
    fn action(&self, _url: &str, action: Service) -> Result<Box<dyn SmartSubtransportStream>, git2::Error> {
        let service = if matches!(action, Service::UploadPackLs | Service::UploadPack) { FETCH } else { PUSH };
        let body = matches!(action, Service::UploadPack | Service::ReceivePack).then(Vec::new);
        Ok(Box::new(Stream::new(self.0.clone(), service, body)))
    }

    fn close(&self) -> Result<(), git2::Error> {
        Ok(())
    }
}

/// One request. What is written is its body, and the first read sends it.
struct Stream {
    exchange: Arc<Exchange>,
    service: &'static str,
    lists: bool,
    request: Vec<u8>,
    response: Option<reqwest::Response>,
    chunk: Bytes,
    received: usize,
}

impl Stream {
    fn new(exchange: Arc<Exchange>, service: &'static str, body: Option<Vec<u8>>) -> Self {
        let lists = body.is_none();
        let request = body.unwrap_or_default();
        Self { exchange, service, lists, request, response: None, chunk: Bytes::new(), received: 0 }
    }

    fn silence(&self) -> Duration {
        if self.lists { LIST_SILENCE } else { PACK_SILENCE }
    }

    fn method(&self) -> Method {
        if self.lists { Method::GET } else { Method::POST }
    }

    fn request_to(&self, url: &Url, body: &Bytes) -> reqwest::RequestBuilder {
        let (exchange, service) = (&self.exchange, self.service);
        let mut request = exchange.client.request(self.method(), url.clone()).header(USER_AGENT, AGENT);
        if !self.lists {
            request = request
                .header(CONTENT_TYPE, format!("application/x-{service}-request"))
                .header(ACCEPT, format!("application/x-{service}-result"))
                .body(body.clone());
        }
        match &exchange.authorization {
            Some(authorization) if shares_login(&exchange.home, url) => request.header(AUTHORIZATION, authorization),
            _ => request,
        }
    }

    /// Keeps to the pauses that the host asks for. A push can be repeated, since it states the commit that it replaces.
    fn send_to(&self, url: &Url, body: &Bytes) -> io::Result<reqwest::Response> {
        let exchange = &self.exchange;
        let (pauses, host) = (&exchange.web.pauses, url.origin());
        let not_sent = |why| exchange.fail(HttpFailure::NotSent(why));
        let mut refusals = 0;
        loop {
            exchange.runtime.block_on(pauses.wait(&host, &*exchange.is_wanted)).map_err(not_sent)?;
            let response = exchange.wait(self.silence(), async { self.request_to(url, body).send().await })?;
            let is_busy = matches!(response.status(), StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
            let Some(pause) = net::retry_after(response.headers()).filter(|_| is_busy) else { return Ok(response) };
            refusals += 1;
            pauses.note(&host, pause, refusals).map_err(not_sent)?;
        }
    }

    fn follow_redirects(&self, url: &Url, body: &Bytes) -> io::Result<reqwest::Response> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_to(&url, body)?;
            match redirect_target(&self.method(), &url, response.status(), response.headers()) {
                Some(target) => url = target,
                None => return Ok(response),
            }
        }
        Err(self.exchange.fail(HttpFailure::Network(net::Error::Setup("it redirects again and again"))))
    }

    fn send(&mut self) -> io::Result<reqwest::Response> {
        let body = std::mem::take(&mut self.request).into();
        let (exchange, service) = (&self.exchange, self.service);
        let mut url = lock(&exchange.base).clone();
        let end = if self.lists { "info/refs" } else { service };
        url.set_path(&format!("{}/{end}", url.path().trim_end_matches('/')));
        url.set_query(self.lists.then(|| format!("service={service}")).as_deref());
        let mut response = self.follow_redirects(&url, &body)?;
        if exchange.authorization.is_some()
            && !shares_login(&exchange.home, response.url())
            && matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
        {
            let moved = &response.url()[..url::Position::AfterPath];
            let moved = moved.strip_suffix(end).unwrap_or(moved).trim_end_matches('/');
            return Err(exchange.fail(HttpFailure::Elsewhere(one_line(moved.as_bytes()), response.status())));
        }
        let content_type =
            response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
        if !response.status().is_success() {
            let start = exchange.wait(LIST_SILENCE, response.chunk())?.unwrap_or_default();
            let words = if content_type.contains("html") { String::new() } else { one_line(&start) };
            return Err(exchange.fail(HttpFailure::Status(response.status(), words)));
        }
        if !content_type.starts_with(&format!("application/x-{service}")) {
            return Err(exchange.fail(HttpFailure::NotGit));
        }
        // As git does, the requests that follow go where the first was redirected.
        if let Some(moved) = response.url().as_str().split_once("/info/refs?").and_then(|(moved, _)| moved.parse().ok())
        {
            *lock(&exchange.base) = moved;
        }
        Ok(response)
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let mut response = self.response.take().map_or_else(|| self.send(), Ok)?;
            let chunk = self.exchange.wait(self.silence(), response.chunk())?;
            self.response = Some(response);
            let Some(chunk) = chunk else { return Ok(0) };
            self.received += chunk.len();
            if self.lists && self.received > MAX_LIST_BYTES {
                return Err(self.exchange.fail(HttpFailure::Network(net::Error::TooLarge(MAX_LIST_BYTES))));
            }
            self.chunk = chunk;
        }
        let length = buffer.len().min(self.chunk.len());
        self.chunk.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.request.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

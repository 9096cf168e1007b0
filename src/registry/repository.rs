//! Requests to one repository under one login: authenticated, paced, and retried within bounds.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION};
use http::{HeaderValue, Method, StatusCode};
use reqwest::{Client, RequestBuilder};
use tokio::time::Instant;
use url::Url;

use super::auth::{Challenge, Token, named_scope, token_request};
use super::config::Endpoint;
use super::rate_limiter::{MAX_PAUSE, RateLimiter};
use super::scope::Scope;
use super::tokens::{RequestKind, Tokens};
use crate::credentials::{RegistryLogin, scrub};
use crate::model::{Code, Problem, ProblemKind};
use crate::net::{self, Reply, lock, one_line};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BODY: usize = 32 << 20;
/// The waits before each retry. With slow answers, `RETRY_WINDOW` ends them sooner.
const BACKOFF: [Duration; 3] = [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(2)];
const RETRY_WINDOW: Duration = Duration::from_secs(10);

/// What is known of one registry, whoever logs in.
pub(super) struct Host {
    pub rate_limiter: RateLimiter,
    pub challenge: Mutex<Option<Challenge>>,
    pub tally: net::Tally,
}

pub(super) type TokenSlot = Arc<tokio::sync::Mutex<Tokens>>;

pub(super) struct Repository {
    pub endpoint: Arc<Endpoint>,
    pub name: String,
    pub login: RegistryLogin,
    pub client: Client,
    pub host: Arc<Host>,
    pub token: TokenSlot,
}

impl Repository {
    pub(super) fn url(&self, rest: &str) -> Result<Url, Problem> {
        self.endpoint
            .api
            .join(&format!("./{}/{rest}", self.name))
            .map_err(|error| self.problem(error, "correct `image-list`"))
    }

    pub(super) fn problem(&self, cause: impl std::fmt::Display, remedy: &str) -> Problem {
        Code::Registry.problem(format!("registry {}, repository {}: {cause}", self.endpoint.host(), self.name), remedy)
    }

    /// For an answer that is not what the registry should send.
    pub(super) fn broken_answer(&self, cause: impl std::fmt::Display, remedy: &str) -> Problem {
        self.problem(cause, remedy).of_kind(ProblemKind::Unavailable)
    }

    /// An answer that the caller has no use for. `asked` says what was asked for.
    pub(super) fn refusal(&self, asked: &str, reply: &Reply) -> Problem {
        // The words of a denial are not shown: some services repeat the credentials in them.
        let is_denial = matches!(reply.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        let words = serde_json::from_slice::<serde_json::Value>(&reply.body).ok().and_then(|json| {
            let error = &json["errors"][0];
            Some(format!(" ({})", one_line(error["message"].as_str().or(error["code"].as_str())?.as_bytes())))
        });
        let login = if let RegistryLogin::Password(login) = &self.login { Some(login.basic()) } else { None };
        let words = match words {
            Some(words) if !is_denial => login.iter().chain(&reply.sent).fold(words, scrub),
            _ => String::new(),
        };
        let cause = format!("{asked} was answered with {}{words}", reply.status);
        let problem = match (is_denial, &self.login) {
            (true, RegistryLogin::Anonymous) => Problem {
                code: Code::Credentials,
                ..self.problem(cause, "check the name, or give credentials with `pull-secret` or in registries.conf")
            },
            (true, _) => Problem {
                code: Code::Credentials,
                ..self.problem(cause, "check that the login is current and may pull this repository")
            },
            _ if reply.status == StatusCode::TOO_MANY_REQUESTS => {
                self.problem(cause, "log in, or lower its `limit` in registries.conf")
            }
            _ => self.problem(cause, "nothing was decided; it is tried again in the next cycle"),
        };
        problem.of_kind(ProblemKind::of_status(reply.status.as_u16()))
    }

    /// Any status but 401 is the caller's to judge. A 401 is answered once with a new token, for the scope that it names.
    pub(super) async fn request(&self, method: Method, url: &Url, accept: &'static str) -> Result<Reply, Problem> {
        let kind = RequestKind::of(url);
        let mut refused = None;
        let mut challenged = false;
        loop {
            let authorization = self.authorization(kind, refused.as_ref()).await?;
            let build = || {
                let request = self.client.request(method.clone(), url.clone()).header(ACCEPT, accept);
                authorization.iter().fold(request, |request, value| request.header(AUTHORIZATION, value))
            };
            let reply = self.send(build).await?;
            // Only the registry itself may say where credentials go, not a host that it redirects to.
            if reply.url.origin() != url.origin() || refused.is_some() {
                return Ok(reply);
            }
            let named = match reply.status {
                StatusCode::UNAUTHORIZED => named_scope(&reply.headers),
                // OAuth answers so to a token that lacks a scope.
                StatusCode::FORBIDDEN => match named_scope(&reply.headers) {
                    Some(scope) if !self.usual_scope().covers(&scope) => Some(scope),
                    _ => return Ok(reply),
                },
                _ => return Ok(reply),
            };
            let Some(challenge) = Challenge::read(&reply.headers, &self.endpoint.api) else { return Ok(reply) };
            let repeated =
                lock(&self.host.challenge).replace(challenge.clone()).is_some_and(|known| known == challenge);
            if challenge == Challenge::Basic && (challenged || (repeated && authorization.is_some()))
                || challenged && authorization.is_none()
            {
                return Ok(reply);
            }
            if let Some(scope) = named {
                let is_usual = self.usual_scope().covers(&scope);
                self.token.lock().await.set_scope(kind, (!is_usual).then_some(scope));
            }
            refused = authorization;
            challenged = true;
        }
    }

    fn usual_scope(&self) -> Scope {
        Scope::usual(self.endpoint.host(), &self.name)
    }

    async fn authorization(
        &self,
        kind: RequestKind,
        refused: Option<&HeaderValue>,
    ) -> Result<Option<HeaderValue>, Problem> {
        let challenge = lock(&self.host.challenge).clone();
        let (realm, service) = match (challenge, &self.login) {
            (Some(Challenge::Bearer { realm, service }), _) => (realm, service),
            (Some(Challenge::Basic), RegistryLogin::Password(login)) => return Ok(Some(login.basic())),
            _ => return Ok(None),
        };
        let mut tokens = self.token.lock().await;
        if let Some(token) = tokens.get(kind).filter(|token| token.is_fresh() && Some(&token.header) != refused) {
            return Ok(Some(token.header.clone()));
        }
        if realm.scheme() != "https"
            && self.endpoint.api.scheme() == "https"
            && !matches!(self.login, RegistryLogin::Anonymous)
        {
            return Err(self.problem(
                "its token service is not on HTTPS, so the login was not sent",
                "correct the registry's `realm`",
            ));
        }
        let scope = tokens.scope(kind).cloned().unwrap_or_else(|| self.usual_scope());
        let reply = self.send(|| token_request(&self.client, &realm, service.as_deref(), &scope, &self.login)).await?;
        if !reply.status.is_success() {
            return Err(self.refusal("the request for a token", &Reply { body: Vec::new(), ..reply }));
        }
        let token = Token::read(&reply.body).ok_or_else(|| {
            self.broken_answer("its token service gave no token", "check `api_url` in registries.conf")
        })?;
        let header = token.header.clone();
        tokens.insert(kind, token);
        Ok(Some(header))
    }

    /// Sends until there is an answer that waiting would not improve.
    async fn send(&self, build: impl Fn() -> RequestBuilder) -> Result<Reply, Problem> {
        let rate_limiter = &self.host.rate_limiter;
        let mut backoff = BACKOFF.into_iter();
        let mut first = None;
        loop {
            let parked = |why| self.problem(why, "it is tried again after that").of_kind(ProblemKind::Unavailable);
            let turn = rate_limiter.enter().await.map_err(parked)?;
            let started = *first.get_or_insert_with(Instant::now);
            let result = net::exchange(build(), REQUEST_TIMEOUT, MAX_BODY).await;
            rate_limiter.record(matches!(result, Err(net::Error::Timeout | net::Error::ConnectTimeout)));
            let status = result.as_ref().ok().map(|reply| reply.status);
            let limited = status == Some(StatusCode::TOO_MANY_REQUESTS);
            let is_temporary = limited
                || status.is_some_and(|status| status.is_server_error())
                || matches!(result, Err(net::Error::Connection(..)));
            self.host.tally.count(is_temporary || result.is_err());
            let asked = match &result {
                Ok(reply) if is_temporary => reply.retry_after(),
                _ => None,
            };
            let wait = backoff.next();
            match (asked, wait) {
                (Some(pause), _) => rate_limiter.pause(pause),
                (None, Some(pause)) if limited => rate_limiter.pause(pause),
                (None, _) => {}
            }
            drop(turn);
            match (wait, asked) {
                (Some(_), Some(asked))
                    if started.elapsed().saturating_add(asked) <= MAX_PAUSE + RETRY_WINDOW && asked <= MAX_PAUSE => {}
                (Some(wait), None) if is_temporary && started.elapsed() + wait < RETRY_WINDOW => {
                    tokio::time::sleep(wait).await
                }
                _ => return result.map_err(|error| self.no_answer(&error)),
            }
        }
    }

    fn no_answer(&self, error: &net::Error) -> Problem {
        let remedy = match error {
            net::Error::Certificate(_) => "give its CA as `ca_file` in registries.conf",
            _ => "check the host's name and the network; for plain HTTP, set `api_url` in registries.conf",
        };
        self.problem(error, remedy).of_kind(error.kind())
    }
}

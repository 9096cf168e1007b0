//! A request with its challenges and redirects. The login goes only to the registry and the token service that it names.
//!
//! The HTTP client must not follow redirects: it would send `Authorization` again once another host redirects to itself.

use http::header::{ACCEPT, AUTHORIZATION};
use http::{HeaderValue, Method, StatusCode};
use reqwest::RequestBuilder;
use url::Url;

use super::auth::{Challenge, Token, named_scope, token_request};
use super::host::Host;
use super::repository::Repository;
use super::retries::Sending;
use super::scope::Scope;
use super::tokens::{RequestKind, TokenSlot};
use crate::credentials::RegistryLogin;
use crate::model::Problem;
use crate::net::{self, MAX_REDIRECTS, Reply, host_and_port, lock};

const MAX_TOKEN_BYTES: usize = 1 << 20;

/// What an answer should be.
#[derive(Clone, Copy)]
pub(super) struct Expected {
    accept: &'static str,
    max_bytes: usize,
}

impl Expected {
    pub(super) const TAGS: Self = Self { accept: "application/json", max_bytes: 32 << 20 };
    /// Distribution stores none that is larger.
    pub(super) const MANIFEST: Self = Self {
        accept: "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json, \
            application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json",
        max_bytes: 4 << 20,
    };
    pub(super) const CONFIGURATION: Self = Self { accept: "*/*", max_bytes: 8 << 20 };
    pub(super) const BLOB: Self = Self { accept: "*/*", max_bytes: 32 << 20 };
}

/// One step of a request: to the registry with our login, or to a host that it redirects to with none.
struct Hop<'a> {
    url: &'a Url,
    kind: RequestKind,
    host: &'a Host,
    /// The name of the host, unless it is the registry.
    other_host: Option<&'a str>,
    login: &'a RegistryLogin,
    tokens: &'a TokenSlot,
    /// What a token is asked for until a challenge names more.
    usual_scope: Scope,
}

impl Hop<'_> {
    fn sending(&self, is_pull: bool, max_bytes: usize) -> Sending<'_> {
        Sending { host: self.host, other_host: self.other_host, is_pull, max_bytes }
    }
}

pub(super) fn redirect_target(reply: &Reply) -> Option<Url> {
    net::redirect_target(&Method::GET, &reply.url, reply.status, &reply.headers)
}

/// The repository that a URL of the API is about.
fn repository_in(url: &Url) -> Option<&str> {
    url.path().strip_prefix("/v2/")?.rsplitn(3, '/').nth(2)
}

impl Repository {
    /// Any status is the caller's to judge.
    pub(super) async fn request(&self, method: Method, url: &Url, expected: Expected) -> Result<Reply, Problem> {
        self.request_following(|_| true, method, url, expected).await
    }

    /// A redirect whose target `follows` turns down is the answer.
    pub(super) async fn request_following(
        &self,
        follows: fn(&Url) -> bool,
        method: Method,
        url: &Url,
        expected: Expected,
    ) -> Result<Reply, Problem> {
        let (kind, mut url) = (RequestKind::of(url), url.clone());
        for _ in 0..=MAX_REDIRECTS {
            let other;
            let hop = if self.is_own(&url) {
                let usual_scope = Scope::usual(self.endpoint.host(), &self.name);
                let (host, login, tokens) = (&*self.host, &self.login, &self.token);
                Hop { url: &url, kind, host, other_host: None, login, tokens, usual_scope }
            } else {
                other = (self.host.other(&url), self.token.lock().await.of_other_host(&url));
                let name = host_and_port(&url);
                let usual_scope = Scope::usual(name, repository_in(&url).unwrap_or(&self.name));
                let (host, login, tokens) = (&*other.0, &RegistryLogin::Anonymous, &other.1);
                Hop { url: &url, kind, host, other_host: Some(name), login, tokens, usual_scope }
            };
            let reply = self.authorized(&hop, &method, expected).await?;
            match redirect_target(&reply).filter(follows) {
                Some(target) => url = target,
                None => return Ok(reply),
            }
        }
        Err(self.too_many_redirects())
    }

    /// A 401 is answered once with a new token, for the scope that it names.
    async fn authorized(&self, hop: &Hop<'_>, method: &Method, expected: Expected) -> Result<Reply, Problem> {
        let is_pull = hop.kind == RequestKind::Manifest && method == Method::GET;
        let mut refused = None;
        let mut challenged = false;
        loop {
            let authorization = self.authorization(hop, refused.as_ref()).await?;
            let build = || {
                let request = self.client.request(method.clone(), hop.url.clone()).header(ACCEPT, expected.accept);
                authorization.iter().fold(request, |request, value| request.header(AUTHORIZATION, value))
            };
            let reply = self.send(hop.sending(is_pull, expected.max_bytes), build).await?;
            if refused.is_some() {
                return Ok(reply);
            }
            let named = match reply.status {
                StatusCode::UNAUTHORIZED => named_scope(&reply.headers),
                // OAuth answers so to a token that lacks a scope.
                StatusCode::FORBIDDEN => match named_scope(&reply.headers) {
                    Some(scope) if !hop.usual_scope.covers(&scope) => Some(scope),
                    _ => return Ok(reply),
                },
                _ => return Ok(reply),
            };
            let base = if hop.other_host.is_some() { hop.url } else { &self.endpoint.api };
            let Some(challenge) = Challenge::read(&reply.headers, base) else { return Ok(reply) };
            let repeated = lock(&hop.host.challenge).replace(challenge.clone()).is_some_and(|known| known == challenge);
            if challenge == Challenge::Basic && (challenged || (repeated && authorization.is_some()))
                || challenged && authorization.is_none()
            {
                return Ok(reply);
            }
            if let Some(scope) = named {
                let is_usual = hop.usual_scope.covers(&scope);
                hop.tokens.lock().await.set_scope(hop.kind, (!is_usual).then_some(scope));
            }
            refused = authorization;
            challenged = true;
        }
    }

    async fn authorization(
        &self,
        hop: &Hop<'_>,
        refused: Option<&HeaderValue>,
    ) -> Result<Option<HeaderValue>, Problem> {
        let challenge = lock(&hop.host.challenge).clone();
        let (realm, service) = match (challenge, hop.login) {
            (Some(Challenge::Bearer { realm, service }), _) => (realm, service),
            (Some(Challenge::Basic), RegistryLogin::Password(login)) => return Ok(Some(login.basic())),
            _ => return Ok(None),
        };
        let mut tokens = hop.tokens.lock().await;
        if let Some(token) = tokens.get(hop.kind).filter(|token| token.is_fresh() && Some(&token.header) != refused) {
            return Ok(Some(token.header.clone()));
        }
        if realm.scheme() != "https"
            && self.endpoint.api.scheme() == "https"
            && !matches!(hop.login, RegistryLogin::Anonymous)
        {
            return Err(self.problem(
                "its token service is not on HTTPS, so the login was not sent",
                "correct the registry's `realm`",
            ));
        }
        let scope = tokens.scope(hop.kind).unwrap_or(&hop.usual_scope).clone();
        let build = || token_request(&self.client, &realm, service.as_deref(), &scope, hop.login);
        let reply = Box::pin(self.ask_token_service(hop, &realm, build)).await?;
        if !reply.status.is_success() {
            let of_hop = Reply { url: hop.url.clone(), body: Vec::new(), ..reply };
            return Err(self.refusal("the request for a token", &of_hop));
        }
        let token = Token::read(&reply.body).ok_or_else(|| {
            self.broken_answer("its token service gave no token", "check `api_url` in registries.conf")
        })?;
        let header = token.header.clone();
        tokens.insert(hop.kind, token);
        Ok(Some(header))
    }

    /// The request is repeated whole where it is redirected on the same host, and goes to any other as a bare GET.
    async fn ask_token_service(
        &self,
        hop: &Hop<'_>,
        realm: &Url,
        build: impl Fn() -> RequestBuilder,
    ) -> Result<Reply, Problem> {
        let mut target: Option<Url> = None;
        for _ in 0..=MAX_REDIRECTS {
            let redirected = || match (&target, build().build()) {
                (None, _) => build(),
                (Some(target), Ok(mut request)) if target.origin() == realm.origin() => {
                    request.url_mut().clone_from(target);
                    RequestBuilder::from_parts(self.client.clone(), request)
                }
                (Some(target), _) => self.client.get(target.clone()),
            };
            let reply = self.send(hop.sending(false, MAX_TOKEN_BYTES), redirected).await?;
            target = redirect_target(&reply);
            if target.is_none() {
                return Ok(reply);
            }
        }
        Err(self.too_many_redirects())
    }

    fn too_many_redirects(&self) -> Problem {
        self.problem(
            format!("it redirects past the limit of {MAX_REDIRECTS} times"),
            "check `api_url` in registries.conf, and any proxy on the way",
        )
    }
}

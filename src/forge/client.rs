//! Requests to one repository's API: its login, pages, and rate limits.

use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, ETAG, IF_NONE_MATCH};
use http::{HeaderValue, Method, StatusCode};
use jiff::Timestamp;
use quick_cache::sync::Cache;
use serde_json::Value;
use url::Url;

use super::pull::{Pull, PullFields};
use crate::credentials::{Fingerprint, GitAccess, GitAuth, Login, scrub};
use crate::model::{Code, ForgeKind, Problem, ProblemKind};
use crate::net::{self, Http, Profile, Reply, one_line};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY: usize = 32 << 20;
/// A longer pause is not waited out. Nothing is sent until it is over.
const MAX_PAUSE: Duration = Duration::from_secs(30);
const MAX_OPEN_PAGES: usize = 200;
const MAX_CLOSED_PAGES: usize = 20;
const ATTEMPTS: u32 = 3;
/// What GitHub asks for when it names no time.
const USUAL_PAUSE: Duration = Duration::from_mins(1);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

/// A page as it was last seen. Asking whether it has changed costs none of GitHub's quota.
struct Page {
    version: Option<HeaderValue>,
    pulls: Vec<Pull>,
    next: Option<String>,
}

/// What lasts between cycles.
pub(super) struct ApiCache {
    http: Arc<Http>,
    pages: Cache<(Url, Fingerprint), Arc<Page>>,
    /// By API and login.
    paused_until: Cache<(String, Fingerprint), Timestamp>,
}

impl ApiCache {
    pub(super) fn new(http: Arc<Http>) -> Self {
        Self { http, pages: Cache::new(1000), paused_until: Cache::new(1000) }
    }
}

/// An access to a repository that has a token.
pub(super) struct ApiAccess {
    kind: ForgeKind,
    cache: Arc<ApiCache>,
    pub git: Arc<GitAccess>,
    /// The repository's, for git.
    pub url: Url,
    pub git_authorization: HeaderValue,
    token: String,
}

fn no_token(kind: ForgeKind, git: &GitAccess) -> Problem {
    let remedy = "name an HTTPS URL in `git-repository`, and give its Secret a token as `password`";
    Code::Credentials.problem(format!("{kind}'s API takes a token, and there is none for {}", git.url), remedy)
}

impl ApiAccess {
    pub(super) fn new(kind: ForgeKind, git: Arc<GitAccess>, cache: Arc<ApiCache>) -> Result<Self, Problem> {
        let (GitAuth::Header(header), Ok(url)) = (&git.auth, Url::parse(git.url.expose())) else {
            return Err(no_token(kind, &git));
        };
        let token = Login::secret_in(header).ok_or_else(|| no_token(kind, &git))?;
        Ok(Self { kind, cache, url, git_authorization: header.clone(), token, git })
    }

    pub(super) fn bearer(&self) -> Result<HeaderValue, Problem> {
        Login::header("Bearer", &self.token).ok_or_else(|| no_token(self.kind, &self.git))
    }
}

/// Without slashes at its ends, or `.git`.
pub(super) fn repository_path(url: &Url) -> &str {
    let path = url.path().trim_matches('/');
    path.strip_suffix(".git").unwrap_or(path)
}

pub(super) struct Client {
    /// For messages.
    kind: ForgeKind,
    /// Of the API.
    root: String,
    fields: &'static PullFields,
    cache: Arc<ApiCache>,
    git: Arc<GitAccess>,
    http: reqwest::Client,
    authorization: HeaderValue,
    login: Fingerprint,
}

/// How long the host asks us to wait, if that is why it refuses.
fn pause_asked(reply: &Reply) -> Option<Duration> {
    let says_so = || String::from_utf8_lossy(&reply.body).to_lowercase().contains("rate limit");
    let named = reply.retry_after().or_else(|| until_reset(reply));
    match reply.status {
        StatusCode::TOO_MANY_REQUESTS => Some(named.unwrap_or(USUAL_PAUSE)),
        StatusCode::FORBIDDEN => named.or(says_so().then_some(USUAL_PAUSE)),
        _ => None,
    }
}

/// The time until a quota that is used up starts again.
fn until_reset(reply: &Reply) -> Option<Duration> {
    let header =
        |name: &str| reply.header(&format!("x-ratelimit-{name}")).or(reply.header(&format!("ratelimit-{name}")));
    if header("remaining") != Some("0") {
        return None;
    }
    let at = Timestamp::from_second(header("reset")?.parse().ok()?).ok()?;
    Some(Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default() + Duration::from_secs(1))
}

impl Client {
    pub(super) fn new(
        access: ApiAccess,
        root: String,
        authorization: HeaderValue,
        fields: &'static PullFields,
    ) -> Result<Self, Problem> {
        let ApiAccess { kind, cache, git, url, token, .. } = access;
        let same_host = Url::parse(&root).is_ok_and(|root| root.host() == url.host());
        let profile = Profile { insecure: git.profile.insecure && same_host, ..git.profile.clone() };
        let http = cache.http.client(&profile);
        let http = http.map_err(|error| Code::PullRequest.problem(error.to_string(), "check its Secret"))?;
        Ok(Self { kind, root, fields, cache, git, http, authorization, login: Fingerprint::of(&[&token]) })
    }

    fn describe(&self, cause: impl std::fmt::Display) -> String {
        scrub(format!("{}'s API for {}: {cause}", self.kind, self.git.url), &self.authorization)
    }

    pub(super) fn problem(&self, cause: impl std::fmt::Display, remedy: &str) -> Problem {
        Code::PullRequest.problem(self.describe(cause), remedy)
    }

    pub(super) fn unavailable(&self, cause: impl std::fmt::Display) -> Problem {
        Code::PullRequest.unavailable(self.describe(cause))
    }

    fn url(&self, text: &str) -> Result<Url, Problem> {
        Url::parse(text).map_err(|error| self.problem(error, "correct the repository's URL"))
    }

    /// `attempt` completes "could not …".
    pub(super) async fn call(&self, method: Method, url: &str, body: &Value, attempt: &str) -> Result<Value, Problem> {
        let reply = self.send(self.http.request(method, self.url(url)?).json(body), attempt).await?;
        Ok(serde_json::from_slice(&reply.body).unwrap_or_default())
    }

    pub(super) async fn create_pull(&self, url: &str, fields: &Value) -> Result<Pull, Problem> {
        let answer = self.call(Method::POST, url, fields, "open a pull request").await?;
        self.fields.read(&answer).ok_or_else(|| {
            let problem = self.problem("its answer is no pull request", "it is looked for in the next cycle");
            problem.of_kind(ProblemKind::Unavailable)
        })
    }

    /// All of them, or an error.
    pub(super) async fn list_open(&self, url: &str, query: &[(&str, &str)], base: &str) -> Result<Vec<Pull>, Problem> {
        let (pulls, has_more) = self.list(url, query, base, MAX_OPEN_PAGES).await?;
        if has_more {
            return Err(self.problem(format!("the open pull requests fill over {MAX_OPEN_PAGES} pages"), "close some"));
        }
        Ok(pulls)
    }

    /// Those on the first pages.
    pub(super) async fn list_closed(
        &self,
        url: &str,
        query: &[(&str, &str)],
        base: &str,
    ) -> Result<Vec<Pull>, Problem> {
        let (pulls, _) = self.list(url, query, base, MAX_CLOSED_PAGES).await?;
        Ok(pulls)
    }

    /// The pull requests against `base` on the first `pages` pages, and whether there are more.
    async fn list(
        &self,
        url: &str,
        query: &[(&str, &str)],
        base: &str,
        pages: usize,
    ) -> Result<(Vec<Pull>, bool), Problem> {
        let mut url = self.url(url)?;
        url.query_pairs_mut().extend_pairs(query);
        let first = url.clone();
        let mut pulls = Vec::new();
        for _ in 0..pages {
            let key = (url.clone(), self.login);
            let known = self.cache.pages.get(&key);
            let mut request = self.http.get(url.clone());
            if let Some(version) = known.as_ref().and_then(|page| page.version.as_ref()) {
                request = request.header(IF_NONE_MATCH, version);
            }
            let reply = self.send(request, "list the pull requests").await?;
            let page = match known {
                Some(page) if reply.status == StatusCode::NOT_MODIFIED => page,
                _ => Arc::new(self.page(&reply, &first)?),
            };
            pulls.extend(page.pulls.iter().filter(|pull| pull.base == base).cloned());
            self.cache.pages.insert(key, page.clone());
            // Only the query is taken, so that the token follows no link to another place.
            let Some(query) = &page.next else { return Ok((pulls, false)) };
            url.set_query(Some(query));
        }
        Ok((pulls, true))
    }

    fn page(&self, reply: &Reply, first: &Url) -> Result<Page, Problem> {
        let items: Vec<Value> = serde_json::from_slice(&reply.body).map_err(|_| {
            self.problem("its answer is no list of pull requests", "check that `pull-request` names this kind of host")
        })?;
        let linked = reply.next_link().and_then(|link| Some(link.split_once('?')?.1.to_owned()));
        let numbered = reply.header("x-next-page").and_then(|page| page.parse::<u32>().ok());
        let next = linked.or_else(|| Some(format!("{}&page={}", first.query()?, numbered?)));
        let pulls = items.iter().filter_map(|item| self.fields.read(item)).collect();
        Ok(Page { version: reply.headers.get(ETAG).cloned(), pulls, next })
    }

    async fn send(&self, request: reqwest::RequestBuilder, attempt: &str) -> Result<Reply, Problem> {
        let request = request.header(AUTHORIZATION, &self.authorization).header(ACCEPT, "application/json");
        let key = (self.root.clone(), self.login);
        for _ in 0..ATTEMPTS {
            let until = self.cache.paused_until.get(&key).unwrap_or_default();
            let pause = Duration::try_from(until.duration_since(Timestamp::now())).unwrap_or_default();
            if pause > MAX_PAUSE {
                break;
            }
            tokio::time::sleep(pause).await;
            let Some(request) = request.try_clone() else { break };
            let reply = net::exchange(request, TIMEOUT, MAX_BODY).await;
            let reply = reply
                .map_err(|error| self.unavailable(format!("could not {attempt}: {error}")).of_kind(error.kind()))?;
            let Some(pause) = pause_asked(&reply) else { return self.accept(reply, attempt) };
            self.cache.paused_until.insert(key.clone(), Timestamp::now() + pause.min(LONGEST_PAUSE));
        }
        let until = self.cache.paused_until.get(&key).unwrap_or_default();
        let cause = format!("could not {attempt}: its rate limit lasts until {until:.0}");
        Err(self.problem(cause, "it is tried again after that").of_kind(ProblemKind::Unavailable))
    }

    fn accept(&self, reply: Reply, attempt: &str) -> Result<Reply, Problem> {
        let status = reply.status;
        if status.is_success() || status == StatusCode::NOT_MODIFIED {
            return Ok(reply);
        }
        // The words of a 401 are not shown: they could repeat the credentials.
        let words = if status == StatusCode::UNAUTHORIZED { String::new() } else { error_words(&reply) };
        let cause = format!("could not {attempt}: {status} {words}");
        let cause = cause.trim_end();
        let problem = match status {
            StatusCode::UNAUTHORIZED => {
                self.git.was_refused();
                self.problem(cause, "check that the token is current")
            }
            StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => self.problem(
                cause,
                "check that the token may write pull requests there, and that `pull-request` names this kind of host",
            ),
            _ => self.unavailable(cause),
        };
        Err(problem.of_kind(ProblemKind::of_status(status.as_u16())))
    }
}

fn error_words(reply: &Reply) -> String {
    let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let parts = [&answer["message"], &answer["errors"][0]["message"]];
    let words: Vec<_> = parts.into_iter().filter(|part| !part.is_null()).map(Value::to_string).collect();
    one_line(words.join(" ").as_bytes())
}

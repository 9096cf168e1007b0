//! Requests to one repository's API: its login, pages, redirects and rate limits.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::header::{ACCEPT, AUTHORIZATION, ETAG, IF_NONE_MATCH};
use http::{HeaderValue, Method, StatusCode};
use reqwest::{Request, RequestBuilder};
use serde_json::Value;
use url::Url;

use super::access::{Account, ApiAccess, ApiCache, Page};
use super::pace::Pace;
use super::pull::{Pull, PullFields};
use super::refusal::{pause_asked, reason};
use crate::credentials::{Fingerprint, GitAccess, scrub};
use crate::model::{Code, ForgeKind, Problem, ProblemKind};
use crate::net::{
    self, IsWanted, MAX_REDIRECTS, NotSent, Profile, Reply, lock, one_line, redirect_target, shares_login,
    wait_a_moment,
};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY: usize = 32 << 20;
const MERGE_PAUSES: [Duration; 3] = [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2)];
const MAX_OPEN_PAGES: usize = 200;
const MAX_CLOSED_PAGES: usize = 20;

/// What a request is for.
#[derive(Clone, Copy)]
pub(super) struct Purpose<'a> {
    /// Completes "could not …".
    attempt: &'a str,
    is_wanted: IsWanted<'a>,
}

impl<'a> Purpose<'a> {
    pub(super) fn new(attempt: &'a str, is_wanted: IsWanted<'a>) -> Self {
        Self { attempt, is_wanted }
    }
}

const LISTING: Purpose<'static> = Purpose { attempt: "list the pull requests", is_wanted: &|| true };

pub(super) struct Client {
    kind: ForgeKind,
    fields: &'static PullFields,
    cache: Arc<ApiCache>,
    git: Arc<GitAccess>,
    http: reqwest::Client,
    authorization: HeaderValue,
    account: Account,
    pace: Arc<Mutex<Pace>>,
}

impl Client {
    /// `root` is a URL on the API's host.
    pub(super) fn new(
        access: ApiAccess,
        root: &str,
        authorization: HeaderValue,
        fields: &'static PullFields,
    ) -> Result<Self, Problem> {
        let ApiAccess { kind, cache, git, url, token, .. } = access;
        let unusable = |error: String| Code::PullRequest.problem(error, "check its Secret");
        let root = Url::parse(root).map_err(|error| unusable(error.to_string()))?;
        let (profile, login) = if let Some(app) = git.github_app.as_ref().filter(|_| kind == ForgeKind::GitHub) {
            (app.profile.clone(), app.installation)
        } else {
            let insecure = git.profile.insecure && root.host() == url.host();
            (Profile { insecure, ..git.profile.clone() }, Fingerprint::of(&[&token]))
        };
        let http = cache.http.client(&Profile { no_redirects: true, ..profile });
        let http = http.map_err(|error| unusable(error.to_string()))?;
        let account = (root.origin(), login);
        let Ok(pace) = cache.paces.get_or_insert_with(&account, || Ok::<_, Infallible>(Arc::default()));
        Ok(Self { kind, fields, cache, git, http, authorization, account, pace })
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

    pub(super) async fn call(
        &self,
        method: Method,
        url: &str,
        body: &Value,
        purpose: Purpose<'_>,
    ) -> Result<Value, Problem> {
        let reply = self.send(self.http.request(method, self.url(url)?).json(body), purpose).await?;
        if reply.body.is_empty() {
            return Ok(Value::Null);
        }
        serde_json::from_slice(&reply.body).map_err(|_| {
            self.unavailable(format!("could not {}: its answer is not JSON, but perhaps a login page", purpose.attempt))
        })
    }

    pub(super) async fn read(&self, url: &str, attempt: &str) -> Result<Value, Problem> {
        let reply = self.send(self.http.get(self.url(url)?), Purpose::new(attempt, &|| true)).await?;
        serde_json::from_slice(&reply.body)
            .map_err(|_| self.unavailable(format!("could not {attempt}: its answer is not JSON")))
    }

    /// A call about merging. The status `also_good` means that it is so already, and 405 that the host is still looking
    /// at a new commit.
    pub(super) async fn call_about_merge(
        &self,
        method: Method,
        url: &str,
        body: &Value,
        also_good: Option<StatusCode>,
        purpose: Purpose<'_>,
    ) -> Result<(), Problem> {
        let mut pauses = MERGE_PAUSES.iter();
        loop {
            let reply =
                self.follow_redirects(self.http.request(method.clone(), self.url(url)?).json(body), purpose).await?;
            if Some(reply.status) == also_good {
                return Ok(());
            }
            if reply.status != StatusCode::METHOD_NOT_ALLOWED {
                return self.accept(reply, purpose).map(drop);
            }
            match pauses.next() {
                Some(&pause) => tokio::time::sleep(pause).await,
                None => {
                    return Err(self.unavailable(format!(
                        "could not {}: {} {}",
                        purpose.attempt,
                        reply.status,
                        reason(&reply)
                    )));
                }
            }
        }
    }

    /// Why no merge is asked for. `setting` is what would give the host a check to wait for.
    pub(super) fn no_check(&self, pull: &Pull, setting: &str) -> Problem {
        self.problem(
            format!("{} stays open, since no check must pass before a merge into {}", pull.url, pull.base),
            setting,
        )
    }

    /// The body of the pull request at `url`, read when a write can follow without a wait.
    pub(super) async fn read_body(&self, url: &str, is_wanted: IsWanted<'_>) -> Result<String, Problem> {
        let purpose = Purpose::new("read the pull request", is_wanted);
        while !lock(&self.pace).has_room(Instant::now()) {
            wait_a_moment(is_wanted).await.map_err(|why| self.not_sent(&why, purpose))?;
        }
        let reply = self.send(self.http.get(self.url(url)?), purpose).await?;
        let pull = self.fields.read(&serde_json::from_slice(&reply.body).unwrap_or_default());
        Ok(pull.ok_or_else(|| self.unavailable("its answer is no pull request"))?.body)
    }

    /// The first of `urls` that lists pull requests. They must all be on the API's host.
    pub(super) async fn find_list(&self, urls: &Vec<String>, query: &[(&str, &str)]) -> Result<String, Problem> {
        if let [only] = &urls[..] {
            return Ok(only.clone());
        }
        if let Some(found) = self.cache.found.get(urls) {
            return Ok(found);
        }
        let mut replies = Vec::new();
        for url in urls {
            let reply = self.follow_redirects(self.http.get(self.url(url)?).query(query), LISTING).await?;
            if reply.status.is_success() && serde_json::from_slice::<Vec<Value>>(&reply.body).is_ok() {
                self.cache.found.insert(urls.clone(), url.clone());
                return Ok(url.clone());
            }
            replies.push(reply);
        }
        // The answer that is most likely the API's own, and not that of another site on the host.
        let weight = |reply: &Reply| {
            let has_reason = !reason(reply).is_empty();
            (has_reason && reply.status != StatusCode::NOT_FOUND, reply.status.is_server_error(), has_reason)
        };
        if let Some(reply) = replies.into_iter().rev().max_by_key(weight) {
            self.accept(reply, LISTING)?;
        }
        Err(self.no_list())
    }

    fn no_list(&self) -> Problem {
        self.problem("its answer is no list of pull requests", "check that `pull-request` names this kind of host")
    }

    pub(super) async fn create_pull(
        &self,
        url: &str,
        fields: &Value,
        is_wanted: IsWanted<'_>,
    ) -> Result<Pull, Problem> {
        let answer = self.call(Method::POST, url, fields, Purpose::new("open a pull request", is_wanted)).await?;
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
            let key = (url.clone(), self.account.1);
            let known = self.cache.pages.get(&key);
            let mut request = self.http.get(url.clone());
            if let Some(version) = known.as_ref().and_then(|page| page.version.as_ref()) {
                request = request.header(IF_NONE_MATCH, version);
            }
            let reply = self.send(request, LISTING).await?;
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
        let items: Vec<Value> = serde_json::from_slice(&reply.body).map_err(|_| self.no_list())?;
        let linked = reply.next_link().and_then(|link| Some(link.split_once('?')?.1.to_owned()));
        let numbered = reply.header("x-next-page").and_then(|page| page.parse::<u32>().ok());
        let next = linked.or_else(|| Some(format!("{}&page={}", first.query()?, numbered?)));
        let pulls = items.iter().filter_map(|item| self.fields.read(item)).collect();
        Ok(Page { version: reply.headers.get(ETAG).cloned(), pulls, next })
    }

    async fn send(&self, request: RequestBuilder, purpose: Purpose<'_>) -> Result<Reply, Problem> {
        self.accept(self.follow_redirects(request, purpose).await?, purpose)
    }

    /// The same request goes to each new address, as long as the token may.
    async fn follow_redirects(&self, request: RequestBuilder, purpose: Purpose<'_>) -> Result<Reply, Problem> {
        let request = request.header(AUTHORIZATION, &self.authorization).header(ACCEPT, "application/json").build();
        let mut request = request.map_err(|error| self.no_answer(&error.into(), purpose))?;
        let mut redirects = 0;
        loop {
            let reply = self.send_in_turn(&request, purpose).await?;
            match redirect_target(request.method(), request.url(), reply.status, &reply.headers) {
                Some(url) if redirects < MAX_REDIRECTS && shares_login(request.url(), &url) => *request.url_mut() = url,
                _ => return Ok(reply),
            }
            redirects += 1;
        }
    }

    /// Keeps to the pace for writes, and to the pauses that the host asks for.
    async fn send_in_turn(&self, request: &Request, purpose: Purpose<'_>) -> Result<Reply, Problem> {
        let not_sent = |why| self.not_sent(&why, purpose);
        let mut refusals = 0;
        loop {
            self.cache.pauses.wait(&self.account, purpose.is_wanted).await.map_err(not_sent)?;
            if request.method() != Method::GET && !lock(&self.pace).take_turn(Instant::now()) {
                wait_a_moment(purpose.is_wanted).await.map_err(not_sent)?;
                continue;
            }
            let copy = request.try_clone().ok_or_else(|| self.unavailable("its request cannot be made"))?;
            let reply = net::exchange(RequestBuilder::from_parts(self.http.clone(), copy), TIMEOUT, MAX_BODY).await;
            let reply = reply.map_err(|error| self.no_answer(&error, purpose))?;
            if self.kind == ForgeKind::GitHub && reply.headers.contains_key("x-ratelimit-limit") {
                lock(&self.pace).is_limited = true;
            }
            let Some(pause) = pause_asked(&reply) else { return Ok(reply) };
            refusals += 1;
            self.cache.pauses.note(&self.account, pause, refusals).map_err(not_sent)?;
        }
    }

    fn no_answer(&self, error: &net::Error, purpose: Purpose<'_>) -> Problem {
        self.unavailable(format!("could not {}: {error}", purpose.attempt)).of_kind(error.kind())
    }

    fn not_sent(&self, why: &NotSent, Purpose { attempt, .. }: Purpose<'_>) -> Problem {
        match why {
            NotSent::PausedUntil(until) => {
                let cause = format!("could not {attempt}: its rate limit lasts until {until:.0}");
                self.problem(cause, "it is tried again after that").of_kind(ProblemKind::Unavailable)
            }
            NotSent::CalledOff => {
                Code::Contended.unavailable(format!("the request to {attempt} was called off while it waited"))
            }
        }
    }

    fn accept(&self, reply: Reply, Purpose { attempt, .. }: Purpose<'_>) -> Result<Reply, Problem> {
        let status = reply.status;
        if status.is_success() || status == StatusCode::NOT_MODIFIED {
            return Ok(reply);
        }
        let words = match redirect_target(&Method::GET, &reply.url, status, &reply.headers) {
            Some(target) => format!("to {}", one_line(target[..url::Position::AfterPath].as_bytes())),
            None => reason(&reply),
        };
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
            // GitLab lets a project be read under its old name, and answers a write with 405.
            _ if status.is_redirection() || status == StatusCode::METHOD_NOT_ALLOWED => {
                self.problem(cause, "if the repository has moved, use its new URL in the Application and in the Secret")
            }
            _ => self.unavailable(cause),
        };
        Err(problem.of_kind(ProblemKind::of_status(status.as_u16())))
    }
}

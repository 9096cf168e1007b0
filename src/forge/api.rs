//! Requests to one repository's API: its address and login, pages, and rate limits.

use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, ETAG, IF_NONE_MATCH};
use http::{HeaderValue, Method, StatusCode};
use jiff::Timestamp;
use quick_cache::sync::Cache;
use serde_json::Value;
use url::Url;

use super::Pull;
use crate::credentials::{Fingerprint, GitAccess, GitAuth, Login, scrub};
use crate::model::{Code, ForgeKind, Problem, ProblemKind};
use crate::net::{self, Http, Profile, Reply, one_line};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY: usize = 32 << 20;
/// A longer pause is not waited out. Nothing is sent until it is over.
const MAX_PAUSE: Duration = Duration::from_secs(30);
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
pub struct Forges {
    http: Arc<Http>,
    pages: Cache<(Url, Fingerprint), Arc<Page>>,
    /// By API and login.
    paused_until: Cache<(String, Fingerprint), Timestamp>,
}

pub struct Api {
    pub(super) forge: ForgeKind,
    /// With no slash at its end.
    pub(super) root: String,
    /// `owner/name`, or with GitLab's subgroups.
    pub(super) repository: String,
    forges: Arc<Forges>,
    access: Arc<GitAccess>,
    client: reqwest::Client,
    authorization: HeaderValue,
    login: Fingerprint,
}

/// The API's root and the repository's name in it.
fn address(forge: ForgeKind, url: &Url) -> (String, String) {
    let (origin, host) = (url.origin().ascii_serialization(), url.host_str().unwrap_or_default());
    let path = url.path().trim_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    // Gitea may be served below a path.
    let start = path.rmatch_indices('/').nth(1).map_or(0, |(slash, _)| slash + 1);
    match forge {
        ForgeKind::GitHub if host == "github.com" || host.ends_with(".ghe.com") => {
            (format!("https://api.{host}"), path.into())
        }
        ForgeKind::GitHub => (format!("{origin}/api/v3"), path.into()),
        ForgeKind::GitLab => (format!("{origin}/api/v4"), path.into()),
        ForgeKind::Gitea => (format!("{origin}/{}api/v1", &path[..start]), path[start..].into()),
    }
}

impl Forges {
    pub fn new(http: Arc<Http>) -> Self {
        Self { http, pages: Cache::new(1000), paused_until: Cache::new(1000) }
    }

    /// With the login that git uses.
    pub fn api(self: &Arc<Self>, forge: ForgeKind, access: &Arc<GitAccess>) -> Result<Api, Problem> {
        let no_token = || {
            let remedy = "name an HTTPS URL in `git-repository`, and give its Secret a token as `password`";
            Code::Credentials
                .problem(format!("{forge}'s API takes a token, and there is none for {}", access.url), remedy)
        };
        let (GitAuth::Header(header), Ok(url)) = (&access.auth, Url::parse(access.url.expose())) else {
            return Err(no_token());
        };
        let token = Login::secret_in(header).ok_or_else(no_token)?;
        let authorization =
            if forge == ForgeKind::Gitea { Some(header.clone()) } else { Login::header("Bearer", &token) };
        let (root, repository) = address(forge, &url);
        let root = access.github_app.clone().filter(|_| forge == ForgeKind::GitHub).unwrap_or(root);
        let same_host = Url::parse(&root).is_ok_and(|root| root.host() == url.host());
        let profile = Profile { insecure: access.profile.insecure && same_host, ..access.profile.clone() };
        let client = self
            .http
            .client(&profile)
            .map_err(|error| Code::PullRequest.problem(error.to_string(), "check its Secret"))?;
        let (forges, access, authorization) = (self.clone(), access.clone(), authorization.ok_or_else(no_token)?);
        Ok(Api { forge, root, repository, forges, access, client, authorization, login: Fingerprint::of(&[&token]) })
    }
}

/// How long the host wants to be left alone, if that is why it refuses.
fn pause_asked(reply: &Reply) -> Option<Duration> {
    let header =
        |name: &str| reply.header(&format!("x-ratelimit-{name}")).or(reply.header(&format!("ratelimit-{name}")));
    let reset = || {
        let at =
            Timestamp::from_second(header("reset")?.parse().ok()?).ok().filter(|_| header("remaining") == Some("0"))?;
        Some(Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default() + Duration::from_secs(1))
    };
    let says_so = || String::from_utf8_lossy(&reply.body).to_lowercase().contains("rate limit");
    let named = reply.retry_after().or_else(reset);
    match reply.status {
        StatusCode::TOO_MANY_REQUESTS => Some(named.unwrap_or(USUAL_PAUSE)),
        StatusCode::FORBIDDEN => named.or(says_so().then_some(USUAL_PAUSE)),
        _ => None,
    }
}

impl Api {
    pub(super) fn problem(&self, cause: impl std::fmt::Display, remedy: &str) -> Problem {
        let cause = scrub(format!("{}'s API for {}: {cause}", self.forge, self.access.url), &self.authorization);
        Code::PullRequest.problem(cause, remedy)
    }

    pub(super) fn unavailable(&self, cause: impl std::fmt::Display) -> Problem {
        Code::PullRequest.unavailable(self.problem(cause, "").cause)
    }

    pub(super) fn url(&self, text: &str) -> Result<Url, Problem> {
        Url::parse(text).map_err(|error| self.problem(error, "correct the repository's URL"))
    }

    /// `attempt` completes "could not …".
    pub(super) async fn call(&self, method: Method, url: &Url, body: &Value, attempt: &str) -> Result<Value, Problem> {
        let reply = self.send(self.client.request(method, url.clone()).json(body), attempt).await?;
        Ok(serde_json::from_slice(&reply.body).unwrap_or_default())
    }

    /// The pull requests on the first `pages` pages, and whether there are more.
    pub(super) async fn list(&self, mut url: Url, pages: usize) -> Result<(Vec<Pull>, bool), Problem> {
        let (first, mut pulls) = (url.clone(), Vec::new());
        for _ in 0..pages {
            let key = (url.clone(), self.login);
            let known = self.forges.pages.get(&key);
            let versions = known.iter().flat_map(|page| &page.version);
            let request =
                versions.fold(self.client.get(url.clone()), |request, version| request.header(IF_NONE_MATCH, version));
            let reply = self.send(request, "list the pull requests").await?;
            let page = match known.filter(|_| reply.status == StatusCode::NOT_MODIFIED) {
                Some(page) => page,
                None => Arc::new(self.page(&reply, &first)?),
            };
            pulls.extend(page.pulls.iter().cloned());
            self.forges.pages.insert(key, page.clone());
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
        let pulls = items.iter().filter_map(|item| Pull::read(self.forge, item)).collect();
        Ok(Page { version: reply.headers.get(ETAG).cloned(), pulls, next })
    }

    async fn send(&self, request: reqwest::RequestBuilder, attempt: &str) -> Result<Reply, Problem> {
        let request = request.header(AUTHORIZATION, &self.authorization).header(ACCEPT, "application/json");
        let key = (self.root.clone(), self.login);
        for _ in 0..ATTEMPTS {
            let until = self.forges.paused_until.get(&key).unwrap_or_default();
            match Duration::try_from(until.duration_since(Timestamp::now())).unwrap_or_default() {
                pause if pause > MAX_PAUSE => break,
                pause => tokio::time::sleep(pause).await,
            }
            let Some(request) = request.try_clone() else { break };
            let reply = net::exchange(request, TIMEOUT, MAX_BODY).await;
            let reply = reply
                .map_err(|error| self.unavailable(format!("could not {attempt}: {error}")).of_kind(error.kind()))?;
            let Some(pause) = pause_asked(&reply) else { return self.accept(reply, attempt) };
            self.forges.paused_until.insert(key.clone(), Timestamp::now() + pause.min(LONGEST_PAUSE));
        }
        let until = self.forges.paused_until.get(&key).unwrap_or_default();
        Err(self
            .problem(
                format!("could not {attempt}: its rate limit lasts until {until:.0}"),
                "it is tried again after that",
            )
            .of_kind(ProblemKind::Unavailable))
    }

    fn accept(&self, reply: Reply, attempt: &str) -> Result<Reply, Problem> {
        let remedy = match reply.status.as_u16() {
            200..300 | 304 => return Ok(reply),
            401 => {
                self.access.was_refused();
                "check that the token is current"
            }
            403 | 404 => {
                "check that the token may write pull requests there, and that `pull-request` names this kind of host"
            }
            _ => "it is tried again in the next cycle",
        };
        // The words of a 401 are not shown: they could repeat the credentials.
        let answer =
            serde_json::from_slice::<Value>(&reply.body).ok().filter(|_| reply.status != StatusCode::UNAUTHORIZED);
        let parts = answer.iter().flat_map(|answer| [&answer["message"], &answer["errors"][0]["message"]]);
        let words: Vec<_> = parts.filter(|part| !part.is_null()).map(Value::to_string).collect();
        let cause = format!("could not {attempt}: {} {}", reply.status, one_line(words.join(" ").as_bytes()));
        Err(self.problem(cause.trim_end(), remedy).of_kind(ProblemKind::of_status(reply.status.as_u16())))
    }
}

#[cfg(test)]
#[test]
fn each_host_has_its_api_at_its_own_address() {
    for (forge, url, root, name) in [
        (ForgeKind::GitHub, "https://github.com/Acme/cfg.git", "https://api.github.com", "Acme/cfg"),
        (ForgeKind::GitHub, "https://acme.ghe.com/a/b", "https://api.acme.ghe.com", "a/b"),
        (ForgeKind::GitHub, "https://u:p@git.example:8443/a/b/", "https://git.example:8443/api/v3", "a/b"),
        (ForgeKind::GitLab, "https://git.example/a/sub/b.git", "https://git.example/api/v4", "a/sub/b"),
        (ForgeKind::Gitea, "http://git.example/gitea/a/b.git", "http://git.example/gitea/api/v1", "a/b"),
    ] {
        assert_eq!(address(forge, &url.parse().unwrap()), (root.into(), name.into()));
    }
}

//! Argo CD's own REST API, for those who have a token and no way into its cluster.

use std::sync::Arc;
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderValue, Method};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, SemaphorePermit};
use url::Url;

use super::patch::PatchError;
use super::project::Project;
use crate::credentials::{Login, scrub};
use crate::model::{AppId, Code, Problem, ProblemKind, argo_cd_form};
use crate::net::{self, Http, Profile, Reply, one_line};
use crate::rules::TrackedApp;

/// It renders an Application before it accepts a patch, and a list has no pages.
const TIMEOUT: Duration = Duration::from_mins(2);
/// It answers a refresh only when that is done, and does it whether or not we wait.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_BODY: usize = 512 << 20;
const REQUESTS_AT_ONCE: usize = 8;

pub struct Server {
    /// Ends in `/api/v1/`.
    root: Url,
    client: reqwest::Client,
    authorization: Option<HeaderValue>,
    pub(super) argocd_namespace: String,
    turns: Semaphore,
}

#[derive(Deserialize)]
struct List<'a> {
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// Argo CD gives a failed test the status 500, with a message. Any other 5xx may be a proxy's.
fn is_refusal(reply: &Reply) -> bool {
    match reply.status.as_u16() {
        500 => serde_json::from_slice::<Value>(&reply.body).is_ok_and(|answer| answer["message"].is_string()),
        status => (400..500).contains(&status) && status != 408,
    }
}

fn is_about(answer: &[u8], id: &AppId) -> bool {
    serde_json::from_slice::<Value>(answer).is_ok_and(|answer| answer["metadata"]["name"] == *id.name)
}

impl Server {
    /// `address` is a host, perhaps with a port and a path, or a whole URL.
    pub fn new(
        address: &str,
        token: Option<&str>,
        plaintext: bool,
        insecure: bool,
        argocd_namespace: &str,
    ) -> Result<Self, String> {
        let scheme = if address.contains("://") {
            ""
        } else if plaintext {
            "http://"
        } else {
            "https://"
        };
        let root = Url::parse(&format!("{scheme}{}/api/v1/", address.trim().trim_end_matches('/'))).ok();
        let root = root
            .filter(|root| root.scheme().starts_with("http") && root.username().is_empty() && root.query().is_none());
        let root =
            root.ok_or("--argocd-server-addr is no address such as `argocd.example` or `https://example.com/argocd`")?;
        let token = token.map(str::trim).filter(|token| !token.is_empty());
        let authorization =
            token.map(|token| Login::header("Bearer", token).ok_or("--argocd-auth-token is no token")).transpose()?;
        let client =
            Http::default().client(&Profile { insecure, ..Profile::default() }).map_err(|error| error.to_string())?;
        Ok(Self {
            root,
            client,
            authorization,
            argocd_namespace: argocd_namespace.into(),
            turns: Semaphore::new(REQUESTS_AT_ONCE),
        })
    }

    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.root));
        self.authorization.iter().fold(request, |request, value| request.header(AUTHORIZATION, value))
    }

    fn problem(&self, attempt: &str, cause: impl std::fmt::Display, remedy: &str) -> Problem {
        let cause = format!("could not {attempt} through Argo CD at {}: {cause}", net::host_and_port(&self.root));
        Code::Cluster.problem(self.authorization.iter().fold(cause, scrub), remedy)
    }

    fn foreign_answer(&self, attempt: &str) -> Problem {
        self.problem(attempt, "the answer is not its API's", "check the address, and any proxy on the way")
    }

    fn no_answer(&self, attempt: &str) -> Problem {
        self.problem(attempt, net::Error::Timeout, "it is tried again in the next cycle")
            .of_kind(ProblemKind::Unavailable)
    }

    /// `attempt` completes "could not …". `None` if no answer came in time.
    async fn send(
        &self,
        request: reqwest::RequestBuilder,
        timeout: Duration,
        attempt: &str,
    ) -> Result<Option<Vec<u8>>, Problem> {
        self.accept(net::exchange(request, timeout, MAX_BODY).await, attempt)
    }

    fn accept(&self, reply: Result<Reply, net::Error>, attempt: &str) -> Result<Option<Vec<u8>>, Problem> {
        let reply = match reply {
            Ok(reply) => reply,
            Err(net::Error::Timeout) => return Ok(None),
            Err(error @ net::Error::Certificate(_)) => {
                return Err(self.problem(attempt, error, "put its CA in SSL_CERT_FILE"));
            }
            Err(error) => {
                let remedy = "check `--argocd-server-addr`, and `--argocd-plaintext`";
                return Err(self.problem(attempt, error, remedy).of_kind(ProblemKind::Unreachable));
            }
        };
        let answer = || serde_json::from_slice::<Value>(&reply.body).unwrap_or_default();
        let remedy = match reply.status.as_u16() {
            // A proxy that wants a login answers 200 with a page.
            200 if reply.body.trim_ascii_start().starts_with(b"{") => return Ok(Some(reply.body)),
            200 => return Err(self.foreign_answer(attempt)),
            401 => "check that `--argocd-auth-token` is given and current",
            403 => "let the token `get` and `update` the Application",
            404 => "check the address, with the path under which Argo CD is served",
            _ => "it is tried again in the next cycle",
        };
        let words = one_line(answer()["message"].as_str().unwrap_or_default().as_bytes());
        let problem = self.problem(attempt, format!("{} {words}", reply.status).trim_end(), remedy);
        Err(problem.of_kind(ProblemKind::of_status(reply.status.as_u16())))
    }

    pub(super) async fn wait_for_turn(&self) -> Option<SemaphorePermit<'_>> {
        self.turns.acquire().await.ok()
    }

    async fn call(&self, request: reqwest::RequestBuilder, attempt: &str) -> Result<String, Problem> {
        let _turn = self.wait_for_turn().await;
        let body = self.send(request, TIMEOUT, attempt).await?.ok_or_else(|| self.no_answer(attempt))?;
        String::from_utf8(body).map_err(|error| self.problem(attempt, error.utf8_error(), "check any proxy on the way"))
    }

    async fn list<T>(
        &self,
        request: reqwest::RequestBuilder,
        attempt: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<Vec<T>, Problem> {
        let text = self.call(request, attempt).await?;
        let list: List<'_> = serde_json::from_str(&text)
            .map_err(|_| self.problem(attempt, "the answer is no list", "check the address"))?;
        Ok(list.items.into_iter().flatten().filter_map(|item| read(item.get())).collect())
    }

    /// Those that the token may not see are left out without a word.
    pub(super) async fn applications(&self, namespace: Option<&str>) -> Result<Vec<Arc<TrackedApp>>, Problem> {
        let request = self.request(Method::GET, "applications").query(&[("appNamespace", namespace)]);
        let read = |json: &str| TrackedApp::from_json(json, &self.argocd_namespace).ok().map(Arc::new);
        self.list(request, "list the Applications", read).await
    }

    /// Those that the token may not see are left out without a word.
    pub(super) async fn projects(&self) -> Result<Vec<Project>, Problem> {
        self.list(self.request(Method::GET, "projects"), "list the AppProjects", Project::from_json).await
    }

    /// With what it inherits from global projects, and with the repositories of its own Secrets.
    pub(super) async fn whole_project(&self, name: &str) -> Result<Project, Problem> {
        let attempt = format!("read the global projects of {name}");
        let text = self.call(self.request(Method::GET, &format!("projects/{name}/detailed")), &attempt).await?;
        let answer: Value = serde_json::from_str(&text).unwrap_or_default();
        let mut project = Project::from_value(&answer["project"])
            .ok_or_else(|| self.problem(&attempt, "the answer holds no project", "check the address"))?;
        let repositories = answer["repositories"].as_array().into_iter().flatten();
        project.own_repositories = repositories.filter_map(|one| one["repo"].as_str()).map(argo_cd_form).collect();
        Ok(project)
    }

    fn about(&self, method: Method, id: &AppId) -> reqwest::RequestBuilder {
        self.request(method, &format!("applications/{}", id.name))
    }

    pub(super) async fn application(&self, id: &AppId) -> Result<TrackedApp, Problem> {
        let attempt = "read the Application";
        let json = self.application_json(id).await?;
        TrackedApp::from_json(&json, &id.namespace).map_err(|error| self.problem(attempt, error, "check the address"))
    }

    pub(super) async fn application_json(&self, id: &AppId) -> Result<String, Problem> {
        self.call(self.about(Method::GET, id).query(&[("appNamespace", &*id.namespace)]), "read the Application").await
    }

    /// The caller has waited for its turn.
    pub(super) async fn patch(&self, id: &AppId, patch: &str) -> Result<(), PatchError> {
        let attempt = "patch the Application";
        let body = json!({"name": &*id.name, "appNamespace": &*id.namespace, "patchType": "json", "patch": patch});
        let reply = net::exchange(self.about(Method::PATCH, id).json(&body), TIMEOUT, MAX_BODY).await;
        let may_have_arrived = !reply.as_ref().is_ok_and(is_refusal);
        let problem = match self.accept(reply, attempt) {
            Ok(Some(body)) if is_about(&body, id) => return Ok(()),
            Ok(Some(_)) => self.foreign_answer(attempt),
            Ok(None) => self.no_answer(attempt),
            Err(problem) => problem,
        };
        Err(PatchError { problem, may_have_arrived })
    }

    pub(super) async fn request_refresh(&self, id: &AppId) -> Result<(), Problem> {
        let request = self.about(Method::GET, id).query(&[("appNamespace", &*id.namespace), ("refresh", "normal")]);
        let _turn = self.wait_for_turn().await;
        self.send(request, REFRESH_TIMEOUT, "ask for a refresh").await.map(drop)
    }
}

//! One repository under one login, and the words for what goes wrong with it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use http::StatusCode;
use reqwest::Client;
use url::Url;

use super::config::Endpoint;
use super::host::Host;
use super::tokens::TokenSlot;
use crate::credentials::{RegistryLogin, scrub};
use crate::model::{Code, Problem, ProblemKind, RawJson};
use crate::net::{Reply, host_and_port, one_line};

pub(super) struct Repository {
    pub endpoint: Arc<Endpoint>,
    pub name: String,
    pub login: RegistryLogin,
    /// It follows no redirects.
    pub client: Client,
    pub host: Arc<Host>,
    pub token: TokenSlot,
    /// How many of its requests have succeeded.
    pub served: AtomicU64,
}

impl Repository {
    pub(super) fn url(&self, rest: &str) -> Result<Url, Problem> {
        self.endpoint
            .api
            .join(&format!("./{}/{rest}", self.name))
            .map_err(|error| self.problem(error, "correct `image-list`"))
    }

    /// Whether it is at the registry itself.
    pub(super) fn is_own(&self, url: &Url) -> bool {
        url.origin() == self.endpoint.api.origin()
    }

    pub(super) fn problem(&self, cause: impl std::fmt::Display, remedy: &str) -> Problem {
        Code::Registry.problem(format!("registry {}, repository {}: {cause}", self.endpoint.host(), self.name), remedy)
    }

    /// For an answer that is not what the registry should send.
    pub(super) fn broken_answer(&self, cause: impl std::fmt::Display, remedy: &str) -> Problem {
        self.problem(cause, remedy).of_kind(ProblemKind::Unavailable)
    }

    pub(super) fn wrong_digest(&self, path: &str) -> Problem {
        self.broken_answer(format!("{path} does not have that digest"), "check the registry, and any proxy on the way")
    }

    pub(super) fn malformed(&self, what: &str) -> Problem {
        self.problem(format!("{what} is malformed"), "push the image again, or exclude its tag with `ignore-tags`")
    }

    /// An answer that the caller has no use for. `asked` says what was asked for.
    pub(super) fn refusal(&self, asked: &str, reply: &Reply) -> Problem {
        // The words of a denial are not shown: some services repeat the credentials in them.
        let is_denial = matches!(reply.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        let words = if is_denial { None } else { self.words_of(reply) };
        let mut cause = format!("{asked} was answered with {}{}", reply.status, words.unwrap_or_default());
        let is_own = self.is_own(&reply.url);
        if !is_own {
            cause = format!("it redirects to {}://{}, where {cause}", reply.url.scheme(), host_and_port(&reply.url));
        }
        let remedy = match &self.login {
            _ if is_denial && !is_own => {
                "no login follows a redirect; check the name, or make that host the `api_url` in registries.conf"
            }
            RegistryLogin::Anonymous if is_denial => {
                "check the name, or give credentials with `pull-secret` or in registries.conf"
            }
            _ if is_denial => "check that the login is current and may pull this repository",
            _ if reply.status == StatusCode::TOO_MANY_REQUESTS => "log in, or lower its `limit` in registries.conf",
            _ => "nothing was decided; it is tried again in the next cycle",
        };
        let code = if is_denial { Code::Credentials } else { Code::Registry };
        Problem { code, ..self.problem(cause, remedy) }.of_kind(ProblemKind::of_status(reply.status.as_u16()))
    }

    /// The first error of an answer, in parentheses and without our credentials.
    fn words_of(&self, reply: &Reply) -> Option<String> {
        let [message, code] = RawJson::new(&reply.body).get("errors").first().fields(["message", "code"])?;
        let words = format!(" ({})", one_line(message.text().or_else(|| code.text())?.as_bytes()));
        let login = if let RegistryLogin::Password(login) = &self.login { Some(login.basic()) } else { None };
        Some(login.iter().chain(&reply.sent).fold(words, scrub))
    }
}

//! A connection to a remote under one access, and its failures in words that a person can act on.

use std::io;
use std::path::Path;
use std::sync::Arc;

use http::StatusCode;
use percent_encoding::percent_decode_str;
use url::Url;

use super::http::{Exchange, Guard, HttpFailure, Web};
use super::protocol::{self, Connection, Service};
use super::ssh::{self, IdleLogins, SshFailure};
use crate::credentials::{GitAccess, GitAuth, Login, scrub};
use crate::model::{Code, Problem, ProblemKind, Transport};
use crate::net::{self, NotSent, one_line};

pub(super) enum GitError {
    /// The host, the network or the credentials.
    Remote(Problem),
    /// Something that a new mirror might mend.
    Local(Problem),
}

impl From<GitError> for Problem {
    fn from(error: GitError) -> Self {
        let (GitError::Remote(problem) | GitError::Local(problem)) = error;
        problem
    }
}

impl GitError {
    /// For a host that has just listed its refs: its URL is right, so all but a refusal may pass.
    pub(super) fn after_listing(self) -> Self {
        match self {
            Self::Remote(problem) if problem.kind != ProblemKind::Denied => {
                Self::Remote(problem.of_kind(ProblemKind::Unavailable))
            }
            Self::Local(problem) => Self::Local(problem.of_kind(ProblemKind::Unavailable)),
            denied @ Self::Remote(_) => denied,
        }
    }
}

#[derive(Clone)]
pub(super) struct Remote {
    pub access: Arc<GitAccess>,
    web: Arc<Web>,
    logins: Arc<IdleLogins>,
    /// The process's temporary folder.
    pub home: Arc<Path>,
}

impl Remote {
    pub(super) fn new(access: Arc<GitAccess>, web: Arc<Web>, logins: Arc<IdleLogins>, home: Arc<Path>) -> Self {
        Self { access, web, logins, home }
    }

    pub(super) fn is_local(&self) -> bool {
        self.access.url.transport() == Transport::Local
    }

    pub(super) fn url(&self) -> &str {
        self.access.url.expose()
    }

    fn describe(&self, cause: impl std::fmt::Display) -> String {
        // A cause may quote the host.
        let cause = match &self.access.auth {
            GitAuth::Header(header) => scrub(cause.to_string(), header),
            _ => cause.to_string(),
        };
        format!("git repository {}: {cause}", self.access.url)
    }

    pub(super) fn problem(&self, code: Code, cause: impl std::fmt::Display, remedy: &str) -> Problem {
        code.problem(self.describe(cause), remedy)
    }

    pub(super) fn unavailable(&self, cause: impl std::fmt::Display) -> Problem {
        Code::Git.unavailable(self.describe(cause))
    }

    /// Over SSH or HTTP. It blocks.
    pub(super) fn use_service<T>(
        &self,
        service: Service,
        is_wanted: Guard,
        work: impl FnOnce(&mut dyn Connection) -> Result<T, protocol::Error>,
    ) -> Result<T, GitError> {
        if self.access.url.transport() == Transport::Ssh {
            let started = ssh::Command::start(&self.logins, &self.access, service);
            let mut command = started.map_err(|failure| GitError::Remote(self.explain_ssh(failure)))?;
            let done = work(&mut command).map_err(|error| self.explain(error, || command.host_words()))?;
            command.finish(&self.logins);
            return Ok(done);
        }
        let mut exchange = self.exchange(service, is_wanted).map_err(GitError::Remote)?;
        let done = work(&mut exchange).map_err(|error| match exchange.failure.take() {
            Some(failure) => GitError::Remote(self.explain_http(failure)),
            None => self.explain(error, String::new),
        })?;
        exchange.finish();
        Ok(done)
    }

    fn exchange(&self, service: Service, is_wanted: Guard) -> Result<Exchange, Problem> {
        let mut url = Url::parse(self.url()).map_err(|error| self.problem(Code::Git, error, "correct the URL"))?;
        // Credentials were matched by the host as we read it, so the client must read the same one.
        if !url.host_str().is_some_and(|host| host.eq_ignore_ascii_case(self.access.url.id().host()))
            || url.query().or(url.fragment()).is_some()
        {
            return Err(self.problem(Code::Git, "its URL can be read in two ways", "write it as `https://host/path`"));
        }
        let authorization = match &self.access.auth {
            GitAuth::Header(header) => Some(header.clone()),
            _ => login_in(&url).map(|login| login.basic()),
        };
        // The client would send a login in the URL as well.
        let _ = url.set_username("");
        let _ = url.set_password(None);
        Exchange::new(self.web.clone(), &self.access.profile, url, authorization, service, is_wanted)
            .map_err(|error| self.explain_http(HttpFailure::Network(error)))
    }

    pub(super) fn local(&self, error: impl std::fmt::Display) -> GitError {
        GitError::Local(
            self.problem(
                Code::Git,
                format!("its local mirror failed: {error}"),
                "check that the temporary folder (TMPDIR) is writable and has room",
            )
            .of_kind(ProblemKind::Unavailable),
        )
    }

    fn denied(&self, how: &str) -> Problem {
        let remedy = match self.access.auth {
            GitAuth::Anonymous => {
                "add a `repository` or `repo-creds` Secret for it, name one with `git:secret:`, or with `--file` set GIT_USERNAME and GIT_PASSWORD"
            }
            _ => "check that they are current, and may read and push",
        };
        self.problem(Code::Credentials, format!("access with {} was refused{how}", self.access.origin), remedy)
            .of_kind(self.access.refusal_kind)
    }

    /// Of a repository in a folder.
    pub(super) fn explain_local(&self, error: &git2::Error) -> GitError {
        let remedy = "check the URL, and that the temporary folder (TMPDIR) has room";
        GitError::Local(self.problem(Code::Git, one_line(error.message().as_bytes()), remedy))
    }

    fn explain(&self, error: protocol::Error, host_words: impl FnOnce() -> String) -> GitError {
        let words = match error {
            protocol::Error::Mirror(error) => return self.local(error.message()),
            protocol::Error::Connection(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                format!("the answer broke off. {}", host_words())
            }
            protocol::Error::Connection(error) => error.to_string(),
        };
        GitError::Remote(self.unavailable(one_line(words.as_bytes()).trim_end_matches('.')))
    }

    fn explain_ssh(&self, failure: SshFailure) -> Problem {
        let (words, kind) = match failure {
            SshFailure::UnknownHostKey => {
                let remedy = "add the right key to `argocd-ssh-known-hosts-cm`, or to ~/.ssh/known_hosts";
                return self.problem(Code::Git, "its SSH host key is unknown, is revoked or has changed", remedy);
            }
            SshFailure::NoKeyAccepted => return self.denied(""),
            SshFailure::UnreadableKey(error) => {
                (format!("the SSH key cannot be used: {}", error.message()), ProblemKind::Denied)
            }
            SshFailure::Unreachable(error) => (format!("no connection: {error}"), ProblemKind::Unreachable),
            SshFailure::NotServed(words) => (words, ProblemKind::Invalid),
            SshFailure::BrokeOff(words) => (format!("SSH failed: {words}"), ProblemKind::Unavailable),
        };
        self.problem(Code::Git, words, "check the URL, the key and the network").of_kind(kind)
    }

    fn explain_http(&self, failure: HttpFailure) -> Problem {
        match failure {
            HttpFailure::Network(error @ net::Error::Certificate(_)) => self.problem(
                Code::Git,
                error,
                "add it or its CA to `argocd-tls-certs-cm` under the host's name, or to SSL_CERT_FILE",
            ),
            HttpFailure::Network(error) => {
                self.problem(Code::Git, &error, "check the URL and the network").of_kind(error.kind())
            }
            // The words of a 401 are not shown: they could repeat the credentials.
            HttpFailure::Status(status @ StatusCode::UNAUTHORIZED, _) => {
                self.access.was_refused();
                self.denied(&format!(" ({status})"))
            }
            HttpFailure::Status(status @ StatusCode::FORBIDDEN, words) => self.denied(&format!(" ({status}: {words})")),
            HttpFailure::Status(status @ StatusCode::NOT_FOUND, _) => self.problem(
                Code::Git,
                format!("the host answered {status} to access with {}", self.access.origin),
                "check the URL, and that the credentials may see the repository",
            ),
            HttpFailure::Status(status, words) => self
                .unavailable(format!("the host answered {status} {words}").trim_end())
                .of_kind(ProblemKind::of_status(status.as_u16())),
            HttpFailure::Elsewhere(url, status) => self.problem(
                Code::Git,
                format!("it redirects to {url}, which gets no credentials and answered {status}"),
                "if the repository has moved there, use that URL in the Application and in the Secret",
            ),
            HttpFailure::NotSent(NotSent::PausedUntil(until)) => {
                let cause = format!("the host answered 429 or 503 and is left alone, as it asked, until {until:.0}");
                self.problem(Code::Git, cause, "it is tried again after that").of_kind(ProblemKind::Unavailable)
            }
            HttpFailure::NotSent(NotSent::CalledOff) => self.unavailable("the push was called off"),
            HttpFailure::NotGit => self.problem(
                Code::Git,
                "the answer is not git's, but perhaps a login page",
                "check the URL and the credentials",
            ),
        }
    }
}

fn login_in(url: &Url) -> Option<Login> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
    let has_login = !url.username().is_empty() || url.password().is_some();
    has_login.then(|| Login::new(&decoded(url.username()), &decoded(url.password().unwrap_or_default())))
}

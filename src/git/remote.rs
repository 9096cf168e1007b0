//! A connection to a remote under one access, and its failures in words that a person can act on.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use git2::{CertificateCheckStatus, Cred, CredentialType, ErrorClass, ErrorCode, RemoteCallbacks};
use http::StatusCode;
use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;
use url::Url;

use super::http::{Exchange, Guard, HttpFailure, Web};
use super::{key_kinds, known_hosts};
use crate::credentials::{GitAccess, GitAuth, Login, scrub};
use crate::model::{Code, Problem, ProblemKind, Transport};
use crate::net::{self, NotSent, one_line};

/// Before each further try, when a busy `sshd` has dropped the connection. Up to as much again is added at random.
const SSH_WAITS: [Duration; 3] = [Duration::from_millis(200), Duration::from_millis(400), Duration::from_millis(800)];
/// A connection that lasted longer has stalled, and is not tried again.
const SSH_DROPPED_WITHIN: Duration = Duration::from_secs(5);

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
    /// libgit2's home folder.
    pub home: Arc<Path>,
    /// In the last attempt to connect over SSH.
    saw_host_key: Cell<bool>,
}

impl Remote {
    pub(super) fn new(access: Arc<GitAccess>, web: Arc<Web>, home: Arc<Path>) -> Self {
        Self { access, web, home, saw_host_key: Cell::new(false) }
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

    /// Runs libgit2 calls that connect to this remote. It blocks.
    pub(super) fn with_transport<T>(&self, work: impl Fn() -> Result<T, git2::Error>) -> Result<T, GitError> {
        match self.access.url.transport() {
            Transport::Http => self.over_http(Arc::new(|| true), work),
            Transport::Ssh => self.over_ssh(work),
            _ => work().map_err(|error| self.explain(&error)),
        }
    }

    pub(super) fn over_http<T>(
        &self,
        is_wanted: Guard,
        work: impl FnOnce() -> Result<T, git2::Error>,
    ) -> Result<T, GitError> {
        let (result, failure) = self.exchange(is_wanted).map_err(GitError::Remote)?.run(work);
        result.map_err(|error| {
            failure.map_or_else(|| self.explain(&error), |failure| GitError::Remote(self.explain_http(failure)))
        })
    }

    /// Nothing is sent before the host has shown its key, so up to there any work can be tried again.
    fn over_ssh<T>(&self, work: impl Fn() -> Result<T, git2::Error>) -> Result<T, GitError> {
        let (host, port) = self.access.url.ssh_address();
        let keys = known_hosts::keys_for(&self.access.known_hosts, host, port);
        key_kinds::publish(&self.home, host, port, &keys).map_err(|error| self.local(error))?;
        let mut waits = SSH_WAITS.into_iter();
        loop {
            self.saw_host_key.set(false);
            let started = Instant::now();
            let error = match work() {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            let was_dropped =
                error.class() == ErrorClass::Ssh && !self.saw_host_key.get() && started.elapsed() < SSH_DROPPED_WITHIN;
            let Some(wait) = waits.next().filter(|_| was_dropped) else { return Err(self.explain(&error)) };
            std::thread::sleep(wait + wait * (started.elapsed().subsec_micros() % 100) / 100);
        }
    }

    fn exchange(&self, is_wanted: Guard) -> Result<Exchange, Problem> {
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
        Exchange::new(self.web.clone(), &self.access.profile, url, authorization, is_wanted)
            .map_err(|error| self.explain_http(HttpFailure::Network(error)))
    }

    fn is_known_key(&self, host: &str, shown: Option<&[u8]>) -> bool {
        let (_, port) = self.access.url.ssh_address();
        known_hosts::keys_for(&self.access.known_hosts, host, port).iter().any(|key| Some(&*key.bytes) == shown)
    }

    /// For SSH. Each key is offered once: libgit2 would ask again for ever.
    pub(super) fn callbacks(&self) -> RemoteCallbacks<'_> {
        let mut callbacks = RemoteCallbacks::new();
        let mut attempts = 0;
        callbacks.certificate_check(|certificate, host| {
            self.saw_host_key.set(true);
            let shown = certificate.as_hostkey().and_then(|key| key.hostkey());
            if self.access.profile.insecure || self.is_known_key(host, shown) {
                Ok(CertificateCheckStatus::CertificateOk)
            } else {
                Err(git2::Error::new(ErrorCode::Certificate, ErrorClass::Ssh, "the host key is not known"))
            }
        });
        callbacks.credentials(move |_, user, kind| {
            let user = user.unwrap_or("git");
            if kind == CredentialType::USERNAME {
                return Cred::username(user);
            }
            attempts += 1;
            let files = ["id_ed25519", "id_ecdsa", "id_rsa"]
                .map(|name| std::env::home_dir().unwrap_or_default().join(".ssh").join(name));
            let agent = usize::from(std::env::var_os("SSH_AUTH_SOCK").is_some());
            let refused = || git2::Error::new(ErrorCode::Auth, ErrorClass::Ssh, "no key was accepted");
            match &self.access.auth {
                GitAuth::SshKey(key) if attempts == 1 => {
                    Cred::ssh_key_from_memory(user, None, key.expose_secret(), None)
                }
                GitAuth::SshOwn if attempts <= agent => Cred::ssh_key_from_agent(user),
                GitAuth::SshOwn => Cred::ssh_key(
                    user,
                    None,
                    files.iter().filter(|file| file.exists()).nth(attempts - agent - 1).ok_or_else(refused)?,
                    None,
                ),
                _ => Err(refused()),
            }
        });
        callbacks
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

    fn explain(&self, error: &git2::Error) -> GitError {
        let words = one_line(error.message().replace(self.url(), &self.access.url.to_string()).as_bytes());
        let transport = self.access.url.transport();
        let is_connecting = transport == Transport::Ssh && !self.saw_host_key.get();
        let kind = match (error.code(), error.class()) {
            (ErrorCode::Certificate, _) => {
                let remedy = "add the right key to `argocd-ssh-known-hosts-cm`, or to ~/.ssh/known_hosts";
                let cause = "its SSH host key is unknown, is revoked or has changed";
                return GitError::Remote(self.problem(Code::Git, cause, remedy));
            }
            (ErrorCode::Auth, _) => return GitError::Remote(self.denied("")),
            // A malformed URL, or the host's own words for a repository that it does not serve.
            (ErrorCode::InvalidSpec, ErrorClass::Net) | (ErrorCode::Eof, ErrorClass::Ssh) => ProblemKind::Invalid,
            (_, ErrorClass::Net | ErrorClass::Os) if is_connecting => ProblemKind::Unreachable,
            // libgit2 has no code for a key that cannot be read, or for a host that takes no keys.
            (_, ErrorClass::Ssh) if error.message().contains("authenticat") => ProblemKind::Denied,
            (_, ErrorClass::Ssh | ErrorClass::Net) => ProblemKind::Unavailable,
            _ => {
                let remedy = "check the URL, and that the temporary folder (TMPDIR) has room";
                let kind = if transport == Transport::Local { ProblemKind::Invalid } else { ProblemKind::Unavailable };
                return GitError::Local(self.problem(Code::Git, words, remedy).of_kind(kind));
            }
        };
        GitError::Remote(self.problem(Code::Git, words, "check the URL, the key and the network").of_kind(kind))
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

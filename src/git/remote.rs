//! A connection to a remote under one access, and its failures in words that a person can act on.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;

use base64::Engine as _;
use git2::{CertificateCheckStatus, Cred, CredentialType, ErrorClass, ErrorCode, RemoteCallbacks};
use http::StatusCode;
use secrecy::ExposeSecret;
use url::Url;

use super::http::{Exchange, HttpFailure};
use crate::credentials::{GitAccess, GitAuth, scrub};
use crate::model::{Code, Problem, ProblemKind, Transport};
use crate::net::{self, Http, one_line};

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
    http: Arc<Http>,
    /// libgit2's home folder.
    pub home: Arc<Path>,
    /// In the last attempt to connect over SSH.
    saw_host_key: Cell<bool>,
}

impl Remote {
    pub(super) fn new(access: Arc<GitAccess>, http: Arc<Http>, home: Arc<Path>) -> Self {
        Self { access, http, home, saw_host_key: Cell::new(false) }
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
    pub(super) fn with_transport<T>(&self, work: impl FnOnce() -> Result<T, git2::Error>) -> Result<T, GitError> {
        let (result, failure) = match self.access.url.transport() {
            Transport::Http => self.exchange().map_err(GitError::Remote)?.run(work),
            Transport::Ssh => {
                self.saw_host_key.set(false);
                publish_host_keys(&self.home, &self.access.known_hosts).map_err(|error| self.local(error))?;
                (work(), None)
            }
            _ => (work(), None),
        };
        result.map_err(|error| {
            failure.map_or_else(|| self.explain(&error), |failure| GitError::Remote(self.explain_http(failure)))
        })
    }

    fn exchange(&self) -> Result<Exchange, Problem> {
        let mut url = Url::parse(self.url()).map_err(|error| self.problem(Code::Git, error, "correct the URL"))?;
        // Credentials were matched by the host as we read it, so the client must read the same one.
        if !url.host_str().is_some_and(|host| host.eq_ignore_ascii_case(self.access.url.id().host()))
            || url.query().or(url.fragment()).is_some()
        {
            return Err(self.problem(Code::Git, "its URL can be read in two ways", "write it as `https://host/path`"));
        }
        let authorization = match &self.access.auth {
            GitAuth::Header(header) => {
                // The client would send a login in the URL as well.
                let _ = url.set_username("");
                let _ = url.set_password(None);
                Some(header.clone())
            }
            _ => None,
        };
        let client =
            self.http.client(&self.access.profile).map_err(|error| self.explain_http(HttpFailure::Network(error)))?;
        Ok(Exchange::new(client, url, authorization))
    }

    /// For SSH. Each key is offered once: libgit2 would ask again for ever.
    pub(super) fn callbacks(&self) -> RemoteCallbacks<'_> {
        let mut callbacks = RemoteCallbacks::new();
        let mut attempts = 0;
        callbacks.certificate_check(|_, _| {
            self.saw_host_key.set(true);
            Ok(if self.access.profile.insecure {
                CertificateCheckStatus::CertificateOk
            } else {
                CertificateCheckStatus::CertificatePassthrough
            })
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
                return GitError::Remote(self.problem(Code::Git, "its SSH host key is unknown or has changed", remedy));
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
                "add its CA to `argocd-tls-certs-cm` under the host's name, or to SSL_CERT_FILE",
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
            HttpFailure::NotGit => self.problem(
                Code::Git,
                "the answer is not git's, but perhaps a login page",
                "check the URL and the credentials",
            ),
        }
    }
}

/// libgit2 checks host keys against one file, and fails on any line that it cannot read: it gets only those that it can.
fn publish_host_keys(home: &Path, known_hosts: &str) -> std::io::Result<()> {
    let lines =
        || known_hosts.lines().map(|line| line.trim_start_matches('\u{feff}').split_whitespace().collect::<Vec<_>>());
    let revoked: Vec<_> = lines()
        .filter_map(|fields| if let ["@revoked", _, _, key, ..] = fields[..] { Some(key) } else { None })
        .collect();
    let usable = lines().filter_map(|fields| {
        let [hosts, kind, key, ..] = fields[..] else { return None };
        let supported = matches!(kind, "ssh-ed25519" | "ssh-rsa") || kind.starts_with("ecdsa-sha2-");
        let whole = base64::prelude::BASE64_STANDARD.decode(key).is_ok_and(|bytes| bytes.len() > 32);
        let named = !hosts.starts_with(['#', '@'])
            && (!hosts.starts_with('|') || hosts.len() == 60)
            && hosts.split(',').all(|host| (1..250).contains(&host.len()));
        (supported && whole && named && !revoked.contains(&key)).then(|| format!("{hosts} {kind} {key}\n"))
    });
    let text = usable.collect::<String>();
    let folder = home.join(".ssh");
    if std::fs::read_to_string(folder.join("known_hosts")).is_ok_and(|present| present == text) {
        return Ok(());
    }
    std::fs::create_dir_all(&folder)?;
    let file = tempfile::NamedTempFile::new_in(&folder)?;
    std::fs::write(&file, text)?;
    file.persist(folder.join("known_hosts")).map(drop).map_err(|error| error.error)
}

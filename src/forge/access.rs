//! What a client of an API is made from: a repository's token, and what lasts between cycles.

use std::sync::{Arc, Mutex};

use http::HeaderValue;
use url::{Origin, Url};

use super::pace::Pace;
use super::pull::Pull;
use crate::credentials::{Fingerprint, GitAccess, GitAuth, Login};
use crate::model::{Code, ForgeKind, Problem};
use crate::net::{Http, Pauses};
use crate::runtime::Cache;

/// A page as it was last seen. Asking whether it has changed costs none of GitHub's quota.
pub(super) struct Page {
    pub version: Option<HeaderValue>,
    pub pulls: Vec<Pull>,
    pub next: Option<String>,
}

/// Whom a rate limit is for: an API's host, and a token or an App's installation.
pub(super) type Account = (Origin, Fingerprint);

pub(super) struct ApiCache {
    pub http: Arc<Http>,
    pub pages: Cache<(Url, Fingerprint), Arc<Page>>,
    pub pauses: Pauses<Account>,
    pub paces: Cache<Account, Arc<Mutex<Pace>>>,
    /// Of the URLs at which a repository's pull requests may be, the one that has answered.
    pub found: Cache<Vec<String>, String>,
}

impl ApiCache {
    pub(super) fn new(http: Arc<Http>) -> Self {
        let pauses = Pauses::default();
        Self { http, pages: Cache::new(1000), pauses, paces: Cache::new(1000), found: Cache::new(10_000) }
    }
}

/// An access to a repository that has a token.
pub(super) struct ApiAccess {
    pub kind: ForgeKind,
    pub cache: Arc<ApiCache>,
    pub git: Arc<GitAccess>,
    /// The repository's, for git.
    pub url: Url,
    pub git_authorization: HeaderValue,
    pub token: String,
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

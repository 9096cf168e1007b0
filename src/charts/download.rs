//! One file of an HTTP repository, through its redirects and onto the disk. The login stays with its own host.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_TYPE, ETAG};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use tempfile::{NamedTempFile, TempPath};
use url::{Origin, Url};

use super::hosts::{Answer, Hosts, MAX_SILENCE};
use super::miss::Miss;
use crate::credentials::{ChartAccess, Keyring, RegistryLogin};
use crate::model::{Code, ProblemKind};
use crate::net::{self, MAX_REDIRECTS, Profile, host_and_port, redirect_target};

/// For a whole body.
const MAX_TIME: Duration = Duration::from_mins(2);

pub(super) struct Download<'a> {
    /// Such as "its index".
    pub what: &'static str,
    pub url: Url,
    pub headers: HeaderMap,
    pub max_bytes: usize,
    pub access: &'a ChartAccess,
    /// The repository's own scheme, host and port.
    pub home: Origin,
    /// The login may also go to the host of `url`, though not to one that this redirects to.
    pub pass_credentials: bool,
}

pub(super) struct Downloaded {
    pub file: TempPath,
    pub etag: Option<HeaderValue>,
    /// It was redirected to a page for a browser, as by a proxy that wants a person to sign in.
    pub is_other_page: bool,
}

pub(super) struct Downloader {
    pub hosts: Hosts,
    pub keyring: Arc<Keyring>,
    pub folder: Arc<Path>,
}

impl Downloader {
    /// `None` if it is not modified.
    pub(super) async fn get(&self, download: &Download<'_>) -> Result<Option<Downloaded>, Miss> {
        let what = download.what;
        let mut url = download.url.clone();
        for redirects in 0..=MAX_REDIRECTS {
            let answer = self.send(download, &url).await?;
            let (status, headers) = (answer.response.status(), answer.response.headers());
            match (status, redirect_target(&Method::GET, &url, status, headers)) {
                (StatusCode::NOT_MODIFIED, _) => return Ok(None),
                (StatusCode::OK, _) => {
                    let etag = headers.get(ETAG).cloned();
                    let is_page =
                        headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
                    let file = tokio::time::timeout(MAX_TIME, self.save(download, answer)).await.map_err(|_| {
                        Miss::unavailable(format!("{what} did not arrive within {} s", MAX_TIME.as_secs()))
                    })??;
                    return Ok(Some(Downloaded { file, etag, is_other_page: is_page && redirects > 0 }));
                }
                (_, Some(next)) => url = next,
                _ => return Err(refusal(what, &url, status)),
            }
        }
        Err(Miss::unavailable(format!("the request for {what} is redirected more than {MAX_REDIRECTS} times")))
    }

    async fn send(&self, download: &Download<'_>, url: &Url) -> Result<Answer, Miss> {
        let (access, origin) = (download.access, url.origin());
        let is_home = origin == download.home;
        let takes_login = is_home || (download.pass_credentials && origin == download.url.origin());
        let mut headers = download.headers.clone();
        if takes_login && let RegistryLogin::Password(login) = &access.login {
            headers.insert(AUTHORIZATION, login.basic());
        }
        let profile =
            if is_home { access.profile.clone() } else { self.profile_elsewhere(access, url.host_str()).await? };
        self.hosts.get(url, &profile, headers).await
    }

    /// For another host than the repository's: its proxy and CA still serve, but not `insecure` or a client certificate.
    pub(super) async fn profile_elsewhere(&self, access: &ChartAccess, host: Option<&str>) -> Result<Profile, Miss> {
        let roots = self.keyring.roots(host.unwrap_or_default()).await?.or_else(|| access.profile.roots.clone());
        Ok(Profile { roots, proxy: access.profile.proxy.clone(), ..Profile::default() })
    }

    async fn save(&self, download: &Download<'_>, mut answer: Answer) -> Result<TempPath, Miss> {
        let &Download { what, max_bytes, .. } = download;
        let too_large = || {
            let cause = format!("{what} is larger than {} MiB", max_bytes >> 20);
            Miss::Failed(Code::Chart.problem(cause, "publish a smaller one"))
        };
        let broken = |error: net::Error| Miss::unavailable(format!("{what} did not arrive whole: {error}"));
        if answer.response.content_length().is_some_and(|length| length > max_bytes as u64) {
            return Err(too_large());
        }
        let (mut file, mut size) = (self.new_file()?, 0);
        loop {
            let chunk = tokio::time::timeout(MAX_SILENCE, answer.response.chunk()).await;
            let chunk = chunk.map_err(|_| broken(net::Error::Timeout))?.map_err(|error| broken(error.into()))?;
            let Some(chunk) = chunk else { return Ok(file.into_temp_path()) };
            size += chunk.len();
            if size > max_bytes {
                return Err(too_large());
            }
            file.write_all(&chunk).map_err(Miss::disk)?;
        }
    }

    pub(super) fn new_file(&self) -> Result<NamedTempFile, Miss> {
        NamedTempFile::with_prefix_in("chart-", &self.folder).map_err(Miss::disk)
    }
}

/// The host's words are not shown: some repeat the login in them.
fn refusal(what: &str, url: &Url, status: StatusCode) -> Miss {
    let cause = format!("{} answered the request for {what} with {status}", host_and_port(url));
    match ProblemKind::of_status(status.as_u16()) {
        ProblemKind::Denied => Miss::denied(cause),
        ProblemKind::Invalid if status.is_client_error() => Miss::opaque(cause, "check the repository's URL and login"),
        _ => Miss::unavailable(cause),
    }
}

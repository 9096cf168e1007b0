//! One request to one host: paced, and sent again within bounds.

use std::sync::atomic::Ordering;
use std::time::Duration;

use http::StatusCode;
use reqwest::RequestBuilder;
use tokio::time::Instant;

use super::host::Host;
use super::rate_limiter::MAX_PAUSE;
use super::repository::Repository;
use crate::credentials::RegistryLogin;
use crate::model::{Problem, ProblemKind};
use crate::net::{self, Reply};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// The waits before each retry. With slow answers, `RETRY_WINDOW` ends them sooner.
const BACKOFF: [Duration; 3] = [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(2)];
const RETRY_WINDOW: Duration = Duration::from_secs(10);
/// How long a request may go on losing a quota to the other requests of its repository.
const QUOTA_WINDOW: Duration = Duration::from_mins(2);

pub(super) struct Sending<'a> {
    pub host: &'a Host,
    /// The name of the host, unless it is the registry.
    pub other_host: Option<&'a str>,
    /// It gets a manifest, which is what registries count.
    pub is_pull: bool,
    pub max_bytes: usize,
}

impl Repository {
    /// Sends until there is an answer that waiting would not improve.
    pub(super) async fn send(&self, how: Sending<'_>, build: impl Fn() -> RequestBuilder) -> Result<Reply, Problem> {
        let rate_limiter = &how.host.rate_limiter;
        let mut backoff = BACKOFF.iter().copied();
        let (mut first, mut window) = (None, None);
        let mut served = self.served.load(Ordering::Relaxed);
        loop {
            if how.is_pull {
                rate_limiter.wait_to_pull(matches!(self.login, RegistryLogin::Anonymous)).await;
            }
            let turn = rate_limiter.enter().await.map_err(|why| self.parked(&how, &why))?;
            let first = *first.get_or_insert_with(Instant::now);
            let started = window.get_or_insert(first);
            let result = net::exchange(build(), REQUEST_TIMEOUT, how.max_bytes).await;
            rate_limiter.record(matches!(result, Err(net::Error::Timeout | net::Error::ConnectTimeout)));
            let status = result.as_ref().ok().map(|reply| reply.status);
            let limited = status == Some(StatusCode::TOO_MANY_REQUESTS);
            let is_temporary = limited
                || status.is_some_and(|status| status.is_server_error())
                || matches!(result, Err(net::Error::Connection(..)));
            self.host.tally.count(is_temporary || result.is_err());
            if status.is_some_and(|status| status.is_success()) {
                self.served.fetch_add(1, Ordering::Relaxed);
            }
            // While others get through, the quota is only low, and this request's turn will come.
            let served_before = std::mem::replace(&mut served, self.served.load(Ordering::Relaxed));
            if limited && served != served_before && first.elapsed() < QUOTA_WINDOW && backoff.len() < BACKOFF.len() {
                (backoff, *started) = (BACKOFF[1..].iter().copied(), Instant::now());
            }
            let asked = match &result {
                Ok(reply) if is_temporary => reply.retry_after(),
                _ => None,
            };
            let wait = backoff.next();
            match (asked, wait) {
                (Some(pause), _) => rate_limiter.pause(pause),
                (None, Some(pause)) if limited => rate_limiter.pause(pause),
                (None, _) => {}
            }
            drop(turn);
            match (wait, asked) {
                (Some(_), Some(asked))
                    if started.elapsed().saturating_add(asked) <= MAX_PAUSE + RETRY_WINDOW && asked <= MAX_PAUSE => {}
                (Some(wait), None) if is_temporary && started.elapsed() + wait < RETRY_WINDOW => {
                    tokio::time::sleep(wait).await
                }
                _ => return result.map_err(|error| self.no_answer(&how, &error)),
            }
        }
    }

    fn parked(&self, how: &Sending<'_>, why: &str) -> Problem {
        self.problem(how.cause(why), "it is tried again after that").of_kind(ProblemKind::Unavailable)
    }

    fn no_answer(&self, how: &Sending<'_>, error: &net::Error) -> Problem {
        let remedy = match error {
            net::Error::Certificate(_) => "give its CA as `ca_file` in registries.conf",
            net::Error::TooLarge(_) => "that is past the limit; check the registry, and any proxy on the way",
            _ => "check the host's name and the network; for plain HTTP, set `api_url` in registries.conf",
        };
        self.problem(how.cause(&error.to_string()), remedy).of_kind(error.kind())
    }
}

impl Sending<'_> {
    fn cause(&self, words: &str) -> String {
        match self.other_host {
            Some(host) => format!("it redirects to {host}: {words}"),
            None => words.to_owned(),
        }
    }
}

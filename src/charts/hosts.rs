//! One cycle's requests to hosts of charts. A host that cannot be reached is tried once, for all who ask.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use reqwest::Response;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};
use url::{Origin, Url};

use super::miss::Miss;
use crate::net::{self, Http, Memo, Profile, host_and_port};

/// For the head of an answer, and then for each piece of its body.
pub(super) const MAX_SILENCE: Duration = Duration::from_secs(15);
/// There is no bound across hosts, so that one that hangs holds up no other.
const REQUESTS_PER_HOST: usize = 8;

struct Host {
    /// How the first try went. Whoever makes it holds the lock.
    first_try: Mutex<Option<Result<(), Miss>>>,
    slots: Arc<Semaphore>,
}

/// The head of an answer. It counts as a request under way until it is dropped.
pub(super) struct Answer {
    pub response: Response,
    _slot: Option<OwnedSemaphorePermit>,
}

pub(super) struct Hosts {
    http: Arc<Http>,
    known: Memo<(Origin, Profile), Arc<Host>>,
}

impl Hosts {
    pub(super) fn new(http: Arc<Http>) -> Self {
        Self { http, known: Memo::default() }
    }

    async fn host(&self, url: &Url, profile: &Profile) -> Arc<Host> {
        let new = || async {
            Arc::new(Host { first_try: Mutex::default(), slots: Arc::new(Semaphore::new(REQUESTS_PER_HOST)) })
        };
        self.known.get((url.origin(), profile.clone()), new).await
    }

    /// Follows no redirect.
    pub(super) async fn get(&self, url: &Url, profile: &Profile, headers: HeaderMap) -> Result<Answer, Miss> {
        let host = self.host(url, profile).await;
        let mut first_try = host.first_try.lock().await;
        if let Some(outcome) = first_try.clone() {
            drop(first_try);
            outcome?;
            return self.send(&host, url, profile, headers).await;
        }
        let answer = self.send(&host, url, profile, headers).await;
        *first_try = Some(match &answer {
            Err(miss @ Miss::Opaque(_)) => Err(miss.clone()),
            Ok(_) | Err(Miss::Failed(_)) => Ok(()),
        });
        answer
    }

    /// For a host whose further requests another client makes. Whatever it answers, it is there.
    pub(super) async fn reach(&self, url: &Url, profile: &Profile) -> Result<(), Miss> {
        let host = self.host(url, profile).await;
        let mut first_try = host.first_try.lock().await;
        if let Some(outcome) = &*first_try {
            return outcome.clone();
        }
        let outcome = self.send(&host, url, profile, HeaderMap::new()).await.map(drop);
        first_try.insert(outcome).clone()
    }

    async fn send(&self, host: &Host, url: &Url, profile: &Profile, headers: HeaderMap) -> Result<Answer, Miss> {
        let name = host_and_port(url);
        let client =
            self.http.client(&Profile { quick: true, verbatim: true, ..profile.clone() }).map_err(|error| {
                Miss::opaque(
                    format!("no connection to {name} can be made: {error}"),
                    "correct its TLS or proxy settings",
                )
            })?;
        let slot = host.slots.clone().acquire_owned().await.ok();
        match tokio::time::timeout(MAX_SILENCE, client.get(url.clone()).headers(headers).send()).await {
            Ok(Ok(response)) => Ok(Answer { response, _slot: slot }),
            Ok(Err(error)) => Err(no_answer(name, error)),
            Err(_) => Err(Miss::unavailable(format!("{name}: {}", net::Error::Timeout))),
        }
    }
}

fn no_answer(host: &str, error: reqwest::Error) -> Miss {
    // A firewall or a service mesh may accept a connection and end it before TLS is agreed. That is no route either.
    let is_connect = error.is_connect();
    match net::Error::from(error) {
        error @ net::Error::Certificate(_) => {
            Miss::opaque(format!("{host}: {error}"), "put its CA into argocd-tls-certs-cm")
        }
        error if is_connect => Miss::no_route(format!("{host} cannot be reached: {error}")),
        error => Miss::unavailable(format!("{host}: {error}")),
    }
}

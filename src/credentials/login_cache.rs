//! Logins that a service or a program issues for a while. They outlive a cycle, and are renewed before they expire.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::login::{Fingerprint, Login};
use crate::net::Http;
use crate::runtime::Cache;

/// A login is kept for no longer than this, whatever its issuer says.
const MAX_LIFETIME: Duration = Duration::from_hours(24 * 30);

pub(super) struct Grant {
    pub login: Login,
    issued_at: Instant,
    usable_for: Duration,
    refused: AtomicBool,
}

impl Grant {
    pub(super) fn kept_for(login: Login, usable_for: Duration) -> Self {
        Self { login, issued_at: Instant::now(), usable_for, refused: AtomicBool::new(false) }
    }

    /// The last quarter is left unused, so that a slow cycle does not outlast the login.
    pub(super) fn expiring_in(login: Login, lifetime: Duration) -> Self {
        Self::kept_for(login, lifetime.min(MAX_LIFETIME) * 3 / 4)
    }

    pub(super) fn expiring_at(login: Login, end: jiff::Timestamp) -> Self {
        Self::expiring_in(login, end.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    }

    /// The next cycle asks for a new one.
    pub(super) fn refuse(&self) {
        self.refused.store(true, Ordering::Relaxed);
    }
}

type SharedGrant = Arc<tokio::sync::Mutex<Option<Arc<Grant>>>>;

pub struct LoginCache {
    pub(super) http: Arc<Http>,
    grants: Cache<Fingerprint, SharedGrant>,
}

impl LoginCache {
    pub fn new(http: Arc<Http>) -> Self {
        Self { http, grants: Cache::new(4096) }
    }

    /// The grant kept under `key`, unless it is spent or was issued before `not_before`.
    pub(super) async fn get<E>(
        &self,
        key: Fingerprint,
        not_before: Option<Instant>,
        issue: impl Future<Output = Result<Grant, E>>,
    ) -> Result<Arc<Grant>, E> {
        let kept = self.grants.get_or_insert_with(&key, || Ok(SharedGrant::default()))?;
        let mut kept = kept.lock().await;
        let usable = |grant: &&Arc<Grant>| {
            grant.issued_at.elapsed() < grant.usable_for
                && !grant.refused.load(Ordering::Relaxed)
                && not_before.is_none_or(|limit| grant.issued_at >= limit)
        };
        match kept.as_ref().filter(usable) {
            Some(grant) => Ok(grant.clone()),
            None => Ok(kept.insert(Arc::new(issue.await?)).clone()),
        }
    }
}

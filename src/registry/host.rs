//! What is known of one host, whoever logs in.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use url::{Origin, Url};

use super::auth::Challenge;
use super::rate_limiter::{Pace, RateLimiter};
use crate::net::{Tally, lock};

/// Of the hosts that one registry redirects to. Past this, all are forgotten and learnt again.
pub(super) const MAX_OTHER_HOSTS: usize = 32;

pub(super) struct Host {
    pub rate_limiter: RateLimiter,
    pub challenge: Mutex<Option<Challenge>>,
    pub tally: Tally,
    others: Mutex<HashMap<Origin, Arc<Host>>>,
}

impl Host {
    pub(super) fn new(pace: Pace) -> Self {
        Self {
            rate_limiter: RateLimiter::new(pace),
            challenge: Mutex::default(),
            tally: Tally::default(),
            others: Mutex::default(),
        }
    }

    /// A host that this one redirects to. It has its own pauses, and no pace, since each request has passed this one's.
    pub(super) fn other(&self, url: &Url) -> Arc<Self> {
        let mut others = lock(&self.others);
        if others.len() >= MAX_OTHER_HOSTS && !others.contains_key(&url.origin()) {
            others.clear();
        }
        others.entry(url.origin()).or_insert_with(|| Arc::new(Self::new(Pace::per_second(0)))).clone()
    }
}

//! The holds of AppProjects. No watch follows those, so they are read for each cycle, and again before a write.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::Mutex;

use crate::argocd::{AppBackend, Projects};
use crate::decide::Intent;
use crate::model::Problem;
use crate::rules::TrackedApp;

/// How long one listing serves.
const FRESH_FOR: Duration = Duration::from_secs(2);

type Listing = Result<Option<Arc<Projects>>, Problem>;

pub(super) struct Freezes {
    backend: AppBackend,
    last: Mutex<(Instant, Listing)>,
}

impl Freezes {
    /// `listing` is the cycle's own. Gives each Application under its project's holds.
    pub(super) fn new(
        backend: AppBackend,
        listing: Listing,
        everyone: Vec<Arc<TrackedApp>>,
    ) -> (Self, Vec<Arc<TrackedApp>>) {
        let everyone = match &listing {
            Ok(Some(projects)) => everyone
                .into_iter()
                .map(|tracked| {
                    let freeze = projects.freeze_of(&tracked);
                    tracked.under_freeze(freeze)
                })
                .collect(),
            _ => everyone,
        };
        (Self { backend, last: Mutex::new((Instant::now(), listing)) }, everyone)
    }

    /// Stops each update whose project is frozen by now, and all of them while that cannot be known.
    pub(super) async fn check(&self, intents: Vec<Intent>, now: Timestamp) -> Vec<Intent> {
        if !intents.iter().any(Intent::is_update) {
            return intents;
        }
        let listing = self.listing().await;
        let check = |intent: Intent| match &listing {
            _ if !intent.is_update() => intent,
            Err(problem) => intent.failed(problem),
            Ok(projects) => {
                let freeze = projects.as_ref().and_then(|projects| projects.freeze_of(&intent.subject().tracked));
                match freeze.and_then(|freeze| freeze.at(now)).filter(|(hold, _)| intent.obeys(hold)) {
                    Some((hold, until)) => intent.held(&hold, until),
                    None => intent,
                }
            }
        };
        intents.into_iter().map(check).collect()
    }

    async fn listing(&self) -> Listing {
        let mut last = self.last.lock().await;
        if last.0.elapsed() > FRESH_FOR {
            let listing = self.backend.projects().await.map(|projects| projects.map(Arc::new));
            *last = (Instant::now(), listing);
        }
        last.1.clone()
    }
}

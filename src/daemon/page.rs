//! Serves the page, and gives it a view of the daemon through which nothing can be written.

use std::collections::HashSet;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tracing::Instrument;

use super::listen;
use super::state::Daemon;
use super::tasks::Tasks;
use crate::cycle::{CycleSettings, Scope, cycle_span};
use crate::model::{AppId, SubjectResult};
use crate::net::lock;
use crate::observe::{LatestResults, Progress};
use crate::rules::TrackedApp;
use crate::web::{self, Fleet, NextCycle, Role};

pub(super) fn serve(daemon: &Arc<Daemon>, tasks: &mut Tasks) -> Result<(), String> {
    let Some(listener) = &daemon.options.page else { return Ok(()) };
    let failed = |error| format!("the page cannot be served: {error}");
    let (address, listener) = (listener.local_addr().map_err(failed)?, listener.try_clone().map_err(failed)?);
    tracing::info!("the page is at http://{address}/");
    listen::serve_on(
        tasks,
        "the page",
        listener,
        None,
        web::routes(daemon.clone(), address.ip().to_canonical().is_loopback()),
    )
}

impl Fleet for Daemon {
    fn latest(&self) -> &LatestResults {
        &self.latest
    }

    fn applications(&self) -> Vec<Arc<TrackedApp>> {
        self.inventory.everyone()
    }

    fn application(&self, id: &AppId) -> Option<Arc<TrackedApp>> {
        self.inventory.get(id)
    }

    fn is_in_scope(&self, tracked: &TrackedApp) -> bool {
        (self.options.scope)(tracked, None)
    }

    fn role(&self) -> Role {
        match &self.election {
            Some(election) if !election.leads() => Role::Standby(election.holder()),
            _ if !self.inventory.is_ready() => Role::Listing,
            _ => Role::Leader,
        }
    }

    fn next_cycle(&self) -> NextCycle {
        *lock(&self.next_cycle)
    }

    /// What has a rule and a result is not judged again.
    fn scan(&self, progress: Arc<Progress>) -> BoxFuture<'_, Result<Vec<Arc<SubjectResult>>, String>> {
        let steps = async move {
            let own = self.options.scope.clone();
            let settings = CycleSettings { dry_run: true, scan: Some(own.clone()), ..(self.options.settings)()? };
            self.inventory.list_unwatched().await.map_err(|problem| problem.to_string())?;
            let known: HashSet<_> = self.latest.report().results().map(|result| result.application.clone()).collect();
            let scope: Scope = Arc::new(move |tracked, entry| !known.contains(&tracked.id) && own(tracked, entry));
            Ok(self.engine.cycle(settings, self.inventory.everyone(), scope, progress).await.into_results())
        };
        steps.instrument(cycle_span()).boxed()
    }
}

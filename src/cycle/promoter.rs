//! Learns what a rule's upstreams run, fetching their synced commits where a chart is pinned in git.

use std::sync::Arc;

use jiff::Timestamp;

use super::locator::{Locator, supplied};
use crate::decide::{Objection, Promoted, UpstreamReader};
use crate::model::{Code, Problem, Version};
use crate::rules::{Rule, RuleEntry, Subject, TrackedApp, Upstreams};
use crate::source::{Halt, SnapshotAddress};

pub(super) struct Promoter {
    pub upstreams: Upstreams,
    pub locator: Locator,
}

fn objection(problem: Problem) -> Objection {
    match problem.code {
        Code::UpstreamNotReady | Code::UpstreamDisagrees => Objection::Hold(problem, None),
        _ => Objection::Fail(problem),
    }
}

impl Promoter {
    /// `None` if its rule does not promote.
    pub(super) async fn promoted(&self, subject: &Subject, now: Timestamp) -> Result<Option<Arc<Promoted>>, Objection> {
        let Some((entry, rule)) = subject.entry().zip(subject.rule()) else { return Ok(None) };
        let Some(promotion) = &rule.promotion else { return Ok(None) };
        let mut running = Vec::new();
        for upstream in self.upstreams.of(&subject.tracked, entry).map_err(objection)? {
            let version = Box::pin(self.version_in(&upstream, entry, rule)).await.map_err(objection)?;
            running.push((upstream, version));
        }
        Ok(Promoted::new(running, promotion.soak, now).map_err(objection)?.map(Arc::new))
    }

    async fn version_in(&self, upstream: &TrackedApp, entry: &RuleEntry, rule: &Rule) -> Result<Version, Problem> {
        let (mut snapshots, argocd_namespace) = (Vec::new(), &self.locator.access.trust.argocd_namespace);
        loop {
            let supply = |wanted: &SnapshotAddress| supplied(&snapshots, wanted).cloned();
            let address = match (UpstreamReader { upstream, entry, argocd_namespace, supply: &supply }).version() {
                Ok(version) => return Ok(version),
                Err(Halt::Failed(problem)) => return Err(problem),
                Err(Halt::Needs(address)) => address,
            };
            let app = upstream.app.as_ref().map_err(Problem::clone)?;
            let fetched = self.locator.fetch(app, rule, &address).await;
            snapshots.push((address, fetched));
        }
    }
}

//! The latest result of every image, so that only what is new is logged and sent as an event.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use futures::StreamExt;

use super::Daemon;
use crate::cycle::Report;
use crate::model::{AppId, Code, Outcome, Problem, SubjectResult};
use crate::net::lock;
use crate::rules::Resource;

pub(super) struct Journal {
    dry_run: bool,
    /// By Application and position in `image-list`.
    latest: Mutex<BTreeMap<(AppId, Option<usize>), SubjectResult>>,
    last_failure: Mutex<Option<Problem>>,
}

/// A write is always news, but in a dry run the same one comes up in every cycle.
fn is_news(old: Option<&SubjectResult>, new: &SubjectResult) -> bool {
    let gist = |result: &'_ SubjectResult| (result.outcome, result.code, result.from.clone(), result.to.clone());
    let is_repeated = |old: &SubjectResult| {
        gist(old) == gist(new) && (&old.image, &old.reason, &old.warnings) == (&new.image, &new.reason, &new.warnings)
    };
    (new.is_write() && new.diff.is_none()) || !old.is_some_and(is_repeated)
}

impl Journal {
    pub(super) fn new(dry_run: bool) -> Self {
        Self { dry_run, latest: Mutex::default(), last_failure: Mutex::default() }
    }

    /// The last whole cycle's report, with what narrower cycles have found since.
    pub(super) fn report(&self) -> Report {
        let results: Vec<_> = lock(&self.latest).values().cloned().collect();
        let applications = results.chunk_by(|a, b| a.application == b.application).count();
        Report { dry_run: self.dry_run, applications, cases: Vec::new(), others: results }
    }

    pub(super) fn cycle_failed(&self, problem: &Problem) {
        if lock(&self.last_failure).replace(problem.clone()).as_ref() != Some(problem) {
            tracing::error!("{problem}");
        }
    }

    /// Takes in a report, and leaves in it only the news. A whole cycle also shows what is gone.
    fn record(&self, report: &mut Report, whole: bool) {
        *lock(&self.last_failure) = None;
        let mut latest = lock(&self.latest);
        if whole {
            let present: HashSet<_> = report.cases.iter().map(|case| (&case.tracked.id, case.image)).collect();
            latest.retain(|(id, image), _| present.contains(&(id, *image)));
        }
        report.cases.retain_mut(|case| {
            let old = latest.insert((case.tracked.id.clone(), case.image), case.result.clone());
            let news = is_news(old.as_ref(), &case.result);
            case.result.warnings.retain(|warning| old.as_ref().is_none_or(|old| !old.warnings.contains(warning)));
            news
        });
    }
}

impl Daemon {
    /// Logs, counts and sends events. `took` is given for a whole cycle.
    pub(super) async fn tell(&self, mut report: Report, took: Option<Duration>, events: bool) {
        let counts = report.counts();
        self.metrics.count(&report, took);
        self.journal.record(&mut report, took.is_some());
        report.results().for_each(|result| report.log(result));
        (self.options.print)(&report);
        // A webhook for an image that nobody tracks is not worth a line.
        if took.is_some() || counts.applications > 0 {
            counts.log();
        }
        self.tend(&report, took.is_some()).await;
        let Some(cluster) = self.engine.backend.cluster() else { return };
        let failed: Vec<_> = report
            .cases
            .iter()
            .filter(|case| events && case.result.outcome == Outcome::Failed && case.result.code != Code::Contended)
            .collect();
        let announce = async |index: usize| {
            let (case, result) = (failed[index], &failed[index].result);
            let message =
                result.label().map_or_else(|| result.reason.clone(), |image| format!("{image}: {}", result.reason));
            cluster
                .announce_failure(&case.tracked, &message)
                .await
                .unwrap_or_else(|problem| self.engine.warn_once(problem));
        };
        futures::stream::iter(0..failed.len()).for_each_concurrent(8, announce).await;
    }

    /// After a whole cycle every resource gets its status, and after a narrow one those for which there is `news`.
    async fn tend(&self, news: &Report, whole: bool) {
        let resources = self.inventory.resources();
        if resources.is_empty() {
            return;
        }
        resources.iter().filter_map(|resource| resource.problem()).for_each(|problem| self.engine.warn_once(problem));
        let mut latest = self.journal.report();
        // A narrow cycle does not show which images a resource has let go.
        latest.others.retain(|result| {
            let tracked = self.inventory.get(&result.application);
            let mut images = tracked.iter().flat_map(|tracked| tracked.images());
            images.any(|listed| {
                listed.resource == result.resource && result.label().is_none_or(|label| label == listed.label())
            })
        });
        let concerned: HashSet<_> = news.results().filter_map(|result| result.resource.as_deref()).collect();
        let due = |resource: &Resource| whole || resource.is_unobserved() || concerned.contains(&resource.id);
        self.engine.tend(&resources, &latest, news, due).await;
    }
}

//! The lane of one Application under the method `argocd`: its own spec is what gets written.

use std::sync::Arc;

use super::case::{Case, Lane};
use super::engine::Cycle;
use super::groups::broken_groups;
use crate::argocd::SaveError;
use crate::judge::{Draft, unified_diff};
use crate::model::{Code, Problem, hide_logins};
use crate::rules::TrackedApp;

/// How often the lane plans again because someone changed the same source.
const MAX_RACES: usize = 4;

impl Cycle {
    /// `cases` are all of one Application.
    pub(super) async fn run_spec(&self, mut cases: Vec<Case>) -> Vec<Case> {
        let _writing = self.engine.writing.read().await;
        for race in 0..=MAX_RACES {
            self.judge(&self.git, &Lane::Spec, &[], &mut cases).await;
            let Some(tracked) = cases.iter().find(|case| case.result.is_write()).map(|case| case.tracked.clone())
            else {
                break;
            };
            let problem: Problem = match self.write_spec(&tracked, &mut cases).await {
                Ok(()) => break,
                Err(SaveError::Failed(problem)) => problem,
                Err(SaveError::Moved(now)) => {
                    if let Some(now) = tracked.renewed(*now).filter(|_| race < MAX_RACES) {
                        self.engine.registries.expire_digests();
                        let images: Vec<_> = cases.iter().filter_map(|case| case.image).collect();
                        cases = self.survey(&self.git, &Arc::new(now), &images).await;
                        self.decide(&mut cases).await;
                        continue;
                    }
                    Code::Contended.problem(
                        "the Application changed while it was being planned",
                        "it is tried again in the next cycle",
                    )
                }
            };
            cases.iter_mut().filter(|case| case.result.is_write()).for_each(|case| case.result.fail(&problem));
        }
        self.announce(&cases, false).await;
        cases
    }

    async fn write_spec(&self, tracked: &TrackedApp, cases: &mut [Case]) -> Result<(), SaveError> {
        let app = tracked.app.as_ref().map_err(|problem| SaveError::Failed(problem.clone()))?;
        let manifest = self.engine.backend.open(tracked, app).await.map_err(SaveError::Failed)?;
        let (mut text, broken) = (manifest.text.clone(), broken_groups(cases));
        for case in cases.iter_mut().filter(|case| case.result.is_write()) {
            let Some(binding) = case.binding.as_ref().filter(|binding| binding.checkout.is_none()) else {
                case.result.fail(
                    &Code::Contended.problem(
                        "its method changed while it was being planned",
                        "it is tried again in the next cycle",
                    ),
                );
                continue;
            };
            if let Some(target) = case.result.target.as_mut().filter(|_| tracked.origin.is_some()) {
                target.path = Some(manifest.name.clone());
            }
            match Draft::apply_to_manifest(
                binding,
                &case.result.to,
                &manifest.name,
                &text,
                manifest.document,
                &manifest.prefix,
            ) {
                Ok(after) => {
                    case.result.diff =
                        self.settings.dry_run.then(|| hide_logins(&unified_diff(&manifest.name, Some(&text), &after)));
                    text = after;
                }
                Err(problem) => case.result.fail(&problem),
            }
        }
        if broken_groups(cases) > broken {
            drop(manifest);
            self.judge(&self.git, &Lane::Spec, &[], cases).await;
            return Box::pin(self.write_spec(tracked, cases)).await;
        }
        if self.settings.dry_run || text == manifest.text {
            return Ok(());
        }
        // Noted first: the watch may show the patch before its answer has come.
        let written =
            || cases.iter().filter(|case| case.result.is_write() && self.settings.repeats).map(|case| &case.result);
        written()
            .for_each(|result| self.engine.backoff.patched(tracked, result, manifest.fingerprint_after(app, &text)));
        let saved = self.engine.backend.save(tracked, app, manifest, &text).await;
        match saved {
            Ok(()) => self.landed(cases),
            Err(_) => written().for_each(|result| self.engine.backoff.clear(result)),
        }
        saved
    }
}

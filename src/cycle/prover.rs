//! Proves a lane's updates by rendering them, fetching the snapshots, charts and registry facts that this takes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use tracing::Instrument;

use super::locator::supplied;
use super::planner::AppPlanner;
use super::settings::Prove;
use crate::argocd::AppBackend;
use crate::decide::Intent;
use crate::judge::{Agreed, ProofContext, Renders, Verdict, proof_jobs, verdict};
use crate::model::{Code, Problem, Proof, RenderFailure, RenderSettings, Tool};
use crate::net::{Memo, lock};
use crate::observe::application_span;
use crate::render::Renderer;
use crate::runtime::compute;
use crate::source::{Halt, NoJob, SnapshotAddress, SourceJob};

/// Updates of one lane that wait for a chart or for a core.
const AT_ONCE: usize = 64;

pub(super) struct Prover {
    mode: Prove,
    renderer: Arc<Renderer>,
    backend: AppBackend,
    /// By destination cluster.
    settings: Memo<Box<str>, Arc<RenderSettings>>,
    /// One that `--prove always` needed.
    missing_tool: Mutex<Option<Tool>>,
}

/// An update that stands.
#[derive(Default)]
struct Passed {
    is_rendered: bool,
    warnings: Vec<Problem>,
}

type Proved = Result<Passed, Problem>;

fn doubt(intent: &Intent) -> Option<&Problem> {
    intent.binding()?.doubt.as_deref()
}

impl Prover {
    pub(super) fn new(mode: Prove, renderer: Arc<Renderer>, backend: AppBackend) -> Self {
        Self { mode, renderer, backend, settings: Memo::default(), missing_tool: Mutex::default() }
    }

    pub(super) fn missing_tool(&self) -> Option<Tool> {
        *lock(&self.missing_tool)
    }

    pub(super) fn has_to_check(&self, intent: &Intent) -> bool {
        intent.is_update()
            && match self.mode {
                Prove::Auto => intent.proof() != Some(Proof::Live),
                Prove::Always => true,
                Prove::Never => doubt(intent).is_some(),
            }
    }

    /// An update that its render refuses stops others as any failure does.
    pub(super) async fn prove(&self, planner: &AppPlanner, agreed: Agreed) -> Agreed {
        if !agreed.intents().iter().any(|intent| self.has_to_check(intent)) {
            return agreed;
        }
        let mut proofs = Vec::new();
        for own in agreed.intents().chunk_by(Intent::has_same_app) {
            for intent in own.iter().filter(|intent| self.has_to_check(intent)) {
                let prove = async move { (intent.subject().key(), self.prove_one(planner, intent, own).await) };
                proofs.push(Box::pin(prove.instrument(application_span(&intent.subject().tracked.id))));
            }
        }
        let mut proofs: HashMap<_, _> = futures::stream::iter(proofs).buffer_unordered(AT_ONCE).collect().await;
        agreed.revised(|intent| match proofs.remove(&intent.subject().key()) {
            Some(Ok(Passed { is_rendered, warnings })) => {
                let intent = if is_rendered { intent.rendered() } else { intent };
                warnings.into_iter().fold(intent, Intent::with_warning)
            }
            Some(Err(problem)) => intent.failed(&problem),
            None => intent,
        })
    }

    /// `own` are all of the Application's intents in this lane.
    async fn prove_one(&self, planner: &AppPlanner, intent: &Intent, own: &[Intent]) -> Proved {
        let passed = match self.mode {
            Prove::Never => Passed::default(),
            Prove::Auto | Prove::Always => self.by_rendering(planner, intent, own).await?,
        };
        match doubt(intent) {
            Some(doubt) if !passed.is_rendered => {
                let why = passed.warnings.first().map_or("no render proves the write", |warning| &warning.cause);
                Err(Problem { cause: format!("{}; {why}", doubt.cause).into(), ..doubt.clone() })
            }
            _ => Ok(passed),
        }
    }

    async fn by_rendering(&self, planner: &AppPlanner, intent: &Intent, own: &[Intent]) -> Proved {
        let (subject, updates) = (intent.subject(), || own.iter().filter(|other| other.is_update()));
        let is_itself = |other: &&Intent| other.subject().position == subject.position;
        let is_in_group = |other: &&Intent| subject.group().is_some() && other.subject().group() == subject.group();
        let group: Vec<_> = updates().filter(|other| is_itself(other) || is_in_group(other)).collect();
        let siblings: Vec<_> = updates().filter(|other| !is_itself(other)).collect();
        let (renders, caveats) = match self.render(planner, intent, &group).await {
            Ok(rendered) => rendered,
            Err(NoJob::Halt(Halt::Failed(problem))) => return Err(problem),
            Err(NoJob::PlainManifests | NoJob::Halt(Halt::Needs(_))) => return Ok(Passed::default()),
            // Its result says `unchecked` already.
            Err(NoJob::Plugin) if self.mode == Prove::Auto => return Ok(Passed::default()),
            Err(NoJob::Plugin) => return self.unproved("a plugin renders it"),
            Err(NoJob::Impossible(why)) => return self.unproved(&why),
        };
        if self.mode == Prove::Always
            && let Err(RenderFailure::MissingTool(tool)) = renders.before
        {
            *lock(&self.missing_tool) = Some(tool);
        }
        match verdict(intent, &siblings, renders) {
            Verdict::Refused(problem) => Err(problem),
            Verdict::Unproved(why) => self.unproved(&why),
            Verdict::Proved(changed) => {
                let caveat = |caveat: String| Code::Unproved.problem(caveat, "the rest was rendered");
                let mut warnings: Vec<_> = caveats.into_iter().map(caveat).collect();
                for changed in changed {
                    warnings.extend(
                        changed
                            .confirm(intent, &planner.chooser.digest(intent, &changed.image, &changed.version).await)?,
                    );
                }
                Ok(Passed { is_rendered: true, warnings })
            }
        }
    }

    fn unproved(&self, why: &str) -> Proved {
        let cause = format!("the write is not proved by rendering: {why}");
        if self.mode == Prove::Always {
            return Err(Code::Unproved.problem(cause, "mend that, or use `--prove auto` to go by the layers"));
        }
        Ok(Passed {
            is_rendered: false,
            warnings: vec![Code::Unproved.problem(cause, "it goes by the layers that were read")],
        })
    }

    async fn render(
        &self,
        planner: &AppPlanner,
        intent: &Intent,
        group: &[&Intent],
    ) -> Result<(Renders, Vec<String>), NoJob> {
        let (Ok(app), Some(rule)) = (&intent.subject().tracked.app, intent.rule()) else {
            return Err(NoJob::PlainManifests);
        };
        let read_settings = || async { Arc::new(self.backend.render_settings(&app.destination_cluster).await) };
        let settings = self.settings.get(app.destination_cluster.clone(), read_settings).await;
        let mut snapshots = Vec::new();
        loop {
            let turn = self.renderer.wait_to_make_jobs().await;
            let jobs = compute(|| {
                let supply = |wanted: &SnapshotAddress| supplied(&snapshots, wanted).cloned();
                let argocd_namespace = &planner.locator.access.trust.argocd_namespace;
                proof_jobs(intent, group, &ProofContext { argocd_namespace, settings: &settings, supply: &supply })
            });
            match jobs.await {
                Ok(jobs) => return Ok(self.render_both(jobs).await),
                Err(NoJob::Halt(Halt::Needs(address))) => {
                    drop(turn);
                    let fetched = Box::pin(planner.locator.fetch(app, rule, &address)).await;
                    snapshots.push((address, fetched));
                }
                Err(other) => return Err(other),
            }
        }
    }

    async fn render_both(&self, [before, after]: [SourceJob; 2]) -> (Renders, Vec<String>) {
        let (tool, is_cluster_guessed) = (after.job.tool, after.is_cluster_guessed);
        let (rendered_before, rendered_after) =
            tokio::join!(self.renderer.render(&before.job), self.renderer.render(&after.job));
        (Renders { tool, before: rendered_before, after: rendered_after, is_cluster_guessed }, after.caveats)
    }
}

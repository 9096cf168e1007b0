//! Proves a lane's updates by rendering them. An Application's images and charts are proved with each other.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use futures::future::join_all;
use tracing::Instrument;

use super::planner::AppPlanner;
use super::renders::{Render, SourceRenderer, Trial};
use super::settings::Prove;
use crate::argocd::AppBackend;
use crate::decide::Intent;
use crate::judge::{Agreed, Verdict, chart_verdict, verdict};
use crate::model::{Code, Problem, Proof, RenderFailure, Tool};
use crate::net::lock;
use crate::observe::application_span;
use crate::render::Renderer;
use crate::rules::SubjectKey;
use crate::source::{Halt, NoJob};

/// Applications of one lane that wait for a chart or for a core.
const AT_ONCE: usize = 64;

pub(super) struct Prover {
    mode: Prove,
    sources: SourceRenderer,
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

fn is_same(one: &Intent, other: &Intent) -> bool {
    std::ptr::eq(one, other)
}

/// The update itself, and those of `updates` that are in its group.
fn with_group<'a>(intent: &'a Intent, updates: &[&'a Intent]) -> Vec<&'a Intent> {
    let group = intent.subject().group();
    let belongs = |other: &&Intent| is_same(intent, other) || (group.is_some() && other.subject().group() == group);
    updates.iter().copied().filter(belongs).collect()
}

fn joined<'a>(first: &[&'a Intent], second: &[&'a Intent]) -> Vec<&'a Intent> {
    let is_new = |intent: &&&Intent| !first.iter().any(|known| is_same(known, intent));
    first.iter().chain(second.iter().filter(is_new)).copied().collect()
}

fn count_updates(agreed: &Agreed) -> usize {
    agreed.intents().iter().filter(|intent| intent.is_update()).count()
}

impl Prover {
    pub(super) fn new(mode: Prove, renderer: Arc<Renderer>, backend: AppBackend) -> Self {
        Self { mode, sources: SourceRenderer::new(renderer, backend), missing_tool: Mutex::default() }
    }

    pub(super) fn missing_tool(&self) -> Option<Tool> {
        *lock(&self.missing_tool)
    }

    pub(super) fn has_to_check(&self, intent: &Intent) -> bool {
        intent.is_update()
            && !intent.purpose().keeps_version()
            && match self.mode {
                Prove::Auto => intent.proof() != Some(Proof::Live),
                Prove::Always => true,
                Prove::Never => doubt(intent).is_some(),
            }
    }

    /// An update that its render refuses stops others as any failure does. A chart may have been proved with one of
    /// those, so then the rest is proved again.
    pub(super) async fn prove(&self, planner: &AppPlanner, mut agreed: Agreed) -> Agreed {
        loop {
            let mut proofs = self.proofs(planner, &agreed).await;
            if proofs.is_empty() {
                return agreed;
            }
            let is_refused = |intent: &&Intent| matches!(proofs.get(&intent.subject().key()), Some(Err(_)));
            let standing = count_updates(&agreed) - agreed.intents().iter().filter(is_refused).count();
            let has_charts = agreed.intents().iter().any(|intent| intent.is_update() && intent.chart().is_some());
            agreed = agreed.all_revised(|intent| match proofs.remove(&intent.subject().key()) {
                Some(Ok(Passed { is_rendered, warnings })) => {
                    let intent = if is_rendered { intent.rendered() } else { intent };
                    warnings.into_iter().fold(intent, Intent::with_warning)
                }
                Some(Err(problem)) => intent.failed(&problem),
                None => intent,
            });
            if !has_charts || count_updates(&agreed) == standing {
                return agreed;
            }
        }
    }

    /// Those who share a place are changed by the write too, so their updates are proved even if they are out of scope.
    async fn proofs(&self, planner: &AppPlanner, agreed: &Agreed) -> HashMap<SubjectKey, Proved> {
        let updates: Vec<_> =
            agreed.intents().iter().filter(|intent| intent.is_update()).chain(agreed.carried_along()).collect();
        let mut applications: Vec<_> = updates.chunk_by(|one, other| one.has_same_app(other)).collect();
        applications.retain(|own| own.iter().any(|intent| self.has_to_check(intent)));
        let prove = |index: usize| {
            let own = applications[index];
            Box::pin(self.prove_application(planner, own).instrument(application_span(&own[0].subject().tracked.id)))
        };
        let proofs = futures::stream::iter(0..applications.len()).map(prove).buffer_unordered(AT_ONCE);
        proofs.collect::<Vec<_>>().await.into_iter().flatten().collect()
    }

    /// Images are proved on the old charts. Each chart is then proved with all that stands so far.
    async fn prove_application(&self, planner: &AppPlanner, updates: &[&Intent]) -> Vec<(SubjectKey, Proved)> {
        let (charts, images): (Vec<&Intent>, Vec<_>) = updates.iter().partition(|intent| intent.chart().is_some());
        let (checked, mut standing): (Vec<&Intent>, Vec<_>) = images.iter().partition(|image| self.has_to_check(image));
        let alone: Vec<_> =
            checked.iter().map(|image| self.prove_image(planner, image, with_group(image, updates), updates)).collect();
        let mut proofs: Vec<_> = checked.into_iter().zip(join_all(alone).await).collect();
        standing.extend(proofs.iter().filter(|(_, proved)| proved.is_ok()).map(|(image, _)| *image));
        for chart in charts.into_iter().filter(|chart| self.has_to_check(chart)) {
            let mut together = joined(&standing, &with_group(chart, updates));
            // An image that the old chart refuses may be what the new one is made for.
            let mut rescued = Vec::new();
            for (position, (image, _)) in
                proofs.iter().enumerate().filter(|(_, (image, proved))| proved.is_err() && image.chart().is_none())
            {
                let with_it = joined(&together, &with_group(image, updates));
                if let Ok(passed @ Passed { is_rendered: true, .. }) =
                    self.prove_image(planner, image, with_it.clone(), updates).await
                {
                    together = with_it;
                    rescued.push((position, passed));
                }
            }
            let proved = self.prove_chart(planner, chart, &together).await;
            if proved.is_ok() {
                standing = together;
                for (position, passed) in rescued {
                    proofs[position].1 = Ok(passed);
                }
            }
            proofs.push((chart, proved));
        }
        proofs.into_iter().map(|(intent, proved)| (intent.subject().key(), proved)).collect()
    }

    /// `updates` are all of the Application's in this lane.
    async fn prove_image(
        &self,
        planner: &AppPlanner,
        intent: &Intent,
        together: Vec<&Intent>,
        updates: &[&Intent],
    ) -> Proved {
        let passed = match self.mode {
            Prove::Never => Passed::default(),
            Prove::Auto | Prove::Always => self.render_image(planner, intent, &together, updates).await?,
        };
        match doubt(intent) {
            Some(doubt) if !passed.is_rendered => {
                let why = passed.warnings.first().map_or("no render proves the write", |warning| &warning.cause);
                Err(Problem { cause: format!("{}; {why}", doubt.cause).into(), ..doubt.clone() })
            }
            _ => Ok(passed),
        }
    }

    async fn render_image(
        &self,
        planner: &AppPlanner,
        intent: &Intent,
        together: &[&Intent],
        updates: &[&Intent],
    ) -> Proved {
        let source = intent.binding().map_or(0, |binding| binding.source);
        let trial = Trial { locator: &planner.locator, intent, source, together };
        let (before, after) = match tokio::join!(self.render(trial, false), self.render(trial, true)) {
            (Ok(before), Ok(after)) => (before, after),
            (Err(why), _) | (_, Err(why)) => return self.not_rendered(why),
        };
        let siblings: Vec<_> = updates.iter().copied().filter(|other| !is_same(intent, other)).collect();
        self.by_verdict(planner, intent, verdict(intent, &siblings, after.after(before.result)), after.caveats).await
    }

    /// Another lane's updates land before or after this one, so the chart must render with and without them.
    async fn prove_chart(&self, planner: &AppPlanner, intent: &Intent, together: &[&Intent]) -> Proved {
        let mut sets = vec![together.to_vec()];
        if !intent.elsewhere().is_empty() {
            sets.push(together.iter().copied().chain(intent.elsewhere()).collect());
        }
        let mut all = Passed { is_rendered: true, warnings: Vec::new() };
        for together in &sets {
            for &source in intent.chart().map_or(&[][..], |chart| &chart.sources) {
                let passed =
                    self.render_chart(planner, Trial { locator: &planner.locator, intent, source, together }).await?;
                all.is_rendered &= passed.is_rendered;
                all.warnings.extend(passed.warnings);
            }
        }
        Ok(all)
    }

    async fn render_chart(&self, planner: &AppPlanner, trial: Trial<'_>) -> Proved {
        let after = match self.render(trial, true).await {
            Ok(after) => after,
            Err(why) => return self.not_rendered(why),
        };
        // The old version tells only whether a failure is new, and which tags took effect.
        let needs_before = after.result.is_err() || !after.set_tags.is_empty();
        let before = if needs_before { self.render(trial, false).await.map(Some) } else { Ok(None) };
        let (before, old_tags) = match before {
            Ok(Some(before)) => (before.result, before.set_tags),
            Err(NoJob::Halt(Halt::Failed(problem))) => return Err(problem),
            // Where the old version is gone from its repository, the new one must render by itself.
            Ok(None) | Err(_) => (Ok(Arc::default()), Vec::new()),
        };
        let verdict = chart_verdict(trial.intent, trial.together, after.after(before), [&old_tags, &after.set_tags]);
        self.by_verdict(planner, trial.intent, verdict, after.caveats).await
    }

    async fn render(&self, trial: Trial<'_>, is_edited: bool) -> Result<Render, NoJob> {
        let render = Box::pin(self.sources.render(trial, is_edited)).await?;
        if let (Prove::Always, Err(RenderFailure::MissingTool(tool))) = (self.mode, &render.result) {
            *lock(&self.missing_tool) = Some(*tool);
        }
        Ok(render)
    }

    fn not_rendered(&self, why: NoJob) -> Proved {
        match why {
            NoJob::Halt(Halt::Failed(problem)) => Err(problem),
            NoJob::PlainManifests | NoJob::Halt(Halt::Needs(_)) => Ok(Passed::default()),
            // Its result says `unchecked` already.
            NoJob::Plugin if self.mode == Prove::Auto => Ok(Passed::default()),
            NoJob::Plugin => self.unproved("a plugin renders it"),
            NoJob::Impossible(why) => self.unproved(&why),
        }
    }

    async fn by_verdict(
        &self,
        planner: &AppPlanner,
        intent: &Intent,
        verdict: Verdict,
        caveats: Vec<String>,
    ) -> Proved {
        let changed = match verdict {
            Verdict::Refused(problem) => return Err(problem),
            Verdict::Unproved(why) => return self.unproved(&why),
            Verdict::Proved(changed) => changed,
        };
        let mut warnings: Vec<_> =
            caveats.into_iter().map(|caveat| Code::Unproved.problem(caveat, "the rest was rendered")).collect();
        for changed in changed {
            let digest = planner.chooser.digest(intent, &changed.image, &changed.version).await;
            warnings.extend(changed.confirm(intent, &digest)?);
        }
        Ok(Passed { is_rendered: true, warnings })
    }

    fn unproved(&self, why: &str) -> Proved {
        let cause = format!("the write is not proved by rendering: {why}");
        if self.mode == Prove::Always {
            return Err(Code::Unproved.problem(cause, "mend that, or use `--prove auto` to go by the layers"));
        }
        let warning = Code::Unproved.problem(cause, "it goes by the layers that were read");
        Ok(Passed { is_rendered: false, warnings: vec![warning] })
    }
}

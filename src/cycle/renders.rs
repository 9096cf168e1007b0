//! Renders a source before and after some updates, fetching the snapshots and charts that this takes.

use std::sync::Arc;

use super::locator::{Locator, supplied};
use crate::argocd::AppBackend;
use crate::decide::Intent;
use crate::judge::{ProofContext, ProofJob, Renders, proof_job};
use crate::locate::SetTag;
use crate::model::{RenderSettings, Tool};
use crate::net::Memo;
use crate::render::{RenderResult, Renderer};
use crate::runtime::compute;
use crate::source::{Halt, NoJob, SnapshotAddress};

pub(super) struct SourceRenderer {
    renderer: Arc<Renderer>,
    backend: AppBackend,
    /// By destination cluster.
    settings: Memo<Box<str>, Arc<RenderSettings>>,
}

/// One source of an update, and the updates that are proved with it, itself included.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub locator: &'a Locator,
    pub intent: &'a Intent,
    pub source: usize,
    pub together: &'a [&'a Intent],
}

pub(super) struct Render {
    pub result: RenderResult,
    pub set_tags: Vec<SetTag>,
    /// How it differs from what Argo CD does.
    pub caveats: Vec<String>,
    tool: Tool,
    is_cluster_guessed: bool,
    is_version_guessed: bool,
    may_read_capabilities: bool,
}

impl Render {
    /// This one is of the edited source.
    pub(super) fn after(&self, before: RenderResult) -> Renders {
        let Self { tool, is_cluster_guessed, is_version_guessed, may_read_capabilities, .. } = *self;
        Renders {
            tool,
            before,
            after: self.result.clone(),
            is_cluster_guessed,
            is_version_guessed,
            may_read_capabilities,
        }
    }
}

impl SourceRenderer {
    pub(super) fn new(renderer: Arc<Renderer>, backend: AppBackend) -> Self {
        Self { renderer, backend, settings: Memo::default() }
    }

    pub(super) async fn render(&self, trial: Trial<'_>, is_edited: bool) -> Result<Render, NoJob> {
        let Trial { locator, intent, source, together } = trial;
        let (Ok(app), Some(rule)) = (&intent.subject().tracked.app, intent.rule()) else {
            return Err(NoJob::PlainManifests);
        };
        let read_settings = || async { Arc::new(self.backend.render_settings(&app.destination_cluster).await) };
        let settings = self.settings.get(app.destination_cluster.clone(), read_settings).await;
        let mut snapshots = Vec::new();
        loop {
            let turn = self.renderer.wait_to_make_jobs().await;
            let job = compute(|| {
                let supply = |wanted: &SnapshotAddress| supplied(&snapshots, wanted).cloned();
                let argocd_namespace = &locator.access.trust.argocd_namespace;
                let context =
                    ProofContext { argocd_namespace, parents: &locator.parents, settings: &settings, supply: &supply };
                proof_job(intent, source, together, is_edited, &context)
            });
            match job.await {
                Ok(ProofJob { source, set_tags }) => {
                    let result = self.renderer.render(&source.job).await;
                    return Ok(Render {
                        may_read_capabilities: result.is_err() && source.job.may_read_capabilities(),
                        result,
                        set_tags,
                        caveats: source.caveats,
                        tool: source.job.tool,
                        is_cluster_guessed: source.is_cluster_guessed,
                        is_version_guessed: source.is_version_guessed,
                    });
                }
                Err(NoJob::Halt(Halt::Needs(address))) => {
                    drop(turn);
                    let fetched = Box::pin(locator.fetch(app, rule, &address)).await;
                    snapshots.push((address, fetched));
                }
                Err(other) => return Err(other),
            }
        }
    }
}

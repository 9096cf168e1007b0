//! One live Application under the method `argocd`: its own spec is what gets written.

use jiff::Timestamp;

use super::attempt::{Attempt, WriteError};
use super::planner::Planner;
use super::receipt::Receipt;
use super::retry::Destination;
use super::writer::Writer;
use crate::argocd::Manifest;
use crate::decide::Intent;
use crate::judge::{Agreed, Approved, ManifestText, WriteGuard};
use crate::model::Application;
use crate::yaml::KeyPath;

pub(super) struct Spec<'a> {
    pub writer: &'a Writer,
}

impl Destination for Spec<'_> {
    async fn send(&self, _: &dyn Planner, agreed: Agreed) -> Vec<Attempt> {
        vec![self.patch(agreed).await]
    }

    fn contention(&self) -> String {
        "the Application changed while it was being planned".to_owned()
    }
}

impl Spec<'_> {
    async fn patch(&self, agreed: Agreed) -> Attempt {
        let Some(update) = agreed.intents().iter().find(|intent| intent.is_update()) else {
            return Attempt::nothing_to_write(agreed.into_intents());
        };
        let (tracked, guard) = (update.subject().tracked.clone(), agreed.guard().clone());
        let app = match &tracked.app {
            Ok(app) => app,
            Err(problem) => return Attempt::stopped(agreed.into_intents(), problem.clone()),
        };
        let has_marks =
            agreed.intents().iter().filter_map(Intent::binding).any(|binding| !binding.mark_edits.is_empty());
        let manifest = Manifest::of(app, has_marks);
        let text =
            ManifestText { name: &manifest.name, text: &manifest.text, document: 0, prefix: &KeyPath::default() };
        let approved = agreed.approve_manifest(&text, self.writer.with_diffs);
        let saved = self.save(app, &manifest, &approved, &guard).await;
        let (intents, edits) = approved.into_parts();
        if let Err(error) = saved {
            return Attempt::stopped(intents, error);
        }
        let (updates, rest): (Vec<_>, _) = intents.into_iter().partition(Intent::is_update);
        let receipts =
            updates.into_iter().zip(edits).map(|(intent, edit)| Receipt { diff: edit.diff, ..Receipt::new(intent) });
        Attempt { receipts: receipts.collect(), rest, error: None }
    }

    async fn save(
        &self,
        app: &Application,
        manifest: &Manifest,
        approved: &Approved<Option<String>>,
        guard: &WriteGuard,
    ) -> Result<(), WriteError> {
        let (writer, backoff) = (self.writer, &self.writer.state.backoff);
        let Some(text) = approved.text() else { return Ok(()) };
        if writer.dry_run {
            return Ok(());
        }
        let updates = || approved.intents().iter().filter(|intent| intent.is_update());
        // Noted first: the watch may show the patch before its answer has come.
        if writer.repeats {
            let sources_after = Manifest::fingerprint_after(app, text);
            updates().for_each(|intent| backoff.patched(intent, sources_after));
        }
        let is_wanted = || guard.allows(Timestamp::now());
        let Err(error) = writer.state.backend.save(app, manifest, text, &is_wanted).await else {
            return Ok(());
        };
        updates().for_each(|intent| backoff.clear(intent));
        Err(error.into())
    }
}

//! One manifest file under `--file` and the method `argocd`: all of its Applications are edited in one pass.

use std::sync::Arc;

use jiff::Timestamp;

use super::attempt::{Attempt, WriteError};
use super::planner::Planner;
use super::receipt::{Location, Receipt};
use super::retry::{Destination, MAX_RACES};
use super::writer::Writer;
use crate::argocd::Files;
use crate::decide::Intent;
use crate::judge::Agreed;
use crate::runtime::compute;

pub(super) struct ManifestFile<'a> {
    pub writer: &'a Writer,
    pub files: &'a Files,
}

impl Destination for ManifestFile<'_> {
    async fn send(&self, _: &dyn Planner, agreed: Agreed) -> Vec<Attempt> {
        vec![self.edit(agreed).await]
    }

    fn contention(&self) -> String {
        format!("its manifest changed {} times while the edit was being prepared", MAX_RACES + 1)
    }
}

impl ManifestFile<'_> {
    async fn edit(&self, agreed: Agreed) -> Attempt {
        let updates = || agreed.intents().iter().filter(|intent| intent.is_update());
        let Some(tracked) = updates().next().map(|first| first.subject().tracked.clone()) else {
            return Attempt::nothing_to_write(agreed.into_intents());
        };
        let (Some(origin), Some(in_file)) = (&tracked.origin, tracked.in_file()) else {
            return Attempt::nothing_to_write(agreed.into_intents());
        };
        let (name, file) = (&in_file.name, &in_file.file);
        if let Err(problem) = Files::check_is_editable(&origin.file) {
            return Attempt::stopped(agreed.into_intents(), problem);
        }
        // The file may have been read again while its Applications were being planned again.
        let is_of_this_text =
            |intent: &Intent| intent.subject().tracked.in_file().is_some_and(|own| Arc::ptr_eq(&own.file, file));
        if !updates().all(is_of_this_text) {
            return Attempt::stopped(agreed.into_intents(), WriteError::Moved);
        }
        let guard = agreed.guard().clone();
        let approved = compute(|| agreed.approve_manifest_file(name, file, self.writer.with_diffs)).await;
        if !self.writer.dry_run
            && let Some(text) = approved.text()
            && let Err(error) =
                self.files.replace(&origin.file, file.text(), text, &|| guard.allows(Timestamp::now())).await
        {
            return Attempt::stopped(approved.into_parts().0, error);
        }
        let (intents, edits) = approved.into_parts();
        let (updates, rest): (Vec<_>, _) = intents.into_iter().partition(Intent::is_update);
        let receipts = updates.into_iter().zip(edits).map(|(intent, edit)| Receipt {
            diff: edit.diff,
            location: Location::ManifestFile(name.clone()),
            ..Receipt::new(intent)
        });
        Attempt { receipts: receipts.collect(), rest, error: None }
    }
}

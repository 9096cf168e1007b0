//! Applications that begin to read or target a lane's files after it was judged.

use std::sync::Arc;

use super::index::PlaceIndex;
use super::live::LiveState;
use super::readers::WrittenFiles;
use crate::locate::Binding;
use crate::rules::Parents;
use crate::source::Checkout;

pub(super) struct Newcomers {
    /// The changes that the judgement took into account.
    pub known_changes: usize,
    pub branch: Checkout,
    pub written: Vec<Arc<Binding>>,
    pub argocd_namespace: Arc<str>,
    pub parents: Arc<Parents>,
}

impl Newcomers {
    pub(super) fn has_any(&self, live: &dyn LiveState) -> bool {
        let changed =
            PlaceIndex::new(&live.changes_after(self.known_changes), &self.argocd_namespace, self.parents.clone());
        if !changed.has_members(self.branch.url.id()) {
            return false;
        }
        let files = WrittenFiles::of(self.written.iter().map(Arc::as_ref));
        let (readers, other_writers) = changed.look_up(&files, &self.branch, None);
        readers.all().next().is_some() || !other_writers.is_empty()
    }
}

//! What the commits of a branch, or an Application's own record, say of a subject's earlier versions.

use std::cmp::Ordering;

use jiff::Timestamp;

use super::marking::{covers, in_comments, mark_for};
use crate::locate::Binding;
use crate::model::Version;
use crate::select::Policy;

/// A subject after some commit.
#[derive(Debug, Clone, Default)]
pub struct PastState {
    /// `None` if no file gave one.
    pub version: Option<Version>,
    pub skipped: Vec<Version>,
}

/// A commit that changed the subject's files, or a patch.
#[derive(Debug, Clone)]
pub struct PastChange {
    pub before: PastState,
    pub after: PastState,
    pub at: Timestamp,
    pub maker: Maker,
    /// Among the branch's last commits, from the newest. `None` for a patch.
    pub position: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Maker {
    /// tagwright wrote it as an update.
    Update,
    Revert,
    /// A person, or a rollback.
    Other,
}

impl PastState {
    pub fn of(binding: Option<&Binding>) -> Self {
        let version = binding
            .filter(|binding| !binding.current_is_live && !binding.current.is_empty())
            .map(|binding| binding.current.clone());
        Self { version, skipped: binding.into_iter().flat_map(in_comments).cloned().collect() }
    }
}

impl PastChange {
    /// Whether the version that it took out has a mark afterwards, as after a rollback.
    pub fn marks_what_it_replaced(&self) -> bool {
        self.before.version.as_ref().is_some_and(|out| self.after.skipped.iter().any(|mark| covers(mark, out)))
    }

    pub fn moves_version(&self) -> bool {
        self.before.version != self.after.version
    }
}

/// What reverts have taken out, as marks. One that has had a mark since, or has been put back, no longer counts.
/// `changes` are newest first.
pub fn reverted(changes: &[PastChange], policy: &Policy) -> Vec<Version> {
    let (mut found, mut settled) = (Vec::new(), Vec::<&Version>::new());
    for change in changes {
        settled.extend(&change.after.skipped);
        if let (Maker::Revert, true, Some(out)) = (change.maker, change.moves_version(), &change.before.version) {
            let kept = change.after.version.clone().unwrap_or_default();
            let is_older = policy.order(&kept, out) != Some(Ordering::Greater);
            if is_older && !settled.iter().any(|mark| covers(mark, out)) {
                found.push(mark_for(out, &kept));
            }
        }
        settled.extend(&change.after.version);
    }
    found
}

/// The change that brought `current`, and the version before it. One that went back is passed over, since to undo it
/// would bring back what was taken out.
pub fn last_step<'a>(
    changes: &'a [PastChange],
    current: &Version,
    skipped: &[Version],
    policy: &Policy,
) -> Option<(&'a PastChange, Option<&'a Version>)> {
    let went_back = |change: &PastChange| {
        let is_out = |out: &Version| skipped.iter().any(|mark| covers(mark, out)) || change.marks_what_it_replaced();
        let is_later = |out: &Version| policy.order(out, current) == Some(Ordering::Greater);
        change.maker == Maker::Revert || change.before.version.as_ref().is_some_and(|out| is_out(out) || is_later(out))
    };
    let brought_it = |change: &&PastChange| change.moves_version() && change.after.version.as_ref() == Some(current);
    changes
        .iter()
        .filter(brought_it)
        .find(|change| !went_back(change))
        .map(|change| (change, change.before.version.as_ref()))
}

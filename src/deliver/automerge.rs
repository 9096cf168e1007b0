//! `pull-request-automerge`: whether a host is to merge a pull request by itself, and what it has been told.

use jiff::Timestamp;

use crate::decide::Intent;
use crate::forge::{Api, Pull};
use crate::judge::WriteGuard;
use crate::model::{Problem, RepoId};
use crate::runtime::Cache;

const MAX_PULLS: usize = 20_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Merge {
    /// No rule of the Application has the setting, so a request is a person's, and stays.
    NotOurs,
    Wanted,
    NotWanted,
}

impl Merge {
    /// `has_undecided`: the pull request also proposes something that is held, or has failed.
    pub(super) fn of(intents: &[Intent], has_undecided: bool) -> Self {
        let mut rules = intents.iter().take(1).flat_map(|intent| intent.subject().tracked.valid_rules());
        if rules.all(|rule| rule.automerge.is_none()) {
            return Self::NotOurs;
        }
        let is_small = |intent: &Intent| {
            intent.rule().and_then(|rule| rule.automerge).is_some_and(|level| level.covers(intent.from(), intent.to()))
        };
        let mut changes = intents.iter().filter(|intent| intent.has_new_version()).peekable();
        if !has_undecided && changes.peek().is_some() && changes.all(is_small) { Self::Wanted } else { Self::NotWanted }
    }
}

/// For each pull request, what was last wanted of it and at which commit. It spares idle cycles their requests.
pub(super) struct MergeRequests(Cache<(RepoId, u64), (Merge, Option<String>)>);

impl Default for MergeRequests {
    fn default() -> Self {
        Self(Cache::new(MAX_PULLS))
    }
}

/// One pull request on its host.
pub(super) struct Merger<'a> {
    pub known: &'a MergeRequests,
    pub api: &'a Api,
    pub repository: &'a RepoId,
    pub pull: &'a Pull,
}

impl Merger<'_> {
    fn key(&self) -> (RepoId, u64) {
        (self.repository.clone(), self.pull.number)
    }

    /// Whether this process has asked for the merge, and not taken that back.
    pub(super) fn has_asked(&self) -> bool {
        self.known.0.get(&self.key()).is_some_and(|(merge, _)| merge == Merge::Wanted)
    }

    pub(super) fn is_settled(&self, merge: Merge) -> bool {
        merge == Merge::NotOurs || self.known.0.get(&self.key()) == Some((merge, self.pull.head_commit.clone()))
    }

    pub(super) fn note(&self, merge: Merge, tip: Option<&str>) {
        self.known.0.insert(self.key(), (merge, tip.map(str::to_owned)));
    }

    /// `tip` is the commit that was judged.
    pub(super) async fn tell(&self, merge: Merge, tip: Option<&str>, guard: &WriteGuard) -> Result<(), Problem> {
        let is_wanted = || guard.allows(Timestamp::now());
        match (merge, tip) {
            (Merge::Wanted, Some(tip)) if is_wanted() => self.api.request_merge(self.pull, tip, &is_wanted).await?,
            (Merge::NotWanted, _) => self.api.cancel_merge(self.pull).await?,
            _ => return Ok(()),
        }
        self.note(merge, tip);
        Ok(())
    }
}

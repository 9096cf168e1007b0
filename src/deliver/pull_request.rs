//! One pull request for each Application and base: opened, updated in place, and closed when it is obsolete.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::attempt::{Attempt, WriteError};
use super::automerge::{Merge, Merger};
use super::commits::Descriptions;
use super::labels;
use super::message::Part;
use super::proposal::{self, Proposed};
use super::side_branch::{EarlierEdits, SideBranchWriter};
use super::writer::Writer;
use crate::credentials::{Fingerprint, GitAccess};
use crate::decide::{Action, Intent};
use crate::forge::{Api, Pull};
use crate::judge::{Agreed, WriteGuard};
use crate::model::{Change, Code, ForgeKind, Problem, ProblemKind};
use crate::rules::SubjectKey;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Listing {
    Open,
    /// Of one branch or, where the host cannot tell them apart, of all.
    Closed(Option<String>),
}

/// What one lane has asked its host. Lanes of one base take turns, so this is not overtaken by our own changes.
#[derive(Default)]
pub(super) struct Listings(HashMap<(Fingerprint, ForgeKind, Listing), Pulls>);

type Pulls = Result<Arc<[Pull]>, Problem>;

/// For the pull requests from one head to one base.
pub(super) struct PullRequestClient<'a> {
    pub writer: &'a Writer,
    pub listings: &'a mut Listings,
    pub api: Api,
    pub access: &'a GitAccess,
    pub forge: ForgeKind,
    pub labels: &'a [String],
    pub base: &'a str,
    pub head: &'a str,
}

fn proposed(intent: &Intent) -> Option<Proposed> {
    if intent.is_update() { intent.change().as_ref().map(Proposed::of) } else { None }
}

fn is_among(intent: &Intent, proposals: &[Proposed]) -> bool {
    intent.change().is_some_and(|change| proposals.contains(&Proposed::of(&change)))
}

/// A person's commit on the branch is a change of no known size.
async fn merge_on_branch(merge: Merge, side: &SideBranchWriter<'_>, intents: &[Intent]) -> Result<Merge, Problem> {
    if merge == Merge::Wanted && side.read().await?.is_some_and(|branch| !side.is_only_for(&branch, intents)) {
        return Ok(Merge::NotWanted);
    }
    Ok(merge)
}

impl PullRequestClient<'_> {
    async fn list(&mut self, listing: Listing) -> Result<Vec<Pull>, Problem> {
        let key = (self.access.fingerprint, self.forge, listing);
        if !self.listings.0.contains_key(&key) {
            let listed = match key.2 {
                Listing::Open => self.api.open(self.base).await,
                Listing::Closed(_) => self.api.closed(self.base, self.head).await,
            };
            self.listings.0.insert(key.clone(), listed.map(Arc::from));
        }
        Ok(self.listings.0[&key].clone()?.iter().filter(|pull| pull.head == self.head).cloned().collect())
    }

    async fn closed(&mut self) -> Result<Vec<Pull>, Problem> {
        let head = if self.api.lists_all_closed() { None } else { Some(self.head.to_owned()) };
        self.list(Listing::Closed(head)).await
    }

    /// The updates whose version was closed unmerged, each with that pull request. One that a person has opened again stands.
    pub(super) async fn declined(&mut self, intents: &[&Intent]) -> Result<Vec<(SubjectKey, String)>, Problem> {
        let open: Vec<_> =
            self.list(Listing::Open).await?.iter().flat_map(|pull| Proposed::all_in(&pull.body)).collect();
        let mut declined = Vec::new();
        for intent in intents {
            let Some(wanted) = proposed(intent) else { continue };
            let is_it = |other: &Proposed| other.image == wanted.image && other.to == wanted.to;
            if open.iter().any(is_it) {
                continue;
            }
            let key = (self.access.url.id().clone(), [self.head.to_owned(), wanted.image.clone(), wanted.to.clone()]);
            let mut url = self.writer.state.declined.get(&key);
            if url.is_none() {
                let declines_it = |pull: &Pull| !pull.is_merged && Proposed::all_in(&pull.body).iter().any(is_it);
                url = self.closed().await?.into_iter().find(declines_it).map(|pull| pull.url);
            }
            if let Some(url) = url {
                self.writer.state.declined.insert(key, url.clone());
                declined.push((intent.subject().key(), url));
            }
        }
        Ok(declined)
    }

    /// Brings the branch and the pull request in line with one Application's intents. Gives the pull request's address.
    pub(super) async fn update(&mut self, side: &SideBranchWriter<'_>, agreed: Agreed) -> (Attempt, Option<String>) {
        let open = match self.list(Listing::Open).await {
            Ok(mut open) => open.pop(),
            Err(problem) => return (Attempt::stopped(agreed.into_intents(), problem), None),
        };
        let in_open = open.iter().flat_map(|pull| Proposed::all_in(&pull.body));
        let (undecided, mut in_open): (Vec<_>, Vec<_>) =
            in_open.partition(|proposed| is_undecided(proposed, agreed.intents()));
        let mut wanted: Vec<_> = agreed.intents().iter().filter_map(proposed).collect();
        in_open.sort();
        wanted.sort();
        let merge = match Merge::of(agreed.intents(), !undecided.is_empty()) {
            _ if self.writer.dry_run => Merge::NotOurs,
            // The setting has been removed since.
            Merge::NotOurs if open.as_ref().is_some_and(|pull| self.merger(pull).has_asked()) => Merge::NotWanted,
            merge => merge,
        };
        match &open {
            Some(pull) if wanted.is_empty() && undecided.is_empty() => {
                let error = match self.keep_merge(side, pull, merge, &agreed).await {
                    Ok(()) => self.withdraw(side, pull, &agreed).await.err(),
                    Err(problem) => Some(problem.into()),
                };
                return (Attempt { error, ..Attempt::nothing_to_write(agreed.into_intents()) }, None);
            }
            Some(pull) if wanted.is_empty() || wanted == in_open => {
                let (guard, told) = (agreed.guard().clone(), self.keep_merge(side, pull, merge, &agreed).await);
                let intents = agreed.into_intents().into_iter().map(Intent::awaiting_merge);
                let mut attempt = Attempt::nothing_to_write(intents.collect());
                if !wanted.is_empty() && !self.writer.dry_run {
                    attempt = self.label(attempt, pull, &guard).await;
                }
                if let Err(warning) = told {
                    attempt = attempt.with_warning(warning);
                }
                return (attempt, Some(pull.url.clone()));
            }
            None if wanted.is_empty() => return (Attempt::nothing_to_write(agreed.into_intents()), None),
            _ => {}
        }
        let earlier = match self.was_merged(side, open.as_ref()).await {
            Ok(true) => EarlierEdits::Merged,
            Ok(false) if undecided.is_empty() => EarlierEdits::Replace,
            Ok(false) => EarlierEdits::Keep,
            Err(problem) => return (Attempt::stopped(agreed.into_intents(), problem), None),
        };
        let merge = match self.merge_before_push(side, open.as_ref(), merge, earlier, &agreed).await {
            Ok(merge) => merge,
            Err(problem) => return (Attempt::stopped(agreed.into_intents(), problem), None),
        };
        let descriptions = Descriptions::for_pull_request(self.writer, side.planner, agreed.intents()).await;
        let guard = agreed.guard().clone();
        let attempt = side.update(agreed, earlier, &descriptions).await;
        if attempt.error.is_some() || self.writer.dry_run {
            return (attempt, None);
        }
        if attempt.receipts.is_empty()
            && open.is_some()
            && attempt.rest.iter().filter(|intent| intent.has_new_version()).any(|intent| !is_among(intent, &in_open))
            && let Err(error) = side.check_is_current(&[]).await
        {
            return (Attempt::stopped(attempt.rest, error), None);
        }
        let pushed = attempt.receipts.iter().rev().find_map(|receipt| receipt.commit.clone());
        let (mut attempt, pull) = self.propose(attempt, open, &undecided, &descriptions, &guard).await;
        if let Some(pull) = &pull {
            let (merger, tip) = (self.merger(pull), pushed.or(pull.head_commit.clone()));
            if merge == Merge::NotWanted {
                // Any request was taken back before the push.
                merger.note(merge, tip.as_deref());
            } else if let Err(warning) = merger.tell(merge, tip.as_deref(), &guard).await {
                attempt = attempt.with_warning(warning);
            }
        }
        (attempt, pull.map(|pull| pull.url))
    }

    fn merger<'m>(&'m self, pull: &'m Pull) -> Merger<'m> {
        Merger { known: &self.writer.state.merge_requests, api: &self.api, repository: self.access.url.id(), pull }
    }

    /// For a pull request that gets no push.
    async fn keep_merge(
        &self,
        side: &SideBranchWriter<'_>,
        pull: &Pull,
        merge: Merge,
        agreed: &Agreed,
    ) -> Result<(), Problem> {
        let (merger, tip) = (self.merger(pull), pull.head_commit.as_deref());
        if merger.is_settled(merge) {
            return Ok(());
        }
        let on_branch = merge_on_branch(merge, side, agreed.intents()).await?;
        merger.tell(on_branch, tip, agreed.guard()).await?;
        if on_branch != merge {
            merger.note(merge, tip);
        }
        Ok(())
    }

    /// GitHub and Gitea keep a request across pushes, so it is taken back before one that it does not cover.
    async fn merge_before_push(
        &self,
        side: &SideBranchWriter<'_>,
        open: Option<&Pull>,
        merge: Merge,
        earlier: EarlierEdits,
        agreed: &Agreed,
    ) -> Result<Merge, Problem> {
        let merge = if earlier == EarlierEdits::Merged {
            merge
        } else {
            merge_on_branch(merge, side, agreed.intents()).await?
        };
        if let (Some(pull), Merge::NotWanted) = (open, merge) {
            self.merger(pull).tell(merge, None, agreed.guard()).await?;
        }
        Ok(merge)
    }

    /// Whether the branch is still there after its pull request was merged.
    async fn was_merged(&mut self, side: &SideBranchWriter<'_>, open: Option<&Pull>) -> Result<bool, Problem> {
        let tip = side.planner.git().tip(side.access, self.head).await?;
        if open.is_some() || tip.is_none() {
            return Ok(false);
        }
        Ok(self.closed().await?.iter().any(|pull| pull.is_merged && pull.head_commit == tip))
    }

    /// Opens or rewrites the pull request for what is now on the branch.
    async fn propose(
        &self,
        mut attempt: Attempt,
        open: Option<Pull>,
        undecided: &[Proposed],
        descriptions: &Descriptions,
        guard: &WriteGuard,
    ) -> (Attempt, Option<Pull>) {
        let pushed = attempt.receipts.iter().map(|receipt| &receipt.intent);
        let mut waiting: Vec<_> = pushed.chain(&attempt.rest).filter(|intent| intent.has_new_version()).collect();
        waiting.sort_by_cached_key(|intent| intent.subject().key());
        let Some(app) = waiting.first().map(|intent| &intent.subject().tracked.id) else { return (attempt, None) };
        let changes = waiting.iter().filter_map(|intent| descriptions.change(intent));
        let changes: Vec<Change> = changes.chain(undecided.iter().filter_map(Proposed::change)).collect();
        let message =
            self.writer.commits.template.message(&[Part { application: &app.name, changes: changes.clone() }], None);
        let (mut labelled, missing) = match &open {
            Some(pull) => labels::set_and_missing(&pull.body, self.labels),
            None => (Vec::new(), self.labels.to_vec()),
        };
        if self.api.proposes_with_labels() {
            labelled.extend_from_slice(&missing);
        }
        let text = proposal::text(app, &message, &changes, &labelled);
        let is_wanted = || guard.allows(Timestamp::now());
        let answer = match open {
            // A person's own choice on the branch differs from ours for good.
            Some(pull) if Proposed::all_in(&pull.body) == Proposed::all_in(&text.body) => Ok(pull),
            _ if !is_wanted() => Err(Code::Contended.unavailable("the pull request was called off")),
            open => match self.api.propose(open.as_ref(), [self.base, self.head], &text, &missing, &is_wanted).await {
                Ok(pull) => Ok(pull),
                Err(problem) => self.find_proposed(&text.body, &problem).await.ok_or(problem),
            },
        };
        match answer {
            Ok(pull) => (self.label(attempt, &pull, guard).await, Some(pull)),
            Err(problem) => {
                attempt.rest.extend(attempt.receipts.into_iter().map(|receipt| receipt.intent));
                (Attempt::stopped(attempt.rest, problem), None)
            }
        }
    }

    /// The answer may have been lost, or another run may have opened the same pull request first.
    async fn find_proposed(&self, body: &str, failure: &Problem) -> Option<Pull> {
        if failure.kind == ProblemKind::Denied || failure.code == Code::Contended {
            return None;
        }
        let is_it = |pull: &Pull| pull.head == self.head && Proposed::all_in(&pull.body) == Proposed::all_in(body);
        self.api.open(self.base).await.ok()?.into_iter().find(is_it)
    }

    /// Labels that cannot be set are a warning.
    async fn label(&self, attempt: Attempt, pull: &Pull, guard: &WriteGuard) -> Attempt {
        let is_wanted = || guard.allows(Timestamp::now());
        match self.writer.state.labeller.add_missing(&self.api, pull, self.labels, &is_wanted).await {
            Ok(()) => attempt,
            Err(warning) => attempt.with_warning(warning),
        }
    }

    /// One that holds anything else than our edits is left to its people.
    async fn withdraw(&self, side: &SideBranchWriter<'_>, pull: &Pull, agreed: &Agreed) -> Result<(), WriteError> {
        let Some(branch) = side.read().await? else { return Ok(()) };
        let is_as_listed = pull.head_commit.as_deref().is_none_or(|tip| tip == branch.snapshot.commit());
        if !is_as_listed || !side.is_only_for(&branch, agreed.intents()) {
            return Ok(());
        }
        if self.writer.dry_run || !agreed.guard().allows(Timestamp::now()) {
            return Ok(());
        }
        side.check_is_current(agreed.intents()).await?;
        self.api.close(pull, &proposal::withdrawn(&pull.body), &|| agreed.guard().allows(Timestamp::now())).await?;
        if let Some(intent) = agreed.intents().first() {
            tracing::info!(
                "{}: closed {}, since there is nothing left to update",
                intent.subject().tracked.id,
                pull.url
            );
        }
        side.delete(&branch, agreed.guard()).await
    }
}

/// Whether its image or chart is still listed, but has failed or is on hold, so that what was proposed for it stays as it is.
fn is_undecided(proposed: &Proposed, intents: &[Intent]) -> bool {
    let Some(Change { name, .. }) = proposed.change() else { return false };
    let mut entries = intents.iter().take(1).flat_map(|intent| intent.subject().tracked.entries());
    let is_about_it = |intent: &&Intent| intent.subject().entry().is_some_and(|entry| entry.names(&name));
    let mut own = intents.iter().filter(is_about_it).peekable();
    let stays = |intent: &Intent| match intent.code() {
        Code::RolledBack | Code::TooYoung | Code::Unsigned | Code::UnknownAge | Code::Declined => false,
        _ => matches!(intent.action(), Action::Hold | Action::Fail),
    };
    entries.any(|entry| entry.covers(&name)) && (own.peek().is_none() || own.any(stays))
}

//! One pull request for each Application and base: opened, updated in place, and closed when it is obsolete.

use std::collections::HashMap;
use std::sync::Arc;

use quick_cache::sync::Cache;

use super::case::Case;
use super::engine::Cycle;
use super::message::Part;
use super::proposal::{self, Proposed};
use super::side::{Destination, Earlier};
use crate::credentials::{Fingerprint, GitAccess};
use crate::forge::{Api, Pull};
use crate::git::PushError;
use crate::model::{Code, ForgeKind, Outcome, Problem, RepoId};

/// For a repository, branch, image and version, the pull request in which it was declined.
/// It is only a cache, which saves an idle cycle from asking again.
pub(super) type Declined = Cache<(RepoId, [String; 3]), String>;

type Listing = Result<Arc<[Pull]>, Problem>;

/// What one lane has asked its host. Lanes of one base take turns, so this is not overtaken by our own changes.
#[derive(Default)]
pub(super) struct Listings(HashMap<(Fingerprint, ForgeKind, Option<String>), Listing>);

/// One Application's place on its host.
pub(super) struct PullRequestClient<'a> {
    pub listings: &'a mut Listings,
    pub api: Api,
    pub access: Arc<GitAccess>,
    pub forge: ForgeKind,
    pub base: &'a str,
    pub head: &'a str,
}

impl PullRequestClient<'_> {
    async fn find(&mut self, closed: bool) -> Result<Vec<Pull>, Problem> {
        let which = closed.then(|| if self.api.lists_all_closed() { String::new() } else { self.head.to_owned() });
        let key = (self.access.fingerprint, self.forge, which);
        if !self.listings.0.contains_key(&key) {
            let listed =
                if closed { self.api.closed(self.base, self.head).await } else { self.api.open(self.base).await };
            self.listings.0.insert(key.clone(), listed.map(Arc::from));
        }
        Ok(self.listings.0[&key].clone()?.iter().filter(|pull| pull.head == self.head).cloned().collect())
    }

    /// Holds the writes whose version was closed unmerged. One that a person has opened again stands.
    pub(super) async fn heed_declined(&mut self, cycle: &Cycle, cases: &mut [Case]) -> Result<(), Problem> {
        let open: Vec<_> = self.find(false).await?.iter().flat_map(|pull| Proposed::all_in(&pull.body)).collect();
        for case in cases {
            let Some(wanted) = case.change().as_ref().map(Proposed::of) else { continue };
            let is_it = |other: &Proposed| (&other.image, &other.to) == (&wanted.image, &wanted.to);
            if open.iter().any(is_it) {
                continue;
            }
            let key = (self.access.url.id().clone(), [self.head.to_owned(), wanted.image.clone(), wanted.to.clone()]);
            let mut url = cycle.engine.declined.get(&key);
            if url.is_none() {
                let mut closed = self.find(true).await?.into_iter();
                url = closed
                    .find(|pull| !pull.is_merged && Proposed::all_in(&pull.body).iter().any(is_it))
                    .map(|pull| pull.url);
            }
            if let Some(url) = url {
                let cause = format!("{} was proposed and closed unmerged", wanted.to);
                case.result.stop(
                    Outcome::Held,
                    &Code::Declined.problem(cause, format!("reopen {url}, or wait for a newer tag")),
                );
                case.result.pull_request = Some(url.clone());
                cycle.engine.declined.insert(key, url);
            }
        }
        Ok(())
    }

    /// Brings the branch and the pull request in line with `cases`, which are one Application's for this base.
    pub(super) async fn update(
        &mut self,
        to: &Destination<'_>,
        labels: &[String],
        cases: &mut [Case],
    ) -> Result<(), PushError> {
        let open = self.find(false).await.map_err(PushError::Failed)?.pop();
        let proposed = open.iter().flat_map(|pull| Proposed::all_in(&pull.body));
        let (undecided, mut proposed): (Vec<_>, Vec<_>) = proposed.partition(|proposed| is_undecided(proposed, cases));
        let mut wanted: Vec<_> = cases.iter().filter_map(Case::change).map(|change| Proposed::of(&change)).collect();
        proposed.sort();
        wanted.sort();
        match &open {
            Some(pull) if wanted.is_empty() && undecided.is_empty() => return self.withdraw(to, pull, cases).await,
            Some(pull) if wanted.is_empty() || wanted == proposed => {
                for case in cases.iter_mut().filter(|case| case.result.is_write()) {
                    case.wait_for_merge();
                    case.result.pull_request = Some(pull.url.clone());
                }
                return Ok(());
            }
            None if wanted.is_empty() => return Ok(()),
            _ => {}
        }
        let tip = to.git.tip(&to.access, self.head).await.map_err(PushError::Failed)?;
        let was_merged = |pull: &Pull| pull.is_merged && pull.head_commit == tip;
        let earlier = match &open {
            None if tip.is_some() && self.find(true).await.map_err(PushError::Failed)?.iter().any(was_merged) => {
                Earlier::Merged
            }
            _ if undecided.is_empty() => Earlier::Replace,
            _ => Earlier::Keep,
        };
        to.cycle.describe(cases, true).await;
        to.update(cases, earlier).await?;
        let waiting = |case: &&mut Case| case.result.outcome == Outcome::Pending;
        let mut waiting: Vec<_> = cases.iter_mut().filter(waiting).collect();
        let Some(app) = waiting.first().map(|case| case.tracked.id.clone()).filter(|_| !to.cycle.settings.dry_run)
        else {
            return Ok(());
        };
        let mut changes: Vec<_> = waiting.iter().filter_map(|case| case.difference()).collect();
        changes.extend(undecided.iter().filter_map(Proposed::change));
        let message =
            to.cycle.settings.template.message(&[Part { application: &app.name, changes: changes.clone() }], None);
        let text = proposal::text(&app, &message, &changes);
        let (pull, warning) = match open {
            // A person's own choice on the branch differs from ours for good.
            Some(pull) if Proposed::all_in(&pull.body) == Proposed::all_in(&text.body) => (pull, None),
            open => self
                .api
                .propose(open.as_ref(), [self.base, self.head], &text, labels)
                .await
                .map_err(PushError::Failed)?,
        };
        waiting[0].result.warnings.extend(warning);
        for case in waiting {
            case.result.pull_request = Some(pull.url.clone());
        }
        Ok(())
    }

    /// One that holds anything else than our edits is left to its people.
    async fn withdraw(&self, to: &Destination<'_>, pull: &Pull, cases: &[Case]) -> Result<(), PushError> {
        let side = to.read().await.map_err(PushError::Failed)?;
        let is_as_read =
            |side: &crate::git::Side| pull.head_commit.as_deref().is_none_or(|tip| tip == side.snapshot.commit());
        let Some(side) = side.filter(|side| is_as_read(side) && to.is_only_for(side, cases)) else { return Ok(()) };
        if to.cycle.settings.dry_run || !(to.consent)() {
            return Ok(());
        }
        self.api.close(pull, &proposal::withdrawn(&pull.body)).await.map_err(PushError::Failed)?;
        tracing::info!("{}: closed {}, since there is nothing left to update", cases[0].tracked.id, pull.url);
        to.delete(&side).await
    }
}

/// Whether its image is still listed, but has failed or is on hold, so that what was proposed for it stays as it is.
fn is_undecided(proposed: &Proposed, cases: &[Case]) -> bool {
    let is_listed = cases[0].tracked.images().iter().any(|listed| listed.spelled == proposed.image);
    let mut own = cases.iter().filter(|case| case.result.image.as_ref() == Some(&proposed.image)).peekable();
    let stays = |case: &Case| match case.result.code {
        Code::TooYoung | Code::Unsigned | Code::UnknownAge | Code::Declined => false,
        _ => matches!(case.result.outcome, Outcome::Held | Outcome::Failed),
    };
    is_listed && (own.peek().is_none() || own.any(stays))
}

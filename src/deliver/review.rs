//! The proposals to one base branch: side branches and pull requests. The base itself is not written.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::attempt::Attempt;
use super::commits::Descriptions;
use super::planner::Planner;
use super::pull_request::{Listings, PullRequestClient};
use super::receipt::{Location, Receipt, SideBranch};
use super::retry::Destination;
use super::side_branch::{EarlierEdits, SideBranchWriter};
use super::writer::Writer;
use crate::credentials::GitAccess;
use crate::decide::Intent;
use crate::judge::{Agreed, PlaceIndex};
use crate::model::{BranchId, Code, Problem, Purpose};
use crate::rules::{AppKey, Review, Rule, SubjectKey};

pub(super) struct Reviews<'a> {
    pub writer: &'a Writer,
    pub base: &'a BranchId,
}

/// The branch that takes one Application's changes, and how.
struct Head {
    name: String,
    access: Arc<GitAccess>,
    review: Review,
}

/// Equal for the images that share a branch: one Application's, unless they ask for different reviews.
type ReviewKey = (AppKey, Option<String>);

fn review_key(intent: &Intent) -> ReviewKey {
    let template = match intent.rule().and_then(Rule::review) {
        Some(Review::SideBranch(name)) => Some(name.text().to_owned()),
        _ => None,
    };
    (intent.subject().tracked.key(), template)
}

impl Destination for Reviews<'_> {
    async fn send(&self, planner: &dyn Planner, agreed: Agreed) -> Vec<Attempt> {
        let mut listings = Listings::default();
        let agreed = self.without_declined(planner, &mut listings, agreed).await;
        let (mut heads, mut head_of) = (BTreeMap::new(), HashMap::new());
        for (key, own) in by_review(agreed.intents()) {
            let found = self.head(planner, &own).await.map(|head| {
                let head = head?;
                let id = (head.name.clone(), head.access.fingerprint);
                heads.entry(id.clone()).or_insert(head);
                Some(id)
            });
            head_of.insert(key, found);
        }
        // Applications that share a head go out together. One that has none stands alone.
        let part_of = |intent: &Intent| {
            let key = review_key(intent);
            head_of.get(&key).cloned().and_then(Result::ok).flatten().ok_or(key)
        };
        let tracked = planner.tracked_branches(&self.base.repository);
        let mut attempts = Vec::new();
        for (part, agreed) in agreed.split(part_of) {
            attempts.push(match &part {
                Ok(id) => self.propose(planner, &mut listings, &heads[id], &tracked, agreed).await,
                Err(key) => match head_of.remove(key) {
                    Some(Err(problem)) => Attempt::stopped(agreed.into_intents(), problem),
                    _ => Attempt::nothing_to_write(agreed.into_intents()),
                },
            });
        }
        attempts
    }

    fn contention(&self) -> String {
        "its side branch kept moving while the push was being prepared".to_owned()
    }
}

fn by_review(intents: &[Intent]) -> BTreeMap<ReviewKey, Vec<&Intent>> {
    let mut reviews = BTreeMap::<_, Vec<_>>::new();
    for intent in intents {
        reviews.entry(review_key(intent)).or_default().push(intent);
    }
    reviews
}

impl Reviews<'_> {
    /// `None` if there is nothing to propose, and no pull request that might have to be closed.
    async fn head(&self, planner: &dyn Planner, own: &[&Intent]) -> Result<Option<Head>, Problem> {
        let changes: Vec<_> =
            own.iter().filter(|intent| intent.is_update()).filter_map(|intent| intent.change()).collect();
        let Some(first) = own.first() else { return Ok(None) };
        let Some(review) = first.rule().and_then(Rule::review) else { return Ok(None) };
        if changes.is_empty() && matches!(review, Review::SideBranch(_)) {
            return Ok(None);
        }
        let mut name = review.head(&first.subject().tracked.id, &self.base.name, &changes)?;
        // The next cycle would close a pull request on its own branch that proposes no update.
        if matches!(review, Review::PullRequest { .. })
            && own.iter().any(|intent| matches!(intent.purpose(), Purpose::Rollback | Purpose::Resume))
        {
            name += "-by-hand";
        }
        if name == self.base.name {
            let cause = format!("annotation `git-branch`: the side branch {name} is the base itself");
            return Err(Code::InvalidAnnotation.problem(cause, "name another, or only the base"));
        }
        let access = planner.write_access(first).await?;
        if changes.is_empty() && planner.git().tip(&access, &name).await?.is_none() {
            return Ok(None);
        }
        Ok(Some(Head { name, access, review: review.clone() }))
    }

    /// `None` for a plain side branch.
    fn client<'s>(
        &'s self,
        listings: &'s mut Listings,
        head: &'s Head,
    ) -> Result<Option<PullRequestClient<'s>>, Problem> {
        let Review::PullRequest { forge, labels } = &head.review else { return Ok(None) };
        let (writer, access) = (self.writer, &head.access);
        let api = writer.state.forges.api(*forge, access)?;
        Ok(Some(PullRequestClient {
            writer,
            listings,
            api,
            access,
            forge: *forge,
            labels,
            base: &self.base.name,
            head: &head.name,
        }))
    }

    /// Holds the updates whose version was closed unmerged, and with them their groups and those who share their places.
    async fn without_declined(&self, planner: &dyn Planner, listings: &mut Listings, agreed: Agreed) -> Agreed {
        let (mut declined, mut failures) = (HashMap::new(), HashMap::new());
        for (key, own) in by_review(agreed.intents()) {
            match self.declined(planner, listings, &own).await {
                Ok(found) => declined.extend(found),
                Err(problem) => drop(failures.insert(key, problem)),
            }
        }
        if declined.is_empty() && failures.is_empty() {
            return agreed;
        }
        agreed.revised(|intent| match (declined.get(&intent.subject().key()), failures.get(&review_key(&intent))) {
            (Some(url), _) => intent.declined(url),
            (None, Some(problem)) if intent.has_new_version() => intent.failed(problem),
            _ => intent,
        })
    }

    async fn declined(
        &self,
        planner: &dyn Planner,
        listings: &mut Listings,
        own: &[&Intent],
    ) -> Result<Vec<(SubjectKey, String)>, Problem> {
        if own.iter().any(|intent| intent.is_update())
            && let Some(head) = self.head(planner, own).await?
            && let Some(mut client) = self.client(listings, &head)?
        {
            return client.declined(own).await;
        }
        Ok(Vec::new())
    }

    async fn propose(
        &self,
        planner: &dyn Planner,
        listings: &mut Listings,
        head: &Head,
        tracked: &HashSet<Option<String>>,
        agreed: Agreed,
    ) -> Attempt {
        let Some(base) = agreed.intents().iter().find_map(Intent::checkout).map(|checkout| checkout.snapshot.clone())
        else {
            return Attempt::nothing_to_write(agreed.into_intents());
        };
        let is_default = match planner.git().default_branch(&head.access).await {
            Ok(default) => default.as_ref() == Some(&head.name),
            Err(problem) => return Attempt::stopped(agreed.into_intents(), problem),
        };
        let is_tracked = is_default || tracked.contains(&Some(head.name.clone()));
        let (writer, access) = (self.writer, &head.access);
        let side = SideBranchWriter { writer, planner, access, base, head: &head.name, is_tracked };
        let (attempt, pull_request) = match self.client(listings, head) {
            Ok(Some(mut client)) => client.update(&side, agreed).await,
            Ok(None) => {
                let descriptions = Descriptions::for_commits(writer, planner, agreed.intents()).await;
                (side.update(agreed, EarlierEdits::Keep, &descriptions).await, None)
            }
            Err(problem) => return Attempt::stopped(agreed.into_intents(), problem),
        };
        if attempt.error.is_some() {
            return attempt;
        }
        let (waiting, rest): (Vec<_>, _) = attempt.rest.into_iter().partition(Intent::has_new_version);
        let on_head = |receipt: Receipt| {
            let is_deployed = PlaceIndex::branches_tracked_by(&receipt.intent.subject().tracked, &self.base.repository)
                .any(|branch| branch.map_or(is_default, |name| name == head.name));
            let side = SideBranch { name: head.name.clone(), is_deployed, pull_request: pull_request.clone() };
            Receipt { location: Location::SideBranch(Box::new(side)), ..receipt }
        };
        let receipts = attempt.receipts.into_iter().chain(waiting.into_iter().map(Receipt::new));
        Attempt { receipts: receipts.map(on_head).collect(), rest, error: None }
    }
}

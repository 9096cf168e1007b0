//! A branch: one push for all of its Applications that share a credential.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::attempt::{Attempt, WriteError};
use super::commits::{Descriptions, Draft};
use super::planner::Planner;
use super::push::{self, BranchUpdate};
use super::retry::{Destination, MAX_RACES};
use super::writer::Writer;
use crate::credentials::GitAccess;
use crate::decide::Intent;
use crate::judge::Agreed;
use crate::model::{BranchId, Problem};
use crate::rules::SubjectKey;
use crate::runtime::compute;

pub(super) struct Branch<'a> {
    pub writer: &'a Writer,
    pub branch: &'a BranchId,
}

/// How a lane's updates divide by credential.
#[derive(Default)]
struct Credentials {
    /// The first update's, and whether its last push was refused. Those that are like it go with it.
    first: Option<(Arc<GitAccess>, bool)>,
    others: HashSet<SubjectKey>,
    failed: HashMap<SubjectKey, Problem>,
}

impl Destination for Branch<'_> {
    const MAX_SPLITS: usize = 16;

    async fn send(&self, planner: &dyn Planner, mut agreed: Agreed) -> Vec<Attempt> {
        let Credentials { first, others, failed } = self.credentials(planner, agreed.intents()).await;
        if !failed.is_empty() {
            agreed = agreed.revised(|intent| match failed.get(&intent.subject().key()) {
                Some(problem) => intent.failed(problem),
                None => intent,
            });
        }
        let Some((access, _)) = first else { return vec![Attempt::nothing_to_write(agreed.into_intents())] };
        let (agreed, later) = agreed.without(|intent| intent.is_update() && others.contains(&intent.subject().key()));
        let mut attempts = self.push(planner, &access, agreed).await;
        if !later.is_empty() {
            attempts.insert(0, Attempt::stopped(later, WriteError::Postponed));
        }
        attempts
    }

    fn contention(&self) -> String {
        format!("the branch {} moved {} times while the push was being prepared", self.branch.name, MAX_RACES + 1)
    }
}

impl Branch<'_> {
    async fn credentials(&self, planner: &dyn Planner, intents: &[Intent]) -> Credentials {
        let (mut credentials, mut of_groups) = (Credentials::default(), HashMap::new());
        for intent in intents.iter().filter(|intent| intent.is_update()) {
            let subject = intent.subject();
            let mut own = (planner.write_access(intent).await, self.writer.state.backoff.was_refused(intent));
            // A group goes the way of its first image.
            if let Some(group) = subject.group() {
                own = of_groups.entry((subject.tracked.key(), group)).or_insert(own).clone();
            }
            match own {
                (Ok(access), was_refused) => {
                    let (first, first_was_refused) =
                        credentials.first.get_or_insert_with(|| (access.clone(), was_refused));
                    if first.fingerprint != access.fingerprint || *first_was_refused != was_refused {
                        credentials.others.insert(subject.key());
                    }
                }
                (Err(problem), _) => drop(credentials.failed.insert(subject.key(), problem)),
            }
        }
        credentials
    }

    async fn push(&self, planner: &dyn Planner, access: &Arc<GitAccess>, agreed: Agreed) -> Vec<Attempt> {
        let writer = self.writer;
        let guard = agreed.guard().clone();
        let descriptions = Descriptions::for_commits(writer, planner, agreed.intents()).await;
        let (draft, commits) =
            compute(|| Draft::new(writer, agreed.approve_files(writer.with_diffs), &descriptions)).await;
        if writer.dry_run || commits.is_empty() {
            return vec![draft.unsent()];
        }
        let (name, tip) = (self.branch.name.as_str(), draft.planned_on());
        let update =
            BranchUpdate { base: name, branch: name, from: tip.as_deref(), parent: tip.as_deref(), guard: &guard };
        let (ids, error) = push::send(writer, planner.git(), access, &update, commits).await;
        let Attempt { receipts, mut rest, .. } = draft.sent(&ids);
        for receipt in &receipts {
            writer.state.backoff.clear(&receipt.intent);
        }
        let without_update = rest.extract_if(.., |intent| !intent.is_update()).collect();
        vec![Attempt::nothing_to_write(without_update), Attempt { receipts, rest, error }]
    }
}

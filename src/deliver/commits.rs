//! The commits that carry approved edits, and which update is in which.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;

use super::attempt::Attempt;
use super::crowding;
use super::message::Part;
use super::planner::Planner;
use super::receipt::Receipt;
use super::writer::{CommitPer, Writer};
use crate::decide::Intent;
use crate::git::Commit;
use crate::judge::Approved;
use crate::model::{Change, Details, FileChange, Problem, RepoPath};
use crate::rules::SubjectKey;

/// What the registry says of each update's images. Without it the update still goes out.
#[derive(Default)]
pub(super) struct Descriptions(HashMap<SubjectKey, Result<Arc<Details>, Problem>>);

impl Descriptions {
    /// Labels cost requests, so they are fetched only for a template that could use them.
    pub(super) async fn for_commits(writer: &Writer, planner: &dyn Planner, intents: &[Intent]) -> Self {
        if writer.dry_run || !writer.commits.template.uses_labels() {
            return Self::default();
        }
        Self::fetch(planner, intents, false).await
    }

    pub(super) async fn for_pull_request(writer: &Writer, planner: &dyn Planner, intents: &[Intent]) -> Self {
        if writer.dry_run { Self::default() } else { Self::fetch(planner, intents, true).await }
    }

    async fn fetch(planner: &dyn Planner, intents: &[Intent], with_old_digest: bool) -> Self {
        let updates: Vec<_> = intents.iter().filter(|intent| intent.is_update() && intent.chart().is_none()).collect();
        let requests: Vec<_> = updates.iter().map(|intent| planner.details(intent, with_old_digest)).collect();
        let answers = join_all(requests).await.into_iter().map(|details| details.map(Arc::new));
        Self(updates.iter().map(|intent| intent.subject().key()).zip(answers).collect())
    }

    pub(super) fn change(&self, intent: &Intent) -> Option<Change> {
        let details = self.0.get(&intent.subject().key()).and_then(|details| details.clone().ok());
        Some(Change { details, ..intent.change()? })
    }

    fn with_warning(&self, intent: Intent) -> Intent {
        match self.0.get(&intent.subject().key()) {
            Some(Err(problem)) => {
                intent.with_warning(problem.code.problem(problem.cause.clone(), "its labels were left out"))
            }
            _ => intent,
        }
    }
}

/// Intents whose commits are made, and not yet sent.
pub(super) struct Draft {
    intents: Vec<Intent>,
    /// For each update, the position of its commit and, in a dry run, its diff.
    updates: Vec<(usize, Option<String>)>,
}

/// A commit's files, and its updates.
#[derive(Default)]
struct Contents<'a> {
    files: Vec<(RepoPath, FileChange)>,
    updates: Vec<&'a Intent>,
}

impl Draft {
    /// One commit for each Application, unless the settings or a very large folder join them.
    pub(super) fn new(writer: &Writer, approved: Approved, descriptions: &Descriptions) -> (Self, Vec<Commit>) {
        let (intents, edits) = approved.into_parts();
        let per_commit = applications_per_commit(writer, &intents);
        let (mut contents, mut updates) = (Vec::<Contents<'_>>::new(), Vec::with_capacity(edits.len()));
        let mut last_commit_of = HashMap::<RepoPath, usize>::new();
        let (mut previous, mut applications) = (None::<&Intent>, 0);
        for (intent, edit) in intents.iter().filter(|intent| intent.is_update()).zip(edits) {
            // Another rule that agrees may have made this very edit.
            let shared = intent.files().find_map(|file| last_commit_of.get(file).copied());
            let position = match shared {
                Some(position) if edit.files.is_empty() => position,
                _ => {
                    if !previous.replace(intent).is_some_and(|previous| previous.has_same_app(intent)) {
                        if applications % per_commit == 0 {
                            contents.push(Contents::default());
                        }
                        applications += 1;
                    }
                    contents.len() - 1
                }
            };
            last_commit_of.extend(edit.files.iter().map(|(path, _)| (path.clone(), position)));
            let Contents { files, updates: carried } = &mut contents[position];
            if files.is_empty() {
                *files = edit.files;
            } else {
                files.extend(edit.files);
            }
            carried.push(intent);
            updates.push((position, edit.diff));
        }
        let commits = contents.into_iter().map(|contents| commit(writer, contents, descriptions)).collect();
        let intents = intents.into_iter().map(|intent| descriptions.with_warning(intent)).collect();
        (Self { intents, updates }, commits)
    }

    /// The commit on which the updates were planned.
    pub(super) fn planned_on(&self) -> Option<String> {
        let checkout = self.intents.iter().filter(|intent| intent.is_update()).find_map(Intent::checkout)?;
        Some(checkout.snapshot.commit().to_owned())
    }

    pub(super) fn into_intents(self) -> Vec<Intent> {
        self.intents
    }

    /// `ids` are of the first commits, which have arrived.
    pub(super) fn sent(self, ids: &[String]) -> Attempt {
        self.receipts(|position| position < ids.len(), ids)
    }

    /// For a dry run, in which every update gets a receipt without a commit.
    pub(super) fn unsent(self) -> Attempt {
        self.receipts(|_| true, &[])
    }

    fn receipts(self, has_arrived: impl Fn(usize) -> bool, ids: &[String]) -> Attempt {
        let mut attempt = Attempt { receipts: Vec::with_capacity(self.updates.len()), ..Attempt::default() };
        let mut updates = self.updates.into_iter();
        for intent in self.intents {
            if intent.is_update()
                && let Some((position, diff)) = updates.next()
                && has_arrived(position)
            {
                attempt.receipts.push(Receipt { commit: ids.get(position).cloned(), diff, ..Receipt::new(intent) });
            } else {
                attempt.rest.push(intent);
            }
        }
        attempt
    }
}

fn applications_per_commit(writer: &Writer, intents: &[Intent]) -> usize {
    if writer.commits.per == CommitPer::Push || writer.dry_run {
        return usize::MAX;
    }
    let updates = || intents.iter().filter(|intent| intent.is_update());
    let Some(checkout) = updates().find_map(Intent::checkout) else { return usize::MAX };
    let width = |folder: &RepoPath| checkout.snapshot.list(folder).map_or(0, |names| names.len());
    let count = crowding::applications_per_commit(updates().filter_map(|intent| intent.files().next()), width);
    if count > 1 {
        tracing::info!("{count} Applications share each commit to {}, since their folder is very large", checkout.url);
    }
    count
}

/// Of a file that was edited twice, the later text counts.
fn commit(writer: &Writer, Contents { mut files, updates }: Contents<'_>, descriptions: &Descriptions) -> Commit {
    let mut seen = HashSet::new();
    files.reverse();
    files.retain(|(path, _)| seen.insert(path.clone()));
    let mut parts = Vec::new();
    for own in updates.chunk_by(|a, b| a.has_same_app(b)) {
        let changes = own.iter().filter_map(|intent| descriptions.change(intent)).collect();
        parts.push(Part { application: &own[0].subject().tracked.id.name, changes });
    }
    let settings = &writer.commits;
    Commit { message: settings.template.message(&parts, settings.sign_off.then_some(&settings.author)), files }
}

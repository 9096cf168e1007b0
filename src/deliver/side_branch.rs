//! Puts updates on a side branch: rebuilt on its base where that loses nothing, and otherwise added to.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::attempt::{Attempt, WriteError};
use super::commits::{Descriptions, Draft};
use super::planner::{Overwritten, Planner};
use super::push::{self, BranchUpdate};
use super::writer::Writer;
use crate::credentials::GitAccess;
use crate::decide::{Intent, on_side_branch};
use crate::git::{self, Commit, PastCommit, Side};
use crate::judge::{Agreed, Approved, WriteGuard};
use crate::model::{Blob, Code, FileChange, Problem, RepoPath, Snapshot};
use crate::runtime::compute;
use crate::source::PatchedSnapshot;

/// Where GitHub itself commits from.
const GITHUB: &str = "noreply@github.com";

pub(super) struct SideBranchWriter<'a> {
    pub writer: &'a Writer,
    pub planner: &'a dyn Planner,
    pub access: &'a Arc<GitAccess>,
    pub base: Arc<dyn Snapshot>,
    pub head: &'a str,
    /// Some Application deploys from it, so it gains the tag and nothing else.
    pub is_tracked: bool,
}

/// What becomes of our earlier edits on the branch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EarlierEdits {
    /// They may be other Applications', or of images that cannot be decided now.
    Keep,
    /// The present updates are all that is wanted in their files.
    Replace,
    /// Everything on the branch has been merged, a person's commits included.
    Merged,
}

/// What the branch is to consist of.
enum Plan {
    /// It has all that is wanted.
    Unchanged(Vec<Intent>),
    /// The base, these earlier commits made again, and the updates.
    OnBase(Vec<Commit>, Approved),
    /// What it has now, and the updates.
    OnTip(Approved),
}

/// The last text of each file.
type Contents<'a> = HashMap<&'a RepoPath, &'a FileChange>;

fn contents<'a>(commits: &'a [Commit], approved: Option<&'a Approved>) -> Contents<'a> {
    let edited = approved.into_iter().flat_map(Approved::edits).flat_map(|edit| &edit.files);
    commits.iter().flat_map(|commit| &commit.files).chain(edited).map(|(path, blob)| (path, blob)).collect()
}

/// Whether they touch no other files than those of `intents`. Another cluster may have an Application of the same name.
fn stay_within(commits: &[PastCommit], intents: &[Intent]) -> bool {
    let files: HashSet<_> = intents.iter().flat_map(Intent::files).collect();
    commits.iter().flat_map(|commit| &commit.files).all(|(path, ..)| files.contains(path))
}

type Changes = Vec<(RepoPath, FileChange)>;

fn moves_a_dependency(past: &PastCommit) -> bool {
    let is_a_lock = |path: &RepoPath| matches!(path.segments().last(), Some("Chart.lock" | "requirements.lock"));
    !past.archives.is_empty() || past.files.iter().any(|(path, ..)| is_a_lock(path))
}

fn reapply_lines(
    snapshot: &mut PatchedSnapshot,
    past: &PastCommit,
    is_kept: impl Fn(&RepoPath) -> bool,
) -> Option<Changes> {
    let mut files = Vec::new();
    for (path, before, after) in past.files.iter().filter(|(path, ..)| is_kept(path)) {
        if let Some(text) = snapshot.reapply(path, before, after).ok()? {
            files.push((path.clone(), FileChange::Put(Blob::new(text).ok()?)));
        }
    }
    Some(files)
}

/// A version, its lock's digest and its archive fit only together, and only on the files that they were made for.
/// On others the commit is left out, and the update is made anew in its own turn.
fn reapply_whole(snapshot: &mut PatchedSnapshot, past: &PastCommit) -> Option<Changes> {
    let has = |path, text: &str| {
        snapshot.bytes(path, text.len()).is_ok_and(|bytes| bytes.unwrap_or_default() == text.as_bytes())
    };
    if !past.files.iter().all(|(path, before, _)| has(path, before)) {
        return Some(Vec::new());
    }
    let mut files = reapply_lines(snapshot, past, |_| true)?;
    for (path, bytes) in &past.archives {
        let blob = bytes.as_ref().map(Blob::new).transpose().ok()?;
        files.push((path.clone(), blob.map_or(FileChange::Delete, FileChange::Put)));
        snapshot.replace(path.clone(), bytes.clone()).ok()?;
    }
    Some(files)
}

impl SideBranchWriter<'_> {
    fn base_name(&self) -> &str {
        self.base.branch().unwrap_or_default()
    }

    /// The branch's commits, if they are all ours and the branch may be rebuilt or deleted.
    fn own_commits<'s>(&self, side: &'s Side) -> Option<&'s [PastCommit]> {
        if self.is_tracked {
            return None;
        }
        let (commits, author) = (side.commits.as_deref()?, self.writer.commits.author.email.trim());
        let first_author = commits.first().map(|first| &first.author);
        let app = first_author.filter(|app| app.contains("[bot]@") && push::commits_by_api(self.writer, self.access));
        let is_ours = |commit: &PastCommit| {
            (commit.author == author && commit.committer == author)
                || (Some(&commit.author) == app && commit.committer == GITHUB)
        };
        commits.iter().all(is_ours).then_some(commits)
    }

    pub(super) async fn read(&self) -> Result<Option<Side>, Problem> {
        self.planner.git().side(self.access, self.base_name(), self.head).await
    }

    /// Whether the branch holds nothing but our own edits for `intents`.
    pub(super) fn is_only_for(&self, side: &Side, intents: &[Intent]) -> bool {
        self.own_commits(side).is_some_and(|own| stay_within(own, intents))
    }

    /// For a change to the pull request alone, which unlike a push cannot state what it replaces.
    pub(super) async fn check_is_current(&self, intents: &[Intent]) -> Result<(), WriteError> {
        if !self.planner.are_still_chosen(intents, Overwritten::Proposal).await {
            return Err(WriteError::Outdated);
        }
        let now = git::Session::new(self.writer.state.mirrors.clone()).tip(self.access, self.head).await?;
        if now == self.planner.git().tip(self.access, self.head).await? { Ok(()) } else { Err(WriteError::Outdated) }
    }

    /// Pushes if there is something new. Updates that are there already await the merge.
    pub(super) async fn update(&self, agreed: Agreed, earlier: EarlierEdits, descriptions: &Descriptions) -> Attempt {
        let side = match self.read().await {
            Ok(None) if self.is_tracked => {
                let cause = format!("the branch {} is gone, and an Application tracks it", self.head);
                let problem = Code::Git.problem(cause, "create it; a tracked branch is never made anew");
                return Attempt::stopped(agreed.into_intents(), problem);
            }
            Ok(side) => side,
            Err(problem) => return Attempt::stopped(agreed.into_intents(), problem),
        };
        let (guard, tip) = (agreed.guard().clone(), side.as_ref().map(|side| side.snapshot.commit()));
        let (parent, mut commits, approved) = match self.plan(&agreed, side.as_ref(), earlier).await {
            Plan::Unchanged(intents) => {
                return Attempt::nothing_to_write(intents.into_iter().map(Intent::awaiting_merge).collect());
            }
            Plan::OnBase(reapplied, approved) => (Some(self.base.commit()), reapplied, approved),
            Plan::OnTip(approved) => (tip, Vec::new(), approved),
        };
        let (draft, new) = Draft::new(self.writer, approved, descriptions);
        if new.is_empty() || self.writer.dry_run {
            return draft.unsent();
        }
        if side.is_some() && !self.planner.are_still_chosen(agreed.intents(), Overwritten::Proposal).await {
            return Attempt::stopped(draft.into_intents(), WriteError::Outdated);
        }
        let reapplied = commits.len();
        commits.extend(new);
        let update = BranchUpdate { base: self.base_name(), branch: self.head, from: tip, parent, guard: &guard };
        match push::send(self.writer, self.planner.git(), self.access, &update, commits).await {
            (ids, None) => draft.sent(ids.get(reapplied..).unwrap_or_default()),
            (_, Some(error)) => Attempt::stopped(draft.into_intents(), error),
        }
    }

    async fn plan(&self, agreed: &Agreed, side: Option<&Side>, earlier: EarlierEdits) -> Plan {
        let on_base = self.approve(agreed.clone()).await;
        let Some(side) = side else { return Plan::OnBase(Vec::new(), on_base) };
        if on_base.edits().is_empty() || (earlier == EarlierEdits::Merged && !self.is_tracked) {
            return Plan::OnBase(Vec::new(), on_base);
        }
        if let Some(own) = self.own_commits(side) {
            if earlier == EarlierEdits::Replace && stay_within(own, agreed.intents()) {
                let is_there = side.is_up_to_date
                    && self
                        .reapply(own, |_| true)
                        .is_some_and(|(reapplied, _)| contents(&reapplied, None) == contents(&[], Some(&on_base)));
                return if is_there {
                    Plan::Unchanged(on_base.into_parts().0)
                } else {
                    Plan::OnBase(Vec::new(), on_base)
                };
            }
            if let Some(plan) = self.rebuild(own, &on_base, agreed).await {
                return plan;
            }
        }
        Plan::OnTip(self.approve_on(PatchedSnapshot::new(self.base.clone(), side.snapshot.clone()), agreed).await)
    }

    /// The earlier commits made again on the base, and ours after them. `None` if one does not fit there any more.
    async fn rebuild(&self, own: &[PastCommit], on_base: &Approved, agreed: &Agreed) -> Option<Plan> {
        let (reapplied, snapshot) = self.reapply(own, |_| true)?;
        let trial = self.approve_on(snapshot, agreed).await;
        // A file that ends as it would from the base alone needs none of its earlier commits.
        let (with, without) = (contents(&reapplied, Some(&trial)), contents(&[], Some(on_base)));
        let (reapplied, snapshot) =
            self.reapply(own, |path| trial.edits().is_empty() || with.get(path) != without.get(path))?;
        Some(Plan::OnBase(reapplied, self.approve_on(snapshot, agreed).await))
    }

    fn reapply(
        &self,
        own: &[PastCommit],
        is_kept: impl Fn(&RepoPath) -> bool,
    ) -> Option<(Vec<Commit>, PatchedSnapshot)> {
        let (mut commits, mut snapshot) = (Vec::new(), PatchedSnapshot::new(self.base.clone(), self.base.clone()));
        for past in own {
            let files = if moves_a_dependency(past) {
                if past.files.iter().any(|(path, ..)| is_kept(path)) {
                    reapply_whole(&mut snapshot, past)?
                } else {
                    Vec::new()
                }
            } else {
                reapply_lines(&mut snapshot, past, &is_kept)?
            };
            if !files.is_empty() {
                commits.push(Commit { message: past.message.clone(), files });
            }
        }
        Some((commits, snapshot))
    }

    /// Plans the updates again where they are to be made.
    async fn approve_on(&self, snapshot: PatchedSnapshot, agreed: &Agreed) -> Approved {
        let mut there = self.planner.plan_on(agreed.intents(), Arc::new(snapshot)).await.into_iter();
        let revise = |intent| match there.next() {
            Some(there) => on_side_branch(intent, &there, self.head),
            None => intent,
        };
        self.approve(agreed.clone().revised(revise)).await
    }

    async fn approve(&self, agreed: Agreed) -> Approved {
        compute(|| agreed.approve_files(self.writer.with_diffs)).await
    }

    pub(super) async fn delete(&self, side: &Side, guard: &WriteGuard) -> Result<(), WriteError> {
        let from = Some(side.snapshot.commit());
        let update = BranchUpdate { base: self.base_name(), branch: self.head, from, parent: None, guard };
        let (_, error) = push::send(self.writer, self.planner.git(), self.access, &update, Vec::new()).await;
        error.map_or(Ok(()), Err)
    }
}

//! Puts judged writes on a side branch: rebuilt on its base where that loses nothing, and otherwise added to.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::case::Case;
use super::commits::{self, Drafted};
use super::engine::Cycle;
use super::groups::keep_all_together;
use super::guard::Consent;
use crate::credentials::GitAccess;
use crate::git::{self, Commit, PastCommit, Push, PushError, Side};
use crate::model::{Blob, Code, Outcome, Problem, RepoPath, Snapshot};
use crate::source::PatchedSnapshot;

/// Where GitHub itself commits from.
const GITHUB: &str = "noreply@github.com";

pub(super) struct Destination<'a> {
    pub cycle: &'a Cycle,
    pub git: &'a git::Session,
    pub access: Arc<GitAccess>,
    pub base: Arc<dyn Snapshot>,
    pub head: String,
    /// Some Application deploys from it.
    pub is_tracked: bool,
    pub consent: Consent,
}

/// What becomes of our earlier edits on the branch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Earlier {
    /// They may be other Applications', or of images that cannot be decided now.
    Keep,
    /// The present writes are all that is wanted in their files.
    Replace,
    /// Everything on the branch has been merged, a person's commits included.
    Merged,
}

/// The last text of each file, by its id.
fn contents<'a>(commits: impl Iterator<Item = &'a Commit>) -> HashMap<&'a RepoPath, &'a Blob> {
    commits.flat_map(|commit| &commit.files).map(|(path, blob)| (path, blob)).collect()
}

impl Destination<'_> {
    fn base_name(&self) -> &str {
        self.base.branch().unwrap_or_default()
    }

    /// The branch's commits, if they are all ours.
    fn own<'s>(&self, side: &'s Side) -> Option<&'s [PastCommit]> {
        let (commits, author) = (side.commits.as_deref()?, self.cycle.settings.author.email.trim());
        let app = commits
            .first()
            .map(|first| &first.author)
            .filter(|app| app.contains("[bot]@") && self.cycle.commits_by_api(&self.access));
        let is_ours = |commit: &PastCommit| {
            (commit.author == author && commit.committer == author)
                || (Some(&commit.author) == app && commit.committer == GITHUB)
        };
        (commits.iter().all(is_ours) && (commits.is_empty() || !self.is_tracked)).then_some(commits)
    }

    /// Whether they touch no other files than those of `cases`. Another cluster may have an Application of the same name.
    fn stay_within(commits: &[PastCommit], cases: &[Case]) -> bool {
        let files: HashSet<_> = cases.iter().flat_map(Case::files).collect();
        commits.iter().flat_map(|commit| &commit.files).all(|(path, ..)| files.contains(path))
    }

    pub(super) async fn read(&self) -> Result<Option<Side>, Problem> {
        self.git.side(&self.access, self.base_name(), &self.head).await
    }

    /// Whether the branch holds nothing but our own edits for `cases`.
    pub(super) fn is_only_for(&self, side: &Side, cases: &[Case]) -> bool {
        self.own(side).is_some_and(|own| Self::stay_within(own, cases))
    }

    /// Pushes if there is something new. Writes that are there already become `not-merged`.
    pub(super) async fn update(&self, cases: &mut [Case], earlier: Earlier) -> Result<(), PushError> {
        let side = self.read().await.map_err(PushError::Failed)?;
        if side.is_none() && self.is_tracked {
            let cause = format!("the branch {} is gone, and an Application tracks it", self.head);
            return Err(PushError::Failed(Code::Git.problem(cause, "create it; a tracked branch is never made anew")));
        }
        let plain = self.draft(cases).await;
        let Some(side) = side.filter(|_| !plain.is_empty()) else {
            return self.send(None, &self.base, Vec::new(), plain, cases).await;
        };
        let tip = Some(side.snapshot.commit());
        match self.own(&side) {
            _ if earlier == Earlier::Merged && !self.is_tracked => {
                return self.send(tip, &self.base, Vec::new(), plain, cases).await;
            }
            Some(own) if earlier == Earlier::Replace && Self::stay_within(own, cases) => {
                let (carried, _) = self.carry(own, |_| true).unzip();
                let is_there = side.is_up_to_date
                    && carried.is_some_and(|carried| {
                        contents(carried.iter()) == contents(plain.iter().map(|(commit, _)| commit))
                    });
                return self.send(tip, &self.base, Vec::new(), if is_there { Vec::new() } else { plain }, cases).await;
            }
            Some(own) => {
                if let Some((carried, drafted)) = self.rebuild(own, &plain, cases).await {
                    return self.send(tip, &self.base, carried, drafted, cases).await;
                }
            }
            None => {}
        }
        let drafted = self.draft_on(PatchedSnapshot::new(self.base.clone(), side.snapshot.clone()), cases).await;
        self.send(tip, &side.snapshot, Vec::new(), drafted, cases).await
    }

    /// The earlier commits made again on the base, and ours after them. `None` if one does not fit there any more.
    async fn rebuild(&self, own: &[PastCommit], plain: &Drafted, cases: &mut [Case]) -> Option<(Vec<Commit>, Drafted)> {
        let (carried, snapshot) = self.carry(own, |_| true)?;
        let mut trial: Vec<_> = cases.iter().map(Case::twin).collect();
        let drafted = self.draft_on(snapshot, &mut trial).await;
        // A file that ends as it would from the base alone needs none of its earlier commits.
        let (with, without) = (
            contents(carried.iter().chain(drafted.iter().map(|(commit, _)| commit))),
            contents(plain.iter().map(|(commit, _)| commit)),
        );
        let (carried, snapshot) = self.carry(own, |path| drafted.is_empty() || with.get(path) != without.get(path))?;
        Some((carried, self.draft_on(snapshot, cases).await))
    }

    fn carry(&self, own: &[PastCommit], is_kept: impl Fn(&RepoPath) -> bool) -> Option<(Vec<Commit>, PatchedSnapshot)> {
        let (mut commits, mut snapshot) = (Vec::new(), PatchedSnapshot::new(self.base.clone(), self.base.clone()));
        for past in own {
            let mut files = Vec::new();
            for (path, before, after) in past.files.iter().filter(|(path, ..)| is_kept(path)) {
                if let Some(text) = snapshot.carry(path, before, after).ok()? {
                    files.push((path.clone(), Blob::new(text).ok()?));
                }
            }
            commits.extend((!files.is_empty()).then(|| Commit { message: past.message.clone(), files }));
        }
        Some((commits, snapshot))
    }

    /// Plans the writes again where they are to be made. There a person may have set a newer tag, or a hold.
    async fn draft_on(&self, snapshot: PatchedSnapshot, cases: &mut [Case]) -> Drafted {
        let snapshot: Arc<dyn Snapshot> = Arc::new(snapshot);
        for own in cases.chunk_by_mut(|a, b| a.tracked.key() == b.tracked.key()) {
            let mut there = Vec::new();
            for case in own.iter() {
                there.push(self.cycle.locate_on(self.git, case, &snapshot).await);
            }
            self.cycle.decide(&mut there).await;
            for (case, there) in own.iter_mut().zip(there).filter(|(case, _)| case.result.is_write()) {
                let has_it =
                    there.binding.as_ref().is_some_and(|binding| binding.current == case.result.to && !binding.renames);
                match there.result.outcome {
                    _ if has_it => case.wait_for_merge(),
                    Outcome::Held | Outcome::Failed => {
                        (case.result.outcome, case.result.code) = (there.result.outcome, there.result.code);
                        case.result.reason = format!("on {}: {}", self.head, there.result.reason);
                    }
                    _ if there.result.is_write() && there.result.to == case.result.to => case.binding = there.binding,
                    _ => {
                        case.result.to = there.binding.map(|binding| binding.current.clone()).unwrap_or_default();
                        case.wait_for_merge();
                    }
                }
            }
        }
        self.draft(cases).await
    }

    /// If an edit is refused, the others of its group are left out.
    async fn draft(&self, cases: &mut [Case]) -> Drafted {
        loop {
            let drafted = self.cycle.engine.compute(|| commits::draft(&self.cycle.settings, cases)).await;
            if keep_all_together(cases) {
                return drafted;
            }
        }
    }

    async fn send(
        &self,
        tip: Option<&str>,
        parent: &Arc<dyn Snapshot>,
        mut commits: Vec<Commit>,
        drafted: Drafted,
        cases: &mut [Case],
    ) -> Result<(), PushError> {
        if drafted.is_empty() {
            cases.iter_mut().filter(|case| case.result.is_write()).for_each(Case::wait_for_merge);
        }
        if drafted.is_empty() || self.cycle.settings.dry_run {
            return Ok(());
        }
        let ((new, owners), carried): ((Vec<_>, Vec<_>), _) = (drafted.into_iter().unzip(), commits.len());
        commits.extend(new);
        let (ids, error) =
            self.cycle.deliver(self.git, &self.access, self.push(tip, Some(parent.commit()), commits)).await;
        commits::note(cases, ids.get(carried..).unwrap_or_default(), &owners);
        error.map_or(Ok(()), Err)
    }

    pub(super) async fn delete(&self, side: &Side) -> Result<(), PushError> {
        self.git.push(&self.access, self.push(Some(side.snapshot.commit()), None, Vec::new())).await.map(drop)
    }

    fn push(&self, from: Option<&str>, parent: Option<&str>, commits: Vec<Commit>) -> Push {
        Push {
            base: self.base_name().to_owned(),
            branch: self.head.clone(),
            from: from.map(str::to_owned),
            parent: parent.map(str::to_owned),
            commits,
            author: self.cycle.settings.author.clone(),
            is_wanted: self.consent.clone(),
        }
    }
}

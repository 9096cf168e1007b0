//! Commits on their way to the host: in a push, or through GitHub's API.

use std::sync::Arc;

use jiff::Timestamp;

use super::attempt::WriteError;
use super::writer::{CommitMethod, Writer};
use crate::credentials::GitAccess;
use crate::forge::Api;
use crate::git::{self, Arrival, Commit, Push, PushError};
use crate::judge::WriteGuard;
use crate::model::{Code, ForgeKind, ProblemKind};
use crate::runtime::warn_once;

/// The move of one branch.
#[derive(Clone, Copy)]
pub(super) struct BranchUpdate<'a> {
    /// The branch that was read. Unless this is for a side branch, it is `branch`.
    pub base: &'a str,
    pub branch: &'a str,
    /// The commit that it replaces; none if the branch is new.
    pub from: Option<&'a str>,
    /// What the first commit stands on; none to delete the branch.
    pub parent: Option<&'a str>,
    pub guard: &'a WriteGuard,
}

impl BranchUpdate<'_> {
    fn with(&self, writer: &Writer, commits: Vec<Commit>) -> Push {
        let guard = self.guard.clone();
        Push {
            base: self.base.to_owned(),
            branch: self.branch.to_owned(),
            from: self.from.map(str::to_owned),
            parent: self.parent.map(str::to_owned),
            commits,
            author: writer.commits.author.clone(),
            is_wanted: Arc::new(move || guard.allows(Timestamp::now())),
        }
    }
}

pub(super) fn commits_by_api(writer: &Writer, access: &GitAccess) -> bool {
    writer.commits.method == CommitMethod::Api && access.github_app.is_some()
}

/// Gives the ids of the commits that arrived, and why the others did not. A push arrives whole or not at all.
pub(super) async fn send(
    writer: &Writer,
    git: &git::Session,
    access: &Arc<GitAccess>,
    update: &BranchUpdate<'_>,
    commits: Vec<Commit>,
) -> (Vec<String>, Option<WriteError>) {
    if commits_by_api(writer, access) && !commits.is_empty() {
        let api = match writer.state.forges.api(ForgeKind::GitHub, access) {
            Ok(api) => ApiCommits { writer, git, access, api },
            Err(problem) => return (Vec::new(), Some(problem.into())),
        };
        if update.from == update.parent {
            return api.add(update, &commits).await;
        }
        return all_or_nothing(api.rebuild(update, &commits).await);
    }
    if writer.commits.method == CommitMethod::Api && access.github_app.is_none() {
        warn_once(format!("`--git-commit-method api` takes a GitHub App, so {} is pushed with git", access.url));
    }
    all_or_nothing(git.push(access, update.with(writer, commits)).await.map_err(WriteError::from))
}

fn all_or_nothing(result: Result<Vec<String>, WriteError>) -> (Vec<String>, Option<WriteError>) {
    match result {
        Ok(ids) => (ids, None),
        Err(error) => (Vec::new(), Some(error)),
    }
}

struct ApiCommits<'a> {
    writer: &'a Writer,
    git: &'a git::Session,
    access: &'a Arc<GitAccess>,
    api: Api,
}

impl ApiCommits<'_> {
    /// One commit after the other, until one fails.
    async fn add(&self, update: &BranchUpdate<'_>, commits: &[Commit]) -> (Vec<String>, Option<WriteError>) {
        let mut ids: Vec<String> = Vec::new();
        for commit in commits {
            let tip = ids.last().map(String::as_str).or(update.parent).unwrap_or_default();
            match self.add_one(update, tip, commit).await {
                Ok(id) => ids.push(id),
                Err(error) => return (ids, Some(error)),
            }
        }
        (ids, None)
    }

    async fn add_one(&self, update: &BranchUpdate<'_>, tip: &str, commit: &Commit) -> Result<String, WriteError> {
        let is_wanted = || update.guard.allows(Timestamp::now());
        if !is_wanted() {
            return Err(Code::Contended.unavailable("the commit was called off").into());
        }
        let problem = match self.api.commit(update.branch, tip, commit, &is_wanted).await {
            Ok(id) => return Ok(id),
            Err(problem) => problem,
        };
        let in_doubt = (problem.kind != ProblemKind::Denied && problem.code != Code::Contended).then_some(commit);
        match self.git.arrival(self.access, update.branch, tip, in_doubt).await {
            Arrival::Arrived(id) => Ok(id),
            Arrival::Overtaken => Err(WriteError::Moved),
            Arrival::NotSeen => Err(problem.into()),
        }
    }

    /// The API can only add to a branch. One that is new or rebuilt is made under another name, and then moved by git:
    /// to reset it first would close its pull request.
    async fn rebuild(&self, update: &BranchUpdate<'_>, commits: &[Commit]) -> Result<Vec<String>, WriteError> {
        let git = self.git;
        let name = format!("tagwright/making-{:x}", Timestamp::now().as_nanosecond());
        let temporary = BranchUpdate { branch: &name, from: None, ..*update };
        git.push(self.access, temporary.with(self.writer, Vec::new())).await?;
        let (ids, mut error) = self.add(&temporary, commits).await;
        let tip = ids.last().map(String::as_str).or(update.parent);
        if error.is_none() {
            let moved = BranchUpdate { parent: tip, ..*update }.with(self.writer, Vec::new());
            error = git.push(self.access, moved).await.err().map(WriteError::from);
        }
        let deletion = BranchUpdate { from: tip, parent: None, ..temporary }.with(self.writer, Vec::new());
        if let Err(PushError::Failed(problem)) =
            git.push(self.access, Push { is_wanted: Arc::new(|| true), ..deletion }).await
        {
            warn_once(problem);
        }
        error.map_or(Ok(ids), Err)
    }
}

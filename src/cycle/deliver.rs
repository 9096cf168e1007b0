//! Commits on their way to the host: in a push, or through GitHub's API.

use std::sync::Arc;

use super::engine::{CommitMethod, Cycle};
use crate::credentials::GitAccess;
use crate::git::{self, Push, PushError};
use crate::model::{Code, ForgeKind};

/// The commits that arrived, and why the others did not. A push arrives whole or not at all.
pub(super) type Delivered = (Vec<String>, Option<PushError>);

impl Cycle {
    pub(super) fn commits_by_api(&self, access: &GitAccess) -> bool {
        self.settings.commit_method == CommitMethod::Api && access.github_app.is_some()
    }

    pub(super) async fn deliver(&self, git: &git::Session, access: &Arc<GitAccess>, push: Push) -> Delivered {
        if self.commits_by_api(access) && !push.commits.is_empty() {
            let mut made = Vec::new();
            let ended = self.deliver_by_api(git, access, push, &mut made).await;
            return (made, ended.err());
        }
        if self.settings.commit_method == CommitMethod::Api && access.github_app.is_none() {
            let url = &access.url;
            self.engine.warn_once(format!("`--git-commit-method api` takes a GitHub App, so {url} is pushed with git"));
        }
        git.push(access, push).await.map_or_else(|error| (Vec::new(), Some(error)), |ids| (ids, None))
    }

    /// The API can only add to a branch. One that is new or rebuilt is made under another name, and then moved by git:
    /// to reset it first would close its pull request.
    async fn deliver_by_api(
        &self,
        git: &git::Session,
        access: &Arc<GitAccess>,
        mut push: Push,
        made: &mut Vec<String>,
    ) -> Result<(), PushError> {
        let api = self.engine.forges.api(ForgeKind::GitHub, access).map_err(PushError::Failed)?;
        let (commits, parent) = (std::mem::take(&mut push.commits), push.parent.clone().unwrap_or_default());
        let adds = push.from == push.parent;
        let branch = if adds {
            push.branch.clone()
        } else {
            format!("tagwright/making-{:x}", jiff::Timestamp::now().as_nanosecond())
        };
        let moving = |branch: &str, from: Option<&String>, to: Option<&String>| Push {
            base: push.base.clone(),
            branch: branch.to_owned(),
            from: from.cloned(),
            parent: to.cloned(),
            commits: Vec::new(),
            author: push.author.clone(),
            is_wanted: if to.is_some() { push.is_wanted.clone() } else { Arc::new(|| true) },
        };
        if !adds {
            git.push(access, moving(&branch, None, Some(&parent))).await?;
        }
        let mut ended = Ok(());
        for commit in &commits {
            let tip = made.last().unwrap_or(&parent);
            let answer = if (push.is_wanted)() {
                api.commit(&branch, tip, commit).await
            } else {
                Err(Code::Contended.problem("the commit was called off", "it is planned again in the next cycle"))
            };
            match answer {
                Ok(id) => made.push(id),
                Err(problem) => {
                    let now = self.fresh_git().tip(access, &branch).await;
                    ended = Err(if now.is_ok_and(|now| now.as_ref() != Some(tip)) {
                        PushError::Moved
                    } else {
                        PushError::Failed(problem)
                    });
                    break;
                }
            }
        }
        if !adds {
            let tip = made.last().unwrap_or(&parent);
            if ended.is_ok() {
                ended = git.push(access, moving(&push.branch, push.from.as_ref(), Some(tip))).await.map(drop);
            }
            if let Err(PushError::Failed(problem)) = git.push(access, moving(&branch, Some(tip), None)).await {
                self.engine.warn_once(problem);
            }
            made.retain(|_| ended.is_ok());
        }
        ended
    }
}

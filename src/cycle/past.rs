//! Reads a subject's earlier versions: it is located again at each commit that changed its files, or in each spec that
//! Argo CD has synced.

use std::sync::Arc;

use jiff::Timestamp;

use super::locator::Locator;
use crate::argocd::AppBackend;
use crate::decide::{Located, Maker, PastChange, PastState};
use crate::deliver::CommitSettings;
use crate::locate::Binding;
use crate::model::{Change, History, LAST_UPDATE, Landed, LastUpdate, Problem};
use crate::source::Role;

pub(super) struct PastReader<'a> {
    pub locator: &'a Locator,
    pub backend: &'a AppBackend,
    pub commits: &'a CommitSettings,
    /// How many commits are read.
    pub depth: u16,
    pub located: &'a Located,
    pub binding: &'a Binding,
}

impl PastReader<'_> {
    /// `None` for the spec.
    pub(super) async fn history(&self) -> Result<Option<Arc<dyn History>>, Problem> {
        let subject = &self.located.subject;
        let (Ok(app), Some(rule), Some(checkout)) = (&subject.tracked.app, subject.rule(), &self.binding.checkout)
        else {
            return Ok(None);
        };
        let Some(branch) = checkout.snapshot.branch() else { return Ok(None) };
        let access = self.locator.access.get(app, rule, &checkout.url, Role::Write).await?;
        self.locator.git.history(&access, branch, self.depth).await.map(Some)
    }

    fn touches(&self, history: &dyn History, position: usize) -> Result<bool, Problem> {
        for file in self.binding.files() {
            if history.has_changed(position, file)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The changes from the oldest revert of its files on, newest first. As a rule no message says so, and no file is read.
    pub(super) async fn since_a_revert(&self, history: &dyn History) -> Result<Vec<PastChange>, Problem> {
        for (position, commit) in history.commits().iter().enumerate().rev() {
            if commit.says_revert() && self.touches(history, position)? {
                return self.changes(history, position + 1).await;
            }
        }
        Ok(Vec::new())
    }

    /// Those among the last `count` commits, newest first.
    pub(super) async fn changes(&self, history: &dyn History, count: usize) -> Result<Vec<PastChange>, Problem> {
        let (mut changes, mut after) = (Vec::new(), PastState::of(Some(self.binding)));
        for (position, commit) in history.commits().iter().enumerate().take(count) {
            if self.touches(history, position)? {
                let before =
                    state(&self.locator.locate_again(self.located, Some(&history.snapshot(position + 1)?)).await)?;
                let after = std::mem::replace(&mut after, before.clone());
                let change = PastChange { before, after, at: commit.at, maker: Maker::Other, position: Some(position) };
                changes.push(PastChange { maker: self.maker(commit, &change), ..change });
            }
        }
        Ok(changes)
    }

    fn maker(&self, commit: &Landed, past: &PastChange) -> Maker {
        let subject = &self.located.subject;
        let Some(name) = subject.name().filter(|_| !commit.says_revert()) else { return Maker::Revert };
        let [from, to] = [&past.before, &past.after].map(|state| state.version.clone().unwrap_or_default());

        let change = Change::new(subject.rule().and_then(|rule| rule.alias.clone()), name.clone(), from, to);
        let is_update = |made| self.commits.is_own_update(made, &subject.tracked.id.name, &change);
        let is_ours =
            if commit.merged.is_empty() { is_update(&commit.own) } else { commit.merged.iter().all(is_update) };
        if is_ours && !past.marks_what_it_replaced() { Maker::Update } else { Maker::Other }
    }

    /// Under the method `argocd`: our last patch, if the annotation tells of one.
    pub(super) fn last_patch(&self) -> Option<PastChange> {
        let subject = &self.located.subject;
        let mut last = LastUpdate::parse(subject.tracked.app.as_ref().ok()?.mark(LAST_UPDATE))?;
        let [before, after] = last
            .changes
            .remove(subject.label())?
            .map(|version| PastState { version: Some(version), skipped: Vec::new() });
        Some(PastChange { before, after, at: last.at, maker: Maker::Update, position: None })
    }

    /// Under the method `argocd`: from each spec in the status's history to the next, newest first.
    pub(super) async fn changes_in_status(&self) -> Result<Vec<PastChange>, Problem> {
        let tracked = &self.located.subject.tracked;
        let app = tracked.app.as_ref().map_err(Problem::clone)?;
        let (mut changes, mut after) = (Vec::new(), PastState::of(Some(self.binding)));
        for (position, earlier) in
            app.as_deployed_before(&self.backend.whole_application(app).await?).into_iter().enumerate()
        {
            let mut located = self.located.clone();
            located.subject.tracked = Arc::new(tracked.with_application(earlier));
            let before = state(&self.locator.locate_again(&located, None).await)?;
            let after = std::mem::replace(&mut after, before.clone());
            changes.push(PastChange {
                before,
                after,
                at: Timestamp::MAX,
                maker: Maker::Other,
                position: Some(position),
            });
        }
        Ok(changes)
    }
}

/// Files that were broken then give no version. Those that cannot be read now give no answer.
fn state(located: &Located) -> Result<PastState, Problem> {
    match &located.binding {
        Err(problem) if problem.kind.is_temporary() => Err(problem.clone()),
        Err(problem) => {
            tracing::debug!("an earlier version of {} is not known: {problem}", located.subject.label());
            Ok(PastState::default())
        }
        Ok(binding) => Ok(PastState::of(binding.as_deref())),
    }
}

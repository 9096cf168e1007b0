//! One image of one Application on its way through a cycle.

use std::sync::Arc;

use jiff::Timestamp;

use crate::judge::{Claim, Stance};
use crate::locate::{Binding, Notes, Trace};
use crate::model::{BranchId, Change, Code, Details, Outcome, Problem, RepoPath, SubjectResult, Tag};
use crate::rules::{Rule, RuleEntry, TrackedApp};
use crate::select::Rejection;
use crate::source::Checkout;

/// How a decision was arrived at.
#[derive(Debug, Default)]
pub struct Explanation {
    pub trace: Trace,
    pub rejections: Vec<(Tag, Rejection)>,
    pub tags_listed: Option<usize>,
}

pub struct Case {
    pub tracked: Arc<TrackedApp>,
    /// Its position in `image-list`; none for an Application that fails as a whole.
    pub image: Option<usize>,
    pub(super) binding: Option<Arc<Binding>>,
    /// How it ends if nothing further goes wrong.
    pub result: SubjectResult,
    pub explanation: Option<Box<Explanation>>,
    pub(super) details: Option<Arc<Details>>,
}

/// Where a case is written.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    Branch(BranchId),
    /// A branch of its own, for this base.
    Review(BranchId),
    Spec,
}

impl Lane {
    /// The branch whose files it edits.
    pub(super) fn base(&self) -> Option<&BranchId> {
        if let Self::Branch(base) | Self::Review(base) = self { Some(base) } else { None }
    }
}

impl Case {
    pub(super) fn new(tracked: &Arc<TrackedApp>, image: usize) -> Self {
        let mut result = SubjectResult::new(tracked.id.clone(), Outcome::Skipped, Code::NotUsed, String::new());
        if let Some(listed) = tracked.images().get(image) {
            (result.alias, result.image) = (listed.alias.clone(), Some(listed.spelled.clone()));
            result.resource.clone_from(&listed.resource);
        }
        Self { tracked: tracked.clone(), image: Some(image), binding: None, result, explanation: None, details: None }
    }

    /// Takes in where its image was found.
    pub(super) fn at(mut self, located: Result<Option<Arc<Binding>>, Problem>, notes: Notes) -> Self {
        self.result.warnings = notes.warnings;
        self.explanation = notes.trace.map(|trace| Box::new(Explanation { trace, ..Explanation::default() }));
        match located {
            Ok(Some(binding)) => {
                (self.result.from, self.result.target) =
                    (binding.tracked.as_ref().unwrap_or(&binding.current).clone(), Some(binding.target()));
                self.binding = Some(binding);
            }
            Ok(None) => {
                self.result.reason =
                    "no Pod of the Application runs it, and no layer names it; `force-update` overrides that".into()
            }
            Err(problem) => self.result.fail(&problem),
        }
        self
    }

    pub(super) fn whole(tracked: &Arc<TrackedApp>, problem: &Problem) -> Self {
        let resource = tracked.images().first().and_then(|listed| listed.resource.clone());
        Self {
            tracked: tracked.clone(),
            image: None,
            binding: None,
            result: SubjectResult { resource, ..SubjectResult::failed(tracked.id.clone(), problem) },
            explanation: None,
            details: None,
        }
    }

    pub fn listed(&self) -> Option<&RuleEntry> {
        self.tracked.images().get(self.image?)
    }

    pub fn rule(&self) -> Option<&Rule> {
        self.listed()?.rule.as_ref().ok()
    }

    pub fn group(&self) -> Option<&str> {
        self.listed()?.group.as_deref()
    }

    pub(super) fn label(&self) -> &str {
        self.result.label().unwrap_or_default()
    }

    pub(super) fn id(&self) -> (usize, Option<usize>) {
        (self.tracked.key(), self.image)
    }

    pub(super) fn checkout(&self) -> Option<&Checkout> {
        self.binding.as_ref()?.checkout.as_ref()
    }

    /// The files that it may write.
    pub(super) fn files(&self) -> impl Iterator<Item = &RepoPath> {
        self.binding.iter().flat_map(|binding| binding.files())
    }

    pub(super) fn lane(&self) -> Option<Lane> {
        let lane = if self.rule()?.review().is_some() { Lane::Review } else { Lane::Branch };
        self.binding.as_ref()?.checkout.as_ref().map_or(Some(Lane::Spec), |checkout| checkout.branch().map(lane))
    }

    /// Whether it is about the files, or the spec, that `lane` edits.
    pub(super) fn is_beside(&self, lane: &Lane) -> bool {
        self.lane().is_some_and(|own| own.base() == lane.base())
    }

    /// A copy to try things on.
    pub(super) fn twin(&self) -> Self {
        let (tracked, binding, result, details) =
            (self.tracked.clone(), self.binding.clone(), self.result.clone(), self.details.clone());
        Self { tracked, image: self.image, binding, result, explanation: None, details }
    }

    /// Its version is on the side branch already.
    pub(super) fn wait_for_merge(&mut self) {
        (self.result.code, self.result.diff) = (Code::NotMerged, None);
    }

    /// A pause, a closed window or a comment in git, and when that ends by itself.
    fn hold(&self, now: Timestamp) -> Option<(Problem, Option<Timestamp>)> {
        let in_git = self.binding.as_ref().and_then(|binding| binding.hold.clone());
        in_git.map(|comment| (comment, None)).or_else(|| self.rule()?.holds.at(now))
    }

    pub(super) fn apply_holds(&mut self, now: Timestamp) {
        if self.result.is_write()
            && let Some((hold, until)) = self.hold(now)
        {
            let cause = format!("{} is ready, but {}", self.result.to, hold.cause);
            self.result.stop(Outcome::Held, &hold.code.problem(cause, hold.remedy));
            self.result.ready_at = until;
        }
    }

    /// How it has ended, if that stops those who are bound to it. A hold does so even with nothing to write.
    pub(super) fn blocks(&self) -> Option<Outcome> {
        let is_held = || {
            self.binding.as_ref().is_some_and(|binding| binding.hold.is_some())
                || self.rule().is_some_and(|rule| rule.holds.are_in_force(Timestamp::now()))
        };
        match self.result.outcome {
            ended @ (Outcome::Held | Outcome::Failed) => Some(ended),
            _ => (!self.result.is_write() && self.binding.is_some() && is_held()).then_some(Outcome::Held),
        }
    }

    /// What it wants, as far as `lane` is concerned.
    pub(super) fn claim(&self, lane: &Lane) -> Option<Claim<'_>> {
        let stance = match self.blocks().unwrap_or(self.result.outcome) {
            ended @ (Outcome::Held | Outcome::Failed) => Stance::Blocks(ended),
            _ if self.result.is_write() && matches!((lane, self.lane()), (Lane::Branch(_), Some(Lane::Review(_)))) => {
                Stance::Blocks(Outcome::Pending)
            }
            _ if self.result.is_write() => Stance::Moves(&self.result.to),
            Outcome::Current | Outcome::Pending => {
                Stance::Keeps(self.binding.as_ref().map_or(&self.result.from, |binding| &binding.current))
            }
            ended => Stance::Blocks(ended),
        };
        let binding = self.binding.as_deref().filter(|_| self.is_beside(lane));
        Some(Claim { tracked: &self.tracked, listed: self.listed()?, binding, stance })
    }

    pub(super) fn change(&self) -> Option<Change> {
        self.result.is_write().then(|| self.difference())?
    }

    /// From what is deployed to what is wanted, whether or not that is written in this cycle.
    pub(super) fn difference(&self) -> Option<Change> {
        let (SubjectResult { alias, from, to, .. }, image) = (&self.result, self.rule()?.image.clone());
        Some(Change { alias: alias.clone(), image, from: from.clone(), to: to.clone(), details: self.details.clone() })
    }
}

/// Joins two lists in any order. The shorter one moves, so that a fleet is not in memory twice.
pub(super) fn gather(all: &mut Vec<Case>, mut more: Vec<Case>) {
    if more.len() > all.len() {
        std::mem::swap(all, &mut more);
    }
    all.append(&mut more);
}

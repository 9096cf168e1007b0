//! What is to happen to one subject, and why. It is never changed: each method that takes it gives a new one.

use std::sync::Arc;

use jiff::Timestamp;

use super::explanation::Explanation;
use super::finished::Finished;
use super::lane::Lane;
use super::located::Located;
use super::objection::{Blocker, Objection};
use super::promoted::Promoted;
use super::skipped::is_only_skipped;
use crate::locate::Binding;
use crate::model::{
    Change, ChartAddress, Code, Directive, Kind, Outcome, Problem, ProblemKind, Proof, Purpose, RepoPath,
    SubjectResult, Tag, Version,
};
use crate::rules::{Rule, Subject, TrackedApp};
use crate::source::{BoundChart, Checkout};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Update,
    Keep,
    /// The version is already on a branch that Argo CD does not follow.
    AwaitMerge,
    Hold,
    Skip,
    Fail,
}

#[derive(Clone)]
pub struct Intent {
    subject: Subject,
    binding: Option<Arc<Binding>>,
    action: Action,
    from: Version,
    /// It stays when an update is stopped, to show what was attempted.
    to: Version,
    latest: Option<Tag>,
    code: Code,
    reason: String,
    /// Of the problem that stopped it.
    kind: ProblemKind,
    ready_at: Option<Timestamp>,
    /// A render has shown that the update takes effect.
    is_rendered: bool,
    /// The pull request in which its version was declined.
    declined_in: Option<Box<str>>,
    warnings: Vec<Problem>,
    explanation: Option<Arc<Explanation>>,
    /// For a chart: the Application's updates that other lanes write in this cycle.
    elsewhere: Option<Arc<[Self]>>,
    promoted: Option<Arc<Promoted>>,
    purpose: Purpose,
}

/// What a choice comes to.
pub(super) struct Verdict {
    pub action: Action,
    pub to: Version,
    pub code: Code,
    pub reason: String,
    pub ready_at: Option<Timestamp>,
    pub latest: Option<Tag>,
}

impl Intent {
    pub(super) fn new(located: Located, verdict: Verdict, explanation: Option<Explanation>) -> Self {
        let Verdict { action, to, code, reason, ready_at, latest } = verdict;
        let binding = located.binding().cloned();
        let from = binding.as_ref().map(|binding| binding.tracked.as_ref().unwrap_or(&binding.current).clone());
        let marks = binding.iter().flat_map(|binding| &binding.marks);
        let marks = marks.map(|mark| format!("`# {}` at {}", mark.directive, mark.label));
        let explanation = located.notes.trace.map(|trace| Explanation {
            trace,
            marks: marks.collect(),
            ..explanation.unwrap_or_default()
        });
        Self {
            subject: located.subject,
            binding,
            action,
            from: from.unwrap_or_default(),
            to,
            code,
            reason,
            kind: ProblemKind::Invalid,
            ready_at,
            is_rendered: false,
            declined_in: None,
            latest,
            elsewhere: None,
            promoted: None,
            purpose: Purpose::Update,
            warnings: located.notes.warnings,
            explanation: explanation.map(Arc::new),
        }
    }

    /// For a subject that no version is chosen for: it is not used, or its places were not found.
    pub fn without_choice(located: Located) -> Self {
        let problem = located.binding.as_ref().err().cloned();
        let entry = located.subject.entry();
        let reason = match entry.map(|entry| (entry.kind, entry.is_wildcard())) {
            Some((Kind::Chart, true)) => "it matches no chart that is pinned here and has no entry of its own",
            Some((Kind::Chart, false)) => "no source, dependency or `helmCharts` of the Application pins it",
            Some((Kind::Image, true)) => {
                "it matches no image whose tag stands in values or manifests here and that has no entry of its own"
            }
            _ => "no Pod of the Application runs it, and no layer names it; `force-update` overrides that",
        };
        let verdict = Verdict {
            action: Action::Skip,
            to: Version::default(),
            code: Code::NotUsed,
            reason: reason.into(),
            ready_at: None,
            latest: None,
        };
        let intent = Self::new(located, verdict, None);
        match problem {
            Some(problem) => intent.failed(&problem),
            None => intent,
        }
    }

    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub fn rule(&self) -> Option<&Rule> {
        self.subject.rule()
    }

    pub fn binding(&self) -> Option<&Arc<Binding>> {
        self.binding.as_ref()
    }

    pub fn action(&self) -> Action {
        self.action
    }

    pub fn code(&self) -> Code {
        self.code
    }

    pub fn reason(&self) -> &str {
        &self.reason
    }

    pub fn from(&self) -> &Version {
        &self.from
    }

    pub fn to(&self) -> &Version {
        &self.to
    }

    /// Of an update.
    pub fn proof(&self) -> Option<Proof> {
        let binding = if self.is_update() { self.binding.as_ref()? } else { return None };
        Some(if self.is_rendered { Proof::Render } else { binding.proof })
    }

    pub fn is_update(&self) -> bool {
        self.action == Action::Update
    }

    /// Whether its new version is to be on a side branch, or is there already.
    pub fn has_new_version(&self) -> bool {
        matches!(self.action, Action::Update | Action::AwaitMerge)
    }

    pub fn has_same_app(&self, other: &Self) -> bool {
        self.subject.has_same_app(&other.subject)
    }

    pub fn checkout(&self) -> Option<&Checkout> {
        self.binding.as_ref()?.checkout.as_ref()
    }

    /// The files that it may write.
    pub fn files(&self) -> impl Iterator<Item = &RepoPath> {
        self.binding.iter().flat_map(|binding| binding.files())
    }

    pub fn lane(&self) -> Option<Lane> {
        let Some(checkout) = &self.binding.as_ref()?.checkout else { return Some(Lane::Spec) };
        let branch = checkout.branch()?;
        Some(if self.rule()?.review().is_some() { Lane::Review(branch) } else { Lane::Branch(branch) })
    }

    /// Its binding, if that is in the files, or the spec, that `lane` edits.
    pub fn binding_in(&self, lane: &Lane) -> Option<&Binding> {
        if self.lane()?.base() == lane.base() { self.binding.as_deref() } else { None }
    }

    /// From what is deployed to what is wanted.
    pub fn change(&self) -> Option<Change> {
        let change =
            Change::new(self.rule()?.alias.clone(), self.subject.name()?.clone(), self.from.clone(), self.to.clone());
        Some(Change {
            app_versions: self.chart().map(|chart| chart.app_versions.clone()).unwrap_or_default(),
            origin: self.promoted.as_ref().map(|promoted| promoted.origin()),
            purpose: self.purpose,
            ..change
        })
    }

    pub fn chart(&self) -> Option<&BoundChart> {
        self.binding.as_ref()?.chart.as_deref()
    }

    pub fn elsewhere(&self) -> &[Self] {
        self.elsewhere.as_deref().unwrap_or_default()
    }

    /// `all` are one Application's. Each chart update learns of those that another lane writes.
    pub fn knowing_each_other(all: Vec<Self>) -> Vec<Self> {
        let moves_a_chart = |intent: &Self| intent.is_update() && intent.chart().is_some();
        if all.len() < 2 || !all.iter().any(moves_a_chart) {
            return all;
        }
        let updates: Vec<_> = all.iter().filter(|intent| intent.is_update()).cloned().collect();
        let inform = |intent: Self| {
            if !moves_a_chart(&intent) {
                return intent;
            }
            let others = updates.iter().filter(|other| other.lane() != intent.lane());
            Self { elsewhere: Some(others.cloned().collect()), ..intent }
        };
        all.into_iter().map(inform).collect()
    }

    /// A pause, a closed window or a comment in git, and when that ends by itself.
    fn hold(&self, now: Timestamp) -> Option<(Problem, Option<Timestamp>)> {
        if let Some(comment) = self.binding.as_ref()?.hold().filter(|_| self.purpose != Purpose::Resume) {
            return Some((comment, None));
        }
        let of_project = self.subject.tracked.holds.freeze.as_ref().and_then(|freeze| freeze.at(now));
        let mut holds = of_project.into_iter().chain(self.rule()?.holds.at(now));
        holds.find(|(hold, _)| self.obeys(hold))
    }

    /// A window is for updates. It keeps nobody from going back.
    pub fn obeys(&self, hold: &Problem) -> bool {
        hold.code != Code::OutsideWindow || matches!(self.purpose, Purpose::Update | Purpose::Mark)
    }

    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    #[must_use]
    pub(super) fn with_purpose(self, purpose: Purpose) -> Self {
        Self { purpose, ..self }
    }

    /// One that a revert holds writes the mark for it, where it may push and the version has a line of its own.
    #[must_use]
    pub fn marking_reverts(self, now: Timestamp) -> Self {
        let Some(binding) = self.binding.as_ref().filter(|binding| !binding.reverted.is_empty()) else { return self };
        let has_line = binding.places.first().is_some_and(|place| place.now.is_some() && place.seed.is_none());
        let may_push = binding.tracked.is_none()
            && self.rule().is_some_and(|rule| rule.review().is_none())
            && self.hold(now).is_none();
        if !matches!(self.code, Code::RolledBack | Code::Group) || self.action != Action::Hold || !may_push {
            return self;
        }
        if !has_line {
            let cause = format!(
                "the revert has removed {}, so no `skip` mark is written, and it counts only within --revert-depth",
                binding.target()
            );
            let remedy =
                format!("add `# {}` to a line that gives the version", Directive::Skip(binding.reverted.clone()));
            return self.with_warning(Code::RolledBack.problem(cause, remedy));
        }
        let to = binding.current.clone();
        Self { action: Action::Update, to, purpose: Purpose::Mark, ..self }
    }

    /// It is looked at again at this time, if not sooner.
    #[must_use]
    pub fn waking_at(self, at: Timestamp) -> Self {
        Self { ready_at: Some(self.ready_at.map_or(at, |own| own.min(at))), ..self }
    }

    /// Whether it stops those who are bound to it. A hold does so even with nothing to write.
    pub fn blocker(&self, now: Timestamp) -> Option<Blocker> {
        match self.action {
            Action::Update => None,
            Action::Hold => Some(Blocker { outcome: Outcome::Held, until: self.ready_at, kind: self.kind }),
            Action::Fail => Some(Blocker { outcome: Outcome::Failed, until: None, kind: self.kind }),
            Action::Keep | Action::AwaitMerge | Action::Skip => {
                self.hold(now).map(|(_, until)| Blocker { until, ..Blocker::new(Outcome::Held) })
            }
        }
    }

    /// Those whose status its version rests on, as they were read.
    pub fn upstreams(&self) -> &[Arc<TrackedApp>] {
        self.promoted.as_ref().map_or(&[], |promoted| &promoted.upstreams)
    }

    /// Its choice was made for this candidate. An update waits for the soak.
    #[must_use]
    pub fn promoting(mut self, promoted: Arc<Promoted>) -> Self {
        if self.is_update()
            && let Some((problem, until)) = promoted.wait()
        {
            self = self.stopped(&Objection::Hold(problem, until));
        } else if self.is_update() {
            self.reason = format!("{}; {}", self.reason, promoted.origin());
        } else if self.action != Action::Fail {
            self.reason = format!("{} (upstream: {})", self.reason, promoted.names());
        }
        Self { promoted: Some(promoted), ..self }
    }

    /// An update is held if one of its own holds is in force.
    #[must_use]
    pub fn under_holds(self, now: Timestamp) -> Self {
        if !self.is_update() {
            return self;
        }
        match self.hold(now) {
            Some((hold, until)) => self.held(&hold, until),
            None => self,
        }
    }

    /// For an update.
    #[must_use]
    pub fn held(self, hold: &Problem, until: Option<Timestamp>) -> Self {
        let cause = format!("{} is ready, but {}", self.to, hold.cause);
        Self { ready_at: until, ..self.with_problem(Action::Hold, &hold.code.problem(cause, hold.remedy.clone())) }
    }

    #[must_use]
    pub fn stopped(self, objection: &Objection) -> Self {
        match objection {
            Objection::Hold(problem, until) => {
                Self { ready_at: until.or(self.ready_at), ..self.with_problem(Action::Hold, problem) }
            }
            Objection::Fail(problem) => self.failed(problem),
        }
    }

    #[must_use]
    pub fn failed(self, problem: &Problem) -> Self {
        self.with_problem(Action::Fail, problem)
    }

    fn with_problem(self, action: Action, problem: &Problem) -> Self {
        // The revert holds it, whether or not its mark can be written.
        if self.purpose == Purpose::Mark {
            let warning = problem
                .code
                .problem(format!("the `skip` mark was not written: {}", problem.cause), problem.remedy.clone());
            return Self { action: Action::Hold, ..self }.with_warning(warning);
        }
        Self { action, code: problem.code, reason: problem.to_string(), kind: problem.kind, ..self }
    }

    /// Its version was proposed in the pull request at `url`, and a person closed that.
    #[must_use]
    pub fn declined(self, url: &str) -> Self {
        let cause = format!("{} was proposed and closed unmerged", self.to);
        let problem = Code::Declined.problem(cause, format!("reopen {url}, or wait for a newer tag"));
        Self { declined_in: Some(url.into()), ..self.with_problem(Action::Hold, &problem) }
    }

    /// An update whose version is on the side branch already.
    #[must_use]
    pub fn awaiting_merge(self) -> Self {
        if self.is_update() { Self { action: Action::AwaitMerge, code: Code::NotMerged, ..self } } else { self }
    }

    /// A person has put another version on the side branch.
    pub(super) fn awaiting_merge_of(self, to: Version) -> Self {
        Self { to, ..self.awaiting_merge() }
    }

    #[must_use]
    pub fn with_binding(self, binding: Option<Arc<Binding>>) -> Self {
        Self { binding, ..self }
    }

    pub(super) fn stopped_like(self, other: &Self, reason: String) -> Self {
        Self { action: other.action, code: other.code, kind: other.kind, reason, ..self }
    }

    /// The best version with no range, where it was learnt apart from the choice.
    #[must_use]
    pub fn with_latest(self, latest: Option<Tag>) -> Self {
        Self { latest: latest.or(self.latest.clone()), ..self }
    }

    #[must_use]
    pub fn rendered(self) -> Self {
        Self { is_rendered: true, ..self }
    }

    /// One that is judged twice still has each warning once.
    #[must_use]
    pub fn with_warning(mut self, warning: Problem) -> Self {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
        self
    }

    /// The result where nothing was written. Only a receipt makes an update `updated`.
    pub fn finish(self) -> Finished {
        let is_choosing = self.binding.is_some() && self.to == Version::default();
        let outcome = match self.action {
            Action::Update => return self.failed(&Code::Contended.unavailable("it was not written")).finish(),
            Action::Keep => Outcome::Current,
            Action::AwaitMerge => Outcome::Pending,
            Action::Hold => Outcome::Held,
            Action::Skip => Outcome::Skipped,
            Action::Fail if self.subject.matched.is_some() && is_only_skipped(self.code, self.kind, is_choosing) => {
                Outcome::Skipped
            }
            Action::Fail => Outcome::Failed,
        };
        self.finish_as(outcome)
    }

    pub fn finish_as(mut self, mut outcome: Outcome) -> Finished {
        if self.purpose == Purpose::Mark {
            (outcome, self.to) = (Outcome::Held, Version::default());
        }
        let proof = self.proof();
        let Self {
            subject, binding, from, to, latest, code, mut reason, kind, ready_at, warnings, explanation, ..
        } = self;
        if proof.is_some_and(|proof| proof != Proof::Render)
            && let Some(why) = binding.as_ref().and_then(|binding| binding.unchecked.as_ref())
        {
            reason = format!("{reason}; unchecked: {why}");
        }
        let (entry, unmanaged) = (subject.entry(), subject.rule().and_then(|rule| rule.unmanaged));
        let resource = entry.or(subject.tracked.entries().first()).and_then(|entry| entry.resource.clone());
        let [image, chart] = [Kind::Image, Kind::Chart].map(|kind| entry.filter(|entry| entry.kind == kind));
        let address = binding.as_ref().and_then(|binding| Some(&binding.chart.as_ref()?.address));
        let result = SubjectResult {
            alias: entry.and_then(|entry| entry.alias.clone()),
            kind: entry.map(|entry| entry.kind),
            image: image.map(|entry| entry.spelled.clone()),
            chart: chart
                .map(|entry| address.map_or_else(|| entry.spelled.clone(), ChartAddress::without_version).into()),
            own_label: if chart.is_some() || subject.matched.is_some() { Some(subject.label().into()) } else { None },
            latest,
            resource,
            from,
            to,
            target: binding
                .as_ref()
                .filter(|binding| unmanaged.is_none() || !binding.places.is_empty())
                .map(|binding| binding.target()),
            unmanaged,
            upstreams: self.promoted.map(|promoted| promoted.names().into()),
            pull_request: self.declined_in.map(String::from),
            ready_at,
            proof,
            warnings,
            ..SubjectResult::new(subject.tracked.id.clone(), outcome, code, reason)
        };
        let parent = binding.and_then(|binding| binding.parent.clone());
        Finished { subject, result, parent, is_temporary: kind.is_temporary(), explanation, written_diff: None }
    }
}

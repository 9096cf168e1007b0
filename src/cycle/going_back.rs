//! One Application's intents where its past has a say: reverts, `rollback`, `resume` and automatic rollbacks.

use std::sync::Arc;

use jiff::Timestamp;

use super::chooser::Chooser;
use super::locator::Locator;
use super::past::PastReader;
use super::settings::{Order, OrderKind};
use crate::argocd::AppBackend;
use crate::decide::{
    Finding, Intent, Located, PastChange, Suspect, going_back, judge_last_update, last_step, left_alone, resuming,
    reverted, skipped, with_mark_edits,
};
use crate::deliver::CommitSettings;
use crate::judge::with_groups_kept;
use crate::locate::Binding;
use crate::model::{Application, Code, History, Problem, Purpose, Version, fingerprint};
use crate::rules::Rule;

/// A rollback reads at least this many commits, even if reverts are not looked for.
const ROLLBACK_DEPTH: u16 = 50;
/// A person may ask for one long after the update.
const ORDERED_DEPTH: u16 = 1000;

/// What is the same for all Applications of a cycle.
pub(super) struct PastSettings {
    pub backend: AppBackend,
    pub commits: CommitSettings,
    pub revert_depth: u16,
    pub order: Option<Order>,
}

pub(super) struct Decider<'a> {
    pub locator: &'a Locator,
    pub chooser: &'a Chooser,
    pub settings: &'a PastSettings,
    pub now: Timestamp,
}

/// Each subject's last change and, for each of the status's deployments, whether it had that.
type LastChange = (Option<PastChange>, Vec<bool>);

impl Decider<'_> {
    /// One intent for each subject, in order. They are of one Application, with every group whole.
    pub(super) async fn decide(&self, subjects: Vec<Located>) -> Vec<Intent> {
        let Some(tracked) = subjects.first().map(|located| located.subject.tracked.clone()) else { return Vec::new() };
        let intents = match self.settings.order.as_ref().filter(|order| order.app == tracked.key()) {
            Some(order) => Box::pin(self.obey(order, subjects)).await,
            None if tracked.alarm().is_some() => Box::pin(self.after_an_alarm(subjects)).await,
            None => self.update(subjects).await,
        };
        with_mark_edits(intents, self.now)
    }

    fn reader<'r>(&'r self, located: &'r Located, depth: u16) -> Option<PastReader<'r>> {
        let PastSettings { backend, commits, .. } = self.settings;
        Some(PastReader { locator: self.locator, backend, commits, depth, located, binding: located.binding()? })
    }

    /// History is read only for a write that is due. If a revert turns up there, the choice is made again.
    async fn update(&self, mut subjects: Vec<Located>) -> Vec<Intent> {
        let intents = self.chooser.decide(subjects.clone()).await;
        let mut is_changed = false;
        for (located, _) in subjects
            .iter_mut()
            .zip(&intents)
            .filter(|(_, intent)| intent.has_new_version() && intent.checkout().is_some())
        {
            match (Box::pin(self.reverts(located)).await, located.binding()) {
                (Ok(reverted), Some(binding)) if !reverted.is_empty() => {
                    located.binding = Ok(Some(Arc::new(Binding { reverted, ..(**binding).clone() })));
                }
                (Ok(_), _) => continue,
                (Err(problem), _) => {
                    let stop = |intent: Intent| {
                        if intent.is_update() && intent.checkout().is_some() { intent.failed(&problem) } else { intent }
                    };
                    return intents.into_iter().map(stop).collect();
                }
            }
            is_changed = true;
        }
        if !is_changed {
            return intents;
        }
        Box::pin(self.chooser.decide(subjects))
            .await
            .into_iter()
            .map(|intent| intent.marking_reverts(self.now))
            .collect()
    }

    async fn reverts(&self, located: &Located) -> Result<Vec<Version>, Problem> {
        let depth = self.settings.revert_depth;
        let (Some(reader), Some(rule), 1..) = (self.reader(located, depth), located.subject.rule(), depth) else {
            return Ok(Vec::new());
        };
        let Some(history) = reader.history().await? else { return Ok(Vec::new()) };
        let mut found = reverted(&reader.since_a_revert(&*history).await?, &rule.policy);
        found.retain(|version| {
            rule.policy.order(version, &reader.binding.current).is_none_or(std::cmp::Ordering::is_gt)
        });
        Ok(found)
    }

    async fn obey(&self, order: &Order, subjects: Vec<Located>) -> Vec<Intent> {
        let is_named = |located: &Located| order.alias.as_ref().is_none_or(|alias| located.subject.is_called(alias));
        let groups: Vec<_> =
            subjects.iter().filter(|located| is_named(located)).filter_map(|located| located.subject.group()).collect();
        let is_meant = |located: &Located| {
            is_named(located) || located.subject.group().is_some_and(|group| groups.contains(&group))
        };
        let meant: Vec<_> = subjects.iter().filter(|located| is_meant(located)).cloned().collect();
        let mut intents = match &order.kind {
            OrderKind::Resume => self.resume(meant).await,
            OrderKind::Rollback(to) => match self.versions_to_go_back_to(&meant, to.as_ref()).await {
                Ok(versions) => {
                    self.roll_back(meant, versions, Purpose::Rollback, "`tagwright rollback` was run").await
                }
                Err(problem) => meant.into_iter().map(|located| failing(located, &problem)).collect(),
            },
        }
        .into_iter();
        let own = |located: &Located| {
            if is_meant(located) { intents.next() } else { Some(left_alone(located.clone(), "it was not named")) }
        };
        subjects.iter().filter_map(own).collect()
    }

    /// A revert that has no mark yet can be undone only by making the update again.
    async fn resume(&self, subjects: Vec<Located>) -> Vec<Intent> {
        let mut intents = Vec::new();
        for located in subjects {
            match (resuming(&located, self.now), self.reverts(&located).await) {
                (Some(intent), _) => intents.push(intent),
                (None, Ok(found)) if found.is_empty() => {
                    intents.push(left_alone(located, "it has no mark and no hold"))
                }
                (None, Ok(_)) => intents.extend(self.chooser.decide(vec![located]).await),
                (None, Err(problem)) => intents.push(failing(located, &problem)),
            }
        }
        intents
    }

    /// With `to`, that. Otherwise the version before, for those that the last change moved.
    async fn versions_to_go_back_to(
        &self,
        subjects: &[Located],
        to: Option<&Version>,
    ) -> Result<Vec<(usize, Version)>, Problem> {
        let used = || {
            subjects
                .iter()
                .enumerate()
                .filter_map(|(index, located)| Some((index, self.reader(located, ORDERED_DEPTH)?)))
        };
        if let Some(problem) = subjects
            .iter()
            .find_map(|located| located.binding.as_ref().err().filter(|_| located.subject.matched.is_none()))
        {
            return Err(problem.clone());
        }
        if let Some(to) = to {
            let group = used().next().and_then(|(_, first)| first.located.subject.group());
            if used().skip(1).any(|(_, other)| group.is_none() || other.located.subject.group() != group) {
                return Err(Code::InvalidAnnotation
                    .problem("`--to` is for one image or chart, and there are several", "name one with `--alias`"));
            }
            let is_there =
                |binding: &Binding| binding.current == *to || (to.digest.is_none() && binding.current.tag == to.tag);
            return Ok(used()
                .filter(|(_, reader)| !is_there(reader.binding))
                .map(|(index, _)| (index, to.clone()))
                .collect());
        }
        let mut steps = Vec::new();
        for (index, reader) in used() {
            let subject = &reader.located.subject;
            let changes = match reader.history().await? {
                Some(history) => reader.changes(&*history, usize::MAX).await?,
                None => reader.changes_in_status().await?,
            };
            let skipped = skipped(subject, reader.binding)?;
            if let Some((change, before)) =
                subject.rule().and_then(|rule| last_step(&changes, &reader.binding.current, &skipped, &rule.policy))
            {
                steps.push((index, lane_of(reader.binding), change.clone(), before.cloned()));
            }
        }
        let no_history = |cause| Code::NoHistory.problem(cause, "name the version with `--to`");
        let (_, lane, ..) = steps
            .iter()
            .max_by_key(|(_, _, change, _)| change.at)
            .ok_or_else(|| no_history("no earlier version is in the history"))?;
        let of_lane = || steps.iter().filter(|step| step.1 == *lane);
        let last = of_lane().map(|(_, _, change, _)| change.position).min();
        let versions = of_lane()
            .filter(|(_, _, change, _)| Some(change.position) == last)
            .map(|(index, .., before)| Some((*index, before.clone()?)));
        versions.collect::<Option<_>>().ok_or_else(|| no_history("before the last change, no file gave the version"))
    }

    /// All of `versions` go back, or none does.
    async fn roll_back(
        &self,
        subjects: Vec<Located>,
        versions: Vec<(usize, Version)>,
        purpose: Purpose,
        why: &str,
    ) -> Vec<Intent> {
        let mut intents = Vec::new();
        for (index, located) in subjects.into_iter().enumerate() {
            let Some((_, to)) = versions.iter().find(|(own, _)| *own == index) else {
                intents.push(left_alone(located, "the rollback does not change it"));
                continue;
            };
            intents.push(match self.prepared(&located, to).await {
                Ok(to) => self.chooser.confirm(going_back(located, to, purpose, why, self.now)).await,
                Err(problem) => failing(located, &problem),
            });
        }
        let stopped = versions
            .iter()
            .filter_map(|(index, _)| intents.get(*index))
            .find_map(|intent| Some((intent.subject().label().to_owned(), intent.blocker(self.now)?)));
        let Some((label, blocker)) = stopped else { return with_groups_kept(intents, self.now) };
        let cause = format!("it goes back only together with {label}, which is {}", blocker.outcome);
        let objection = blocker.hold(Code::Group.problem(cause, "clear that first"));
        intents.into_iter().map(|intent| if intent.is_update() { intent.stopped(&objection) } else { intent }).collect()
    }

    /// Sees that the mark will last, and that a pin is kept up.
    async fn prepared(&self, located: &Located, to: &Version) -> Result<Version, Problem> {
        let (Ok(app), Some(binding)) = (&located.subject.tracked.app, located.binding()) else { return Ok(to.clone()) };
        if binding.checkout.is_none() {
            self.settings.backend.check_skip_is_preserved(app).await?;
        }
        let image = located.subject.rule().and_then(Rule::for_image);
        let Some(rule) = image.filter(|_| binding.current.digest.is_some() && to.digest.is_none()) else {
            return Ok(to.clone());
        };
        if to.tag == binding.current.tag {
            return Err(Code::NoHistory
                .problem(format!("it is not known which image {to} was"), "name it with `rollback --to TAG@DIGEST`"));
        }
        let digest = self.chooser.digest(&left_alone(located.clone(), ""), rule.image, to).await?;
        Ok(Version { digest, ..to.clone() })
    }

    async fn after_an_alarm(&self, subjects: Vec<Located>) -> Vec<Intent> {
        match self.finding(&subjects).await {
            Ok(Finding::Nothing) => self.update(subjects).await,
            Ok(Finding::Wait(due)) => {
                self.update(subjects).await.into_iter().map(|intent| intent.waking_at(due)).collect()
            }
            Ok(Finding::RollBack { versions, reason }) => {
                let back = self.roll_back(subjects.clone(), versions, Purpose::AutomaticRollback, &reason).await;
                if back.iter().any(Intent::is_update) {
                    return back;
                }
                // A rollback that cannot be made must not keep a later version out.
                let forward = self.update(subjects).await;
                if forward.iter().any(Intent::is_update) { forward } else { back }
            }
            Err(problem) => subjects.into_iter().map(|located| failing(located, &problem)).collect(),
        }
    }

    async fn finding(&self, subjects: &[Located]) -> Result<Finding, Problem> {
        let Some(Ok(app)) = subjects.first().map(|located| &located.subject.tracked.app) else {
            return Ok(Finding::Nothing);
        };
        // One whose place cannot be read may have been changed by the same update, or by a person since.
        let is_unread = |located: &Located| {
            located
                .binding
                .as_ref()
                .is_err_and(|problem| located.subject.matched.is_none() || problem.kind.is_temporary())
        };
        if subjects.iter().any(is_unread) {
            return Ok(Finding::Nothing);
        }
        let mut changes = Vec::new();
        for located in subjects {
            changes.push(match self.reader(located, self.settings.revert_depth.max(ROLLBACK_DEPTH)) {
                Some(reader) => last_change(&reader, app).await?,
                None => (None, Vec::new()),
            });
        }
        let none = Version::default();
        let suspect = |(located, (change, deployed))| suspect(located, change, deployed, &none);
        let suspects: Vec<_> = subjects
            .iter()
            .zip(changes.iter().map(|(change, deployed)| (change.as_ref(), deployed.clone())))
            .map(suspect)
            .collect();
        Ok(judge_last_update(&suspects, &app.sync, self.now))
    }
}

fn suspect<'a>(
    located: &'a Located,
    change: Option<&'a PastChange>,
    deployed: Vec<bool>,
    none: &'a Version,
) -> Suspect<'a> {
    Suspect {
        rule: located.subject.rule().and_then(|rule| rule.rollback.as_deref()),
        current: located.binding().map_or(none, |binding| &binding.current),
        lane: located.binding().map_or(0, |binding| lane_of(binding)),
        change,
        deployed,
    }
}

fn lane_of(binding: &Binding) -> u64 {
    fingerprint(binding.checkout.as_ref().map(|checkout| (checkout.url.id(), checkout.snapshot.branch())))
}

/// One that was not found keeps its own result.
fn failing(located: Located, problem: &Problem) -> Intent {
    let is_found = located.binding().is_some();
    let intent = Intent::without_choice(located);
    if is_found { intent.failed(problem) } else { intent }
}

async fn last_change(reader: &PastReader<'_>, app: &Application) -> Result<LastChange, Problem> {
    let history = reader.history().await?;
    let change = match &history {
        Some(history) => reader.changes(&**history, usize::MAX).await?.into_iter().find(PastChange::moves_version),
        None => reader.last_patch(),
    };
    let deployed = change.as_ref().map(|change| deployed(change, history.as_deref(), reader.binding, app));
    Ok((change, deployed.unwrap_or_default()))
}

/// A sync names the commit of each source. A change to the spec shows in its sources instead.
fn deployed(change: &PastChange, history: Option<&dyn History>, binding: &Binding, app: &Application) -> Vec<bool> {
    let deployments = app.sync.deployments.iter();
    let source = binding.checkout.as_ref().and_then(|checkout| checkout.source).filter(|_| binding.tracked.is_none());
    if let (Some(source), Some(history), Some(position)) = (source, history, change.position) {
        let since = history.commits().get(..=position).unwrap_or_default();
        return deployments
            .map(|sync| sync.revisions.get(source).is_some_and(|id| since.iter().any(|commit| commit.id == **id)))
            .collect();
    }
    let is_in_spec = app.sources_as_manifest().to_string().contains(binding.current.brief());
    deployments
        .map(|sync| is_in_spec && sync.has_present_spec && sync.started.as_second() >= change.at.as_second())
        .collect()
}

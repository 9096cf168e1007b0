//! One Application's intents where its past has a say: an update that respects reverts, or a step back.

use std::sync::Arc;

use jiff::Timestamp;

use super::chooser::Chooser;
use super::locator::Locator;
use super::past::PastReader;
use super::settings::Order;
use crate::argocd::AppBackend;
use crate::decide::{Intent, Located, Objection, covers, going_back, left_alone, reverted, skipped};
use crate::deliver::CommitSettings;
use crate::judge::with_groups_kept;
use crate::locate::Binding;
use crate::model::{Code, Problem, Purpose, Version, fingerprint};
use crate::rules::Rule;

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

impl Decider<'_> {
    pub(super) fn reader<'r>(&'r self, located: &'r Located, depth: u16) -> Option<PastReader<'r>> {
        let PastSettings { backend, commits, .. } = self.settings;
        Some(PastReader { locator: self.locator, backend, commits, depth, located, binding: located.binding()? })
    }

    pub(super) async fn update(&self, subjects: Vec<Located>) -> Vec<Intent> {
        let intents = self.respecting_reverts(subjects).await;
        let is_promotion = |intent: &Intent| intent.is_update() && !intent.upstreams().is_empty();
        if !intents.iter().any(is_promotion) {
            return intents;
        }
        let mut checked = Vec::with_capacity(intents.len());
        for intent in intents {
            let objection =
                if is_promotion(&intent) { Box::pin(self.check_upstreams(&intent)).await.err() } else { None };
            checked.push(match objection {
                Some(problem) if problem.code == Code::UpstreamNotReady => {
                    intent.stopped(&Objection::Hold(problem, None))
                }
                Some(problem) => intent.failed(&problem),
                None => intent,
            });
        }
        with_groups_kept(checked, self.now)
    }

    /// An upstream's status lags behind its files. One that has gone back there still shows the version as running well.
    async fn check_upstreams(&self, intent: &Intent) -> Result<(), Problem> {
        let (own, version) = (intent.subject(), intent.to());
        for upstream in intent.upstreams() {
            let positions: Vec<_> = (0..upstream.entries().len()).collect();
            for located in self.locator.locate(upstream, &positions).await {
                let has_alias = own.matched.is_none()
                    && own
                        .rule()
                        .and_then(|rule| rule.alias.as_deref())
                        .is_some_and(|alias| located.subject.label() == alias);
                if !has_alias && located.subject.name() != own.name() {
                    continue;
                }
                let binding = match &located.binding {
                    Ok(Some(binding)) => binding,
                    Err(problem) if problem.kind.is_temporary() => return Err(problem.clone()),
                    _ => continue,
                };
                let mut taken_out = skipped(&located.subject, binding)?;
                if binding.current != *version {
                    taken_out.extend(self.reverts(&located).await?);
                }
                if taken_out.iter().any(|mark| covers(mark, version)) {
                    let cause = format!("the upstream {} has gone back from {version}, or skips it", upstream.id);
                    return Err(
                        Code::UpstreamNotReady.problem(cause, "nothing is promoted until it runs another version well")
                    );
                }
            }
        }
        Ok(())
    }

    /// History is read only for a write that is due. If a revert turns up there, the choice is made again.
    async fn respecting_reverts(&self, mut subjects: Vec<Located>) -> Vec<Intent> {
        let intents = self.chooser.decide(subjects.clone()).await;
        let mut is_changed = false;
        for (located, _) in
            subjects.iter_mut().zip(&intents).filter(|(_, intent)| is_due(intent) && intent.checkout().is_some())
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

    pub(super) async fn reverts(&self, located: &Located) -> Result<Vec<Version>, Problem> {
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

    /// All of `versions` go back, or none does.
    pub(super) async fn roll_back(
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
}

/// A chart's obstacle may be the very revert, which its parent has yet to sync.
fn is_due(intent: &Intent) -> bool {
    intent.has_new_version()
        || (!intent.to().is_empty() && intent.chart().is_some_and(|chart| chart.obstacle.is_some()))
}

pub(super) fn lane_of(binding: &Binding) -> u64 {
    fingerprint(binding.checkout.as_ref().map(|checkout| (checkout.url.id(), checkout.snapshot.branch())))
}

/// One that was not found keeps its own result.
pub(super) fn failing(located: Located, problem: &Problem) -> Intent {
    let is_found = located.binding().is_some();
    let intent = Intent::without_choice(located);
    if is_found { intent.failed(problem) } else { intent }
}

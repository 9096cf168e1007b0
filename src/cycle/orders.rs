//! The intents for `tagwright rollback` and `tagwright resume`.

use std::cmp::Ordering;

use super::decider::{Decider, failing, lane_of};
use super::past::PastReader;
use super::settings::{Order, OrderKind};
use crate::decide::{Intent, Located, last_step, left_alone, resuming, skipped};
use crate::locate::Binding;
use crate::model::{Code, Problem, Purpose, Version};

/// A person may ask for one long after the update.
const ORDERED_DEPTH: u16 = 1000;

pub(super) async fn obey(decider: &Decider<'_>, order: &Order, subjects: Vec<Located>) -> Vec<Intent> {
    let is_named = |located: &Located| order.alias.as_ref().is_none_or(|alias| located.subject.is_called(alias));
    let groups: Vec<_> =
        subjects.iter().filter(|located| is_named(located)).filter_map(|located| located.subject.group()).collect();
    let is_meant =
        |located: &Located| is_named(located) || located.subject.group().is_some_and(|group| groups.contains(&group));
    let meant: Vec<_> = subjects.iter().filter(|located| is_meant(located)).cloned().collect();
    let mut intents = match &order.kind {
        OrderKind::Resume => resume(decider, meant).await,
        OrderKind::Rollback(to) => match versions_to_go_back_to(decider, &meant, to.as_ref()).await {
            Ok(versions) => decider.roll_back(meant, versions, Purpose::Rollback, "`tagwright rollback` was run").await,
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
async fn resume(decider: &Decider<'_>, subjects: Vec<Located>) -> Vec<Intent> {
    let mut intents = Vec::new();
    for located in subjects {
        match (resuming(&located, decider.now), decider.reverts(&located).await) {
            (Some(intent), _) => intents.push(intent),
            (None, Ok(found)) if found.is_empty() => intents.push(left_alone(located, "it has no mark and no hold")),
            (None, Ok(_)) => intents.extend(decider.chooser.decide(vec![located]).await),
            (None, Err(problem)) => intents.push(failing(located, &problem)),
        }
    }
    intents
}

/// With `to`, that. Otherwise the version before, for those that the last change moved.
async fn versions_to_go_back_to(
    decider: &Decider<'_>,
    subjects: &[Located],
    to: Option<&Version>,
) -> Result<Vec<(usize, Version)>, Problem> {
    let used = || {
        subjects
            .iter()
            .enumerate()
            .filter_map(|(index, located)| Some((index, decider.reader(located, ORDERED_DEPTH)?)))
    };
    if let Some(problem) =
        subjects.iter().find_map(|located| located.binding.as_ref().err().filter(|_| located.subject.matched.is_none()))
    {
        return Err(problem.clone());
    }
    if let Some(to) = to {
        let group = used().next().and_then(|(_, first)| first.located.subject.group());
        if used().skip(1).any(|(_, other)| group.is_none() || other.located.subject.group() != group) {
            return Err(Code::InvalidAnnotation
                .problem("`--to` is for one image or chart, and there are several", "name one with `--alias`"));
        }
        for (_, PastReader { located, binding, .. }) in used() {
            if located
                .subject
                .rule()
                .is_some_and(|rule| rule.policy.order(to, &binding.current).is_some_and(Ordering::is_gt))
            {
                let cause = format!("{to} is later than {}, and `rollback` only goes back", binding.current);
                return Err(Code::InvalidAnnotation.problem(cause, "name an earlier version, or let the rule take it"));
            }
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

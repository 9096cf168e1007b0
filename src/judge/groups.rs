//! The images of a group are written together, or not at all.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::decide::{Action, Intent, Objection};
use crate::model::Code;
use crate::rules::{RuleEntry, TrackedApp};

/// These positions in `image-list`, and those of the others in their groups or in the same review.
pub fn planned_together(tracked: &TrackedApp, positions: &[usize]) -> Vec<usize> {
    let entries = tracked.images();
    let is_reviewed = |entry: &RuleEntry| entry.rule.as_ref().is_ok_and(|rule| rule.review().is_some());
    let belong_together =
        |a: &RuleEntry, b: &RuleEntry| (a.group.is_some() && a.group == b.group) || (is_reviewed(a) && is_reviewed(b));
    let is_included = |&position: &usize| {
        let mut given = positions.iter().filter_map(|&given| entries.get(given));
        positions.contains(&position) || given.any(|given| belong_together(given, &entries[position]))
    };
    (0..entries.len()).filter(is_included).collect()
}

/// Stops every update of a group in which a member is held, has failed, or is written elsewhere.
pub fn with_groups_kept(intents: Vec<Intent>, now: Timestamp) -> Vec<Intent> {
    let key = |intent: &Intent| {
        let group = intent.subject().group()?;
        Some((intent.subject().tracked.key(), group.to_owned()))
    };
    let mut groups = HashMap::<_, Vec<_>>::new();
    // An image that the Application does not use is no member.
    for intent in intents.iter().filter(|intent| intent.binding().is_some() || intent.action() == Action::Fail) {
        if let Some(key) = key(intent) {
            groups.entry(key).or_default().push(intent);
        }
    }
    let objections: HashMap<_, _> =
        groups.into_iter().filter_map(|(key, members)| Some((key, objection(&members, now)?))).collect();
    if objections.is_empty() {
        return intents;
    }
    let keep = |intent: Intent| match key(&intent).and_then(|key| objections.get(&key)) {
        Some(objection) if intent.is_update() => intent.stopped(objection),
        _ => intent,
    };
    intents.into_iter().map(keep).collect()
}

fn objection(members: &[&Intent], now: Timestamp) -> Option<Objection> {
    for member in members {
        if let Some(blocker) = member.blocker(now) {
            let cause =
                format!("it moves only together with {}, which is {}", member.subject().label(), blocker.outcome);
            return Some(blocker.hold(Code::Group.problem(cause, "clear that first")));
        }
    }
    let first = members.first()?;
    let other = members.iter().find(|member| member.lane() != first.lane())?;
    let (first, other) = (first.subject().label(), other.subject().label());
    let cause = format!("{first} and {other} of one group are written to different places");
    Some(Objection::Fail(Code::Group.problem(cause, "keep their tags on one branch, or take one out of the group")))
}

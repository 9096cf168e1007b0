//! The images of a group are written together, or not at all.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::decide::{Action, Intent, Located, Objection};
use crate::model::Code;
use crate::rules::{RuleEntry, Subject, TrackedApp};

fn belong_together(one: &RuleEntry, other: &RuleEntry) -> bool {
    let is_reviewed = |entry: &RuleEntry| entry.rule.as_ref().is_ok_and(|rule| rule.review().is_some());
    (one.group.is_some() && one.group == other.group) || (is_reviewed(one) && is_reviewed(other))
}

/// Of one Application's subjects, those that are wanted and the others in their groups or in the same review.
pub fn kept_together(mut subjects: Vec<Located>, is_wanted: impl Fn(&Located) -> bool) -> Vec<Located> {
    if subjects.iter().all(&is_wanted) {
        return subjects;
    }
    let wanted: Vec<Subject> =
        subjects.iter().filter(|located| is_wanted(located)).map(|located| located.subject.clone()).collect();
    let goes_along =
        |entry: &RuleEntry| wanted.iter().filter_map(Subject::entry).any(|other| belong_together(entry, other));
    subjects.retain(|located| is_wanted(located) || located.subject.entry().is_some_and(goes_along));
    subjects
}

/// These positions among the entries, and those of the others in their groups or in the same review.
pub fn planned_together(tracked: &TrackedApp, positions: &[usize]) -> Vec<usize> {
    let entries = tracked.entries();
    // A rollback undoes all that an update has changed.
    if tracked.alarm().is_some() {
        return (0..entries.len()).collect();
    }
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
        Some(objection) if intent.is_update() && !intent.purpose().keeps_version() => intent.stopped(objection),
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

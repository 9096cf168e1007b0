//! The images of a group are written together, or not at all.

use std::collections::BTreeMap;

use super::case::Case;
use crate::judge;
use crate::model::{Code, Outcome};

/// Holds the others of each group in which an edit has failed. Tells whether all were held already.
pub(super) fn keep_all_together(cases: &mut [Case]) -> bool {
    let writes = |cases: &[Case]| cases.iter().filter(|case| case.result.is_write()).count();
    let (before, mut groups) = (writes(cases), BTreeMap::<_, Vec<_>>::new());
    for case in cases.iter_mut().filter(|case| case.group().is_some()) {
        groups.entry((case.tracked.key(), case.group().map(str::to_owned))).or_default().push(case);
    }
    for group in groups.values_mut() {
        keep_together(group);
    }
    writes(cases) == before
}

/// Stops every write of one group if a member is held, has failed, or is written elsewhere.
pub(super) fn keep_together(group: &mut [&mut Case]) {
    let apart = group.iter().find(|case| case.lane() != group[0].lane()).map(|other| {
        let cause = format!("{} and {} of one group are written to different places", group[0].label(), other.label());
        (Outcome::Failed, Code::Group.problem(cause, "keep their tags on one branch, or take one out of the group"))
    });
    let stopped = group.iter().find_map(|case| Some((Outcome::Held, judge::held_with(case.label(), case.blocks()?))));
    let Some((outcome, problem)) = stopped.or(apart) else { return };
    for case in group.iter_mut().filter(|case| case.result.is_write()) {
        case.result.stop(outcome, &problem);
    }
}

/// How many images of groups have failed. If an edit adds to that, the others of its group must be judged again.
pub(super) fn broken_groups(cases: &[Case]) -> usize {
    cases.iter().filter(|case| case.result.outcome == Outcome::Failed && case.group().is_some()).count()
}

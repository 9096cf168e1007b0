//! The intents of `rollback` and `resume`, and of an automatic rollback. No strategy chooses their versions.

use jiff::Timestamp;

use super::intent::{Action, Intent, Verdict};
use super::located::Located;
use super::marking::{is_about, reachable, skip_list};
use crate::model::{Code, Purpose, Version};

fn verdict(action: Action, code: Code, to: Version, reason: String) -> Verdict {
    Verdict { action, to, code, reason, ready_at: None, latest: None }
}

/// A subject that stays as it is.
pub fn left_alone(located: Located, why: &str) -> Intent {
    if located.binding().is_none() {
        return Intent::without_choice(located);
    }
    Intent::new(located, verdict(Action::Keep, Code::UpToDate, Version::default(), why.to_owned()), None)
}

pub fn going_back(located: Located, to: Version, purpose: Purpose, why: &str, now: Timestamp) -> Intent {
    let obstacle = located.binding().and_then(|binding| binding.chart.as_ref()?.obstacle.clone());
    let intent =
        Intent::new(located, verdict(Action::Update, Code::Rollback, to, format!("rolled back, since {why}")), None)
            .with_purpose(purpose);
    match obstacle {
        Some(problem) => intent.failed(&problem),
        None => intent.under_holds(now),
    }
}

/// Removes its marks and holds. `None` if it has none.
pub fn resuming(located: &Located, now: Timestamp) -> Option<Intent> {
    let (subject, binding) = (&located.subject, located.binding()?);
    let is_annotated = skip_list(subject).is_ok_and(|list| list.0.iter().any(|(label, _)| is_about(subject, label)));
    if binding.marks.is_empty() && !is_annotated {
        return None;
    }
    let reason = "its marks and holds are removed".to_owned();
    let intent =
        Intent::new(located.clone(), verdict(Action::Update, Code::Resumed, binding.current.clone(), reason), None)
            .with_purpose(Purpose::Resume);
    let is_removed =
        |words: &str| binding.marks.iter().any(|mark| mark.words == words && reachable(binding, mark).is_some());
    let elsewhere = match binding.marks.iter().find(|mark| !is_removed(&mark.words)) {
        Some(mark) => format!("the comment at {}", mark.label),
        None if is_annotated && binding.checkout.is_some() => "the annotation `skip`".to_owned(),
        None => return Some(intent.under_holds(now)),
    };
    Some(
        intent
            .failed(&Code::NoEffect.problem(format!("{elsewhere} is not where this rule writes"), "remove it by hand")),
    )
}

//! From the choice of a version to an intent.

use jiff::Timestamp;

use super::explanation::Explanation;
use super::intent::{Action, Intent, Verdict};
use super::located::Located;
use crate::locate::Binding;
use crate::model::{Application, Code, Problem, Version};
use crate::rules::{ImageRule, Rule};
use crate::select::{Choice, Decision, Strategy, Wait, dropped_variant};

/// `explanation` tells of the tags, and is kept if the subject has a trace.
pub fn decide(located: Located, choice: Choice, explanation: Option<Explanation>, now: Timestamp) -> Intent {
    let (Ok(app), Some(rule), Some(binding)) =
        (&located.subject.tracked.app, located.subject.rule(), located.binding())
    else {
        return Intent::without_choice(located);
    };
    let (action, code, to) = action(&choice.decision, rule, binding);
    let ready_at = choice.next_ready().map(|(at, _)| at);
    let verdict = Verdict { action, to, code, reason: choice.reason, ready_at, latest: choice.latest };
    let obstacle = binding.chart.as_ref().and_then(|chart| chart.obstacle.clone());
    if let Some(problem) = obstacle
        && rule.unmanaged.is_none()
        && !matches!(choice.decision, Decision::Stay | Decision::Floating | Decision::Wait(Wait::RolledBack))
    {
        return Intent::new(located, verdict, explanation).failed(&problem);
    }
    if action == Action::Fail {
        let problem = code.problem(verdict.reason.as_str(), "push that tag again, or correct the image's rules");
        return Intent::new(located, verdict, explanation).failed(&problem);
    }
    let image = rule.for_image();
    let warning = if action == Action::Keep { image.and_then(|rule| not_live(app, rule, binding)) } else { None };
    let verdict = match &warning {
        Some(warning) => Verdict { code: Code::NotLive, reason: warning.to_string(), ..verdict },
        None => verdict,
    };
    let verdict = Verdict { reason: full_reason(&verdict, rule, binding), ..verdict };
    let variant = if action == Action::Update && image.is_some() {
        lost_variant(rule, &binding.current, &verdict.to)
    } else {
        None
    };
    let intent = Intent::new(located, verdict, explanation).under_holds(now);
    match warning.or(variant.filter(|_| intent.is_update())) {
        Some(warning) => intent.with_warning(warning),
        None => intent,
    }
}

/// With the version that is wanted, if it is another than the one that Argo CD reads.
fn action(decision: &Decision, rule: &Rule, binding: &Binding) -> (Action, Code, Version) {
    let current = &binding.current;
    let is_unmerged = binding.tracked.as_ref().is_some_and(|tracked| tracked != current);
    let (action, code) = match decision {
        Decision::Move(to) => {
            let by_digest = matches!(rule.policy.strategy, Strategy::Digest(_)) || to.tag == current.tag;
            return (Action::Update, if by_digest { Code::NewDigest } else { Code::NewerTag }, to.clone());
        }
        Decision::Stay if binding.renames => return (Action::Update, Code::NewName, current.clone()),
        Decision::Stay | Decision::Ahead | Decision::Wait(Wait::TooYoung | Wait::Unsigned) if is_unmerged => {
            return (Action::AwaitMerge, Code::NotMerged, current.clone());
        }
        Decision::Stay => (Action::Keep, Code::UpToDate),
        Decision::Ahead => (Action::Keep, Code::NoStepBack),
        Decision::Wait(Wait::TooYoung) => (Action::Hold, Code::TooYoung),
        Decision::Wait(Wait::Undated) => (Action::Hold, Code::UnknownAge),
        Decision::Wait(Wait::Unsigned) => (Action::Hold, Code::Unsigned),
        Decision::Wait(Wait::RolledBack) => (Action::Hold, Code::RolledBack),
        Decision::Wait(Wait::Group) => (Action::Hold, Code::Group),
        Decision::Tie => (Action::Hold, Code::BuildTimeTie),
        Decision::NoCandidate => (Action::Skip, Code::NoCandidate),
        Decision::Floating => (Action::Skip, Code::Floating),
        Decision::Unknowable => (Action::Fail, Code::Registry),
    };
    (action, code, Version::default())
}

/// The strategy's reason, with what the binding adds to it.
fn full_reason(verdict: &Verdict, rule: &Rule, binding: &Binding) -> String {
    let is_update = verdict.action == Action::Update;
    let mut reason = verdict.reason.clone();
    if verdict.code == Code::NewName {
        reason += ", but the image is not deployed under this name yet";
    }
    if verdict.action == Action::AwaitMerge || (is_update && binding.tracked.is_some() && rule.review().is_none()) {
        reason += "; it waits on a branch that Argo CD does not follow";
    }
    if binding.current_is_live {
        reason += "; no layer that was read has a tag, so the current one is from live status";
    }
    reason
}

/// To SemVer, `6.2.5-alpine` is a pre-release of `6.2.5`. Under `digest`, the user has named the tag.
fn lost_variant(rule: &Rule, from: &Version, to: &Version) -> Option<Problem> {
    let (from, to) = from.tag.as_ref().zip(to.tag.as_ref())?;
    let variant = dropped_variant(from, to)?;
    let remedy = match rule.policy.strategy {
        Strategy::Digest(_) => return None,
        Strategy::Semver(Some(_)) => {
            format!("to keep it, set `allow-tags: regexp:{variant}` and a range such as `1.x-0`")
        }
        _ => format!("to keep it, set `allow-tags: regexp:{variant}`"),
    };
    Some(Code::NewerTag.problem(format!("{to} drops the variant `{variant}` of {from}"), remedy))
}

/// Argo CD has deployed the very commit that holds this version, and yet only others run.
fn not_live(app: &Application, rule: ImageRule<'_>, binding: &Binding) -> Option<Problem> {
    if !binding.settled || binding.current_is_live {
        return None;
    }
    let (live, current) = (app.live(rule.image), &binding.current);
    let is_current = |running: &Version| match running.digest.as_ref().zip(current.digest.as_ref()) {
        Some((runs, pinned)) => runs == pinned,
        // An admission controller may have put a digest in the tag's place.
        None => running.tag == current.tag || running.tag.is_none() && running.digest.is_some(),
    };
    if live.iter().any(is_current) {
        return None;
    }
    let running = live.first()?;
    let running = if running.is_empty() { "latest".to_owned() } else { running.to_string() };
    let cause = format!(
        "Argo CD has synced {current} and is healthy, yet the image runs as {running}: nothing reads {}",
        binding.target()
    );
    let remedy =
        format!("find the key that the chart does read, and name it with `{}`", rule.annotation("helm.image-tag"));
    Some(Code::NotLive.problem(cause, remedy))
}

//! An update, seen from the side branch on which it is to be made. There a person may have set another tag, or a hold.

use super::intent::{Action, Intent};

/// `there` is the same subject, decided on the files of the branch `head`.
pub fn on_side_branch(intent: Intent, there: &Intent, head: &str) -> Intent {
    if !intent.is_update() {
        return intent;
    }
    let binding = there.binding();
    if binding.is_some_and(|binding| binding.current == *intent.to() && !binding.renames) {
        return intent.awaiting_merge();
    }
    match there.action() {
        Action::Hold | Action::Fail => intent.stopped_like(there, format!("on {head}: {}", there.reason())),
        Action::Update if there.to() == intent.to() => intent.with_binding(binding.cloned()),
        _ => intent.awaiting_merge_of(binding.map(|binding| binding.current.clone()).unwrap_or_default()),
    }
}

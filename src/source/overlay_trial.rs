//! What a Kustomize source would build after a write: from the last step alone where that is enough, or else in full.

use super::overlay::Overlay;
use super::overlay_build::{Built, BuiltImage, TRIAL_TAG, Trial, build_all, entry_step, undoes};
use super::overlay_fields::list;
use super::overlay_last_step::{LastStep, Outcome};

/// Each input that cannot be read is taken to have the `assumed` references.
pub fn build(overlay: &Overlay, trial: &Trial, assumed: &[String]) -> Option<Built> {
    from_last_step(overlay, trial).or_else(|| build_all(overlay, trial, assumed))
}

/// `None` unless every input is read, and nothing comes after the source's own entries.
fn last_step(overlay: &Overlay) -> Option<LastStep> {
    let (_, document) = overlay.kustomizations[overlay.top()].file.as_ref()?;
    if list(document.root(0), "replacements").next().is_some() || !overlay.inputs().rewriters.is_empty() {
        return None;
    }
    let no_entries =
        Trial { entries: Some((overlay.top(), Vec::new())), overrides: Some(Vec::new()), ..Trial::default() };
    let built = build_all(overlay, &no_entries, &[]).filter(|built| built.is_complete && !built.images.is_empty())?;
    let fields = built.images.into_iter().map(|image| (image.holder, image.reference));
    LastStep::new(fields, Trial::default().entries_at(overlay, overlay.top()))
}

fn from_last_step(overlay: &Overlay, trial: &Trial) -> Option<Built> {
    let top = overlay.top();
    if !trial.values.is_empty() || trial.entries.as_ref().is_some_and(|(position, _)| *position != top) {
        return None;
    }
    let last_step = overlay.last_step.get_or_init(|| last_step(overlay)).as_ref()?;
    let entries = trial.entries_at(overlay, top);
    let (mut images, mut undone_by) = (Vec::new(), None);
    for Outcome { holder, start, reference, steps } in last_step.with(&entries)? {
        let mut before = start;
        for (entry, after) in &steps {
            if undoes(before, after) {
                undone_by = Some(entry_step(overlay, top, entry));
            }
            before = after;
        }
        images.push(BuiltImage { reference, holder: holder.clone() });
    }
    let has_trial_tag = images.iter().any(|image| image.reference.contains(TRIAL_TAG));
    Some(Built { images, has_trial_tag, is_complete: true, undone_by })
}

//! Whether what runs shows that a write to `images` entries takes effect, so that no render is needed.

use crate::model::{Application, ImageName, Proof, Version};
use crate::source::{EntryChain, ImageEntry, Overlay};

/// An entry that exists, with the position of its kustomization.
pub(super) type Written<'a> = (usize, &'a ImageEntry);

/// `Live` if the entries give the very reference that runs, and nothing else in the source could give it too.
pub(super) fn of_entries(app: &Application, overlay: &Overlay, written: &[Written<'_>]) -> Proof {
    let is_proved = |entry: &Written<'_>| is_live(app, overlay, *entry, written);
    if !written.is_empty() && written.iter().all(is_proved) { Proof::Live } else { Proof::Layers }
}

fn is_live(app: &Application, overlay: &Overlay, (position, entry): Written<'_>, written: &[Written<'_>]) -> bool {
    let own = overlay.trace(position, true, &entry.name);
    let (Ok(image), Ok(version)) = (own.name.parse::<ImageName>(), entry.version().parse::<Version>()) else {
        return false;
    };
    let live = app.live(&image);
    if version.is_empty() || live.is_empty() || live.iter().any(|running| *running != version) {
        return false;
    }
    let inputs = overlay.inputs();
    // What a remote base or component holds is not known, but the source's own entries come after all of it.
    if inputs.has_gaps || !inputs.rewriters.is_empty() || (overlay.has_unknown_inputs && position != overlay.top()) {
        return false;
    }
    let is_in_other_component = |at: usize| at != position && overlay.kustomizations[at].is_component;
    let is_set_by_us = |chain: &EntryChain| {
        chain.setter().is_some_and(|(at, setter)| written.contains(&(*at, setter)))
            && chain
                .steps
                .iter()
                .all(|(at, step)| !step.is_pattern() && step.tag_suffix.is_none() && !is_in_other_component(*at))
    };
    let mut is_used = !overlay.knows_all_images(position);
    for (used, chain) in overlay.traced_uses() {
        if image.is(&chain.name) {
            if !is_set_by_us(chain) || (used.is_patch && is_in_other_component(used.position)) {
                return false;
            }
            is_used = true;
        }
    }
    is_used && is_set_by_us(&own)
}

//! Which of a Kustomize source's `images` entries a rule is about.

use std::collections::BTreeSet;

use super::keys::WantedImage;
use crate::model::{Tag, Version, split_reference};
use crate::rules::ImageRule;
use crate::source::{EntryChain, ImageUse, Overlay};

/// Whether some entry is about this image, by either of its names.
pub(super) fn names(overlay: &Overlay, rule: ImageRule<'_>) -> bool {
    let about = |name: &str| rule.image.is(name) || rule.kustomize_name.as_deref() == Some(name);
    overlay.chains().iter().any(|chain| about(&chain.name) || passes(chain, about))
}

fn passes(chain: &EntryChain, test: impl Fn(&str) -> bool) -> bool {
    chain.steps.iter().any(|(_, entry)| test(&entry.name))
}

fn without_entry(name: &str) -> EntryChain {
    EntryChain { steps: Vec::new(), name: name.to_owned() }
}

/// The chains that are to get the new tag. One with no steps needs a new entry.
pub(super) fn of_rule(wanted_image: &WantedImage<'_>, overlay: &Overlay) -> Vec<EntryChain> {
    let WantedImage { app, rule, .. } = wanted_image;
    let all = overlay.chains();
    let matching = |test: &dyn Fn(&EntryChain) -> bool| {
        let chains: Vec<_> = all.iter().filter(|chain| test(chain) && overlay.may_act(chain)).cloned().collect();
        (!chains.is_empty()).then_some(chains)
    };
    let Some(given) = rule.kustomize_name.as_deref() else {
        return matching(&|chain| rule.image.is(&chain.name) && !is_anothers(wanted_image, chain))
            .or_else(|| matching(&|chain| rule.image.is(&chain.name) && !is_used_directly(wanted_image, overlay)))
            .or_else(|| matching(&|chain| !rule.image.is(&chain.name) && passes(chain, |name| rule.image.is(name))))
            .or_else(|| as_the_resources_spell_it(wanted_image, overlay))
            .unwrap_or_else(|| {
                let live = app.live_images().map(|(name, _)| name).find(|name| rule.image.is(name));
                vec![without_entry(live.unwrap_or(rule.image.as_str()))]
            });
    };
    let is_in_resources = || overlay.inputs().uses.iter().any(|used| split_reference(&used.reference).0 == given);
    let under_another_name = || {
        if is_in_resources() {
            return None;
        }
        let is_live = app.live_images().any(|(name, _)| name == given);
        matching(&|chain| chain.name == given && rule.image.is(given))
            .or_else(|| matching(&|chain| !is_live && rule.image.is(&chain.name) && !is_anothers(wanted_image, chain)))
    };
    matching(&|chain| passes(chain, |name| name == given))
        .or_else(under_another_name)
        // Its entry acts on nothing, but a new one above it may, under the name that it gives.
        .or_else(|| all.iter().find(|chain| passes(chain, |name| name == given)).map(|chain| vec![chain.clone()]))
        .unwrap_or_else(|| vec![without_entry(given)])
}

/// Whether a chain that ends in the image is for other containers than the rule's: another rule names it,
/// or it has a name of its own and a tag that the rule leaves out.
fn is_anothers(wanted_image: &WantedImage<'_>, chain: &EntryChain) -> bool {
    let rule = wanted_image.rule;
    let rules = wanted_image.entries.iter().filter_map(|entry| entry.rule.as_ref().ok());
    let mut given = rules.filter_map(|other| other.kustomize_name.as_deref()).filter(|name| !rule.image.is(name));
    let tag = chain.setter().and_then(|(_, entry)| entry.new_tag.as_ref()?.parse::<Tag>().ok());
    given.any(|given| passes(chain, |name| name == given))
        || (passes(chain, |name| !rule.image.is(name)) && tag.is_some_and(|tag| !rule.policy.admits(&tag)))
}

/// Whether some container has the image under its own name, at a tag that the rule admits, and no entry acts on it.
fn is_used_directly(wanted_image: &WantedImage<'_>, overlay: &Overlay) -> bool {
    let rule = wanted_image.rule;
    overlay.traced_uses().any(|(used, chain)| {
        let (name, version) = split_reference(&used.reference);
        let tag = || version.parse::<Version>().ok().and_then(|version| version.tag);
        rule.image.is(name) && tag().is_some_and(|tag| rule.policy.admits(&tag)) && chain.steps.is_empty()
    })
}

/// A chain with no entry yet for each spelling of the image, since Kustomize compares names as text.
fn as_the_resources_spell_it(wanted_image: &WantedImage<'_>, overlay: &Overlay) -> Option<Vec<EntryChain>> {
    let (app, image) = (wanted_image.app, wanted_image.rule.image);
    let used = overlay.inputs().uses.iter().map(|used| split_reference(&used.reference).0);
    let mut names: BTreeSet<_> = used.filter(|name| image.is(name)).collect();
    if !overlay.knows_all_images(overlay.top()) {
        names.extend(app.live_images().map(|(name, _)| name).find(|name| image.is(name)));
    }
    (!names.is_empty()).then(|| names.into_iter().map(without_entry).collect())
}

/// The containers that have the image before or after the entries, each with those that act on it.
pub(super) fn uses_of<'a>(
    rule: ImageRule<'a>,
    overlay: &'a Overlay,
) -> impl Iterator<Item = (&'a ImageUse, &'a EntryChain)> {
    overlay
        .traced_uses()
        .filter(|(used, chain)| rule.image.is(split_reference(&used.reference).0) || rule.image.is(&chain.name))
}

//! Whether the places in a manifest that was found through its parent hold the values that are in force.

use serde_json::Value;

use super::binding::{Binding, Effect, Place, Setter};
use crate::model::{Application, Code, Problem};
use crate::rules::Patch;
use crate::source::{MANIFEST_REMEDY, Manifest, ThroughParent};
use crate::yaml::{Document, Node, Step};

/// Refuses a place that a template fills in, or that a patch could override.
pub(super) fn in_force(manifest: &Manifest, live: &Application, mut binding: Binding) -> Result<Binding, Problem> {
    let Some(ThroughParent { parent, set, patches }) = &manifest.through_parent else { return Ok(binding) };
    let in_cluster = if patches.is_empty() { Value::Null } else { live.sources_as_manifest() };
    for place in &mut binding.places {
        let refused = |why: String| {
            let cause = format!("`{}` in {} {why}", place.label, manifest.file);
            Err(Code::NoEffect.problem(cause, MANIFEST_REMEDY))
        };
        if set.is_some() && !is_spelt_out(manifest, place) {
            return refused("is templated, or is not in the ApplicationSet's template".into());
        }
        if let Some(patch) = patches.iter().find(|patch| may_override(patch, manifest, place, &in_cluster)) {
            return refused(format!("may not be the value in force, since {} sets that field too", patch.label));
        }
        place.effect = Effect::Child { parent: parent.id.clone(), set: set.clone() };
    }
    Ok(Binding { parent: Some(parent.clone()), ..binding })
}

fn node<'m>(manifest: &'m Manifest, place: &Place) -> Option<Node<'m>> {
    manifest.document.root(manifest.index)?.at(place.setter.key())
}

fn is_spelt_out(manifest: &Manifest, place: &Place) -> bool {
    let Some((text, now)) = node(manifest, place).and_then(Node::text).zip(place.now.as_deref()) else { return false };
    let Setter::InText(_, key) = &place.setter else { return text == now };
    Document::parse(text).is_ok_and(|values| values.roots().any(|root| root.at(key).and_then(Node::text) == Some(now)))
}

/// A patch that names the field wins, unless the cluster has the manifest's value and the patch does not give that.
fn may_override(patch: &Patch, manifest: &Manifest, place: &Place, in_cluster: &Value) -> bool {
    let steps = place.setter.key().steps().strip_prefix(manifest.prefix.steps()).unwrap_or_default();
    let field = steps.iter().rev().find_map(|step| match step {
        Step::Key(key) if key != "value" => Some(key.as_str()),
        _ => None,
    });
    if !field.is_some_and(|field| patch.text.contains(field)) {
        return false;
    }
    let live = steps.iter().fold(in_cluster, |json, step| match step {
        Step::Key(key) => &json[key.as_str()],
        Step::Index(index) => &json[index],
    });
    let is_live = node(manifest, place).map(Node::to_json).unwrap_or_default() == *live;
    patch.is_computed || !is_live || place.now.as_ref().is_some_and(|now| patch.text.contains(now))
}

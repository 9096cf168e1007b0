//! An image's binding in a Helm source: `helm_keys` picks its keys, `helm_version` reads them and says
//! what moves with them, and `helm_layer` where each is written.

use super::binding::{Binding, agreed};
use super::helm_keys::{KeyChoice, KeyOrigin};
use super::helm_layer::{LayerChoice, WriteTo};
use super::helm_spelling::Spelling;
use super::helm_version::VersionReader;
use super::keys::{Mentions, VersionKey, WantedImage};
use super::marks;
use super::trace::{Notes, Row, Table};
use crate::model::{Code, ImageName, Problem, Proof, hide_logins};
use crate::source::{Body, Layer, LayerValue, ResolvedSource, Stack, Unread};

pub(super) struct Helm<'a> {
    pub wanted_image: &'a WantedImage<'a>,
    pub resolved: &'a ResolvedSource<'a>,
    pub stack: &'a Stack,
    pub write_to: &'a WriteTo,
    /// Gives another image of this source that needs the default key.
    pub rival: &'a dyn Fn() -> Option<ImageName>,
}

impl Helm<'_> {
    pub(super) fn locate(&self, mentions: &Mentions, notes: &mut Notes) -> Result<Binding, Problem> {
        let Self { wanted_image, resolved, stack, write_to, rival } = *self;
        let choice = KeyChoice { wanted_image, stack, mentions };
        let (version_keys, origin) = choice.keys(rival)?;
        if let Some(trace) = notes.trace_mut() {
            trace.tables = version_keys.iter().map(|version_key| self.table(version_key, origin)).collect();
        }
        let reader = VersionReader { wanted_image, stack };
        let (mut keys, mut versions) = (Vec::new(), Vec::new());
        for version_key in &version_keys {
            versions.push((format!("`{}`", version_key.key()), reader.read(version_key, &mut keys)?));
            notes.warnings.extend(self.named_elsewhere(version_key, mentions));
        }
        let remedy = format!("make them agree, or name one with `{}`", wanted_image.rule.annotation("helm.image-tag"));
        let current = agreed(versions, remedy)?;
        let is_default_parameter = origin == KeyOrigin::Default && matches!(write_to, WriteTo::Parameters(_));
        let name = match version_keys.first() {
            Some(version_key) => reader.name_key(version_key, is_default_parameter)?,
            None => None,
        };
        let other_name =
            |version_key: &VersionKey| matches!(version_key, VersionKey::Whole(key) if !wanted_image.is_at(stack, key));
        let renames = wanted_image.live.is_empty() && (name.is_some() || version_keys.iter().any(other_name));
        keys.extend(name);
        let in_layers =
            |key| stack.near(key).flat_map(move |layer| marks::in_layer(wanted_image.app, resolved, layer, key));
        let marks = keys.iter().flat_map(|moving| in_layers(&moving.key)).collect();
        let spelling = Spelling { wanted_image, stack, current: &current };
        let doubt = spelling.doubt(&version_keys, &keys).map(Box::new);
        let is_plain = doubt.is_none() && !spelling.may_move_another(&version_keys);
        let (binding, is_in_place) = LayerChoice {
            app: wanted_image.app,
            resolved,
            stack,
            write_to,
            may_add_keys: !wanted_image.rule.is_matched,
        }
        .binding(&keys, current)?;
        let is_named_here = version_keys.iter().all(|version_key| mentions.version_keys.contains(version_key));
        let named_at = if is_named_here { None } else { choice.discovered().first().map(|at| at.key().to_string()) };
        let is_ours = is_named_here || (origin == KeyOrigin::Annotated && named_at.is_none());
        let is_live = is_ours && is_in_place && binding.unchecked.is_none() && wanted_image.runs_only(&binding.current);
        let proof = if is_live && is_plain { Proof::Live } else { Proof::Layers };
        Ok(Binding { renames, marks, proof, named_at, doubt, ..binding })
    }

    /// A warning for a key that no layer sets, while they name the image at another.
    fn named_elsewhere(&self, version_key: &VersionKey, mentions: &Mentions) -> Option<Problem> {
        let (key, elsewhere) = (version_key.key(), mentions.version_keys.first()?.key());
        if self.stack.winner(key).is_some() || mentions.version_keys.contains(version_key) {
            return None;
        }
        let cause = format!("no layer sets `{key}`, while the layers name the image at `{elsewhere}`");
        Some(Code::UnclearKey.problem(cause, "check the annotation, or remove it to have the key found"))
    }

    fn table(&self, version_key: &VersionKey, origin: KeyOrigin) -> Table {
        let key = version_key.key();
        let is_empty = version_key.text(self.stack).is_empty();
        let reader = VersionReader { wanted_image: self.wanted_image, stack: self.stack };
        let stand_in = reader.stand_in(version_key).filter(|_| is_empty);
        let winner = self.stack.winner(key).map(|(position, _)| position).filter(|_| stand_in.is_none());
        let row = |(position, layer): (usize, &Layer)| {
            let value = match (&layer.body, layer.value_at(key)) {
                _ if layer.own_key(key).is_none() => return None,
                (Body::Assignment(..), LayerValue::Nothing) => return None,
                (Body::Unread(Unread::Opaque(why)), _) => format!("(not read: {why})"),
                (Body::Unread(Unread::Failed(_)), _) => "(could not be read)".to_owned(),
                _ if layer.file.as_ref().is_some_and(|file| !file.exists()) => "(no such file)".to_owned(),
                (_, LayerValue::Nothing) => "(not set)".to_owned(),
                (_, LayerValue::Unset | LayerValue::Text("")) => "(empty)".to_owned(),
                (_, LayerValue::Obstacle(obstacle)) => format!("({obstacle})"),
                (_, LayerValue::Text(text)) => hide_logins(text),
            };
            Some(Row { layer: layer.label.clone(), value, wins: winner == Some(position) })
        };
        let key_origin = match origin {
            KeyOrigin::Annotated => "named by an annotation",
            KeyOrigin::Discovered => "found by the image's name",
            KeyOrigin::Default => "the default, since no layer names the image",
        };
        let first = stand_in.map(|(layer, tag)| Row { layer, value: tag.to_string(), wins: true });
        let rows = first.into_iter().chain(self.stack.layers.iter().enumerate().filter_map(row)).collect();
        Table { key: key.to_string(), key_origin, rows }
    }
}

//! An image's binding in a Helm source: `helm_version` says which keys move, and `helm_layer` where each is written.

use super::binding::{Binding, agreed};
use super::helm_layer::{LayerChoice, WriteTo};
use super::helm_version::VersionReader;
use super::hold;
use super::keys::{KeyOrigin, Mentions, VersionKey, WantedImage};
use super::trace::{Notes, Row, Table};
use crate::model::{Code, Problem, hide_logins};
use crate::source::{Body, Layer, LayerValue, ResolvedSource, Stack, Unread};
use crate::yaml::KeyPath;

pub(super) struct Helm<'a> {
    pub wanted_image: &'a WantedImage<'a>,
    pub resolved: &'a ResolvedSource<'a>,
    pub stack: &'a Stack,
    pub write_to: &'a WriteTo,
}

impl Helm<'_> {
    pub(super) fn locate(&self, mentions: &Mentions, notes: &mut Notes) -> Result<Binding, Problem> {
        let Self { wanted_image, resolved, stack, write_to } = *self;
        let (version_keys, origin) = wanted_image.version_keys(stack, mentions)?;
        if let Some(trace) = &mut notes.trace {
            trace.tables = version_keys.iter().map(|version_key| self.table(version_key.key(), origin)).collect();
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
        let hold = keys.iter().find_map(|moving| {
            let layer = &stack.layers[stack.winner(&moving.key)?.0];
            let Body::Yaml(file, document) = &layer.body else { return None };
            hold::at(file, *document, &moving.key, &layer.label)
        });
        let binding = LayerChoice { app: wanted_image.app, resolved, stack, write_to }.binding(&keys, current)?;
        Ok(Binding { renames, hold, ..binding })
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

    fn table(&self, key: &KeyPath, origin: KeyOrigin) -> Table {
        let winner = self.stack.winner(key).map(|(position, _)| position);
        let row = |(position, layer): (usize, &Layer)| {
            let value = match (&layer.body, layer.value_at(key)) {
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
        Table { key: key.to_string(), key_origin, rows: self.stack.layers.iter().enumerate().filter_map(row).collect() }
    }
}

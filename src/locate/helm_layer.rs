//! In which layer of a Helm source each key is written, and whether a stronger layer would hide it.

use super::binding::{Binding, Effect, Place, Setter, would_add_a_key};
use super::helm_version::MovingKey;
use super::settings_file::{SettingsFile, pair_values};
use crate::model::{Application, Code, Problem, RepoId, Version};
use crate::source::{Body, File, Layer, LayerValue, Rank, ResolvedSource, SettingsOrigin, Stack, Tree, Unread};
use crate::yaml::KeyPath;

/// Which kind of layer takes the write.
pub(super) enum WriteTo {
    Parameters(SettingsFile),
    /// The manifest's inline values, or its parameters.
    Manifest(SettingsFile),
    /// One of these layers, all of one file.
    Named(Vec<usize>),
    /// The values file that fits best, in this repository if one is given.
    Inferred(Option<RepoId>),
}

pub(super) struct LayerChoice<'a> {
    pub app: &'a Application,
    pub resolved: &'a ResolvedSource<'a>,
    pub stack: &'a Stack,
    pub write_to: &'a WriteTo,
    /// False for what a wildcard has matched.
    pub may_add_keys: bool,
}

impl LayerChoice<'_> {
    /// Also says whether each place already holds the value that is in force.
    pub(super) fn binding(&self, keys: &[MovingKey], current: Version) -> Result<(Binding, bool), Problem> {
        let (mut binding, mut is_in_place) = (Binding::new(None, current, Vec::new()), true);
        for moving in keys {
            let (place, position) = match self.write_to {
                WriteTo::Parameters(settings_file) => self.parameter(settings_file, moving)?,
                WriteTo::Manifest(settings_file) => {
                    self.inline(settings_file, moving).map_or_else(|| self.parameter(settings_file, moving), Ok)?
                }
                WriteTo::Named(positions) => self.in_file(moving, positions)?,
                WriteTo::Inferred(repository) => self.in_file(moving, &self.writable(repository.as_ref()))?,
            };
            let checkout = match self.write_to {
                WriteTo::Parameters(settings_file) | WriteTo::Manifest(settings_file) => settings_file.checkout(),
                _ => self.stack.layers[position].file.as_ref().map(|file| file.checkout.clone()),
            };
            if let Some((first, other)) =
                binding.checkout.as_ref().zip(checkout.as_ref()).filter(|(first, other)| !first.is(other))
            {
                let cause = format!(
                    "the image's keys are spread over {} and {}, so no one commit can move them",
                    first.url, other.url
                );
                return Err(
                    Code::UnclearKey.problem(cause, "name one file with `write-back-target: helmvalues:<path>`")
                );
            }
            binding.checkout = checkout;
            binding.unchecked = binding.unchecked.or(self.check_above(moving, position)?);
            is_in_place &= match place.setter {
                Setter::Parameter { .. } => place.now.is_some() && place.seed.is_none(),
                Setter::Field { .. } => false,
                _ => place.now.is_some() && self.stack.layers[position].has(&moving.key),
            };
            if !self.may_add_keys
                && matches!(place.setter, Setter::Key(_) | Setter::InText(..))
                && !self.stack.layers[position].has(&moving.key)
            {
                return Err(would_add_a_key(&place));
            }
            binding.places.push(place);
        }
        Ok((binding, is_in_place))
    }

    /// Refuses a write that a stronger layer would hide, and says which of those cannot be read.
    fn check_above(&self, moving: &MovingKey, position: usize) -> Result<Option<String>, Problem> {
        let above = self.stack.above(Some(position));
        if let Some(mask) = above.iter().rfind(|layer| layer.value_at(&moving.key) != LayerValue::Nothing) {
            let target = if matches!(self.stack.layers[position].rank, Rank::Defaults | Rank::File { .. })
                && !matches!(self.write_to, WriteTo::Parameters(_))
            {
                &self.stack.layers[position].label
            } else {
                "a parameter"
            };
            let cause = format!(
                "`{}` is set by {}, which beats {target}, so a write there would not deploy",
                moving.key, mask.label
            );
            return Err(Code::Masked.problem(cause, format!("remove it from there, or {}", remedy_for(mask))));
        }
        let hidden = above.iter().find_map(|layer| match layer.body {
            Body::Unread(Unread::Opaque(why)) => Some(format!("`{}` is {why} and could override it", layer.label)),
            _ => None,
        });
        let own_files = match (&self.resolved.tree, self.write_to) {
            (Tree::Unread(Unread::Opaque(why)), WriteTo::Parameters(_) | WriteTo::Manifest(_))
                if !self.resolved.source.is_from_chart_repository() =>
            {
                Some(format!("the chart is {why}, where an override file could replace it"))
            }
            _ => None,
        };
        Ok(hidden.or(own_files))
    }

    /// The values files in git that are not sealed. A chart's own counts unless its values come through a `$ref`.
    fn writable(&self, repository: Option<&RepoId>) -> Vec<usize> {
        let layers = &self.stack.layers;
        let has_refs = layers.iter().any(|layer| layer.rank == Rank::File { through_ref: true });
        let fits = |layer: &Layer| {
            if (layer.rank == Rank::Defaults && has_refs) || layer.is_sealed() {
                return false;
            }
            layer.file.as_ref().is_some_and(|file| repository.is_none_or(|id| file.checkout.url.id() == id))
        };
        (0..layers.len()).filter(|&position| fits(&layers[position])).collect()
    }

    /// The last of `candidates` that sets the key; else the last with most of its path, a file that exists first.
    fn in_file(&self, moving: &MovingKey, candidates: &[usize]) -> Result<(Place, usize), Problem> {
        let best = |key: &KeyPath| {
            candidates.iter().copied().max_by_key(|&position| {
                let layer = &self.stack.layers[position];
                let reach = if layer.value_at(key) == LayerValue::Nothing { layer.reach(key) } else { usize::MAX };
                (reach, layer.file.as_ref().is_some_and(File::exists), position)
            })
        };
        // A digest or a name joins its tag, unless a stronger file sets it.
        let sets_it = |position: &usize| self.stack.layers[*position].value_at(&moving.key) != LayerValue::Nothing;
        let position =
            best(&moving.tag_key).max(best(&moving.key).filter(sets_it)).ok_or_else(|| self.nothing_in_git())?;
        let layer = &self.stack.layers[position];
        if let Some(list) = moving.key.enclosing_list().filter(|_| self.stack.is_from_chart(&moving.key)) {
            let cause = format!(
                "`{}` is in a list of the chart's defaults, which a value in {} would replace whole",
                moving.key, layer.label
            );
            return Err(Code::NoEffect.problem(cause, format!("copy the list `{list}` into that file")));
        }
        let place = Place {
            file: layer.file.as_ref().map(|file| file.path.clone()),
            document: layer.document(),
            label: moving.key.to_string(),
            scalar: layer.root().map_or_else(|| moving.key.to_string(), |root| root.scalar_id(&moving.key)),
            effect: Effect::Values(moving.key.clone()),
            form: moving.form.clone(),
            now: moving.now.clone(),
            seed: None,
            setter: Setter::Key(moving.key.clone()),
        };
        Ok((place, position))
    }

    fn nothing_in_git(&self) -> Problem {
        if let Some(sealed) = self.stack.layers.iter().find(|layer| layer.is_sealed()) {
            let cause =
                format!("the only values file that could be written is {}, which SOPS has sealed", sealed.label);
            return Code::EditRefused.problem(cause, "list a file that is not encrypted in `valueFiles`");
        }
        self.stack.read_failure().cloned().unwrap_or_else(|| {
            let repository = if matches!(self.write_to, WriteTo::Inferred(Some(_))) { "`git-repository`" } else { "git" };
            Code::NoEffect.problem(
                format!("{} reads no values file in {repository}, so no commit could change what it deploys", self.resolved.label()),
                "list one as `$values/<path>` in `valueFiles`, or use `write-back-method: argocd` or `write-back-target: application:<file>`",
            )
        })
    }

    /// The manifest's own `valuesObject` or `values`, unless a parameter wins or the key is in a list that they lack.
    fn inline(&self, settings_file: &SettingsFile, moving: &MovingKey) -> Option<(Place, usize)> {
        let layers = &self.stack.layers;
        let position = layers.iter().rposition(|layer| {
            matches!(layer.rank, Rank::Values(SettingsOrigin::Spec) | Rank::ValuesObject(SettingsOrigin::Spec))
        })?;
        let by_parameter =
            |key| self.stack.winner(key).is_some_and(|(winner, _)| matches!(layers[winner].rank, Rank::Parameter(..)));
        let lacks_list =
            moving.key.enclosing_list().is_some() && layers[position].value_at(&moving.key) == LayerValue::Nothing;
        if by_parameter(&moving.key) || lacks_list {
            return None;
        }
        let (setter, scalar) = if layers[position].rank == Rank::Values(SettingsOrigin::Spec) {
            let text = settings_file.path(&settings_file.base, &["helm", "values"]);
            (
                Setter::InText(text.clone(), moving.key.clone()),
                format!(
                    "{text}/{}",
                    layers[position].root().map(|root| root.scalar_id(&moving.key)).unwrap_or_default()
                ),
            )
        } else {
            let key = settings_file.path(&settings_file.base, &["helm", "valuesObject"]).then(moving.key.steps());
            let root = settings_file.file.as_ref().and_then(|(_, document, index)| document.root(*index));
            let scalar = root.map_or_else(|| key.to_string(), |root| root.scalar_id(&key));
            (Setter::Key(key), scalar)
        };
        Some((
            settings_file.place(moving.key.to_string(), scalar, setter, moving.form.clone(), moving.now.as_deref()),
            position,
        ))
    }

    fn parameter(&self, settings_file: &SettingsFile, moving: &MovingKey) -> Result<(Place, usize), Problem> {
        let (layers, key) = (&self.stack.layers, &moving.key);
        let (origin, parameters) = self.resolved.parameters();
        let list =
            settings_file.list(self.resolved, ["helm", "parameters"], *origin, || pair_values(parameters, true))?;
        let existing = self.stack.near(key).rev().find_map(|layer| match (layer.rank, &layer.body) {
            (Rank::Parameter(_, index), Body::Assignment(path, _)) if path == key => Some(index),
            _ => None,
        });
        let setter = if let Some(index) = existing {
            let force = (parameters[index].force_string != Some(true)).then(|| list.field(index, "forceString"));
            Setter::Parameter {
                value: list.field(index, "value"),
                force,
                always_force: self.app.status.is_some() && settings_file.file.is_none(),
            }
        } else {
            self.check_list_survives(key)?;
            list.new_pair(&key.to_string(), true)
        };
        let position = layers.iter().rposition(|layer| layer.rank != Rank::FileParameter).unwrap_or(0);
        Ok((list.place(&key.to_string(), setter, moving.form.clone(), moving.now.as_deref()), position))
    }

    /// A parameter patches an item only of a list from a values file or inline values. It wipes the chart's own.
    fn check_list_survives(&self, key: &KeyPath) -> Result<(), Problem> {
        let Some(list) = key.enclosing_list() else { return Ok(()) };
        let supplies = |layer: &Layer| {
            layer.value_at(&list) != LayerValue::Nothing || matches!(layer.body, Body::Unread(Unread::Opaque(_)))
        };
        if self.stack.layers.iter().filter(|layer| !layer.rank.is_defaults()).any(supplies) {
            return Ok(());
        }
        Err(Code::NoEffect.problem(
            format!("a parameter `{key}` would replace the chart's whole list `{list}` with this one value"),
            "copy the list into a values file, or write the chart's own with `write-back-target: helmvalues`",
        ))
    }
}

/// How to have this layer written instead.
fn remedy_for(layer: &Layer) -> String {
    match (layer.rank, &layer.file) {
        _ if layer.is_from_chart => "list your own file after it in `valueFiles`".to_owned(),
        _ if layer.is_sealed() => {
            "list a plain file after it in `valueFiles`, since SOPS has sealed that one".to_owned()
        }
        (_, Some(file)) => format!("set `write-back-target: helmvalues:/{}`", file.path),
        (
            Rank::Parameter(SettingsOrigin::Spec, _)
            | Rank::Values(SettingsOrigin::Spec)
            | Rank::ValuesObject(SettingsOrigin::Spec),
            _,
        ) => "use `write-back-method: argocd`, or `write-back-target: application:<file>`".to_owned(),
        (Rank::FileParameter, _) => "name another key".to_owned(),
        _ => "remove `write-back-target`, so that the override file is written".to_owned(),
    }
}

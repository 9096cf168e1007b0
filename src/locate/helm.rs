//! An image's site in a Helm source: which keys move, and in which layer they are written.

use super::binding::{Binding, Effect, Form, Place, Setter, agreed, read_version};
use super::keys::{self, Mentions, Provenance, VersionKey, WantedImage};
use super::settings_file::{SettingsFile, pair_values};
use super::trace::{Notes, Row, Table};
use crate::model::{Code, Digest, Problem, RepoId, Version, split_reference};
use crate::source::{Body, Layer, LayerValue, Rank, ResolvedSource, SettingsOrigin, Stack, Tree, Unread};
use crate::yaml::KeyPath;

/// Which kind of layer takes the write.
pub(super) enum Into<'a> {
    Parameters(&'a SettingsFile),
    /// The manifest's inline values, or its parameters.
    Manifest(&'a SettingsFile),
    /// One of these layers, all of one file.
    Named(Vec<usize>),
    /// The values file that fits best, in this repository if one is given.
    Inferred(Option<&'a RepoId>),
}

/// A key that moves with the image.
struct Part {
    key: KeyPath,
    form: Form,
    /// The key that holds the tag which this one goes with.
    anchor: KeyPath,
}

pub(super) struct Helm<'a> {
    pub wanted_image: &'a WantedImage<'a>,
    pub resolved: &'a ResolvedSource<'a>,
    pub stack: &'a Stack,
    pub into: Into<'a>,
}

impl Helm<'_> {
    pub(super) fn locate(&self, mentions: &Mentions, notes: &mut Notes) -> Result<Binding, Problem> {
        let (version_keys, provenance) = self.wanted_image.version_keys(self.stack, mentions)?;
        if let Some(trace) = &mut notes.trace {
            trace.tables = version_keys.iter().map(|version_key| self.table(version_key.key(), provenance)).collect();
        }
        let (mut parts, mut versions) = (Vec::new(), Vec::new());
        for version_key in &version_keys {
            versions.push((format!("`{}`", version_key.key()), self.read(version_key, &mut parts)?));
            if let Some(elsewhere) = mentions.version_keys.first().filter(|_| {
                self.stack.winner(version_key.key()).is_none() && !mentions.version_keys.contains(version_key)
            }) {
                let cause = format!(
                    "no layer sets `{}`, while the layers name the image at `{}`",
                    version_key.key(),
                    elsewhere.key()
                );
                notes
                    .warnings
                    .push(Code::UnclearKey.problem(cause, "check the annotation, or remove it to have the key found"));
            }
        }
        let remedy =
            format!("make them agree, or name one with `{}`", self.wanted_image.rule.annotation("helm.image-tag"));
        let current = agreed(versions, remedy)?;
        let name =
            version_keys.first().map(|version_key| self.name_part(version_key, provenance)).transpose()?.flatten();
        let other_name = |version_key: &VersionKey| matches!(version_key, VersionKey::Whole(key) if !self.wanted_image.is_at(self.stack, key));
        let renames = self.wanted_image.live.is_empty() && (name.is_some() || version_keys.iter().any(other_name));
        parts.extend(name);
        let hold = parts.iter().find_map(|part| {
            let layer = &self.stack.layers[self.stack.winner(&part.key)?.0];
            let Body::Yaml(file, document) = &layer.body else { return None };
            super::hold::at(file, *document, &part.key, &layer.label)
        });
        Ok(Binding { renames, hold, ..self.binding(&parts, current)? })
    }

    /// The version at one place. The keys that make it up are added to `parts`.
    fn read(&self, version_key: &VersionKey, parts: &mut Vec<Part>) -> Result<Version, Problem> {
        let (stack, key) = (self.stack, version_key.key());
        let winner = stack.winner(key);
        let failed =
            stack.above(winner.as_ref().map(|(position, _)| *position)).iter().find_map(|layer| match &layer.body {
                Body::Unread(Unread::Failed(problem)) => Some(problem),
                _ => None,
            });
        if let Some(problem) = failed {
            return Err(problem.clone());
        }
        let label =
            format!("`{key}` in {}", winner.as_ref().map_or("", |(position, _)| &stack.layers[*position].label));
        if let Some((_, LayerValue::Obstacle(obstacle))) = winner {
            let remedy = format!(
                "point `{}` or `{}` at a key that holds one",
                self.wanted_image.rule.annotation("helm.image-tag"),
                self.wanted_image.rule.annotation("helm.image-spec")
            );
            return Err(Code::UnclearKey.problem(format!("{label} cannot hold a tag: it is {obstacle}"), remedy));
        }
        let text = stack.text(key).unwrap_or_default();
        let mut version = read_version(
            if matches!(version_key, VersionKey::Whole(_)) { split_reference(text).1 } else { text },
            &label,
        )?;
        let mut pins = self.pins_beside(key)?;
        // A chart that has a key for the digest often uses the tag elsewhere too, where a digest would not fit.
        let vacant = key.sibling("digest").filter(|pin| {
            self.wanted_image.rule.policy.pins()
                && pins.is_empty()
                && version.digest.is_none()
                && pin != key
                && stack.is_vacant(pin)
        });
        pins.extend(vacant.map(|pin| (pin, None, Form::Digest(None))));
        let with_digest = version.digest.is_some() || pins.is_empty();
        let form = match version_key {
            VersionKey::Tag(_) => Form::Tag { with_digest },
            VersionKey::Whole(_) if self.wanted_image.is_at(stack, key) => {
                Form::Reference { name: split_reference(text).0.to_owned(), with_digest }
            }
            VersionKey::Whole(_) => Form::Reference { name: self.spelling_for(key)?, with_digest },
        };
        parts.push(Part { key: key.clone(), form, anchor: key.clone() });
        for (pin, digest, form) in pins {
            version.digest = digest;
            parts.push(Part { key: pin, form, anchor: key.clone() });
        }
        Ok(version)
    }

    /// The non-empty `digest` and `sha` keys beside a tag, each with the form in which it is written.
    fn pins_beside(&self, key: &KeyPath) -> Result<Vec<(KeyPath, Option<Digest>, Form)>, Problem> {
        let mut pins = Vec::new();
        for pin in ["digest", "sha"].into_iter().filter_map(|name| key.sibling(name)).filter(|pin| pin != key) {
            let Some(text) = self.stack.text(&pin) else { continue };
            let forms = [
                (text.to_owned(), None),
                (format!("sha256:{text}"), Some("")),
                (text.replacen('@', "", 1), Some("@sha256:")),
            ];
            match forms.into_iter().find_map(|(spelt, prefix)| Some((spelt.parse().ok()?, Form::Digest(prefix)))) {
                Some((digest, form)) => pins.push((pin, Some(digest), form)),
                // Too short for a digest: it is the commit that the image was built from.
                None if pin.last_key() == Some("sha")
                    && text.len() <= 40
                    && text.bytes().all(|byte| byte.is_ascii_hexdigit()) => {}
                None => {
                    let cause = format!(
                        "`{pin}` holds `{}`, which is no digest that can be kept up with the tag",
                        text.escape_debug()
                    );
                    return Err(Code::UnclearKey.problem(cause, "put a digest there, or empty it"));
                }
            }
        }
        Ok(pins)
    }

    /// The name, if there is a key for it and the layers do not already give it.
    fn name_part(&self, version_key: &VersionKey, provenance: Provenance) -> Result<Option<Part>, Problem> {
        let (wanted_image, stack) = (self.wanted_image, self.stack);
        // Without a status it is not known whether the image runs, and many charts mean something else by `image.name`.
        let not_live = wanted_image.live.is_empty() && (wanted_image.rule.force || wanted_image.app.status.is_some());
        let by_default = provenance == Provenance::Default && not_live && matches!(self.into, Into::Parameters(_));
        let key = wanted_image.rule.helm.name.clone().or_else(|| by_default.then(|| KeyPath::of(["image", "name"])));
        let Some(key) = key.filter(|_| matches!(version_key, VersionKey::Tag(_))) else { return Ok(None) };
        if wanted_image.is_at(stack, &key)
            || (stack.text(&key).is_none() && wanted_image.is_beside(stack, version_key.key()))
        {
            return Ok(None);
        }
        Ok(Some(Part { form: Form::Name(self.spelling_for(&key)?), key, anchor: version_key.key().clone() }))
    }

    /// The name as listed, less what a `registry` key beside `key` already supplies.
    fn spelling_for(&self, key: &KeyPath) -> Result<String, Problem> {
        let image = &self.wanted_image.rule.image;
        let Some(host) = keys::registry_beside(self.stack, key) else { return Ok(image.to_string()) };
        let rest = image.as_str().strip_prefix(host).and_then(|rest| rest.strip_prefix('/'));
        rest.or(image.is(&format!("{host}/{}", image.path())).then(|| image.path())).map(str::to_owned).ok_or_else(
            || {
                let cause =
                    format!("the `registry` beside `{key}` is {host}, so no name written there would give {image}");
                Code::UnclearKey.problem(cause, format!("set that key to {}, or empty it", image.registry()))
            },
        )
    }

    fn binding(&self, parts: &[Part], current: Version) -> Result<Binding, Problem> {
        let mut binding = Binding::new(None, current, Vec::new());
        for part in parts {
            let (place, position) = match &self.into {
                Into::Parameters(settings_file) => self.parameter(settings_file, part)?,
                Into::Manifest(settings_file) => {
                    self.inline(settings_file, part).map_or_else(|| self.parameter(settings_file, part), Ok)?
                }
                Into::Named(positions) => self.in_file(part, positions)?,
                Into::Inferred(repository) => self.in_file(part, &self.writable(*repository))?,
            };
            let checkout = match &self.into {
                Into::Parameters(settings_file) | Into::Manifest(settings_file) => settings_file.checkout(),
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
            binding.unchecked = binding.unchecked.or(self.check_above(part, position)?);
            binding.places.push(place);
        }
        Ok(binding)
    }

    /// Refuses a write that a stronger layer would hide, and says which of those cannot be read.
    fn check_above(&self, part: &Part, position: usize) -> Result<Option<String>, Problem> {
        let above = self.stack.above(Some(position));
        if let Some(mask) = above.iter().rfind(|layer| layer.value_at(&part.key) != LayerValue::Nothing) {
            let target = if matches!(self.stack.layers[position].rank, Rank::Defaults | Rank::File { .. })
                && !matches!(self.into, Into::Parameters(_))
            {
                &self.stack.layers[position].label
            } else {
                "a parameter"
            };
            let cause = format!(
                "`{}` is set by {}, which beats {target}, so a write there would not deploy",
                part.key, mask.label
            );
            return Err(Code::Masked.problem(cause, format!("remove it from there, or {}", way_to(mask))));
        }
        let hidden = above.iter().find_map(|layer| match layer.body {
            Body::Unread(Unread::Opaque(why)) => Some(format!("`{}` is {why} and could override it", layer.label)),
            _ => None,
        });
        let own_files = match (&self.resolved.tree, &self.into) {
            (Tree::Unread(Unread::Opaque(why)), Into::Parameters(_) | Into::Manifest(_))
                if !self.resolved.source.is_from_chart_repository() =>
            {
                Some(format!("the chart is {why}, where an override file could replace it"))
            }
            _ => None,
        };
        Ok(hidden.or(own_files))
    }

    /// The values files in git. A chart's own counts unless its values come through a `$ref`.
    fn writable(&self, repository: Option<&RepoId>) -> Vec<usize> {
        let layers = &self.stack.layers;
        let has_refs = layers.iter().any(|layer| layer.rank == Rank::File { through_ref: true });
        let fits = |layer: &Layer| {
            let file = layer.file.as_ref().filter(|_| layer.rank != Rank::Defaults || !has_refs);
            file.is_some_and(|file| repository.is_none_or(|id| file.checkout.url.id() == id))
        };
        (0..layers.len()).filter(|&position| fits(&layers[position])).collect()
    }

    /// The last of `candidates` that sets the key; else the last with most of its path, a file that exists first.
    fn in_file(&self, part: &Part, candidates: &[usize]) -> Result<(Place, usize), Problem> {
        let best = |key: &KeyPath| {
            candidates.iter().copied().max_by_key(|&position| {
                let layer = &self.stack.layers[position];
                let reach = if layer.value_at(key) == LayerValue::Nothing { layer.reach(key) } else { usize::MAX };
                (reach, layer.file.as_ref().is_some_and(crate::source::File::exists), position)
            })
        };
        // A digest or a name joins its tag, unless a stronger file sets it.
        let sets_it = |position: &usize| self.stack.layers[*position].value_at(&part.key) != LayerValue::Nothing;
        let position = best(&part.anchor).max(best(&part.key).filter(sets_it)).ok_or_else(|| self.nothing_in_git())?;
        let layer = &self.stack.layers[position];
        let place = Place {
            file: layer.file.as_ref().map(|file| file.path.clone()),
            document: layer.document(),
            label: part.key.to_string(),
            scalar: layer.root().map_or_else(|| part.key.to_string(), |root| root.scalar_id(&part.key)),
            effect: Effect::Values(part.key.clone()),
            form: part.form.clone(),
            now: self.stack.text(&part.key).map(str::to_owned),
            seed: None,
            setter: Setter::Key(part.key.clone()),
        };
        Ok((place, position))
    }

    fn nothing_in_git(&self) -> Problem {
        let failed = self.stack.layers.iter().find_map(|layer| {
            if let Body::Unread(Unread::Failed(problem)) = &layer.body { Some(problem.clone()) } else { None }
        });
        failed.unwrap_or_else(|| {
            let repository = if matches!(self.into, Into::Inferred(Some(_))) { "`git-repository`" } else { "git" };
            Code::NoEffect.problem(
                format!("{} reads no values file in {repository}, so no commit could change what it deploys", self.resolved.label()),
                "list one as `$values/<path>` in `valueFiles`, or use `write-back-method: argocd` or `write-back-target: application:<file>`",
            )
        })
    }

    /// The manifest's own `valuesObject` or `values`, unless a parameter wins or the key is in a list that they lack.
    fn inline(&self, settings_file: &SettingsFile, part: &Part) -> Option<(Place, usize)> {
        let layers = &self.stack.layers;
        let position = layers.iter().rposition(|layer| {
            matches!(layer.rank, Rank::Values(SettingsOrigin::Spec) | Rank::ValuesObject(SettingsOrigin::Spec))
        })?;
        let by_parameter =
            |key| self.stack.winner(key).is_some_and(|(winner, _)| matches!(layers[winner].rank, Rank::Parameter(..)));
        let lacks_list =
            part.key.enclosing_list().is_some() && layers[position].value_at(&part.key) == LayerValue::Nothing;
        if by_parameter(&part.key) || lacks_list {
            return None;
        }
        let (setter, scalar) = if layers[position].rank == Rank::Values(SettingsOrigin::Spec) {
            let text = settings_file.path(&settings_file.base, &["helm", "values"]);
            (
                Setter::InText(text.clone(), part.key.clone()),
                format!("{text}/{}", layers[position].root().map(|root| root.scalar_id(&part.key)).unwrap_or_default()),
            )
        } else {
            let key = settings_file.path(&settings_file.base, &["helm", "valuesObject"]).then(part.key.steps());
            let root = settings_file.file.as_ref().and_then(|(_, document, index)| document.root(*index))?;
            (Setter::Key(key.clone()), root.scalar_id(&key))
        };
        Some((
            settings_file.place(part.key.to_string(), scalar, setter, part.form.clone(), self.stack.text(&part.key)),
            position,
        ))
    }

    fn parameter(&self, settings_file: &SettingsFile, part: &Part) -> Result<(Place, usize), Problem> {
        let (layers, key) = (&self.stack.layers, &part.key);
        let (origin, parameters) = self.resolved.pairs(|settings| settings.helm.as_ref()?.parameters.as_ref());
        let list = settings_file.list(self.resolved, ["helm", "parameters"], origin, pair_values(&parameters, true))?;
        let existing = layers.iter().rev().find_map(|layer| match (layer.rank, &layer.body) {
            (Rank::Parameter(_, index), Body::Assignment(path, _)) if path == key => Some(index),
            _ => None,
        });
        let setter = if let Some(index) = existing {
            let force = (parameters[index].force_string != Some(true)).then(|| list.field(index, "forceString"));
            Setter::Parameter {
                value: list.field(index, "value"),
                force,
                always_force: self.wanted_image.app.status.is_some() && settings_file.file.is_none(),
            }
        } else {
            self.check_list_survives(key)?;
            list.new_pair(&key.to_string(), true)
        };
        let position = layers.iter().rposition(|layer| layer.rank != Rank::FileParameter).unwrap_or(0);
        Ok((list.place(&key.to_string(), setter, part.form.clone(), self.stack.text(key)), position))
    }

    /// A parameter patches an item only of a list from a values file or inline values. It wipes the chart's own.
    fn check_list_survives(&self, key: &KeyPath) -> Result<(), Problem> {
        let Some(list) = key.enclosing_list() else { return Ok(()) };
        let supplies = |layer: &Layer| {
            layer.value_at(&list) != LayerValue::Nothing || matches!(layer.body, Body::Unread(Unread::Opaque(_)))
        };
        if self.stack.layers.iter().filter(|layer| layer.rank != Rank::Defaults).any(supplies) {
            return Ok(());
        }
        Err(Code::NoEffect.problem(
            format!("a parameter `{key}` would replace the chart's whole list `{list}` with this one value"),
            "copy the list into a values file, or write the chart's own with `write-back-target: helmvalues`",
        ))
    }

    fn table(&self, key: &KeyPath, provenance: Provenance) -> Table {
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
                (_, LayerValue::Text(text)) => text.to_owned(),
            };
            Some(Row { layer: layer.label.clone(), value, wins: winner == Some(position) })
        };
        let provenance = match provenance {
            Provenance::Annotated => "named by an annotation",
            Provenance::Discovered => "found by the image's name",
            Provenance::Default => "the default, since no layer names the image",
        };
        Table { key: key.to_string(), provenance, rows: self.stack.layers.iter().enumerate().filter_map(row).collect() }
    }
}

/// How to have this layer written instead.
fn way_to(layer: &Layer) -> String {
    match (layer.rank, &layer.file) {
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

//! A Helm source's value layers, weakest first, and which of them wins at a key.

use std::sync::Arc;

use super::files::File;
use super::layer::{Body, Layer, LayerValue, Rank};
use super::layer_list::LayerList;
use super::refs::shown_part;
use super::resolved::ResolvedSource;
use super::value_files::{self, Content};
use super::view::{Halt, Tree, Unread, View};
use crate::model::{Code, Parameter, Problem, hide_logins};
use crate::yaml::{Document, KeyPath, Step};

/// Each is a layer, and each look at a key goes through the layers.
const MAX_DOCUMENTS: usize = 1000;
const MAX_LAYERS: usize = 5000;
/// Of one source's values together, which are all in memory at once.
const MAX_BYTES: usize = 32 << 20;
const MAX_NODES: usize = 4_000_000;

/// A chart whose defaults are among the layers.
pub(super) struct StackedChart {
    /// Where its values stand: the top, or the aliases that lead to it.
    pub path: KeyPath,
    pub app_version: Option<String>,
    /// A subchart's `values.yaml`.
    pub values: Option<File>,
}

#[derive(Default)]
pub struct Stack {
    pub layers: LayerList,
    /// Parents come before their subcharts. Empty unless the charts were read.
    pub(super) charts: Vec<StackedChart>,
    /// Where the values of disabled subcharts stand.
    pub(super) disabled: Vec<KeyPath>,
    /// The dependencies that come from a registry, named as an image would be.
    pub oci_charts: Vec<String>,
    /// Of all that was parsed for the layers.
    pub(super) bytes: usize,
    pub(super) nodes: usize,
}

impl Stack {
    /// The layers that cost no download: all but those in an archive, and the subcharts'.
    pub fn load(view: &View<'_>, resolved: &ResolvedSource<'_>) -> Result<Self, Halt> {
        let mut stack = Self::default();
        let defaults = match &resolved.tree {
            Tree::Git(checkout) => {
                Content::File { file: checkout.find(&resolved.folder, "values.yaml")?, absence: None }
            }
            Tree::Unread(unread) => Content::Unread(unread.clone()),
        };
        stack.add(Rank::Defaults, "the chart's values.yaml", defaults)?;
        for input in value_files::inputs(view, resolved)? {
            stack.add(Rank::File { through_ref: input.through_ref }, &input.entry, input.content)?;
        }
        stack.add_settings(resolved)?;
        Ok(stack)
    }

    /// A file that `write-back-target` names though the source is not seen to read it, under whatever Helm settings the source has.
    pub fn of_named_file(file: File, resolved: &ResolvedSource<'_>) -> Result<Self, Problem> {
        let mut stack = Self::default();
        stack.add(Rank::File { through_ref: false }, "", Content::File { file, absence: None })?;
        stack.add_settings(resolved)?;
        Ok(stack)
    }

    fn add(&mut self, rank: Rank, entry: &str, content: Content) -> Result<(), Problem> {
        let (file, absence) = match content {
            Content::File { file, absence } => (file, absence),
            Content::Broken(problem) => return Err(problem),
            Content::Unread(body) => {
                self.layers.edit().push(Layer::new(rank, hide_logins(entry), Body::Unread(body)));
                return Ok(());
            }
        };
        let first = self.layers.len();
        let label = if file.exists() { file.path.to_string() } else { shown_part(entry, &file.path) };
        self.add_yaml(rank, &label, &file.read()?).map_err(|why| file.unusable(why))?;
        for layer in &mut self.layers.edit()[first..] {
            layer.file = Some(file.clone());
            layer.absence.clone_from(&absence);
        }
        Ok(())
    }

    /// Helm 4 merges a file's documents in order, so each is a layer.
    pub(super) fn add_yaml(&mut self, rank: Rank, label: &str, document: &Arc<Document>) -> Result<(), String> {
        if let Some(root) = document.roots().find(|root| !root.is_map() && !root.is_null()) {
            return Err(format!("line {} holds {}, where Helm needs a mapping", document.line(root), root.describe()));
        }
        self.count(document)?;
        let mut filled: Vec<_> =
            document.roots().enumerate().filter(|(_, root)| root.is_map()).map(|(index, _)| index).collect();
        let several = filled.len() > 1;
        if filled.is_empty() {
            filled.push(document.roots().len().saturating_sub(1));
        }
        for index in filled {
            let label = if several { format!("{label} (document {})", index + 1) } else { label.to_owned() };
            self.layers.edit().push(Layer::new(rank, label, Body::Yaml(document.clone(), index)));
        }
        Ok(())
    }

    fn count(&mut self, document: &Document) -> Result<(), String> {
        self.bytes += document.text().len();
        self.nodes += document.node_count();
        let limit = if document.roots().len() > MAX_DOCUMENTS {
            format!("{MAX_DOCUMENTS} documents in a values file")
        } else if self.layers.len() > MAX_LAYERS {
            format!("{MAX_LAYERS} files and documents of values for one source")
        } else if self.bytes > MAX_BYTES {
            format!("{} MiB of values for one source", MAX_BYTES >> 20)
        } else if self.nodes > MAX_NODES {
            format!("{MAX_NODES} nodes of values for one source")
        } else {
            return Ok(());
        };
        Err(format!("it is past the limit of {limit}"))
    }

    fn add_inline(&mut self, rank: Rank, label: &str, text: &str) -> Result<(), Problem> {
        let added = Document::parse(text)
            .map_err(|error| error.to_string())
            .and_then(|parsed| self.add_yaml(rank, label, &Arc::new(parsed)));
        added.map_err(|why| Code::CannotRender.problem(format!("{label} cannot be used: {why}"), "correct it"))
    }

    fn add_settings(&mut self, resolved: &ResolvedSource<'_>) -> Result<(), Problem> {
        let before = self.layers.len();
        for (origin, text) in resolved.values_objects() {
            let label = format!("`valuesObject` of {}", resolved.origin_label(origin));
            self.add_inline(Rank::ValuesObject(origin), &label, &text)?;
        }
        // `valuesObject`, even an empty one, makes Argo CD ignore `values`.
        if self.layers.len() == before
            && let Some((origin, text)) = resolved.setting(|settings| settings.helm.as_ref()?.values.as_ref())
        {
            self.add_inline(Rank::Values(origin), &format!("`values` of {}", resolved.origin_label(origin)), text)?;
        }
        let (origin, parameters) = resolved.parameters().clone();
        let mut ordered: Vec<_> = parameters.into_iter().enumerate().collect();
        // `--set-string` beats `--set`, whatever their order.
        ordered.sort_by_key(|(_, parameter)| parameter.force_string == Some(true));
        for (index, Parameter { name, value, force_string, .. }) in ordered {
            let (rank, value) = (Rank::Parameter(origin, index), Some(value.unwrap_or_default()));
            let layer = assignment(rank, "parameter", name, value, &resolved.origin_label(origin));
            self.layers.edit().extend(layer.map(|layer| Layer { is_string: force_string == Some(true), ..layer }));
        }
        let (origin, files) = resolved.pairs(|settings| settings.helm.as_ref()?.file_parameters.as_ref());
        for Parameter { name, .. } in files {
            self.layers.edit().extend(assignment(
                Rank::FileParameter,
                "file parameter",
                name,
                None,
                &resolved.origin_label(origin),
            ));
        }
        Ok(())
    }

    /// The strongest layer that has something at `key`, by its position.
    pub fn winner(&self, key: &KeyPath) -> Option<(usize, LayerValue<'_>)> {
        // A null in the place of a whole subchart leaves its defaults.
        let spares_subchart =
            |layer: &Layer| self.subcharts_above(key).any(|chart| chart.path.steps().len() == layer.reach(key));
        let mut values = self.layers.near(key).map(|position| (position, self.layers[position].value_at(key)));
        values.rfind(|(position, value)| match value {
            LayerValue::Nothing => false,
            LayerValue::Unset => !spares_subchart(&self.layers[*position]),
            _ => true,
        })
    }

    /// The layers that could have something at `key`, weakest first.
    pub fn near(&self, key: &KeyPath) -> impl DoubleEndedIterator<Item = &Layer> + use<'_> {
        self.layers.near(key).map(|position| &self.layers[position])
    }

    /// Whether the charts' layers are among them already.
    pub fn has_charts(&self) -> bool {
        !self.charts.is_empty()
    }

    /// The charts whose values `key` is in, from the source's own down.
    fn charts_above(&self, key: &KeyPath) -> impl Iterator<Item = &StackedChart> {
        self.charts.iter().filter(|chart| key.steps().starts_with(chart.path.steps()))
    }

    fn subcharts_above(&self, key: &KeyPath) -> impl Iterator<Item = &StackedChart> {
        self.charts_above(key).skip(1)
    }

    /// For a key in a subchart's `global`: that of the topmost chart that sets it, since this is copied down. Else `key`.
    pub fn key_in_force(&self, key: &KeyPath) -> KeyPath {
        self.parents_global(key).unwrap_or_else(|| key.clone())
    }

    fn parents_global(&self, key: &KeyPath) -> Option<KeyPath> {
        let own = &key.steps()[self.subcharts_above(key).last()?.path.steps().len()..];
        if !matches!(own.first(), Some(Step::Key(first)) if first == "global") {
            return None;
        }
        self.charts_above(key).map(|chart| chart.path.then(own)).find(|key| self.winner(key).is_some())
    }

    /// The `appVersion` of the chart whose values `key` is in.
    pub fn app_version(&self, key: &KeyPath) -> Option<&str> {
        self.charts_above(key).last()?.app_version.as_deref()
    }

    /// The `global` of the chart whose values `key` is in.
    pub fn global_for(&self, key: &KeyPath) -> KeyPath {
        self.charts_above(key).last().map(|chart| chart.path.clone()).unwrap_or_default().key("global")
    }

    pub fn is_in_disabled_subchart(&self, key: &KeyPath) -> bool {
        self.disabled.iter().any(|path| key.steps().starts_with(path.steps()))
    }

    /// Whether the value at `key` is a subchart's default, or from an archive.
    pub fn is_from_chart(&self, key: &KeyPath) -> bool {
        self.winner(key).is_some_and(|(position, _)| self.layers[position].is_from_chart)
    }

    /// Why some layer could not be read.
    pub fn read_failure(&self) -> Option<&Problem> {
        self.layers.iter().find_map(|layer| match &layer.body {
            Body::Unread(Unread::Failed(problem)) => Some(problem),
            _ => None,
        })
    }

    /// The text that Helm gets at `key`, unless it is empty.
    pub fn text(&self, key: &KeyPath) -> Option<&str> {
        match self.winner(self.parents_global(key).as_ref().unwrap_or(key))?.1 {
            LayerValue::Text(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    /// What a template prints for the value at `key`, if that is not how it is spelt.
    pub fn misprinted(&self, key: &KeyPath) -> Option<String> {
        self.layers[self.winner(key)?.0].node_at(key)?.misprinted()
    }

    /// Whether the key is written out, but empty.
    pub fn is_empty_at(&self, key: &KeyPath) -> bool {
        self.winner(key).is_some_and(|(position, value)| {
            value == LayerValue::Text("")
                || (value == LayerValue::Unset && self.layers[position].reach(key) == key.steps().len())
        })
    }

    /// The layers stronger than the one at `position`; all of them for `None`.
    pub fn above(&self, position: Option<usize>) -> &[Layer] {
        &self.layers[position.map_or(0, |position| position + 1)..]
    }
}

fn assignment(rank: Rank, kind: &str, name: Option<String>, value: Option<String>, origin: &str) -> Option<Layer> {
    let path: KeyPath = name?.parse().ok()?;
    Some(Layer::new(rank, format!("the {kind} `{path}` of {origin}"), Body::Assignment(path, value)))
}

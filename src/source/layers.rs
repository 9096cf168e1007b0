//! A Helm source's value layers, weakest first, and what each says about a key.

use std::borrow::Cow;
use std::sync::Arc;

use super::files::{File, is_sealed};
use super::layer_list::LayerList;
use super::refs::shown_part;
use super::resolved::{ResolvedSource, SettingsOrigin};
use super::value_files::{self, Content};
use super::view::{Halt, Tree, Unread, View};
use crate::model::{Code, Parameter, Problem, hide_logins};
use crate::yaml::{Document, KeyPath, Lookup, Node, Step};

/// Each is a layer, and each look at a key goes through the layers.
const MAX_DOCUMENTS: usize = 1000;
const MAX_LAYERS: usize = 5000;
/// Of one source's values together, which are all in memory at once.
const MAX_BYTES: usize = 32 << 20;
const MAX_NODES: usize = 4_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rank {
    /// A subchart's `values.yaml`, or what its parent imports from it.
    Subchart,
    /// The chart's own `values.yaml`.
    Defaults,
    File {
        through_ref: bool,
    },
    Values(SettingsOrigin),
    ValuesObject(SettingsOrigin),
    /// With its position in the list.
    Parameter(SettingsOrigin, usize),
    FileParameter,
}

impl Rank {
    pub fn is_defaults(self) -> bool {
        matches!(self, Self::Subchart | Self::Defaults)
    }
}

#[derive(Clone)]
pub enum Body {
    /// One document of a file, or inline values.
    Yaml(Arc<Document>, usize),
    /// A file parameter has no value that we know.
    Assignment(KeyPath, Option<String>),
    Unread(Unread),
}

#[derive(Clone)]
pub struct Layer {
    pub rank: Rank,
    pub label: String,
    pub file: Option<File>,
    pub body: Body,
    /// Why Argo CD fails, if this is a file that must exist and does not.
    pub absence: Option<Problem>,
    /// It is a subchart's or lies in an archive, so it has no `file` and is never written.
    pub is_from_chart: bool,
    pub(super) mount: Option<Mount>,
    /// A parameter with `forceString`.
    pub(super) is_string: bool,
}

/// What a document has at `from` stands in the source's values at `at`.
#[derive(Clone, Default)]
pub(super) struct Mount {
    pub at: KeyPath,
    pub from: KeyPath,
}

/// A chart whose defaults are among the layers.
pub(super) struct StackedChart {
    /// Where its values stand: the top, or the aliases that lead to it.
    pub path: KeyPath,
    pub app_version: Option<String>,
    /// A subchart's `values.yaml`.
    pub values: Option<File>,
}

/// What one layer has at a key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LayerValue<'a> {
    Nothing,
    Text(&'a str),
    /// It hides what lies below and gives nothing: a null, or a list whose item lacks the key.
    Unset,
    /// Something that is no single value is at the key or in the way.
    Obstacle(String),
}

impl Layer {
    pub(super) fn new(rank: Rank, label: String, body: Body) -> Self {
        Self { rank, label, file: None, body, absence: None, is_from_chart: false, mount: None, is_string: false }
    }

    /// A key of the source's values as the layer's document spells it; `None` if it is another subchart's.
    pub fn own_key<'k>(&self, key: &'k KeyPath) -> Option<Cow<'k, KeyPath>> {
        let Some(mount) = &self.mount else { return Some(Cow::Borrowed(key)) };
        Some(Cow::Owned(mount.from.then(key.steps().strip_prefix(mount.at.steps())?)))
    }

    /// What it has at `from`, as a layer at `to`; `None` if it cannot have anything there.
    pub(super) fn moved(&self, from: &KeyPath, to: &KeyPath) -> Option<Self> {
        if let Body::Assignment(path, value) = &self.body {
            let body = Body::Assignment(to.then(path.steps().strip_prefix(from.steps())?), value.clone());
            return Some(Self { body, ..self.clone() });
        }
        let Mount { at, from: inside } = self.mount.clone().unwrap_or_default();
        let mount = match from.steps().strip_prefix(at.steps()) {
            Some(rest) => Mount { at: to.clone(), from: inside.then(rest) },
            None => Mount { at: to.then(at.steps().strip_prefix(from.steps())?), from: inside },
        };
        Some(Self { mount: Some(mount), ..self.clone() })
    }

    /// Whether SOPS has sealed its file.
    pub fn is_sealed(&self) -> bool {
        self.file.is_some() && matches!(&self.body, Body::Yaml(document, _) if is_sealed(document))
    }

    /// The part of its document that counts.
    pub(super) fn top(&self) -> Option<Node<'_>> {
        let root = self.root()?;
        self.mount.as_ref().map_or(Some(root), |mount| root.at(&mount.from))
    }

    pub(super) fn node_at(&self, key: &KeyPath) -> Option<Node<'_>> {
        self.root()?.at(&*self.own_key(key)?)
    }

    /// Whether the key is written out, if only as null.
    pub fn has(&self, key: &KeyPath) -> bool {
        match &self.body {
            Body::Assignment(path, _) => path == key,
            _ => self.node_at(key).is_some(),
        }
    }

    /// The reverse of [`Self::own_key`]; `None` for a key outside the part of the document that counts.
    pub fn source_key(&self, own: KeyPath) -> Option<KeyPath> {
        let Some(mount) = &self.mount else { return Some(own) };
        Some(mount.at.then(own.steps().strip_prefix(mount.from.steps())?))
    }

    pub fn root(&self) -> Option<Node<'_>> {
        if let Body::Yaml(document, index) = &self.body { document.root(*index) } else { None }
    }

    /// Which of its file's documents it is.
    pub fn document(&self) -> usize {
        if let Body::Yaml(_, index) = self.body { index } else { 0 }
    }

    pub fn value_at(&self, key: &KeyPath) -> LayerValue<'_> {
        let Some(key) = self.own_key(key) else { return LayerValue::Nothing };
        let key = &*key;
        match (&self.body, self.root()) {
            // `--set` reads the word as null.
            (Body::Assignment(path, Some(text)), _)
                if !self.is_string && text.eq_ignore_ascii_case("null") && key.steps().starts_with(path.steps()) =>
            {
                LayerValue::Unset
            }
            (Body::Assignment(path, value), _) if path == key => {
                value.as_deref().map_or_else(|| LayerValue::Obstacle("a file's content".into()), LayerValue::Text)
            }
            (Body::Assignment(path, _), _)
                if key.steps().starts_with(path.steps()) || path.steps().starts_with(key.steps()) =>
            {
                LayerValue::Obstacle(format!("in conflict with `{path}`"))
            }
            (_, Some(root)) if root.is_map() => match root.lookup(key) {
                Lookup::Found(node) if node.is_null() => LayerValue::Unset,
                Lookup::Found(node) => {
                    node.text().map_or_else(|| LayerValue::Obstacle(node.describe().into()), LayerValue::Text)
                }
                Lookup::Stopped { node, depth } => {
                    let (above, below) = key.steps().split_at(depth);
                    match below.first() {
                        _ if node.is_null() => LayerValue::Unset,
                        // Maps merge, but a list replaces the one below it whole.
                        Some(Step::Key(_))
                            if node.is_map() && above.iter().any(|step| matches!(step, Step::Index(_))) =>
                        {
                            LayerValue::Unset
                        }
                        Some(Step::Key(_)) if node.is_map() => LayerValue::Nothing,
                        Some(Step::Index(_)) if node.is_list() => {
                            LayerValue::Obstacle(format!("past the end of `{}`", KeyPath::from(above)))
                        }
                        _ => LayerValue::Obstacle(format!(
                            "below `{}`, which is {}",
                            KeyPath::from(above),
                            node.describe()
                        )),
                    }
                }
            },
            _ => LayerValue::Nothing,
        }
    }

    /// How many steps of the key's path it has.
    pub fn reach(&self, key: &KeyPath) -> usize {
        let Some((root, own)) = self.root().zip(self.own_key(key)) else { return 0 };
        match root.lookup(&own) {
            Lookup::Found(_) => key.steps().len(),
            Lookup::Stopped { depth, .. } => key.steps().len().saturating_sub(own.steps().len() - depth),
        }
    }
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

//! A Helm source's value layers, weakest first, and what each says about a key.

use std::sync::Arc;

use super::files::File;
use super::refs::shown_part;
use super::resolved::{ResolvedSource, SettingsOrigin};
use super::value_files::{self, Content};
use super::view::{Halt, Tree, Unread, View};
use crate::model::{Code, Parameter, Problem, hide_logins};
use crate::yaml::{Document, KeyPath, Lookup, Node, Step};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rank {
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

pub enum Body {
    /// One document of a file, or inline values.
    Yaml(Arc<Document>, usize),
    /// A file parameter has no value that we know.
    Assignment(KeyPath, Option<String>),
    Unread(Unread),
}

pub struct Layer {
    pub rank: Rank,
    pub label: String,
    pub file: Option<File>,
    pub body: Body,
    /// Why Argo CD fails, if this is a file that must exist and does not.
    pub absence: Option<Problem>,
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
    fn new(rank: Rank, label: String, body: Body) -> Self {
        Self { rank, label, file: None, body, absence: None }
    }

    pub fn root(&self) -> Option<Node<'_>> {
        if let Body::Yaml(document, index) = &self.body { document.root(*index) } else { None }
    }

    /// Which of its file's documents it is.
    pub fn document(&self) -> usize {
        if let Body::Yaml(_, index) = self.body { index } else { 0 }
    }

    pub fn value_at(&self, key: &KeyPath) -> LayerValue<'_> {
        match (&self.body, self.root()) {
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
        match self.root().map(|root| root.lookup(key)) {
            Some(Lookup::Found(_)) => key.steps().len(),
            Some(Lookup::Stopped { depth, .. }) => depth,
            None => 0,
        }
    }
}

#[derive(Default)]
pub struct Stack {
    pub layers: Vec<Layer>,
}

impl Stack {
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
                self.layers.push(Layer::new(rank, hide_logins(entry), Body::Unread(body)));
                return Ok(());
            }
        };
        let first = self.layers.len();
        let label = if file.exists() { file.path.to_string() } else { shown_part(entry, &file.path) };
        self.add_yaml(rank, &label, &file.read()?).map_err(|why| file.unusable(why))?;
        for layer in &mut self.layers[first..] {
            layer.file = Some(file.clone());
            layer.absence.clone_from(&absence);
        }
        Ok(())
    }

    /// Helm 4 merges a file's documents in order, so each is a layer.
    fn add_yaml(&mut self, rank: Rank, label: &str, document: &Arc<Document>) -> Result<(), String> {
        if let Some(root) = document.roots().find(|root| !root.is_map() && !root.is_null()) {
            return Err(format!("line {} holds {}, where Helm needs a mapping", document.line(root), root.describe()));
        }
        let mut filled: Vec<_> =
            document.roots().enumerate().filter(|(_, root)| root.is_map()).map(|(index, _)| index).collect();
        let several = filled.len() > 1;
        if filled.is_empty() {
            filled.push(document.roots().len().saturating_sub(1));
        }
        for index in filled {
            let label = if several { format!("{label} (document {})", index + 1) } else { label.to_owned() };
            self.layers.push(Layer::new(rank, label, Body::Yaml(document.clone(), index)));
        }
        Ok(())
    }

    fn add_inline(&mut self, rank: Rank, label: &str, text: &str) -> Result<(), Problem> {
        let added = Document::parse(text)
            .map_err(|error| error.to_string())
            .and_then(|parsed| self.add_yaml(rank, label, &Arc::new(parsed)));
        added.map_err(|why| Code::CannotRender.problem(format!("{label} cannot be used: {why}"), "correct it"))
    }

    fn add_settings(&mut self, resolved: &ResolvedSource<'_>) -> Result<(), Problem> {
        let before = self.layers.len();
        for (origin, settings) in resolved.settings() {
            if let Some(object) = settings.helm.as_ref().and_then(|helm| helm.values_object.as_ref()) {
                self.add_inline(
                    Rank::ValuesObject(origin),
                    &format!("`valuesObject` of {}", resolved.origin_label(origin)),
                    object.get(),
                )?;
            }
        }
        // `valuesObject`, even an empty one, makes Argo CD ignore `values`.
        if self.layers.len() == before
            && let Some((origin, text)) = resolved.setting(|settings| settings.helm.as_ref()?.values.as_ref())
        {
            self.add_inline(Rank::Values(origin), &format!("`values` of {}", resolved.origin_label(origin)), text)?;
        }
        let (origin, parameters) = resolved.pairs(|settings| settings.helm.as_ref()?.parameters.as_ref());
        let mut ordered: Vec<_> = parameters.into_iter().enumerate().collect();
        // `--set-string` beats `--set`, whatever their order.
        ordered.sort_by_key(|(_, parameter)| parameter.force_string == Some(true));
        for (index, Parameter { name, value, .. }) in ordered {
            self.assign(
                Rank::Parameter(origin, index),
                "parameter",
                name,
                Some(value.unwrap_or_default()),
                &resolved.origin_label(origin),
            );
        }
        let (origin, files) = resolved.pairs(|settings| settings.helm.as_ref()?.file_parameters.as_ref());
        for Parameter { name, .. } in files {
            self.assign(Rank::FileParameter, "file parameter", name, None, &resolved.origin_label(origin));
        }
        Ok(())
    }

    fn assign(&mut self, rank: Rank, kind: &str, name: Option<String>, value: Option<String>, origin: &str) {
        if let Some(path) = name.and_then(|name| name.parse::<KeyPath>().ok()) {
            self.layers.push(Layer::new(
                rank,
                format!("the {kind} `{path}` of {origin}"),
                Body::Assignment(path, value),
            ));
        }
    }

    /// The strongest layer that has something at `key`, by its position.
    pub fn winner(&self, key: &KeyPath) -> Option<(usize, LayerValue<'_>)> {
        self.layers
            .iter()
            .map(|layer| layer.value_at(key))
            .enumerate()
            .rfind(|(_, value)| *value != LayerValue::Nothing)
    }

    /// The text that Helm gets at `key`, unless it is empty.
    pub fn text(&self, key: &KeyPath) -> Option<&str> {
        match self.winner(key)?.1 {
            LayerValue::Text(text) if !text.is_empty() => Some(text),
            _ => None,
        }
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

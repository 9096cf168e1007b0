//! One layer of a Helm source's values, and what it says about a key.

use std::borrow::Cow;
use std::sync::Arc;

use super::files::{File, is_sealed};
use super::resolved::SettingsOrigin;
use super::view::Unread;
use crate::model::Problem;
use crate::yaml::{Document, KeyPath, Lookup, Node, Step};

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
    pub fn new(rank: Rank, label: String, body: Body) -> Self {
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

//! Where a source's own settings are written: its spec, an override file, or its manifest in git.
//!
//! Each holds the same three lists: Helm parameters, Kustomize images and a plugin's variables.

use std::sync::Arc;

use super::binding::{Effect, Form, Place, Setter};
use crate::model::{Code, Parameter, Problem};
use crate::source::{Checkout, File, ResolvedSource, SettingsOrigin};
use crate::yaml::{Document, KeyPath, Node, Op, Value};

#[derive(Clone)]
pub(super) struct SettingsFile {
    pub origin: SettingsOrigin,
    /// The file and its document; none for the live spec.
    pub file: Option<(File, Arc<Document>, usize)>,
    /// Where the source's fields stand in it.
    pub base: KeyPath,
}

impl SettingsFile {
    pub(super) fn checkout(&self) -> Option<Checkout> {
        self.file.as_ref().map(|(file, ..)| file.checkout.clone())
    }

    /// `base` and these keys, each spelt as the file spells it.
    pub(super) fn path(&self, from: &KeyPath, keys: &[&str]) -> KeyPath {
        let root = self.file.as_ref().and_then(|(_, document, index)| document.root(*index));
        keys.iter().fold(from.clone(), |path, key| {
            path.key(root.and_then(|root| root.at(&path)).and_then(|map: Node<'_>| map.spelling(key)).unwrap_or(key))
        })
    }

    /// A place in this file, whose `scalar` tells it from the file's other places.
    pub(super) fn place(&self, label: String, scalar: String, setter: Setter, form: Form, now: Option<&str>) -> Place {
        Place {
            file: self.file.as_ref().map(|(file, ..)| file.path.clone()),
            document: self.file.as_ref().map_or(0, |(.., index)| *index),
            label,
            scalar,
            effect: Effect::Everything,
            form,
            now: now.map(str::to_owned),
            seed: None,
            setter,
        }
    }

    /// The list at `keys`, which `origin` supplies at present with these `items`.
    ///
    /// A list replaces the one below it, so a new one starts with the items that were in force.
    pub(super) fn list(
        &self,
        resolved: &ResolvedSource<'_>,
        keys: [&str; 2],
        origin: SettingsOrigin,
        items: impl FnOnce() -> Vec<Value>,
    ) -> Result<List<'_>, Problem> {
        if origin > self.origin {
            let (file, field) = (resolved.origin_label(origin), keys.join("."));
            let remedy = match self.origin {
                SettingsOrigin::Spec => {
                    format!("delete {file}, or use `write-back-method: git` with no target, which writes there")
                }
                _ => format!("remove `write-back-target`, so that {file} is written"),
            };
            return Err(Code::Masked.problem(
                format!("`{field}` of {file} replaces that of {}", resolved.origin_label(self.origin)),
                remedy,
            ));
        }
        let path = self.path(&self.base, &keys);
        let mut seed = None;
        if origin < self.origin {
            let list = resolved.list_as_written.get_or_init(|| Arc::new(Value::List(items())));
            seed = (**list != Value::List(Vec::new())).then(|| Op::Seed(path.clone(), list.clone()));
        }
        Ok(List { settings_file: self, path, seed })
    }
}

pub(super) struct List<'a> {
    settings_file: &'a SettingsFile,
    pub path: KeyPath,
    seed: Option<Op>,
}

impl List<'_> {
    pub(super) fn field(&self, index: usize, field: &str) -> KeyPath {
        self.settings_file.path(&self.path.index(index), &[field])
    }

    /// A place for the item that goes by `name`.
    pub(super) fn place(&self, name: &str, setter: Setter, form: Form, now: Option<&str>) -> Place {
        let place = self.settings_file.place(name.to_owned(), format!("{}/{name}", self.path), setter, form, now);
        Place { seed: self.seed.clone(), ..place }
    }

    /// Adds an item with this `name` and a `value`.
    pub(super) fn new_pair(&self, name: &str, forced: bool) -> Setter {
        Setter::Field { list: self.path.clone(), name: name.to_owned(), field: "value", forced }
    }
}

/// Every field is spelt out, because an item inherits what it omits from the one that it replaces.
pub(super) fn pair_values(pairs: &[Parameter], with_force: bool) -> Vec<Value> {
    let value = |pair: &Parameter| {
        let text = |field: &Option<String>| Value::text(field.as_deref().unwrap_or_default());
        let force = with_force.then(|| ("forceString", Value::bool(pair.force_string.unwrap_or(false))));
        Value::map([("name", text(&pair.name)), ("value", text(&pair.value))].into_iter().chain(force))
    };
    pairs.iter().map(value).collect()
}

//! Reads one annotation's value at a time, and collects everything that is wrong.

use std::fmt::Display;
use std::str::FromStr;

use super::{Finding, keys};
use crate::model::{Annotations, Code};

pub(super) const LIST: &str = "image-list";

pub(super) fn finding(key: &str, cause: impl Display, remedy: impl Display) -> Finding {
    let problem = Code::InvalidAnnotation.problem(format!("annotation `{key}`: {cause}"), remedy.to_string());
    Finding { key: key.to_owned(), problem }
}

/// The annotations as one image sees them.
pub(super) struct Reader<'a> {
    annotations: &'a Annotations,
    alias: Option<String>,
    pub errors: Vec<Finding>,
    warnings: &'a mut Vec<Finding>,
}

impl<'a> Reader<'a> {
    /// With no alias, it sees only what is said of the whole Application.
    pub(super) fn new(annotations: &'a Annotations, alias: Option<&str>, warnings: &'a mut Vec<Finding>) -> Self {
        Self { annotations, alias: alias.map(keys::alias_in_keys), errors: Vec::new(), warnings }
    }

    /// The key that applies and its value. The image's own key replaces the Application's, even when it is empty.
    pub(super) fn get(&self, name: &str) -> Option<(&'a str, &'a str)> {
        let reach = keys::KEYS.iter().find(|(known, _)| *known == name).map(|&(_, reach)| reach);
        let own = self.alias.as_ref().filter(|_| reach != Some(keys::Reach::Application));
        let own = own.and_then(|alias| self.annotations.get_key_value(&format!("{alias}.{name}")));
        let shared = || self.annotations.get_key_value(name).filter(|_| reach != Some(keys::Reach::Image));
        own.or_else(shared).map(|(key, value)| (key.as_str(), value.trim())).filter(|(_, value)| !value.is_empty())
    }

    pub(super) fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|(_, value)| value.to_owned())
    }

    pub(super) fn reject<T>(&mut self, key: &str, cause: impl Display, remedy: impl Display) -> Option<T> {
        self.errors.push(finding(key, cause, remedy));
        None
    }

    pub(super) fn warn(&mut self, key: &str, cause: impl Display, remedy: impl Display) {
        let warning = finding(key, cause, remedy);
        if !self.warnings.iter().any(|known| known.problem == warning.problem) {
            self.warnings.push(warning);
        }
    }

    pub(super) fn parse<T: FromStr<Err: Display>>(&mut self, key: &str, text: &str) -> Option<T> {
        text.parse().map_or_else(|error| self.reject(key, error, "correct it"), Some)
    }

    pub(super) fn parsed<T: FromStr<Err: Display>>(&mut self, name: &str) -> Option<T> {
        let (key, value) = self.get(name)?;
        self.parse(key, value)
    }

    pub(super) fn list<T: FromStr<Err: Display>>(&mut self, name: &str) -> Vec<T> {
        let Some((key, value)) = self.get(name) else { return Vec::new() };
        let items = value.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty());
        items.filter_map(|item| self.parse(key, item)).collect()
    }

    /// A value that must have one of a few `forms`.
    pub(super) fn one_of<T>(&mut self, name: &str, forms: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let (key, value) = self.get(name)?;
        parse(value).or_else(|| {
            self.reject(key, format!("`{}` is not understood", value.escape_debug()), format!("use {forms}"))
        })
    }

    pub(super) fn flag(&mut self, name: &str) -> bool {
        let parse = |value: &str| match value.to_ascii_lowercase().as_str() {
            "true" | "t" | "1" | "yes" => Some(true),
            "false" | "f" | "0" | "no" => Some(false),
            _ => None,
        };
        self.one_of(name, "`true` or `false`", parse).unwrap_or(false)
    }
}

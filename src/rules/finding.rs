//! What is wrong with a value, in a message that names where the value came from.

use std::fmt::Display;

use crate::model::{AppId, Code, Problem};

/// A problem, and the annotation (less its prefix) that has it, if one does.
#[derive(Debug, Clone)]
pub struct Finding {
    pub annotation: Option<String>,
    pub problem: Problem,
}

/// Where a value came from.
#[derive(Debug, Clone, Copy)]
pub(super) enum ValueOrigin<'a> {
    /// Its key, less the prefix.
    Annotation(&'a str),
    /// `owner` is an image's alias or a reference's pattern.
    ResourceField { resource: &'a AppId, owner: &'a str, field: &'static str },
    /// A flag or an argument, as a message calls it.
    CommandLine(&'static str),
}

impl ValueOrigin<'_> {
    pub(super) fn is_application_wide(self) -> bool {
        matches!(self, Self::Annotation(key) if super::keys::reach(key).is_some())
    }

    pub(super) fn finding(self, cause: impl Display, remedy: impl Display) -> Finding {
        let (code, cause) = match self {
            Self::Annotation(key) => (Code::InvalidAnnotation, format!("annotation `{key}`: {cause}")),
            Self::ResourceField { resource, owner, field } => {
                (Code::InvalidResource, format!("the ImageUpdater {resource}: `{field}` of {owner}: {cause}"))
            }
            Self::CommandLine(name) => (Code::InvalidAnnotation, format!("{name}: {cause}")),
        };
        let annotation = match self {
            Self::Annotation(key) => Some(key.to_owned()),
            Self::ResourceField { .. } | Self::CommandLine(_) => None,
        };
        Finding { annotation, problem: code.problem(cause, remedy.to_string()) }
    }
}

/// The errors of one image, and the warnings of all that are read together.
pub(super) struct Findings<'a> {
    pub errors: Vec<Finding>,
    warnings: &'a mut Vec<Finding>,
}

impl<'a> Findings<'a> {
    pub(super) fn new(warnings: &'a mut Vec<Finding>) -> Self {
        Self { errors: Vec::new(), warnings }
    }

    pub(super) fn reject(&mut self, origin: ValueOrigin, cause: impl Display, remedy: impl Display) {
        self.errors.push(origin.finding(cause, remedy));
    }

    /// The value, or else `None` and an error.
    pub(super) fn accept<T>(&mut self, origin: ValueOrigin, value: Result<T, impl Display>, remedy: &str) -> Option<T> {
        value.map_err(|cause| self.reject(origin, cause, remedy)).ok()
    }

    /// A value that several images share is warned of once.
    pub(super) fn warn(&mut self, origin: ValueOrigin, cause: impl Display, remedy: impl Display) {
        let warning = origin.finding(cause, remedy);
        if !self.warnings.iter().any(|known| known.problem == warning.problem) {
            self.warnings.push(warning);
        }
    }
}

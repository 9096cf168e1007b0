//! Which of a resource's references takes an Application.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::{Expression, Selector, SelectorExt};

use super::spec::{ApplicationRef, Requirement};
use crate::model::Glob;

/// What one reference asks of an Application's name and labels.
#[derive(Debug, Clone)]
pub(in crate::rules) struct Matcher {
    /// The reference's position in `applicationRefs`.
    pub index: usize,
    pub specificity: usize,
    pub name: Glob,
    /// It has `useAnnotations`, so it takes only Applications with an `image-list`.
    pub needs_list: bool,
    labels: Selector,
}

impl Matcher {
    /// Fails with what is wrong with the reference as a whole.
    pub(super) fn new(index: usize, reference: &ApplicationRef) -> Result<Self, String> {
        let mut terms = Vec::new();
        if let Some(selector) = &reference.label_selectors {
            for (key, value) in selector.match_labels.iter().flatten() {
                terms.push(Expression::Equal(key.clone(), value.clone()));
            }
            for requirement in selector.match_expressions.iter().flatten() {
                terms.push(expression(requirement)?);
            }
        }
        if !reference.uses_annotations() && reference.images.as_ref().is_none_or(Vec::is_empty) {
            return Err("it has neither `images` nor `useAnnotations`".into());
        }
        let name = reference.name_pattern.parse().map_err(|error| format!("the `namePattern` {error}"))?;
        Ok(Self {
            index,
            specificity: specificity(reference, terms.len()),
            name,
            needs_list: reference.uses_annotations(),
            labels: terms.into_iter().collect(),
        })
    }

    pub(in crate::rules) fn matches(&self, name: &str, labels: &BTreeMap<String, String>) -> bool {
        self.name.matches(name) && self.labels.matches(labels)
    }
}

/// As strict as the API server. The library's own conversion lets `In` have no values, and `Exists` have some.
fn expression(requirement: &Requirement) -> Result<Expression, String> {
    let key = requirement.key.clone();
    let given = requirement.values.as_deref().unwrap_or_default();
    let values: BTreeSet<_> = given.iter().cloned().collect();
    match requirement.operator.as_str() {
        "In" if !values.is_empty() => Ok(Expression::In(key, values)),
        "NotIn" if !values.is_empty() => Ok(Expression::NotIn(key, values)),
        "Exists" if values.is_empty() => Ok(Expression::Exists(key)),
        "DoesNotExist" if values.is_empty() => Ok(Expression::DoesNotExist(key)),
        operator => Err(format!("`{}` with {} values is no label selector", operator.escape_debug(), given.len())),
    }
}

/// The incumbent's score: an exact name, then a selector, then each of its terms, then each plain character.
fn specificity(reference: &ApplicationRef, terms: usize) -> usize {
    let pattern = &reference.name_pattern;
    usize::from(!pattern.contains(['*', '?', '[', ']'])) * 1_000_000
        + usize::from(reference.label_selectors.is_some()) * 10_000
        + terms * 100
        + plain_length(pattern)
}

/// Less its wildcards, and its sets with all that they hold.
fn plain_length(mut pattern: &str) -> usize {
    let length = |text: &str| text.bytes().filter(|byte| !b"*?".contains(byte)).count();
    let mut total = 0;
    while let Some((before, set)) = pattern.split_once('[')
        && let Some((_, after)) = set.split_once(']')
    {
        total += length(before);
        pattern = after;
    }
    total + length(pattern)
}

//! Which of a resource's references takes an Application.

use std::collections::BTreeMap;

use super::spec::{ApplicationRef, Requirement};
use crate::model::Glob;

impl Requirement {
    fn values(&self) -> &[String] {
        self.values.as_deref().unwrap_or_default()
    }

    fn is_valid(&self) -> bool {
        match self.operator.as_str() {
            "In" | "NotIn" => !self.values().is_empty(),
            operator => matches!(operator, "Exists" | "DoesNotExist") && self.values().is_empty(),
        }
    }

    fn is_met(&self, labels: &BTreeMap<String, String>) -> bool {
        let has_it =
            labels.get(&self.key).is_some_and(|value| self.values().is_empty() || self.values().contains(value));
        has_it == matches!(self.operator.as_str(), "In" | "Exists")
    }
}

impl ApplicationRef {
    fn labels(&self) -> impl Iterator<Item = (&String, &String)> {
        self.label_selectors.iter().flat_map(|selector| selector.match_labels.iter().flatten())
    }

    fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.label_selectors.iter().flat_map(|selector| selector.match_expressions.iter().flatten())
    }

    pub(super) fn uses_annotations(&self) -> bool {
        self.use_annotations == Some(true)
    }

    /// Its pattern, or what is wrong with it as a whole.
    pub(super) fn pattern(&self) -> Result<Glob, String> {
        if let Some(bad) = self.requirements().find(|requirement| !requirement.is_valid()) {
            return Err(format!(
                "`{}` with {} values is no label selector",
                bad.operator.escape_debug(),
                bad.values().len()
            ));
        }
        if !self.uses_annotations() && self.images.as_ref().is_none_or(Vec::is_empty) {
            return Err("it has neither `images` nor `useAnnotations`".into());
        }
        self.name_pattern.parse().map_err(|error| format!("the `namePattern` {error}"))
    }

    pub(super) fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        self.labels().all(|(key, value)| labels.get(key) == Some(value))
            && self.requirements().all(|requirement| requirement.is_met(labels))
    }

    /// The incumbent's score: an exact name, then a selector, then each of its terms, then each plain character.
    pub(super) fn specificity(&self) -> usize {
        let plain = self.name_pattern.chars().filter(|letter| !"*?[]".contains(*letter)).count();
        usize::from(plain == self.name_pattern.chars().count()) * 1_000_000
            + usize::from(self.label_selectors.is_some()) * 10_000
            + (self.labels().count() + self.requirements().count()) * 100
            + plain
    }
}

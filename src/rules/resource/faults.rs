//! What is wrong with a resource whatever it selects, for `check`.

use super::object::{Resource, reference_path};
use super::spec::ApplicationRef;
use super::{entries, fields};
use crate::model::{Annotations, PatternBudget, Problem};
use crate::rules::finding::{Finding, Findings};
use crate::rules::{annotations, keys, policies};
use crate::yaml::KeyPath;

/// Each with the field that has it.
#[derive(Default)]
pub struct Faults {
    /// They fail the resource or one of its images.
    pub errors: Vec<(KeyPath, Problem)>,
    pub warnings: Vec<(KeyPath, Problem)>,
}

impl Resource {
    pub fn faults(&self) -> Faults {
        let mut faults = Faults::default();
        if let Err(fault) = &self.matchers {
            faults.errors.push(fault.clone());
        }
        for (key, value) in &self.annotations {
            if !annotations::has_no_field(&self.annotations, key, value) {
                let problem = self.invalid(format!("the annotation `{key}` has no effect on a resource"));
                faults.warnings.push((keys::path(key), problem));
            }
        }
        for (index, reference) in self.spec.application_refs.iter().enumerate() {
            if reference.uses_annotations() {
                let errors = self.verification_errors(reference);
                faults.errors.extend(errors.into_iter().map(|error| (reference_path(index), error.problem)));
            } else {
                self.add_faults_of_images(index, reference, &mut faults);
            }
        }
        faults
    }

    fn verification_errors(&self, reference: &ApplicationRef) -> Vec<Finding> {
        let mut warnings = Vec::new();
        let mut findings = Findings::new(&mut warnings);
        if let Some(key) = fields::cosign_key_of(self, reference) {
            policies::cosign_key(&key, &mut findings);
        }
        findings.errors
    }

    fn add_faults_of_images(&self, index: usize, reference: &ApplicationRef, faults: &mut Faults) {
        let mut budget = PatternBudget::default();
        for (position, image) in reference.images.iter().flatten().enumerate() {
            let with_field = |finding: Finding| match &finding.annotation {
                Some(key) => (keys::path(key), finding.problem),
                None => (reference_path(index).key("images").index(position), finding.problem),
            };
            let mut warnings = Vec::new();
            let entry = entries::read_image(self, reference, image, &Annotations::new(), &mut budget, &mut warnings);
            faults.errors.extend(entry.rule.err().into_iter().flatten().map(with_field));
            faults.warnings.extend(warnings.into_iter().map(with_field));
        }
    }
}

//! What is wrong with a resource whatever it selects, for `check`.

use super::object::{GROUP, Resource, reference_path};
use super::spec::ApplicationRef;
use super::{entries, fields};
use crate::model::{Annotations, Problem};
use crate::rules::finding::{Finding, Findings};
use crate::rules::{keys, policies};
use crate::yaml::KeyPath;

fn annotation_path(key: &str) -> KeyPath {
    KeyPath::of(["metadata", "annotations", &format!("{GROUP}/{key}")])
}

impl Resource {
    /// Each with the field that has it.
    pub fn faults(&self) -> Vec<(KeyPath, Problem)> {
        let mut faults = Vec::new();
        if let Err(fault) = &self.matchers {
            faults.push(fault.clone());
        }
        for (key, value) in &self.annotations {
            if !keys::is_own(key, value) {
                let problem = self.invalid(format!("the annotation `{key}` has no effect on a resource"));
                faults.push((annotation_path(key), problem));
            }
        }
        for (index, reference) in self.spec.application_refs.iter().enumerate() {
            if reference.uses_annotations() {
                let errors = self.verification_errors(reference);
                faults.extend(errors.into_iter().map(|error| (reference_path(index), error.problem)));
            } else {
                faults.extend(self.faults_of_images(index, reference));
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

    fn faults_of_images(&self, index: usize, reference: &ApplicationRef) -> Vec<(KeyPath, Problem)> {
        let mut faults = Vec::new();
        for (position, image) in reference.images.iter().flatten().enumerate() {
            let mut warnings = Vec::new();
            let entry = entries::read_image(self, reference, image, &Annotations::new(), &mut warnings);
            for finding in entry.rule.err().into_iter().flatten().chain(warnings) {
                let path = match &finding.annotation {
                    Some(key) => annotation_path(key),
                    None => reference_path(index).key("images").index(position),
                };
                faults.push((path, finding.problem));
            }
        }
        faults
    }
}

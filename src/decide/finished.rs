//! A subject at the end of a cycle.

use std::sync::Arc;

use super::explanation::Explanation;
use crate::model::{Change, SubjectResult};
use crate::rules::{Subject, TrackedApp};

/// It holds no binding, which would keep its snapshot, and so its mirror, on disk.
pub struct Finished {
    pub subject: Subject,
    pub result: SubjectResult,
    /// The Application that deploys the file which is written, if that is another.
    pub parent: Option<Arc<TrackedApp>>,
    /// What stopped it may pass with nobody doing anything, so it is worth another try.
    pub is_temporary: bool,
    pub explanation: Option<Arc<Explanation>>,
    /// Of a write that was made, where decisions are explained. That of a dry run is in the result.
    pub written_diff: Option<String>,
}

impl Finished {
    pub fn change(&self) -> Option<Change> {
        let SubjectResult { alias, from, to, .. } = &self.result;
        Some(Change::new(alias.clone(), self.subject.name()?.clone(), from.clone(), to.clone()))
    }
}

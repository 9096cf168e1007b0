//! A subject at the end of a cycle.

use std::sync::Arc;

use crate::locate::Trace;
use crate::model::{Change, SubjectResult, Tag};
use crate::rules::{Subject, TrackedApp};
use crate::select::Rejection;

/// How a decision was arrived at.
#[derive(Debug, Default)]
pub struct Explanation {
    pub trace: Trace,
    /// The comments that hold the version or skip others, each with where it stands.
    pub marks: Vec<String>,
    pub rejections: Vec<(Tag, Rejection)>,
    pub tags_listed: Option<usize>,
}

/// It holds no binding, which would keep its snapshot, and so its mirror, on disk.
pub struct Finished {
    pub subject: Subject,
    pub result: SubjectResult,
    /// The Application that deploys the file which is written, if that is another.
    pub parent: Option<Arc<TrackedApp>>,
    /// What stopped it may pass with nobody doing anything, so it is worth another try.
    pub is_temporary: bool,
    pub explanation: Option<Arc<Explanation>>,
}

impl Finished {
    pub fn change(&self) -> Option<Change> {
        let SubjectResult { alias, from, to, .. } = &self.result;
        Some(Change::new(alias.clone(), self.subject.name()?.clone(), from.clone(), to.clone()))
    }
}

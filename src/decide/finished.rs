//! A subject at the end of a cycle.

use std::sync::Arc;

use crate::locate::Trace;
use crate::model::{Change, SubjectResult, Tag};
use crate::rules::Subject;
use crate::select::Rejection;

/// How a decision was arrived at.
#[derive(Debug, Default)]
pub struct Explanation {
    pub trace: Trace,
    pub rejections: Vec<(Tag, Rejection)>,
    pub tags_listed: Option<usize>,
}

/// It holds no binding, which would keep its snapshot, and so its mirror, on disk.
pub struct Finished {
    pub subject: Subject,
    pub result: SubjectResult,
    /// What stopped it may pass with nobody doing anything, so it is worth another try.
    pub is_temporary: bool,
    pub explanation: Option<Arc<Explanation>>,
}

impl Finished {
    pub fn change(&self) -> Option<Change> {
        let SubjectResult { alias, from, to, .. } = &self.result;
        let image = self.subject.rule()?.image.clone();
        Some(Change { alias: alias.clone(), image, from: from.clone(), to: to.clone(), details: None })
    }
}

//! A subject after the search for its places.

use std::sync::Arc;

use crate::locate::{Binding, Notes};
use crate::model::Problem;
use crate::rules::Subject;

#[derive(Clone)]
pub struct Located {
    pub subject: Subject,
    /// `None` if the Application does not use the image.
    pub binding: Result<Option<Arc<Binding>>, Problem>,
    pub notes: Notes,
}

impl Located {
    pub fn failed(subject: Subject, problem: Problem) -> Self {
        Self { subject, binding: Err(problem), notes: Notes::default() }
    }

    pub fn binding(&self) -> Option<&Arc<Binding>> {
        self.binding.as_ref().ok()?.as_ref()
    }
}

//! What locating an image found, for `explain`.

use std::sync::Arc;

use crate::model::Problem;

/// What locating finds, whether or not it gives a binding.
#[derive(Debug, Clone, Default)]
pub struct Notes {
    pub warnings: Vec<Problem>,
    /// Filled only if the caller puts one here.
    pub trace: Option<Arc<Trace>>,
}

impl Notes {
    pub(super) fn trace_mut(&mut self) -> Option<&mut Trace> {
        self.trace.as_mut().map(Arc::make_mut)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Trace {
    /// The source that was chosen, and why.
    pub source: Option<(String, &'static str)>,
    pub tables: Vec<Table>,
}

/// One key, layer by layer, weakest first.
#[derive(Debug, Clone)]
pub struct Table {
    pub key: String,
    /// How the key was found.
    pub key_origin: &'static str,
    pub rows: Vec<Row>,
}

#[derive(Debug, Clone)]
pub struct Row {
    pub layer: String,
    pub value: String,
    pub wins: bool,
}

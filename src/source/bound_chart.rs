//! What a chart's binding has besides its places.

use std::sync::Arc;

use super::dependencies::Dependencies;
use crate::model::{AppVersions, ChartAddress, Problem, Snapshot};
use crate::rules::GitRule;
use crate::select::Range;

#[derive(Clone)]
pub struct BoundChart {
    /// Its version is the pin as it is written.
    pub address: ChartAddress,
    /// The indexes of the sources that render it.
    pub sources: Vec<usize>,
    /// The settings under which those were read.
    pub git: Option<GitRule>,
    pub storage: Storage,
    /// Why nothing can be written, though the version may be the best one already.
    pub obstacle: Option<Problem>,
    /// Known once a new version has been chosen.
    pub app_versions: AppVersions,
    /// Likewise, if an archive in git is to be replaced.
    pub new_archive: Option<Arc<dyn Snapshot>>,
}

#[derive(Clone)]
pub enum Storage {
    /// The places are all that there is.
    Pin,
    /// A key of some file, from which the sources' `targetRevision` is made.
    Key,
    Dependency {
        all: Arc<Dependencies>,
        positions: Vec<usize>,
        /// The pin, if it is a range that stays while the lock moves.
        within: Option<Range>,
    },
}

impl BoundChart {
    pub fn within(&self) -> Option<&Range> {
        if let Storage::Dependency { within, .. } = &self.storage { within.as_ref() } else { None }
    }

    pub fn is_vendored(&self) -> bool {
        matches!(&self.storage, Storage::Dependency { all, positions, .. } if positions.iter().any(|&at| all.is_vendored(at)))
    }
}

//! Where the user's own files or spec set an image's tag.

use crate::model::{ImageName, Problem, RepoPath};
use crate::rules::WriteBackTarget;
use crate::source::{ResolvedSource, SettingsOrigin};

#[derive(Clone, PartialEq)]
pub(super) enum Standing {
    /// Inline values, a parameter or `kustomize.images`.
    InSpec,
    /// The file, and the target that leads to it.
    InGit(RepoPath, WriteBackTarget),
    Unclear(Problem),
}

pub(super) type Listing = Vec<(ImageName, Standing)>;

impl Standing {
    pub(super) fn of_setting(resolved: &ResolvedSource<'_>, origin: SettingsOrigin) -> Self {
        let Some(known) = resolved.override_file(origin) else { return Self::InSpec };
        let path = known.file.path.clone();
        let target = match origin {
            SettingsOrigin::Own => WriteBackTarget::Inferred,
            _ => WriteBackTarget::OverrideFile(format!("/{path}")),
        };
        Self::InGit(path, target)
    }
}

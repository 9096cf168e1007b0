//! What a dependency's update changes besides its version. A lock's digest covers all updates before it too.

use std::collections::HashMap;

use crate::locate::Binding;
use crate::model::{Blob, Code, FileChange, Problem, RepoPath, Version};
use crate::source::{Dependencies, MovedDependencies, Storage};
use crate::yaml::{KeyPath, Op, Value};

/// For each write that moves a dependency, by its position.
pub(super) struct DependencyEdits(HashMap<usize, MovedDependencies>);

impl DependencyEdits {
    pub(super) fn of(writes: &[(&Binding, &Version)]) -> Self {
        let (mut charts, mut moved) = (HashMap::<&RepoPath, Dependencies>::new(), HashMap::new());
        for (position, (binding, to)) in writes.iter().enumerate() {
            if let Some(chart) = &binding.chart
                && binding.current != **to
                && let Storage::Dependency { all, positions, within } = &chart.storage
            {
                let so_far = charts.entry(&all.file).or_insert_with(|| (**all).clone());
                moved.insert(position, so_far.move_to(positions, &to.to_string(), within.is_none()));
            }
        }
        Self(moved)
    }

    /// If `file` is the lock.
    pub(super) fn digest(&self, position: usize, file: &RepoPath) -> Option<Op> {
        let (lock, digest) = self.0.get(&position)?.digest.as_ref()?;
        (lock == file).then(|| Op::Set(KeyPath::of(["digest"]), Value::text(digest)))
    }

    /// With the lines that tell of them in a diff.
    pub(super) fn archives(
        &self,
        position: usize,
        binding: &Binding,
    ) -> Result<Vec<(RepoPath, FileChange, String)>, Problem> {
        let Some(moved) = self.0.get(&position) else { return Ok(Vec::new()) };
        let delete = |path: &RepoPath| {
            (path.clone(), FileChange::Delete, format!("Binary files a/{path} and /dev/null differ\n"))
        };
        let mut changes: Vec<_> = moved.old_archives.iter().map(delete).collect();
        if let Some(path) = &moved.new_archive {
            let archive = binding.chart.as_ref().and_then(|chart| chart.new_archive.as_ref());
            let bytes = archive.map(|archive| archive.archive_bytes()).transpose()?.flatten();
            let bytes =
                bytes.ok_or_else(|| Code::Chart.unavailable(format!("the archive for {path} was not fetched")))?;
            let blob = Blob::new(bytes).map_err(|error| Code::Git.unavailable(error.to_string()))?;
            changes.push((
                path.clone(),
                FileChange::Put(blob),
                format!("Binary files /dev/null and b/{path} differ\n"),
            ));
        }
        Ok(changes)
    }
}

//! Every commit stores the folders above its files anew, so one commit for each file of a huge folder is quadratic.

use std::collections::HashMap;

use crate::model::RepoPath;

/// Folder entries that one push may rewrite. We and the host each hash about 40 bytes for every one.
const MAX_ENTRIES: usize = 10_000_000;
/// A folder that fewer commits touch is not worth listing.
const BUSY: usize = 100;

/// How many Applications must share a commit to keep a push within bounds. `width` counts a folder's entries.
pub(super) fn applications_per_commit<'a>(
    files: impl Iterator<Item = &'a RepoPath>,
    width: impl Fn(&RepoPath) -> usize,
) -> usize {
    let mut rewrites = HashMap::<_, usize>::new();
    for file in files {
        let above = |path: &RepoPath| (!path.is_root()).then(|| path.parent());
        for folder in std::iter::successors(above(file), above) {
            *rewrites.entry(folder).or_default() += 1;
        }
    }
    let busy = rewrites.iter().filter(|(_, count)| **count >= BUSY);
    busy.map(|(folder, count)| width(folder) * count).sum::<usize>().div_ceil(MAX_ENTRIES).max(1)
}

#[cfg(test)]
#[test]
fn only_a_huge_flat_folder_joins_commits() {
    let per_commit = |count: usize, path: fn(usize) -> String, width: usize| {
        let files: Vec<_> = (0..count).filter_map(|app| RepoPath::root().join(&path(app))).collect();
        applications_per_commit(files.iter(), |folder| if folder.is_root() { 0 } else { width })
    };
    let flat = |app| format!("apps/{app}.yaml");
    assert_eq!(
        [per_commit(3000, flat, 3000), per_commit(50, flat, 10_000), per_commit(10_000, flat, 10_000)],
        [1, 1, 10]
    );
    assert_eq!(per_commit(10_000, |app| format!("teams/{}/{app}/values.yaml", app % 100), 100), 1);
}

//! The edits of a lane's updates. All edits of one file are made in one call, and files side by side.

use std::collections::HashMap;

use super::dependency_edits::DependencyEdits;
use crate::locate::Binding;
use crate::model::{Blob, Code, FileChange, Problem, RepoPath, Version, hide_logins};
use crate::source::is_sealed;
use crate::yaml::{self, Document, EditStep, KeyPath};

/// Fewer files than this are not worth another thread.
const FILES_PER_THREAD: usize = 100;

/// An update's places, and its new version.
type Write<'a> = (&'a Binding, &'a Version);

/// What one update changes.
#[derive(Default)]
pub struct Edit {
    /// Each as it is after this update and those before it. None if an earlier update has made the same edit.
    pub files: Vec<(RepoPath, FileChange)>,
    pub diff: Option<String>,
}

/// A file, or a spec as text, and where the Application stands in it.
pub struct ManifestText<'a> {
    pub name: &'a str,
    pub text: &'a str,
    pub document: usize,
    pub prefix: &'a KeyPath,
}

/// `before` is `None` for a file that is created.
fn unified_diff(name: &str, before: Option<&str>, after: &str) -> String {
    let old_name = if before.is_some() { format!("a/{name}") } else { "/dev/null".to_owned() };
    let diff = similar::TextDiff::from_lines(before.unwrap_or_default(), after);
    diff.unified_diff().header(&old_name, &format!("b/{name}")).to_string()
}

fn refused(name: &str, error: &yaml::Error) -> Problem {
    Code::EditRefused
        .problem(format!("{name} was left as it is: {error}"), "write the key there by hand once, as a plain string")
}

fn sealed(name: &str) -> Problem {
    let cause = format!("{name} was left as it is: SOPS has sealed it, and after an edit it would no longer decrypt");
    Code::EditRefused.problem(cause, "keep the image's tag in a file that is not encrypted")
}

/// One result for each write, and the manifest's new text if there is one.
pub fn edit_manifest(
    writes: &[Write<'_>],
    manifest: &ManifestText<'_>,
    with_diffs: bool,
) -> (Vec<Result<Edit, Problem>>, Option<String>) {
    let file = match Document::parse(manifest.text) {
        Ok(file) => file,
        Err(error) => return (writes.iter().map(|_| Err(refused(manifest.name, &error))).collect(), None),
    };
    let step = |(binding, to): &Write<'_>| -> EditStep {
        binding.ops(None, to).into_iter().map(|(_, op)| (manifest.document, op.under(manifest.prefix))).collect()
    };
    edit_specs(manifest.name, &file, &writes.iter().map(step).collect::<Vec<_>>(), with_diffs)
}

/// One result for each step, and the new text if there is one.
pub(super) fn edit_specs(
    name: &str,
    file: &Document,
    steps: &[EditStep],
    with_diffs: bool,
) -> (Vec<Result<Edit, Problem>>, Option<String>) {
    if is_sealed(file) {
        return (steps.iter().map(|_| Err(sealed(name))).collect(), None);
    }
    let mut text = None;
    let results = yaml::apply_all(file, steps, |before, after| {
        after.clone_into(text.get_or_insert_default());
        with_diffs.then(|| hide_logins(&unified_diff(name, Some(before), after)))
    });
    let edits = results.into_iter().map(|result| match result {
        Ok(diff) => Ok(Edit { files: Vec::new(), diff: diff.flatten() }),
        Err(error) => Err(refused(name, &error)),
    });
    (edits.collect(), text)
}

/// One result for each write. If one is refused, the texts of the others may hold a part of it, and must be made again.
pub fn edit_files(writes: &[Write<'_>], with_diffs: bool) -> Vec<Result<Edit, Problem>> {
    let mut by_file = HashMap::<_, Vec<_>>::new();
    for (position, (binding, _)) in writes.iter().enumerate() {
        for file in binding.files() {
            let positions = by_file.entry(file).or_default();
            if positions.last() != Some(&position) {
                positions.push(position);
            }
        }
    }
    let (files, dependencies) = (Vec::from_iter(&by_file), DependencyEdits::of(writes));
    let mut changes = on_all_cores(&files, |&(&path, positions)| {
        let mut folders =
            std::iter::successors(Some(path.parent()), |folder| (!folder.is_root()).then(|| folder.parent()));
        match folders.find(|folder| by_file.contains_key(folder)) {
            Some(file) => below_a_file(path, &file, positions),
            None => edit_file(path, positions, writes, &dependencies, with_diffs),
        }
    });
    changes.sort_unstable_by_key(|change| {
        (change.position, writes[change.position].0.files().position(|file| file == change.path))
    });

    let mut changes = changes.into_iter().peekable();
    let edit = |position: usize| {
        let mut own = Vec::new();
        while let Some(change) = changes.next_if(|change| change.position == position) {
            own.push(change);
        }
        let mut edit = join(own, with_diffs)?;
        for (path, change, line) in dependencies.archives(position, writes[position].0)? {
            edit.files.push((path, change));
            edit.diff.iter_mut().for_each(|diff| *diff += &line);
        }
        Ok(edit)
    };
    (0..writes.len()).map(edit).collect()
}

/// What one write does to one file.
struct FileEdit<'a> {
    position: usize,
    path: &'a RepoPath,
    /// The new text and its diff, if it changes anything.
    result: Result<Option<(Blob, String)>, Problem>,
    /// An earlier write has changed this file.
    follows_another: bool,
}

fn join(changes: Vec<FileEdit<'_>>, with_diff: bool) -> Result<Edit, Problem> {
    let follows_another = changes.iter().any(|change| change.follows_another);
    let (mut files, mut diffs) = (Vec::with_capacity(changes.len()), String::new());
    for change in changes {
        if let Some((blob, diff)) = change.result? {
            files.push((change.path.clone(), FileChange::Put(blob)));
            diffs += &diff;
        }
    }
    if files.is_empty() && !follows_another {
        let cause = "the file already has this value, but it is not in force";
        return Err(Code::NoEffect.problem(cause, "see `tagwright explain` for the layer that wins"));
    }
    Ok(Edit { files, diff: with_diff.then_some(diffs) })
}

/// Both may be new, so that the branch does not show it.
fn below_a_file<'a>(path: &'a RepoPath, file: &RepoPath, positions: &[usize]) -> Vec<FileEdit<'a>> {
    let cause = format!("{path} cannot be created: {file} is written too, and is a file, not a folder");
    let problem = Code::EditRefused.problem(cause, "choose another path");
    let refused = |&position| FileEdit { position, path, result: Err(problem.clone()), follows_another: false };
    positions.iter().map(refused).collect()
}

fn edit_file<'a>(
    path: &'a RepoPath,
    positions: &[usize],
    writes: &[Write<'_>],
    dependencies: &DependencyEdits,
    with_diffs: bool,
) -> Vec<FileEdit<'a>> {
    let step = |&position: &usize| -> EditStep {
        let (binding, to) = writes[position];
        binding.ops(Some(path), to).into_iter().chain(dependencies.digest(position, path).map(|op| (0, op))).collect()
    };
    let steps: Vec<_> = positions.iter().map(step).collect();
    let results = match positions.first().map(|&first| apply(path, writes[first].0, &steps, with_diffs)) {
        Some(Ok(results)) => results,
        Some(Err(problem)) => vec![Err(problem); positions.len()],
        None => Vec::new(),
    };
    let mut is_changed = false;
    let change = |(&position, result): (&usize, Result<Option<_>, _>)| {
        let follows_another = is_changed;
        is_changed |= matches!(result, Ok(Some(_)));
        FileEdit { position, path, result, follows_another }
    };
    positions.iter().zip(results).map(change).collect()
}

type StepResult = Result<Option<(Blob, String)>, Problem>;

/// The file is read from the checkout of `binding`.
fn apply(path: &RepoPath, binding: &Binding, steps: &[EditStep], with_diffs: bool) -> Result<Vec<StepResult>, Problem> {
    let Some(checkout) = &binding.checkout else { return Ok(vec![Ok(None); steps.len()]) };
    let file = checkout.find(&RepoPath::root(), path.as_str())?;
    let mut exists = file.entry.is_some();
    if !exists {
        file.check_can_be_created()?;
    }
    let document = file.read()?;
    if is_sealed(&document) {
        return Err(sealed(path.as_str()));
    }
    let mut last: Option<Blob> = None;
    let results = yaml::apply_all(&document, steps, |before, after| {
        let diff = with_diffs.then(|| unified_diff(path.as_str(), exists.then_some(before), after));
        exists = true;
        let blob = last.take().map_or_else(|| Blob::new(after), |last| last.followed_by(before, after))?;
        last = Some(blob.clone());
        Ok((blob, diff.unwrap_or_default()))
    });
    let result = |result: Result<Option<std::io::Result<_>>, yaml::Error>| match result {
        Ok(change) => change.transpose().map_err(|error| Code::Git.unavailable(error.to_string())),
        Err(error) => Err(refused(path.as_str(), &error)),
    };
    Ok(results.into_iter().map(result).collect())
}

fn on_all_cores<I: Sync, O: Send>(files: &[I], work: impl Fn(&I) -> Vec<O> + Sync) -> Vec<O> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut shares = files.chunks(files.len().div_ceil(cores).max(FILES_PER_THREAD));
    let work_on = |share: &[I]| share.iter().flat_map(&work).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let threads: Vec<_> = shares.map(|share| scope.spawn(|| work_on(share))).collect();
        let mut results = work_on(own);
        for thread in threads {
            results.extend(thread.join().unwrap_or_else(|bug| std::panic::resume_unwind(bug)));
        }
        results
    })
}

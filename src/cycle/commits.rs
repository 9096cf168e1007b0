//! A batch's edits, and the commits that carry them.

use std::collections::{HashMap, HashSet};

use futures::future::join_all;

use super::case::Case;
use super::crowding;
use super::engine::{CommitPer, Cycle, CycleSettings};
use super::message::Part;
use crate::git::Commit;
use crate::judge::{Draft, Edit};
use crate::model::{Blob, Code, Problem, RepoPath};

/// Fewer files than this are not worth another thread.
const FILES_PER_THREAD: usize = 100;

type Files = Vec<(RepoPath, Blob)>;

/// One image's files after its edit and, in a dry run, its diff.
type Edited = Result<(Files, Option<String>), Problem>;

/// Each commit with the positions of its cases.
pub(super) type Drafted = Vec<(Commit, Vec<usize>)>;

/// Tells each case the id of the commit that carried it.
pub(super) fn note(cases: &mut [Case], ids: &[String], owners: &[Vec<usize>]) {
    for (id, positions) in ids.iter().zip(owners) {
        for &position in positions {
            cases[position].result.commit = Some(id.clone());
        }
    }
}

impl Cycle {
    /// Fetches what the commit message, or a pull request, tells of each write. Without it the write still goes out.
    pub(super) async fn describe(&self, cases: &mut [Case], for_review: bool) {
        let is_needed = (for_review || self.settings.template.uses_labels()) && !self.settings.dry_run;
        let describe = async |case: &mut Case| {
            let Some(rule) = case.rule() else { return };
            match self.registries.details(rule, for_review.then_some(&case.result.from), &case.result.to).await {
                Ok(details) => case.details = Some(details.into()),
                Err(problem) => {
                    case.result.warnings.push(problem.code.problem(problem.cause, "its labels were left out"))
                }
            }
        };
        let writes: Vec<_> =
            cases.iter_mut().filter(|case| is_needed && case.result.is_write() && case.details.is_none()).collect();
        join_all(writes.into_iter().map(|case| Box::pin(describe(case)))).await;
    }
}

/// Makes the edits, and fails the cases whose edit is refused.
pub(super) fn draft(settings: &CycleSettings, cases: &mut [Case]) -> Drafted {
    let mut commits: Vec<(Files, Vec<usize>)> = Vec::new();
    let mut last_touched: HashMap<RepoPath, usize> = HashMap::new();
    let (per_commit, mut latest, mut applications) = (applications_per_commit(settings, cases), None, 0);
    for (position, edited) in edit_all(cases, settings.dry_run) {
        let case = &mut cases[position];
        let files;
        (files, case.result.diff) = match edited {
            Ok(edited) => edited,
            Err(problem) => {
                case.result.fail(&problem);
                continue;
            }
        };
        if files.is_empty() {
            // Another rule that agrees has made this very edit.
            let carrier = case.files().find_map(|file| last_touched.get(file));
            match carrier {
                Some(&commit) => commits[commit].1.push(position),
                None => case.result.fail(&Code::NoEffect.problem(
                    "the file already has this value, but it is not in force",
                    "see `tagwright explain` for the layer that wins",
                )),
            }
            continue;
        }
        if latest.replace(case.tracked.key()) != Some(case.tracked.key()) {
            if applications % per_commit == 0 {
                commits.push((Vec::with_capacity(files.len()), Vec::new()));
            }
            applications += 1;
        }
        let index = commits.len() - 1;
        last_touched.extend(files.iter().map(|(path, _)| (path.clone(), index)));
        commits[index].0.extend(files);
        commits[index].1.push(position);
    }
    commits
        .into_iter()
        .map(|(files, owners)| (commit(settings, files, owners.iter().map(|&position| &cases[position])), owners))
        .collect()
}

/// The edit of each write, by its position. Those of one file are made in order, and files side by side.
fn edit_all(cases: &[Case], with_diffs: bool) -> Vec<(usize, Edited)> {
    let writes = || cases.iter().enumerate().filter(|(_, case)| case.result.is_write());
    let spread = writes().map(|(_, case)| case.files().collect::<HashSet<_>>()).filter(|own| own.len() > 1);
    let entangled: HashSet<_> = spread.flatten().collect();
    let mut chains = HashMap::<_, Vec<_>>::new();
    for (position, case) in writes() {
        chains.entry(case.files().next().filter(|file| !entangled.contains(file))).or_default().push(position);
    }
    let chains: Vec<_> = chains.into_values().collect();
    let edit_chains = |chains: &[Vec<usize>]| {
        let mut edited = Vec::new();
        for chain in chains {
            let mut draft = Draft::default();
            edited.extend(chain.iter().map(|&position| (position, edit(&mut draft, &cases[position], with_diffs))));
        }
        edited
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut shares = chains.chunks(chains.len().div_ceil(cores).max(FILES_PER_THREAD));
    let mut edited = std::thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let helpers: Vec<_> = shares.map(|share| scope.spawn(|| edit_chains(share))).collect();
        let mut edited = edit_chains(own);
        for helper in helpers {
            edited.extend(helper.join().unwrap_or_else(|bug| std::panic::resume_unwind(bug)));
        }
        edited
    });
    edited.sort_unstable_by_key(|(position, _)| *position);
    edited
}

fn edit(draft: &mut Draft, case: &Case, with_diff: bool) -> Edited {
    let edits =
        case.binding.as_ref().map(|binding| draft.apply(binding, &case.result.to)).transpose()?.unwrap_or_default();
    let diff = with_diff.then(|| edits.iter().map(Edit::diff).collect());
    let blob = |edit: &Edit| Ok((edit.path.clone(), Blob::new(edit.text())?));
    let files = edits.iter().map(blob).collect::<std::io::Result<_>>();
    Ok((files.map_err(|error| Code::Git.problem(error.to_string(), "it is tried again in the next cycle"))?, diff))
}

fn applications_per_commit(settings: &CycleSettings, cases: &[Case]) -> usize {
    let checkout = cases.iter().find_map(Case::checkout);
    let Some(checkout) = checkout.filter(|_| settings.commit_per == CommitPer::Application && !settings.dry_run) else {
        return usize::MAX;
    };
    let files = cases.iter().filter_map(|case| case.files().next());
    let width = |folder: &RepoPath| checkout.snapshot.list(folder).map_or(0, |names| names.len());
    let count = crowding::applications_per_commit(files, width);
    if count > 1 {
        tracing::info!("{count} Applications share each commit to {}, since their folder is very large", checkout.url);
    }
    count
}

/// Of a file that was edited twice, the later text counts.
fn commit<'a>(settings: &CycleSettings, mut files: Files, cases: impl Iterator<Item = &'a Case>) -> Commit {
    let mut seen = HashSet::new();
    files.reverse();
    files.retain(|(path, _)| seen.insert(path.clone()));
    let cases: Vec<_> = cases.collect();
    let part = |own: &[&'a Case]| Part {
        application: &own[0].tracked.id.name,
        changes: own.iter().filter_map(|case| case.change()).collect(),
    };
    let parts: Vec<_> = cases.chunk_by(|a, b| a.tracked.key() == b.tracked.key()).map(part).collect();
    Commit { message: settings.template.message(&parts, settings.sign_off.then_some(&settings.author)), files }
}

//! Plans Applications side by side, and starts each lane once all who could write there are decided.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::task::JoinSet;
use tracing::Instrument;

use super::lane::Lanes;
use super::scan;
use super::settings::Scope;
use crate::decide::{Finished, Intent, Lane};
use crate::judge::{PossibleBranch, planned_together, writable_branches};
use crate::model::{RepoId, SubjectResult, fingerprint};
use crate::observe::Progress;
use crate::rules::{GitRule, TrackedApp};

/// Applications that share a task. A task that waits takes more memory than its Application does.
const APPS_PER_TASK: usize = 50;
/// Spec lanes under way. They all wait for the one API, so more would only take memory.
const SPECS_AT_ONCE: usize = 64;

/// An Application that is to be decided.
#[derive(Clone)]
struct AppTask {
    tracked: Arc<TrackedApp>,
    /// Those of its entries that are in scope. `None` if its rules are to give no result.
    positions: Option<Vec<usize>>,
    /// What has no rule is judged too.
    is_scanned: bool,
}

impl AppTask {
    fn in_scope(tracked: &Arc<TrackedApp>, scope: &Scope, scan: Option<&Scope>) -> Option<Self> {
        let entries = tracked.entries();
        let positions: Vec<_> = (0..entries.len()).filter(|&position| scope(tracked, entries.get(position))).collect();
        let fails_as_a_whole = matches!(tracked.rules, Some(Err(_))) && scope(tracked, None);
        let positions = (!positions.is_empty() || fails_as_a_whole).then(|| planned_together(tracked, &positions));
        let is_scanned = scan.is_some_and(|scan| scan(tracked, None));
        (positions.is_some() || is_scanned).then(|| Self { tracked: tracked.clone(), positions, is_scanned })
    }

    /// Equal for Applications that would wait for the same answers, so that they lose nothing by taking turns.
    fn dependencies(&self) -> u64 {
        let sources =
            self.tracked.app.iter().flat_map(|app| &app.sources).filter(|source| !source.is_from_chart_repository());
        let rules = self.tracked.valid_rules();
        // What a wildcard or a chart's rule will wait for is likely to show in what runs, and in the sources' hosts.
        let mut unnamed = Vec::new();
        if let Ok(app) = &self.tracked.app
            && (self.is_scanned || self.tracked.valid_rules().any(|rule| rule.for_image().is_none()))
        {
            unnamed.extend(
                app.live_images().map(|(name, _)| name).chain(app.sources.iter().map(|source| source.url.authority())),
            );
        }
        let git = |git: &'_ GitRule| (git.repository.clone(), git.branch.clone(), git.secret.clone());
        fingerprint((
            sources.map(|source| (&source.url, &source.revision)).collect::<Vec<_>>(),
            rules.map(|rule| (rule.one_name(), &rule.pull_secret, rule.git().map(git))).collect::<Vec<_>>(),
            unnamed,
        ))
    }
}

/// Under `--file`, the file that the method `argocd` may edit for this Application.
fn editable_file(tracked: &TrackedApp) -> Option<&Path> {
    let origin = tracked.origin.as_ref()?;
    let edits_its_spec =
        tracked.entries().iter().any(|entry| entry.rule.as_ref().is_ok_and(|rule| rule.git().is_none()));
    edits_its_spec.then_some(&origin.file)
}

/// The Applications of one manifest file share a lane, so that the file is edited once.
#[derive(Default)]
struct FileLane {
    undecided: usize,
    intents: Vec<Intent>,
}

#[derive(Default)]
struct Planned {
    applications: Vec<(Arc<TrackedApp>, Vec<Intent>)>,
    /// A scan's results for rules that reach no lane, and for what has no rule.
    unlocated: Vec<Finished>,
    unmanaged: Vec<SubjectResult>,
}

enum TaskResult {
    Planned(Planned),
    Lane(Vec<Finished>),
    Spec(Vec<Finished>),
}

struct Dispatcher {
    lanes: Arc<Lanes>,
    tasks: JoinSet<TaskResult>,
    /// How many Applications that may write each branch are not decided yet.
    undecided: HashMap<PossibleBranch, usize>,
    waiting: HashMap<RepoId, HashMap<Lane, Vec<Intent>>>,
    files: HashMap<PathBuf, FileLane>,
    specs: VecDeque<Box<[Intent]>>,
    specs_to_render: VecDeque<Box<[Intent]>>,
    running_specs: usize,
    finished: Vec<Finished>,
}

/// Gives the result of every subject in scope, in any order, and then those of a scan.
pub(super) async fn dispatch(
    lanes: Arc<Lanes>,
    everyone: &[Arc<TrackedApp>],
    scope: &Scope,
    scan: Option<&Scope>,
    progress: &Arc<Progress>,
) -> (Vec<Finished>, Vec<Arc<SubjectResult>>) {
    let mut unmanaged = Vec::new();
    let (tasks, undecided, waiting, files, specs, specs_to_render, running_specs, finished) = Default::default();
    let mut dispatcher =
        Dispatcher { lanes, tasks, undecided, waiting, files, specs, specs_to_render, running_specs, finished };
    dispatcher.start_planning(everyone.iter().filter_map(|tracked| AppTask::in_scope(tracked, scope, scan)), progress);
    while let Some(result) = dispatcher.tasks.join_next().await {
        match result {
            Ok(TaskResult::Planned(planned)) => {
                unmanaged.extend(planned.unmanaged.into_iter().map(Arc::new));
                dispatcher.take_in(planned.unlocated);
                for (tracked, intents) in planned.applications {
                    dispatcher.route(&tracked, intents);
                }
            }
            Ok(TaskResult::Lane(finished)) => dispatcher.take_in(finished),
            Ok(TaskResult::Spec(finished)) => {
                dispatcher.running_specs -= 1;
                dispatcher.take_in(finished);
            }
            // A bug. Its lane would wait for ever, and a report without its images would pass for a clean one.
            Err(error) => {
                std::panic::resume_unwind(error.try_into_panic().unwrap_or_else(|_| Box::new("a task was cancelled")))
            }
        }
        dispatcher.start_specs();
    }
    (dispatcher.finished, unmanaged)
}

async fn plan_each(lanes: Arc<Lanes>, applications: Vec<AppTask>, progress: Arc<Progress>) -> TaskResult {
    let (mut planned, planner) = (Planned::default(), &lanes.planner);
    planned.applications.reserve_exact(applications.len());
    for AppTask { tracked, positions, is_scanned } in applications {
        if let Some(positions) = positions {
            let mut intents = planner.plan(&tracked, &positions).await;
            if is_scanned {
                planned
                    .unlocated
                    .extend(Box::pin(scan::unlocated(&planner.locator, &planner.chooser, &mut intents)).await);
            }
            planned.applications.push((tracked.clone(), intents));
        }
        if is_scanned {
            planned.unmanaged.extend(Box::pin(scan::unmanaged(&planner.locator, &planner.chooser, &tracked)).await);
        }
        progress.add_decided();
    }
    TaskResult::Planned(planned)
}

impl Dispatcher {
    fn start_planning(&mut self, applications: impl Iterator<Item = AppTask>, progress: &Arc<Progress>) {
        let mut alike = HashMap::<_, Vec<_>>::new();
        for application in applications {
            if application.positions.is_some() {
                self.await_plan_of(&application.tracked);
            }
            progress.add_application();
            alike.entry(application.dependencies()).or_default().push(application);
        }
        for applications in alike.into_values() {
            for share in applications.chunks(APPS_PER_TASK) {
                self.tasks.spawn(plan_each(self.lanes.clone(), share.to_vec(), progress.clone()).in_current_span());
            }
        }
    }

    fn await_plan_of(&mut self, tracked: &TrackedApp) {
        for branch in writable_branches(tracked, &self.lanes.index.parents) {
            *self.undecided.entry(branch).or_default() += 1;
        }
        if let Some(file) = editable_file(tracked) {
            self.files.entry(file.into()).or_default().undecided += 1;
        }
    }

    /// Takes one Application's intents to their lanes.
    fn route(&mut self, tracked: &TrackedApp, intents: Vec<Intent>) {
        let (mut for_spec, mut repositories) = (Vec::new(), HashSet::new());
        for intent in intents {
            match intent.lane() {
                None => self.finished.push(intent.finish()),
                Some(Lane::Spec) => for_spec.push(intent),
                Some(ref lane @ (Lane::Branch(ref base) | Lane::Review(ref base))) => {
                    repositories.insert(base.repository.clone());
                    let lanes = self.waiting.entry(base.repository.clone()).or_default();
                    lanes.entry(lane.clone()).or_default().push(intent);
                }
            }
        }
        if let Some(lane) = editable_file(tracked).and_then(|file| self.files.get_mut(file)) {
            lane.intents.append(&mut for_spec);
            lane.undecided -= 1;
            if lane.undecided == 0 {
                for_spec = std::mem::take(&mut lane.intents);
            }
        }
        self.queue_spec(for_spec);
        for branch in writable_branches(tracked, &self.lanes.index.parents) {
            repositories.insert(branch.repository.clone());
            self.undecided.entry(branch).and_modify(|count| *count -= 1);
        }
        for repository in repositories {
            self.start_complete_lanes(&repository);
        }
    }

    fn queue_spec(&mut self, intents: Vec<Intent>) {
        // A patch that needs no render does not queue behind those that do.
        if intents.iter().any(|intent| self.lanes.prover.has_to_check(intent)) {
            self.specs_to_render.push_back(intents.into());
        } else if intents.iter().any(Intent::is_update) {
            self.specs.push_back(intents.into());
        } else {
            self.finished.extend(intents.into_iter().map(Intent::finish));
        }
    }

    fn start_complete_lanes(&mut self, repository: &RepoId) {
        let is_awaited = |name: Option<&String>| {
            let branch = PossibleBranch { repository: repository.clone(), name: name.cloned() };
            self.undecided.get(&branch).is_some_and(|&count| count > 0)
        };
        if is_awaited(None) {
            return;
        }
        let Some(lanes) = self.waiting.get_mut(repository) else { return };
        let complete: Vec<_> = lanes.extract_if(|lane, _| !is_awaited(lane.base().map(|base| &base.name))).collect();
        for (lane, intents) in complete {
            // With no update, only a review has work to do: it may have a pull request to close.
            if matches!(lane, Lane::Branch(_)) && !intents.iter().any(Intent::is_update) {
                self.finished.extend(intents.into_iter().map(Intent::finish));
                continue;
            }
            let lanes = self.lanes.clone();
            self.tasks.spawn(async move { TaskResult::Lane(lanes.run(&lane, intents).await) }.in_current_span());
        }
    }

    fn start_specs(&mut self) {
        while self.running_specs < SPECS_AT_ONCE {
            let mut next = self.specs.pop_front();
            if next.is_none() && self.running_specs < SPECS_AT_ONCE / 2 {
                next = self.specs_to_render.pop_front();
            }
            let Some(intents) = next else { return };
            self.running_specs += 1;
            let lanes = self.lanes.clone();
            self.tasks
                .spawn(async move { TaskResult::Spec(lanes.run(&Lane::Spec, intents.into()).await) }.in_current_span());
        }
    }

    /// The shorter list moves, so that a fleet is not in memory twice.
    fn take_in(&mut self, mut more: Vec<Finished>) {
        if more.len() > self.finished.len() {
            std::mem::swap(&mut self.finished, &mut more);
        }
        self.finished.append(&mut more);
    }
}

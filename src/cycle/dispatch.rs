//! Runs a cycle: Applications side by side, and each lane as soon as it is complete.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::task::JoinSet;

use super::case::{Case, Lane, gather};
use super::engine::{Cycle, CycleSettings, Engine};
use super::report::Report;
use crate::model::{RepoId, fingerprint};
use crate::rules::{GitRule, RuleEntry, TrackedApp};

/// Applications that share a task. A task that waits takes more memory than its Application does.
const ERRANDS_PER_TASK: usize = 50;
/// Spec lanes under way. They all wait for the one API, so more would only take memory.
const SPECS_AT_ONCE: usize = 64;

/// What a cycle writes for: an Application, and one of its images or, with `None`, its failure as a whole.
pub type Scope = Arc<dyn Fn(&TrackedApp, Option<&RuleEntry>) -> bool + Send + Sync>;

/// Applications in scope, and how many of them have been decided.
#[derive(Debug, Default)]
pub struct Progress {
    pub total: AtomicUsize,
    pub decided: AtomicUsize,
}

/// A repository and a branch by name; with no name, any branch that a revision might turn out to be.
type Prospect = (RepoId, Option<String>);

/// The repositories in which an Application has a source, or that it is told to write, with their revisions.
fn prospects(tracked: &TrackedApp) -> Box<[Prospect]> {
    let Ok(app) = &tracked.app else { return Box::default() };
    let name = |revision: &str| {
        (!matches!(revision, "" | "HEAD")).then(|| revision.trim_start_matches("refs/heads/").to_owned())
    };
    let mut rules: Vec<_> =
        tracked.images().iter().filter_map(|listed| listed.rule.as_ref().ok()?.git()).map(Some).collect();
    rules.extend(rules.is_empty().then_some(None));
    let mut prospects = HashSet::new();
    for git in rules {
        let branch = || git.and_then(|git| git.branch.clone());
        let sources = app.sources.iter().filter(|source| !source.is_from_chart_repository());
        prospects.extend(sources.map(|source| (source.url.id().clone(), branch().or_else(|| name(&source.revision)))));
        prospects.extend(git.and_then(|git| git.repository.as_ref()).map(|url| (url.id().clone(), branch())));
    }
    prospects.into_iter().collect()
}

/// Those of its prospects that it may write.
fn lanes_ahead(tracked: &TrackedApp) -> Box<[Prospect]> {
    let writes_git = tracked.images().iter().any(|listed| listed.rule.as_ref().is_ok_and(|rule| rule.git().is_some()));
    if writes_git { prospects(tracked) } else { Box::default() }
}

/// An Application that is to be decided, with its images in scope.
type Errand = (Arc<TrackedApp>, Vec<usize>);

/// Equal for Applications that would wait for the same answers, so that they lose nothing by taking turns.
fn dependencies(tracked: &TrackedApp) -> u64 {
    let sources = tracked.app.iter().flat_map(|app| &app.sources).filter(|source| !source.is_from_chart_repository());
    let rules = tracked.images().iter().filter_map(|listed| listed.rule.as_ref().ok());
    let git = |git: &'_ GitRule| (git.repository.clone(), git.branch.clone(), git.secret.clone());
    fingerprint((
        sources.map(|source| (&source.url, &source.revision)).collect::<Vec<_>>(),
        rules.map(|rule| (&rule.image, &rule.pull_secret, rule.git().map(git))).collect::<Vec<_>>(),
    ))
}

enum Finished {
    /// Each was expected in these lanes.
    Applications(Vec<(Vec<Case>, Box<[Prospect]>)>),
    Lane(Vec<Case>),
    Spec(Vec<Case>),
}

#[derive(Default)]
struct Dispatcher {
    tasks: JoinSet<Finished>,
    members: HashMap<RepoId, Vec<Arc<TrackedApp>>>,
    /// Applications that are not decided yet.
    expected: HashMap<Prospect, usize>,
    waiting: HashMap<RepoId, HashMap<Lane, Vec<Case>>>,
    specs: VecDeque<Box<[Case]>>,
    running_specs: usize,
    done: Vec<Case>,
}

impl Engine {
    /// One cycle. It writes for `scope`, and judges by `everyone`.
    pub async fn cycle(
        self: &Arc<Self>,
        settings: CycleSettings,
        everyone: Vec<Arc<TrackedApp>>,
        scope: Scope,
        progress: Arc<Progress>,
    ) -> Report {
        let cycle = Arc::new(Cycle::new(self.clone(), settings, everyone, scope, progress));
        let mut dispatcher = Dispatcher::default();
        let mut alike = HashMap::<_, Vec<_>>::new();
        for errand in cycle.everyone.iter().filter_map(|tracked| dispatcher.expect(&cycle, tracked)) {
            alike.entry(dependencies(&errand.0)).or_default().push(errand);
        }
        for errands in alike.into_values() {
            for errands in errands.chunks(ERRANDS_PER_TASK) {
                dispatcher.tasks.spawn(cycle.clone().run_errands(errands.to_vec()));
            }
        }
        while let Some(finished) = dispatcher.tasks.join_next().await {
            match finished {
                Ok(Finished::Applications(decided)) => {
                    for (cases, prospects) in decided {
                        dispatcher.route(&cycle, cases, prospects);
                    }
                }
                Ok(Finished::Lane(cases)) => gather(&mut dispatcher.done, cases),
                Ok(Finished::Spec(cases)) => {
                    dispatcher.running_specs -= 1;
                    dispatcher.done.extend(cases);
                }
                // A bug. Its lane would wait for ever, and a report without its images would pass for a clean one.
                Err(error) => std::panic::resume_unwind(
                    error.try_into_panic().unwrap_or_else(|_| Box::new("a task was cancelled")),
                ),
            }
            dispatcher.start_specs(&cycle);
        }
        Report::new(cycle.settings.dry_run, cycle.progress.total.load(Ordering::Relaxed), dispatcher.done)
    }
}

impl Dispatcher {
    /// Notes whom the lanes must hear and wait for. `None` if the Application is out of scope.
    fn expect(&mut self, cycle: &Cycle, tracked: &Arc<TrackedApp>) -> Option<Errand> {
        for repository in prospects(tracked).iter().map(|(repository, _)| repository).collect::<HashSet<_>>() {
            self.members.entry(repository.clone()).or_default().push(tracked.clone());
        }
        let images: Vec<_> =
            (0..tracked.images().len()).filter(|&image| (cycle.scope)(tracked, tracked.images().get(image))).collect();
        let images = tracked.with_groups(&images);
        if images.is_empty() && !(matches!(tracked.rules, Some(Err(_))) && (cycle.scope)(tracked, None)) {
            return None;
        }
        for prospect in lanes_ahead(tracked) {
            *self.expected.entry(prospect).or_default() += 1;
        }
        cycle.progress.total.fetch_add(1, Ordering::Relaxed);
        Some((tracked.clone(), images))
    }

    fn start_specs(&mut self, cycle: &Arc<Cycle>) {
        while self.running_specs < SPECS_AT_ONCE
            && let Some(cases) = self.specs.pop_front()
        {
            self.running_specs += 1;
            let cycle = cycle.clone();
            self.tasks.spawn(async move { Finished::Spec(cycle.run_spec(cases.into()).await) });
        }
    }

    fn route(&mut self, cycle: &Arc<Cycle>, cases: Vec<Case>, prospects: Box<[Prospect]>) {
        let (mut own_spec, mut touched) = (Vec::new(), HashSet::new());
        for case in cases {
            match case.lane() {
                None => self.done.push(case),
                Some(Lane::Spec) => own_spec.push(case),
                Some(ref lane @ (Lane::Branch(ref base) | Lane::Review(ref base))) => {
                    touched.insert(base.repository.clone());
                    self.waiting
                        .entry(base.repository.clone())
                        .or_default()
                        .entry(lane.clone())
                        .or_default()
                        .push(case);
                }
            }
        }
        if own_spec.iter().any(|case| case.result.is_write()) {
            self.specs.push_back(own_spec.into());
        } else {
            self.done.extend(own_spec);
        }
        for prospect in prospects {
            touched.insert(prospect.0.clone());
            self.expected.entry(prospect).and_modify(|count| *count -= 1);
        }
        for repository in touched {
            let expected = |name: Option<&String>| {
                self.expected.get(&(repository.clone(), name.cloned())).is_some_and(|&count| count > 0)
            };
            let Some(lanes) = self.waiting.get_mut(&repository).filter(|_| !expected(None)) else { continue };
            for (lane, cases) in lanes.extract_if(|lane, _| !expected(lane.base().map(|base| &base.name))) {
                let (cycle, members) = (cycle.clone(), self.members.get(&repository).cloned().unwrap_or_default());
                self.tasks.spawn(async move {
                    Finished::Lane(match &lane {
                        Lane::Branch(branch) => cycle.run_branch(branch, &members, cases).await,
                        Lane::Review(base) => Box::pin(cycle.run_review(base, &members, cases)).await,
                        Lane::Spec => cycle.run_spec(cases).await,
                    })
                });
            }
        }
    }
}

impl Cycle {
    async fn run_errands(self: Arc<Self>, errands: Vec<Errand>) -> Finished {
        let mut decided = Vec::with_capacity(errands.len());
        for (tracked, images) in errands {
            let mut cases = self.survey(&self.git, &tracked, &images).await;
            self.decide(&mut cases).await;
            self.progress.decided.fetch_add(1, Ordering::Relaxed);
            decided.push((cases, lanes_ahead(&tracked)));
        }
        Finished::Applications(decided)
    }
}

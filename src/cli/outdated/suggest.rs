//! `--suggest`: wildcards for what has no rule. Each is tried in a dry run of the whole fleet before it is printed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use crate::cli::terminal::printable;
use crate::cycle::{CycleSettings, Engine};
use crate::model::{ANNOTATION_PREFIX, AppId, Creator, Kind, Outcome, SubjectResult, Unmanaged};
use crate::observe::{Progress, Row};
use crate::rules::TrackedApp;

#[derive(Serialize)]
pub(super) struct Suggestion {
    application: AppId,
    /// By their whole names. There are none if no rule would help.
    annotations: BTreeMap<String, String>,
    /// What they leave behind, and where to put them.
    notes: Vec<String>,
}

/// An Application, and its rows that have no rule.
struct Candidate<'a> {
    tracked: &'a TrackedApp,
    rows: Vec<Row<'a>>,
}

/// The wildcards that one Application is given.
#[derive(Clone, PartialEq)]
struct Plan {
    kinds: Vec<Kind>,
    method: Option<&'static str>,
}

/// For each row of a candidate, why it would not be kept up to date.
type Obstacles = Vec<Option<String>>;

impl Candidate<'_> {
    /// With a wildcard for each kind of which some row passes `test`.
    fn plan(&self, method: &'static str, test: impl Fn(usize) -> bool) -> Plan {
        let has = |kind| {
            self.rows
                .iter()
                .enumerate()
                .any(|(index, row)| is_settable(*row) && row.result.kind == Some(kind) && test(index))
        };
        let kinds: Vec<_> = [Kind::Image, Kind::Chart].into_iter().filter(|&kind| has(kind)).collect();
        Plan { method: (self.tracked.has_no_method() && !kinds.is_empty()).then_some(method), kinds }
    }

    fn obstacles(&self, tried: &[Arc<SubjectResult>]) -> Obstacles {
        let obstacle = |row: &Row<'_>| {
            let is_it =
                |result: &&Arc<SubjectResult>| result.kind == row.result.kind && result.label() == row.result.label();
            match (
                row.result.unmanaged,
                tried.iter().find(is_it).or(tried.iter().find(|result| result.outcome == Outcome::Failed)),
            ) {
                _ if !row.is_judged() => Some(row.result.reason.clone()),
                (Some(Unmanaged::ChartDefault), _) => {
                    Some("only a chart's defaults give its tag, so it moves with the chart".to_owned())
                }
                (Some(Unmanaged::LiveOnly), _) => Some("no values or manifest that was read sets its tag".to_owned()),
                (_, Some(result)) => {
                    matches!(result.outcome, Outcome::Failed | Outcome::Skipped).then(|| result.reason.clone())
                }
                (_, None) => Some("no wildcard of this Application would take it".to_owned()),
            }
        };
        self.rows.iter().map(obstacle).collect()
    }

    fn suggestion(&self, plan: &Plan, obstacles: Obstacles) -> Suggestion {
        let annotations = self.tracked.wildcard_annotations(&plan.kinds, plan.method);
        let creator =
            self.tracked.app.as_ref().ok().and_then(|app| app.creator.as_ref()).filter(|_| !annotations.is_empty());
        let mut notes = Vec::from_iter(creator.map(|creator| match creator {
            Creator::ApplicationSet(set) => {
                format!("The ApplicationSet {set} would erase these annotations, so put them into its template.")
            }
            Creator::Parent(mark) => format!(
                "The Application {} deploys this one, so put these annotations into its manifest there.",
                mark.parent()
            ),
        }));
        let left_out = self
            .rows
            .iter()
            .zip(obstacles)
            .filter_map(|(row, why)| Some(format!("Not covered: {}: {}", row.title(), why?)));
        notes.extend(left_out);
        let annotations =
            annotations.into_iter().map(|(key, value)| (format!("{ANNOTATION_PREFIX}{key}"), value)).collect();
        Suggestion { application: self.tracked.id.clone(), annotations, notes }
    }
}

fn is_settable(row: Row<'_>) -> bool {
    row.result.unmanaged == Some(Unmanaged::Settable) && row.is_judged()
}

/// What is behind counts first.
fn score(candidate: &Candidate<'_>, obstacles: &Obstacles) -> (usize, usize) {
    let covered = || candidate.rows.iter().zip(obstacles).filter(|(_, why)| why.is_none());
    (covered().filter(|(row, _)| row.wanted() != Some(row.current())).count(), covered().count())
}

pub(super) struct Trials<'a> {
    pub engine: &'a Engine,
    pub settings: &'a CycleSettings,
    pub everyone: &'a [Arc<TrackedApp>],
    pub progress: &'a Arc<Progress>,
}

impl Trials<'_> {
    /// `results` are by Application. Without `all`, one that is up to date gets no suggestion.
    pub(super) async fn suggestions(&self, results: &[Arc<SubjectResult>], all: bool) -> Vec<Suggestion> {
        let by_id: HashMap<_, _> = self.everyone.iter().map(|tracked| (&tracked.id, &**tracked)).collect();
        let mut candidates = Vec::new();
        for own in results.chunk_by(|one, other| one.application == other.application) {
            let rows: Vec<_> = own
                .iter()
                .filter(|result| result.unmanaged.is_some())
                .map(|result| Row { result, is_real: false })
                .collect();
            if let Some(tracked) = by_id.get(&own[0].application)
                && rows.iter().any(|row| all || !row.is_up_to_date())
            {
                candidates.push(Candidate { tracked, rows });
            }
        }
        let mut tried: Vec<_> = candidates.iter().map(|candidate| candidate.plan("git", |_| true)).collect();
        let mut obstacles = self.dry_run(&candidates, &tried).await;
        let mut methods = vec!["git"; candidates.len()];
        let other_plans: Vec<_> =
            candidates.iter().zip(&obstacles).map(|(candidate, own)| other_plan(candidate, own)).collect();
        if other_plans != tried {
            let under_git = std::mem::replace(&mut obstacles, self.dry_run(&candidates, &other_plans).await);
            for (index, (candidate, git)) in candidates.iter().zip(under_git).enumerate() {
                if score(candidate, &obstacles[index]) > score(candidate, &git) {
                    methods[index] = "argocd";
                } else {
                    obstacles[index] = git;
                }
            }
            tried = other_plans;
        }
        // A wildcard that covers nothing is left out, and what then remains is tried as it will be printed.
        let plan = |index: usize| candidates[index].plan(methods[index], |row| obstacles[index][row].is_none());
        let plans: Vec<_> = (0..candidates.len()).map(plan).collect();
        if plans != tried {
            let last = self.dry_run(&candidates, &plans).await;
            for (known, now) in obstacles.iter_mut().flatten().zip(last.into_iter().flatten()) {
                *known = known.take().or(now);
            }
        }
        candidates
            .iter()
            .zip(&plans)
            .zip(obstacles)
            .map(|((candidate, plan), own)| candidate.suggestion(plan, own))
            .collect()
    }

    async fn dry_run(&self, candidates: &[Candidate<'_>], plans: &[Plan]) -> Vec<Obstacles> {
        let planned = candidates.iter().zip(plans).filter(|(_, plan)| !plan.kinds.is_empty());
        let plans: HashMap<_, _> = planned.map(|(candidate, plan)| (candidate.tracked.id.clone(), plan)).collect();
        let annotate = |tracked: &Arc<TrackedApp>| match plans.get(&tracked.id) {
            Some(plan) => Arc::new(tracked.annotated(&tracked.wildcard_annotations(&plan.kinds, plan.method))),
            None => tracked.clone(),
        };
        let (everyone, ids): (_, HashSet<_>) =
            (self.everyone.iter().map(annotate).collect(), plans.into_keys().collect());
        let scope = Arc::new(move |tracked: &TrackedApp, _: Option<&_>| ids.contains(&tracked.id));
        let results =
            self.engine.cycle(self.settings.clone(), everyone, scope, self.progress.clone()).await.into_results();
        let by_id: HashMap<_, _> = results
            .chunk_by(|one, other| one.application == other.application)
            .map(|own| (&own[0].application, own))
            .collect();
        candidates
            .iter()
            .map(|candidate| candidate.obstacles(by_id.get(&candidate.tracked.id).unwrap_or(&&[][..])))
            .collect()
    }
}

/// A version in the spec of an Application whose manifest is in no repository that we know can only be patched.
fn other_plan(candidate: &Candidate<'_>, under_git: &Obstacles) -> Plan {
    let is_in_spec =
        |row: &Row<'_>| is_settable(*row) && row.result.target.as_ref().is_some_and(|target| target.path.is_none());
    let needs_patch = candidate.rows.iter().zip(under_git).any(|(row, why)| why.is_some() && is_in_spec(row));
    candidate.plan(if needs_patch { "argocd" } else { "git" }, |_| true)
}

/// Partial Applications, which a server-side apply and Kustomize both take as patches.
pub(super) fn yaml(suggestions: &[Suggestion]) -> String {
    if suggestions.is_empty() {
        return "# There is nothing to suggest: all that is listed has a rule.\n".to_owned();
    }
    // Under kubectl's own field manager, the apply would remove all else that kubectl has applied.
    let mut text = "# Add these annotations to the manifests, or pipe this into:\n\
        # kubectl apply --server-side --force-conflicts --field-manager=tagwright-suggest -f -\n"
        .to_owned();
    for Suggestion { application, annotations, notes } in suggestions {
        let _ = writeln!(
            text,
            "{}# {}",
            if annotations.is_empty() { "\n" } else { "---\n" },
            printable(&application.to_string())
        );
        for note in notes {
            let _ = writeln!(text, "# {}", printable(note).replace(['\u{2028}', '\u{2029}'], " "));
        }
        if annotations.is_empty() {
            continue;
        }
        let [name, namespace] = [&application.name, &application.namespace].map(|text| Value::from(&**text));
        let _ = writeln!(
            text,
            "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata:\n  name: {name}\n  namespace: {namespace}\n  annotations:"
        );
        for (key, value) in annotations {
            let _ = writeln!(text, "    {key}: {}", Value::from(value.as_str()));
        }
    }
    text
}

//! The intents of an Application whose status may call for an automatic rollback.

use super::decider::{Decider, failing, lane_of};
use super::past::PastReader;
use crate::decide::{Finding, Intent, Located, PastChange, Suspect, judge_last_update};
use crate::locate::Binding;
use crate::model::{Application, Deployment, History, Problem, Purpose, Version};

/// A rollback reads at least this many commits, even if reverts are not looked for.
const ROLLBACK_DEPTH: u16 = 50;

/// Each subject's last change and, for each of the status's deployments, whether it had that.
type LastChange = (Option<PastChange>, Vec<bool>);

pub(super) async fn after_an_alarm(decider: &Decider<'_>, subjects: Vec<Located>) -> Vec<Intent> {
    match finding(decider, &subjects).await {
        Ok(Finding::Nothing) => decider.update(subjects).await,
        Ok(Finding::Wait(due)) => {
            decider.update(subjects).await.into_iter().map(|intent| intent.waking_at(due)).collect()
        }
        Ok(Finding::RollBack { versions, reason }) => {
            let back = decider.roll_back(subjects.clone(), versions, Purpose::AutomaticRollback, &reason).await;
            if back.iter().any(Intent::is_update) {
                return back;
            }
            // A rollback that cannot be made must not keep a later version out.
            let forward = decider.update(subjects).await;
            if forward.iter().any(Intent::is_update) { forward } else { back }
        }
        Err(problem) => subjects.into_iter().map(|located| failing(located, &problem)).collect(),
    }
}

async fn finding(decider: &Decider<'_>, subjects: &[Located]) -> Result<Finding, Problem> {
    let Some(Ok(app)) = subjects.first().map(|located| &located.subject.tracked.app) else {
        return Ok(Finding::Nothing);
    };
    // One whose place cannot be read may have been changed by the same update, or by a person since.
    let is_unread = |located: &Located| {
        located.binding.as_ref().is_err_and(|problem| located.subject.matched.is_none() || problem.kind.is_temporary())
    };
    if subjects.iter().any(is_unread) {
        return Ok(Finding::Nothing);
    }
    let mut changes = Vec::new();
    for located in subjects {
        changes.push(match decider.reader(located, decider.settings.revert_depth.max(ROLLBACK_DEPTH)) {
            Some(reader) => last_change(&reader, app).await?,
            None => (None, Vec::new()),
        });
    }
    let none = Version::default();
    let suspect = |(located, (change, deployed))| suspect(located, change, deployed, &none);
    let suspects: Vec<_> = subjects
        .iter()
        .zip(changes.iter().map(|(change, deployed)| (change.as_ref(), deployed.clone())))
        .map(suspect)
        .collect();
    Ok(judge_last_update(&suspects, &app.sync, decider.now))
}

fn suspect<'a>(
    located: &'a Located,
    change: Option<&'a PastChange>,
    deployed: Vec<bool>,
    none: &'a Version,
) -> Suspect<'a> {
    Suspect {
        rule: located.subject.rule().and_then(|rule| rule.rollback.as_deref()),
        current: located.binding().map_or(none, |binding| &binding.current),
        lane: located.binding().map_or(0, |binding| lane_of(binding)),
        change,
        deployed,
    }
}

async fn last_change(reader: &PastReader<'_>, app: &Application) -> Result<LastChange, Problem> {
    let history = reader.history().await?;
    let change = match &history {
        Some(history) => reader.changes(&**history, usize::MAX).await?.into_iter().find(PastChange::moves_version),
        None => reader.last_patch(),
    };
    let deployed = change.as_ref().map(|change| deployed(change, history.as_deref(), reader.binding, app));
    Ok((change, deployed.unwrap_or_default()))
}

/// A sync names the commit of each source. A change to the spec shows in its sources instead.
fn deployed(change: &PastChange, history: Option<&dyn History>, binding: &Binding, app: &Application) -> Vec<bool> {
    let deployments = app.sync.deployments.iter();
    let source = binding.checkout.as_ref().and_then(|checkout| checkout.source).filter(|_| binding.tracked.is_none());
    if let (Some(source), Some(history), Some(position)) = (source, history, change.position) {
        let since = history.commits().get(..=position).unwrap_or_default();
        return deployments
            .map(|sync| sync.revisions.get(source).is_some_and(|id| since.iter().any(|commit| commit.id == **id)))
            .collect();
    }
    let version = binding.current.brief();
    // A later sync of another version shows that a person has been at the spec since, whatever it holds now.
    let is_persons = |sync: &Deployment| {
        sync.started.as_second() > change.at.as_second()
            && sync.sources.as_ref().is_some_and(|sources| !sources.contains(version))
    };
    let is_in_spec = app.sources_as_manifest().to_string().contains(version)
        && !(change.position.is_none() && deployments.clone().any(is_persons));
    deployments
        .map(|sync| is_in_spec && sync.has_present_spec && sync.started.as_second() >= change.at.as_second())
        .collect()
}

//! Before a lane writes, it hears everyone whom the write concerns, in scope or not.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use jiff::Timestamp;

use super::case::{Case, Lane};
use super::engine::Cycle;
use super::guard::Consent;
use crate::git;
use crate::judge::Readers;
use crate::locate::{self};
use crate::rules::{TrackedApp, WriteBackTarget};

/// Whether a rule may write a file that its Application is not seen to read.
fn writes_elsewhere(tracked: &TrackedApp) -> bool {
    let Ok(app) = &tracked.app else { return false };
    tracked.images().iter().filter_map(|listed| listed.rule.as_ref().ok()?.git()).any(|git| {
        let tracked = |source: &crate::model::Source| {
            git.repository.as_ref().is_none_or(|url| url.id() == source.url.id())
                && git.branch.as_ref().is_none_or(|branch| *branch == source.revision)
        };
        matches!(git.target, WriteBackTarget::Kustomization(Some(_)) | WriteBackTarget::Application(_))
            || !app.sources.iter().any(tracked)
    })
}

impl Cycle {
    /// Fails or holds those of `cases` that conflict. `members` are all who have a source in the lane's repository.
    /// Gives a test of whether the writes that stand are still wanted.
    pub(super) async fn judge(
        &self,
        git: &git::Session,
        lane: &Lane,
        members: &[Arc<TrackedApp>],
        cases: &mut [Case],
    ) -> Consent {
        let (now, members) = (Timestamp::now(), &self.up_to_date(members));
        self.withhold(cases, now);
        let writers: Vec<_> = cases.iter().filter(|case| case.result.is_write()).collect();
        let Some(first) = writers.first() else { return self.consent(Vec::new(), now) };
        let bindings = || writers.iter().filter_map(|case| case.binding.as_deref());
        let files = bindings().flat_map(locate::Binding::files).collect();
        let branch = first.checkout().cloned();
        let namespace = &self.settings.trust.argocd_namespace;
        let readers = match &branch {
            Some(branch) => Some(self.engine.compute(|| Readers::of(&files, branch, members, namespace)).await),
            None => None,
        };

        let present: HashSet<_> = cases.iter().map(Case::id).collect();
        let concerned = readers
            .iter()
            .flat_map(Readers::all)
            .chain(writers.iter().map(|case| &case.tracked))
            .chain(members.iter().filter(|tracked| writes_elsewhere(tracked)));
        let concerned: HashMap<_, _> = concerned.map(|tracked| (tracked.key(), tracked.clone())).collect();
        let places: HashSet<_> = bindings().flat_map(locate::Binding::place_ids).collect();
        let images: HashSet<_> = writers.iter().filter_map(|case| Some(&case.rule()?.image)).collect();
        let bears_on_it = |case: &Case| {
            let bound = case.is_beside(lane)
                && case.binding.iter().flat_map(|binding| binding.place_ids()).any(|place| places.contains(&place));
            bound || case.listed().is_some_and(|listed| images.iter().any(|image| image.is(&listed.spelled)))
        };
        let absent = |tracked: &TrackedApp| -> Vec<_> {
            (0..tracked.images().len()).filter(|&image| !present.contains(&(tracked.key(), Some(image)))).collect()
        };
        let hear = async |tracked: &Arc<TrackedApp>| {
            let mut others = self.survey(git, tracked, &tracked.with_groups(&absent(tracked))).await;
            let bearing: Vec<_> =
                others.iter().filter(|case| bears_on_it(case)).filter_map(|case| case.image).collect();
            let bearing = tracked.with_groups(&bearing);
            others.retain(|case| case.image.is_some_and(|image| bearing.contains(&image)));
            self.decide(&mut others).await;
            others.retain(|case| !present.contains(&case.id()));
            others
        };
        let unheard: Vec<_> = concerned.values().filter(|tracked| !absent(tracked).is_empty()).collect();
        let others: Vec<_> =
            join_all(unheard.into_iter().map(|tracked| hear(tracked))).await.into_iter().flatten().collect();

        let claims: Vec<_> = cases.iter().chain(&others).filter_map(|case| case.claim(lane)).collect();
        let objections = crate::judge::objections(&claims, readers.as_ref(), now);
        for (case, objection) in cases.iter_mut().zip(objections) {
            objection.inspect(|objection| case.result.stop(objection.outcome, &objection.problem));
        }
        self.consent(concerned.into_values().collect(), now)
    }
}

//! Locates an Application's images, fetching each snapshot that planning asks for.

use std::collections::HashSet;
use std::sync::Arc;

use super::case::{Case, Lane};
use super::engine::Cycle;
use super::located::Answer;
use crate::git;
use crate::locate::{self, Binding, Context, Notes, Trace};
use crate::model::{Application, Code, Problem, ProblemKind, Snapshot};
use crate::rules::{Rule, TrackedApp};
use crate::source::{Fetched, Halt, SnapshotAddress};

fn supplied<'a>(snapshots: &'a [(SnapshotAddress, Fetched)], wanted: &SnapshotAddress) -> Option<&'a Fetched> {
    snapshots.iter().find(|(address, _)| address == wanted).map(|(_, fetched)| fetched)
}

impl Cycle {
    /// One case for each of `images`, with its site or with the reason why it has none.
    pub(super) async fn survey(&self, git: &git::Session, tracked: &Arc<TrackedApp>, images: &[usize]) -> Vec<Case> {
        let app = match (&tracked.app, &tracked.rules) {
            (Err(problem), _) => return vec![Case::whole(tracked, problem)],
            (_, Some(Err(finding))) => return vec![Case::whole(tracked, &finding.problem)],
            (Ok(app), _) => app,
        };
        let (mut cases, mut snapshots) = (Vec::with_capacity(images.len()), Vec::new());
        for (&image, listed) in images.iter().filter_map(|image| Some((image, tracked.images().get(*image)?))) {
            let rule = match &listed.rule {
                Ok(rule) => rule,
                Err(findings) => {
                    let mut case = Case::new(tracked, image);
                    findings.iter().take(1).for_each(|finding| case.result.fail(&finding.problem));
                    cases.push(case);
                    continue;
                }
            };
            let (known, mut holds) = (self.engine.located.recall(tracked, image), true);
            // Each is asked for again: the branch may have moved, and the right to read it may be gone.
            for (address, then) in known.iter().flat_map(|known| &known.read) {
                if holds && supplied(&snapshots, address).is_none() {
                    snapshots.push((address.clone(), Box::pin(self.fetch(git, app, rule, address)).await));
                }
                holds &= supplied(&snapshots, address).is_some_and(|now| now.is(then));
            }
            let (located, notes) = if let Some(known) = known.filter(|_| holds) {
                (Ok(known.binding.clone()), Notes { warnings: known.warnings.clone(), trace: None })
            } else {
                let (located, notes) = self.locate(git, app, rule, &mut snapshots).await;
                let answer = located.as_ref().ok().filter(|_| self.settings.repeats).map(|binding| Answer {
                    read: snapshots.as_slice().into(),
                    binding: binding.clone(),
                    warnings: notes.warnings.clone(),
                });
                self.engine.located.keep(tracked, image, answer);
                (located, notes)
            };
            cases.push(Case::new(tracked, image).at(located, notes));
        }
        cases
    }

    /// The case's image again, with `snapshot` in the place of the branch on which it was found.
    pub(super) async fn locate_on(&self, git: &git::Session, case: &Case, snapshot: &Arc<dyn Snapshot>) -> Case {
        let (Ok(app), Some(rule), Some(image), Some(checkout)) =
            (&case.tracked.app, case.rule(), case.image, case.checkout())
        else {
            return case.twin();
        };
        let mut snapshots = Vec::new();
        let _ = self.locate(git, app, rule, &mut snapshots).await;
        for (_, fetched) in
            snapshots.iter_mut().filter(|(_, fetched)| fetched.is(&Fetched::Read(checkout.snapshot.clone())))
        {
            *fetched = Fetched::Read(snapshot.clone());
        }
        let (located, notes) = self.locate(git, app, rule, &mut snapshots).await;
        Case::new(&case.tracked, image).at(located, notes)
    }

    /// A rival's commit may change anything, so planning starts again at the snapshot. Gives the cases that are still
    /// for `lane`. The others join `done`, from which those that were decided anew are taken.
    pub(super) async fn plan_again(
        &self,
        git: &git::Session,
        lane: &Lane,
        old: Vec<Case>,
        done: &mut Vec<Case>,
    ) -> Vec<Case> {
        let again = old.chunk_by(|a, b| a.tracked.key() == b.tracked.key()).map(|own| async {
            let (tracked, images): (_, Vec<_>) = (&own[0].tracked, own.iter().filter_map(|case| case.image).collect());
            let mut cases = Box::pin(self.survey(git, tracked, &tracked.with_groups(&images))).await;
            Box::pin(self.decide(&mut cases)).await;
            cases
        });
        let cases: Vec<_> = futures::future::join_all(again).await.into_iter().flatten().collect();
        let (planned, before): (HashSet<_>, HashSet<_>) =
            (cases.iter().map(Case::id).collect(), old.iter().chain(&*done).map(Case::id).collect());
        done.retain(|case| !planned.contains(&case.id()));
        let (ours, strayed): (Vec<_>, Vec<_>) = cases.into_iter().partition(|case| case.lane().as_ref() == Some(lane));
        for mut case in strayed.into_iter().filter(|case| before.contains(&case.id())) {
            if case.result.is_write() {
                let cause = "a commit moved the image's key to another branch while it was being planned";
                case.result.fail(&Code::Contended.problem(cause, "it is tried again in the next cycle"));
            }
            done.push(case);
        }
        ours
    }

    async fn locate(
        &self,
        git: &git::Session,
        app: &Application,
        rule: &Rule,
        snapshots: &mut Vec<(SnapshotAddress, Fetched)>,
    ) -> (Result<Option<Arc<Binding>>, Problem>, Notes) {
        loop {
            let turn = self.engine.take_turn().await;
            let address = {
                let mut notes = Notes { warnings: Vec::new(), trace: self.settings.explain.then(Trace::default) };
                let supply = |wanted: &SnapshotAddress| supplied(snapshots, wanted).cloned();
                let context = Context { argocd_namespace: &self.settings.trust.argocd_namespace, supply: &supply };
                match locate::locate(app, rule, &context, &mut notes) {
                    Ok(binding) => return (Ok(binding.map(Arc::new)), notes),
                    Err(Halt::Failed(problem)) => return (Err(problem), notes),
                    Err(Halt::Needs(address)) => address,
                }
            };
            drop(turn);
            let fetched = Box::pin(self.fetch(git, app, rule, &address)).await;
            snapshots.reserve_exact(1);
            snapshots.push((address, fetched));
        }
    }

    async fn fetch(&self, git: &git::Session, app: &Application, rule: &Rule, address: &SnapshotAddress) -> Fetched {
        let read = async {
            let access = self.access(app, rule, &address.url, address.role).await?;
            git.snapshot(&access, &address.revision, address.tag_prefix.as_deref()).await
        };
        match read.await {
            Ok(snapshot) => Fetched::Read(snapshot),
            // The method `argocd` needs no access to git, and many who use it have given none.
            Err(problem)
                if rule.git().is_none()
                    && problem.kind != ProblemKind::Unavailable
                    && !self.engine.mirrors.has_ever_read(address.url.id()) =>
            {
                let cause = format!(
                    "{}, so its files are left out of account and tags are taken from live status",
                    problem.cause
                );
                self.engine.warn_once(problem.code.problem(cause, problem.remedy));
                Fetched::Opaque
            }
            Err(problem) => Fetched::Failed(problem),
        }
    }
}

//! Locates an Application's images, fetching each snapshot that `locate` asks for.

use std::sync::Arc;

use super::access::RepositoryAccess;
use super::binding_cache::{BindingCache, CachedBinding};
use crate::decide::{Intent, Located};
use crate::git::{self, Mirrors};
use crate::locate::{self, Context, Notes, Trace};
use crate::model::{Application, ProblemKind, Snapshot};
use crate::rules::{Rule, Subject, TrackedApp};
use crate::runtime::{wait_for_turn, warn_once};
use crate::source::{Fetched, Halt, SnapshotAddress};

/// What has been fetched for one Application.
type Snapshots = Vec<(SnapshotAddress, Fetched)>;

fn supplied<'a>(snapshots: &'a Snapshots, wanted: &SnapshotAddress) -> Option<&'a Fetched> {
    snapshots.iter().find(|(address, _)| address == wanted).map(|(_, fetched)| fetched)
}

#[derive(Clone)]
pub(super) struct Locator {
    pub access: Arc<RepositoryAccess>,
    pub git: Arc<git::Session>,
    mirrors: Arc<Mirrors>,
    /// None if no cycle follows.
    cache: Option<Arc<BindingCache>>,
    explain: bool,
}

impl Locator {
    pub(super) fn new(
        access: Arc<RepositoryAccess>,
        mirrors: Arc<Mirrors>,
        cache: Option<Arc<BindingCache>>,
        explain: bool,
    ) -> Self {
        Self { access, git: Arc::new(git::Session::new(mirrors.clone())), mirrors, cache, explain }
    }

    /// One that looks at git anew, after a branch has moved.
    pub(super) fn renewed(&self) -> Self {
        Self { git: Arc::new(git::Session::new(self.mirrors.clone())), ..self.clone() }
    }

    /// One for each position in `image-list`, or one for an Application that fails as a whole.
    pub(super) async fn locate(&self, tracked: &Arc<TrackedApp>, positions: &[usize]) -> Vec<Located> {
        let subject = |position| Subject { tracked: tracked.clone(), position };
        let app = match (&tracked.app, &tracked.rules) {
            (Err(problem), _) => return vec![Located::failed(subject(None), problem.clone())],
            (_, Some(Err(finding))) => return vec![Located::failed(subject(None), finding.problem.clone())],
            (Ok(app), _) => app,
        };
        let (mut located, mut snapshots) = (Vec::with_capacity(positions.len()), Vec::new());
        for &position in positions {
            let subject = subject(Some(position));
            match tracked.images().get(position).map(|entry| &entry.rule) {
                Some(Ok(rule)) => located.push(self.cached_or_new(subject, app, rule, &mut snapshots).await),
                Some(Err(findings)) => {
                    located.extend(findings.first().map(|first| Located::failed(subject, first.problem.clone())))
                }
                None => {}
            }
        }
        located
    }

    async fn cached_or_new(
        &self,
        subject: Subject,
        app: &Application,
        rule: &Rule,
        snapshots: &mut Snapshots,
    ) -> Located {
        let Some(cache) = &self.cache else { return self.locate_rule(subject, app, rule, snapshots).await };
        if let Some(cached) = cache.get(&subject)
            && self.is_still_valid(&cached, app, rule, snapshots).await
        {
            let notes = Notes { warnings: cached.warnings.clone(), trace: None };
            return Located { subject, binding: Ok(cached.binding.clone()), notes };
        }
        let located = self.locate_rule(subject, app, rule, snapshots).await;
        cache.put(&located, snapshots);
        located
    }

    /// Each snapshot is asked for again: the branch may have moved, and the right to read it may be gone.
    async fn is_still_valid(
        &self,
        cached: &CachedBinding,
        app: &Application,
        rule: &Rule,
        snapshots: &mut Snapshots,
    ) -> bool {
        for (address, then) in &cached.read {
            if supplied(snapshots, address).is_none() {
                snapshots.push((address.clone(), Box::pin(self.fetch(app, rule, address)).await));
            }
            if !supplied(snapshots, address).is_some_and(|now| now.is(then)) {
                return false;
            }
        }
        true
    }

    /// The intent's subject again, with `snapshot` in the place of the branch on which it was found.
    pub(super) async fn locate_on(&self, intent: &Intent, snapshot: &Arc<dyn Snapshot>) -> Located {
        let subject = intent.subject();
        let (Ok(app), Some(rule), Some(checkout)) = (&subject.tracked.app, subject.rule(), intent.checkout()) else {
            return Located {
                subject: subject.clone(),
                binding: Ok(intent.binding().cloned()),
                notes: Notes::default(),
            };
        };
        // The first pass only shows under which addresses the branch is read.
        let mut snapshots = Vec::new();
        self.locate_rule(subject.clone(), app, rule, &mut snapshots).await;
        let branch = Fetched::Read(checkout.snapshot.clone());
        for (_, fetched) in &mut snapshots {
            if fetched.is(&branch) {
                *fetched = Fetched::Read(snapshot.clone());
            }
        }
        self.locate_rule(subject.clone(), app, rule, &mut snapshots).await
    }

    async fn locate_rule(
        &self,
        subject: Subject,
        app: &Application,
        rule: &Rule,
        snapshots: &mut Snapshots,
    ) -> Located {
        loop {
            let turn = wait_for_turn().await;
            let address = {
                let mut notes = Notes { warnings: Vec::new(), trace: self.explain.then(Trace::default) };
                let supply = |wanted: &SnapshotAddress| supplied(snapshots, wanted).cloned();
                let context = Context { argocd_namespace: &self.access.trust.argocd_namespace, supply: &supply };
                match locate::locate(app, rule, &context, &mut notes) {
                    Ok(binding) => return Located { subject, binding: Ok(binding.map(Arc::new)), notes },
                    Err(Halt::Failed(problem)) => return Located { subject, binding: Err(problem), notes },
                    Err(Halt::Needs(address)) => address,
                }
            };
            drop(turn);
            let fetched = Box::pin(self.fetch(app, rule, &address)).await;
            snapshots.reserve_exact(1);
            snapshots.push((address, fetched));
        }
    }

    async fn fetch(&self, app: &Application, rule: &Rule, address: &SnapshotAddress) -> Fetched {
        let read = async {
            let access = self.access.get(app, rule, &address.url, address.role).await?;
            self.git.snapshot(&access, &address.revision, address.tag_prefix.as_deref()).await
        };
        let problem = match read.await {
            Ok(snapshot) => return Fetched::Read(snapshot),
            Err(problem) => problem,
        };
        // The method `argocd` needs no access to git, and many who use it have given none. But a host that is only
        // failing, or that we could read before, may have a hold or a newer tag.
        if rule.git().is_some()
            || problem.kind == ProblemKind::Unavailable
            || self.mirrors.has_ever_read(address.url.id())
        {
            return Fetched::Failed(problem);
        }
        let cause =
            format!("{}, so its files are left out of account and tags are taken from live status", problem.cause);
        warn_once(problem.code.problem(cause, problem.remedy));
        Fetched::Opaque
    }
}

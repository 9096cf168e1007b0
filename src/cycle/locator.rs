//! Locates an Application's images, fetching each snapshot that `locate` asks for.

use std::sync::Arc;

use super::access::RepositoryAccess;
use super::binding_cache::{BindingCache, CachedBinding};
use crate::charts::{self, Miss};
use crate::decide::{Intent, Located, Locating};
use crate::git::{self, Mirrors};
use crate::locate::{Context, Notes};
use crate::model::{Application, ChartAddress, Problem, ProblemKind, Snapshot};
use crate::rules::{Parents, Rule, Subject, TrackedApp};
use crate::runtime::{wait_for_turn, warn_once};
use crate::source::{Fetched, GitAddress, SnapshotAddress};

/// What has been fetched for one Application.
type Snapshots = Vec<(SnapshotAddress, Fetched)>;

pub(super) fn supplied<'a>(snapshots: &'a Snapshots, wanted: &SnapshotAddress) -> Option<&'a Fetched> {
    snapshots.iter().find(|(address, _)| address == wanted).map(|(_, fetched)| fetched)
}

#[derive(Clone)]
pub(super) struct Locator {
    pub access: Arc<RepositoryAccess>,
    pub git: Arc<git::Session>,
    mirrors: Arc<Mirrors>,
    charts: Arc<charts::Session>,
    pub parents: Arc<Parents>,
    /// None if no cycle follows.
    cache: Option<Arc<BindingCache>>,
    explain: bool,
}

impl Locator {
    pub(super) fn new(
        access: Arc<RepositoryAccess>,
        mirrors: Arc<Mirrors>,
        charts: Arc<charts::Session>,
        parents: Arc<Parents>,
        cache: Option<Arc<BindingCache>>,
        explain: bool,
    ) -> Self {
        Self { access, git: Arc::new(git::Session::new(mirrors.clone())), mirrors, charts, parents, cache, explain }
    }

    /// One that looks at git anew, after a branch has moved.
    pub(super) fn renewed(&self) -> Self {
        Self { git: Arc::new(git::Session::new(self.mirrors.clone())), ..self.clone() }
    }

    /// Those of each position among the entries, or one for an Application that fails as a whole.
    pub(super) async fn locate(&self, tracked: &Arc<TrackedApp>, positions: &[usize]) -> Vec<Located> {
        let subject = |position| Subject { tracked: tracked.clone(), position, matched: None };
        let app = match (&tracked.app, &tracked.rules) {
            (Err(problem), _) => return vec![Located::failed(subject(None), problem.clone())],
            (_, Some(Err(finding))) => return vec![Located::failed(subject(None), finding.problem.clone())],
            (Ok(app), _) => app,
        };
        let (mut located, mut snapshots, mut unknown) = (Vec::with_capacity(positions.len()), Vec::new(), Vec::new());
        for &position in positions {
            let subject = subject(Some(position));
            match tracked.entries().get(position).map(|entry| &entry.rule) {
                Some(Ok(rule)) => match self.cached(&subject, app, rule, &mut snapshots).await {
                    Some(cached) => located.extend(cached),
                    None => unknown.push((subject, rule)),
                },
                Some(Err(findings)) => {
                    located.extend(findings.first().map(|first| Located::failed(subject, first.problem.clone())))
                }
                None => {}
            }
        }
        let found = self.locate_rules(app, &unknown, &mut snapshots).await;
        for ((listed, _), found) in unknown.iter().zip(found) {
            if let Some(cache) = &self.cache {
                cache.put(listed, &found, &snapshots, &self.parents);
            }
            located.extend(found);
        }
        located.sort_by_key(|located| located.subject.position);
        located
    }

    async fn cached(
        &self,
        subject: &Subject,
        app: &Application,
        rule: &Rule,
        snapshots: &mut Snapshots,
    ) -> Option<Vec<Located>> {
        let cached = self.cache.as_ref()?.get(subject, &self.parents)?;
        if !self.is_still_valid(&cached, app, rule, snapshots).await {
            return None;
        }
        Some(cached.subjects.iter().map(|cached| cached.located(subject)).collect())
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
        let located = Located {
            subject: intent.subject().clone(),
            binding: Ok(intent.binding().cloned()),
            notes: Notes::default(),
        };
        self.locate_again(&located, Some(snapshot)).await
    }

    /// The same for a subject that has been located. With no snapshot, only its Application may differ.
    pub(super) async fn locate_again(&self, located: &Located, snapshot: Option<&Arc<dyn Snapshot>>) -> Located {
        let subject = &located.subject;
        let unchanged = || located.clone();
        let (Ok(app), Some(rule)) = (&subject.tracked.app, subject.rule()) else { return unchanged() };
        let checkout = located.binding().and_then(|binding| binding.checkout.as_ref());

        let (rules, mut snapshots) = ([(subject.clone(), rule)], Vec::new());
        match (snapshot, checkout) {
            (Some(snapshot), Some(checkout)) => {
                // The first pass only shows under which addresses the branch is read.

                self.locate_rules(app, &rules, &mut snapshots).await;
                let branch = Fetched::Read(checkout.snapshot.clone());
                for (_, fetched) in snapshots.iter_mut().filter(|(_, fetched)| fetched.is(&branch)) {
                    *fetched = Fetched::Read(snapshot.clone());
                }
            }
            (Some(_), None) => return unchanged(),
            (None, _) => {}
        }
        self.locate_rules(app, &rules, &mut snapshots).await.into_iter().flatten().next().unwrap_or_else(unchanged)
    }

    /// The subjects of each rule, in order.
    async fn locate_rules(
        &self,
        app: &Application,
        rules: &[(Subject, &Rule)],
        snapshots: &mut Snapshots,
    ) -> Vec<Vec<Located>> {
        let mut located = Vec::with_capacity(rules.len());
        while located.len() < rules.len() {
            let turn = wait_for_turn().await;
            let needed = self.bind(app, &rules[located.len()..], snapshots, &mut located);
            drop(turn);
            if let Some(address) = needed
                && let Some((_, rule)) = rules.get(located.len())
            {
                let fetched = Box::pin(self.fetch(app, rule, &address)).await;
                snapshots.reserve_exact(1);
                snapshots.push((address, fetched));
            }
        }
        located
    }

    /// Reads the sources once, and adds to `located` until a rule needs a snapshot that is not there.
    fn bind(
        &self,
        app: &Application,
        rules: &[(Subject, &Rule)],
        snapshots: &Snapshots,
        located: &mut Vec<Vec<Located>>,
    ) -> Option<SnapshotAddress> {
        let (first, _) = rules.first()?;
        let supply = |wanted: &SnapshotAddress| supplied(snapshots, wanted).cloned();
        let context = Context {
            argocd_namespace: &self.access.trust.argocd_namespace,
            entries: first.tracked.entries(),
            parents: &self.parents,
            supply: &supply,
        };
        Locating { app, context: &context, explain: self.explain }.run(rules, located).err()
    }

    /// Within a cycle, an address gives the same snapshot to all who have the same credentials.
    pub(super) async fn fetch(&self, app: &Application, rule: &Rule, address: &SnapshotAddress) -> Fetched {
        match address {
            SnapshotAddress::Git(address) => self.fetch_commit(app, rule, address).await,
            SnapshotAddress::Chart(address) => Box::pin(self.fetch_chart(app, address)).await,
        }
    }

    async fn fetch_chart(&self, app: &Application, address: &ChartAddress) -> Fetched {
        let charts = &self.charts;
        let read = async { charts.archive(address, self.access.chart(app, address).await?).await };
        match read.await {
            Ok(snapshot) => Fetched::Read(snapshot),
            Err(miss @ Miss::Failed(_)) => Fetched::Failed(miss.about(address)),
            Err(Miss::Opaque(Problem { cause, remedy, .. })) => {
                if charts.is_first_warning(&address.repository) {
                    tracing::warn!("{address} is not read, so its defaults are left out of account: {cause}; {remedy}");
                }
                Fetched::Opaque
            }
        }
    }

    async fn fetch_commit(&self, app: &Application, rule: &Rule, address: &GitAddress) -> Fetched {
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

//! Fetches what the choice of a chart's version needs, and what its update does.

use std::sync::Arc;
use std::time::Instant;

use super::access::RepositoryAccess;
use crate::charts::{self, Miss};
use crate::credentials::ChartAccess;
use crate::decide::Intent;
use crate::locate::Binding;
use crate::model::{
    AppVersions, Application, ChartAddress, Code, Facts, Need, Problem, ProblemKind, Release, RepoPath, Snapshot, Tag,
};
use crate::source::BoundChart;

#[derive(Clone)]
pub(super) struct ChartChooser {
    pub session: Arc<charts::Session>,
    pub access: Arc<RepositoryAccess>,
    /// What a repository was asked before this, it is asked again.
    pub since: Option<Instant>,
}

/// One chart, as one Application may see it.
pub(super) struct ChartLookup<'a> {
    chooser: &'a ChartChooser,
    chart: &'a BoundChart,
    access: Arc<ChartAccess>,
}

impl ChartChooser {
    pub(super) async fn lookup<'a>(
        &'a self,
        app: &Application,
        chart: &'a BoundChart,
    ) -> Result<ChartLookup<'a>, Problem> {
        Ok(ChartLookup { chooser: self, chart, access: self.access.chart(app, &chart.address).await? })
    }
}

impl ChartLookup<'_> {
    pub(super) async fn supply(&self, need: Need, facts: &mut Facts) -> Result<(), Problem> {
        let (ChartChooser { session, since, .. }, address) = (self.chooser, &self.chart.address);
        let about = |miss: Miss| miss.about(address.without_version());
        match need {
            Need::Tags => facts.tags = Some(session.feed(address, &self.access, *since).await.map_err(about)?),
            Need::Release(version) => {
                let release = session.release(address, &self.access, &version).await.map_err(about)?;
                facts.releases.insert(version, release);
            }
            Need::Digest(_) | Need::Builds(_) | Need::Signature(_) => {
                return Err(
                    Code::InvalidAnnotation.problem("its rule asks what only an image has", "remove that setting")
                );
            }
        }
        Ok(())
    }

    /// `None` also if it cannot be learnt, since nothing is decided by it.
    async fn release(&self, version: Option<&Tag>, facts: &mut Facts) -> Option<Release> {
        let version = version?;
        if let Err(need) = facts.release(version) {
            self.supply(need, facts).await.ok()?;
        }
        facts.release(version).ok()?.cloned()
    }

    /// Warns of a deprecated chart, and sees that an update's new version can be pulled.
    pub(super) async fn complete(&self, mut intent: Intent, facts: &mut Facts) -> Intent {
        let highest = facts.tags.as_ref().and_then(|list| list.highest.clone());
        if self.release(highest.as_ref(), facts).await.is_some_and(|release| release.is_deprecated) {
            let cause = format!("the chart {} is deprecated", self.chart.address.without_version());
            intent = intent.with_warning(Code::Chart.problem(cause, "look for the chart that replaces it"));
        }
        let Some(binding) = intent.binding().filter(|_| intent.has_new_version()) else { return intent };
        let from = self.release(intent.from().tag.as_ref(), facts).await.and_then(|release| release.app_version);
        let to = self.release(intent.to().tag.as_ref(), facts).await.and_then(|release| release.app_version);
        let new_archive = if intent.is_update() { self.new_archive(&intent.to().to_string()).await } else { Ok(None) };
        match new_archive {
            Ok(new_archive) => {
                let chart = BoundChart { app_versions: AppVersions { from, to }, new_archive, ..self.chart.clone() };
                let binding = Binding { chart: Some(Box::new(chart)), ..(**binding).clone() };
                intent.with_binding(Some(Arc::new(binding)))
            }
            Err(problem) => intent.failed(&problem),
        }
    }

    /// It is kept only if it is to be committed.
    async fn new_archive(&self, version: &str) -> Result<Option<Arc<dyn Snapshot>>, Problem> {
        let address = ChartAddress { version: version.to_owned(), ..self.chart.address.clone() };
        let is_vendored = self.chart.is_vendored();
        match self.chooser.session.archive(&address, self.access.clone()).await {
            Ok(archive) if is_vendored => check_is(&*archive, &address).map(|()| Some(archive)),
            Ok(_) => Ok(None),
            // An archive may be on another host than the index, which Argo CD reaches and we do not.
            Err(Miss::Opaque(problem)) if !is_vendored && problem.kind != ProblemKind::Invalid => Ok(None),
            Err(miss) => Err(miss.about(&address)),
        }
    }
}

/// Helm would take an archive of another name or version for no dependency, and render it without its values.
fn check_is(archive: &dyn Snapshot, address: &ChartAddress) -> Result<(), Problem> {
    let path = RepoPath::root().join("Chart.yaml").unwrap_or_default();
    let document = archive.document(&path)?.unwrap_or_default();
    let field = |key| document.root(0).and_then(|root| root.get(key)?.text());
    if field("name") == address.name.as_deref() && field("version") == Some(&address.version) {
        return Ok(());
    }
    Err(Code::Chart.problem(format!("{address}: its archive holds another chart or version"), "publish it again"))
}

//! What lasts from cycle to cycle, and how one cycle is set up from it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::access::RepositoryAccess;
use super::binding_cache::BindingCache;
use super::chart_chooser::ChartChooser;
use super::chooser::Chooser;
use super::decider::PastSettings;
use super::dispatch::dispatch;
use super::freezes::Freezes;
use super::lane::Lanes;
use super::locator::Locator;
use super::planner::AppPlanner;
use super::promoter::Promoter;
use super::prover::Prover;
use super::settings::{CycleSettings, Scope};
use crate::argocd::AppBackend;
use crate::charts::{self, Charts};
use crate::credentials::{Keyring, LoginCache, Store};
use crate::deliver::{Writer, WriterState};
use crate::git::Mirrors;
use crate::judge::{PlaceIndex, named_revisions};
use crate::net::Http;
use crate::observe::{Progress, Report};
use crate::registry::Registries;
use crate::render::Renderer;
use crate::rules::{TrackedApp, Upstreams};

pub struct Engine {
    pub backend: AppBackend,
    pub registries: Arc<Registries>,
    pub writer: Arc<WriterState>,
    mirrors: Arc<Mirrors>,
    charts: Arc<Charts>,

    logins: Arc<LoginCache>,
    bindings: Arc<BindingCache>,
    renderer: Arc<Renderer>,
}

/// For the next cycle, and for whatever its caller then does with the report.
///
/// Spans are made at the highest level, so that they are there at whichever level lines are logged.
pub fn cycle_span() -> tracing::Span {
    static CYCLES: AtomicU64 = AtomicU64::new(1);
    tracing::error_span!("cycle", number = CYCLES.fetch_add(1, Ordering::Relaxed))
}

impl Engine {
    pub fn new(backend: AppBackend) -> Result<Arc<Self>, String> {
        let http = Arc::new(Http::default());
        let mirrors = Arc::new(Mirrors::new(http.clone())?);
        let registries = Arc::new(Registries::new(http.clone()));
        Ok(Arc::new(Self {
            charts: Arc::new(Charts::new(http.clone(), registries.clone(), mirrors.folder())),
            registries,
            writer: Arc::new(WriterState::new(backend.clone(), mirrors.clone(), http.clone())),
            logins: Arc::new(LoginCache::new(http)),
            bindings: Arc::default(),
            renderer: Arc::default(),
            backend,
            mirrors,
        }))
    }

    /// One cycle. It writes for `scope`, and judges by `everyone`.
    pub async fn cycle(
        &self,
        settings: CycleSettings,
        everyone: Vec<Arc<TrackedApp>>,
        scope: Scope,
        progress: Arc<Progress>,
    ) -> Report {
        let CycleSettings {
            dry_run,
            explain,
            events,
            prove,
            commits,
            trust,
            registries,
            live,
            repeats,
            pushed,
            revert_depth,
            order,
            scan,
        } = settings;
        let parents = Arc::new(self.backend.parents(&everyone, &trust.argocd_namespace).await);
        let upstreams = Upstreams::among(&everyone);
        self.writer.forget_old();
        self.bindings.forget_old(
            &self.mirrors.keep_only(named_revisions(&everyone, &parents, &upstreams)),
            &self.charts.forget_old(),
        );
        let store = self.backend.cluster().map(|cluster| cluster.clone() as Arc<dyn Store>);
        let keyring = Arc::new(Keyring::new(store, self.logins.clone()));

        let access = Arc::new(RepositoryAccess::new(self.backend.clone(), keyring.clone(), trust.clone()));
        let (freezes, everyone) = Freezes::new(self.backend.clone(), access.projects().await, everyone);
        let index = PlaceIndex::new(&everyone, &trust.argocd_namespace, parents.clone());
        let bindings = if repeats { Some(self.bindings.clone()) } else { None };
        let charts = Arc::new(charts::Session::new(self.charts.clone(), registries.clone(), keyring.clone()));
        let chart_chooser = ChartChooser { session: charts.clone(), access: access.clone(), since: None };
        let locator = Locator::new(access, self.mirrors.clone(), charts, parents, bindings, explain);
        let promoter = Promoter { upstreams, locator: locator.clone() };
        let planner = AppPlanner {
            locator,
            chooser: Chooser::new(self.registries.clone(), registries, keyring, trust, chart_chooser, promoter),
            pushed,
            wants_latest: explain || scan.is_some(),
            past: Arc::new(PastSettings {
                backend: self.backend.clone(),
                commits: commits.clone(),
                revert_depth,
                order,
            }),
        };
        let writer = Writer {
            state: self.writer.clone(),
            commits,
            dry_run,
            with_diffs: explain || (dry_run && scan.is_none()),
            repeats,
        };
        let prover = Prover::new(prove, self.renderer.clone(), self.backend.clone());
        let lanes =
            Arc::new(Lanes { planner, prover, index, freezes, writer, backend: self.backend.clone(), live, events });
        let (mut finished, unmanaged) = dispatch(lanes.clone(), &everyone, &scope, scan.as_ref(), &progress).await;
        if !dry_run {
            for finished in &mut finished {
                finished.written_diff = finished.result.diff.take();
            }
        }

        let report = Report { others: unmanaged, ..Report::new(dry_run, progress.total(), finished) };
        Report { missing_tool: lanes.prover.missing_tool(), ..report }
    }
}

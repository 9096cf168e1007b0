//! What lasts between cycles (archives, indexes, who could not be reached), and what one cycle asks once.

use std::collections::HashSet;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use http::HeaderMap;
use tempfile::TempPath;
use tracing::Instrument;
use url::Url;

use super::download::{Download, Downloader};
use super::feed;
use super::hosts::Hosts;
use super::indexes::{IndexKey, Indexes, KnownIndex};
use super::location::{ArchiveUrl, Location, OciName};
use super::miss::Miss;
use super::oci::{self, Resolver};
use super::store::{ArchiveKey, Store, StoredChart};
use super::version::pick;
use crate::credentials::{ChartAccess, Fingerprint, Keyring};
use crate::model::{ChartAddress, ChartArchive, Digest, Release, RepoUrl, Snapshot, Tag, TagList};
use crate::net::{Answers, Http, Memo, host_and_port};
use crate::registry::{self, Artifacts, Registries};
use crate::runtime::{Cache, Warned, compute};
use crate::select::SemVer;

/// Of charts that could not be reached, and of versions in registries.
const MAX_REMEMBERED: usize = 10_000;

type Found = Result<Arc<StoredChart>, Miss>;

/// A chart whose last try found no route.
struct Unreached {
    miss: Miss,
    /// Held during another try.
    trying: Arc<tokio::sync::Mutex<()>>,
}

pub struct Charts {
    http: Arc<Http>,
    registries: Arc<Registries>,
    folder: Arc<Path>,
    store: Store,
    indexes: Indexes,
    unreached: Cache<ArchiveKey, Arc<Unreached>>,
    /// Of charts in registries. A version is not published twice.
    releases: Cache<ArchiveKey, Release>,
    warned_of: Warned,
}

/// The archives that may be given out again. Any other only keeps its file on disk.
pub struct KeptCharts(HashSet<usize>);

impl KeptCharts {
    pub fn contains(&self, snapshot: &Arc<dyn Snapshot>) -> bool {
        self.0.contains(&Arc::as_ptr(snapshot).addr())
    }
}

impl Charts {
    /// Archives are kept in `folder`.
    pub fn new(http: Arc<Http>, registries: Arc<Registries>, folder: Arc<Path>) -> Self {
        Self {
            http,
            registries,
            folder,
            store: Store::default(),
            indexes: Indexes::default(),
            unreached: Cache::new(MAX_REMEMBERED),
            warned_of: Warned::default(),
            releases: Cache::new(MAX_REMEMBERED),
        }
    }

    pub fn forget_old(&self) -> KeptCharts {
        KeptCharts(self.store.forget_old())
    }
}

/// One chart that is asked for, with the login to ask with.
#[derive(Clone)]
struct Request {
    key: ArchiveKey,
    access: Arc<ChartAccess>,
    resolver: Resolver,
}

impl Request {
    fn is_fixed(&self) -> bool {
        match self.key.location {
            Location::Http { .. } => SemVer::is_exact(&self.key.version),
            Location::Oci(_) => oci::is_fixed(&self.key.version),
        }
    }

    fn key_of(&self, version: &str) -> ArchiveKey {
        ArchiveKey { version: version.to_owned(), ..self.key.clone() }
    }
}

/// A registry's tags, and the versions among them.
#[derive(Clone)]
struct Listed {
    tags: Arc<TagList>,
    versions: Arc<TagList>,
}

pub struct Session {
    charts: Arc<Charts>,
    config: Arc<registry::Config>,
    downloader: Downloader,
    /// By the pin as it is written.
    answers: Memo<(ArchiveKey, Resolver), Found>,
    /// By what a pin has turned out to mean.
    archives: Memo<ArchiveKey, Found>,
    indexes: Answers<IndexKey, Result<Arc<KnownIndex>, Miss>>,
    tags: Answers<(OciName, Fingerprint), Result<Listed, Miss>>,
    releases: Memo<ArchiveKey, Result<Option<Release>, Miss>>,
}

impl Session {
    pub fn new(charts: Arc<Charts>, config: Arc<registry::Config>, keyring: Arc<Keyring>) -> Self {
        let downloader = Downloader { hosts: Hosts::new(charts.http.clone()), keyring, folder: charts.folder.clone() };
        let (answers, archives, indexes, tags, releases) = Default::default();
        Self { charts, config, downloader, answers, archives, indexes, tags, releases }
    }

    /// True only the first time, for as long as the repository keeps coming up.
    pub fn is_first_warning(&self, repository: &RepoUrl) -> bool {
        self.charts.warned_of.is_new(repository.expose())
    }

    /// The versions on offer. What was asked for before `since` is asked for again.
    pub async fn feed(
        &self,
        address: &ChartAddress,
        access: &ChartAccess,
        since: Option<Instant>,
    ) -> Result<Arc<TagList>, Miss> {
        let feed = match Location::of(&access.url, address.name.as_deref())? {
            Location::Http { repository, name } => self.index(&repository, access, since).await?.feed(&name),
            Location::Oci(name) => self.tags(&name, access, since).await?.versions,
        };
        if feed.count() == 0 {
            return Err(Miss::opaque(
                "the repository has no version of this chart",
                "check its name and repository; it may have moved",
            ));
        }
        Ok(feed)
    }

    /// For a version whose feed does not tell. `None` if no chart is there.
    pub async fn release(
        &self,
        address: &ChartAddress,
        access: &ChartAccess,
        version: &Tag,
    ) -> Result<Option<Release>, Miss> {
        let location = Location::of(&access.url, address.name.as_deref())?;
        let Location::Oci(name) = location.clone() else { return Ok(None) };
        let key =
            ArchiveKey { location, version: version.to_string(), access: access.fingerprint, pass_credentials: false };
        if let Some(release) = self.charts.releases.get(&key) {
            return Ok(Some(release));
        }
        let release = self
            .releases
            .get(key.clone(), || async { oci::release(&self.registry(&name, access).await?, version).await })
            .await?;
        Ok(release.inspect(|release| self.charts.releases.insert(key, release.clone())))
    }

    /// The same snapshot is given for as long as the pin means the same archive.
    pub async fn archive(
        self: &Arc<Self>,
        address: &ChartAddress,
        access: Arc<ChartAccess>,
    ) -> Result<Arc<dyn Snapshot>, Miss> {
        let key = ArchiveKey {
            location: Location::of(&access.url, address.name.as_deref())?,
            version: address.version.trim().to_owned(),
            access: access.fingerprint,
            pass_credentials: access.has_login() && (address.pass_credentials || access.pass_credentials),
        };
        // A source spells a registry with either `oci://` or a chart's name, and a dependency with both.
        let is_dependency = address.name.is_some() && (address.repository.is_oci() || address.repository != access.url);
        let resolver = if is_dependency { Resolver::Helm } else { Resolver::ArgoCd };
        let chart =
            self.answers.get((key.clone(), resolver), || self.answer(Request { key, access, resolver })).await?;
        Ok(chart)
    }

    async fn answer(self: &Arc<Self>, request: Request) -> Found {
        let last = self.charts.store.get(&request.key);
        if request.is_fixed()
            && let Some(chart) = last
        {
            return Ok(chart);
        }
        let found = match self.charts.unreached.get(&request.key) {
            None => self.try_once(&request).await,
            // Where such traffic is dropped, every cycle would wait. A later cycle gets what this try finds.
            Some(unreached) => {
                if let Ok(trying) = unreached.trying.clone().try_lock_owned() {
                    let session = self.clone();
                    let try_again = async move {
                        let _ = session.try_once(&request).await;
                        drop(trying);
                    };
                    tokio::spawn(try_again.in_current_span());
                }
                Err(unreached.miss.clone())
            }
        };
        match (found, last) {
            // What a range last meant is better evidence than none.
            (Err(miss), Some(chart)) if miss.is_no_route() => Ok(chart),
            (found, _) => found,
        }
    }

    async fn try_once(&self, request: &Request) -> Found {
        let found = match &request.key.location {
            Location::Http { repository, name } => self.find_in_index(request, repository, name).await,
            Location::Oci(name) => self.find_in_registry(request, name).await,
        };
        if let Ok(chart) = &found {
            self.charts.store.put(request.key.clone(), chart.clone());
        }
        match &found {
            Err(miss) if miss.is_no_route() => {
                let unreached = Unreached { miss: miss.clone(), trying: Arc::default() };
                self.charts.unreached.insert(request.key.clone(), Arc::new(unreached));
            }
            _ => drop(self.charts.unreached.remove(&request.key)),
        }
        found
    }

    /// From the store if it is there, and else from `download`.
    async fn stored(&self, key: ArchiveKey, download: impl Future<Output = Result<TempPath, Miss>>) -> Found {
        let store = &self.charts.store;
        let find = || async {
            if let Some(chart) = store.get(&key) {
                return Ok(chart);
            }
            let file = download.await?;
            let chart = compute(|| store.read(file)).await?;
            store.put(key.clone(), chart.clone());
            Ok(chart)
        };
        self.archives.get(key.clone(), find).await
    }

    async fn index(
        &self,
        repository: &Url,
        access: &ChartAccess,
        since: Option<Instant>,
    ) -> Result<Arc<KnownIndex>, Miss> {
        let fetch = || self.charts.indexes.fetch(&self.downloader, repository, access);
        self.indexes.get((repository.clone(), access.fingerprint), since, fetch).await
    }

    async fn tags(&self, name: &OciName, access: &ChartAccess, since: Option<Instant>) -> Result<Listed, Miss> {
        let list = || async {
            let tags = self.registry(name, access).await?.tags().await.map_err(|problem| oci::miss(&problem))?;
            Ok(Listed { versions: Arc::new(feed::of_tags(&tags)), tags: Arc::new(tags) })
        };
        self.tags.get((name.clone(), access.fingerprint), since, list).await
    }

    async fn find_in_index(&self, request: &Request, repository: &Url, name: &str) -> Found {
        let versions = self.index(repository, &request.access, None).await?.index.versions(name);
        let entry = pick(&request.key.version, &versions, |entry| &entry.version).ok_or_else(Miss::no_such_version)?;
        let download = async {
            match ArchiveUrl::of(repository, entry.url.as_deref().unwrap_or_default())? {
                ArchiveUrl::Http(url) => self.download_file(request, repository, url).await,
                ArchiveUrl::Oci(name, tag) => {
                    let access = self.access_for_listed(request, repository, &name).await?;
                    let registry = self.registry(&name, &access).await?;
                    let layer = oci::chart_layer(&registry, tag.as_ref().unwrap_or(&entry.version)).await?;
                    self.download_layer(&registry, &layer).await
                }
            }
        };
        self.stored(request.key_of(&entry.version), Box::pin(download)).await
    }

    async fn download_file(&self, request: &Request, repository: &Url, url: Url) -> Result<TempPath, Miss> {
        let download = Download {
            what: "its archive",
            url,
            headers: HeaderMap::new(),
            max_bytes: ChartArchive::MAX_BYTES,
            access: &request.access,
            home: repository.origin(),
            pass_credentials: request.key.pass_credentials,
        };
        match self.downloader.get(&download).await? {
            Some(downloaded) => Ok(downloaded.file),
            None => Err(Miss::unavailable("its archive was not sent")),
        }
    }

    /// For a registry that an index names. No Secret of its own counts, since the archive is kept under the index's login.
    async fn access_for_listed(
        &self,
        request: &Request,
        repository: &Url,
        name: &OciName,
    ) -> Result<ChartAccess, Miss> {
        let own = &*request.access;
        if repository.scheme() == "https" && host_and_port(repository) == name.host {
            return Ok(ChartAccess { plain_http: false, ..own.clone() });
        }
        let url = RepoUrl::new(&format!("oci://{}/{}", name.host, name.path));
        let login = if request.key.pass_credentials {
            own.login.clone()
        } else {
            self.downloader.keyring.users_chart_login(&url, None).await?
        };
        let profile = self.downloader.profile_elsewhere(own, Some(url.id().host())).await?;
        Ok(ChartAccess { url, login, profile, plain_http: false, ..own.clone() })
    }

    async fn find_in_registry(&self, request: &Request, name: &OciName) -> Found {
        let registry = self.registry(name, &request.access).await?;
        let mut version = request.key.version.clone();
        if oci::is_range(&version) {
            let tags = self.tags(name, &request.access, None).await?.tags;
            version = oci::resolve(&version, tags.descending(), request.resolver).ok_or_else(Miss::no_such_version)?;
        }
        if oci::is_fixed(&version) {
            let download =
                async { self.download_layer(&registry, &oci::chart_layer(&registry, &version).await?).await };
            return self.stored(request.key_of(&version.replace('_', "+")), Box::pin(download)).await;
        }
        // A tag such as `latest` may move, so its manifest is read in each cycle.
        let layer = oci::chart_layer(&registry, &version).await?;
        self.stored(request.key_of(layer.as_str()), Box::pin(self.download_layer(&registry, &layer))).await
    }

    async fn registry(&self, name: &OciName, access: &ChartAccess) -> Result<Artifacts, Miss> {
        let registry = self.charts.registries.artifacts(&self.config, &name.host, &name.path, access);
        let registry = registry.map_err(|problem| oci::miss(&problem))?;
        self.downloader.hosts.reach(registry.api(), registry.profile()).await?;
        Ok(registry)
    }

    async fn download_layer(&self, registry: &Artifacts, layer: &Digest) -> Result<TempPath, Miss> {
        let bytes = registry.blob(layer).await.map_err(|problem| oci::miss(&problem))?;
        let mut file = self.downloader.new_file()?;
        file.write_all(&bytes).map_err(Miss::disk)?;
        Ok(file.into_temp_path())
    }
}

//! What lasts between cycles (tokens, pacing, contents), and what one cycle asks once (lists, digests).

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use futures::{StreamExt, TryStreamExt, stream};
use url::Url;

use super::artifacts::Artifacts;
use super::config::{Config, Endpoint};
use super::cosign::PublicKeys;
use super::host::Host;
use super::manifests::Contents;
use super::rate_limiter::Pace;
use super::repository::Repository;
use super::tokens::TokenSlot;
use crate::credentials::{ChartAccess, Fingerprint, Keyring, Registry, RegistryLogin};
use crate::model::{
    Build, Code, CredentialSource, Details, Digest, Facts, ImageName, Need, Platform, Problem, Pulled, Tag, TagList,
    Variant, Version,
};
use crate::net::{Answers, Http, Memo, Profile};
use crate::runtime::Cache;

/// Manifests of one image that are read at once.
const BUILDS_AT_ONCE: usize = 8;

/// A repository as one login sees it.
type Key = (Url, String, Fingerprint);

/// With the client certificate, for which a token may have been granted.
type TokenKey = (Key, Option<Arc<[u8]>>);

/// An image, the credentials that its rule names, and whether a login has been refused.
type Route = (String, Option<CredentialSource>, bool);

type Answer<T> = Result<Pulled<T>, Problem>;

pub struct Registries {
    http: Arc<Http>,
    hosts: Cache<(Url, Pace), Arc<Host>>,
    tokens: Cache<TokenKey, TokenSlot>,
    contents: Contents,
}

impl Registries {
    pub fn new(http: Arc<Http>) -> Self {
        Self { http, hosts: Cache::new(1024), tokens: Cache::new(20_000), contents: Contents::default() }
    }

    /// For each registry's URL, the requests and failures since the last call.
    pub fn take_counts(&self) -> Vec<(String, (u64, u64))> {
        self.hosts.entries().map(|((api, _), host)| (api.origin().ascii_serialization(), host.tally.take())).collect()
    }

    /// A repository of charts. It shares its tokens and its pace with the images of that registry.
    pub fn artifacts(
        &self,
        config: &Config,
        host: &str,
        name: &str,
        access: &ChartAccess,
    ) -> Result<Artifacts, Problem> {
        let endpoint = Arc::new(config.at_host(host, access.plain_http, &access.profile)?);
        self.repository(config, endpoint.clone(), name.to_owned(), access.login.clone(), &endpoint.profile)
            .map(Artifacts)
    }

    fn repository(
        &self,
        config: &Config,
        endpoint: Arc<Endpoint>,
        name: String,
        login: RegistryLogin,
        profile: &Profile,
    ) -> Result<Repository, Problem> {
        let client = self.http.client(&Profile { no_redirects: true, ..profile.clone() });
        let client = client.map_err(|error| {
            Code::Registry
                .problem(format!("no connection to {} can be made: {error}", endpoint.host()), "check its CA bundle")
        })?;
        let key = ((endpoint.api.clone(), name.clone(), login.fingerprint()), profile.identity.clone());
        let pace = config.pace.unwrap_or(endpoint.pace);
        let new_host = || Ok::<_, Problem>(Arc::new(Host::new(pace)));
        let host = self.hosts.get_or_insert_with(&(endpoint.api.clone(), pace), new_host)?;
        let token = self.tokens.get_or_insert_with(&key, || Ok::<_, Problem>(TokenSlot::default()))?;
        Ok(Repository { endpoint, name, login, client, host, token, served: AtomicU64::new(0) })
    }
}

/// One repository under one login, with all that this cycle has learnt of it.
struct Known {
    repository: Repository,
    tags: Answers<(), Result<Arc<TagList>, Problem>>,
    digests: Answers<Tag, Answer<Digest>>,
    builds: Memo<(Digest, Vec<Platform>), Answer<Arc<Build>>>,
    labels: Memo<Digest, Result<BTreeMap<String, String>, Problem>>,
    /// By the image's digest and the keys.
    signatures: Answers<(Digest, Digest), Result<bool, Problem>>,
}

/// How one image is looked up.
pub struct ImageLookup<'a> {
    image: &'a ImageName,
    credentials: Option<&'a CredentialSource>,
    /// None stands for any.
    platforms: Vec<Platform>,
    keys: Option<Box<PublicKeys>>,
    /// The registry has refused its login once.
    refused: bool,
    /// What was asked for before this is asked again.
    since: Option<Instant>,
}

impl<'a> ImageLookup<'a> {
    pub fn new(
        image: &'a ImageName,
        credentials: Option<&'a CredentialSource>,
        platforms: Vec<Platform>,
        keys: Option<PublicKeys>,
    ) -> Self {
        Self { image, credentials, platforms, keys: keys.map(Box::new), refused: false, since: None }
    }

    #[must_use]
    pub fn asked_since(self, since: Option<Instant>) -> Self {
        Self { since, ..self }
    }
}

pub struct Session {
    registries: Arc<Registries>,
    config: Arc<Config>,
    keyring: Arc<Keyring>,
    routes: Memo<Route, Result<Arc<Known>, Problem>>,
    known: Memo<Key, Arc<Known>>,
}

impl Session {
    pub fn new(registries: Arc<Registries>, config: Arc<Config>, keyring: Arc<Keyring>) -> Self {
        Self { registries, config, keyring, routes: Memo::default(), known: Memo::default() }
    }

    /// One that has learnt nothing yet.
    pub fn renewed(&self) -> Self {
        Self::new(self.registries.clone(), self.config.clone(), self.keyring.clone())
    }

    /// Adds what is needed to `facts`, unless the login must be renewed first. Then the same need comes up again.
    pub async fn supply(&self, lookup: &mut ImageLookup<'_>, need: Need, facts: &mut Facts) -> Result<(), Problem> {
        let known = self.known(lookup).await?;
        match self.fetch(&known, lookup, need, facts).await {
            // A login that was kept from an earlier cycle may have been revoked. It is renewed once.
            Err(problem) if problem.code == Code::Credentials && !lookup.refused => {
                lookup.refused = true;
                Ok(())
            }
            fetched => fetched,
        }
    }

    async fn fetch(
        &self,
        known: &Known,
        lookup: &ImageLookup<'_>,
        need: Need,
        facts: &mut Facts,
    ) -> Result<(), Problem> {
        let ImageLookup { keys, since, .. } = lookup;
        match need {
            Need::Tags => known
                .tags
                .get((), *since, || async { known.repository.tags().await.map(Arc::new) })
                .await
                .map(|tags| facts.tags = Some(tags)),
            Need::Digest(tag) => known.digest(&tag, *since).await.map(|digest| drop(facts.digests.insert(tag, digest))),
            // It is asked only of a chart.
            Need::Release(version) => {
                facts.releases.insert(version, None);
                Ok(())
            }
            Need::Signature(digest) => {
                let signed = match keys {
                    Some(keys) => {
                        known
                            .signatures
                            .get((digest.clone(), keys.id.clone()), *since, || {
                                known.repository.is_signed(&digest, keys)
                            })
                            .await?
                    }
                    None => false,
                };
                facts.signatures.insert(digest, signed);
                Ok(())
            }
            Need::Builds(tags) => {
                let builds = stream::iter(tags)
                    .map(|tag| known.build(tag, lookup, &self.registries))
                    .buffer_unordered(BUILDS_AT_ONCE);
                builds.try_collect::<Vec<_>>().await.map(|builds| facts.builds.extend(builds))
            }
        }
    }

    /// The labels of `to` and, if asked for, both digests.
    pub async fn details(
        &self,
        lookup: &ImageLookup<'_>,
        from: Option<&Version>,
        to: &Version,
    ) -> Result<Details, Problem> {
        let known = self.known(lookup).await?;
        let digest = async |version: Option<&Version>| match version {
            Some(Version { digest: None, tag: Some(tag) }) => known.digest(tag, lookup.since).await.map(Result::ok),
            other => Ok(other.and_then(|version| version.digest.clone())),
        };
        let mut details =
            Details { old_digest: digest(from).await?, new_digest: digest(Some(to)).await?, ..Details::default() };
        let Some(new) = details.new_digest.clone() else { return Ok(details) };
        if let Ok(build) = known.build_of(new, &lookup.platforms, &self.registries).await?
            && let Some(Variant { id, .. }) = &build.variant
        {
            details.labels = known.labels.get(id.clone(), || known.repository.labels(id)).await?;
        }
        Ok(details)
    }

    async fn known(&self, lookup: &ImageLookup<'_>) -> Result<Arc<Known>, Problem> {
        let &ImageLookup { image, credentials, refused, .. } = lookup;
        self.routes
            .get((image.to_string(), credentials.cloned(), refused), || self.open(image, credentials, refused))
            .await
    }

    async fn open(
        &self,
        image: &ImageName,
        credentials: Option<&CredentialSource>,
        refused: bool,
    ) -> Result<Arc<Known>, Problem> {
        let (endpoint, name) = self.config.route(image)?;
        let mut profile = endpoint.profile.clone();
        if profile.roots.is_none() {
            profile.roots = self.keyring.roots(endpoint.api.host_str().unwrap_or_default()).await?;
        }
        let registry = Registry {
            api: &endpoint.api,
            profile: &profile,
            named: image.registry(),
            repository: &name,
            lifetime: if credentials.is_none() { endpoint.credentials_last } else { None },
            refused,
        };
        let login = self.keyring.registry_login(credentials.or(endpoint.credentials.as_ref()), &registry).await?;
        let key = (endpoint.api.clone(), name.clone(), login.fingerprint());
        let repository = self.registries.repository(&self.config, endpoint, name, login, &profile)?;
        let (tags, digests, builds, labels, signatures) = Default::default();
        let known = Known { repository, tags, digests, builds, labels, signatures };
        Ok(self.known.get(key, || async { Arc::new(known) }).await)
    }
}

impl Known {
    async fn digest(&self, tag: &Tag, since: Option<Instant>) -> Answer<Digest> {
        self.digests.get(tag.clone(), since, || self.repository.digest(tag)).await
    }

    async fn build(
        &self,
        tag: Tag,
        lookup: &ImageLookup<'_>,
        registries: &Registries,
    ) -> Result<(Tag, Pulled<Arc<Build>>), Problem> {
        match self.digest(&tag, lookup.since).await? {
            Ok(digest) => Ok((tag, self.build_of(digest, &lookup.platforms, registries).await?)),
            Err(why) => Ok((tag, Err(why))),
        }
    }

    async fn build_of(&self, digest: Digest, platforms: &[Platform], registries: &Registries) -> Answer<Arc<Build>> {
        let read = || self.repository.build(digest.clone(), platforms, &registries.contents);
        self.builds.get((digest.clone(), platforms.to_vec()), read).await
    }
}

//! Lists and watches of Applications and `ImageUpdater`s, cut down on arrival to the fields that are used.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{ObjectMeta, WatchEvent, WatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::cluster::{ApiError, Cluster, PAGE_SIZE, collection};
use crate::model::AppId;
use crate::rules::{self, Resource, TrackedApp};

const VERSION: &str = "v1alpha1";

pub(super) trait Kind: Sized + std::fmt::Debug + Send + Sync + 'static {
    const GROUP: &str;
    const NAME: &str;
    const PLURAL: &str;
    /// A cluster without its CRD is in order.
    const IS_OPTIONAL: bool;

    fn read(json: &str) -> Result<Self, serde_json::Error>;
    /// Its name, and its `resourceVersion`.
    fn identity(&self) -> (&AppId, &Option<String>);
}

impl Kind for TrackedApp {
    const GROUP: &str = "argoproj.io";
    const NAME: &str = "Application";
    const PLURAL: &str = "applications";
    const IS_OPTIONAL: bool = false;

    fn read(json: &str) -> Result<Self, serde_json::Error> {
        Self::from_json(json, "")
    }

    fn identity(&self) -> (&AppId, &Option<String>) {
        (&self.id, &self.version)
    }
}

impl Kind for Resource {
    const GROUP: &str = rules::RESOURCE_GROUP;
    const NAME: &str = "ImageUpdater";
    const PLURAL: &str = "imageupdaters";
    const IS_OPTIONAL: bool = true;

    fn read(json: &str) -> Result<Self, serde_json::Error> {
        Self::from_json(json, "")
    }

    fn identity(&self) -> (&AppId, &Option<String>) {
        (&self.id, &self.version)
    }
}

pub(super) fn objects<T: Kind>(namespace: Option<&str>) -> kube::core::Request {
    collection(&format!("/apis/{}/{VERSION}", T::GROUP), namespace, T::PLURAL)
}

pub(super) enum WatchUpdate<T> {
    /// Of the namespace that is followed.
    All(Vec<T>),
    Put(T),
    Gone(AppId),
}

#[derive(PartialEq, Eq)]
pub(super) enum WatchEnd {
    /// It may list, but not watch.
    NotPermitted,
    Broken,
}

/// An object, with enough metadata to resume from.
#[derive(Debug)]
struct Watched<T> {
    metadata: ObjectMeta,
    object: Arc<T>,
}

/// The library asks for this, though it makes no copy on our way.
impl<T> Clone for Watched<T> {
    fn clone(&self) -> Self {
        Self { metadata: self.metadata.clone(), object: self.object.clone() }
    }
}

impl<'de, T: Kind> Deserialize<'de> for Watched<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let object = T::read(Box::<RawValue>::deserialize(deserializer)?.get()).map_err(serde::de::Error::custom)?;
        let (id, version) = object.identity();
        let metadata =
            ObjectMeta { name: Some(id.name.to_string()), resource_version: version.clone(), ..ObjectMeta::default() };
        Ok(Self { metadata, object: Arc::new(object) })
    }
}

impl<T: Kind> kube::Resource for Watched<T> {
    type DynamicType = ();
    type Scope = kube::core::NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        T::NAME.into()
    }

    fn group((): &()) -> Cow<'_, str> {
        T::GROUP.into()
    }

    fn version((): &()) -> Cow<'_, str> {
        VERSION.into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        T::PLURAL.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl Cluster {
    fn api<T: Kind>(&self, namespace: Option<&str>) -> kube::Api<Watched<T>> {
        let client = || self.client.clone();
        namespace.map_or_else(|| kube::Api::all(client()), |name| kube::Api::namespaced(client(), name))
    }

    /// Those of one namespace, or of all, and the version from which a watch would go on.
    pub(super) async fn all<T: Kind>(&self, namespace: Option<&str>) -> Result<(Vec<Arc<T>>, String), ApiError> {
        self.list_with_version(&objects::<T>(namespace), None, |json| T::read(json).ok().map(Arc::new)).await
    }

    /// Lists, watches, and lists again whenever it must.
    pub(super) async fn follow<T: Kind>(
        &self,
        namespace: Option<&str>,
        mut apply: impl FnMut(WatchUpdate<Arc<T>>),
    ) -> WatchEnd {
        let config = watcher::Config::default().page_size(PAGE_SIZE);
        let mut events = watcher(self.api::<T>(namespace), config).default_backoff().boxed();
        let (mut listing, mut failing) = (Vec::new(), false);
        while let Some(event) = events.next().await {
            match event {
                Ok(watcher::Event::Init) => listing.clear(),
                Ok(watcher::Event::InitApply(watched)) => listing.push(watched.object),
                Ok(watcher::Event::InitDone) => {
                    apply(WatchUpdate::All(std::mem::take(&mut listing)));
                    failing = false;
                }

                Ok(watcher::Event::Apply(watched)) => {
                    apply(WatchUpdate::Put(watched.object));
                    failing = false;
                }

                Ok(watcher::Event::Delete(watched)) => apply(WatchUpdate::Gone(watched.object.identity().0.clone())),
                Err(error) => {
                    let listed = !matches!(error, watcher::Error::InitialListFailed(_));
                    let error = ApiError::from(error);
                    if listed && error.status == Some(403) {
                        tracing::info!("{}s may not be watched, so they are listed for each cycle", T::NAME);
                        return WatchEnd::NotPermitted;
                    }
                    // An expired watch is routine, and is followed by a new list.
                    if error.status != Some(410) && !std::mem::replace(&mut failing, true) {
                        tracing::error!("{}", error.problem(&format!("list and watch {}s", T::NAME)));
                    }
                    if T::IS_OPTIONAL && matches!(error.status, Some(403 | 404)) {
                        apply(WatchUpdate::All(Vec::new()));
                    }
                }
            }
        }
        WatchEnd::Broken
    }

    /// What has changed since a list, for as long as the server lets us see it.
    pub(super) async fn follow_from<T: Kind>(
        &self,
        namespace: Option<&str>,
        mut version: String,
        mut apply: impl FnMut(WatchUpdate<Arc<T>>),
    ) {
        while let Ok(events) = self.api::<T>(namespace).watch(&WatchParams::default(), &version).await {
            let mut events = events.boxed();
            while let Some(event) = events.next().await {
                match event {
                    Ok(WatchEvent::Added(watched) | WatchEvent::Modified(watched)) => {
                        version = watched.metadata.resource_version.unwrap_or_default();
                        apply(WatchUpdate::Put(watched.object));
                    }
                    Ok(WatchEvent::Deleted(watched)) => apply(WatchUpdate::Gone(watched.object.identity().0.clone())),
                    Ok(WatchEvent::Bookmark(bookmark)) => version = bookmark.metadata.resource_version,
                    Ok(WatchEvent::Error(_)) | Err(_) => return,
                }
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

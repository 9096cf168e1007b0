//! The Kubernetes API. Objects are read one at a time from raw JSON, so a malformed one fails alone.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use kube::api::{GetParams, ListParams, Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::core::Request;
use kube::runtime::watcher;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::patch::PatchError;
use crate::model::{AppId, Code, Problem, ProblemKind};
use crate::net::Tally;
use crate::rules::TrackedApp;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A status can be large, and a page is in memory whole.
pub(super) const PAGE_SIZE: u32 = 250;
/// Patches and events in flight.
const WRITES_AT_ONCE: usize = 16;

pub(super) type HttpRequest = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// None if the server did not answer.
    pub status: Option<u16>,
    message: String,
}

impl ApiError {
    pub(super) fn new(status: Option<u16>, message: impl std::fmt::Display) -> Self {
        Self { status, message: message.to_string() }
    }

    /// `attempt` completes "could not …".
    pub fn problem(&self, attempt: &str) -> Problem {
        let remedy = match self.status {
            Some(401 | 403) => "grant that to the updater's ServiceAccount or kubeconfig user",
            Some(404) => "check that it exists, and that its CRD is installed",
            Some(_) => "it is tried again in the next cycle",
            None => "check the kubeconfig and the network, or read manifests with `--file`",
        };
        let kind = self.status.map_or(ProblemKind::Unavailable, ProblemKind::of_status);
        Code::Cluster.problem(format!("could not {attempt}: {self}"), remedy).of_kind(kind)
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::new(Some(status.code), status.message),
            other => {
                let root = std::iter::successors(Some(&other as &dyn std::error::Error), |error| error.source()).last();
                Self::new(None, root.map(ToString::to_string).unwrap_or_default())
            }
        }
    }
}

impl From<watcher::Error> for ApiError {
    fn from(error: watcher::Error) -> Self {
        match error {
            watcher::Error::InitialListFailed(error)
            | watcher::Error::WatchStartFailed(error)
            | watcher::Error::WatchFailed(error) => error.into(),
            watcher::Error::WatchError(status) => kube::Error::Api(status).into(),
            other @ watcher::Error::NoResourceVersion => Self::new(None, other),
        }
    }
}

pub struct Cluster {
    pub(super) client: kube::Client,
    pub tally: Arc<Tally>,
    pub argocd_namespace: String,
    writes: Semaphore,
}

pub(super) fn collection(group: &str, namespace: Option<&str>, plural: &str) -> Request {
    let scope = namespace.map(|namespace| format!("namespaces/{namespace}/")).unwrap_or_default();
    Request::new(format!("{group}/{scope}{plural}"))
}

pub(super) const ARGO: &str = "/apis/argoproj.io/v1alpha1";
pub(super) const CORE: &str = "/api/v1";

pub(super) fn applications(namespace: Option<&str>) -> Request {
    collection(ARGO, namespace, "applications")
}

async fn send(client: kube::Client, request: HttpRequest) -> Result<String, ApiError> {
    let request = request.map_err(|error| ApiError::new(None, error))?;
    let writes = request.method() != http::Method::GET;
    let answer = tokio::time::timeout(REQUEST_TIMEOUT, Box::pin(client.request_text(request))).await;
    let answer = answer.map_err(|_| {
        ApiError::new(None, format!("the API server did not answer within {} s", REQUEST_TIMEOUT.as_secs()))
    })??;
    // A proxy that wants a login answers with a page or a redirect, which the library takes for a success.
    if writes && serde_json::from_str::<kube::api::TypeMeta>(&answer).is_err() {
        return Err(ApiError::new(None, "the answer is not the API server's, and may be a proxy's sign-in page"));
    }
    Ok(answer)
}

impl Cluster {
    /// Argo CD's namespace is by default the pod's own, or the kubeconfig's.
    pub async fn connect(kubeconfig: Option<&Path>, argocd_namespace: Option<&str>) -> Result<Self, String> {
        let config = match kubeconfig {
            Some(path) => {
                let read = async { kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &KubeConfigOptions::default()).await };
                // The further lines quote the file, and with it perhaps a token.
                let gist = |error: KubeconfigError| error.to_string().lines().next().unwrap_or_default().to_owned();
                read.await.map_err(|error| format!("the kubeconfig {} cannot be used: {}", path.display(), gist(error)))?
            }
            None => kube::Config::infer().await.map_err(|_| {
                "no cluster was found: this is no pod, and there is no usable kubeconfig; give `--kubeconfig`, or read manifests with `--file`"
            })?,
        };
        let builder = kube::client::ClientBuilder::try_from(config)
            .map_err(|error| format!("the kubeconfig cannot be used: {}", ApiError::from(error)))?;
        let tally = Arc::new(Tally::default());
        let counter = tally.clone();
        let count = tower::util::MapResultLayer::new(move |result: Result<http::Response<_>, tower::BoxError>| {
            counter
                .count(!result.as_ref().is_ok_and(|response| matches!(response.status().as_u16(), ..400 | 404 | 409)));
            result
        });
        let client = builder.with_layer(&count).build();
        let argocd_namespace = argocd_namespace.unwrap_or(client.default_namespace()).to_owned();
        Ok(Self { client, tally, argocd_namespace, writes: Semaphore::new(WRITES_AT_ONCE) })
    }

    /// The pod's namespace, or the kubeconfig's.
    pub fn own_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub(super) async fn wait_to_write(&self) -> Option<SemaphorePermit<'_>> {
        self.writes.acquire().await.ok()
    }

    /// Writes take turns.
    pub(super) async fn call(&self, request: HttpRequest) -> Result<String, ApiError> {
        let reads = request.as_ref().is_ok_and(|request| request.method() == http::Method::GET);
        if !reads {
            let _turn = self.wait_to_write().await;
            return self.call_now(request).await;
        }
        // The server sends each item of a list apart. In a task, the answer is gathered on the connection's own thread,
        // and also while the caller is busy with the page before.
        let answer = tokio::spawn(send(self.client.clone(), request)).await;
        answer.map_err(|error| ApiError::new(None, error))?
    }

    /// For what must not queue behind a fleet's events.
    pub(super) async fn call_now(&self, request: HttpRequest) -> Result<String, ApiError> {
        send(self.client.clone(), request).await
    }

    /// The caller has waited for its turn.
    pub(super) async fn patch(&self, id: &AppId, patch: String) -> Result<(), PatchError> {
        // The library would write the patch anew, without Go's escapes.
        let empty = Patch::<()>::Json(json_patch::Patch::default());
        let request = applications(Some(&id.namespace)).patch_metadata(&id.name, &PatchParams::default(), &empty);
        let request = request.map(|request| request.map(|_| patch.into_bytes()));
        self.call_now(request).await.map(drop).map_err(|error| PatchError {
            problem: error.problem("patch the Application"),
            may_have_arrived: matches!(error.status, None | Some(408 | 500..)),
        })
    }

    /// Every page of a collection, each item through `read`.
    pub(super) async fn list<T>(
        &self,
        collection: &Request,
        selector: Option<&str>,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<Vec<T>, ApiError> {
        self.list_with_version(collection, selector, read).await.map(|(items, _)| items)
    }

    pub(super) async fn list_with_version<T>(
        &self,
        collection: &Request,
        selector: Option<&str>,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<(Vec<T>, String), ApiError> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: kube::api::ListMeta,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        let mut parameters =
            ListParams { limit: Some(PAGE_SIZE), label_selector: selector.map(str::to_owned), ..ListParams::default() };
        let (mut items, mut text) = (Vec::new(), self.call(collection.list(&parameters)).await?);
        loop {
            let page: Page<'_> =
                serde_json::from_str(&text).map_err(|_| ApiError::new(None, "the answer is not a Kubernetes list"))?;
            let take_in = async { items.extend(page.items.into_iter().flatten().filter_map(|item| read(item.get()))) };
            parameters.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if parameters.continue_token.is_none() {
                take_in.await;
                return Ok((items, page.metadata.resource_version.unwrap_or_default()));
            }
            // The server makes the next page meanwhile.
            text = futures::join!(self.call(collection.list(&parameters)), take_in).0?;
        }
    }

    pub(super) async fn application(&self, id: &AppId) -> Result<TrackedApp, Problem> {
        let json = self.application_json(id).await;
        let tracked =
            json.and_then(|json| TrackedApp::from_json(&json, "").map_err(|error| ApiError::new(None, error)));
        tracked.map_err(|error| error.problem("read the Application"))
    }

    pub(super) async fn application_json(&self, id: &AppId) -> Result<String, ApiError> {
        self.call(applications(Some(&id.namespace)).get(&id.name, &GetParams::default())).await
    }
}

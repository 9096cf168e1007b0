//! The place in which Applications live, and what can be asked of each kind of place.

use std::sync::Arc;

use super::{Cluster, Files, Projects, Server};
use crate::model::{AppId, Code, Problem};
use crate::rules::{Resource, TrackedApp};

#[derive(Clone)]
pub enum AppBackend {
    Cluster(Arc<Cluster>),
    Files(Arc<Files>),
    /// A cluster beside it serves Secrets, events and the Lease.
    Server(Arc<Server>, Option<Arc<Cluster>>),
}

/// The objects, and the version from which they could be watched.
type Listing<T> = Result<(Vec<Arc<T>>, Option<String>), Problem>;

fn place(namespace: Option<&str>) -> String {
    namespace.map_or_else(|| "all namespaces".to_owned(), |namespace| format!("the namespace {namespace}"))
}

impl AppBackend {
    pub fn cluster(&self) -> Option<&Arc<Cluster>> {
        match self {
            Self::Cluster(cluster) => Some(cluster),
            Self::Server(_, cluster) => cluster.as_ref(),
            Self::Files(_) => None,
        }
    }

    /// Its Applications are the operator's own, and not those of tenants.
    pub fn is_files(&self) -> bool {
        matches!(self, Self::Files(_))
    }

    /// Of one namespace, or of all.
    pub(super) async fn applications(&self, namespace: Option<&str>) -> Listing<TrackedApp> {
        match self {
            Self::Files(files) => Ok((files.applications.clone(), None)),
            Self::Server(server, _) => Ok((server.applications(namespace).await?, None)),
            Self::Cluster(cluster) => match cluster.all(namespace).await {
                Ok((listed, version)) => Ok((listed, Some(version))),
                Err(error) => Err(error.problem(&format!("list the Applications of {}", place(namespace)))),
            },
        }
    }

    /// Without their CRD there are none.
    pub async fn resources(&self, namespace: Option<&str>) -> Listing<Resource> {
        match (self, self.cluster()) {
            (Self::Files(files), _) => Ok((files.resources.clone(), None)),
            (_, None) => {
                Err(Code::Cluster
                    .problem("Argo CD's API does not serve ImageUpdater resources", "give `--kubeconfig` too"))
            }
            (_, Some(cluster)) => match cluster.all(namespace).await {
                Ok((listed, version)) => Ok((listed, Some(version))),
                Err(error) if error.status == Some(404) => Ok((Vec::new(), None)),
                Err(error) => Err(error.problem(&format!("list the ImageUpdaters of {}", place(namespace)))),
            },
        }
    }

    /// `None` where there is no such thing.
    pub async fn projects(&self) -> Result<Option<Projects>, Problem> {
        match self {
            Self::Cluster(cluster) => Projects::of_cluster(cluster).await.map(Some),
            Self::Server(server, _) => Projects::of_server(server).await.map(Some),
            Self::Files(_) => Ok(None),
        }
    }

    pub async fn request_refresh(&self, tracked: &TrackedApp) -> Result<(), Problem> {
        match self {
            Self::Cluster(cluster) => cluster.request_refresh(tracked).await,
            Self::Server(server, _) => server.request_refresh(&tracked.id).await,
            Self::Files(_) => Ok(()),
        }
    }

    /// As it is at this moment, if that can be learnt.
    pub(super) async fn application(&self, id: &AppId) -> Option<TrackedApp> {
        match self {
            Self::Cluster(cluster) => cluster.application(id).await.ok(),
            Self::Server(server, _) => server.application(id).await.ok(),
            Self::Files(_) => None,
        }
    }
}

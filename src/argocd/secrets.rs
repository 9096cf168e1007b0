//! The cluster as a store of credentials.

use std::collections::BTreeMap;

use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::api::core::v1 as core;
use kube::api::GetParams;

use super::cluster::{CORE, Cluster, collection};
use crate::credentials::{Secret, Store};
use crate::model::{Code, Problem, SecretName};

const TYPE_LABEL: &str = "argocd.argoproj.io/secret-type";

fn read(json: &str) -> Option<Secret> {
    let secret: core::Secret = serde_json::from_str(json).ok()?;
    Some(Secret {
        name: SecretName { namespace: secret.metadata.namespace?, name: secret.metadata.name? },
        argocd_type: secret.metadata.labels.and_then(|mut labels| labels.remove(TYPE_LABEL)),
        data: secret.data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)).collect(),
    })
}

impl Store for Cluster {
    fn secret<'a>(&'a self, name: &'a SecretName) -> BoxFuture<'a, Result<Secret, Problem>> {
        let missing =
            move || Code::Credentials.problem(format!("there is no Secret {name}"), "create it, or correct its name");
        async move {
            match self
                .call(collection(CORE, Some(&name.namespace), "secrets").get(&name.name, &GetParams::default()))
                .await
            {
                Ok(json) => read(&json).ok_or_else(missing),
                Err(error) if error.status == Some(404) => Err(missing()),
                Err(error) => Err(error.problem(&format!("read the Secret {name}"))),
            }
        }
        .boxed()
    }

    fn repository_secrets(&self) -> BoxFuture<'_, Result<Vec<Secret>, Problem>> {
        async move {
            let selector = format!("{TYPE_LABEL} in (repository,repo-creds,repository-write,repo-write-creds)");
            let listed =
                self.list(&collection(CORE, Some(&self.argocd_namespace), "secrets"), Some(&selector), read).await;
            listed.map_err(|error| error.problem(&format!("list the repository Secrets of {}", self.argocd_namespace)))
        }
        .boxed()
    }

    fn config_map<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<BTreeMap<String, String>, Problem>> {
        async move { self.config_map_if_permitted(name).await.map(Option::unwrap_or_default) }.boxed()
    }
}

impl Cluster {
    /// Of Argo CD's namespace. One that is missing is empty.
    pub(super) async fn config_map_if_permitted(
        &self,
        name: &str,
    ) -> Result<Option<BTreeMap<String, String>>, Problem> {
        let request = collection(CORE, Some(&self.argocd_namespace), "configmaps").get(name, &GetParams::default());
        match self.call(request).await {
            Ok(json) => Ok(Some(
                serde_json::from_str::<core::ConfigMap>(&json).ok().and_then(|map| map.data).unwrap_or_default(),
            )),
            Err(error) if error.status == Some(404) => Ok(Some(BTreeMap::new())),
            Err(error) if error.status == Some(403) => Ok(None),
            Err(error) => Err(error.problem(&format!("read the ConfigMap {name}"))),
        }
    }
}

//! Finds each Application's parent, reading ApplicationSets where only their own marks tell.

use std::collections::HashMap;
use std::sync::Arc;

use super::backend::AppBackend;
use super::cluster::{ARGO, collection};
use crate::model::{Child, Metadata};
use crate::rules::{Parents, TrackedApp};

impl AppBackend {
    pub async fn parents(&self, everyone: &[Arc<TrackedApp>], argocd_namespace: &str) -> Parents {
        let parents = Parents::among(everyone, &HashMap::new(), argocd_namespace);
        let (Some(cluster), namespaces) = (self.cluster(), parents.namespaces_to_read(everyone)) else {
            return parents;
        };
        if namespaces.is_empty() {
            return parents;
        }
        let mark = |json: &str| {
            let metadata = Metadata::from_json(json).ok()?;
            let id = metadata.id("");
            Some((id.clone(), metadata.parent_mark(&Child::ApplicationSet(id))?))
        };
        let (mut marks, mut unread) = (HashMap::new(), None);
        for namespace in namespaces {
            match cluster.list(&collection(ARGO, Some(&namespace), "applicationsets"), None, mark).await {
                Ok(listed) => marks.extend(listed),
                Err(error) => unread = Some(error.problem(&format!("list the ApplicationSets of {namespace}"))),
            }
        }
        let mut parents = Parents::among(everyone, &marks, argocd_namespace);
        parents.unread_sets = unread;
        parents
    }
}

//! What only a rollback under the method `argocd` needs to know, and so is not kept in memory.

use serde_json::Value;

use super::backend::AppBackend;
use super::cluster::{ARGO, collection};
use crate::model::{ANNOTATION_PREFIX, Application, Child, Code, Problem, SKIP};
use crate::yaml::Node;

impl AppBackend {
    /// With the history in its status.
    pub async fn whole_application(&self, app: &Application) -> Result<Value, Problem> {
        let json = match self {
            Self::Cluster(cluster) => {
                cluster.application_json(&app.id).await.map_err(|error| error.problem("read the Application"))?
            }
            Self::Server(server, _) => server.application_json(&app.id).await?,
            Self::Files(_) => {
                let node = app.in_file.as_ref().and_then(|own| own.file.root(own.document)?.at(&own.prefix));
                return Ok(node.map(Node::to_json).unwrap_or_default());
            }
        };
        Ok(serde_json::from_str(&json).unwrap_or_default())
    }

    /// An ApplicationSet erases the annotations that it does not preserve, and the update would then be made again.
    pub async fn check_skip_is_preserved(&self, app: &Application) -> Result<(), Problem> {
        let Child::ApplicationSet(set) = app.as_child() else { return Ok(()) };
        let key = format!("{ANNOTATION_PREFIX}{SKIP}");
        let preserves = |json: &str| {
            let object: Value =
                serde_json::from_str(json).ok().filter(|object: &Value| object["metadata"]["name"] == *set.name)?;
            object["spec"]["preservedFields"]["annotations"]
                .as_array()?
                .iter()
                .any(|listed| *listed == key)
                .then_some(())
        };
        if let Some(cluster) = self.cluster() {
            let listed =
                cluster.list(&collection(ARGO, Some(&set.namespace), "applicationsets"), None, preserves).await;
            if !listed
                .map_err(|error| error.problem(&format!("list the ApplicationSets of {}", set.namespace)))?
                .is_empty()
            {
                return Ok(());
            }
        }
        let cause = format!(
            "the ApplicationSet {set} is not seen to preserve the annotation `skip`, so the version would come back"
        );
        Err(Code::NoEffect.problem(
            cause,
            format!("add `{key}` to its `preservedFields.annotations`, or use `write-back-method: git`"),
        ))
    }
}

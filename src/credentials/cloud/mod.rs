//! A registry's login from the identity that a cloud gives the updater's Pod.

mod aws;
mod azure;
mod gcp;

use super::login_cache::Grant;
use super::registry_login::Registry;
use crate::model::{Cloud, Code, Problem};
use crate::net::Http;

pub(super) async fn login(cloud: Cloud, http: &Http, registry: &Registry<'_>) -> Result<Grant, Problem> {
    let (result, remedy) = match cloud {
        Cloud::Aws => (
            aws::login(http, registry).await,
            "give the updater a role with `ecr:GetAuthorizationToken`, by IRSA, Pod Identity or keys",
        ),
        Cloud::Gcp => {
            (gcp::login(http).await, "enable Workload Identity for the updater, or set GOOGLE_APPLICATION_CREDENTIALS")
        }
        Cloud::Azure => (
            azure::login(http, registry).await,
            "label the Pod `azure.workload.identity/use: \"true\"`, and federate its ServiceAccount with an identity",
        ),
    };
    let context = format!("`credentials: {cloud}` gave no login for {}: ", registry.host());
    result.map_err(|why| why.after(&context).into_problem(Code::Credentials, remedy))
}

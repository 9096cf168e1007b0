//! Workload identity: the Pod's token is exchanged for an Entra token, and that for the registry's refresh token.

use std::time::Duration;

use serde::Deserialize;

use crate::credentials::login::Login;
use crate::credentials::login_cache::Grant;
use crate::credentials::registry_login::Registry;
use crate::credentials::service::{AccessToken, ask, client, variable};
use crate::net::{Failure, Http};

/// Tells ACR that the password is a refresh token.
const USER: &str = "00000000-0000-0000-0000-000000000000";
/// As ACR documents it. The answer does not say.
const LIFETIME: Duration = Duration::from_hours(3);

#[derive(Deserialize)]
struct Exchanged {
    refresh_token: String,
}

pub(super) async fn login(http: &Http, registry: &Registry<'_>) -> Result<Grant, Failure> {
    let needed = |name| variable(name).ok_or_else(|| format!("{name} is not set"));
    let tenant = needed("AZURE_TENANT_ID")?;
    let identity = needed("AZURE_CLIENT_ID")?;
    let path = needed("AZURE_FEDERATED_TOKEN_FILE")?;
    let assertion = tokio::fs::read_to_string(&path).await.map_err(|error| format!("{path}: {error}"))?;
    let authority = variable("AZURE_AUTHORITY_HOST").unwrap_or_else(|| "https://login.microsoftonline.com".into());
    let url = format!("{}/{tenant}/oauth2/v2.0/token", authority.trim_end_matches('/'));
    let form = [
        ("grant_type", "client_credentials"),
        ("client_id", &identity),
        ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
        ("client_assertion", assertion.trim()),
        ("scope", "https://containerregistry.azure.net/.default"),
    ];
    let entra: AccessToken = ask("Microsoft Entra", client(http, &url)?.post(&url).form(&form)).await?;

    let url = registry.api.join("/oauth2/exchange").map_err(|error| error.to_string())?;
    let form = [
        ("grant_type", "access_token"),
        ("service", registry.host()),
        ("tenant", &tenant),
        ("access_token", &entra.access_token),
    ];
    let client = http.client(registry.profile)?;
    let answer: Exchanged = ask("the registry's token exchange", client.post(url).form(&form)).await?;
    Ok(Grant::expiring_in(Login::new(USER, &answer.refresh_token), LIFETIME))
}

//! Artifact Registry takes an OAuth access token as its password.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use crate::credentials::jwt;
use crate::credentials::login::Login;
use crate::credentials::login_cache::Grant;
use crate::credentials::service::{AccessToken, ask, client, variable};
use crate::net::{Failure, Http};

#[derive(Deserialize)]
struct ServiceAccountKey {
    client_email: String,
    private_key: String,
    token_uri: String,
}

pub(super) async fn login(http: &Http) -> Result<Grant, Failure> {
    let token = match variable("GOOGLE_APPLICATION_CREDENTIALS") {
        Some(path) => from_key(http, &path).await?,
        None => from_metadata(http).await?,
    };
    Ok(Grant::expiring_in(Login::new("oauth2accesstoken", &token.access_token), Duration::from_secs(token.expires_in)))
}

async fn from_key(http: &Http, path: &str) -> Result<AccessToken, Failure> {
    let text = tokio::fs::read_to_string(path).await.map_err(|error| format!("{path}: {error}"))?;
    let key: ServiceAccountKey = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|_| {
        format!("{path} is not a service account's key; `external_account` and `authorized_user` are not supported")
    })?;
    let claims = json!({"iss": key.client_email, "aud": key.token_uri, "scope": "https://www.googleapis.com/auth/cloud-platform"});
    let assertion = jwt::sign(&key.private_key, claims)?;
    let form = [("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)];
    ask("Google's token service", client(http, &key.token_uri)?.post(&key.token_uri).form(&form)).await
}

async fn from_metadata(http: &Http) -> Result<AccessToken, Failure> {
    let host = variable("GCE_METADATA_HOST").unwrap_or_else(|| "metadata.google.internal".into());
    let url = format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token");
    ask("the metadata server", client(http, &url)?.get(&url).header("Metadata-Flavor", "Google")).await
}

//! A GitHub App's installation token, from the keys of Argo CD's Secret.

use std::sync::Arc;

use http::Method;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::git_access::GitHubApp;
use super::keyring::{Keyring, Secret};
use super::login::{Fingerprint, Login, TOKEN_USER};
use super::login_cache::Grant;
use super::{jwt, service};
use crate::model::RepoUrl;
use crate::net::{Failure, Profile};

pub(super) const KEY: &str = "githubAppPrivateKey";
const SERVICE: &str = "GitHub's API";

#[derive(Deserialize)]
struct Installation {
    id: u64,
}

#[derive(Deserialize)]
struct Token {
    token: String,
    expires_at: jiff::Timestamp,
}

fn api_root(secret: &Secret) -> &str {
    secret.text("githubAppEnterpriseBaseUrl").unwrap_or("https://api.github.com").trim().trim_end_matches('/')
}

impl Keyring {
    /// `profile` is the repository's. Its proxy serves the API too, and so does its trust if the host is the same.
    pub(super) async fn github_app(
        &self,
        secret: &Secret,
        url: &RepoUrl,
        profile: &Profile,
    ) -> Result<(GitHubApp, Arc<Grant>), Failure> {
        let field = |key| secret.text(key).map(str::trim);
        let (key, app) = field(KEY).zip(field("githubAppID")).ok_or("it has no `githubAppID`")?;
        let base = api_root(secret);
        if RepoUrl::new(base).has_unescaped_login() {
            return Err("its `githubAppEnterpriseBaseUrl` holds a login".into());
        }
        let host = Url::parse(base).ok().and_then(|base| base.host_str().map(str::to_owned));
        let host = host.ok_or("its `githubAppEnterpriseBaseUrl` is not a URL")?;
        let installation = field("githubAppInstallationID").filter(|id| *id != "0").map(str::parse::<u64>).transpose();
        let installation = installation.map_err(|_| "its `githubAppInstallationID` is not a number")?;
        let repository = url.id().path();
        let profile = Profile {
            roots: self.roots(&host).await?,
            insecure: profile.insecure && host == url.id().host(),
            ..profile.clone()
        };

        let issue = async {
            let client = self.login_cache.http.client(&profile)?;
            let assertion = jwt::sign(key, json!({"iss": app}))?;
            let request = |method, path: String| {
                let request = client.request(method, format!("{base}/{path}"));
                request.bearer_auth(&assertion).header("accept", "application/vnd.github+json")
            };
            let installation = if let Some(id) = installation {
                id
            } else {
                let question = request(Method::GET, format!("repos/{repository}/installation"));
                service::ask::<Installation>(SERVICE, question).await?.id
            };
            let question = request(Method::POST, format!("app/installations/{installation}/access_tokens"));
            let answer: Token = service::ask(SERVICE, question.body("{}")).await?;
            Ok::<_, Failure>(Grant::expiring_at(Login::new(TOKEN_USER, &answer.token), answer.expires_at))
        };
        // An App has one installation for each owner.
        let owner = repository.split('/').next().unwrap_or_default();
        let scope = installation.map_or_else(|| format!("{owner}/"), |id| id.to_string());
        let installation = Fingerprint::of(&[KEY, key, app, base, &scope]);
        let grant = self.login_cache.get(installation, None, issue).await?;
        Ok((GitHubApp { api_root: base.to_owned(), profile, installation }, grant))
    }
}

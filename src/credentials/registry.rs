//! A registry's login, from whichever source is named.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::docker::Config;
use super::keyring::Keyring;
use super::login::{Fingerprint, Login};
use super::login_cache::Grant;
use super::registry_login::{Registry, RegistryLogin};
use super::{cloud, program};
use crate::model::{Code, CredentialSource, Problem, SecretName};

fn unusable(cause: String, remedy: &str) -> Problem {
    Code::Credentials.problem(cause, remedy)
}

impl Keyring {
    pub async fn registry_login(
        &self,
        source: Option<&CredentialSource>,
        registry: &Registry<'_>,
    ) -> Result<RegistryLogin, Problem> {
        // With no cluster there are no Secrets, and Docker's file stands in for them.
        let in_cluster = self.store.is_some();
        let source = source.filter(|source| {
            in_cluster || !matches!(source, CredentialSource::Secret(..) | CredentialSource::PullSecret(_))
        });
        let image = &format!("{}/{}", registry.host(), registry.repository);
        let (subject, is_kept) = match source {
            None if in_cluster => return Ok(RegistryLogin::Anonymous),
            None | Some(CredentialSource::PullSecret(_)) => (image.clone(), false),
            Some(CredentialSource::Cloud(_)) => (format!("{} {}", registry.api, registry.named), true),
            Some(CredentialSource::Program(_)) => (format!("{:?}", registry.lifetime), registry.lifetime.is_some()),
            Some(_) => (String::new(), false),
        };
        let not_before = (is_kept && registry.refused).then_some(self.started);
        let key = Fingerprint::of(&[&source.map(ToString::to_string).unwrap_or_default(), &subject]);
        let granted = |grant: Arc<Grant>| RegistryLogin::Password(grant.login.clone());
        let read = || async {
            match source {
                None => {
                    let config = Config::read(Config::own_path())?;
                    Ok(config
                        .ask_helper(image)
                        .await?
                        .or_else(|| config.login(image))
                        .unwrap_or(RegistryLogin::Anonymous))
                }
                Some(CredentialSource::PullSecret(name)) => self.pull_secret(name, image).await,
                Some(CredentialSource::Secret(name, key)) => {
                    let login = self.secret(name).await?.text(key).and_then(Login::parse);
                    login.map(RegistryLogin::Password).ok_or_else(|| {
                        unusable(
                            format!("the Secret {name} has no `user:password` under the key `{key}`"),
                            "put it there, or correct the key",
                        )
                    })
                }
                Some(CredentialSource::Env(variable)) => {
                    let login = std::env::var(variable).ok().and_then(|text| Login::parse(&text));
                    login.map(RegistryLogin::Password).ok_or_else(|| {
                        unusable(
                            format!("the variable {variable} does not hold `user:password`"),
                            "set it for the updater",
                        )
                    })
                }
                Some(CredentialSource::Program(path)) => {
                    self.login_cache.get(key, not_before, from_program(path, registry.lifetime)).await.map(granted)
                }
                Some(CredentialSource::Cloud(cloud)) => self
                    .login_cache
                    .get(key, not_before, cloud::login(*cloud, &self.login_cache.http, registry))
                    .await
                    .map(granted),
            }
        };
        self.registry_logins.get((key, not_before.is_some()), read).await
    }

    async fn pull_secret(&self, name: &SecretName, image: &str) -> Result<RegistryLogin, Problem> {
        let secret = self.secret(name).await?;
        let config = [(".dockerconfigjson", false), (".dockercfg", true)]
            .into_iter()
            .find_map(|(key, legacy)| Config::parse(secret.text(key)?, legacy));
        let config = config.ok_or_else(|| {
            unusable(
                format!("the Secret {name} has no valid `.dockerconfigjson`"),
                "create it with `kubectl create secret docker-registry`",
            )
        })?;
        config.login(image).ok_or_else(|| {
            unusable(format!("the Secret {name} has no login for {image}"), "add an entry for that host")
        })
    }
}

async fn from_program(path: &Path, lifetime: Option<Duration>) -> Result<Grant, Problem> {
    let failed =
        |why: &str| unusable(format!("{} {why}", path.display()), "it must print `user:password` and exit with 0");
    let output = program::run(path.as_os_str(), &[], "").await.map_err(|why| failed(&why.cause).of_kind(why.kind))?;
    match Login::parse(&output.text) {
        _ if !output.succeeded => Err(failed("failed")),
        Some(login) => Ok(Grant::kept_for(login, lifetime.unwrap_or_default())),
        None => Err(failed("printed something else")),
    }
}

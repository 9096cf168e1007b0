//! Which credentials an Application may name. Its author is not the operator.

use globset::GlobSet;

use crate::model::{AppId, Code, CredentialSource, Problem, ProblemKind, SecretName};

#[derive(Debug, Clone, Default)]
pub struct Trust {
    pub argocd_namespace: String,
    /// From `--allow-credential-source`.
    pub allowed: GlobSet,
    /// The manifests are the operator's own files.
    pub own_manifests: bool,
}

impl Trust {
    pub fn check_secret(&self, app: &AppId, secret: &SecretName) -> Result<(), Problem> {
        self.check(app, &CredentialSource::PullSecret(secret.clone()))
    }

    pub fn check(&self, app: &AppId, source: &CredentialSource) -> Result<(), Problem> {
        let (free, spelt, what) = match source {
            CredentialSource::Secret(secret, _) | CredentialSource::PullSecret(secret) => {
                let own = *app.namespace == self.argocd_namespace || *app.namespace == secret.namespace;
                (own || self.own_manifests, format!("secret:{secret}"), "a Secret of another namespace")
            }
            CredentialSource::Env(_) => (self.own_manifests, source.to_string(), "a variable of the updater"),
            CredentialSource::Program(_) => (false, source.to_string(), "a program to run"),
            CredentialSource::Cloud(_) => (false, source.to_string(), "the updater's cloud identity"),
        };
        if free || self.allowed.is_match(&spelt) || self.allowed.is_match(source.to_string()) {
            return Ok(());
        }
        Err(Code::NotPermitted
            .problem(
                format!("an annotation names {what} (`{spelt}`)"),
                format!("the operator can permit that with `--allow-credential-source '{spelt}'`"),
            )
            .of_kind(ProblemKind::Denied))
    }
}

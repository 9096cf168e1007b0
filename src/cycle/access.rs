//! Whether an Application may use a repository, and with which credentials.

use std::sync::Arc;

use super::engine::Cycle;
use crate::credentials::{GitAccess, GitRequest};
use crate::model::{Application, Code, Problem, RepoUrl, Transport};
use crate::rules::Rule;
use crate::source::Role;

impl Cycle {
    pub(super) async fn access(
        &self,
        app: &Application,
        rule: &Rule,
        url: &RepoUrl,
        role: Role,
    ) -> Result<Arc<GitAccess>, Problem> {
        // An Application's author must not reach the updater's own disk.
        if url.transport() == Transport::Other
            || (url.transport() == Transport::Local && !self.engine.backend.is_files())
        {
            return Err(Code::Git.problem(format!("{url} is not a git URL that can be used"), "use HTTPS or SSH"));
        }
        let backend = &self.engine.backend;
        if let Some(projects) = self.projects.get((), || async { Ok(backend.projects().await?.map(Arc::new)) }).await? {
            let secrets = self.keyring.repository_secrets().await.unwrap_or_default();
            let is_familiar = || app.sources.iter().any(|source| source.url.id().host() == url.id().host());
            match projects.check(app, url, &secrets)? {
                // A login from the environment is tied to no host, so an annotation could send it anywhere.
                Some(unchecked) if backend.cluster().is_none() && !is_familiar() => return Err(unchecked),
                unchecked => unchecked.into_iter().for_each(|warning| self.engine.warn_once(warning)),
            }
        }
        let secret = rule.git().and_then(|git| git.secret.as_ref());
        secret.map(|secret| self.settings.trust.check_secret(&app.id, secret)).transpose()?;
        let own_host = role != Role::Read;
        let request = GitRequest {
            url: url.clone(),
            project: app.project.clone(),
            secret: secret.filter(|_| own_host).cloned(),
            tenants_secret: secret.is_some_and(|secret| secret.namespace != self.settings.trust.argocd_namespace),
            writes: role == Role::Write,
            own_host,
        };
        self.keyring.git_access(&request).await
    }
}

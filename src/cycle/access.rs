//! Whether an Application may use a repository, and with which credentials.

use std::sync::Arc;

use crate::argocd::{AppBackend, Permission, Projects, RepositoryUse};
use crate::charts::is_remote;
use crate::credentials::{ChartAccess, ChartRequest, GitAccess, GitRequest, Keyring, Trust};
use crate::model::{Application, ChartAddress, Code, Problem, RepoUrl, Transport};
use crate::net::Memo;
use crate::rules::Rule;
use crate::runtime::warn_once;
use crate::source::Role;

/// Projects and Secrets are read once in a cycle.
pub(super) struct RepositoryAccess {
    backend: AppBackend,
    keyring: Arc<Keyring>,
    pub trust: Trust,
    projects: Memo<(), Result<Option<Arc<Projects>>, Problem>>,
}

impl RepositoryAccess {
    pub(super) fn new(backend: AppBackend, keyring: Arc<Keyring>, trust: Trust) -> Self {
        Self { backend, keyring, trust, projects: Memo::default() }
    }

    pub(super) async fn get(
        &self,
        app: &Application,
        rule: &Rule,
        url: &RepoUrl,
        role: Role,
    ) -> Result<Arc<GitAccess>, Problem> {
        let transport = url.transport();
        // An Application's author must not reach the updater's own disk.
        if transport == Transport::Other || (transport == Transport::Local && !self.backend.is_files()) {
            return Err(Code::Git.problem(format!("{url} is not a git URL that can be used"), "use HTTPS or SSH"));
        }
        self.check_project(app, RepositoryUse { url, alias: None, writes: role == Role::Write }).await?;
        let secret = rule.git().and_then(|git| git.secret.as_ref());
        if let Some(secret) = secret {
            self.trust.check_secret(&app.id, secret)?;
        }
        let own_host = role != Role::Read;
        let request = GitRequest {
            url: url.clone(),
            project: app.project.clone(),
            secret: if own_host { secret.cloned() } else { None },
            tenants_secret: secret.is_some_and(|secret| secret.namespace != self.trust.argocd_namespace),
            writes: role == Role::Write,
            own_host,
        };
        self.keyring.git_access(&request).await
    }

    pub(super) async fn chart(&self, app: &Application, address: &ChartAddress) -> Result<Arc<ChartAccess>, Problem> {
        let url = match address.repository_name() {
            Some(name) => self.keyring.named_chart_repository(name, &app.project).await?,
            None => address.repository.clone(),
        };
        if !is_remote(&url) {
            return Err(Code::Chart.problem("that is not a chart repository", "use an `https://` or `oci://` URL"));
        }
        // A dependency must say `oci://`, while `sourceRepos` usually names a registry without it.
        let alias = url.expose().strip_prefix("oci://").filter(|_| address.name.is_some());
        self.check_project(app, RepositoryUse { url: &url, alias, writes: false }).await?;
        self.keyring.chart_access(&ChartRequest { url, name: address.name.clone(), project: app.project.clone() }).await
    }

    pub(super) async fn projects(&self) -> Result<Option<Arc<Projects>>, Problem> {
        self.projects.get((), || async { Ok(self.backend.projects().await?.map(Arc::new)) }).await
    }

    async fn check_project(&self, app: &Application, wanted: RepositoryUse<'_>) -> Result<(), Problem> {
        let Some(projects) = self.projects().await? else { return Ok(()) };
        let secrets = self.keyring.repository_secrets().await.unwrap_or_default();
        match projects.check(app, wanted, &secrets).await? {
            Permission::Given(None) => {}
            Permission::Given(Some(warning)) => warn_once(warning),
            Permission::Unchecked(problem) => {
                // A login from the environment is tied to no host, so an annotation could send it anywhere.
                let is_a_sources_host =
                    app.sources.iter().any(|source| source.url.id().host() == wanted.url.id().host());
                if self.backend.cluster().is_none() && !is_a_sources_host {
                    return Err(problem);
                }
                warn_once(problem);
            }
        }
        Ok(())
    }
}

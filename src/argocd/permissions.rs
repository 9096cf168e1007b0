//! The AppProjects of one cycle, and whether they let an Application use a repository.

use std::collections::HashMap;
use std::sync::Arc;

use super::cluster::{ARGO, Cluster, collection};
use super::global_projects::GlobalProjects;
use super::project::Project;
use super::server::Server;
use crate::credentials::Secret;
use crate::model::{Application, Code, Problem, RepoUrl, argo_cd_form};
use crate::net::Memo;
use crate::rules::{Freeze, TrackedApp};

pub struct Projects {
    argocd_namespace: String,
    by_name: HashMap<String, Project>,
    /// Otherwise one that is missing may only be hidden from us.
    is_complete: bool,
    inheritance: Inheritance,
    whole: Memo<String, Result<Arc<WholeProject>, Problem>>,
}

/// What tells a project's global projects.
enum Inheritance {
    /// The error is a warning.
    Settings(Result<GlobalProjects, Problem>),
    Server(Arc<Server>),
}

/// A project as Argo CD applies it: with its global projects, and its own repositories.
struct WholeProject {
    project: Project,
    /// Why it may inherit less than it was meant to.
    warning: Option<Problem>,
    admissions: Memo<Arc<str>, Result<(), Problem>>,
}

#[derive(Clone, Copy)]
pub struct RepositoryUse<'a> {
    pub url: &'a RepoUrl,
    /// Another URL under which `sourceRepos` may list it.
    pub alias: Option<&'a str>,
    pub writes: bool,
}

/// What is to be warned of, for a use that is not refused.
pub enum Permission {
    Given(Option<Problem>),
    /// The project cannot be read.
    Unchecked(Problem),
}

impl Projects {
    pub(super) async fn of_cluster(cluster: &Cluster) -> Result<Self, Problem> {
        let namespace = &cluster.argocd_namespace;
        let projects = collection(ARGO, Some(namespace), "appprojects");
        let (listed, settings) = futures::join!(
            cluster.list(&projects, None, Project::from_json),
            cluster.config_map_if_permitted("argocd-cm")
        );
        let (listed, is_complete) = match listed {
            Ok(listed) => (listed, true),
            Err(error) if matches!(error.status, Some(403 | 404)) => (Vec::new(), false),
            Err(error) => return Err(error.problem("list the AppProjects")),
        };
        let global = match settings? {
            Some(data) => GlobalProjects::parse(data.get("globalProjects").map_or("", String::as_str)).map_err(|why| {
                let cause = format!("`globalProjects` of argocd-cm is left out of account: {why}");
                Code::Cluster.problem(cause, "correct it")
            }),
            None => Err(Code::Cluster.problem(
                format!(
                    "the ConfigMap {namespace}/argocd-cm may not be read, so global projects are left out of account"
                ),
                "let the updater `get` it",
            )),
        };
        Ok(Self::new(namespace, listed, is_complete, Inheritance::Settings(global)))
    }

    /// A token for Applications often may not see projects.
    pub(super) async fn of_server(server: &Arc<Server>) -> Result<Self, Problem> {
        let listed = match server.projects().await {
            Err(problem) if problem.kind.is_temporary() => return Err(problem),
            listed => listed.unwrap_or_default(),
        };
        Ok(Self::new(&server.argocd_namespace, listed, false, Inheritance::Server(server.clone())))
    }

    fn new(argocd_namespace: &str, listed: Vec<Project>, is_complete: bool, inheritance: Inheritance) -> Self {
        let by_name = listed.into_iter().map(|project| (project.name.clone(), project)).collect();
        Self { argocd_namespace: argocd_namespace.into(), by_name, is_complete, inheritance, whole: Memo::default() }
    }

    pub fn freeze_of(&self, tracked: &TrackedApp) -> Option<&Arc<Freeze>> {
        self.by_name.get(&tracked.app.as_ref().ok()?.project)?.freeze.as_ref()
    }

    /// `secrets` are Argo CD's repository Secrets.
    pub async fn check(
        &self,
        app: &Application,
        wanted: RepositoryUse<'_>,
        secrets: &[Secret],
    ) -> Result<Permission, Problem> {
        let is_in_argocd_namespace = *app.id.namespace == self.argocd_namespace;
        let Some(listed) = self.by_name.get(&app.project) else {
            let problem = self.why_missing(&app.project);
            let goes_on = is_in_argocd_namespace && !self.is_complete;
            return if goes_on { Ok(Permission::Unchecked(problem)) } else { Err(problem) };
        };
        let whole = self.whole.get(listed.name.clone(), || self.make_whole(listed, secrets)).await?;
        if !is_in_argocd_namespace {
            let namespace = &app.id.namespace;
            whole.admissions.get(namespace.clone(), || async { whole.project.admit(namespace) }).await?;
        }
        whole.check_repository(app, wanted)?;
        Ok(Permission::Given(whole.warning.clone()))
    }

    fn why_missing(&self, name: &str) -> Problem {
        let namespace = &self.argocd_namespace;
        if self.is_complete {
            let cause = format!("there is no AppProject {name} in {namespace}");
            return Code::NotPermitted.problem(cause, "correct `spec.project`, or `--argocd-namespace`");
        }
        Code::NotPermitted.problem(
            format!("the AppProjects of {namespace} cannot be read, so `sourceRepos` cannot be checked"),
            "let the updater list `appprojects` or, through Argo CD's API, `get` `projects`",
        )
    }

    async fn make_whole(&self, listed: &Project, secrets: &[Secret]) -> Result<Arc<WholeProject>, Problem> {
        let (mut project, warning) = match &self.inheritance {
            Inheritance::Settings(Ok(global)) => {
                let (project, fault) = global.apply(listed, &self.by_name);
                let warning = |fault| {
                    let cause = format!("in `globalProjects` of argocd-cm {fault}, so later entries are left out too");
                    Code::Cluster.problem(cause, "correct that entry")
                };
                (project, fault.map(warning))
            }
            Inheritance::Settings(Err(warning)) => (listed.clone(), Some(warning.clone())),
            Inheritance::Server(server) => match server.whole_project(&listed.name).await {
                Ok(project) => (project, None),
                Err(problem) if problem.kind.is_temporary() => return Err(problem),
                Err(problem) => {
                    (listed.clone(), Some(Code::Cluster.problem(problem.cause, "let the token `get` that project")))
                }
            },
        };
        let is_own = |secret: &&Secret| {
            secret.argocd_type.as_deref() == Some("repository")
                && secret.text("project").map(str::trim) == Some(&listed.name)
        };
        let own = secrets.iter().filter(is_own).filter_map(|secret| secret.text("url"));
        project.own_repositories.extend(own.map(argo_cd_form));
        Ok(Arc::new(WholeProject { project, warning, admissions: Memo::default() }))
    }
}

impl WholeProject {
    /// One of the repository's URLs must be permitted, and none denied.
    fn check_repository(&self, app: &Application, wanted: RepositoryUse<'_>) -> Result<(), Problem> {
        let (project, RepositoryUse { url, alias, writes }) = (&self.project, wanted);
        let of_sources = app.sources.iter().map(|source| &source.url).filter(|own| own.id() == url.id() && *own != url);
        let spellings: Vec<_> = of_sources.chain([url]).map(RepoUrl::expose).chain(alias).map(argo_cd_form).collect();
        let mut denial = spellings.iter().find_map(|spelling| project.denial(spelling));
        if writes {
            denial = denial.or_else(|| project.denial_by_path(url.id()));
        }
        let refusal = || format!("the AppProject {} does not permit {url}", project.name);
        if let Some(entry) = denial {
            let cause = format!("{}, which `{}` denies", refusal(), entry.text);
            let remedy = if entry.project == project.name {
                "change that entry of `sourceRepos`, in that project or a global one".to_owned()
            } else {
                format!("change that entry of `sourceRepos` in the global project {}", entry.project)
            };
            return Err(Code::NotPermitted.problem(cause, remedy));
        }
        if spellings.iter().any(|spelling| project.permits(spelling)) {
            return Ok(());
        }
        Err(match &self.warning {
            Some(Problem { cause, remedy, .. }) => Code::NotPermitted.problem(
                format!("{}, and {cause}", refusal()),
                format!("{remedy}, or add the repository to `sourceRepos`"),
            ),
            None => Code::NotPermitted.problem(refusal(), "add it to that project's `sourceRepos`"),
        })
    }
}

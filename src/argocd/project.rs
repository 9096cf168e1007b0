//! AppProjects, and the repositories and namespaces that they permit.

use std::collections::HashMap;

use serde::Deserialize;

use super::cluster::{ARGO, Cluster, collection};
use crate::credentials::Secret;
use crate::model::{Application, Code, Pattern, Problem, RepoUrl, argo_cd_form};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Project {
    source_repos: Option<Vec<String>>,
    source_namespaces: Option<Vec<String>>,
}

pub struct Projects {
    argocd_namespace: String,
    by_name: HashMap<String, Project>,
    /// Otherwise one that is missing may only be hidden from us.
    is_whole: bool,
}

impl Cluster {
    pub(super) async fn projects(&self) -> Result<Projects, Problem> {
        let namespace = &self.argocd_namespace;
        match self.list(&collection(ARGO, Some(namespace), "appprojects"), None, Projects::read).await {
            Ok(projects) => Ok(Projects { is_whole: true, ..Projects::partial(namespace, projects) }),
            Err(error) if matches!(error.status, Some(403 | 404)) => Ok(Projects::partial(namespace, Vec::new())),
            Err(error) => Err(error.problem("list the AppProjects")),
        }
    }
}

/// Argo CD's globs: a lone `*` is everything; otherwise `*` stops at `/` and `**` does not.
fn glob_matches(glob: &str, text: &str) -> bool {
    let (mut expression, mut rest, mut braces) = (String::from("^"), glob.chars().peekable(), 0);
    while let Some(character) = rest.next() {
        match character {
            '*' if glob == "*" || rest.next_if_eq(&'*').is_some() => expression.push_str(".*"),
            '*' => expression.push_str("[^/]*"),
            '?' => expression.push_str("[^/]"),
            '[' if rest.next_if_eq(&'!').is_some() => expression.push_str("[^"),
            '[' | ']' | '-' => expression.push(character),
            '{' => {
                braces += 1;
                expression.push('(');
            }
            '}' if braces > 0 => {
                braces -= 1;
                expression.push(')');
            }
            ',' if braces > 0 => expression.push('|'),
            other => expression.push_str(&regex::escape(&other.to_string())),
        }
    }
    (expression + "$").parse::<Pattern>().is_ok_and(|pattern| pattern.matches(text))
}

impl Project {
    /// `!pattern` denies what it matches, and permits everything else.
    fn permits(&self, url: &str) -> bool {
        let verdicts = self.source_repos.iter().flatten().map(|pattern| match pattern.strip_prefix('!') {
            Some(denied) => Some(!glob_matches(&argo_cd_form(denied), url)),
            None => glob_matches(&argo_cd_form(pattern), url).then_some(true),
        });
        verdicts.flatten().reduce(|all, one| all && one).unwrap_or(false)
    }

    fn admits(&self, namespace: &str) -> bool {
        self.source_namespaces.iter().flatten().any(|pattern| {
            match pattern.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
                Some(expression) => expression.parse::<Pattern>().is_ok_and(|pattern| pattern.matches(namespace)),
                None => glob_matches(pattern, namespace),
            }
        })
    }
}

impl Projects {
    pub(super) fn read(json: &str) -> Option<(String, Project)> {
        let object: serde_json::Value = serde_json::from_str(json).ok()?;
        Some((
            object["metadata"]["name"].as_str()?.to_owned(),
            Project::deserialize(&object["spec"]).unwrap_or_default(),
        ))
    }

    pub(super) fn partial(argocd_namespace: &str, projects: Vec<(String, Project)>) -> Self {
        Self { argocd_namespace: argocd_namespace.into(), by_name: projects.into_iter().collect(), is_whole: false }
    }

    /// Whether `app` may use this repository. `Ok(Some(…))` is a warning that nobody could check.
    pub fn check(&self, app: &Application, url: &RepoUrl, secrets: &[Secret]) -> Result<Option<Problem>, Problem> {
        let (name, is_in_argocd_namespace) = (&app.project, *app.id.namespace == self.argocd_namespace);
        let refused = |cause: String, remedy: &str| Code::NotPermitted.problem(cause, remedy);
        let Some(project) = self.by_name.get(name) else {
            if self.is_whole {
                let cause = format!("there is no AppProject {name} in {}", self.argocd_namespace);
                return Err(refused(cause, "correct `spec.project`, or `--argocd-namespace`"));
            }
            let cause = format!(
                "the AppProjects of {} cannot be read, so `sourceRepos` cannot be checked",
                self.argocd_namespace
            );
            let problem =
                refused(cause, "let the updater list `appprojects` or, through Argo CD's API, `get` `projects`");
            return if is_in_argocd_namespace { Ok(Some(problem)) } else { Err(problem) };
        };
        if !is_in_argocd_namespace && !project.admits(&app.id.namespace) {
            return Err(refused(
                format!("the AppProject {name} does not admit Applications of the namespace {}", app.id.namespace),
                "add it to `sourceNamespaces`",
            ));
        }
        let spellings =
            app.sources.iter().map(|source| &source.url).filter(|other| other.id() == url.id()).chain([url]);
        let mut spellings = spellings.map(|url| argo_cd_form(url.expose()));
        // A repository Secret that is scoped to the project permits its repository too.
        let scoped = |url: &str| {
            let ours = secrets.iter().filter(|secret| secret.text("project").map(str::trim) == Some(name));
            ours.filter_map(|secret| secret.text("url")).any(|own| argo_cd_form(own) == url)
        };
        if spellings.any(|url| project.permits(&url) || scoped(&url)) {
            return Ok(None);
        }
        Err(refused(format!("the AppProject {name} does not permit {url}"), "add it to that project's `sourceRepos`"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_repos_match_as_in_argo_cd() {
        let url = "https://git.example/team/sub/config";
        for (patterns, wanted) in [
            (&["*"][..], true),
            (&[], false),
            (&["https://git.example/team/*"], false),
            (&["https://git.example/team/**"], true),
            (&["https://Git.example/{team,ops}/*/config.git"], true),
            (&["!https://git.example/ops/**"], true),
            (&["*", "!https://git.example/team/**"], false),
            (&["https://git-example/**"], false),
        ] {
            let project = Project {
                source_repos: Some(patterns.iter().map(|&pattern| pattern.into()).collect()),
                source_namespaces: None,
            };
            assert_eq!(project.permits(url), wanted, "{patterns:?}");
        }
    }
}

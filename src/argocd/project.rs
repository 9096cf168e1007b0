//! An AppProject, and the repositories and namespaces that it permits.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::project_patterns::{expression_matches, glob_matches};
use crate::model::{Code, Metadata, Problem, RepoId, RepoUrl, argo_cd_form};
use crate::rules::{Freeze, holds_in};

#[derive(Clone)]
pub(super) struct Project {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub freeze: Option<Arc<Freeze>>,
    source_repos: Vec<SourceRepo>,
    source_namespaces: Vec<String>,
    /// Those of the `repository` Secrets that are scoped to it, in Argo CD's form.
    pub own_repositories: Vec<String>,
}

/// An entry of `sourceRepos`.
#[derive(Clone)]
pub(super) struct SourceRepo {
    pub text: String,
    /// The project that lists it, which may be a global one.
    pub project: String,
    /// In Argo CD's form, and without the `!`.
    glob: String,
}

impl SourceRepo {
    fn denies(&self) -> bool {
        self.text.starts_with('!')
    }

    /// Whether it denies this repository by its path, under some URL. `!http://**` is about a scheme, and names none.
    fn denies_by_path(&self, repository: &RepoId) -> bool {
        let Some(denied) = self.text.strip_prefix('!').filter(|glob| !glob.contains('?')) else { return false };
        let denied = RepoUrl::new(denied);
        let host_and_path = |id: &RepoId| format!("{}/{}", id.host(), id.path());
        denied.id().path().contains(char::is_alphanumeric)
            && glob_matches(&host_and_path(denied.id()), &host_and_path(repository))
    }
}

impl Project {
    pub(super) fn from_json(json: &str) -> Option<Self> {
        Self::from_value(&serde_json::from_str(json).ok()?)
    }

    /// One whose spec is malformed permits nothing.
    pub(super) fn from_value(object: &Value) -> Option<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            source_repos: Option<Vec<String>>,
            source_namespaces: Option<Vec<String>>,
        }
        let name = object["metadata"]["name"].as_str()?;
        let spec = Spec::deserialize(&object["spec"]).unwrap_or_default();
        let annotations = Metadata::deserialize(&object["metadata"]).unwrap_or_default().annotations();
        let entry = |text: String| {
            let glob = argo_cd_form(text.strip_prefix('!').unwrap_or(&text));
            SourceRepo { text, project: name.to_owned(), glob }
        };
        Some(Self {
            name: name.to_owned(),
            labels: BTreeMap::deserialize(&object["metadata"]["labels"]).unwrap_or_default(),
            freeze: Freeze::new(name, holds_in(&annotations)).map(Arc::new),
            source_repos: spec.source_repos.into_iter().flatten().map(entry).collect(),
            source_namespaces: spec.source_namespaces.unwrap_or_default(),
            own_repositories: Vec::new(),
        })
    }

    /// `sourceNamespaces` is not inherited.
    pub(super) fn inherit_from(&mut self, global: &Self) {
        self.source_repos.extend_from_slice(&global.source_repos);
    }

    /// The entry that denies a URL in Argo CD's form. It beats all that permit it.
    pub(super) fn denial(&self, url: &str) -> Option<&SourceRepo> {
        self.source_repos.iter().find(|entry| entry.denies() && glob_matches(&entry.glob, url))
    }

    /// The entry that denies this repository under any scheme, user or port.
    pub(super) fn denial_by_path(&self, repository: &RepoId) -> Option<&SourceRepo> {
        self.source_repos.iter().find(|entry| entry.denies_by_path(repository))
    }

    /// For a URL in Argo CD's form that nothing denies. `!pattern` permits all that it does not match.
    pub(super) fn permits(&self, url: &str) -> bool {
        self.source_repos.iter().any(|entry| entry.denies() || glob_matches(&entry.glob, url))
            || self.own_repositories.iter().any(|own| own == url)
    }

    /// For an Application outside Argo CD's namespace.
    pub(super) fn admit(&self, namespace: &str) -> Result<(), Problem> {
        let mut unusable = None;
        for pattern in &self.source_namespaces {
            let is_match = match pattern.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
                Some(expression) => expression_matches(expression, namespace),
                None => Ok(glob_matches(pattern, namespace)),
            };
            match is_match {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(why) => unusable = Some(format!("its expression `{pattern:.100}` {why}")),
            }
        }
        let cause = format!("the AppProject {} does not admit Applications of the namespace {namespace}", self.name);
        Err(match unusable {
            Some(why) => Code::NotPermitted.problem(format!("{cause}: {why}"), "correct that in `sourceNamespaces`"),
            None => Code::NotPermitted.problem(cause, "add it to `sourceNamespaces`"),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn project(spec: &Value) -> Project {
        Project::from_value(&json!({"metadata": {"name": "team"}, "spec": spec})).unwrap()
    }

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
            let project = project(&json!({"sourceRepos": patterns}));
            assert_eq!(project.denial(url).is_none() && project.permits(url), wanted, "{patterns:?}");
        }
    }

    #[test]
    fn a_denial_that_names_a_path_holds_for_every_url_of_it() {
        let repository = RepoUrl::new("ssh://git@git.example:2222/ops/prod.git/");
        for (pattern, wanted) in [
            ("!https://Git.example/ops/prod.git", true),
            ("!git@git.example:ops/*", true),
            ("!https://*/ops/**", true),
            ("https://git.example/ops/prod", false),
            ("!https://git.example/ops/prod-eu", false),
            ("!https://git.example/ops/prod?", false),
            ("!https://other.example/ops/prod", false),
            ("!http://**", false),
            ("!http://git.example/**", false),
        ] {
            let project = project(&json!({"sourceRepos": [pattern]}));
            assert_eq!(project.denial_by_path(repository.id()).is_some(), wanted, "{pattern}");
        }
    }

    #[test]
    fn an_expression_that_cannot_be_used_admits_nobody_and_is_named() {
        let project = project(&json!({"sourceNamespaces": ["/(/", "team-*"]}));
        assert_eq!(project.admit("team-a"), Ok(()));
        assert!(project.admit("other").unwrap_err().cause.contains("its expression `/(/` cannot be used"));
    }
}

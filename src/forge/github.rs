//! GitHub: pull requests, and commits that it makes and signs in an App's name.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use http::Method;
use serde_json::json;
use url::Url;

use super::api::{Answer, Forge};
use super::client::{ApiAccess, Client, repository_path};
use super::github_style;
use super::pull::{Pull, Text};
use crate::git::Commit;
use crate::model::{Code, Problem, ProblemKind};
use crate::net::one_line;

const MUTATION: &str =
    "mutation($input: CreateCommitOnBranchInput!) { createCommitOnBranch(input: $input) { commit { oid } } }";

pub(super) struct GitHub {
    client: Client,
    /// `owner/name`.
    repository: String,
    /// Of the repository in the API.
    url: String,
    graphql_url: String,
}

/// The API's root and the repository's name in it.
fn address(url: &Url) -> (String, String) {
    let host = url.host_str().unwrap_or_default();
    let root = if host == "github.com" || host.ends_with(".ghe.com") {
        format!("https://api.{host}")
    } else {
        format!("{}/api/v3", url.origin().ascii_serialization())
    };
    (root, repository_path(url).to_owned())
}

impl GitHub {
    pub(super) fn new(access: ApiAccess) -> Result<Self, Problem> {
        let (root, repository) = address(&access.url);
        let root = access.git.github_app.clone().unwrap_or(root);
        let url = format!("{root}/repos/{repository}");
        let graphql_url = format!("{}/graphql", root.trim_end_matches("/v3"));
        let authorization = access.bearer()?;
        let client = Client::new(access, root, authorization, &github_style::FIELDS)?;
        Ok(Self { client, repository, url, graphql_url })
    }

    async fn create_commit(&self, branch: &str, parent: &str, commit: &Commit) -> Result<String, Problem> {
        let mut additions = Vec::new();
        for (path, blob) in &commit.files {
            let bytes = blob.bytes().map_err(|error| self.client.unavailable(error))?;
            additions.push(json!({"path": path.as_str(), "contents": BASE64_STANDARD.encode(bytes)}));
        }
        let (headline, body) = commit.message.split_once('\n').unwrap_or((&commit.message, ""));
        let input = json!({
            "branch": {"repositoryNameWithOwner": self.repository, "branchName": branch},
            "expectedHeadOid": parent,
            "message": {"headline": headline, "body": body.trim()},
            "fileChanges": {"additions": additions},
        });
        let request = json!({"query": MUTATION, "variables": {"input": input}});
        let answer = self.client.call(Method::POST, &self.graphql_url, &request, "make a commit").await;
        let answer = answer.map_err(|problem| Problem { code: Code::Git, ..problem })?;
        if let Some(id) = answer["data"]["createCommitOnBranch"]["commit"]["oid"].as_str()
            && id.len() == 40
            && id.bytes().all(|byte| byte.is_ascii_hexdigit())
        {
            return Ok(id.to_owned());
        }
        let words = one_line(answer["errors"][0]["message"].as_str().unwrap_or("it gave no reason").as_bytes());
        let remedy = "let the App write to that branch, or change what the host objects to";
        let problem = self.client.problem(format!("it refused a commit to {branch}: {words}"), remedy);
        let is_rate_limit = answer["errors"][0]["type"] == "RATE_LIMITED";
        let kind = if is_rate_limit { ProblemKind::Unavailable } else { ProblemKind::Denied };
        Err(Problem { code: Code::PushRefused, kind, ..problem })
    }
}

impl Forge for GitHub {
    fn open<'a>(&'a self, base: &'a str) -> Answer<'a, Vec<Pull>> {
        Box::pin(async move {
            let query = [("state", "open"), ("base", base), ("per_page", "100")];
            self.client.list_open(&format!("{}/pulls", self.url), &query, base).await
        })
    }

    fn closed<'a>(&'a self, base: &'a str, head: &'a str) -> Answer<'a, Vec<Pull>> {
        Box::pin(async move {
            let head = format!("{}:{head}", self.repository.split('/').next().unwrap_or_default());
            let query = [("state", "closed"), ("head", &head), ("base", base), ("per_page", "100")];
            self.client.list_closed(&format!("{}/pulls", self.url), &query, base).await
        })
    }

    fn lists_all_closed(&self) -> bool {
        false
    }

    fn propose<'a>(
        &'a self,
        existing: Option<&'a Pull>,
        base_and_head: [&'a str; 2],
        text: &'a Text,
        labels: &'a [String],
    ) -> Answer<'a, (Pull, Option<Problem>)> {
        Box::pin(github_style::propose(&self.client, &self.url, existing, base_and_head, text, labels))
    }

    fn close<'a>(&'a self, pull: &'a Pull, body: &'a str) -> Answer<'a, ()> {
        Box::pin(github_style::close(&self.client, &self.url, pull, body))
    }

    fn commit<'a>(&'a self, branch: &'a str, parent: &'a str, commit: &'a Commit) -> Answer<'a, String> {
        Box::pin(self.create_commit(branch, parent, commit))
    }
}

#[cfg(test)]
#[test]
fn each_kind_of_github_has_its_api_at_its_own_address() {
    for (url, root, name) in [
        ("https://github.com/Acme/cfg.git", "https://api.github.com", "Acme/cfg"),
        ("https://acme.ghe.com/a/b", "https://api.acme.ghe.com", "a/b"),
        ("https://u:p@git.example:8443/a/b/", "https://git.example:8443/api/v3", "a/b"),
    ] {
        assert_eq!(address(&url.parse().unwrap()), (root.into(), name.into()));
    }
}

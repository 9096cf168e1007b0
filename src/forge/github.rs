//! GitHub: pull requests, and commits that it makes and signs in an App's name.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use http::Method;
use serde_json::{Value, json};
use url::Url;

use super::access::{ApiAccess, repository_path};
use super::api::{Answer, Forge};
use super::client::{Client, Purpose};
use super::github_style::{self, Repository};
use super::pull::{Pull, Text};
use crate::git::Commit;
use crate::model::{Code, Problem, ProblemKind};
use crate::net::{IsWanted, one_line};

const MUTATION: &str =
    "mutation($input: CreateCommitOnBranchInput!) { createCommitOnBranch(input: $input) { commit { oid } } }";

const ENABLE_MERGE: &str = "mutation($input: EnablePullRequestAutoMergeInput!) { enablePullRequestAutoMerge(input: $input) { clientMutationId } }";
const DISABLE_MERGE: &str = "mutation($input: DisablePullRequestAutoMergeInput!) { disablePullRequestAutoMerge(input: $input) { clientMutationId } }";
/// Each with the repository's setting that allows it.
const METHODS: [(&str, &str); 3] =
    [("SQUASH", "allow_squash_merge"), ("MERGE", "allow_merge_commit"), ("REBASE", "allow_rebase_merge")];
/// In a refusal to wait, where nothing blocks the merge.
const NOTHING_BLOCKS: [&str; 3] = ["clean status", "unstable status", "rules not configured"];

pub(super) struct GitHub {
    repository: Repository,
    /// `owner/name`.
    name: String,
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
        let (root, name) = address(&access.url);
        let root = access.git.github_app.as_ref().map_or(root, |app| app.api_root.clone());
        let url = format!("{root}/repos/{name}");
        let graphql_url = format!("{}/graphql", root.trim_end_matches("/v3"));
        let authorization = access.bearer()?;
        let client = Client::new(access, &root, authorization, &github_style::FIELDS)?;
        Ok(Self { repository: Repository { client, url }, name, graphql_url })
    }

    /// Gives the words of a refusal, which comes with the status 200.
    async fn mutate(&self, query: &str, input: Value, purpose: Purpose<'_>) -> Result<Option<String>, Problem> {
        let request = json!({"query": query, "variables": {"input": input}});
        let answer = self.repository.client.call(Method::POST, &self.graphql_url, &request, purpose).await?;
        Ok(answer["errors"][0]["message"].as_str().map(|words| one_line(words.as_bytes())))
    }

    async fn read_pull(&self, pull: &Pull) -> Result<Value, Problem> {
        self.repository.client.read(&self.repository.url_of(pull), "read the pull request").await
    }

    async fn create_commit(
        &self,
        branch: &str,
        parent: &str,
        commit: &Commit,
        is_wanted: IsWanted<'_>,
    ) -> Result<String, Problem> {
        let client = &self.repository.client;
        let (mut additions, mut deletions) = (Vec::new(), Vec::new());
        for (path, change) in &commit.files {
            match change.bytes().map_err(|error| client.unavailable(error))? {
                Some(bytes) => {
                    additions.push(json!({"path": path.as_str(), "contents": BASE64_STANDARD.encode(bytes)}))
                }
                None => deletions.push(json!({"path": path.as_str()})),
            }
        }
        let (headline, body) = commit.message.split_once('\n').unwrap_or((&commit.message, ""));
        let input = json!({
            "branch": {"repositoryNameWithOwner": self.name, "branchName": branch},
            "expectedHeadOid": parent,
            "message": {"headline": headline, "body": body.trim()},
            "fileChanges": {"additions": additions, "deletions": deletions},
        });
        let request = json!({"query": MUTATION, "variables": {"input": input}});
        let answer =
            client.call(Method::POST, &self.graphql_url, &request, Purpose::new("make a commit", is_wanted)).await;
        let answer = answer.map_err(|problem| match problem.code {
            Code::PullRequest => Problem { code: Code::Git, ..problem },
            _ => problem,
        })?;
        if let Some(id) = answer["data"]["createCommitOnBranch"]["commit"]["oid"].as_str()
            && id.len() == 40
            && id.bytes().all(|byte| byte.is_ascii_hexdigit())
        {
            return Ok(id.to_owned());
        }
        let words = one_line(answer["errors"][0]["message"].as_str().unwrap_or("it gave no reason").as_bytes());
        let remedy = "let the App write to that branch, or change what the host objects to";
        let problem = client.problem(format!("it refused a commit to {branch}: {words}"), remedy);
        Err(Problem { code: Code::PushRefused, kind: ProblemKind::Denied, ..problem })
    }
}

impl Forge for GitHub {
    fn open<'a>(&'a self, base: &'a str) -> Answer<'a, Vec<Pull>> {
        Box::pin(async move {
            let query = [("state", "open"), ("base", base), ("per_page", "100")];
            self.repository.client.list_open(&self.repository.pulls_url(), &query, base).await
        })
    }

    fn closed<'a>(&'a self, base: &'a str, head: &'a str) -> Answer<'a, Vec<Pull>> {
        Box::pin(async move {
            let head = format!("{}:{head}", self.name.split('/').next().unwrap_or_default());
            let query = [("state", "closed"), ("head", &head), ("base", base), ("per_page", "100")];
            self.repository.client.list_closed(&self.repository.pulls_url(), &query, base).await
        })
    }

    fn lists_all_closed(&self) -> bool {
        false
    }

    fn proposes_with_labels(&self) -> bool {
        false
    }

    fn propose<'a>(
        &'a self,
        existing: Option<&'a Pull>,
        base_and_head: [&'a str; 2],
        text: &'a Text,
        _labels: &'a [String],
        is_wanted: IsWanted<'a>,
    ) -> Answer<'a, Pull> {
        Box::pin(self.repository.propose(existing, base_and_head, text, is_wanted))
    }

    fn add_labels<'a>(
        &'a self,
        pull: &'a Pull,
        labels: &'a [String],
        is_wanted: IsWanted<'a>,
    ) -> Answer<'a, Vec<String>> {
        Box::pin(async move {
            self.repository.add_labels(pull, labels, is_wanted).await?;
            Ok(labels.to_vec())
        })
    }

    fn request_merge<'a>(&'a self, pull: &'a Pull, tip: &'a str, is_wanted: IsWanted<'a>) -> Answer<'a, ()> {
        Box::pin(async move {
            let Repository { client, url } = &self.repository;
            // A token that may not see the settings is given none of them.
            let settings = client.read(url, "read the repository").await?;
            let method = METHODS.iter().find(|(_, setting)| settings[setting] != false).map(|(method, _)| method);
            let input = json!({"pullRequestId": self.read_pull(pull).await?["node_id"], "mergeMethod": method, "expectedHeadOid": tip});
            match self.mutate(ENABLE_MERGE, input, Purpose::new("ask for the merge", is_wanted)).await? {
                None => Ok(()),
                Some(words) if NOTHING_BLOCKS.iter().any(|sign| words.contains(sign)) => {
                    Err(client.no_check(pull, "in that branch's protection, turn on `Require status checks to pass`"))
                }
                Some(words) => Err(client.problem(
                    format!("it refused to merge {} later: {words}", pull.url),
                    "turn on `Allow auto-merge` in the repository's settings",
                )),
            }
        })
    }

    fn cancel_merge<'a>(&'a self, pull: &'a Pull) -> Answer<'a, ()> {
        Box::pin(async move {
            let now = self.read_pull(pull).await?;
            if now.get("auto_merge").is_some_and(Value::is_null) {
                return Ok(());
            }
            match self
                .mutate(
                    DISABLE_MERGE,
                    json!({"pullRequestId": now["node_id"]}),
                    Purpose::new("take back the merge", &|| true),
                )
                .await?
            {
                None => Ok(()),
                Some(words) => {
                    Err(self.repository.client.unavailable(format!("could not take back the merge: {words}")))
                }
            }
        })
    }

    fn read_body<'a>(&'a self, pull: &'a Pull, is_wanted: IsWanted<'a>) -> Answer<'a, String> {
        Box::pin(self.repository.read_body(pull, is_wanted))
    }

    fn write_body<'a>(&'a self, pull: &'a Pull, body: &'a str, is_wanted: IsWanted<'a>) -> Answer<'a, ()> {
        Box::pin(self.repository.write_body(pull, body, is_wanted))
    }

    fn close<'a>(&'a self, pull: &'a Pull, body: &'a str, is_wanted: IsWanted<'a>) -> Answer<'a, ()> {
        Box::pin(self.repository.close(pull, body, is_wanted))
    }

    fn commit<'a>(
        &'a self,
        branch: &'a str,
        parent: &'a str,
        commit: &'a Commit,
        is_wanted: IsWanted<'a>,
    ) -> Answer<'a, String> {
        Box::pin(self.create_commit(branch, parent, commit, is_wanted))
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

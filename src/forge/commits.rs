//! Commits that GitHub makes and signs in an App's name.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use http::Method;
use serde_json::json;

use super::Api;
use crate::git::Commit;
use crate::model::{Code, Problem, ProblemKind};
use crate::net::one_line;

const MUTATION: &str =
    "mutation($input: CreateCommitOnBranchInput!) { createCommitOnBranch(input: $input) { commit { oid } } }";

impl Api {
    /// Adds the commit to `branch`, if that is still at `parent`, and gives its id.
    pub async fn commit(&self, branch: &str, parent: &str, commit: &Commit) -> Result<String, Problem> {
        let mut additions = Vec::new();
        for (path, blob) in &commit.files {
            let bytes = blob.bytes().map_err(|error| self.unavailable(error))?;
            additions.push(json!({"path": path.as_str(), "contents": BASE64_STANDARD.encode(bytes)}));
        }
        let (headline, body) = commit.message.split_once('\n').unwrap_or((&commit.message, ""));
        let input = json!({
            "branch": {"repositoryNameWithOwner": self.repository, "branchName": branch},
            "expectedHeadOid": parent,
            "message": {"headline": headline, "body": body.trim()},
            "fileChanges": {"additions": additions},
        });
        let url = self.url(&format!("{}/graphql", self.root.trim_end_matches("/v3")))?;
        let request = json!({"query": MUTATION, "variables": {"input": input}});
        let answer = self.call(Method::POST, &url, &request, "make a commit").await;
        let answer = answer.map_err(|problem| Problem { code: Code::Git, ..problem })?;
        let made = answer["data"]["createCommitOnBranch"]["commit"]["oid"].as_str();
        made.filter(|id| id.len() == 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .map(str::to_owned)
            .ok_or_else(|| {
                let words = one_line(answer["errors"][0]["message"].as_str().unwrap_or("it gave no reason").as_bytes());
                let remedy = "let the App write to that branch, or change what the host objects to";
                Problem {
                    code: Code::PushRefused,
                    kind: ProblemKind::Denied,
                    ..self.problem(format!("it refused a commit to {branch}: {words}"), remedy)
                }
            })
    }
}

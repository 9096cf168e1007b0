//! What Gitea's API has in common with GitHub's.

use http::Method;
use serde_json::json;

use super::client::Client;
use super::pull::{Pull, PullFields, Text};
use crate::model::Problem;

pub(super) const FIELDS: PullFields = PullFields {
    number: "/number",
    url: "/html_url",
    base: "/base/ref",
    head: &["/head/ref"],
    head_commit: "/head/sha",
    body: "/body",
    head_repository: "/head/repo/id",
    base_repository: "/base/repo/id",
};

/// `repository` is the URL of the repository in the API.
pub(super) async fn propose(
    client: &Client,
    repository: &str,
    existing: Option<&Pull>,
    [base, head]: [&str; 2],
    Text { title, body }: &Text,
    labels: &[String],
) -> Result<(Pull, Option<Problem>), Problem> {
    let pull = if let Some(pull) = existing {
        let url = format!("{repository}/pulls/{}", pull.number);
        client.call(Method::PATCH, &url, &json!({"title": title, "body": body}), "update the pull request").await?;
        pull.clone()
    } else {
        let fields = json!({"title": title, "body": body, "head": head, "base": base});
        client.create_pull(&format!("{repository}/pulls"), &fields).await?
    };
    if labels.is_empty() {
        return Ok((pull, None));
    }
    let url = format!("{repository}/issues/{}/labels", pull.number);
    let warning = client.call(Method::POST, &url, &json!({"labels": labels}), "set labels").await.err();
    Ok((pull, warning))
}

pub(super) async fn close(client: &Client, repository: &str, pull: &Pull, body: &str) -> Result<(), Problem> {
    let url = format!("{repository}/pulls/{}", pull.number);
    client.call(Method::PATCH, &url, &json!({"body": body, "state": "closed"}), "close the pull request").await?;
    Ok(())
}

//! What Gitea's API has in common with GitHub's.

use http::Method;
use serde_json::{Value, json};

use super::client::{Client, Purpose};
use super::pull::{Pull, PullFields, Text};
use crate::model::Problem;
use crate::net::IsWanted;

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

pub(super) struct Repository {
    pub client: Client,
    /// In the API.
    pub url: String,
}

impl Repository {
    pub(super) fn pulls_url(&self) -> String {
        format!("{}/pulls", self.url)
    }

    pub(super) fn url_of(&self, pull: &Pull) -> String {
        format!("{}/pulls/{}", self.url, pull.number)
    }

    async fn change(&self, pull: &Pull, fields: Value, purpose: Purpose<'_>) -> Result<(), Problem> {
        self.client.call(Method::PATCH, &self.url_of(pull), &fields, purpose).await?;
        Ok(())
    }

    pub(super) async fn propose(
        &self,
        existing: Option<&Pull>,
        [base, head]: [&str; 2],
        Text { title, body }: &Text,
        is_wanted: IsWanted<'_>,
    ) -> Result<Pull, Problem> {
        if let Some(pull) = existing {
            let purpose = Purpose::new("update the pull request", is_wanted);
            self.change(pull, json!({"title": title, "body": body}), purpose).await?;
            return Ok(Pull { body: body.clone(), ..pull.clone() });
        }
        let fields = json!({"title": title, "body": body, "head": head, "base": base});
        self.client.create_pull(&self.pulls_url(), &fields, is_wanted).await
    }

    /// Gives the host's answer, which lists the labels that it has now.
    pub(super) async fn add_labels(
        &self,
        pull: &Pull,
        labels: &[String],
        is_wanted: IsWanted<'_>,
    ) -> Result<Value, Problem> {
        let url = format!("{}/issues/{}/labels", self.url, pull.number);
        self.client.call(Method::POST, &url, &json!({"labels": labels}), Purpose::new("set labels", is_wanted)).await
    }

    pub(super) async fn read_body(&self, pull: &Pull, is_wanted: IsWanted<'_>) -> Result<String, Problem> {
        self.client.read_body(&self.url_of(pull), is_wanted).await
    }

    pub(super) async fn write_body(&self, pull: &Pull, body: &str, is_wanted: IsWanted<'_>) -> Result<(), Problem> {
        self.change(pull, json!({"body": body}), Purpose::new("update the pull request", is_wanted)).await
    }

    pub(super) async fn close(&self, pull: &Pull, body: &str, is_wanted: IsWanted<'_>) -> Result<(), Problem> {
        let fields = json!({"body": body, "state": "closed"});
        self.change(pull, fields, Purpose::new("close the pull request", is_wanted)).await
    }
}

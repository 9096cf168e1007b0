//! GitLab's merge requests.

use http::Method;
use serde_json::{Value, json};
use url::Url;

use super::api::{Answer, Forge};
use super::client::{ApiAccess, Client, repository_path};
use super::pull::{Pull, PullFields, Text};
use crate::model::Problem;

const FIELDS: PullFields = PullFields {
    number: "/iid",
    url: "/web_url",
    base: "/target_branch",
    head: &["/source_branch"],
    head_commit: "/sha",
    body: "/description",
    head_repository: "/source_project_id",
    base_repository: "/target_project_id",
};

pub(super) struct GitLab {
    client: Client,
    /// Of the project's merge requests.
    url: String,
}

/// The API's root and the project's name in it, with its subgroups.
fn address(url: &Url) -> (String, String) {
    (format!("{}/api/v4", url.origin().ascii_serialization()), repository_path(url).to_owned())
}

impl GitLab {
    pub(super) fn new(access: ApiAccess) -> Result<Self, Problem> {
        let (root, project) = address(&access.url);
        let url = format!("{root}/projects/{}/merge_requests", project.replace('/', "%2F"));
        let authorization = access.bearer()?;
        Ok(Self { client: Client::new(access, root, authorization, &FIELDS)?, url })
    }

    async fn change(&self, pull: &Pull, fields: Value, attempt: &str) -> Result<(), Problem> {
        self.client.call(Method::PUT, &format!("{}/{}", self.url, pull.number), &fields, attempt).await?;
        Ok(())
    }
}

impl Forge for GitLab {
    fn open<'a>(&'a self, base: &'a str) -> Answer<'a, Vec<Pull>> {
        Box::pin(async move {
            let query = [("state", "opened"), ("target_branch", base), ("per_page", "100")];
            self.client.list_open(&self.url, &query, base).await
        })
    }

    fn closed<'a>(&'a self, base: &'a str, head: &'a str) -> Answer<'a, Vec<Pull>> {
        Box::pin(async move {
            let mut pulls = Vec::new();
            for state in ["closed", "merged"] {
                let query = [("state", state), ("source_branch", head), ("target_branch", base), ("per_page", "100")];
                pulls.extend(self.client.list_closed(&self.url, &query, base).await?);
            }
            Ok(pulls)
        })
    }

    fn lists_all_closed(&self) -> bool {
        false
    }

    fn propose<'a>(
        &'a self,
        existing: Option<&'a Pull>,
        [base, head]: [&'a str; 2],
        Text { title, body }: &'a Text,
        labels: &'a [String],
    ) -> Answer<'a, (Pull, Option<Problem>)> {
        Box::pin(async move {
            let labels = labels.join(",");
            if let Some(pull) = existing {
                let fields = json!({"title": title, "description": body, "add_labels": labels});
                self.change(pull, fields, "update the pull request").await?;
                return Ok((pull.clone(), None));
            }
            let fields = json!({
                "title": title, "description": body, "labels": labels,
                "source_branch": head, "target_branch": base, "remove_source_branch": true,
            });
            Ok((self.client.create_pull(&self.url, &fields).await?, None))
        })
    }

    fn close<'a>(&'a self, pull: &'a Pull, body: &'a str) -> Answer<'a, ()> {
        Box::pin(self.change(pull, json!({"description": body, "state_event": "close"}), "close the pull request"))
    }
}

#[cfg(test)]
#[test]
fn a_project_may_be_in_a_subgroup() {
    let url = "https://git.example/a/sub/b.git".parse().unwrap();
    assert_eq!(address(&url), ("https://git.example/api/v4".into(), "a/sub/b".into()));
}

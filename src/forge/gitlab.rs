//! GitLab's merge requests.

use http::Method;
use serde_json::{Value, json};
use url::Url;

use super::access::{ApiAccess, repository_path};
use super::api::{Answer, Forge};
use super::client::{Client, Purpose};
use super::pull::{Pull, PullFields, Text};
use crate::model::Problem;
use crate::net::IsWanted;

/// Parts of a repository's path that may be where GitLab is served.
const MAX_DEPTH: usize = 3;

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
    /// Where the project's merge requests may be.
    urls: Vec<String>,
}

/// A path does not show where GitLab's own part ends and the groups begin. The root of the host comes first.
fn addresses(url: &Url) -> Vec<String> {
    let origin = url.origin().ascii_serialization();
    let parts: Vec<_> = repository_path(url).split('/').collect();
    let address = |depth| {
        let (below, project) = parts.split_at(depth);
        let below: String = below.iter().flat_map(|part| ["/", part]).collect();
        format!("{origin}{below}/api/v4/projects/{}/merge_requests", project.join("%2F"))
    };
    (0..=parts.len().saturating_sub(2).min(MAX_DEPTH)).map(address).collect()
}

impl GitLab {
    pub(super) fn new(access: ApiAccess) -> Result<Self, Problem> {
        let (urls, root) = (addresses(&access.url), access.url.origin().ascii_serialization());
        let authorization = access.bearer()?;
        Ok(Self { client: Client::new(access, &root, authorization, &FIELDS)?, urls })
    }

    async fn url(&self) -> Result<String, Problem> {
        self.client.find_list(&self.urls, &[("state", "opened"), ("per_page", "1")]).await
    }

    async fn url_of(&self, pull: &Pull) -> Result<String, Problem> {
        Ok(format!("{}/{}", self.url().await?, pull.number))
    }

    async fn change(&self, pull: &Pull, fields: Value, purpose: Purpose<'_>) -> Result<(), Problem> {
        self.client.call(Method::PUT, &self.url_of(pull).await?, &fields, purpose).await?;
        Ok(())
    }
}

impl Forge for GitLab {
    fn open<'a>(&'a self, base: &'a str) -> Answer<'a, Vec<Pull>> {
        Box::pin(async move {
            let query = [("state", "opened"), ("target_branch", base), ("per_page", "100")];
            self.client.list_open(&self.url().await?, &query, base).await
        })
    }

    fn closed<'a>(&'a self, base: &'a str, head: &'a str) -> Answer<'a, Vec<Pull>> {
        Box::pin(async move {
            let mut pulls = Vec::new();
            for state in ["closed", "merged"] {
                let query = [("state", state), ("source_branch", head), ("target_branch", base), ("per_page", "100")];
                pulls.extend(self.client.list_closed(&self.url().await?, &query, base).await?);
            }
            Ok(pulls)
        })
    }

    fn lists_all_closed(&self) -> bool {
        false
    }

    fn proposes_with_labels(&self) -> bool {
        true
    }

    fn propose<'a>(
        &'a self,
        existing: Option<&'a Pull>,
        [base, head]: [&'a str; 2],
        Text { title, body }: &'a Text,
        labels: &'a [String],
        is_wanted: IsWanted<'a>,
    ) -> Answer<'a, Pull> {
        Box::pin(async move {
            let labels = labels.join(",");
            if let Some(pull) = existing {
                let fields = json!({"title": title, "description": body, "add_labels": labels});
                self.change(pull, fields, Purpose::new("update the pull request", is_wanted)).await?;
                return Ok(Pull { body: body.clone(), ..pull.clone() });
            }
            let fields = json!({
                "title": title, "description": body, "labels": labels,
                "source_branch": head, "target_branch": base, "remove_source_branch": true,
            });
            self.client.create_pull(&self.url().await?, &fields, is_wanted).await
        })
    }

    fn add_labels<'a>(
        &'a self,
        pull: &'a Pull,
        labels: &'a [String],
        is_wanted: IsWanted<'a>,
    ) -> Answer<'a, Vec<String>> {
        Box::pin(async move {
            self.change(pull, json!({"add_labels": labels.join(",")}), Purpose::new("set labels", is_wanted)).await?;
            Ok(labels.to_vec())
        })
    }

    /// Unless the project requires a pipeline, GitLab may merge at once while none has started.
    fn request_merge<'a>(&'a self, pull: &'a Pull, tip: &'a str, is_wanted: IsWanted<'a>) -> Answer<'a, ()> {
        Box::pin(async move {
            let project =
                self.client.read(self.url().await?.trim_end_matches("/merge_requests"), "read the project").await?;
            if project["only_allow_merge_if_pipeline_succeeds"] != true {
                return Err(self
                    .client
                    .no_check(pull, "turn on `Pipelines must succeed` in the project's merge checks"));
            }
            // A server before 17.11 knows only the second name.
            let mut fields = json!({"sha": tip, "auto_merge": true, "merge_when_pipeline_succeeds": true});
            if project["squash_option"] == "always" {
                fields["squash"] = true.into();
            }
            let (url, purpose) =
                (format!("{}/merge", self.url_of(pull).await?), Purpose::new("ask for the merge", is_wanted));
            self.client.call_about_merge(Method::PUT, &url, &fields, None, purpose).await
        })
    }

    /// The answer is 201 even if it fails, so the merge request itself must tell.
    fn cancel_merge<'a>(&'a self, pull: &'a Pull) -> Answer<'a, ()> {
        Box::pin(async move {
            let url = self.url_of(pull).await?;
            let is_requested = async || {
                Ok::<_, Problem>(
                    self.client.read(&url, "read the pull request").await?["merge_when_pipeline_succeeds"] == true,
                )
            };
            if !is_requested().await? {
                return Ok(());
            }
            let (cancel, purpose) =
                (format!("{url}/cancel_merge_when_pipeline_succeeds"), Purpose::new("take back the merge", &|| true));
            self.client.call(Method::POST, &cancel, &json!({}), purpose).await?;
            if is_requested().await? { Err(self.client.unavailable("could not take back the merge")) } else { Ok(()) }
        })
    }

    fn read_body<'a>(&'a self, pull: &'a Pull, is_wanted: IsWanted<'a>) -> Answer<'a, String> {
        Box::pin(async move { self.client.read_body(&self.url_of(pull).await?, is_wanted).await })
    }

    fn write_body<'a>(&'a self, pull: &'a Pull, body: &'a str, is_wanted: IsWanted<'a>) -> Answer<'a, ()> {
        Box::pin(self.change(pull, json!({"description": body}), Purpose::new("update the pull request", is_wanted)))
    }

    fn close<'a>(&'a self, pull: &'a Pull, body: &'a str, is_wanted: IsWanted<'a>) -> Answer<'a, ()> {
        let fields = json!({"description": body, "state_event": "close"});
        Box::pin(self.change(pull, fields, Purpose::new("close the pull request", is_wanted)))
    }
}

#[cfg(test)]
#[test]
fn a_longer_path_may_have_a_subgroup_or_start_with_gitlabs_own() {
    let of = |path: &str| addresses(&format!("https://git.example/{path}").parse().unwrap());
    let at =
        |below: &str, project: &str| format!("https://git.example{below}/api/v4/projects/{project}/merge_requests");
    assert_eq!(of("a/b.git"), [at("", "a%2Fb")]);
    assert_eq!(of("a/b/c.git"), [at("", "a%2Fb%2Fc"), at("/a", "b%2Fc")]);
    assert_eq!([of("").len(), of(&"a/".repeat(20)).len()], [1, 4]);
}

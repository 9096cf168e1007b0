//! Gitea's pull requests.

use http::{Method, StatusCode};
use serde_json::json;
use url::Url;

use super::access::{ApiAccess, repository_path};
use super::api::{Answer, Forge};
use super::client::{Client, Purpose};
use super::github_style::{self, Repository};
use super::pull::{Pull, PullFields, Text};
use crate::model::Problem;
use crate::net::IsWanted;

/// Once a branch is deleted, its name is only in the label.
const FIELDS: PullFields = PullFields { head: &["/head/label", "/head/ref"], ..github_style::FIELDS };

/// Each with the repository's setting that allows it.
const STYLES: [(&str, &str); 5] = [
    ("merge", "allow_merge_commits"),
    ("squash", "allow_squash_merge"),
    ("rebase", "allow_rebase"),
    ("rebase-merge", "allow_rebase_explicit"),
    ("fast-forward-only", "allow_fast_forward_only_merge"),
];

pub(super) struct Gitea {
    repository: Repository,
}

/// The API's root and the repository's name in it. Gitea may be served below a path.
fn address(url: &Url) -> (String, String) {
    let path = repository_path(url);
    let (below, name) = path.split_at(path.rmatch_indices('/').nth(1).map_or(0, |(slash, _)| slash + 1));
    (format!("{}/{below}api/v1", url.origin().ascii_serialization()), name.to_owned())
}

impl Gitea {
    pub(super) fn new(access: ApiAccess) -> Result<Self, Problem> {
        let (root, repository) = address(&access.url);
        let url = format!("{root}/repos/{repository}");
        let authorization = access.git_authorization.clone();
        Ok(Self { repository: Repository { client: Client::new(access, &root, authorization, &FIELDS)?, url } })
    }
}

impl Forge for Gitea {
    fn open<'a>(&'a self, base: &'a str) -> Answer<'a, Vec<Pull>> {
        Box::pin(async move {
            let query = [("state", "open"), ("base_branch", base), ("limit", "50")];
            self.repository.client.list_open(&self.repository.pulls_url(), &query, base).await
        })
    }

    /// It cannot list by head, so only the latest thousand are seen.
    fn closed<'a>(&'a self, base: &'a str, _head: &'a str) -> Answer<'a, Vec<Pull>> {
        Box::pin(async move {
            let query = [("state", "closed"), ("sort", "recentupdate"), ("base_branch", base), ("limit", "50")];
            self.repository.client.list_closed(&self.repository.pulls_url(), &query, base).await
        })
    }

    fn lists_all_closed(&self) -> bool {
        true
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

    /// It passes over a name that is no label of the repository.
    fn add_labels<'a>(
        &'a self,
        pull: &'a Pull,
        labels: &'a [String],
        is_wanted: IsWanted<'a>,
    ) -> Answer<'a, Vec<String>> {
        Box::pin(async move {
            let answer = self.repository.add_labels(pull, labels, is_wanted).await?;
            let set: Vec<_> =
                answer.as_array().into_iter().flatten().filter_map(|label| label["name"].as_str()).collect();
            let is_set = |label: &&String| set.iter().any(|name| name.eq_ignore_ascii_case(label));
            Ok(labels.iter().filter(is_set).cloned().collect())
        })
    }

    /// With no required check, Gitea would merge at once, even over one that has failed.
    fn request_merge<'a>(&'a self, pull: &'a Pull, tip: &'a str, is_wanted: IsWanted<'a>) -> Answer<'a, ()> {
        Box::pin(async move {
            let Repository { client, url } = &self.repository;
            let name: String = url::form_urlencoded::byte_serialize(pull.base.as_bytes()).collect();
            let branch =
                client.read(&format!("{url}/branches/{}", name.replace("%2F", "/")), "read the branch").await?;
            if branch["enable_status_check"] != true || branch["status_check_contexts"][0].is_null() {
                return Err(client
                    .no_check(pull, "in that branch's protection, turn on `Enable Status Check` and name a check"));
            }
            let settings = client.read(url, "read the repository").await?;
            let allowed = STYLES.iter().filter(|(_, setting)| settings[setting] == true).map(|(style, _)| *style);
            let style =
                allowed.clone().find(|style| settings["default_merge_style"] == *style).or(allowed.clone().next());
            let style = style
                .ok_or_else(|| client.problem("the repository allows no merge style", "allow one in its settings"))?;
            let fields = json!({"Do": style, "merge_when_checks_succeed": true, "head_commit_id": tip});
            let (url, purpose) =
                (format!("{}/merge", self.repository.url_of(pull)), Purpose::new("ask for the merge", is_wanted));
            client.call_about_merge(Method::POST, &url, &fields, Some(StatusCode::CONFLICT), purpose).await
        })
    }

    fn cancel_merge<'a>(&'a self, pull: &'a Pull) -> Answer<'a, ()> {
        Box::pin(async move {
            let (url, purpose) =
                (format!("{}/merge", self.repository.url_of(pull)), Purpose::new("take back the merge", &|| true));
            self.repository
                .client
                .call_about_merge(Method::DELETE, &url, &json!({}), Some(StatusCode::NOT_FOUND), purpose)
                .await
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
}

#[cfg(test)]
#[test]
fn the_api_may_be_below_a_path() {
    let url = "http://git.example/gitea/a/b.git".parse().unwrap();
    assert_eq!(address(&url), ("http://git.example/gitea/api/v1".into(), "a/b".into()));
}

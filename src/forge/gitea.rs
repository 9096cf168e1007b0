//! Gitea's pull requests.

use url::Url;

use super::api::{Answer, Forge};
use super::client::{ApiAccess, Client, repository_path};
use super::github_style;
use super::pull::{Pull, PullFields, Text};
use crate::model::Problem;

/// Once a branch is deleted, its name is only in the label.
const FIELDS: PullFields = PullFields { head: &["/head/label", "/head/ref"], ..github_style::FIELDS };

pub(super) struct Gitea {
    client: Client,
    /// Of the repository in the API.
    url: String,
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
        Ok(Self { client: Client::new(access, root, authorization, &FIELDS)?, url })
    }
}

impl Forge for Gitea {
    fn open<'a>(&'a self, base: &'a str) -> Answer<'a, Vec<Pull>> {
        Box::pin(async move {
            let query = [("state", "open"), ("base_branch", base), ("limit", "50")];
            self.client.list_open(&format!("{}/pulls", self.url), &query, base).await
        })
    }

    /// It cannot list by head, so only the latest thousand are seen.
    fn closed<'a>(&'a self, base: &'a str, _head: &'a str) -> Answer<'a, Vec<Pull>> {
        Box::pin(async move {
            let query = [("state", "closed"), ("sort", "recentupdate"), ("base_branch", base), ("limit", "50")];
            self.client.list_closed(&format!("{}/pulls", self.url), &query, base).await
        })
    }

    fn lists_all_closed(&self) -> bool {
        true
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
}

#[cfg(test)]
#[test]
fn the_api_may_be_below_a_path() {
    let url = "http://git.example/gitea/a/b.git".parse().unwrap();
    assert_eq!(address(&url), ("http://git.example/gitea/api/v1".into(), "a/b".into()));
}

//! Pull requests, behind one interface. Gitea's API follows GitHub's, and GitLab's has its own words.

use http::Method;
use serde_json::{Value, json};
use url::Url;

use super::Api;
use crate::model::{ForgeKind, Problem, ProblemKind};

const MAX_OPEN_PAGES: usize = 200;
/// Gitea cannot list by branch, so there only the latest thousand closed ones are seen.
const MAX_CLOSED_PAGES: usize = 20;

#[derive(Debug, Clone)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub base: String,
    pub head: String,
    pub head_commit: Option<String>,
    pub body: String,
    pub is_merged: bool,
}

pub struct Text {
    pub title: String,
    pub body: String,
}

impl Pull {
    /// `None` for one from a fork, where anyone can name a branch as we do.
    pub(super) fn read(forge: ForgeKind, json: &Value) -> Option<Self> {
        let text = |pointer: &str| json.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let [number, url, base, head, commit, body, from, into] = match forge {
            ForgeKind::GitLab => [
                "/iid",
                "/web_url",
                "/target_branch",
                "/source_branch",
                "/sha",
                "/description",
                "/source_project_id",
                "/target_project_id",
            ],
            _ => [
                "/number",
                "/html_url",
                "/base/ref",
                "/head/ref",
                "/head/sha",
                "/body",
                "/head/repo/id",
                "/base/repo/id",
            ],
        };
        // Once the branch is deleted, Gitea has its name only in the label.
        let head = text("/head/label").filter(|_| forge == ForgeKind::Gitea).or_else(|| text(head));
        Some(Self {
            number: json.pointer(number)?.as_u64().filter(|_| json.pointer(from) == json.pointer(into))?,
            url: text(url).unwrap_or_default(),
            base: text(base)?,
            head: head?,
            head_commit: text(commit),
            body: text(body).unwrap_or_default(),
            is_merged: json["state"] == "merged" || json["merged"] == true || json["merged_at"].is_string(),
        })
    }
}

impl Api {
    fn pulls(&self, rest: &str) -> Result<Url, Problem> {
        self.url(&match self.forge {
            ForgeKind::GitLab => {
                format!("{}/projects/{}/merge_requests{rest}", self.root, self.repository.replace('/', "%2F"))
            }
            _ => format!("{}/repos/{}/pulls{rest}", self.root, self.repository),
        })
    }

    async fn listed(&self, base: &str, query: &[(&str, &str)], pages: usize) -> Result<(Vec<Pull>, bool), Problem> {
        let mut url = self.pulls("")?;
        url.query_pairs_mut().extend_pairs(query).extend_pairs(match self.forge {
            ForgeKind::GitHub => [("base", base), ("per_page", "100")],
            ForgeKind::GitLab => [("target_branch", base), ("per_page", "100")],
            ForgeKind::Gitea => [("base_branch", base), ("limit", "50")],
        });
        let (mut pulls, is_cut) = self.list(url, pages).await?;
        pulls.retain(|pull| pull.base == base);
        Ok((pulls, is_cut))
    }

    /// All that are open against `base`.
    pub async fn open(&self, base: &str) -> Result<Vec<Pull>, Problem> {
        let state = if self.forge == ForgeKind::GitLab { "opened" } else { "open" };
        match self.listed(base, &[("state", state)], MAX_OPEN_PAGES).await? {
            (pulls, false) => Ok(pulls),
            (_, true) => {
                Err(self.problem(format!("the open pull requests fill over {MAX_OPEN_PAGES} pages"), "close some"))
            }
        }
    }

    /// Whether [`Self::closed`] gives those of every branch, so that one call serves all.
    pub fn lists_all_closed(&self) -> bool {
        self.forge == ForgeKind::Gitea
    }

    /// Those from `head` that were merged or closed, and perhaps others.
    pub async fn closed(&self, base: &str, head: &str) -> Result<Vec<Pull>, Problem> {
        let own = format!("{}:{head}", self.repository.split('/').next().unwrap_or_default());
        let queries: &[[(&str, &str); 2]] = match self.forge {
            ForgeKind::GitHub => &[[("state", "closed"), ("head", &own)]],
            ForgeKind::GitLab => {
                &[[("state", "closed"), ("source_branch", head)], [("state", "merged"), ("source_branch", head)]]
            }
            ForgeKind::Gitea => &[[("state", "closed"), ("sort", "recentupdate")]],
        };
        let mut pulls = Vec::new();
        for query in queries {
            pulls.extend(self.listed(base, query, MAX_CLOSED_PAGES).await?.0);
        }
        Ok(pulls)
    }

    /// Opens one, or rewrites `existing`. Labels that cannot be set are the warning.
    pub async fn propose(
        &self,
        existing: Option<&Pull>,
        [base, head]: [&str; 2],
        text: &Text,
        labels: &[String],
    ) -> Result<(Pull, Option<Problem>), Problem> {
        let Text { title, body } = text;
        let fields = match (self.forge, existing) {
            (ForgeKind::GitLab, Some(_)) => {
                json!({"title": title, "description": body, "add_labels": labels.join(",")})
            }
            (ForgeKind::GitLab, None) => json!({
                "title": title, "description": body, "labels": labels.join(","),
                "source_branch": head, "target_branch": base, "remove_source_branch": true,
            }),
            (_, Some(_)) => json!({"title": title, "body": body}),
            (_, None) => json!({"title": title, "body": body, "head": head, "base": base}),
        };
        let pull = if let Some(pull) = existing {
            self.change(pull, &fields, "update the pull request").await.map(|()| pull.clone())?
        } else {
            let answer = self.call(Method::POST, &self.pulls("")?, &fields, "open a pull request").await?;
            let unclear = || {
                self.problem("its answer is no pull request", "it is looked for in the next cycle")
                    .of_kind(ProblemKind::Unavailable)
            };
            Pull::read(self.forge, &answer).ok_or_else(unclear)?
        };
        if self.forge == ForgeKind::GitLab || labels.is_empty() {
            return Ok((pull, None));
        }
        let url = self.url(&format!("{}/repos/{}/issues/{}/labels", self.root, self.repository, pull.number))?;
        Ok((pull, self.call(Method::POST, &url, &json!({"labels": labels}), "set labels").await.err()))
    }

    pub async fn close(&self, pull: &Pull, body: &str) -> Result<(), Problem> {
        let fields = match self.forge {
            ForgeKind::GitLab => json!({"description": body, "state_event": "close"}),
            _ => json!({"body": body, "state": "closed"}),
        };
        self.change(pull, &fields, "close the pull request").await
    }

    async fn change(&self, pull: &Pull, fields: &Value, attempt: &str) -> Result<(), Problem> {
        let method = if self.forge == ForgeKind::GitLab { Method::PUT } else { Method::PATCH };
        self.call(method, &self.pulls(&format!("/{}", pull.number))?, fields, attempt).await.map(drop)
    }
}

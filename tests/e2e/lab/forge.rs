//! GitHub's and GitLab's APIs as their documentation describes them, in front of a real repository.

use std::sync::{Arc, Mutex, MutexGuard};

use base64::Engine as _;
use serde_json::{Value, json};

use super::{Repo, Request, Response};

#[derive(Default)]
pub struct State {
    /// In GitLab's words, with `number` for `iid`.
    pub pulls: Vec<Value>,
    /// Each request's method and the status that it got.
    pub log: Vec<(String, u16)>,
    /// Given in the place of the next answers.
    pub refusals: Vec<Response>,
    /// Given in the place of the next answer to a path with this end.
    pub refusals_at: Vec<(&'static str, Response)>,
    /// The path that it is served below. Outside that there is a web site.
    pub below: String,
    /// The base requires a check, so that a merge can wait for it.
    pub has_check: bool,
}

#[derive(Clone)]
pub struct Forge(Arc<Mutex<State>>);

fn as_github(pull: &Value) -> Value {
    json!({
        "number": pull["iid"], "node_id": pull["iid"].to_string(), "auto_merge": pull["merge_at"].as_str().map(|_| json!({})), "html_url": pull["web_url"], "body": pull["description"],
        "state": if pull["state"] == "opened" { "open" } else { "closed" },
        "merged_at": (pull["state"] == "merged").then_some("2026-01-01T00:00:00Z"),
        "head": {"ref": pull["source_branch"], "sha": pull["sha"], "repo": {"id": pull["source_project_id"]}},
        "base": {"ref": pull["target_branch"], "repo": {"id": 1}},
    })
}

impl Forge {
    /// Both APIs answer on the repository's host, to `token` alone.
    pub fn start(repo: &Repo, token: &str) -> Self {
        let (forge, token) = (Self(Arc::default()), format!("Bearer {token}"));
        let (own, served, issued) = (forge.clone(), repo.clone(), token[7..].to_owned());
        repo.intercept(move |_, request, git| {
            if !request.path.contains("/api/") {
                return git();
            }
            let mut state = own.state();
            let Some(path) = request.path.strip_prefix(&state.below).filter(|path| path.starts_with("/api/")) else {
                return Response::new(200, "<html>");
            };
            let request = &Request { path: path.into(), ..request.clone() };
            let for_path = state.refusals_at.pop_if(|(end, _)| path.ends_with(*end)).map(|(_, refusal)| refusal);
            let response = match for_path.or_else(|| state.refusals.pop()) {
                Some(refusal) => refusal,
                None if request.path.ends_with("/access_tokens") => {
                    Response::of(&json!({"token": issued, "expires_at": "2999-01-01T00:00:00Z"}))
                }
                None if request.header("authorization") != token => Response::new(401, ""),
                None => state.answer(&served, request),
            };
            state.log.push((request.method.clone(), response.status));
            response.with("x-ratelimit-limit", "5000")
        });
        forge
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Each pull request's state, joined by commas.
    pub fn states(&self) -> String {
        self.state().pulls.iter().map(|pull| pull["state"].as_str().unwrap()).collect::<Vec<_>>().join(", ")
    }
}

impl State {
    fn auto_merge(&mut self, number: &str, request: &Value) -> Response {
        let (pull, input) = (&mut self.pulls[number.parse::<usize>().unwrap() - 1], &request["variables"]["input"]);
        let refusal = |words| Response::of(&json!({"errors": [{"message": words}]}));
        if request["query"].as_str().unwrap().contains("disablePullRequestAutoMerge") {
            pull["merge_at"] = Value::Null;
        } else if !self.has_check {
            return refusal("Pull request Pull request is in clean status");
        } else if input["mergeMethod"] != "MERGE" || input["expectedHeadOid"] != pull["sha"] {
            return refusal("not allowed");
        } else {
            pull["merge_at"] = pull["sha"].clone();
        }
        Response::of(&json!({"data": {}}))
    }

    fn answer(&mut self, repo: &Repo, request: &Request) -> Response {
        let (path, body) = (
            request.path.split('?').next().unwrap(),
            serde_json::from_slice::<Value>(&request.body).unwrap_or_default(),
        );
        let name = repo.folder.with_extension("").display().to_string()[self.below.len() + 1..].to_owned();
        let (on_github, on_gitlab) =
            (format!("/api/v3/repos/{name}/"), format!("/api/v4/projects/{}/", name.replace('/', "%2F")));
        if format!("{path}/") == on_github || format!("{path}/") == on_gitlab {
            return Response::of(
                &json!({"allow_squash_merge": false, "allow_merge_commit": true, "only_allow_merge_if_pipeline_succeeds": self.has_check}),
            );
        }
        if let Some(number) = body["variables"]["input"]["pullRequestId"].as_str() {
            return self.auto_merge(number, &body);
        }
        let Some(rest) = path.strip_prefix(&on_github).or(path.strip_prefix(&on_gitlab)) else {
            return if path == "/api/graphql" {
                commit(repo, &body["variables"]["input"])
            } else {
                Response::new(404, "")
            };
        };
        for pull in self.pulls.iter_mut().filter(|pull| pull["state"] == "opened") {
            pull["sha"] = repo
                .git(&["branch", "--format=%(objectname)", "--list", pull["source_branch"].as_str().unwrap()])
                .into();
            // GitLab drops the request with each push.
            if path.starts_with(&on_gitlab) {
                pull["merge_when_pipeline_succeeds"] = (pull["merge_at"] == pull["sha"]).into();
            }
        }
        let is_github = path.starts_with(&on_github);
        let shown = |pull: &Value| if is_github { as_github(pull) } else { pull.clone() };
        let field = |github: &str, gitlab: &str| body[if is_github { github } else { gitlab }].clone();
        let index = match (request.method.as_str(), &rest.split('/').collect::<Vec<_>>()[..], is_github) {
            ("GET", ["pulls"], true) | ("GET", ["merge_requests"], false) => {
                return list(self.pulls.iter().map(shown), request, is_github);
            }
            ("POST", ["pulls"], true) | ("POST", ["merge_requests"], false) => {
                let (number, head) = (self.pulls.len() + 1, field("head", "source_branch"));
                assert_ne!(repo.git(&["diff", "--stat", &format!("main...{}", head.as_str().unwrap())]), "");
                self.pulls.push(json!({
                    "iid": number, "web_url": format!("https://forge.example/{number}"), "state": "opened", "labels": body["labels"],
                    "source_branch": head, "target_branch": field("base", "target_branch"), "source_project_id": 1, "target_project_id": 1,
                }));
                number - 1
            }
            ("POST", ["issues", number, "labels"], true) => {
                let labels: Vec<_> = body["labels"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
                add_labels(&mut self.pulls[number.parse::<usize>().unwrap() - 1], &labels.join(","));
                return Response::of(&json!([]));
            }
            ("PUT", ["merge_requests", number, "merge"], false) => {
                let pull = &mut self.pulls[number.parse::<usize>().unwrap() - 1];
                assert!(
                    self.has_check && body["auto_merge"] == true && body["merge_when_pipeline_succeeds"] == true,
                    "it would merge at once"
                );
                if body["sha"] != pull["sha"] {
                    return Response::new(409, "");
                }
                pull["merge_at"] = body["sha"].clone();
                return Response::of(pull);
            }
            ("POST", ["merge_requests", number, "cancel_merge_when_pipeline_succeeds"], false) => {
                self.pulls[number.parse::<usize>().unwrap() - 1]["merge_at"] = Value::Null;
                return Response::new(201, "{}");
            }
            ("GET" | "PATCH", ["pulls", number], true) | ("GET" | "PUT", ["merge_requests", number], false) => {
                number.parse::<usize>().unwrap() - 1
            }
            _ => return Response::new(404, ""),
        };
        let pull = &mut self.pulls[index];
        for (key, value) in [("description", field("body", "description")), ("title", body["title"].clone())] {
            if !value.is_null() {
                pull[key] = value;
            }
        }
        add_labels(pull, body["add_labels"].as_str().unwrap_or_default());
        if field("state", "state_event") == if is_github { "closed" } else { "close" } {
            pull["state"] = "closed".into();
        }
        Response::of(&shown(pull))
    }
}

/// Labels are joined by commas.
fn add_labels(pull: &mut Value, labels: &str) {
    let all = pull["labels"].as_str().unwrap_or_default().split(',').chain(labels.split(','));
    let all: std::collections::BTreeSet<_> = all.filter(|label| !label.is_empty()).collect();
    pull["labels"] = Vec::from_iter(all).join(",").into();
}

/// One to a page.
fn list(pulls: impl Iterator<Item = Value>, request: &Request, is_github: bool) -> Response {
    let head =
        request.query("head").map(|head| head.split_once(':').unwrap().1.to_owned()).or(request.query("source_branch"));
    let fits = |pull: &Value| {
        pull["state"] == request.query("state").unwrap()
            && head.as_ref().is_none_or(|head| pull["head"]["ref"] == *head || pull["source_branch"] == *head)
    };
    let (all, page): (Vec<_>, usize) =
        (pulls.filter(fits).collect(), request.query("page").map_or(1, |page| page.parse().unwrap()));
    let response = Response::of(&all.iter().skip(page - 1).take(1).cloned().collect());
    let version = format!(
        "\"{}\"",
        hex::encode(<sha2::Sha256 as sha2::Digest>::digest([&response.body[..], &all.len().to_be_bytes()].concat()))
    );
    let next = format!(
        "<https://127.0.0.1:1/?{}&page={}>; rel=\"next\"",
        request.path.split(['?']).nth(1).unwrap().split("&page=").next().unwrap(),
        page + 1
    );
    match (all.len() > page, is_github) {
        _ if request.header("if-none-match") == version => Response::new(304, ""),
        (true, true) => response.with("link", &next),
        (true, false) => response.with("x-next-page", &(page + 1).to_string()),
        (false, _) => response,
    }
    .with("etag", &version)
}

/// `createCommitOnBranch`.
fn commit(repo: &Repo, input: &Value) -> Response {
    let branch = input["branch"]["branchName"].as_str().unwrap();
    if input["expectedHeadOid"] != repo.git(&["rev-parse", branch]) {
        return Response::of(
            &json!({"data": {"createCommitOnBranch": null}, "errors": [{"type": "STALE_DATA", "message": "Pull and try again."}]}),
        );
    }
    let text = |file: &Value| {
        String::from_utf8(base64::prelude::BASE64_STANDARD.decode(file["contents"].as_str().unwrap()).unwrap()).unwrap()
    };
    let files: Vec<_> = input["fileChanges"]["additions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|file| (file["path"].as_str().unwrap(), text(file)))
        .collect();
    let by = "author app[bot] <1+app[bot]@users.noreply.github.com> now\ncommitter GitHub <noreply@github.com> now";
    let files: Vec<_> = files.iter().map(|(path, text)| (*path, text.as_str())).collect();
    let id = repo.commit_as(by, input["message"]["headline"].as_str().unwrap(), branch, &files);
    Response::of(&json!({"data": {"createCommitOnBranch": {"commit": {"oid": id}}}}))
}

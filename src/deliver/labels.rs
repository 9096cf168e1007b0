//! Each label is set once on a pull request: one that failed is set later, and one that a person removed stays away.

use std::time::{Duration, Instant};

use super::proposal;
use crate::forge::{Api, Pull};
use crate::model::{Code, Problem};
use crate::net::IsWanted;
use crate::runtime::Cache;

const FIRST_WAIT: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_mins(30);

/// The labels that have been set once, and those of `wanted` that have not. If the body does not say, all have.
pub(super) fn set_and_missing(body: &str, wanted: &[String]) -> (Vec<String>, Vec<String>) {
    let set = proposal::labelled(body).unwrap_or_else(|| wanted.to_vec());
    let missing = wanted.iter().filter(|label| !set.contains(label)).cloned().collect();
    (set, missing)
}

#[derive(Clone)]
struct Refusal {
    problem: Problem,
    at: Instant,
    wait: Duration,
}

/// Remembers refusals, by a pull request's address and the labels, so that not every cycle spends a write on them.
pub(super) struct Labeller(Cache<(String, Vec<String>), Refusal>);

impl Default for Labeller {
    fn default() -> Self {
        Self(Cache::new(10_000))
    }
}

impl Labeller {
    pub(super) async fn add_missing(
        &self,
        api: &Api,
        pull: &Pull,
        wanted: &[String],
        is_wanted: IsWanted<'_>,
    ) -> Result<(), Problem> {
        let (_, missing) = set_and_missing(&pull.body, wanted);
        if missing.is_empty() || !is_wanted() {
            return Ok(());
        }
        let key = (pull.url.clone(), missing);
        let earlier = self.0.get(&key);
        if let Some(refusal) = earlier.as_ref().filter(|refusal| refusal.at.elapsed() < refusal.wait) {
            return Err(refusal.problem.clone());
        }
        let result = add(api, pull, &key.1, is_wanted).await;
        if let Err(problem) = &result
            && !problem.kind.is_temporary()
        {
            let wait = earlier.map_or(FIRST_WAIT, |refusal| (refusal.wait * 2).min(LONGEST_WAIT));
            self.0.insert(key, Refusal { problem: problem.clone(), at: Instant::now(), wait });
        }
        result
    }
}

async fn add(api: &Api, pull: &Pull, labels: &[String], is_wanted: IsWanted<'_>) -> Result<(), Problem> {
    let added = api.add_labels(pull, labels, is_wanted).await?;
    if !added.is_empty() {
        // A person or another run may have changed the text since it was listed.
        let body = api.read_body(pull, is_wanted).await?;
        let (set, new) = set_and_missing(&body, &added);
        if !new.is_empty() {
            api.write_body(pull, &proposal::with_labelled(&body, &[set, new].concat()), is_wanted).await?;
        }
    }
    match labels.iter().find(|label| !added.contains(label)) {
        Some(label) => Err(Code::PullRequest.problem(
            format!("the host did not set the label `{label}` on {}", pull.url),
            "create that label in the repository, or remove it from `pull-request-labels`",
        )),
        None => Ok(()),
    }
}

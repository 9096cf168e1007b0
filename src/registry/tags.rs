//! Every page of a repository's tags.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use http::{Method, StatusCode};
use url::Url;

use super::repository::Repository;
use super::requests::Expected;
use super::tag_page::{MAX_TAGS, Page};
use crate::model::{Digest, Problem, TagList};
use crate::net::Reply;

/// ECR refuses more.
const PAGE_SIZE: usize = 1000;
/// Page sizes that registries use by default. A page of just this length may be full though it has no `Link`.
const USUAL_SIZES: [usize; 3] = [50, 100, PAGE_SIZE];
const MAX_PAGES: usize = 5000;
/// Of all pages together.
const MAX_BYTES: usize = 256 << 20;
const MAX_TIME: Duration = Duration::from_mins(5);
const NO_SUCH_NAME: &[u8] = b"NAME_UNKNOWN";

#[derive(Clone, Copy, PartialEq)]
enum Step {
    First,
    Linked,
    /// No link led here: the page before only looked full.
    Probe,
}

impl Repository {
    pub(super) async fn tags(&self) -> Result<TagList, Problem> {
        let base = self.url("tags/list")?;
        let with_query = |query: Option<&str>| {
            let mut url = base.clone();
            url.set_query(query);
            url
        };
        let endless = |why: String| {
            self.problem(format!("its list of tags {why}"), "nothing is decided on part of a list; check the registry")
        };
        let past_limit = || {
            let (mebibytes, minutes) = (MAX_BYTES >> 20, MAX_TIME.as_secs() / 60);
            endless(format!(
                "is past the limit of {MAX_PAGES} pages, {MAX_TAGS} tags, {mebibytes} MiB or {minutes} minutes"
            ))
        };
        let mut tags = HashSet::new();
        let mut bytes = 0;
        let mut visited = HashSet::new();
        let started = Instant::now();
        // Some refuse a page size, and some links point at a path that does not answer: each has a second try.
        let mut url = with_query(Some(&format!("n={PAGE_SIZE}")));
        let mut fallback = Some(base.clone());
        let mut previous_size = None;
        let mut step = Step::First;
        let mut pushed = HashMap::new();
        loop {
            // A link can be long, so only its hash is kept.
            if !visited.insert(Digest::of(url.as_str().as_bytes())) {
                return Err(endless("leads in a circle".into()));
            }
            if visited.len() > MAX_PAGES || started.elapsed() > MAX_TIME {
                return Err(past_limit());
            }
            let Some((reply, page)) = self.page(&url, fallback.as_ref(), step).await? else {
                return Ok(TagList::new(tags, pushed));
            };
            let (size, last, known) = (page.size, page.last, tags.len());
            bytes += reply.body.len();
            tags.extend(page.tags);
            if size > MAX_TAGS || tags.len() > MAX_TAGS || bytes > MAX_BYTES {
                return Err(past_limit());
            }
            pushed.extend(page.pushed.into_iter().take(MAX_TAGS.saturating_sub(pushed.len())));
            let looks_full = USUAL_SIZES.contains(&size) || previous_size == Some(size);
            // One that ignores `last` starts again from its first page.
            if step == Step::Probe && tags.len() == known {
                return Ok(TagList::new(tags, pushed));
            }
            step = if reply.next_link().is_some() { Step::Linked } else { Step::Probe };
            (url, fallback) = match (reply.next_link(), last) {
                (Some(link), _) => {
                    let target = url.join(link).map_err(|_| endless("has a malformed link to its next page".into()))?;
                    let own = with_query(target.query());
                    // The token must not follow a link to another host.
                    if target.origin() == base.origin() && target != own { (target, Some(own)) } else { (own, None) }
                }
                (None, Some(last)) if looks_full && tags.len() > known => {
                    let mut probe = base.clone();
                    probe.query_pairs_mut().append_pair("n", &size.to_string()).append_pair("last", &last);
                    (probe, None)
                }
                (None, _) => return Ok(TagList::new(tags, pushed)),
            };
            previous_size = Some(size);
        }
    }

    /// `None` if there are no more: some say so of an empty repository with a 404, and some know no `last`.
    async fn page(&self, url: &Url, fallback: Option<&Url>, step: Step) -> Result<Option<(Reply, Page)>, Problem> {
        let mut reply = self.request(Method::GET, url, Expected::TAGS).await?;
        let first = step == Step::First;
        if step == Step::Probe && matches!(reply.status.as_u16(), 400 | 405 | 422) {
            return Ok(None);
        }
        if first
            && reply.status == StatusCode::NOT_FOUND
            && reply.body.windows(NO_SUCH_NAME.len()).any(|word| word == NO_SUCH_NAME)
        {
            return Ok(None);
        }
        let is_about_the_url = reply.status.is_client_error()
            && reply.status != StatusCode::TOO_MANY_REQUESTS
            && !(first && matches!(reply.status.as_u16(), 401 | 403));
        if is_about_the_url && let Some(fallback) = fallback {
            reply = self.request(Method::GET, fallback, Expected::TAGS).await?;
        }
        if reply.status != StatusCode::OK {
            return Err(self.refusal(if first { "the list of tags" } else { "a later page of tags" }, &reply));
        }
        let page = Page::parse(&reply.body).ok_or_else(|| {
            self.broken_answer(
                "its answer is not a list of tags",
                "check `api_url` in registries.conf, and any proxy on the way",
            )
        })?;
        Ok(Some((reply, page)))
    }
}

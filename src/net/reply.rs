//! One request and its whole answer, bounded in time and size.

use std::time::Duration;

use http::{HeaderMap, HeaderValue, StatusCode};
use reqwest::RequestBuilder;

use super::error::Error;
use super::large_answers::{LARGE_ANSWERS, MAX_MEBIBYTES, Share};

pub struct Reply {
    /// After redirects.
    pub url: url::Url,
    /// The request's `Authorization`, which the answer may repeat.
    pub sent: Option<HeaderValue>,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The target of `Link: <…>; rel="next"`.
    pub fn next_link(&self) -> Option<&str> {
        let links = self
            .headers
            .get_all("link")
            .iter()
            .filter_map(|value| value.to_str().ok())
            .flat_map(|text| text.split('<').skip(1));
        let mut links = links.filter_map(|link| link.split_once('>'));
        links
            .find(|(_, parameters)| !parameters.contains("rel") || parameters.contains("next"))
            .map(|(target, _)| target)
    }

    pub fn retry_after(&self) -> Option<Duration> {
        retry_after(&self.headers)
    }
}

/// The wait that `Retry-After` asks for, in seconds or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(http::header::RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    };
    text.parse().ok().map(Duration::from_secs).or_else(until_date)
}

pub async fn exchange(request: RequestBuilder, timeout: Duration, max_bytes: usize) -> Result<Reply, Error> {
    let (client, request) = request.timeout(timeout).build_split();
    let request = request?;
    let sent = request.headers().get(http::header::AUTHORIZATION).cloned();
    let mut response = client.execute(request).await?;
    let (mut body, mut share) = (Vec::new(), Share::of(&LARGE_ANSWERS));
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > max_bytes {
            return Err(Error::TooLarge(max_bytes));
        }
        // Argo CD's own list of Applications may be larger than all others together, and does not count.
        if max_bytes <= MAX_MEBIBYTES << 20 {
            share.grow_to(body.len() + chunk.len())?;
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Reply {
        url: response.url().clone(),
        sent,
        status: response.status(),
        headers: std::mem::take(response.headers_mut()),
        body,
    })
}

/// A host's own words, made fit for one line of a log.
pub fn one_line(words: &[u8]) -> String {
    const MAX_CHARACTERS: usize = 600;
    let text = String::from_utf8_lossy(words);
    let words = text
        .split(|character: char| character.is_whitespace() || character.is_control())
        .filter(|word| !word.is_empty());
    words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1).take(MAX_CHARACTERS).collect()
}

//! What an API says when it refuses: its reason, and how long to wait.

use std::time::Duration;

use http::StatusCode;
use jiff::Timestamp;
use serde_json::Value;

use crate::net::{Reply, one_line};

/// What GitHub asks for when it names no time.
const USUAL_PAUSE: Duration = Duration::from_mins(1);

/// How long the host asks us to wait, if that is why it refuses.
pub(super) fn pause_asked(reply: &Reply) -> Option<Duration> {
    let says_so = || String::from_utf8_lossy(&reply.body).to_lowercase().contains("rate limit");
    let named = reply.retry_after().or_else(|| until_reset(reply));
    match reply.status {
        StatusCode::TOO_MANY_REQUESTS => Some(named.unwrap_or(USUAL_PAUSE)),
        StatusCode::FORBIDDEN => named.or(says_so().then_some(USUAL_PAUSE)),
        StatusCode::SERVICE_UNAVAILABLE => reply.retry_after(),
        StatusCode::OK if is_graphql_limit(reply) => Some(named.unwrap_or(USUAL_PAUSE)),
        _ => None,
    }
}

/// The headers do not tell: the last request within a quota succeeds with none remaining.
fn is_graphql_limit(reply: &Reply) -> bool {
    if !reply.url.path().ends_with("/graphql") {
        return false;
    }
    let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let is_limit = |error: &Value| {
        let message = error["message"].as_str().unwrap_or_default().to_lowercase();
        matches!(error["type"].as_str(), Some("RATE_LIMITED" | "RATE_LIMIT"))
            || ["rate limit", "submitted too quickly"].iter().any(|words| message.contains(words))
    };
    answer["errors"].as_array().is_some_and(|errors| errors.iter().any(is_limit))
}

/// The time until a quota that is used up starts again.
fn until_reset(reply: &Reply) -> Option<Duration> {
    let header =
        |name: &str| reply.header(&format!("x-ratelimit-{name}")).or(reply.header(&format!("ratelimit-{name}")));
    if header("remaining") != Some("0") {
        return None;
    }
    let at = Timestamp::from_second(header("reset")?.parse().ok()?).ok()?;
    Some(Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default() + Duration::from_secs(1))
}

/// Empty unless the answer is an API's. Of a 401 only OAuth's fields are shown: the rest could repeat the credentials.
pub(super) fn reason(reply: &Reply) -> String {
    let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let mut parts = vec![&answer["error"], &answer["error_description"]];
    if reply.status != StatusCode::UNAUTHORIZED {
        let first = &answer["errors"][0];
        parts.extend([&answer["message"], first.get("message").unwrap_or(first)]);
    }
    let words: Vec<_> = parts.into_iter().filter(|part| !part.is_null()).map(Value::to_string).collect();
    one_line(words.join(" ").as_bytes())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn reply(path: &str, status: u16, headers: &[(&str, &str)], body: &Value) -> Reply {
        Reply {
            url: format!("https://git.example/api/{path}").parse().unwrap(),
            sent: None,
            status: status.try_into().unwrap(),
            headers: headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect(),
            body: body.to_string().into(),
        }
    }

    #[test]
    fn graphql_reports_its_limits_with_status_200() {
        let pause = |headers: &[(&str, &str)], body: Value| {
            pause_asked(&reply("graphql", 200, headers, &body)).map(|pause| pause.as_secs())
        };
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1")];
        assert_eq!(pause(&spent, json!({"errors": [{"type": "RATE_LIMITED"}]})), Some(1));
        assert_eq!(pause(&[("retry-after", "7")], json!({"errors": [{}, {"type": "RATE_LIMIT"}]})), Some(7));
        assert_eq!(pause(&[], json!({"errors": [{"message": "You have exceeded a secondary rate limit"}]})), Some(60));
        assert_eq!(pause(&spent, json!({"data": {"createCommitOnBranch": {}}})), None);
        assert_eq!(pause(&spent, json!({"errors": [{"type": "STALE_DATA"}]})), None);
    }

    #[test]
    fn each_hosts_reason_is_found() {
        for (status, body, wanted) in [
            (
                403,
                json!({"error": "insufficient_scope", "error_description": "more"}),
                r#""insufficient_scope" "more""#,
            ),
            (401, json!({"error": "invalid_token", "message": "Bearer x"}), r#""invalid_token""#),
            (409, json!({"message": ["exists"]}), r#"["exists"]"#),
            (422, json!({"message": "Failed", "errors": [{"message": "exists"}]}), r#""Failed" "exists""#),
            (404, json!({"errors": ["no such user"]}), r#""no such user""#),
            (404, json!("<html>"), ""),
        ] {
            assert_eq!(reason(&reply("pulls", status, &[], &body)), wanted);
        }
    }
}

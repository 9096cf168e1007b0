//! News in the form that each service takes. Text from elsewhere goes only where no markup is read.

use serde_json::{Value, json};

use super::news::{News, Topic};
use super::receiver::Service;
use crate::model::SubjectResult;

const MAX_LINES: usize = 30;
const MAX_LINE_CHARACTERS: usize = 400;
/// Of the lines together, as JSON. Slack has refused blocks of 13,000 characters, and Teams drops a card of 28 kB unseen.
const MAX_BYTES: usize = 10_000;

impl Topic {
    fn word(self) -> &'static str {
        match self {
            Self::RolledBack => "rolled back",
            Self::Failed => "failed",
            Self::Proposed => "proposed",
            Self::Updated => "updated",
            Self::Resumed => "resumed",
            Self::Recovered => "recovered",
        }
    }
}

/// It holds only numbers and words of our own.
fn headline(news: &[News<'_>]) -> String {
    let counts = news
        .chunk_by(|one, other| one.topic == other.topic)
        .map(|alike| format!("{} {}", alike.len(), alike[0].topic.word()));
    format!("tagwright: {}", counts.collect::<Vec<_>>().join(", "))
}

fn line(&News { topic, result }: &News<'_>) -> String {
    let SubjectResult { application, from, to, reason, .. } = result;
    let subject = match result.label() {
        Some(label) if result.is_chart() => format!("{application}, chart {label}"),
        Some(label) => format!("{application}, {label}"),
        None => application.to_string(),
    };
    let change = format!("{} → {}", from.short(), to.short());
    let detail = match topic {
        Topic::Updated => change,
        Topic::Proposed => format!("{change}, in {}", result.pull_request.as_deref().unwrap_or("a side branch")),
        Topic::RolledBack => format!("{change} ({})", reason.trim_start_matches("rolled back, ")),
        Topic::Failed => format!("{reason} ({})", result.code),
        Topic::Resumed | Topic::Recovered => format!("{} at {}", result.outcome, from.short()),
    };
    let whole = format!("{subject} {}: {detail}", topic.word());
    let mut text: String = whole.chars().filter(|letter| !letter.is_control()).take(MAX_LINE_CHARACTERS).collect();
    if whole.chars().count() > MAX_LINE_CHARACTERS {
        text.push('…');
    }
    text
}

/// As many as fit, and then a count of the others.
fn blocks(news: &[News<'_>], block: impl Fn(&str) -> Value) -> Vec<Value> {
    let mut bytes = 0;
    let fits = |block: &Value| {
        bytes += block.to_string().len();
        bytes <= MAX_BYTES
    };
    let mut blocks: Vec<_> = news.iter().take(MAX_LINES).map(|news| block(&line(news))).take_while(fits).collect();
    if blocks.len() < news.len() {
        blocks.push(block(&format!("and {} more", news.len() - blocks.len())));
    }
    blocks
}

fn slack(news: &[News<'_>]) -> Value {
    let section = |text: &str| {
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        json!({"type": "section", "text": {"type": "plain_text", "text": text, "emoji": false}})
    };
    let head = json!({"type": "section", "text": {"type": "mrkdwn", "text": format!("*{}*", headline(news)), "verbatim": true}});
    json!({"text": headline(news), "blocks": ([vec![head], blocks(news, section)].concat())})
}

fn teams(news: &[News<'_>]) -> Value {
    let paragraph = |text: &str| json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]});
    let head = json!({"type": "TextBlock", "text": headline(news), "weight": "Bolder", "wrap": true});
    let card = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": ([vec![head], blocks(news, paragraph)].concat()),
    });
    json!({"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}]})
}

/// Only a dry run has diffs in its results, and that sends nothing.
pub(super) fn body(service: Service, news: &[News<'_>]) -> serde_json::Result<Vec<u8>> {
    #[derive(serde::Serialize)]
    struct Json<'a> {
        results: Vec<&'a SubjectResult>,
    }
    match service {
        Service::Slack => serde_json::to_vec(&slack(news)),
        Service::Teams => serde_json::to_vec(&teams(news)),
        Service::Json => serde_json::to_vec(&Json { results: news.iter().map(|news| news.result).collect() }),
    }
}

#[cfg(test)]
#[test]
fn a_long_list_is_cut_to_the_limits_with_a_count() {
    use crate::model::{AppId, Code};
    for reason in ["short".to_owned(), "<&>".repeat(500), "語\"".repeat(500)] {
        let id = AppId { namespace: "argocd".into(), name: "shop".into() };
        let result = SubjectResult::failed(id, &Code::Git.problem(reason, "mend it"));
        let news: Vec<_> = (0..5000).map(|_| News { topic: Topic::Failed, result: &result }).collect();
        let (slack, teams) = (slack(&news), teams(&news));
        for (message, blocks) in [(&slack, &slack["blocks"]), (&teams, &teams["attachments"][0]["content"]["body"])] {
            let (text, count) = (message.to_string(), blocks.as_array().unwrap().len());
            assert!(text.len() < 11_000 && (3..50).contains(&count), "{} bytes, {count} blocks", text.len());
            assert!(text.contains("5000 failed") && text.contains(&format!("and {} more", 5000 - (count - 2))));
        }
        assert!(
            slack["blocks"]
                .as_array()
                .unwrap()
                .iter()
                .all(|block| block["text"]["text"].as_str().unwrap().len() < 3000)
        );
    }
}

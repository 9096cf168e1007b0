//! A pull request, whatever its host.

use serde_json::Value;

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

/// Where a host's JSON has each field, as JSON pointers.
pub(super) struct PullFields {
    pub number: &'static str,
    pub url: &'static str,
    pub base: &'static str,
    /// The first that is there counts.
    pub head: &'static [&'static str],
    pub head_commit: &'static str,
    pub body: &'static str,
    pub head_repository: &'static str,
    pub base_repository: &'static str,
}

impl PullFields {
    /// `None` for one from a fork, where anyone can name a branch as we do.
    pub(super) fn read(&self, json: &Value) -> Option<Pull> {
        if json.pointer(self.head_repository) != json.pointer(self.base_repository) {
            return None;
        }
        let text = |pointer: &str| json.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        Some(Pull {
            number: json.pointer(self.number)?.as_u64()?,
            url: text(self.url).unwrap_or_default(),
            base: text(self.base)?,
            head: self.head.iter().find_map(|pointer| text(pointer))?,
            head_commit: text(self.head_commit),
            body: text(self.body).unwrap_or_default(),
            is_merged: json["state"] == "merged" || json["merged"] == true || json["merged_at"].is_string(),
        })
    }
}

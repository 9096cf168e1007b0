//! What a tag is ranked by, under the strategies that go by its text.

use std::fmt;

use super::SemVer;
use crate::model::{Invalid, Pattern};

/// Greater is better. Only keys of one kind are ever compared.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    SemVer(SemVer),
    Numeric(Vec<Run>),
    Text(String),
    /// The numbers, and the suffix.
    Form(Vec<u64>, Vec<Run>),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Run {
    /// Its length and digits, less leading zeros, so that no number is too large.
    Number(usize, String),
    Text(String),
}

impl Run {
    /// The runs of digits in `text`, and those of other characters.
    pub(super) fn all_in(text: &str) -> impl Iterator<Item = Self> {
        let run = |bytes: &[u8]| {
            let text = String::from_utf8_lossy(bytes);
            let digits = text.starts_with(|first: char| first.is_ascii_digit()).then(|| text.trim_start_matches('0'));
            digits.map_or_else(|| Self::Text(text.to_string()), |digits| Self::Number(digits.len(), digits.to_owned()))
        };
        text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(run)
    }
}

impl Key {
    /// `None` for a text with no digit: `latest` would otherwise outrank `build-100`.
    pub(super) fn numeric(text: &str) -> Option<Self> {
        text.contains(|letter: char| letter.is_ascii_digit()).then(|| Self::Numeric(Run::all_in(text).collect()))
    }
}

/// The part of a tag to order by: a template over the groups of `allow-tags`.
#[derive(Debug, Clone)]
pub struct Extract {
    pattern: Pattern,
    template: String,
    /// For each `$`, the groups that it names, and the text that follows it.
    parts: Vec<(Vec<usize>, String)>,
}

impl Extract {
    pub fn new(pattern: &Pattern, template: &str) -> Result<Self, Invalid> {
        let mut parts = Vec::new();
        for rest in template.split('$').skip(1) {
            let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
            let (name, after) = match rest.strip_prefix('{') {
                Some(braced) => braced.split_once('}').unwrap_or((rest, "")),
                None => rest.split_at(rest.bytes().take_while(is_plain).count()),
            };
            let groups = pattern.groups_called(name);
            // With nothing in its place, every tag would tie.
            if groups.is_empty() {
                let cause = format!("names the group `{}`, which `{pattern}` does not have", name.escape_debug());
                return Err(Invalid::new(template, cause));
            }
            parts.push((groups, after.to_owned()));
        }
        if parts.is_empty() {
            return Err(Invalid::new(template, "names no group, as `$1` or `${version}` would"));
        }
        Ok(Self { pattern: pattern.clone(), template: template.to_owned(), parts })
    }

    /// Of groups with one name, the first that has matched counts.
    pub(super) fn from(&self, tag: &str) -> Option<String> {
        let captures = self.pattern.captures(tag)?;
        let mut text = self.template.split('$').next()?.to_owned();
        for (groups, after) in &self.parts {
            text.extend(groups.iter().find_map(|&number| captures.get(number)).map(|group| group.as_str()));
            text += after;
        }
        (!text.is_empty()).then_some(text)
    }
}

impl fmt::Display for Extract {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.template)
    }
}

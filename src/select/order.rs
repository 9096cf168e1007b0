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
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Run {
    /// Its length and digits, less leading zeros, so that no number is too large.
    Number(usize, String),
    Text(String),
}

impl Key {
    /// `None` for a text with no digit: `latest` would otherwise outrank `build-100`.
    pub(super) fn numeric(text: &str) -> Option<Self> {
        let run = |bytes: &[u8]| {
            let text = String::from_utf8_lossy(bytes);
            let digits = text.starts_with(|first: char| first.is_ascii_digit()).then(|| text.trim_start_matches('0'));
            digits.map_or_else(|| Run::Text(text.to_string()), |digits| Run::Number(digits.len(), digits.to_owned()))
        };
        let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(run);
        text.contains(|letter: char| letter.is_ascii_digit()).then(|| Self::Numeric(runs.collect()))
    }
}

/// The part of a tag to order by: a template over the groups of `allow-tags`.
#[derive(Debug, Clone)]
pub struct Extract {
    pattern: Pattern,
    template: String,
}

impl Extract {
    pub fn new(pattern: &Pattern, template: &str) -> Result<Self, Invalid> {
        let mut used = false;
        for rest in template.split('$').skip(1) {
            let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
            let name = match rest.strip_prefix('{') {
                Some(braced) => braced.split_once('}').map(|(name, _)| name),
                None => rest.split(|letter| !is_plain(letter)).next(),
            };
            // The library would put nothing in the place of such a name, and every tag would tie.
            if !name.is_some_and(|name| pattern.has_group(name)) {
                let name = name.unwrap_or(rest).escape_debug();
                return Err(Invalid::new(
                    template,
                    format!("names the group `{name}`, which `{pattern}` does not have"),
                ));
            }
            used = true;
        }
        let extract = Self { pattern: pattern.clone(), template: template.to_owned() };
        if used { Ok(extract) } else { Err(Invalid::new(template, "names no group, as `$1` or `${version}` would")) }
    }

    pub(super) fn from(&self, tag: &str) -> Option<String> {
        self.pattern.expand(tag, &self.template).filter(|part| !part.is_empty())
    }
}

impl fmt::Display for Extract {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.template)
    }
}

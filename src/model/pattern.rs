//! Regular expressions, and globs with the rules of Go's `filepath.Match`.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;
use regex::{Regex, RegexBuilder};

use super::Invalid;

/// Bytes that one compiled expression may take.
const MAX_COMPILED: usize = 2 << 20;

/// A fleet repeats a few patterns thousands of times, so each is compiled once.
static COMPILED: LazyLock<Cache<String, Arc<Regex>>> = LazyLock::new(|| Cache::new(512));

/// An unanchored regular expression.
#[derive(Debug, Clone)]
pub struct Pattern(Arc<Regex>);

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// By its number or its name.
    pub fn has_group(&self, name: &str) -> bool {
        name.parse().is_ok_and(|number: usize| number < self.0.captures_len())
            || self.0.capture_names().any(|own| own == Some(name))
    }

    /// `template`, with the groups of the first match in `text` put in.
    pub fn expand(&self, text: &str, template: &str) -> Option<String> {
        let mut expanded = String::new();
        self.0.captures(text)?.expand(template, &mut expanded);
        Some(expanded)
    }
}

impl FromStr for Pattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let compile = || RegexBuilder::new(text).size_limit(MAX_COMPILED).build().map(Arc::new);
        COMPILED.get_or_insert_with(text, compile).map(Self).map_err(|error| {
            let message = error.to_string();
            let gist = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Invalid::new(text, format!("is not a regular expression ({gist})"))
        })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str())
    }
}

/// `*`, `?`, `[a-z]`, `[^a]` and `\` over a whole string. Braces are plain text, and `*` stops at `/`.
#[derive(Debug, Clone)]
pub struct Glob {
    text: String,
    pattern: Pattern,
}

impl Glob {
    pub fn matches(&self, text: &str) -> bool {
        self.pattern.matches(text)
    }
}

fn literal(character: char) -> String {
    regex::escape(character.encode_utf8(&mut [0; 4]))
}

/// The regular expression for a glob, or `None` where Go reports a bad pattern.
fn translate(glob: &str) -> Option<String> {
    let (mut out, mut rest) = (String::from("^"), glob.chars().peekable());
    while let Some(character) = rest.next() {
        match character {
            '*' => out.push_str("[^/]*"),
            '?' => out.push_str("[^/]"),
            '\\' => out.push_str(&literal(rest.next()?)),
            '[' => {
                out.push('[');
                out.extend(rest.next_if_eq(&'^'));
                let mut closing = false;
                while !closing {
                    out.push_str(&class_member(&mut rest)?);
                    if rest.next_if_eq(&'-').is_some() {
                        out.push('-');
                        out.push_str(&class_member(&mut rest)?);
                    }
                    closing = rest.next_if_eq(&']').is_some();
                }
                out.push(']');
            }
            other => out.push_str(&literal(other)),
        }
    }
    Some(out + "$")
}

fn class_member(rest: &mut impl Iterator<Item = char>) -> Option<String> {
    match rest.next()? {
        '-' | ']' => None,
        '\\' => rest.next().map(literal),
        other => Some(literal(other)),
    }
}

impl FromStr for Glob {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let pattern = translate(text).and_then(|expression| expression.parse().ok());
        let invalid = || Invalid::new(text, "is not a glob (a `[…]` is unclosed or empty, or a `\\` ends it)");
        Ok(Self { text: text.to_owned(), pattern: pattern.ok_or_else(invalid)? })
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

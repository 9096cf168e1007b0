//! Regular expressions with the rules of Go's `regexp`, and globs with those of its `filepath.Match`.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;
use regex::{Captures, Regex, RegexBuilder};

use super::Invalid;
use super::go_regexp::{self, Alphabet, Translation};

/// Bytes of one expression.
const MAX_LENGTH: usize = 64 << 10;
/// Bytes that one compiled expression may take.
const MAX_COMPILED: usize = 2 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Syntax {
    Go(Alphabet),
    /// The `regex` crate's own.
    Rust,
}

#[derive(Debug)]
struct Compiled {
    /// As it was given.
    text: Box<str>,
    regex: Regex,
    /// Each name, and the number of its group.
    names: Vec<(String, usize)>,
}

/// A fleet repeats a few patterns thousands of times, so each is compiled once.
static COMPILED: LazyLock<Cache<(Syntax, String), Arc<Compiled>>> = LazyLock::new(|| Cache::new(512));

fn build(expression: &str) -> Result<Regex, String> {
    RegexBuilder::new(expression).size_limit(MAX_COMPILED).build().map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => format!("it would compile to more than {} MiB", MAX_COMPILED >> 20),
        other => other.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned(),
    })
}

fn compile(text: &str, syntax: Syntax) -> Result<Compiled, String> {
    if text.len() > MAX_LENGTH {
        return Err(format!("it is longer than {} KiB", MAX_LENGTH >> 10));
    }
    let Syntax::Go(alphabet) = syntax else {
        let regex = build(text)?;
        let names = regex.capture_names().enumerate().filter_map(|(number, name)| Some((name?.to_owned(), number)));
        return Ok(Compiled { text: text.into(), names: names.collect(), regex });
    };
    match go_regexp::translate(text, alphabet) {
        Ok(Translation { expression, names }) => Ok(Compiled { text: text.into(), regex: build(&expression)?, names }),
        // What means nothing to Go may mean something to the crate, such as `(?x)`.
        Err(why) => compile(text, Syntax::Rust).map_err(|_| why),
    }
}

/// An unanchored regular expression.
#[derive(Debug, Clone)]
pub struct Pattern(Arc<Compiled>);

impl Pattern {
    fn new(text: &str, syntax: Syntax) -> Result<Self, Invalid> {
        let compiled = COMPILED.get_or_insert_with(&(syntax, text.to_owned()), || compile(text, syntax).map(Arc::new));
        compiled.map(Self).map_err(|why| Invalid::new(text, format!("is not a regular expression ({why})")))
    }

    /// For texts that are all ASCII, as tags are.
    pub fn for_tags(text: &str) -> Result<Self, Invalid> {
        Self::new(text, Syntax::Go(Alphabet::Ascii))
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.regex.is_match(text)
    }

    /// The numbers of the groups that have this number or name.
    pub fn groups_called(&self, name: &str) -> Vec<usize> {
        match name.parse() {
            Ok(number) if number < self.0.regex.captures_len() => vec![number],
            _ => self.0.names.iter().filter(|(own, _)| own == name).map(|&(_, number)| number).collect(),
        }
    }

    /// The groups of the first match, by their numbers.
    pub fn captures<'a>(&self, text: &'a str) -> Option<Captures<'a>> {
        self.0.regex.captures(text)
    }
}

impl FromStr for Pattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::new(text, Syntax::Go(Alphabet::Unicode))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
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
        let pattern = translate(text).and_then(|expression| Pattern::new(&expression, Syntax::Rust).ok());
        let invalid = || Invalid::new(text, "is not a glob (a `[…]` is unclosed or empty, or a `\\` ends it)");
        Ok(Self { text: text.to_owned(), pattern: pattern.ok_or_else(invalid)? })
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

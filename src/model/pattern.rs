//! Regular expressions with the rules of Go's `regexp`, and globs with those of its `filepath.Match`.

use std::collections::hash_map::{Entry, HashMap};
use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use regex::{Captures, Regex, RegexBuilder};

use super::Invalid;
use super::go_regexp::{self, Alphabet, Translation};

/// Bytes of one expression.
const MAX_LENGTH: usize = 64 << 10;
/// Bytes that one compiled expression may take.
const MAX_COMPILED: usize = 2 << 20;
/// What an ordinary one stays below.
const USUAL_COMPILED: usize = 32 << 10;
/// In one expression.
const MAX_WIDE_CLASSES: usize = 64;
/// The time that such a class takes, counted as memory.
const WIDE_CLASS_COST: usize = 512 << 10;
/// Of all expressions and globs of one Application.
const MAX_TOTAL_COST: usize = 64 << 20;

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
    cost: usize,
}

type Key = (Syntax, String);
type Outcome = Result<Arc<Compiled>, String>;

fn cost(outcome: &Outcome) -> usize {
    outcome.as_ref().map_or(MAX_COMPILED, |compiled| compiled.cost)
}

#[derive(Clone)]
struct ByCost;

impl Weighter<Key, Outcome> for ByCost {
    fn weight(&self, _: &Key, outcome: &Outcome) -> u64 {
        outcome.as_ref().map_or(MAX_LENGTH, |compiled| compiled.cost.min(MAX_COMPILED)) as u64
    }
}

/// A fleet repeats a few patterns thousands of times, so each is compiled once, or refused once.
static COMPILED: LazyLock<Cache<Key, Outcome, ByCost>> = LazyLock::new(|| Cache::with_weighter(32, 32 << 20, ByCost));

/// With the most that it can have compiled to. The crate does not tell the size.
fn build(expression: &str) -> Result<(Regex, usize), String> {
    let within = |size| RegexBuilder::new(expression).size_limit(size).build().map(|regex| (regex, size));
    let built = match within(USUAL_COMPILED) {
        Err(regex::Error::CompiledTooBig(_)) => within(MAX_COMPILED),
        built => built,
    };
    built.map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => format!("it would compile to more than {} MiB", MAX_COMPILED >> 20),
        other => other.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned(),
    })
}

/// At least as many as the classes that may span much of Unicode. Each takes milliseconds where case is ignored.
fn wide_classes(text: &str) -> usize {
    let count = |parts: &[&str]| parts.iter().map(|part| text.matches(part).count()).sum::<usize>();
    let sets_any_case = |flags: &str| flags.chars().take_while(char::is_ascii_alphabetic).any(|flag| flag == 'i');
    let named = count(&[r"\p", r"\P"]);
    if !text.split("(?").skip(1).any(sets_any_case) {
        return named;
    }
    let ends_of_ranges = text.split('-').skip(1).filter(|end| end.starts_with(|first: char| !first.is_ascii()));
    named + count(&[r"\W", r"\D", r"\S", "[:^", r"-\x{", r"-\u", r"-\U"]) + ends_of_ranges.count()
}

fn compile(text: &str, syntax: Syntax) -> Result<Compiled, String> {
    if text.len() > MAX_LENGTH {
        return Err(format!("it is longer than {} KiB", MAX_LENGTH >> 10));
    }
    let classes = wide_classes(text);
    if classes > MAX_WIDE_CLASSES {
        return Err(format!("it has more than {MAX_WIDE_CLASSES} Unicode classes"));
    }
    let compiled =
        |regex, size, names| Compiled { text: text.into(), regex, names, cost: size + classes * WIDE_CLASS_COST };
    let Syntax::Go(alphabet) = syntax else {
        let (regex, size) = build(text)?;
        let names = regex.capture_names().enumerate().filter_map(|(number, name)| Some((name?.to_owned(), number)));
        let names = names.collect();
        return Ok(compiled(regex, size, names));
    };
    match go_regexp::translate(text, alphabet) {
        Ok(Translation { expression, names }) => build(&expression).map(|(regex, size)| compiled(regex, size, names)),
        // What means nothing to Go may mean something to the crate, such as `(?x)`.
        Err(why) => compile(text, Syntax::Rust).map_err(|_| why),
    }
}

/// Bounds the memory and time that the expressions and globs of one Application take together.
#[derive(Default)]
pub struct PatternBudget {
    /// One that is given again is the same in memory too.
    known: HashMap<Key, Outcome>,
    spent: usize,
}

impl PatternBudget {
    fn pattern(&mut self, text: &str, syntax: Syntax) -> Result<Pattern, Refusal> {
        let key = (syntax, text.to_owned());
        let outcome = match self.known.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(_) if self.spent >= MAX_TOTAL_COST => return Err(Refusal::PastBudget),
            Entry::Vacant(new) => {
                let compile = || Ok::<_, Infallible>(compile(text, syntax).map(Arc::new));
                let Ok(outcome) = COMPILED.get_or_insert_with(new.key(), compile);
                self.spent += cost(&outcome);
                new.insert(outcome)
            }
        };
        outcome.clone().map(Pattern).map_err(Refusal::Invalid)
    }

    fn expression(&mut self, text: &str, alphabet: Alphabet) -> Result<Pattern, Invalid> {
        self.pattern(text, Syntax::Go(alphabet)).map_err(|refusal| match refusal {
            Refusal::Invalid(why) => Invalid::new(text, format!("is not a regular expression ({why})")),
            Refusal::PastBudget => past_budget(text),
        })
    }

    /// For texts that are all ASCII, as tags are.
    pub fn expression_for_tags(&mut self, text: &str) -> Result<Pattern, Invalid> {
        self.expression(text, Alphabet::Ascii)
    }

    pub fn glob(&mut self, text: &str) -> Result<Glob, Invalid> {
        let malformed = || Invalid::new(text, "is not a glob (a `[…]` is unclosed or empty, or a `\\` ends it)");
        match self.pattern(&translate(text).ok_or_else(malformed)?, Syntax::Rust) {
            Ok(pattern) => Ok(Glob { text: text.to_owned(), pattern }),
            Err(Refusal::Invalid(why)) => Err(Invalid::new(text, format!("is not a glob ({why})"))),
            Err(Refusal::PastBudget) => Err(past_budget(text)),
        }
    }
}

enum Refusal {
    Invalid(String),
    PastBudget,
}

fn past_budget(text: &str) -> Invalid {
    Invalid::new(text, format!("is past the limit of {} MiB for all filters of one Application", MAX_TOTAL_COST >> 20))
}

/// An unanchored regular expression.
#[derive(Debug, Clone)]
pub struct Pattern(Arc<Compiled>);

impl Pattern {
    #[cfg(test)]
    pub fn for_tags(text: &str) -> Result<Self, Invalid> {
        PatternBudget::default().expression_for_tags(text)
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
        PatternBudget::default().expression(text, Alphabet::Unicode)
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
        PatternBudget::default().glob(text)
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
#[test]
fn the_cost_of_expressions_is_bounded_for_each_and_for_all() {
    let refusal =
        |budget: &mut PatternBudget, text: &str| budget.expression_for_tags(text).err().map(|why| why.to_string());
    for class in [r"(?i:\pL)", r"(?i)[\x00-\x{10FFFF}]", "(?i)[a-\u{10ffff}]", r"(?si)[\S]"] {
        let why = refusal(&mut PatternBudget::default(), &class.repeat(MAX_WIDE_CLASSES + 1));
        assert!(why.unwrap().contains("Unicode classes"), "{class}");
    }
    let (mut budget, large) = (PatternBudget::default(), |number| format!("(a{{100}}){{10}}b{{1000}}{number}"));
    let first_refused = (0..100).find(|&number| refusal(&mut budget, &large(number)).is_some());
    assert_eq!(first_refused, Some(MAX_TOTAL_COST / MAX_COMPILED));
    assert!(budget.glob("v*").unwrap_err().to_string().contains("limit"));
    assert_eq!(refusal(&mut budget, &large(0)), None);
}

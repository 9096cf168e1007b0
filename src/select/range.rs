//! Version ranges in the dialect that Helm and Argo CD users write.
//!
//! The `semver` crate's own ranges differ silently (a bare `1.2` is a caret there, and `1.2.x`
//! here), so only its pre-release order is used.

use std::fmt;
use std::str::FromStr;

use super::semver::{self, SemVer};
use crate::model::Invalid;

/// Alternatives joined by `||`, each a set of terms that must all hold.
#[derive(Debug, Clone)]
pub struct Range {
    text: String,
    alternatives: Vec<Vec<Term>>,
}

#[derive(Debug, Clone)]
struct Term {
    operator: Operator,
    /// Parts that are missing or wildcards are zero.
    bound: SemVer,
    /// How many leading numbers were given: 2 for `1.2` and `1.2.x`, 0 for `*`.
    given: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come first, so that `>=` is not read as `>`.
const OPERATORS: [(&str, Operator); 11] = [
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("!=", Operator::NotEqual),
    ("~>", Operator::Tilde),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Equal),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

impl Range {
    pub fn allows(&self, version: &SemVer) -> bool {
        self.alternatives.iter().any(|terms| {
            let eligible = !version.is_prerelease() || terms.iter().any(|term| term.bound.is_prerelease());
            eligible && terms.iter().all(|term| term.holds(version))
        })
    }
}

impl Term {
    fn parse(operator: Operator, text: &str) -> Option<Self> {
        let (parts, pre) = semver::split(text)?;
        let wild = |part: &str| matches!(part, "x" | "X" | "*");
        let given = parts.iter().take_while(|part| !wild(part)).count();
        let mut numbers = [0; 3];
        for (index, (value, part)) in numbers.iter_mut().zip(&parts).enumerate() {
            let number = if wild(part) { 0 } else { semver::number(part)? };
            *value = if index < given { number } else { 0 };
        }
        Some(Self { operator, bound: SemVer::new(numbers, pre), given })
    }

    fn holds(&self, version: &SemVer) -> bool {
        let (bound, given) = (&self.bound, self.given);
        let leading = |count: usize| version.numbers[..count].cmp(&bound.numbers[..count]);
        let within = |count: usize| version >= bound && leading(count).is_eq();
        let partial = matches!(given, 1 | 2);
        match self.operator {
            Operator::Equal if given == 3 => version == bound,
            Operator::Equal => within(given),
            Operator::NotEqual if given == 2 => leading(2).is_ne() || version.pre != bound.pre,
            Operator::NotEqual if given == 1 => leading(1).is_ne(),
            Operator::NotEqual => version != bound,
            Operator::Above if partial => leading(given).is_gt(),
            Operator::Above => version > bound,
            Operator::AtLeast => version >= bound,
            Operator::Below => version < bound,
            Operator::AtMost if given == 3 => version <= bound,
            Operator::AtMost => leading(if given == 1 { 1 } else { 2 }).is_le(),
            Operator::Tilde if !partial && bound.numbers == [0; 3] => version >= bound,
            Operator::Tilde => within(given.min(2)),
            Operator::Caret => {
                let first_set = bound.numbers.iter().position(|&number| number > 0);
                within(first_set.map_or(if partial { given } else { 3 }, |index| index + 1))
            }
        }
    }
}

/// Reads terms separated by spaces or a comma; `a - b` is `>=a <=b`.
fn terms(text: &str) -> Option<Vec<Term>> {
    let mut terms: Vec<Term> = Vec::new();
    for piece in text.split(',') {
        let (mut words, before) = (piece.split_whitespace(), terms.len());
        while let Some(word) = words.next() {
            if word == "-" {
                terms.last_mut().filter(|low| low.operator == Operator::Equal)?.operator = Operator::AtLeast;
                terms.push(Term::parse(Operator::AtMost, words.next()?)?);
                continue;
            }
            let spelled = OPERATORS.iter().find_map(|(sign, operator)| Some((*operator, word.strip_prefix(sign)?)));
            let (operator, rest) = spelled.unwrap_or((Operator::Equal, word));
            terms.push(Term::parse(operator, if rest.is_empty() { words.next()? } else { rest })?);
        }
        if terms.len() == before {
            return None;
        }
    }
    Some(terms)
}

impl FromStr for Range {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let alternatives = text.split("||").map(terms).collect::<Option<_>>();
        let invalid = || Invalid::new(text, "is not a version range (such as `1.x`, `~1.2` or `>=1.0 <2`)");
        Ok(Self { text: text.trim().to_owned(), alternatives: alternatives.ok_or_else(invalid)? })
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

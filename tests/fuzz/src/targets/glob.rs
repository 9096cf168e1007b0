//! An input is a line with a glob, and then a text. A plain matcher here says what Go's `filepath.Match` would.

use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::Chars;

use crate::model::{Glob, PatternBudget};
use crate::select::Ignore;

/// A longer glob may be past a limit.
const SURELY_ALLOWED_BYTES: usize = 256;

enum Part {
    Star,
    /// One character, which is in one of the ranges or, if negated, in none.
    One {
        ranges: Vec<RangeInclusive<char>>,
        is_negated: bool,
    },
}

pub fn check(input: &str) {
    let [pattern, text] = crate::fields(input);
    if let Ok(ignore) = Ignore::new(pattern, &mut PatternBudget::default()) {
        ignore.impossible_character();
    }
    match (pattern.parse::<Glob>(), parts(pattern)) {
        (Ok(glob), Some(parts)) => {
            assert_eq!(glob.matches(text), matches(&parts, text));
            assert_eq!(glob.to_string(), pattern);
        }
        (Ok(_), None) => panic!("a malformed glob is accepted"),
        (Err(error), Some(parts)) => {
            // To Go, `[z-a]` matches nothing. It is surely a mistake, so it may be refused.
            let runs_backwards =
                |part: &Part| matches!(part, Part::One { ranges, .. } if ranges.iter().any(RangeInclusive::is_empty));
            assert!(pattern.len() > SURELY_ALLOWED_BYTES || parts.iter().any(runs_backwards), "{error}");
        }
        (Err(_), None) => {}
    }
}

fn parts(pattern: &str) -> Option<Vec<Part>> {
    let (mut parts, mut rest) = (Vec::new(), pattern.chars().peekable());
    let one = |character, is_negated| Part::One { ranges: vec![character..=character], is_negated };
    while let Some(character) = rest.next() {
        parts.push(match character {
            '*' => Part::Star,
            '?' => one('/', true),
            '\\' => one(rest.next()?, false),
            '[' => set(&mut rest)?,
            other => one(other, false),
        });
    }
    Some(parts)
}

fn set(rest: &mut Peekable<Chars<'_>>) -> Option<Part> {
    let member = |rest: &mut Peekable<Chars<'_>>| {
        let character = rest.next_if(|next| !"-]".contains(*next))?;
        if character == '\\' { rest.next() } else { Some(character) }
    };
    let (is_negated, mut ranges) = (rest.next_if_eq(&'^').is_some(), Vec::new());
    while ranges.is_empty() || rest.next_if_eq(&']').is_none() {
        let low = member(rest)?;
        ranges.push(low..=if rest.next_if_eq(&'-').is_some() { member(rest)? } else { low });
    }
    Some(Part::One { ranges, is_negated })
}

fn matches(parts: &[Part], text: &str) -> bool {
    // For each length, whether the parts so far match that much of the text.
    let mut reached: Vec<bool> = (0..=text.chars().count()).map(|length| length == 0).collect();
    for part in parts {
        let mut next = vec![matches!(part, Part::Star) && reached[0]];
        for (at, character) in text.chars().enumerate() {
            next.push(match part {
                Part::Star => reached[at + 1] || (next[at] && character != '/'),
                Part::One { ranges, is_negated } => {
                    reached[at] && ranges.iter().any(|range| range.contains(&character)) != *is_negated
                }
            });
        }
        reached = next;
    }
    reached[reached.len() - 1]
}

//! One item of `ignore-tags`.

use std::fmt;

use crate::model::{Glob, Invalid, Pattern, PatternBudget, Tag};

/// What follows `regexp:`, in any case.
pub fn expression_in(filter: &str) -> Option<&str> {
    let (keyword, expression) = filter.split_once(':')?;
    keyword.eq_ignore_ascii_case("regexp").then_some(expression)
}

#[derive(Debug, Clone)]
pub enum Ignore {
    Glob(Glob),
    Expression(Pattern),
}

impl Ignore {
    pub fn new(text: &str, budget: &mut PatternBudget) -> Result<Self, Invalid> {
        match expression_in(text).map(str::trim) {
            Some("") => Err(Invalid::new(text, "has no expression")),
            Some(expression) => budget.expression_for_tags(expression).map(Self::Expression),
            None => budget.glob(text).map(Self::Glob),
        }
    }

    pub(super) fn matches(&self, tag: &Tag) -> bool {
        match self {
            Self::Glob(glob) => glob.matches(tag.as_str()),
            Self::Expression(pattern) => pattern.matches(tag.as_str()),
        }
    }

    /// A character that a glob asks for and that no tag holds. Such a glob was most likely meant as an expression.
    pub fn impossible_character(&self) -> Option<char> {
        let Self::Glob(glob) = self else { return None };
        let mut in_set = false;
        for character in glob.to_string().chars() {
            match character {
                '[' => in_set = true,
                ']' if in_set => in_set = false,
                _ if in_set || character.is_ascii_alphanumeric() || r"_.-*?\".contains(character) => {}
                _ => return Some(character),
            }
        }
        None
    }
}

#[cfg(test)]
impl std::str::FromStr for Ignore {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::new(text, &mut PatternBudget::default())
    }
}

impl fmt::Display for Ignore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Glob(glob) => glob.fmt(f),
            Self::Expression(pattern) => write!(f, "regexp:{pattern}"),
        }
    }
}

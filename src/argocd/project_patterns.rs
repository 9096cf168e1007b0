//! The globs and regular expressions of an AppProject.

use std::sync::{Arc, LazyLock};

use fancy_regex::{Regex, RegexBuilder, RuntimeError};
use quick_cache::sync::Cache;

use crate::model::Pattern;

const MAX_EXPRESSION_BYTES: usize = 4 << 10;
/// For each part of an expression that has no lookaround.
const MAX_COMPILED_BYTES: usize = 2 << 20;
const MAX_INSTRUCTIONS: usize = 1_000;
const MAX_BACKTRACKS: usize = 100_000;

/// Argo CD's globs: a lone `*` is everything; otherwise `*` stops at `/` and `**` does not.
pub(super) fn glob_matches(glob: &str, text: &str) -> bool {
    let (mut expression, mut rest, mut braces) = (String::from("^"), glob.chars().peekable(), 0);
    while let Some(character) = rest.next() {
        match character {
            '*' if glob == "*" || rest.next_if_eq(&'*').is_some() => expression.push_str(".*"),
            '*' => expression.push_str("[^/]*"),
            '?' => expression.push_str("[^/]"),
            '[' if rest.next_if_eq(&'!').is_some() => expression.push_str("[^"),
            '[' | ']' | '-' => expression.push(character),
            '{' => {
                braces += 1;
                expression.push('(');
            }
            '}' if braces > 0 => {
                braces -= 1;
                expression.push(')');
            }
            ',' if braces > 0 => expression.push('|'),
            other => expression.push_str(&regex::escape(&other.to_string())),
        }
    }
    (expression + "$").parse::<Pattern>().is_ok_and(|pattern| pattern.matches(text))
}

/// Unanchored. Argo CD's library has lookaround and backreferences, which take backtracking.
///
/// The error completes "the expression …".
pub(super) fn expression_matches(expression: &str, text: &str) -> Result<bool, String> {
    static COMPILED: LazyLock<Cache<String, Arc<Regex>>> = LazyLock::new(|| Cache::new(128));
    if expression.len() > MAX_EXPRESSION_BYTES {
        return Err(format!("is longer than {MAX_EXPRESSION_BYTES} bytes"));
    }
    let compile = || {
        let mut builder = RegexBuilder::new(expression);
        builder.delegate_size_limit(MAX_COMPILED_BYTES).max_prog_size(MAX_INSTRUCTIONS).backtrack_limit(MAX_BACKTRACKS);
        builder.build().map(Arc::new)
    };
    COMPILED.get_or_insert_with(expression, compile).and_then(|regex| regex.is_match(text)).map_err(|error| match error
    {
        fancy_regex::Error::RuntimeError(RuntimeError::BacktrackLimitExceeded) => {
            format!("backtracks more than {MAX_BACKTRACKS} times")
        }
        other => format!("cannot be used ({other})"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expression_may_look_ahead_and_behind() {
        for (expression, admitted, refused) in [
            ("^(?!sandbox)", "team", "sandbox-1"),
            ("^((?!not-allowed).)*$", "allowed", "a-not-allowed-b"),
            ("(?<!-dev|-test)$", "shop-prod", "shop-test"),
            (r"^(\w+)-\1$", "a-a", "a-b"),
            ("team", "a-team-b", "tea"),
        ] {
            assert_eq!([admitted, refused].map(|text| expression_matches(expression, text)), [Ok(true), Ok(false)]);
        }
    }

    #[test]
    fn an_expression_past_a_limit_names_it() {
        let why = |expression: &str| expression_matches(expression, &"a".repeat(63)).unwrap_err();
        assert_eq!(why(r"^(a|(?=a)a)*\1(?!a|$)"), "backtracks more than 100000 times");
        assert_eq!(why(&"a".repeat(5000)), "is longer than 4096 bytes");
        assert!(why("(a").starts_with("cannot be used"));
    }
}

//! An input is a line with an expression of Go's, a line with a template for `extract`, and then a text.

use crate::model::{Pattern, PatternBudget};
use crate::select::Extract;

pub fn check(input: &str) {
    let [expression, template, text] = crate::fields(input);
    let span = |pattern: &Pattern| pattern.captures(text).and_then(|groups| groups.get(0)).map(|all| all.range());
    if !expression.contains(r"\E") && expression.len() < 256 {
        let quoted: Pattern = format!(r"\Q{expression}\E").parse().unwrap();
        assert_eq!(quoted.matches(text), text.contains(expression));
    }
    let Ok(pattern) = expression.parse::<Pattern>() else { return };
    assert_eq!(pattern.to_string(), expression);
    let _ = Extract::new(&pattern, template);
    if let Ok(for_tags) = PatternBudget::default().expression_for_tags(expression)
        && text.is_ascii()
    {
        assert_eq!(span(&for_tags), span(&pattern), "a tag is matched otherwise than any text");
    }
    // Without escapes, classes, counts and flags, the two dialects are one.
    if !expression.contains(['\\', '[', '{'])
        && !expression.contains("(?")
        && let Ok(plain) = regex::Regex::new(expression)
    {
        assert_eq!(pattern.matches(text), plain.is_match(text));
    }
}

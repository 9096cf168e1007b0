//! The answers are those of Go 1.26's `regexp`.

use proptest::prelude::*;

use crate::model::Pattern;
use crate::select::Extract;

/// An expression, a text that it matches, and one that it does not.
const AS_IN_GO: &[(&str, &str, &str)] = &[
    (r"^[\w-.]+$", "a-1.b", "a/b"),
    (r"^[\d-z]$", "-", "a"),
    (r"^[a-c-e]$", "-", "d"),
    (r"^[--.]$", ".", "a"),
    (r"^[]a]$", "]", "b"),
    (r"^[a[]$", "[", "b"),
    (r"^[a&&b]$", "a", "c"),
    (r"^[a~~a]$", "a", "b"),
    (r"^[[:alpha:]-]+$", "a-B", "a1"),
    (r"^[^[:^digit:]]$", "1", "a"),
    (r"^[:alpha:]$", "l", "b"),
    (r"^\Q1.2\E+$", "1.22", "1x2"),
    (r"^\Q(a", "(a", "a"),
    (r"^[\w.-]{1,1000}$", "a.b", ""),
    (r"^a{,2}$", "a{,2}", "aa"),
    (r"^a{01}$", "a{01}", "a"),
    (r"^a{1, 2}$", "a{1, 2}", "a"),
    (r"^{{x}}$", "{{x}}", "x"),
    (r"^a{2,}$", "aaa", "a"),
    (r"^\<a\>\_$", "<a>_", "a_"),
    (r"^\101\x42\x{43}\0?$", "ABC", "abc"),
    (r"^a(?i)b|c", "C", "AB"),
    (r"^(a(?i)b)c$", "aBc", "aBC"),
    (r"^a+(?i)?$", "", "A"),
    (r"(?i)^[^a]\W$", "b-", "A-"),
    (r"(?)(?ii-i)^a\b", "a-", "A-"),
    (r"(?ms)^a.$", "x\na\n", "xa\n"),
    (r"^\p{^Lu}\PL\p{Latin}$", "a1b", "A1b"),
    (r"^(?P<1>a)(?<1>b)$", "ab", "a"),
    (r"^[\x{D800}a]|\p{Cs}", "a", "b"),
];

#[test]
fn expressions_mean_what_they_do_to_go() {
    for (text, matched, other) in AS_IN_GO {
        for pattern in [text.parse(), Pattern::for_tags(text)] {
            let pattern: Pattern = pattern.unwrap();
            assert!(pattern.matches(matched) && !pattern.matches(other), "{text}");
            assert_eq!(pattern.to_string(), *text);
        }
    }
    let matches = |text: &str, other| text.parse::<Pattern>().unwrap().matches(other);
    assert!(matches("^[^/]$", "é") && matches(r"^\pL$", "é") && !matches(r"\w|\d|\b", "é٣"));
}

#[test]
fn a_bad_expression_is_told_why() {
    let (long, large) = ("a".repeat(70_000), "[a-z]{1000}".repeat(500));
    for (text, why) in [
        (r"[\w-.]+(", "unclosed group"),
        ("a)", "unopened group"),
        ("[a", "unclosed character class"),
        ("*a", "`*` repeats nothing"),
        ("^(?!a)", "no look-ahead"),
        (r"(a)\1", r"`\1` has no meaning"),
        ("[z-a]", "backwards"),
        (r"\p{Nope}", "not found"),
        (&long, "longer than 64 KiB"),
        (&large, "more than 2 MiB"),
    ] {
        let error = Pattern::for_tags(text).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn large_classes_repeat_over_tags_and_what_only_rust_reads_works() {
    assert!(Pattern::for_tags(r"^[\pL\pN]{1,1000}$").unwrap().matches("a1"));
    assert!(Pattern::for_tags(r"(?x) ^ a \d $").unwrap().matches("a1"));
}

#[test]
fn of_groups_with_one_name_the_one_that_matched_is_extracted() {
    let pattern = Pattern::for_tags(r"^(?P<n>\d+)-(a)$|^b-(?P<n>\d+)$").unwrap();
    let extract = Extract::new(&pattern, "v${n}.$2").unwrap();
    assert_eq!(["1-a", "b-2", "c"].map(|tag| extract.from(tag)), [Some("v1.a".into()), Some("v2.".into()), None]);
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn any_text_is_read_or_refused_and_matches_itself_when_quoted(text in r"[-\[\]\\(){}?*+|^$.:,<>&PQpxi017aé]{0,12}") {
        prop_assert_eq!(Pattern::for_tags(&text).is_ok(), text.parse::<Pattern>().is_ok());
        let quoted: Pattern = format!(r"^\Q{text}\E$").parse().unwrap();
        prop_assert!(quoted.matches(&text));
    }
}

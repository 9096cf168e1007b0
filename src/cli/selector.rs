//! Kubernetes label selectors in their text form. They are matched here, not by the API server,
//! because Applications that do not match must still be seen.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use kube::core::{Expression, SelectorExt};

#[derive(Debug, Clone)]
enum Term {
    Text(Expression),
    /// `shard>1` or `shard<3`, which the library lacks. A label that is no whole number meets neither.
    Number {
        key: String,
        side: Ordering,
        bound: i64,
    },
}

#[derive(Debug, Clone)]
pub(super) struct Selector {
    pub text: String,
    terms: Vec<Term>,
}

impl Selector {
    pub(super) fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.terms.iter().all(|term| match term {
            Term::Text(expression) => expression.matches(labels),
            Term::Number { key, side, bound } => {
                labels.get(key).is_some_and(|value| value.parse().is_ok_and(|number: i64| number.cmp(bound) == *side))
            }
        })
    }
}

pub(super) fn parse(text: &str) -> Result<Selector, String> {
    let mut depth = 0;
    let terms = text.split(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && depth == 0
    });
    let term = |text: &str| {
        term(text).ok_or_else(|| {
            format!("`{text}` is not a selector term such as `a=b`, `a!=b`, `a in (b,c)`, `a>1`, `a` or `!a`")
        })
    };
    let terms = terms.map(str::trim).filter(|term| !term.is_empty()).map(term).collect::<Result<_, _>>()?;
    Ok(Selector { text: text.to_owned(), terms })
}

fn term(text: &str) -> Option<Term> {
    for (sign, side) in [('>', Ordering::Greater), ('<', Ordering::Less)] {
        if let Some((name, bound)) = text.split_once(sign) {
            return Some(Term::Number { key: key(name)?, side, bound: word(bound)?.parse().ok()? });
        }
    }
    expression(text).map(Term::Text)
}

fn key(text: &str) -> Option<String> {
    word(text).filter(|key| !key.is_empty())
}

fn word(text: &str) -> Option<String> {
    let text = text.trim();
    text.chars()
        .all(|character| character.is_ascii_alphanumeric() || "-_./".contains(character))
        .then(|| text.to_owned())
}

fn expression(term: &str) -> Option<Expression> {
    if let Some((head, list)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let values = list.split(',').map(word).collect::<Option<BTreeSet<_>>>()?;
        return match head.trim().rsplit_once(char::is_whitespace)? {
            (name, "in") => Some(Expression::In(key(name)?, values)),
            (name, "notin") => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    if let Some((name, value)) = term.split_once("!=") {
        return Some(Expression::NotEqual(key(name)?, word(value)?));
    }
    if let Some((name, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
        return Some(Expression::Equal(key(name)?, word(value)?));
    }
    term.strip_prefix('!')
        .map_or_else(|| key(term).map(Expression::Exists), |name| key(name).map(Expression::DoesNotExist))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn selectors_mean_what_they_do_to_kubectl() {
        let labels =
            [("tier", "web"), ("example.com/shard", "2")].map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        for (text, wanted) in [
            ("", true),
            ("tier=web, example.com/shard in (1, 2)", true),
            ("tier == web,!legacy,team!=a", true),
            ("tier notin (web,db)", false),
            ("tier=web,team", false),
            ("example.com/shard>1, example.com/shard < 10", true),
            ("example.com/shard>2", false),
            ("tier<1", false),
            ("absent<1", false),
        ] {
            assert_eq!(parse(text).unwrap().matches(&labels), wanted, "{text}");
        }
        assert!(["a b", "=x", "a in (b", "a within (b)", "a>b", "a>=1", ">1"].iter().all(|text| parse(text).is_err()));
    }
}

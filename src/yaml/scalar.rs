//! What a plain scalar means to YAML 1.1 and 1.2 readers, and how to spell a string so that it stays one.

use super::tree::{Scalar, Style, TypeTag};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Null,
    Bool(bool),
    /// A number or a date, to at least one reader.
    Numeric,
    String,
}

pub(super) fn type_of(scalar: Scalar<'_>) -> Type {
    match (scalar.tag, scalar.style) {
        (TypeTag::Other, _) => Type::Numeric,
        (TypeTag::None, Style::Plain) => plain_type(scalar.text),
        _ => Type::String,
    }
}

pub(super) fn is_null(scalar: Scalar<'_>) -> bool {
    (scalar.tag, scalar.style) == (TypeTag::None, Style::Plain) && spells_null(scalar.text)
}

fn spells_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

fn plain_type(text: &str) -> Type {
    match text {
        _ if spells_null(text) => Type::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Type::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Type::Bool(false),
        _ if is_number(text) || is_date(text) => Type::Numeric,
        _ => Type::String,
    }
}

fn is_number(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return false;
    }
    let bare = unsigned.replace('_', "").to_ascii_lowercase();
    // Go's reader takes a sign after the prefix too.
    let in_base = |prefix: &str, radix| {
        let digits = bare.strip_prefix(prefix).map(|digits| digits.strip_prefix(['+', '-']).unwrap_or(digits));
        digits.is_some_and(|digits| digits.chars().all(|digit| digit.is_digit(radix)))
    };
    let sexagesimal = bare.contains(':') && bare.split(':').all(|part| part.parse::<f64>().is_ok());
    bare.parse::<f64>().is_ok()
        || matches!(bare.as_str(), ".inf" | ".nan")
        || in_base("0x", 16)
        || in_base("0o", 8)
        || in_base("0b", 2)
        || sexagesimal
}

/// `2024-01-15`, alone or before a time of day.
fn is_date(text: &str) -> bool {
    let (date, time) = text.split_once(['T', 't', ' ']).map_or((text, None), |(date, time)| (date, Some(time)));
    let mut parts = date.split('-');
    let mut digits = |lengths: std::ops::RangeInclusive<usize>| {
        parts.next().is_some_and(|part| lengths.contains(&part.len()) && part.bytes().all(|b| b.is_ascii_digit()))
    };
    digits(4..=4)
        && digits(1..=2)
        && digits(1..=2)
        && parts.next().is_none()
        && time.is_none_or(|time| time.contains(':'))
}

/// Whether `text` needs no quotes for the sake of syntax, in a block or in a flow collection.
fn is_plain_safe(text: &str) -> bool {
    let ordinary = |character: char| character.is_alphanumeric() || "_/".contains(character);
    text.starts_with(ordinary) && text.chars().all(|c| ordinary(c) || ".-+=@:*".contains(c)) && !text.ends_with(':')
}

/// Spells a string in `style`, or in double quotes where that style cannot hold it.
pub(super) fn spell(text: &str, style: Style, tag: TypeTag) -> String {
    match style {
        Style::Plain if is_plain_safe(text) && (tag == TypeTag::Str || plain_type(text) == Type::String) => {
            text.to_owned()
        }
        Style::Single if !text.contains(needs_escape) => format!("'{}'", text.replace('\'', "''")),
        _ => double_quoted(text),
    }
}

/// Some reader takes it for a line break, drops it or refuses it.
fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// A JSON string is a double-quoted YAML scalar, once a few more characters are escaped.
fn double_quoted(text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    let mut quoted = String::with_capacity(json.len());
    for character in json.chars() {
        if needs_escape(character) {
            let escape = format!("\\u{:04x}", u32::from(character));
            quoted.push_str(&escape);
        } else {
            quoted.push(character);
        }
    }
    quoted
}

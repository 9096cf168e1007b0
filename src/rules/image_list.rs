//! The grammar of `image-list`: `[alias=]name[:constraint]`, separated by commas or line ends.

use crate::model::split_reference;
use crate::select::Range;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub alias: Option<String>,
    pub name: String,
    /// A range, or the tag whose digest is followed.
    pub constraint: Option<String>,
}

pub(super) fn parse(list: &str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    for piece in list.split([',', '\n', '\r']).map(str::trim).filter(|piece| !piece.is_empty()) {
        match entries.last_mut().and_then(|entry| entry.constraint.as_mut()) {
            Some(constraint) if continues_a_range(piece) => *constraint = format!("{constraint}, {piece}"),
            _ => entries.push(entry(piece)),
        }
    }
    entries
}

/// In `web:>=1.0, <2` the comma joins two terms of a range.
fn continues_a_range(piece: &str) -> bool {
    let number = piece.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit());
    piece.starts_with(['<', '>', '=', '!', '~', '^']) || (number && piece.parse::<Range>().is_ok())
}

fn entry(text: &str) -> Entry {
    // An `=` after the colon belongs to the range.
    let (alias, reference) = match text.split_once('=') {
        Some((alias, reference)) if !alias.contains(':') => (Some(alias.trim()), reference.trim()),
        _ => (None, text),
    };
    let (name, rest) = split_reference(reference);
    // A listed digest means nothing.
    let constraint = rest.split('@').next().unwrap_or(rest).trim();
    let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    Entry { alias: alias.and_then(given), name: name.trim().to_owned(), constraint: given(constraint) }
}

//! The grammar of `image-list` and `chart-list`: `[alias=]name[:constraint]`, separated by commas or line ends.

use super::finding::{Finding, ValueOrigin};
use crate::model::{Kind, split_reference};
use crate::select::Range;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct ListedImage {
    pub alias: Option<String>,
    pub name: String,
    /// A range, or the tag whose digest is followed.
    pub constraint: Option<String>,
}

pub(super) fn parse(list: &str) -> Vec<ListedImage> {
    let mut images: Vec<ListedImage> = Vec::new();
    for piece in pieces(list) {
        if !images.last_mut().is_some_and(|last| last.extend_range(piece)) {
            images.push(with_alias(piece));
        }
    }
    images
}

/// What a `name[:constraint]` turns out to be.
pub(super) enum Reference {
    One(ListedImage),
    /// The first of them.
    Several(ListedImage),
}

/// For an image whose alias is given apart from it.
pub(super) fn parse_reference(alias: &str, reference: &str) -> Reference {
    let mut pieces = pieces(reference);
    let mut image = ListedImage::new(alias, pieces.next().unwrap_or_default());
    for piece in pieces {
        if !image.extend_range(piece) {
            return Reference::Several(image);
        }
    }
    Reference::One(image)
}

/// For a constraint that is given apart from its image.
pub(super) fn parse_constraint(text: &str) -> Option<String> {
    constraint(&pieces(text).collect::<Vec<_>>().join(", "))
}

pub(super) fn lists_nothing(origin: ValueOrigin, kind: Kind) -> Finding {
    let example = if kind == Kind::Image { "web=registry.example/shop/web" } else { "ingress-nginx:4.x" };
    origin.finding(format!("it lists no {kind}"), format!("add one, as in `{example}`, or remove it"))
}

fn pieces(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', '\n', '\r']).map(str::trim).filter(|piece| !piece.is_empty())
}

fn with_alias(text: &str) -> ListedImage {
    // An `=` after the colon belongs to the range.
    match text.split_once('=') {
        Some((alias, reference)) if !alias.contains(':') => ListedImage::new(alias, reference.trim()),
        _ => ListedImage::new("", text),
    }
}

/// A listed digest means nothing.
fn constraint(text: &str) -> Option<String> {
    unless_empty(text.split('@').next().unwrap_or(text))
}

fn unless_empty(text: &str) -> Option<String> {
    let text = text.trim();
    (!text.is_empty()).then(|| text.to_owned())
}

impl ListedImage {
    fn new(alias: &str, reference: &str) -> Self {
        // What precedes such an `@` is a login, which would otherwise be shown as the name and the range.
        if let Some((_, rest)) = reference.rsplit_once('@')
            && (rest.contains('/') || reference.contains("://"))
        {
            return Self { alias: unless_empty(alias), name: format!("[hidden]@{rest}"), constraint: None };
        }
        let (name, rest) = split_reference(reference);
        Self { alias: unless_empty(alias), name: name.trim().to_owned(), constraint: constraint(rest) }
    }

    /// In `web:>=1.0, <2` the comma joins two terms of a range. Tells whether `piece` was such a term.
    fn extend_range(&mut self, piece: &str) -> bool {
        let Some(range) = &mut self.constraint else { return false };
        let is_number = piece.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit());
        let is_term =
            piece.starts_with(['<', '>', '=', '!', '~', '^']) || (is_number && piece.parse::<Range>().is_ok());
        if is_term {
            *range = format!("{range}, {piece}");
        }
        is_term
    }
}

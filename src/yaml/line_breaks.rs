//! Helm reads YAML 1.1, in which three more characters end a line. To both of our parsers they are text.

use super::Error;
use super::tree::{Kind, Style, Tree};

const OLD_LINE_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

/// Refuses a file whose nodes would be others if those characters ended lines. Between quotes they cannot do that.
pub(super) fn check(text: &str, tree: &Tree, parse: impl Fn(&str) -> Option<Tree>) -> Result<(), Error> {
    if text.is_ascii() || !text.contains(OLD_LINE_BREAKS) {
        return Ok(());
    }
    let is_quoted =
        |&id: &_| matches!(tree.kind(id), Kind::Scalar(own) if matches!(own.style, Style::Single | Style::Double));
    let quoted: Vec<_> = tree.ids().filter(is_quoted).map(|id| tree.span(id)).collect();
    let is_outside_quotes =
        |at: usize| quoted.get(quoted.partition_point(|span| span.end <= at)).is_none_or(|span| span.start > at);
    let (mut as_helm_reads, mut first) = (text.to_owned(), None);
    for (at, character) in text.match_indices(OLD_LINE_BREAKS).filter(|&(at, _)| is_outside_quotes(at)) {
        // Of the same length, so that all offsets stay.
        as_helm_reads.replace_range(at..at + character.len(), &"  \n"[3 - character.len()..]);
        first = first.or(Some((at, character)));
    }
    let Some((at, character)) = first else { return Ok(()) };
    let is_alike = |other: Tree| {
        let is_same = |id| !matches!(tree.kind(id), Kind::Scalar(_)) || tree.span(id) == other.span(id);
        other.len() == tree.len() && tree.ids().all(is_same)
    };
    if parse(&as_helm_reads).is_some_and(is_alike) {
        return Ok(());
    }
    Err(Error::Syntax {
        line: text[..at].matches('\n').count() + 1,
        message: format!(
            "Helm ends a line at the character {}, which other readers take for text",
            character.escape_unicode()
        ),
    })
}

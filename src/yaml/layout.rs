//! Where things stand in a file's text, and how its author indents and ends lines.

use super::formatting::Formatting;
use super::tree::{Id, Kind};
use super::{Document, Node};

/// The first example of each thing counts.
pub(super) fn formatting(file: &Document) -> Formatting {
    let text = file.text();
    let offset = |is_kind: fn(Kind<'_>) -> bool| {
        let maps = file.tree.ids().map(|id| Node::new(&file.tree, id)).filter(|node| is_block(*node));
        maps.flat_map(|map| map.written().map(move |(_, child)| (map, child))).find_map(|(map, child)| {
            let nested = is_kind(child.kind()) && is_block(child) && child.id > map.id;
            if nested { column(file, child).checked_sub(column(file, map)) } else { None }
        })
    };
    let first_break = &text[line_end(text, 0)..];
    let default = Formatting::DEFAULT;
    Formatting {
        line_end: ["\r\n", "\r"].into_iter().find(|end| first_break.starts_with(end)).unwrap_or(default.line_end),
        indent: offset(|kind| matches!(kind, Kind::Map(_))).filter(|&width| width > 0).unwrap_or(default.indent),
        dash_indent: offset(|kind| matches!(kind, Kind::List(_))).unwrap_or(default.dash_indent),
    }
}

pub(super) fn is_block(node: Node<'_>) -> bool {
    node.collection().is_some_and(|collection| !collection.flow)
}

/// The start of the line that holds `at`, past a byte order mark.
pub(super) fn line_start(text: &str, at: usize) -> usize {
    let after_mark = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8().min(at) } else { 0 };
    let breaks = if text[at..].starts_with('\n') { &['\n'][..] } else { &['\r', '\n'] };
    text[..at].rfind(breaks).map_or(after_mark, |end| end + 1)
}

/// The end of the line that holds `at`, before its line break.
pub(super) fn line_end(text: &str, at: usize) -> usize {
    text[at..].find(['\r', '\n']).map_or(text.len(), |length| at + length)
}

/// The column of the key that starts at `at`: past the indentation, and the dashes of enclosing lists.
pub(super) fn key_column(text: &str, at: usize) -> usize {
    let before = &text[line_start(text, at)..at];
    before.len() - before.trim_start_matches([' ', '-']).len()
}

/// The column of a block mapping's keys, or of a block list's dashes.
pub(super) fn column(file: &Document, node: Node<'_>) -> usize {
    let text = file.text();
    let Some(&first) = node.collection().and_then(|collection| collection.children.first()) else { return 0 };
    let mut at = file.tree.span(first).start;
    if node.is_map() {
        return key_column(text, at);
    }
    // The first item's dash leads its line, which is an earlier one if the item starts below the dash.
    loop {
        let start = line_start(text, at);
        let dash = text[start..start + key_column(text, at)].rfind('-');
        match (dash, text[..start].rfind('\n')) {
            (None, Some(previous)) => at = previous,
            (dash, _) => return dash.unwrap_or(0),
        }
    }
}

/// Where the last thing written inside a node ends.
pub(super) fn content_end(file: &Document, id: Id) -> usize {
    let span = file.tree.span(id);
    match file.tree.kind(id) {
        Kind::Map(block) | Kind::List(block) if !block.flow => {
            // The last value may be empty, and then its key is the last thing.
            let tail = block.children.iter().rev().take(2);
            tail.map(|&child| content_end(file, child)).max().unwrap_or(span.start)
        }
        Kind::Scalar(scalar) if scalar.style.is_block() => {
            let before = &file.text()[..span.end];
            let keeps_blank_lines = scalar.text.ends_with("\n\n");
            if keeps_blank_lines {
                before.rfind('\n').map_or(0, |end| before[..end].trim_end_matches('\r').len())
            } else {
                before.trim_end().len()
            }
        }
        _ => span.end,
    }
}

/// The end of the last line that belongs to a block collection, comments below its last value included.
pub(super) fn block_end(file: &Document, node: Node<'_>) -> usize {
    let (text, own) = (file.text(), column(file, node));
    let mut end = line_end(text, content_end(file, node.id));
    while let Some(next) = text[end..].find('\n').map(|gap| end + gap + 1) {
        let line = &text[next..line_end(text, next)];
        let comment = line.trim_start_matches(' ');
        if !comment.starts_with('#') || line.len() - comment.len() <= own {
            break;
        }
        end = next + line.len();
    }
    end
}

//! The comments that go with a value: on its line, and alone on the line above. A `#` in a string counts too.

use std::ops::Range;

use super::error::Error;
use super::layout;
use super::op::CommentEdit;
use super::parse::Document;
use super::path::KeyPath;
use super::splice::Splice;
use super::verify::verify_tree;

/// Each from its `#` to the end of its line. The value may stand at an anchor, and then the key's lines count too.
fn ranges(file: &Document, document: usize, path: &KeyPath) -> Vec<Range<usize>> {
    let (text, mut found) = (file.text(), Vec::new());
    let nodes = file.root(document).and_then(|root| Some([root.at(path)?, root.nearest(path)]));
    for start in nodes.into_iter().flatten().map(|node| node.span().start) {
        let Some(rest) = text.get(start..) else { continue };
        let line = rest.split(['\n', '\r']).next().unwrap_or_default();
        found.extend(line.find('#').map(|at| start + at..start + line.len()));
        let Some((before, _)) = text[..start].rsplit_once(['\n', '\r']) else { continue };
        let before = before.trim_end_matches('\r');
        let above = before.rsplit(['\n', '\r']).next().unwrap_or_default().trim_start_matches([' ', '\t', '\u{feff}']);
        if above.starts_with('#') {
            found.push(before.len() - above.len()..before.len());
        }
    }
    found.sort_by_key(|range| range.start);
    found.dedup();
    found
}

impl Document {
    pub fn comments_at(&self, document: usize, path: &KeyPath) -> impl Iterator<Item = &str> {
        ranges(self, document, path).into_iter().filter_map(|range| self.text().get(range))
    }
}

/// `None` means that it was already so.
pub(super) fn apply(
    file: &Document,
    document: usize,
    path: &KeyPath,
    change: &CommentEdit,
) -> Result<Option<Document>, Error> {
    let node = file.root(document).and_then(|root| root.at(path));
    let refused = |obstacle: &str| Error::Shape { path: path.clone(), obstacle: obstacle.to_owned() };
    let has =
        |words: &str| ranges(file, document, path).into_iter().find(|range| file.text()[range.clone()].contains(words));
    let splice = if change.old.is_empty() {
        let node = node.ok_or_else(|| refused("it is not there to take a comment"))?;
        if has(&change.new).is_some() {
            return Ok(None);
        }
        if file.root(document).is_some_and(|root| {
            file.text()[root.span()].trim_start_matches(['{', ' ', '\t', '\r', '\n']).starts_with('"')
                && !layout::is_block(root)
        }) {
            return Err(refused("JSON takes no comment"));
        }
        let line = &file.text()[..layout::line_end(file.text(), node.span().end)];
        Splice::insert(line.trim_end_matches([' ', '\t']).len(), format!(" # {}", change.new))
    } else {
        let Some(comment) = has(&change.old) else { return Ok(None) };
        replacing(file.text(), comment, change)
    };
    let after = splice.applied(file.text(), 0..file.text().len()).and_then(|text| Document::parse(text).ok());
    after.filter(|after| verify_tree(file, after, &file.tree)).map(Some).ok_or_else(|| Error::Unsafe(path.clone()))
}

/// A comment of which nothing is left goes, with its line if it had one to itself.
fn replacing(text: &str, comment: Range<usize>, change: &CommentEdit) -> Splice {
    let (head, tail) = text[comment.clone()].split_once(&change.old).unwrap_or_default();
    if !change.new.is_empty() {
        return Splice { range: comment, text: [head, &change.new, tail].concat() };
    }
    let (head, tail) =
        (head.trim_end_matches([' ', '\t', '#', ';']), tail.trim_start_matches([' ', '\t', '#', ';', ',', ':']));
    let left = match (head, tail) {
        ("", "") => String::new(),
        (head, "") => head.to_owned(),
        ("", tail) => format!("# {tail}"),
        (head, tail) => format!("{head} # {tail}"),
    };
    if !left.is_empty() {
        return Splice { range: comment, text: left };
    }
    let start = text[..comment.start].trim_end_matches([' ', '\t']).len();
    let is_alone = start == layout::line_start(text, start);
    let line_end = ["\r\n", "\n", "\r"].into_iter().find(|end| is_alone && text[comment.end..].starts_with(end));
    let end = comment.end + line_end.map_or(0, str::len);
    Splice { range: start..end, text: left }
}

#[cfg(test)]
#[test]
fn words_are_added_to_a_comment_and_taken_out_again() {
    let edited = |text: &str, old: &str, new: &str| {
        let change = CommentEdit { in_text: None, old: old.into(), new: new.into() };
        let after = apply(&Document::parse(text).unwrap(), 0, &"a.tag".parse().unwrap(), &change)?;
        Ok::<_, Error>(after.map_or(text.to_owned(), |after| after.text().to_owned()))
    };
    let cases = [
        ("a:\n  tag: 1\n", "a:\n  tag: 1 # mark\n"),
        ("a:\r\n  tag: '1'  # why\r\n", "a:\r\n  tag: '1'  # why # mark\r\n"),
        ("\u{feff}a: {tag: 1, b: 2}", "\u{feff}a: {tag: 1, b: 2} # mark"),
        ("v: &v 1\na:\n  tag: *v\n", "v: &v 1 # mark\na:\n  tag: *v\n"),
    ];
    for (plain, marked) in cases {
        assert_eq!([plain, marked].map(|text| edited(text, "", "mark").unwrap()), [marked, marked]);
        assert_eq!([plain, marked].map(|text| edited(text, "mark", "").unwrap()), [plain, plain]);
    }
    for end in ["\n", "\r\n", "\r"] {
        assert_eq!(
            edited(&format!("a:{end}  # mark{end}  tag: 1{end}"), "mark", "").unwrap(),
            format!("a:{end}  tag: 1{end}")
        );
    }
    assert_eq!(
        edited("a:\n  tag: 1 # mark, see the incident\n", "mark", "").unwrap(),
        "a:\n  tag: 1 # see the incident\n"
    );
    assert_eq!(edited("a:\n  b: 1 # mark\n  tag: 1\n", "mark", "").unwrap(), "a:\n  b: 1 # mark\n  tag: 1\n");
    for refused in ["{\"a\": {\"tag\": \"1\"}}", "a: {tag: 1, b: 'x\n  y'}\n", "a: {}\n"] {
        assert!(edited(refused, "", "mark").is_err(), "{refused}");
    }
}

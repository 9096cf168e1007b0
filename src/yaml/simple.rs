//! A quick way through the simplest files: block mappings and lists whose keys are words and whose values take one line.
//!
//! Most values files are like that, and to parse them is the largest part of a cycle. This gives the very tree that the
//! full parser gives, positions included. At anything else, faults too, it gives up, and the full parser reads the file.

use super::builder::Builder;
use super::tree::{Scalar, Style, Tree, TypeTag};

/// YAML allows 1024 characters.
const MAX_KEY: usize = 256;

pub(super) fn read(text: &str) -> Option<Tree> {
    if has_special_character(text) {
        return None;
    }
    let mut reader = Reader { text, at: 0, column: None, builder: Builder::for_text(text) };
    reader.go_to_next_token();
    if reader.rest().starts_with("---\n") && reader.column == Some(0) {
        reader.at += "---".len();
        reader.end_line()?;
    }
    if reader.column != Some(0) {
        return None;
    }
    reader.mapping(0)?;
    Some(reader.builder.finish())
}

/// A BOM, or what some reader takes for a line break.
fn has_special_character(text: &str) -> bool {
    let is_special = |letter| matches!(letter, '\u{80}'..='\u{a0}' | '\u{2028}' | '\u{2029}' | '\u{feff}'..='\u{ffff}');
    !text.is_ascii() && text.contains(is_special)
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    /// Of the first token of the line that is being read. `None` at the end of the file.
    column: Option<usize>,
    builder: Builder,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn byte(&self, offset: usize) -> Option<u8> {
        self.text.as_bytes().get(self.at + offset).copied()
    }

    fn count(&self, is_wanted: impl Fn(u8) -> bool) -> usize {
        self.text.as_bytes()[self.at..].iter().take_while(|&&byte| is_wanted(byte)).count()
    }

    /// It stops at a tab or a carriage return too. Since nothing can start with one, the reader then gives up.
    fn line_length(&self) -> usize {
        self.count(|byte| !byte.is_ascii_control())
    }

    fn skip_spaces(&mut self) -> usize {
        let spaces = self.count(|byte| byte == b' ');
        self.at += spaces;
        spaces
    }

    /// From the start of a line, past those that are blank or a comment.
    fn go_to_next_token(&mut self) {
        loop {
            let column = self.skip_spaces();
            match self.byte(0) {
                None => return self.column = None,
                Some(b'\n') => self.at += 1,
                Some(b'#') => self.at += self.line_length(),
                Some(_) => return self.column = Some(column),
            }
        }
    }

    /// `None` unless only spaces and a comment are left on this line.
    fn end_line(&mut self) -> Option<()> {
        let spaces = self.skip_spaces();
        let has_ended = matches!((self.byte(0), spaces), (None | Some(b'\n'), _) | (Some(b'#'), 1..));
        has_ended.then(|| self.go_to_next_token())
    }

    fn is_at_item(&self) -> bool {
        self.rest().starts_with("- ")
    }

    fn key_length(&self) -> Option<usize> {
        let length = self.count(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b'/'));
        let is_key = (1..=MAX_KEY).contains(&length)
            && !matches!(self.byte(0), Some(b'-' | b'.'))
            && self.byte(length) == Some(b':')
            && matches!(self.byte(length + 1), None | Some(b' ' | b'\n'));
        is_key.then_some(length)
    }

    /// Adds a scalar that takes the next `length` bytes.
    fn scalar(&mut self, text: &str, style: Style, length: usize) -> Option<()> {
        self.at += length;
        self.builder.scalar(Scalar { text, style, tag: TypeTag::None }, 0, self.at - length..self.at).ok()
    }

    /// A block ends where the next token stands further left. One further right would continue a value.
    fn close_block(&mut self, column: usize) -> Option<()> {
        if self.column > Some(column) { None } else { self.builder.close(self.at).ok() }
    }

    fn mapping(&mut self, column: usize) -> Option<()> {
        self.builder.open(true, false, 0, self.at).ok()?;
        loop {
            let length = self.key_length()?;
            self.scalar(&self.rest()[..length], Style::Plain, length)?;
            let colon = self.at;
            self.at += 1;
            if self.end_line().is_none() {
                self.value()?;
            } else if let Some(own) = self.column.filter(|&own| own >= column && self.is_at_item()) {
                self.list(own, own > column)?;
            } else if let Some(own) = self.column.filter(|&own| own > column) {
                self.mapping(own)?;
            } else {
                self.builder
                    .scalar(Scalar { text: "", style: Style::Plain, tag: TypeTag::None }, 0, colon..colon)
                    .ok()?;
            }
            if self.column != Some(column) {
                return self.close_block(column);
            }
        }
    }

    fn list(&mut self, column: usize, is_indented: bool) -> Option<()> {
        // The full parser lets a list that is not indented start at its first item.
        let dash = if is_indented { 0 } else { self.rest().len() - self.rest()[1..].trim_start_matches(' ').len() };
        self.builder.open(false, false, 0, self.at + dash).ok()?;
        while self.column == Some(column) && self.is_at_item() {
            self.at += 1;
            let own = column + 1 + self.skip_spaces();
            if self.key_length().is_some() { self.mapping(own)? } else { self.value()? }
        }
        self.close_block(column)
    }

    /// One that takes the rest of the line.
    fn value(&mut self) -> Option<()> {
        let line = &self.rest()[..self.line_length()];
        match line.as_bytes() {
            [b'{', b'}', ..] | [b'[', b']', ..] => {
                self.builder.open(line.starts_with('{'), true, 0, self.at).ok()?;
                self.at += 2;
                self.builder.close(self.at).ok()?;
            }
            [quote @ (b'"' | b'\''), ..] => {
                let (text, _) = line[1..].split_once(char::from(*quote)).filter(|(text, _)| !text.contains('\\'))?;
                self.scalar(text, if *quote == b'"' { Style::Double } else { Style::Single }, text.len() + 2)?;
            }
            [b'-', b'-', first, ..] | [b'-', first, ..] | [first, ..]
                if first.is_ascii_alphanumeric() || matches!(first, b'/' | b'_' | b'.' | b'~' | b'$' | 0x80..) =>
            {
                let pairs = line.as_bytes().windows(2);
                let end = pairs.take_while(|pair| !matches!(*pair, b" #" | b": ")).count();
                let text = if end + 1 < line.len() { &line[..end] } else { line }.trim_end_matches(' ');
                if text.ends_with(':') {
                    return None;
                }
                self.scalar(text, Style::Plain, text.len())?;
            }
            _ => return None,
        }
        self.end_line()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::super::parse::read_in_full;
    use super::*;

    /// Whether it was read at all.
    fn agrees_with_the_full_parser(text: &str) -> bool {
        let Some(tree) = read(text) else { return false };
        assert_eq!(Some(tree), read_in_full(text).ok(), "{text:?}");
        true
    }

    #[test]
    fn a_usual_values_file_is_read() {
        let text = "# é\n---\nimage:\n  repository: r.example:5000/web # it\n  tag: \"1.0\"\n\nempty:\nargs:\n- --a=b#c\n\
            -  -1\nenv:\n  - name: 'A: b'\n    value: {}\n  - a.b/c_d: []\n    more:\n    - two words  \nlast:";
        assert!(agrees_with_the_full_parser(text));
    }

    #[test]
    fn a_control_character_anywhere_is_left_to_the_full_parser() {
        let text = "# a\n---\nb: # c\n  d: 'e' # f\n  g:\n  - h i\n  - j: []\n\n  # k\nl:\n";
        assert!(agrees_with_the_full_parser(text));
        for at in 0..=text.len() {
            for control in ["\t", "\r", "\0", "\x7f"] {
                assert!(read(&[&text[..at], &text[at..]].join(control)).is_none(), "{control:?} at {at}");
            }
        }
    }

    fn line() -> impl Strategy<Value = String> {
        let start = select(&["a: ", "a: ", "b:", "b:", "- ", "- c: ", "-  d:", "", "a.b/-: ", "-", "---", "# "][..]);
        let usual = select(&["", "", "x", "1.0", "x y", "'x'", "\"x\"", "{}", "[]", " # c", "é", "--x", "a:b"][..]);
        let value = prop_oneof![8 => usual.prop_map(String::from), 1 => r#"[-ax:#'" ,\[\]{}&*!|>?%@`~.$\\é\t\r]{0,5}"#];
        let margin = select(&["", "", "", "", "  ", "  ", "    ", " "][..]);
        (margin, start, value, select(&["", "", "", " ", " #", "#", ":", ": x"][..]))
            .prop_map(|(margin, start, value, end)| format!("{margin}{start}{value}{end}"))
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        /// Lines that make it give up are left out again, so that files grow deep.
        #[test]
        fn whatever_it_reads_the_full_parser_reads_alike(lines in prop::collection::vec(line(), 60)) {
            let mut text = "top:\n".to_owned();
            for line in lines {
                if agrees_with_the_full_parser(&(text.clone() + &line)) {
                    text = text + &line + "\n";
                }
            }
            prop_assert!(agrees_with_the_full_parser(&text));
        }
    }
}

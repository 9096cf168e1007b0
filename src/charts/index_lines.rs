//! The characters of an `index.yaml` for the YAML parser. Most of a large index is fields that nobody reads, such as
//! `annotations`. Passing over their lines by indentation is several times as fast as parsing them.

use std::io::BufRead;

use granit_parser::ErrorKind;

pub(super) struct IndexLines<R> {
    text: R,
    line: String,
    position: usize,
    /// How much more is given as it is, so that an index of ordinary size has all of its syntax checked.
    whole_bytes: usize,
    /// The fields of an entry that are always given.
    kept: &'static [&'static str],
    is_in_entries: bool,
    /// Where the keys of the first entry start.
    key_column: Option<usize>,
    is_in_unread_field: bool,
}

impl<R: BufRead> IndexLines<R> {
    pub(super) fn new(text: R, whole_bytes: usize, kept: &'static [&'static str]) -> Self {
        let line = String::new();
        Self {
            text,
            line,
            position: 0,
            whole_bytes,
            kept,
            is_in_entries: false,
            key_column: None,
            is_in_unread_field: false,
        }
    }

    /// Leaves an empty line for one of an unread field, or only the dash that starts an entry.
    fn shorten_line(&mut self) {
        let content = self.line.trim_start_matches(' ');
        let indent = self.line.len() - content.len();
        let is_item = content.starts_with("- ");
        if content.starts_with(['\r', '\n', '#']) {
            return;
        }
        if indent == 0 {
            self.is_in_entries = content.trim_end() == "entries:";
        } else if self.is_in_entries && is_item {
            self.key_column.get_or_insert(indent + 2);
        }
        let Some(column) = self.key_column else { return };
        let kept_length = if self.is_in_unread_field && (indent > column || (indent == column && is_item)) {
            0
        } else {
            let (start, field) = if is_item { (indent + 2, &content[2..]) } else { (indent, content) };
            self.is_in_unread_field =
                self.whole_bytes == 0 && self.is_in_entries && start == column && self.is_unread(field);
            if !self.is_in_unread_field {
                return;
            }
            if is_item { indent + 1 } else { 0 }
        };
        self.line.truncate(kept_length);
        self.line.push('\n');
    }

    fn is_unread(&self, field: &str) -> bool {
        field.split_once(':').is_some_and(|(key, value)| {
            key.bytes().all(|byte| byte.is_ascii_alphabetic())
                && value.starts_with([' ', '\r', '\n'])
                && !self.kept.contains(&key)
        })
    }

    fn read_line(&mut self) -> std::io::Result<()> {
        self.line.clear();
        self.position = 0;
        let length = self.text.read_line(&mut self.line)?;
        if length > 0 {
            self.whole_bytes = self.whole_bytes.saturating_sub(length);
            self.shorten_line();
        }
        Ok(())
    }
}

impl<R: BufRead> Iterator for IndexLines<R> {
    type Item = Result<char, ErrorKind>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.position == self.line.len()
            && let Err(error) = self.read_line()
        {
            return Some(Err(ErrorKind::InputDecoding { message: error.to_string() }));
        }
        let character = self.line[self.position..].chars().next()?;
        self.position += character.len_utf8();
        Some(Ok(character))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INDEX: &str = "apiVersion: v1
entries:
  home:
  - annotations:
      notes: |
        version: 9.0.0

# a comment
        - more
    keywords:
    - db
    version: 1.0.0
    description: two
      lines
  - version: 2.0.0
    \"deprecated\": true
    urls:
    - home: x
  - {name: flow, version: 3.0.0}
serverInfo:
  host:
    name: x
";

    fn given(text: &str, whole_bytes: usize) -> String {
        IndexLines::new(text.as_bytes(), whole_bytes, &["version", "urls"]).map(Result::unwrap).collect()
    }

    #[test]
    fn only_unread_fields_of_entries_are_left_out_and_lines_keep_their_numbers() {
        let wanted: Vec<_> = INDEX
            .lines()
            .enumerate()
            .map(|(number, line)| match number {
                3 => "  -",
                4 | 5 | 8..=10 | 12 | 13 => "",
                _ => line,
            })
            .collect();
        for text in [INDEX.to_owned(), INDEX.replace('\n', "\r\n")] {
            assert_eq!(given(&text, 0).lines().collect::<Vec<_>>(), wanted);
            assert_eq!(given(&text, text.len()), text);
        }
    }
}

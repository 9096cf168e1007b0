//! Makes one operation, and reads the whole file back to verify it.

use super::design::{Change, Design, design, document_with};
use super::verify::verify;
use super::{Document, Error, Node, Op, Value, comments};

/// Applies `op` to the document with this index. `None` means that it was already so.
pub fn apply(file: &Document, document: usize, op: &Op) -> Result<Option<Document>, Error> {
    match design(file, None, document, op)? {
        Design::Unchanged => Ok(None),
        Design::Comment(path, change) => {
            let Some(key) = &change.in_text else { return comments::apply(file, document, path, change) };
            let inner =
                Document::parse(file.root(document).and_then(|root| root.at(path)?.text()).unwrap_or_default())?;
            match comments::apply(&inner, document_with(&inner, key), key, change)? {
                Some(inner) => apply(file, document, &Op::Set(path.clone(), Value::text(inner.text()))),
                None => Ok(None),
            }
        }
        Design::Change(change) => first_that_verifies(file, document, change).map(Some),
        Design::InText { string, path, key, value } => {
            let inner = Document::parse(string.and_then(Node::text).unwrap_or_default())?;
            match apply(&inner, document_with(&inner, key), &Op::Set(key.clone(), value.clone()))? {
                Some(inner) => apply(file, document, &Op::Set(path.clone(), Value::text(inner.text()))),
                None => Ok(None),
            }
        }
    }
}

fn first_that_verifies(file: &Document, document: usize, change: Change) -> Result<Document, Error> {
    let text = file.text();
    for splice in &change.splices {
        if let Some(Ok(after)) = splice.applied(text, 0..text.len()).map(Document::parse)
            && verify(file, &after, &change.expected, document, &change.value_path, &change.value)
        {
            return Ok(after);
        }
    }
    Err(Error::Unsafe(change.path))
}

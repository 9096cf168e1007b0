//! All of a file's edits, one step after another.

use super::{Document, Error, Op, apply};

/// Operations that are made together or not at all, each with the index of its document.
pub type EditStep = Vec<(usize, Op)>;

/// Makes the steps in order. One that is refused is left out, and the others are still made.
///
/// For each step that changes the file, `keep` gets the text before and after it. `None` is a step that changes nothing.
pub fn apply_all<T>(
    file: &Document,
    steps: &[EditStep],
    mut keep: impl FnMut(&str, &str) -> T,
) -> Vec<Result<Option<T>, Error>> {
    let mut latest: Option<Document> = None;
    let mut results = Vec::with_capacity(steps.len());
    for step in steps {
        let before = latest.as_ref().unwrap_or(file);
        results.push(match apply_step(before, step) {
            Ok(Some(after)) => {
                let kept = keep(before.text(), after.text());
                latest = Some(after);
                Ok(Some(kept))
            }
            Ok(None) => Ok(None),
            Err(error) => Err(error),
        });
    }
    results
}

fn apply_step(file: &Document, step: &EditStep) -> Result<Option<Document>, Error> {
    let mut edited = None;
    for (document, op) in step {
        if let Some(after) = apply(edited.as_ref().unwrap_or(file), *document, op)? {
            edited = Some(after);
        }
    }
    Ok(edited)
}

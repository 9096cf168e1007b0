//! All of a file's edits: in one draft if that verifies, else in halves, down to single edits.

use super::draft::{Draft, NotTaken};
use super::splice::Splice;
use super::{Document, Error, Op, apply};

/// Below this size, as in a new override file, a second parse costs less than a draft.
const MIN_DRAFT_BYTES: usize = 128;

/// Operations that are made together or not at all, each with the index of its document.
pub type EditStep = Vec<(usize, Op)>;

/// Makes the steps in order. One that is refused is left out, and the others are still made.
///
/// For each step that changes the file, `keep` gets the text before and after it. `None` is a step that changes nothing.
/// The texts are those that single edits would give, but as a rule the file is parsed only once more.
pub fn apply_all<T>(
    file: &Document,
    steps: &[EditStep],
    keep: impl FnMut(&str, &str) -> T,
) -> Vec<Result<Option<T>, Error>> {
    let mut batch = Batch { original: file, latest: None, keep, results: Vec::with_capacity(steps.len()) };
    batch.make(steps);
    batch.results
}

struct Batch<'a, T, Keep> {
    original: &'a Document,
    latest: Option<Document>,
    keep: Keep,
    results: Vec<Result<Option<T>, Error>>,
}

impl<T, Keep: FnMut(&str, &str) -> T> Batch<'_, T, Keep> {
    fn make(&mut self, steps: &[EditStep]) {
        match steps {
            [] => {}
            [step] => self.make_one(step),
            _ => {
                if let Some(pass) = one_pass(self.latest.as_ref().unwrap_or(self.original), steps) {
                    self.accept(pass);
                } else {
                    let (first, second) = steps.split_at(steps.len() / 2);
                    self.make(first);
                    self.make(second);
                }
            }
        }
    }

    fn make_one(&mut self, step: &EditStep) {
        let before = self.latest.as_ref().unwrap_or(self.original);
        let result = match apply_step(before, step) {
            Ok(Some(after)) => {
                let kept = (self.keep)(before.text(), after.text());
                self.latest = Some(after);
                Ok(Some(kept))
            }
            Ok(None) => Ok(None),
            Err(error) => Err(error),
        };
        self.results.push(result);
    }

    /// Makes the verified splices again, to give `keep` the text of each step.
    fn accept(&mut self, pass: Pass) {
        let mut before = self.latest.as_ref().unwrap_or(self.original).text().to_owned();
        let mut after = before.clone();
        for step in pass.steps {
            let result = step.map(|splices| {
                if splices.is_empty() {
                    return None;
                }
                replay(&splices, &mut after);
                let kept = (self.keep)(&before, &after);
                replay(&splices, &mut before);
                Some(kept)
            });
            self.results.push(result);
        }
        if pass.after.is_some() {
            self.latest = pass.after;
        }
    }
}

/// The draft has made the same splices in the same text, so each fits.
fn replay(splices: &[Splice], text: &mut String) {
    for splice in splices {
        splice.apply(text);
    }
}

/// All of the operations, or the first refusal.
fn apply_step(file: &Document, ops: &[(usize, Op)]) -> Result<Option<Document>, Error> {
    match ops {
        [] => return Ok(None),
        [(document, op)] => return apply(file, *document, op),
        _ => {}
    }
    let is_tiny = ops.len() == 2 && file.text().len() < MIN_DRAFT_BYTES;
    if !is_tiny && let Some(mut pass) = one_pass(file, &[ops]) {
        pass.steps.pop().transpose()?;
        return Ok(pass.after);
    }
    let (first, second) = ops.split_at(ops.len() / 2);
    let half_done = apply_step(file, first)?;
    Ok(apply_step(half_done.as_ref().unwrap_or(file), second)?.or(half_done))
}

/// Steps that were made in one draft, which has been verified.
struct Pass {
    steps: Vec<Result<Vec<Splice>, Error>>,
    /// `None` if nothing changed.
    after: Option<Document>,
}

/// `None` if the steps cannot be made together, or the result is not as expected.
fn one_pass(file: &Document, steps: &[impl AsRef<[(usize, Op)]>]) -> Option<Pass> {
    let mut draft = Draft::new(file);
    let steps: Vec<_> = steps.iter().map(|step| add_step(&mut draft, step.as_ref())).collect::<Option<_>>()?;
    let changed = steps.iter().flatten().any(|splices| !splices.is_empty());
    let after = if changed { Some(draft.verify(file)?) } else { None };
    Some(Pass { steps, after })
}

/// The step's splices or its refusal; `None` if the draft is of no more use.
fn add_step(draft: &mut Draft, ops: &[(usize, Op)]) -> Option<Result<Vec<Splice>, Error>> {
    let mut splices = Vec::new();
    for (document, op) in ops {
        match draft.apply(*document, op) {
            Ok(splice) => splices.extend(splice),
            Err(NotTaken::Refused(error)) if splices.is_empty() => return Some(Err(error)),
            // A draft cannot take back the first half of a step.
            Err(NotTaken::Refused(_) | NotTaken::NeedsParse) => return None,
        }
    }
    Some(Ok(splices))
}

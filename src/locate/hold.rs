//! The comment `# tagwright: hold`, with which a person makes a tag in git stay.

use super::binding::{Binding, Setter};
use crate::model::{Code, Problem, RepoPath};
use crate::source::ResolvedSource;
use crate::yaml::{Document, KeyPath};

fn is_hold(comment: &str) -> bool {
    comment.to_ascii_lowercase().split("tagwright").skip(1).any(|rest| {
        let word = rest.trim_start().strip_prefix(':').and_then(|rest| rest.trim_start().strip_prefix("hold"));
        word.is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    })
}

/// The hold on the line of `key`, if there is one. `name` is the file's.
pub(super) fn at(file: &Document, document: usize, key: &KeyPath, name: impl std::fmt::Display) -> Option<Problem> {
    file.comments_at(document, key).any(is_hold).then(|| {
        Code::HoldComment
            .problem(format!("`{key}` in {name} has the comment `# tagwright: hold`"), "remove it to go on")
    })
}

/// A hold on a line that the binding would write, or whose list it would copy from another override file.
pub(super) fn on_places(binding: &Binding, resolved: &ResolvedSource<'_>) -> Result<Option<Problem>, Problem> {
    let Some(checkout) = &binding.checkout else { return Ok(None) };
    for (place, path) in binding.places.iter().filter_map(|place| Some((place, place.file.as_ref()?))) {
        let (Setter::Key(key) | Setter::InText(key, _) | Setter::Parameter { value: key, .. }) = &place.setter else {
            continue;
        };
        let mut hold = at(&*checkout.find(&RepoPath::root(), path.as_str())?.read()?, place.document, key, path);
        if hold.is_none() && place.seed.is_some() {
            hold = resolved.overrides.iter().find_map(|known| at(&known.document, 0, key, &known.file.path));
        }
        if hold.is_some() {
            return Ok(hold);
        }
    }
    Ok(None)
}

//! The comment `# tagwright: hold`, with which a person makes a tag in git stay.

use super::rendering::Rendering;
use super::site::{Setter, Site};
use crate::model::{Code, Problem, RepoPath};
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

/// A hold on a line that the site would write, or whose list it would copy from another override file.
pub(super) fn on_slots(site: &Site, rendering: &Rendering<'_>) -> Result<Option<Problem>, Problem> {
    let Some(checkout) = &site.checkout else { return Ok(None) };
    for (slot, path) in site.slots.iter().filter_map(|slot| Some((slot, slot.file.as_ref()?))) {
        let (Setter::Key(key) | Setter::InText(key, _) | Setter::Parameter { value: key, .. }) = &slot.setter else {
            continue;
        };
        let own = at(&*checkout.find(&RepoPath::root(), path.as_str())?.read()?, slot.document, key, path);
        let mut copied = rendering.overrides.iter().filter(|_| slot.seed.is_some());
        if let Some(hold) = own.or_else(|| copied.find_map(|known| at(&known.document, 0, key, &known.file.path))) {
            return Ok(Some(hold));
        }
    }
    Ok(None)
}

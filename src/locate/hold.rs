//! The comment `# tagwright: hold`, with which a person makes a tag in git stay.

use super::binding::{Binding, Setter};
use crate::model::{Application, Code, Problem, RepoPath};
use crate::source::{Layer, Override, Rank, SettingsOrigin};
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

/// Under `--file`, the hold at `key` of the Application's own manifest.
fn in_manifest(app: &Application, key: &KeyPath) -> Option<Problem> {
    let own = app.in_file.as_ref()?;
    at(&own.file, own.document, &own.prefix.then(key.steps()), &own.name)
}

/// Likewise for a layer of this source that the spec gives. It was read as JSON, and so has no comments itself.
pub(super) fn in_spec(app: &Application, source: usize, layer: &Layer, key: &KeyPath) -> Option<Problem> {
    app.in_file.as_ref()?;
    let helm = app.source_path(source).key("helm");
    let path = match layer.rank {
        Rank::ValuesObject(SettingsOrigin::Spec) => helm.key("valuesObject").then(layer.own_key(key)?.steps()),
        Rank::Parameter(SettingsOrigin::Spec, index) => helm.key("parameters").index(index).key("value"),
        _ => return None,
    };
    in_manifest(app, &path)
}

/// A hold on a line that the binding would write, or whose list it would copy from another override file.
pub(super) fn on_places(
    app: &Application,
    binding: &Binding,
    overrides: &[Override],
) -> Result<Option<Problem>, Problem> {
    for place in &binding.places {
        let (Setter::Key(key) | Setter::InText(key, _) | Setter::Parameter { value: key, .. }) = &place.setter else {
            continue;
        };
        let mut hold = match binding.checkout.as_ref().zip(place.file.as_ref()) {
            Some((checkout, path)) => {
                at(&*checkout.find(&RepoPath::root(), path.as_str())?.read()?, place.document, key, path)
            }
            None => in_manifest(app, key),
        };
        if hold.is_none() && place.seed.is_some() {
            hold = overrides.iter().find_map(|known| at(&known.document, 0, key, &known.file.path));
        }
        if hold.is_some() {
            return Ok(hold);
        }
    }
    Ok(None)
}

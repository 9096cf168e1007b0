//! Entries of `valueFiles` that start with `$name`, and the source that has this `ref`.

use std::fmt::Display;

use crate::model::{Application, Code, Problem, Shape, Source, hide_logins};

pub(super) fn unreadable_entry(entry: &str, why: &str, remedy: impl Into<String>) -> Problem {
    let cause = format!("Argo CD cannot read the values file `{}`: {why}", hide_logins(entry));
    Code::CannotRender.problem(cause, remedy.into())
}

/// For messages: a path or a piece that was made from `entry`.
///
/// Cleaning and cutting make a URL unrecognisable, so nothing is shown of an entry that holds a login.
pub(super) fn shown_part(entry: &str, part: impl Display) -> String {
    if hide_logins(entry) == entry { part.to_string() } else { "[hidden]".to_owned() }
}

/// For `$name/rest`: the index of the source with that `ref`, and the rest.
pub fn referenced_source<'e>(app: &Application, entry: &'e str) -> Result<Option<(usize, &'e str)>, Problem> {
    if entry.starts_with("\\$") {
        let why = "the backslash is stored as part of the name, so this is no `$ref`";
        return Err(unreadable_entry(entry, why, "remove the backslash; it belongs only inside a shell heredoc"));
    }
    if app.shape != Shape::Multiple {
        return Ok(None);
    }
    let Some(named) = entry.strip_prefix('$') else { return Ok(None) };
    let (name, rest) = named.split_at(named.find('/').unwrap_or(named.len()));
    match app.sources.iter().position(|source| source.ref_name.as_deref() == Some(name)) {
        Some(index) if app.sources[index].is_from_chart_repository() => Err(unreadable_entry(
            entry,
            &format!("`${name}` is a chart, and only git can serve files"),
            "put the `ref` on a git source",
        )),
        Some(index) => Ok(Some((index, rest))),
        None => {
            let known: Vec<_> =
                app.sources.iter().filter_map(|source| Some(format!("`${}`", source.ref_name.as_ref()?))).collect();
            let remedy = if name.contains("ARGOCD_") {
                "start the entry with `./`, since beside `sources` a leading `$` is always a ref".to_owned()
            } else if known.is_empty() {
                format!("add `ref: {name}` to the source that holds the file")
            } else {
                format!("use {}", known.join(" or "))
            };
            Err(unreadable_entry(entry, &format!("no source has the ref `${name}`"), remedy))
        }
    }
}

/// An entry that starts with `/` while a ref is unused: a shell has most likely expanded `$values` to nothing.
pub fn missing_ref_prefix(app: &Application, entry: &str) -> Option<Problem> {
    let entries = || app.sources.iter().flat_map(Source::value_files);
    let used = |name: &&str| {
        entries().any(|entry| entry.strip_prefix('$').and_then(|rest| rest.split('/').next()) == Some(name))
    };
    let refs = app.sources.iter().filter(|source| !source.renders()).filter_map(|source| source.ref_name.as_deref());
    let name = refs.into_iter().find(|name| entry.starts_with('/') && !used(name))?;
    let why = format!(
        "it is sought in the chart's own files while `${name}` is unused, as happens when a shell heredoc eats `${name}`"
    );
    Some(unreadable_entry(
        entry,
        &why,
        format!("write `${name}{}`, and quote the heredoc's delimiter (`<<'EOF'`)", hide_logins(entry)),
    ))
}

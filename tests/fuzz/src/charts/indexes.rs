//! An input is a chart repository's index. The stream must give for the chart `db` what a whole tree gives.

use serde_json::Value;

use super::index::Index;
use super::index_lines::IndexLines;
use crate::select::SemVer;

pub fn check(input: &str) {
    let shortened: String = IndexLines::new(input.as_bytes(), 0, &["version"]).map(Result::unwrap).collect();
    assert_eq!(shortened.lines().count(), input.lines().count());
    if let Some(versions) = versions(input) {
        assert!(versions.iter().all(|(version, _)| SemVer::parse(version).is_some()), "{versions:?}");
    }
    let Ok(tree) = serde_json::from_str::<Value>(input) else { return };
    let Some(entries) = tree["entries"]["db"].as_array() else { return };
    let is_usual =
        |entry: &Value| entry["version"].is_string() && (entry["urls"][0].is_string() || entry["urls"].is_null());
    if !entries.iter().all(is_usual) {
        return;
    }
    let entry =
        |entry: &Value| Some((entry["version"].as_str()?.to_owned(), entry["urls"][0].as_str().map(str::to_owned)));
    let wanted: Vec<_> =
        entries.iter().filter_map(entry).filter(|(version, _)| SemVer::parse(version).is_some()).collect();
    // Printed again, it has no key twice. After a comment it is YAML, though that refuses a few characters.
    assert_eq!(versions(&tree.to_string()).as_ref(), Some(&wanted));
    assert!(versions(&format!("#\n{tree:#}")).is_none_or(|as_yaml| as_yaml == wanted));
}

fn versions(text: &str) -> Option<Vec<(String, Option<String>)>> {
    let index = Index::read(|| Ok(text.as_bytes())).ok()?;
    Some(index.versions("db").into_iter().map(|entry| (entry.version, entry.url)).collect())
}

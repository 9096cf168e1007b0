//! An input is an AppProject's glob, and a text of one line.

use super::project_patterns::glob_matches;

pub fn check(input: &str) {
    let [glob, text, _] = crate::fields(input);
    let matches = glob_matches(glob, text);
    if glob.contains(['[', ']', '{', '}', '\\']) {
        return;
    }
    if !glob.contains(['*', '?']) {
        assert_eq!(matches, glob == text);
    }
    let example = glob.replace("**", "a/b").replace(['*', '?'], "c");
    assert!(glob_matches(glob, &example), "{example:?}");
    if matches && glob != "*" && !glob.contains("**") {
        assert_eq!(glob.matches('/').count(), text.matches('/').count(), "a wildcard took a slash");
    }
    if glob != "*" && !glob.contains(',') {
        assert_eq!(glob_matches(&format!("{{{glob},other}}"), text), matches || text == "other");
    }
}

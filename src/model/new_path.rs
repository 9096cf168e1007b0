//! The paths that git can commit but not check out, on Linux, macOS or Windows.

use super::RepoPath;

/// Of one name, on every common file system.
const MAX_NAME_BYTES: usize = 255;
/// macOS opens paths of up to 1,024 bytes.
const MAX_PATH_BYTES: usize = 1000;
const WINDOWS_DEVICES: [&str; 6] = ["con", "prn", "aux", "nul", "conin$", "conout$"];

/// Why nobody should commit a file at `path`. Of that, the folder `existing` is there already.
pub fn why_git_refuses(path: &RepoPath, existing: &RepoPath) -> Option<String> {
    if path.as_str().len() > MAX_PATH_BYTES {
        return Some(format!("its path is longer than the limit of {MAX_PATH_BYTES} bytes"));
    }
    path.segments().skip(existing.segments().count()).find_map(why_name_is_refused)
}

fn why_name_is_refused(name: &str) -> Option<String> {
    if name.len() > MAX_NAME_BYTES {
        return Some(format!("a name in its path is longer than the limit of {MAX_NAME_BYTES} bytes"));
    }
    let lower = name.to_ascii_lowercase();
    let why = if is_gits_own(&lower) {
        "git takes for one of its own"
    } else if !is_valid_on_windows(&lower) {
        "git cannot check out on Windows"
    } else {
        return None;
    };
    Some(format!("`{}` is a name that {why}", name.escape_debug()))
}

/// Whether NTFS or HFS+ would take it for `.git` or `.gitmodules`.
fn is_gits_own(name: &str) -> bool {
    let is_ignored = |character| matches!(character, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let visible = name.replace(is_ignored, "");
    let bare = visible.trim_end_matches([' ', '.']);
    match bare.split_once('~') {
        // The short names of NTFS: a start of the name, or of a hash of it, and a number.
        Some((stem, number)) if number.parse::<u32>().is_ok() => {
            ["git", "gitmod"].contains(&stem) || (bare.len() == 8 && "gi7eba".starts_with(stem))
        }
        _ => [".git", ".gitmodules"].contains(&bare),
    }
}

fn is_valid_on_windows(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end_matches(' ');
    let is_port = matches!(stem.as_bytes(), [b'c', b'o', b'm', b'1'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']);
    !name.contains(['\\', ':', '<', '>', '"', '|', '?', '*'])
        && !name.ends_with([' ', '.'])
        && !is_port
        && !WINDOWS_DEVICES.contains(&stem)
}

#[cfg(test)]
#[test]
fn only_new_names_that_some_system_refuses_are_refused() {
    let path = |text: &str| RepoPath::root().join(text).unwrap();
    let is_refused = |name: &str| why_git_refuses(&path(&format!("a:b/{name}/v.yaml")), &path("a:b")).is_some();
    let long = ["n".repeat(256), "é".repeat(128), vec!["n".repeat(200); 5].join("/")];
    let gits = [
        "git~1",
        "GIT~1 .",
        ".git ",
        ".Git.",
        ".git::$INDEX_ALLOCATION",
        "a\\.git",
        ".g\u{200c}it",
        ".gitmodules",
        "GITMOD~1",
        "gi7eb~10",
    ];
    for name in long.iter().map(String::as_str).chain(gits).chain(["aux", "NUL.yaml", "com1 .x", "a.", "a|b"]) {
        assert!(is_refused(name), "{name}");
    }
    for name in [&*"n".repeat(255), ".github", "git", "a~1", ".argocd-source-aux.yaml", "console", "com10", "é b"] {
        assert!(!is_refused(name), "{name}");
    }
}

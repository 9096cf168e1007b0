//! A path that is known to stay inside its repository and out of `.git`.

use std::fmt;

/// Segments joined by `/`, with no `.` or `..`. The root is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RepoPath(String);

impl RepoPath {
    /// Linux opens no longer path, so Argo CD could not read the file.
    const MAX_BYTES: usize = 4096;
    /// It bounds every recursion over folders.
    const MAX_DEPTH: usize = 128;

    /// The limit that it is past, as in "the path is …".
    pub fn past_limit(&self) -> Option<String> {
        if self.0.len() > Self::MAX_BYTES {
            Some(format!("longer than the limit of {} bytes", Self::MAX_BYTES))
        } else if self.0.len() > 2 * Self::MAX_DEPTH && self.segments().count() > Self::MAX_DEPTH {
            Some(format!("deeper than the limit of {} folders", Self::MAX_DEPTH))
        } else {
            None
        }
    }

    /// Follows `path` from this folder, or from the root if it starts with `/`. `None` if it leaves the repository.
    pub fn join(&self, path: &str) -> Option<Self> {
        let mut segments: Vec<&str> = if path.starts_with('/') { Vec::new() } else { self.segments().collect() };
        for segment in path.split('/') {
            match segment {
                "" | "." => {}
                ".." => drop(segments.pop()?),
                _ if segment.eq_ignore_ascii_case(".git") || segment.contains(char::is_control) => return None,
                _ => segments.push(segment),
            }
        }
        Some(Self(segments.join("/")))
    }

    pub fn root() -> Self {
        Self::default()
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn segments(&self) -> impl Iterator<Item = &str> {
        self.0.split('/').filter(|segment| !segment.is_empty())
    }

    #[must_use]
    pub fn parent(&self) -> Self {
        Self(self.0.rsplit_once('/').map_or("", |(parent, _)| parent).to_owned())
    }

    /// Whether it is named as a chart's archive is.
    pub fn is_archive(&self) -> bool {
        self.0.rsplit_once('.').is_some_and(|(_, ending)| ending == "tgz")
    }

    /// Whether this is `folder` or lies below it.
    pub fn is_within(&self, folder: &Self) -> bool {
        folder.is_root() || self.0.strip_prefix(&folder.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_root() { "." } else { &self.0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_cleaned_and_confined() {
        let folder = RepoPath::root().join("charts/shop").unwrap();
        let joined = |path| folder.join(path).map(|path| path.to_string());
        assert_eq!(joined("./a//b.yaml").as_deref(), Some("charts/shop/a/b.yaml"));
        assert_eq!(joined("../../env/p.yaml").as_deref(), Some("env/p.yaml"));
        assert_eq!(joined("/env/p.yaml").as_deref(), Some("env/p.yaml"));
        for outside in ["../../../x", "/../x", "/.git/config", "a/.GIT/x", "a\nb"] {
            assert_eq!(joined(outside), None, "{outside}");
        }
        assert!(folder.is_within(&folder.parent()) && !folder.is_within(&RepoPath::root().join("charts/sh").unwrap()));
    }
}

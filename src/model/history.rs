//! The last commits of a branch, as planning sees them.

use std::sync::Arc;

use jiff::Timestamp;

use super::path::RepoPath;
use super::problem::Problem;
use super::snapshot::Snapshot;

/// Who made a commit, and what its message says.
#[derive(Debug, Clone)]
pub struct Authorship {
    /// The author's address.
    pub email: String,
    pub subject: String,
    pub says_revert: bool,
}

/// A commit on the branch's line of first parents.
#[derive(Debug, Clone)]
pub struct Landed {
    pub id: String,
    pub at: Timestamp,
    pub own: Authorship,
    /// For a merge: those that it brought in.
    pub merged: Vec<Authorship>,
}

pub trait History: Send + Sync {
    /// Newest first. Each has a parent that can be read.
    fn commits(&self) -> &[Landed];

    /// The files as they were after the commit at `position`. One past the last stands for that one's parent.
    fn snapshot(&self, position: usize) -> Result<Arc<dyn Snapshot>, Problem>;

    fn has_changed(&self, position: usize, file: &RepoPath) -> Result<bool, Problem>;
}

impl Authorship {
    pub fn new(email: &str, message: &str) -> Self {
        /// As git, GitHub, GitLab and Gitea start a line of a revert, or of the merge of one.
        const STARTS: [&str; 7] =
            ["revert ", "revert:", "revert(", "reverts ", "reverted ", "this reverts ", "merge pull request 'revert "];
        let says_it = |line: &str| {
            let start: String = line.trim_start_matches([' ', '*']).chars().take(30).collect();
            STARTS.iter().any(|words| start.to_lowercase().starts_with(words))
        };
        let subject = message.lines().next().unwrap_or_default().trim().chars().take(1000).collect();
        Self { email: email.to_owned(), subject, says_revert: message.lines().any(says_it) }
    }
}

impl Landed {
    pub fn says_revert(&self) -> bool {
        self.own.says_revert || self.merged.iter().any(|commit| commit.says_revert)
    }
}

#[cfg(test)]
#[test]
fn a_revert_is_known_in_the_words_of_git_and_of_each_host() {
    let reverts = [
        "Revert \"build: automatic update of shop\"\n\nThis reverts commit 0123abc.",
        "Revert \"build: automatic update of shop\" (#12)",
        "Merge pull request #13 from org/revert-12-x\n\nRevert \"build: automatic update of shop\"",
        "Go back\n\nThis reverts merge request !12",
        "revert 0123abc\n\nrevert build: automatic update of shop",
        "Merge pull request 'Revert \"update\"' (#3) from x into main",
    ];
    assert!(reverts.iter().all(|message| Authorship::new("", message).says_revert));
    assert!(
        !["Lower the tag", "Do not revert this", "reverter: update"]
            .iter()
            .any(|message| Authorship::new("", message).says_revert)
    );
}

//! What went wrong, and what to do about it.

use std::fmt;
use std::sync::Arc;

use super::repository::hide_logins;

macro_rules! codes {
    ($($name:ident $text:literal,)*) => {
        /// Why an image ended as it did. The spellings are a contract with scripts and metrics.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Code { $($name,)* }

        impl Code {
            #[cfg(test)]
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$name => $text,)* }
            }
        }
    };
}

codes! {
    NewerTag "newer-tag",
    NewDigest "new-digest",
    NewName "new-name",
    UpToDate "up-to-date",
    NoStepBack "no-step-back",
    NotLive "not-live",
    NotMerged "not-merged",
    BuildTimeTie "build-time-tie",
    TooYoung "too-young",
    UnknownAge "unknown-age",
    Unsigned "unsigned",
    Paused "paused",
    OutsideWindow "outside-window",
    HoldComment "hold-comment",
    Group "group",
    Declined "declined",
    RolledBack "rolled-back",
    Rollback "rollback",
    Resumed "resumed",
    NoHistory "no-history",
    Soaking "soaking",
    UpstreamNotReady "upstream-not-ready",
    UpstreamDisagrees "upstream-disagrees",
    NotUsed "not-used",
    NoCandidate "no-candidate",
    Floating "floating",
    InvalidAnnotation "invalid-annotation",
    InvalidApplication "invalid-application",
    InvalidResource "invalid-resource",
    CannotRender "cannot-render",
    UnclearSource "unclear-source",
    UnclearKey "unclear-key",
    NoEffect "no-effect",
    Masked "masked",
    Shared "shared",
    Conflict "conflict",
    PinnedRevision "pinned-revision",
    WouldSplit "would-split",
    WouldBreak "would-break",
    Unproved "unproved",
    EditRefused "edit-refused",
    NotPermitted "not-permitted",
    Credentials "credentials",
    Registry "registry",
    Chart "chart",
    Git "git",
    PushRefused "push-refused",
    PullRequest "pull-request",
    Contended "contended",
    Reverted "reverted",
    Cluster "cluster",
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl serde::Serialize for Code {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// An error or a warning for a person. Whoever reports it adds the Application and the image.
#[derive(Debug, Clone, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{cause}; {remedy}")]
pub struct Problem {
    pub code: Code,
    pub kind: ProblemKind,
    pub cause: Arc<str>,
    pub remedy: Arc<str>,
}

/// What a caller can do about a problem.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ProblemKind {
    /// A person must correct something.
    Invalid,
    /// A host or a policy refuses us.
    Denied,
    /// There is no route to the host: its name is unknown, or no connection comes about.
    Unreachable,
    /// The host is there, but failed, is busy or broke off. A lost race counts too.
    Unavailable,
}

impl ProblemKind {
    /// Of an HTTP status that is no success.
    pub fn of_status(status: u16) -> Self {
        match status {
            401 | 403 | 407 => Self::Denied,
            408 | 429 | 500.. => Self::Unavailable,
            _ => Self::Invalid,
        }
    }

    /// Whether it may pass with nobody doing anything.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::Unreachable | Self::Unavailable)
    }
}

impl Code {
    /// A problem of the kind [`ProblemKind::Invalid`]. Any message may quote a URL, so logins are hidden here.
    pub fn problem(self, cause: impl Into<Arc<str>>, remedy: impl Into<Arc<str>>) -> Problem {
        Problem {
            code: self,
            kind: ProblemKind::Invalid,
            cause: without_logins(cause.into()),
            remedy: without_logins(remedy.into()),
        }
    }

    /// A problem that needs no remedy but another try.
    pub fn unavailable(self, cause: impl Into<Arc<str>>) -> Problem {
        self.problem(cause, "it is tried again in the next cycle").of_kind(ProblemKind::Unavailable)
    }
}

fn without_logins(text: Arc<str>) -> Arc<str> {
    if text.contains("://") { hide_logins(&text).into() } else { text }
}

impl Problem {
    #[must_use]
    pub fn of_kind(self, kind: ProblemKind) -> Self {
        Self { kind, ..self }
    }
}

impl serde::Serialize for Problem {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
#[test]
fn the_manual_has_every_code() {
    let (report, help) = (include_str!("../../docs/report.md"), include_str!("../../docs/troubleshooting.md"));
    for code in Code::ALL {
        assert!(report.contains(&format!("\n| `{code}` |")), "docs/report.md has no row for `{code}`");
        assert!(help.contains(&format!("\n### `{code}`\n")), "docs/troubleshooting.md has no section for `{code}`");
    }
}

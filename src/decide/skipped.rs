//! What a wildcard passes over, where a rule that names the image or chart would fail.

use crate::model::{Code, ProblemKind};

/// Nobody asked for this very one, so it is no error that it has no clear place or that we may not see its versions.
/// An outage, a refused push and a render that breaks still are.
/// `is_choosing`: its place is known and no version is chosen yet, so a denial is not git's.
pub(super) fn is_only_skipped(code: Code, kind: ProblemKind, is_choosing: bool) -> bool {
    match code {
        Code::Credentials => is_choosing && kind == ProblemKind::Denied,
        Code::UnclearKey
        | Code::UnclearSource
        | Code::NoEffect
        | Code::Masked
        | Code::Shared
        | Code::Conflict
        | Code::PinnedRevision
        | Code::WouldSplit
        | Code::EditRefused
        | Code::Registry
        | Code::Chart => kind != ProblemKind::Unavailable,
        _ => false,
    }
}

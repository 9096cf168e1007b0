//! Where a subject is written. The subjects of one lane are judged and delivered together.

use std::fmt;

use crate::model::BranchId;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Lane {
    Branch(BranchId),
    /// Side branches and pull requests, for this base.
    Review(BranchId),
    /// The Application's own spec.
    Spec,
}

impl Lane {
    /// The branch whose files it edits.
    pub fn base(&self) -> Option<&BranchId> {
        match self {
            Self::Branch(base) | Self::Review(base) => Some(base),
            Self::Spec => None,
        }
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, branch) = match self {
            Self::Branch(branch) => ("branch", branch),
            Self::Review(base) => ("review of", base),
            Self::Spec => return f.write_str("spec"),
        };
        write!(f, "{kind} {} in {}/{}", branch.name, branch.repository.host(), branch.repository.path())
    }
}

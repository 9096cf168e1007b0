//! The numbers of a version as a person reads them. SemVer cannot read `1.25.7.5604`, and puts `rc10` before `rc9`.
//!
//! They rank nothing. They only keep `semver` from a step back.

use std::cmp::Ordering;

use semver::Prerelease;

use super::SemVer;
use super::order::Run;

pub(super) struct LooseVersion {
    /// At least one.
    numbers: Vec<u64>,
    /// What follows them, less its punctuation.
    suffix: Vec<Run>,
}

impl LooseVersion {
    /// Numbers with `.` or `_` between them, after any of `release-`, `version-` and `v`, and before any text.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let mut rest = text.as_str();
        for prefix in ["release-", "version-", "v"] {
            rest = rest.strip_prefix(prefix).unwrap_or(rest);
        }
        let mut numbers = Vec::new();
        loop {
            let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
            numbers.push(digits.parse().ok()?);
            match after.strip_prefix(['.', '_']) {
                Some(next) if next.starts_with(|first: char| first.is_ascii_digit()) => rest = next,
                _ => {
                    return Some(Self {
                        numbers,
                        suffix: after.split(['-', '.', '_']).flat_map(Run::all_in).collect(),
                    });
                }
            }
        }
    }

    pub(super) fn is_dotted(&self) -> bool {
        self.numbers.len() > 1
    }

    fn number(&self, position: usize) -> u64 {
        self.numbers.get(position).copied().unwrap_or(0)
    }

    /// The release of its first three numbers, for a range to judge.
    pub(super) fn release(&self) -> SemVer {
        SemVer::new([0, 1, 2].map(|position| self.number(position)), Prerelease::EMPTY)
    }

    /// Missing numbers are 0, and the suffix plays no part.
    pub(super) fn compare_numbers(&self, other: &Self) -> Ordering {
        let positions = 0..self.numbers.len().max(other.numbers.len());
        positions.clone().map(|at| self.number(at)).cmp(positions.map(|at| other.number(at)))
    }

    /// Whether the two first differ in a number of the suffix, and this one's is lower. `rc1` is not lower than `beta5`.
    pub(super) fn has_lower_suffix_than(&self, other: &Self) -> bool {
        let difference = self.suffix.iter().zip(&other.suffix).find(|(own, other)| own != other);
        self.compare_numbers(other).is_eq()
            && matches!(difference, Some((own @ Run::Number(..), other @ Run::Number(..))) if own < other)
    }
}

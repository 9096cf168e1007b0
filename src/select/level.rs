//! How far a version may move from the current one, where no range says so.

use std::fmt;

use super::form::Form;
use crate::model::Version;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Patch,
    Minor,
    Major,
}

impl Level {
    pub fn parse(text: &str) -> Option<Self> {
        [Self::Patch, Self::Minor, Self::Major].into_iter().find(|level| text.eq_ignore_ascii_case(&level.to_string()))
    }

    /// Whether the step is at most this large. A new digest is a patch, and a step between tags of two forms is major.
    pub fn covers(self, from: &Version, to: &Version) -> bool {
        if self == Self::Major || from.tag == to.tag {
            return true;
        }
        let [from, to] = [from, to].map(|version| Form::parse(version.tag.as_ref()?.as_str()));
        from.zip(to).is_some_and(|(from, to)| from.is_like(&to) && is_within(Some(self), &from.numbers, &to.numbers))
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Patch => "patch",
            Self::Minor => "minor",
            Self::Major => "major",
        })
    }
}

/// Whether `numbers` keep those of `current` that must stay. With no level they are those of `^current`: up to the
/// first that is not 0.
pub(super) fn is_within(level: Option<Level>, current: &[u64], numbers: &[u64]) -> bool {
    let kept = match level {
        Some(Level::Patch) => 2,
        Some(Level::Minor) => 1,
        Some(Level::Major) => 0,
        None => current.iter().take(2).take_while(|&&number| number == 0).count() + 1,
    };
    current.iter().zip(numbers).take(kept).all(|(own, other)| own == other)
}

#[cfg(test)]
#[test]
fn a_step_has_the_level_of_the_first_number_that_changes() {
    let smallest = |from: &str, to: &str| {
        [Level::Patch, Level::Minor, Level::Major]
            .into_iter()
            .find(|level| level.covers(&from.parse().unwrap(), &to.parse().unwrap()))
            .unwrap()
            .to_string()
    };
    let pinned = format!("main@sha256:{}", "a".repeat(64));
    let steps = [
        ("1.2.3", "1.2.4"),
        ("main", &pinned),
        ("v1.2", "v1.3"),
        ("1.9.0", "2.0.0"),
        ("5", "6"),
        ("1.2.3", "1.2.4-rc1"),
        ("a", "b"),
    ];
    assert_eq!(
        steps.map(|(from, to)| smallest(from, to)),
        ["patch", "patch", "minor", "major", "major", "major", "major"]
    );
}

//! How far a version may move from the current one, where no range says so.

use std::fmt;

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

//! Key paths in the grammar of Helm's `--set`: `.` descends, `[2]` indexes, `\` escapes.

use std::fmt::{self, Write};
use std::str::FromStr;

use compact_str::CompactString;

use super::limits::MAX_DEPTH;

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    /// Paths are copied for each key that is looked up, and a short key takes no allocation.
    Key(CompactString),
    Index(usize),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KeyPath(Vec<Step>);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a key path (such as `image.tag` or `sidecars[1].image`; write `\\.` for a dot in a key)")]
pub struct InvalidPath(String);

impl KeyPath {
    pub fn of<'a>(keys: impl IntoIterator<Item = &'a str>) -> Self {
        Self(keys.into_iter().map(|key| Step::Key(key.into())).collect())
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    #[must_use]
    pub fn key(&self, key: &str) -> Self {
        Self::joined(&self.0, Step::Key(key.into()))
    }

    #[must_use]
    pub fn index(&self, index: usize) -> Self {
        Self::joined(&self.0, Step::Index(index))
    }

    #[must_use]
    pub fn then(&self, steps: &[Step]) -> Self {
        Self([self.steps(), steps].concat())
    }

    /// The last step, if it is a key.
    pub fn last_key(&self) -> Option<&str> {
        match self.0.last()? {
            Step::Key(key) => Some(key),
            Step::Index(_) => None,
        }
    }

    /// Another key of the same mapping. An item of a list has none.
    pub fn sibling(&self, key: &str) -> Option<Self> {
        self.last_key()?;
        Some(Self::joined(&self.0[..self.0.len() - 1], Step::Key(key.into())))
    }

    fn joined(steps: &[Step], last: Step) -> Self {
        let mut all = Vec::with_capacity(steps.len() + 1);
        all.extend_from_slice(steps);
        all.push(last);
        Self(all)
    }

    /// The path of the outermost list that this path goes into.
    pub fn enclosing_list(&self) -> Option<Self> {
        let index = self.0.iter().position(|step| matches!(step, Step::Index(_)))?;
        Some(Self::from(&self.0[..index]))
    }
}

impl From<&[Step]> for KeyPath {
    fn from(steps: &[Step]) -> Self {
        Self(steps.to_vec())
    }
}

fn steps(text: &str) -> Option<Vec<Step>> {
    let (mut steps, mut rest) = (Vec::new(), text.chars().peekable());
    loop {
        let mut key = CompactString::default();
        while let Some(character) = rest.next_if(|next| !matches!(next, '.' | '[')) {
            key.push(match character {
                '\\' => rest.next()?,
                ',' | '=' => return None,
                other => other,
            });
        }
        if key.is_empty() {
            return None;
        }
        steps.push(Step::Key(key));
        while rest.next_if_eq(&'[').is_some() {
            let digits: String = std::iter::from_fn(|| rest.next_if(char::is_ascii_digit)).collect();
            rest.next_if_eq(&']')?;
            steps.push(Step::Index(digits.parse().ok()?));
        }
        match rest.next() {
            None => return Some(steps),
            Some('.') => {}
            Some(_) => return None,
        }
    }
}

impl FromStr for KeyPath {
    type Err = InvalidPath;

    fn from_str(text: &str) -> Result<Self, InvalidPath> {
        let steps = steps(text).filter(|steps| steps.len() <= MAX_DEPTH);
        steps.map(|steps| Self::from(&steps[..])).ok_or_else(|| InvalidPath(text.to_owned()))
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Key(key) => {
                    f.write_str(if position == 0 { "" } else { "." })?;
                    for character in key.chars() {
                        if matches!(character, '.' | '[' | ',' | '=' | '\\') {
                            f.write_char('\\')?;
                        }
                        f.write_char(character)?;
                    }
                }
            }
        }
        Ok(())
    }
}

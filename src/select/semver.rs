//! A tag read as a version, as leniently as Helm and Argo CD read one: `v1.2` is 1.2.0.

use std::cmp::Ordering;

use semver::Prerelease;

/// Equal and ordered by SemVer precedence, whatever the spelling.
#[derive(Debug, Clone)]
pub struct SemVer {
    pub(super) numbers: [u64; 3],
    pub(super) pre: Prerelease,
    dotted: bool,
}

impl SemVer {
    pub fn parse(text: &str) -> Option<Self> {
        let (parts, pre) = split(text)?;
        let mut numbers = [0; 3];
        for (value, part) in numbers.iter_mut().zip(&parts) {
            *value = number(part)?;
        }
        Some(Self { numbers, pre, dotted: parts.len() > 1 })
    }

    pub(super) fn new(numbers: [u64; 3], pre: Prerelease) -> Self {
        Self { numbers, pre, dotted: true }
    }

    /// Whether `pin` names one version for good. `1.2` does not, since it also acts as `1.2.x`.
    pub fn is_exact(pin: &str) -> bool {
        let numbers = pin.split(['-', '+']).next().unwrap_or_default();
        Self::parse(pin).is_some() && numbers.split('.').count() == 3
    }

    pub fn is_prerelease(&self) -> bool {
        !self.pre.is_empty()
    }

    /// False for one bare number, which may as well be a date or a commit hash.
    pub fn is_dotted(&self) -> bool {
        self.dotted
    }
}

/// Cuts `[v]a[.b[.c]][-pre][+build]` into its one to three parts and its pre-release.
pub(super) fn split(text: &str) -> Option<(Vec<&str>, Prerelease)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let text = match text.split_once('+') {
        Some((_, "")) => return None,
        Some((rest, build)) => semver::BuildMetadata::new(build).ok().map(|_| rest)?,
        None => text,
    };
    let (core, pre) = match text.split_once('-') {
        Some((_, "")) => return None,
        Some((core, pre)) => (core, Prerelease::new(pre).ok()?),
        None => (text, Prerelease::EMPTY),
    };
    let parts: Vec<_> = core.splitn(4, '.').collect();
    (parts.len() <= 3).then_some((parts, pre))
}

pub(super) fn number(text: &str) -> Option<u64> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

impl Ord for SemVer {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.numbers, &self.pre).cmp(&(other.numbers, &other.pre))
    }
}

impl PartialOrd for SemVer {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for SemVer {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for SemVer {}

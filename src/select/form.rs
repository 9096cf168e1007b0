//! The form of a tag: a prefix, numbers with dots between them, and a suffix. `compatible` keeps it.

use semver::Prerelease;

use super::order::{Key, Run};
use super::semver::SemVer;

pub(super) struct Form<'a> {
    prefix: &'a str,
    /// At least one.
    pub numbers: Vec<u64>,
    suffix: Vec<Run>,
    /// The parts of the suffix whose digits are no numbers: commit hashes and processor architectures.
    names: Vec<&'a str>,
}

/// Its digits would pass for numbers. One that has no letter cannot be told from a build number.
fn is_commit_hash(part: &str) -> bool {
    let is_mixed = part.contains(|letter: char| letter.is_ascii_digit()) && part.contains(char::is_alphabetic);
    part.len() >= 7 && is_mixed && part.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_a_name(part: &str) -> bool {
    const FAMILIES: [&str; 7] = ["aarch", "amd", "arm", "armv", "mips", "ppc", "riscv"];
    let letters = part.split(|letter: char| letter.is_ascii_digit()).next().unwrap_or_default();
    let is_architecture = FAMILIES.contains(&letters) || matches!(part, "i386" | "i686" | "x64" | "x86");
    is_architecture || is_commit_hash(part.trim_start_matches("git").trim_start_matches('g'))
}

fn digits(number: u64) -> u32 {
    number.checked_ilog10().unwrap_or(0)
}

impl<'a> Form<'a> {
    /// `None` for a tag with no number, or whose first digit is in a commit's hash.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let is_digit = |letter: char| letter.is_ascii_digit();
        if text.split(['-', '_', '.']).find(|part| part.contains(is_digit)).is_some_and(is_commit_hash) {
            return None;
        }
        let (prefix, mut rest) = text.split_at(text.find(is_digit)?);
        let mut numbers = Vec::new();
        loop {
            let (number, after) = rest.split_at(rest.find(|letter| !is_digit(letter)).unwrap_or(rest.len()));
            numbers.push(number.parse().ok()?);
            match after.strip_prefix('.') {
                Some(next) if next.starts_with(is_digit) => rest = next,
                _ => {
                    let names = after.split(['-', '_', '.']).filter(|part| is_a_name(part)).collect();
                    return Some(Self { prefix, numbers, suffix: Run::all_in(after).collect(), names });
                }
            }
        }
    }

    /// The numbers of the suffix break ties.
    pub(super) fn key(self) -> Key {
        Key::Form(self.numbers, self.suffix)
    }

    /// Its first three numbers, for a range to judge.
    pub(super) fn release(&self) -> SemVer {
        SemVer::new([0, 1, 2].map(|position| self.numbers.get(position).copied().unwrap_or(0)), Prerelease::EMPTY)
    }

    /// A year or a date in the place of a major version is another form.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let is_alike = |pair: (&Run, &Run)| matches!(pair, (Run::Number(..), Run::Number(..))) || pair.0 == pair.1;
        self.prefix == other.prefix
            && self.numbers.len() == other.numbers.len()
            && self.numbers.iter().zip(&other.numbers).take(1).all(|(&a, &b)| digits(a).abs_diff(digits(b)) < 2)
            && self.names == other.names
            && self.suffix.len() == other.suffix.len()
            && self.suffix.iter().zip(&other.suffix).all(is_alike)
    }

    /// Whether it is built on an older base than `other`, as `-alpine3.19` is beside `-alpine3.20`.
    pub(super) fn has_older_base_than(&self, other: &Self) -> bool {
        self.base_numbers().lt(other.base_numbers())
    }

    /// Those that follow a word. What follows fewer than three letters, as in `-r3`, is a counter, which starts again
    /// with each version.
    fn base_numbers(&self) -> impl Iterator<Item = &Run> {
        let mut follows_a_word = false;
        self.suffix.iter().filter(move |run| match run {
            Run::Text(text) => {
                if text != "." {
                    follows_a_word = super::variant::ends_in_a_variant(text);
                }
                false
            }
            Run::Number(..) => follows_a_word,
        })
    }
}

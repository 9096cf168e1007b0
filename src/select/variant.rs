//! The words after a version that name another build of it, such as `alpine` in `6.2.5-alpine3.19`.

use super::loose::LooseVersion;
use crate::model::Tag;

/// These say how far a release has come, or what kind of number follows.
const NO_VARIANTS: [&str; 18] = [
    "alpha",
    "beta",
    "build",
    "canary",
    "dev",
    "edge",
    "final",
    "git",
    "hotfix",
    "milestone",
    "next",
    "nightly",
    "patch",
    "pre",
    "preview",
    "release",
    "sha",
    "snapshot",
];

fn is_commit_hash(part: &str) -> bool {
    let digits = part.strip_prefix('g').unwrap_or(part);
    digits.len() >= 6 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The letters that start each part but the first. Fewer than three are a counter's, as in `rc1` and `r10`.
fn words(tag: &Tag) -> impl Iterator<Item = &str> {
    let parts = tag.as_str().split(['-', '_']).skip(1).filter(|part| !is_commit_hash(part));
    let words = parts.filter_map(|part| part.split(|letter: char| !letter.is_ascii_alphabetic()).next());
    words.filter(|word| is_variant(word))
}

fn is_variant(word: &str) -> bool {
    word.len() >= 3 && !NO_VARIANTS.iter().any(|known| known.eq_ignore_ascii_case(word))
}

pub(super) fn ends_in_a_variant(text: &str) -> bool {
    text.split(['-', '_', '.']).rfind(|word| !word.is_empty()).is_some_and(is_variant)
}

/// The first word for a variant that the version `from` has, and `to` lacks.
pub fn dropped_variant<'a>(from: &'a Tag, to: &Tag) -> Option<&'a str> {
    let dropped = words(from).find(|word| !words(to).any(|kept| kept == *word))?;
    LooseVersion::parse(from.as_str()).map(|_| dropped)
}

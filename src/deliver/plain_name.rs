//! A name from a manifest file, on its way into a commit message or a pull request.

/// As long as a cluster lets a name be.
const MAX_NAME: usize = 253;

/// A name that a cluster takes stays as it is. In any other, nothing is left that git or a git host would act on,
/// such as a line end, a mention, `#12` or `[skip ci]`.
pub(super) fn plain_name(name: &str) -> String {
    let plain = |letter: char| if letter.is_alphanumeric() || matches!(letter, '-' | '.') { letter } else { '_' };
    name.chars().take(MAX_NAME).map(plain).collect()
}

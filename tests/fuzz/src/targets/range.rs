//! An input is two ranges and two versions, a line each.

use crate::select::{Range, SemVer};

pub fn check(input: &str) {
    let [first, second, tag, other_tag, _] = crate::fields(input);
    if let (Ok(one), Ok(other)) = (semver::Version::parse(tag), semver::Version::parse(other_tag)) {
        assert_eq!(SemVer::parse(tag).unwrap().cmp(&SemVer::parse(other_tag).unwrap()), one.cmp_precedence(&other));
    }
    let (Ok(range), Some(version)) = (first.parse::<Range>(), SemVer::parse(tag)) else { return };
    let allows = |text: &str| text.parse::<Range>().ok().map(|range| range.allows(&version));
    let allowed = range.allows(&version);
    assert_eq!(allows(&range.to_string()), Some(allowed));
    assert_eq!(allows(&format!("={tag}")), Some(true));
    assert!(!(allowed && version.is_prerelease()) || first.contains('-'), "a pre-release was not asked for");
    if let Some(by_second) = allows(second) {
        assert_eq!(allows(&format!("{first} || {second}")), Some(allowed || by_second));
        if !version.is_prerelease() && !first.contains('|') && !second.contains('|') {
            assert_eq!(allows(&format!("{first}, {second}")), Some(allowed && by_second));
            assert_eq!(allows(&format!("{first} {second}")), Some(allowed && by_second));
        }
    }
    if let Some(by_cargo) = by_cargo(first, tag) {
        assert_eq!(allowed, by_cargo);
    }
}

/// Cargo's dialect means the same where each term has an operator and a whole release, other than `~0.0.0`.
fn by_cargo(range: &str, tag: &str) -> Option<bool> {
    let (request, version) = (semver::VersionReq::parse(range).ok()?, semver::Version::parse(tag).ok()?);
    let has_operators = range.split(',').all(|term| term.trim_start().starts_with(['<', '>', '=', '~', '^']));
    let is_shared =
        |term: &semver::Comparator| term.patch.is_some() && term.pre.is_empty() && term.to_string() != "~0.0.0";
    (has_operators && request.comparators.iter().all(is_shared)).then(|| request.matches(&version))
}

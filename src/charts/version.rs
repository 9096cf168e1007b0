//! Which of a repository's versions a pin means, by Helm's rules.

use crate::select::{Range, SemVer};

/// No pin at all is any version.
pub(super) fn as_range(pin: &str) -> Option<Range> {
    if pin.is_empty() { "*" } else { pin }.parse().ok()
}

/// The version of that very text, else the highest that the pin allows as a range. Of equal ones the first wins.
pub(super) fn pick<'a, T>(pin: &str, versions: &'a [T], text: impl Fn(&T) -> &str) -> Option<&'a T> {
    if let Some(same) = versions.iter().find(|version| text(version) == pin) {
        return Some(same);
    }
    let range = as_range(pin)?;
    let parsed = versions.iter().rev().filter_map(|version| Some((SemVer::parse(text(version))?, version)));
    parsed.filter(|(number, _)| range.allows(number)).max_by(|one, other| one.0.cmp(&other.0)).map(|(_, best)| best)
}

#[cfg(test)]
#[test]
fn the_same_text_wins_and_else_a_pin_is_a_range() {
    let versions = ["1.2.0+b.3", "2.0.0-rc.1", "v1.3.0", "1.2.5", "1.1", "1.1.7", "junk"];
    for (pin, wanted, exact) in [
        ("1.3.0", Some("v1.3.0"), true),
        ("1.2.0", Some("1.2.0+b.3"), true),
        ("2.0.0-rc.1", Some("2.0.0-rc.1"), true),
        ("1.4.0", None, true),
        ("1.2", Some("1.2.5"), false),
        ("1.1", Some("1.1"), false),
        ("~1.2.0", Some("1.2.5"), false),
        ("1.2.x", Some("1.2.5"), false),
        ("", Some("v1.3.0"), false),
        ("HEAD", None, false),
    ] {
        assert_eq!((pick(pin, &versions, |text| text).copied(), SemVer::is_exact(pin)), (wanted, exact), "{pin}");
    }
}

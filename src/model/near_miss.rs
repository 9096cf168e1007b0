//! Whether one name is likely to be another, mistyped.

/// The number of slips between them, if it is small for their length. Case does not count.
///
/// A slip is a character that is added, dropped or replaced, or two that are swapped.
pub fn near_miss(typed: &str, known: &str) -> Option<usize> {
    let allowed = match typed.len().min(known.len()) {
        0..=2 => 0,
        3..=7 => 1,
        _ => 2,
    };
    if typed.len().abs_diff(known.len()) > allowed {
        return None;
    }
    let slips = strsim::osa_distance(&typed.to_lowercase(), &known.to_lowercase());
    (slips <= allowed).then_some(slips)
}

#[cfg(test)]
#[test]
fn a_longer_name_may_have_more_slips() {
    for (typed, known, wanted) in [
        ("DB", "db", Some(0)),
        ("db", "dc", None),
        ("wbe", "web", Some(1)),
        ("blog", "shop", None),
        ("chip", "shop", None),
        ("writeBackMethod", "write-back-method", Some(2)),
        ("chart-list", "image-list", None),
        ("", "web", None),
    ] {
        assert_eq!(near_miss(typed, known), wanted, "{typed}");
    }
}

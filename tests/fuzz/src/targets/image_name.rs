//! An input is an image's reference: a name, perhaps with a tag and a digest.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{ImageName, Version, split_reference};

/// The grammar of a name in the distribution specification.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let (label, part) = ("[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?", r"[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*");
    Regex::new(&format!(r"^({label}(\.{label})*(:[0-9]+)?/)?{part}(/{part})*$")).unwrap()
});

pub fn check(input: &str) {
    let (name, rest) = split_reference(input);
    assert!(input == format!("{name}{rest}") || input == format!("{name}:{rest}"));
    let Ok(image) = name.parse::<ImageName>() else {
        // The grammar also takes a first part for a path where it can only be meant as a host, and the reverse.
        return assert!(
            !NAME.is_match(name) || name.len() > 255 || name.contains(|c: char| c.is_uppercase() || c == '_')
        );
    };
    assert!(NAME.is_match(name) && image.as_str() == name && image.is(name));
    let normal = format!("{}/{}", image.registry(), image.repository());
    assert!(normal.len() > 255 || image.is(&normal), "{normal}");
    if let Ok(version) = rest.parse::<Version>() {
        let whole = version.after(name);
        let (again, rest) = split_reference(&whole);
        assert_eq!((again, rest.parse::<Version>().ok()), (name, Some(version)));
    }
}

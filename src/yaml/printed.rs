//! A plain scalar as a Helm template prints it. Helm reads every number as a float, so `1.10` comes out as `1.1`.

use super::Node;
use super::scalar::{Type, type_of};

impl Node<'_> {
    /// `None` if it comes out as it is spelt.
    pub fn misprinted(self) -> Option<String> {
        let scalar = self.scalar()?;
        let printed = match type_of(scalar) {
            Type::Bool(value) => value.to_string(),
            Type::Numeric => as_go_prints(as_go_reads(scalar.text)?),
            Type::Null | Type::String => return None,
        };
        (printed != scalar.text).then_some(printed)
    }
}

/// A date stays text, and so does a number with colons.
fn as_go_reads(text: &str) -> Option<f64> {
    let bare = text.replace('_', "").to_ascii_lowercase();
    let whole = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| i128::from_str_radix(bare.strip_prefix(prefix)?, radix).ok());
    whole.map_or(bare, |whole| whole.to_string()).parse().ok().filter(|number: &f64| number.is_finite())
}

fn as_go_prints(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => number.to_string(),
    }
}

#[cfg(test)]
#[test]
fn numbers_and_booleans_come_out_as_in_helm() {
    for (spelt, printed) in [
        ("1.10", Some("1.1")),
        ("2.0", Some("2")),
        ("010", Some("8")),
        ("0089", Some("89")),
        ("1_000", Some("1000")),
        ("0x1F", Some("31")),
        ("0b-1", Some("-1")),
        ("12e3", Some("12000")),
        ("20240101", Some("2.0240101e+07")),
        ("on", Some("true")),
        ("1.1", None),
        ("999999", None),
        ("1234e567", None),
        ("1.10.0", None),
        ("'1.10'", None),
        ("!!str 1.10", None),
        ("2024-01-15", None),
    ] {
        let document = super::Document::parse(format!("tag: {spelt}")).unwrap();
        assert_eq!(document.root(0).unwrap().get("tag").unwrap().misprinted().as_deref(), printed, "{spelt}");
    }
}

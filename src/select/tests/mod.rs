use proptest::prelude::*;

use super::*;
use crate::model::*;

mod choosing;
mod expressions;

fn allowed(range: &str, tags: &str) -> String {
    let range: Range = range.parse().unwrap();
    tags.split(' ').filter(|tag| range.allows(&SemVer::parse(tag).unwrap())).collect::<Vec<_>>().join(" ")
}

#[test]
fn ranges_mean_what_they_do_to_helm() {
    let tags = "0.0.3 0.0.4 0.3.1 0.4.0 3 3.1.0-rc.1 3.1 v3.1.4 3.1.9 3.2.0-beta 3.2.0 4.0.0-0 4.0.0";
    for (range, wanted) in [
        ("3.1", "3.1 v3.1.4 3.1.9"),
        ("3.1.4", "v3.1.4"),
        ("v3.X", "3 3.1 v3.1.4 3.1.9 3.2.0"),
        ("~3.1.4", "v3.1.4 3.1.9"),
        ("~> 3", "3 3.1 v3.1.4 3.1.9 3.2.0"),
        ("^3.1.5", "3.1.9 3.2.0"),
        ("^0.3", "0.3.1"),
        ("^0.0.3", "0.0.3"),
        ("^0.0", "0.0.3 0.0.4"),
        (">3.1", "3.2.0 4.0.0"),
        (">3", "4.0.0"),
        (">= 3, <=3.1", "3 3.1 v3.1.4 3.1.9"),
        ("=>3 !=3.1 <4", "3 3.2.0"),
        ("0.3 - 3.1", "0.3.1 0.4.0 3 3.1 v3.1.4 3.1.9"),
        ("<0.1 || 4.x", "0.0.3 0.0.4 4.0.0"),
        ("3.x-0", "3 3.1.0-rc.1 3.1 v3.1.4 3.1.9 3.2.0-beta 3.2.0"),
        (">=3.2.0-0 <4", "3.2.0-beta 3.2.0 4.0.0-0"),
    ] {
        assert_eq!(allowed(range, tags), wanted, "{range}");
    }
    for bad in ["", "latest", "1.2.3.4", ">=", "~~1", "1.x |", "1 ||", "1,,2", "- 2", "1.y"] {
        assert!(bad.parse::<Range>().is_err(), "{bad}");
    }
}

#[test]
fn versions_are_read_leniently_and_ordered_by_precedence() {
    let ascending = [
        "1",
        "v1.0.0",
        "1.2-alpine",
        "1.2.0",
        "1.2.3-2",
        "1.2.3-10",
        "1.2.3-rc10",
        "1.2.3-rc2",
        "01.2.3",
        "1.10",
        "2031-04-09",
        "2031.04.09",
    ];
    let texts =
        ascending.iter().rev().chain(&["V8.2", "8.2.1.4", "8.2_1", "8.2.0-rc.01", "1.", "v", "99999999999999999999"]);
    let mut versions: Vec<_> = texts.filter_map(|text| Some((SemVer::parse(text)?, text))).collect();
    versions.sort();
    assert!(versions.iter().map(|(_, text)| **text).eq(ascending));
}

#[test]
fn a_variant_is_a_word_after_the_version_that_is_no_stage_counter_or_hash() {
    for (from, to, wanted) in [
        ("6.2.5-alpine", "6.2.5", Some("alpine")),
        ("v16-alpine3.19", "17-slim", Some("alpine")),
        ("3.12-rc1-slim-bookworm", "3.12-slim", Some("bookworm")),
        ("1.2.3-debian-11-r10", "1.2.4-debian-12-r0", None),
        ("6.2.5-alpine3.9", "6.2.5-alpine3.19", None),
        ("2.0.0-beta.1", "2.0.0", None),
        ("2.0.0-SNAPSHOT", "2.0.0", None),
        ("1.0.0-3-gabcde12", "1.0.0-fade123", None),
        ("feature-cart", "main", None),
    ] {
        assert_eq!(dropped_variant(&from.parse().unwrap(), &to.parse().unwrap()), wanted, "{from} to {to}");
    }
}

#[test]
fn globs_follow_go() {
    for (glob, text, wanted) in [
        ("*-rc*", "1.3-rc1", true),
        ("1.?.0", "1.10.0", false),
        ("[^v]*", "v1", false),
        ("[!v]*", "v1", true),
        ("1.[0-2].*", "1.2.0", true),
        ("{a,b}", "a", false),
        ("a\\*", "a*", true),
        ("a.c", "abc", false),
        ("*", "a/b", false),
    ] {
        assert_eq!(glob.parse::<Glob>().unwrap().matches(text), wanted, "{glob} on {text}");
    }
    assert!(["[", "[]", "[a-]", "a\\"].iter().all(|glob| glob.parse::<Glob>().is_err()));
}

#[test]
fn names_compare_in_normal_form_and_print_as_spelt() {
    let redis: ImageName = "redis".parse().unwrap();
    for same in
        ["library/redis", "docker.io/redis", "index.docker.io/library/redis", "registry-1.docker.io/library/redis"]
    {
        assert!(redis.is(same), "{same}");
    }
    assert!(!redis.is("harbor.example/library/redis") && !redis.is("bitnami/redis"));
    let ported: ImageName = "Depot:5000/library/web".parse().unwrap();
    assert_eq!(
        (ported.registry(), ported.path(), ported.as_str()),
        ("depot:5000", "library/web", "Depot:5000/library/web")
    );
    assert_eq!(split_reference("depot:5000/web:1@sha256:ab"), ("depot:5000/web", "1@sha256:ab"));
    assert_eq!(split_reference("depot:5000/web"), ("depot:5000/web", ""));
    assert!(["", "a b", "Acme/web", "a/../b", "web:1"].iter().all(|name| name.parse::<ImageName>().is_err()));
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn any_text_is_parsed_or_refused(text in r"[-+<>=!~^|*.,:@/\[\]\\xv0-9a é ]{0,24}|\PC{0,12}") {
        let (name, rest) = split_reference(&text);
        prop_assert!(text.starts_with(name) && text.ends_with(rest));
        if let Ok(name) = text.parse::<ImageName>() {
            prop_assert!(name.is(&text) && !name.repository().is_empty());
        }
        if let Ok(tagged) = text.parse::<Version>() {
            prop_assert_eq!(tagged.to_string(), text.as_str());
        }
        if let (Ok(range), Some(version)) = (text.parse::<Range>(), SemVer::parse(&text)) {
            prop_assert!(range.allows(&version));
        }
        if let Ok(glob) = text.parse::<Glob>() {
            prop_assert!(glob.matches(&text) || text.contains(['*', '?', '[', '\\']));
        }
    }

    #[test]
    fn comparisons_agree_with_the_order_of_numbers(a in [0..12_u64, 0..12, 0..12], b in [0..12_u64, 0..12, 0..12]) {
        let spell = |[major, minor, patch]: [u64; 3]| format!("{major}.{minor}.{patch}");
        let version = SemVer::parse(&spell(a)).unwrap();
        for (sign, wanted) in [("<", a < b), ("<=", a <= b), ("=", a == b), ("!=", a != b), (">= v", a >= b), (">", a > b)] {
            prop_assert_eq!(format!("{sign}{}", spell(b)).parse::<Range>().unwrap().allows(&version), wanted);
        }
    }
}

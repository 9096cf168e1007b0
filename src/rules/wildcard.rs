//! A name with `*` in it, which stands for any text, slashes too.

use std::sync::{Arc, LazyLock};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use quick_cache::sync::Cache;

use crate::model::{Invalid, Kind, Name};

const MAX_BYTES: usize = 255;

#[derive(Debug, Clone)]
pub(super) struct Wildcard(Arc<GlobSet>);

impl Wildcard {
    pub(super) fn is_in(text: &str) -> bool {
        text.contains('*')
    }

    pub(super) fn new(text: &str, kind: Kind) -> Result<Self, Invalid> {
        /// A fleet repeats a few patterns thousands of times.
        static COMPILED: LazyLock<Cache<String, Wildcard>> = LazyLock::new(|| Cache::new(256));
        let signs: &[u8] = if kind == Kind::Image { b"*._-/:" } else { b"*._-/" };
        let invalid =
            || Invalid::new(text, format!("is not a wildcard (a part of the {kind}'s name, and `*` for any text)"));
        if text.len() > MAX_BYTES || !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || signs.contains(&byte)) {
            return Err(invalid());
        }
        COMPILED.get_or_insert_with(text, || {
            // To the library `**` is special.
            let mut pattern: Vec<char> = text.chars().collect();
            pattern.dedup_by(|one, other| (*one, *other) == ('*', '*'));
            let glob = GlobBuilder::new(&String::from_iter(pattern)).build();
            let set = glob.and_then(|glob| GlobSetBuilder::new().add(glob).build()).map_err(|_| invalid())?;
            Ok(Self(Arc::new(set)))
        })
    }

    /// An image matches as it is spelt, or under any of its other names.
    pub(super) fn matches(&self, name: &Name) -> bool {
        let set = &self.0;
        let Name::Image(image) = name else { return set.is_match(name.as_str()) };
        let (registry, path) = (image.registry(), image.repository());
        set.is_match(image.as_str())
            || set.is_match(format!("{registry}/{path}"))
            || (registry == "docker.io" && (set.is_match(path) || set.is_match(path.trim_start_matches("library/"))))
    }
}

#[cfg(test)]
#[test]
fn a_star_is_any_text() {
    for (pattern, image, wanted) in [
        ("*", "reg.example:5000/shop/web", true),
        ("reg.example/shop/*", "reg.example/shop/a/b", true),
        ("reg.example/shop/*", "reg.example/shopping/a", false),
        ("reg.example/**/web", "reg.example/web", false),
        ("*/web", "reg.example/shop/web", true),
        ("docker.io/*", "redis", true),
        ("red*", "docker.io/library/redis", true),
        ("bitnami/*", "index.docker.io/bitnami/redis", true),
        ("bitnami/*", "quay.io/bitnami/redis", false),
    ] {
        let wildcard = Wildcard::new(pattern, Kind::Image).unwrap();
        assert_eq!(wildcard.matches(&Name::Image(image.parse().unwrap())), wanted, "{pattern} on {image}");
    }
    assert!(Wildcard::new("{a,b}*", Kind::Image).is_err());
}

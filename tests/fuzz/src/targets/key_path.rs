//! An input is a key path, and its lines are also the keys of one.

use crate::yaml::{KeyPath, Step};

pub fn check(input: &str) {
    if let Ok(path) = input.parse::<KeyPath>() {
        assert_eq!(path.to_string().parse::<KeyPath>().ok().as_ref(), Some(&path));
        assert!(matches!(path.steps().first(), Some(Step::Key(_))));
        if !input.contains(['\\', '[']) {
            assert_eq!(path, KeyPath::of(input.split('.')));
        }
    }
    let keys: Vec<_> = input.split('\n').filter(|key| !key.is_empty()).take(8).collect();
    if !keys.is_empty() {
        let path = KeyPath::of(keys).index(input.len());
        assert_eq!(path.to_string().parse::<KeyPath>().ok(), Some(path));
    }
}

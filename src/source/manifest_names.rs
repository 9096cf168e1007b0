//! The Applications and ApplicationSets of one file, by name.

use std::collections::HashMap;

use crate::model::objects_in;
use crate::yaml::{Document, KeyPath, Node};

/// Each with its document and its place in that.
pub(super) struct ManifestsByName(pub HashMap<(&'static str, String), Vec<(usize, KeyPath)>>);

impl ManifestsByName {
    pub(super) fn of(document: &Document) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for kind in ["Application", "ApplicationSet"] {
            for (index, prefix, node) in objects_in(document, "argoproj.io", kind) {
                if let Some(name) = metadata_field(node, "name") {
                    by_name.entry((kind, name.to_owned())).or_default().push((index, prefix));
                }
            }
        }
        Self(by_name)
    }
}

pub(super) fn metadata_field<'a>(object: Node<'a>, key: &str) -> Option<&'a str> {
    object.get("metadata")?.get(key)?.text()
}

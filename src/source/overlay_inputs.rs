//! The images that a Kustomize source's resources and patches name, before any `images` entry acts on them.

use std::sync::Arc;

use serde_json::Value;

use super::directory::MAX_TOTAL_BYTES;
use super::files::File;
use super::overlay_fields::{PathOrText, beside, list, text};
use crate::yaml::{Document, Node, Step};

/// Resources, patches and replacements that are read for one source.
const MAX_FILES: usize = 20_000;
/// No reference is longer than this.
const MAX_REFERENCE_BYTES: usize = 600;

/// An image as a resource or a patch spells it.
pub struct ImageUse {
    /// Of the kustomization that lists it.
    pub position: usize,
    pub reference: String,
    pub is_patch: bool,
    /// None for a patch that is written inline.
    pub file: Option<File>,
}

#[derive(Default)]
pub struct OverlayInputs {
    pub uses: Vec<ImageUse>,
    /// The positions of kustomizations whose `replacements` or `transformers` could set an image.
    pub rewriters: Vec<usize>,
    /// Some file could not be read, or was past a limit.
    pub has_gaps: bool,
    /// `configurations` can make any field an image.
    reads_any_field: bool,
    files_read: usize,
    bytes_read: usize,
}

fn patches(root: Option<Node<'_>>) -> impl Iterator<Item = PathOrText<'_>> {
    let lists = ["patchesStrategicMerge", "patches", "patchesJson6902"];
    lists.into_iter().flat_map(move |key| list(root, key)).filter_map(PathOrText::of_patch)
}

/// The patch files that a kustomization lists.
pub fn patch_files(kustomization: &File, document: &Document) -> Vec<File> {
    let file = |patch| match patch {
        PathOrText::Path(path) => beside(kustomization, path),
        PathOrText::Text(_) => None,
    };
    patches(document.root(0)).filter_map(file).collect()
}

impl OverlayInputs {
    pub(super) fn new<'a>(mut kustomizations: impl Iterator<Item = &'a Document>) -> Self {
        let reads_any_field = kustomizations.any(|document| list(document.root(0), "configurations").next().is_some());
        Self { reads_any_field, ..Self::default() }
    }

    /// Adds what the kustomization at `position` lists.
    pub(super) fn add(&mut self, position: usize, own: &File, document: &Document, resources: &[File]) {
        for file in resources {
            if let Some(document) = self.read(Some(file)) {
                self.add_uses(position, &document, false, Some(file));
            }
        }
        let root = document.root(0);
        self.add_patches(position, own, root);
        let mut rewrites = list(root, "transformers").next().is_some();
        for item in list(root, "replacements") {
            rewrites |= match text(item, "path") {
                Some(path) => self.read(beside(own, path).as_ref()).is_none_or(|file| file.roots().any(may_set_image)),
                None => may_set_image(item),
            };
        }
        if rewrites {
            self.rewriters.push(position);
        }
    }

    /// Adds the patches that `root` lists: a kustomization, or a source's `kustomize` block.
    pub(super) fn add_patches(&mut self, position: usize, own: &File, root: Option<Node<'_>>) {
        for patch in patches(root) {
            let (file, document) = match patch {
                PathOrText::Path(path) => {
                    let file = beside(own, path);
                    let document = self.read(file.as_ref());
                    (file, document)
                }
                PathOrText::Text(text) => (None, Document::parse(text).ok().map(Arc::new)),
            };
            match document {
                Some(document) => self.add_uses(position, &document, true, file.as_ref()),
                None => self.has_gaps = true,
            }
        }
    }

    /// The limit that the files are past, if any.
    pub(super) fn past_limit(&self) -> Option<String> {
        if self.files_read > MAX_FILES {
            return Some(format!("{MAX_FILES} files"));
        }
        (self.bytes_read > MAX_TOTAL_BYTES).then(|| format!("{} MiB of manifests", MAX_TOTAL_BYTES >> 20))
    }

    fn read(&mut self, file: Option<&File>) -> Option<Arc<Document>> {
        self.files_read += 1;
        let has_room = self.past_limit().is_none();
        let document = file.filter(|_| has_room).and_then(|file| file.read().ok());
        match &document {
            Some(document) => self.bytes_read += document.text().len(),
            None => self.has_gaps = true,
        }
        document
    }

    fn add_uses(&mut self, position: usize, document: &Document, is_patch: bool, file: Option<&File>) {
        let is_definition = |root: &Node<'_>| root.get("kind").and_then(Node::text) == Some("CustomResourceDefinition");
        for root in document.roots().filter(|root| !is_definition(root)) {
            root.walk(&mut |path, node| {
                let is_image = self.reads_any_field || if is_patch { is_in_patch(path) } else { is_in_pod(path) };
                let text = node.text().filter(|text| is_image && text.len() <= MAX_REFERENCE_BYTES);
                if let Some(reference) = text {
                    self.uses.push(ImageUse {
                        position,
                        reference: reference.to_owned(),
                        is_patch,
                        file: file.cloned(),
                    });
                }
            });
        }
    }
}

/// The fields that Kustomize takes for images by itself.
fn is_in_pod(path: &[Step]) -> bool {
    match path {
        [.., Step::Key(list), Step::Index(_), Step::Key(key)] => {
            key == "image" && (list == "containers" || list == "initContainers")
        }
        [.., Step::Key(parent), Step::Key(key)] => parent == "image" && key == "reference",
        _ => false,
    }
}

/// A JSON patch gives a field's value without its key.
fn is_in_patch(path: &[Step]) -> bool {
    match path {
        [Step::Index(_), Step::Key(key)] => key == "value",
        [.., Step::Key(key)] => key == "image" || key == "reference",
        _ => false,
    }
}

/// The references that a patch gives to `image` keys.
pub(super) fn images_in_patch(patch: &Value) -> Vec<&str> {
    let is_operation = patch["path"].as_str().is_some_and(|path| path.ends_with("/image"));
    let own = patch[if is_operation { "value" } else { "image" }].as_str();
    let children = patch.as_object().into_iter().flat_map(|map| map.values());
    let children = children.chain(patch.as_array().into_iter().flatten());
    own.into_iter().chain(children.flat_map(images_in_patch)).collect()
}

/// Whether a path with dots ends at an image, or at something that holds one.
pub(super) fn leads_to_image(path: &str) -> bool {
    const HOLDERS: [&str; 7] =
        ["image", "reference", "containers", "initContainers", "spec", "template", "jobTemplate"];
    let last = path.rsplit('.').next().unwrap_or_default();
    let is_item = last == "*" || last == "-" || last.ends_with(']') || last.parse::<i64>().is_ok();
    let after_containers = path.rsplit_once("ontainers.").map(|(_, rest)| rest);
    let is_container = after_containers.is_some_and(|rest| rest == last || rest.matches(['[', ']']).count() == 2);
    HOLDERS.contains(&last) || (is_item && is_container)
}

/// Whether a replacement targets an image, or something that holds one.
pub(super) fn may_set_image(replacement: Node<'_>) -> bool {
    let mut found = false;
    replacement.walk(&mut |path, node| {
        if matches!(path, [.., Step::Key(key), Step::Index(_)] if key.eq_ignore_ascii_case("fieldPaths")) {
            found |= leads_to_image(node.text().unwrap_or_default());
        }
    });
    found
}

//! From rendered manifests to their image references.

use crate::model::{Rendered, fingerprint, split_reference};
use crate::yaml::{Document, Node};

/// The grammar of tags allows no more.
const MAX_WORD: usize = 128;

/// One document is parsed at a time, which takes far less memory than all at once.
pub(super) fn read(manifests: &str) -> Rendered {
    let (mut images, mut words) = (Vec::new(), Vec::new());
    for text in manifests.split("\n---") {
        if text.lines().any(|line| line.trim_end() == "kind: CustomResourceDefinition") {
            continue;
        }
        let is_in_a_tag = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '.' | '-');
        let own = text.split(|letter| !is_in_a_tag(letter)).filter(|word| (1..=MAX_WORD).contains(&word.len()));
        words.extend(own.map(fingerprint));
        if text.contains("image")
            && let Ok(document) = Document::parse(text)
        {
            document.roots().for_each(|root| add_images(root, &mut images));
        }
    }
    words.sort_unstable();
    words.dedup();
    Rendered { images, words: words.into() }
}

fn add_images(node: Node<'_>, images: &mut Vec<String>) {
    if let Some(image) = node.get("image").and_then(Node::text).map(str::trim).filter(|image| !image.is_empty()) {
        // Operators' resources often give the tag a field of its own.
        let tag = ["tag", "imageTag", "version"].into_iter().find_map(|key| node.get(key)?.text());
        match tag {
            Some(tag) if split_reference(image).1.is_empty() => images.push(format!("{image}:{tag}")),
            _ => images.push(image.to_owned()),
        }
    }
    for child in node.entries().into_iter().map(|(_, value)| value).chain(node.items()) {
        add_images(child, images);
    }
}

#[cfg(test)]
#[test]
fn images_are_found_in_any_kind_but_not_in_text_or_a_schema() {
    let rendered = read(
        "---\nkind: Pod\nspec:\n  containers:\n  - {image: 'a:1', args: [--helper=h:4.0]}\n  - image: a:1\n\
         ---\nkind: Prometheus\nspec: {image: p, version: v2}\n\
         ---\nkind: ConfigMap\ndata:\n  pod: |\n    image: c:3\n\
         ---\nkind: CustomResourceDefinition\nspec: {default: {image: 'd:5'}}\n",
    );
    assert_eq!(rendered.images, ["a:1", "a:1", "p:v2"]);
    assert_eq!(["4.0", "4", "5"].map(|word| rendered.mentions(word)), [true, false, false]);
}

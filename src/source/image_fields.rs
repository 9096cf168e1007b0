//! The `image` keys of Kubernetes objects, of whatever kind.

use crate::model::{ImageName, split_reference};
use crate::yaml::{Document, KeyPath, Node, Step};

/// Kinds that hold only text or schemas.
const KINDS_WITHOUT_IMAGES: [&str; 3] = ["ConfigMap", "Secret", "CustomResourceDefinition"];
/// Keys below which `image` is a name that someone chose, and no field.
const KEYS_WITHOUT_IMAGES: [&str; 6] =
    ["annotations", "labels", "matchLabels", "nodeSelector", "podAnnotations", "env"];
/// Kinds whose images are those of other Applications.
const KINDS_OF_CHILDREN: [&str; 2] = ["Application", "ApplicationSet"];
/// The endings of API groups whose objects say which images are allowed.
const POLICY_GROUPS: [&str; 3] = ["kyverno.io", "gatekeeper.sh", "sigstore.dev"];
/// Where `image` is a mapping, the keys that may hold the name.
const NAME_KEYS: [&str; 4] = ["repository", "repo", "name", "reference"];
const TAG_KEYS: [&str; 3] = ["tag", "imageTag", "version"];

/// One value of a document.
#[derive(Clone)]
pub struct FieldValue {
    pub key: KeyPath,
    pub text: String,
    /// Equal for the same bytes. `None` if it comes through `<<`, so that setting it here would add a key.
    pub scalar: Option<String>,
}

/// An `image` key, with the keys beside it that complete it.
#[derive(Clone)]
pub struct ImageField {
    pub document: usize,
    /// With the registry that a key beside it gives.
    pub name: String,
    /// The name, or the whole reference.
    pub value: FieldValue,
    pub tag: Option<FieldValue>,
    pub digest: Option<FieldValue>,
    /// The key is made for a name alone, so no tag can be appended to it.
    pub takes_no_tag: bool,
    /// It is in a child Application or a policy, so the source itself does not run it.
    pub is_only_mentioned: bool,
}

pub fn image_fields(file: &Document) -> Vec<ImageField> {
    let mut fields = Vec::new();
    for (document, root) in file.roots().enumerate() {
        let mut search = Search { document, root, path: Vec::new(), only_mentions: false, fields: Vec::new() };
        // An object with `items` stands for those, whatever its kind.
        match root.get("items").filter(|items| items.is_list()) {
            Some(items) => search.child(Step::Key("items".into()), items),
            None => search.node(root),
        }
        fields.extend(search.finish());
    }
    fields
}

fn only_mentions_images(object: Node<'_>, kind: &str) -> bool {
    let api_version = object.get("apiVersion").and_then(Node::text).unwrap_or_default();
    let group = api_version.split('/').next().unwrap_or_default();
    (group == "argoproj.io" && KINDS_OF_CHILDREN.contains(&kind))
        || POLICY_GROUPS.iter().any(|ending| group.ends_with(ending))
}

struct Search<'a> {
    document: usize,
    root: Node<'a>,
    path: Vec<Step>,
    /// Of the object that is being searched.
    only_mentions: bool,
    fields: Vec<ImageField>,
}

impl<'a> Search<'a> {
    fn child(&mut self, step: Step, node: Node<'a>) {
        if node.is_map() || node.is_list() {
            self.path.push(step);
            self.node(node);
            self.path.pop();
        }
    }

    fn node(&mut self, node: Node<'a>) {
        let kind = node.get("apiVersion").and(node.get("kind")).and_then(Node::text);
        if kind.is_some_and(|kind| KINDS_WITHOUT_IMAGES.contains(&kind)) {
            return;
        }
        let outer = self.only_mentions;
        self.only_mentions |= kind.is_some_and(|kind| only_mentions_images(node, kind));
        if let Some(image) = node.get("image") {
            let here = KeyPath::from(&self.path[..]);
            let field = match NAME_KEYS.iter().find(|key| image.get(key).and_then(Node::text).is_some()) {
                Some(key) => self.field(&here.key("image"), image, key),
                None => self.field(&here, node, "image"),
            };
            self.fields.extend(field);
        }
        for (key, child) in node.entries() {
            // Argo CD applies no status.
            let is_status = key == "status" && kind.is_some();
            if !is_status && !KEYS_WITHOUT_IMAGES.contains(&key) {
                self.child(Step::Key(key.into()), child);
            }
        }
        for (index, child) in node.items().enumerate() {
            self.child(Step::Index(index), child);
        }
        self.only_mentions = outer;
    }

    /// The field whose name is at `name_key` of `map`, which stands at `path`.
    fn field(&self, path: &KeyPath, map: Node<'a>, name_key: &str) -> Option<ImageField> {
        let value_at = |key: &str| {
            let node = map.get(key).filter(|node| !node.is_map() && !node.is_list())?;
            let key = path.key(key);
            let scalar = Some(self.root.scalar_id(&key)).filter(|id| !id.contains('.'));
            Some(FieldValue { key, text: node.text().unwrap_or_default().to_owned(), scalar })
        };
        let value = value_at(name_key).filter(|value| !value.text.is_empty())?;
        let own = split_reference(value.text.trim()).0;
        let mut parts = Vec::new();
        if !own.parse::<ImageName>().is_ok_and(|name| name.has_registry()) {
            let prefixes = ["registry", "repository"].into_iter().filter(|key| *key != name_key);
            let prefixes = prefixes.filter_map(|key| map.get(key)?.text()).filter(|prefix| !prefix.is_empty());
            parts.extend(prefixes.map(|prefix| prefix.trim_end_matches('/')));
        }
        parts.push(own);
        Some(ImageField {
            document: self.document,
            name: parts.join("/"),
            tag: TAG_KEYS.into_iter().find_map(value_at),
            digest: value_at("digest").filter(|digest| !digest.text.is_empty()),
            takes_no_tag: !matches!(name_key, "image" | "reference"),
            is_only_mentioned: self.only_mentions,
            value,
        })
    }

    /// A value that comes through `<<` is set where it is written, if that is a field too.
    fn finish(self) -> Vec<ImageField> {
        let Self { root, mut fields, .. } = self;
        let values = fields.iter().flat_map(|field| [Some(&field.value), field.tag.as_ref(), field.digest.as_ref()]);
        let written = values.flatten().filter(|value| value.scalar.is_some());
        let written: Vec<_> = written.filter_map(|value| Some((root.at(&value.key)?, value.clone()))).collect();
        for field in &mut fields {
            for value in [Some(&mut field.value), field.tag.as_mut(), field.digest.as_mut()].into_iter().flatten() {
                if value.scalar.is_none()
                    && let Some(node) = root.at(&value.key)
                    && let Some((_, origin)) = written.iter().find(|(other, _)| other.is(node))
                {
                    *value = origin.clone();
                }
            }
        }
        fields
    }
}

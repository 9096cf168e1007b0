//! The Kubernetes objects of a kustomization while it is built: which of them a selector picks, and their images.

use serde_json::{Value, json};

use super::overlay_fields::{field, list, text};
use crate::model::Pattern;
use crate::yaml::Node;

/// Where Kustomize looks for images besides `containers` and `initContainers`.
const VOLUME_PATHS: [&str; 2] = ["spec/volumes[]/image/reference", "spec/template/spec/volumes[]/image/reference"];

pub(super) struct Object {
    pub json: Value,
    /// It stands for what a remote base, a chart or a plugin adds, and has the images that are assumed for that.
    pub is_assumed: bool,
    /// The names and namespaces that it has had, the first one first.
    earlier: Vec<(String, String)>,
}

/// A further field that holds an image, by `configurations` or a transformer's `fieldSpecs`.
#[derive(Clone)]
pub(super) struct ImagePath {
    kind: Option<String>,
    path: String,
}

impl ImagePath {
    pub(super) fn read(spec: Node<'_>) -> Option<Self> {
        Some(Self { kind: text(spec, "kind").map(str::to_owned), path: text(spec, "path")?.to_owned() })
    }

    pub(super) fn of_volumes() -> Vec<Self> {
        VOLUME_PATHS.map(|path| Self { kind: None, path: path.to_owned() }).into()
    }
}

/// Which of an object's names a selector may use.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Names {
    FirstOrLast,
    Any,
}

impl Object {
    pub(super) fn new(json: Value) -> Self {
        Self { json, is_assumed: false, earlier: Vec::new() }
    }

    pub(super) fn assumed(references: &[String]) -> Self {
        let containers: Value = references.iter().map(|reference| json!({"image": reference})).collect();
        Self { is_assumed: true, ..Self::new(json!({"containers": containers})) }
    }

    pub(super) fn text(&self, pointer: &str) -> &str {
        self.json.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub(super) fn kind(&self) -> &str {
        self.json["kind"].as_str().unwrap_or_default()
    }

    fn group_and_version(&self) -> (&str, &str) {
        let both = self.json["apiVersion"].as_str().unwrap_or_default();
        both.split_once('/').unwrap_or(("", both))
    }

    /// Kustomize has the schemas of Kubernetes' own kinds, and so knows which of their lists merge.
    pub(super) fn is_custom(&self) -> bool {
        let group = self.group_and_version().0;
        group.contains('.') && !group.ends_with(".k8s.io")
    }

    /// Its name and namespace.
    pub(super) fn id(&self) -> (&str, &str) {
        let text = |key: &str| self.json["metadata"][key].as_str();
        (text("name").unwrap_or_default(), text("namespace").filter(|name| !name.is_empty()).unwrap_or("default"))
    }

    /// To be called before anything that may rename it.
    pub(super) fn remember_id(&mut self) {
        let (name, namespace) = self.id();
        let id = (name.to_owned(), namespace.to_owned());
        if self.earlier.last() != Some(&id) {
            self.earlier.push(id);
        }
    }

    fn ids(&self, names: Names) -> impl Iterator<Item = (&str, &str)> {
        let count = if names == Names::Any { usize::MAX } else { 1 };
        let earlier = self.earlier.iter().take(count).map(|(name, namespace)| (name.as_str(), namespace.as_str()));
        earlier.chain([self.id()])
    }

    /// Whether a patch with no target, or a generator that merges, means this object.
    pub(super) fn is_named_by(&self, other: &Self) -> bool {
        !self.is_assumed && self.kind() == other.kind() && self.ids(Names::Any).any(|id| id == other.id())
    }

    pub(super) fn is_selected(&self, selector: &Selector<'_>, names: Names) -> bool {
        self.has_id(selector, names) && self.has_labels(selector)
    }

    /// A selector in a replacement's `reject` counts by its names alone, and by its labels alone.
    pub(super) fn is_rejected(&self, selector: &Selector<'_>) -> bool {
        let Selector { group, version, kind, name, namespace, labels, annotations } = selector;
        let gives_id = [group, version, kind, name, namespace].iter().any(|part| part.is_some());
        (gives_id && self.has_id(selector, Names::Any))
            || (labels.or(*annotations).is_some() && self.has_labels(selector))
    }

    fn has_id(&self, selector: &Selector<'_>, names: Names) -> bool {
        let (group, version) = self.group_and_version();
        !self.is_assumed
            && fits(selector.kind, self.kind())
            && fits(selector.group, group)
            && fits(selector.version, version)
            && self.ids(names).any(|(name, _)| fits(selector.name, name))
            && self.ids(names).any(|(_, namespace)| fits(selector.namespace, namespace))
    }

    fn has_labels(&self, selector: &Selector<'_>) -> bool {
        let metadata = &self.json["metadata"];
        selector.labels.is_none_or(|terms| meets_all(terms, &metadata["labels"]))
            && selector.annotations.is_none_or(|terms| meets_all(terms, &metadata["annotations"]))
    }

    /// Sets a field of `metadata`, or with `map` one of its labels or annotations.
    fn set_metadata(&mut self, map: Option<&str>, key: &str, value: &str) {
        let change = map.map_or_else(|| json!({key: value}), |map| json!({map: {key: value}}));
        json_patch::merge(&mut self.json, &json!({"metadata": change}));
    }

    /// Calls `visit` once for each field that an `images` entry acts on.
    pub(super) fn for_each_image(&mut self, paths: &[ImagePath], visit: &mut dyn FnMut(&mut String)) {
        if self.kind() == "CustomResourceDefinition" {
            return;
        }
        in_containers(&mut self.json, visit);
        let mut seen = Vec::new();
        for ImagePath { kind, path } in paths {
            let keys: Vec<_> = path.split('/').map(|key| key.trim_end_matches("[]")).collect();
            let is_in_container = matches!(keys[..], [.., "containers" | "initContainers", "image"]);
            if kind.as_deref().is_none_or(|kind| kind == self.kind()) && !is_in_container && !seen.contains(&keys) {
                at_keys(&mut self.json, &keys, visit);
                seen.push(keys);
            }
        }
    }
}

fn in_containers(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| in_containers(item, visit)),
        Value::Object(fields) => {
            for (key, value) in fields {
                in_containers(value, visit);
                if (key == "containers" || key == "initContainers") && value.is_array() {
                    at_keys(value, &["image"], visit);
                }
            }
        }
        _ => {}
    }
}

fn at_keys(value: &mut Value, keys: &[&str], visit: &mut dyn FnMut(&mut String)) {
    match (value, keys) {
        (Value::String(text), []) => visit(text),
        (Value::Array(items), [_, ..]) => items.iter_mut().for_each(|item| at_keys(item, keys, visit)),
        (Value::Object(fields), [key, rest @ ..]) => {
            if let Some(value) = fields.get_mut(*key) {
                at_keys(value, rest, visit);
            }
        }
        _ => {}
    }
}

/// New names, a namespace, labels and annotations for all objects. Later steps select by these.
#[derive(Default)]
pub(super) struct MetadataChange<'a> {
    namespace: Option<&'a str>,
    prefix: Option<&'a str>,
    suffix: Option<&'a str>,
    /// `labels` or `annotations`, a key and its value.
    pairs: Vec<(&'static str, &'a str, &'a str)>,
}

impl<'a> MetadataChange<'a> {
    /// `added` is what Argo CD sets in it.
    pub(super) fn of_kustomization(own: Option<Node<'a>>, added: Option<Node<'a>>) -> Self {
        let setting = |name| [added, own].into_iter().find_map(|root| text(root?, name));
        let [namespace, prefix, suffix] = ["namespace", "namePrefix", "nameSuffix"].map(setting);
        let mut change = Self { namespace, prefix, suffix, pairs: Vec::new() };
        for root in [own, added].into_iter().flatten() {
            for item in list(Some(root), "labels") {
                change.add("labels", field(item, "pairs"));
            }
            change.add("labels", field(root, "commonLabels"));
            change.add("annotations", field(root, "commonAnnotations"));
        }
        change
    }

    /// `None` for a built-in transformer of another kind, and for one that changes only some objects.
    pub(super) fn of_transformer(kind: &str, root: Node<'a>) -> Option<Self> {
        let mut change = Self::default();
        match kind {
            "LabelTransformer" => change.add("labels", field(root, "labels")),
            "AnnotationsTransformer" => change.add("annotations", field(root, "annotations")),
            "PrefixTransformer" | "SuffixTransformer" | "PrefixSuffixTransformer" => {
                (change.prefix, change.suffix) = (text(root, "prefix"), text(root, "suffix"));
            }
            "NamespaceTransformer" => change.namespace = text(field(root, "metadata")?, "namespace"),
            _ => return None,
        }
        let is_for_all =
            |spec| text(spec, "kind").is_none() && text(spec, "path").is_some_and(|path| path.starts_with("metadata/"));
        list(Some(root), "fieldSpecs").any(is_for_all).then_some(change)
    }

    fn add(&mut self, name: &'static str, map: Option<Node<'a>>) {
        let entries = map.into_iter().flat_map(Node::entries);
        self.pairs.extend(entries.map(|(key, value)| (name, key, value.text().unwrap_or_default())));
    }

    /// What it adds to one object.
    pub(super) fn bytes(&self) -> usize {
        let names = [self.namespace, self.prefix, self.suffix].into_iter().flatten();
        names.chain(self.pairs.iter().flat_map(|&(name, key, value)| [name, key, value])).map(str::len).sum()
    }

    pub(super) fn apply(&self, object: &mut Object) {
        for &(map, key, value) in &self.pairs {
            object.set_metadata(Some(map), key, value);
        }
        if let Some(namespace) = self.namespace {
            object.remember_id();
            object.set_metadata(None, "namespace", namespace);
        }
        for (prefix, suffix) in [(self.prefix, None), (None, self.suffix)] {
            if prefix.or(suffix).is_some() {
                let name = [prefix.unwrap_or_default(), object.id().0, suffix.unwrap_or_default()].concat();
                object.remember_id();
                object.set_metadata(None, "name", &name);
            }
        }
    }
}

/// A patch's `target`, or a replacement's `source`, `select` or `reject`.
pub(super) struct Selector<'a> {
    group: Option<&'a str>,
    version: Option<&'a str>,
    kind: Option<&'a str>,
    name: Option<&'a str>,
    namespace: Option<&'a str>,
    labels: Option<&'a str>,
    annotations: Option<&'a str>,
}

impl<'a> Selector<'a> {
    pub(super) fn read(map: Node<'a>) -> Self {
        let [group, version, kind, name, namespace, labels, annotations] =
            ["group", "version", "kind", "name", "namespace", "labelSelector", "annotationSelector"]
                .map(|name| text(map, name));
        Self { group, version, kind, name, namespace, labels, annotations }
    }

    pub(super) fn at(map: Node<'a>, name: &str) -> Option<Self> {
        field(map, name).filter(|selector| selector.is_map()).map(Self::read)
    }
}

/// Each part of a selector is a regular expression over the whole text.
fn fits(wanted: Option<&str>, text: &str) -> bool {
    let Some(wanted) = wanted.filter(|wanted| *wanted != text) else { return true };
    wanted.contains(['.', '*', '+', '?', '[', '(', '|', '\\', '^', '$'])
        && format!("^(?:{wanted})$").parse::<Pattern>().is_ok_and(|pattern| pattern.matches(text))
}

/// `terms` is a label selector of Kubernetes.
fn meets_all(terms: &str, labels: &Value) -> bool {
    let mut is_in_set = false;
    let is_between_terms = |letter| {
        is_in_set = (is_in_set || letter == '(') && letter != ')';
        letter == ',' && !is_in_set
    };
    terms.split(is_between_terms).all(|term| meets(term.trim(), labels))
}

fn meets(term: &str, labels: &Value) -> bool {
    let value = |key: &str| labels[key.trim()].as_str();
    if let Some((start, set)) = term.trim_end_matches(')').split_once('(') {
        let (key, operator) = start.trim().rsplit_once(' ').unwrap_or_default();
        return set.split(',').any(|member| value(key) == Some(member.trim())) == (operator == "in");
    }
    if let Some((key, other)) = term.split_once("!=") {
        return value(key) != Some(other.trim());
    }
    if let Some((key, wanted)) = term.split_once('=') {
        return value(key) == Some(wanted.trim_start_matches('=').trim());
    }
    term.strip_prefix('!').map_or_else(|| value(term).is_some(), |key| value(key).is_none())
}

#[cfg(test)]
#[test]
fn label_selectors_are_read_as_in_kubernetes() {
    let labels = json!({"app": "web", "tier": "front"});
    for terms in ["app=web", "app==web, tier", "app!=db,!team", "app in (db, web),tier notin (back)", "team!=a"] {
        assert!(meets_all(terms, &labels), "{terms}");
    }
    for terms in ["app=db", "app=web,team", "!app", "app in (db,api)", "app notin (db,web)", "app!=web"] {
        assert!(!meets_all(terms, &labels), "{terms}");
    }
}

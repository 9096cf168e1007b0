//! What a chart's `Chart.yaml` and `Chart.lock` say, or its `requirements.yaml` and `requirements.lock`.

use super::files::{Checkout, File};
use crate::model::{Problem, RepoPath};
use crate::select::{Range, SemVer};
use crate::yaml::{KeyPath, Node};

/// Entries in one chart's `dependencies`.
pub(super) const MAX_DEPENDENCIES: usize = 500;

#[derive(Default)]
pub(super) struct ChartYaml {
    pub name: String,
    pub version: String,
    pub app_version: Option<String>,
    pub dependencies: Vec<Dependency>,
}

pub(super) struct Dependency {
    pub name: String,
    /// A version or a range.
    pub version: String,
    /// Empty for a chart that is only in `charts/`.
    pub repository: String,
    pub alias: Option<String>,
    /// Keys of the parent's values. The first that holds a boolean says whether it is enabled.
    pub conditions: Vec<KeyPath>,
    pub tags: Vec<String>,
    pub imports: Vec<Import>,
}

/// An item of `import-values`: a mapping of the child's values, and where the parent gets it.
pub(super) struct Import {
    pub child: KeyPath,
    pub parent: KeyPath,
}

fn text(node: Node<'_>, key: &str) -> Option<String> {
    node.get(key)?.text().filter(|text| !text.is_empty()).map(str::to_owned)
}

fn items<'a>(node: Node<'a>, key: &str) -> impl Iterator<Item = Node<'a>> {
    node.get(key).into_iter().flat_map(Node::items)
}

/// These paths know no escapes and no indexes, and `.` is the top.
fn dotted(path: &str) -> KeyPath {
    KeyPath::of(path.split('.').filter(|key| !key.is_empty()))
}

impl Import {
    fn read(node: Node<'_>) -> Option<Self> {
        Some(match node.text() {
            Some(name) => Self { child: dotted(&format!("exports.{name}")), parent: KeyPath::default() },
            None => Self { child: dotted(&text(node, "child")?), parent: dotted(&text(node, "parent")?) },
        })
    }
}

impl Dependency {
    fn read(node: Node<'_>) -> Option<Self> {
        let condition = text(node, "condition").unwrap_or_default();
        Some(Self {
            name: text(node, "name")?,
            version: text(node, "version").unwrap_or_default(),
            repository: text(node, "repository").unwrap_or_default(),
            alias: text(node, "alias"),
            conditions: condition.trim().split(',').filter(|path| !path.is_empty()).map(dotted).collect(),
            tags: items(node, "tags").filter_map(Node::text).map(str::to_owned).collect(),
            imports: items(node, "import-values").filter_map(Import::read).collect(),
        })
    }

    /// The `dependencies` of a file; `None` if the file is missing or has no such key.
    fn all_in(file: &File) -> Result<Option<Vec<Self>>, Problem> {
        let document = file.read()?;
        let Some(list) = document.root(0).and_then(|root| root.get("dependencies")) else { return Ok(None) };
        if list.items().len() > MAX_DEPENDENCIES {
            return Err(file.unusable(format!("it lists more than {MAX_DEPENDENCIES} dependencies")));
        }
        Ok(Some(list.items().filter_map(Self::read).collect()))
    }

    /// The key of the parent's values under which it gets its own.
    pub(super) fn key(&self) -> &str {
        self.alias.as_ref().unwrap_or(&self.name)
    }

    /// Whether Helm takes this chart of `charts/` for it.
    pub(super) fn means(&self, chart: &ChartYaml) -> bool {
        self.name == chart.name && (self.version.is_empty() || self.allows(&chart.version))
    }

    pub(super) fn allows(&self, version: &str) -> bool {
        match (self.version.parse::<Range>(), SemVer::parse(version)) {
            (Ok(range), Some(version)) => range.allows(&version),
            _ => false,
        }
    }
}

impl ChartYaml {
    pub(super) fn read(checkout: &Checkout, folder: &RepoPath) -> Result<Self, Problem> {
        let file = checkout.find(folder, "Chart.yaml")?;
        let document = file.read()?;
        let Some(root) = document.root(0) else { return Ok(Self::default()) };
        let dependencies = match Dependency::all_in(&checkout.find(folder, "requirements.yaml")?)? {
            Some(required) => required,
            None => Dependency::all_in(&file)?.unwrap_or_default(),
        };
        Ok(Self {
            name: text(root, "name").unwrap_or_default(),
            version: text(root, "version").unwrap_or_default(),
            app_version: root.get("appVersion").and_then(Node::misprinted).or_else(|| text(root, "appVersion")),
            dependencies,
        })
    }
}

/// The entries of the chart's lock, each with the one version that was resolved.
pub(super) fn locked(checkout: &Checkout, folder: &RepoPath) -> Result<Vec<Dependency>, Problem> {
    match Dependency::all_in(&checkout.find(folder, "Chart.lock")?)? {
        Some(entries) => Ok(entries),
        None => Ok(Dependency::all_in(&checkout.find(folder, "requirements.lock")?)?.unwrap_or_default()),
    }
}

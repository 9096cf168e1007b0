//! What moves with the dependencies of a chart in git: the lock's digest, and the archives in `charts/`.

use serde::Serialize;
use serde_json::{Value, json};

use super::chart::ChartFolder;
use super::files::{Checkout, File};
use crate::model::{Code, Digest, Problem, RepoPath, escape_like_go};
use crate::select::{Range, SemVer};
use crate::yaml::{Document, Node};

/// A dependency as Helm hashes it: these fields in this order, and no others.
#[derive(Clone, Serialize)]
struct Entry {
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    version: String,
    repository: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    condition: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    enabled: bool,
    #[serde(rename = "import-values", skip_serializing_if = "Vec::is_empty")]
    imports: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    alias: Option<String>,
}

/// As Helm reads it, to which an unquoted `1.10` is `1.1`.
pub(super) fn field_of(node: Node<'_>, key: &str) -> Option<String> {
    let value = node.get(key)?;
    value.misprinted().or_else(|| value.text().map(str::to_owned)).filter(|text| !text.is_empty())
}

impl Entry {
    fn read(node: Node<'_>) -> Self {
        let items = |key| node.get(key).into_iter().flat_map(Node::items);
        let sorted = |item: Node<'_>| {
            let mut json = item.try_to_json().unwrap_or_default();
            json.sort_all_objects();
            json
        };
        Self {
            name: field_of(node, "name").unwrap_or_default(),
            version: field_of(node, "version").unwrap_or_default(),
            repository: field_of(node, "repository").unwrap_or_default(),
            condition: field_of(node, "condition"),
            tags: items("tags").filter_map(Node::text).map(str::to_owned).collect(),
            enabled: field_of(node, "enabled").as_deref() == Some("true"),
            imports: items("import-values").map(sorted).collect(),
            alias: field_of(node, "alias"),
        }
    }

    fn all_in(document: &Document) -> Vec<Self> {
        let listed = document.root(0).and_then(|root| root.get("dependencies"));
        listed.into_iter().flat_map(Node::items).map(Self::read).collect()
    }
}

/// The file that lists a chart's dependencies.
pub(super) fn declared_in(checkout: &Checkout, folder: &RepoPath) -> Result<File, Problem> {
    let requirements = checkout.find(folder, "requirements.yaml")?;
    if requirements.exists() { Ok(requirements) } else { checkout.find(folder, "Chart.yaml") }
}

fn digest_of(json: &Value) -> String {
    Digest::of(escape_like_go(&json.to_string()).as_bytes()).to_string()
}

#[derive(Clone)]
struct Lock {
    path: RepoPath,
    entries: Vec<Entry>,
    digest: String,
}

/// A chart in `charts/`.
#[derive(Clone)]
struct Copy {
    /// Before links.
    path: RepoPath,
    name: String,
    version: String,
    is_archive: bool,
}

#[derive(Clone)]
pub struct Dependencies {
    /// The file that lists them.
    pub file: RepoPath,
    declared: Vec<Entry>,
    lock: Option<Lock>,
    copies: Vec<Copy>,
}

/// What changes besides the versions.
#[derive(Default)]
pub struct MovedDependencies {
    /// The lock, and its new digest.
    pub digest: Option<(RepoPath, String)>,
    pub new_archive: Option<RepoPath>,
    pub old_archives: Vec<RepoPath>,
}

impl Dependencies {
    pub fn read(file: &File, folder: &RepoPath) -> Result<Self, Problem> {
        let (checkout, mut declared) = (&file.checkout, Entry::all_in(&*file.read()?));
        let is_old_form = file.path.segments().last() == Some("requirements.yaml");
        let lock_file = checkout.find(folder, if is_old_form { "requirements.lock" } else { "Chart.lock" })?;
        let mut lock = None;
        if lock_file.exists() {
            let document = lock_file.read()?;
            let digest = document.root(0).and_then(|root| field_of(root, "digest")).unwrap_or_default();
            let entries = Entry::all_in(&document);
            // Helm hashes the URL that a repository's name stands for, and the lock shows which.
            for (own, locked) in declared.iter_mut().zip(&entries) {
                if own.repository.starts_with('@') || own.repository.starts_with("alias:") {
                    own.repository.clone_from(&locked.repository);
                }
            }
            lock = Some(Lock { path: lock_file.path, entries, digest });
        }
        let mut copies = Vec::new();
        let charts = checkout.find(folder, "charts")?.path;
        for vendored in (ChartFolder { checkout: checkout.clone(), folder: folder.clone() }).vendored()?.0 {
            let Some(path) = charts.join(&vendored.name) else { continue };
            let is_archive = vendored.is_archive && checkout.find(&charts, &vendored.name)?.path == path;
            copies.push(Copy { path, name: vendored.yaml.name, version: vendored.yaml.version, is_archive });
        }
        Ok(Self { file: file.path.clone(), declared, lock, copies })
    }

    /// The lock, and the version that it has for the dependency at `position`.
    pub fn locked(&self, position: usize) -> Option<(&RepoPath, &str)> {
        let lock = self.lock.as_ref()?;
        let entry = lock.entries.get(position)?;
        (entry.name == self.declared.get(position)?.name).then_some((&lock.path, &entry.version))
    }

    fn copies_of(&self, position: usize) -> impl Iterator<Item = &Copy> {
        let name = self.declared.get(position).map(|entry| &entry.name);
        self.copies.iter().filter(move |copy| Some(&copy.name) == name)
    }

    pub fn is_vendored(&self, position: usize) -> bool {
        self.copies_of(position).next().is_some()
    }

    /// Why the dependency at `position` cannot be moved as Helm would move it.
    pub fn obstacle(&self, position: usize) -> Option<Problem> {
        if let Some(copy) = self.copies_of(position).find(|copy| !copy.is_archive) {
            let cause =
                format!("{} is a folder or a link, which Helm would go on using whatever the version", copy.path);
            return Some(Code::NoEffect.problem(cause, "replace it with the chart's archive, or remove it"));
        }
        let lock = self.lock.as_ref()?;
        // Helm 2 hashed only the requirements, and Helm still accepts that for `requirements.lock`.
        let known = [json!([self.declared, lock.entries]), json!({"dependencies": self.declared})];
        if self.locked(position).is_some() && known.iter().any(|json| digest_of(json) == lock.digest) {
            return None;
        }
        let cause = format!("{} is out of step with {}, so no digest can be written for it", lock.path, self.file);
        Some(Code::CannotRender.problem(cause, "run `helm dependency update` there, and commit the result"))
    }

    /// Takes in a new version of the dependencies at `positions`, which are of one chart. Without `moves_pin` only the
    /// lock gets it.
    pub fn move_to(&mut self, positions: &[usize], version: &str, moves_pin: bool) -> MovedDependencies {
        for &position in positions {
            let pin = if moves_pin { self.declared.get_mut(position) } else { None };
            for entry in pin.into_iter().chain(self.lock.as_mut().and_then(|lock| lock.entries.get_mut(position))) {
                version.clone_into(&mut entry.version);
            }
        }
        let digest =
            self.lock.as_ref().map(|lock| (lock.path.clone(), digest_of(&json!([self.declared, lock.entries]))));
        let mut moved = MovedDependencies { digest, ..MovedDependencies::default() };
        let Some(old) = positions.first().and_then(|&first| self.copies_of(first).next()).cloned() else {
            return moved;
        };
        let is_unused = |copy: &&Copy| copy.name == old.name && !self.needs(copy);
        moved.old_archives = self.copies.iter().filter(is_unused).map(|copy| copy.path.clone()).collect();
        self.copies.retain(|copy| !moved.old_archives.contains(&copy.path));
        if !self.copies.iter().any(|copy| copy.name == old.name && copy.version == version)
            && let Some(path) = old.path.parent().join(&format!("{}-{version}.tgz", old.name))
        {
            moved.old_archives.retain(|unused| *unused != path);
            moved.new_archive = Some(path.clone());
            self.copies.push(Copy { path, version: version.to_owned(), ..old });
        }
        moved
    }

    /// Another alias of the chart may stay on its version.
    fn needs(&self, copy: &Copy) -> bool {
        let mut of_this_chart = self.declared.iter().enumerate().filter(|(_, entry)| entry.name == copy.name);
        of_this_chart.any(|(position, entry)| {
            let wanted = self.locked(position).map_or(&*entry.version, |(_, version)| version);
            let range = if wanted.is_empty() { "*" } else { wanted }.parse::<Range>().ok();
            range.zip(SemVer::parse(&copy.version)).is_some_and(|(range, version)| range.allows(&version))
        })
    }
}

#[cfg(test)]
#[test]
fn the_digest_is_helms() {
    let entries = |text: &str| Entry::all_in(&Document::parse(format!("dependencies: [{text}]")).unwrap());
    let declared =
        entries("{alias: main, name: db, repository: 'file://../db', version: '>=1.0.0', condition: main.on}");
    let locked = entries("{name: db, repository: 'file://../db', version: 1.1.0}");
    assert_eq!(
        digest_of(&json!([declared, locked])),
        "sha256:365099286a81746fcd89b7de84fa6d3528cf204467986534b0416be286b2f70e"
    );
}

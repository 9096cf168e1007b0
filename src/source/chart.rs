//! Where a Helm source's chart and its dependencies are: in git, in `charts/`, or in a chart repository.

use std::sync::Arc;

use super::chart_yaml::{self, ChartYaml, Dependency};
use super::files::{Checkout, File};
use super::resolved::ResolvedSource;
use super::view::{Halt, Tree, Unread, View};
use crate::model::{ChartAddress, ChartArchive, Code, Entry, Problem, RepoPath, RepoUrl};

/// Entries in one chart's `charts/`.
const MAX_VENDORED: usize = 500;

/// The folder that holds a `Chart.yaml`.
#[derive(Clone)]
pub(super) struct ChartFolder {
    pub checkout: Checkout,
    pub folder: RepoPath,
}

/// A chart in another's `charts/`.
pub(super) struct Vendored {
    pub chart: ChartFolder,
    pub yaml: ChartYaml,
    pub is_archive: bool,
    /// In `charts/`, before links.
    pub name: String,
}

impl ChartFolder {
    pub(super) fn yaml(&self) -> Result<ChartYaml, Problem> {
        ChartYaml::read(&self.checkout, &self.folder)
    }

    pub(super) fn values(&self) -> Result<File, Problem> {
        self.checkout.find(&self.folder, "values.yaml")
    }

    fn at_root(checkout: Checkout) -> Self {
        Self { checkout, folder: RepoPath::root() }
    }

    /// The charts in `charts/`. A submodule there is a chart that is not read, and goes by its folder's name.
    pub(super) fn vendored(&self) -> Result<(Vec<Vendored>, Vec<String>), Problem> {
        let (mut found, mut submodules) = (Vec::new(), Vec::new());
        let charts = self.checkout.find(&self.folder, "charts")?;
        if charts.entry != Some(Entry::Folder) {
            return Ok((found, submodules));
        }
        let mut names = self.checkout.snapshot.list(&charts.path)?;
        if names.len() > MAX_VENDORED {
            return Err(charts.unusable(format!("it has more than {MAX_VENDORED} entries")));
        }
        names.sort();
        for name in names.into_iter().filter(|name| !name.starts_with(['_', '.'])) {
            let file = self.checkout.find(&charts.path, &name)?;
            let (chart, is_archive) = match file.entry {
                Some(Entry::Folder) => (Self { checkout: self.checkout.clone(), folder: file.path }, false),
                Some(Entry::File) if name.rsplit_once('.').is_some_and(|(_, ending)| ending == "tgz") => {
                    (unpacked(&file)?, true)
                }
                Some(Entry::Submodule) => {
                    submodules.push(name);
                    continue;
                }
                _ => continue,
            };
            let yaml = chart.yaml()?;
            if !yaml.name.is_empty() {
                found.push(Vendored { chart, yaml, is_archive, name });
            }
        }
        Ok((found, submodules))
    }
}

fn unpacked(file: &File) -> Result<ChartFolder, Problem> {
    let bytes = file.checkout.snapshot.bytes(&file.path, ChartArchive::MAX_BYTES)?;
    let bytes = bytes.ok_or_else(|| file.unusable(format!("it has more than {} bytes", ChartArchive::MAX_BYTES)))?;
    let archive = ChartArchive::read(&bytes).map_err(|why| file.unusable(why))?;
    Ok(ChartFolder::at_root(Checkout { url: file.checkout.url.clone(), snapshot: Arc::new(archive), source: None }))
}

/// A Helm source's chart, in git or from its chart repository.
pub(super) fn own_chart(view: &View<'_>, source: &ResolvedSource<'_>) -> Result<Result<ChartFolder, Unread>, Halt> {
    if !source.source.is_from_chart_repository() {
        return Ok(match &source.tree {
            Tree::Git(checkout) => Ok(ChartFolder { checkout: checkout.clone(), folder: source.folder.clone() }),
            Tree::Unread(unread) => Err(unread.clone()),
        });
    }
    let address = source.source.chart_address();
    let folder = if source.source.chart.is_some() { RepoPath::root() } else { source.folder.clone() };
    Ok(view.chart(address)?.map(|checkout| ChartFolder { checkout, folder }))
}

pub(super) fn passes_credentials(view: &View<'_>, source: Option<usize>) -> bool {
    let source = source.and_then(|index| view.app.sources.get(index));
    source.is_some_and(|source| source.value()["helm"]["passCredentials"] == true)
}

/// Whether Argo CD runs `helm dependency build`. Helm looks for each dependency by name alone, a disabled one too.
pub(super) fn needs_build(yaml: &ChartYaml, vendored: &[Vendored], submodules: &[String]) -> bool {
    let is_there = |name: &String| vendored.iter().any(|chart| chart.yaml.name == *name) || submodules.contains(name);
    !yaml.dependencies.iter().all(|dependency| is_there(&dependency.name))
}

/// A chart's name, and the chart or why it is not read.
pub(super) type BuiltDependency = (String, Result<ChartFolder, Unread>);

/// What `helm dependency build` would put into `charts/`, in the place of every archive that is there.
///
/// It is empty when Helm finds no dependency missing. Aliases of one version of a chart give one entry.
pub(super) fn built_dependencies(view: &View<'_>, chart: &ChartFolder) -> Result<Vec<BuiltDependency>, Halt> {
    let yaml = chart.yaml()?;
    if yaml.dependencies.is_empty() {
        return Ok(Vec::new());
    }
    let (vendored, submodules) = chart.vendored()?;
    if !needs_build(&yaml, &vendored, &submodules) {
        return Ok(Vec::new());
    }
    let (mut built, mut seen) = (Vec::new(), Vec::new());
    for dependency in yaml.dependencies.iter().filter(|dependency| !dependency.repository.is_empty()) {
        let identity = (&dependency.name, &dependency.repository, version_to_build(chart, dependency)?);
        if !seen.contains(&identity) {
            seen.push(identity);
            built.push((dependency.name.clone(), built_dependency(view, chart, dependency)?));
        }
    }
    Ok(built)
}

/// The chart at `folder`, and those that it includes from the same checkout: by `file://`, or unpacked in `charts/`.
pub fn chart_folders(checkout: &Checkout, folder: &RepoPath) -> Vec<RepoPath> {
    let (mut folders, mut next) = (vec![folder.clone()], 0);
    while let Some(folder) = folders.get(next).cloned() {
        next += 1;
        let Ok(yaml) = (ChartFolder { checkout: checkout.clone(), folder: folder.clone() }).yaml() else { continue };
        for dependency in &yaml.dependencies {
            let unpacked = format!("charts/{}", dependency.name);
            let path = dependency.repository.strip_prefix("file://").unwrap_or(&unpacked);
            if let Ok(File { entry: Some(Entry::Folder), path, .. }) = checkout.find(&folder, path)
                && !folders.contains(&path)
            {
                folders.push(path);
            }
        }
    }
    folders
}

/// The lock's version, else the range.
fn version_to_build(chart: &ChartFolder, dependency: &Dependency) -> Result<String, Problem> {
    let lock = chart_yaml::locked(&chart.checkout, &chart.folder)?;
    let entry = lock.into_iter().find(|entry| entry.name == dependency.name && dependency.allows(&entry.version));
    Ok(match entry {
        Some(entry) => entry.version,
        None if dependency.version.is_empty() => "*".to_owned(),
        None => dependency.version.clone(),
    })
}

/// One dependency that has a `repository`, as `helm dependency build` would get it.
pub(super) fn built_dependency(
    view: &View<'_>,
    chart: &ChartFolder,
    dependency: &Dependency,
) -> Result<Result<ChartFolder, Unread>, Halt> {
    let Some(path) = dependency.repository.strip_prefix("file://") else {
        let address = ChartAddress {
            repository: RepoUrl::new(&dependency.repository),
            name: Some(dependency.name.clone()),
            version: version_to_build(chart, dependency)?,
            pass_credentials: passes_credentials(view, chart.checkout.source),
        };
        return Ok(view.chart(address)?.map(ChartFolder::at_root));
    };
    if path.starts_with('/') {
        return Ok(Err(Unread::Opaque("on the disk of Argo CD's repo server")));
    }
    Ok(match chart.checkout.find(&chart.folder, path) {
        Ok(File { entry: Some(Entry::Folder), path, checkout }) => Ok(ChartFolder { checkout, folder: path }),
        Ok(File { entry: Some(Entry::Submodule), .. }) => Err(Unread::Opaque("in a submodule")),
        Ok(file) => Err(Unread::Failed(Code::CannotRender.problem(
            format!("there is no folder {file}, which the dependency `{}` names", dependency.name),
            "correct its `repository` in Chart.yaml",
        ))),
        Err(problem) => Err(Unread::Failed(problem)),
    })
}

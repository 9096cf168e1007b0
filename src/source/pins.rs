//! Where a source pins the version of a chart: its `targetRevision`, its chart's dependencies, or `helmCharts`.

use std::sync::Arc;

use super::chart::passes_credentials;
use super::chart_yaml::{MAX_DEPENDENCIES, locked};
use super::dependencies::{declared_in, field_of};
use super::files::File;
use super::overlay::Overlay;
use super::overlay_fields::{beside, list, spelt, text};
use super::resolved::ResolvedSource;
use super::view::{Halt, Tree, Unread, View};
use crate::model::{ChartAddress, Problem, RepoPath, RepoUrl, SourceType, last_segment};
use crate::select::{Range, SemVer};
use crate::yaml::{Document, KeyPath, Node};

pub struct Pin {
    /// The index of the source that renders the chart.
    pub source: usize,
    pub name: String,
    /// A dependency's.
    pub alias: Option<String>,
    /// Its repository is empty for a chart that is only in git, and its version is the pin as it is written.
    pub address: ChartAddress,
    pub site: PinSite,
}

pub enum PinSite {
    TargetRevision,
    /// `Chart.yaml` or `requirements.yaml`, the chart's folder, and the position in the list.
    Dependency(File, RepoPath, usize),
    /// A kustomization, and the key of the version there.
    HelmCharts(File, KeyPath),
}

impl Pin {
    /// The one name that tells it from the source's other pins.
    pub fn key(&self) -> &str {
        self.alias.as_ref().unwrap_or(&self.name)
    }

    pub fn is_in_git(&self) -> bool {
        let repository = self.address.repository.expose();
        repository.is_empty() || repository.starts_with("file://")
    }

    /// With `+` where the tag of an `oci://` source has `_`.
    pub fn version_text(&self) -> String {
        let text = self.address.version.trim();
        if self.address.name.is_none() { text.replace('_', "+") } else { text.to_owned() }
    }

    pub fn is_exact(&self) -> bool {
        SemVer::is_exact(&self.version_text())
    }

    /// Whether it reads as a version. One such as `1.2` may still act as a range.
    pub fn is_version(&self) -> bool {
        SemVer::parse(&self.version_text()).is_some()
    }

    /// No pin at all is any version.
    pub fn range(&self) -> Option<Range> {
        let text = self.version_text();
        if text.is_empty() { "*" } else { &text }.parse().ok()
    }

    /// Whether it is a later version than `other` is.
    pub fn is_later(version: &str, other: &str) -> bool {
        SemVer::parse(version).zip(SemVer::parse(other)).is_some_and(|(version, other)| version > other)
    }

    pub fn file(&self) -> Option<&File> {
        match &self.site {
            PinSite::TargetRevision => None,
            PinSite::Dependency(file, ..) | PinSite::HelmCharts(file, _) => Some(file),
        }
    }
}

/// Those of one source. A source in git that cannot be read has none if it is opaque, and fails if not.
pub fn pins(view: &View<'_>, index: usize) -> Result<Vec<Pin>, Halt> {
    let source = &view.app.sources[index];
    if !source.renders() || matches!(source.declared_type(), Some(SourceType::Directory | SourceType::Plugin)) {
        return Ok(Vec::new());
    }
    if source.is_from_chart_repository() {
        return Ok(Vec::from_iter(of_spec(view, index)));
    }
    let resolved = ResolvedSource::of(view, index)?;
    Ok(match (&resolved.tree, resolved.kind) {
        (Tree::Unread(Unread::Failed(problem)), _) => return Err(problem.clone().into()),
        (Tree::Git(checkout), Some(SourceType::Helm)) => {
            of_dependencies(view, &resolved, &declared_in(checkout, &resolved.folder)?)?
        }
        (Tree::Git(_), Some(SourceType::Kustomize)) => of_helm_charts(index, &Overlay::load(&resolved)?),
        _ => Vec::new(),
    })
}

/// The one version that the pin, or else its lock, gives. `None` for a range.
pub fn locked_version(pin: &Pin) -> Result<Option<String>, Problem> {
    if let PinSite::Dependency(file, folder, _) = &pin.site
        && !pin.is_exact()
    {
        let allows = |version: &str| {
            pin.range().zip(SemVer::parse(version)).is_some_and(|(range, version)| range.allows(&version))
        };
        let lock = locked(&file.checkout, folder)?;
        return Ok(lock
            .into_iter()
            .find(|entry| entry.name == pin.name && allows(&entry.version))
            .map(|entry| entry.version));
    }
    Ok(pin.is_exact().then(|| pin.version_text()))
}

fn of_spec(view: &View<'_>, index: usize) -> Option<Pin> {
    let source = &view.app.sources[index];
    if source.declared_type().is_some_and(|kind| kind != SourceType::Helm) {
        return None;
    }
    let own_name = || last_segment(source.url.expose().trim_end_matches('/')).to_owned();
    let address = source.chart_address();
    let name = source.chart.clone().unwrap_or_else(own_name);
    Some(Pin { source: index, name, alias: None, address, site: PinSite::TargetRevision })
}

fn of_dependencies(view: &View<'_>, resolved: &ResolvedSource<'_>, file: &File) -> Result<Vec<Pin>, Problem> {
    let pin = |(position, node): (usize, Node<'_>)| {
        let name = field_of(node, "name")?;
        let address = ChartAddress {
            repository: RepoUrl::new(&field_of(node, "repository").unwrap_or_default()),
            name: Some(name.clone()),
            version: field_of(node, "version").unwrap_or_default(),
            pass_credentials: passes_credentials(view, Some(resolved.index)),
        };
        let site = PinSite::Dependency(file.clone(), resolved.folder.clone(), position);
        Some(Pin { source: resolved.index, name, alias: field_of(node, "alias"), address, site })
    };
    let document = file.read()?;
    let listed = document.root(0).and_then(|root| root.get("dependencies")).into_iter().flat_map(Node::items);
    Ok(listed.take(MAX_DEPENDENCIES).enumerate().filter_map(pin).collect())
}

fn of_helm_charts(source: usize, overlay: &Overlay) -> Vec<Pin> {
    let mut pins = Vec::new();
    for (file, document) in overlay.kustomizations.iter().filter_map(|known| known.file.as_ref()) {
        let Some((list, charts)) = document.root(0).and_then(|root| spelt(root, "helmCharts")) else { continue };
        for (position, chart) in charts.items().enumerate() {
            let Some(name) = text(chart, "name") else { continue };
            let address = ChartAddress {
                repository: RepoUrl::new(text(chart, "repo").unwrap_or_default()),
                name: Some(name.to_owned()),
                version: text(chart, "version").unwrap_or_default().to_owned(),
                pass_credentials: false,
            };
            let key =
                KeyPath::of([list]).index(position).key(spelt(chart, "version").map_or("version", |(key, _)| key));
            pins.push(Pin {
                source,
                name: name.into(),
                alias: None,
                address,
                site: PinSite::HelmCharts(file.clone(), key),
            });
        }
    }
    pins
}

/// Values that a kustomization gives one of its `helmCharts`.
pub struct ChartValues {
    pub file: File,
    pub document: Arc<Document>,
    /// Where in the file they stand.
    pub prefix: KeyPath,
}

impl ChartValues {
    pub fn root(&self) -> Option<Node<'_>> {
        self.document.root(0)?.at(&self.prefix)
    }
}

/// For each of the `helmCharts` of a Kustomize source.
pub fn chart_values(overlay: &Overlay) -> Result<Vec<Vec<ChartValues>>, Problem> {
    let mut values = Vec::new();
    for (file, document) in overlay.kustomizations.iter().filter_map(|known| known.file.as_ref()) {
        let Some((key, charts)) = document.root(0).and_then(|root| spelt(root, "helmCharts")) else { continue };
        for (position, chart) in charts.items().enumerate() {
            let mut own = Vec::new();
            if let Some((inline, _)) = spelt(chart, "valuesInline") {
                let prefix = KeyPath::of([key]).index(position).key(inline);
                own.push(ChartValues { file: file.clone(), document: document.clone(), prefix });
            }
            let paths =
                list(Some(chart), "additionalValuesFiles").filter_map(Node::text).chain(text(chart, "valuesFile"));
            for file in paths.filter_map(|path| beside(file, path)) {
                own.push(ChartValues { document: file.read()?, file, prefix: KeyPath::default() });
            }
            values.push(own);
        }
    }
    Ok(values)
}
